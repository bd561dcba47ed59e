// Diagonals and bands of matrices.
#include "base/checked.h"
#include "lower/tf/common.h"

// The diagonals from `low` to `high`, packed as rows with the highest first. A short one lies at
// the left or the right of its row.
typedef struct Band {
    int64_t low, high;
    bool right_above, right_below;
} Band;

// The variant is the op's version. The first has no `k`, and the third has `align`.
static Band read_band(Builder *b, const Op *op, int operand) {
    static const char *const aligns[] = {"LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT",
                                         NULL};
    if (lowering_variant(op) == 1) {
        return (Band){0};
    }
    Ints k = build_known_ints(b, op_operand(op, operand), "k");
    build_require(b, (k.count == 1 || k.count == 2) && k.at[0] <= k.at[k.count - 1],
                  "k must be one diagonal, or a lower and an upper one");
    build_require(b, k.at[0] >= -MAX_ELEMENTS && k.at[k.count - 1] <= MAX_ELEMENTS,
                  "k is out of range");
    int align = lowering_variant(op) == 3 ? op_choice(op, "align", aligns, 2) : 0;
    return (Band){k.at[0], k.at[k.count - 1], align >= 2, align % 2};
}

static void check_band_fits(Builder *b, Band band, Value *rows, Value *columns) {
    if (band.low < 0) {
        tf_check(b, tf_is_above(b, rows, (double)-band.low), "k lies below the matrix");
    }
    if (band.high > 0) {
        tf_check(b, tf_is_above(b, columns, (double)band.high), "k lies above the matrix");
    }
}

// The length of the band's longest diagonal.
static Value *band_width(Builder *b, Band band, Value *rows, Value *columns) {
    return build_min(b, tf_plus(b, rows, (double)int_min(band.high, 0)),
                     tf_plus(b, columns, (double)-int_max(band.low, 0)));
}

static Value *diagonal_length(Builder *b, Value *k, Value *rows, Value *columns) {
    Value *zero = build_size(b, 0);
    return build_min(b, build_add(b, rows, build_min(b, k, zero)),
                     build_sub(b, columns, build_max(b, k, zero)));
}

// Where diagonal k starts in its packed row.
static Value *diagonal_offset(Builder *b, Band band, Value *k, Value *length, Value *width) {
    Value *right = build_select(b, tf_is_above(b, k, 0), build_scalar(b, DT_BOOL, band.right_above),
                                build_scalar(b, DT_BOOL, band.right_below));
    return tf_mask(b, right, build_sub(b, width, length));
}

// Where each element of the packed rows lies in the flattened matrix, and whether it does.
typedef struct BandPlaces {
    Value *places, *valid;
} BandPlaces;

static BandPlaces locate_band(Builder *b, Band band, Value *rows, Value *columns) {
    Value *width = band_width(b, band, rows, columns);
    Value *k = build_size(b, band.high);
    if (band.low != band.high) {
        k = build_sub(b, k, tf_positions(b, build_size(b, band.high - band.low + 1), 0, 2));
    }
    Value *length = diagonal_length(b, k, rows, columns);
    Value *step =
        build_sub(b, build_iota(b, DT_I64, width), diagonal_offset(b, band, k, length, width));
    Value *row = build_sub(b, step, build_min(b, k, build_size(b, 0)));
    return (BandPlaces){build_add(b, build_mul(b, row, columns), build_add(b, row, k)),
                        build_and(b, tf_is_above(b, step, -1), build_less(b, step, length))};
}

static Value *extract_band(Builder *b, Value *x, Band band, Value *padding) {
    Value *rows = build_dim(b, x, -2);
    Value *columns = build_dim(b, x, -1);
    check_band_fits(b, band, rows, columns);
    BandPlaces found = locate_band(b, band, rows, columns);
    int axis = value_rank(x) - 2;
    Value *flat = tf_merge_axes(b, x, axis, axis + 2);
    Value *taken = build_gather(b, flat, tf_mask(b, found.valid, found.places), axis, 0);
    return build_select(b, found.valid, taken, padding);
}

// The sizes before those of the packed rows.
static Dims band_batch(Builder *b, Value *diagonals, Band band) {
    int rank = value_rank(diagonals) - (band.low == band.high ? 1 : 2);
    build_require(b, rank >= 0, "the diagonals have too low a rank");
    return dims_range(build_dims(b, diagonals), 0, rank);
}

static Value *insert_band(Builder *b, Value *diagonals, Band band, Value *x) {
    Dims dims = build_dims(b, x), batch = dims_range(dims, 0, dims.rank - 2);
    Value *rows = dims.at[dims.rank - 2], *columns = dims.at[dims.rank - 1];
    BandPlaces found = locate_band(b, band, rows, columns);
    tf_check_dims(b, diagonals, dims_join(batch, build_dims(b, found.places)),
                  "the diagonals do not fit the matrix");
    Value *places = found.places;
    if (band.low != band.high) { // padding repeats the first element of the longest diagonal
        int64_t longest = band.high - int_min(int_max(0, band.low), band.high);
        Value *first = tf_times(b, build_dim(b, places, 1), (double)longest);
        places = tf_merge_axes(b, places, 0, 2);
        Value *sources = build_select(b, tf_merge_axes(b, found.valid, 0, 2),
                                      build_iota(b, DT_I64, build_dim(b, places, 0)), first);
        places = build_gather(b, places, sources, 0, 0);
        diagonals = build_gather(b, tf_merge_axes(b, diagonals, batch.rank, dims.rank), sources,
                                 batch.rank, 0);
    }
    Value *matrices = tf_positions(b, build_dims_product(b, batch, 0, batch.rank), 0, 2);
    places = build_add(b, build_mul(b, matrices, build_mul(b, rows, columns)), places);
    Value *y = build_scatter(b, REDUCE_REPLACE, tf_merge_axes(b, x, 0, dims.rank),
                             build_expand(b, places, 2),
                             build_reshape(b, diagonals, build_dims(b, places)));
    return build_reshape(b, y, dims);
}

