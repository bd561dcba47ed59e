// `rn.pool`: the largest or the mean element of each window.
#include "kernels/picture/params.h"
#include "ops/reduction/reduction.h"
#include "ops/window.h"

static const char *const KINDS[] = {"max", "mean", NULL};

static bool is_mean(const Op *op) {
    return op_choice(op, "kind", KINDS, POOL_MAX) == POOL_MEAN;
}

static WindowGeometry pool_geometry(const Op *op, const Shape *input, const Shape *output) {
    Window window = op_window(op);
    Ints taps = op_ints(op, "taps");
    return window_geometry(&window, input, output, taps.at);
}

static Status infer_pool(Inference *in) {
    const Type *x = in->operands[0];
    Ints taps = op_ints(in->op, "taps");
    Window window = op_window(in->op);
    Shape shape = x->shape;
    REQUIRE(taps.count >= 1 && taps.count <= MAX_SPATIAL && shape.rank == taps.count + 2 &&
                (dtype_is_float(x->dtype) || dtype_is_integer(x->dtype)),
            RN_INVALID_ARGUMENT, "cannot pool %s over %d axes", describe_type(x).text, taps.count);
    (void)is_mean(in->op);
    for (int axis = 0; axis < taps.count; axis++) {
        REQUIRE(taps.at[axis] > 0, RN_INVALID_ARGUMENT, "the window's size must be positive");
        TRY(window_output(in->symbols, &window, axis, x->shape.dims[axis + 1], taps.at[axis],
                          &shape.dims[axis + 1]));
    }
    return infer_moved(in, &shape, type_quant_axis(x));
}

// Lists the input pixels under an output pixel's window, in time that the input's size bounds.
static int64_t list_sources(const WindowGeometry *g, int64_t pixel, int64_t *sources) {
    int64_t count = window_volume(g->input) > 0, input_step = 1;
    sources[0] = 0;
    for (int axis = MAX_SPATIAL - 1; axis >= 0; axis--) {
        int64_t step = g->dilations[axis], listed = 0;
        int64_t first = pixel % g->output[axis] * g->strides[axis] - g->pads_low[axis];
        int64_t end = first + g->taps[axis] * step, previous = 0;
        for (int64_t at = first < 0 ? (first % step + step) % step : first;
             at < end && at < g->input[axis]; previous = at, at += step) {
            for (int64_t i = 0; i < count; i++, listed++) {
                int64_t earlier = listed < count ? listed : listed - count;
                sources[listed] = sources[earlier] + (at - previous) * input_step;
            }
        }
        count = listed;
        pixel /= g->output[axis];
        input_step *= g->input[axis];
    }
    return count;
}

static Status eval_pool(Evaluation *e) {
    const Tensor *x = &e->operands[0], *out = &e->results[0];
    if (tensor_count(out) == 0) {
        return OK;
    }
    WindowGeometry g = pool_geometry(e->op, &x->shape, &out->shape);
    int64_t channels = x->shape.dims[x->shape.rank - 1], pixels = window_volume(g.output);
    int64_t *sources = NEW_ARRAY(e->scratch, int64_t, window_volume(g.input) + 1);
    double *sums = NEW_ARRAY(e->scratch, double, channels);
    size_t bytes = channels * dtype_size(x->dtype);
    bool mean = is_mean(e->op);
    for (int64_t pixel = 0; pixel < x->shape.dims[0] * pixels; pixel++) {
        const char *image = (const char *)x->data + pixel / pixels * window_volume(g.input) * bytes;
        char *to = (char *)out->data + pixel * bytes;
        int64_t count = list_sources(&g, pixel % pixels, sources);
        TRY(e->poll(e));
        reduction_fill(REDUCE_MAX, x->dtype, true, to, channels);
        for (int64_t i = 0; i < count; i++) {
            const char *from = image + sources[i] * bytes;
            reduction_combine(REDUCE_MAX, x->dtype, to, from, to, mean ? 0 : channels);
            for (int64_t c = 0; mean && c < channels; c++) {
                sums[c] += element_get(x->dtype, from, c);
            }
        }
        for (int64_t c = 0; mean && c < channels; c++) {
            element_set(x->dtype, to, c, sums[c] / (double)count);
            sums[c] = 0;
        }
    }
    return OK;
}

static double pool_cost(const Inference *in) {
    Ints taps = op_ints(in->op, "taps");
    double cost = (double)shape_count(&in->results[0].shape);
    for (int axis = 0; axis < taps.count; axis++) {
        cost *= (double)taps.at[axis];
    }
    return cost;
}

static bool bind_pool(Binder *binder) {
    if (binder->types->results[0].dtype != DT_F32) {
        return false;
    }
    const View *x = bind_rows(binder, 0), *out = bind_result(binder, 0);
    WindowGeometry g = pool_geometry(binder->op, &x->shape, &out->shape);
    PoolParams params = {is_mean(binder->op), x->shape.dims[x->shape.rank - 1], view_row_stride(x),
                         view_row_stride(out)};
    for (int axis = 0; axis < MAX_SPATIAL; axis++) {
        params.input[axis] = g.input[axis];
        params.output[axis] = g.output[axis];
        params.taps[axis] = g.taps[axis];
        params.strides[axis] = g.strides[axis];
        params.dilations[axis] = g.dilations[axis];
        params.pads_low[axis] = g.pads_low[axis];
    }
    bind_step(binder, &(StepSpec){KERNEL_pool, STEP_PARAMS(params), STEP_BUFFERS(x->ref, out->ref),
                                  .tasks = x->shape.dims[0] * g.output[0] * g.output[1],
                                  .cycles = 2 * pool_cost(binder->types) / binder->machine->lanes});
    return true;
}

static const OpDef pool_op = {
    .name = "rn.pool",
    .flags = OP_WRITES_ROWS,
    .operands = 1,
    .results = 1,
    .infer = infer_pool,
    .eval = eval_pool,
    .cost = pool_cost,
    .bind = bind_pool,
};

const OpDef *const pool_ops[] = {&pool_op, NULL};

Value *build_pool(Builder *b, PoolKind kind, Value *x, const int64_t *taps, const Window *window) {
    int spatial = value_rank(x) - 2;
    build_require(b, spatial >= 1 && spatial <= MAX_SPATIAL, "cannot pool %s",
                  describe_type(x->type).text);
    AttrList own = ATTRS({"kind", attr_text(b->arena, KINDS[kind])},
                         {"taps", attr_ints(b->arena, taps, spatial)});
    return build_value(b, &pool_op, VALUES(x), window_attrs(b->arena, window, spatial, own));
}
