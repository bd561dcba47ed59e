// Products and convolutions. Each comes in three forms: float; integer; and dynamic range, where
// quantised weights meet floats that are quantised as they arrive.
#include "base/checked.h"
#include "lower/tfl/common.h"

// ---- Filters ----

Filter tfl_filter(Builder *b, Value *weights, int axis) {
    const Quant *quant = weights->type->quant;
    if (!quant || (quant->count > 1 && quant->axis != axis)) {
        build_fail(b, RN_UNSUPPORTED, "its weights of %s have %s", dtype_name(value_dtype(weights)),
                   quant ? "scales along another axis" : "no scale");
    }
    for (size_t i = 1; i < quant->count; i++) {
        if (quant->zero_points[i] != quant->zero_points[0]) {
            build_fail(b, RN_UNSUPPORTED, "its weights have several zero points");
        }
    }
    return (Filter){build_stored(b, weights), quant->scales, quant->count,
                    (int32_t)quant->zero_points[0]};
}

Filter tfl_join_filters(Builder *b, Values matrices) {
    Value **parts = NEW_ARRAY(b->arena, Value *, matrices.count);
    ARRAY(double) scales = {0};
    for (size_t i = 0; i < matrices.count; i++) {
        Filter part = tfl_filter(b, matrices.at[i], 0);
        parts[i] = part.stored;
        for (int64_t row = 0, rows = tf_static_dim(b, part.stored, 0); row < rows; row++) {
            ARRAY_PUSH(b->arena, scales, part.scales[(size_t)row % part.scale_count]);
        }
    }
    return (Filter){build_concat(b, (Values){parts, matrices.count}, 0), scales.at, scales.count};
}

// From the weights' scales to those that lead from a sum to a step of the result. With a single
// scale, some of the reference kernels round its product with the input's to float.
static Filter rescaled_filter(Builder *b, Filter filter, const Value *x, const Type *type,
                              bool rounds_product) {
    float from = type_affine(x->type).scale;
    double *scales = NEW_ARRAY(b->arena, double, filter.scale_count);
    for (size_t i = 0; i < filter.scale_count; i++) {
        double product = from * filter.scales[i];
        scales[i] = (rounds_product && filter.scale_count == 1 ? (float)product : product) /
                    (double)type_affine(type).scale;
    }
    filter.scales = scales;
    return filter;
}

// ---- Convolutions with quantised filters, of which products are a case ----

static Value *bias_or_zeros(Builder *b, Value *bias, DType dtype, Value *filter,
                            bool is_depthwise) {
    Dims dims = DIMS(build_dim(b, filter, is_depthwise ? 3 : 0));
    return bias ? build_reshape(b, build_stored(b, bias), dims) : tf_zeros(b, dtype, dims);
}

static Value *hybrid_conv(Builder *b, Value *x, Filter filter, Value *bias, QuantizedConv conv,
                          bool asymmetric, Activation activation) {
    // Older files call these signed weights uint8.
    Value *weights = build_bitcast(b, filter.stored, type_element(b->arena, DT_I8));
    Values rows = build_quantize_rows(b, x, !asymmetric);
    conv.scales = filter.scales;
    conv.scale_count = filter.scale_count;
    conv.type = type_element(b->arena, DT_F32);
    conv.min = activation_low(activation);
    conv.max = activation_high(activation);
    return build_qconv(b, rows.at[0], weights,
                       bias_or_zeros(b, bias, DT_F32, weights, conv.is_depthwise), rows.at[1],
                       &conv);
}

static Value *integer_conv(Builder *b, Value *x, Filter filter, Value *bias, QuantizedConv conv,
                           const Type *type, Bounds bounds) {
    conv.input_zero = type_affine(x->type).zero;
    conv.filter_zero = filter.zero;
    conv.scales = filter.scales;
    conv.scale_count = filter.scale_count;
    conv.type = type;
    conv.min = bounds.min;
    conv.max = bounds.max;
    bias = bias_or_zeros(b, bias, value_dtype(x) == DT_I16 ? DT_I64 : DT_I32, filter.stored,
                         conv.is_depthwise);
    return build_qconv(b, x, filter.stored, bias, NULL, &conv);
}

