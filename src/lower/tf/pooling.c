// Pooling and grey-scale dilation, and their gradients.
#include "lower/tf/window.h"

#include "ops/reduction/reduction.h"

#include <math.h>

typedef struct Pooling {
    int64_t taps[MAX_SPATIAL];
    Window window;
} Pooling;

// The second versions take `ksize` and `strides` as their last two operands.
static Ints window_list(Builder *b, const Op *op, const char *name, int from_end) {
    if (op_attr(op, name)) {
        return op_ints(op, name);
    }
    return build_known_ints(b, op_operand(op, op->operand_count - from_end), name);
}

static Pooling read_pooling(Builder *b, const Op *op, int rank) {
    Pooling pooling;
    tf_spatial_list(b, op, window_list(b, op, "ksize", 2), rank, "ksize", pooling.taps);
    pooling.window = tf_window(b, op, rank, window_list(b, op, "strides", 1), (Ints){0});
    return pooling;
}

// An operand of the rank that the variant gives, with its channels last.
static Value *picture(Builder *b, const Op *op, int index) {
    return tf_channels_last(b, op, tf_operand_of_rank(b, op, index, lowering_variant(op)));
}

static Value *pool(Builder *b, const Op *op, PoolKind kind) {
    Value *x = picture(b, op, 0);
    Pooling pooling = read_pooling(b, op, value_rank(x));
    return tf_channels_back(b, op, build_pool(b, kind, x, pooling.taps, &pooling.window));
}

static Value *lower_avg_pool(Builder *b, const Op *op) {
    return pool(b, op, POOL_MEAN);
}

static Value *lower_max_pool(Builder *b, const Op *op) {
    Ints taps = window_list(b, op, "ksize", 2);
    if (taps.count != 4 || tf_channel_axis(b, op, 4) != 3 || taps.at[3] <= 1) {
        return pool(b, op, POOL_MAX);
    }
    Ints strides = window_list(b, op, "strides", 1);
    build_require(b, taps.at[1] == 1 && taps.at[2] == 1 && strides.at[3] == taps.at[3],
                  "pooling over channels must not overlap, nor reach over space too");
    Value *x = picture(b, op, 0);
    Value *size = build_size(b, taps.at[3]);
    Dims groups = DIMS(build_floor_div(b, build_dim(b, x, 3), size), size);
    return build_reduce(b, REDUCE_MAX, tf_split_axis(b, x, 3, groups), 1U << 4, false);
}

static Patches pool_patches(Builder *b, const Op *op, Dims space) {
    Pooling pooling = read_pooling(b, op, space.rank + 2);
    return patches_create(b, space, pooling.taps, &pooling.window);
}

static Value *lower_avg_pool_grad(Builder *b, const Op *op) {
    Value *gradient = picture(b, op, 1);
    int rank = value_rank(gradient);
    Dims shape = build_unpack_dims(b, tf_operand_of_rank(b, op, 0, 1));
    build_require(b, shape.rank == rank, "the input's shape must have %d elements", rank);
    int first = tf_channel_axis(b, op, rank) == 1 ? 2 : 1;
    Patches patches = pool_patches(b, op, dims_range(shape, first, first + rank - 2));
    Value *inside = build_cast(b, tf_is_above(b, patches.places, -1), value_dtype(gradient));
    Value *shares = build_div(b, inside, build_reduce(b, REDUCE_SUM, inside, 1U << 1, true));
    Value *parts = build_mul(b, patches_flatten(b, &patches, gradient), build_expand(b, shares, 2));
    return tf_channels_back(b, op, patches_sum(b, &patches, parts));
}

// ---- The places of maxima ----

static Value *lowest(Builder *b, Value *like) {
    return build_scalar_like(b, like, -INFINITY);
}

// Whether each tap of [batch, positions, taps, c] is the first largest of those in the picture.
static Value *first_maxima(Builder *b, const Patches *patches, Value *values) {
    Value *inside = build_expand(b, tf_is_above(b, patches->places, -1), 2);
    Value *largest = build_equal(b, values, build_reduce(b, REDUCE_MAX, values, 1U << 2, true));
    Value *candidates = build_cast(b, build_and(b, largest, inside), DT_I32);
    Value *first = build_expand(b, build_arg_reduce(b, REDUCE_MAX, candidates, 2, DT_I64), 2);
    return build_equal(b, first, tf_positions(b, build_dim(b, values, 2), 2, 4));
}

static Value *maxima_of(Builder *b, const Patches *patches, Value *x) {
    return first_maxima(b, patches, patches_gather(b, patches, x, lowest(b, x)));
}

// Of [batch, positions, taps, c], the chosen taps, as [batch, positions..., c].
static Value *pick(Builder *b, const Patches *patches, Value *chosen, Value *values) {
    Value *picked = build_reduce(b, REDUCE_SUM, tf_mask(b, chosen, values), 1U << 2, true);
    return patches_unflatten(b, patches, picked);
}

