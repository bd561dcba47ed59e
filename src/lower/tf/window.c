// Sliding windows, and the ops that extract the patches under them.
#include "lower/tf/window.h"

void tf_spatial_list(Builder *b, const Op *op, Ints list, int rank, const char *what,
                     int64_t spatial[MAX_SPATIAL]) {
    build_require(b, rank >= 3 && rank <= MAX_SPATIAL + 2, "a window cannot have rank %d", rank);
    build_require(b, list.count == rank || list.count == 0, "%s must have %d elements", what, rank);
    int channel = tf_channel_axis(b, op, rank);
    for (int i = 0, count = 0; i < rank; i++) {
        int64_t entry = list.count ? list.at[i] : 1;
        build_require(b, entry > 0 && entry <= MAX_ELEMENTS, "%s must be positive", what);
        if (i != 0 && i != channel) {
            spatial[count++] = entry;
        } else {
            build_require(b, entry == 1, "%s must be 1 for the batch and the channels", what);
        }
    }
}

Window tf_window(Builder *b, const Op *op, int rank, Ints strides, Ints dilations) {
    enum { VALID, SAME, EXPLICIT };
    static const char *const paddings[] = {"VALID", "SAME", "EXPLICIT", NULL};
    int padding = op_choice(op, "padding", paddings, VALID);
    Window window = {.padding = padding == SAME ? PADDING_SAME : PADDING_EXPLICIT};
    tf_spatial_list(b, op, strides, rank, "strides", window.strides);
    tf_spatial_list(b, op, dilations, rank, "dilations", window.dilations);
    if (padding != EXPLICIT) {
        return window;
    }
    Ints pads = op_ints(op, "explicit_paddings");
    build_require(b, pads.count == 2 * rank, "explicit_paddings must have %d elements", 2 * rank);
    int channel = tf_channel_axis(b, op, rank);
    for (int i = 0, count = 0; i < rank; i++) {
        int64_t low = pads.at[2 * i];
        int64_t high = pads.at[2 * i + 1];
        build_require(b, low >= 0 && high >= 0, "paddings must not be negative");
        if (i != 0 && i != channel) {
            window.pads_low[count] = low;
            window.pads_high[count++] = high;
        } else {
            build_require(b, !low && !high, "the batch and the channels cannot be padded");
        }
    }
    return window;
}

Travel tf_travel(Builder *b, const Window *window, int axis, Value *size, int64_t taps) {
    Value *stride = build_size(b, window->strides[axis]);
    Value *dilation = build_size(b, window->dilations[axis]);
    Value *extent = tf_plus(b, build_mul(b, build_size(b, taps - 1), dilation), 1);
    if (window->padding == PADDING_SAME) {
        Value *count = tf_ceil_div(b, size, stride);
        Value *reach = build_add(b, build_mul(b, tf_plus(b, count, -1), stride), extent);
        Value *padding = build_max(b, build_sub(b, reach, size), build_size(b, 0));
        Value *low = tf_over(b, padding, 2);
        return (Travel){count, low, build_sub(b, padding, low)};
    }
    Value *low = build_size(b, window->pads_low[axis]);
    Value *high = build_size(b, window->pads_high[axis]);
    Value *room = build_sub(b, build_add(b, size, build_add(b, low, high)), extent);
    return (Travel){build_div(b, build_add(b, room, stride), stride), low, high};
}

void tf_check_positions(Builder *b, Value *gradient, int axis, Value *count) {
    tf_check_same_size(b, build_dim(b, gradient, axis + 1), count,
                       "the gradient does not have the shape of the op's result");
}

