// Fourier transforms in float64: the reference for the kernel, and what TensorFlow's audio ops use.
#pragma once

#include "base/arena.h"

// A complex number: its real part, then its imaginary part.
typedef double Pair __attribute__((vector_size(16), aligned(8)));

static inline Pair pair_times(Pair a, Pair b) {
    return a * b[0] + (Pair){a[1], a[0]} * (Pair){-b[1], b[1]};
}

static inline Pair pair_conjugate(Pair a) {
    return (Pair){a[0], -a[1]};
}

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