static Value *quantized_conv(Builder *b, const Op *op, Value *x, Filter filter, Value *bias,
                             QuantizedConv conv, bool asymmetric) {
    const Type *type = tfl_result_type(op);
    if (value_dtype(x) == DT_F32) {
        return hybrid_conv(b, x, filter, bias, conv, asymmetric, tfl_activation(op));
    }
    return integer_conv(b, x, rescaled_filter(b, filter, x, type, value_dtype(x) == DT_U8), bias,
                        conv, type, tfl_bounds(op, type));
}

static Value *as_pixels(Builder *b, Value *matrix) {
    Value *one = build_size(b, 1);
    return build_reshape(b, matrix,
                         DIMS(build_dim(b, matrix, 0), one, one, build_dim(b, matrix, 1)));
}

Value *tfl_hybrid_product(Builder *b, Value *x, Filter filter, Value *bias, bool asymmetric,
                          Activation activation) {
    filter.stored = as_pixels(b, filter.stored);
    return build_squeeze(b,
                         hybrid_conv(b, as_pixels(b, x), filter, bias, (QuantizedConv){.groups = 1},
                                     asymmetric, activation),
                         6);
}

Value *tfl_integer_product(Builder *b, Value *x, Filter filter, Value *bias, const Type *type,
                           Bounds bounds) {
    filter.stored = as_pixels(b, filter.stored);
    return build_squeeze(
        b,
        integer_conv(b, as_pixels(b, x), filter, bias, (QuantizedConv){.groups = 1}, type, bounds),
        6);
}

// ---- Products ----

static bool has_float_weights(const Value *weights) {
    return dtype_is_float(value_dtype(weights));
}

// x[rows, k] by the rows of a filter.
static Value *quantized_product(Builder *b, const Op *op, Value *x, Filter filter, Value *bias) {
    const Type *type = tfl_result_type(op);
    if (value_dtype(x) == DT_F32) {
        return tfl_hybrid_product(b, x, filter, bias,
                                  op_bool(op, "asymmetric_quantize_inputs", false),
                                  tfl_activation(op));
    }
    return tfl_integer_product(b, x, rescaled_filter(b, filter, x, type, true), bias, type,
                               tfl_bounds(op, type));
}

static Value *as_rows(Builder *b, Value *x, Value *depth) {
    Dims dims = build_dims(b, x);
    return build_reshape(
        b, x, DIMS(build_floor_div(b, build_dims_product(b, dims, 0, dims.rank), depth), depth));
}

static Value *with_leading_axes(Builder *b, Value *rows, Value *like) {
    Dims dims = build_dims(b, like);
    dims.at[dims.rank - 1] = build_dim(b, rows, 1);
    return build_reshape(b, rows, dims);
}

static Value *lower_fully_connected(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Value *weights = tf_operand_of_rank(b, op, 1, 2);
    Value *bias = tfl_optional(op, 2);
    if (!string_is(op_string(op, "weights_format", "DEFAULT"), "DEFAULT")) {
        build_fail(b, RN_UNSUPPORTED, "shuffled weights are not supported");
    }
    Value *y = as_rows(b, x, build_dim(b, weights, 1));
    if (has_float_weights(weights)) {
        bias = bias ? build_reshape(b, bias, DIMS(build_dim(b, weights, 0))) : NULL;
        y = tfl_clamp(b, tfl_activation(op),
                      build_dot(b, y, build_cast(b, weights, value_dtype(x)), bias, false, true));
    } else {
        y = quantized_product(b, op, y, tfl_filter(b, weights, 0), bias);
    }
    return op_bool(op, "keep_num_dims", false) ? with_leading_axes(b, y, x) : y;
}

// The size of one of the `count` leading axes of a product, as one operand has it.
static Value *leading_size(Builder *b, Value *x, int axis, int count) {
    int own = axis - count + value_rank(x) - 2;
    return own < 0 ? build_size(b, 1) : build_dim(b, x, own);
}

