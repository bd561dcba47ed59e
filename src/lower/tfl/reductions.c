// Pools, resizing, reductions, and the ops along the last axis.
#include "lower/tfl/common.h"

enum { POOL_ROOT_MEAN_SQUARE = POOL_MEAN + 1 };

static Value *lower_pool(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 4);
    Window window = tfl_window(b, op, "hw");
    int64_t taps[MAX_SPATIAL] = {op_int(op, "filter_height", 0), op_int(op, "filter_width", 0)};
    int kind = lowering_variant(op);
    if (kind == POOL_ROOT_MEAN_SQUARE) {
        x = build_unary(b, SCALAR_SQRT, build_pool(b, POOL_MEAN, tf_square(b, x), taps, &window));
        return tfl_clamp(b, tfl_activation(op), x);
    }
    if (!is_quantized(x)) {
        return tfl_clamp(b, tfl_activation(op), build_pool(b, (PoolKind)kind, x, taps, &window));
    }
    const Type *type = tfl_result_type(op);
    return build_qpool(b, (PoolKind)kind, build_retype(b, x, type), taps, &window,
                       tfl_bounds(op, type));
}

static Value *lower_resize_bilinear(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 4);
    Value *height = build_element(b, op_operand(op, 1), 0);
    Value *width = build_element(b, op_operand(op, 1), 1);
    bool align_corners = op_bool(op, "align_corners", false);
    bool centred = op_bool(op, "half_pixel_centers", false);
    if (value_dtype(x) == DT_F32) {
        return build_resize(b, RESIZE_BILINEAR, x, height, width, align_corners, centred);
    }
    return build_qresize(b, build_retype(b, x, tfl_result_type(op)), height, width, align_corners,
                         centred);
}

// An axis may be named twice.
static Value *lower_reduce(Builder *b, const Op *op) {
    Reduction kind = (Reduction)lowering_variant(op);
    Value *x = op_operand(op, 0);
    Ints list = build_known_ints(b, op_operand(op, 1), "the axes");
    Axes axes = 0;
    for (int i = 0; i < list.count && value_rank(x) > 0; i++) {
        axes |= 1U << build_axis(b, list.at[i], value_rank(x));
    }
    bool keep_dims = op_bool(op, "keep_dims", false);
    if (is_quantized(x) && kind != REDUCE_MIN && kind != REDUCE_MAX) {
        return build_qreduce(b, kind, x, axes, keep_dims, tfl_result_type(op));
    }
    return build_retype(b, build_reduce(b, kind, build_stored(b, x), axes, keep_dims),
                        tfl_result_type(op));
}

static Value *lower_arg_reduce(Builder *b, const Op *op) {
    Value *x = build_stored(b, op_operand(op, 0));
    return build_arg_reduce(b, (Reduction)lowering_variant(op), x,
                            tf_axis_operand(b, op, 1, value_rank(x)), tfl_result_type(op)->dtype);
}

static void lower_top_k(Builder *b, const Op *op, Value **results) {
    Values top =
        build_top_k(b, build_stored(b, op_operand(op, 0)), build_element(b, op_operand(op, 1), 0));
    results[0] = build_retype(b, top.at[0], tfl_result_type(op));
    results[1] = build_cast(b, top.at[1], value_dtype(op_result(op, 1)));
}

static Value *lower_softmax(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    double beta = op_float(op, "beta", 1);
    if (is_quantized(x)) {
        return build_qsoftmax(b, x, beta, tfl_result_type(op));
    }
    return build_softmax(b, beta == 1 ? x : tf_times(b, x, beta), false);
}

static Value *lower_log_softmax(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return is_quantized(x) ? build_qlog_softmax(b, x, tfl_result_type(op))
                           : build_softmax(b, x, true);
}

static Value *lower_l2_normalization(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    if (is_quantized(x)) {
        return build_qnormalize(b, x, tfl_result_type(op));
    }
    Value *squares = build_reduce(b, REDUCE_SUM, tf_square(b, x), 1U << (value_rank(x) - 1), true);
    return build_div(
        b, x, build_max(b, build_unary(b, SCALAR_SQRT, squares), build_scalar_like(b, x, 1e-6)));
}

// Unlike TensorFlow's op, it pads an input that is too short.
static Value *lower_rfft2d(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Dims lengths = build_unpack_dims(b, op_operand(op, 1));
    build_require(b, value_rank(x) >= 2 && lengths.rank == 2, "the transform needs two axes");
    x = build_swap_last_axes(b, build_fft(b, FFT_REAL_FORWARD, x, lengths.at[1]));
    return build_swap_last_axes(b, build_fft(b, FFT_FORWARD, x, lengths.at[0]));
}

const Lowering tfl_reduction_lowerings[] = {
    {"tfl.average_pool_2d", lower_pool, .variant = POOL_MEAN},
    {"tfl.l2_pool_2d", lower_pool, .variant = POOL_ROOT_MEAN_SQUARE},
    {"tfl.max_pool_2d", lower_pool, .variant = POOL_MAX},
    {"tfl.resize_bilinear", lower_resize_bilinear},
    {"tfl.mean", lower_reduce, .variant = REDUCE_MEAN},
    {"tfl.reduce_all", lower_reduce, .variant = REDUCE_MIN},
    {"tfl.reduce_any", lower_reduce, .variant = REDUCE_MAX},
    {"tfl.reduce_max", lower_reduce, .variant = REDUCE_MAX},
    {"tfl.reduce_min", lower_reduce, .variant = REDUCE_MIN},
    {"tfl.reduce_prod", lower_reduce, .variant = REDUCE_PRODUCT},
    {"tfl.sum", lower_reduce, .variant = REDUCE_SUM},
    {"tfl.arg_max", lower_arg_reduce, .variant = REDUCE_MAX},
    {"tfl.arg_min", lower_arg_reduce, .variant = REDUCE_MIN},
    {"tfl.topk_v2", .many = lower_top_k},
    {"tfl.softmax", lower_softmax},
    {"tfl.log_softmax", lower_log_softmax},
    {"tfl.l2_normalization", lower_l2_normalization},
    {"tfl.rfft2d", lower_rfft2d},
    {0},
};
