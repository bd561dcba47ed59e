// Sliding windows: TensorFlow's attributes for them, and the patches under them, from which the
// rarer window ops and the gradients are built. Channels come last.
#pragma once

#include "lower/tf/common.h"

// The spatial entries of a list with one entry for each axis in the op's `data_format`. Those of
// the batch and the channels must be 1; an empty list is all ones.
void tf_spatial_list(Builder *b, const Op *op, Ints list, int rank, const char *what,
                     int64_t spatial[MAX_SPATIAL]);
// The window over a tensor of this rank, with the op's `padding` and `explicit_paddings`.
Window tf_window(Builder *b, const Op *op, int rank, Ints strides, Ints dilations);

// How a window travels along one axis.
typedef struct Travel {
    Value *count;      // of its positions
    Value *low, *high; // the padding
} Travel;

Travel tf_travel(Builder *b, const Window *window, int axis, Value *size, int64_t taps);
// Checks that an axis of a gradient's space has one element for each position.
void tf_check_positions(Builder *b, Value *gradient, int axis, Value *count);

// Where each tap of each position of a window lies.
typedef struct Patches {
    Dims space, positions, low; // `low` is the padding before each axis
    // int64 [positions, taps], both flattened: a flat index into `space`, or -1 in the padding.
    Value *places;
} Patches;

Patches patches_create(Builder *b, Dims space, const int64_t *taps, const Window *window);
// From x[batch, space..., c] to [batch, positions, taps, c]. A NULL `fill` pads with zero.
Value *patches_gather(Builder *b, const Patches *patches, Value *x, Value *fill);
// Its gradient: sums [batch, positions, taps, c] into [batch, space..., c].
Value *patches_sum(Builder *b, const Patches *patches, Value *parts);
// Between [batch, positions..., c] and [batch, positions, 1, c].
Value *patches_flatten(Builder *b, const Patches *patches, Value *y);
Value *patches_unflatten(Builder *b, const Patches *patches, Value *y);

static inline Dims tf_space(Builder *b, Value *x) {
    return dims_range(build_dims(b, x), 1, value_rank(x) - 1);
}
