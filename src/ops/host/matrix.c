// The row operations, copies and reflections that the factorisations share.
#include "ops/host/matrix.h"

#include "ops/elementwise/scalar.h"

#include <float.h>
#include <math.h>

typedef double Two __attribute__((vector_size(16), aligned(8), may_alias));

static inline __attribute__((always_inline)) void subtract_block(double *to, int twos, double sign,
                                                                 const double *factors,
                                                                 const double *rows, int64_t stride,
                                                                 int64_t depth) {
    Two sums[8];
#pragma GCC unroll 8
    for (int i = 0; i < twos; i++) {
        sums[i] = ((const Two *)to)[i];
    }
    for (int64_t k = 0; k < depth; k++, rows += stride) {
        double factor = sign * factors[k];
#pragma GCC unroll 8
        for (int i = 0; i < twos; i++) {
            sums[i] -= factor * ((const Two *)rows)[i];
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < twos; i++) {
        ((Two *)to)[i] = sums[i];
    }
}

static inline __attribute__((always_inline)) void subtract_reals(double *to, int64_t count,
                                                                 double sign, const double *factors,
                                                                 const double *rows, int64_t stride,
                                                                 int64_t depth) {
    int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
        subtract_block(to + i, 8, sign, factors, rows + i, stride, depth);
    }
    for (; i + 4 <= count; i += 4) {
        subtract_block(to + i, 2, sign, factors, rows + i, stride, depth);
    }
    for (; i < count; i++) {
        double rest = to[i];
        for (int64_t k = 0; k < depth; k++) {
            rest -= sign * factors[k] * rows[k * stride + i];
        }
        to[i] = rest;
    }
}

void row_subtract_rows(Row to, int64_t count, Row factors, Row rows, int64_t stride,
                       int64_t depth) {
    // Each part of the result has a term for each part of the factors.
    for (int term = 0, terms = to.im && factors.im && rows.im ? 4 : 1; term < terms; term++) {
        subtract_reals(term < 2 ? to.re : to.im, count, term == 1 ? -1 : 1,
                       term % 2 ? factors.im : factors.re, term % 3 ? rows.im : rows.re, stride,
                       depth);
    }
}

static inline void subtract_multiple(Row to, int64_t count, Number factor, Row from) {
    double parts[2] = {creal(factor), cimag(factor)};
    if (to.im) {
        row_subtract_rows(to, count, (Row){parts, parts + 1}, from, 0, 1);
    } else {
        subtract_reals(to.re, count, 1, &(double){creal(factor)}, from.re, 0, 1);
    }
}

static inline double dot_reals(const double *a, const double *b, int64_t count) {
    Two sums[4] = {{0}};
    int64_t i = 0;
    for (; i + 8 <= count; i += 8) {
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
            sums[j] += ((const Two *)(a + i))[j] * ((const Two *)(b + i))[j];
        }
    }
    Two both = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    double sum = both[0] + both[1];
    for (; i < count; i++) {
        sum += a[i] * b[i];
    }
    return sum;
}

Number row_dot(Row a, Row b, int64_t count, bool conjugates) {
    double real = dot_reals(a.re, b.re, count), sign = conjugates ? -1 : 1;
    if (!a.im || !b.im) {
        return real;
    }
    return __builtin_complex(real - sign * dot_reals(a.im, b.im, count),
                             dot_reals(a.im, b.re, count) + sign * dot_reals(a.re, b.im, count));
}

static void rotate_reals(double *p, double *q, int64_t count, double c, double s) {
    int64_t i = 0;
    for (; i + 2 <= count; i += 2) {
        Two first = *(Two *)(p + i), second = *(Two *)(q + i);
        *(Two *)(p + i) = c * first + s * second;
        *(Two *)(q + i) = c * second - s * first;
    }
    if (i < count) {
        double first = p[i];
        p[i] = c * first + s * q[i];
        q[i] = c * q[i] - s * first;
    }
}

void row_rotate(Row p, Row q, int64_t count, double c, double s) {
    rotate_reals(p.re, q.re, count, c, s);
    if (p.im && q.im) {
        rotate_reals(p.im, q.im, count, c, s);
    }
}

static void row_clear(Row row, int64_t count) {
    memset(row.re, 0, (size_t)count * sizeof(double));
    if (row.im) {
        memset(row.im, 0, (size_t)count * sizeof(double));
    }
}

// ---- Whole matrices ----

Matrix matrix_create(Evaluation *e, int64_t rows, int64_t columns) {
    Matrix m = {rows, columns, {host_scratch(e, rows * columns, sizeof(double))}};
    if (dtype_is_complex(e->operands[0].dtype)) {
        m.at.im = host_scratch(e, rows * columns, sizeof(double));
    }
    row_clear(m.at, rows * columns);
    return m;
}

Matrix matrix_like(Evaluation *e, int operand, int64_t *batch) {
    const Shape *shape = &e->operands[operand].shape;
    *batch = shape_product(shape, 0, shape->rank - 2);
    return matrix_create(e, operand_dim(e, operand, -2), operand_dim(e, operand, -1));
}

void matrix_read(const Tensor *tensor, int64_t index, Matrix m) {
    DType part = dtype_real_part(tensor->dtype);
    int64_t count = m.rows * m.columns;
    for (int64_t i = 0, at = index * count; i < count; i++, at++) {
        if (m.at.im) {
            m.at.re[i] = element_get(part, tensor->data, 2 * at);
            m.at.im[i] = element_get(part, tensor->data, 2 * at + 1);
        } else {
            m.at.re[i] = part == DT_F32 ? ((const float *)tensor->data)[at]
                                        : element_get(part, tensor->data, at);
        }
    }
}