static Value *as_batch(Builder *b, Value *x, Dims leading) {
    Dims matrix = dims_range(build_dims(b, x), value_rank(x) - 2, value_rank(x));
    Value *all = build_broadcast(b, x, dims_join(leading, matrix));
    return build_reshape(b, all,
                         dims_join(DIMS(build_dims_product(b, leading, 0, leading.rank)), matrix));
}

static Value *lower_batch_matmul(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 2);
    Value *y = tf_operand_of_min_rank(b, op, 1, 2);
    bool adjoint = op_bool(op, "adj_y", false);
    int rank = value_rank(y);
    if (is_quantized(y) && value_constant(y) && shape_product(value_shape(y), 0, rank - 2) == 1 &&
        rank <= value_rank(x) && value_dtype(y) != DT_I16 && tfl_result_type(op)->dtype != DT_I32) {
        x = op_bool(op, "adj_x", false) ? build_swap_last_axes(b, x) : x;
        Filter filter = tfl_filter(b, y, rank - (adjoint ? 2 : 1));
        filter.stored =
            build_squeeze(b, adjoint ? filter.stored : build_swap_last_axes(b, filter.stored),
                          axes_all(rank - 2));
        return with_leading_axes(
            b, quantized_product(b, op, as_rows(b, x, build_dim(b, x, -1)), filter, NULL), x);
    }
    if (!is_quantized(x)) {
        return build_dot(b, x, is_quantized(y) ? build_dequantize(b, y) : y, NULL,
                         op_bool(op, "adj_x", false), adjoint);
    }
    x = op_bool(op, "adj_x", false) ? build_swap_last_axes(b, x) : x;
    Dims leading = {(int)int_max(value_rank(x), rank) - 2};
    for (int axis = 0; axis < leading.rank; axis++) {
        Value *of_x = leading_size(b, x, axis, leading.rank);
        Value *of_y = leading_size(b, y, axis, leading.rank);
        leading.at[axis] = tf_size_is(of_x, 1)   ? of_y
                           : tf_size_is(of_y, 1) ? of_x
                                                 : build_max(b, of_x, of_y);
    }
    Value *product = build_qdot(b, as_batch(b, x, leading), as_batch(b, y, leading), adjoint,
                                tfl_result_type(op));
    return build_reshape(b, product, dims_join(leading, dims_range(build_dims(b, product), 1, 3)));
}

// ---- Convolutions ----

// How many times `part` goes into the size of an axis.
static int64_t whole_ratio(Builder *b, Value *x, int axis, int64_t part) {
    int64_t size = tf_static_dim(b, x, axis);
    build_require(b, part > 0 && size > 0 && size % part == 0,
                  "%lld channels cannot be divided by %lld", (long long)size, (long long)part);
    return size / part;
}

// A channel count that the file leaves free is the filter's.
static int64_t conv_groups(Builder *b, Value *x, Value *weights) {
    return size_is_known(value_size(x, 3)) ? whole_ratio(b, x, 3, tf_static_dim(b, weights, 3)) : 1;
}

static Value *lower_conv(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 4);
    Value *weights = tf_operand_of_rank(b, op, 1, 4);
    QuantizedConv conv = {tfl_window(b, op, "hw"), conv_groups(b, x, weights)};
    if (has_float_weights(weights)) {
        Value *filter = build_transpose(b, weights, INTS(1, 2, 3, 0));
        return tfl_clamp(b, tfl_activation(op),
                         build_conv(b, x, filter, tfl_optional(op, 2), &conv.window, conv.groups));
    }
    Filter filter = tfl_filter(b, weights, 0);
    return quantized_conv(b, op, x, filter, tfl_optional(op, 2), conv,
                          filter.scale_count > 1 || conv.groups > 1);
}

