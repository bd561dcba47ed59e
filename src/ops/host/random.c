// Random numbers from the Philox generator, with TensorFlow's bits.
#include "ops/host/random.h"

#include "ops/host/host.h"

#include <math.h>

typedef struct Philox {
    uint64_t key, counter[2];
    uint32_t block[4];
    int used;
} Philox;

static void philox_skip(Philox *p, uint64_t blocks) {
    p->counter[1] += !CHECKED_ADD(p->counter[0], blocks, &p->counter[0]);
    p->used = 4;
}

static uint32_t philox_next(Philox *p) {
    if (p->used == 4) {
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
    return p->block[p->used++];
}

static uint64_t philox_wide(Philox *p) {
    uint64_t low = philox_next(p);
    return low | (uint64_t)philox_next(p) << 32;
}

// In [0, 1), with as many bits as the type's fraction.
static double uniform(Philox *p, DType dtype) {
    uint64_t bits = philox_next(p), range = (uint64_t)1 << (dtype == DT_F64   ? 52
                                                            : dtype == DT_F32 ? 23
                                                            : dtype == DT_F16 ? 10
                                                                              : 7);
    bits = dtype == DT_F64 ? bits << 32 | philox_next(p) : bits;
    return (double)(int64_t)(bits & (range - 1)) / (double)(int64_t)range;
}

static void normal_pair(Philox *p, DType dtype, double pair[2]) {
    dtype = dtype == DT_F64 ? DT_F64 : DT_F32;
    double radius = sqrt(-2 * log(fmax(uniform(p, dtype), 1e-7))),
           angle = 2 * M_PI * uniform(p, dtype);
    angle = dtype == DT_F32 ? (float)angle : angle;
    pair[0] = radius * sin(angle);
    pair[1] = radius * cos(angle);
}

enum { UNIFORM, NORMAL, TRUNCATED, RANGE, BITS };
static const char *const distributions[] = {"uniform", "normal", "truncated_normal",
                                            "range",   "bits",   NULL};

// random(key, counter, low, high, sizes...) {distribution, dtype}. Only "range" reads the bounds.
static Status infer_random(Inference *in) {
    host_match(in, "key:T[1] counter:T[2] minval:R[] maxval:R[]");
    DType dtype = op_dtype(in->op, "dtype", DT_F32);
    host_check(in->operands[0]->dtype == DT_U64, "key and counter must be uint64");
    host_check(op_choice(in->op, "distribution", distributions, UNIFORM) >= RANGE
                   ? dtype_is_integer(dtype)
                   : dtype_is_float(dtype),
               "this distribution does not give %s", dtype_name(dtype));
    host_set_result(in, 0, dtype, SCALAR_SHAPE);
    for (int i = 4; i < in->op->operand_count; i++) {
        host_check(!size_is_known(infer_size(in, i)) || infer_size(in, i) >= 0,
                   "a size is negative");
        shape_push(&in->results[0].shape, infer_size(in, i));
    }
    return OK;
}

static void draw_normal(Philox start, const Tensor *out, bool truncated) {
    size_t count = (size_t)tensor_count(out), group = out->dtype == DT_F64 ? 2 : 4;
    Philox p = start;
    for (size_t first = 0; first < count; first += group) {
        if (truncated) {
            p = start;
            philox_skip(&p, first * RANDOM_BLOCKS_PER_ELEMENT / 4);
        }
        for (size_t i = first; i < first + group && i < count;) {
            double pair[2];
            normal_pair(&p, out->dtype, pair);
            for (int j = 0; j < 2 && i < first + group && i < count; j++) {
                if (!truncated || fabs(pair[j]) < 2) {
                    element_set(out->dtype, out->data, i++, pair[j]);
                }
            }
        }
    }
}

static Status eval_random(Evaluation *e) {
    const uint64_t *counter = e->operands[1].data;
    Philox p = {*(const uint64_t *)e->operands[0].data, {counter[0], counter[1]}, .used = 4};
    const Tensor *out = &e->results[0];
    size_t count = (size_t)tensor_count(out);
    int distribution = op_choice(e->op, "distribution", distributions, UNIFORM);
    if (distribution == NORMAL || distribution == TRUNCATED) {
        draw_normal(p, out, distribution == TRUNCATED);
        return OK;
    }
    int64_t low = operand_int(e, 2), high = operand_int(e, 3);
    host_check(distribution != RANGE || low < high || count == 0, "minval must be below maxval");
    for (size_t i = 0; i < count; i++) {
        if (distribution == UNIFORM && out->dtype == DT_F32) {
            ((float *)out->data)[i] = (float)uniform(&p, DT_F32);
        } else if (distribution == UNIFORM) {
            element_set(out->dtype, out->data, i, uniform(&p, out->dtype));
        } else {
            uint64_t bits = dtype_size(out->dtype) == 8 ? philox_wide(&p) : philox_next(&p);
            element_set_int(
                out->dtype, out->data, i,
                (int64_t)(distribution == BITS
                              ? bits
                              : (uint64_t)low + bits % ((uint64_t)high - (uint64_t)low)));
        }
    }
    return OK;
}

static Status type_key_and_counter(Inference *in) {
    host_set_result(in, 0, DT_U64, SHAPE(1));
    host_set_result(in, 1, DT_U64, SHAPE(2));
    return OK;
}

// random_key(seed): the key and counter of a stateless op.
static Status infer_random_key(Inference *in) {
    host_match(in, "seed:I[2]");
    return type_key_and_counter(in);
}

static Status eval_random_key(Evaluation *e) {
    const int64_t *seed = operand_ints(e, 0);
    Philox p = {0x02461e293ec8f720u, {(uint64_t)seed[0], (uint64_t)seed[1]}, .used = 4};
    *(uint64_t *)e->results[0].data = philox_wide(&p);
    memcpy(e->results[1].data, (uint64_t[]){0, philox_wide(&p)}, 2 * sizeof(uint64_t));
    return OK;
}

static void *create_generator(Arena *arena, const void *original) {
    uint64_t *drawn = NEW(arena, uint64_t);
    *drawn = original ? *(const uint64_t *)original : 0;
    return drawn;
}

static const StateKind generator_kind = {"random generator", create_generator};

// random_reserve(count) {name, seed, seed2}: the key and counter for a stateful op's next draw.
static Status infer_random_reserve(Inference *in) {
    host_match(in, "count:i64[]");
    return type_key_and_counter(in);
}

static Status eval_random_reserve(Evaluation *e) {
    String name = op_string(e->op, "name", "");
    uint64_t *drawn = state_write(e->state, name, &generator_kind),
             seed = (uint64_t)op_int(e->op, "seed", 0),
             second = (uint64_t)op_int(e->op, "seed2", 0);
    *(uint64_t *)e->results[0].data = seed || second ? seed : hash_bytes(name.data, name.size, 0);
    memcpy(e->results[1].data, (uint64_t[]){*drawn, second}, 2 * sizeof(uint64_t));
    *drawn += (uint64_t)operand_int(e, 0) * RANDOM_BLOCKS_PER_ELEMENT;
    return OK;
}

const OpDef random_op = {.name = "rn.random",
                         .flags = OP_SIZED,
                         .operands = VARIADIC,
                         .min_operands = 4,
                         .results = 1,
                         .first_size = 4,
                         .infer = infer_random,
                         .eval = eval_random};
HOST_OP(random_key, 0, 1, 2);
HOST_OP(random_reserve, OP_WRITES_STATE, 1, 2);

const OpDef *const random_ops[] = {&random_key_op, &random_reserve_op, &random_op, NULL};
