// The parameters of the integer kernels.
#pragma once

#include "kernels/integer/fixed.h"
#include "kernels/kernel.h"

typedef enum IntegerType {
    INTEGER_I8,
    INTEGER_U8,
    INTEGER_I16,
    INTEGER_I32,
    INTEGER_F32
} IntegerType;

static inline ptrdiff_t integer_size(int32_t type) {
    return type <= INTEGER_U8 ? 1 : type == INTEGER_I16 ? 2 : 4;
}

static inline int32_t integer_min(int32_t a, int32_t b) {
    return a < b ? a : b;
}

static inline int32_t integer_max(int32_t a, int32_t b) {
    return a > b ? a : b;
}

// A value is stored as `type` after `zero` is added and the sum is clamped.
typedef struct IntegerRange {
    int32_t type, zero, min, max;
} IntegerRange;

// ---- Elementwise ----

// Elements in a task of the kernels that walk one dense run.
enum { INTEGER_RUN = 2048 };

// integer_quantize and integer_dequantize. Buffers: x, result.
typedef struct IntegerConvertParams {
    int32_t count;
    float scale;
    IntegerRange range;
} IntegerConvertParams;

// integer_quantize_rows: one task a row. Buffers: x, int8 result, an IntegerRowScale for each row.
typedef struct IntegerRowsParams {
    int32_t length, symmetric;
} IntegerRowsParams;

typedef struct IntegerRowScale {
    float scale, zero;
} IntegerRowScale;

// integer_lookup. Buffers: x, result, and the table, which is indexed by the bits of x.
typedef struct IntegerLookupParams {
    int32_t count, index_size, entry_size;
    int32_t flip; // where not negative, the table only does this exclusive or
} IntegerLookupParams;

typedef enum BinaryKind {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_SQUARED_DIFFERENCE,
    BINARY_PRELU,
    BINARY_DIV,
    BINARY_SHIFTED_ADD, // int16 with scales that are powers of two
    BINARY_SHIFTED_SUB,
} BinaryKind;

// How two quantised values make a third.
typedef struct BinaryRecipe {
    int32_t kind, type, x_zero, y_zero, left_shift;
    Multiplier x, y, result;
    IntegerRange range;
    // For a sum of bytes where `guard` is not zero: (x * x_factor + y * y_factor + offset) >> bits
    // is the exact result, less its zero point, unless the bits that drop out are below `guard`.
    int32_t x_factor, y_factor, offset, bits, guard;
} BinaryRecipe;

enum { INTEGER_OUTER_AXES = 5, INTEGER_MAX_PERIOD = 512 };

// integer_binary: one task for each run of each row. Buffers: x, y, result.
typedef struct IntegerBinaryParams {
    BinaryRecipe recipe;
    int32_t length, x_step, y_step; // along a row; steps are 0 or 1
    int32_t x_period, y_period; // where not zero, the operand repeats so many elements along a row
    int32_t outer_rank;
    int32_t dims[INTEGER_OUTER_AXES], x_strides[INTEGER_OUTER_AXES], y_strides[INTEGER_OUTER_AXES];
} IntegerBinaryParams;

// ---- Windows ----

typedef struct IntegerAxis {
    int32_t input, output, taps, stride, dilation, pad;
} IntegerAxis;

typedef enum FinishKind {
    FINISH_POSITIVE, // to bytes, with negative shifts, where the clamp drops all below the zero
                     // point
    FINISH_SIGNED,   // to bytes, with negative shifts
    FINISH_GENERAL,
    FINISH_LONG,  // with an int64 bias
    FINISH_FLOAT, // of an input that was quantised row by row
} FinishKind;

// The buffers of integer_conv and integer_depthwise.
enum {
    CONV_INPUT,
    CONV_RESULT,
    CONV_WEIGHTS,
    // Rows of `channel_stride` words, with one word for each filter: see CHANNEL_START and on.
    CONV_CHANNELS,
    CONV_EXTRA, // the residual, or for FINISH_FLOAT an IntegerRowScale for each image
    CONV_TABLE, // may be absent
    CONV_BUFFERS,
};

enum {
    CHANNEL_START,      // what a sum starts from
    CHANNEL_MULTIPLIER, // for FINISH_FLOAT: the scale of the weights
    CHANNEL_SHIFT,      // for FINISH_FLOAT: the bias
    CHANNEL_LOW,        // of an int64 bias; for FINISH_FLOAT: the sum of the weights
    CHANNEL_HIGH,
    CHANNEL_ROWS,
};

// How sums become results: rescaled, then through the table, then added to the residual.
typedef struct IntegerFinish {
    int32_t kind, channel_stride;
    int32_t pixel_stride; // of the result, in elements; also of the residual
    int32_t image_pixels; // results that share an IntegerRowScale
    int32_t zero_offset;  // what staging adds to an input
    float low, high;      // for FINISH_FLOAT
    IntegerRange range;
    int32_t has_residual;
    BinaryRecipe residual; // its x is the convolution
} IntegerFinish;

