// Raising products, convolutions, pooling and resizing.
#include "passes/raise/raise.h"

#include "ops/window.h"

#include <math.h>

// A bias with an element for each of the result's channels.
static Value *full_bias(Builder *b, const Op *op) {
    return build_broadcast(b, op_operand(op, 2), DIMS(build_size(b, value_size(op->results, -1))));
}

static Value *raise_dot(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *y = op_operand(op, 1);
    bool transpose_x = op_bool(op, "transpose_x", false);
    bool transpose_y = op_bool(op, "transpose_y", false);
    if (value_constant(y) && value_rank(y) == 2) {
        Values operands = VALUES(transpose_x ? build_swap_last_axes(b, x) : x,
                                 transpose_y ? y : build_swap_last_axes(b, y), full_bias(b, op));
        return lite_value(b, "tfl.fully_connected", operands,
                          ATTRS(lite_no_activation(b), {"keep_num_dims", attr_bool(true)}),
                          result_type(op));
    }
    Value *product =
        lite_value(b, "tfl.batch_matmul", VALUES(transpose_x ? build_swap_last_axes(b, x) : x, y),
                   ATTRS({"adj_y", attr_bool(transpose_y)}), result_type(op));
    double bias;
    bool has_bias = !value_is_splat(op_operand(op, 2), &bias) || bias != 0;
    return has_bias ? build_add(b, product, op_operand(op, 2)) : product;
}

// ---- Windows ----

// The window of one axis, as the second of two.
static Window as_second_axis(Window window) {
    return (Window){{1, window.strides[0]},
                    {1, window.dilations[0]},
                    window.padding,
                    {0, window.pads_low[0]},
                    {0, window.pads_high[0]}};
}

static bool has_pads(const Window *window) {
    bool found = false;
    for (int i = 0; i < MAX_SPATIAL; i++) {
        found = found || window->pads_low[i] || window->pads_high[i];
    }
    return found && window->padding == PADDING_EXPLICIT;
}

// LiteRT knows only SAME and VALID, so other padding is applied to x, and leaves the window.
static Value *apply_pads(Builder *b, const Op *op, const int64_t *taps, Window *window,
                         Value *fill) {
    Value *x = op_operand(op, 0);
    if (!has_pads(window)) {
        return x;
    }
    Window same = *window;
    same.padding = PADDING_SAME;
    bool is_same = true;
    Dims low = DIMS(build_size(b, 0));
    Dims high = low;
    for (int i = 0; i < value_rank(x) - 2; i++) {
        Size size = value_size(x, i + 1);
        is_same =
            is_same && size_is_known(size) &&
            value_size(op->results, i + 1) == (size + same.strides[i] - 1) / same.strides[i] &&
            window_pad_low(&same, i, size, taps[i]) == window->pads_low[i];
        dims_push(&low, build_size(b, window->pads_low[i]));
        dims_push(&high, build_size(b, window->pads_high[i]));
    }
    if (is_same) {
        *window = same;
        return x;
    }
    dims_push(&low, low.at[0]);
    dims_push(&high, low.at[0]);
    return build_pad(b, PAD_CONSTANT, x, fill, low, high);
}

// Options that a builtin does not have are left out when it is written.
static AttrList window_options(Builder *b, const Window *window, int spatial, AttrList more) {
    static const char *const strides[] = {"stride_d", "stride_h", "stride_w"};
    static const char *const dilations[] = {"dilation_d_factor", "dilation_h_factor",
                                            "dilation_w_factor"};
    NamedAttr *attrs = NEW_ARRAY(b->arena, NamedAttr, 2 + 2 * MAX_SPATIAL + more.count);
    size_t count = 0;
    attrs[count++] = lite_no_activation(b);
    attrs[count++] = (NamedAttr){
        "padding", attr_text(b->arena, window->padding == PADDING_SAME ? "SAME" : "VALID")};
    for (int i = 0; i < spatial; i++) {
        int name = MAX_SPATIAL - spatial + i;
        attrs[count++] = (NamedAttr){strides[name], attr_int(b->arena, window->strides[i])};
        attrs[count++] = (NamedAttr){dilations[name], attr_int(b->arena, window->dilations[i])};
    }
    for (size_t i = 0; i < more.count; i++) {
        attrs[count++] = more.at[i];
    }
    return (AttrList){attrs, count};
}

