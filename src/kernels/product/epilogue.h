// What happens to finished sums: see Epilogue in params.h.
#pragma once

#include "kernels/product/params.h"
#include "kernels/vec_math.h"

VEC_BEGIN

// The bias of `count` columns, or a vector's worth.
VEC_INLINE Vec epilogue_bias(const Epilogue *epilogue, const float *bias, ptrdiff_t column,
                             ptrdiff_t count) {
    return epilogue->bias_step ? vec_load_up_to(bias + column, count) : vec_splat(*bias);
}

VEC_INLINE Vec epilogue_leak(Vec x, Vec slope) {
    return vec_select(vec_less(x, vec_zero()), x * slope, x);
}

VEC_INLINE Vec epilogue_function(Activation activation, Vec x, float slope) {
    switch (activation) {
    case ACTIVATION_SIGMOID:
        return vec_sigmoid(x);
    case ACTIVATION_TANH:
        return vec_tanh(x);
    case ACTIVATION_SWISH:
        return vec_swish(x);
    case ACTIVATION_HARD_SWISH:
        return vec_hard_swish(x);
    case ACTIVATION_GELU:
        return vec_gelu(x);
    case ACTIVATION_GELU_TANH:
        return vec_gelu_tanh(x);
    default:
        return epilogue_leak(x, vec_splat(slope));
    }
}

VEC_INLINE void epilogue_sweep(Activation activation, float slope, float *block, ptrdiff_t rows,
                               ptrdiff_t stride, ptrdiff_t columns) {
    for (ptrdiff_t row = 0; row < rows; row++, block += stride) {
        ptrdiff_t at = 0;
        for (; at + VEC_LANES <= columns; at += VEC_LANES) {
            vec_store(block + at, epilogue_function(activation, vec_load(block + at), slope));
        }
        if (at < columns) {
            Vec rest = vec_load_part(block + at, (int)(columns - at));
            vec_store_part(block + at, epilogue_function(activation, rest, slope),
                           (int)(columns - at));
        }
    }
}

VEC_INLINE void epilogue_leak_columns(const float *slopes, float *block, ptrdiff_t rows,
                                      ptrdiff_t stride, ptrdiff_t columns) {
    const ptrdiff_t whole = columns & -VEC_LANES;
    const int rest = (int)(columns - whole);
    const Vec last = vec_load_part(slopes + whole, rest);
    for (ptrdiff_t row = 0; row < rows; row++, block += stride) {
        for (ptrdiff_t at = 0; at < whole; at += VEC_LANES) {
            vec_store(block + at, epilogue_leak(vec_load(block + at), vec_load(slopes + at)));
        }
        if (rest) {
            vec_store_part(block + whole, epilogue_leak(vec_load_part(block + whole, rest), last),
                           rest);
        }
    }
}

// Applies the activation to a block that was just written, and so is in the nearest cache. It
// begins at `column` of `bias`.
static __attribute__((noinline, unused)) void
epilogue_activate(const Epilogue *epilogue, const float *bias, ptrdiff_t column, float *block,
                  ptrdiff_t rows, ptrdiff_t stride, ptrdiff_t columns) {
    if (epilogue->activation == ACTIVATION_PRELU) {
        epilogue_leak_columns(bias + column + epilogue->slopes_at, block, rows, stride, columns);
        return;
    }
    if (stride == columns) {
        columns *= rows;
        rows = 1;
    }
    switch ((Activation)epilogue->activation) {
#define SWEEP(activation)                                                                          \
    case activation:                                                                               \
        epilogue_sweep(activation, epilogue->slope, block, rows, stride, columns);                 \
        break;
        SWEEP(ACTIVATION_SIGMOID)
        SWEEP(ACTIVATION_TANH)
        SWEEP(ACTIVATION_SWISH)
        SWEEP(ACTIVATION_HARD_SWISH)
        SWEEP(ACTIVATION_GELU)
        SWEEP(ACTIVATION_GELU_TANH)
        SWEEP(ACTIVATION_LEAKY)
#undef SWEEP
    default:
        break;
    }
}

// Adds the residual, which may be NULL, to a sum that has its bias; clamps it; and stores `count`
// lanes, or all.
VEC_INLINE void epilogue_store(const Epilogue *epilogue, float *to, Vec sum, const float *residual,
                               ptrdiff_t count) {
    if (residual) {
        sum += vec_load_up_to(residual, count);
    }
    vec_store_up_to(to, vec_clamp(sum, vec_splat(epilogue->low), vec_splat(epilogue->high)), count);
}

VEC_END
