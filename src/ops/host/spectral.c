// Eigenvalues of Hermitian matrices, and singular values, by Jacobi's rotations.
#include "ops/host/matrix.h"

#include <float.h>
#include <math.h>

// The method converges quadratically, in about ten. Only NaN uses them all.
enum { MOST_SWEEPS = 60 };

// Mixes two vectors p and q into c p - conj(s) q and s p + c q.
typedef struct Rotation {
    double c;
    Number s;
} Rotation;

// The rotation of columns that makes [pp, pq; conj(pq), qq] diagonal.
static Rotation rotation_for(double pp, double qq, Number pq) {
    double ratio = (qq - pp) / (2 * cabs(pq));
    double tangent = copysign(1, ratio) / (fabs(ratio) + hypot(1, ratio));
    double c = 1 / hypot(1, tangent);
    return (Rotation){c, pq * (c * tangent / cabs(pq))};
}

static void rotate(Number *p, Number *q, int64_t count, int64_t stride, Rotation r) {
    for (int64_t i = 0; i < count * stride; i += stride) {
        Number first = p[i];
        p[i] = r.c * first - times(conj(r.s), q[i]);
        q[i] = times(r.s, first) + r.c * q[i];
    }
}

static void rotate_columns(Matrix m, int64_t p, int64_t q, Rotation r) {
    rotate(m.at + p, m.at + q, m.rows, m.columns, r);
}

static int by_rising_value(const void *values, int64_t a, int64_t b) {
    const double *keys = values;
    return (keys[a] > keys[b]) - (keys[a] < keys[b]);
}

static void copy_columns(Matrix to, Matrix from, const int64_t *order) {
    for (int64_t i = 0; i < from.rows; i++) {
        for (int64_t j = 0; j < from.columns; j++) {
            matrix_row(to, i)[j] = matrix_row(from, i)[order[j]];
        }
    }
}

// ---- eigh(a): rising eigenvalues, and eigenvectors as columns, from the lower triangle ----

static void diagonalise(Evaluation *e, Matrix a, Matrix vectors) {
    matrix_set_identity(vectors);
    double total = 0;
    for (int64_t i = 0; i < a.rows; i++) {
        for (int64_t j = 0; j <= i; j++) {
            matrix_row(a, j)[i] = conj(matrix_row(a, i)[j]);
            total = hypot(total, cabs(matrix_row(a, i)[j]));
        }
    }
    bool changed = true;
    for (int sweep = 0; changed && sweep < MOST_SWEEPS; sweep++) {
        changed = false;
        for (int64_t p = 0; p < a.rows; p++) {
            for (int64_t q = p + 1; q < a.rows; q++) {
                Number pq = matrix_row(a, p)[q];
                if (!(cabs(pq) <= DBL_EPSILON * total / (double)a.rows)) {
                    Rotation r =
                        rotation_for(creal(matrix_row(a, p)[p]), creal(matrix_row(a, q)[q]), pq);
                    rotate_columns(a, p, q, r);
                    rotate_columns(vectors, p, q, r);
                    rotate(matrix_row(a, p), matrix_row(a, q), a.columns, 1,
                           (Rotation){r.c, conj(r.s)});
                    matrix_row(a, p)[q] = matrix_row(a, q)[p] = 0;
                    changed = true;
                }
            }
            host_poll(e);
        }
    }
}

static Status eval_eigh(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch);
    Matrix vectors = matrix_like(e, 0, &batch);
    double *values = host_scratch(e, a.rows, sizeof *values);
    for (int64_t index = 0; index < batch; index++) {
        matrix_read(&e->operands[0], index, a);
        diagonalise(e, a, vectors);
        for (int64_t i = 0; i < a.rows; i++) {
            values[i] = creal(matrix_row(a, i)[i]);
        }
        const int64_t *order = host_sorted_indices(e, a.rows, by_rising_value, values);
        for (int64_t i = 0; i < a.rows; i++) {
            number_write(&e->results[0], index * a.rows + i, values[order[i]]);
        }
        copy_columns(a, vectors, order);
        matrix_write(&e->results[1], index, a);
    }
    return OK;
}

