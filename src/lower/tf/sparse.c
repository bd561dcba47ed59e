// Sparse tensors. Arithmetic on them is gathers and segment sums over their indices.
#include "lower/tf/host.h"

static Value *lower_sparse_to_dense(Builder *b, const Op *op) {
    Value *indices = op_operand(op, 0);
    if (value_rank(indices) < 2) {
        indices = build_expand(b, tf_flatten(b, indices), 1);
    }
    return build_value(b, &sparse_to_dense_op,
                       VALUES(indices, op_operand(op, 1), op_operand(op, 2), op_operand(op, 3)),
                       op->attrs);
}

enum { SUM, MEAN, SQRT_N };

static Value *lower_sparse_segment(Builder *b, const Op *op) {
    static const char *const divisors[] = {"one", "count", "root"};
    Value *count = op->operand_count > 3 ? tf_size_operand(b, op, 3) : build_size(b, -1);
    if (op->operand_count > 3) {
        tf_check(b, tf_is_above(b, count, -1), "num_segments must not be negative");
    }
    return build_value(b, &sparse_segment_op,
                       VALUES(op_operand(op, 0), op_operand(op, 1), op_operand(op, 2), count),
                       ATTRS({"divisor", attr_text(b->arena, divisors[lowering_variant(op)])}));
}

// Checks the sparse tensor that starts at an operand, and returns its sizes.
static Dims sparse_dims(Builder *b, const Op *op, int first) {
    Value *shape = tf_operand_of_rank(b, op, first + 2, 1);
    tf_check_dims(
        b, tf_operand_of_rank(b, op, first, 2),
        DIMS(build_dim(b, tf_operand_of_rank(b, op, first + 1, 1), 0), build_dim(b, shape, 0)),
        "the indices, values and shape of a sparse tensor do not agree");
    return build_unpack_dims(b, shape);
}

static Value *lower_dense_mat_mul(Builder *b, const Op *op) {
    Dims dims = sparse_dims(b, op, 0);
    build_require(b, dims.rank == 2, "the sparse tensor must be a matrix");
    int adjoint = op_bool(op, "adjoint_a", false);
    Value *indices = op_operand(op, 0), *values = op_operand(op, 1),
          *dense = tf_operand_of_rank(b, op, 3, 2);
    if (op_bool(op, "adjoint_b", false)) {
        dense = tf_conjugate(b, build_transpose(b, dense, INTS(1, 0)));
    }
    tf_check_same_size(b, dims.at[!adjoint], build_dim(b, dense, 0), "the inner sizes differ");
    Value *rows = tf_take(b, indices, 1, adjoint),
          *picked = build_gather(b, dense, tf_take(b, indices, 1, !adjoint), 0, 0);
    tf_check(b, tf_is_above(b, rows, -1), "an index is negative");
    return build_segment_reduce(
        b, REDUCE_SUM,
        build_mul(b, picked, build_expand(b, adjoint ? tf_conjugate(b, values) : values, 1)), rows,
        dims.at[adjoint]);
}

static Value *lower_dense_add(Builder *b, const Op *op) {
    Value *dense = op_operand(op, 3);
    tf_check_dims(b, dense, sparse_dims(b, op, 0),
                  "the sparse and the dense tensor differ in shape");
    return build_scatter(b, REDUCE_SUM, dense, op_operand(op, 0), op_operand(op, 1));
}

static Value *lower_dense_elementwise(Builder *b, const Op *op) {
    Dims dims = sparse_dims(b, op, 0);
    Value *dense = op_operand(op, 3);
    int rank = value_rank(dense), extra = dims.rank - rank;
    build_require(b, extra >= 0, "the dense tensor has more axes than the sparse one");
    if (rank > 0) {
        dense = build_gather_nd(
            b, build_broadcast(b, dense, dims_range(dims, extra, dims.rank)),
            build_slice_axis(b, op_operand(op, 0), 1, build_size(b, extra), build_size(b, rank)));
    }
    return build_binary(b, (ScalarOp)lowering_variant(op), op_operand(op, 1), dense);
}

// The distinct indices, and the reduction of the values at each.
static Values reduce_groups(Builder *b, Reduction kind, Value *indices, Value *values) {
    Values groups = build_op(b, &sparse_group_op, VALUES(indices), NO_ATTRS, 2);
    Value **results = NEW_ARRAY(b->arena, Value *, 3);
    results[0] = groups.at[0];
    results[1] = tf_reduce_segments(b, kind, values, groups.at[1], build_dim(b, groups.at[0], 0));
    results[2] = groups.at[1];
    return (Values){results, 3};
}

