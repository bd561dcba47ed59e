// Resizing pictures, and the gradients of that.
#include "lower/tf/common.h"

static Value *resize(Builder *b, const Op *op, Value *x, Value *height, Value *width) {
    bool align_corners = op_bool(op, "align_corners", false);
    bool half_pixel_centers = op_bool(op, "half_pixel_centers", false);
    build_require(b, !align_corners || !half_pixel_centers,
                  "align_corners and half_pixel_centers exclude each other");
    return build_resize(b, (ResizeMethod)lowering_variant(op), x, height, width, align_corners,
                        half_pixel_centers);
}

static Dims size_operand(Builder *b, const Op *op) {
    Value *size = tf_operand_of_rank(b, op, 1, 1);
    tf_check_same_size(b, build_dim(b, size, 0), build_size(b, 2),
                       "the size must be a height and a width");
    return DIMS(build_element(b, size, 0), build_element(b, size, 1));
}

static Value *lower_resize(Builder *b, const Op *op) {
    Dims size = size_operand(b, op);
    return resize(b, op, tf_operand_of_rank(b, op, 0, 4), size.at[0], size.at[1]);
}

// Resizing is linear in each axis, so resizing an identity matrix gives its weights: [to, from].
static Value *axis_weights(Builder *b, const Op *op, Value *from, Value *to) {
    Value *one = build_size(b, 1);
    Value *diagonal = build_equal(b, tf_positions(b, from, 0, 2), tf_positions(b, from, 1, 2));
    Value *identity = build_reshape(b, build_cast(b, diagonal, DT_F32), DIMS(one, from, one, from));
    return build_reshape(b, resize(b, op, identity, to, one), DIMS(to, from));
}

// Hands each slice along the axis back to the few that it was made from.
static Value *spread_back(Builder *b, const Op *op, Value *x, int axis, Value *from) {
    Value *to = build_dim(b, x, axis), *weights = axis_weights(b, op, from, to);
    static const int most_taps[] = {
        [RESIZE_NEAREST] = 1, [RESIZE_BILINEAR] = 2, [RESIZE_BICUBIC] = 4};
    Value *taps = build_min(b, build_size(b, most_taps[lowering_variant(op)]), from);
    Value *sources = build_top_k(b, build_unary(b, SCALAR_ABS, weights), taps).at[1];
    Value *shares = build_cast(b, build_gather(b, weights, sources, 1, 1), value_dtype(x));
    Value *picks = build_broadcast(b, tf_positions(b, to, 0, 2), DIMS(to, taps));
    Value *slices =
        build_gather(b, build_move_axis(b, x, axis, 0), tf_merge_axes(b, picks, 0, 2), 0, 0);
    Value *terms = build_mul(b, slices, tf_along_axis(b, tf_merge_axes(b, shares, 0, 2), 0, 4));
    Value *sums = build_segment_reduce(b, REDUCE_SUM, terms, tf_merge_axes(b, sources, 0, 2), from);
    return build_move_axis(b, sums, 0, axis);
}

static Value *lower_resize_grad(Builder *b, const Op *op) {
    bool is_nearest = lowering_variant(op) == RESIZE_NEAREST;
    Value *x = tf_operand_of_rank(b, op, 0, 4);
    Value *original = is_nearest ? x : tf_operand_of_rank(b, op, 1, 4);
    Dims size = is_nearest ? size_operand(b, op) : dims_range(build_dims(b, original), 1, 3);
    for (int i = 0; i < 2; i++) {
        x = spread_back(b, op, x, i + 1, size.at[i]);
    }
    return build_cast(b, x, value_dtype(original));
}

const Lowering tf_resizing_lowerings[] = {
    {"tf.ResizeNearestNeighbor", lower_resize, .variant = RESIZE_NEAREST},
    {"tf.ResizeBilinear", lower_resize, .variant = RESIZE_BILINEAR},
    {"tf.ResizeBicubic", lower_resize, .variant = RESIZE_BICUBIC},
    {"tf.ResizeArea", lower_resize, .variant = RESIZE_AREA},
    {"tf.ResizeNearestNeighborGrad", lower_resize_grad, .variant = RESIZE_NEAREST},
    {"tf.ResizeBilinearGrad", lower_resize_grad, .variant = RESIZE_BILINEAR},
    {"tf.ResizeBicubicGrad", lower_resize_grad, .variant = RESIZE_BICUBIC},
    {0},
};
