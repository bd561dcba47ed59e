// Fused attention against `eval` of the ops that it replaces.
#include "ops/attention/attention.h"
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

static Value *mask_input(Trial *trial, int64_t queries, int64_t keys) {
    Tensor mask = trial_tensor(
        trial, DT_F32,
        SHAPE(SEEDED_PICK(trial->random, 1, 2), 1, SEEDED_PICK(trial->random, 1, queries), keys));
    for (int64_t i = 0; i < tensor_count(&mask); i++) {
        float *element = (float *)mask.data + i;
        *element = *element > 0.6f ? (trial->seed % 3 ? -1e9f : -INFINITY) : *element;
    }
    return trial_feed(trial, mask);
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
        scores = build_add(b, mask_input(trial, queries, keys), scores);
    }
    if (trial->seed % 5 == 0) {
        scores = build_add(b, scores, build_scalar_like(b, q, 1e-9));
    }
    Value *weights = build_softmax(b, scores, false);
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
    trial_repeat(100, try_attention);
}

static void try_own_eval(Trial *trial) {
    Value *q = heads_input(trial, 3, 9, 4, false), *k = heads_input(trial, 1, 6, 4, false);
    Value *v = heads_input(trial, 3, 6, 5, false);
    trial_check(trial, VALUES(build_attention(trial->b, q, k, v, mask_input(trial, 9, 6), 0.5)));
}

static void test_own_eval(void **state) {
    (void)state;
    trial_repeat(6, try_own_eval);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_attention),
        cmocka_unit_test(test_own_eval),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