static Value *raise_conv(Builder *b, const Op *op) {
    Value *filter = op_operand(op, 1);
    Window window = op_window(op);
    int64_t groups = op_int(op, "groups", 1);
    int spatial = value_rank(filter) - 2;
    if (spatial == 1) {
        window = as_second_axis(window);
        Value *y = build_conv(b, build_expand(b, op_operand(op, 0), 1), build_expand(b, filter, 0),
                              op_operand(op, 2), &window, groups);
        return build_squeeze(b, y, 1U << 1);
    }
    build_static_dims(b, *value_shape(filter));
    Value *x = apply_pads(b, op, value_shape(filter)->dims, &window, NULL);
    const char *name = "tfl.conv_2d";
    if (spatial == 3 && groups > 1) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT's conv_3d has no groups");
    } else if (spatial == 3) {
        name = "tfl.conv_3d";
    } else if (groups > 1 && value_size(filter, 2) == 1) {
        name = "tfl.depthwise_conv_2d";
        filter = build_expand(b, build_squeeze(b, filter, 1U << 2), 0);
    } else {
        filter = build_move_axis(b, filter, 3, 0);
    }
    const Attr *multiplier = attr_int(b->arena, value_size(op->results, -1) / groups);
    return lite_value(b, name, VALUES(x, filter, full_bias(b, op)),
                      window_options(b, &window, spatial, ATTRS({"depth_multiplier", multiplier})),
                      result_type(op));
}

// The filter with zeros between its taps along an axis.
static Value *dilate(Builder *b, Value *filter, int axis, int64_t dilation) {
    Dims dims = build_dims(b, filter);
    int64_t taps = value_size(filter, axis);
    Value *spread = build_expand(b, filter, axis + 1);
    Dims none = build_static_dims(b, (Shape){dims.rank + 1});
    Dims gaps = none;
    gaps.at[axis + 1] = build_size(b, dilation - 1);
    dims.at[axis] = build_size(b, taps * dilation);
    spread = build_reshape(b, build_pad(b, PAD_CONSTANT, spread, NULL, none, gaps), dims);
    return build_slice_axis(b, spread, axis, none.at[0], build_size(b, (taps - 1) * dilation + 1));
}

// With explicit padding: the gradient for the padded input, and then its inside.
static Value *transpose_with_pads(Builder *b, const Op *op, Window window, Dims space) {
    Window valid = window;
    Dims padded = space;
    for (int i = 0; i < space.rank; i++) {
        padded.at[i] =
            build_add(b, space.at[i], build_size(b, window.pads_low[i] + window.pads_high[i]));
        valid.pads_low[i] = valid.pads_high[i] = 0;
    }
    Value *y = build_conv_transpose(b, op_operand(op, 0), op_operand(op, 1), op_operand(op, 2),
                                    &valid, padded);
    for (int i = 0; i < space.rank; i++) {
        y = build_slice_axis(b, y, i + 1, build_size(b, window.pads_low[i]), space.at[i]);
    }
    return y;
}

static Value *raise_conv_transpose(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *filter = op_operand(op, 1);
    Window window = op_window(op);
    Dims space = size_operands(op, 3, op->operand_count - 3);
    if (space.rank == 1) {
        window = as_second_axis(window);
        Value *y =
            build_conv_transpose(b, build_expand(b, x, 1), build_expand(b, filter, 0),
                                 op_operand(op, 2), &window, DIMS(build_size(b, 1), space.at[0]));
        return build_squeeze(b, y, 1U << 1);
    }
    if (has_pads(&window)) {
        return transpose_with_pads(b, op, window, space);
    }
    build_static_dims(b, *value_shape(filter));
    Dims shape = DIMS(build_dim(b, x, 0));
    for (int i = 0; i < space.rank; i++) {
        dims_push(&shape, space.at[i]);
        filter = window.dilations[i] > 1 ? dilate(b, filter, i, window.dilations[i]) : filter;
        window.dilations[i] = 1;
    }
    dims_push(&shape, build_dim(b, filter, -2));
    bool is_flat = space.rank == 2;
    Values operands =
        VALUES(lite_sizes(b, shape), is_flat ? build_move_axis(b, filter, 2, 0) : filter, x,
               full_bias(b, op));
    return lite_value(b, is_flat ? "tfl.transpose_conv" : "tfl.conv_3d_transpose", operands,
                      window_options(b, &window, space.rank, NO_ATTRS), result_type(op));
}

