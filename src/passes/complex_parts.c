// Complex arithmetic on real and imaginary parts.
#include "passes/complex_parts.h"

#include <math.h>

Parts parts_multiply(Builder *b, Parts x, Parts y) {
    return (Parts){
        build_sub(b, build_mul(b, x.real, y.real), build_mul(b, x.imaginary, y.imaginary)),
        build_add(b, build_mul(b, x.real, y.imaginary), build_mul(b, x.imaginary, y.real))};
}

Value *parts_magnitude(Builder *b, Parts z) {
    Value *x = build_unary(b, SCALAR_ABS, z.real), *y = build_unary(b, SCALAR_ABS, z.imaginary);
    Value *larger = build_max(b, x, y), *one = build_scalar_like(b, x, 1);
    Value *ratio =
        build_select(b, build_equal(b, x, y), one, build_div(b, build_min(b, x, y), larger));
    Value *root = build_unary(b, SCALAR_SQRT, build_add(b, build_mul(b, ratio, ratio), one));
    Value *infinity = build_scalar_like(b, x, INFINITY);
    Value *is_infinite = build_or(b, build_equal(b, x, infinity), build_equal(b, y, infinity));
    return build_select(b, is_infinite, infinity, build_mul(b, larger, root));
}

Parts parts_exponential(Builder *b, Parts z) {
    Value *size = build_unary(b, SCALAR_EXP, z.real), *zero = build_zero(b, DT_F32);
    // Nothing turns a zero, and a zero turns nothing, even if the other is not finite.
    Value *angle = build_select(b, build_equal(b, z.real, build_scalar_like(b, zero, -INFINITY)),
                                zero, z.imaginary);
    Value *sine = build_mul(b, size, build_unary(b, SCALAR_SIN, angle));
    return (Parts){build_mul(b, size, build_unary(b, SCALAR_COS, angle)),
                   build_select(b, build_equal(b, angle, zero), angle, sine)};
}
