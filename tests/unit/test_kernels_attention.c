// Fused attention against `eval` of the ops that it replaces.
#include "ops/attention/attention.h"
#include "support/kernel_use.h"
#include "support/trial.h"

#include <math.h>

// [2, heads, rows, columns], or that with its matrices transposed; often with heads side by side.
static Value *heads_input(Trial *trial, int64_t heads, int64_t rows, int64_t columns,
                          bool transposed) {
    Value *x = trial->seed % 2
                   ? build_move_axis(
                         trial->b, trial_input(trial, DT_F32, SHAPE(2, rows, heads, columns)), 2, 1)
                   : trial_scatter_memory(
                         trial, trial_input(trial, DT_F32, SHAPE(2, heads, rows, columns)));
    return transposed ? build_move_axis(trial->b, x, -1, -2) : x;
}

// A bias whose masked places are scattered, causal, or padding at the end of the keys and queries.
static Tensor random_bias(Trial *trial, int64_t queries, int64_t keys) {
    Tensor mask = trial_tensor(
        trial, DT_F32,
        SHAPE(SEEDED_PICK(trial->random, 1, 2), 1, SEEDED_PICK(trial->random, 1, queries), keys));
    int64_t form = seeded_int(trial->random, 0, 3), length = seeded_int(trial->random, 0, keys);
    float low = SEEDED_PICK(trial->random, 0, 1) ? -1e9f : -INFINITY;
    for (int64_t i = 0; i < tensor_count(&mask); i++) {
        float *element = (float *)mask.data + i;
        int64_t query = i / keys % mask.shape.dims[2], key = i % keys;
        bool is_masked = form == 0   ? *element > 0.6f
                         : form == 1 ? key > query
                                     : key >= length || (form == 3 && query >= length);
        *element = is_masked ? low : *element;
    }
    return mask;
}

static Value *bias_input(Trial *trial, int64_t queries, int64_t keys) {
    return trial_feed(trial, random_bias(trial, queries, keys));
}

static Value *mask_input(Trial *trial, int64_t queries, int64_t keys) {
    Value *bias = bias_input(trial, queries, keys);
    return trial_scatter_memory(
        trial, build_binary(trial->b, SCALAR_LESS, build_scalar_like(trial->b, bias, -100), bias));
}

static void try_attention(Trial *trial) {
    Seeded *random = trial->random;
    Builder *b = trial->b;
    int64_t queries = SEEDED_PICK(random, 1, 2, 5, 16, 37),
            keys = SEEDED_PICK(random, 2, 3, 8, 13, 34);
    int64_t depth = SEEDED_PICK(random, 1, 7, 16, 35),
            width = SEEDED_PICK(random, 1, 5, 14, 16, 245);
    int64_t key_heads = SEEDED_PICK(random, 1, 3, 3), forms = seeded_int(random, 0, 31);
    Value *q = heads_input(trial, 3, queries, depth, forms & 1);
    Value *k = heads_input(trial, key_heads, keys, depth, forms & 2);
    Value *v = heads_input(trial, key_heads, keys, width, forms & 4);
    Value *scores =
        forms & 8 ? build_move_axis(b, build_dot(b, k, q, NULL, forms & 2, !(forms & 1)), -1, -2)
                  : build_dot(b, q, k, build_scalar_like(b, q, 1e-9), forms & 1, !(forms & 2));
    scores = build_binary(b, SEEDED_PICK(random, SCALAR_MUL, SCALAR_DIV), scores,
                          build_scalar_like(b, q, 1.7));
    if (seeded_int(random, 0, 1)) {
        scores = build_add(b, bias_input(trial, queries, keys), scores);
    }
    if (trial->seed % 5 == 0) {
        scores = build_add(b, scores, build_scalar_like(b, q, 1e-9));
    }
    // A mild fill leaves the masked keys some weight.
    static const double fills[] = {-1e9, -2e38, -INFINITY, -2};
    Value *fill = build_scalar_like(b, q, fills[seeded_int(random, 0, 3)]);
    Value *mask = mask_input(trial, queries, keys);
    int64_t masking = seeded_int(random, 0, 4);
    scores = masking < 2    ? build_select(b, mask, scores, fill)
             : masking == 2 ? build_select(b, mask, fill, scores)
                            : scores;
    Value *weights = build_softmax(b, scores, false);
    weights = masking == 1 ? build_select(b, mask, weights, build_scalar_like(b, q, 0)) : weights;
    Value *result = forms & 16 ? build_dot(b, v, weights, NULL, !(forms & 4), true)
                               : build_dot(b, weights, v, NULL, false, forms & 4);
    trial->passes = (const char *const[]){"fuse-attention", NULL};
    trial_check(trial, VALUES(result));
    FOR_EACH_OP (op, b->block) {
        assert_true(op_code(op) != OP_SOFTMAX && op_code(op) != OP_DOT);
    }
}

static void test_attention(void **state) {
    (void)state;
    trial_repeat(300, try_attention);
}

static void try_own_eval(Trial *trial) {
    Value *q = heads_input(trial, 3, 9, 4, false), *k = heads_input(trial, 1, 6, 4, false);
    Value *v = heads_input(trial, 3, 6, 5, false);
    Scores scores = {q,
                     k,
                     trial->seed % 3 ? bias_input(trial, 9, 6) : NULL,
                     trial->seed % 4 ? mask_input(trial, 9, 6) : NULL,
                     0.5,
                     -3,
                     trial->seed % 2};
    trial_check(trial, VALUES(build_attention(trial->b, &scores, v)));
}

// A masked key still counts if it is huge or not finite, or if its value is not finite.
static void try_wild_masked_key(Trial *trial) {
    enum { QUERIES = 40, KEYS = 40, DEPTH = 4 };
    static const float wild[] = {NAN, INFINITY, 1e9f};
    Tensor parts[2], bias = trial_tensor(trial, DT_F32, SHAPE(KEYS));
    for (int i = 0; i < 2; i++) {
        parts[i] = trial_tensor(trial, DT_F32, SHAPE(KEYS, DEPTH));
    }
    ((float *)parts[trial->seed % 2].data)[KEYS * DEPTH - 1] = wild[trial->seed % 3];
    for (int key = KEYS / 2; key < KEYS; key++) {
        ((float *)bias.data)[key] = -10000;
    }
    Scores scores = {trial_input(trial, DT_F32, SHAPE(QUERIES, DEPTH)), trial_feed(trial, parts[0]),
                     trial_feed(trial, bias), .scale = 1};
    trial_check(trial, VALUES(build_attention(trial->b, &scores, trial_feed(trial, parts[1]))));
}

static void test_wild_masked_key(void **state) {
    (void)state;
    trial_repeat(6, try_wild_masked_key);
}

static void test_own_eval(void **state) {
    (void)state;
    trial_repeat(12, try_own_eval);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_attention),
        cmocka_unit_test(test_own_eval),
        cmocka_unit_test(test_wild_masked_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) || kernels_were_missed("kernels/attention/");
}
