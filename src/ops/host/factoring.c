// Triangular factorisations and solving: LU, Cholesky and QR.
#include "ops/host/matrix.h"

#include <math.h>

// ---- lu(a): both factors in one matrix, the order of the rows, and that order's sign ----

static double magnitude(Number a) {
    return cimag(a) == 0 ? fabs(creal(a)) : cabs(a);
}

static void swap_rows(Row p, Row q, int64_t count) {
    for (int64_t j = 0; j < count; j++) {
        Number kept = row_get(p, j);
        row_set(p, j, row_get(q, j));
        row_set(q, j, kept);
    }
}

// In Crout's order, which finishes one column and one row at a time. `column` is room for one.
static int factor_lu(Evaluation *e, Matrix a, Row column, int32_t *order) {
    int sign = 1;
    for (int64_t i = 0; i < a.rows; i++) {
        order[i] = (int32_t)i;
    }
    for (int64_t k = 0; k < a.rows; k++) {
        for (int64_t i = 0; i < k; i++) {
            row_set(column, i, row_get(matrix_row(a, i), k));
        }
        int64_t best = k;
        double largest = 0;
        for (int64_t i = k; i < a.rows; i++) {
            Row row = matrix_row(a, i);
            row_set(row, k, row_get(row, k) - (k ? row_dot(row, column, k, false) : 0));
            double size = magnitude(row_get(row, k));
            best = size > largest ? i : best;
            largest = size > largest ? size : largest;
        }
        Row top = matrix_row(a, k);
        if (best != k) {
            swap_rows(top, matrix_row(a, best), a.columns);
            int32_t moved = order[k];
            order[k] = order[best];
            order[best] = moved;
            sign = -sign;
        }
        Number pivot = row_get(top, k);
        for (int64_t i = k + 1; pivot != 0 && i < a.rows; i++) {
            row_set(matrix_row(a, i), k, over(row_get(matrix_row(a, i), k), pivot));
        }
        row_subtract_rows(row_from(top, k + 1), a.columns - k - 1, top, row_from(a.at, k + 1),
                          a.columns, k);
        matrix_poll(e, k);
    }
    return sign;
}

static Status eval_lu(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    Row column = matrix_create(e, 1, a.rows).at;
    for (int64_t i = 0; i < batch; i++) {
        matrix_read(&e->operands[0], i, a);
        number_write(&e->results[2], i,
                     factor_lu(e, a, column, (int32_t *)e->results[1].data + i * a.rows));
        matrix_write(&e->results[0], i, a);
    }
    return OK;
}

SIGNED_OP(lu, 0, 1, 3, "matrix:L[...,n,n] -> L[...,n,n] i32[...,n] L[...]");

// ---- triangular_solve(a, b) {lower, unit}: with `unit`, a's diagonal counts as ones ----

// Finishes `height` more rows of x, after `done` of them at the top, or for an upper triangle at
// the bottom. What those contribute is one product.
static void substitute_rows(Matrix a, Matrix x, int64_t done, int64_t height, bool lower,
                            bool unit) {
    int64_t top = lower ? done : a.rows - done - height, first = lower ? 0 : top + height;
    rows_subtract_product(matrix_row(x, top), height, x.columns,
                          row_from(matrix_row(a, top), first), a.columns, matrix_row(x, first),
                          x.columns, done);
    for (int64_t step = 0; step < height; step++) {
        int64_t i = lower ? top + step : top + height - 1 - step;
        first = lower ? top : i + 1;
        row_subtract_rows(matrix_row(x, i), x.columns, row_from(matrix_row(a, i), first),
                          matrix_row(x, first), x.columns, step);
        if (!unit) {
            row_divide(matrix_row(x, i), x.columns, row_get(matrix_row(a, i), i));
        }
    }
}

