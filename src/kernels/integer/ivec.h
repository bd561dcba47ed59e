// Narrow integers in vectors, beside vec.h. A VecInt also stands for 2 * VEC_LANES int16 values
// ("pairs") or 4 * VEC_LANES bytes ("quads"), in the order that they have in memory.
#pragma once

#include "kernels/integer/params.h"
#include "kernels/vec.h"

enum { IVEC_BYTES = 4 * VEC_LANES };

VEC_BEGIN

// ---- What each back provides ----

// VEC_LANES elements, one to a lane.
VEC_INLINE VecInt ivec_widen(const void *from, IntegerType type);
// 2 * VEC_LANES bytes, as pairs.
VEC_INLINE VecInt ivec_widen_pairs(const void *from, IntegerType type);
// Lane i is the pair (first[i], second[i]), of bytes or of int16.
VEC_INLINE VecInt ivec_zip(const void *first, const void *second, IntegerType type);
// Adds to each lane the two products of its pairs.
VEC_INLINE VecInt ivec_dot_pairs(VecInt sum, VecInt a, VecInt b);
VEC_INLINE VecInt ivec_min(VecInt a, VecInt b);
VEC_INLINE VecInt ivec_max(VecInt a, VecInt b);
// (x * multiplier + 2^30) >> 31, where the multiplier is not INT32_MIN.
VEC_INLINE VecInt ivec_high_product(VecInt x, VecInt multiplier);
// The bytes of four vectors: each value plus `zero`, saturated to int8. `zero` holds pairs.
VEC_INLINE VecInt ivec_narrow(const VecInt x[4], VecInt zero);
// On signed bytes.
VEC_INLINE VecInt ivec_clamp_bytes(VecInt x, VecInt low, VecInt high);
// table[x] for each unsigned byte.
VEC_INLINE VecInt ivec_lookup(VecInt x, const uint8_t table[256]);

// A back may also provide these, which are otherwise made from the above.
//
// IVEC_SCALER: IvecScaler, ivec_scaler() and ivec_scale_positive(), as defined below.
// IVEC_QUADS: ivec_dot_quads(sum, x, weights), which adds to each lane the four products of its
// bytes. Weights are signed; x is unsigned except on NEON. It needs an extension of the instruction
// set, which the caller must know that the processor has.

VEC_END

#include VEC_BACK_FILE(integers.h)

VEC_BEGIN

VEC_INLINE VecInt ivec_load(const void *from) {
    VecInt x;
    memcpy(&x, from, sizeof x);
    return x;
}

VEC_INLINE void ivec_store(void *to, VecInt x) {
    memcpy(to, &x, sizeof x);
}

// The 32 bits at any address, in every lane.
VEC_INLINE VecInt ivec_splat_word(const void *from) {
    int32_t word;
    memcpy(&word, from, sizeof word);
    return vec_int_splat(word);
}

VEC_INLINE VecInt ivec_splat_byte(int32_t x) {
    return vec_int_splat((int32_t)((uint8_t)x * 0x01010101U));
}

VEC_INLINE VecInt ivec_splat_pair(int32_t x) {
    return vec_int_splat((int32_t)((uint16_t)x * 0x00010001U));
}

// Sums that wrap.
VEC_INLINE VecInt ivec_add(VecInt a, VecInt b) {
    return (VecInt)((VecUint)a + (VecUint)b);
}

VEC_INLINE VecInt ivec_sub(VecInt a, VecInt b) {
    return (VecInt)((VecUint)a - (VecUint)b);
}

VEC_INLINE VecInt ivec_mul(VecInt a, VecInt b) {
    return (VecInt)((VecUint)a * (VecUint)b);
}

VEC_INLINE VecInt ivec_clamp(VecInt x, int32_t low, int32_t high) {
    return ivec_min(ivec_max(x, vec_int_splat(low)), vec_int_splat(high));
}

// x / 2^shift, to the nearest, with ties away from zero.
VEC_INLINE VecInt ivec_rounding_shift(VecInt x, VecInt shift) {
    VecInt mask = (VecInt)(((VecUint)vec_int_splat(1) << (VecUint)shift) - 1);
    VecInt threshold = (mask >> 1) - (x >> 31);
    return (x >> shift) - ((threshold - (x & mask)) >> 31);
}

// Ties go away from zero; NaN gives a large negative number.
VEC_INLINE VecInt ivec_round(Vec x) {
    x = vec_min_or_second(vec_max_or_second(x, vec_splat(-1e6F)), vec_splat(1e6F));
    return vec_truncate_to_int(x + vec_copy_sign(vec_splat(0.49999997F), x));
}

// As fixed_rescale().
VEC_INLINE VecInt ivec_rescale(VecInt x, VecInt multiplier, VecInt shift) {
    VecInt left = ivec_max(shift, vec_int_splat(0));
    VecInt raised = (VecInt)((VecUint)x << (VecUint)left);
    return ivec_rounding_shift(ivec_high_product(raised, multiplier), left - shift);
}

VEC_INLINE VecInt ivec_rescale_by(VecInt x, Multiplier by) {
    return ivec_rescale(x, vec_int_splat(by.value), vec_int_splat(by.shift));
}

#ifndef IVEC_SCALER
typedef struct IvecScaler {
    VecInt multiplier, right;
} IvecScaler;

