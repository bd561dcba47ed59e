// Products and convolutions against `eval`, which sums in float64, with and without epilogues.
#include "base/checked.h"
#include "ops/window.h"
#include "support/kernel_use.h"
#include "support/trial.h"

#include <math.h>

static const char *const fusion[] = {"fuse-epilogues", NULL};

static bool one_in(Trial *trial, int count) {
    return seeded_int(trial->random, 1, count) == 1;
}

static Value *any_input(Trial *trial, Shape shape) {
    return trial_scatter_memory(trial, trial_input(trial, DT_F32, shape));
}

static Value *any_weights(Trial *trial, Shape shape) {
    return one_in(trial, 3) ? any_input(trial, shape) : trial_constant(trial, DT_F32, shape);
}

static Value *any_bias(Trial *trial, Size columns) {
    return one_in(trial, 4) ? NULL
                            : any_weights(trial, one_in(trial, 5) ? SCALAR_SHAPE : SHAPE(columns));
}

static Value *as_constant(Trial *trial, Tensor tensor) {
    return build_tensor(trial->b, DT_F32, tensor.shape, tensor.data);
}

// Checks a product with `terms` in each sum, under a random epilogue, perhaps in wider rows.
static void check_product(Trial *trial, Value *y, int64_t terms) {
    Builder *b = trial->b;
    if (one_in(trial, 3)) {
        y = build_add(b, y, build_unary(b, SCALAR_NEG, any_input(trial, *value_shape(y))));
    }
    if (one_in(trial, 3)) {
        y = build_max(b, y, build_scalar_like(b, y, -0.5));
    }
    if (one_in(trial, 4)) {
        y = build_min(b, y, build_scalar_like(b, y, 2));
    }
    if (one_in(trial, 3)) {
        y = build_unary(b,
                        SEEDED_PICK(trial->random, SCALAR_SIGMOID, SCALAR_TANH, SCALAR_SWISH,
                                    SCALAR_HARD_SWISH, SCALAR_GELU, SCALAR_GELU_TANH),
                        y);
    } else if (one_in(trial, 4)) {
        Value *slopes = trial_constant(trial, DT_F32, SHAPE(value_size(y, -1)));
        y = build_select(b, build_less(b, y, build_scalar_like(b, y, 0)), build_mul(b, y, slopes),
                         y);
    }
    if (one_in(trial, 3)) {
        y = build_concat(b, VALUES(any_input(trial, *value_shape(y)), y), -1);
    }
    trial->passes = fusion;
    trial->floor = 1 + sqrt((double)terms); // three times a typical sum
    trial_check(trial, VALUES(y));
}

static Shape any_matrices(Trial *trial, const Shape *batch, Size rows, Size columns,
                          bool transposed) {
    Shape shape = SCALAR_SHAPE;
    for (int axis = (int)seeded_int(trial->random, 0, batch->rank); axis < batch->rank; axis++) {
        shape_push(&shape, one_in(trial, 3) ? 1 : batch->dims[axis]);
    }
    shape_push(&shape, transposed ? columns : rows);
    shape_push(&shape, transposed ? rows : columns);
    return shape;
}

static void check_dot(Trial *trial, Shape batch, Size m, Size k, Size n) {
    bool transpose_x = one_in(trial, 4);
    bool transpose_y = one_in(trial, 3);
    Value *x = any_input(trial, any_matrices(trial, &batch, m, k, transpose_x));
    Value *y = any_weights(trial, any_matrices(trial, &batch, k, n, transpose_y));
    check_product(trial, build_dot(trial->b, x, y, any_bias(trial, n), transpose_x, transpose_y),
                  k);
}

static void small_dots(Trial *trial) {
    Seeded *random = trial->random;
    Shape batch = SCALAR_SHAPE;
    for (int64_t rank = SEEDED_PICK(random, 0, 0, 0, 1, 2, 5); rank > 0; rank--) {
        shape_push(&batch, seeded_int(random, 1, 2));
    }
    Size m = seeded_int(random, 1, 20);
    Size k = seeded_int(random, 1, 40);
    check_dot(trial, batch, m, k, seeded_int(random, 1, one_in(trial, 4) ? 4 : 80));
}

