// Batch and local response normalisation, and their gradients.
#include "lower/tf/common.h"

#define DEFAULT_EPSILON 0.0001F

// A picture and the axis of its channels.
typedef struct Batch {
    Value *x;
    int channel;
    Axes others;
} Batch;

static Batch read_batch(Builder *b, const Op *op, int index) {
    Value *x = tf_widen(b, op_operand(op, index));
    int rank = value_rank(x);
    build_require(b, rank == 4 || rank == 5, "the input must have rank 4 or 5, but is %s",
                  describe_type(x->type).text);
    int channel = tf_channel_axis(b, op, rank);
    return (Batch){x, channel, axes_all(rank) & ~(1U << channel)};
}

static Value *channel_operand(Builder *b, const Op *op, int index, const Batch *batch) {
    Value *vector = tf_operand_of_rank(b, op, index, 1);
    tf_check_same_size(b, build_dim(b, vector, 0), build_dim(b, batch->x, batch->channel),
                       "a statistic must have one element for each channel");
    return build_cast(b, vector, value_dtype(batch->x));
}

static Value *spread(Builder *b, const Batch *batch, Value *vector) {
    return tf_along_axis(b, vector, batch->channel, value_rank(batch->x));
}

static Value *per_channel(Builder *b, const Batch *batch, Reduction kind, Value *x) {
    return build_reduce(b, kind, x, batch->others, false);
}

static Value *inverse_deviation(Builder *b, Value *variance, double epsilon) {
    return build_unary(b, SCALAR_RSQRT, tf_plus(b, variance, epsilon));
}

// (x - mean) * factor + offset, as the one product and sum that fold into weights.
static Value *apply_statistics(Builder *b, const Batch *batch, Value *mean, Value *factor,
                               Value *offset) {
    Value *shift = build_sub(b, offset, build_mul(b, mean, factor));
    Value *scaled = build_mul(b, batch->x, spread(b, batch, factor));
    return build_add(b, scaled, spread(b, batch, shift));
}

static Value *running_average(Builder *b, const Op *op, int index, const Batch *batch, Value *now) {
    double weight = op_float(op, "exponential_avg_factor", 1);
    if (weight == 1) {
        return now;
    }
    Value *before = channel_operand(b, op, index, batch);
    return build_add(b, tf_times(b, before, 1 - weight), tf_times(b, now, weight));
}

// Keras 2 writes layer normalisation as a training-mode batch norm over [1, rows, width, 1].
static bool is_row_norm(const Batch *batch) {
    return batch->channel == 1 && value_rank(batch->x) == 4 && value_size(batch->x, 0) == 1 &&
           value_size(batch->x, 3) == 1;
}

static Value *row_norm(Builder *b, const Batch *batch, Value *scale, Value *offset,
                       double epsilon) {
    Value *rows = build_squeeze(b, batch->x, 1U << 0 | 1U << 3);
    Value *y =
        build_norm(b, rows, build_scalar_like(b, rows, 1), build_scalar_like(b, rows, 0), epsilon);
    y = build_reshape(b, y, build_dims(b, batch->x));
    return build_add(b, build_mul(b, y, spread(b, batch, scale)), spread(b, batch, offset));
}

