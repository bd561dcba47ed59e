// The arithmetic of windows (see Window in ops/build.h), for convolutions and pools.
#pragma once

#include "ops/build.h"

// The attributes of a window over `spatial` axes, then `more`. The list lives in the arena.
AttrList window_attrs(Arena *arena, const Window *window, int spatial, AttrList more);

// The number of places that a window of `taps` takes along an axis of size `input`. Checks the
// window's figures for that axis; after that, each fits in 32 bits, as does the padded size.
MUST_CHECK Status window_output(Symbols *symbols, const Window *window, int axis, Size input,
                                Size taps, Size *output);
// The padding before the axis, for known sizes that passed window_output().
int64_t window_pad_low(const Window *window, int axis, int64_t input, int64_t taps);

// A window at known sizes, as three axes: with fewer, the first ones have size 1.
typedef struct WindowGeometry {
    int64_t input[MAX_SPATIAL], output[MAX_SPATIAL], taps[MAX_SPATIAL];
    int64_t strides[MAX_SPATIAL], dilations[MAX_SPATIAL], pads_low[MAX_SPATIAL];
} WindowGeometry;

// `input` and `output` are [batch, space..., channels]; `taps` has one entry for each space axis.
WindowGeometry window_geometry(const Window *window, const Shape *input, const Shape *output,
                               const int64_t *taps);

static inline int64_t window_volume(const int64_t sizes[MAX_SPATIAL]) {
    return sizes[0] * sizes[1] * sizes[2];
}

// The input pixel that a tap reads for an output pixel, or -1 for padding. All three are counted in
// row-major order within one image.
int64_t window_source(const WindowGeometry *geometry, int64_t pixel, int64_t tap);
