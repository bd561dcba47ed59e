// Eigenvalues of Hermitian matrices, and singular values: reflections reduce a matrix to a real
// band, and shifted QR steps make that diagonal.
#include "ops/host/reflections.h"

#include <float.h>
#include <math.h>

// A value takes two or three.
enum { MOST_STEPS_FOR_EACH = 30 };

// A diagonal and the one above it. The rows of `sides` are the vectors on its left and its right,
// which have no columns where they are not wanted.
typedef struct Band {
    int64_t size;
    double *diagonal, *above;
    Matrix sides[2];
} Band;

static Band band_create(Evaluation *e, int64_t size) {
    return (Band){size, host_scratch(e, size, sizeof(double)),
                  host_scratch(e, size, sizeof(double))};
}

// Brings the largest element near 1, so that squares stay in range. Returns the factor that undoes
// this, or NaN for a matrix that is not finite.
static double normalise(Matrix a) {
    double *planes[] = {a.at.re, a.at.im}, largest = 0, poison = 0;
    int64_t count = a.rows * a.columns;
    for (int part = 0; part < 2 && planes[part]; part++) {
        for (int64_t i = 0; i < count; i++) {
            largest = fabs(planes[part][i]) > largest ? fabs(planes[part][i]) : largest;
            poison += planes[part][i] * 0;
        }
    }
    int exponent = 0;
    frexp(largest, &exponent);
    double scale = ldexp(1, (int)int_max(int_min(exponent, 1000), -1000));
    for (int part = 0; part < 2 && planes[part]; part++) {
        for (int64_t i = 0; i < count; i++) {
            planes[part][i] = planes[part][i] * (1 / scale) + poison;
        }
    }
    return scale + poison;
}

typedef struct Rotation {
    double c, s, length;
} Rotation;

// Turns (x, y) onto the first axis, and vectors p and q of a side with it.
static inline Rotation rotate(double x, double y, Matrix side, int64_t p, int64_t q) {
    double length = sqrt(x * x + y * y);
    length = length > 0x1p-400 ? length : hypot(x, y);
    Rotation r = length > 0 ? (Rotation){x / length, y / length, length} : (Rotation){1, 0, 0};
    if (side.columns > 0) {
        row_rotate(matrix_row(side, p), matrix_row(side, q), side.columns, r.c, r.s);
    }
    return r;
}

// Wilkinson's shift: the eigenvalue of [a, b; b, c] that is nearer to c.
static double nearer_eigenvalue(double a, double b, double c) {
    double half = (a - c) / 2, divisor = half + copysign(sqrt(half * half + b * b), half);
    return divisor == 0 ? c : c - b * b / divisor;
}

typedef void BandStep(const Band *band, int64_t first, int64_t last);

// Takes steps on the last block that has not yet come apart.
static void diagonalise(Evaluation *e, const Band *band, BandStep *step) {
    const double *d = band->diagonal;
    for (int64_t steps = 0, last = band->size - 1; last > 0;) {
        int64_t first = last;
        while (first > 0 && fabs(band->above[first - 1]) >
                                DBL_EPSILON * (fabs(d[first - 1]) + fabs(d[first]) + DBL_EPSILON)) {
            first--;
        }
        if (first > 0) {
            band->above[first - 1] = 0;
        }
        if (first == last) {
            last--;
        } else {
            host_check(steps < MOST_STEPS_FOR_EACH * band->size, "the iteration does not converge");
            step(band, first, last);
            matrix_poll(e, steps++);
        }
    }
}

// Makes a side from the reflections. `room` has the shape of the result.
static void start_side(Evaluation *e, const Reflections *r, Matrix room, Matrix side) {
    if (side.columns > 0) {
        reflections_multiply(e, r, room);
        matrix_transpose(side, room, NULL, false);
    }
}

static void write_side(Tensor *out, int64_t index, Matrix room, Matrix side, const int64_t *order) {
    if (side.columns > 0) {
        matrix_transpose(room, side, order, false);
    }
    matrix_write(out, index, room);
}

// By insertion, which costs less than the reduction has.
static void order_values(const double *values, int64_t count, double sign, int64_t *order) {
    for (int64_t i = 0; i < count; i++) {
        int64_t at = i;
        for (; at > 0 && sign * values[order[at - 1]] > sign * values[i]; at--) {
            order[at] = order[at - 1];
        }
        order[at] = i;
    }
}

// ---- eigh(a) {compute_v}: from the lower triangle, rising eigenvalues, and their vectors ----

static void symmetric_step(const Band *band, int64_t first, int64_t last) {
    double *d = band->diagonal, *above = band->above;
    double x = d[first] - nearer_eigenvalue(d[last - 1], above[last - 1], d[last]);
    double bulge = above[first];
    for (int64_t k = first; k < last; k++) {
        Rotation r = rotate(x, bulge, band->sides[0], k, k + 1);
        if (k > first) {
            above[k - 1] = r.length;
        }
        double gap = r.s * (d[k + 1] - d[k]) + 2 * r.c * above[k];
        d[k] += r.s * gap;
        d[k + 1] -= r.s * gap;
        x = above[k] = r.c * gap - above[k];
        if (k + 1 < last) {
            bulge = r.s * above[k + 1];
            above[k + 1] *= r.c;
        }
    }
}