static void lower_reduce(Builder *b, const Op *op, Value **results) {
    Dims dims = sparse_dims(b, op, 0), kept = NO_DIMS;
    Ints list = build_known_ints(b, op_operand(op, 3), "reduction_axes");
    Axes axes = 0;
    for (int i = 0; i < list.count; i++) {
        axes |= 1U << build_axis(b, list.at[i], dims.rank);
    }
    int64_t columns[MAX_RANK], factors[MAX_RANK];
    for (int axis = 0; axis < dims.rank; axis++) {
        bool reduced = axes >> axis & 1;
        if (!reduced || op_bool(op, "keep_dims", false)) {
            columns[kept.rank] = axis;
            factors[kept.rank] = !reduced;
            dims_push(&kept, reduced ? build_size(b, 1) : dims.at[axis]);
        }
    }
    Value *indices =
        build_mul(b,
                  build_gather(b, op_operand(op, 0),
                               build_tensor(b, DT_I64, SHAPE(kept.rank), columns), 1, 0),
                  build_tensor(b, DT_I64, SHAPE(kept.rank), factors));
    Values reduced = reduce_groups(b, (Reduction)lowering_variant(op), indices, op_operand(op, 1));
    Value *shape = build_pack_dims(b, kept, DT_I64);
    tf_set_results(op, results,
                   op->result_count > 1
                       ? VALUES(reduced.at[0], reduced.at[1], shape)
                       : VALUES(build_value(b, &sparse_to_dense_op,
                                            VALUES(reduced.at[0], shape, reduced.at[1],
                                                   build_zero(b, value_dtype(reduced.at[1]))),
                                            NO_ATTRS)));
}

static Value *lower_softmax(Builder *b, const Op *op) {
    Dims dims = sparse_dims(b, op, 0);
    build_require(b, dims.rank >= 2, "the sparse tensor must have at least 2 axes");
    Values sorted = build_op(b, &sparse_reorder_op, op_operands(op, 0), NO_ATTRS, 2);
    Value *rows =
        build_slice_axis(b, sorted.at[0], 1, build_size(b, 0), build_size(b, dims.rank - 1));
    Values largest = reduce_groups(b, REDUCE_MAX, rows, sorted.at[1]);
    Value *weights = build_unary(
        b, SCALAR_EXP,
        build_sub(b, sorted.at[1], build_gather(b, largest.at[1], largest.at[2], 0, 0)));
    return build_div(b, weights,
                     build_gather(b,
                                  build_segment_reduce(b, REDUCE_SUM, weights, largest.at[2],
                                                       build_dim(b, largest.at[0], 0)),
                                  largest.at[2], 0, 0));
}

// SparseAdd, SparseSparseMaximum and SparseSparseMinimum: a missing entry counts as zero.
static void lower_combine(Builder *b, const Op *op, Value **results) {
    sparse_dims(b, op, 0);
    sparse_dims(b, op, 3);
    tf_check_same_shape(b, op_operand(op, 2), op_operand(op, 5));
    tf_check(b, build_equal(b, op_operand(op, 2), op_operand(op, 5)),
             "the tensors differ in shape");
    Values groups = build_op(
        b, &sparse_group_op,
        VALUES(build_concat(b, VALUES(op_operand(op, 0), op_operand(op, 3)), 0)), NO_ATTRS, 2);
    Value *indices = groups.at[0], *spread[2], *start = build_size(b, 0);
    for (int i = 0; i < 2; i++) {
        Value *values = op_operand(op, 1 + 3 * i), *count = build_dim(b, values, 0);
        spread[i] = build_segment_reduce(b, REDUCE_SUM, values,
                                         build_slice_axis(b, groups.at[1], 0, start, count),
                                         build_dim(b, indices, 0));
        start = count;
    }
    Value *values = build_binary(b, (ScalarOp)lowering_variant(op), spread[0], spread[1]);
    if (op->operand_count > 6) { // only sums of two entries meet the threshold
        Value *ones = build_broadcast(b, build_scalar(b, DT_F32, 1), build_dims(b, groups.at[1]));
        Value *entries =
            build_segment_reduce(b, REDUCE_SUM, ones, groups.at[1], build_dim(b, indices, 0));
        Value *stays =
            build_or(b, build_unary(b, SCALAR_NOT, tf_is(b, entries, 2)),
                     build_less_equal(b, op_operand(op, 6), build_unary(b, SCALAR_ABS, values)));
        Value *kept = tf_flatten(b, build_value(b, &where_op, VALUES(stays), NO_ATTRS));
        indices = build_gather(b, indices, kept, 0, 0);
        values = build_gather(b, values, kept, 0, 0);
    }
    tf_set_results(op, results, VALUES(indices, values, op_operand(op, 2)));
}