static Value *lower_max_pool_grad(Builder *b, const Op *op) {
    Value *x = picture(b, op, 0);
    Patches patches = pool_patches(b, op, tf_space(b, x));
    Value *gradient = patches_flatten(b, &patches, picture(b, op, 2));
    Value *chosen = maxima_of(b, &patches, x);
    if (value_rank(x) == 5) {
        // In three dimensions every tap this near the result counts, and not only the first.
        const double nearness = 1e-5;
        Value *gap = build_sub(b, patches_gather(b, &patches, x, NULL),
                               patches_flatten(b, &patches, picture(b, op, 1)));
        chosen = tf_is_below(b, build_unary(b, SCALAR_ABS, gap), nearness);
    }
    Value *parts = tf_mask(b, chosen, gradient);
    return tf_channels_back(b, op, patches_sum(b, &patches, parts));
}

static Value *lower_max_pool_grad_grad(Builder *b, const Op *op) {
    Value *x = picture(b, op, 0);
    tf_check_same_shape(b, op_operand(op, 2), op_operand(op, 0));
    Patches patches = pool_patches(b, op, tf_space(b, x));
    Value *gradients = patches_gather(b, &patches, picture(b, op, 2), NULL);
    return tf_channels_back(b, op, pick(b, &patches, maxima_of(b, &patches, x), gradients));
}

// The flat index of the first element of each picture of x, as [batch, 1, 1, 1].
static Value *batch_offsets(Builder *b, Value *x) {
    Dims dims = build_dims(b, x);
    return build_mul(b, tf_positions(b, dims.at[0], 0, 4), build_dims_product(b, dims, 1, 4));
}

static void lower_max_pool_with_argmax(Builder *b, const Op *op, Value **results) {
    Value *x = picture(b, op, 0);
    Patches patches = pool_patches(b, op, tf_space(b, x));
    Value *place = pick(b, &patches, maxima_of(b, &patches, x), build_expand(b, patches.places, 2));
    Value *channels = build_dim(b, x, 3);
    Value *index = build_add(b, build_mul(b, place, channels), build_iota(b, DT_I64, channels));
    if (op_bool(op, "include_batch_in_index", false)) {
        index = build_add(b, index, batch_offsets(b, x));
    }
    index = build_cast(b, index, tf_result_dtype(op, "Targmax", 1, DT_I64));
    tf_set_results(op, results, VALUES(pool(b, op, POOL_MAX), index));
}

static Value *lower_max_pool_grad_with_argmax(Builder *b, const Op *op) {
    Value *x = picture(b, op, 0);
    Value *index = build_cast(b, picture(b, op, 2), DT_I64);
    if (!op_bool(op, "include_batch_in_index", false)) {
        index = build_add(b, index, batch_offsets(b, x));
    }
    Dims dims = build_dims(b, x);
    Value *count = build_dims_product(b, dims, 0, 4);
    return build_reshape(b, build_segment_reduce(b, REDUCE_SUM, picture(b, op, 1), index, count),
                         dims);
}

// ---- Dilation ----

typedef struct Dilation {
    Value *x, *filter; // the filter as [taps, c]
    int64_t taps[MAX_SPATIAL];
    Window window;
    Patches patches;
} Dilation;

static Dilation read_dilation(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 4);
    Value *filter = tf_operand_of_rank(b, op, 1, 3);
    build_require(b, dtype_is_float(value_dtype(x)) || dtype_is_integer(value_dtype(x)),
                  "cannot dilate %s", describe_type(x->type).text);
    tf_check_same_size(b, build_dim(b, x, 3), build_dim(b, filter, 2),
                       "the input and the filter differ in channels");
    Dilation d = {x,
                  tf_merge_axes(b, filter, 0, 2),
                  {tf_static_dim(b, filter, 0), tf_static_dim(b, filter, 1)},
                  tf_window(b, op, 4, op_ints(op, "strides"), op_ints(op, "rates"))};
    d.patches = patches_create(b, tf_space(b, x), d.taps, &d.window);
    return d;
}

// The sums of the filter and the picture under it, as [batch, positions, taps, c].
static Value *dilation_sums(Builder *b, const Dilation *d) {
    Value *sums = build_add(b, patches_gather(b, &d->patches, d->x, NULL), d->filter);
    Value *inside = build_expand(b, tf_is_above(b, d->patches.places, -1), 2);
    return build_select(b, inside, sums, lowest(b, d->x));
}

// TensorFlow starts from the lowest finite number, which neither -inf nor NaN replaces.
static Value *first_sum(Builder *b, Value *like) {
    uint64_t bits = 0;
    reduction_fill(REDUCE_MAX, value_dtype(like), true, &bits, 1);
    return build_tensor(b, value_dtype(like), SCALAR_SHAPE, &bits);
}

