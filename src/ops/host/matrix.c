// Triangular factorisations and solving: LU, Cholesky and QR.
#include "ops/host/matrix.h"

#include <float.h>
#include <math.h>

Matrix matrix_create(Evaluation *e, int64_t rows, int64_t columns) {
    Matrix m = {rows, columns, host_scratch(e, rows * columns, sizeof(Number))};
    memset(m.at, 0, (size_t)(rows * columns) * sizeof(Number));
    return m;
}

void matrix_set_identity(Matrix m) {
    for (int64_t i = 0; i < m.rows * m.columns; i++) {
        m.at[i] = i / m.columns == i % m.columns;
    }
}

Matrix matrix_like(Evaluation *e, int operand, int64_t *batch) {
    const Shape *shape = &e->operands[operand].shape;
    *batch = shape_product(shape, 0, shape->rank - 2);
    return matrix_create(e, operand_dim(e, operand, -2), operand_dim(e, operand, -1));
}

static DType part_type(DType dtype) {
    return dtype == DT_C64 ? DT_F32 : dtype == DT_C128 ? DT_F64 : dtype;
}

void matrix_read(const Tensor *tensor, int64_t index, Matrix m) {
    DType part = part_type(tensor->dtype);
    int64_t count = m.rows * m.columns;
    for (int64_t i = 0, at = index * count; i < count; i++, at++) {
        m.at[i] = part == tensor->dtype
                      ? element_get(part, tensor->data, at)
                      : __builtin_complex(element_get(part, tensor->data, 2 * at),
                                          element_get(part, tensor->data, 2 * at + 1));
    }
}

void number_write(Tensor *tensor, int64_t index, Number value) {
    DType part = part_type(tensor->dtype);
    if (part == tensor->dtype) {
        element_set(part, tensor->data, index, creal(value));
    } else {
        element_set(part, tensor->data, 2 * index, creal(value));
        element_set(part, tensor->data, 2 * index + 1, cimag(value));
    }
}

void matrix_write(Tensor *tensor, int64_t index, Matrix m) {
    int64_t rows = tensor->shape.dims[tensor->shape.rank - 2];
    int64_t columns = tensor->shape.dims[tensor->shape.rank - 1];
    for (int64_t i = 0; i < rows * columns; i++) {
        number_write(tensor, index * rows * columns + i, matrix_row(m, i / columns)[i % columns]);
    }
}

Shape matrix_result_shape(const Inference *in, Size rows, Size columns) {
    Shape shape = shape_head(host_shape(in, 0), host_shape(in, 0)->rank - 2);
    shape_push(&shape, rows);
    if (columns != -1) {
        shape_push(&shape, columns);
    }
    return shape;
}

// ---- lu(a): both factors in one matrix, the order of the rows, and that order's sign ----

static int factor_lu(Evaluation *e, Matrix a, int32_t *order) {
    int sign = 1;
    for (int64_t i = 0; i < a.rows; i++) {
        order[i] = (int32_t)i;
    }
    for (int64_t k = 0; k < a.rows; k++) {
        int64_t best = k;
        for (int64_t i = k; i < a.rows; i++) {
            best = cabs(matrix_row(a, i)[k]) > cabs(matrix_row(a, best)[k]) ? i : best;
        }
        Number *pivot = matrix_row(a, k);
        for (int64_t j = 0; best != k && j < a.columns; j++) {
            Number kept = pivot[j];
            pivot[j] = matrix_row(a, best)[j];
            matrix_row(a, best)[j] = kept;
        }
        int32_t moved = order[k];
        order[k] = order[best];
        order[best] = moved;
        sign = best == k ? sign : -sign;
        for (int64_t i = k + 1; pivot[k] != 0 && i < a.rows; i++) {
            Number *row = matrix_row(a, i);
            row[k] /= pivot[k];
            add_multiple(row + k + 1, pivot + k + 1, -row[k], a.columns - k - 1);
        }
        host_poll(e);
    }
    return sign;
}

static Status eval_lu(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    for (int64_t i = 0; i < batch; i++) {
        matrix_read(&e->operands[0], i, a);
        number_write(&e->results[2], i,
                     factor_lu(e, a, (int32_t *)e->results[1].data + i * a.rows));
        matrix_write(&e->results[0], i, a);
    }
    return OK;
}

SIGNED_OP(lu, 0, 1, 3, "matrix:L[...,n,n] -> L[...,n,n] i32[...,n] L[...]");

// ---- triangular_solve(a, b) {lower, unit}: with `unit`, a's diagonal counts as ones ----

