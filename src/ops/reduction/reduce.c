// `rn.reduce`: sums, products, means and extremes over a set of axes.
#include "ops/elementwise/map.h"
#include "ops/elementwise/scalar.h"
#include "ops/movement/strided.h"
#include "ops/reduction/reduction.h"

Axes op_axes(const Op *op) {
    Ints listed = op_ints(op, "axes");
    Axes axes = 0;
    for (int i = 0; i < listed.count; i++) {
        // An axis that no tensor has stays visible to `infer`.
        axes |= 1u << (listed.at[i] >= 0 && listed.at[i] < MAX_RANK ? listed.at[i] : MAX_RANK);
    }
    return axes;
}

static Status infer_reduce(Inference *in) {
    TRY(require_reduction(in, BASIC_KINDS | KIND(MEAN)));
    Shape shape = in->operands[0]->shape;
    Axes axes = op_axes(in->op);
    REQUIRE(axes >> shape.rank == 0, RN_INVALID_ARGUMENT, "%s lacks an axis that is to be reduced",
            describe_type(in->operands[0]).text);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = axes >> axis & 1 ? 1 : shape.dims[axis];
    }
    return infer_moved(in, &shape, type_quant_axis(in->operands[0]));
}

// A walk that visits the reduced axes first.
static Strided reduced_first(const Shape *shape, Axes axes) {
    int64_t permutation[MAX_RANK], count = 0;
    for (unsigned kept = 0; kept < 2; kept++) {
        for (int axis = 0; axis < shape->rank; axis++) {
            if ((axes >> axis & 1) != kept) {
                permutation[count++] = axis;
            }
        }
    }
    return strided_transpose(shape, permutation);
}

static Status divide_sums(DType dtype, char *sums, int64_t count, int64_t terms) {
    if (terms == 0 && dtype < DT_F16) {
        return OK;
    }
    double divisor[2];
    scalar_cast(DT_I64, &terms, dtype, divisor, 1);
    for (int64_t i = 0; i < count; i++) {
        char *sum = sums + i * dtype_size(dtype);
        TRY(scalar_apply(&(ScalarCall){SCALAR_DIV, dtype, dtype, {sum, divisor}, sum, 1}));
    }
    return OK;
}

// The sum behind a mean of integers must not wrap.
static DType sum_type(Reduction kind, DType dtype) {
    return kind != REDUCE_MEAN || dtype >= DT_F16 ? dtype
           : dtype_is_signed(dtype)               ? DT_I64
                                                  : DT_U64;
}

static Status eval_reduce(Evaluation *e) {
    const Tensor *x = &e->operands[0], *out = &e->results[0];
    Reduction kind = op_reduction(e->op);
    int64_t width = tensor_count(out);
    if (width == 0) {
        return OK;
    }
    int64_t terms = tensor_count(x) / width;
    DType wide = reduction_wide_type(sum_type(kind, x->dtype));
    size_t row_bytes = width * dtype_size(wide);
    char *rows = arena_buffer(e->scratch, (terms ? terms : 1) * row_bytes);
    void *ordered = arena_buffer(e->scratch, tensor_bytes(x));
    Strided layout = reduced_first(&x->shape, op_axes(e->op));
    strided_gather(&layout, x, ordered);
    reduction_fill(kind, wide, false, rows, terms ? 0 : width);
    scalar_cast(x->dtype, ordered, wide, rows, terms * width);
    for (int64_t left = terms; left > 1; left -= left / 2) {
        reduction_combine(kind, wide, rows, rows + (left - left / 2) * row_bytes, rows,
                          left / 2 * width);
    }
    if (kind == REDUCE_MEAN) {
        TRY(divide_sums(wide, rows, width, terms));
    }
    scalar_cast(wide, rows, out->dtype, out->data, width);
    return OK;
}

static void reduce_facts(const Inference *in, Size *facts) {
    static Size (*const COMBINE[])(Symbols *, Size, Size) = {size_add, size_mul, size_min,
                                                             size_max};
    const Type *x = in->operands[0];
    Reduction kind = op_reduction(in->op);
    if (!in->facts[0] || kind == REDUCE_MEAN || (x->dtype != DT_I32 && x->dtype != DT_I64)) {
        return;
    }
    int64_t width = shape_count(&in->results[0].shape);
    Strided layout = reduced_first(&x->shape, op_axes(in->op));
    for (int64_t i = 0; i < shape_count(&x->shape); i++) {
        Size term = in->facts[0][strided_offset(&layout, i)];
        Size total = i < width ? term : COMBINE[kind](in->symbols, facts[i % width], term);
        bool wraps = x->dtype == DT_I32 && size_is_known(total) && total != (int32_t)total;
        facts[i % width] = wraps ? SIZE_UNKNOWN : total;
    }
}

