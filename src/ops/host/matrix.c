// The row operations, copies and reflections that the factorisations share.
#include "ops/host/matrix.h"

#include "ops/elementwise/scalar.h"

#include <float.h>
#include <math.h>

// These loops run outside any plan, so the loader picks their instructions. The bits are the same
// either way. Its choice comes too early for the thread sanitizer.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
enum { LANES = 4 };
#else
#define FOR_EACH_PROCESSOR
enum { LANES = 2 };
#endif

typedef double Lanes __attribute__((vector_size(8 * LANES), aligned(8), may_alias));

// to[height, count] -= sign * factors[height, depth] rows[depth, count]
typedef struct Update {
    double *to;
    const double *factors, *rows;
    int64_t height, count, depth, stride, factor_stride;
    double sign;
} Update;

// For at most eight vectors, which stay in registers.
static inline __attribute__((always_inline)) void
subtract_tile(const Update *u, int64_t top, int64_t left, int height, int vectors) {
    Lanes sums[8] = {{0}};
    const double *factors = u->factors + top * u->factor_stride, *row = u->rows + left;
    for (int64_t k = 0; k < u->depth; k++, row += u->stride) {
#pragma GCC unroll 8
        for (int i = 0; i < height * vectors; i++) {
            sums[i] +=
                factors[i / vectors * u->factor_stride + k] * ((const Lanes *)row)[i % vectors];
        }
    }
#pragma GCC unroll 8
    for (int i = 0; i < height * vectors; i++) {
        ((Lanes *)(u->to + (top + i / vectors) * u->stride + left))[i % vectors] -=
            u->sign * sums[i];
    }
}

// The rest of a row.
static inline void subtract_singly(const Update *u, int64_t top, int64_t left) {
    for (int64_t i = left; i < u->count; i++) {
        double sum = 0;
        for (int64_t k = 0; k < u->depth; k++) {
            sum += u->factors[top * u->factor_stride + k] * u->rows[k * u->stride + i];
        }
        u->to[top * u->stride + i] -= u->sign * sum;
    }
}

FOR_EACH_PROCESSOR static void subtract_reals(const Update u) {
    for (int64_t top = 0, done = 0; top < u.height; top++) {
        if (top % MATRIX_TILE_ROWS == 0) {
            for (done = 0; top + MATRIX_TILE_ROWS <= u.height && done + 2 * LANES <= u.count;
                 done += 2 * LANES) {
                subtract_tile(&u, top, done, MATRIX_TILE_ROWS, 2);
            }
        }
        int64_t i = done;
        for (; i + 8 * LANES <= u.count; i += 8 * LANES) {
            subtract_tile(&u, top, i, 1, 8);
        }
        for (; i + 3 * LANES <= u.count; i += 3 * LANES) {
            subtract_tile(&u, top, i, 1, 3);
        }
        for (; i + LANES <= u.count; i += LANES) {
            subtract_tile(&u, top, i, 1, 1);
        }
        subtract_singly(&u, top, i);
    }
}

void rows_subtract_product(Row to, int64_t height, int64_t count, Row factors,
                           int64_t factor_stride, Row rows, int64_t stride, int64_t depth) {
    // Each part of the result has a term for each part of the factors.
    int terms = depth == 0 ? 0 : to.im && factors.im && rows.im ? 4 : 1;
    for (int term = 0; term < terms; term++) {
        Update u = {term < 2 ? to.re : to.im,
                    term % 2 ? factors.im : factors.re,
                    term % 3 ? rows.im : rows.re,
                    height,
                    count,
                    depth,
                    stride,
                    factor_stride,
                    term == 1 ? -1 : 1};
        if (count >= LANES) {
            subtract_reals(u);
        }
        for (int64_t top = 0; count < LANES && top < height; top++) { // as in batches of 3 by 3
            subtract_singly(&u, top, 0);
        }
    }
}

