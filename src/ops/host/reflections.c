// Finding Householder's reflections, and applying them singly or a panel at a time.
#include "ops/host/reflections.h"

#include <float.h>
#include <math.h>

Reflections reflections_create(Evaluation *e, int64_t count, int64_t length, int64_t offset,
                               int64_t widest) {
    int64_t panel = int_min(count + 1, MATRIX_PANEL);
    return (Reflections){
        matrix_create(e, count, length),        offset,
        host_scratch(e, count, sizeof(Number)), matrix_create(e, panel, length).at,
        matrix_create(e, panel, widest).at,     matrix_create(e, length, panel).at};
}

static Row vector_of(const Reflections *r, int64_t k, int64_t *length) {
    *length = r->vectors.columns - k - r->offset;
    return row_from(matrix_row(r->vectors, k), k + r->offset);
}

static Row conjugate_of(const Reflections *r, Row v, int64_t length) {
    for (int64_t i = 0; v.im && i < length; i++) {
        row_set(r->conjugates, i, conj(row_get(v, i)));
    }
    return v.im ? r->conjugates : v;
}

static void scale_row(Row row, int64_t count, Number factor) {
    for (int64_t i = 0; !row.im && i < count; i++) {
        row.re[i] *= creal(factor);
    }
    for (int64_t i = 0; row.im && i < count; i++) {
        row_set(row, i, times(row_get(row, i), factor));
    }
}

// Turns x into the v and tau that reflect it onto a multiple of the first axis, and returns that.
static double find_reflection(Row x, int64_t length, Number *tau) {
    Number head = row_get(x, 0);
    double tail = creal(row_dot(row_from(x, 1), row_from(x, 1), length - 1, true));
    if (tail <= DBL_MIN && cimag(head) * cimag(head) <= DBL_MIN) {
        *tau = 0;
        row_clear(x, length);
        return creal(head);
    }
    double beta = (creal(head) >= 0 ? -1 : 1) * sqrt(creal(times(head, conj(head))) + tail);
    scale_row(x, length, over(1, head - beta));
    row_set(x, 0, 1);
    *tau = conj((beta - head) / beta);
    return beta;
}

static double find_for_column(Reflections *r, int64_t k, Matrix a) {
    int64_t length;
    Row v = vector_of(r, k, &length);
    matrix_take_columns((Matrix){1, length, v}, a, k + r->offset, k);
    return find_reflection(v, length, &r->taus[k]);
}

// Applies `count` reflections from k on to `width` columns of `a` from `left` on; or their
// adjoints, last first. Each takes v times a row of sums from `a`: tau v* a, less what those before
// it took.
static void reflect_from_left(const Reflections *r, int64_t k, int64_t count, bool undoes, Matrix a,
                              int64_t left, int64_t width) {
    if (width <= 0 || (count == 1 && r->taus[k] == 0)) {
        return;
    }
    int64_t length, step = r->vectors.columns;
    Row v = vector_of(r, k, &length), corner = row_from(matrix_row(a, k + r->offset), left);
    Row conjugates = conjugate_of(r, v, (count - 1) * step + length);
    Matrix sums = {count, a.columns, r->sums};
    row_clear(sums.at, (count - 1) * a.columns + width);
    rows_subtract_product(sums.at, count, width, conjugates, step, corner, a.columns, length);
    for (int64_t done = 0; done < count; done++) {
        int64_t own = undoes ? count - 1 - done : done, first = undoes ? own + 1 : 0;
        for (int64_t i = 0; i < done; i++) {
            row_set(
                r->factors, i,
                -row_dot(row_from(v, (first + i) * step), row_from(v, own * step), length, true));
        }
        row_subtract_rows(matrix_row(sums, own), width, r->factors, matrix_row(sums, first),
                          a.columns, done);
        scale_row(matrix_row(sums, own), width,
                  -(undoes ? conj(r->taus[k + own]) : r->taus[k + own]));
    }
    if (count > 1) {
        matrix_take_columns((Matrix){length, count, r->factors}, r->vectors, k, k + r->offset);
    }
    rows_subtract_product(corner, length, width, count > 1 ? r->factors : v, count, sums.at,
                          a.columns, count);
}

double reflect_column(Reflections *r, int64_t k, Matrix a, int64_t end) {
    double beta = find_for_column(r, k, a);
    reflect_from_left(r, k, 1, false, a, k + 1, end - k - 1);
    return beta;
}

void reflect_panel(const Reflections *r, int64_t k, int64_t count, Matrix a) {
    reflect_from_left(r, k, count, false, a, k + count, a.columns - k - count);
}

double reflect_row(Reflections *r, int64_t k, Matrix a) {
    int64_t length;
    Row v = vector_of(r, k, &length);
    for (int64_t i = 0; i < length; i++) {
        row_set(v, i, conj(row_get(matrix_row(a, k), k + r->offset + i)));
    }
    double beta = find_reflection(v, length, &r->taus[k]);
    Row conjugate = conjugate_of(r, v, length);
    for (int64_t top = k + 1; r->taus[k] != 0 && top < a.rows; top += MATRIX_TILE_ROWS) {
        double parts[2][MATRIX_TILE_ROWS];
        Row factors = {parts[0], v.im ? parts[1] : NULL};
        Row corner = row_from(matrix_row(a, top), k + r->offset);
        int64_t height = int_min(a.rows - top, MATRIX_TILE_ROWS);
        for (int64_t i = 0; i < height; i++) {
            Number sum = row_dot(row_from(corner, i * a.columns), v, length, false);
            row_set(factors, i, times(conj(r->taus[k]), sum));
        }
        rows_subtract_product(corner, height, length, factors, 1, conjugate, a.columns, 1);
    }
    return beta;
}

// With s = v* a and z = tau s - |tau|^2 (s v) v* / 2, both sides together take v z + z* v* from a.
double reflect_hermitian(Reflections *r, int64_t k, Matrix a) {
    double beta = find_for_column(r, k, a);
    int64_t length;
    Number tau = r->taus[k];
    Row v = vector_of(r, k, &length), corner = row_from(matrix_row(a, k + 1), k + 1), z = r->sums;
    row_clear(z, length);
    row_subtract_rows(z, length, conjugate_of(r, v, length), corner, a.columns, length);
    double half = creal(times(tau, conj(tau))) * creal(row_dot(z, v, length, false)) / 2;
    for (int64_t i = 0; i < length; i++) {
        Number own = row_get(v, i), term = half * conj(own) - times(tau, row_get(z, i));
        row_set(z, i, term);
        row_set(z, a.columns + i, conj(own));
        row_set(r->factors, 2 * i, own);
        row_set(r->factors, 2 * i + 1, conj(term));
    }
    rows_subtract_product(corner, length, length, r->factors, 2, z, a.columns, 2);
    return beta;
}

void reflections_multiply(Evaluation *e, const Reflections *r, Matrix q) {
    row_clear(q.at, q.rows * q.columns);
    for (int64_t i = 0; i < int_min(q.rows, q.columns); i++) {
        row_set(matrix_row(q, i), i, 1);
    }
    for (int64_t k = r->vectors.rows; k > 0;) {
        // The last ones act on too few columns to gain from a panel.
        int64_t count = q.columns - k < MATRIX_PANEL ? 1 : int_min(k, MATRIX_PANEL);
        k -= count;
        reflect_from_left(r, k, count, true, q, k + r->offset, q.columns - k - r->offset);
        matrix_poll(e, count > 1 ? 0 : k);
    }
}
