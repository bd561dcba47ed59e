// Random numbers from the Philox generator, with TensorFlow's bits.
#include "kernels/host/params.h"
#include "kernels/kernel.h"
#include "kernels/map/functions.h"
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

// Word j of block i is words[j][i].
enum { PHILOX_RUN = 16 };
typedef struct PhiloxRun {
    uint32_t words[4][PHILOX_RUN];
} PhiloxRun;

// The next `count` blocks that lie `stride` apart.
VEC_INLINE void philox_blocks(Philox *p, uint64_t stride, PhiloxRun *run, int count) {
    uint32_t *a = run->words[0], *b = run->words[1], *c = run->words[2], *d = run->words[3];
    for (int i = 0; i < count; i++, philox_skip(p, stride)) {
        a[i] = (uint32_t)p->counter[0];
        b[i] = (uint32_t)(p->counter[0] >> 32);
        c[i] = (uint32_t)p->counter[1];
        d[i] = (uint32_t)(p->counter[1] >> 32);
    }
    uint32_t low_key = (uint32_t)p->key, high_key = (uint32_t)(p->key >> 32);
    for (int round = 0; round < 10; round++, low_key += 0x9e3779b9u, high_key += 0xbb67ae85u) {
        for (int i = 0; i < count; i++) {
            uint32_t first = a[i], second = c[i];
            a[i] = (uint32_t)((uint64_t)second * 0xcd9e8d57u >> 32) ^ b[i] ^ low_key;
            b[i] = second * 0xcd9e8d57u;
            c[i] = (uint32_t)((uint64_t)first * 0xd2511f53u >> 32) ^ d[i] ^ high_key;
            d[i] = first * 0xd2511f53u;
        }
    }
}

WIDE_LOOPS static void philox_run(Philox *p, uint64_t stride, PhiloxRun *restrict run) {
    philox_blocks(p, stride, run, PHILOX_RUN);
}

static void philox_refill(Philox *p) {
    PhiloxRun run;
    philox_blocks(p, 1, &run, 1);
    for (int j = 0; j < 4; j++) {
        p->block[j] = run.words[j][0];
    }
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

static void random_normal_pair(Philox *p, Number type, double pair[2]) {
    type = type == NUMBER_F64 ? type : NUMBER_F32;
    double radius = wide_sqrt(-2 * wide_log(wide_max(random_uniform(p, type), 1e-7)));
    double angle = 2 * WIDE_PI * random_uniform(p, type);
    WideTurn turn = wide_turn(type == NUMBER_F32 ? (float)angle : angle);
    pair[0] = radius * turn.sine;
    pair[1] = radius * turn.cosine;
}

VEC_INLINE Vec random_unit_floats(const uint32_t *words) {
    return (Vec)((vec_int_load((const int32_t *)words) & 0x7fffff) | 0x3f800000) - 1;
}

// Turns each block into four floats, in place: uniform ones, or two pairs of normal ones.
static void random_run_to_floats(PhiloxRun *run, bool is_normal) {
    for (int j = 0; j < 4; j += 2) {
        for (int i = 0; i < PHILOX_RUN; i += VEC_LANES) {
            Vec first = random_unit_floats(run->words[j] + i);
            Vec second = random_unit_floats(run->words[j + 1] + i);
            if (is_normal) {
                Vec radius = vec_sqrt(-2 * vec_log(vec_max_or_second(first, vec_splat(1e-7f))));
                VecUint quarters;
                Vec rest = vec_reduce_angle(2 * VEC_PI * second, &quarters);
                first = radius * vec_sine_after(rest, quarters);
                second = radius * vec_sine_after(rest, quarters + 1);
            }
            vec_int_store((int32_t *)run->words[j] + i, (VecInt)first);
            vec_int_store((int32_t *)run->words[j + 1] + i, (VecInt)second);
        }
    }
}

// Each four results have a stretch of blocks to themselves, and few need more than two.
static void random_truncated_floats(const RandomParams *r, Philox start, float *out) {
    Philox streams[2] = {start, start};
    philox_skip(&streams[1], 1);
    for (ptrdiff_t at = 0; at < r->count;) {
        PhiloxRun runs[2];
        for (int k = 0; k < 2; k++) {
            philox_run(&streams[k], RANDOM_BLOCKS_PER_ELEMENT, &runs[k]);
            random_run_to_floats(&runs[k], true);
        }
        for (int i = 0; i < PHILOX_RUN && at < r->count; i++, at += 4) {
            float kept[8];
            int count = 0;
            for (int j = 0; j < 8; j++) {
                memcpy(&kept[count], &runs[j / 4].words[j % 4][i], sizeof(float));
                count += __builtin_fabsf(kept[count]) < 2;
            }
            Philox further = start;
            philox_skip(&further, (uint64_t)at * RANDOM_BLOCKS_PER_ELEMENT / 4 + 2);
            while (count < 4) {
                double pair[2];
                random_normal_pair(&further, NUMBER_F32, pair);
                for (int j = 0; j < 2; j++) {
                    kept[count] = (float)pair[j];
                    count += __builtin_fabs(pair[j]) < 2;
                }
            }
            memcpy(out + at, kept, (r->count - at < 4 ? r->count - at : 4) * sizeof(float));
        }
    }
}

// Fills memory with `count` words of 32 bits: as they come, or as floats.
static void random_words(const RandomParams *r, Philox p, char *out, ptrdiff_t count) {
    for (ptrdiff_t at = 0; at < count; at += 4 * PHILOX_RUN) {
        PhiloxRun run;
        uint32_t words[4 * PHILOX_RUN];
        philox_run(&p, 1, &run);
        if (r->type == NUMBER_F32) {
            random_run_to_floats(&run, r->distribution == RANDOM_NORMAL);
        }
        for (int i = 0; i < PHILOX_RUN; i++) {
            for (int j = 0; j < 4; j++) {
                words[4 * i + j] = run.words[j][i];
            }
        }
        memcpy(out + 4 * at, words,
               count - at < 4 * PHILOX_RUN ? 4 * (size_t)(count - at) : sizeof words);
    }
}

// For the types other than float32, which all come out as doubles.
static void random_normal(const RandomParams *r, Philox start, double *out) {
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
                    out[i++] = pair[j];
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
    ptrdiff_t size = number_size(r->type);
    if (size >= 4) {
        random_words(r, p, buffers[4], r->count * (size / 4));
    }
    for (ptrdiff_t i = 0; (size < 4 || r->distribution == RANDOM_RANGE) && i < r->count; i++) {
        Wide bits = {.natural = size == 8   ? ((const uint64_t *)buffers[4])[i]
                                : size == 4 ? ((const uint32_t *)buffers[4])[i]
                                            : philox_next(&p)};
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
    if (r->type == NUMBER_F32 && r->distribution == RANDOM_TRUNCATED) {
        random_truncated_floats(r, p, call->buffers[4]);
    } else if (r->type == NUMBER_F32) {
        random_words(r, p, call->buffers[4], r->count);
    } else if (r->distribution != RANDOM_UNIFORM) {
        random_normal(r, p, call->buffers[4]);
    } else {
        for (ptrdiff_t i = 0; i < r->count; i++) {
            ((double *)call->buffers[4])[i] = random_uniform(&p, r->type);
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
