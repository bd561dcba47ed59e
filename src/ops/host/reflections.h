// Householder's reflections I - tau v v*, with Eigen's signs.
#pragma once

#include "ops/host/matrix.h"

// Reflection k acts on the rows or columns from k + offset on, and its v lies there in row k.
typedef struct Reflections {
    Matrix vectors;
    int64_t offset;
    Number *taus;
    Row conjugates, sums, factors; // room for a panel of each
} Reflections;

// For vectors of this length, and matrices with no more than `widest` columns.
Reflections reflections_create(Evaluation *e, int64_t count, int64_t length, int64_t offset,
                               int64_t widest);
// Finds reflection k, which clears column k of `a` below its first row, and applies it to the
// columns after that, up to `end`. Returns the real number that is left in the column.
double reflect_column(Reflections *r, int64_t k, Matrix a, int64_t end);
// The same for row k, from the right, on all rows after it.
double reflect_row(Reflections *r, int64_t k, Matrix a);
// The same for column k of a Hermitian matrix, from both sides. The offset must be 1.
double reflect_hermitian(Reflections *r, int64_t k, Matrix a);
// Applies up to MATRIX_PANEL reflections, from `k` on, to the columns of `a` after theirs.
void reflect_panel(const Reflections *r, int64_t k, int64_t count, Matrix a);
// The first columns of the product of the reflections' adjoints, which undoes them.
void reflections_multiply(Evaluation *e, const Reflections *r, Matrix q);
