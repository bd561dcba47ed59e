// The row operations and copies that the factorisations share.
#include "ops/host/matrix.h"

#include "ops/elementwise/scalar.h"

// These loops run outside any plan, so the loader picks their instructions. Its choice comes too
// early for the thread sanitizer.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define FOR_EACH_PROCESSOR                                                                         \
    __attribute__((target_clones("fma", "default"), optimize("fp-contract=fast")))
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

FOR_EACH_PROCESSOR static void divide_lanes(double *row, int64_t count, double divisor) {
    for (int64_t i = 0; i < count; i += LANES) {
        *(Lanes *)(row + i) /= divisor;
    }
}

void row_divide(Row row, int64_t count, Number divisor) {
    int64_t i = row.im ? 0 : count / LANES * LANES;
    if (i > 0) {
        divide_lanes(row.re, i, creal(divisor));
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

void row_clear(Row row, int64_t count) {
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

typedef float FloatLanes __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

FOR_EACH_PROCESSOR static void widen_floats(const float *from, double *to, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        *(Lanes *)(to + i) = __builtin_convertvector(*(const FloatLanes *)(from + i), Lanes);
    }
    for (; i < count; i++) {
        to[i] = from[i];
    }
}

FOR_EACH_PROCESSOR static void narrow_doubles(const double *from, float *to, int64_t count) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        *(FloatLanes *)(to + i) = __builtin_convertvector(*(const Lanes *)(from + i), FloatLanes);
    }
    for (; i < count; i++) {
        to[i] = (float)from[i];
    }
}

void matrix_read(const Tensor *tensor, int64_t index, Matrix m) {
    DType part = dtype_real_part(tensor->dtype);
    int64_t count = m.rows * m.columns;
    if (tensor->dtype == DT_F32) {
        widen_floats(element_at(tensor, index * count), m.at.re, count);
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
        narrow_doubles(m.at.re, element_at(tensor, index * count), count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        number_write(tensor, index * count + i, row_get(m.at, i));
    }
}

// For `count` rows of `width` numbers, which become columns.
static void turn_reals(double *to, int64_t to_stride, const double *from, int64_t from_stride,
                       int64_t count, int64_t width) {
    for (int64_t i = 0; to && i < count; i++) {
        for (int64_t j = 0; j < width; j++) {
            to[j * to_stride + i] = from[i * from_stride + j];
        }
    }
}

void matrix_take_columns(Matrix turned, Matrix m, int64_t top, int64_t left) {
    Row corner = row_from(matrix_row(m, top), left);
    turn_reals(turned.at.re, turned.columns, corner.re, m.columns, turned.columns, turned.rows);
    turn_reals(turned.at.im, turned.columns, corner.im, m.columns, turned.columns, turned.rows);
}

void matrix_put_columns(Matrix turned, Matrix m, int64_t top, int64_t left) {
    Row corner = row_from(matrix_row(m, top), left);
    turn_reals(corner.re, m.columns, turned.at.re, turned.columns, turned.rows, turned.columns);
    turn_reals(corner.im, m.columns, turned.at.im, turned.columns, turned.rows, turned.columns);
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
