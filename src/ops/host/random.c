// Random numbers, and the keys and counters that they are drawn from.
#include "ops/host/host_kernels.h"
#include "ops/movement/movement.h"

static const char *const distributions[] = {"uniform", "normal", "truncated_normal",
                                            "range",   "bits",   NULL};

// random(key, counter, low, high, sizes...) {distribution, dtype}. Only "range" reads the bounds.
static Status infer_random(Inference *in) {
    host_match(in, "key:T[1] counter:T[2] minval:R[] maxval:R[]");
    DType dtype = op_dtype(in->op, "dtype", DT_F32);
    host_check(in->operands[0]->dtype == DT_U64, "key and counter must be uint64");
    host_check(op_choice(in->op, "distribution", distributions, RANDOM_UNIFORM) >= RANDOM_RANGE
                   ? dtype_is_integer(dtype)
                   : dtype_is_float(dtype),
               "this distribution does not give %s", dtype_name(dtype));
    in->results[0].dtype = dtype;
    return infer_sizes(in, 4, in->op->operand_count - 4, &in->results[0].shape);
}

static RandomParams random_params(const Op *op, DType dtype, const Shape *shape, DType bounds) {
    return (RandomParams){op_choice(op, "distribution", distributions, RANDOM_UNIFORM),
                          (int32_t)shape_count(shape), dtype, bounds};
}

static Status eval_random(Evaluation *e) {
    const Tensor *out = &e->results[0];
    RandomParams params = random_params(e->op, out->dtype, &out->shape, DT_I64);
    int64_t low = operand_int(e, 2), high = operand_int(e, 3);
    double *wide = dtype_is_number(out->dtype) ? NULL : host_scratch(e, params.count, sizeof *wide);
    void *buffers[] = {e->operands[0].data, e->operands[1].data, &low, &high,
                       wide ? wide : out->data};
    host_check(!host_run(e, (StepSpec){KERNEL_random, STEP_PARAMS(params)}, buffers),
               "minval must be below maxval");
    for (int32_t i = 0; wide && i < params.count; i++) {
        element_set(out->dtype, out->data, (size_t)i, wide[i]);
    }
    return OK;
}

static bool bind_random(Binder *binder) {
    const Type *out = binder->types->results;
    RandomParams params =
        random_params(binder->op, out->dtype, &out->shape, binder->types->operands[2]->dtype);
    StepSpec spec = {KERNEL_random, STEP_PARAMS(params), .cycles = 8.0 * params.count};
    bool reads_bounds = params.distribution >= RANDOM_RANGE;
    return dtype_is_number(out->dtype) &&
           (!reads_bounds || dtype_is_integer(binder->types->operands[2]->dtype)) &&
           (params.distribution == RANDOM_RANGE ? host_bind : host_bind_always)(binder, spec);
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
    RandomParams params = {.bound_type = e->operands[0].dtype};
    host_run(e, (StepSpec){KERNEL_random_key, STEP_PARAMS(params)},
             (void *[]){e->operands[0].data, e->results[0].data, e->results[1].data});
    return OK;
}

static bool bind_random_key(Binder *binder) {
    RandomParams params = {.bound_type = binder->types->operands[0]->dtype};
    return host_bind(binder, (StepSpec){KERNEL_random_key, STEP_PARAMS(params)});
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

uint64_t random_op_key(const Op *reserve) {
    String name = op_string(reserve, "name", "");
    uint64_t seed = (uint64_t)op_int(reserve, "seed", 0);
    return seed || op_int(reserve, "seed2", 0) ? seed : hash_bytes(name.data, name.size, 0);
}

static Status eval_random_reserve(Evaluation *e) {
    uint64_t *drawn = state_write(e->state, op_string(e->op, "name", ""), &generator_kind),
             second = (uint64_t)op_int(e->op, "seed2", 0);
    *(uint64_t *)e->results[0].data = random_op_key(e->op);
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
                         .eval = eval_random,
                         .bind = bind_random};
KERNEL_OP(random_key, 1, 2);
HOST_OP(random_reserve, OP_WRITES_STATE, 1, 2);

const OpDef *const random_ops[] = {&random_key_op, &random_reserve_op, &random_op, NULL};
