// Triangular factorisations and solving: LU, Cholesky and QR.
#include "ops/host/reflections.h"

#include <math.h>

// ---- lu(a): both factors in one matrix, the order of the rows, and that order's sign ----

// Exchanges `count` numbers that lie `step` apart.
static void swap_numbers(Row p, Row q, int64_t count, int64_t step) {
    double *sides[2][2] = {{p.re, q.re}, {p.im, q.im}};
    for (int part = 0; part < 2 && sides[part][0]; part++) {
        for (int64_t j = 0; j < count * step; j += step) {
            double kept = sides[part][0][j];
            sides[part][0][j] = sides[part][1][j];
            sides[part][1][j] = kept;
        }
    }
}

// The first of the largest numbers.
static int64_t find_pivot(Row column, int64_t count) {
    int64_t best = 0;
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double size = column.im ? cabs(row_get(column, i)) : fabs(column.re[i]);
        if (size > largest) {
            best = i;
            largest = size;
        }
    }
    return best;
}

// Factors the columns of `a` from `first` on that are the rows of `panel`, and exchanges the rows
// of `a` to suit. Returns the sign of the exchanges.
static int factor_panel(Matrix panel, Matrix a, int64_t first, int32_t *order) {
    int sign = 1;
    for (int64_t k = 0; k < panel.rows; k++) {
        Row column = row_from(matrix_row(panel, k), k);
        int64_t count = panel.columns - k, best = k + find_pivot(column, count);
        if (best != k) {
            swap_numbers(row_from(panel.at, k), row_from(panel.at, best), panel.rows,
                         panel.columns);
            if (panel.rows < a.columns) {
                swap_numbers(matrix_row(a, first + k), matrix_row(a, first + best), a.columns, 1);
            }
            int32_t moved = order[first + k];
            order[first + k] = order[first + best];
            order[first + best] = moved;
            sign = -sign;
        }
        if (row_get(column, 0) != 0) {
            row_divide(row_from(column, 1), count - 1, row_get(column, 0));
        }
        if (k + 1 < panel.rows) {
            Row next = row_from(column, panel.columns);
            rows_subtract_product(row_from(next, 1), panel.rows - k - 1, count - 1, next,
                                  panel.columns, row_from(column, 1), panel.columns, 1);
        }
    }
    return sign;
}

// `room` is for one panel.
static int factor_lu(Evaluation *e, Matrix a, Row room, int32_t *order) {
    int sign = 1;
    for (int64_t i = 0; i < a.rows; i++) {
        order[i] = (int32_t)i;
    }
    for (int64_t first = 0; first < a.rows; first += MATRIX_PANEL) {
        Matrix panel = {int_min(a.rows - first, MATRIX_PANEL), a.rows - first, room};
        matrix_take_columns(panel, a, first, first);
        sign *= factor_panel(panel, a, first, order);
        matrix_put_columns(panel, a, first, first);
        int64_t end = first + panel.rows, rest = a.rows - end;
        Row upper = row_from(matrix_row(a, first), end);
        // Each row of the panel by itself, then all below it together.
        for (int64_t i = first + 1; rest > 0 && i <= end; i++) {
            rows_subtract_product(row_from(matrix_row(a, i), end), i < end ? 1 : rest, rest,
                                  row_from(matrix_row(a, i), first), a.columns, upper, a.columns,
                                  i - first);
        }
        host_poll(e);
    }
    return sign;
}

static Status eval_lu(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    Row room = matrix_create(e, int_min(a.rows, MATRIX_PANEL), a.rows).at;
    for (int64_t i = 0; i < batch; i++) {
        matrix_read(&e->operands[0], i, a);
        number_write(&e->results[2], i,
                     factor_lu(e, a, room, (int32_t *)e->results[1].data + i * a.rows));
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

// Leaves R in `a`.
static void factor_qr(Evaluation *e, Reflections *r, Matrix a) {
    for (int64_t first = 0; first < r->vectors.rows; first += MATRIX_PANEL) {
        int64_t end = int_min(first + MATRIX_PANEL, r->vectors.rows);
        for (int64_t k = first; k < end; k++) {
            row_set(matrix_row(a, k), k, reflect_column(r, k, a, end));
        }
        reflect_panel(r, first, end - first, a);
        host_poll(e);
    }
    for (int64_t i = 1; i < a.rows; i++) {
        row_clear(matrix_row(a, i), int_min(i, a.columns));
    }
}

static Status eval_qr(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    Matrix q = matrix_create(e, a.rows, e->results[0].shape.dims[e->results[0].shape.rank - 1]);
    Reflections r =
        reflections_create(e, int_min(a.rows, a.columns), a.rows, 0, int_max(a.columns, q.columns));
    for (int64_t i = 0; i < batch; i++) {
        matrix_read(&e->operands[0], i, a);
        factor_qr(e, &r, a);
        reflections_multiply(e, &r, q);
        matrix_write(&e->results[0], i, q);
        matrix_write(&e->results[1], i, a);
    }
    return OK;
}

HOST_OP(qr, 0, 1, 2);

const OpDef *const factoring_ops[] = {&lu_op, &triangular_solve_op, &cholesky_op, &qr_op, NULL};