static Status eval_triangular_solve(Evaluation *e) {
    bool lower = op_bool(e->op, "lower", true);
    bool unit = op_bool(e->op, "unit", false);
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    Matrix x = matrix_like(e, 1, &batch);
    for (int64_t index = 0; index < batch; index++) {
        matrix_read(&e->operands[0], index, a);
        matrix_read(&e->operands[1], index, x);
        for (int64_t step = 0; step < a.rows; step++) {
            int64_t i = lower ? step : a.rows - 1 - step;
            for (int64_t j = lower ? 0 : i + 1; j < (lower ? i : a.rows); j++) {
                add_multiple(matrix_row(x, i), matrix_row(x, j), -matrix_row(a, i)[j], x.columns);
            }
            for (int64_t j = 0; !unit && j < x.columns; j++) {
                matrix_row(x, i)[j] /= matrix_row(a, i)[i];
            }
            host_poll(e);
        }
        matrix_write(&e->results[0], index, x);
    }
    return OK;
}

SIGNED_OP(triangular_solve, 0, 2, 1, "matrix:L[...,n,n] rhs:L[...,n,k] -> L[...,n,k]");

// ---- cholesky(a): reads the lower triangle. It holds NaN where a is not positive definite. ----

static bool factor_cholesky(Evaluation *e, Matrix a) {
    for (int64_t i = 0; i < a.rows; i++) {
        Number *row = matrix_row(a, i);
        for (int64_t j = 0; j <= i; j++) {
            const Number *above = matrix_row(a, j);
            Number rest = row[j];
            for (int64_t k = 0; k < j; k++) {
                rest -= times(row[k], conj(above[k]));
            }
            if (j == i && creal(rest) <= 0) {
                return false;
            }
            row[j] = j == i ? sqrt(creal(rest)) : rest / creal(above[j]);
        }
        host_poll(e);
    }
    return true;
}

static Status eval_cholesky(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    for (int64_t index = 0; index < batch; index++) {
        matrix_read(&e->operands[0], index, a);
        bool is_definite = factor_cholesky(e, a);
        for (int64_t i = 0; i < a.rows * a.columns; i++) {
            a.at[i] = i % a.columns > i / a.columns ? 0 : is_definite ? a.at[i] : NAN;
        }
        matrix_write(&e->results[0], index, a);
    }
    return OK;
}

SIGNED_OP(cholesky, 0, 1, 1, "matrix:L[...,n,n] -> L[...,n,n]");

// ---- qr(a) {full_matrices} ----

// Applies I - tau v v* to the rows from `first` on.
static void reflect(Matrix m, int64_t first, const Number *v, Number tau, Number *sums) {
    memset(sums, 0, (size_t)m.columns * sizeof *sums);
    for (int64_t i = first; i < m.rows; i++) {
        add_multiple(sums, matrix_row(m, i), conj(v[i]), m.columns);
    }
    for (int64_t i = first; i < m.rows; i++) {
        add_multiple(matrix_row(m, i), sums, -times(tau, v[i]), m.columns);
    }
}

void matrix_qr(Evaluation *e, Matrix a, Matrix q) {
    int64_t steps = int_min(a.rows, a.columns);
    Arena *scratch = arena_create(e->scratch);
    Matrix vectors = {steps, a.rows, NEW_ARRAY(scratch, Number, steps * a.rows)};
    Number *taus = NEW_ARRAY(scratch, Number, steps);
    Number *sums = NEW_ARRAY(scratch, Number, int_max(a.columns, q.columns));
    for (int64_t k = 0; k < steps; k++) {
        Number head = matrix_row(a, k)[k];
        double tail = 0;
        for (int64_t i = k + 1; i < a.rows; i++) {
            tail += squared(matrix_row(a, i)[k]);
        }
        if (tail > DBL_MIN || cimag(head) != 0 || isnan(tail)) {
            double beta = (creal(head) >= 0 ? -1 : 1) * sqrt(squared(head) + tail);
            Number *v = matrix_row(vectors, k);
            for (int64_t i = k; i < a.rows; i++) {
                v[i] = i == k ? 1 : matrix_row(a, i)[k] / (head - beta);
            }
            taus[k] = conj((beta - head) / beta);
            reflect(a, k, v, taus[k], sums);
        }
        for (int64_t i = k + 1; i < a.rows; i++) {
            matrix_row(a, i)[k] = 0;
        }
        host_poll(e);
    }
    matrix_set_identity(q);
    for (int64_t k = steps - 1; k >= 0; k--) {
        reflect(q, k, matrix_row(vectors, k), conj(taus[k]), sums);
        host_poll(e);
    }
    arena_free(scratch);
}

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
    for (int64_t i = 0; i < batch; i++) {
        matrix_read(&e->operands[0], i, a);
        matrix_qr(e, a, q);
        matrix_write(&e->results[0], i, q);
        matrix_write(&e->results[1], i, a);
    }
    return OK;
}

HOST_OP(qr, 0, 1, 2);

const OpDef *const matrix_ops[] = {&lu_op, &triangular_solve_op, &cholesky_op, &qr_op, NULL};