// The forms of weights for integer_conv: vector of filters, word of inputs, lane, input in the
// word.
typedef enum WeightForm {
    WEIGHTS_PAIRS,      // two int8
    WEIGHTS_WIDE_PAIRS, // two int16
    WEIGHTS_QUADS,      // four int8
} WeightForm;

enum {
    INTEGER_TILE_ROWS = 6,
    INTEGER_CHUNK = 48,     // pixels whose sums are finished together
    INTEGER_MAX_PANEL = 64, // filters in a tile, on any instruction set
    INTEGER_SLACK = 256,    // bytes after staged data that may be touched
};

// A task stages the inputs of a block of pixels in scratch memory, widened and padded, and makes a
// block of filters from them. A block of pixels is whole rows, or a part of one.
typedef struct IntegerConvParams {
    IntegerAxis y, x;
    int32_t input_type, input_zero, input_stride; // the last between pixels, in elements
    int32_t images, groups, channels, filters;    // the last two of one group
    int32_t block_rows, block_columns, block_filters;
    int32_t staged_bytes;
    // integer_conv. A pixel's inputs are `segments` runs of `words` words.
    int32_t form, segments, words;
    int32_t has_zero_vector; // each group's weights end with a vector that holds their zero point
    int32_t long_sums;       // which may not fit 32 bits
    int32_t image_weights, image_channels; // bytes from one image's to the next, if they differ
    // integer_winograd. Its weights are wide pairs: `words` of them for each of the 16 points.
    // integer_depthwise. Its weights are, for each vector of channels and for even and odd first
    // columns, `words` vectors of int16 pairs. See depthwise_word() for where they apply.
    IntegerFinish finish;
} IntegerConvParams;

// The pairs of columns that a depthwise window's row touches. Without dilation they are
// consecutive; with it, each tap has its own.
static inline int32_t depthwise_row_words(const IntegerAxis *x) {
    return x->dilation == 1 ? x->taps / 2 + 1 : x->taps;
}

static inline int32_t depthwise_word(const IntegerAxis *x, int32_t phase, int32_t index) {
    return x->dilation == 1 ? index : (phase + index * x->dilation) / 2;
}

// Input rows or columns under `count` outputs.
static inline int64_t integer_span(const IntegerAxis *axis, int64_t count) {
    return (count - 1) * axis->stride + (int64_t)(axis->taps - 1) * axis->dilation + 1;
}

// integer_pack: lays out the right side of a product for integer_conv, one task for each vector of
// filters of each image. Buffers: y, weights, channels.
typedef struct IntegerPackParams {
    int32_t depth, filters, depth_stride, filter_stride, image_stride;
    int32_t input_zero, weight_zero; // the first as staged
    Multiplier multiplier;
    int32_t form, words, image_weights, image_channels, channel_stride;
} IntegerPackParams;

// integer_pool: one task for each row of results. Buffers: x, result.
typedef struct IntegerPoolParams {
    IntegerAxis y, x;
    int32_t channels, is_max;
    IntegerRange range;
} IntegerPoolParams;

// integer_sum of [outer, length, inner]: one task for each INTEGER_SUM_RUN of each outer index.
// Buffers: x, result.
enum { INTEGER_SUM_RUN = 256 };
typedef struct IntegerSumParams {
    int32_t length, inner, start;
    Multiplier multiplier;
    IntegerRange range;
    float scale, offset; // where the scale is not zero, these stand in for `start` and `multiplier`
} IntegerSumParams;

// Where a row or column of a bilinear resize reads. The weight is that of `high`: in 1024ths for
// signed types, and a float's bits for uint8.
typedef struct IntegerTap {
    int32_t low, high, weight;
} IntegerTap;

// integer_resize of bytes: one task for each row of results. Buffers: x, result, the taps of the
// rows and then of the columns.
typedef struct IntegerResizeParams {
    int32_t type, height, width, new_height, new_width, channels;
} IntegerResizeParams;

// ---- Rows ----

// integer_softmax: one task a row. Buffers: x, result, table. For bytes the table holds, as int32,
// the exponential of each distance below the maximum. For int16 it holds the 513 samples of exp,
// and then those of 1 / (1 + x).
typedef struct IntegerSoftmaxParams {
    int32_t type, result_type, length;
    Multiplier multiplier; // for int16
} IntegerSoftmaxParams;

// integer_lstm: one task a row. Buffers: the int16 gates of the input and the int32 gates of the
// state, each in the order forget, cell, output, input; the int16 cell; the int8 hidden result;
// the next cell.
typedef struct IntegerLstmParams {
    int32_t units, gates; // without an input gate there are 3
    int32_t cell_bits;    // integer bits
    int32_t clip;         // 0 for none
    Multiplier hidden;
    IntegerRange range;
} IntegerLstmParams;