static Status eval_eigh(Evaluation *e) {
    int64_t batch;
    Matrix a = matrix_like(e, 0, &batch), room = matrix_like(e, 0, &batch);
    int64_t size = a.rows, *order = host_scratch(e, size, sizeof *order);
    Band band = band_create(e, size);
    band.sides[0] = matrix_create(e, size, op_bool(e->op, "compute_v", true) ? size : 0);
    Reflections r = reflections_create(e, int_max(size - 1, 0), size, 1, size);
    for (int64_t index = 0; size > 0 && index < batch; index++) {
        matrix_read(&e->operands[0], index, a);
        for (int64_t i = 0; i < size; i++) {
            for (int64_t j = 0; j <= i; j++) {
                Number below = row_get(matrix_row(a, i), j);
                row_set(matrix_row(a, j), i, i == j ? creal(below) : conj(below));
            }
        }
        double scale = normalise(a);
        for (int64_t k = 0; k < size; k++) {
            band.diagonal[k] = matrix_row(a, k).re[k];
            if (k + 1 < size) {
                band.above[k] = reflect_hermitian(&r, k, a);
            }
            matrix_poll(e, k);
        }
        start_side(e, &r, room, band.sides[0]);
        diagonalise(e, &band, symmetric_step);
        order_values(band.diagonal, size, 1, order);
        for (int64_t i = 0; i < size; i++) {
            number_write(&e->results[0], index * size + i, scale * band.diagonal[order[i]]);
        }
        write_side(&e->results[1], index, room, band.sides[0], order);
    }
    return OK;
}

SIGNED_OP(eigh, 0, 1, 2, "matrix:L[...,n,n] -> L[...,n] L[...,n,n]");

// ---- svd(a) {full_matrices, compute_uv}: falling values s, and u and v, with a = u s v* ----

// A zero on the diagonal would stall the steps. Clearing its row splits the block instead.
static void clear_row(const Band *band, int64_t row, int64_t last) {
    double *d = band->diagonal, *above = band->above, bulge = above[row];
    d[row] = above[row] = 0;
    for (int64_t k = row + 1; k <= last; k++) {
        Rotation r = rotate(d[k], bulge, band->sides[0], k, row);
        d[k] = r.length;
        if (k < last) {
            bulge = -r.s * above[k];
            above[k] *= r.c;
        }
    }
}

// Golub and Kahan's step.
static void bidiagonal_step(const Band *band, int64_t first, int64_t last) {
    double *d = band->diagonal, *above = band->above;
    for (int64_t k = first; k < last; k++) {
        if (fabs(d[k]) <= DBL_EPSILON) {
            clear_row(band, k, last);
            return;
        }
    }
    double before = last - 1 > first ? above[last - 2] : 0, corner = above[last - 1];
    double x = d[first] * d[first] - nearer_eigenvalue(d[last - 1] * d[last - 1] + before * before,
                                                       d[last - 1] * corner,
                                                       d[last] * d[last] + corner * corner);
    double bulge = d[first] * above[first];
    for (int64_t k = first; k < last; k++) {
        Rotation r = rotate(x, bulge, band->sides[1], k, k + 1);
        if (k > first) {
            above[k - 1] = r.length;
        }
        double upper = r.c * above[k] - r.s * d[k], lower = r.c * d[k + 1];
        r = rotate(r.c * d[k] + r.s * above[k], r.s * d[k + 1], band->sides[0], k, k + 1);
        d[k] = r.length;
        x = above[k] = r.c * upper + r.s * lower;
        d[k + 1] = r.c * lower - r.s * upper;
        if (k + 1 < last) {
            bulge = r.s * above[k + 1];
            above[k + 1] *= r.c;
        }
    }
}

static void make_positive(const Band *band) {
    for (int64_t k = 0; k < band->size; k++) {
        Row row = matrix_row(band->sides[1], k);
        for (int64_t i = 0; band->diagonal[k] < 0 && i < band->sides[1].columns; i++) {
            row_set(row, i, -row_get(row, i));
        }
        band->diagonal[k] = fabs(band->diagonal[k]);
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
    bool is_wide = given.columns > given.rows, has_sides = op_bool(e->op, "compute_uv", true);
    Matrix a = is_wide ? matrix_create(e, given.columns, given.rows) : given;
    int64_t size = a.columns, width = op_bool(e->op, "full_matrices", false) ? a.rows : size;
    Matrix rooms[2] = {matrix_create(e, a.rows, width), matrix_create(e, size, size)};
    Reflections reflections[2] = {reflections_create(e, size, a.rows, 0, width),
                                  reflections_create(e, int_max(size - 1, 0), size, 1, size)};
    Band band = band_create(e, size);
    for (int side = 0; side < 2; side++) {
        band.sides[side] = matrix_create(e, rooms[side].columns, has_sides * rooms[side].rows);
    }
    int64_t *order = host_scratch(e, width, sizeof *order);
    for (int64_t i = 0; i < width; i++) {
        order[i] = i;
    }
    for (int64_t index = 0; index < batch; index++) {
        matrix_read(&e->operands[0], index, given);
        if (is_wide) {
            matrix_transpose(a, given, NULL, true);
        }
        double scale = normalise(a);
        for (int64_t k = 0; k < size; k++) {
            band.diagonal[k] = reflect_column(&reflections[0], k, a, size);
            band.above[k] = k + 1 < size ? reflect_row(&reflections[1], k, a) : 0;
            matrix_poll(e, k);
        }
        for (int side = 0; side < 2; side++) {
            start_side(e, &reflections[side], rooms[side], band.sides[side]);
        }
        diagonalise(e, &band, bidiagonal_step);
        make_positive(&band);
        order_values(band.diagonal, size, -1, order);
        for (int64_t i = 0; i < size; i++) {
            number_write(&e->results[0], index * size + i, scale * band.diagonal[order[i]]);
        }
        for (int side = 0; side < 2; side++) {
            write_side(&e->results[1 + (side != is_wide)], index, rooms[side], band.sides[side],
                       order);
        }
    }
    return OK;
}

HOST_OP(svd, 0, 1, 3);

const OpDef *const spectral_ops[] = {&eigh_op, &svd_op, NULL};
