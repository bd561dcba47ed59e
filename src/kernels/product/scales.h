// The powers of two that bring rows and columns to one size for paired.h.
#pragma once

#include "kernels/vec.h"

VEC_BEGIN

// Whether a mean square is far from both ends of float32's range.
VEC_INLINE VecMask paired_is_moderate(Vec square) {
    return vec_less(vec_splat(1e-24f), square) & vec_less(square, vec_splat(1e24f));
}

// The power of two nearest to the square root.
VEC_INLINE Vec paired_root(Vec square) {
    return (Vec)((((VecInt)square >> 24) + 64) << 23);
}

VEC_INLINE Vec paired_inverse(Vec power_of_two) {
    return (Vec)((254 << 23) - (VecInt)power_of_two);
}

VEC_END
