// `rn.pad`: a border of one value, or of mirrored elements.
#include "ops/movement/movement.h"
#include "ops/movement/strided.h"

#include <inttypes.h>

static const char *const MODES[] = {"constant", "reflect", "symmetric", NULL};

static PadMode op_mode(const Op *op) {
    return (PadMode)op_choice(op, "mode", MODES, PAD_CONSTANT);
}

static Status infer_pad(Inference *in) {
    const Type *x = in->operands[0];
    Shape shape = x->shape, low, high;
    TRY(require_same_dtype(x, in->operands[1]));
    REQUIRE(in->operands[1]->shape.rank == 0, RN_INVALID_ARGUMENT,
            "the value to pad with must be a scalar");
    REQUIRE(in->op->operand_count == 2 + 2 * shape.rank, RN_INVALID_ARGUMENT,
            "%s needs two paddings for each axis", describe_type(x).text);
    TRY(infer_sizes(in, 2, shape.rank, &low), "padding");
    TRY(infer_sizes(in, 2 + shape.rank, shape.rank, &high), "padding");
    PadMode mode = op_mode(in->op);
    for (int axis = 0; axis < shape.rank; axis++) {
        Size size = shape.dims[axis];
        Size widest = low.dims[axis] > high.dims[axis] ? low.dims[axis] : high.dims[axis];
        REQUIRE(widest <= MAX_ELEMENTS, RN_INVALID_ARGUMENT, "padding %" PRId64 " is too large",
                widest);
        REQUIRE(mode == PAD_CONSTANT || size < 0 || widest <= 0 ||
                    widest <= size - (mode == PAD_REFLECT),
                RN_INVALID_ARGUMENT, "axis %d of %s is too short to mirror %" PRId64 " elements",
                axis, describe_type(x).text, widest);
        shape.dims[axis] =
            size_add(in->symbols, size, size_add(in->symbols, low.dims[axis], high.dims[axis]));
    }
    return infer_moved(in, &shape, type_quant_axis(x));
}

// Fills one axis's borders from the elements between them.
static void mirror_axis(const Tensor *out, int axis, int64_t low, int64_t size, int64_t skip) {
    Split split = shape_split(&out->shape, axis);
    int64_t bytes = split.inner * (int64_t)dtype_size(out->dtype), end = low + size;
    for (int64_t outer = 0; outer < split.outer; outer++) {
        char *line = (char *)out->data + outer * split.size * bytes;
        for (int64_t i = 0; i < low; i++) {
            memcpy(line + (low - 1 - i) * bytes, line + (low + skip + i) * bytes, bytes);
        }
        for (int64_t i = 0; end + i < split.size; i++) {
            memcpy(line + (end + i) * bytes, line + (end - 1 - skip - i) * bytes, bytes);
        }
    }
}

static Status eval_pad(Evaluation *e) {
    const Tensor *x = &e->operands[0], *low = &e->operands[2], *out = &e->results[0];
    if (tensor_count(out) == 0) {
        return OK;
    }
    strided_gather(&(Strided){out->shape}, &e->operands[1], out->data);
    Strided inside = strided_dense(&out->shape);
    inside.shape = x->shape;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        inside.offset += tensor_index(&low[axis], 0) * inside.strides[axis];
    }
    strided_scatter(&inside, out, x->data);
    PadMode mode = op_mode(e->op);
    for (int axis = 0; mode != PAD_CONSTANT && axis < x->shape.rank; axis++) {
        mirror_axis(out, axis, tensor_index(&low[axis], 0), x->shape.dims[axis],
                    mode == PAD_REFLECT);
    }
    return OK;
}

// Copies the operand into place, then fills the borders of one axis after another, from the last.
static bool bind_pad(Binder *binder) {
    PadMode mode = op_mode(binder->op);
    View x = *bind_view(binder, 0), value = *bind_view(binder, 1), out = *bind_result(binder, 0);
    View filled = out;
    for (int axis = 0; axis < x.shape.rank; axis++) {
        filled =
            view_narrow(&filled, axis, infer_size(binder->types, 2 + axis), x.shape.dims[axis]);
    }
    bind_copy(binder, &x, &filled);
    for (int axis = x.shape.rank - 1; axis >= 0; axis--) {
        int64_t low = infer_size(binder->types, 2 + axis), end = low + x.shape.dims[axis];
        int64_t skip = mode == PAD_REFLECT, total = out.shape.dims[axis];
        filled = view_narrow(&filled, axis, -low, total);
        for (int side = 0; side < 2; side++) {
            int64_t width = side ? total - end : low;
            View border = view_narrow(&filled, axis, side ? end : 0, width);
            View from =
                view_narrow(&filled, axis, side ? end - 1 - skip : 2 * low - 1 + skip, width);
            from.strides[axis] *= -1;
            if (mode == PAD_CONSTANT) {
                from = view_broadcast(&value, &border.shape);
            }
            if (shape_count(&border.shape) > 0) {
                bind_copy(binder, &from, &border);
            }
        }
    }
    return true;
}

static const OpDef pad_op = {
    .name = "rn.pad",
    .flags = OP_SIZED | OP_WRITES_ROWS,
    .operands = VARIADIC,
    .min_operands = 2,
    .results = 1,
    .first_size = 2,
    .infer = infer_pad,
    .eval = eval_pad,
    .bind = bind_pad,
    .identity = identity_if_same_type,
};

const OpDef *const pad_ops[] = {&pad_op, NULL};

Value *build_pad(Builder *b, PadMode mode, Value *x, Value *value, Dims low, Dims high) {
    Values leading = VALUES(x, value ? value : build_zero(b, value_dtype(x)));
    return build_value(b, &pad_op, sized_operands(b, leading, low, high),
                       ATTRS({"mode", attr_text(b->arena, MODES[mode])}));
}