// Several blocks of rows or of depth, wide tiles for few rows, and thin or paired products.
static void large_dots(Trial *trial) {
    static const Size shapes[][3] = {{1, 600, 300}, {2, 90, 270}, {3, 530, 140},  {600, 20, 20},
                                     {9, 1100, 3},  {700, 70, 1}, {13, 300, 400}, {70, 200, 300}};
    const Size *shape = shapes[trial->seed % COUNT_OF(shapes)];
    Size k = shape[1] + seeded_int(trial->random, 0, 7);
    check_dot(trial, SCALAR_SHAPE, shape[0], k,
              shape[2] + (shape[2] > 3) * seeded_int(trial->random, 0, 20));
}

// Rows and columns of any size, and rows that are zero or not finite, each keep their own accuracy.
static void badly_scaled_dots(Trial *trial) {
    enum { M = 14, K = 300, N = 400 };
    static const float row_sizes[] = {1, 1e-20f, 1e-8f, 1e8f, 1e20f, 0, 1};
    Tensor x = trial_tensor(trial, DT_F32, SHAPE(M, K));
    Tensor y = trial_tensor(trial, DT_F32, SHAPE(K, N));
    Tensor units = trial_tensor(trial, DT_F32, SHAPE(M, N));
    float *xs = x.data, *ys = y.data, *undo = units.data;
    for (int k = 0; k < K; k++) {
        // Features in different units, or a band of weights that must ignore a loud input.
        float unit = trial->seed % 3 == 1 ? powf(10, (float)(k % 9 - 4)) : 1;
        bool banded = trial->seed % 3 == 2;
        for (int i = 0; i < M; i++) {
            xs[i * K + k] *= row_sizes[i % 7] * unit * (banded && k == 0 ? 1e6f : 1);
        }
        for (int j = 0; j < N; j++) {
            ys[k * N + j] *= banded && (k + j) % 4 != 1 && (j % 4 != 1 || k == 0)
                                 ? 0
                                 : powf(10, (float)(j % 7 - 3)) / unit;
        }
    }
    for (int i = 0; i < M * N; i++) {
        float row = row_sizes[i / N % 7];
        bool is_loud = trial->seed % 3 == 2 && i % N % 4 == 1;
        undo[i] = (is_loud ? 1e-6f : 1) / (row ? row : 1e-30f) / powf(10, (float)(i % N % 7 - 3));
    }
    xs[6 * K + 5] = INFINITY;
    xs[7 * K + 290] = NAN;
    Value *product =
        build_dot(trial->b, trial_feed(trial, x), as_constant(trial, y), NULL, false, false);
    trial->floor = 3;
    trial_check(trial, VALUES(build_mul(trial->b, product, as_constant(trial, units))));
}

typedef struct Convolution {
    Window window;
    Shape x, filter; // without their channels
} Convolution;

// With `taps` of 0, any window; else that many taps at stride 1 on most axes.
static Convolution any_convolution(Trial *trial, int taps) {
    Seeded *random = trial->random;
    int spatial = (int)SEEDED_PICK(random, 1, 2, 2, 2, 3);
    Convolution c = {.window.padding = one_in(trial, 2) ? PADDING_SAME : PADDING_EXPLICIT,
                     .x = SHAPE(seeded_int(random, 1, 2))};
    for (int axis = 0; axis < spatial; axis++) {
        bool is_plain = taps && (axis == spatial - 1 || !one_in(trial, 4));
        int64_t size =
            is_plain ? taps : SEEDED_PICK(random, 1, 2, 3, 3, 4, 5, 7) % (spatial == 3 ? 3 : 8);
        size = int_max(size, 1);
        c.window.strides[axis] = is_plain ? 1 : SEEDED_PICK(random, 1, 1, 2, 2, 3);
        c.window.dilations[axis] = SEEDED_PICK(random, 1, 1, 1, 1, 2, 3);
        c.window.pads_low[axis] = seeded_int(random, 0, 3);
        c.window.pads_high[axis] = seeded_int(random, 0, 3);
        int64_t most = spatial == 1 ? 70 : axis == spatial - 1 ? 24 : spatial == 2 ? 12 : 3;
        int64_t reach = (size - 1) * c.window.dilations[axis] - c.window.pads_low[axis] -
                        c.window.pads_high[axis];
        shape_push(&c.x, int_max(reach, 0) + seeded_int(random, 1, most));
        shape_push(&c.filter, size);
    }
    if (spatial < MAX_SPATIAL && one_in(trial, 6)) { // as converters write fewer axes
        c.window.strides[spatial] = c.window.dilations[spatial] = 1;
        shape_push(&c.x, 1);
        shape_push(&c.filter, 1);
    }
    return c;
}

