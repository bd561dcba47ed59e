// Elementwise work on runs, which is a kernel of its own and also the end of a convolution.
#pragma once

#include "kernels/integer/ivec.h"

VEC_BEGIN

__attribute__((unused)) static void lookup_run(uint8_t *out, const uint8_t *x, const uint8_t *table,
                                               ptrdiff_t count) {
    for (ptrdiff_t i = 0; i < count; i += IVEC_BYTES) {
        ivec_store_up_to(out + i, ivec_lookup(ivec_load_up_to(x + i, count - i), table), count - i);
    }
}

// The result, less its zero point.
VEC_INLINE VecInt binary_lanes(const BinaryRecipe *recipe, VecInt x, VecInt y) {
    x -= recipe->x_zero;
    y -= recipe->y_zero;
    if (recipe->kind == BINARY_MUL) {
        return ivec_rescale_by(ivec_mul(x, y), recipe->result);
    }
    if (recipe->kind == BINARY_PRELU) {
        return vec_int_select(vec_int_less(x, vec_int_splat(0)),
                              ivec_rescale_by(ivec_mul(x, y), recipe->result),
                              ivec_rescale_by(x, recipe->x));
    }
    x = ivec_rescale_by((VecInt)((VecUint)x << recipe->left_shift), recipe->x);
    y = ivec_rescale_by((VecInt)((VecUint)y << recipe->left_shift), recipe->y);
    VecInt both = recipe->kind == BINARY_ADD ? ivec_add(x, y) : ivec_sub(x, y);
    return ivec_rescale_by(recipe->kind == BINARY_SQUARED_DIFFERENCE ? ivec_mul(both, both) : both,
                           recipe->result);
}

// A step of 0 repeats one element.
__attribute__((noinline, unused)) static void binary_exact_run(const BinaryRecipe *shared,
                                                               char *out, const char *x,
                                                               ptrdiff_t x_step, const char *y,
                                                               ptrdiff_t y_step, ptrdiff_t count) {
    enum { PIECE = 4 * IVEC_BYTES };
    const BinaryRecipe recipe = *shared;
    ptrdiff_t size = integer_size(recipe.type);
    VecInt x_first = x_step ? (VecInt){0} : vec_int_splat(ivec_widen_up_to(x, recipe.type, 1)[0]);
    VecInt y_first = y_step ? (VecInt){0} : vec_int_splat(ivec_widen_up_to(y, recipe.type, 1)[0]);
    int32_t values[PIECE];
    for (ptrdiff_t start = 0; start < count; start += PIECE) {
        ptrdiff_t end = start + PIECE < count ? start + PIECE : count;
        for (ptrdiff_t i = start; i < end; i += VEC_LANES) {
            VecInt a = x_step ? ivec_widen_up_to(x + i * size, recipe.type, count - i) : x_first;
            VecInt b = y_step ? ivec_widen_up_to(y + i * size, recipe.type, count - i) : y_first;
            vec_int_store(values + (i - start), binary_lanes(&recipe, a, b));
        }
        ivec_store_run(out + start * integer_size(recipe.range.type), values, &recipe.range,
                       end - start);
    }
}

// Returns how many it made: a multiple of IVEC_BYTES.
VEC_INLINE ptrdiff_t add_guarded_run(const BinaryRecipe *recipe, IntegerType type, char *out,
                                     const char *x, const char *y, ptrdiff_t count) {
    IvecRange range = ivec_range(&recipe->range);
    VecInt x_factor = vec_int_splat(recipe->x_factor);
    VecInt y_factor = vec_int_splat(recipe->y_factor);
    VecInt offset = vec_int_splat(recipe->offset);
    VecInt guard = vec_int_splat(recipe->guard);
    int32_t bits = recipe->bits;
    VecInt mask = vec_int_splat((1 << bits) - 1);
    ptrdiff_t i = 0;
    for (; i + IVEC_BYTES <= count; i += IVEC_BYTES) {
        VecInt sums[4];
        VecInt nearest = mask;
        VEC_UNROLL
        for (int v = 0; v < 4; v++) {
            VecInt a = ivec_mul(ivec_widen(x + i + v * VEC_LANES, type), x_factor);
            VecInt b = ivec_mul(ivec_widen(y + i + v * VEC_LANES, type), y_factor);
            VecInt sum = ivec_add(ivec_add(a, offset), b);
            nearest = v ? ivec_min(nearest, sum & mask) : sum & mask;
            sums[v] = sum >> bits;
        }
        if (__builtin_expect(vec_any(vec_int_less(nearest, guard)), 0)) {
            binary_exact_run(recipe, out + i, x + i, 1, y + i, 1, IVEC_BYTES);
        } else {
            ivec_store(out + i, ivec_to_bytes(sums, &range));
        }
    }
    return i;
}

// `out` may be x or y.
__attribute__((unused)) static void binary_run(const BinaryRecipe *recipe, char *out, const char *x,
                                               const char *y, ptrdiff_t count) {
    ptrdiff_t done = 0;
    if (recipe->guard != 0) {
        done = recipe->type == INTEGER_I8 ? add_guarded_run(recipe, INTEGER_I8, out, x, y, count)
                                          : add_guarded_run(recipe, INTEGER_U8, out, x, y, count);
    }
    if (done < count) {
        binary_exact_run(recipe, out + done, x + done, 1, y + done, 1, count - done);
    }
}

VEC_END
