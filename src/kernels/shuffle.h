// Transpositions of square tiles whose rows are 16 bytes long, in registers.
#pragma once

#include "kernels/vec.h"

#if defined(__clang__)
#define SHUFFLE(Indices, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(Indices, a, b, ...) __builtin_shuffle(a, b, (Indices){__VA_ARGS__})
#endif

VEC_BEGIN

typedef float ShuffleRow __attribute__((vector_size(16), aligned(1), may_alias));
typedef int32_t ShuffleWords __attribute__((vector_size(16)));
typedef int64_t ShuffleLongs __attribute__((vector_size(16)));
typedef int8_t ShuffleBytes __attribute__((vector_size(16)));

// The elements of the low or the high halves of two rows, in turns.
VEC_INLINE ShuffleRow shuffle_zip(ShuffleRow a, ShuffleRow b, bool is_high, int size) {
    ShuffleBytes x = (ShuffleBytes)a, y = (ShuffleBytes)b;
    if (size == 8) {
        ShuffleLongs first = (ShuffleLongs)a, second = (ShuffleLongs)b;
        return (ShuffleRow)(is_high ? SHUFFLE(ShuffleLongs, first, second, 1, 3)
                                    : SHUFFLE(ShuffleLongs, first, second, 0, 2));
    }
    if (size == 4) {
        return is_high ? SHUFFLE(ShuffleWords, a, b, 2, 6, 3, 7)
                       : SHUFFLE(ShuffleWords, a, b, 0, 4, 1, 5);
    }
    return (ShuffleRow)(is_high ? SHUFFLE(ShuffleBytes, x, y, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                          13, 29, 14, 30, 15, 31)
                                : SHUFFLE(ShuffleBytes, x, y, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5,
                                          21, 6, 22, 7, 23));
}

// For elements of 1, 4 or 8 bytes, and so 16, 4 or 2 rows.
VEC_INLINE void shuffle_transpose(ShuffleRow *rows, int size) {
    const int count = 16 / size, rounds = __builtin_ctz(count);
    VEC_UNROLL
    for (int round = 0; round < rounds; round++) {
        ShuffleRow zipped[16];
        VEC_UNROLL
        for (int i = 0; i < count; i++) {
            zipped[i] = shuffle_zip(rows[i / 2], rows[i / 2 + count / 2], i % 2, size);
        }
        VEC_UNROLL
        for (int i = 0; i < count; i++) {
            rows[i] = zipped[i];
        }
    }
}

VEC_END
