// Ragged tensors: ranges, gathers, and dense and sparse forms.
#include "ops/host/splits.h"

#include <inttypes.h>
#include <math.h>

static Status infer_ragged_range(Inference *in) {
    host_match(in, "starts:R[...] limits:R[...] deltas:R[...] -> _[?] R[?]");
    const Shape *shape = host_shape(in, 0);
    host_check(shape->rank == 1, "starts, limits and deltas must be scalars or vectors");
    host_set_result(in, 0, op_dtype(in->op, "Tsplits", DT_I64),
                    SHAPE(size_add(in->symbols, shape->dims[0], 1)));
    host_check(dtype_is_integer(in->results[0].dtype), "Tsplits must be an integer type");
    return OK;
}

static int64_t whole_range_size(int64_t start, int64_t limit, int64_t delta, int64_t row) {
    host_check(delta != 0, "row %" PRId64 ": delta is 0", row);
    bool rises = delta > 0;
    if (rises ? limit <= start : limit >= start) {
        return 0;
    }
    uint64_t span = rises ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t step = rises ? (uint64_t)delta : -(uint64_t)delta;
    uint64_t size = step == 1 ? span : (span - 1) / step + 1;
    host_check(size <= MAX_ELEMENTS, "row %" PRId64 ": the range is too long", row);
    return (int64_t)size;
}

static void fill_whole_ranges(Evaluation *e, int64_t *splits, int64_t rows) {
    const int64_t *starts = operand_ints(e, 0), *limits = operand_ints(e, 1),
                  *deltas = operand_ints(e, 2);
    for (int64_t row = 0; row < rows; row++) {
        splits[row + 1] =
            splits[row] + whole_range_size(starts[row], limits[row], deltas[row], row);
    }
    uint64_t *values = host_scratch(e, splits[rows], sizeof *values);
    for (int64_t row = 0; row < rows; row++) {
        uint64_t value = (uint64_t)starts[row], delta = (uint64_t)deltas[row];
        for (int64_t i = splits[row], end = splits[row + 1]; i < end; i++, value += delta) {
            values[i] = value;
        }
    }
    result_ints(e, 1, SHAPE(splits[rows]), (const int64_t *)values);
}

static inline double real_at(const Tensor *x, int64_t i) {
    return x->dtype == DT_F32 ? ((const float *)x->data)[i]
                              : element_get(x->dtype, x->data, (size_t)i);
}

static void fill_real_ranges(Evaluation *e, int64_t *splits, int64_t rows) {
    const Tensor *starts = &e->operands[0], *deltas = &e->operands[2], *out = &e->results[1];
    for (int64_t row = 0; row < rows; row++) {
        double span = real_at(&e->operands[1], row) - real_at(starts, row);
        double delta = real_at(deltas, row);
        host_check(delta != 0, "row %" PRId64 ": delta is 0", row);
        double size = starts->dtype == DT_F32 ? (float)((float)span / (float)delta) : span / delta;
        host_check(size <= MAX_ELEMENTS, "row %" PRId64 ": the range is too long", row);
        size = size > 0 ? size : 0;
        splits[row + 1] = splits[row] + (int64_t)size + ((double)(int64_t)size < size);
    }
    eval_result(e, 1, SHAPE(splits[rows]));
    for (int64_t row = 0; row < rows; row++) {
        double value = real_at(starts, row), delta = real_at(deltas, row);
        int64_t i = splits[row], end = splits[row + 1];
        for (float narrow = (float)value; out->dtype == DT_F32 && i < end; i++) {
            ((float *)out->data)[i] = narrow;
            narrow += (float)delta;
        }
        for (; i < end; i++) {
            element_set(out->dtype, out->data, (size_t)i, value);
            value = real_at(out, i) + delta;
        }
    }
}

static Status eval_ragged_range(Evaluation *e) {
    int64_t rows = operand_count(e, 0), *splits = host_scratch(e, rows + 1, sizeof *splits);
    splits[0] = 0;
    if (dtype_is_integer(e->operands[0].dtype)) {
        fill_whole_ranges(e, splits, rows);
    } else {
        fill_real_ranges(e, splits, rows);
    }
    result_ints(e, 0, SHAPE(rows + 1), splits);
    return OK;
}

