// What calibration measures of a tensor.
#include "passes/raise/tflite.h"

#include <math.h>

enum { LANES = 16 }; // loops of this length become vector code

void range_add_rows(Range *range, const float *data, int64_t count, int64_t width) {
    for (int64_t start = 0, at; start < width; start += at) {
        float sums[LANES] = {0};
        at = width - start < LANES ? 1 : LANES;
        for (const float *row = data + start; at == LANES && row < data + count; row += width) {
#pragma GCC unroll 16
            for (int i = 0; i < LANES; i++) {
                sums[i] += row[i];
            }
        }
        for (int64_t i = start; at == 1 && i < count; i += width) {
            sums[0] += data[i];
        }
        for (int i = 0; i < at; i++) {
            range->sums[start + i] += sums[i];
        }
    }
    range->rows += count / width;
}

void range_widen(Range *range, const float *data, int64_t count) {
    float lows[LANES] = {0}, highs[LANES] = {0}, tail[LANES] = {0};
    int32_t nans[LANES] = {0};
    memcpy(tail, data + count / LANES * LANES, (size_t)(count % LANES) * sizeof *tail);
    for (int64_t start = 0; start < count; start += LANES) {
        const float *run = count - start < LANES ? tail : data + start;
#pragma GCC unroll 4
        for (int i = 0; i < LANES; i++) {
            lows[i] = lows[i] < run[i] ? lows[i] : run[i];
            highs[i] = highs[i] > run[i] ? highs[i] : run[i];
            nans[i] |= -(run[i] != run[i]);
        }
    }
    for (int i = 0; i < LANES; i++) {
        range->min = nans[i] ? NAN : lows[i] < range->min ? lows[i] : range->min;
        range->max = fmax(range->max, highs[i]);
    }
}