static Status eval_triangular_solve(Evaluation *e) {
    bool lower = op_bool(e->op, "lower", true);
    bool unit = op_bool(e->op, "unit", false);
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    Matrix x = matrix_like(e, 1, &batch);
    for (int64_t index = 0; index < batch; index++) {
        matrix_read(&e->operands[0], index, a);
        matrix_read(&e->operands[1], index, x);
        for (int64_t done = 0; done < a.rows; done += MATRIX_TILE_ROWS) {
            substitute_rows(a, x, done, int_min(a.rows - done, MATRIX_TILE_ROWS), lower, unit);
            matrix_poll(e, index + done / MATRIX_TILE_ROWS);
        }
        matrix_write(&e->results[0], index, x);
    }
    return OK;
}

SIGNED_OP(triangular_solve, 0, 2, 1, "matrix:L[...,n,n] rhs:L[...,n,k] -> L[...,n,k]");

// ---- cholesky(a): reads the lower triangle. It holds NaN where a is not positive definite. ----

// Column by column, so that the sums do not wait for each other.
static bool factor_cholesky(Evaluation *e, Matrix a) {
    for (int64_t j = 0; j < a.rows; j++) {
        Row top = matrix_row(a, j);
        double square = creal(row_get(top, j) - row_dot(top, top, j, true));
        if (square <= 0) {
            return false;
        }
        double root = sqrt(square);
        row_set(top, j, root);
        for (int64_t i = j + 1; i < a.rows; i++) {
            Row row = matrix_row(a, i);
            row_set(row, j, (row_get(row, j) - row_dot(row, top, j, true)) / root);
        }
        matrix_poll(e, j);
    }
    return true;
}

static Status eval_cholesky(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    for (int64_t index = 0; index < batch; index++) {
        matrix_read(&e->operands[0], index, a);
        bool is_definite = factor_cholesky(e, a);
        for (int64_t i = 0; i < a.rows; i++) {
            for (int64_t j = is_definite ? i + 1 : 0; j < a.columns; j++) {
                row_set(matrix_row(a, i), j, j > i ? 0 : NAN);
            }
        }
        matrix_write(&e->results[0], index, a);
    }
    return OK;
}

SIGNED_OP(cholesky, 0, 1, 1, "matrix:L[...,n,n] -> L[...,n,n]");

// ---- qr(a) {full_matrices} ----

static Status infer_qr(Inference *in) {
    host_match(in, "matrix:L[...,m,n] -> L[...,m,n] L[...,m,n]");
    const Shape *shape = host_shape(in, 0);
    Size rows = shape->dims[shape->rank - 2];
    Size columns = shape->dims[shape->rank - 1];
    Size inner =
        op_bool(in->op, "full_matrices", false) ? rows : size_min(in->symbols, rows, columns);
    in->results[0].shape = matrix_result_shape(in, rows, inner);
    in->results[1].shape = matrix_result_shape(in, inner, columns);
    return OK;
}

static Status eval_qr(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    Matrix q = matrix_create(e, a.rows, e->results[0].shape.dims[e->results[0].shape.rank - 1]);
    Reflections r =
        reflections_create(e, int_min(a.rows, a.columns), a.rows, 0, int_max(a.columns, q.columns));
    for (int64_t i = 0; i < batch; i++) {
        matrix_read(&e->operands[0], i, a);
        for (int64_t k = 0; k < r.vectors.rows; k++) {
            row_set(matrix_row(a, k), k, reflect_column(&r, k, a));
            for (int64_t below = k + 1; below < a.rows; below++) {
                row_set(matrix_row(a, below), k, 0);
            }
            matrix_poll(e, k);
        }
        reflections_multiply(e, &r, q);
        matrix_write(&e->results[0], i, q);
        matrix_write(&e->results[1], i, a);
    }
    return OK;
}

HOST_OP(qr, 0, 1, 2);

const OpDef *const factoring_ops[] = {&lu_op, &triangular_solve_op, &cholesky_op, &qr_op, NULL};
