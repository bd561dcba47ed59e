// Random numbers from the Philox generator, with TensorFlow's bits.
#include "kernels/host/params.h"
#include "kernels/kernel.h"
#include "kernels/wide_math.h"

VEC_BEGIN

typedef struct Philox {
    uint64_t key, counter[2];
    uint32_t block[4];
    int used;
} Philox;

VEC_INLINE void philox_skip(Philox *p, uint64_t blocks) {
    p->counter[0] += blocks;
    p->counter[1] += p->counter[0] < blocks;
    p->used = 4;
}

static void philox_refill(Philox *p) {
    uint32_t a = (uint32_t)p->counter[0], b = (uint32_t)(p->counter[0] >> 32),
             c = (uint32_t)p->counter[1], d = (uint32_t)(p->counter[1] >> 32);
    uint32_t low_key = (uint32_t)p->key, high_key = (uint32_t)(p->key >> 32);
    for (int round = 0; round < 10; round++, low_key += 0x9e3779b9u, high_key += 0xbb67ae85u) {
        uint64_t first = (uint64_t)a * 0xd2511f53u, second = (uint64_t)c * 0xcd9e8d57u;
        a = (uint32_t)(second >> 32) ^ b ^ low_key;
        b = (uint32_t)second;
        c = (uint32_t)(first >> 32) ^ d ^ high_key;
        d = (uint32_t)first;
    }
    memcpy(p->block, (uint32_t[]){a, b, c, d}, sizeof p->block);
    philox_skip(p, 1);
    p->used = 0;
}

VEC_INLINE uint32_t philox_next(Philox *p) {
    if (p->used == 4) {
        philox_refill(p);
    }
    return p->block[p->used++];
}

static uint64_t philox_wide(Philox *p) {
    uint64_t low = philox_next(p);
    return low | (uint64_t)philox_next(p) << 32;
}

// In [0, 1), with as many bits as the type's fraction.
VEC_INLINE double random_uniform(Philox *p, Number type) {
    int width = type == NUMBER_F64 ? 52 : type == NUMBER_F32 ? 23 : type == NUMBER_F16 ? 10 : 7;
    uint64_t bits = philox_next(p);
    bits = type == NUMBER_F64 ? bits << 32 | philox_next(p) : bits;
    return (double)(int64_t)(bits & (((uint64_t)1 << width) - 1)) * wide_power_of_two(-width);
}

VEC_INLINE void random_store(Number type, void *out, ptrdiff_t at, double value) {
    wide_set(type == NUMBER_F32 ? type : NUMBER_F64, out, at, (Wide){.real = value});
}

static void random_normal_pair(Philox *p, Number type, double pair[2]) {
    type = type == NUMBER_F64 ? type : NUMBER_F32;
    double radius = wide_sqrt(-2 * wide_log(wide_max(random_uniform(p, type), 1e-7)));
    double angle = 2 * WIDE_PI * random_uniform(p, type);
    WideTurn turn = wide_turn(type == NUMBER_F32 ? (float)angle : angle);
    pair[0] = radius * turn.sine;
    pair[1] = radius * turn.cosine;
}

static void random_normal(const RandomParams *r, Philox start, void *out) {
    bool truncated = r->distribution == RANDOM_TRUNCATED;
    ptrdiff_t group = r->type == NUMBER_F64 ? 2 : 4;
    Philox p = start;
    for (ptrdiff_t first = 0; first < r->count; first += group) {
        if (truncated) {
            p = start;
            philox_skip(&p, (uint64_t)first * RANDOM_BLOCKS_PER_ELEMENT / 4);
        }
        for (ptrdiff_t i = first; i < first + group && i < r->count;) {
            double pair[2];
            random_normal_pair(&p, r->type, pair);
            for (int j = 0; j < 2 && i < first + group && i < r->count; j++) {
                if (!truncated || __builtin_fabs(pair[j]) < 2) {
                    random_store(r->type, out, i++, pair[j]);
                }
            }
        }
    }
}

static KernelFault random_integers(const RandomParams *r, Philox p, void *const *buffers) {
    Wide low = wide_get(r->bound_type, buffers[2], 0),
         high = wide_get(r->bound_type, buffers[3], 0);
    if (r->distribution == RANDOM_RANGE && low.integer >= high.integer && r->count) {
        return KERNEL_ASSERTION;
    }
    for (ptrdiff_t i = 0; i < r->count; i++) {
        Wide bits = {.natural = number_size(r->type) == 8 ? philox_wide(&p) : philox_next(&p)};
        if (r->distribution == RANDOM_RANGE) {
            bits.natural = low.natural + bits.natural % (high.natural - low.natural);
        }
        wide_set(r->type, buffers[4], i, bits);
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(random) {
    const RandomParams *r = call->params;
    const uint64_t *counter = call->buffers[1];
    Philox p = {*(const uint64_t *)call->buffers[0], {counter[0], counter[1]}, .used = 4};
    if (r->distribution >= RANDOM_RANGE) {
        return random_integers(r, p, call->buffers);
    }
    if (r->distribution != RANDOM_UNIFORM) {
        random_normal(r, p, call->buffers[4]);
    } else if (r->type == NUMBER_F32) {
        for (ptrdiff_t i = 0; i < r->count; i++) {
            ((float *)call->buffers[4])[i] = (float)random_uniform(&p, NUMBER_F32);
        }
    } else {
        for (ptrdiff_t i = 0; i < r->count; i++) {
            random_store(r->type, call->buffers[4], i, random_uniform(&p, r->type));
        }
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(random_key) {
    const RandomParams *r = call->params;
    Philox p = {0x02461e293ec8f720u,
                {wide_get(r->bound_type, call->buffers[0], 0).natural,
                 wide_get(r->bound_type, call->buffers[0], 1).natural},
                .used = 4};
    uint64_t *key = call->buffers[1], *counter = call->buffers[2];
    *key = philox_wide(&p);
    counter[0] = 0;
    counter[1] = philox_wide(&p);
    return KERNEL_OK;
}

VEC_END