SIGNED_OP(eigh, 0, 1, 2, "matrix:L[...,n,n] -> L[...,n] L[...,n,n]");

// ---- svd(a) {full_matrices}: falling singular values, u and v, such that a = u s v* ----

// Makes the columns of a tall matrix orthogonal, and gathers the rotations in v.
static void orthogonalise(Evaluation *e, Matrix a, Matrix v) {
    matrix_set_identity(v);
    bool changed = true;
    for (int sweep = 0; changed && sweep < MOST_SWEEPS; sweep++) {
        changed = false;
        for (int64_t p = 0; p < a.columns; p++) {
            for (int64_t q = p + 1; q < a.columns; q++) {
                double pp = 0;
                double qq = 0;
                Number pq = 0;
                for (int64_t i = 0; i < a.rows; i++) {
                    const Number *row = matrix_row(a, i);
                    pp += squared(row[p]);
                    qq += squared(row[q]);
                    pq += times(conj(row[p]), row[q]);
                }
                if (cabs(pq) > 4 * DBL_EPSILON * sqrt(pp) * sqrt(qq)) {
                    Rotation r = rotation_for(pp, qq, pq);
                    rotate_columns(a, p, q, r);
                    rotate_columns(v, p, q, r);
                    changed = true;
                }
            }
            host_poll(e);
        }
    }
}

static Status infer_svd(Inference *in) {
    host_match(in, "matrix:L[...,m,n] -> L[...,m] L[...,m,m] L[...,n,n]");
    const Shape *shape = host_shape(in, 0);
    const Size *sizes = &shape->dims[shape->rank - 2];
    Size fewer = size_min(in->symbols, sizes[0], sizes[1]);
    in->results[0].shape = matrix_result_shape(in, fewer, -1);
    for (int i = 0; !op_bool(in->op, "full_matrices", false) && i < 2; i++) {
        in->results[1 + i].shape = matrix_result_shape(in, sizes[i], fewer);
    }
    return OK;
}

// A wide matrix is decomposed as its adjoint, which swaps u and v.
static Status eval_svd(Evaluation *e) {
    int64_t batch;
    Matrix given = matrix_like(e, 0, &batch);
    bool is_wide = given.columns > given.rows;
    Matrix a =
        matrix_create(e, int_max(given.rows, given.columns), int_min(given.rows, given.columns));
    Matrix sorted = matrix_create(e, a.rows, a.columns);
    Matrix u =
        matrix_create(e, a.rows, op_bool(e->op, "full_matrices", false) ? a.rows : a.columns);
    Matrix v = matrix_create(e, a.columns, a.columns);
    double *keys = host_scratch(e, a.columns, sizeof *keys);
    for (int64_t index = 0; index < batch; index++) {
        matrix_read(&e->operands[0], index, given);
        memset(keys, 0, (size_t)a.columns * sizeof *keys);
        for (int64_t i = 0; i < a.rows * a.columns; i++) {
            a.at[i] = is_wide ? conj(matrix_row(given, i % a.columns)[i / a.columns]) : given.at[i];
        }
        orthogonalise(e, a, v);
        for (int64_t i = 0; i < a.rows * a.columns; i++) {
            keys[i % a.columns] -= squared(a.at[i]);
        }
        const int64_t *order = host_sorted_indices(e, a.columns, by_rising_value, keys);
        copy_columns(sorted, a, order);
        // QR normalises the columns, and supplies those of zero singular values.
        matrix_qr(e, sorted, u);
        for (int64_t j = 0; j < a.columns; j++) {
            number_write(&e->results[0], index * a.columns + j, sqrt(fabs(keys[order[j]])));
            for (int64_t i = 0; creal(matrix_row(sorted, j)[j]) < 0 && i < u.rows; i++) {
                matrix_row(u, i)[j] *= -1;
            }
        }
        copy_columns(sorted, v, order);
        matrix_write(&e->results[1 + is_wide], index, u);
        matrix_write(&e->results[2 - is_wide], index, sorted);
    }
    return OK;
}

HOST_OP(svd, 0, 1, 3);

const OpDef *const spectral_ops[] = {&eigh_op, &svd_op, NULL};
