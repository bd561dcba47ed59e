// rn.conv and rn.conv_transpose: convolutions over 1 to 3 axes.
#include "ops/product/steps.h"
#include "ops/product/sums.h"

enum { FIRST_SPACE_OPERAND = PRODUCT_BIAS + 1 };

static Status check_ranks(const Shape *x, const Shape *filter) {
    REQUIRE(x->rank >= 3 && x->rank <= MAX_SPATIAL + 2 && filter->rank == x->rank,
            RN_INVALID_ARGUMENT,
            "a convolution needs an input and a filter of one rank from 3 to 5, not %s and %s",
            describe(DT_NONE, x).text, describe(DT_NONE, filter).text);
    return OK;
}

static Status infer_conv(Inference *in) {
    const Shape *x = &in->operands[PRODUCT_X]->shape;
    const Shape *filter = &in->operands[PRODUCT_WEIGHTS]->shape;
    TRY(check_ranks(x, filter));
    int last = x->rank - 1;
    int64_t groups = op_int(in->op, "groups", 1);
    Size channels = x->dims[last];
    Size outputs = filter->dims[last];
    REQUIRE(groups >= 1 && groups <= INT32_MAX &&
                !size_differs(channels, size_mul(in->symbols, filter->dims[last - 1], groups)) &&
                (!size_is_known(outputs) || outputs % groups == 0),
            RN_INVALID_ARGUMENT, "a filter of %s in %lld group(s) does not suit an input of %s",
            describe(DT_NONE, filter).text, (long long)groups, describe(DT_NONE, x).text);
    Window window = op_window(in->op);
    Shape shape = *x;
    shape.dims[last] = outputs;
    for (int axis = 0; axis < last - 1; axis++) {
        TRY(window_output(in->symbols, &window, axis, x->dims[axis + 1], filter->dims[axis],
                          &shape.dims[axis + 1]));
    }
    in->results[0].shape = shape;
    return product_infer_type(in);
}

static Status eval_conv(Evaluation *e) {
    const Shape *x = &e->operands[PRODUCT_X].shape;
    const Shape *filter = &e->operands[PRODUCT_WEIGHTS].shape;
    const Shape *result = &e->results[0].shape;
    if (shape_count(result) == 0) {
        return OK;
    }
    Window window = op_window(e->op);
    WindowGeometry geometry = window_geometry(&window, x, result, filter->dims);
    int64_t channels = x->dims[x->rank - 1];
    int64_t outputs = result->dims[x->rank - 1];
    int64_t group_channels = filter->dims[x->rank - 2];
    int64_t group_outputs = outputs / op_int(e->op, "groups", 1);
    int64_t pixels = window_volume(geometry.output);
    Sums sums = sums_begin(e);
    for (int64_t row = 0; channels > 0 && row < x->dims[0] * pixels; row++) {
        for (int64_t tap = 0; tap < window_volume(geometry.taps); tap++) {
            int64_t source = window_source(&geometry, row % pixels, tap);
            int64_t from = (row / pixels * window_volume(geometry.input) + source) * channels;
            for (int64_t c = 0; source >= 0 && c < channels; c++) {
                int64_t column = c / group_channels * group_outputs;
                sums_add(&sums, row * outputs + column, from + c,
                         (tap * group_channels + c % group_channels) * outputs + column, 1,
                         group_outputs);
            }
        }
        TRY(sums_poll(&sums, row));
    }
    sums_end(&sums);
    return OK;
}

// Each of the pixels of `counted` meets the whole filter.
static double cost_over(const Inference *in, const Shape *counted) {
    return 2.0 * (double)shape_product(counted, 0, counted->rank - 1) *
           (double)shape_count(&in->operands[PRODUCT_WEIGHTS]->shape);
}

static double cost_conv(const Inference *in) {
    return cost_over(in, &in->results[0].shape);
}

