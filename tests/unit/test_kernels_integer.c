// The integer kernels of each instruction set against `eval`, on seeded random ops. Bits must
// agree.
#include "ops/quantized/quantized.h"
#include "support/kernel_use.h"
#include "support/trial.h"

#include <math.h>

#define PICK(...) SEEDED_PICK(t->random, __VA_ARGS__)

static int64_t between(Trial *t, int64_t least, int64_t most) {
    return seeded_int(t->random, least, most);
}

static DType any_narrow(Trial *t) {
    return (DType)PICK(DT_I8, DT_I8, DT_U8, DT_I16);
}

// Around the lane counts, and their multiples.
static int64_t any_channels(Trial *t) {
    return PICK(1, 2, 3, 4, 7, 8, 9, 16, 17, 24, 32, 33, 48, 64, 70, 130);
}

// Some scales are powers of two, which make ties common.
static const Type *quantized(Trial *t, DType dtype) {
    Arena *arena = t->b->arena;
    Bounds bounds = dtype_bounds(dtype);
    double *scale = NEW(arena, double);
    int64_t *zero = NEW(arena, int64_t);
    Quant *quant = NEW(arena, Quant);
    *scale = (float)ldexp(PICK(0, 1, 1) ? 1.5 + seeded_float(t->random) / 2 : 1,
                          (int)between(t, -6, -3));
    *zero = dtype == DT_I16 ? 0
                            : PICK(bounds.min, between(t, bounds.min, bounds.max),
                                   (bounds.min + bounds.max) / 2);
    *quant =
        (Quant){DT_F32, 8 * (int)dtype_size(dtype), bounds.min, bounds.max, -1, 1, scale, zero};
    return type_copy(arena, &(Type){.dtype = dtype, .quant = quant});
}

static Bounds any_bounds(Trial *t, const Type *type) {
    return type_bounds(type, PICK(0, 1) ? 0 : -INFINITY, PICK(0, 0, 1) ? 6 : INFINITY);
}

// Now and then all values are extremes, which is where byte products would saturate.
static Tensor random_tensor(Trial *t, DType dtype, Shape shape) {
    Tensor tensor = tensor_create(t->b->arena, dtype, &shape);
    Bounds bounds =
        dtype > DT_I16 && dtype != DT_U8 ? (Bounds){-20000, 20000} : dtype_bounds(dtype);
    bool is_extreme = between(t, 0, 7) == 0;
    for (size_t i = 0; i < (size_t)tensor_count(&tensor); i++) {
        int64_t value =
            is_extreme ? PICK(bounds.min, bounds.max) : between(t, bounds.min, bounds.max);
        element_set(dtype, tensor.data, i, dtype == DT_F32 ? (double)value / 2048 : (double)value);
    }
    return tensor;
}

static Value *input(Trial *t, const Type *type, Shape shape) {
    return build_retype(t->b, trial_feed(t, random_tensor(t, type->dtype, shape)), type);
}

static Value *plain_input(Trial *t, DType dtype, Shape shape) {
    return input(t, &(Type){.dtype = dtype}, shape);
}

static Value *constant(Trial *t, DType dtype, Shape shape) {
    return build_tensor(t->b, dtype, shape, random_tensor(t, dtype, shape).data);
}

static void check_all(Trial *t, Values results) {
    static const char *const passes[] = {"fuse-quantized", NULL};
    t->passes = passes;
    t->tolerance = 0;
    trial_check(t, results);
}

static void check(Trial *t, Value *result) {
    check_all(t, VALUES(result));
}

// ---- Convolutions ----

static Window any_window(Trial *t, int64_t taps[MAX_SPATIAL], int64_t sizes[2], bool dilates) {
    Window window = {.padding = PICK(0, 1) ? PADDING_SAME : PADDING_EXPLICIT};
    int64_t square = PICK(0, 0, 1, 3);
    for (int axis = 0; axis < 2; axis++) {
        taps[axis] = square ? square : PICK(1, 2, 3, 5);
        window.strides[axis] = PICK(1, 1, 1, 1, 2, 2, 3);
        window.dilations[axis] = dilates ? PICK(1, 1, 1, 1, 2, 3) : 1;
        if (window.padding == PADDING_EXPLICIT && dilates) {
            window.pads_low[axis] = PICK(0, 0, 1, 3);
            window.pads_high[axis] = PICK(0, 0, 2);
        }
        sizes[axis] = (taps[axis] - 1) * window.dilations[axis] + PICK(1, 2, 5, 11);
    }
    return window;
}

