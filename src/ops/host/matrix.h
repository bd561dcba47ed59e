// Small dense matrices for the factorisations, which compute in complex128 whatever the type.
#pragma once

#include "ops/host/host.h"

#include <complex.h>

typedef double complex Number;

typedef struct Matrix {
    int64_t rows, columns;
    Number *at;
} Matrix;

static inline Number *matrix_row(Matrix m, int64_t row) {
    return m.at + row * m.columns;
}

// Without the C library's recovery of infinities, which is slow.
static inline Number times(Number a, Number b) {
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

static inline double squared(Number a) {
    return creal(a) * creal(a) + cimag(a) * cimag(a);
}

// Adds `factor` times one row to another.
static inline void add_multiple(Number *to, const Number *from, Number factor, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        to[i] += times(factor, from[i]);
    }
}

// Zeros, in scratch memory.
Matrix matrix_create(Evaluation *e, int64_t rows, int64_t columns);
// Ones on the diagonal, and zeros elsewhere.
void matrix_set_identity(Matrix m);
// Room for one matrix of an operand, and how many it has.
Matrix matrix_like(Evaluation *e, int operand, int64_t *batch);
// Copy matrix `index` of a batch. Writing takes the top left corner of a larger `m`.
void matrix_read(const Tensor *tensor, int64_t index, Matrix m);
void matrix_write(Tensor *tensor, int64_t index, Matrix m);
void number_write(Tensor *tensor, int64_t index, Number value);

// Householder's QR with Eigen's signs. `a` becomes R; `q` has a's rows, and any number of columns.
void matrix_qr(Evaluation *e, Matrix a, Matrix q);

// The shape of operand 0 with its last two sizes replaced; with one, if `columns` is -1.
Shape matrix_result_shape(const Inference *in, Size rows, Size columns);
