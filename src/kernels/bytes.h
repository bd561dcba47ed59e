// Copies of short runs, which cost less inline than a call to memcpy.
#pragma once

#include "kernels/vec.h"

VEC_BEGIN

// For `width` to twice `width` bytes: two moves that may overlap.
VEC_INLINE void bytes_copy_ends(char *to, const char *from, size_t count, size_t width) {
    memcpy(to, from, width);
    memcpy(to + count - width, from + count - width, width);
}

VEC_INLINE void bytes_copy(char *to, const char *from, size_t count) {
    enum { LIBRARY_FROM = 1024 };
    typedef Vec Bytes __attribute__((aligned(1), may_alias));
    if (count >= LIBRARY_FROM) {
        memcpy(to, from, count);
    } else if (count >= sizeof(Vec)) {
        for (size_t at = 0; at + sizeof(Vec) < count; at += sizeof(Vec)) {
            *(Bytes *)(to + at) = *(const Bytes *)(from + at);
        }
        *(Bytes *)(to + count - sizeof(Vec)) = *(const Bytes *)(from + count - sizeof(Vec));
    } else if (count >= 32) {
        bytes_copy_ends(to, from, count, 32);
    } else if (count >= 16) {
        bytes_copy_ends(to, from, count, 16);
    } else if (count >= 8) {
        bytes_copy_ends(to, from, count, 8);
    } else if (count >= 4) {
        bytes_copy_ends(to, from, count, 4);
    } else if (count >= 2) {
        bytes_copy_ends(to, from, count, 2);
    } else if (count) {
        *to = *from;
    }
}

VEC_END
