// The parameters of the kernels behind numeric host ops. Each is one task of scalar code, whose
// bits are the same on every instruction set. Buffers are the op's dense operands, then its
// results. An argument out of range is KERNEL_ASSERTION.
#pragma once

#include <stddef.h>
#include <stdint.h>

// ---- Suppression. A last buffer is a SuppressionPoll, or NULL. ----

typedef struct SuppressionPoll {
    void (*poll)(void *context); // need not return
    void *context;
} SuppressionPoll;

typedef struct NmsCandidate {
    float score;
    int32_t index;
    int32_t compared;
} NmsCandidate;

typedef struct NmsBox {
    float y0, x0, y1, x1, area;
} NmsBox;

typedef struct NmsParams {
    int32_t count; // of boxes
    int32_t room;  // in the results, whose rest is zeroed
    int32_t has_overlaps;
    // For combined_nms alone.
    int32_t batch, classes, box_sets, clips;
} NmsParams;

static inline size_t nms_scratch_bytes(const NmsParams *p) {
    size_t most = (size_t)(p->room < p->count ? p->room : p->count);
    return ((size_t)p->count + most * ((size_t)p->classes + 1)) * sizeof(NmsCandidate) +
           most * sizeof(NmsBox);
}

// ---- Selection. The first two have room for every element, and end with an int64 count. ----

enum { WHERE_MAX_RANK = 12 };

typedef struct WhereParams {
    int32_t count, rank, dims[WHERE_MAX_RANK];
} WhereParams;

// Scratch is `slots` int32s.
typedef struct UniqueParams {
    int32_t type, index_type; // each a Number
    int32_t rows, width;
    uint32_t slots; // a power of two, above `rows`
} UniqueParams;

typedef struct SearchParams {
    int32_t type, index_type;
    int32_t rows, width, count, upper;
} SearchParams;

// ---- Audio ----

typedef struct SpectrogramParams {
    int32_t channels, frames, bins, window, stride, squared;
} SpectrogramParams;

static inline size_t spectrogram_scratch_bytes(const SpectrogramParams *p) {
    return (4 * (size_t)p->bins + (size_t)p->window) * sizeof(double);
}

typedef struct MfccParams {
    int32_t frames, bins, bands, count;
    float lower, upper; // in hertz
} MfccParams;

static inline size_t mfcc_scratch_bytes(const MfccParams *p) {
    return (5 * (size_t)p->bands + 2 + (size_t)p->bins) * sizeof(double) +
           (size_t)p->bins * sizeof(int32_t);
}

// ---- Crops of float32 pictures. Scratch holds a CropTap for each column of the result. ----

typedef struct CropParams {
    int32_t pictures, height, width, channels;
    int32_t boxes, out_height, out_width, nearest;
    float outside;
} CropParams;

// Two neighbours, and the share of the second. `low` is negative outside the picture.
typedef struct CropTap {
    int32_t low, high;
    float share;
} CropTap;

// ---- Random numbers ----

// TensorFlow sets this many Philox blocks aside for each element that a stateful op draws.
enum { RANDOM_BLOCKS_PER_ELEMENT = 256 };

typedef enum Distribution {
    RANDOM_UNIFORM,
    RANDOM_NORMAL,
    RANDOM_TRUNCATED,
    RANDOM_RANGE,
    RANDOM_BITS,
} Distribution;

// Buffers: key, counter, low, high, the result. Draws of 16-bit floats are stored as float64.
typedef struct RandomParams {
    int32_t distribution, count;
    int32_t type, bound_type; // each a Number; random_key reads its seed as the second
} RandomParams;