static void check_conv(Trial *trial, Convolution c, Size channels, Size outputs, int64_t groups) {
    shape_push(&c.x, channels * groups);
    shape_push(&c.filter, channels);
    int64_t terms = shape_count(&c.filter);
    shape_push(&c.filter, outputs * groups);
    Value *x = any_input(trial, c.x);
    Value *filter = any_weights(trial, c.filter);
    check_product(
        trial,
        build_conv(trial->b, x, filter, any_bias(trial, outputs * groups), &c.window, groups),
        terms);
}

static void direct_convolutions(Trial *trial) {
    Convolution c = any_convolution(trial, 0);
    Size channels = SEEDED_PICK(trial->random, 1, 2, 3, 8, 17);
    Size outputs = SEEDED_PICK(trial->random, 1, 2, 5, 16, 35);
    check_conv(trial, c, channels, outputs, SEEDED_PICK(trial->random, 1, 1, 1, 2, 3));
}

// Padded in full, these inputs would have more elements than a tensor may.
static void spread_convolutions(Trial *trial) {
    int64_t far = 100000 + trial->seed;
    Convolution c = {{{1, 2, 1}, {far, far, trial->seed % 2 ? far : 1}, PADDING_SAME},
                     SHAPE(1, 5, 3, 8),
                     SHAPE(3, 3, 3)};
    check_conv(trial, c, 4, 9, 1);
}

static void paired_convolutions(Trial *trial) {
    Convolution c = {{{2, 2}, {1, 1 + trial->seed % 2}, PADDING_SAME}, SHAPE(1, 5, 7), SHAPE(3, 3)};
    check_conv(trial, c, 36 + trial->seed % 3 * 2, 330, 1);
}

static Value *rectified(Trial *trial, Value *x) {
    return build_max(trial->b, x, build_scalar_like(trial->b, x, 0));
}

// Rows that are all zero or never, and perhaps an infinity that must make NaN of a zero.
static void sparse_dots(Trial *trial) {
    Size m = SEEDED_PICK(trial->random, 1, 2, 9, 30, 300);
    Size k = seeded_int(trial->random, 30, m == 300 ? 70 : 300);
    Size n = seeded_int(trial->random, 30, 300);
    Tensor x = trial_tensor(trial, DT_F32, SHAPE(m, k));
    Tensor y = trial_tensor(trial, DT_F32, SHAPE(k, n));
    for (int64_t i = k; i < k * int_min(m, 3); i++) {
        ((float *)x.data)[i] += i < 2 * k ? 2 : -2;
    }
    if (trial->seed % 4 == 0) {
        Tensor *spoiled = trial->seed % 8 ? &x : &y;
        ((float *)spoiled->data)[seeded_int(trial->random, 0, tensor_count(spoiled) - 1)] =
            one_in(trial, 2) ? INFINITY : NAN;
    }
    check_product(trial,
                  build_dot(trial->b, rectified(trial, trial_feed(trial, x)), as_constant(trial, y),
                            any_bias(trial, n), false, false),
                  4 * k);
}

static void sparse_convolutions(Trial *trial) {
    Convolution c = any_convolution(trial, 0);
    Size outputs = seeded_int(trial->random, 40, 140);
    shape_push(&c.x, seeded_int(trial->random, 20, 40));
    shape_push(&c.filter, c.x.dims[c.x.rank - 1]);
    int64_t terms = shape_count(&c.filter);
    shape_push(&c.filter, outputs);
    Value *x = rectified(trial, trial_input(trial, DT_F32, c.x));
    check_product(trial,
                  build_conv(trial->b, x, trial_constant(trial, DT_F32, c.filter),
                             any_bias(trial, outputs), &c.window, 1),
                  terms);
}

static void depthwise_convolutions(Trial *trial) {
    Convolution c = any_convolution(trial, 0);
    Size multiplier = SEEDED_PICK(trial->random, 1, 1, 1, 2, 5);
    check_conv(trial, c, 1, multiplier, seeded_int(trial->random, 2, 40 / multiplier));
}

