// Convolutions and their gradients.
#include "lower/tf/window.h"

static Window conv_window(Builder *b, const Op *op, int rank) {
    return tf_window(b, op, rank, op_ints(op, "strides"), op_ints(op, "dilations"));
}

// Where the channels of x are free, they are taken to be the filter's, which conv then checks.
static int64_t count_groups(Builder *b, Size channels, Size per_group) {
    if (!size_is_known(channels) || !size_is_known(per_group)) {
        return 1;
    }
    build_require(b, per_group > 0 && channels > 0 && channels % per_group == 0,
                  "the input has %lld channels, which is no multiple of the filter's %lld",
                  (long long)channels, (long long)per_group);
    return channels / per_group;
}

static Value *lower_conv(Builder *b, const Op *op) {
    int rank = lowering_variant(op);
    Value *x = tf_channels_last(b, op, tf_operand_of_rank(b, op, 0, rank));
    Value *filter = tf_operand_of_rank(b, op, 1, rank);
    Window window = conv_window(b, op, rank);
    int64_t groups = count_groups(b, value_size(x, -1), value_size(filter, -2));
    return tf_channels_back(b, op, build_conv(b, x, filter, NULL, &window, groups));
}

// The op "Conv": two or three spatial axes, after any number of batch axes.
static Value *lower_general_conv(Builder *b, const Op *op) {
    static const char *const formats[] = {"CHANNELS_LAST", "CHANNELS_FIRST", NULL};
    Value *x = op_operand(op, 0);
    Value *filter = op_operand(op, 1);
    int rank = value_rank(filter);
    int batch_axes = value_rank(x) - rank + 1;
    build_require(
        b, (rank == 4 || rank == 5) && batch_axes >= 0 && batch_axes == op_int(op, "batch_dims", 1),
        "the ranks of the input and the filter do not suit batch_dims");
    NamedAttr attrs[5] = {
        {"data_format",
         attr_text(b->arena, op_choice(op, "data_format", formats, 0) ? "NCHW" : "NHWC")}};
    static const char *const kept[] = {"strides", "dilations", "padding", "explicit_paddings"};
    size_t count = 1;
    for (size_t i = 0; i < COUNT_OF(kept); i++) {
        if (op_attr(op, kept[i])) {
            attrs[count++] = (NamedAttr){kept[i], op_attr(op, kept[i])};
        }
    }
    Value *y =
        tf_apply(b, rank == 4 ? "tf.Conv2D" : "tf.Conv3D",
                 VALUES(tf_merge_axes(b, x, 0, batch_axes), filter), (AttrList){attrs, count});
    return tf_split_axis(b, y, 0, dims_range(build_dims(b, x), 0, batch_axes));
}

// From a depthwise filter [h, w, c, multiplier] to a grouped one [h, w, 1, c * multiplier].
static Value *grouped_filter(Builder *b, Value *filter) {
    return build_expand(b, tf_merge_axes(b, filter, 2, 4), 2);
}

static Value *lower_depthwise(Builder *b, const Op *op) {
    Value *x = tf_channels_last(b, op, tf_operand_of_rank(b, op, 0, 4));
    Value *filter = tf_operand_of_rank(b, op, 1, 4);
    Window window = conv_window(b, op, 4);
    int64_t groups = tf_static_dim(b, filter, 2);
    Value *y = build_conv(b, x, grouped_filter(b, filter), NULL, &window, groups);
    return tf_channels_back(b, op, y);
}

// ---- Gradients ----

// The variant is the rank, with these flags.
enum { RANK_BITS = 7, DEPTHWISE = 8, GIVEN_TENSOR = 16 };

// A shape that is given as a vector, or in the ops' first versions by a tensor that has it.
static Dims shape_operand(Builder *b, const Op *op, int index) {
    if (lowering_variant(op) & GIVEN_TENSOR) {
        return build_dims(b, op_operand(op, index));
    }
    return build_unpack_dims(b, tf_operand_of_rank(b, op, index, 1));
}

