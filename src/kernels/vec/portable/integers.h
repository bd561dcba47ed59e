// ivec.h in plain C, for any byte order.
#pragma once

VEC_BEGIN

typedef int8_t IvecBytes __attribute__((vector_size(IVEC_BYTES)));
typedef uint8_t IvecUnsignedBytes __attribute__((vector_size(IVEC_BYTES)));
typedef int16_t IvecPairs __attribute__((vector_size(IVEC_BYTES)));

VEC_INLINE int16_t ivec_element(const void *from, IntegerType type, int index) {
    if (type == INTEGER_I16) {
        int16_t element;
        memcpy(&element, (const char *)from + sizeof element * index, sizeof element);
        return element;
    }
    return (int16_t)(type == INTEGER_I8 ? ((const int8_t *)from)[index]
                                        : ((const uint8_t *)from)[index]);
}

VEC_INLINE VecInt ivec_widen(const void *from, IntegerType type) {
    VecInt x = {0};
    VEC_UNROLL
    for (int i = 0; i < VEC_LANES; i++) {
        x[i] = ivec_element(from, type, i);
    }
    return x;
}

VEC_INLINE VecInt ivec_widen_pairs(const void *from, IntegerType type) {
    typedef int8_t Signed __attribute__((vector_size(2 * VEC_LANES)));
    Signed bytes;
    memcpy(&bytes, from, sizeof bytes);
    IvecPairs pairs = __builtin_convertvector(bytes, IvecPairs);
    return (VecInt)(type == INTEGER_I8 ? pairs : pairs & 0xFF);
}

VEC_INLINE VecInt ivec_zip(const void *first, const void *second, IntegerType type) {
    IvecPairs pairs = {0};
    VEC_UNROLL
    for (int i = 0; i < VEC_LANES; i++) {
        pairs[2 * i] = ivec_element(first, type, i);
        pairs[2 * i + 1] = ivec_element(second, type, i);
    }
    return (VecInt)pairs;
}

VEC_INLINE VecInt ivec_dot_pairs(VecInt sum, VecInt a, VecInt b) {
#if defined(__SSE2__) && VEC_LANES == 4
    VecUint products = (VecUint)__builtin_ia32_pmaddwd128((IvecPairs)a, (IvecPairs)b);
#else
    VecInt low = ((VecInt)((VecUint)a << 16) >> 16) * ((VecInt)((VecUint)b << 16) >> 16);
    VecUint products = (VecUint)low + (VecUint)((a >> 16) * (b >> 16));
#endif
    return (VecInt)((VecUint)sum + products);
}

// The test back follows AVX-512 with VNNI.
#if defined(VEC_PORTABLE16)
#define IVEC_QUADS
VEC_INLINE VecInt ivec_dot_quads(VecInt sum, VecInt x, VecInt weights) {
    VecInt even = (VecInt)(((IvecPairs)(weights & 0xFF00FF) ^ 128) - 128);
    sum = ivec_dot_pairs(sum, x & 0xFF00FF, even);
    return ivec_dot_pairs(sum, x >> 8 & 0xFF00FF, (VecInt)((IvecPairs)weights >> 8));
}
#endif

VEC_INLINE VecInt ivec_min(VecInt a, VecInt b) {
    return vec_int_min(a, b);
}

VEC_INLINE VecInt ivec_max(VecInt a, VecInt b) {
    return vec_int_max(a, b);
}

VEC_INLINE VecInt ivec_high_product(VecInt x, VecInt multiplier) {
    VEC_UNROLL
    for (int i = 0; i < VEC_LANES; i++) {
        x[i] = fixed_high_product(x[i], multiplier[i]);
    }
    return x;
}

VEC_INLINE VecInt ivec_narrow(const VecInt x[4], VecInt zero) {
    typedef int8_t Quarter __attribute__((vector_size(VEC_LANES)));
    typedef int16_t Half __attribute__((vector_size(2 * VEC_LANES)));
    VecInt offset = vec_int_splat(((IvecPairs)zero)[0]), all;
    VEC_UNROLL
    for (int i = 0; i < 4; i++) {
        VecInt lanes = ivec_min(ivec_max(x[i], INT8_MIN - offset), INT8_MAX - offset) + offset;
        Quarter bytes = __builtin_convertvector(__builtin_convertvector(lanes, Half), Quarter);
        memcpy((char *)&all + i * sizeof bytes, &bytes, sizeof bytes);
    }
    return all;
}

VEC_INLINE VecInt ivec_clamp_bytes(VecInt x, VecInt low, VecInt high) {
    VecInt below = (VecInt)((IvecBytes)x < (IvecBytes)low);
    x = (x & ~below) | (low & below);
    VecInt above = (VecInt)((IvecBytes)x > (IvecBytes)high);
    return (x & ~above) | (high & above);
}

VEC_INLINE VecInt ivec_lookup(VecInt x, const uint8_t table[256]) {
    IvecUnsignedBytes bytes = (IvecUnsignedBytes)x;
    for (int i = 0; i < IVEC_BYTES; i++) {
        bytes[i] = table[bytes[i]];
    }
    return (VecInt)bytes;
}

VEC_END
