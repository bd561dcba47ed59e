// The parameters of matrix products in float64, int32 and int64. Strides count elements.
#pragma once

#include <stdint.h>

enum { WIDE_DOT_MAX_AXES = 11 };

// Buffers: x, y with contiguous rows, bias, result. One task for each row of the result.
typedef struct WideDotParams {
    int32_t type; // a Number
    int32_t depth, columns;
    int32_t x_step, y_step; // along the sum
    int32_t bias_step, result_stride;
    int32_t rank; // of the result, without its columns
    struct {
        int32_t size, x_step, y_step;
    } axes[WIDE_DOT_MAX_AXES];
} WideDotParams;