// Puts `step` - 1 zeros after each element along an axis.
static Value *spread_out(Builder *b, Value *x, int axis, int64_t step) {
    Value *rows = tf_pad_axis(b, build_expand(b, x, axis + 1), axis + 1, build_size(b, 0),
                              build_size(b, step - 1), NULL);
    return tf_merge_axes(b, rows, axis, axis + 2);
}

// The gradient, spread out by the strides, meets each group's filter turned round.
static Value *grouped_input_gradient(Builder *b, Value *gradient, Value *filter, Dims space,
                                     const Window *window, int64_t groups) {
    int rank = space.rank;
    Window full = {0};
    Dims starts = dims_repeat(build_size(b, 0), rank + 2);
    for (int i = 0; i < rank; i++) {
        int64_t taps = tf_static_dim(b, filter, i);
        Travel travel = tf_travel(b, window, i, space.at[i], taps);
        tf_check_positions(b, gradient, i, travel.count);
        gradient = spread_out(b, gradient, i + 1, window->strides[i]);
        full.dilations[i] = window->dilations[i];
        full.pads_low[i] = full.pads_high[i] = (taps - 1) * window->dilations[i];
        starts.at[i + 1] = travel.low;
    }
    Value *count = build_size(b, groups);
    Value *turned = tf_split_axis(b, build_reverse(b, filter, axes_all(rank)), rank + 1,
                                  DIMS(count, build_floor_div(b, build_dim(b, filter, -1), count)));
    turned = build_swap_last_axes(b, build_move_axis(b, turned, rank + 2, rank));
    turned = tf_merge_axes(b, turned, rank + 1, rank + 3);
    Value *y = build_conv(b, gradient, turned, NULL, &full, groups);
    Dims sizes = dims_join(dims_join(DIMS(build_dim(b, y, 0)), space), DIMS(build_dim(b, y, -1)));
    return build_slice(b, y, starts, sizes, (Ints){0});
}

// The sums over all rows of x[rows, groups, inputs] times y[rows, groups, outputs], as
// [inputs, groups, outputs].
static Value *sum_outer_products(Builder *b, Value *x, Value *y) {
    if (value_size(x, 2) == 1 && value_size(x, 1) != 1) {
        return build_reduce(b, REDUCE_SUM, build_mul(b, x, y), 1, true);
    }
    return tf_apply(b, "tf.Einsum", VALUES(x, y),
                    ATTRS({"equation", attr_text(b->arena, "rgi,rgo->igo")}));
}

static Value *rows_by_group(Builder *b, Value *x, int64_t groups) {
    Value *count = build_size(b, groups);
    return tf_split_axis(b, tf_merge_axes(b, x, 0, value_rank(x) - 1), 1,
                         DIMS(count, build_floor_div(b, build_dim(b, x, -1), count)));
}

// Each tap meets the gradient through one shifted view of the input.
static Value *filter_gradient(Builder *b, Value *x, Value *gradient, const int64_t *taps,
                              const Window *window, int64_t groups) {
    int rank = value_rank(x);
    Dims low = dims_repeat(build_size(b, 0), rank), high = low, corner = low;
    Dims sizes = build_dims(b, x);
    Ints steps = {rank, {1, 1, 1, 1, 1}};
    int64_t count = 1;
    for (int i = 0; i < rank - 2; i++) {
        build_require(b, taps[i] > 0 && taps[i] <= MAX_ELEMENTS / count,
                      "the filter's sizes are out of range");
        Travel travel = tf_travel(b, window, i, sizes.at[i + 1], taps[i]);
        tf_check_positions(b, gradient, i, travel.count);
        low.at[i + 1] = travel.low;
        high.at[i + 1] = travel.high;
        sizes.at[i + 1] = travel.count;
        steps.at[i + 1] = window->strides[i];
        count *= taps[i];
    }
    tf_check_same_size(b, sizes.at[0], build_dim(b, gradient, 0), "the batch sizes differ");
    x = build_pad(b, PAD_CONSTANT, x, NULL, low, high);
    gradient = rows_by_group(b, gradient, groups);
    ARRAY(Value *) sums = {0};
    for (int64_t tap = 0; tap < count; tap++) {
        for (int64_t i = rank - 3, rest = tap; i >= 0; rest /= taps[i--]) {
            corner.at[i + 1] = build_size(b, rest % taps[i] * window->dilations[i]);
        }
        Value *view = rows_by_group(b, build_slice(b, x, corner, sizes, steps), groups);
        ARRAY_PUSH(b->arena, sums, sum_outer_products(b, view, gradient));
    }
    return build_stack(b, (Values){sums.at, sums.count}, 0);
}

