// Complex numbers in float64, and their radix-2 Fourier transform. A kernel includes this after
// VEC_BEGIN, so that it takes the kernel's settings.
#pragma once

#include <stddef.h>

// The real part, then the imaginary part.
typedef double Pair __attribute__((vector_size(16), aligned(8)));

static inline Pair pair_times(Pair a, Pair b) {
    return a * b[0] + (Pair){a[1], a[0]} * (Pair){-b[1], b[1]};
}

static inline Pair pair_conjugate(Pair a) {
    return (Pair){a[0], -a[1]};
}

// Counts up to a power of two with the bits reversed.
static inline ptrdiff_t pair_next_reversed(ptrdiff_t at, ptrdiff_t size) {
    for (size /= 2; at & size; size /= 2) {
        at ^= size;
    }
    return at | size;
}

// Transforms `size` numbers that lie in bit-reversed order. roots[k] is e^(-2 pi i k / period), for
// half of a period that is a multiple of `size`.
static inline void pair_transform(Pair *x, ptrdiff_t size, const Pair *roots, ptrdiff_t period) {
    for (ptrdiff_t half = 1, step = period / 2; half < size; half *= 2, step /= 2) {
        for (ptrdiff_t k = 0; k < half; k++) {
            Pair root = roots[k * step];
            for (ptrdiff_t i = k; i < size; i += 2 * half) {
                Pair turned = pair_times(x[i + half], root);
                x[i + half] = x[i] - turned;
                x[i] += turned;
            }
        }
    }
}
