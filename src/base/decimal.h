// Reading decimal numbers quickly, for the files and requests that hold millions of them.
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

enum { MAX_DECIMAL_POWER = 60, MAX_DECIMAL_DIGITS = 19 };

// 10 to the power of an index less MAX_DECIMAL_POWER, rounded.
extern const double decimal_powers[2 * MAX_DECIMAL_POWER + 1];

static inline double power_of_ten(int exponent) {
    return decimal_powers[exponent + MAX_DECIMAL_POWER];
}

static inline bool is_digit(char letter) {
    return (unsigned)(letter - '0') < 10;
}

// Eight digits, the first in the lowest byte.
static inline uint64_t decimal_join(uint64_t word) {
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ffu;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffffu;
    return (word * 10000 + (word >> 32)) & 0xffffffffu;
}

// Appends a run of digits to `*value`, which wraps past 19 of them. Takes eight at a time, and the
// last few without a branch on how many they are.
static inline const char *decimal_digits(const char *at, const char *end, uint64_t *value) {
    static const uint32_t powers[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000};
    uint64_t sum = *value;
    for (uint64_t word; end - at >= 8; at += 8) {
        memcpy(&word, at, sizeof word);
        word = le64toh(word) ^ 0x3030303030303030u;
        uint64_t others = (word | (word + 0x0606060606060606u)) & 0xf0f0f0f0f0f0f0f0u;
        if (others) {
            int count = __builtin_ctzll(others) / 8;
            *value = sum * powers[count] + decimal_join(word << 8 << (56 - 8 * count));
            return at + count;
        }
        sum = sum * 100000000 + decimal_join(word);
    }
    for (; is_digit(*at); at++) {
        sum = sum * 10 + (uint64_t)(*at - '0');
    }
    *value = sum;
    return at;
}

// digits * 10^exponent
typedef struct Decimal {
    uint64_t digits;
    int exponent;
    bool is_negative;
} Decimal;

// Reads -?D+(MD+)?([eE][+-]?D{1,2})?, where M is `mark`, and returns its end. Returns NULL for
// other text, and for more digits or a larger exponent than these functions take: use strtod()
// then. The text is terminated, and may be read up to `end` whatever its length.
__attribute__((always_inline)) static inline const char *
decimal_read(const char *at, const char *end, int mark, Decimal *number) {
    bool is_negative = *at == '-';
    const char *first = at += is_negative;
    uint64_t digits = 0;
    for (; is_digit(*at); at++) {
        digits = digits * 10 + (uint64_t)(*at - '0');
    }
    if (at == first) {
        return NULL;
    }
    ptrdiff_t count = at - first, exponent = 0;
    if ((unsigned char)*at == mark) {
        const char *fraction = ++at;
        at = decimal_digits(at, end, &digits);
        if (at == fraction) {
            return NULL;
        }
        count += at - fraction;
        exponent = fraction - at;
    }
    for (; count > MAX_DECIMAL_DIGITS && (*first == '0' || *first == mark); first++) {
        count -= *first == '0';
    }
    if ((*at | 0x20) == 'e') {
        int sign = at[1] == '-' ? -1 : 1;
        at += 1 + (at[1] == '-' || at[1] == '+');
        if (!is_digit(*at)) {
            return NULL;
        }
        int power = *at++ - '0';
        power = is_digit(*at) ? power * 10 + *at++ - '0' : power;
        exponent += (ptrdiff_t)sign * power;
    }
    *number = (Decimal){digits, (int)exponent, is_negative};
    return count <= MAX_DECIMAL_DIGITS && !is_digit(*at) && exponent >= -MAX_DECIMAL_POWER &&
                   exponent <= MAX_DECIMAL_POWER
               ? at
               : NULL;
}

// These two give what strtod() would, as their type, or return false where that is not certain.

static inline bool decimal_to_double(Decimal number, double *value) {
    enum { MAX_EXACT_POWER = 22 };
    double size = number.exponent < 0 ? (double)number.digits / power_of_ten(-number.exponent)
                                      : (double)number.digits * power_of_ten(number.exponent);
    *value = number.is_negative ? -size : size;
    return !(number.digits >> 53) && number.exponent >= -MAX_EXACT_POWER &&
           number.exponent <= MAX_EXACT_POWER;
}

static inline bool decimal_to_float(Decimal number, float *value) {
    // The product is a few units off in a double's last place, which only matters halfway between
    // two floats.
    enum { DROPPED_BITS = 29, DOUBT = 8 };
    double size = (double)number.digits * power_of_ten(number.exponent);
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    uint64_t past_half = (bits + DOUBT - (1u << (DROPPED_BITS - 1))) % (1u << DROPPED_BITS);
    bool is_normal = (size >= 0x1p-126 && size < 0x1p127) || size == 0;
    bits |= (uint64_t)number.is_negative << 63;
    memcpy(&size, &bits, sizeof bits);
    *value = (float)size;
    return is_normal && past_half > (uint64_t)2 * DOUBT;
}