static Value *any_conv(Trial *t, bool is_depthwise, DType dtype, Shape x_shape, const int64_t *taps,
                       Window window) {
    Builder *b = t->b;
    bool is_float = dtype == DT_F32;
    QuantizedConv conv = {window, is_depthwise ? 1 : PICK(1, 1, 1, 2, 3), is_depthwise};
    int64_t depth = taps[0] * taps[1] * (is_depthwise ? 1 : x_shape.dims[3]);
    int64_t filters = is_depthwise
                          ? x_shape.dims[3]
                          : conv.groups * (depth > 300 ? PICK(5, 16, 40) : any_channels(t));
    DType filter_dtype = dtype == DT_U8 ? DT_U8 : DT_I8;
    Value *filter = constant(t, filter_dtype,
                             SHAPE(is_depthwise ? 1 : filters, taps[0], taps[1], x_shape.dims[3]));
    x_shape.dims[3] *= conv.groups;
    conv.scale_count = PICK(0, 1) ? 1 : (size_t)filters;
    double *scales = NEW_ARRAY(b->arena, double, conv.scale_count);
    double typical = between(t, 0, 9) == 0 ? 1 : 0.01 / sqrt((double)depth);
    for (size_t i = 0; i < conv.scale_count; i++) {
        scales[i] = PICK(0, 1, 1) ? typical * (1 + seeded_float(t->random) / 2)
                                  : exp2(round(log2(typical)));
    }
    conv.scales = scales;
    if (is_float) {
        Values rows = build_quantize_rows(b, plain_input(t, DT_F32, x_shape), PICK(0, 1));
        conv.type = type_element(b->arena, DT_F32);
        conv.min = PICK(0, 1) ? 0 : -INFINITY;
        conv.max = 6;
        return build_qconv(b, rows.at[0], filter, constant(t, DT_F32, SHAPE(filters)), rows.at[1],
                           &conv);
    }
    Value *x = trial_scatter_memory(t, trial_feed(t, random_tensor(t, dtype, x_shape)));
    x = build_retype(t->b, x, quantized(t, dtype));
    conv.type = quantized(t, dtype == DT_I8 && between(t, 0, 9) == 0 ? DT_I16 : dtype);
    Bounds bounds = any_bounds(t, conv.type);
    conv.min = bounds.min;
    conv.max = bounds.max;
    conv.input_zero = type_affine(x->type).zero;
    conv.filter_zero = dtype == DT_U8 ? (int32_t)PICK(0, 117, 128, 255) : 0;
    return build_qconv(
        b, x, filter,
        constant(t, dtype == DT_I16 ? (DType)PICK(DT_I64, DT_I64, DT_I32) : DT_I32, SHAPE(filters)),
        NULL, &conv);
}

static int32_t scramble(const void *bounds, int32_t stored) {
    const Bounds *all = bounds;
    return all->min + (int32_t)((uint32_t)stored * 2654435761U >> 8) % (all->max - all->min + 1);
}

static Value *any_lookup(Trial *t, Value *x, DType dtype) {
    Bounds bounds = dtype_bounds(dtype);
    return build_lookup(t->b, x, quantized(t, dtype), scramble, &bounds);
}

// With the table and the residual that fusion takes in.
static void check_with_ending(Trial *t, Value *y) {
    DType dtype = value_dtype(y);
    if (dtype_size(dtype) == 1 && between(t, 0, 3) == 0) {
        y = any_lookup(t, y, dtype);
    }
    if (dtype_size(dtype) == 1 && between(t, 0, 3) == 0) {
        Value *other = input(t, quantized(t, dtype), *value_shape(y));
        const Type *type = quantized(t, dtype);
        bool swaps = PICK(0, 1);
        y = build_qbinary(t->b, BINARY_ADD, swaps ? other : y, swaps ? y : other, type,
                          any_bounds(t, type));
    }
    check(t, y);
}

