// What the files of qconv and qdot share.
#pragma once

#include "ops/quantized/common.h"
#include "ops/window.h"

// A qconv's attributes and the sizes of its filter.
typedef struct ConvSpec {
    Window window;
    int64_t taps[MAX_SPATIAL];
    int64_t groups, channels, filters; // the last two of one group
    bool is_depthwise, is_float;
    int32_t input_zero, filter_zero;
    Constant *scales;
    IntegerRange range; // before any table
    float low, high;    // of a float result
    Constant *table;    // may be NULL
    const Attr *add;    // may be NULL
} ConvSpec;

// The op has passed inference.
ConvSpec conv_spec(const Op *op, const Shape *filter);
double conv_scale(const ConvSpec *spec, int64_t filter);

static inline IntegerAxis integer_axis(const WindowGeometry *geometry, int axis) {
    return (IntegerAxis){(int32_t)geometry->input[axis],     (int32_t)geometry->output[axis],
                         (int32_t)geometry->taps[axis],      (int32_t)geometry->strides[axis],
                         (int32_t)geometry->dilations[axis], (int32_t)geometry->pads_low[axis]};
}

// ---- conv_pack.c ----

typedef struct PreparedConv {
    IntegerConvParams params; // all that does not depend on shapes
    KernelId kernel;
    bool is_turned; // the image is one column, which the kernel sees as a row
    Packed weights, channels, table;
} PreparedConv;

MUST_CHECK Status prepare_qconv(Preparation *p, const void **prepared);
// Sets `form` to the narrow one for this machine and input, and `finish.zero_offset`.
void conv_choose_form(IntegerConvParams *params, const Machine *machine);
// How to finish sums whose multipliers have at most this shift.
FinishKind conv_finish_kind(const IntegerRange *range, int32_t largest_shift);

// ---- conv_bind.c ----

bool bind_qconv(Binder *binder);
// Chooses blocks for parameters that are otherwise complete, and emits the step.
void conv_emit(Binder *binder, IntegerConvParams *params, KernelId kernel,
               const Ref buffers[CONV_BUFFERS]);
