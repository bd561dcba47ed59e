// Dense matrices for the factorisations, which compute in doubles whatever the type. Complex ones
// keep their real and imaginary parts apart, so that one set of real loops serves both.
#pragma once

#include "ops/host/host.h"

#include <complex.h>

typedef double complex Number;

// Numbers side by side. `im` is NULL for real ones.
typedef struct Row {
    double *re, *im;
} Row;

typedef struct Matrix {
    int64_t rows, columns;
    Row at;
} Matrix;

static inline Row row_from(Row row, int64_t first) {
    return (Row){row.re + first, row.im ? row.im + first : NULL};
}

static inline Number row_get(Row row, int64_t i) {
    return __builtin_complex(row.re[i], row.im ? row.im[i] : 0.0);
}

static inline void row_set(Row row, int64_t i, Number value) {
    row.re[i] = creal(value);
    if (row.im) {
        row.im[i] = cimag(value);
    }
}

static inline Row matrix_row(Matrix m, int64_t row) {
    return row_from(m.at, row * m.columns);
}

// Without the C library's recovery of infinities, which is slow.
static inline Number times(Number a, Number b) {
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

static inline Number over(Number a, Number b) {
    return cimag(b) == 0 ? a / creal(b) : a / b;
}

// ---- Arithmetic on the first `count` numbers of rows ----

// Products are quickest on so many rows at a time.
enum { MATRIX_TILE_ROWS = 4 };
// Factorisations finish so many columns before they update the rest, in one product.
enum { MATRIX_PANEL = 16 };

// to[height, count] -= factors[height, depth] rows[depth, count]. The rows of `to` and of `rows`
// lie `stride` apart.
void rows_subtract_product(Row to, int64_t height, int64_t count, Row factors,
                           int64_t factor_stride, Row rows, int64_t stride, int64_t depth);

// The same for one row.
static inline void row_subtract_rows(Row to, int64_t count, Row factors, Row rows, int64_t stride,
                                     int64_t depth) {
    rows_subtract_product(to, 1, count, factors, 0, rows, stride, depth);
}

void row_clear(Row row, int64_t count);
void row_divide(Row row, int64_t count, Number divisor);
// The sum of the products, with b conjugated if asked.
Number row_dot(Row a, Row b, int64_t count, bool conjugates);
// Mixes p and q into c p + s q and c q - s p.
void row_rotate(Row p, Row q, int64_t count, double c, double s);

// ---- Whole matrices ----

// Zeros in scratch memory, complex if operand 0 is.
Matrix matrix_create(Evaluation *e, int64_t rows, int64_t columns);
// Room for one matrix of an operand, and how many it has.
Matrix matrix_like(Evaluation *e, int operand, int64_t *batch);
// Copy matrix `index` of a batch. Writing takes the first rows of a taller `m`.
void matrix_read(const Tensor *tensor, int64_t index, Matrix m);
void matrix_write(Tensor *tensor, int64_t index, Matrix m);
void number_write(Tensor *tensor, int64_t index, Number value);
// Between a part of `m` with this corner and `turned`, whose rows are its columns.
void matrix_take_columns(Matrix turned, Matrix m, int64_t top, int64_t left);
void matrix_put_columns(Matrix turned, Matrix m, int64_t top, int64_t left);
// Column j of `to` is row order[j] of `from`, or without an order row j; conjugated if asked.
void matrix_transpose(Matrix to, Matrix from, const int64_t *order, bool conjugates);
// Unwinds now and then, if the call is to stop.
static inline void matrix_poll(Evaluation *e, int64_t step) {
    if (step % 16 == 0) {
        host_poll(e);
    }
}

// The shape of operand 0 with its last two sizes replaced; with one, if `columns` is -1.
Shape matrix_result_shape(const Inference *in, Size rows, Size columns);
