// Fourier transforms of any length, in float32.
#pragma once

#include <stdint.h>

// A length with a prime factor above FFT_MAX_RADIX becomes a convolution (Bluestein's method).
enum { FFT_MAX_RADIX = 31, FFT_MAX_STAGES = 32 };
// Floats after each plane, so that planes do not compete for the same sets of the cache.
enum { FFT_PLANE_GAP = 80 };

// Buffers: input, output, table. One task for each `group` rows, which for a convolution
// are no more than a vector has lanes. The table holds complex numbers:
// the `size` roots of unity; for a halved transform e^(-2 pi i k / length) up to k = core; and for
// a convolution the `core` chirps, then the `size` bins of its filter.
// Scratch: four planes of size * group floats, each with its gap.
typedef struct FftParams {
    int32_t inverse, real;
    int32_t rows, group;
    int32_t width;  // elements in a row of the input
    int32_t length; // of the transform
    int32_t core;   // of its complex transform: half of an even real length
    int32_t size;   // the product of the radices: `core`, or the length of the convolution
    int32_t stage_count, radices[FFT_MAX_STAGES];
} FftParams;