static void narrow_groups(Trial *trial) {
    Convolution c = any_convolution(trial, 0);
    Size width = SEEDED_PICK(trial->random, 2, 4, 8);
    check_conv(trial, c, width, width, seeded_int(trial->random, 1, 5) * 16 / width);
}

static void winograd_convolutions(Trial *trial) {
    Convolution c = any_convolution(trial, 3);
    Size channels = seeded_int(trial->random, 8, 30);
    check_conv(trial, c, channels, seeded_int(trial->random, 12, 70), 1);
}

// Windows that Winograd takes in several planes, with perhaps one input that is not finite.
static void long_winograd(Trial *trial) {
    static const Size windows[][4] = {{5, 5, 1, 1}, {7, 1, 1, 1}, {1, 7, 1, 2},  {4, 8, 1, 1},
                                      {5, 6, 2, 1}, {3, 1, 1, 3}, {1, 11, 2, 1}, {6, 2, 1, 1}};
    const Size *window = windows[trial->seed % COUNT_OF(windows)];
    Size channels = seeded_int(trial->random, 12, 21);
    Size outputs = seeded_int(trial->random, 30, 50);
    Size width = seeded_int(trial->random, 11, 12) * window[2] * window[3];
    Tensor x = trial_tensor(trial, DT_F32, SHAPE(1, 12 * window[2] * window[3], width, channels));
    if (one_in(trial, 2)) {
        ((float *)x.data)[seeded_int(trial->random, 0, tensor_count(&x) - 1)] = INFINITY;
    }
    Value *filter = any_weights(trial, SHAPE(window[0], window[1], channels, outputs));
    Value *y =
        build_conv(trial->b, trial_feed(trial, x), filter, NULL,
                   &(Window){{window[2], window[2]}, {window[3], window[3]}, PADDING_SAME}, 1);
    trial->tolerance =
        2e-5; // F(6,3) along two axes reaches 1e-5, a twentieth of the rule for models
    trial->floor = 1 + sqrt((double)(window[0] * window[1] * channels));
    trial_check(trial, VALUES(y));
}

static void leaky_epilogues(Trial *trial) {
    Builder *b = trial->b;
    Value *x = trial_input(trial, DT_F32, SHAPE(5, 9));
    Value *y = build_dot(b, x, trial_constant(trial, DT_F32, SHAPE(9, 21)), NULL, false, false);
    Value *leak =
        build_mul(b, y, build_scalar_like(b, y, (double[]){0.25, -0.5, 3}[trial->seed % 3]));

    trial->passes = fusion;
    trial_check(trial,
                VALUES(trial->seed < 3
                           ? build_select(b, build_less(b, build_scalar_like(b, y, 0), y), y, leak)
                           : build_max(b, leak, y)));
}

// Filters too large to keep expanded, over inputs with an offset, in different units, and with
// values that are not finite.
static void badly_scaled_winograd(Trial *trial) {
    Size size = (Size[]){7, 12, 18}[trial->seed % 3];
    Size channels = size == 7 ? 500 : 90;
    Size outputs = size == 7 ? 20 : 70;
    Tensor x = trial_tensor(trial, DT_F32, SHAPE(1, size, size, channels));
    Tensor filter = trial_tensor(trial, DT_F32, SHAPE(3, 3, channels, outputs));
    float *xs = x.data, *weights = filter.data;
    for (int64_t i = 0; i < tensor_count(&x); i++) {
        xs[i] = (xs[i] + 1) * powf(10, (float)(i % channels % 9 - 4));
    }
    for (int64_t i = 0; i < tensor_count(&filter); i++) {
        weights[i] /= powf(10, (float)(i / outputs % channels % 9 - 4));
    }
    if (trial->seed >= 3) {
        xs[seeded_int(trial->random, 0, tensor_count(&x) - 1)] = INFINITY;
        xs[seeded_int(trial->random, 0, tensor_count(&x) - 1)] = NAN;
    }
    trial->floor = 2 * sqrt(9.0 * (double)channels); // three times a typical sum
    trial_check(trial, VALUES(build_conv(trial->b, trial_feed(trial, x), as_constant(trial, filter),
                                         NULL, &(Window){.padding = PADDING_SAME}, 1)));
}

