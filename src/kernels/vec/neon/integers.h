// ivec.h for NEON. Quads need the dot product extension.
#pragma once

VEC_BEGIN

VEC_INLINE int16x8_t ivec_pairs_of(uint8x8_t bytes, IntegerType type) {
    return type == INTEGER_I8 ? vmovl_s8((int8x8_t)bytes) : (int16x8_t)vmovl_u8(bytes);
}

VEC_INLINE uint8x8_t ivec_four_bytes(const void *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (uint8x8_t)vdup_n_u32(word);
}

VEC_INLINE VecInt ivec_widen(const void *from, IntegerType type) {
    if (type == INTEGER_I16) {
        return (VecInt)vmovl_s16(vld1_s16(from));
    }
    return (VecInt)vmovl_s16(vget_low_s16(ivec_pairs_of(ivec_four_bytes(from), type)));
}

VEC_INLINE VecInt ivec_widen_pairs(const void *from, IntegerType type) {
    return (VecInt)ivec_pairs_of(vld1_u8(from), type);
}

VEC_INLINE VecInt ivec_zip(const void *first, const void *second, IntegerType type) {
    if (type == INTEGER_I16) {
        return (VecInt)vsliq_n_s32(vmovl_s16(vld1_s16(first)), vmovl_s16(vld1_s16(second)), 16);
    }
    return (VecInt)ivec_pairs_of(vzip1_u8(ivec_four_bytes(first), ivec_four_bytes(second)), type);
}

// The even and odd halves of a vector are taken once for all the products that use it.
VEC_INLINE VecInt ivec_dot_pairs(VecInt sum, VecInt a, VecInt b) {
    int32x4_t even = vmlal_s16((int32x4_t)sum, vmovn_s32((int32x4_t)a), vmovn_s32((int32x4_t)b));
    return (VecInt)vmlal_s16(even, vshrn_n_s32((int32x4_t)a, 16), vshrn_n_s32((int32x4_t)b, 16));
}

// SDOT, by its encoding: then no compiler or assembler needs to be told of the extension.
#define IVEC_QUADS
VEC_INLINE VecInt ivec_dot_quads(VecInt sum, VecInt x, VecInt weights) {
    __asm__(
        ".irp "
        "n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lrunnel_v\\n, \\n\n"
        ".endr\n"
        ".inst 0x4e809400 | .Lrunnel_%0 | .Lrunnel_%1 << 5 | .Lrunnel_%2 << 16"
        : "+w"(sum)
        : "w"(x), "w"(weights));
    return sum;
}

VEC_INLINE VecInt ivec_min(VecInt a, VecInt b) {
    return (VecInt)vminq_s32((int32x4_t)a, (int32x4_t)b);
}

VEC_INLINE VecInt ivec_max(VecInt a, VecInt b) {
    return (VecInt)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

VEC_INLINE VecInt ivec_high_product(VecInt x, VecInt multiplier) {
    return (VecInt)vqrdmulhq_s32((int32x4_t)x, (int32x4_t)multiplier);
}

VEC_INLINE VecInt ivec_narrow(const VecInt x[4], VecInt zero) {
    int16x8_t low = vqmovn_high_s32(vqmovn_s32((int32x4_t)x[0]), (int32x4_t)x[1]);
    int16x8_t high = vqmovn_high_s32(vqmovn_s32((int32x4_t)x[2]), (int32x4_t)x[3]);
    return (VecInt)vqmovn_high_s16(vqmovn_s16(vqaddq_s16(low, (int16x8_t)zero)),
                                   vqaddq_s16(high, (int16x8_t)zero));
}

VEC_INLINE VecInt ivec_clamp_bytes(VecInt x, VecInt low, VecInt high) {
    return (VecInt)vminq_s8(vmaxq_s8((int8x16_t)x, (int8x16_t)low), (int8x16_t)high);
}

VEC_INLINE VecInt ivec_lookup(VecInt x, const uint8_t table[256]) {
    uint8x16_t found = vqtbl4q_u8(vld1q_u8_x4(table), (uint8x16_t)x);
    VEC_UNROLL
    for (int start = 64; start < 256; start += 64) {
        found = vqtbx4q_u8(found, vld1q_u8_x4(table + start),
                           vsubq_u8((uint8x16_t)x, vdupq_n_u8((uint8_t)start)));
    }
    return (VecInt)found;
}

VEC_END
