// Gathers and scatters.
#include "lower/tf/common.h"

static Value *indices_of(Builder *b, const Op *op, int index) {
    Value *indices = op_operand(op, index);
    build_require(b, dtype_is_integer(value_dtype(indices)), "indices must be integers, but are %s",
                  describe_type(indices->type).text);
    return value_dtype(indices) == DT_I64 ? indices : build_cast(b, indices, DT_I32);
}

static Value *lower_gather(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Value *indices = indices_of(b, op, 1);
    int axis = op->operand_count > 2 ? tf_axis_operand(b, op, 2, value_rank(x)) : 0;
    int64_t batch_dims = op_int(op, "batch_dims", 0);
    batch_dims += batch_dims < 0 ? value_rank(indices) : 0;
    build_require(b, batch_dims >= 0 && batch_dims <= axis && batch_dims <= value_rank(indices),
                  "batch_dims does not suit the axis and the indices");
    return build_gather(b, x, indices, axis, (int)batch_dims);
}

static bool ignores_bad_indices(const Op *op) {
    return string_is(op_string(op, "bad_indices_policy", ""), "IGNORE");
}

// Adds a spare position to the end of each indexed axis of `*x`, and sends bad indices there.
static Value *divert_bad_indices(Builder *b, Value **x, Value *indices) {
    int64_t depth = tf_static_dim(b, indices, -1);
    build_require(b, depth <= value_rank(*x), "the indices are longer than the tensor's rank");
    Dims sizes = dims_range(build_dims(b, *x), 0, (int)depth);
    Value *limits = build_pack_dims(b, sizes, value_dtype(indices));
    for (int i = 0; i < depth; i++) {
        *x = tf_pad_axis(b, *x, i, build_size(b, 0), build_size(b, 1), NULL);
    }
    Value *good = build_and(b, tf_is_above(b, indices, -1), build_less(b, indices, limits));
    return build_select(b, good, indices, limits);
}

static Value *lower_gather_nd(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Value *indices = indices_of(b, op, 1);
    if (ignores_bad_indices(op)) {
        indices = divert_bad_indices(b, &x, indices);
    }
    tf_static_dim(b, indices, -1);
    return build_gather_nd(b, x, indices);
}

// Strings add by joining, so each slice of x is a segment.
static Value *combine(Builder *b, Reduction kind, Value *x, Value *indices, Value *updates) {
    if (kind != REDUCE_SUM || value_dtype(x) != DT_STRING) {
        return build_scatter(b, kind, x, indices, updates);
    }
    Dims dims = build_dims(b, x);
    int64_t depth = tf_static_dim(b, indices, -1);
    build_require(b, depth <= dims.rank, "the indices are longer than the tensor's rank");
    Value *count = build_dims_product(b, dims, 0, (int)depth);
    Value *slices = build_reshape(b, build_iota(b, DT_I64, count), dims_range(dims, 0, (int)depth));
    Value *ids = build_gather_nd(b, slices, indices);
    tf_check_dims(b, updates,
                  dims_join(build_dims(b, ids), dims_range(dims, (int)depth, dims.rank)),
                  "the updates do not suit the indices");
    Value *joined = tf_apply(b, "tf.UnsortedSegmentJoin", VALUES(updates, ids, count), NO_ATTRS);
    return build_add(b, x, build_reshape(b, joined, dims));
}

static Value *scatter(Builder *b, const Op *op, Value *x, Value *indices, Value *updates) {
    Reduction kind = (Reduction)lowering_variant(op);
    if (kind == REDUCE_SUM && value_dtype(x) == DT_BOOL) {
        kind = REDUCE_MAX;
    }
    // A vector of indices is a column, unless it is one whole index.
    if (value_rank(indices) == 1 && value_rank(updates) == value_rank(x)) {
        indices = build_expand(b, indices, 1);
    }
    tf_static_dim(b, indices, -1);
    if (!ignores_bad_indices(op)) {
        return combine(b, kind, x, indices, updates);
    }
    Dims dims = build_dims(b, x);
    indices = divert_bad_indices(b, &x, indices);
    return build_slice(b, combine(b, kind, x, indices, updates),
                       dims_repeat(build_size(b, 0), dims.rank), dims, (Ints){0});
}

