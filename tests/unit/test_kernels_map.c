// The elementwise kernels, and map fusion, against `eval`.
#include "ops/elementwise/map_code.h"
#include "ops/elementwise/scalar.h"
#include "support/kernel_use.h"
#include "support/trial.h"

#include <float.h>
#include <math.h>

static const DType NUMBERS[] = {DT_BOOL, DT_I8,  DT_I16, DT_I32, DT_I64, DT_U8,
                                DT_U16,  DT_U32, DT_U64, DT_F32, DT_F64};

// Floats of every size, with the special ones first. `turn` shifts those, so that all pairs meet.
static Value *awkward_input(Trial *trial, DType dtype, int turn) {
    static const double SPECIAL[] = {
        0,  -0.0, 1,   -1,   2,     -2,    0.5,     -0.5,     3,        -3,        2.5,
        10, 88.5, -87, 1e10, -1e10, 1e-20, FLT_MAX, -FLT_MAX, INFINITY, -INFINITY, NAN};
    enum { COUNT = COUNT_OF(SPECIAL), TOTAL = 1500 };
    Tensor tensor = trial_tensor(trial, dtype, SHAPE(TOTAL));
    for (int i = 0; i < TOTAL; i++) {
        if (i < COUNT * COUNT) {
            element_set(dtype, tensor.data, i, SPECIAL[turn ? i / COUNT : i % COUNT]);
        } else if (dtype_is_float(dtype)) {
            int exponent = (int)seeded_int(trial->random, i % 4 ? 0 : -30, i % 4 ? 5 : 40);
            element_set(dtype, tensor.data, i, ldexp(element_get(dtype, tensor.data, i), exponent));
        }
    }
    return trial_feed(trial, tensor);
}

static Value *apply(Trial *trial, ScalarOp op, Value *x, Value *y) {
    Builder *b = trial->b;
    return op == SCALAR_SELECT     ? build_select(b, build_less(b, y, x), x, y)
           : scalar_arity(op) == 1 ? build_unary(b, op, x)
                                   : build_binary(b, op, x, y);
}

static bool takes(ScalarOp op, DType dtype) {
    return op == SCALAR_SELECT || scalar_result_type(op, (DType[]){dtype, dtype}, dtype) != DT_NONE;
}

static void try_scalar_op(Trial *trial) {
    ScalarOp op = 1 + trial->seed % (SCALAR_COUNT - 1);
    DType dtype =
        NUMBERS[COUNT_OF(NUMBERS) - 1 - trial->seed / (SCALAR_COUNT - 1) % COUNT_OF(NUMBERS)];
    if (!takes(op, dtype) || op == SCALAR_COMPLEX) {
        return;
    }
    Value *x = awkward_input(trial, dtype, 0), *y = awkward_input(trial, dtype, 1);
    if (dtype_is_integer(dtype) && op >= SCALAR_DIV && op <= SCALAR_POW) {
        if (trial->seed % 2) { // small operands have a path of their own
            x = build_cast(trial->b, build_cast(trial->b, x, DT_I16), dtype);
            y = build_cast(trial->b, build_cast(trial->b, y, DT_I8), dtype);
        }
        y = build_or(trial->b, y, build_scalar_like(trial->b, y, 1));
        y = op == SCALAR_POW ? build_max(trial->b, y, build_zero(trial->b, dtype)) : y;
    }
    Value *result = apply(trial, op, x, y);
    if (dtype_is_float(dtype) &&
        !map_translate(trial->arena, result->op ? result->op : build_add(trial->b, x, y)->op)) {
        assert_true(dtype == DT_F64 || (op >= SCALAR_NEXT_AFTER && op <= SCALAR_ZETA));
        return;
    }
    // Logistic tails are only as exact as their argument; GELU and hard swish as their input;
    // digamma and lgamma as the terms that cancel at their zeros.
    bool has_tail = op >= SCALAR_SIGMOID && op <= SCALAR_SWISH;
    trial->tolerance = op <= SCALAR_FLOOR_MOD ? 0 : has_tail ? 1e-5 : 1e-6;
    trial->tolerance *= dtype == DT_F64 ? 1e-9 : 1;
    trial->floor = op == SCALAR_DIGAMMA      ? 10
                   : op == SCALAR_LGAMMA     ? 2
                   : op >= SCALAR_HARD_SWISH ? 1
                                             : 1e-30;
    trial_check(trial, VALUES(result));
}

static void test_every_op_and_type(void **state) {
    (void)state;
    trial_repeat((SCALAR_COUNT - 1) * COUNT_OF(NUMBERS), try_scalar_op);
}

static void try_casts(Trial *trial) {
    Value *x = awkward_input(trial, NUMBERS[trial->seed % COUNT_OF(NUMBERS)], 0),
          *casts[COUNT_OF(NUMBERS)];
    for (size_t i = 0; i < COUNT_OF(NUMBERS); i++) {
        casts[i] = build_cast(trial->b, x, NUMBERS[i]);
    }
    trial->tolerance = 0;
    trial_check(trial, (Values){casts, COUNT_OF(casts)});
}

static void test_casts(void **state) {
    (void)state;
    trial_repeat(COUNT_OF(NUMBERS), try_casts);
}