// The first size % count parts are one longer than the others.
static void lower_split(Builder *b, const Op *op, Value **results) {
    Dims dims = sparse_dims(b, op, 1), starts = dims_repeat(build_size(b, 0), dims.rank);
    int axis = tf_axis_operand(b, op, 0, dims.rank), count = op->result_count / 3;
    Value *size = dims.at[axis], *parts = build_size(b, count);
    tf_check(b, build_less_equal(b, parts, size), "there are more parts than the axis is long");
    for (int i = 0; i < count; i++) {
        dims.at[axis] = build_floor_div(b, tf_plus(b, size, count - 1 - i), parts);
        Values part =
            build_op(b, &sparse_slice_op,
                     VALUES(op_operand(op, 1), op_operand(op, 2), op_operand(op, 3),
                            build_pack_dims(b, starts, DT_I64), build_pack_dims(b, dims, DT_I64)),
                     NO_ATTRS, 3);
        for (int j = 0; j < 3; j++) {
            results[j * count + i] = part.at[j];
        }
        starts.at[axis] = build_add(b, starts.at[axis], dims.at[axis]);
    }
}

const Lowering sparse_lowerings[] = {
    {"tf.EditDistance", .host = &edit_distance_op},
    {"tf.SparseAdd", .many = lower_combine, .variant = SCALAR_ADD},
    {"tf.SparseConcat", .host = &sparse_concat_op},
    {"tf.SparseDenseCwiseAdd", lower_dense_elementwise, .variant = SCALAR_ADD},
    {"tf.SparseDenseCwiseDiv", lower_dense_elementwise, .variant = SCALAR_DIV},
    {"tf.SparseDenseCwiseMul", lower_dense_elementwise, .variant = SCALAR_MUL},
    {"tf.SparseFillEmptyRows", .host = &sparse_fill_empty_rows_op},
    {"tf.SparseReduceMax", .many = lower_reduce, .variant = REDUCE_MAX},
    {"tf.SparseReduceMaxSparse", .many = lower_reduce, .variant = REDUCE_MAX},
    {"tf.SparseReduceSum", .many = lower_reduce, .variant = REDUCE_SUM},
    {"tf.SparseReduceSumSparse", .many = lower_reduce, .variant = REDUCE_SUM},
    {"tf.SparseReorder", .host = &sparse_reorder_op},
    {"tf.SparseReshape", .host = &sparse_reshape_op},
    {"tf.SparseSegmentMean", lower_sparse_segment, .variant = MEAN},
    {"tf.SparseSegmentMeanWithNumSegments", lower_sparse_segment, .variant = MEAN},
    {"tf.SparseSegmentSqrtN", lower_sparse_segment, .variant = SQRT_N},
    {"tf.SparseSegmentSqrtNWithNumSegments", lower_sparse_segment, .variant = SQRT_N},
    {"tf.SparseSegmentSum", lower_sparse_segment, .variant = SUM},
    {"tf.SparseSegmentSumWithNumSegments", lower_sparse_segment, .variant = SUM},
    {"tf.SparseSlice", .host = &sparse_slice_op},
    {"tf.SparseSoftmax", lower_softmax},
    {"tf.SparseSparseMaximum", .many = lower_combine, .variant = SCALAR_MAX},
    {"tf.SparseSparseMinimum", .many = lower_combine, .variant = SCALAR_MIN},
    {"tf.SparseSplit", .many = lower_split},
    {"tf.SparseTensorDenseAdd", lower_dense_add},
    {"tf.SparseTensorDenseMatMul", lower_dense_mat_mul},
    {"tf.SparseToDense", lower_sparse_to_dense},
    {0},
};
