// Fourier transforms in float64: the reference for the kernel.
#pragma once

#include "base/arena.h"
#include "kernels/host/pair.h"

// e^(-2 pi i k / n)
Pair fourier_root(int64_t k, int64_t n);

typedef struct Fourier {
    int64_t length;
    int64_t size; // `length` if that is a power of two; else that of Bluestein's convolution
    Pair *roots, *chirps, *filter, *work;
    int32_t *reversed;
} Fourier;

// `length` is positive.
Fourier fourier_create(Arena *arena, int64_t length);
// The forward transform, in place.
void fourier_run(const Fourier *f, Pair *x);
