// Random numbers. Every op is a key and a counter, from its seeds or its state, then one draw.
#include "kernels/host/params.h"
#include "lower/resource.h"
#include "lower/tf/host.h"

#include <math.h>

// A row's variant is a distribution, plus where the key comes from if not from state.
enum { UNIFORM, NORMAL, TRUNCATED, RANGE, BITS, DISTRIBUTION = 7, SEEDED = 8, KEYED = 16 };

static Values reserve(Builder *b, const Op *op, Dims dims) {
    const char *name = arena_printf(b->arena, "random generator of %s", op_label(op));
    int64_t copy = op_int(op, "rn.generator", 0); // from the `inline` pass
    name = copy ? arena_printf(b->arena, "%s, copy %lld", name, (long long)copy) : name;
    return build_op(b, &random_reserve_op, VALUES(build_dims_product(b, dims, 0, dims.rank)),
                    tf_attrs_with(b, op->attrs, "name", attr_text(b->arena, name)), 2);
}

static Values scramble(Builder *b, Value *seed) {
    return build_op(b, &random_key_op, VALUES(seed), NO_ATTRS, 2);
}

static Value *draw(Builder *b, Values key, int distribution, DType dtype, Dims dims, Value *low,
                   Value *high) {
    static const char *const names[] = {"uniform", "normal", "truncated_normal", "range", "bits"};
    Value *zero = build_size(b, 0),
          *operands[4 + MAX_RANK] = {key.at[0], key.at[1], low ? low : zero, high ? high : zero};
    memcpy(operands + 4, dims.at, (size_t)dims.rank * sizeof *operands);
    return build_value(b, &random_op, (Values){operands, 4 + (size_t)dims.rank},
                       ATTRS({"distribution", attr_text(b->arena, names[distribution])},
                             {"dtype", attr_dtype(b->arena, dtype)}));
}

enum { PHILOX = 1, AUTO_SELECT = 3 };

static void require_philox(Builder *b, Value *algorithm) {
    tf_check(b, build_or(b, tf_is(b, algorithm, PHILOX), tf_is(b, algorithm, AUTO_SELECT)),
             "only the Philox algorithm is supported");
}

static Value *lower_random(Builder *b, const Op *op) {
    int variant = lowering_variant(op), distribution = variant & DISTRIBUTION;
    Dims dims = build_unpack_dims(b, tf_operand_of_rank(b, op, 0, 1));
    Value *given[2];
    Values key = {given, 2};
    if (variant & KEYED) {
        require_philox(b, op_operand(op, 3));
        given[0] = op_operand(op, 1);
        given[1] = build_slice_axis(b, op_operand(op, 2), 0, build_size(b, 0), build_size(b, 2));
    } else {
        key = variant & SEEDED ? scramble(b, op_operand(op, 1)) : reserve(b, op, dims);
    }
    if (distribution != RANGE) {
        return draw(b, key, distribution,
                    tf_result_dtype(op, "dtype", 0, distribution == BITS ? DT_U64 : DT_F32), dims,
                    NULL, NULL);
    }
    Value *low = op_operand(op, op->operand_count - 2);
    return draw(b, key, RANGE, value_dtype(low), dims, low, op_operand(op, op->operand_count - 1));
}

static Value *lower_algorithm(Builder *b, const Op *op) {
    (void)op;
    return build_scalar(b, DT_I32, PHILOX);
}

static void lower_key_counter(Builder *b, const Op *op, Value **results) {
    Values key = scramble(b, op_operand(op, 0));
    tf_set_results(op, results, VALUES(key.at[0], key.at[1], lower_algorithm(b, op)));
}

