// Shortest decimal forms, and Base64.
#include "base/notation.h"

#include "base/decimal.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

const double decimal_powers[] = {
    1e-60, 1e-59, 1e-58, 1e-57, 1e-56, 1e-55, 1e-54, 1e-53, 1e-52, 1e-51, 1e-50, 1e-49, 1e-48,
    1e-47, 1e-46, 1e-45, 1e-44, 1e-43, 1e-42, 1e-41, 1e-40, 1e-39, 1e-38, 1e-37, 1e-36, 1e-35,
    1e-34, 1e-33, 1e-32, 1e-31, 1e-30, 1e-29, 1e-28, 1e-27, 1e-26, 1e-25, 1e-24, 1e-23, 1e-22,
    1e-21, 1e-20, 1e-19, 1e-18, 1e-17, 1e-16, 1e-15, 1e-14, 1e-13, 1e-12, 1e-11, 1e-10, 1e-9,
    1e-8,  1e-7,  1e-6,  1e-5,  1e-4,  1e-3,  1e-2,  1e-1,  1e0,   1e1,   1e2,   1e3,   1e4,
    1e5,   1e6,   1e7,   1e8,   1e9,   1e10,  1e11,  1e12,  1e13,  1e14,  1e15,  1e16,  1e17,
    1e18,  1e19,  1e20,  1e21,  1e22,  1e23,  1e24,  1e25,  1e26,  1e27,  1e28,  1e29,  1e30,
    1e31,  1e32,  1e33,  1e34,  1e35,  1e36,  1e37,  1e38,  1e39,  1e40,  1e41,  1e42,  1e43,
    1e44,  1e45,  1e46,  1e47,  1e48,  1e49,  1e50,  1e51,  1e52,  1e53,  1e54,  1e55,  1e56,
    1e57,  1e58,  1e59,  1e60};

// Writes digits that end at `at`, at least `least` of them, and returns their start.
static char *put_digits(char *at, uint64_t number, int least) {
    for (const char *until = at - least; number || at > until; number /= 10) {
        *--at = (char)('0' + number % 10);
    }
    return at;
}

void text_integer(Text *text, int64_t value) {
    char digits[24];
    char *end = digits + sizeof digits;
    char *at = put_digits(end, value < 0 ? -(uint64_t)value : (uint64_t)value, 1);
    at[-1] = '-';
    at -= value < 0;
    text_append(text, at, (size_t)(end - at));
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

// The shortest decimal within half a step of a positive float. In units of the largest power of ten
// that fits a step, that is the one multiple of ten within reach, or else the nearest integer.
// Returns false where a double's precision cannot tell.
static bool find_shortest(float size, Decimal *found) {
    static const double DOUBT = 0x1p-22, LOG10_2 = 0.30102999566398120;
    uint32_t bits;
    memcpy(&bits, &size, sizeof bits);
    int step_power = (int)(bits >> 23 ? bits >> 23 : 1) - 150;
    int exponent = (int)(step_power * LOG10_2 + MAX_DECIMAL_POWER) - MAX_DECIMAL_POWER;
    uint64_t half_step_bits = (uint64_t)(step_power - 1 + 1023) << 52;
    double half_step;
    memcpy(&half_step, &half_step_bits, sizeof half_step);
    double scaled = size * power_of_ten(-exponent), reach = half_step * power_of_ten(-exponent);
    int64_t ten = (int64_t)(scaled * 0.1 + 0.5) * 10, one = (int64_t)(scaled + 0.5);
    double margin = reach - fabs((double)ten - scaled);
    *found = (Decimal){(uint64_t)(margin > 0 ? ten : one), exponent};
    // Below a power of two, floats are twice as dense.
    return fabs(margin) > DOUBT &&
           (bits << 9 || scaled - (double)found->digits < reach / 2 - DOUBT);
}

// Plainly, unless the number is very small or large.
static void write_decimal(Text *text, Decimal number) {
    enum { LEAST_PLAIN = -6, MOST_PLAIN = 8, MIDDLE = 24 };
    char room[2 * MIDDLE];
    memset(room, '0', sizeof room);
    char *end = room + MIDDLE, *start = put_digits(end, number.digits, 1);
    int magnitude = number.exponent + (int)(end - start) - 1;
    bool is_plain = magnitude >= LEAST_PLAIN && magnitude <= MOST_PLAIN;
    char *point = is_plain ? end + number.exponent : start + 1;
    while (end > point && end[-1] == '0') {
        end--;
    }
    end = end > point ? end : point + is_plain;
    start = start < point ? start : point - 1;
    if (end > point) {
        for (char *at = --start; at + 1 < point; at++) {
            at[0] = at[1];
        }
        point[-1] = '.';
    }
    if (!is_plain) {
        *end++ = 'e';
        *end++ = magnitude < 0 ? '-' : '+';
        put_digits(end += 2, (uint64_t)abs(magnitude), 2);
    }
    start[-1] = '-';
    start -= number.is_negative;
    text_append(text, start, (size_t)(end - start));
}

void text_float(Text *text, float value) {
    Decimal number = {0};
    if (value != 0 && (!isfinite(value) || !find_shortest(fabsf(value), &number))) {
        write_by_trial(text, value, true);
        return;
    }
    number.is_negative = signbit(value);
    write_decimal(text, number);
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
