// Integers of one or two bytes, in memory, as 32-bit lanes.
#pragma once

#include "kernels/vec.h"

VEC_BEGIN

typedef int8_t NarrowBytes __attribute__((vector_size(VEC_LANES)));
typedef int16_t NarrowShorts __attribute__((vector_size(2 * VEC_LANES)));

VEC_INLINE VecInt narrow_load(const void *from, int size, bool is_signed, int lanes) {
    VecInt x = {0};
    if (lanes < VEC_LANES) {
        for (int i = 0; i < lanes; i++) {
            x[i] = size == 1 ? ((const int8_t *)from)[i] : ((const int16_t *)from)[i];
        }
    } else if (size == 1) {
#if defined(VEC_AVX2) && !defined(__clang__) // GCC would convert lane by lane
        typedef char Sixteen __attribute__((vector_size(16)));
        typedef int64_t Two __attribute__((vector_size(16)));
        int64_t bytes;
        memcpy(&bytes, from, sizeof bytes);
        x = __builtin_ia32_pmovsxbd256((Sixteen)(Two){bytes});
#else
        NarrowBytes bytes;
        memcpy(&bytes, from, sizeof bytes);
        x = __builtin_convertvector(__builtin_convertvector(bytes, NarrowShorts), VecInt);
#endif
    } else {
        NarrowShorts shorts;
        memcpy(&shorts, from, sizeof shorts);
        x = __builtin_convertvector(shorts, VecInt);
    }
    return is_signed ? x : x & (size == 1 ? 0xff : 0xffff);
}

VEC_INLINE void narrow_store(void *to, VecInt x, int size, int lanes) {
    NarrowShorts shorts = __builtin_convertvector(x, NarrowShorts);
    if (lanes < VEC_LANES) {
        for (int i = 0; i < lanes; i++) {
            if (size == 1) {
                ((int8_t *)to)[i] = (int8_t)x[i];
            } else {
                ((int16_t *)to)[i] = (int16_t)x[i];
            }
        }
    } else if (size == 1) {
#if defined(VEC_AVX2) && !defined(__clang__) // GCC would mask and pack twice
        typedef char Bytes __attribute__((vector_size(32)));
        Vec lows = (Vec)__builtin_ia32_pshufb256((Bytes)x, (Bytes)vec_int_splat(0x0c080400));
        lows = vec_permute(lows, (VecInt){0, 4, 0, 4, 0, 4, 0, 4});
        memcpy(to, &lows, VEC_LANES);
#else
        NarrowBytes bytes = __builtin_convertvector(shorts, NarrowBytes);
        memcpy(to, &bytes, sizeof bytes);
#endif
    } else {
        memcpy(to, &shorts, sizeof shorts);
    }
}

VEC_END
