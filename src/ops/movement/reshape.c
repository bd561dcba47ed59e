// `rn.reshape` and `rn.bitcast`: the same bytes, read in another shape or as another type.
#include "ops/movement/movement.h"

#include <inttypes.h>

// The product of all sizes but one. As in TensorFlow, zeros can be left out to resolve a -1.
static Size product_without(Symbols *symbols, const Shape *shape, int skipped, bool skip_zeros) {
    Size product = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (axis != skipped && !(skip_zeros && shape->dims[axis] == 0)) {
            product = size_mul(symbols, product, shape->dims[axis]);
        }
    }
    return product;
}

// Whatever its formula, a size of the operand is not negative, nor is a part or a multiple of one.
static bool cannot_be_negative(Symbols *symbols, const Shape *from, Size size) {
    bool certain = size_is_nonnegative(symbols, size);
    if (certain || !symbols || !size_is_symbol(size)) {
        return certain;
    }
    SizeFormula formula = size_formula(symbols, size);
    Size whole = formula.op == SIZE_FLOOR_DIV && formula.b > 0 ? formula.a : size;
    for (int axis = 0; !certain && axis < from->rank; axis++) {
        Size own = from->dims[axis];
        certain = own == size || own == whole ||
                  (axis > 0 && size_mul(symbols, from->dims[axis - 1], own) == size);
    }
    return certain;
}

// Works out the one size that is, or may be, -1.
static Status resolve_free_size(Symbols *symbols, const Shape *from, Shape *to) {
    int free_axis = -1, doubtful = 0, doubtful_axis = -1;
    for (int axis = 0; axis < to->rank; axis++) {
        Size size = to->dims[axis];
        if (size_is_known(size) && size < 0) {
            REQUIRE(size == -1, RN_INVALID_ARGUMENT, "size %" PRId64 " is negative", size);
            REQUIRE(free_axis < 0, RN_INVALID_ARGUMENT, "only one size may be -1");
            free_axis = axis;
        } else if (!cannot_be_negative(symbols, from, size)) {
            doubtful++;
            doubtful_axis = axis;
        }
    }
    if (free_axis < 0 && doubtful) {
        for (int axis = 0; axis < to->rank; axis++) {
            if (!cannot_be_negative(symbols, from, to->dims[axis])) {
                to->dims[axis] = SIZE_UNKNOWN;
            }
        }
        free_axis = product_without(symbols, to, doubtful_axis, false) > 0 ? doubtful_axis : -1;
    }
    if (free_axis >= 0) {
        bool has_zero = product_without(symbols, to, free_axis, false) == 0;
        to->dims[free_axis] = size_floor_div(symbols, product_without(symbols, from, -1, has_zero),
                                             product_without(symbols, to, free_axis, true));
    }
    return OK;
}

static int reshaped_quant_axis(const Type *x, const Shape *shape) {
    int from = type_quant_axis(x);
    for (int axis = 0; from >= 0 && from < x->shape.rank && axis < shape->rank; axis++) {
        if (shape->dims[axis] == x->shape.dims[from] &&
            shape_product(shape, 0, axis) == shape_product(&x->shape, 0, from)) {
            return axis;
        }
    }
    return -1;
}

static Status infer_reshape(Inference *in) {
    const Type *x = in->operands[0];
    Shape asked = SCALAR_SHAPE;
    for (int i = 1; i < in->op->operand_count; i++) {
        shape_push(&asked, infer_size(in, i));
    }
    Shape shape = asked;
    TRY(resolve_free_size(in->symbols, &x->shape, &shape));
    Size count = shape_count(&shape);
    bool overflows = shape_is_static(&shape) && !size_is_known(count);
    REQUIRE(!overflows && !size_differs(shape_count(&x->shape), count), RN_INVALID_ARGUMENT,
            "cannot reshape %s to %s", describe_type(x).text, describe(DT_NONE, &asked).text);
    return infer_moved(in, &shape, reshaped_quant_axis(x, &shape));
}

static Status eval_same_bytes(Evaluation *e) {
    memcpy(e->results[0].data, e->operands[0].data, tensor_bytes(&e->results[0]));
    return OK;
}

