// Vectors of floats and of 32-bit integers, the same on every instruction set.
//
// A kernel file puts its functions between VEC_BEGIN and VEC_END, after its includes: the pair sets
// the compiler's target and turns contraction off. Vectors are the compilers' own, so
// + - * / & | ^ ~ << >> and v[lane] work on them, also with a scalar on one side.
//
// A back is a folder of kernels/vec, with target.h, floats.h and, for ivec.h, integers.h. The build
// names it as VEC_BACK, and defines VEC_LANES and VEC_REGISTERS.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define VEC_QUOTE(path) #path
#define VEC_EXPAND(path) VEC_QUOTE(path)
// clang-format off
#define VEC_BACK_FILE(name) VEC_EXPAND(kernels/vec/VEC_BACK/name)
// clang-format on

#include VEC_BACK_FILE(target.h)

#include "kernels/vec/compiler.h"

// A microcontroller has no vector registers to keep a tile in, and little room for code.
#if (defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M') || defined(VEC_STAND_IN)
#define VEC_SMALL_CODE
#define VEC_INLINE static __attribute__((unused))
#else
#define VEC_INLINE static inline __attribute__((always_inline, unused))
#endif
// Before a loop of constant length whose body indexes an array of registers. Builds that only test
// leave it alone: their unrolled tiles would take minutes to compile.
#if defined(VEC_PORTABLE16) || defined(__SANITIZE_ADDRESS__) || defined(VEC_SMALL_CODE)
#define VEC_UNROLL
#elif defined(__clang__)
// With a count, Clang would unroll before inlining has made the length known.
#define VEC_UNROLL VEC_PRAGMA(clang loop unroll(full))
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#define VEC_UNROLL VEC_PRAGMA(GCC unroll 32)
#endif
// Before one that would only grow the code.
#define VEC_ROLLED VEC_PRAGMA(GCC unroll 1)

VEC_BEGIN

typedef float Vec __attribute__((vector_size(4 * VEC_LANES)));
typedef int32_t VecInt __attribute__((vector_size(4 * VEC_LANES)));
// For shifts that bring in zeros, and arithmetic that wraps.
typedef uint32_t VecUint __attribute__((vector_size(4 * VEC_LANES)));
// One truth value for each lane. & | ^ and ~ work on it.
#if defined(VEC_MASK)
typedef VEC_MASK VecMask;
#else
typedef VecInt VecMask;
#endif

// ---- What each back provides ----

// The first `count` lanes, 0 to VEC_LANES, touching no other memory. Other lanes load as zero.
VEC_INLINE Vec vec_load_part(const float *from, int count);
VEC_INLINE void vec_store_part(float *to, Vec x, int count);
// a * b + c and c - a * b. They round once, except on the portable back.
VEC_INLINE Vec vec_fma(Vec a, Vec b, Vec c);
VEC_INLINE Vec vec_fnma(Vec a, Vec b, Vec c);
// a > b ? a : b and a < b ? a : b, so `b` where either is NaN.
VEC_INLINE Vec vec_max_or_second(Vec a, Vec b);
VEC_INLINE Vec vec_min_or_second(Vec a, Vec b);
VEC_INLINE Vec vec_sqrt(Vec x);
VEC_INLINE Vec vec_floor(Vec x);
VEC_INLINE Vec vec_ceil(Vec x);
// To the nearest whole number, ties to even.
VEC_INLINE Vec vec_round(Vec x);
// Likewise, for values that int32 holds.
VEC_INLINE VecInt vec_round_to_int(Vec x);

VEC_INLINE VecMask vec_less(Vec a, Vec b);
VEC_INLINE VecMask vec_less_equal(Vec a, Vec b);
VEC_INLINE VecMask vec_equal(Vec a, Vec b);
VEC_INLINE VecMask vec_is_nan(Vec x);
VEC_INLINE VecMask vec_int_less(VecInt a, VecInt b);
VEC_INLINE VecMask vec_int_equal(VecInt a, VecInt b);
VEC_INLINE Vec vec_select(VecMask mask, Vec if_true, Vec if_false);
// Bit i is lane i.
VEC_INLINE unsigned vec_mask_bits(VecMask mask);
// Lane i of the result is x[index[i]], for indices below VEC_LANES.
VEC_INLINE Vec vec_permute(Vec x, VecInt index);

// ---- Making, loading and storing. No address need be aligned beyond its element. ----

