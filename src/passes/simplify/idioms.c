// The guards and results of idioms.rules.
#include "passes/simplify/idioms.h"

// The first axis of the run, up to the last one, that a reduction covers; else -1.
static int first_reduced_axis(const Value *reduced, Reduction kind) {
    const Value *x = op_operand(reduced->op, 0);
    Axes axes = op_axes(reduced->op);
    if (op_reduction(reduced->op) != kind || axes == 0) {
        return -1;
    }
    while ((axes & (axes - 1)) && value_size(x, __builtin_ctz(axes)) == 1) {
        axes &= axes - 1;
    }
    int first = __builtin_ctz(axes);
    for (int axis = first; axis < value_rank(x); axis++) {
        if (!(axes >> axis & 1) && value_size(x, axis) != 1) {
            return -1;
        }
    }
    return first;
}

bool is_softmax(const Value *largest, const Value *total) {
    int last = value_rank(total) - 1;
    return last >= 0 && first_reduced_axis(largest, REDUCE_MAX) == last &&
           first_reduced_axis(total, REDUCE_SUM) == last;
}

bool is_layer_norm(const Value *mean, const Value *second, const Value *epsilon) {
    double number = 0;
    int first = first_reduced_axis(mean, REDUCE_MEAN);
    // The op holds its epsilon as a float32.
    return value_dtype(mean) == DT_F32 && first >= 0 &&
           first_reduced_axis(second, REDUCE_MEAN) == first && value_is_splat(epsilon, &number) &&
           number > 0 && fits_within(value_shape(epsilon), value_shape(mean));
}

Value *build_layer_norm(Builder *b, const Value *mean, const Value *epsilon, Value *gamma,
                        Value *beta) {
    Value *x = op_operand(mean->op, 0);
    int first = first_reduced_axis(mean, REDUCE_MEAN);
    double number = 0;
    value_is_splat(epsilon, &number);
    Dims dims = build_dims(b, x);
    Dims rows = dims;
    rows.at[first] = build_dims_product(b, dims, first, dims.rank);
    rows.rank = first + 1;
    Value *y = rows.rank < dims.rank ? build_reshape(b, x, rows) : x;
    y = build_norm(b, y, build_scalar_like(b, x, 1), build_scalar_like(b, x, 0), number);
    y = rows.rank < dims.rank ? build_reshape(b, y, dims) : y;
    y = gamma ? build_mul(b, y, gamma) : y;
    return beta ? build_add(b, y, beta) : y;
}

Value *negate_if(Builder *b, const Value *match, Value *value) {
    return match ? build_unary(b, SCALAR_NEG, value) : value;
}
