// The kernels that copy, index, pool and resize, against `eval`.
#include "support/kernel_use.h"
#include "support/trial.h"

#include <math.h>

static Value *any_input(Trial *trial, Shape shape) {
    DType dtype =
        SEEDED_PICK(trial->random, DT_F32, DT_F32, DT_I32, DT_U8, DT_I16, DT_I64, DT_C128);
    return trial_scatter_memory(trial, trial_input(trial, dtype, shape));
}

static Shape any_shape(Trial *trial) {
    Shape shape = SCALAR_SHAPE;
    for (int64_t rank = seeded_int(trial->random, 1, 4); shape.rank < rank;) {
        bool is_large = shape_count(&shape) < 80 && seeded_int(trial->random, 0, 1);
        shape_push(&shape, seeded_int(trial->random, 1, is_large ? 70 : 5));
    }
    return shape;
}

// The result as it is, or written into the wider rows of a concatenation.
static void check_maybe_in_rows(Trial *trial, Value *x) {
    bool joins = value_rank(x) > 0 && seeded_int(trial->random, 0, 1);
    trial_check(trial, VALUES(joins ? build_concat(trial->b, VALUES(x, x), -1) : x));
}

// One trial in eight has an index out of range.
static Value *any_indices(Trial *trial, Shape shape, const Size *limits, int depth) {
    Tensor indices = trial_tensor(trial, SEEDED_PICK(trial->random, DT_I32, DT_I64), shape);
    for (int64_t i = 0; i < tensor_count(&indices); i++) {
        int64_t limit = limits[i % depth], bad = trial->seed % 16 ? limit : -1;
        bool is_bad = trial->seed % 8 == 7 || trial->seed % 16 == 0;
        element_set_int(indices.dtype, indices.data, i,
                        is_bad && i == 1 ? bad : seeded_int(trial->random, 0, limit - 1));
    }
    return trial_scatter_memory(trial, trial_feed(trial, indices));
}

static void try_transpose(Trial *trial) {
    Value *x = any_input(trial, any_shape(trial));
    for (int i = 0; i < 2; i++) {
        x = build_move_axis(trial->b, x, seeded_int(trial->random, 0, value_rank(x) - 1), -1);
    }
    Value *spread = build_expand(trial->b, x, seeded_int(trial->random, 0, value_rank(x)));
    Dims dims = build_dims(trial->b, spread);
    for (int axis = 0; axis < dims.rank; axis++) {
        if (value_size(spread, axis) == 1) {
            dims.at[axis] = build_size(trial->b, shape_count(value_shape(x)) < 100 ? 19 : 2);
        }
    }
    Value *flat = build_reshape(trial->b, x, DIMS(build_size(trial->b, -1)));
    trial_check(trial, VALUES(x, flat, build_broadcast(trial->b, spread, dims)));
}

static void try_slice(Trial *trial) {
    Builder *b = trial->b;
    Shape shape = any_shape(trial), block = shape;
    Dims starts = NO_DIMS;
    Ints steps = {shape.rank};
    bool updates = trial->seed % 2, is_late = trial->seed % 3;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = shape.dims[axis], start = seeded_int(trial->random, 0, size - 1);
        int64_t step = steps.at[axis] = updates ? 1 : SEEDED_PICK(trial->random, 1, 1, 2, -1, -3);
        block.dims[axis] =
            seeded_int(trial->random, 1, (step > 0 ? size - 1 - start : -start) / step + 1);
        Tensor given = trial_tensor(trial, DT_I64, SCALAR_SHAPE);
        *(int64_t *)given.data =
            start + (trial->seed % 7 ? 0 : SEEDED_PICK(trial->random, -1, 1, 2));
        dims_push(&starts, is_late ? trial_feed(trial, given) : build_size(b, start));
    }
    Value *x = any_input(trial, shape);
    trial_check(
        trial,
        VALUES(updates ? build_update_slice(b, x, trial_input(trial, value_dtype(x), block), starts)
                       : build_slice(b, x, starts, build_static_dims(b, block), steps)));
}

