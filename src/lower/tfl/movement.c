// Constants, and the movement ops in which LiteRT differs from TensorFlow.
#include "lower/tfl/common.h"

static Value *stored_operand(Builder *b, const Op *op, int index) {
    return build_stored(b, op_operand(op, index));
}

static Value *as_declared(Builder *b, const Op *op, Value *x) {
    return build_retype(b, x, tfl_result_type(op));
}

static Value *lower_no_value(Builder *b, const Op *op) {
    (void)op;
    return build_tensor(b, DT_BOOL, SHAPE(0, 0), "");
}

static Value *lower_const(Builder *b, const Op *op) {
    Value *value = build_constant(b, op_require_attr(op, "value", ATTR_CONSTANT)->constant);
    DType dtype = tfl_result_type(op)->dtype;
    // MLIR text writes the stored values of an unsigned type as signless ones.
    if (value_dtype(value) != dtype && dtype_size(value_dtype(value)) == dtype_size(dtype)) {
        value = build_bitcast(b, value, type_element(b->arena, dtype));
    }
    return as_declared(b, op, value);
}

// Older files keep the shape in the options, where [0] stands for a scalar.
static Value *lower_reshape(Builder *b, const Op *op) {
    Value *shape = tfl_optional(op, 1);
    Dims dims = NO_DIMS;
    if (shape && value_rank(shape) == 1 && dtype_is_integer(value_dtype(shape))) {
        dims = build_unpack_dims(b, shape);
    } else {
        Ints sizes = op_ints(op, "new_shape");
        for (int i = 0; i < sizes.count && (sizes.count > 1 || sizes.at[0] != 0); i++) {
            dims_push(&dims, build_size(b, sizes.at[i]));
        }
    }
    return as_declared(b, op, build_reshape(b, op_operand(op, 0), dims));
}

static Value *lower_concatenation(Builder *b, const Op *op) {
    const Type *type = tfl_result_type(op);
    Value **parts = NEW_ARRAY(b->arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        Value *part = op_operand(op, i);
        if (type->dtype == DT_U8 && type->quant && is_quantized(part) &&
            !quant_equal(part->type->quant, type->quant)) {
            part = tfl_rescale_part(b, part, type);
        }
        parts[i] = build_retype(b, part, type);
    }
    if (tfl_activation(op) != ACTIVATION_NONE) {
        build_fail(b, RN_UNSUPPORTED, "it has a fused activation");
    }
    int axis = build_axis(b, op_int(op, "axis", 0), value_rank(op_operand(op, 0)));
    return as_declared(b, op, build_concat(b, (Values){parts, (size_t)op->operand_count}, axis));
}

// set_row(list, item, i) is concat(list[:i], item, list[i + 1:]): see `find-list-writes`.
static Value *lower_set_row(Builder *b, const Op *op) {
    Value *list = tf_operand_of_min_rank(b, op, 0, 1);
    Value *item = tf_operand_of_rank(b, op, 1, value_rank(list));
    Dims starts = dims_repeat(build_size(b, 0), value_rank(list));
    starts.at[0] = tf_size_operand(b, op, 2);
    if (value_size(item, 0) == 1) {
        tf_check_dims(
            b, item,
            dims_join(DIMS(build_size(b, 1)), dims_range(build_dims(b, list), 1, value_rank(list))),
            "an item does not fit its list");
        return build_update_slice(b, list, item, starts);
    }
    Value *next = tf_plus(b, starts.at[0], 1);
    return build_concat(
        b,
        VALUES(build_slice_axis(b, list, 0, build_size(b, 0), starts.at[0]), item,
               build_slice_axis(b, list, 0, next, build_sub(b, build_dim(b, list, 0), next))),
        0);
}

// The stored value that stands for zero in the op's result.
static Value *result_zero(Builder *b, const Op *op) {
    const Type *type = tfl_result_type(op);
    return type->quant ? build_scalar(b, type->dtype, type_affine(type).zero)
                       : build_zero(b, type->dtype);
}

static Value *lower_pad(Builder *b, const Op *op) {
    Value *fill = tfl_optional(op, 2) ? stored_operand(b, op, 2) : result_zero(b, op);
    return as_declared(b, op,
                       tf_apply(b, "tf.PadV2",
                                VALUES(stored_operand(b, op, 0), op_operand(op, 1), fill),
                                NO_ATTRS));
}

