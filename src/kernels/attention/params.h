// The parameters of the attention kernel. Strides count elements.
#pragma once

#include <stdint.h>

enum { ATTENTION_MAX_BATCH_RANK = 10, ATTENTION_VECTORS = 2 };
// The buffers. The bias and the mask may be NULL.
enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_BIAS,
    ATTENTION_MASK,
    ATTENTION_RESULT,
    ATTENTION_BUFFERS
};

typedef struct AttentionMatrix {
    int32_t row_stride, column_stride;
    int32_t batch_strides[ATTENTION_MAX_BATCH_RANK];
} AttentionMatrix;

// One task for each band of ATTENTION_VECTORS vectors of queries, in each matrix of the batch.
// Scratch: (depth + width + 2 * keys) bands, then keys * (depth + width + 1) floats.
//
// attention_single needs Q, K and V with rows that lie together. One task for each query. Scratch:
// `keys` floats and a vector.
typedef struct AttentionParams {
    int32_t queries, keys, depth, width; // `width` is that of the values
    float scale;
    float fill;     // the score where the mask is false
    int32_t zeroes; // whether the weight is zero there
    int32_t batch_rank;
    int32_t batch[ATTENTION_MAX_BATCH_RANK];
    AttentionMatrix matrices[ATTENTION_BUFFERS];
} AttentionParams;
