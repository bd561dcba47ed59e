// The parameters of the kernels that pick and place slices by index.
#pragma once

#include <stdint.h>

enum { INDEX_MAX_DEPTH = 12, LOOKUP_COLUMNS = 256 };

// A tensor is [outer, limits..., slice]. Each `depth` indices name one slice.
//
// gather. Buffers: the tensor, indices, result. One task for each of the `picks` of each of
// `outer`; `lines` of outer in a row share their indices.
//
// scatter. Buffers: the tensor, indices, updates. One task, as updates go in order.
typedef struct IndexParams {
    int32_t index_size, index_stride;  // in bytes, and in elements from one pick to the next
    int32_t element_size, width;       // of a slice
    int32_t slice_stride, pick_stride; // in the tensor, and in the result or the updates
    int32_t picks, lines;
    int32_t kind, type;     // scatter: a Combine and a Number
    int32_t drops_negative; // scatter
    int32_t depth;
    int32_t limits[INDEX_MAX_DEPTH];
} IndexParams;

// Buffers: the sums so far, ids, picks, weights, the table. One task for each LOOKUP_COLUMNS of
// the width.
typedef struct LookupParams {
    IndexParams ids, picks; // of depth 1
    int32_t type;           // NUMBER_F32 or NUMBER_I32
    int32_t count, width, weight_stride;
} LookupParams;