Patches patches_create(Builder *b, Dims space, const int64_t *taps, const Window *window) {
    Patches patches = {.space = space};
    int rank = 2 * space.rank;
    Value *places = build_size(b, 0);
    Value *inside = build_scalar(b, DT_BOOL, true);
    for (int i = 0; i < space.rank; i++) {
        Value *size = space.at[i];
        Value *stride = build_size(b, window->strides[i]);
        Value *dilation = build_size(b, window->dilations[i]);
        Travel travel = tf_travel(b, window, i, size, taps[i]);
        dims_push(&patches.positions, travel.count);
        dims_push(&patches.low, travel.low);
        Value *origin =
            build_sub(b, build_mul(b, tf_positions(b, travel.count, i, rank), stride), travel.low);
        Value *tap = tf_positions(b, build_size(b, taps[i]), space.rank + i, rank);
        Value *place = build_add(b, origin, build_mul(b, tap, dilation));
        Value *within = build_and(b, tf_is_above(b, place, -1), build_less(b, place, size));
        inside = build_and(b, inside, within);
        places = build_add(b, build_mul(b, places, size), place);
    }
    places = build_select(b, inside, places, build_size(b, -1));
    patches.places = tf_merge_axes(b, tf_merge_axes(b, places, space.rank, rank), 0, space.rank);
    return patches;
}

Value *patches_gather(Builder *b, const Patches *patches, Value *x, Value *fill) {
    Value *rows = tf_merge_axes(b, x, 1, value_rank(x) - 1);
    Value *padded = tf_pad_axis(b, rows, 1, build_size(b, 1), build_size(b, 0), fill);
    return build_gather(b, padded, tf_plus(b, patches->places, 1), 1, 0);
}

Value *patches_sum(Builder *b, const Patches *patches, Value *parts) {
    Value *count = build_dims_product(b, patches->space, 0, patches->space.rank);
    Value *sums = build_segment_reduce(b, REDUCE_SUM, build_move_axis(b, parts, 0, 2),
                                       patches->places, count);
    return tf_split_axis(b, build_move_axis(b, sums, 1, 0), 1, patches->space);
}

Value *patches_flatten(Builder *b, const Patches *patches, Value *y) {
    build_require(b, value_rank(y) == patches->space.rank + 2, "the gradient has the wrong rank");
    for (int i = 0; i < patches->space.rank; i++) {
        tf_check_positions(b, y, i, patches->positions.at[i]);
    }
    return build_expand(b, tf_merge_axes(b, y, 1, value_rank(y) - 1), 2);
}

Value *patches_unflatten(Builder *b, const Patches *patches, Value *y) {
    return tf_split_axis(b, tf_merge_axes(b, y, 2, value_rank(y)), 1, patches->positions);
}

// Whether the patches cover the picture exactly, side by side.
static bool is_tiling(Value *x, const int64_t *taps, const Window *window) {
    for (int i = 0; i < 2; i++) {
        Size size = value_size(x, i + 1);
        if (window->strides[i] != taps[i] || window->dilations[i] != 1 || size < 0 ||
            size % taps[i] != 0) {
            return false;
        }
    }
    return true;
}

static Value *extract_tiles(Builder *b, Value *x, const int64_t *taps) {
    for (int i = 1; i >= 0; i--) {
        Shape parts = SHAPE(value_size(x, i + 1) / taps[i], taps[i]);
        x = tf_split_axis(b, x, i + 1, build_static_dims(b, parts));
    }
    return tf_merge_axes(b, build_transpose(b, x, INTS(0, 1, 3, 2, 4, 5)), 3, 6);
}

static Value *lower_extract_patches(Builder *b, const Op *op) {
    int rank = lowering_variant(op);
    Value *x = tf_operand_of_rank(b, op, 0, rank);
    int64_t taps[MAX_SPATIAL];
    tf_spatial_list(b, op, op_ints(op, "ksizes"), rank, "ksizes", taps);
    Window window = tf_window(b, op, rank, op_ints(op, "strides"), op_ints(op, "rates"));
    if (rank == 4 && is_tiling(x, taps, &window)) {
        return extract_tiles(b, x, taps);
    }
    Patches patches = patches_create(b, tf_space(b, x), taps, &window);
    return patches_unflatten(b, &patches, patches_gather(b, &patches, x, NULL));
}

const Lowering tf_patch_lowerings[] = {
    {"tf.ExtractImagePatches", lower_extract_patches, .variant = 4},
    {"tf.ExtractVolumePatches", lower_extract_patches, .variant = 5},
    {0},
};