static void try_pad(Trial *trial) {
    Value *x = any_input(trial, any_shape(trial));
    PadMode mode = trial->seed % 3;
    Dims sides[2] = {0};
    for (int i = 0; i < 2 * value_rank(x); i++) {
        int64_t most = mode == PAD_CONSTANT ? 3 : value_size(x, i / 2) - (mode == PAD_REFLECT);
        dims_push(&sides[i % 2],
                  build_size(trial->b, seeded_int(trial->random, 0, most < 3 ? most : 3)));
    }
    Value *value = trial_input(trial, value_dtype(x), SCALAR_SHAPE);
    check_maybe_in_rows(trial, build_pad(trial->b, mode, x, value, sides[0], sides[1]));
}

static void try_gather(Trial *trial) {
    Shape shape = any_shape(trial), picks = shape;
    int axis = seeded_int(trial->random, 0, shape.rank - 1);
    int batch = picks.rank = seeded_int(trial->random, 0, axis);
    for (int64_t more = seeded_int(trial->random, 0, 2); more > 0; more--) {
        shape_push(&picks, seeded_int(trial->random, 1, 4));
    }
    if (trial->seed % 5 == 1 && shape_count(&shape) < 500) {
        shape_push(&picks, SEEDED_PICK(trial->random, 19, 300));
    }
    Value *indices = any_indices(trial, picks, &shape.dims[axis], 1);
    check_maybe_in_rows(trial,
                        build_gather(trial->b, any_input(trial, shape), indices, axis, batch));
}

static void try_scatter(Trial *trial) {
    Builder *b = trial->b;
    Shape shape = any_shape(trial);
    int depth = seeded_int(trial->random, 0, shape.rank);
    Value *x = any_input(trial, shape),
          *indices = any_indices(trial, SHAPE(3, 2, depth), shape.dims, depth);
    Value *picked = build_gather_nd(b, x, indices);
    Value *updates = trial_input(trial, value_dtype(x), *value_shape(picked));
    Reduction kind = value_dtype(x) == DT_C128
                         ? REDUCE_REPLACE
                         : SEEDED_PICK(trial->random, REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MIN,
                                       REDUCE_MAX, REDUCE_REPLACE);
    Value *scattered = build_scatter(b, kind, x, indices, updates);
    trial_check(trial, trial->seed % 2 ? VALUES(scattered) : VALUES(scattered, picked));
}

static void try_segments(Trial *trial) {
    Shape shape = any_shape(trial), leading = shape;
    leading.rank = seeded_int(trial->random, 1, shape.rank);
    Value *x = trial_input(trial, SEEDED_PICK(trial->random, DT_F32, DT_I32, DT_I64, DT_U8), shape);
    Value *ids = any_indices(trial, leading, (Size[]){7}, 1);
    trial_check(trial,
                VALUES(build_segment_reduce(trial->b, seeded_int(trial->random, 0, REDUCE_MAX), x,
                                            ids, build_size(trial->b, 7))));
}

static void try_lookups(Trial *trial) {
    Builder *b = trial->b;
    Size rows = 11, segments = 7, count = SEEDED_PICK(trial->random, 1, 9, 300);
    DType dtype = SEEDED_PICK(trial->random, DT_F32, DT_I32);
    Value *table =
        trial_input(trial, dtype, SHAPE(rows, SEEDED_PICK(trial->random, 1, 16, 37, 600)));
    Value *terms = build_gather(b, trial_scatter_memory(trial, table),
                                any_indices(trial, SHAPE(count), &rows, 1), 0, 0);
    if (trial->seed % 3) {
        Value *weights = trial_input(trial, dtype, SHAPE(trial->seed % 5 ? count : 1, 1));
        terms = build_mul(b, trial_scatter_memory(trial, weights), terms);
    }
    Value *ids = any_indices(trial, SHAPE(count), &segments, 1);
    trial->passes = (const char *const[]){"fuse-lookups", NULL};
    trial_check(trial,
                VALUES(build_segment_reduce(b, REDUCE_SUM, terms, ids, build_size(b, segments))));
}

