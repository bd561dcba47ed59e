// Comparisons for the backs whose masks are vectors.
#pragma once

VEC_BEGIN

VEC_INLINE VecMask vec_less(Vec a, Vec b) {
    return a < b;
}

VEC_INLINE VecMask vec_less_equal(Vec a, Vec b) {
    return a <= b;
}

VEC_INLINE VecMask vec_equal(Vec a, Vec b) {
    return a == b;
}

VEC_INLINE VecMask vec_is_nan(Vec x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

VEC_INLINE VecMask vec_int_less(VecInt a, VecInt b) {
    return a < b;
}

VEC_INLINE VecMask vec_int_equal(VecInt a, VecInt b) {
    return a == b;
}

VEC_END
