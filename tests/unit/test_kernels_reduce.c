// The kernels that reduce, rank and normalise, against `eval`.
#include "support/kernel_use.h"
#include "support/trial.h"

#include <math.h>

// Three axes, of which at most one is long.
static Shape any_shape(Trial *trial) {
    Seeded *random = trial->random;
    Shape shape =
        SHAPE(seeded_int(random, 1, 3), seeded_int(random, 1, 3), seeded_int(random, 1, 3));
    shape.dims[seeded_int(random, 0, 2)] = SEEDED_PICK(random, 7, 16, 33, 70, 150, 600, 2300);
    return shape;
}

// With ties, and in some trials a NaN or an infinity.
static Value *any_input(Trial *trial, DType dtype, Shape shape) {
    Tensor x = trial_tensor(trial, dtype, shape);
    int64_t count = tensor_count(&x);
    for (int64_t i = 0; trial->seed % 3 == 0 && i < count; i++) {
        element_set(dtype, x.data, i, (double)seeded_int(trial->random, -1, 1));
    }
    if (trial->seed % 5 == 0) {
        const double odd[] = {NAN, INFINITY, -INFINITY};
        element_set(dtype, x.data, seeded_int(trial->random, 0, count - 1),
                    odd[seeded_int(trial->random, 0, 2)]);
    }
    return trial_scatter_memory(trial, trial_feed(trial, x));
}

static Value *any_numbers(Trial *trial) {
    DType dtype = SEEDED_PICK(trial->random, DT_F32, DT_F32, DT_F32, DT_I32, DT_I64, DT_U64, DT_I8,
                              DT_U16, DT_F64, DT_BOOL);
    return any_input(trial, dtype, any_shape(trial));
}

static void try_reduce(Trial *trial) {
    Value *x = any_numbers(trial);
    Reduction kind = seeded_int(trial->random, REDUCE_SUM, REDUCE_MEAN);
    if (kind == REDUCE_PRODUCT && dtype_is_float(value_dtype(x))) { // far from underflow
        x = build_add(trial->b, build_mul(trial->b, x, build_scalar_like(trial->b, x, 0.01)),
                      build_scalar_like(trial->b, x, 1));
    }
    trial->floor = kind == REDUCE_SUM ? 10 : 1;
    trial_check(trial,
                VALUES(build_reduce(trial->b, kind, x, seeded_int(trial->random, 1, 7), false)));
}

// Some take over the step that multiplies, and others are kept from it by their strides or axes.
static void try_sum_of_products(Trial *trial) {
    DType dtype = SEEDED_PICK(trial->random, DT_F32, DT_F32, DT_I32);
    Shape shape = any_shape(trial);
    Value *x = trial->seed % 4 ? trial_input(trial, dtype, shape) : any_input(trial, dtype, shape);
    Value *y = trial->seed % 3 ? trial_input(trial, dtype, shape) : x;
    Value *sums =
        build_reduce(trial->b, SEEDED_PICK(trial->random, REDUCE_SUM, REDUCE_MEAN),
                     build_mul(trial->b, x, y), SEEDED_PICK(trial->random, 2, 4, 5, 6, 7), false);
    trial->floor = 10;
    trial_check(trial, VALUES(sums));
}

static void try_cumulate(Trial *trial) {
    Seeded *random = trial->random;
    Reduction kind =
        SEEDED_PICK(random, REDUCE_SUM, REDUCE_SUM, REDUCE_MIN, REDUCE_MAX, REDUCE_LOG_SUM_EXP);
    Value *x = kind == REDUCE_LOG_SUM_EXP ? any_input(trial, DT_F32, any_shape(trial))
                                          : any_numbers(trial);
    trial->floor = 10;
    trial_check(trial, VALUES(build_cumulate(trial->b, kind, x, seeded_int(random, 0, 2),
                                             seeded_int(random, 0, 1), seeded_int(random, 0, 1))));
}

// Too long to be folded into a constant.
static void try_iota(Trial *trial) {
    DType dtype = SEEDED_PICK(trial->random, DT_F32, DT_I32, DT_I64);
    Value *count = build_size(trial->b, seeded_int(trial->random, 270000, 280000));
    trial_check(trial, VALUES(build_iota(trial->b, dtype, count)));
}

static void try_arg_reduce(Trial *trial) {
    Seeded *random = trial->random;
    Value *x = any_numbers(trial);
    trial_check(trial, VALUES(build_arg_reduce(
                           trial->b, SEEDED_PICK(random, REDUCE_MIN, REDUCE_MAX), x,
                           seeded_int(random, 0, 2), SEEDED_PICK(random, DT_I32, DT_I64))));
}

static void try_top_k(Trial *trial) {
    Value *x = build_reshape(trial->b, any_numbers(trial),
                             DIMS(build_size(trial->b, 1), build_size(trial->b, -1)));
    x = build_concat(trial->b, VALUES(x, build_reverse(trial->b, x, 2)), 0);
    int64_t size = value_size(x, 1), k = SEEDED_PICK(trial->random, 1, 5, 32, 33, 100, size);
    trial->tolerance = 0;
    trial_check(trial, build_top_k(trial->b, x, build_size(trial->b, k < size ? k : size)));
}

static void try_softmax(Trial *trial) {
    Value *x = any_input(trial, DT_F32, any_shape(trial));
    bool is_log = trial->seed % 2;
    x = build_mul(trial->b, x,
                  build_scalar_like(trial->b, x, (double)SEEDED_PICK(trial->random, 1, 10, 1000)));
    trial->floor = is_log ? 1 : 1e-20;
    trial_check(trial, VALUES(build_softmax(trial->b, x, is_log)));
}

static void try_norm(Trial *trial) {
    Shape shape = any_shape(trial), terms = trial->seed % 4 ? SHAPE(shape.dims[2]) : SCALAR_SHAPE;
    Value *x = any_input(trial, DT_F32, shape), *scale = trial_input(trial, DT_F32, terms);
    Value *y = build_norm(trial->b, x, scale, trial_constant(trial, DT_F32, terms), 1e-3);
    trial_check(trial, VALUES(build_concat(trial->b, VALUES(y, x), trial->seed % 3)));
}

static void test_reduce(void **state) {
    (void)state;
    trial_repeat(300, try_reduce);
}

static void test_sums_of_products(void **state) {
    (void)state;
    trial_repeat(100, try_sum_of_products);
}

static void test_cumulate(void **state) {
    (void)state;
    trial_repeat(100, try_cumulate);
}

static void test_iota(void **state) {
    (void)state;
    trial_repeat(4, try_iota);
}

static void test_arg_reduce(void **state) {
    (void)state;
    trial_repeat(150, try_arg_reduce);
}

static void test_top_k(void **state) {
    (void)state;
    trial_repeat(60, try_top_k);
}

static void test_softmax(void **state) {
    (void)state;
    trial_repeat(80, try_softmax);
}

static void test_norm(void **state) {
    (void)state;
    trial_repeat(60, try_norm);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reduce),     cmocka_unit_test(test_cumulate),
        cmocka_unit_test(test_arg_reduce), cmocka_unit_test(test_top_k),
        cmocka_unit_test(test_softmax),    cmocka_unit_test(test_sums_of_products),
        cmocka_unit_test(test_norm),       cmocka_unit_test(test_iota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) || kernels_were_missed("kernels/reduce/");
}