static Value *lower_depthwise_conv(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 4);
    Value *weights = tf_operand_of_rank(b, op, 1, 4);
    QuantizedConv conv = {tfl_window(b, op, "hw"), 1, true};
    int64_t channels = tf_static_dim(b, x, 3);
    int64_t copies = whole_ratio(b, weights, 3, channels);
    if (has_float_weights(weights)) {
        Value *filter = build_expand(b, build_squeeze(b, weights, 1), 2);
        return tfl_clamp(b, tfl_activation(op),
                         build_conv(b, x, filter, tfl_optional(op, 2), &conv.window, channels));
    }
    Filter filter = tfl_filter(b, weights, 3);
    if (channels == 1) {
        conv.is_depthwise = false;
        filter.stored = build_transpose(b, filter.stored, INTS(3, 1, 2, 0));
    } else if (copies > 1) {
        Dims dims = dims_join(build_dims(b, x), DIMS(build_size(b, copies)));
        x = tf_merge_axes(b, build_broadcast(b, build_expand(b, x, 4), dims), 3, 5);
    }
    return quantized_conv(b, op, x, filter, tfl_optional(op, 2), conv, true);
}

static Value *lower_conv_3d(Builder *b, const Op *op) {
    Window window = tfl_window(b, op, "dhw");
    Value *x = tf_operand_of_rank(b, op, 0, 5);
    return tfl_clamp(b, tfl_activation(op),
                     build_conv(b, x, op_operand(op, 1), tfl_optional(op, 2), &window, 1));
}

// ---- Transposed convolutions ----

static Dims output_space(Builder *b, const Op *op, int rank) {
    Dims dims = build_unpack_dims(b, op_operand(op, 0));
    build_require(b, dims.rank == rank, "its output shape has %d sizes, not %d", dims.rank, rank);
    return dims_range(dims, 1, rank - 1);
}

// The outputs at one place within the strides are a plain convolution. This gives the filters of
// all those, [place, n] on the first axis.
static Filter filter_by_place(Builder *b, Filter filter, const int64_t *strides,
                              const int64_t *taps) {
    Value *weights = filter.stored;
    Dims dims = build_dims(b, weights);
    Value *none = build_size(b, 0);
    Dims high = DIMS(none, build_size(b, taps[0] * strides[0] - value_size(weights, 1)),
                     build_size(b, taps[1] * strides[1] - value_size(weights, 2)), none);
    weights = build_pad(b, PAD_CONSTANT, weights, build_scalar_like(b, weights, filter.zero),
                        dims_repeat(none, 4), high);
    weights = build_reshape(b, weights,
                            DIMS(dims.at[0], build_size(b, taps[0]), build_size(b, strides[0]),
                                 build_size(b, taps[1]), build_size(b, strides[1]), dims.at[3]));
    weights =
        build_transpose(b, build_reverse(b, weights, 1 << 1 | 1 << 3), INTS(2, 4, 0, 1, 3, 5));
    filter.stored = tf_merge_axes(b, weights, 0, 3);
    if (filter.scale_count > 1) {
        size_t count = (size_t)tf_static_dim(b, filter.stored, 0);
        double *scales = NEW_ARRAY(b->arena, double, count);
        for (size_t i = 0; i < count; i++) {
            scales[i] = filter.scales[i % filter.scale_count];
        }
        filter.scales = scales;
        filter.scale_count = count;
    }
    return filter;
}

static Value *quantized_conv_transpose(Builder *b, const Op *op, Value *x, Value *weights,
                                       Value *bias, const Window *window, Dims space) {
    QuantizedConv conv = {.groups = 1};
    const int64_t *strides = window->strides;
    int64_t taps[2];
    Dims starts = dims_repeat(build_size(b, 0), 4);
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = tf_static_dim(b, weights, 1 + axis);
        Value *stride = build_size(b, strides[axis]);
        taps[axis] = divide_up(size, strides[axis]);
        if (window->padding == PADDING_SAME) {
            Value *reach = build_mul(b, tf_ceil_div(b, space.at[axis], stride), stride);
            Value *excess =
                tf_plus(b, build_sub(b, reach, space.at[axis]), (double)(size - strides[axis]));
            starts.at[1 + axis] =
                build_floor_div(b, build_max(b, excess, build_size(b, 0)), build_size(b, 2));
        }
        Value *needed = tf_ceil_div(b, build_add(b, starts.at[1 + axis], space.at[axis]), stride);
        int64_t extra = taps[axis];
        conv.window.pads_low[axis] = taps[axis] - 1;
        conv.window.pads_high[axis] =
            tf_known_size(build_sub(b, needed, build_dim(b, x, 1 + axis)), &extra)
                ? int_max(extra, 0)
                : taps[axis];
    }
    Dims places =
        DIMS(build_size(b, strides[0]), build_size(b, strides[1]), build_dim(b, weights, 0));
    Filter filter = filter_by_place(b, tfl_filter(b, weights, 0), strides, taps);
    Value *y = quantized_conv(b, op, x, filter, bias ? build_broadcast(b, bias, places) : NULL,
                              conv, true);
    y = build_transpose(b, tf_split_axis(b, y, 3, places), INTS(0, 1, 3, 2, 4, 5));
    y = tf_merge_axes(b, tf_merge_axes(b, y, 3, 5), 1, 3);
    return build_slice(b, y, starts,
                       DIMS(build_dim(b, y, 0), space.at[0], space.at[1], places.at[2]), (Ints){0});
}