// Checks the `levels` operands of nested splits that come before the values.
static void match_nested(Inference *in, int levels) {
    host_check(levels > 0, "there must be at least one level of splits");
    for (int i = 0; i < levels; i++) {
        host_match_operand(in, i, "splits:I[?]");
    }
    host_match_operand(in, levels, "values:T[?,*]");
}

static Status infer_ragged_gather(Inference *in) {
    int levels = in->op->operand_count - 2, last = in->op->result_count - 1;
    match_nested(in, levels);
    host_match_operand(in, levels + 1, "indices:I[*]");
    host_check(last == levels + host_shape(in, levels + 1)->rank - 1,
               "the ragged rank of the result does not fit the operands");
    for (int i = 0; i < last; i++) {
        host_set_result(in, i, in->operands[0]->dtype, SHAPE(SIZE_UNKNOWN));
    }
    host_set_result(in, last, in->operands[levels]->dtype,
                    shape_join(SHAPE(SIZE_UNKNOWN), host_shape(in, levels), 1));
    return OK;
}

static Status eval_ragged_gather(Evaluation *e) {
    int levels = e->op->operand_count - 2, result = 0;
    const int64_t **splits = operand_nested_splits(e, levels), *rows = operand_ints(e, levels + 1);
    const Shape *shape = &e->operands[levels + 1].shape;
    int64_t count = shape_count(shape), limit = operand_count(e, 0) - 1;
    for (int64_t i = 0; i < count; i++) {
        host_check(rows[i] >= 0 && rows[i] < limit, "index %" PRId64 " is not in [0, %" PRId64 ")",
                   rows[i], limit);
    }
    for (int axis = 1; axis < shape->rank; axis++) {
        Shape head = shape_head(shape, axis);
        int64_t size = shape_tail_count(&head, 0) + 1,
                *uniform = host_scratch(e, size, sizeof *uniform);
        for (int64_t i = 0; i < size; i++) {
            uniform[i] = i * shape->dims[axis];
        }
        result_ints(e, result++, SHAPE(size), uniform);
    }
    for (int level = 0; level < levels; level++) {
        const int64_t *from = splits[level];
        int64_t *to = NEW_ARRAY(e->scratch, int64_t, (size_t)count + 1);
        for (int64_t i = 0; i < count; i++) {
            to[i + 1] = to[i] + from[rows[i] + 1] - from[rows[i]];
        }
        int64_t *inner = host_scratch(e, to[count], sizeof *inner);
        for (int64_t i = 0; i < count; i++) {
            for (int64_t j = to[i]; j < to[i + 1]; j++) {
                inner[j] = from[rows[i]] + j - to[i];
            }
        }
        if (level > 0 || shape->rank > 0) {
            result_ints(e, result++, SHAPE(count + 1), to);
        }
        rows = inner;
        count = to[count];
    }
    result_rows(e, result, shape_join(SHAPE(count), &e->operands[levels].shape, 1),
                e->operands[levels].data, rows);
    return OK;
}

static Status infer_ragged_tensor_to_sparse(Inference *in) {
    int levels = in->op->operand_count - 1;
    match_nested(in, levels);
    int rank = levels + host_shape(in, levels)->rank;
    Size count = shape_count(host_shape(in, levels));
    host_check(rank <= MAX_RANK, "the rank is above %d", MAX_RANK);
    host_set_result(in, 0, DT_I64, SHAPE(count, rank));
    host_set_result(in, 1, in->operands[levels]->dtype, SHAPE(count));
    host_set_result(in, 2, DT_I64, SHAPE(rank));
    return OK;
}

static Status eval_ragged_tensor_to_sparse(Evaluation *e) {
    int levels = e->op->operand_count - 1;
    const Tensor *values = &e->operands[levels];
    const int64_t **splits = operand_nested_splits(e, levels);
    Shape shape = SHAPE(operand_count(e, 0) - 1);
    for (int level = 0; level < levels; level++) {
        shape_push(&shape, splits_widest(splits[level], operand_count(e, level)));
    }
    shape = shape_join(shape, &values->shape, 1);
    int64_t count = tensor_count(values), width = shape_tail_count(&values->shape, 1),
            rows[MAX_RANK] = {0};
    int64_t *index = eval_result(e, 0, SHAPE(count, shape.rank));
    for (int64_t i = 0; i < count; i++, index += shape.rank) {
        int64_t rest = i;
        for (int axis = shape.rank - 1; axis > levels; axis--) {
            index[axis] = rest % shape.dims[axis];
            rest /= shape.dims[axis];
        }
        rest = i / width;
        for (int level = levels - 1; level >= 0; level--) {
            while (splits[level][rows[level] + 1] <= rest) {
                rows[level]++;
            }
            index[level + 1] = rest - splits[level][rows[level]];
            rest = rows[level];
        }
        index[0] = rest;
    }
    result_copy(e, 1, SHAPE(count), values->data);
    result_copy(e, 2, SHAPE(shape.rank), shape.dims);
    return OK;
}

