// Colour spaces and adjustments of pictures.
#include "lower/tf/common.h"

typedef struct Triple {
    Value *at[3];
} Triple;

typedef struct Hsv {
    Value *hue, *saturation, *value;
} Hsv;

static Triple split_channels(Builder *b, const Op *op, int min_rank) {
    Value *x = tf_widen(b, tf_operand_of_min_rank(b, op, 0, min_rank));
    tf_check_same_size(b, build_dim(b, x, -1), build_size(b, 3), "the input must have 3 channels");
    return (Triple){{tf_take(b, x, -1, 0), tf_take(b, x, -1, 1), tf_take(b, x, -1, 2)}};
}

static Value *join_channels(Builder *b, const Op *op, Triple channels) {
    Value *x = build_stack(b, (Values){channels.at, 3}, value_rank(channels.at[0]));
    return build_cast(b, x, value_dtype(op_operand(op, 0)));
}

static Value *extreme(Builder *b, ScalarOp which, Triple rgb) {
    return build_binary(b, which, build_binary(b, which, rgb.at[0], rgb.at[1]), rgb.at[2]);
}

// From 0 to 1, given the largest channel and its distance from the smallest.
static Value *hue_of(Builder *b, Triple rgb, Value *largest, Value *range) {
    Value *sixths = NULL;
    for (int i = 2; i >= 0; i--) {
        Value *lean = build_div(b, build_sub(b, rgb.at[(i + 1) % 3], rgb.at[(i + 2) % 3]), range);
        lean = tf_plus(b, lean, 2 * i);
        sixths = sixths ? build_select(b, build_equal(b, rgb.at[i], largest), lean, sixths) : lean;
    }
    Value *hue = tf_mask(b, tf_is_above(b, range, 0), tf_over(b, sixths, 6));
    return build_select(b, tf_is_below(b, hue, 0), tf_plus(b, hue, 1), hue);
}

static Hsv hsv_from_rgb(Builder *b, Triple rgb) {
    Value *value = extreme(b, SCALAR_MAX, rgb);
    Value *range = build_sub(b, value, extreme(b, SCALAR_MIN, rgb));
    Value *saturation = tf_mask(b, tf_is_above(b, value, 0), build_div(b, range, value));
    return (Hsv){hue_of(b, rgb, value, range), saturation, value};
}

// Each channel is `smallest` plus the share of `range` that the hue gives it.
static Triple rgb_from_hue(Builder *b, Value *hue, Value *smallest, Value *range) {
    static const double centres[] = {3, 2, 4};
    Triple rgb;
    for (int i = 0; i < 3; i++) {
        Value *distance = build_unary(b, SCALAR_ABS, tf_plus(b, tf_times(b, hue, 6), -centres[i]));
        Value *share = i == 0 ? tf_plus(b, distance, -1) : tf_number_minus(b, 2, distance);
        rgb.at[i] = build_add(b, smallest, build_mul(b, tf_clamp(b, share, 0, 1), range));
    }
    return rgb;
}

static Triple rgb_from_hsv(Builder *b, Hsv hsv) {
    Value *range = build_mul(b, hsv.saturation, hsv.value);
    return rgb_from_hue(b, hsv.hue, build_sub(b, hsv.value, range), range);
}

static Value *lower_rgb_to_hsv(Builder *b, const Op *op) {
    Hsv hsv = hsv_from_rgb(b, split_channels(b, op, 1));
    return join_channels(b, op, (Triple){{hsv.hue, hsv.saturation, hsv.value}});
}

static Value *lower_hsv_to_rgb(Builder *b, const Op *op) {
    Triple hsv = split_channels(b, op, 1);
    return join_channels(b, op, rgb_from_hsv(b, (Hsv){hsv.at[0], hsv.at[1], hsv.at[2]}));
}

static Value *lower_adjust_hue(Builder *b, const Op *op) {
    Triple rgb = split_channels(b, op, 3);
    Value *largest = extreme(b, SCALAR_MAX, rgb);
    Value *smallest = extreme(b, SCALAR_MIN, rgb);
    Value *range = build_sub(b, largest, smallest);
    Value *hue = build_add(b, hue_of(b, rgb, largest, range), tf_operand_of_rank(b, op, 1, 0));
    hue = build_sub(b, hue, build_unary(b, SCALAR_FLOOR, hue));
    return join_channels(b, op, rgb_from_hue(b, hue, smallest, range));
}

static Value *lower_adjust_saturation(Builder *b, const Op *op) {
    Hsv hsv = hsv_from_rgb(b, split_channels(b, op, 3));
    hsv.saturation =
        tf_clamp(b, build_mul(b, hsv.saturation, tf_operand_of_rank(b, op, 1, 0)), 0, 1);
    return join_channels(b, op, rgb_from_hsv(b, hsv));
}

static Value *lower_adjust_contrast(Builder *b, const Op *op) {
    Value *x = tf_widen(b, tf_operand_of_min_rank(b, op, 0, 3));
    Value *mean = build_reduce(b, REDUCE_MEAN, x, 3U << (value_rank(x) - 3), true);
    Value *spread = build_mul(b, build_sub(b, x, mean), tf_operand_of_rank(b, op, 1, 0));
    return build_cast(b, build_add(b, spread, mean), value_dtype(op_operand(op, 0)));
}

const Lowering tf_colour_lowerings[] = {
    {"tf.RGBToHSV", lower_rgb_to_hsv},
    {"tf.HSVToRGB", lower_hsv_to_rgb},
    {"tf.AdjustHue", lower_adjust_hue},
    {"tf.AdjustSaturation", lower_adjust_saturation},
    {"tf.AdjustContrastv2", lower_adjust_contrast},
    {0},
};
