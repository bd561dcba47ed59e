// Matrix products and Einsum.
#include "lower/tf/common.h"

static Value *lower_mat_mul(Builder *b, const Op *op) {
    return build_dot(b, tf_operand_of_rank(b, op, 0, 2), tf_operand_of_rank(b, op, 1, 2), NULL,
                     op_bool(op, "transpose_a", false), op_bool(op, "transpose_b", false));
}

// Its operands are dense, whatever the name says.
static Value *lower_sparse_mat_mul(Builder *b, const Op *op) {
    Value *x = build_cast(b, op_operand(op, 0), DT_F32);
    Value *y = build_cast(b, op_operand(op, 1), DT_F32);
    return tf_apply(b, "tf.MatMul", VALUES(x, y), op->attrs);
}

// The variant marks the first version, which does not broadcast.
static Value *lower_batch_mat_mul(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 2);
    Value *y = tf_operand_of_min_rank(b, op, 1, 2);
    if (lowering_variant(op)) {
        Dims dims = dims_range(build_dims(b, x), 0, value_rank(x) - 2);
        tf_check_dims(b, y, dims_join(dims, DIMS(build_dim(b, y, -2), build_dim(b, y, -1))),
                      "the batches differ in shape");
    }
    DType dtype = tf_result_dtype(op, "Tout", 0, value_dtype(x));
    bool adjoint_x = op_bool(op, "adj_x", false);
    bool adjoint_y = op_bool(op, "adj_y", false);
    x = build_cast(b, adjoint_x ? tf_conjugate(b, x) : x, dtype);
    y = build_cast(b, adjoint_y ? tf_conjugate(b, y) : y, dtype);
    return build_dot(b, x, y, NULL, adjoint_x, adjoint_y);
}

// ---- Einsum ----

// Letters are their own labels. The axes under an ellipsis are 1, 2, ... from the right.
typedef struct Labels {
    int count;
    unsigned char at[MAX_RANK];
} Labels;

typedef struct Term {
    Value *value;
    Labels labels;
} Term;

static void labels_push(Builder *b, Labels *labels, int label) {
    build_require(b, labels->count < MAX_RANK, "the equation has too many axes");
    labels->at[labels->count++] = (unsigned char)label;
}

static int labels_find(const Labels *labels, int label) {
    for (int i = 0; i < labels->count; i++) {
        if (labels->at[i] == label) {
            return i;
        }
    }
    return -1;
}

static Labels labels_join(Builder *b, Labels first, Labels second) {
    for (int i = 0; i < second.count; i++) {
        labels_push(b, &first, second.at[i]);
    }
    return first;
}

// Those of `labels` that are in `other`, or those that are not.
static Labels labels_filter(Labels labels, const Labels *other, bool present) {
    Labels kept = {0};
    for (int i = 0; i < labels.count; i++) {
        if ((labels_find(other, labels.at[i]) >= 0) == present) {
            kept.at[kept.count++] = labels.at[i];
        }
    }
    return kept;
}

// An ellipsis in the subscripts stands for `hidden` axes.
static Labels parse_labels(Builder *b, const char *text, const char *end, int hidden) {
    Labels labels = {0};
    for (; text < end; text++) {
        if (end - text >= 3 && memcmp(text, "...", 3) == 0) {
            for (; hidden > 0; hidden--) {
                labels_push(b, &labels, hidden);
            }
            text += 2;
        } else {
            build_require(b, (unsigned char)*text > ' ' && *text != '.' && *text != ',',
                          "the equation is malformed");
            labels_push(b, &labels, *text);
        }
    }
    build_require(b, hidden <= 0, "the equation leaves axes without a label");
    return labels;
}

// Transposes a term to the order of `wanted`, which has the same labels.
static Value *arrange(Builder *b, Term term, Labels wanted) {
    Ints permutation = {wanted.count};
    for (int i = 0; i < wanted.count; i++) {
        permutation.at[i] = labels_find(&term.labels, wanted.at[i]);
        build_require(b, permutation.at[i] >= 0, "a label of the result is in no operand");
    }
    return build_transpose(b, term.value, permutation);
}