// For shifts of -1 and below.
VEC_INLINE IvecScaler ivec_scaler(VecInt multiplier, VecInt shift) {
    return (IvecScaler){multiplier, -shift - 1};
}

// As ivec_rescale(), except that a negative result may be any that is not positive.
VEC_INLINE VecInt ivec_scale_positive(const int32_t *sums, const IvecScaler *scaler) {
    return ((ivec_high_product(vec_int_load(sums), scaler->multiplier) >> scaler->right) + 1) >> 1;
}
#endif

// ---- Runs of elements, which end anywhere ----

// memcpy() for fewer than 2 * IVEC_BYTES, without the call.
VEC_INLINE void ivec_copy_few(void *to, const void *from, size_t bytes) {
    char *out = to;
    const char *in = from;
    VEC_UNROLL
    for (size_t size = IVEC_BYTES; size > 0; size /= 2) {
        if (bytes >= size) {
            memcpy(out, in, size);
            memcpy(out + bytes - size, in + bytes - size, size);
            return;
        }
    }
}

// As ivec_widen(), touching no more than `count` elements.
VEC_INLINE VecInt ivec_widen_up_to(const void *from, IntegerType type, ptrdiff_t count) {
    if (count >= VEC_LANES) {
        return ivec_widen(from, type);
    }
    int16_t some[VEC_LANES] = {0};
    ivec_copy_few(some, from, (size_t)(count * integer_size(type)) % sizeof some);
    return ivec_widen(some, type);
}

VEC_INLINE VecInt ivec_load_up_to(const void *from, ptrdiff_t bytes) {
    if (bytes >= IVEC_BYTES) {
        return ivec_load(from);
    }
    char some[IVEC_BYTES] = {0};
    ivec_copy_few(some, from, (size_t)bytes);
    return ivec_load(some);
}

VEC_INLINE void ivec_store_up_to(void *to, VecInt x, ptrdiff_t bytes) {
    if (bytes >= IVEC_BYTES) {
        ivec_store(to, x);
    } else {
        ivec_copy_few(to, &x, (size_t)bytes);
    }
}

// Stores the 1, 2 or 4 equal parts of a vector, `stride` bytes apart.
VEC_INLINE void ivec_store_parts(char *to, ptrdiff_t stride, VecInt x, int parts) {
    typedef char Half __attribute__((vector_size(IVEC_BYTES / 2)));
    typedef char Quarter __attribute__((vector_size(IVEC_BYTES / 4)));
    union {
        VecInt whole;
        Half halves[2];
        Quarter quarters[4];
    } both = {x};
    VEC_UNROLL
    for (int i = 0; i < parts; i++) {
        if (parts == 1) {
            ivec_store(to, x);
        } else if (parts == 2) {
            Half half = both.halves[i];
            memcpy(to + i * stride, &half, sizeof half);
        } else {
            Quarter quarter = both.quarters[i];
            memcpy(to + i * stride, &quarter, sizeof quarter);
        }
    }
}

// An IntegerRange of bytes, in registers. Unsigned ones are made as signed, then flipped.
typedef struct IvecRange {
    VecInt zero, low, high, flip;
} IvecRange;

VEC_INLINE IvecRange ivec_range(const IntegerRange *range) {
    int32_t offset = range->type == INTEGER_U8 ? 128 : 0;
    return (IvecRange){ivec_splat_pair(range->zero - offset), ivec_splat_byte(range->min - offset),
                       ivec_splat_byte(range->max - offset), ivec_splat_byte(offset)};
}

VEC_INLINE VecInt ivec_to_bytes(const VecInt x[4], const IvecRange *range) {
    return ivec_clamp_bytes(ivec_narrow(x, range->zero), range->low, range->high) ^ range->flip;
}

// Adds the zero point to up to VEC_LANES values, clamps them, and stores them as int16 or int32.
VEC_INLINE void ivec_store_wide(void *to, VecInt x, const IntegerRange *range, ptrdiff_t count) {
    typedef int16_t Shorts __attribute__((vector_size(2 * VEC_LANES)));
    x = ivec_clamp(ivec_add(x, vec_int_splat(range->zero)), range->min, range->max);
    Shorts shorts = __builtin_convertvector(x, Shorts);
    if (range->type == INTEGER_I32) {
        ivec_store_up_to(to, x, 4 * count);
    } else if (count >= VEC_LANES) {
        memcpy(to, &shorts, sizeof shorts);
    } else {
        ivec_copy_few(to, &shorts, 2 * (size_t)count);
    }
}

// Stores `count` values in the range's type. `values` is readable up to a multiple of IVEC_BYTES.
VEC_INLINE void ivec_store_run(void *to, const int32_t *values, const IntegerRange *range,
                               ptrdiff_t count) {
    if (integer_size(range->type) > 1) {
        for (ptrdiff_t i = 0; i < count; i += VEC_LANES) {
            ivec_store_wide((char *)to + i * integer_size(range->type), vec_int_load(values + i),
                            range, count - i);
        }
        return;
    }
    IvecRange bytes = ivec_range(range);
    for (ptrdiff_t i = 0; i < count; i += IVEC_BYTES) {
        VecInt x[4];
        VEC_UNROLL
        for (int v = 0; v < 4; v++) {
            x[v] = vec_int_load(values + i + v * VEC_LANES);
        }
        ivec_store_up_to((char *)to + i, ivec_to_bytes(x, &bytes), count - i);
    }
}

VEC_END
