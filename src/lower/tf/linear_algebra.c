// Factorisations, inverses, determinants and solving, and CTC.
#include "lower/tf/host.h"

#include <float.h>

static Value *matrices(Builder *b, const Op *op, int index) {
    return tf_operand_of_min_rank(b, op, index, 2);
}

static Value *adjoint_of(Builder *b, Value *a) {
    return tf_conjugate(b, build_swap_last_axes(b, a));
}

// The first operand, or its adjoint if the op says so.
static Value *system_of(Builder *b, const Op *op) {
    Value *a = matrices(b, op, 0);
    return op_bool(op, "adjoint", false) ? adjoint_of(b, a) : a;
}

static Value *diagonal_of(Builder *b, Value *a) {
    return tf_apply(b, "tf.MatrixDiagPart", VALUES(a), NO_ATTRS);
}

static Value *identity_like(Builder *b, Value *a) {
    Value *size = build_dim(b, a, -1);
    Value *diagonal = build_equal(b, tf_positions(b, size, 0, 2), tf_positions(b, size, 1, 2));
    return build_broadcast(b, build_cast(b, diagonal, value_dtype(a)), build_dims(b, a));
}

static Value *substitute(Builder *b, Value *a, Value *rhs, bool lower, bool unit) {
    return build_value(b, &triangular_solve_op, VALUES(a, rhs),
                       ATTRS({"lower", attr_bool(lower)}, {"unit", attr_bool(unit)}));
}

static Values factor(Builder *b, Value *a) {
    return build_op(b, &lu_op, VALUES(a), NO_ATTRS, 3);
}

static Values factor_invertible(Builder *b, Value *a) {
    Values lu = factor(b, a);
    tf_check(b, tf_is_above(b, build_unary(b, SCALAR_ABS, diagonal_of(b, lu.at[0])), 0),
             "the matrix is not invertible");
    return lu;
}

static Value *solve(Builder *b, Value *a, Value *rhs) {
    int rows = value_rank(a) - 2;
    tf_check_dims(b, rhs,
                  dims_join(dims_range(build_dims(b, a), 0, rows + 1), DIMS(build_dim(b, rhs, -1))),
                  "the right-hand side does not suit the matrix");
    Values lu = factor_invertible(b, a);
    Value *y = substitute(b, lu.at[0], build_gather(b, rhs, lu.at[1], rows, rows), true, true);
    return substitute(b, lu.at[0], y, false, false);
}

static void lower_lu(Builder *b, const Op *op, Value **results) {
    Values lu = factor_invertible(b, matrices(b, op, 0));
    tf_set_results(op, results,
                   VALUES(lu.at[0], build_cast(b, lu.at[1],
                                               tf_result_dtype(op, "output_idx_type", 1, DT_I32))));
}

static Value *lower_solve(Builder *b, const Op *op) {
    return solve(b, system_of(b, op), matrices(b, op, 1));
}

static Value *lower_inverse(Builder *b, const Op *op) {
    Value *a = system_of(b, op);
    return solve(b, a, identity_like(b, a));
}

static Value *lower_triangular_solve(Builder *b, const Op *op) {
    Value *operands[2] = {system_of(b, op), matrices(b, op, 1)};
    Value *batches[2];
    for (int i = 0; i < 2; i++) {
        batches[i] = build_pack_dims(
            b, dims_range(build_dims(b, operands[i]), 0, value_rank(operands[i]) - 2), DT_I64);
    }
    Dims batch =
        build_unpack_dims(b, tf_apply(b, "tf.BroadcastArgs", (Values){batches, 2}, NO_ATTRS));
    for (int i = 0; i < 2; i++) {
        Dims own = DIMS(build_dim(b, operands[i], -2), build_dim(b, operands[i], -1));
        operands[i] = build_broadcast(b, operands[i], dims_join(batch, own));
    }
    return substitute(b, operands[0], operands[1],
                      op_bool(op, "lower", true) != op_bool(op, "adjoint", false), false);
}

static Value *product_of_rows(Builder *b, Value *sign, Value *rows) {
    return build_mul(b, sign, build_reduce(b, REDUCE_PRODUCT, rows, 1U << value_rank(sign), false));
}

static Value *lower_determinant(Builder *b, const Op *op) {
    Values lu = factor(b, matrices(b, op, 0));
    return product_of_rows(b, lu.at[2], diagonal_of(b, lu.at[0]));
}

static void lower_log_determinant(Builder *b, const Op *op, Value **results) {
    Values lu = factor(b, matrices(b, op, 0));
    Value *pivots = diagonal_of(b, lu.at[0]);
    Value *logs = build_unary(b, SCALAR_LOG, build_unary(b, SCALAR_ABS, pivots));
    Value *sum = build_reduce(b, REDUCE_SUM, logs, 1U << value_rank(lu.at[2]), false);
    tf_set_results(op, results,
                   VALUES(product_of_rows(b, lu.at[2], build_unary(b, SCALAR_SIGN, pivots)),
                          build_cast(b, sum, value_dtype(pivots))));
}