static Value *larger_sum(Builder *b, Value *held, Value *sum) {
    return build_select(b, build_less(b, held, sum), sum, held);
}

// One shifted view of the picture for each tap, so that no patch is stored.
static Value *dilate_by_shifts(Builder *b, const Dilation *d, const int64_t *reach) {
    Value *zero = build_size(b, 0), *largest = first_sum(b, d->x);
    const Dims *low = &d->patches.low, *positions = &d->patches.positions;
    Value *padded =
        build_pad(b, PAD_CONSTANT, d->x, lowest(b, d->x), DIMS(zero, low->at[0], low->at[1], zero),
                  DIMS(zero, build_size(b, reach[0]), build_size(b, reach[1]), zero));
    Dims dims =
        DIMS(build_dim(b, d->x, 0), positions->at[0], positions->at[1], build_dim(b, d->x, 3));
    for (int64_t tap = 0; tap < d->taps[0] * d->taps[1]; tap++) {
        Dims corner = DIMS(zero, build_size(b, tap / d->taps[1] * d->window.dilations[0]),
                           build_size(b, tap % d->taps[1] * d->window.dilations[1]), zero);
        Value *view = build_slice(b, padded, corner, dims,
                                  INTS(1, d->window.strides[0], d->window.strides[1], 1));
        largest = larger_sum(b, largest, build_add(b, view, tf_take(b, d->filter, 0, tap)));
    }
    return largest;
}

static Value *lower_dilation(Builder *b, const Op *op) {
    enum { MOST_SHIFTS = 49, MOST_REACH = 64 };
    Dilation d = read_dilation(b, op);
    bool shifts = dtype_is_float(value_dtype(d.x)) && d.taps[0] * d.taps[1] > 0 &&
                  d.taps[0] * d.taps[1] <= MOST_SHIFTS;
    int64_t reach[2];
    for (int i = 0; shifts && i < 2; i++) {
        reach[i] = (d.taps[i] - 1) * d.window.dilations[i];
        shifts = reach[i] <= MOST_REACH;
    }
    if (shifts) {
        return dilate_by_shifts(b, &d, reach);
    }
    Value *sums = larger_sum(b, first_sum(b, d.x), dilation_sums(b, &d));
    return patches_unflatten(b, &d.patches, build_reduce(b, REDUCE_MAX, sums, 1U << 2, true));
}

// The variant is the operand whose gradient is wanted.
static Value *lower_dilation_grad(Builder *b, const Op *op) {
    Dilation d = read_dilation(b, op);
    Patches patches = d.patches;
    Value *sums = dilation_sums(b, &d);
    Value *gradient = patches_flatten(b, &patches, op_operand(op, 2));
    Value *parts = tf_mask(b, first_maxima(b, &patches, sums), gradient);
    if (lowering_variant(op) == 0) {
        return patches_sum(b, &patches, parts);
    }
    return build_reshape(b, build_reduce(b, REDUCE_SUM, parts, axes_all(2), false),
                         build_dims(b, op_operand(op, 1)));
}

const Lowering tf_pooling_lowerings[] = {
    {"tf.AvgPool", lower_avg_pool, .variant = 4},
    {"tf.AvgPool3D", lower_avg_pool, .variant = 5},
    {"tf.MaxPool", lower_max_pool, .variant = 4},
    {"tf.MaxPoolV2", lower_max_pool, .variant = 4},
    {"tf.MaxPool3D", lower_max_pool, .variant = 5},
    {"tf.MaxPoolWithArgmax", .many = lower_max_pool_with_argmax, .variant = 4},
    {"tf.AvgPoolGrad", lower_avg_pool_grad, .variant = 4},
    {"tf.AvgPool3DGrad", lower_avg_pool_grad, .variant = 5},
    {"tf.MaxPoolGrad", lower_max_pool_grad, .variant = 4},
    {"tf.MaxPoolGradV2", lower_max_pool_grad, .variant = 4},
    {"tf.MaxPool3DGrad", lower_max_pool_grad, .variant = 5},
    {"tf.MaxPoolGradGrad", lower_max_pool_grad_grad, .variant = 4},
    {"tf.MaxPoolGradGradV2", lower_max_pool_grad_grad, .variant = 4},
    {"tf.MaxPool3DGradGrad", lower_max_pool_grad_grad, .variant = 5},
    {"tf.MaxPoolGradWithArgmax", lower_max_pool_grad_with_argmax, .variant = 4},
    {"tf.Dilation2D", lower_dilation},
    {"tf.Dilation2DBackpropInput", lower_dilation_grad, .variant = 0},
    {"tf.Dilation2DBackpropFilter", lower_dilation_grad, .variant = 1},
    {0},
};
