// Levenshtein's distance between the rows of two sparse tensors.
#include "ops/host/sparse.h"

#include <math.h>

// The entries of one sequence: those next to each other that share all indices but the last.
typedef struct Sequence {
    const Sparse *of;
    int64_t first, count; // there are no more sequences where `count` is 0
} Sequence;

static const int64_t *place_of(const Sparse *x, int64_t entry) {
    return x->indices + entry * x->rank;
}

static Sequence sequence_from(const Sparse *x, int64_t first) {
    int64_t end = first;
    while (end < x->count && memcmp(place_of(x, first), place_of(x, end),
                                    (size_t)(x->rank - 1) * sizeof(int64_t)) == 0) {
        end++;
    }
    return (Sequence){x, first, end - first};
}

// Where its distance goes among the results; past them all where there are no more sequences.
static int64_t result_index(Sequence s, const Shape *shape) {
    int64_t index = 0;
    for (int axis = 0; s.count && axis < shape->rank; axis++) {
        int64_t at = place_of(s.of, s.first)[axis];
        host_check(at >= 0 && at < shape->dims[axis], "entry %jd lies outside both shapes",
                   (intmax_t)s.first);
        index = index * shape->dims[axis] + at;
    }
    return s.count ? index : INT64_MAX;
}

static bool same_value(const Tensor *x, int64_t i, const Tensor *y, int64_t j) {
    switch (x->dtype) {
    case DT_STRING:
        return string_equal(((const String *)x->data)[i], ((const String *)y->data)[j]);
    case DT_I32:
        return ((const int32_t *)x->data)[i] == ((const int32_t *)y->data)[j];
    case DT_I64:
    case DT_U64:
        return ((const int64_t *)x->data)[i] == ((const int64_t *)y->data)[j];
    case DT_C64:
        return ((const float _Complex *)x->data)[i] == ((const float _Complex *)y->data)[j];
    case DT_C128:
        return ((const double _Complex *)x->data)[i] == ((const double _Complex *)y->data)[j];
    default:
        return element_get(x->dtype, x->data, (size_t)i) ==
               element_get(y->dtype, y->data, (size_t)j);
    }
}

// `row` has room for one more than the entries of `y`.
static int64_t distance(Evaluation *e, Sequence x, Sequence y, int64_t *row) {
    enum { ROWS_PER_POLL = 256 };
    for (int64_t j = 0; j <= y.count; j++) {
        row[j] = j;
    }
    for (int64_t i = 0; i < x.count; i++) {
        int64_t diagonal = row[0]++;
        for (int64_t j = 0; j < y.count; j++) {
            int64_t replaced =
                diagonal + !same_value(x.of->values, x.first + i, y.of->values, y.first + j);
            diagonal = row[j + 1];
            row[j + 1] = int_min(replaced, 1 + int_min(diagonal, row[j]));
        }
        if (i % ROWS_PER_POLL == ROWS_PER_POLL - 1) {
            host_poll(e);
        }
    }
    return row[y.count];
}

static Status infer_edit_distance(Inference *in) {
    host_match(in, "hypothesis_indices:i64[n,r] hypothesis_values:T[n] hypothesis_shape:i64[r] "
                   "truth_indices:i64[m,r] truth_values:T[m] truth_shape:i64[r]");
    host_check(in->operands[1]->dtype <= DT_STRING, "sequences hold numbers or strings");
    Shape x = host_shape_operand(in, size_is_known(host_shape(in, 2)->dims[0]) ? 2 : 5);
    host_check(x.rank >= 2, "the sequences must have at least 2 axes");
    Shape shape = SCALAR_SHAPE;
    while (shape.rank < x.rank - 1) {
        shape_push(&shape, SIZE_UNKNOWN);
    }
    host_set_result(in, 0, DT_F32, shape);
    return OK;
}

static Status eval_edit_distance(Evaluation *e) {
    Sparse hypothesis = sparse_operands(e, 0, 1, 2);
    Sparse truth = sparse_operands(e, 3, 4, 5);
    Shape shape = shape_from_ints(hypothesis.shape, hypothesis.rank - 1);
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = int_max(shape.dims[axis], truth.shape[axis]);
    }
    float *distances = result_zeros(e, 0, shape);
    bool normalizes = op_bool(e->op, "normalize", true);
    int64_t *row = host_scratch(e, truth.count + 1, sizeof *row);
    Sequence x = sequence_from(&hypothesis, 0);
    Sequence y = sequence_from(&truth, 0);
    while (x.count || y.count) {
        int64_t index = int_min(result_index(x, &shape), result_index(y, &shape));
        Sequence from = result_index(x, &shape) == index ? x : (Sequence){&hypothesis};
        Sequence to = result_index(y, &shape) == index ? y : (Sequence){&truth};
        float edits = (float)distance(e, from, to, row);
        distances[index] = !normalizes ? edits : to.count ? edits / (float)to.count : INFINITY;
        x = from.count ? sequence_from(&hypothesis, x.first + x.count) : x;
        y = to.count ? sequence_from(&truth, y.first + y.count) : y;
    }
    return OK;
}

HOST_OP(edit_distance, OP_DYNAMIC, 6, 1);

const OpDef *const edit_distance_ops[] = {&edit_distance_op, NULL};
