// rn.dot: matrix products.
#include "ops/elementwise/map.h"
#include "ops/product/steps.h"
#include "ops/product/sums.h"

// The sizes of a matrix operand: along the sum, and across it.
static Size inner_size(const Shape *shape, bool sums_last) {
    return shape->dims[shape->rank - (sums_last ? 1 : 2)];
}

static Size outer_size(const Shape *shape, bool sums_last) {
    return inner_size(shape, !sums_last);
}

// An operand's size along an axis of a result of `rank`.
static Size leading_size(const Shape *shape, int rank, int axis) {
    int own = axis - (rank - shape->rank);
    return own < 0 ? 1 : shape->dims[own];
}

static Status infer_dot(Inference *in) {
    const Shape *x = &in->operands[PRODUCT_X]->shape;
    const Shape *y = &in->operands[PRODUCT_WEIGHTS]->shape;
    bool x_sums_last = !op_bool(in->op, "transpose_x", false);
    bool y_sums_last = op_bool(in->op, "transpose_y", false);
    Shape shape = *x, others = *y;
    shape.rank -= 2;
    others.rank -= 2;
    bool fits = shape.rank >= 0 && others.rank >= 0 && shape_broadcast(&shape, &others) &&
                !size_differs(inner_size(x, x_sums_last), inner_size(y, y_sums_last));
    REQUIRE(fits, RN_INVALID_ARGUMENT, "cannot multiply %s%s by %s%s", describe(DT_NONE, x).text,
            x_sums_last ? "" : " transposed", describe(DT_NONE, y).text,
            y_sums_last ? " transposed" : "");
    shape_push(&shape, outer_size(x, x_sums_last));
    shape_push(&shape, outer_size(y, y_sums_last));
    in->results[0].shape = shape;
    return product_infer_type(in);
}

// Which of an operand's matrices goes into a matrix of the result.
static int64_t source_matrix(const Shape *operand, const Shape *result, int64_t matrix) {
    int64_t source = 0;
    int64_t step = 1;
    for (int axis = result->rank - 3; axis >= 0; axis--) {
        int64_t size = leading_size(operand, result->rank, axis);
        source += matrix % result->dims[axis] % size * step;
        step *= size;
        matrix /= result->dims[axis];
    }
    return source;
}

static Status eval_dot(Evaluation *e) {
    const Shape *x = &e->operands[PRODUCT_X].shape;
    const Shape *y = &e->operands[PRODUCT_WEIGHTS].shape;
    const Shape *result = &e->results[0].shape;
    if (shape_count(result) == 0) {
        return OK;
    }
    bool transpose_x = op_bool(e->op, "transpose_x", false);
    bool transpose_y = op_bool(e->op, "transpose_y", false);
    int64_t m = result->dims[result->rank - 2];
    int64_t n = result->dims[result->rank - 1];
    int64_t depth = inner_size(x, !transpose_x);
    Sums sums = sums_begin(e);
    for (int64_t row = 0, rows = shape_count(result) / n; row < rows; row++) {
        int64_t x_start = source_matrix(x, result, row / m) * m * depth;
        int64_t y_start = source_matrix(y, result, row / m) * depth * n;
        for (int64_t k = 0; k < depth; k++) {
            sums_add(&sums, row * n,
                     x_start + (transpose_x ? k * m + row % m : row % m * depth + k),
                     y_start + (transpose_y ? k : k * n), transpose_y ? depth : 1, n);
        }
        TRY(sums_poll(&sums, row));
    }
    sums_end(&sums);
    return OK;
}

static double cost_dot(const Inference *in) {
    Size depth =
        inner_size(&in->operands[PRODUCT_X]->shape, !op_bool(in->op, "transpose_x", false));
    return 2.0 * (double)shape_count(&in->results[0].shape) * (double)depth;
}

static const OpDef dot_op = {
    .name = "rn.dot",
    .flags = OP_WRITES_ROWS,
    .operands = VARIADIC,
    .min_operands = PRODUCT_RESIDUAL,
    .results = 1,
    .infer = infer_dot,
    .eval = eval_dot,
    .cost = cost_dot,
    .prepare = dot_prepare,
    .bind = dot_bind,
};

const OpDef *const dot_ops[] = {&dot_op, NULL};

Value *build_dot(Builder *b, Value *x, Value *y, Value *bias, bool transpose_x, bool transpose_y) {
    return build_value(
        b, &dot_op, VALUES(x, y, bias ? bias : build_zero(b, value_dtype(x))),
        ATTRS({"transpose_x", attr_bool(transpose_x)}, {"transpose_y", attr_bool(transpose_y)}));
}