static Value *lower_transpose_conv(Builder *b, const Op *op) {
    Value *weights = tf_operand_of_rank(b, op, 1, 4);
    Value *x = tf_operand_of_rank(b, op, 2, 4);
    Window window = tfl_window(b, op, "hw");
    Dims space = output_space(b, op, 4);
    if (!has_float_weights(weights)) {
        return quantized_conv_transpose(b, op, x, weights, tfl_optional(op, 3), &window, space);
    }
    Value *filter = build_transpose(b, weights, INTS(1, 2, 0, 3));
    return tfl_clamp(b, tfl_activation(op),
                     build_conv_transpose(b, x, filter, tfl_optional(op, 3), &window, space));
}

static Value *lower_conv_3d_transpose(Builder *b, const Op *op) {
    Window window = tfl_window(b, op, "dhw");
    Value *y = build_conv_transpose(b, tf_operand_of_rank(b, op, 2, 5), op_operand(op, 1),
                                    tfl_optional(op, 3), &window, output_space(b, op, 5));
    return tfl_clamp(b, tfl_activation(op), y);
}

// MediaPipe's op. Its options are three little-endian int32: the padding (1 for SAME), then the
// strides of the width and of the height.
static Value *lower_transpose_conv_bias(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 4);
    Value *weights = tf_operand_of_rank(b, op, 1, 4);
    String options = op_string(op, "custom_option", "");
    int64_t fields[3] = {0};
    build_require(b, options.size >= 12, "its custom options are damaged");
    for (int i = 0; i < 12; i++) {
        fields[i / 4] |= (int64_t)(uint8_t)options.data[i] << (i % 4 * 8);
    }
    Window window = {{fields[2], fields[1]}, .padding = PADDING_EXPLICIT};
    Dims space = {2};
    for (int axis = 0; axis < 2; axis++) {
        int64_t stride = window.strides[axis];
        int64_t taps = tf_static_dim(b, weights, 1 + axis);
        int64_t size = tf_static_dim(b, x, 1 + axis);
        build_require(b, stride > 0 && stride <= INT16_MAX, "its stride is %lld",
                      (long long)stride);
        int64_t padding = fields[0] == 1 ? int_max(taps - (size - 1) % stride - 1, 0) : 0;
        window.pads_low[axis] = padding / 2;
        window.pads_high[axis] = padding - padding / 2;
        space.at[axis] = build_size(b, stride * (size - 1) + taps - padding);
    }
    return build_conv_transpose(b, x, build_transpose(b, weights, INTS(1, 2, 0, 3)),
                                tfl_optional(op, 2), &window, space);
}

const Lowering tfl_product_lowerings[] = {
    {"tfl.batch_matmul", lower_batch_matmul},
    {"tfl.conv_2d", lower_conv},
    {"tfl.conv_3d", lower_conv_3d},
    {"tfl.conv_3d_transpose", lower_conv_3d_transpose},
    {"tfl.custom.Convolution2DTransposeBias", lower_transpose_conv_bias},
    {"tfl.depthwise_conv_2d", lower_depthwise_conv},
    {"tfl.fully_connected", lower_fully_connected},
    {"tfl.transpose_conv", lower_transpose_conv},
    {0},
};