static void windowed(Trial *t, bool is_depthwise) {
    int64_t taps[MAX_SPATIAL];
    int64_t sizes[2];
    Window window = any_window(t, taps, sizes, true);
    Shape shape = SHAPE(PICK(1, 1, 2), sizes[0], sizes[1],
                        is_depthwise ? any_channels(t) : PICK(1, 2, 3, 8, 13, 16, 34));
    DType dtype = between(t, 0, 5) == 0 ? DT_F32 : any_narrow(t);
    check_with_ending(t, any_conv(t, is_depthwise, dtype, shape, taps, window));
}

static void convolution(Trial *t) {
    windowed(t, false);
}

static void depthwise(Trial *t) {
    windowed(t, true);
}

// Large enough for several blocks, long rows, and sums past 32 bits.
static void large_convolution(Trial *t) {
    const Shape shapes[] = {SHAPE(1, 2, 900, 2), SHAPE(1, 31, 30, 4), SHAPE(1, 1, 2, 1300),
                            SHAPE(1, 70, 1, 24), SHAPE(3, 1, 1, 2100)};
    Shape shape = shapes[between(t, 0, COUNT_OF(shapes) - 1)];
    int64_t taps[] = {shape.dims[1] > 2 ? 3 : 1, shape.dims[2] > 2 ? 3 : 1};
    check_with_ending(
        t, any_conv(t, PICK(0, 1), any_narrow(t), shape, taps, (Window){.padding = PADDING_SAME}));
}

static void three_by_three(Trial *t) {
    Shape shape = SHAPE(PICK(1, 1, 2), PICK(8, 9, 11), PICK(8, 9, 10, 13, 61), PICK(16, 17, 24));
    Window window = {.padding = PICK(0, 1) ? PADDING_SAME : PADDING_EXPLICIT};
    check_with_ending(
        t, any_conv(t, false, (DType)PICK(DT_I8, DT_U8, DT_F32), shape, (int64_t[]){3, 3}, window));
}

static void product(Trial *t) {
    int64_t images = between(t, 1, 3);
    int64_t depth = any_channels(t);
    int64_t columns = any_channels(t);
    bool transpose = PICK(0, 1);
    Value *x = input(t, quantized(t, DT_I8), SHAPE(images, PICK(1, 5, 13, 60), depth));
    Value *y = input(t, quantized(t, DT_I8),
                     SHAPE(images, transpose ? columns : depth, transpose ? depth : columns));
    check(t, build_qdot(t->b, x, y, transpose, quantized(t, DT_I8)));
}

// ---- The others ----

static void conversion(Trial *t) {
    Shape shape = SHAPE(PICK(1, 3, 40), any_channels(t));
    Value *x = input(t, quantized(t, any_narrow(t)), shape);
    switch (between(t, 0, 3)) {
    case 0:
        check(t, build_quantize(t->b, plain_input(t, DT_F32, shape), x->type));
        break;
    case 1:
        check(t, build_dequantize(t->b, x));
        break;
    case 2:
        check_all(t, build_quantize_rows(t->b, plain_input(t, DT_F32, shape), PICK(0, 1)));
        break;
    default:
        check(t, any_lookup(t, x, any_narrow(t)));
        break;
    }
}

static void binary(Trial *t) {
    Shape shapes[2] = {SHAPE(PICK(1, 2), PICK(3, 40), 5, any_channels(t))};
    shapes[1] = shapes[0];
    for (int axis = 0, broadcasts = (int)PICK(0, 1); broadcasts && axis < 4; axis++) {
        Size *size = &shapes[PICK(0, 1)].dims[axis];
        *size = PICK(0, 1) ? 1 : *size;
    }
    DType dtype = any_narrow(t);
    const Type *type = quantized(t, dtype == DT_I16 ? any_narrow(t) : dtype);
    BinaryKind kind = (BinaryKind)PICK(BINARY_ADD, BINARY_ADD, BINARY_SUB, BINARY_MUL,
                                       BINARY_SQUARED_DIFFERENCE, BINARY_PRELU);
    Value *x = input(t, quantized(t, dtype), shapes[0]);
    check(t, build_qbinary(t->b, kind, x, input(t, quantized(t, dtype), shapes[1]), type,
                           any_bounds(t, type)));
}

