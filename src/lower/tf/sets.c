// Sets along the last axis of dense and sparse tensors.
#include "lower/tf/host.h"

// A set's entries, with its own number in place of their last index.
typedef struct Members {
    Value *indices, *values;
    Dims groups;
} Members;

static Members members_of(Builder *b, const Op *op, int first, bool is_sparse, int which) {
    Value *x = op_operand(op, first);
    Dims dims = is_sparse ? build_unpack_dims(b, op_operand(op, first + 2)) : build_dims(b, x);
    build_require(b, dims.rank >= 2, "sets must have at least 2 axes");
    Value *indices =
        is_sparse
            ? tf_operand_of_rank(b, op, first, 2)
            : build_value(b, &where_op,
                          VALUES(build_broadcast(b, build_scalar(b, DT_BOOL, 1), dims)), NO_ATTRS);
    Value *zero = build_size(b, 0),
          *groups = build_slice_axis(b, indices, 1, zero, build_size(b, dims.rank - 1));
    return (Members){tf_pad_axis(b, groups, 1, zero, build_size(b, 1), build_size(b, which)),
                     is_sparse ? op_operand(op, first + 1) : tf_flatten(b, x),
                     dims_range(dims, 0, dims.rank - 1)};
}

static Values operate(Builder *b, Members m, AttrList attrs) {
    return build_op(b, &set_operation_op,
                    VALUES(m.indices, m.values,
                           build_pack_dims(b, dims_join(m.groups, DIMS(build_size(b, 2))), DT_I64)),
                    attrs, 3);
}

// A row's variant is how many of the two are sparse.
static void lower_operation(Builder *b, const Op *op, Value **results) {
    int sparse = lowering_variant(op);
    Members x = members_of(b, op, 0, sparse == 2, 0),
            y = members_of(b, op, sparse == 2 ? 3 : 1, sparse > 0, 1);
    build_require(b, x.groups.rank == y.groups.rank, "the sets differ in rank");
    for (int i = 0; i < x.groups.rank; i++) {
        tf_check_same_size(b, x.groups.at[i], y.groups.at[i],
                           "the sets differ in shape before the last axis");
    }
    Members both = {build_concat(b, VALUES(x.indices, y.indices), 0),
                    build_concat(b, VALUES(x.values, y.values), 0), x.groups};
    tf_set_results(op, results, operate(b, both, op->attrs));
}

static Value *lower_size(Builder *b, const Op *op) {
    Members m = members_of(b, op, 0, true, 0);
    Value *distinct = operate(b, m, NO_ATTRS).at[0];
    Value *ones = build_broadcast(b, build_scalar(b, DT_I32, 1), DIMS(build_dim(b, distinct, 0)));
    return build_scatter(
        b, REDUCE_SUM, tf_zeros(b, DT_I32, m.groups),
        build_slice_axis(b, distinct, 1, build_size(b, 0), build_size(b, m.groups.rank)), ones);
}

const Lowering set_lowerings[] = {
    {"tf.DenseToDenseSetOperation", .many = lower_operation},
    {"tf.DenseToSparseSetOperation", .many = lower_operation, .variant = 1},
    {"tf.SetSize", lower_size},
    {"tf.SparseToSparseSetOperation", .many = lower_operation, .variant = 2},
    {0},
};
