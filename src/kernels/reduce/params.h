// The parameters of the kernels that combine, rank and normalise elements.
#pragma once

#include <stdint.h>

// In the order of the IR's reductions.
typedef enum Combine {
    COMBINE_SUM,
    COMBINE_PRODUCT,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_MEAN,
    COMBINE_LOG_SUM_EXP,
    COMBINE_REPLACE,
} Combine;

// Buffers: x [outer, size, inner], dense; the result; for a sum of products, the other factor.
// One task for each AXIS_TASK_COLUMNS of `inner`, for each of `outer`.
typedef struct AxisParams {
    int32_t kind, type; // a Combine and a Number
    int32_t size, inner;
    int32_t result_type;        // reduce and arg_reduce: may be wider than x
    int32_t divisor;            // reduce: of a mean, or 0
    int32_t exclusive, reverse; // cumulate
    int32_t multiplies;         // reduce: sums of long rows of float32 or int32 alone
} AxisParams;

enum { AXIS_TASK_COLUMNS = 512 };
// Rows shorter than this would leave most of a vector empty.
enum { REDUCE_SHORT = 8 };

// Buffers: x, values, indices. One task for each row. Scratch: two lists of `capacity` pairs of
// int64, and TOP_SLACK bytes.
typedef struct TopParams {
    int32_t type, size, k;
    int32_t capacity; // more than k, or the whole row
} TopParams;

enum { TOP_SLACK = 64 };

// Rows go through each pass in groups, so that one's sums overlap the latency of another's.
enum { NORMALIZE_ROWS = 4 };

// softmax. Buffers: x, result. norm. Buffers: x, result, scale, offset. One task for each group,
// and then one for each row that is left: a NaN's sign may depend on which of the two a row is in.
typedef struct RowParams {
    int32_t groups, width, in_stride, out_stride;
    int32_t is_log;
    float epsilon;
} RowParams;