// Takes the first run of neighbouring reduced axes out of a shape.
static Split take_run(Shape *shape, Axes *axes) {
    int first = *axes ? __builtin_ctz(*axes) : shape->rank, end = first;
    while (end < shape->rank && (*axes >> end & 1 || shape->dims[end] == 1)) {
        end++;
    }
    Split split = {shape_product(shape, 0, first), shape_product(shape, first, end),
                   shape_product(shape, end, shape->rank)};
    for (int axis = first; axis < end; axis++) {
        shape->dims[axis] = 1;
        *axes &= ~(1u << axis);
    }
    return split;
}

// Sums the pixels of a large picture in bands first. The threads that wrote the picture by rows
// then read their own rows, where sharing out the channels would move half of it between their
// caches.
static Ref sum_bands(Binder *binder, AxisParams params, Split *split, Ref from) {
    enum { LEAST_ROWS = 36, LEAST_ELEMENTS = 16384 };
    static const int64_t band_counts[] = {4, 2, 7, 5, 3};
    bool pays = params.type == DT_F32 &&
                (params.kind == REDUCE_SUM || params.kind == REDUCE_MEAN) && split->inner >= 16 &&
                split->size >= LEAST_ROWS && split->size * split->inner >= LEAST_ELEMENTS;
    for (size_t i = 0; pays && i < COUNT_OF(band_counts); i++) {
        int64_t bands = band_counts[i];
        if (split->size % bands == 0) {
            Ref sums = bind_temporary(binder, split->outer * bands * split->inner * sizeof(float));
            params.result_type = DT_F32;
            params.divisor = 0;
            bind_axis_step(binder, KERNEL_reduce, params,
                           (Split){split->outer * bands, split->size / bands, split->inner}, from,
                           sums);
            split->size = bands;
            return sums;
        }
    }
    return from;
}

// A sum along rows takes over the step that multiplied two dense tensors for it, as in a norm or a
// similarity, so that the products are never stored. The bits are the same.
static bool sum_products(Binder *binder, AxisParams params, Split split, Ref to) {
    const Op *product = op_operand(binder->op, 0)->op;
    bool sums = params.type == DT_F32 ? params.kind == REDUCE_SUM || params.kind == REDUCE_MEAN
                                      : params.type == DT_I32 && params.kind == REDUCE_SUM;
    if (!sums || split.inner > 1 || split.size < REDUCE_SHORT || op_scalar(product) != SCALAR_MUL) {
        return false;
    }
    StepSpec step = bind_producer(binder, 0);
    if (!map_step_is_dense(&step)) {
        return false;
    }
    params.size = (int32_t)split.size;
    params.inner = 1;
    params.multiplies = true;
    bind_step_instead(binder, &(StepSpec){KERNEL_reduce, STEP_PARAMS(params),
                                          STEP_BUFFERS(step.buffers[0], to, step.buffers[1]),
                                          .tasks = split.outer, .cycles = step.cycles});
    return true;
}

// One step for each run of reduced axes.
static bool bind_reduce(Binder *binder) {
    const Type *x = binder->types->operands[0];
    Reduction kind = op_reduction(binder->op);
    Shape shape = x->shape;
    int64_t terms = shape_count(&shape) / shape_count(&binder->types->results[0].shape);
    if (!dtype_is_number(x->dtype) || (terms == 0 && kind == REDUCE_MEAN)) {
        return false;
    }
    Axes axes = op_axes(binder->op);
    AxisParams params = {kind, x->dtype};
    Ref from = bind_dense(binder, 0)->ref;
    do {
        Split split = take_run(&shape, &axes);
        from = sum_bands(binder, params, &split, from);
        params.result_type = axes ? sum_type(kind, x->dtype) : x->dtype;
        params.divisor = kind == REDUCE_MEAN && !axes ? terms : 0;
        Ref to = axes ? bind_temporary(binder, shape_count(&shape) * dtype_size(params.result_type))
                      : bind_result(binder, 0)->ref;
        if (!sum_products(binder, params, split, to)) {
            bind_axis_step(binder, KERNEL_reduce, params, split, from, to);
        }
        params.type = params.result_type;
        from = to;
    } while (axes);
    return true;
}

static const OpDef reduce_op = {
    .name = "rn.reduce",
    .operands = 1,
    .results = 1,
    .infer = infer_reduce,
    .eval = eval_reduce,
    .cost = cost_per_element,
    .identity = identity_if_same_type,
    .facts = reduce_facts,
    .bind = bind_reduce,
};

const OpDef *const reduce_ops[] = {&reduce_op, NULL};

Value *build_reduce(Builder *b, Reduction kind, Value *x, Axes axes, bool keep_dims) {
    Ints listed = {0};
    for (int axis = 0; axis <= MAX_RANK; axis++) {
        if (axes >> axis & 1) {
            listed.at[listed.count++] = axis;
        }
    }
    Value *reduced = build_value(b, &reduce_op, VALUES(x),
                                 ATTRS({"kind", reduction_attr(b, kind)},
                                       {"axes", attr_ints(b->arena, listed.at, listed.count)}));
    return keep_dims ? reduced : build_squeeze(b, reduced, axes);
}
