// Reading and writing variables.
#include "lower/lowering.h"
#include "lower/resource.h"
#include "ops/variants/variant.h"

static Value *lower_read(Builder *b, const Op *op) {
    return build_resource_read(b, op_operand(op, 0));
}

static void lower_assign(Builder *b, const Op *op, Value **results) {
    (void)results;
    build_resource_write(b, op_operand(op, 0), op_operand(op, 1));
}

static void lower_assign_update(Builder *b, const Op *op, Value **results) {
    (void)results;
    Value *old = lower_read(b, op);
    Value *change = op_operand(op, 1);
    build_require(b, shape_compatible(value_shape(old), value_shape(change)),
                  "cannot update a variable of %s by %s", describe_type(old->type).text,
                  describe_type(change->type).text);
    build_resource_write(b, op_operand(op, 0), build_binary(b, lowering_variant(op), old, change));
}

static Value *lower_is_initialized(Builder *b, const Op *op) {
    String name = resource_name(b, op_operand(op, 0));
    const Op *global = module_find(b->module, name);
    if (global && op_attr(global, "value")) {
        return build_scalar(b, DT_BOOL, 1);
    }
    return build_value(b, &variable_is_set_op, NO_VALUES,
                       ATTRS({"name", attr_string(b->arena, name)}));
}

static Value *lower_shape(Builder *b, const Op *op) {
    return build_pack_dims(b, build_dims(b, lower_read(b, op)), value_dtype(op_result(op, 0)));
}

static Value *lower_gather(Builder *b, const Op *op) {
    Value *indices = op_operand(op, 1);
    int64_t batch_dims = op_int(op, "batch_dims", 0);
    batch_dims += batch_dims < 0 ? value_rank(indices) : 0;
    build_require(b, batch_dims >= 0 && batch_dims <= MAX_RANK, "batch_dims is out of range");
    return build_gather(b, lower_read(b, op), indices, (int)batch_dims, (int)batch_dims);
}

static Value *lower_gather_nd(Builder *b, const Op *op) {
    return build_gather_nd(b, lower_read(b, op), op_operand(op, 1));
}

// Subtraction adds the negative; division divides by the product of all divisors for a place.
static Value *build_scatter_with(Builder *b, ScalarOp how, Value *x, Value *indices,
                                 Value *updates) {
    switch (how) {
    case SCALAR_ADD:
        return build_scatter(b, REDUCE_SUM, x, indices, updates);
    case SCALAR_SUB:
        return build_scatter(b, REDUCE_SUM, x, indices, build_unary(b, SCALAR_NEG, updates));
    case SCALAR_MUL:
        return build_scatter(b, REDUCE_PRODUCT, x, indices, updates);
    case SCALAR_DIV: {
        Value *ones = build_broadcast(b, build_scalar_like(b, x, 1), build_dims(b, x));
        return build_div(b, x, build_scatter(b, REDUCE_PRODUCT, ones, indices, updates));
    }
    case SCALAR_MIN:
        return build_scatter(b, REDUCE_MIN, x, indices, updates);
    case SCALAR_MAX:
        return build_scatter(b, REDUCE_MAX, x, indices, updates);
    default:
        return build_scatter(b, REDUCE_REPLACE, x, indices, updates);
    }
}

static void lower_scatter(Builder *b, const Op *op, Value **results) {
    (void)results;
    Value *x = lower_read(b, op);
    Value *indices = op_operand(op, 1);
    Value *updates = op_operand(op, 2);
    if (value_rank(updates) == 0) {
        Dims dims = build_dims(b, indices);
        for (int axis = 1; axis < value_rank(x); axis++) {
            dims_push(&dims, build_dim(b, x, axis));
        }
        updates = build_broadcast(b, updates, dims);
    }
    indices = build_expand(b, indices, value_rank(indices));
    build_resource_write(b, op_operand(op, 0),
                         build_scatter_with(b, lowering_variant(op), x, indices, updates));
}

static void lower_scatter_nd(Builder *b, const Op *op, Value **results) {
    (void)results;
    build_resource_write(b, op_operand(op, 0),
                         build_scatter_with(b, lowering_variant(op), lower_read(b, op),
                                            op_operand(op, 1), op_operand(op, 2)));
}

static void lower_slice_assign(Builder *b, const Op *op, Value **results) {
    (void)results;
    Value *x = lower_read(b, op);
    Values operands =
        VALUES(x, op_operand(op, 1), op_operand(op, 2), op_operand(op, 3), op_operand(op, 4));
    Values updated =
        lowering_build(b, "tf.TensorStridedSliceUpdate", operands, op->attrs, &x->type, 1);
    build_resource_write(b, op_operand(op, 0), updated.at[0]);
}

static Value *lower_count_up_to(Builder *b, const Op *op) {
    Value *count = lower_read(b, op);
    Value *limit = build_size(b, op_int(op, "limit", 0));
    build_assert(b, build_less(b, build_cast(b, count, DT_I64), limit), VALUES(limit),
                 "the counter has reached its limit");
    build_resource_write(b, op_operand(op, 0), build_add(b, count, build_scalar_like(b, count, 1)));
    return count;
}

const Lowering variable_lowerings[] = {
    {"tf.VarHandleOp", build_handle_of},
    {"tf.ReadVariableOp", lower_read},
    {"tf.AssignVariableOp", .many = lower_assign},
    {"tf.AssignAddVariableOp", .many = lower_assign_update, SCALAR_ADD},
    {"tf.AssignSubVariableOp", .many = lower_assign_update, SCALAR_SUB},
    {"tf.VarIsInitializedOp", lower_is_initialized},
    {"tf.VariableShape", lower_shape},
    {"tf.ResourceGather", lower_gather},
    {"tf.ResourceGatherNd", lower_gather_nd},
    {"tf.ResourceScatterUpdate", .many = lower_scatter, SCALAR_NONE},
    {"tf.ResourceScatterAdd", .many = lower_scatter, SCALAR_ADD},
    {"tf.ResourceScatterSub", .many = lower_scatter, SCALAR_SUB},
    {"tf.ResourceScatterMul", .many = lower_scatter, SCALAR_MUL},
    {"tf.ResourceScatterDiv", .many = lower_scatter, SCALAR_DIV},
    {"tf.ResourceScatterMin", .many = lower_scatter, SCALAR_MIN},
    {"tf.ResourceScatterMax", .many = lower_scatter, SCALAR_MAX},
    {"tf.ResourceScatterNdUpdate", .many = lower_scatter_nd, SCALAR_NONE},
    {"tf.ResourceScatterNdAdd", .many = lower_scatter_nd, SCALAR_ADD},
    {"tf.ResourceScatterNdSub", .many = lower_scatter_nd, SCALAR_SUB},
    {"tf.ResourceScatterNdMin", .many = lower_scatter_nd, SCALAR_MIN},
    {"tf.ResourceScatterNdMax", .many = lower_scatter_nd, SCALAR_MAX},
    {"tf.ResourceStridedSliceAssign", .many = lower_slice_assign},
    {"tf.ResourceCountUpTo", lower_count_up_to},
    {0},
};