static void try_pool(Trial *trial) {
    Seeded *random = trial->random;
    Window window = {.padding = seeded_int(random, 0, 1)};
    int64_t taps[MAX_SPATIAL];
    Shape shape = SHAPE(seeded_int(random, 1, 2));
    for (int axis = 0, spatial = 1 + trial->seed % 3; axis < spatial; axis++) {
        taps[axis] = SEEDED_PICK(random, 1, 2, 2, 3, 3, 5);
        window.strides[axis] = seeded_int(random, 1, 3);
        window.dilations[axis] = taps[axis] < 5 ? SEEDED_PICK(random, 1, 1, 2) : 1;
        window.pads_low[axis] =
            window.padding == PADDING_SAME ? 0 : seeded_int(random, 0, taps[axis] - 1);
        shape_push(&shape, seeded_int(random, 5, spatial == 3 ? 5 : 11));
    }
    shape.dims[shape.rank - 1] += SEEDED_PICK(random, 0, 0, 20);
    shape_push(&shape, SEEDED_PICK(random, 1, 3, 8, 19, 32, 101));
    Tensor x = trial_tensor(trial, DT_F32, shape);
    ((float *)x.data)[seeded_int(random, 0, tensor_count(&x) - 1)] = NAN;
    Value *input = trial_scatter_memory(trial, trial_feed(trial, x));
    check_maybe_in_rows(trial,
                        build_pool(trial->b, seeded_int(random, 0, 1), input, taps, &window));
}

static void try_resize(Trial *trial) {
    Seeded *random = trial->random;
    Shape shape = SHAPE(seeded_int(random, 1, 2), seeded_int(random, 2, 12),
                        seeded_int(random, 2, 12), SEEDED_PICK(random, 1, 3, 8, 21));
    Value *x = trial_scatter_memory(
        trial, trial_input(trial, SEEDED_PICK(random, DT_F32, DT_F32, DT_U8), shape));
    Value *height = build_size(trial->b, seeded_int(random, 1, 20)),
          *width = build_size(trial->b, seeded_int(random, 1, 20));
    int64_t placing = seeded_int(random, 0, 2);
    check_maybe_in_rows(trial, build_resize(trial->b, trial->seed % 4, x, height, width,
                                            placing == 1, placing == 2));
}

static void test_transpose(void **state) {
    (void)state;
    trial_repeat(100, try_transpose);
}

static void test_slice(void **state) {
    (void)state;
    trial_repeat(150, try_slice);
}

static void test_pad(void **state) {
    (void)state;
    trial_repeat(80, try_pad);
}

static void test_gather(void **state) {
    (void)state;
    trial_repeat(150, try_gather);
}

static void test_scatter(void **state) {
    (void)state;
    trial_repeat(100, try_scatter);
}

static void test_segments(void **state) {
    (void)state;
    trial_repeat(60, try_segments);
}

static void test_lookups(void **state) {
    (void)state;
    trial_repeat(60, try_lookups);
}

static void test_pool(void **state) {
    (void)state;
    trial_repeat(90, try_pool);
}

static void test_resize(void **state) {
    (void)state;
    trial_repeat(80, try_resize);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_transpose), cmocka_unit_test(test_slice),
        cmocka_unit_test(test_pad),       cmocka_unit_test(test_gather),
        cmocka_unit_test(test_scatter),   cmocka_unit_test(test_segments),
        cmocka_unit_test(test_lookups),   cmocka_unit_test(test_pool),
        cmocka_unit_test(test_resize),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) || kernels_were_missed("kernels/copy") ||
           kernels_were_missed("kernels/index") || kernels_were_missed("kernels/picture/");
}