static void try_fault(Trial *trial) {
    Tensor divisor = trial_tensor(trial, trial->seed % 2 ? DT_I32 : DT_I64, SHAPE(9));
    element_set(divisor.dtype, divisor.data, 8, trial->seed < 2 ? -1 : 0);
    Value *y = trial_feed(trial, divisor);
    trial_check(trial,
                VALUES(build_binary(trial->b, trial->seed < 2 ? SCALAR_POW : SCALAR_REM, y, y)));
}

static void test_integer_faults(void **state) {
    (void)state;
    trial_repeat(4, try_fault);
}

static void try_complex(Trial *trial) {
    Builder *b = trial->b;
    Value *x = trial_input(trial, DT_F32, SHAPE(5, 1)), *y = trial_input(trial, DT_F32, SHAPE(19));
    Value *z = build_binary(b, SCALAR_COMPLEX, x, y),
          *given = build_bitcast(b, trial_input(trial, DT_F32, SHAPE(19, 2)),
                                 type_element(b->arena, DT_C64));
    z = build_mul(b, build_unary(b, SCALAR_EXP, z), build_unary(b, SCALAR_NEG, given));
    z = build_sub(b, build_add(b, z, given), build_cast(b, x, DT_C64));
    Value *awkward = build_binary(b, SCALAR_COMPLEX, awkward_input(trial, DT_F32, 0),
                                  awkward_input(trial, DT_F32, 1));
    trial->passes = (const char *const[]){"split-complex", "fuse-maps", NULL};
    trial_check(trial, VALUES(build_bitcast(b, z, type_element(b->arena, DT_F32)),
                              build_unary(b, SCALAR_IMAG, z), build_cast(b, z, DT_F32),
                              build_unary(b, SCALAR_ABS, awkward)));
}

static void test_complex(void **state) {
    (void)state;
    trial_repeat(2, try_complex);
}

static Value *broadcast_input(Trial *trial, DType dtype, const Shape *full) {
    Shape shape = SCALAR_SHAPE;
    bool whole = seeded_int(trial->random, 0, 1);
    for (int axis = whole ? 0 : (int)seeded_int(trial->random, 0, full->rank); axis < full->rank;
         axis++) {
        shape_push(&shape, whole || seeded_int(trial->random, 0, 2) ? full->dims[axis] : 1);
    }
    return trial_scatter_memory(trial, trial_input(trial, dtype, shape));
}

// A random graph of exact ops over broadcast and strided inputs, with several results.
static void try_program(Trial *trial) {
    Seeded *random = trial->random;
    Builder *b = trial->b;
    Shape shape = SHAPE(SEEDED_PICK(random, 1, 1, 2, 3), SEEDED_PICK(random, 1, 2, 4, 12, 37),
                        SEEDED_PICK(random, 1, 3, 8, 31, 40, 64, 80, 96, 200));
    if (trial->seed % 10 == 0) {
        shape = trial->seed % 20 ? SHAPE(2, 2100) : SHAPE(900, 3);
    }
    Value *values[64];
    int count = 0, total = (int)SEEDED_PICK(random, 5, 8, 16, 60);
    while (count < 4) {
        DType mixed =
            SEEDED_PICK(random, DT_F32, DT_F32, DT_F32, DT_I32, DT_BOOL, DT_U8, DT_I16, DT_I64);
        DType wide = SEEDED_PICK(random, DT_I64, DT_I64, DT_U64, DT_U32, DT_F64, mixed);
        values[count++] =
            broadcast_input(trial, (DType[]){DT_F32, mixed, wide}[trial->seed % 3], &shape);
    }
    while (count < total) {
        ScalarOp op = SEEDED_PICK(random, SCALAR_ADD, SCALAR_ADD, SCALAR_SUB, SCALAR_MUL,
                                  SCALAR_MUL, SCALAR_MIN, SCALAR_MAX, SCALAR_SELECT, SCALAR_NEG,
                                  SCALAR_FLOOR, SCALAR_XOR, SCALAR_NOT, SCALAR_LESS);
        Value *x = values[seeded_int(random, count - 3, count - 1)];
        Value *y = build_cast(b, values[seeded_int(random, 0, count - 1)], value_dtype(x));
        if (takes(op, value_dtype(x))) {
            values[count++] =
                seeded_int(random, 0, 1) ? apply(trial, op, x, y) : apply(trial, op, y, x);
        }
    }
    Value *last = build_max(b, values[count - 1], build_zero(b, value_dtype(values[count - 1])));
    last = build_min(b, last, build_scalar_like(b, last, 1));
    Value *joined = value_rank(last) ? build_concat(b, VALUES(last, last), -1) : last;
    trial->passes = trial->seed % 4 ? (const char *const[]){"fuse-maps", NULL} : NULL;
    trial->tolerance = 0;
    trial_check(trial, VALUES(joined, values[count - 2], values[seeded_int(random, 0, count - 1)]));
}

static void test_random_programs(void **state) {
    (void)state;
    trial_repeat(450, try_program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_op_and_type), cmocka_unit_test(test_casts),
        cmocka_unit_test(test_integer_faults),    cmocka_unit_test(test_complex),
        cmocka_unit_test(test_random_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) || kernels_were_missed("kernels/map/");
}
