// `rn.slice` and `rn.update_slice`: reading and replacing a block.
#include "base/checked.h"
#include "ops/movement/movement.h"
#include "ops/movement/strided.h"

#include <inttypes.h>

// A step for every axis, where the op names none too.
static Ints op_steps(const Op *op, int rank) {
    Ints steps = op_ints(op, "steps");
    if (steps.count == 0) {
        for (; steps.count < rank; steps.count++) {
            steps.at[steps.count] = 1;
        }
    }
    return steps;
}

// An empty run may start anywhere.
static bool run_fits(int64_t start, int64_t size, int64_t step, int64_t limit) {
    int64_t last;
    return size == 0 || (start >= 0 && start < limit && CHECKED_MUL(size - 1, step, &last) &&
                         CHECKED_ADD(start, last, &last) && last >= 0 && last < limit);
}

static bool block_fits(const Shape *whole, const Shape *block, const int64_t *starts,
                       const Ints *steps) {
    for (int axis = 0; axis < whole->rank; axis++) {
        if (!run_fits(starts[axis], block->dims[axis], steps->at[axis], whole->dims[axis])) {
            return false;
        }
    }
    return true;
}

static Status locate_block(const Shape *whole, const Shape *block, const int64_t *starts,
                           const Ints *steps, Strided *layout) {
    *layout = strided_dense(whole);
    layout->shape = *block;
    for (int axis = 0; axis < whole->rank; axis++) {
        int64_t size = block->dims[axis];
        REQUIRE(run_fits(starts[axis], size, steps->at[axis], whole->dims[axis]),
                RN_INVALID_ARGUMENT,
                "%" PRId64 " elements from index %" PRId64 " are out of range for axis %d of %s",
                size, starts[axis], axis, describe(DT_NONE, whole).text);
        layout->offset += size ? starts[axis] * layout->strides[axis] : 0;
        layout->strides[axis] *= size > 1 ? steps->at[axis] : 1;
    }
    return OK;
}

static View view_block(const View *whole, const Shape *block, const int64_t *starts,
                       const Ints *steps) {
    View view = *whole;
    for (int axis = 0; axis < block->rank; axis++) {
        view = view_narrow(&view, axis, starts[axis], block->dims[axis]);
        view.strides[axis] *= block->dims[axis] > 1 ? steps->at[axis] : 1;
    }
    return view;
}

static Status require_starts(const Type *starts, int rank) {
    REQUIRE(starts->dtype == DT_I64 && starts->shape.rank == 1 && starts->shape.dims[0] == rank,
            RN_INVALID_ARGUMENT, "the starts must be int64[%d], not %s", rank,
            describe_type(starts).text);
    return OK;
}

static Status infer_slice(Inference *in) {
    const Type *x = in->operands[0];
    Shape shape;
    TRY(infer_sizes(in, 2, in->op->operand_count - 2, &shape));
    Ints steps = op_steps(in->op, shape.rank);
    REQUIRE(shape.rank == x->shape.rank && steps.count == shape.rank, RN_INVALID_ARGUMENT,
            "a slice of %s needs a size and a step for each axis", describe_type(x).text);
    TRY(require_starts(in->operands[1], shape.rank));
    for (int axis = 0; axis < shape.rank; axis++) {
        REQUIRE(steps.at[axis] != 0, RN_INVALID_ARGUMENT, "the step of axis %d is zero", axis);
        REQUIRE(x->shape.dims[axis] < 0 || shape.dims[axis] <= x->shape.dims[axis],
                RN_INVALID_ARGUMENT, "%" PRId64 " elements are out of range for axis %d of %s",
                shape.dims[axis], axis, describe_type(x).text);
    }
    int quant_axis = type_quant_axis(x);
    return infer_moved(in, &shape, quant_axis >= 0 && steps.at[quant_axis] > 0 ? quant_axis : -1);
}

static Status eval_slice(Evaluation *e) {
    const Tensor *x = &e->operands[0], *out = &e->results[0];
    Ints steps = op_steps(e->op, x->shape.rank);
    Strided layout;
    TRY(locate_block(&x->shape, &out->shape, e->operands[1].data, &steps, &layout));
    strided_gather(&layout, x, out->data);
    return OK;
}

static const int64_t ORIGIN[MAX_RANK];

// Whether kernels can take a block: its starts are good, or else some starts could be.
static bool block_can_fit(const Shape *whole, const Shape *block, const int64_t *starts,
                          const Ints *steps) {
    int64_t best[MAX_RANK];
    for (int axis = 0; axis < whole->rank; axis++) {
        best[axis] = steps->at[axis] > 0 ? 0 : whole->dims[axis] - 1;
    }
    return block_fits(whole, block, starts ? starts : best, steps);
}

// Copies between `part` and the block of `whole` whose starts are an operand.
static void bind_copy_at(Binder *binder, const View *whole, const View *part, const Ints *steps,
                         bool writes_whole) {
    View block = view_block(whole, &part->shape, ORIGIN, steps);
    const View *from = writes_whole ? part : &block, *to = writes_whole ? &block : part;
    CopyAtParams params = {copy_params(from, to), writes_whole, whole->shape.rank};
    for (int axis = 0; axis < params.rank; axis++) {
        params.axes[axis].size = whole->shape.dims[axis];
        params.axes[axis].stride = whole->strides[axis];
        params.axes[axis].reach = (part->shape.dims[axis] - 1) * steps->at[axis];
    }
    Ref starts = bind_dense(binder, writes_whole ? 2 : 1)->ref;
    bind_step(binder,
              &(StepSpec){KERNEL_copy_at, STEP_PARAMS(params),
                          STEP_BUFFERS(from->ref, to->ref, starts), .tasks = params.copy.dims[0],
                          .cycles = (double)shape_count(&part->shape) / 4});
}

