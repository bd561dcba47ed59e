// rn.dim, and building with sizes.
#include "ops/build.h"

static Status infer_dim(Inference *in) {
    int64_t axis = op_int(in->op, "axis", -1);
    REQUIRE(axis >= 0 && axis < in->operands[0]->shape.rank, RN_INVALID_ARGUMENT,
            "%s has no axis %jd", describe_type(in->operands[0]).text, (intmax_t)axis);
    in->results[0] = (Type){TYPE_TENSOR, DT_I64, SCALAR_SHAPE};
    return OK;
}

static Status eval_dim(Evaluation *e) {
    *(int64_t *)e->results[0].data = e->operands[0].shape.dims[op_int(e->op, "axis", 0)];
    return OK;
}

static void dim_facts(const Inference *in, Size *facts) {
    facts[0] = in->operands[0]->shape.dims[op_int(in->op, "axis", 0)];
}

static const OpDef dim_op = {
    "rn.dim", .operands = 1, .results = 1, .infer = infer_dim, .eval = eval_dim, .facts = dim_facts,
};

const OpDef *const dim_ops[] = {&dim_op, NULL};

void dims_push(Dims *dims, Value *size) {
    shape_push(&(Shape){.rank = dims->rank}, 0); // fails as a shape of this rank would
    dims->at[dims->rank++] = size;
}

Dims dims_range(Dims dims, int from, int to) {
    Dims range = NO_DIMS;
    for (int i = from; i < to && i < dims.rank; i++) {
        dims_push(&range, dims.at[i]);
    }
    return range;
}

Dims dims_join(Dims first, Dims second) {
    for (int i = 0; i < second.rank; i++) {
        dims_push(&first, second.at[i]);
    }
    return first;
}

Dims dims_repeat(Value *size, int count) {
    Dims dims = NO_DIMS;
    for (int i = 0; i < count; i++) {
        dims_push(&dims, size);
    }
    return dims;
}

Value *build_size(Builder *b, int64_t size) {
    return build_tensor(b, DT_I64, SCALAR_SHAPE, &size);
}

static int known_rank(Builder *b, const Value *x) {
    if (value_rank(x) == RANK_UNKNOWN) {
        build_needs_shapes(b, "the rank of an operand is not known");
    }
    return value_rank(x);
}

Value *build_dim(Builder *b, Value *x, int axis) {
    axis = build_axis(b, axis, known_rank(b, x));
    if (size_is_known(value_size(x, axis))) {
        return build_size(b, value_size(x, axis));
    }
    return build_value(b, &dim_op, VALUES(x), ATTRS({"axis", attr_int(b->arena, axis)}));
}

Dims build_dims(Builder *b, Value *x) {
    Dims dims = {known_rank(b, x)};
    for (int i = 0; i < dims.rank; i++) {
        dims.at[i] = build_dim(b, x, i);
    }
    return dims;
}

Dims build_static_dims(Builder *b, Shape shape) {
    if (shape.rank == RANK_UNKNOWN) {
        build_needs_shapes(b, "the rank of a shape is not known");
    }
    Dims dims = {shape.rank};
    for (int i = 0; i < shape.rank; i++) {
        if (!size_is_known(shape.dims[i])) {
            build_needs_shapes(b, "the shape %s is not fully known",
                               describe(DT_NONE, &shape).text);
        }
        dims.at[i] = build_size(b, shape.dims[i]);
    }
    return dims;
}

Value *build_dims_product(Builder *b, Dims dims, int from, int to) {
    Value *product = from < to ? dims.at[from] : build_size(b, 1);
    for (int i = from + 1; i < to; i++) {
        product = build_mul(b, product, dims.at[i]);
    }
    return product;
}

// The part of a concatenated vector that holds an element, and the element's index there.
static Value *part_holding(Value *vector, int64_t *index) {
    const Op *concat = value_rank(vector) == 1 ? value_op(vector, OP_CONCAT) : NULL;
    int64_t rest = *index;
    for (int i = 0; concat && i < concat->operand_count; i++) {
        Value *part = op_operand(concat, i);
        Size length = value_size(part, 0);
        if (length < 0) {
            break;
        }
        if (rest < length) {
            *index = rest;
            return part;
        }
        rest -= length;
    }
    return vector;
}

Value *build_element(Builder *b, Value *tensor, int64_t index) {
    int64_t count = shape_count(value_shape(tensor));
    build_require(
        b, dtype_is_integer(value_dtype(tensor)) && index >= 0 && (count < 0 || index < count),
        "%s has no integer element %jd", describe_type(tensor->type).text, (intmax_t)index);
    if (tensor->facts && size_is_known(tensor->facts[index])) {
        return build_size(b, tensor->facts[index]);
    }
    // Going to the source leaves the packing of a shape dead.
    tensor = part_holding(tensor, &index);
    if (value_op(tensor, OP_RESHAPE) && value_rank(op_operand(tensor->op, 0)) == 0) {
        tensor = op_operand(tensor->op, 0);
    }
    if (shape_count(value_shape(tensor)) != 1) {
        Value *flat =
            value_rank(tensor) == 1 ? tensor : build_reshape(b, tensor, DIMS(build_size(b, -1)));
        tensor = build_slice_axis(b, flat, 0, build_size(b, index), build_size(b, 1));
    }
    return build_cast(b, build_reshape(b, tensor, NO_DIMS), DT_I64);
}

Dims build_unpack_dims(Builder *b, Value *vector) {
    build_require(b, known_rank(b, vector) <= 1, "a shape must be a vector, not %s",
                  describe_type(vector->type).text);
    int64_t count = shape_count(value_shape(vector));
    if (count < 0) {
        build_needs_shapes(b, "the length of a shape is not known");
    }
    Dims dims = {0};
    for (int64_t i = 0; i < count; i++) {
        dims_push(&dims, build_element(b, vector, i));
    }
    return dims;
}

Value *build_pack_dims(Builder *b, Dims dims, DType dtype) {
    build_require(b, dtype_is_integer(dtype), "a shape cannot be of type %s", dtype_name(dtype));
    int64_t elements[MAX_RANK] = {0};
    bool all_known = true;
    for (int i = 0; all_known && i < dims.rank; i++) {
        Ints known;
        all_known = value_known_ints(dims.at[i], &known) && known.count == 1;
        element_set_int(dtype, elements, i, all_known ? known.at[0] : 0);
    }
    if (all_known) {
        return build_tensor(b, dtype, SHAPE(dims.rank), elements);
    }
    for (int i = 0; i < dims.rank; i++) {
        dims.at[i] = build_cast(b, dims.at[i], dtype);
    }
    return build_stack(b, (Values){dims.at, dims.rank}, 0);
}