static Status infer_conv_transpose(Inference *in) {
    const Shape *x = &in->operands[PRODUCT_X]->shape;
    const Shape *filter = &in->operands[PRODUCT_WEIGHTS]->shape;
    TRY(check_ranks(x, filter));
    int last = x->rank - 1;
    REQUIRE(in->op->operand_count == FIRST_SPACE_OPERAND + last - 1, RN_INVALID_ARGUMENT,
            "a transposed convolution of %s needs %d output sizes", describe(DT_NONE, x).text,
            last - 1);
    REQUIRE(!size_differs(x->dims[last], filter->dims[last]), RN_INVALID_ARGUMENT,
            "a transposed filter of %s does not suit an input of %s",
            describe(DT_NONE, filter).text, describe(DT_NONE, x).text);
    Window window = op_window(in->op);
    Shape shape = *x;
    shape.dims[last] = filter->dims[last - 1];
    for (int axis = 0; axis < last - 1; axis++) {
        Size size = infer_size(in, FIRST_SPACE_OPERAND + axis);
        REQUIRE(!size_is_known(size) || size >= 0, RN_INVALID_ARGUMENT,
                "the output size %lld is negative", (long long)size);
        Size forward;
        TRY(window_output(in->symbols, &window, axis, size, filter->dims[axis], &forward));
        REQUIRE(!size_differs(forward, x->dims[axis + 1]), RN_INVALID_ARGUMENT,
                "an output of size %lld needs an input of size %lld, not %lld", (long long)size,
                (long long)forward, (long long)x->dims[axis + 1]);
        shape.dims[axis + 1] = size;
    }
    in->results[0].shape = shape;
    return product_infer_type(in);
}

static Status eval_conv_transpose(Evaluation *e) {
    const Shape *x = &e->operands[PRODUCT_X].shape;
    const Shape *result = &e->results[0].shape;
    if (shape_count(result) == 0) {
        return OK;
    }
    Window window = op_window(e->op);
    WindowGeometry forward =
        window_geometry(&window, result, x, e->operands[PRODUCT_WEIGHTS].shape.dims);
    int64_t channels = x->dims[x->rank - 1];
    int64_t outputs = result->dims[x->rank - 1];
    int64_t pixels = window_volume(forward.output);
    Sums sums = sums_begin(e);
    for (int64_t row = 0; channels > 0 && row < x->dims[0] * pixels; row++) {
        for (int64_t tap = 0; tap < window_volume(forward.taps); tap++) {
            int64_t target = window_source(&forward, row % pixels, tap);
            int64_t to = (row / pixels * window_volume(forward.input) + target) * outputs;
            for (int64_t c = 0; target >= 0 && c < channels; c++) {
                sums_add(&sums, to, row * channels + c, tap * outputs * channels + c, channels,
                         outputs);
            }
        }
        TRY(sums_poll(&sums, row));
    }
    sums_end(&sums);
    return OK;
}

static double cost_conv_transpose(const Inference *in) {
    return cost_over(in, &in->operands[PRODUCT_X]->shape);
}

static const OpDef conv_op = {
    .name = "rn.conv",
    .flags = OP_WRITES_ROWS,
    .operands = VARIADIC,
    .min_operands = PRODUCT_RESIDUAL,
    .results = 1,
    .infer = infer_conv,
    .eval = eval_conv,
    .cost = cost_conv,
    .prepare = conv_prepare,
    .bind = conv_bind,
};

static const OpDef conv_transpose_op = {
    .name = "rn.conv_transpose",
    .flags = OP_SIZED | OP_WRITES_ROWS,
    .operands = VARIADIC,
    .min_operands = FIRST_SPACE_OPERAND + 1,
    .results = 1,
    .first_size = FIRST_SPACE_OPERAND,
    .infer = infer_conv_transpose,
    .eval = eval_conv_transpose,
    .cost = cost_conv_transpose,
    .prepare = conv_transpose_prepare,
    .bind = conv_transpose_bind,
};

const OpDef *const conv_ops[] = {&conv_op, &conv_transpose_op, NULL};

Value *build_conv(Builder *b, Value *x, Value *filter, Value *bias, const Window *window,
                  int64_t groups) {
    AttrList attrs = window_attrs(b->arena, window, value_rank(x) - 2,
                                  ATTRS({"groups", attr_int(b->arena, groups)}));
    return build_value(b, &conv_op, VALUES(x, filter, bias ? bias : build_zero(b, value_dtype(x))),
                       attrs);
}

Value *build_conv_transpose(Builder *b, Value *x, Value *filter, Value *bias, const Window *window,
                            Dims space) {
    Value *operands[FIRST_SPACE_OPERAND + MAX_RANK] = {x, filter,
                                                       bias ? bias : build_zero(b, value_dtype(x))};
    for (int axis = 0; axis < space.rank; axis++) {
        operands[FIRST_SPACE_OPERAND + axis] = space.at[axis];
    }
    return build_value(b, &conv_transpose_op,
                       (Values){operands, FIRST_SPACE_OPERAND + (size_t)space.rank},
                       window_attrs(b->arena, window, space.rank, NO_ATTRS));
}
