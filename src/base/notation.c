// Shortest decimal forms, and Base64.
#include "base/notation.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

// Writes `number` / 10^`decimals`.
static void write_digits(Text *text, bool negative, uint64_t number, int decimals) {
    char digits[48];
    char *at = digits + sizeof digits;
    for (int place = 0; number || place <= decimals; place++, number /= 10) {
        if (place && place == decimals) {
            *--at = '.';
        }
        *--at = (char)('0' + number % 10);
    }
    if (negative) {
        *--at = '-';
    }
    text_append(text, at, digits + sizeof digits - at);
}

void text_integer(Text *text, int64_t value) {
    write_digits(text, value < 0, value < 0 ? -(uint64_t)value : (uint64_t)value, 0);
}

static void write_by_trial(Text *text, double value, bool is_float) {
    if (!isfinite(value)) {
        text_puts(text, isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char digits[32];
    // %g drops trailing zeros, so starting at the precision that always survives loses nothing.
    for (int precision = is_float ? 6 : 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if ((is_float ? strtof(digits, NULL) : strtod(digits, NULL)) == value) {
            break;
        }
    }
    text_puts(text, digits);
    text_puts(text, strpbrk(digits, ".e") ? "" : ".0");
}

void text_double(Text *text, double value) {
    write_by_trial(text, value, false);
}

// A float of ordinary size times a small power of ten is exact enough in a double to round there.
void text_float(Text *text, float value) {
    static const double powers[] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    double size = fabsf(value);
    int decimals = 1;
    while (decimals + 1 < (int)COUNT_OF(powers) && size * powers[decimals] < 1e5) {
        decimals++;
    }
    for (; size >= 1e-6 && size < 1e7 && decimals < (int)COUNT_OF(powers); decimals++) {
        uint64_t number = (uint64_t)llrint(size * powers[decimals]);
        double back = (double)number / powers[decimals];
        // Both neighbours, so that rounding twice cannot differ from rounding once.
        if ((float)(back * (1 - 0x1p-52)) == size && (float)(back * (1 + 0x1p-52)) == size) {
            for (; decimals > 1 && number % 10 == 0; decimals--) {
                number /= 10;
            }
            write_digits(text, value < 0, number, decimals);
            return;
        }
    }
    write_by_trial(text, value, true);
}

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

void text_base64(Text *text, String bytes) {
    for (size_t i = 0; i < bytes.size; i += 3) {
        size_t count = bytes.size - i < 3 ? bytes.size - i : 3;
        uint32_t group = 0;
        for (size_t j = 0; j < 3; j++) {
            group = group << 8 | (j < count ? (uint8_t)bytes.data[i + j] : 0);
        }
        char letters[] = "====";
        for (size_t j = 0; j <= count; j++) {
            letters[j] = alphabet[group >> (18 - 6 * j) & 63];
        }
        text_append(text, letters, 4);
    }
}

bool base64_decode(Arena *arena, String encoded, String *bytes) {
    uint8_t values[256] = {['-'] = 63, ['_'] = 64}; // each one more than its value
    for (int i = 0; i < 64; i++) {
        values[(uint8_t)alphabet[i]] = (uint8_t)(i + 1);
    }
    for (int i = 0; i < 2 && encoded.size && encoded.data[encoded.size - 1] == '='; i++) {
        encoded.size--;
    }
    char *out = arena_buffer(arena, encoded.size / 4 * 3 + 2);
    *bytes = (String){out, 0};
    uint32_t group = 0;
    for (size_t i = 0; i < encoded.size; i++) {
        uint32_t value = values[(uint8_t)encoded.data[i]];
        if (!value) {
            return false;
        }
        group = group << 6 | (value - 1);
        if (i % 4) {
            out[bytes->size++] = (char)(group >> (6 - 2 * (i % 4)));
        }
    }
    return encoded.size % 4 != 1;
}
