// Ragged tensors.
#include "lower/tf/host.h"
#include "ops/host/host.h"

static void lower_range(Builder *b, const Op *op, Value **results) {
    Value *parts[3], *rows = build_size(b, 1);
    for (int i = 2; i >= 0; i--) {
        parts[i] = op_operand(op, i);
        rows = value_rank(parts[i]) ? build_dim(b, parts[i], 0) : rows;
    }
    for (int i = 0; i < 3; i++) {
        parts[i] = value_rank(parts[i]) ? parts[i] : build_broadcast(b, parts[i], DIMS(rows));
    }
    tf_set_results(op, results,
                   build_op(b, &ragged_range_op, (Values){parts, 3},
                            tf_attrs_typed(b, op, "Tsplits", 0, DT_I64), 2));
}

// Every kind of row partition becomes splits.
static void add_partitions(Builder *b, const Op *op, ValueList *operands) {
    Value *rows = NULL;
    for (int i = 3; i < op->operand_count; i++) {
        String kind = host_list_at(op, "row_partition_types", (size_t)i - 3, ATTR_STRING)->string;
        Value *partition = op_operand(op, i);
        if (string_is(kind, "FIRST_DIM_SIZE")) {
            rows = tf_size_operand(b, op, i);
            continue;
        }
        bool ids = string_is(kind, "VALUE_ROWIDS");
        build_require(b, ids ? rows != NULL : string_is(kind, "ROW_SPLITS"),
                      "a row partition cannot be %s here", kind.data);
        ARRAY_PUSH(b->arena, *operands,
                   ids ? build_value(b, &row_splits_op, VALUES(partition, rows), NO_ATTRS)
                       : partition);
        rows = ids ? build_dim(b, partition, 0)
                   : build_element(b,
                                   build_slice_axis(b, partition, 0,
                                                    tf_plus(b, build_dim(b, partition, 0), -1),
                                                    build_size(b, 1)),
                                   0);
    }
}

static Value *lower_to_tensor(Builder *b, const Op *op) {
    Value *shape = build_cast(b, op_operand(op, 0), DT_I64),
          *values = tf_operand_of_min_rank(b, op, 1, 1);
    Dims dims = build_dims(b, values), inner = dims_range(dims, 1, dims.rank);
    ValueList operands = {0};
    ARRAY_PUSH(b->arena, operands, NULL);
    ARRAY_PUSH(b->arena, operands, values);
    ARRAY_PUSH(b->arena, operands, build_broadcast(b, op_operand(op, 2), inner));
    add_partitions(b, op, &operands);
    int outer = (int)operands.count - 2;
    Dims wanted = value_rank(shape) ? build_unpack_dims(b, shape)
                                    : dims_repeat(build_size(b, -1), outer + inner.rank);
    build_require(b, wanted.rank == outer + inner.rank, "shape must have %d sizes",
                  outer + inner.rank);
    for (int i = 0; i < inner.rank; i++) {
        tf_check(b,
                 build_or(b, tf_is_below(b, wanted.at[outer + i], 0),
                          build_equal(b, wanted.at[outer + i], inner.at[i])),
                 "shape does not fit the values");
    }
    operands.at[0] = build_pack_dims(b, dims_range(wanted, 0, outer), DT_I64);
    return build_value(b, &ragged_to_dense_op, VALUES_OF(operands), NO_ATTRS);
}

static void lower_from_variant(Builder *b, const Op *op, Value **results) {
    const Type *values = op_result(op, op->result_count - 1)->type;
    if (values->shape.rank == RANK_UNKNOWN) { // the usual case, which the op checks when it runs
        values = type_with_shape(b->arena, values, SHAPE(SIZE_UNKNOWN));
    }
    AttrList attrs = tf_attrs_typed(b, op, "Tsplits", 0, DT_I64);
    tf_set_results(op, results,
                   build_op(b, &ragged_from_variant_op, op_operands(op, 0),
                            tf_attrs_with(b, attrs, "values", attr_type(b->arena, values)),
                            op->result_count));
}

const Lowering ragged_lowerings[] = {
    {"tf.RaggedFillEmptyRows", .host = &ragged_fill_empty_rows_op},
    {"tf.RaggedGather", .host = &ragged_gather_op},
    {"tf.RaggedRange", .many = lower_range},
    {"tf.RaggedTensorFromVariant", .many = lower_from_variant},
    {"tf.RaggedTensorToSparse", .host = &ragged_tensor_to_sparse_op},
    {"tf.RaggedTensorToTensor", lower_to_tensor},
    {"tf.RaggedTensorToVariant", .host = &ragged_to_variant_op},
    {0},
};
