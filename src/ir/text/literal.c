// Numbers and strings as text.
#include "ir/text/syntax.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// One element of a float type, and its bits.
typedef union FloatBits {
    uint16_t narrow;
    uint32_t single;
    uint64_t wide;
} FloatBits;

static double round_to(DType dtype, double value) {
    FloatBits bits = {.wide = 0};
    element_set(dtype, &bits, 0, value);
    return element_get(dtype, &bits, 0);
}

void print_float(Text *out, DType dtype, double value) {
    value = round_to(dtype, value);
    if (!isfinite(value)) {
        FloatBits bits = {.wide = 0};
        element_set(dtype, &bits, 0, value);
        size_t size = dtype_size(dtype);
        uint64_t number = size == 2 ? bits.narrow : size == 4 ? bits.single : bits.wide;
        text_printf(out, "0x%" PRIX64, number);
        return;
    }
    char digits[40];
    snprintf(digits, sizeof digits, "%.6e", value);
    if (round_to(dtype, strtod(digits, NULL)) != value) {
        snprintf(digits, sizeof digits, "%#.*g", dtype == DT_F64 ? 17 : 9, value);
    }
    text_puts(out, digits);
}

void print_quoted(Text *out, String string) {
    print_char(out, '"');
    size_t copied = 0;
    for (size_t i = 0; i < string.size; i++) {
        unsigned char c = string.data[i];
        if (c < ' ' || c > '~' || c == '"' || c == '\\') {
            text_append(out, string.data + copied, i - copied);
            char escape[] = {'\\', "0123456789ABCDEF"[c >> 4], "0123456789ABCDEF"[c & 15]};
            text_append(out, c == '\\' ? "\\\\" : escape, c == '\\' ? 2 : 3);
            copied = i + 1;
        }
    }
    if (copied < string.size) {
        text_append(out, string.data + copied, string.size - copied);
    }
    print_char(out, '"');
}

double number_as_float(Scanner *s, Number number, DType dtype) {
    if (number.is_float) {
        return round_to(dtype, number.real);
    }
    if (!number.is_hex) {
        return round_to(dtype, (number.is_negative ? -1 : 1) * (double)number.magnitude);
    }
    size_t size = dtype_size(dtype);
    if (number.is_negative || (size < 8 && number.magnitude >> (8 * size))) {
        scan_fail(s, number.at, "these are not the bits of a %s", dtype_name(dtype));
    }
    FloatBits bits = {.wide = number.magnitude};
    if (size == 2) {
        bits.narrow = (uint16_t)number.magnitude;
    } else if (size == 4) {
        bits.single = (uint32_t)number.magnitude;
    }
    return element_get(dtype, &bits, 0);
}

int64_t number_as_integer(Scanner *s, Number number, DType dtype) {
    if (number.is_float) {
        scan_fail(s, number.at, "expected an integer");
    }
    uint64_t largest = dtype == DT_BOOL ? 1 : UINT64_MAX >> (64 - 8 * dtype_size(dtype));
    if (number.is_negative) {
        largest = dtype_is_unsigned(dtype) ? 0 : largest / 2 + 1;
    }
    if (number.magnitude > largest) {
        scan_fail(s, number.at, "the integer does not fit in %s", dtype_name(dtype));
    }
    return (int64_t)(number.is_negative ? -number.magnitude : number.magnitude);
}
