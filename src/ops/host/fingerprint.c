// FarmHash, SipHash and MurmurHash, from their published definitions.
#include "ops/host/fingerprint.h"

#include <endian.h>

static const uint64_t FARM_0 = 0xc3a5c85c97cb3127u, FARM_1 = 0xb492b66fbe98f273u,
                      FARM_2 = 0x9ae16a3b2f90404fu;
static const uint64_t MURMUR = 0xc6a4a7935bd1e995u;

static uint64_t load64(const char *at) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    return le64toh(word);
}

static uint64_t load32(const char *at) {
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return le32toh(word);
}

// The bytes after the last whole word.
static uint64_t load_tail(String bytes) {
    uint64_t word = 0;
    for (size_t i = bytes.size & ~(size_t)7; i < bytes.size; i++) {
        word |= (uint64_t)(uint8_t)bytes.data[i] << (8 * (i & 7));
    }
    return word;
}

static uint64_t rotate_right(uint64_t word, int bits) {
    return word >> bits | word << (64 - bits);
}

static uint64_t shift_mix(uint64_t word) {
    return word ^ (word >> 47);
}

static uint64_t farm_pair(uint64_t u, uint64_t v, uint64_t factor) {
    return shift_mix((v ^ shift_mix((u ^ v) * factor)) * factor) * factor;
}

static uint64_t farm_up_to_16(const char *s, size_t size) {
    uint64_t factor = FARM_2 + size * 2;
    if (size >= 8) {
        uint64_t a = load64(s) + FARM_2, b = load64(s + size - 8);
        return farm_pair(rotate_right(b, 37) * factor + a, (rotate_right(a, 25) + b) * factor,
                         factor);
    }
    if (size >= 4) {
        return farm_pair(size + (load32(s) << 3), load32(s + size - 4), factor);
    }
    if (size == 0) {
        return FARM_2;
    }
    uint64_t y = (uint8_t)s[0] + ((uint64_t)(uint8_t)s[size / 2] << 8);
    uint64_t z = size + ((uint64_t)(uint8_t)s[size - 1] << 2);
    return shift_mix(y * FARM_2 ^ z * FARM_0) * FARM_2;
}

static uint64_t farm_up_to_64(const char *s, size_t size) {
    uint64_t factor = FARM_2 + size * 2;
    uint64_t a = load64(s) * (size <= 32 ? FARM_1 : FARM_2), b = load64(s + 8);
    uint64_t c = load64(s + size - 8) * factor, d = load64(s + size - 16) * FARM_2;
    uint64_t y = rotate_right(a + b, 43) + rotate_right(c, 30) + d;
    uint64_t z = farm_pair(y, a + rotate_right(b + FARM_2, 18) + c, factor);
    if (size <= 32) {
        return z;
    }
    uint64_t e = load64(s + 16) * factor, f = load64(s + 24);
    uint64_t g = (y + load64(s + size - 32)) * factor, h = (z + load64(s + size - 24)) * factor;
    return farm_pair(rotate_right(e + f, 43) + rotate_right(g, 30) + h,
                     e + rotate_right(f + a, 18) + g, factor);
}

typedef struct FarmState {
    uint64_t x, y, z, v[2], w[2];
} FarmState;

static void farm_half_block(const char *s, uint64_t a, uint64_t b, uint64_t out[2]) {
    uint64_t last = load64(s + 24);
    a += load64(s);
    b = rotate_right(b + a + last, 21);
    uint64_t sum = a + load64(s + 8) + load64(s + 16);
    out[0] = sum + last;
    out[1] = b + rotate_right(sum, 44) + a;
}

static void farm_block(FarmState *f, const char *s, uint64_t factor, uint64_t weight) {
    uint64_t x = rotate_right(f->x + f->y + f->v[0] + load64(s + 8), 37) * factor;
    x ^= f->w[1] * weight;
    f->y = rotate_right(f->y + f->v[1] + load64(s + 48), 42) * factor;
    f->y += f->v[0] * weight + load64(s + 40);
    uint64_t z = rotate_right(f->z + f->w[0], 33) * factor;
    farm_half_block(s, f->v[1] * factor, x + f->w[0], f->v);
    farm_half_block(s + 32, z + f->w[1], f->y + load64(s + 16), f->w);
    f->x = z;
    f->z = x;
}

uint64_t fingerprint64(String bytes) {
    const char *s = bytes.data;
    size_t size = bytes.size;
    if (size <= 64) {
        return size <= 16 ? farm_up_to_16(s, size) : farm_up_to_64(s, size);
    }
    const uint64_t seed = 81;
    FarmState f = {.x = seed * FARM_2 + load64(s), .y = seed * FARM_1 + 113};
    f.z = shift_mix(f.y * FARM_2 + 113) * FARM_2;
    for (size_t at = 0; at + 64 < size; at += 64) {
        farm_block(&f, s + at, FARM_1, 1);
    }
    uint64_t factor = FARM_1 + ((f.z & 0xff) << 1);
    f.w[0] += (size - 1) & 63;
    f.v[0] += f.w[0];
    f.w[0] += f.v[0];
    farm_block(&f, s + size - 64, factor, 9);
    return farm_pair(farm_pair(f.v[0], f.w[0], factor) + shift_mix(f.y) * FARM_0 + f.z,
                     farm_pair(f.v[1], f.w[1], factor) + f.x, factor);
}

uint64_t fingerprint_chain(uint64_t first, uint64_t second) {
    uint64_t hash = (first ^ MURMUR ^ (shift_mix(second * MURMUR) * MURMUR)) * MURMUR;
    return shift_mix(shift_mix(hash) * MURMUR);
}

static void sip_rounds(uint64_t v[4], int rounds) {
    for (int i = 0; i < rounds; i++) {
        v[0] += v[1];
        v[2] += v[3];
        v[1] = rotate_right(v[1], 51) ^ v[0];
        v[3] = rotate_right(v[3], 48) ^ v[2];
        v[0] = rotate_right(v[0], 32) + v[3];
        v[2] += v[1];
        v[1] = rotate_right(v[1], 47) ^ v[2];
        v[3] = rotate_right(v[3], 43) ^ v[0];
        v[2] = rotate_right(v[2], 32);
    }
}

uint64_t siphash(const uint64_t key[2], String bytes) {
    uint64_t v[4] = {key[0] ^ 0x736f6d6570736575u, key[1] ^ 0x646f72616e646f6du,
                     key[0] ^ 0x6c7967656e657261u, key[1] ^ 0x7465646279746573u};
    for (size_t at = 0; at <= bytes.size; at += 8) {
        uint64_t word = at + 8 <= bytes.size ? load64(bytes.data + at)
                                             : load_tail(bytes) | (uint64_t)bytes.size << 56;
        v[3] ^= word;
        sip_rounds(v, 2);
        v[0] ^= word;
    }
    v[2] ^= 0xff;
    sip_rounds(v, 4);
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

uint64_t murmur64(String bytes) {
    uint64_t hash = 0xdecafcaffeu ^ (bytes.size * MURMUR);
    for (size_t at = 0; at + 8 <= bytes.size; at += 8) {
        hash = (hash ^ (shift_mix(load64(bytes.data + at) * MURMUR) * MURMUR)) * MURMUR;
    }
    if (bytes.size % 8) {
        hash = (hash ^ load_tail(bytes)) * MURMUR;
    }
    return shift_mix(shift_mix(hash) * MURMUR);
}
