// Ops whose results are picked or counted by value.
#include "lower/tf/host.h"

static Value *lower_where(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return build_value(
        b, &where_op,
        VALUES(value_dtype(x) == DT_BOOL
                   ? x
                   : build_binary(b, SCALAR_NOT_EQUAL, x, build_zero(b, value_dtype(x)))),
        NO_ATTRS);
}

static void lower_unique(Builder *b, const Op *op, Value **results) {
    Value *x = op_operand(op, 0);
    Ints axes = op->operand_count > 1 ? build_known_ints(b, op_operand(op, 1), "axis") : (Ints){0};
    build_require(b, axes.count == 1 || (axes.count == 0 && value_rank(x) == 1),
                  "x must be a vector, unless one axis is given");
    int axis = axes.count ? build_axis(b, axes.at[0], value_rank(x)) : 0;
    Values unique = build_op(b, &unique_op, VALUES(build_move_axis(b, x, axis, 0)),
                             tf_attrs_typed(b, op, "out_idx", 1, DT_I32), 3);
    tf_set_results(op, results,
                   VALUES(build_move_axis(b, unique.at[0], 0, axis), unique.at[1], unique.at[2]));
}

static void lower_list_diff(Builder *b, const Op *op, Value **results) {
    tf_set_results(op, results,
                   build_op(b, &list_diff_op, op_operands(op, 0),
                            tf_attrs_typed(b, op, "out_idx", 1, DT_I32), 2));
}

static Value *lower_bound(Builder *b, const Op *op) {
    return build_value(b, &search_sorted_op, op_operands(op, 0),
                       tf_attrs_with(b, tf_attrs_typed(b, op, "out_type", 0, DT_I32), "upper",
                                     attr_bool(lowering_variant(op))));
}

static Value *lower_bucketize(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    const Attr *list = op_require_attr(op, "boundaries", ATTR_ARRAY);
    float *boundaries = NEW_ARRAY(b->arena, float, list->array.count);
    for (size_t i = 0; i < list->array.count; i++) {
        boundaries[i] = (float)list->array.at[i]->real;
        build_require(b,
                      list->array.at[i]->kind == ATTR_FLOAT &&
                          (i == 0 || !(boundaries[i] < boundaries[i - 1])),
                      "boundaries must be sorted floats");
    }
    DType dtype = value_dtype(x) == DT_F64 ? DT_F64 : DT_F32;
    Value *sorted = build_cast(
        b, build_tensor(b, DT_F32, SHAPE(1, (Size)list->array.count), boundaries), dtype);
    Value *row = build_expand(b, tf_flatten(b, build_cast(b, x, dtype)), 0);
    return build_reshape(
        b,
        build_value(b, &search_sorted_op, VALUES(sorted, row), ATTRS({"upper", attr_bool(true)})),
        build_dims(b, x));
}

static Value *lower_bincount(Builder *b, const Op *op) {
    return build_value(b, &dense_bincount_op,
                       VALUES(tf_flatten(b, op_operand(op, 0)), op_operand(op, 1),
                              tf_flatten(b, op_operand(op, 2))),
                       NO_ATTRS);
}

static Value *lower_histogram(Builder *b, const Op *op) {
    return build_value(b, &histogram_fixed_width_op, op_operands(op, 0),
                       tf_attrs_typed(b, op, "dtype", 0, DT_I32));
}

const Lowering selection_lowerings[] = {
    {"tf.Bincount", lower_bincount},
    {"tf.Bucketize", lower_bucketize},
    {"tf.DenseBincount", .host = &dense_bincount_op},
    {"tf.DynamicPartition", .host = &dynamic_partition_op},
    {"tf.DynamicStitch", .host = &dynamic_stitch_op},
    {"tf.HistogramFixedWidth", lower_histogram},
    {"tf.ListDiff", .many = lower_list_diff},
    {"tf.LowerBound", lower_bound},
    {"tf.ParallelDynamicStitch", .host = &dynamic_stitch_op},
    {"tf.RaggedBincount", .host = &ragged_bincount_op},
    {"tf.SparseBincount", .host = &sparse_bincount_op},
    {"tf.Unique", .many = lower_unique},
    {"tf.UniqueV2", .many = lower_unique},
    {"tf.UniqueWithCounts", .many = lower_unique},
    {"tf.UniqueWithCountsV2", .many = lower_unique},
    {"tf.UpperBound", lower_bound, .variant = true},
    {"tf.Where", lower_where},
    {0},
};