// Values of the matrix's type that TensorFlow leaves empty where they are not asked for.
static Value *unless_skipped(Builder *b, const Op *op, const char *attr, Value *vectors) {
    return op_bool(op, attr, true) ? vectors
                                   : tf_zeros(b, value_dtype(vectors), DIMS(build_size(b, 0)));
}

static void lower_eigh(Builder *b, const Op *op, Value **results) {
    Values found = build_op(b, &eigh_op, VALUES(matrices(b, op, 0)), op->attrs, 2);
    tf_set_results(op, results,
                   VALUES(found.at[0], unless_skipped(b, op, "compute_v", found.at[1])));
}

static void lower_svd(Builder *b, const Op *op, Value **results) {
    Values found = build_op(b, &svd_op, VALUES(matrices(b, op, 0)), op->attrs, 3);
    tf_set_results(op, results,
                   VALUES(found.at[0], unless_skipped(b, op, "compute_uv", found.at[1]),
                          unless_skipped(b, op, "compute_uv", found.at[2])));
}

// By the singular values s: the solution is v (s / (s^2 + l2)) u* rhs. Without `fast` there is no
// regulariser, and values that are lost in rounding count as zero.
static Value *lower_least_squares(Builder *b, const Op *op) {
    Value *a = matrices(b, op, 0);
    Values svd = build_op(b, &svd_op, VALUES(a), NO_ATTRS, 3);
    Value *s = build_unary(b, SCALAR_ABS, svd.at[0]);
    Value *weights;
    if (op_bool(op, "fast", true)) {
        Value *l2 = build_cast(b, tf_operand_of_rank(b, op, 2, 0), value_dtype(s));
        Value *pivots = build_add(b, tf_square(b, s), l2);
        tf_check(b, tf_is_above(b, pivots, 0), "the matrix is rank deficient; set fast to false");
        weights = build_div(b, s, pivots);
    } else {
        Value *largest = build_reduce(b, REDUCE_MAX, s, 1U << (value_rank(s) - 1), true);
        Value *count = build_cast(b, build_dim(b, s, -1), value_dtype(s));
        Value *noise = tf_times(b, build_mul(b, largest, count),
                                value_dtype(s) == DT_F64 ? DBL_EPSILON : FLT_EPSILON);
        weights = tf_mask(b, build_less(b, noise, s), build_div(b, build_scalar_like(b, s, 1), s));
    }
    Value *parts = build_dot(b, tf_conjugate(b, svd.at[1]), matrices(b, op, 1), NULL, true, false);
    parts =
        build_mul(b, parts, build_expand(b, build_cast(b, weights, value_dtype(a)), value_rank(s)));
    return build_dot(b, svd.at[2], parts, NULL, false, false);
}

// The operands are the diagonals from the highest down, each as a row, and then the other factor.
static Value *lower_tridiagonal_product(Builder *b, const Op *op) {
    Value *x = matrices(b, op, 3), *sum = NULL;
    int axis = value_rank(x) - 2;
    Value *rows = build_dim(b, x, axis), *one = build_size(b, 1);
    for (int i = 0; i < 3; i++) {
        tf_check_dims(b, op_operand(op, i),
                      dims_join(dims_range(build_dims(b, x), 0, axis), DIMS(one, rows)),
                      "a diagonal does not suit the right-hand side");
        Value *below = build_min(b, build_size(b, i == 2), rows);
        Value *above = build_min(b, build_size(b, i == 0), rows);
        Value *count = build_sub(b, rows, build_add(b, below, above));
        Value *factors =
            build_slice_axis(b, build_swap_last_axes(b, op_operand(op, i)), axis, below, count);
        Value *terms = build_mul(b, factors, build_slice_axis(b, x, axis, above, count));
        terms = tf_pad_axis(b, terms, axis, below, above, NULL);
        sum = sum ? build_add(b, sum, terms) : terms;
    }
    return sum;
}

const Lowering tf_linear_algebra_lowerings[] = {
    {"tf.Cholesky", .host = &cholesky_op},
    {"tf.Qr", .host = &qr_op},
    {"tf.Lu", .many = lower_lu},
    {"tf.Svd", .many = lower_svd},
    {"tf.SelfAdjointEigV2", .many = lower_eigh},
    {"tf.MatrixSolve", lower_solve},
    {"tf.MatrixSolveLs", lower_least_squares},
    {"tf.MatrixInverse", lower_inverse},
    {"tf.MatrixTriangularSolve", lower_triangular_solve},
    {"tf.MatrixDeterminant", lower_determinant},
    {"tf.LogMatrixDeterminant", .many = lower_log_determinant},
    {"tf.TridiagonalMatMul", lower_tridiagonal_product},
    {"tf.CTCLoss", .host = &ctc_loss_op},
    {"tf.CTCGreedyDecoder", .host = &ctc_decode_op},
    {"tf.CTCBeamSearchDecoder", .host = &ctc_decode_op},
    {0},
};