// For whole vectors.
FOR_EACH_PROCESSOR static double dot_lanes(const double *a, const double *b, int64_t count) {
    Lanes sums[4] = {{0}};
    int64_t i = 0;
    for (; i + 4 * LANES <= count; i += 4 * LANES) {
#pragma GCC unroll 4
        for (int j = 0; j < 4; j++) {
            sums[j] += ((const Lanes *)(a + i))[j] * ((const Lanes *)(b + i))[j];
        }
    }
    Lanes all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    for (; i + LANES <= count; i += LANES) {
        all += *(const Lanes *)(a + i) * *(const Lanes *)(b + i);
    }
    double sum = 0;
    for (int lane = 0; lane < LANES; lane += 2) {
        sum += all[lane] + all[lane + 1];
    }
    return sum;
}

static inline double dot_reals(const double *a, const double *b, int64_t count) {
    int64_t i = count < 2 * LANES ? 0 : count / LANES * LANES;
    double sum = i ? dot_lanes(a, b, i) : 0;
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

void row_divide(Row row, int64_t count, Number divisor) {
    int64_t i = 0;
    for (; !row.im && i + LANES <= count; i += LANES) {
        *(Lanes *)(row.re + i) /= creal(divisor);
    }
    for (; i < count; i++) {
        row_set(row, i, over(row_get(row, i), divisor));
    }
}

FOR_EACH_PROCESSOR static void rotate_reals(double *p, double *q, int64_t count, double c,
                                            double s) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        Lanes first = *(Lanes *)(p + i), second = *(Lanes *)(q + i);
        *(Lanes *)(p + i) = c * first + s * second;
        *(Lanes *)(q + i) = c * second - s * first;
    }
    for (; i < count; i++) {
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
    if (tensor->dtype == DT_F32) {
        for (int64_t i = 0; i < count; i++) {
            m.at.re[i] = ((const float *)tensor->data)[index * count + i];
        }
        return;
    }
    for (int64_t i = 0, at = index * count; i < count; i++, at++) {
        if (m.at.im) {
            m.at.re[i] = element_get(part, tensor->data, 2 * at);
            m.at.im[i] = element_get(part, tensor->data, 2 * at + 1);
        } else {
            m.at.re[i] = element_get(part, tensor->data, at);
        }
    }
}

void number_write(Tensor *tensor, int64_t index, Number value) {
    if (dtype_is_complex(tensor->dtype)) {
        element_set(dtype_real_part(tensor->dtype), tensor->data, 2 * index, creal(value));
        element_set(dtype_real_part(tensor->dtype), tensor->data, 2 * index + 1, cimag(value));
    } else {
        element_set(tensor->dtype, tensor->data, index, creal(value));
    }
}

void matrix_write(Tensor *tensor, int64_t index, Matrix m) {
    int64_t count = tensor->shape.dims[tensor->shape.rank - 2] * m.columns;
    if (tensor->dtype == DT_F32) {
        for (int64_t i = 0; i < count; i++) {
            ((float *)tensor->data)[index * count + i] = (float)m.at.re[i];
        }
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        number_write(tensor, index * count + i, row_get(m.at, i));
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
    for (int64_t i = 0; i < count; i++) {
        row_set(sums, i, -times(tau, row_get(sums, i)));
    }
    rows_subtract_product(corner, length, count, v, 1, sums, a.columns, 1);
}

void reflect_from_right(const Reflections *r, int64_t k, Matrix a, int64_t first) {
    int64_t length;
    Row v = vector_of(r, k, &length), conjugate = conjugate_of(r, v, length);
    double parts[2][MATRIX_TILE_ROWS];
    Row factors = {parts[0], v.im ? parts[1] : NULL};
    for (int64_t top = first; r->taus[k] != 0 && top < a.rows; top += MATRIX_TILE_ROWS) {
        Row corner = row_from(matrix_row(a, top), k + r->offset);
        int64_t height = int_min(a.rows - top, MATRIX_TILE_ROWS);
        for (int64_t i = 0; i < height; i++) {
            Number sum = row_dot(row_from(corner, i * a.columns), v, length, false);
            row_set(factors, i, times(conj(r->taus[k]), sum));
        }
        rows_subtract_product(corner, height, length, factors, 1, conjugate, a.columns, 1);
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