// Takes the diagonal of axes that share a label.
static Term without_repeats(Builder *b, Term term) {
    for (int i = term.labels.count - 1; i > 0; i--) {
        int first = labels_find(&term.labels, term.labels.at[i]);
        if (first == i) {
            continue;
        }
        Value *size = build_dim(b, term.value, first);
        tf_check_same_size(b, size, build_dim(b, term.value, i), "a label has two sizes");
        Value *pairs = build_move_axis(b, term.value, i, first + 1);
        Value *diagonal = build_mul(b, build_iota(b, DT_I64, size), tf_plus(b, size, 1));
        term.value = build_gather(b, tf_merge_axes(b, pairs, first, first + 2), diagonal, first, 0);
        term.labels.count--;
        memmove(&term.labels.at[i], &term.labels.at[i + 1], (size_t)(term.labels.count - i));
    }
    return term;
}

// Sums over the labels that are in neither list.
static Term sum_unneeded(Builder *b, Term term, const Labels *result, const Labels *other) {
    Labels unneeded = labels_filter(labels_filter(term.labels, result, false), other, false);
    Axes axes = 0;
    for (int i = 0; i < unneeded.count; i++) {
        axes |= 1U << labels_find(&term.labels, unneeded.at[i]);
    }
    if (axes) {
        term.value = build_reduce(b, REDUCE_SUM, term.value, axes, false);
    }
    return (Term){term.value, labels_filter(term.labels, &unneeded, false)};
}

// Gives a term an axis of size 1 for each label under the ellipsis that it lacks.
static Term with_hidden_axes(Builder *b, Term term, int hidden) {
    for (int label = 1; label <= hidden; label++) {
        if (labels_find(&term.labels, label) < 0) {
            term.value = build_expand(b, term.value, 0);
            term.labels = labels_join(b, (Labels){1, {(unsigned char)label}}, term.labels);
        }
    }
    return term;
}

static Dims dims_of(Builder *b, Term term, Labels labels) {
    Dims dims = NO_DIMS;
    for (int i = 0; i < labels.count; i++) {
        dims_push(&dims, build_dim(b, term.value, labels_find(&term.labels, labels.at[i])));
    }
    return dims;
}

// The term as [batch..., rows, columns].
static Value *as_matrices(Builder *b, Term term, Labels batch, Labels rows, Labels columns) {
    Value *x = arrange(b, term, labels_join(b, labels_join(b, batch, rows), columns));
    Dims dims = build_dims(b, x);
    Value *height = build_dims_product(b, dims, batch.count, batch.count + rows.count);
    Value *width = build_dims_product(b, dims, batch.count + rows.count, dims.rank);
    return build_reshape(b, x, dims_join(dims_range(dims, 0, batch.count), DIMS(height, width)));
}

static bool ends_with_any(const Labels *labels, const Labels *among) {
    return labels->count > 0 && labels_find(among, labels->at[labels->count - 1]) >= 0;
}