static bool bind_reshape(Binder *binder) {
    const Shape *shape = &binder->types->results[0].shape;
    View view;
    if (view_reshape(bind_view(binder, 0), shape, &view)) {
        bind_alias(binder, 0, &view);
    } else {
        const View *dense = bind_dense(binder, 0);
        view = view_dense(dense->dtype, shape, dense->ref);
        bind_alias(binder, 0, &view);
    }
    return true;
}

static const OpDef reshape_op = {
    .name = "rn.reshape",
    .flags = OP_SIZED | OP_MOVES,
    .operands = VARIADIC,
    .min_operands = 1,
    .results = 1,
    .first_size = 1,
    .infer = infer_reshape,
    .eval = eval_same_bytes,
    .bind = bind_reshape,
    .identity = identity_if_same_type,
};

static Status infer_bitcast(Inference *in) {
    const Type *x = in->operands[0], *element = op_require_attr(in->op, "dtype", ATTR_TYPE)->type;
    REQUIRE(dtype_is_plain(x->dtype) && dtype_is_plain(element->dtype), RN_INVALID_ARGUMENT,
            "%s cannot be read as %s", dtype_name(x->dtype), dtype_name(element->dtype));
    Size from = (Size)dtype_size(x->dtype), to = (Size)dtype_size(element->dtype);
    Shape shape = x->shape;
    if (from > to) {
        shape_push(&shape, from / to);
    } else if (from < to) {
        REQUIRE(shape.rank > 0 && !size_differs(shape.dims[shape.rank - 1], to / from),
                RN_INVALID_ARGUMENT, "%s cannot be read as %s: its last size must be %" PRId64,
                describe_type(x).text, dtype_name(element->dtype), to / from);
        shape.rank--;
    }
    in->results[0] = (Type){TYPE_TENSOR, element->dtype, shape, element->quant};
    return OK;
}

static bool bind_bitcast(Binder *binder) {
    const Type *result = &binder->types->results[0];
    View view = *bind_view(binder, 0);
    bool is_aligned = dtype_part_size(view.dtype) >= dtype_part_size(result->dtype);
    if (is_aligned && dtype_size(view.dtype) == dtype_size(result->dtype)) {
        view.dtype = result->dtype;
        bind_alias(binder, 0, &view);
    } else if (is_aligned) {
        view = view_dense(result->dtype, &result->shape, bind_dense(binder, 0)->ref);
        bind_alias(binder, 0, &view);
    } else { // a copy, since wider elements need wider alignment
        View out = view_dense(view.dtype, &view.shape, bind_result(binder, 0)->ref);
        bind_copy(binder, &view, &out);
    }
    return true;
}

static const OpDef bitcast_op = {
    .name = "rn.bitcast",
    .operands = 1,
    .results = 1,
    .infer = infer_bitcast,
    .eval = eval_same_bytes,
    .bind = bind_bitcast,
    .identity = identity_if_same_type,
};

const OpDef *const reshape_ops[] = {&reshape_op, &bitcast_op, NULL};

Value *build_reshape(Builder *b, Value *x, Dims dims) {
    return build_value(b, &reshape_op, sized_operands(b, VALUES(x), dims, NO_DIMS), NO_ATTRS);
}

Value *build_expand(Builder *b, Value *x, int axis) {
    int rank = value_rank(x);
    axis = build_axis(b, axis, rank + 1);
    Dims dims = NO_DIMS;
    for (int i = 0; i <= rank; i++) {
        dims_push(&dims, i == axis ? build_size(b, 1) : build_dim(b, x, i - (i > axis)));
    }
    return build_reshape(b, x, dims);
}

Value *build_squeeze(Builder *b, Value *x, Axes axes) {
    Dims dims = NO_DIMS;
    for (int axis = 0; axis < value_rank(x); axis++) {
        if (axes >> axis & 1) {
            build_require(b, !size_differs(value_size(x, axis), 1), "cannot squeeze axis %d of %s",
                          axis, describe_type(x->type).text);
        } else {
            dims_push(&dims, build_dim(b, x, axis));
        }
    }
    return build_reshape(b, x, dims);
}

Value *build_bitcast(Builder *b, Value *x, const Type *element) {
    return build_value(b, &bitcast_op, VALUES(x), ATTRS({"dtype", attr_type(b->arena, element)}));
}