static inline void put(Tensor *tensor, int64_t index, Number value) {
    if (tensor->dtype == DT_F32) {
        ((float *)tensor->data)[index] = (float)creal(value);
    } else if (dtype_is_complex(tensor->dtype)) {
        element_set(dtype_real_part(tensor->dtype), tensor->data, 2 * index, creal(value));
        element_set(dtype_real_part(tensor->dtype), tensor->data, 2 * index + 1, cimag(value));
    } else {
        element_set(tensor->dtype, tensor->data, index, creal(value));
    }
}

void number_write(Tensor *tensor, int64_t index, Number value) {
    put(tensor, index, value);
}

void matrix_write(Tensor *tensor, int64_t index, Matrix m) {
    int64_t count = tensor->shape.dims[tensor->shape.rank - 2] * m.columns;
    for (int64_t i = 0; i < count; i++) {
        put(tensor, index * count + i, row_get(m.at, i));
    }
}

void matrix_transpose(Matrix to, Matrix from, const int64_t *order, bool conjugates) {
    for (int64_t j = 0; j < from.rows; j++) {
        Row row = matrix_row(from, order ? order[j] : j);
        for (int64_t i = 0; i < from.columns; i++) {
            row_set(matrix_row(to, i), j, conjugates ? conj(row_get(row, i)) : row_get(row, i));
        }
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

// ---- Reflections ----

Reflections reflections_create(Evaluation *e, int64_t count, int64_t length, int64_t offset,
                               int64_t widest) {
    return (Reflections){matrix_create(e, count, length),
                         offset,
                         host_scratch(e, count, sizeof(Number)),
                         {matrix_create(e, 1, length).at, matrix_create(e, 1, widest).at}};
}

static Row vector_of(const Reflections *r, int64_t k, int64_t *length) {
    *length = r->vectors.columns - k - r->offset;
    return row_from(matrix_row(r->vectors, k), k + r->offset);
}

static Row conjugate_of(const Reflections *r, Row v, int64_t length) {
    for (int64_t i = 0; v.im && i < length; i++) {
        row_set(r->work[0], i, conj(row_get(v, i)));
    }
    return v.im ? r->work[0] : v;
}

// Turns x into the v and tau that reflect it onto a multiple of the first axis, and returns that.
static double find_reflection(Row x, int64_t length, Number *tau) {
    Number head = row_get(x, 0);
    double tail = creal(row_dot(row_from(x, 1), row_from(x, 1), length - 1, true));
    if (tail <= DBL_MIN && cimag(head) * cimag(head) <= DBL_MIN) {
        *tau = 0;
        return creal(head);
    }
    double beta = (creal(head) >= 0 ? -1 : 1) * sqrt(creal(times(head, conj(head))) + tail);
    Number scale = over(1, head - beta);
    for (int64_t i = 0; i < length; i++) {
        row_set(x, i, i == 0 ? 1 : times(row_get(x, i), scale));
    }
    *tau = conj((beta - head) / beta);
    return beta;
}

// On the columns of `a` from `first` on.
static void reflect_from_left(const Reflections *r, int64_t k, Number tau, Matrix a,
                              int64_t first) {
    int64_t length, count = a.columns - first;
    if (tau == 0 || count <= 0) {
        return;
    }
    Row v = vector_of(r, k, &length), sums = r->work[1];
    Row corner = row_from(matrix_row(a, k + r->offset), first);
    row_clear(sums, count);
    row_subtract_rows(sums, count, conjugate_of(r, v, length), corner, a.columns, length);
    for (int64_t i = 0; i < length; i++) {
        subtract_multiple(row_from(corner, i * a.columns), count, -times(tau, row_get(v, i)), sums);
    }
}

void reflect_from_right(const Reflections *r, int64_t k, Matrix a, int64_t first) {
    int64_t length;
    Row v = vector_of(r, k, &length), conjugate = conjugate_of(r, v, length);
    for (int64_t i = first; r->taus[k] != 0 && i < a.rows; i++) {
        Row row = row_from(matrix_row(a, i), k + r->offset);
        subtract_multiple(row, length, times(conj(r->taus[k]), row_dot(row, v, length, false)),
                          conjugate);
    }
}

double reflect_column(Reflections *r, int64_t k, Matrix a) {
    int64_t length;
    Row v = vector_of(r, k, &length);
    for (int64_t i = 0; i < length; i++) {
        row_set(v, i, row_get(matrix_row(a, k + r->offset + i), k));
    }
    double beta = find_reflection(v, length, &r->taus[k]);
    reflect_from_left(r, k, r->taus[k], a, k + 1);
    return beta;
}

double reflect_row(Reflections *r, int64_t k, Matrix a) {
    int64_t length;
    Row v = vector_of(r, k, &length);
    for (int64_t i = 0; i < length; i++) {
        row_set(v, i, conj(row_get(matrix_row(a, k), k + r->offset + i)));
    }
    double beta = find_reflection(v, length, &r->taus[k]);
    reflect_from_right(r, k, a, k + 1);
    return beta;
}

void reflections_multiply(Evaluation *e, const Reflections *r, Matrix q) {
    row_clear(q.at, q.rows * q.columns);
    for (int64_t i = 0; i < int_min(q.rows, q.columns); i++) {
        row_set(matrix_row(q, i), i, 1);
    }
    for (int64_t k = r->vectors.rows - 1; k >= 0; k--) {
        reflect_from_left(r, k, conj(r->taus[k]), q, k + r->offset);
        matrix_poll(e, k);
    }
}