static Value *lower_space_to_batch(Builder *b, const Op *op) {
    Value *x = stored_operand(b, op, 0);
    Value *paddings = tf_operand_of_rank(b, op, 2, 2);
    if (tfl_result_type(op)->quant) {
        int64_t axes = tf_static_dim(b, paddings, 0);
        build_require(b, axes < value_rank(x), "it pads %lld axes of %d", (long long)axes,
                      value_rank(x));
        Dims low = dims_repeat(build_size(b, 0), value_rank(x));
        Dims high = low;
        for (int axis = 0; axis < axes; axis++) {
            low.at[1 + axis] = build_element(b, paddings, 2 * axis);
            high.at[1 + axis] = build_element(b, paddings, 2 * axis + 1);
        }
        x = build_pad(b, PAD_CONSTANT, x, result_zero(b, op), low, high);
        paddings = tf_zeros(b, value_dtype(paddings), build_dims(b, paddings));
    }
    return as_declared(
        b, op, tf_apply(b, "tf.SpaceToBatchND", VALUES(x, op_operand(op, 1), paddings), NO_ATTRS));
}

static Value *lower_strided_slice(Builder *b, const Op *op) {
    Value *begin = op_operand(op, 1);
    Value *end =
        op_bool(op, "offset", false) ? build_add(b, begin, op_operand(op, 2)) : op_operand(op, 2);
    return as_declared(b, op,
                       tf_apply(b, "tf.StridedSlice",
                                VALUES(stored_operand(b, op, 0), begin, end, op_operand(op, 3)),
                                op->attrs));
}

static Value *as_indices(Builder *b, Value *indices) {
    return value_dtype(indices) == DT_I16 ? build_cast(b, build_stored(b, indices), DT_I32)
                                          : indices;
}

static Value *lower_gather(Builder *b, const Op *op) {
    Value *x = stored_operand(b, op, 0);
    Value *indices = as_indices(b, op_operand(op, 1));
    int64_t batch_dims = op_int(op, "batch_dims", 0);
    batch_dims += batch_dims < 0 ? value_rank(indices) : 0;
    int axis = build_axis(b, op_int(op, "axis", 0), value_rank(x));
    build_require(b, batch_dims >= 0 && batch_dims <= axis, "its batch_dims is out of range");
    return as_declared(b, op, build_gather(b, x, indices, axis, (int)batch_dims));
}

// A quantised table stays narrow: only the rows that are looked up become floats.
static Value *lower_embedding_lookup(Builder *b, const Op *op) {
    Value *ids = op_operand(op, 0);
    Value *table = tf_operand_of_min_rank(b, op, 1, 2);
    if (!is_quantized(table) || tfl_result_type(op)->dtype != DT_F32) {
        return as_declared(b, op, build_gather(b, build_stored(b, table), ids, 0, 0));
    }
    Filter filter = tfl_filter(b, table, 0);
    Value *rows =
        build_bitcast(b, build_gather(b, filter.stored, ids, 0, 0), type_element(b->arena, DT_I8));
    Value *scales = build_cast(
        b, build_tensor(b, DT_F64, SHAPE((Size)filter.scale_count), filter.scales), DT_F32);
    if (filter.scale_count > 1) {
        scales = build_gather(b, tf_along_axis(b, scales, 0, value_rank(table)), ids, 0, 0);
    }
    return build_mul(b, build_cast(b, rows, DT_F32), scales);
}

// LiteRT never checks the order of the indices.
static Value *lower_sparse_to_dense(Builder *b, const Op *op) {
    Values operands = VALUES(op_operand(op, 0), op_operand(op, 1), stored_operand(b, op, 2),
                             build_reshape(b, stored_operand(b, op, 3), NO_DIMS));
    return as_declared(
        b, op,
        tf_apply(b, "tf.SparseToDense", operands, ATTRS({"validate_indices", attr_bool(false)})));
}

const Lowering tfl_movement_lowerings[] = {
    {"tfl.concatenation", lower_concatenation},
    {"tfl.embedding_lookup", lower_embedding_lookup},
    {"tfl.gather", lower_gather},
    {"tfl.no_value", lower_no_value},
    {"tfl.pad", lower_pad},
    {"tfl.pseudo_const", lower_const},
    {"tfl.pseudo_qconst", lower_const},
    {"tfl.reshape", lower_reshape},
    {"tfl.set_row", lower_set_row},
    {"tfl.space_to_batch_nd", lower_space_to_batch},
    {"tfl.sparse_to_dense", lower_sparse_to_dense},
    {"tfl.strided_slice", lower_strided_slice},
    {0},
};