// Each sample is the place of a uniform number in its row's cumulative weights.
static Value *lower_multinomial(Builder *b, const Op *op) {
    Value *logits = build_cast(b, tf_operand_of_rank(b, op, 0, 2), DT_F64);
    Dims dims = DIMS(build_dim(b, logits, 0), tf_size_operand(b, op, 1));
    tf_check(b, tf_is_above(b, build_dim(b, logits, 1), 0), "there must be at least one class");
    logits = build_select(b, tf_is_below(b, build_unary(b, SCALAR_ABS, logits), INFINITY), logits,
                          build_scalar(b, DT_F64, -INFINITY));
    Value *weights = build_unary(
        b, SCALAR_EXP, build_sub(b, logits, build_reduce(b, REDUCE_MAX, logits, 2, true)));
    Value *sums = build_cumulate(b, REDUCE_SUM, weights, 1, false, false);
    Value *uniform =
        draw(b, op->operand_count > 2 ? scramble(b, op_operand(op, 2)) : reserve(b, op, dims),
             UNIFORM, DT_F64, dims, NULL, NULL);
    Value *targets = build_mul(b, uniform, build_reduce(b, REDUCE_MAX, sums, 2, true));
    return build_value(
        b, &search_sorted_op, VALUES(sums, targets),
        ATTRS({"upper", attr_bool(true)},
              {"out_type", attr_dtype(b->arena, tf_result_dtype(op, "output_dtype", 0, DT_I64))}));
}

static Value *lower_shuffle(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    if (value_rank(x) == 0) {
        return x;
    }
    Dims rows = DIMS(build_dim(b, x, 0));
    return build_gather(
        b, x,
        build_top_k(b, draw(b, reserve(b, op, rows), UNIFORM, DT_F64, rows, NULL, NULL), rows.at[0])
            .at[1],
        0, 0);
}

// A tf.random.Generator's variable holds a counter of 128 bits, then a key.
static Value *lower_read_and_skip(Builder *b, const Op *op) {
    require_philox(b, op_operand(op, 1));
    Value *state = build_resource_read(b, op_operand(op, 0));
    tf_check_dims(b, state, DIMS(build_size(b, 3)),
                  "the state of a generator must have 3 elements");
    Value *words = build_cast(b, state, DT_U64), *low = tf_take(b, words, 0, 0);
    Value *moved = build_add(
        b, low, tf_times(b, build_cast(b, op_operand(op, 2), DT_U64), RANDOM_BLOCKS_PER_ELEMENT));
    Value *high =
        build_add(b, tf_take(b, words, 0, 1), build_cast(b, build_less(b, moved, low), DT_U64));
    build_resource_write(b, op_operand(op, 0),
                         build_cast(b,
                                    build_stack(b, VALUES(moved, high, tf_take(b, words, 0, 2)), 0),
                                    value_dtype(state)));
    return state;
}

const Lowering random_lowerings[] = {
    {"tf.Multinomial", lower_multinomial},
    {"tf.RandomShuffle", lower_shuffle},
    {"tf.RandomStandardNormal", lower_random, .variant = NORMAL},
    {"tf.RandomUniform", lower_random, .variant = UNIFORM},
    {"tf.RandomUniformInt", lower_random, .variant = RANGE},
    {"tf.RngReadAndSkip", lower_read_and_skip},
    {"tf.StatelessMultinomial", lower_multinomial},
    {"tf.StatelessRandomGetAlg", lower_algorithm},
    {"tf.StatelessRandomGetKeyCounter", .many = lower_key_counter},
    {"tf.StatelessRandomGetKeyCounterAlg", .many = lower_key_counter},
    {"tf.StatelessRandomNormal", lower_random, .variant = SEEDED | NORMAL},
    {"tf.StatelessRandomNormalV2", lower_random, .variant = KEYED | NORMAL},
    {"tf.StatelessRandomUniform", lower_random, .variant = SEEDED | UNIFORM},
    {"tf.StatelessRandomUniformFullInt", lower_random, .variant = SEEDED | BITS},
    {"tf.StatelessRandomUniformFullIntV2", lower_random, .variant = KEYED | BITS},
    {"tf.StatelessRandomUniformInt", lower_random, .variant = SEEDED | RANGE},
    {"tf.StatelessRandomUniformIntV2", lower_random, .variant = KEYED | RANGE},
    {"tf.StatelessRandomUniformV2", lower_random, .variant = KEYED | UNIFORM},
    {"tf.StatelessTruncatedNormal", lower_random, .variant = SEEDED | TRUNCATED},
    {"tf.StatelessTruncatedNormalV2", lower_random, .variant = KEYED | TRUNCATED},
    {"tf.TruncatedNormal", lower_random, .variant = TRUNCATED},
    {0},
};