static Value *lower_backprop_input(Builder *b, const Op *op) {
    int rank = lowering_variant(op) & RANK_BITS;
    Value *filter = tf_operand_of_rank(b, op, 1, rank);
    Value *gradient = tf_channels_last(b, op, tf_operand_of_rank(b, op, 2, rank));
    Window window = conv_window(b, op, rank);
    Dims space = shape_operand(b, op, 0);
    Size channels = value_size(filter, -2);
    if (space.rank != 2 || rank != 4) {
        build_require(b, space.rank == rank, "the input's shape must have %d elements", rank);
        int channel = tf_channel_axis(b, op, rank);
        tf_check_same_size(b, space.at[0], build_dim(b, gradient, 0), "the batch sizes differ");
        tf_known_size(space.at[channel], &channels);
        space = channel == 1 ? dims_range(space, 2, rank) : dims_range(space, 1, rank - 1);
    }
    if (lowering_variant(op) & DEPTHWISE) {
        channels = tf_static_dim(b, filter, 2);
        filter = grouped_filter(b, filter);
    }
    int64_t groups = count_groups(b, channels, value_size(filter, -2));
    Value *x = groups == 1 ? build_conv_transpose(b, gradient, filter, NULL, &window, space)
                           : grouped_input_gradient(b, gradient, filter, space, &window, groups);
    return tf_channels_back(b, op, x);
}

static Value *lower_backprop_filter(Builder *b, const Op *op) {
    int rank = lowering_variant(op) & RANK_BITS;
    Value *x = tf_channels_last(b, op, tf_operand_of_rank(b, op, 0, rank));
    Value *gradient = tf_channels_last(b, op, tf_operand_of_rank(b, op, 2, rank));
    Window window = conv_window(b, op, rank);
    Dims shape = shape_operand(b, op, 1);
    build_require(b, shape.rank == rank, "the filter's shape must have %d elements", rank);
    Ints known = build_known_ints(b, build_pack_dims(b, shape, DT_I64), "the filter's shape");
    int64_t per_group = lowering_variant(op) & DEPTHWISE ? 1 : known.at[rank - 2];
    int64_t groups = count_groups(b, tf_static_dim(b, x, -1), per_group);
    Value *sums = filter_gradient(b, x, gradient, known.at, &window, groups);
    return build_reshape(b, sums, shape);
}

const Lowering tf_convolution_lowerings[] = {
    {"tf.Conv", lower_general_conv},
    {"tf.Conv2D", lower_conv, .variant = 4},
    {"tf.Conv3D", lower_conv, .variant = 5},
    {"tf.DepthwiseConv2dNative", lower_depthwise},
    {"tf.Conv2DBackpropInput", lower_backprop_input, .variant = 4},
    {"tf.Conv3DBackpropInput", lower_backprop_input, .variant = 5 | GIVEN_TENSOR},
    {"tf.Conv3DBackpropInputV2", lower_backprop_input, .variant = 5},
    {"tf.DepthwiseConv2dNativeBackpropInput", lower_backprop_input, .variant = 4 | DEPTHWISE},
    {"tf.Conv2DBackpropFilter", lower_backprop_filter, .variant = 4},
    {"tf.Conv3DBackpropFilter", lower_backprop_filter, .variant = 5 | GIVEN_TENSOR},
    {"tf.Conv3DBackpropFilterV2", lower_backprop_filter, .variant = 5},
    {"tf.DepthwiseConv2dNativeBackpropFilter", lower_backprop_filter, .variant = 4 | DEPTHWISE},
    {0},
};