static Value *padding_operand(Builder *b, const Op *op, int index) {
    return lowering_variant(op) == 1 ? build_zero(b, value_dtype(op_operand(op, 0)))
                                     : tf_operand_of_rank(b, op, index, 0);
}

static Value *lower_matrix_diag_part(Builder *b, const Op *op) {
    return extract_band(b, tf_operand_of_min_rank(b, op, 0, 2), read_band(b, op, 1),
                        padding_operand(b, op, 2));
}

static Value *lower_matrix_set_diag(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 2);
    Band band = read_band(b, op, 2);
    check_band_fits(b, band, build_dim(b, x, -2), build_dim(b, x, -1));
    return insert_band(b, op_operand(op, 1), band, x);
}

// Rows or columns of -1 are the fewest that hold the band; if both are, the matrix is square.
static Value *lower_matrix_diag(Builder *b, const Op *op) {
    Value *diagonals = tf_operand_of_min_rank(b, op, 0, 1);
    Band band = read_band(b, op, 1);
    Value *width = build_dim(b, diagonals, -1);
    Value *sizes[2] = {tf_plus(b, width, (double)-int_min(band.high, 0)),
                       tf_plus(b, width, (double)int_max(band.low, 0))};
    if (lowering_variant(op) > 1) {
        Value *given[2] = {tf_size_operand(b, op, 2), tf_size_operand(b, op, 3)};
        Value *square = build_and(b, tf_is(b, given[0], -1), tf_is(b, given[1], -1));
        Value *side = build_max(b, sizes[0], sizes[1]);
        for (int i = 0; i < 2; i++) {
            Value *fewest = build_select(b, square, side, sizes[i]);
            sizes[i] = build_select(b, tf_is(b, given[i], -1), fewest, given[i]);
        }
    }
    Dims dims = dims_join(band_batch(b, diagonals, band), DIMS(sizes[0], sizes[1]));
    return insert_band(b, diagonals, band, build_broadcast(b, padding_operand(b, op, 4), dims));
}

static Value *lower_diag(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Dims dims = build_dims(b, x);
    Value *matrix =
        tf_apply(b, "tf.MatrixDiag", VALUES(tf_merge_axes(b, x, 0, dims.rank)), NO_ATTRS);
    return build_reshape(b, matrix, dims_join(dims, dims));
}

static Value *lower_diag_part(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 2);
    Dims half = dims_range(build_dims(b, x), 0, value_rank(x) / 2);
    tf_check_dims(b, x, dims_join(half, half), "the two halves of the shape must be equal");
    Value *side = build_dims_product(b, half, 0, half.rank);
    Value *matrix = build_reshape(b, x, DIMS(side, side));
    return build_reshape(b, tf_apply(b, "tf.MatrixDiagPart", VALUES(matrix), NO_ATTRS), half);
}

// A negative count keeps the whole triangle.
static Value *lower_band_part(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 2);
    Value *kept = build_scalar(b, DT_BOOL, true);
    for (int side = 0; side < 2; side++) {
        Value *count = tf_size_operand(b, op, 1 + side);
        Value *size = build_dim(b, x, side - 2);
        tf_check(b, build_less_equal(b, count, size), "the band is wider than the matrix");
        Value *reach = build_select(b, tf_is_below(b, count, 0), size, count);
        // In int32, for which the comparison of every pair has a vector kernel.
        Value *first = build_cast(b, build_sub(b, tf_positions(b, size, side, 2), reach), DT_I32);
        Value *other = build_cast(b, tf_positions(b, build_dim(b, x, -1 - side), !side, 2), DT_I32);
        kept = build_and(b, kept, build_less_equal(b, first, other));
    }
    return tf_mask(b, kept, x);
}

const Lowering tf_diagonal_lowerings[] = {
    {"tf.Diag", lower_diag},
    {"tf.DiagPart", lower_diag_part},
    {"tf.MatrixDiag", lower_matrix_diag, .variant = 1},
    {"tf.MatrixDiagV2", lower_matrix_diag, .variant = 2},
    {"tf.MatrixDiagV3", lower_matrix_diag, .variant = 3},
    {"tf.MatrixDiagPart", lower_matrix_diag_part, .variant = 1},
    {"tf.MatrixDiagPartV2", lower_matrix_diag_part, .variant = 2},
    {"tf.MatrixDiagPartV3", lower_matrix_diag_part, .variant = 3},
    {"tf.MatrixSetDiag", lower_matrix_set_diag, .variant = 1},
    {"tf.MatrixSetDiagV2", lower_matrix_set_diag, .variant = 2},
    {"tf.MatrixSetDiagV3", lower_matrix_set_diag, .variant = 3},
    {"tf.MatrixBandPart", lower_band_part},
    {0},
};