// Pools each plane of a volume, and then across the planes.
static Value *pool_volume(Builder *b, PoolKind kind, Value *x, const int64_t *taps, Window window) {
    Window plane = {{window.strides[1], window.strides[2]},
                    {1, 1},
                    window.padding,
                    {window.pads_low[1], window.pads_low[2]},
                    {window.pads_high[1], window.pads_high[2]}};
    Dims in = build_dims(b, x);
    x = build_reshape(b, x, DIMS(build_mul(b, in.at[0], in.at[1]), in.at[2], in.at[3], in.at[4]));
    x = build_pool(b, kind, x, taps + 1, &plane);
    Dims mid = build_dims(b, x);
    x = build_reshape(b, x, DIMS(in.at[0], in.at[1], build_dims_product(b, mid, 1, 4)));
    x = build_pool(b, kind, x, taps, &window);
    return build_reshape(b, x, DIMS(in.at[0], build_dim(b, x, 1), mid.at[1], mid.at[2], mid.at[3]));
}

static Value *raise_pool(Builder *b, const Op *op) {
    static const char *const kinds[] = {"max", "mean", NULL};
    PoolKind kind = (PoolKind)op_choice(op, "kind", kinds, POOL_MAX);
    Value *x = op_operand(op, 0);
    Window window = op_window(op);
    Ints taps = op_ints(op, "taps");
    if (taps.count == 1) {
        window = as_second_axis(window);
        Value *y = build_pool(b, kind, build_expand(b, x, 1), (int64_t[]){1, taps.at[0]}, &window);
        return build_squeeze(b, y, 1U << 1);
    }
    if (taps.count == 3) {
        return pool_volume(b, kind, x, taps.at, window);
    }
    x = apply_pads(b, op, taps.at, &window, build_scalar_like(b, x, -INFINITY));
    if ((kind == POOL_MEAN && has_pads(&window)) || window.dilations[0] > 1 ||
        window.dilations[1] > 1) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT's pooling has no such padding or dilation");
    }
    AttrList size = ATTRS({"filter_height", attr_int(b->arena, taps.at[0])},
                          {"filter_width", attr_int(b->arena, taps.at[1])});
    return lite_value(b, kind == POOL_MAX ? "tfl.max_pool_2d" : "tfl.average_pool_2d", VALUES(x),
                      window_options(b, &window, 2, size), result_type(op));
}

// ---- Resizing ----

static Value *resize_by_product(Builder *b, const Op *op, ResizeColumn *resize, Value *x,
                                int axis) {
    Value *one = build_size(b, 1);
    Value *from = build_dim(b, x, axis);
    Value *places = build_iota(b, DT_I64, from);
    Value *identity = build_cast(b, build_equal(b, build_expand(b, places, 1), places), DT_F32);
    identity = build_reshape(b, identity, DIMS(one, from, one, from));
    Value *weights = resize(b, op, identity, axis);
    weights = build_reshape(b, weights, DIMS(build_dim(b, weights, 1), from));
    if (!value_constant(weights)) {
        build_needs_shapes(b, "LiteRT lacks this kind of resizing, so the sizes must be fixed");
    }
    Value *y = build_dot(b, build_move_axis(b, x, axis, 3), weights, NULL, false, true);
    return build_move_axis(b, y, 3, axis);
}

Value *resize_by_products(Builder *b, const Op *op, ResizeColumn *resize) {
    Value *x = build_cast(b, op_operand(op, 0), DT_F32);
    return resize_by_product(b, op, resize, resize_by_product(b, op, resize, x, 1), 2);
}

static Value *resize_column(Builder *b, const Op *op, Value *column, int axis) {
    return build_like(b, op, VALUES(column, op_operand(op, axis), build_size(b, 1))).at[0];
}

static Value *raise_resize(Builder *b, const Op *op) {
    static const char *const methods[] = {"nearest", "bilinear", "bicubic", "area", NULL};
    ResizeMethod method = (ResizeMethod)op_choice(op, "method", methods, RESIZE_NEAREST);
    if (method == RESIZE_BICUBIC || method == RESIZE_AREA) {
        return resize_by_products(b, op, resize_column);
    }
    Value *x = build_cast(b, op_operand(op, 0), result_type(op)->dtype);
    return lite_value(
        b, method == RESIZE_NEAREST ? "tfl.resize_nearest_neighbor" : "tfl.resize_bilinear",
        VALUES(x, lite_sizes(b, size_operands(op, 1, 2))), op->attrs, result_type(op));
}

const Raising window_raisings[] = {
    {"rn.dot", raise_dot},
    {"rn.conv", raise_conv},
    {"rn.conv_transpose", raise_conv_transpose},
    {"rn.pool", raise_pool},
    {"rn.resize", raise_resize},
    {0},
};
