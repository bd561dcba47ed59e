// The strided copy behind every view that must become dense: transposes, slices and broadcasts.
#pragma once

#include <stdint.h>

enum { COPY_MAX_RANK = 12 };

// Buffers: source, destination. One task for each index of axis 0.
typedef struct CopyParams {
    int32_t element_size; // 1, 2, 4, 8 or 16
    int32_t rank;         // at least 1
    int32_t dims[COPY_MAX_RANK];
    int32_t from_strides[COPY_MAX_RANK], to_strides[COPY_MAX_RANK]; // in elements
} CopyParams;

// A copy from or to a block whose corner is known only at run time.
// Buffers: source, destination, the corner as int64.
typedef struct CopyAtParams {
    CopyParams copy;
    int32_t side; // the buffer that holds the block
    int32_t rank;
    struct {
        int32_t size, stride; // of the whole
        int32_t reach;        // from the block's first element to its last
    } axes[COPY_MAX_RANK];
} CopyAtParams;