static Term contract(Builder *b, Term x, Term y, Labels result) {
    Labels shared = labels_filter(x.labels, &y.labels, true);
    Labels batch = labels_filter(result, &shared, true);
    Labels inner = labels_filter(shared, &result, false);
    Labels rows = labels_filter(x.labels, &shared, false);
    Labels columns = labels_filter(y.labels, &shared, false);
    for (int i = 0; i < shared.count; i++) {
        if (shared.at[i] > MAX_RANK) {
            Labels one = {1, {shared.at[i]}};
            tf_check_same_size(b, dims_of(b, x, one).at[0], dims_of(b, y, one).at[0],
                               "a label has two sizes");
        }
    }
    // Each operand keeps its last axis last, so that its transposition copies whole rows.
    bool flip_x = inner.count > 0 && ends_with_any(&x.labels, &rows);
    bool flip_y = ends_with_any(&y.labels, &inner);
    Value *left;
    if (batch.count == 0 && rows.count > 0 && !flip_x) {
        left = tf_merge_axes(b, arrange(b, x, labels_join(b, rows, inner)), rows.count,
                             x.labels.count);
    } else {
        left = as_matrices(b, x, batch, flip_x ? inner : rows, flip_x ? rows : inner);
    }
    Value *right = as_matrices(b, y, batch, flip_y ? columns : inner, flip_y ? inner : columns);
    Value *product = build_dot(b, left, right, NULL, flip_x, flip_y);
    Dims dims = dims_join(dims_range(build_dims(b, product), 0, batch.count), dims_of(b, x, rows));
    dims = dims_join(dims, dims_of(b, y, columns));
    return (Term){build_reshape(b, product, dims),
                  labels_join(b, labels_join(b, batch, rows), columns)};
}

// A label that the result repeats spreads its axis along a diagonal.
static Value *inflate(Builder *b, Value *x, Labels result) {
    for (int i = 0; i < result.count; i++) {
        int first = labels_find(&result, result.at[i]);
        if (first != i) {
            x = build_expand(b, x, i);
            Value *size = build_dim(b, x, first);
            Value *diagonal = build_equal(b, tf_positions(b, size, first, value_rank(x)),
                                          tf_positions(b, size, i, value_rank(x)));
            x = tf_mask(b, diagonal, x);
        }
    }
    return x;
}

static Value *lower_einsum(Builder *b, const Op *op) {
    String equation = op_string(op, "equation", "");
    const char *text = equation.data;
    const char *arrow = strstr(text, "->");
    int count = op->operand_count;
    build_require(b, arrow && (count == 1 || count == 2),
                  "the equation \"%s\" must have one or two operands and a result", text);
    Term terms[2] = {0};
    int hidden[2] = {0};
    for (int i = 0; i < count; i++) {
        const char *end = i + 1 < count ? memchr(text, ',', (size_t)(arrow - text)) : arrow;
        build_require(b, end, "the equation has too few operands");
        Value *value = op_operand(op, i);
        hidden[i] = value_rank(value) - parse_labels(b, text, end, 0).count;
        build_require(b, hidden[i] >= 0, "the equation has too many labels for operand %d", i);
        terms[i] = without_repeats(b, (Term){value, parse_labels(b, text, end, hidden[i])});
        text = end + 1;
    }
    int most_hidden = hidden[hidden[1] > hidden[0]];
    Labels result = parse_labels(b, arrow + 2, equation.data + equation.size, most_hidden);
    Labels distinct = {0};
    for (int i = 0; i < result.count; i++) {
        if (labels_find(&result, result.at[i]) == i) {
            labels_push(b, &distinct, result.at[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        terms[i] = sum_unneeded(b, terms[i], &distinct, &terms[!i].labels);
        terms[i] = hidden[i] ? with_hidden_axes(b, terms[i], most_hidden) : terms[i];
    }
    Term term = terms[0];
    if (count == 2) {
        // The operand with the result's last axis goes on the right, to spare a transposition.
        Labels only_first = labels_filter(terms[0].labels, &terms[1].labels, false);
        bool swap = ends_with_any(&distinct, &only_first) && !value_constant(terms[1].value);
        term = contract(b, terms[swap], terms[!swap], distinct);
    }
    return inflate(b, arrange(b, term, distinct), result);
}

const Lowering tf_product_lowerings[] = {
    {"tf.MatMul", lower_mat_mul},
    {"tf.SparseMatMul", lower_sparse_mat_mul},
    {"tf.BatchMatMul", lower_batch_mat_mul, .variant = true},
    {"tf.BatchMatMulV2", lower_batch_mat_mul},
    {"tf.BatchMatMulV3", lower_batch_mat_mul},
    {"tf.Einsum", lower_einsum},
    {0},
};
