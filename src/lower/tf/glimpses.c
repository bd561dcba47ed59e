// ExtractGlimpse: a window of each picture, with noise where it reaches outside. The variant is the
// version.
#include "lower/tf/common.h"

enum { PLANE = 1U << 1 | 1U << 2, CHANNELS = 1U << 3 };

// For each picture, the positions along `axis` that its window covers.
static Value *window_positions(Builder *b, const Op *op, int axis, Value *count) {
    Value *start = tf_take(b, tf_operand_of_rank(b, op, 2, 2), 1, axis - 1);
    Value *size = build_cast(b, build_dim(b, op_operand(op, 0), axis), DT_F32);
    bool normalized = op_bool(op, "normalized", true), centered = op_bool(op, "centered", true);
    bool names_centre = lowering_variant(op) == 1 || (normalized && centered);
    start = normalized ? build_mul(b, start, size) : start;
    if (centered) {
        start =
            build_add(b, names_centre ? tf_times(b, start, 0.5) : start, tf_times(b, size, 0.5));
    }
    if (names_centre) {
        start = build_sub(b, start, tf_times(b, build_cast(b, count, DT_F32), 0.5));
    }
    start = build_cast(b, tf_clamp(b, start, -0x1p40, 0x1p40), DT_I64);
    return build_add(b, build_expand(b, start, 1), build_iota(b, DT_I64, count));
}

// Uniform noise spans a picture's values. Gaussian noise follows each channel, within its values.
static Value *noise_for(Builder *b, const Op *op, Dims dims) {
    static const char *const kinds[] = {"uniform", "gaussian", "zero", "", NULL};
    enum { UNIFORM, GAUSSIAN, ZERO, UNNAMED };
    int kind = op_choice(op, "noise", kinds, UNIFORM);
    bool uniform = op_bool(op, "uniform_noise", true);
    kind = kind != UNNAMED ? kind : uniform ? UNIFORM : GAUSSIAN;
    build_require(b, !uniform || kind == UNIFORM, "uniform_noise contradicts noise");
    if (kind == ZERO) {
        return build_zero(b, DT_F32);
    }
    Value *x = op_operand(op, 0);
    Axes axes = kind == UNIFORM ? PLANE | CHANNELS : PLANE;
    Value *low = build_reduce(b, REDUCE_MIN, x, axes, true);
    Value *high = build_reduce(b, REDUCE_MAX, x, axes, true);
    Value *drawn = tf_apply(b, kind == UNIFORM ? "tf.RandomUniform" : "tf.RandomStandardNormal",
                            VALUES(build_pack_dims(b, dims, DT_I64)),
                            ATTRS({"dtype", attr_dtype(b->arena, DT_F32)}));
    if (kind == UNIFORM) {
        return build_add(b, low, build_mul(b, drawn, build_sub(b, high, low)));
    }
    Value *mean = build_reduce(b, REDUCE_MEAN, x, axes, true);
    Value *variance = build_reduce(b, REDUCE_MEAN, tf_square(b, build_sub(b, x, mean)), axes, true);
    Value *noise = build_add(b, mean, build_mul(b, drawn, build_unary(b, SCALAR_SQRT, variance)));
    return build_max(b, build_min(b, noise, high), low);
}

static Value *lower_glimpse(Builder *b, const Op *op) {
    Value *y = tf_operand_of_rank(b, op, 0, 4);
    Dims window = build_unpack_dims(b, tf_operand_of_rank(b, op, 1, 1));
    build_require(b, window.rank == 2, "the size must have 2 elements");
    tf_check_dims(b, op_operand(op, 2), DIMS(build_dim(b, y, 0), build_size(b, 2)),
                  "there must be two offsets for each picture");
    Value *inside = build_scalar(b, DT_BOOL, true);
    for (int axis = 1; axis <= 2; axis++) {
        Value *wanted = window_positions(b, op, axis, window.at[axis - 1]);
        Value *last = tf_plus(b, build_dim(b, y, axis), -1);
        Value *nearest = build_max(b, build_min(b, wanted, last), build_size(b, 0));
        y = build_gather(b, y, nearest, axis, 1);
        Value *same = build_expand(b, build_equal(b, wanted, nearest), 3 - axis);
        inside = build_and(b, inside, build_expand(b, same, 3));
    }
    return build_select(b, inside, y, noise_for(b, op, build_dims(b, y)));
}

const Lowering tf_glimpse_lowerings[] = {
    {"tf.ExtractGlimpse", lower_glimpse, .variant = 1},
    {"tf.ExtractGlimpseV2", lower_glimpse, .variant = 2},
    {0},
};