typedef Vec VecUnaligned __attribute__((aligned(4), may_alias));

VEC_INLINE Vec vec_zero(void) {
    return (Vec){0};
}

VEC_INLINE VecInt vec_int_splat(int32_t x) {
    return x + (VecInt){0};
}

VEC_INLINE Vec vec_splat(float x) {
    return x - (Vec){0}; // exact, also for -0
}

// 0, 1, 2 and so on.
VEC_INLINE VecInt vec_iota(void) {
    static const int32_t lanes[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return (VecInt) * (const VecUnaligned *)lanes;
}

VEC_INLINE Vec vec_load(const float *from) {
    return *(const VecUnaligned *)from;
}

VEC_INLINE void vec_store(float *to, Vec x) {
    *(VecUnaligned *)to = x;
}

VEC_INLINE VecInt vec_int_load(const int32_t *from) {
    return (VecInt)vec_load((const float *)from);
}

VEC_INLINE void vec_int_store(int32_t *to, VecInt x) {
    vec_store((float *)to, (Vec)x);
}

// As the partial forms, for any positive `count`: what is left of a row.
VEC_INLINE Vec vec_load_up_to(const float *from, ptrdiff_t count) {
    return count >= VEC_LANES ? vec_load(from) : vec_load_part(from, (int)count);
}

VEC_INLINE void vec_store_up_to(float *to, Vec x, ptrdiff_t count) {
    if (count >= VEC_LANES) {
        vec_store(to, x);
    } else {
        vec_store_part(to, x, (int)count);
    }
}

// ---- Conversions. A cast between vector types keeps the bits. ----

VEC_INLINE Vec vec_from_int(VecInt x) {
    return __builtin_convertvector(x, Vec);
}

// Towards zero, for values that int32 holds.
VEC_INLINE VecInt vec_truncate_to_int(Vec x) {
    return __builtin_convertvector(x, VecInt);
}

// ---- Arithmetic ----

VEC_INLINE Vec vec_abs(Vec x) {
    return (Vec)((VecInt)x & INT32_MAX);
}

VEC_INLINE Vec vec_copy_sign(Vec magnitude, Vec sign) {
    return (Vec)(((VecInt)magnitude & INT32_MAX) | ((VecInt)sign & INT32_MIN));
}

// NaN where either is.
VEC_INLINE Vec vec_max(Vec a, Vec b) {
    return vec_select(vec_is_nan(a), a, vec_max_or_second(a, b));
}

VEC_INLINE Vec vec_min(Vec a, Vec b) {
    return vec_select(vec_is_nan(a), a, vec_min_or_second(a, b));
}

// NaN where `x` is; the bounds must not be.
VEC_INLINE Vec vec_clamp(Vec x, Vec low, Vec high) {
    return vec_min_or_second(high, vec_max_or_second(low, x));
}

VEC_INLINE VecInt vec_int_select(VecMask mask, VecInt if_true, VecInt if_false) {
    return (VecInt)vec_select(mask, (Vec)if_true, (Vec)if_false);
}

VEC_INLINE VecInt vec_int_max(VecInt a, VecInt b) {
    return vec_int_select(vec_int_less(a, b), b, a);
}

VEC_INLINE VecInt vec_int_min(VecInt a, VecInt b) {
    return vec_int_select(vec_int_less(a, b), a, b);
}

// ---- Across lanes ----

// True in the first `count` lanes.
VEC_INLINE VecMask vec_first_lanes(int count) {
    return vec_int_less(vec_iota(), vec_int_splat(count));
}

VEC_INLINE bool vec_any(VecMask mask) {
    return vec_mask_bits(mask) != 0;
}

// Exchanges lanes that lie `distance` apart, a power of two.
VEC_INLINE Vec vec_swap_lanes(Vec x, int distance) {
    return vec_permute(x, vec_iota() ^ distance);
}

VEC_INLINE float vec_sum(Vec x) {
    VEC_UNROLL
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
        x += vec_swap_lanes(x, distance);
    }
    return x[0];
}

// NaN where any lane is.
VEC_INLINE float vec_largest(Vec x) {
    VEC_UNROLL
    for (int distance = VEC_LANES / 2; distance > 0; distance /= 2) {
        x = vec_max(x, vec_swap_lanes(x, distance));
    }
    return x[0];
}

VEC_INLINE float vec_smallest(Vec x) {
    return -vec_largest(-x);
}

VEC_END

#include VEC_BACK_FILE(floats.h)