static Value *lower_tensor_scatter(Builder *b, const Op *op) {
    return scatter(b, op, op_operand(op, 0), indices_of(b, op, 1), op_operand(op, 2));
}

static Value *lower_tensor_scatter_sub(Builder *b, const Op *op) {
    Value *negated = tf_number_minus(b, 0, op_operand(op, 2));
    return scatter(b, op, op_operand(op, 0), indices_of(b, op, 1), negated);
}

static Value *lower_scatter_nd(Builder *b, const Op *op) {
    Value *updates = op_operand(op, 1);
    Dims dims = build_unpack_dims(b, tf_operand_of_rank(b, op, 2, 1));
    return scatter(b, op, tf_zeros(b, value_dtype(updates), dims), indices_of(b, op, 0), updates);
}

// Unlike other scatters, these count rows round the first axis.
static Value *scatter_rows(Builder *b, const Op *op, Value *updates) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Value *rows = build_cast(b, tf_operand_of_rank(b, op, 1, 1), DT_I64);
    rows = build_binary(b, SCALAR_FLOOR_MOD, rows, build_dim(b, x, 0));
    return build_scatter(b, (Reduction)lowering_variant(op), x, build_expand(b, rows, 1), updates);
}

static Value *lower_inplace(Builder *b, const Op *op) {
    return scatter_rows(b, op, op_operand(op, 2));
}

static Value *lower_inplace_sub(Builder *b, const Op *op) {
    return scatter_rows(b, op, tf_number_minus(b, 0, op_operand(op, 2)));
}

// The coordinates of flat indices, with the axis of the coordinates first.
static Value *lower_unravel_index(Builder *b, const Op *op) {
    Value *indices = op_operand(op, 0);
    Value *dims = tf_operand_of_rank(b, op, 1, 1);
    build_require(b, value_rank(indices) <= 1, "the indices must be a scalar or a vector");
    tf_check(b, tf_is_above(b, dims, 0), "the sizes must be positive");
    tf_check(b, build_less(b, indices, build_reduce(b, REDUCE_PRODUCT, dims, 1, false)),
             "an index is out of range");
    int rank = value_rank(indices) + 1;
    Value *spans =
        tf_along_axis(b, build_cumulate(b, REDUCE_PRODUCT, dims, 0, false, true), 0, rank);
    Value *strides =
        tf_along_axis(b, build_cumulate(b, REDUCE_PRODUCT, dims, 0, true, true), 0, rank);
    return build_div(b, build_binary(b, SCALAR_FLOOR_MOD, indices, spans), strides);
}

const Lowering tf_indexing_lowerings[] = {
    {"tf.Gather", lower_gather},
    {"tf.GatherV2", lower_gather},
    {"tf.GatherNd", lower_gather_nd},
    {"tf.ScatterNd", lower_scatter_nd, .variant = REDUCE_SUM},
    {"tf.ScatterNdNonAliasingAdd", lower_tensor_scatter, .variant = REDUCE_SUM},
    {"tf.TensorScatterUpdate", lower_tensor_scatter, .variant = REDUCE_REPLACE},
    {"tf.TensorScatterAdd", lower_tensor_scatter, .variant = REDUCE_SUM},
    {"tf.TensorScatterSub", lower_tensor_scatter_sub, .variant = REDUCE_SUM},
    {"tf.TensorScatterMin", lower_tensor_scatter, .variant = REDUCE_MIN},
    {"tf.TensorScatterMax", lower_tensor_scatter, .variant = REDUCE_MAX},
    {"tf.InplaceUpdate", lower_inplace, .variant = REDUCE_REPLACE},
    {"tf.InplaceAdd", lower_inplace, .variant = REDUCE_SUM},
    {"tf.InplaceSub", lower_inplace_sub, .variant = REDUCE_SUM},
    {"tf.UnravelIndex", lower_unravel_index},
    {0},
};
