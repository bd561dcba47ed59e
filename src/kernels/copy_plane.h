// Copies of two strided axes: by rows, as a fill, as a transposition, or element by element.
#pragma once

#include "kernels/bytes.h"
#include "kernels/shuffle.h"
#include "kernels/wide.h"

VEC_BEGIN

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
            VEC_PRAGMA(GCC unroll 2)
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
                                    ptrdiff_t from_stride, int size) {
    ShuffleRow tile[16];
    VEC_UNROLL
    for (int i = 0; i < 16 / size; i++) {
        tile[i] = *(const ShuffleRow *)(from + i * from_stride);
    }
    shuffle_transpose(tile, size);
    VEC_UNROLL
    for (int i = 0; i < 16 / size; i++) {
        *(ShuffleRow *)(to + i * to_stride) = tile[i];
    }
}

// For at least one tile. The last tiles overlap their neighbours.
VEC_INLINE void copy_transpose(char *to, const char *from, CopyAxis rows, CopyAxis columns,
                               int size) {
    const ptrdiff_t side = 16 / size, block = size == 1 ? 64 : size == 4 ? 32 : 8;
    for (ptrdiff_t top = 0; top < rows.size; top += block) {
        for (ptrdiff_t left = 0; left < columns.size; left += block) {
            for (ptrdiff_t r = top; r < top + block && r < rows.size; r += side) {
                ptrdiff_t row = r + side > rows.size ? rows.size - side : r;
                for (ptrdiff_t c = left; c < left + block && c < columns.size; c += side) {
                    ptrdiff_t column = c + side > columns.size ? columns.size - side : c;
                    copy_transpose_tile(to + row * rows.to + column * size, rows.to,
                                        from + column * columns.from + row * size, columns.from,
                                        size);
                }
            }
        }
    }
}

// For rows of at least one vector, and elements of up to 8 bytes.
static inline void copy_fill(char *to, const char *from, CopyAxis rows, size_t bytes, size_t size) {
    typedef uint64_t Words __attribute__((vector_size(sizeof(Vec)), aligned(1), may_alias));
    for (ptrdiff_t row = 0; row < rows.size; row++, to += rows.to, from += rows.from) {
        uint64_t word = 0;
        if (size == 8) {
            memcpy(&word, from, 8);
        } else if (size == 4) {
            uint32_t element;
            memcpy(&element, from, 4);
            word = element * UINT64_C(0x100000001);
        } else {
            word = size == 2 ? *(const uint16_t *)from * UINT64_C(0x1000100010001)
                             : *(const uint8_t *)from * UINT64_C(0x101010101010101);
        }
        Words filling = word + (Words){0};
        for (size_t at = 0; at + sizeof(Vec) < bytes; at += sizeof(Vec)) {
            *(Words *)(to + at) = filling;
        }
        *(Words *)(to + bytes - sizeof(Vec)) = filling;
    }
}

#define COPY_SPACED(Type, step)                                                                    \
    if (size == sizeof(Type) && spacing == (step) * (ptrdiff_t)sizeof(Type)) {                     \
        typedef Type Element __attribute__((aligned(1), may_alias));                               \
        for (ptrdiff_t row = 0; row < rows.size; row++, to += rows.to, from += rows.from) {        \
            for (ptrdiff_t i = 0; i < count; i++) {                                                \
                ((Element *)to)[i] = ((const Element *)from)[i * (step)];                          \
            }                                                                                      \
        }                                                                                          \
        return true;                                                                               \
    }

// Reversals, the parts of complex numbers and the colours of pixels, for which the compiler finds
// shuffles. Returns false for other spacings.
WIDE_LOOPS static bool copy_spaced(char *restrict to, const char *restrict from, CopyAxis rows,
                                   ptrdiff_t count, ptrdiff_t spacing, size_t size) {
    COPY_SPACED(uint8_t, -1)
    COPY_SPACED(uint32_t, -1)
    COPY_SPACED(uint64_t, -1)
    COPY_SPACED(uint32_t, 2)
    COPY_SPACED(uint32_t, 3)
    return false;
}

// Two rows of four-byte elements, in turns, as in a shuffle of channels. For four of each or more.
static inline void copy_zip(char *to, const char *first, const char *second, ptrdiff_t count) {
    for (ptrdiff_t next = 0; next < count; next += 4) {
        ptrdiff_t at = 4 * (next + 4 <= count ? next : count - 4);
        ShuffleRow a = *(const ShuffleRow *)(first + at), b = *(const ShuffleRow *)(second + at);
        *(ShuffleRow *)(to + 2 * at) = shuffle_zip(a, b, false, 4);
        *(ShuffleRow *)(to + 2 * at + 16) = shuffle_zip(a, b, true, 4);
    }
}

static inline void copy_plane(char *to, const char *from, CopyAxis rows, CopyAxis columns,
                              ptrdiff_t size) {
    size_t bytes = columns.size * size;
    bool is_dense = columns.to == size, is_long = is_dense && bytes >= sizeof(Vec);
    bool transposes = is_dense && rows.from == size && rows.size * size >= 16 && bytes >= 16;
    bool has_whole_rows = is_dense && columns.from == size;
    if (has_whole_rows && bytes >= 8 && bytes <= 16) {
        for (ptrdiff_t row = 0; row < rows.size; row++) {
            bytes_copy_ends(to + row * rows.to, from + row * rows.from, bytes, 8);
        }
    } else if (has_whole_rows) {
        for (ptrdiff_t row = 0; row < rows.size; row++) {
            bytes_copy(to + row * rows.to, from + row * rows.from, bytes);
        }
    } else if (is_long && columns.from == 0 && size <= 8) {
        copy_fill(to, from, rows, bytes, size);
    } else if (is_dense && size == 4 && bytes == 8 && rows.from == 4 && rows.to == 8 &&
               rows.size >= 4) {
        copy_zip(to, from, from + columns.from, rows.size);
    } else if (transposes && size == 4) {
        copy_transpose(to, from, rows, columns, 4);
    } else if (transposes && size == 8) {
        copy_transpose(to, from, rows, columns, 8);
    } else if (transposes && size == 1) {
        copy_transpose(to, from, rows, columns, 1);
    } else if (!is_long || !copy_spaced(to, from, rows, columns.size, columns.from, size)) {
        copy_any(to, from, rows, columns, size);
    }
}

VEC_END
