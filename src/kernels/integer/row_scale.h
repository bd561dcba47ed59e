// How dynamic-range ops choose the int8 scale of a row of floats.
#pragma once

#include "kernels/integer/params.h"

#include <stdbool.h>

// `low` and `high` are the row's bounds, widened to hold zero. An element is stored as the rounding
// of x * factor + zero. The scale of a row that is not finite is NaN, and so are its products.
static inline IntegerRowScale row_scale(float low, float high, bool is_finite, bool symmetric,
                                        float *factor) {
    *factor = 0;
    if (!is_finite || low == high) {
        return (IntegerRowScale){is_finite ? 1 : __builtin_nanf(""), 0};
    }
    if (symmetric) {
        float reach = high > -low ? high : -low;
        *factor = 127 / reach;
        return (IntegerRowScale){reach / 127, 0};
    }
    double scale = ((double)high - low) / 255;
    double below = -low / scale;
    double above = high / scale;
    double zero = 128 + below < 127 + above ? below - 128 : 127 - above;
    *factor = (float)(1.0 / (float)scale);
    return (IntegerRowScale){
        (float)scale, (float)fixed_clamp((int64_t)(zero < 0 ? zero - 0.5 : zero + 0.5), -128, 127)};
}