static void transposed_convolutions(Trial *trial) {
    Convolution c = any_convolution(trial, 0);
    Size channels = SEEDED_PICK(trial->random, 1, 3, 20);
    Size outputs = SEEDED_PICK(trial->random, 1, 2, 8, 19);
    Dims space = NO_DIMS;
    for (int axis = 0; axis < c.filter.rank; axis++) {
        if (trial->seed % 4 == 0) { // windows that do not overlap
            c.window.padding = PADDING_SAME;
            c.window.strides[axis] = c.filter.dims[axis];
            c.window.dilations[axis] = 1;
        }
        Size *size = &c.x.dims[axis + 1];
        dims_push(&space, build_size(trial->b, *size));
        assert_ok(window_output(NULL, &c.window, axis, *size, c.filter.dims[axis], size));
    }
    int64_t terms = shape_count(&c.filter) * channels;
    shape_push(&c.x, channels);
    shape_push(&c.filter, outputs);
    shape_push(&c.filter, channels);
    Value *x = any_input(trial, c.x);
    Value *filter = any_weights(trial, c.filter);
    check_product(
        trial,
        build_conv_transpose(trial->b, x, filter, any_bias(trial, outputs), &c.window, space),
        terms);
}

static Value *random_conv(Trial *trial, Value *x, Size taps, int64_t stride, Size outputs,
                          int64_t groups) {
    Value *filter =
        trial_constant(trial, DT_F32, SHAPE(taps, taps, value_size(x, -1) / groups, outputs));
    return build_conv(
        trial->b, x, filter, trial_constant(trial, DT_F32, SHAPE(outputs)),
        &(Window){{stride, stride}, {1 + (groups > 1 && one_in(trial, 4)), 1}, PADDING_SAME},
        groups);
}

// Inverted residual blocks and their halves, too large for the cache.
static void chains(Trial *trial) {
    Builder *b = trial->b;
    Size wide = seeded_int(trial->random, 50, 60);
    Size narrow = trial->seed % 3 == 0 ? wide : 5;
    Value *x = build_unary(b, SCALAR_NEG, trial_input(trial, DT_F32, SHAPE(2, 37, 71, narrow)));
    Value *y =
        narrow == wide
            ? x
            : build_unary(b, SCALAR_TANH,
                          random_conv(trial, x, SEEDED_PICK(trial->random, 1, 1, 2), 1, wide, 1));
    int64_t stride = 1 + trial->seed % 2;
    y = build_max(b, random_conv(trial, y, SEEDED_PICK(trial->random, 3, 5), stride, wide, wide),
                  build_scalar_like(b, y, 0));
    if (trial->seed % 3 != 1) {
        y = random_conv(trial, y, 1, 1, narrow == wide ? 12 + 50 * (trial->seed % 2) : narrow, 1);
        y = stride == 1 && narrow != wide ? build_add(b, y, x) : y;
    }
    trial->passes = fusion;
    trial->floor = 20;
    trial_check(trial, VALUES(y));
}

static Tensor rounded_to_bfloat(Tensor tensor) {
    for (float *at = tensor.data, *end = at + tensor_count(&tensor); at < end; at++) {
        *at = bfloat_to_float(bfloat_from_float(*at));
    }
    return tensor;
}

// Operands that bfloat16 holds exactly lose nothing at `--precision fast`.
static void fast_products(Trial *trial) {
    Size taps = SEEDED_PICK(trial->random, 1, 1, 2, 4);
    Size channels = seeded_int(trial->random, 20, taps == 1 ? 700 : 50);
    Size outputs = seeded_int(trial->random, 9, 150);
    Size width = seeded_int(trial->random, 1, 12);
    Value *x = trial_feed(
        trial, rounded_to_bfloat(trial_tensor(trial, DT_F32, SHAPE(1, 3, width, channels))));
    Value *filter = as_constant(trial, rounded_to_bfloat(trial_tensor(
                                           trial, DT_F32, SHAPE(taps, taps, channels, outputs))));
    trial->precision = "fast";
    check_product(trial,
                  build_conv(trial->b, x, filter, any_bias(trial, outputs),
                             &(Window){.padding = PADDING_SAME}, 1),
                  taps * taps * channels);
}