static bool bind_slice(Binder *binder) {
    const Shape *shape = &binder->types->results[0].shape;
    const int64_t *starts = bind_known(binder, 1);
    Ints steps = op_steps(binder->op, shape->rank);
    if (!block_can_fit(&binder->types->operands[0]->shape, shape, starts, &steps)) {
        return false;
    }
    const View *x = bind_view(binder, 0);
    if (starts) {
        View view = view_block(x, shape, starts, &steps);
        bind_alias(binder, 0, &view);
    } else {
        bind_copy_at(binder, x, bind_result(binder, 0), &steps, false);
    }
    return true;
}

static bool starts_at_zero(const Value *starts) {
    double start;
    return value_is_splat(starts, &start) && start == 0;
}

static Value *slice_identity(const Op *op) {
    return starts_at_zero(op_operand(op, 1)) && !op_attr(op, "steps") ? identity_if_same_type(op)
                                                                      : NULL;
}

static const OpDef slice_op = {
    .name = "rn.slice",
    .flags = OP_SIZED | OP_MOVES,
    .operands = VARIADIC,
    .min_operands = 2,
    .results = 1,
    .first_size = 2,
    .infer = infer_slice,
    .eval = eval_slice,
    .bind = bind_slice,
    .identity = slice_identity,
};

static Status infer_update_slice(Inference *in) {
    const Type *x = in->operands[0], *update = in->operands[1];
    TRY(require_same_dtype(x, update));
    bool fits = update->shape.rank == x->shape.rank && !op_attr(in->op, "steps");
    for (int axis = 0; fits && axis < x->shape.rank; axis++) {
        fits = x->shape.dims[axis] < 0 || update->shape.dims[axis] <= x->shape.dims[axis];
    }
    REQUIRE(fits, RN_INVALID_ARGUMENT, "an update of %s is out of range for %s",
            describe_type(update).text, describe_type(x).text);
    in->results[0] = *x;
    return require_starts(in->operands[2], x->shape.rank);
}

static Status eval_update_slice(Evaluation *e) {
    const Tensor *update = &e->operands[1], *out = &e->results[0];
    Ints steps = op_steps(e->op, out->shape.rank);
    Strided layout;
    TRY(locate_block(&out->shape, &update->shape, e->operands[2].data, &steps, &layout));
    memcpy(out->data, e->operands[0].data, tensor_bytes(out));
    strided_scatter(&layout, out, update->data);
    return OK;
}

static Value *update_slice_identity(const Op *op) {
    Value *update = op_operand(op, 1);
    bool whole = type_equal(update->type, op_result(op, 0)->type);
    return whole && starts_at_zero(op_operand(op, 2)) ? update : NULL;
}

static bool bind_update_slice(Binder *binder) {
    const Shape *shape = &binder->types->operands[1]->shape;
    const int64_t *starts = bind_known(binder, 2);
    Ints steps = op_steps(binder->op, shape->rank);
    if (!block_can_fit(&binder->types->operands[0]->shape, shape, starts, &steps)) {
        return false;
    }
    const View *update = bind_view(binder, 1), *out = bind_updated(binder);
    if (starts && shape_count(shape) > 0) {
        View block = view_block(out, shape, starts, &steps);
        bind_copy(binder, update, &block);
    } else if (shape_count(shape) > 0) {
        bind_copy_at(binder, out, update, &steps, true);
    }
    return true;
}

static const OpDef update_slice_op = {
    .name = "rn.update_slice",
    .operands = 3,
    .results = 1,
    .infer = infer_update_slice,
    .eval = eval_update_slice,
    .identity = update_slice_identity,
    .bind = bind_update_slice,
};

const OpDef *const slice_ops[] = {&slice_op, &update_slice_op, NULL};

Value *build_slice(Builder *b, Value *x, Dims starts, Dims sizes, Ints steps) {
    if (value_rank(x) == 0 && sizes.rank == 0) {
        return x;
    }
    bool stepped = false;
    for (int axis = 0; axis < steps.count; axis++) {
        stepped |= steps.at[axis] != 1;
    }
    Values operands =
        sized_operands(b, VALUES(x, build_pack_dims(b, starts, DT_I64)), sizes, NO_DIMS);
    AttrList attrs = ATTRS({"steps", attr_ints(b->arena, steps.at, steps.count)});
    return build_value(b, &slice_op, operands, stepped ? attrs : NO_ATTRS);
}

Value *build_slice_axis(Builder *b, Value *x, int axis, Value *start, Value *size) {
    axis = build_axis(b, axis, value_rank(x));
    Dims starts = NO_DIMS, sizes = NO_DIMS;
    for (int i = 0; i < value_rank(x); i++) {
        dims_push(&starts, i == axis ? start : build_size(b, 0));
        dims_push(&sizes, i == axis ? size : build_dim(b, x, i));
    }
    return build_slice(b, x, starts, sizes, (Ints){0});
}

Value *build_reverse(Builder *b, Value *x, Axes axes) {
    Dims starts = NO_DIMS, sizes = build_dims(b, x);
    Ints steps = {sizes.rank};
    for (int axis = 0; axis < sizes.rank; axis++) {
        bool reversed = axes >> axis & 1;
        dims_push(&starts,
                  reversed ? build_sub(b, sizes.at[axis], build_size(b, 1)) : build_size(b, 0));
        steps.at[axis] = reversed ? -1 : 1;
    }
    return build_slice(b, x, starts, sizes, steps);
}

Value *build_update_slice(Builder *b, Value *x, Value *update, Dims starts) {
    return build_value(b, &update_slice_op, VALUES(x, update, build_pack_dims(b, starts, DT_I64)),
                       NO_ATTRS);
}
