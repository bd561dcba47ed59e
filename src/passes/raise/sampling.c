// Raising crops, filtered scaling and random draws.
#include "passes/raise/raise.h"

// Where each box samples one axis of its picture: [boxes, samples] each.
typedef struct Taps {
    Value *low, *high, *share, *is_inside;
} Taps;

static Taps crop_taps(Builder *b, const Op *op, int axis) {
    Value *boxes = op_operand(op, 1), *one = build_size(b, 1), *zero = build_zero(b, DT_F32);
    Value *from = build_slice_axis(b, boxes, 1, build_size(b, axis), one);
    Value *to = build_slice_axis(b, boxes, 1, build_size(b, axis + 2), one);
    Value *last =
        build_cast(b, build_sub(b, build_dim(b, op_operand(op, 0), axis + 1), one), DT_F32);
    int64_t count = build_known_int(b, op_operand(op, 3 + axis), "the size of a crop");
    Value *at =
        build_mul(b, build_mul(b, build_add(b, from, to), build_scalar_like(b, to, 0.5)), last);
    if (count > 1) {
        Value *step = build_div(b, build_mul(b, build_sub(b, to, from), last),
                                build_scalar_like(b, to, (double)(count - 1)));
        at = build_add(b, build_mul(b, from, last),
                       build_mul(b, build_iota(b, DT_F32, build_size(b, count)), step));
    }
    Value *is_inside = build_and(b, build_less_equal(b, zero, at), build_less_equal(b, at, last));
    at = build_select(b, is_inside, at, zero);
    Value *low = build_unary(b, SCALAR_FLOOR, at);
    return (Taps){build_cast(b, low, DT_I32),
                  build_cast(b, build_unary(b, SCALAR_CEIL, at), DT_I32), build_sub(b, at, low),
                  is_inside};
}

// [boxes, height, width, channels] at these rows and columns.
static Value *crop_pixels(Builder *b, const Op *op, Value *rows, Value *columns) {
    Value *images = build_cast(b, op_operand(op, 0), DT_F32);
    Dims dims = build_dims(b, images);
    Value *first =
        build_mul(b, build_expand(b, op_operand(op, 2), 1), build_cast(b, dims.at[1], DT_I32));
    Value *starts = build_mul(b, build_add(b, first, rows), build_cast(b, dims.at[2], DT_I32));
    Value *pixels = build_reshape(b, images, DIMS(build_dims_product(b, dims, 0, 3), dims.at[3]));
    return build_gather(
        b, pixels, build_add(b, build_expand(b, starts, 2), build_expand(b, columns, 1)), 0, 0);
}

// [boxes, samples] laid along one axis of the crops.
static Value *along(Builder *b, Value *x, int axis) {
    return build_expand(b, build_expand(b, x, axis ? 1 : 2), 3);
}

static Value *blend(Builder *b, Value *from, Value *to, Value *share) {
    return build_add(b, from, build_mul(b, build_sub(b, to, from), share));
}

static Value *nearest_tap(Builder *b, Taps taps) {
    return build_select(b, build_less(b, taps.share, build_scalar(b, DT_F32, 0.5)), taps.low,
                        taps.high);
}

static Value *raise_crop(Builder *b, const Op *op) {
    Taps y = crop_taps(b, op, 0), x = crop_taps(b, op, 1);
    Value *crops;
    if (string_is(op_string(op, "method", ""), "nearest")) {
        Value *rows = nearest_tap(b, y);
        crops = crop_pixels(b, op, rows, nearest_tap(b, x));
    } else {
        Value *lines[] = {y.low, y.high}, *across = along(b, x.share, 1);
        for (int i = 0; i < 2; i++) {
            Value *left = crop_pixels(b, op, lines[i], x.low);
            lines[i] = blend(b, left, crop_pixels(b, op, lines[i], x.high), across);
        }
        crops = blend(b, lines[0], lines[1], along(b, y.share, 0));
    }
    return build_select(b, build_and(b, along(b, y.is_inside, 0), along(b, x.is_inside, 1)), crops,
                        build_scalar(b, DT_F32, op_float(op, "extrapolation_value", 0)));
}

// The op on a picture of one column, which it leaves as wide, scaled as the op's `axis` is.
static Value *scale_column(Builder *b, const Op *op, Value *column, int axis) {
    Value *one = build_size(b, 1), *settings[2];
    for (int i = 0; i < 2; i++) {
        Value *given = build_slice_axis(b, op_operand(op, 1 + i), 0, build_size(b, axis - 1), one);
        settings[i] =
            build_concat(b, VALUES(given, build_expand(b, build_scalar(b, DT_F32, !i), 0)), 0);
    }
    return build_like(b, op,
                      VALUES(column, settings[0], settings[1], op_operand(op, 2 + axis), one))
        .at[0];
}

static Value *raise_scaling(Builder *b, const Op *op) {
    return resize_by_products(b, op, scale_column);
}

// A generator without a seed promises no bits, so LiteRT's own serves its draws.
static Values raise_generator(Builder *b, Op *op) {
    Op *draw = op->results[0].uses ? op->results[0].uses->op : NULL;
    bool is_uniform = draw && string_is(op_string(draw, "distribution", ""), "uniform");
    if (op_int(op, "seed", 0) || op_int(op, "seed2", 0) || !op_is_named(draw, "rn.random") ||
        result_type(draw)->dtype != DT_F32 ||
        !(is_uniform || string_is(op_string(draw, "distribution", ""), "normal"))) {
        build_fail(b, RN_UNSUPPORTED,
                   "LiteRT draws only uniform and normal floats, without a seed");
    }
    Builder at = builder_before(draw);
    Value *shape = lite_sizes(&at, size_operands(draw, 4, draw->operand_count - 4));
    op_replace(draw, VALUES(lite_value(
                         &at, is_uniform ? "tfl.random_uniform" : "tfl.random_standard_normal",
                         VALUES(shape), NO_ATTRS, result_type(draw))));
    Value **unused = NEW_ARRAY(b->arena, Value *, 2);
    unused[0] = unused[1] = build_zero(b, DT_U64);
    return (Values){unused, 2};
}

const Raising sampling_raisings[] = {
    {"rn.crop_and_resize", raise_crop},
    {"rn.scale_and_translate", raise_scaling},
    {"rn.random_reserve", .many = raise_generator},
    {0},
};
