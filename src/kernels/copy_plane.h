// Copies of two strided axes: by rows, as a fill, as a transposition, or element by element.
#pragma once

#include "kernels/bytes.h"

#if defined(__clang__)
#define COPY_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define COPY_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (CopyBits){__VA_ARGS__})
#endif

VEC_BEGIN

typedef float CopyFour __attribute__((vector_size(16), aligned(1), may_alias));
typedef int32_t CopyBits __attribute__((vector_size(16)));

// Strides are in bytes.
typedef struct CopyAxis {
    ptrdiff_t size, from, to;
} CopyAxis;

VEC_INLINE void copy_elements(char *to, const char *from, CopyAxis rows, CopyAxis columns,
                              size_t size) {
    // Bands of columns keep the lines that a transposition reads in cache.
    ptrdiff_t band = rows.from == (ptrdiff_t)size ? 32 : columns.size;
    for (ptrdiff_t first = 0; first < columns.size; first += band) {
        ptrdiff_t end = first + band < columns.size ? first + band : columns.size;
        for (ptrdiff_t row = 0; row < rows.size; row++) {
            for (ptrdiff_t i = first; i < end; i++) {
                memcpy(to + row * rows.to + i * columns.to,
                       from + row * rows.from + i * columns.from, size);
            }
        }
    }
}

static inline void copy_any(char *to, const char *from, CopyAxis rows, CopyAxis columns,
                            size_t size) {
    bool swaps = columns.size < 8 && rows.size > columns.size; // the longer loop goes inside
    CopyAxis outer = swaps ? columns : rows, inner = swaps ? rows : columns;
    switch (size) {
    case 1:
        copy_elements(to, from, outer, inner, 1);
        break;
    case 2:
        copy_elements(to, from, outer, inner, 2);
        break;
    case 4:
        copy_elements(to, from, outer, inner, 4);
        break;
    case 8:
        copy_elements(to, from, outer, inner, 8);
        break;
    default:
        copy_elements(to, from, outer, inner, 16);
    }
}

VEC_INLINE void copy_transpose_tile(char *to, ptrdiff_t to_stride, const char *from,
                                    ptrdiff_t from_stride) {
    CopyFour a = *(const CopyFour *)from, b = *(const CopyFour *)(from + from_stride);
    CopyFour c = *(const CopyFour *)(from + 2 * from_stride);
    CopyFour d = *(const CopyFour *)(from + 3 * from_stride);
    CopyFour ab_low = COPY_SHUFFLE(a, b, 0, 4, 1, 5), ab_high = COPY_SHUFFLE(a, b, 2, 6, 3, 7);
    CopyFour cd_low = COPY_SHUFFLE(c, d, 0, 4, 1, 5), cd_high = COPY_SHUFFLE(c, d, 2, 6, 3, 7);
    *(CopyFour *)to = COPY_SHUFFLE(ab_low, cd_low, 0, 1, 4, 5);
    *(CopyFour *)(to + to_stride) = COPY_SHUFFLE(ab_low, cd_low, 2, 3, 6, 7);
    *(CopyFour *)(to + 2 * to_stride) = COPY_SHUFFLE(ab_high, cd_high, 0, 1, 4, 5);
    *(CopyFour *)(to + 3 * to_stride) = COPY_SHUFFLE(ab_high, cd_high, 2, 3, 6, 7);
}

// For 4-byte elements, and at least 4 by 4 of them. The last tiles overlap their neighbours.
static inline void copy_transpose(char *to, const char *from, CopyAxis rows, CopyAxis columns) {
    enum { BLOCK = 32 };
    for (ptrdiff_t top = 0; top < rows.size; top += BLOCK) {
        for (ptrdiff_t left = 0; left < columns.size; left += BLOCK) {
            for (ptrdiff_t r = top; r < top + BLOCK && r < rows.size; r += 4) {
                ptrdiff_t row = r + 4 > rows.size ? rows.size - 4 : r;
                for (ptrdiff_t c = left; c < left + BLOCK && c < columns.size; c += 4) {
                    ptrdiff_t column = c + 4 > columns.size ? columns.size - 4 : c;
                    copy_transpose_tile(to + row * rows.to + column * 4, rows.to,
                                        from + column * columns.from + row * 4, columns.from);
                }
            }
        }
    }
}

// For rows of at least one vector.
static inline void copy_fill(char *to, const char *from, CopyAxis rows, size_t bytes, size_t size) {
    typedef Vec Bytes __attribute__((aligned(1), may_alias));
    for (ptrdiff_t row = 0; row < rows.size; row++, to += rows.to, from += rows.from) {
        char pattern[sizeof(Vec)];
        if (size == 4) {
            int32_t element;
            memcpy(&element, from, 4);
            *(Bytes *)pattern = (Vec)vec_int_splat(element);
        } else {
            for (size_t i = 0; i < sizeof pattern; i++) {
                pattern[i] = from[i & (size - 1)];
            }
        }
        Vec filling = *(const Bytes *)pattern;
        for (size_t at = 0; at + sizeof(Vec) < bytes; at += sizeof(Vec)) {
            *(Bytes *)(to + at) = filling;
        }
        *(Bytes *)(to + bytes - sizeof(Vec)) = filling;
    }
}

static inline void copy_plane(char *to, const char *from, CopyAxis rows, CopyAxis columns,
                              ptrdiff_t size) {
    size_t bytes = columns.size * size;
    if (columns.to == size && columns.from == size) {
        for (ptrdiff_t row = 0; row < rows.size; row++) {
            bytes_copy(to + row * rows.to, from + row * rows.from, bytes);
        }
    } else if (columns.to == size && columns.from == 0 && bytes >= sizeof(Vec)) {
        copy_fill(to, from, rows, bytes, size);
    } else if (size == 4 && columns.to == 4 && rows.from == 4 && rows.size >= 4 &&
               columns.size >= 4) {
        copy_transpose(to, from, rows, columns);
    } else {
        copy_any(to, from, rows, columns, size);
    }
}

VEC_END
