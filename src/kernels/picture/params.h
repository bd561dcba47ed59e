// The parameters of the pooling and resizing kernels. Pixel strides are in elements.
#pragma once

#include <stdint.h>

// Buffers: x, result. One task for each row of the result.
typedef struct PoolParams {
    int32_t is_mean, channels, in_stride, out_stride;
    int32_t input[3], output[3], taps[3], strides[3], dilations[3], pads_low[3];
} PoolParams;

// An input row or column, and its share in an output one.
typedef struct ResizeTap {
    int32_t index;
    float weight;
} ResizeTap;

// Buffers: x, result, the taps of each row, those of each column. One task for each result row.
// `resize_filter` needs scratch for RESIZE_LINES rows of floats, each with RESIZE_SLACK more.
typedef struct ResizeParams {
    int32_t element_size, channels, in_stride, out_stride;
    int32_t in_height, in_width, out_height, out_width;
    int32_t row_taps, column_taps;
    int32_t interpolates; // two taps give first + (second - first) * the second's weight
    // For dense rows. The scratch then holds one row of x and one of the result.
    int32_t blends_first;
} ResizeParams;

enum { RESIZE_LINES = 4, RESIZE_SLACK = 16 };