static void lower_fused_batch_norm(Builder *b, const Op *op, Value **results) {
    Batch batch = read_batch(b, op, 0);
    Value *scale = channel_operand(b, op, 1, &batch);
    Value *offset = channel_operand(b, op, 2, &batch);
    double epsilon = op_float(op, "epsilon", DEFAULT_EPSILON);
    Value *y, *mean, *variance, *next_mean, *next_variance;
    if (op_bool(op, "is_training", true)) {
        tf_operand_of_rank(b, op, 3, 1);
        tf_operand_of_rank(b, op, 4, 1);
        mean = per_channel(b, &batch, REDUCE_MEAN, batch.x);
        Value *centred = build_sub(b, batch.x, spread(b, &batch, mean));
        variance = per_channel(b, &batch, REDUCE_MEAN, tf_square(b, centred));
        Value *factor = build_mul(b, inverse_deviation(b, variance, epsilon), scale);
        y = is_row_norm(&batch) ? row_norm(b, &batch, scale, offset, epsilon)
                                : build_add(b, build_mul(b, centred, spread(b, &batch, factor)),
                                            spread(b, &batch, offset));
        Dims dims = build_dims(b, batch.x);
        dims.at[batch.channel] = build_size(b, 1);
        Value *count = build_cast(b, build_dims_product(b, dims, 0, dims.rank), value_dtype(y));
        Value *freedom = build_max(b, tf_plus(b, count, -1), build_scalar_like(b, count, 1));
        Value *unbiased = build_mul(b, variance, build_div(b, count, freedom));
        next_mean = running_average(b, op, 3, &batch, mean);
        next_variance = running_average(b, op, 4, &batch, unbiased);
    } else {
        next_mean = mean = channel_operand(b, op, 3, &batch);
        next_variance = variance = channel_operand(b, op, 4, &batch);
        Value *factor = build_mul(b, inverse_deviation(b, variance, epsilon), scale);
        y = apply_statistics(b, &batch, mean, factor, offset);
    }
    y = build_cast(b, y, value_dtype(op_operand(op, 0)));
    Value *unused = build_scalar_like(b, mean, 0);
    tf_set_results(op, results, VALUES(y, next_mean, next_variance, mean, variance, unused));
}

static void lower_fused_batch_norm_grad(Builder *b, const Op *op, Value **results) {
    Value *gradient = read_batch(b, op, 0).x;
    Batch batch = read_batch(b, op, 1);
    tf_check_same_shape(b, gradient, batch.x);
    Value *inverse = inverse_deviation(b, channel_operand(b, op, 4, &batch),
                                       op_float(op, "epsilon", DEFAULT_EPSILON));
    Value *centred = build_sub(b, batch.x, spread(b, &batch, channel_operand(b, op, 3, &batch)));
    Value *normal = build_mul(b, centred, spread(b, &batch, inverse));
    Value *aligned = build_mul(b, gradient, normal);
    Value *of_scale = per_channel(b, &batch, REDUCE_SUM, aligned);
    Value *of_offset = per_channel(b, &batch, REDUCE_SUM, gradient);
    if (op_bool(op, "is_training", true)) {
        Value *drift = spread(b, &batch, per_channel(b, &batch, REDUCE_MEAN, gradient));
        Value *stretch = spread(b, &batch, per_channel(b, &batch, REDUCE_MEAN, aligned));
        gradient = build_sub(b, build_sub(b, gradient, drift), build_mul(b, normal, stretch));
    }
    Value *factor = build_mul(b, channel_operand(b, op, 2, &batch), inverse);
    Value *of_x = build_cast(b, build_mul(b, gradient, spread(b, &batch, factor)),
                             value_dtype(op_operand(op, 0)));
    Value *unused = tf_zeros(b, value_dtype(factor), DIMS(build_size(b, 0)));
    tf_set_results(op, results, VALUES(of_x, of_scale, of_offset, unused, unused));
}

static Value *lower_global_batch_norm(Builder *b, const Op *op) {
    Batch batch = read_batch(b, op, 0);
    Value *factor = inverse_deviation(b, channel_operand(b, op, 2, &batch),
                                      op_float(op, "variance_epsilon", 0));
    if (op_bool(op, "scale_after_normalization", false)) {
        factor = build_mul(b, factor, channel_operand(b, op, 4, &batch));
    }
    Value *mean = channel_operand(b, op, 1, &batch);
    Value *y = apply_statistics(b, &batch, mean, factor, channel_operand(b, op, 3, &batch));
    return build_cast(b, y, value_dtype(op_operand(op, 0)));
}

// ---- Local response normalisation ----

