// Integer arithmetic for sizes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// Each returns whether the result fits.
#define CHECKED_ADD(a, b, result) (!__builtin_add_overflow(a, b, result))
#define CHECKED_MUL(a, b, result) (!__builtin_mul_overflow(a, b, result))

static inline int64_t int_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t int_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

// For a >= 0 and b > 0.
static inline int64_t divide_up(int64_t a, int64_t b) {
    return a / b + (a % b != 0);
}

static inline int64_t round_up(int64_t a, int64_t multiple) {
    return divide_up(a, multiple) * multiple;
}