static void softmax(Trial *t) {
    DType dtype = any_narrow(t);
    const Type *type = quantized(t, dtype);
    *(double *)type->quant->scales = dtype == DT_I16 ? 1.0 / 32768 : 1.0 / 256;
    *(int64_t *)type->quant->zero_points = dtype == DT_I8 ? INT8_MIN : 0;
    Value *x = input(t, quantized(t, dtype), SHAPE(between(t, 1, 9), any_channels(t)));
    check(t, build_qsoftmax(t->b, x, 1, type));
}

static void windows(Trial *t) {
    int64_t taps[MAX_SPATIAL];
    int64_t sizes[2];
    Window window = any_window(t, taps, sizes, false);
    Value *x = input(t, quantized(t, any_narrow(t)),
                     SHAPE(PICK(1, 2), sizes[0], sizes[1], any_channels(t)));
    int64_t centring = between(t, 0, 2);
    switch (between(t, 0, 2)) {
    case 0:
        check(t, build_qpool(t->b, (PoolKind)PICK(0, 1), x, taps, &window, any_bounds(t, x->type)));
        break;
    case 1:
        check(t, build_qreduce(t->b, (Reduction)PICK(REDUCE_SUM, REDUCE_MEAN), x,
                               (Axes)between(t, 1, 15), false, quantized(t, value_dtype(x))));
        break;
    default: {
        t->allows_eval = value_dtype(x) == DT_I16;
        Value *height = build_size(t->b, between(t, 1, 20));
        check(t, build_qresize(t->b, x, height, build_size(t->b, between(t, 1, 20)), centring == 1,
                               centring == 2));
        break;
    }
    }
}

static void lstm(Trial *t) {
    Shape cell = SHAPE(PICK(1, 3), any_channels(t));
    Shape gates = SHAPE(cell.dims[0], cell.dims[1] * PICK(3, 4));
    Value *of_input = plain_input(t, DT_I16, gates);
    Value *of_state = plain_input(t, DT_I32, gates);
    Value *state = plain_input(t, DT_I16, cell);
    check_all(t, build_qlstm(t->b, of_input, of_state, state, (int)between(t, 0, 6),
                             (int32_t)PICK(0, 9000), 1.3e-7, quantized(t, DT_I8)));
}

static void test_convolution(void **state) {
    (void)state;
    trial_repeat(300, convolution);
}

static void test_depthwise(void **state) {
    (void)state;
    trial_repeat(300, depthwise);
}

static void test_large_convolution(void **state) {
    (void)state;
    trial_repeat(40, large_convolution);
}

static void test_three_by_three(void **state) {
    (void)state;
    trial_repeat(25, three_by_three);
}

static void test_product(void **state) {
    (void)state;
    trial_repeat(40, product);
}

static void test_conversion(void **state) {
    (void)state;
    trial_repeat(100, conversion);
}

static void test_binary(void **state) {
    (void)state;
    trial_repeat(150, binary);
}

static void test_softmax(void **state) {
    (void)state;
    trial_repeat(30, softmax);
}

static void test_windows(void **state) {
    (void)state;
    trial_repeat(300, windows);
}

static void test_lstm(void **state) {
    (void)state;
    trial_repeat(50, lstm);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_convolution),
        cmocka_unit_test(test_depthwise),
        cmocka_unit_test(test_large_convolution),
        cmocka_unit_test(test_three_by_three),
        cmocka_unit_test(test_product),
        cmocka_unit_test(test_conversion),
        cmocka_unit_test(test_binary),
        cmocka_unit_test(test_softmax),
        cmocka_unit_test(test_windows),
        cmocka_unit_test(test_lstm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) || kernels_were_missed("kernels/integer/");
}