static void gated_convolutions(Trial *trial) {
    static const char *const passes[] = {"fold-gates", "fuse-epilogues", NULL};
    Size images = seeded_int(trial->random, 1, 3);
    Size channels = seeded_int(trial->random, 1, 40);
    Value *x = any_input(trial, SHAPE(images, 9, 11, channels));
    Value *gates = any_input(trial, SHAPE(one_in(trial, 4) ? 1 : images, 1, 1, channels));
    Value *scaled = trial->seed % 2 ? build_mul(trial->b, x, gates) : build_mul(trial->b, gates, x);
    trial->passes = passes;
    trial->floor = 8;
    trial_check(trial, VALUES(random_conv(trial, scaled, 1, 1 + one_in(trial, 4),
                                          seeded_int(trial->random, 1, 30), 1)));
}

static void siblings(Trial *trial) {
    static const char *const passes[] = {"merge-siblings", "fuse-epilogues", NULL};
    Builder *b = trial->b;
    Value *x = any_input(trial, SHAPE(2, 5, 6, 7));
    bool transposed = one_in(trial, 2);
    Value *results[4];
    for (size_t i = 0; i < COUNT_OF(results); i++) {
        Size columns = seeded_int(trial->random, 1, 20);
        if (one_in(trial, 2)) {
            results[i] = random_conv(trial, x, SEEDED_PICK(trial->random, 1, 3, 3), 1, columns, 1);
        } else {
            Value *weights =
                trial_constant(trial, DT_F32, transposed ? SHAPE(columns, 7) : SHAPE(7, columns));
            results[i] = build_dot(b, x, weights, any_bias(trial, columns), false, transposed);
        }
    }
    trial->passes = passes;
    trial->floor = 8;
    trial_check(trial, (Values){results, COUNT_OF(results)});
}

static void wide_dots(Trial *trial) {
    Seeded *random = trial->random;
    DType dtype = SEEDED_PICK(random, DT_F64, DT_I32, DT_I64);
    int64_t m = seeded_int(random, 1, 5), k = seeded_int(random, 1, 11),
            n = seeded_int(random, 1, trial->seed % 5 ? 20 : 150);
    bool turns_x = trial->seed & 1, turns_y = trial->seed & 2;
    Value *x = trial_input(trial, dtype, turns_x ? SHAPE(2, 1, k, m) : SHAPE(2, 1, m, k));
    Value *y = trial_input(trial, dtype, turns_y ? SHAPE(3, n, k) : SHAPE(3, k, n));
    Value *bias = trial_input(trial, dtype, trial->seed % 3 ? SHAPE(n) : SCALAR_SHAPE);
    Value *product = build_dot(trial->b, trial_scatter_memory(trial, x),
                               trial_scatter_memory(trial, y), bias, turns_x, turns_y);
    trial->tolerance = 1e-14;
    trial_check(trial, VALUES(build_concat(trial->b, VALUES(product, product), -1)));
}

#define TRIALS(X)                                                                                  \
    X(long_winograd, 16)                                                                           \
    X(spread_convolutions, 4)                                                                      \
    X(sparse_dots, 40)                                                                             \
    X(sparse_convolutions, 12)                                                                     \
    X(leaky_epilogues, 6)                                                                          \
    X(fast_products, 20)                                                                           \
    X(gated_convolutions, 12)                                                                      \
    X(narrow_groups, 30)                                                                           \
    X(siblings, 20)                                                                                \
    X(chains, 6)                                                                                   \
    X(small_dots, 300)                                                                             \
    X(wide_dots, 40)                                                                               \
    X(large_dots, 32)                                                                              \
    X(badly_scaled_dots, 3)                                                                        \
    X(direct_convolutions, 120)                                                                    \
    X(paired_convolutions, 6)                                                                      \
    X(depthwise_convolutions, 200)                                                                 \
    X(winograd_convolutions, 50)                                                                   \
    X(badly_scaled_winograd, 6)                                                                    \
    X(transposed_convolutions, 80)
#define DEFINE_TEST(body, count)                                                                   \
    static void test_##body(void **state) {                                                        \
        (void)state;                                                                               \
        trial_repeat(count, body);                                                                 \
    }
TRIALS(DEFINE_TEST)

int main(void) {
#define LIST_TEST(body, count) cmocka_unit_test(test_##body),
    const struct CMUnitTest tests[] = {TRIALS(LIST_TEST)};
    return cmocka_run_group_tests(tests, NULL, NULL) || kernels_were_missed("kernels/product/");
}