// ragged_to_dense(shape, values, default_value, splits...): a negative size is the smallest that
// holds all. The default has the shape of a row of values, which `shape` cannot change.
static Status infer_ragged_to_dense(Inference *in) {
    host_match(in, "shape:i64[?] values:T[?,...] default_value:T[...]");
    int levels = in->op->operand_count - 3;
    for (int i = 0; i < levels; i++) {
        host_match_operand(in, 3 + i, "splits:I[?]");
    }
    Shape shape = host_shape_operand(in, 0);
    host_check(levels > 0 && shape.rank == levels + 1,
               "shape must have a size for each ragged axis");
    if (in->facts[0] && size_is_known(in->facts[0][0]) && in->facts[0][0] < 0 &&
        host_shape(in, 3)->dims[0] != 0) {
        shape.dims[0] = size_sub(in->symbols, host_shape(in, 3)->dims[0], 1);
    }
    host_set_result(in, 0, in->operands[1]->dtype, shape_join(shape, host_shape(in, 1), 1));
    return OK;
}

typedef struct Densifier {
    int levels;
    const int64_t *splits[MAX_RANK];
    Shape shape;
    size_t row_bytes;
    const char *values;
    char *out;
} Densifier;

// Copies the children of `row`, which has the place `place` among the dense rows of its level.
static void densify(const Densifier *d, int level, int64_t row, int64_t place) {
    int64_t first = d->splits[level][row], size = d->shape.dims[level + 1],
            count = int_min(d->splits[level][row + 1] - first, size);
    if (level + 1 == d->levels) {
        copy_bytes(d->out + (size_t)(place * size) * d->row_bytes,
                   d->values + (size_t)first * d->row_bytes, (size_t)count * d->row_bytes);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        densify(d, level + 1, first + i, place * size + i);
    }
}

static Status eval_ragged_to_dense(Evaluation *e) {
    Densifier d = {e->op->operand_count - 3, .row_bytes = tensor_bytes(&e->operands[2]),
                   .values = e->operands[1].data};
    const int64_t *wanted = operand_ints(e, 0);
    int64_t rows = operand_count(e, 3) - 1;
    d.shape = SHAPE(wanted[0] < 0 ? rows : wanted[0]);
    for (int level = 0; level < d.levels; level++) {
        const int64_t *splits = d.splits[level] = operand_splits(
            e, 3 + level,
            level + 1 < d.levels ? operand_count(e, 4 + level) - 1 : operand_dim(e, 1, 0));
        int64_t widest = splits_widest(splits, operand_count(e, 3 + level));
        shape_push(&d.shape, wanted[level + 1] < 0 ? widest : wanted[level + 1]);
    }
    d.out = eval_result(e, 0, shape_join(d.shape, &e->operands[1].shape, 1));
    if (tensor_count(&e->results[0]) == 0) {
        return OK;
    }
    fill_repeated(d.out, e->operands[2].data, d.row_bytes, shape_count(&d.shape));
    for (int64_t row = 0; row < int_min(rows, d.shape.dims[0]); row++) {
        densify(&d, 0, row, row);
    }
    return OK;
}

HOST_OP(ragged_range, OP_DYNAMIC, 3, 2);
HOST_OP(ragged_gather, OP_DYNAMIC, VARIADIC, VARIADIC);
HOST_OP(ragged_tensor_to_sparse, OP_DYNAMIC, VARIADIC, 3);
HOST_OP(ragged_to_dense, OP_DYNAMIC, VARIADIC, 1);

const OpDef *const ragged_ops[] = {&ragged_range_op, &ragged_gather_op, &ragged_tensor_to_sparse_op,
                                   &ragged_to_dense_op, NULL};