// The sum over the channels within `depth_radius` of each.
static Value *sum_of_neighbours(Builder *b, const Op *op, Value *x) {
    enum { MOST_SHIFTS = 64, FEW_CHANNELS = 96 };
    int64_t radius = op_int(op, "depth_radius", 5);
    build_require(b, radius >= 0 && radius <= MAX_ELEMENTS, "depth_radius is out of range");
    Value *channels = build_dim(b, x, 3);
    Value *reach = build_size(b, radius);
    Size known = value_size(x, 3);
    if (2 * radius > MOST_SHIFTS || (size_is_known(known) && known <= FEW_CHANNELS)) {
        Value *gap = build_sub(b, tf_positions(b, channels, 0, 2), tf_positions(b, channels, 1, 2));
        Value *near = build_less_equal(b, build_unary(b, SCALAR_ABS, gap), reach);
        return build_dot(b, x, build_cast(b, near, value_dtype(x)), NULL, false, false);
    }
    // With zeros between the pixels, each shift is one long run and not many short ones.
    Value *zero = build_size(b, 0), *spaced = tf_pad_axis(b, x, 3, zero, reach, NULL);
    Value *flat = tf_merge_axes(b, spaced, 0, 4), *count = build_dim(b, flat, 0);
    Value *padded = tf_pad_axis(b, flat, 0, reach, reach, NULL);
    Value *sum = build_slice_axis(b, padded, 0, zero, count);
    for (int64_t shift = 1; shift <= 2 * radius; shift++) {
        sum = build_add(b, sum, build_slice_axis(b, padded, 0, build_size(b, shift), count));
    }
    return build_slice_axis(b, build_reshape(b, sum, build_dims(b, spaced)), 3, zero, channels);
}

static Value *local_energy(Builder *b, const Op *op, Value *x) {
    Value *sum = sum_of_neighbours(b, op, tf_square(b, x));
    return tf_plus(b, tf_times(b, sum, op_float(op, "alpha", 1)), op_float(op, "bias", 1));
}

static Value *damping(Builder *b, const Op *op, Value *energy) {
    double beta = op_float(op, "beta", 0.5);
    if (beta == 0.5 || beta == 0.75) {
        Value *root = build_unary(b, SCALAR_RSQRT, energy);
        return beta == 0.5 ? root : build_mul(b, root, build_unary(b, SCALAR_SQRT, root));
    }
    if (beta == 1) {
        return build_div(b, build_scalar_like(b, energy, 1), energy);
    }
    // As TensorFlow has it, and in less than half the time of a power.
    return build_unary(b, SCALAR_EXP, tf_times(b, build_unary(b, SCALAR_LOG, energy), -beta));
}

static Value *lower_lrn(Builder *b, const Op *op) {
    Value *x = tf_widen(b, tf_operand_of_rank(b, op, 0, 4));
    Value *y = build_mul(b, x, damping(b, op, local_energy(b, op, x)));
    return build_cast(b, y, value_dtype(op_operand(op, 0)));
}

static Value *lower_lrn_grad(Builder *b, const Op *op) {
    Value *gradient = tf_operand_of_rank(b, op, 0, 4);
    Value *x = op_operand(op, 1);
    Value *y = op_operand(op, 2);
    tf_check_same_shape(b, x, gradient);
    tf_check_same_shape(b, y, gradient);
    Value *energy = local_energy(b, op, x);
    Value *shared = sum_of_neighbours(b, op, build_div(b, build_mul(b, gradient, y), energy));
    double weight = -2 * op_float(op, "alpha", 1) * op_float(op, "beta", 0.5);
    return build_add(b, build_mul(b, gradient, damping(b, op, energy)),
                     tf_times(b, build_mul(b, x, shared), weight));
}

const Lowering tf_normalisation_lowerings[] = {
    {"tf.FusedBatchNorm", .many = lower_fused_batch_norm},
    {"tf.FusedBatchNormV2", .many = lower_fused_batch_norm},
    {"tf.FusedBatchNormV3", .many = lower_fused_batch_norm},
    {"tf.FusedBatchNormGrad", .many = lower_fused_batch_norm_grad},
    {"tf.FusedBatchNormGradV2", .many = lower_fused_batch_norm_grad},
    {"tf.FusedBatchNormGradV3", .many = lower_fused_batch_norm_grad},
    {"tf.BatchNormWithGlobalNormalization", lower_global_batch_norm},
    {"tf.LRN", lower_lrn},
    {"tf.LRNGrad", lower_lrn_grad},
    {0},
};
