// Rearranging sparse tensors, and making them dense.
#include "ops/host/sparse.h"

#include <inttypes.h>

Sparse sparse_operands(const Evaluation *e, int indices, int values, int shape) {
    const Shape *table = &e->operands[indices].shape;
    host_check(table->rank == 2 && e->operands[values].shape.rank == 1 &&
                   table->dims[0] == operand_count(e, values) &&
                   table->dims[1] == operand_count(e, shape),
               "the indices, values and shape of a sparse tensor do not agree");
    return (Sparse){table->dims[0], table->dims[1], operand_ints(e, indices),
                    operand_ints(e, shape), &e->operands[values]};
}

static inline void check_index(const Sparse *x, int64_t entry, int64_t axis) {
    int64_t index = x->indices[entry * x->rank + axis];
    host_check(index >= 0 && index < x->shape[axis],
               "entry %" PRId64 ": index %" PRId64 " is not in [0, %" PRId64 ")", entry, index,
               x->shape[axis]);
}

Sparse sparse_checked(const Evaluation *e, int indices, int values, int shape) {
    Sparse x = sparse_operands(e, indices, values, shape);
    for (int64_t i = 0; i < x.count; i++) {
        for (int64_t axis = 0; axis < x.rank; axis++) {
            check_index(&x, i, axis);
        }
    }
    return x;
}

static int sparse_order(const void *sparse, int64_t a, int64_t b) {
    const Sparse *x = sparse;
    for (int64_t axis = 0; axis < x->rank; axis++) {
        int64_t left = x->indices[a * x->rank + axis], right = x->indices[b * x->rank + axis];
        if (left != right) {
            return left < right ? -1 : 1;
        }
    }
    return 0;
}

// Numbers the entries in row-major order within their bounding box, unless that is too large.
static bool pack_indices(const Sparse *x, uint64_t *restrict keys) {
    int64_t count = x->count, rank = x->rank;
    uint64_t total = 1;
    memset(keys, 0, (size_t)count * sizeof *keys);
    for (int64_t axis = 0; count > 0 && axis < rank; axis++) {
        const int64_t *indices = x->indices + axis;
        int64_t least = INT64_MAX, most = INT64_MIN;
        for (int64_t i = 0; i < count; i++) {
            least = int_min(least, indices[i * rank]);
            most = int_max(most, indices[i * rank]);
        }
        uint64_t span = (uint64_t)most - (uint64_t)least + 1;
        if (span == 0 || !CHECKED_MUL(total, span, &total)) {
            return false;
        }
        for (int64_t i = 0; i < count; i++) {
            keys[i] = keys[i] * span + ((uint64_t)indices[i * rank] - (uint64_t)least);
        }
    }
    return true;
}

int64_t *sparse_sorted(Evaluation *e, const Sparse *x, const uint64_t **keys) {
    uint64_t *packed = host_scratch(e, x->count, sizeof *packed);
    if (keys) {
        *keys = packed;
    }
    if (pack_indices(x, packed)) {
        return host_sorted_by_keys(e, packed, x->count);
    }
    int64_t *order = host_sorted_indices(e, x->count, sparse_order, x);
    for (int64_t i = 0, key = 0; i < x->count; i++) {
        key += i > 0 && sparse_order(x, order[i - 1], order[i]) != 0;
        packed[order[i]] = (uint64_t)key;
    }
    return order;
}

static Status infer_sparse_to_dense(Inference *in) {
    host_match(in, "indices:I[n,r] output_shape:I[r] values:T[*] default_value:T[] -> T[]");
    in->results[0].shape = host_shape_operand(in, 1);
    Shape values = SHAPE(host_shape(in, 0)->dims[0]);
    host_check(host_shape(in, 2)->rank == 0 || shape_compatible(host_shape(in, 2), &values),
               "there must be one value, or one for each index");
    return OK;
}

static inline __attribute__((always_inline)) void place_entries(Sparse x, int64_t rank,
                                                                bool validate, char *restrict out) {
    size_t size = dtype_size(x.values->dtype), step = x.values->shape.rank ? size : 0;
    const char *values = x.values->data;
    x.rank = rank;
    for (int64_t i = 0, previous = -1; i < x.count; i++) {
        uint64_t at = 0;
#pragma GCC unroll 2
        for (int64_t axis = 0; axis < rank; axis++) {
            check_index(&x, i, axis);
            at = at * (uint64_t)x.shape[axis] + (uint64_t)x.indices[i * rank + axis];
        }
        host_check(!validate || (int64_t)at > previous,
                   "entry %" PRId64 " is repeated or out of order", i);
        previous = (int64_t)at;
        copy_bytes(out + at * size, values + (size_t)i * step, size);
    }
}

static Status eval_sparse_to_dense(Evaluation *e) {
    Sparse x = {operand_dim(e, 0, 0), operand_dim(e, 0, 1), operand_ints(e, 0), operand_ints(e, 1),
                &e->operands[2]};
    Shape shape = shape_from_ints(x.shape, x.rank);
    char *out = eval_result(e, 0, shape);
    size_t size = dtype_size(x.values->dtype);
    fill_repeated(out, e->operands[3].data, size, shape_count(&shape));
    bool validate = op_bool(e->op, "validate_indices", true);
    if (x.rank == 2) {
        place_entries(x, 2, validate, out);
    } else {
        place_entries(x, x.rank, validate, out);
    }
    return OK;
}

static Status eval_sparse_reshape(Evaluation *e) {
    int64_t count = operand_dim(e, 0, 0), rank = operand_count(e, 1),
            new_rank = operand_count(e, 2);
    const int64_t *indices = operand_ints(e, 0), *old = operand_ints(e, 1),
                  *wanted = operand_ints(e, 2);
    int64_t *out = e->results[0].data, *sizes = e->results[1].data, total = 1, product = 1,
            free_axis = -1;
    for (int64_t axis = 0; axis < rank; axis++) {
        host_check(old[axis] >= 0 && CHECKED_MUL(total, old[axis], &total),
                   "input_shape is negative or too large");
    }
    for (int64_t axis = 0; axis < new_rank; axis++) {
        sizes[axis] = wanted[axis];
        if (sizes[axis] == -1 && free_axis < 0) {
            free_axis = axis;
        } else {
            host_check(sizes[axis] >= 0 && CHECKED_MUL(product, sizes[axis], &product),
                       "new_shape is negative or too large");
        }
    }
    if (free_axis >= 0) {
        host_check(product > 0, "a size of -1 cannot stand beside a size of 0");
        sizes[free_axis] = total / product;
        product *= sizes[free_axis];
    }
    host_check(product == total, "%" PRId64 " elements do not fit new_shape", total);
    if (rank == new_rank && memcmp(old, sizes, (size_t)rank * sizeof *old) == 0) {
        copy_bytes(out, indices, tensor_bytes(&e->operands[0]));
        return OK;
    }
    host_check(count == 0 || total > 0, "a tensor without elements has no entries");
    for (int64_t i = 0; i < count; i++) {
        uint64_t at = 0;
        for (int64_t axis = 0; axis < rank; axis++) {
            at = at * (uint64_t)old[axis] + (uint64_t)indices[i * rank + axis];
        }
        for (int64_t axis = new_rank - 1; axis >= 0; axis--) {
            uint64_t size = (uint64_t)sizes[axis], rest = axis ? at / size : 0;
            out[i * new_rank + axis] = (int64_t)(at - rest * size);
            at = rest;
        }
    }
    return OK;
}

// Writes result 2, which rows were empty, and result 3, where each entry went. Returns
// where each row starts, with one more for the total.
static int64_t *place_rows(Evaluation *e, const int64_t *ids, int64_t step, int64_t count,
                           int64_t rows) {
    bool *empty = eval_result(e, 2, shape_from_ints(&rows, 1));
    int64_t *places = eval_result(e, 3, SHAPE(count)),
            *starts = NEW_ARRAY(e->scratch, int64_t, (size_t)rows + 1);
    // Entries of one row mostly come together, and are counted in a register.
    for (int64_t i = 0; i < count;) {
        int64_t row = ids[i * step];
        host_check(row >= 0 && row < rows,
                   "entry %" PRId64 ": row %" PRId64 " is not in [0, %" PRId64 ")", i, row, rows);
        int64_t size = starts[row + 1];
        for (; i < count && ids[i * step] == row; i++) {
            places[i] = size++;
        }
        starts[row + 1] = size;
    }
    for (int64_t row = 0; row < rows; row++) {
        empty[row] = starts[row + 1] == 0;
        starts[row + 1] += starts[row] + empty[row];
    }
    for (int64_t i = 0; i < count; i++) {
        places[i] += starts[ids[i * step]];
    }
    return starts;
}

// Serves the ragged op too, whose indices are a vector of row ids.
static Status eval_sparse_fill_empty_rows(Evaluation *e) {
    int64_t count = operand_dim(e, 0, 0), rank = shape_tail_count(&e->operands[0].shape, 1);
    host_check(rank > 0, "dense_shape must not be empty");
    const int64_t *indices = operand_ints(e, 0);
    int64_t rows = operand_ints(e, 2)[0];
    const int64_t *starts = place_rows(e, indices, rank, count, rows), *places = e->results[3].data;
    int64_t *out = eval_result(e, 0, shape_join(SHAPE(starts[rows]), &e->operands[0].shape, 1));
    char *values = eval_result(e, 1, SHAPE(starts[rows]));
    const char *given = e->operands[1].data;
    size_t size = dtype_size(e->operands[1].dtype);
    for (int64_t row = 0; row < rows; row++) {
        if (((const bool *)e->results[2].data)[row]) {
            memset(out + starts[row] * rank, 0, (size_t)rank * sizeof *out);
            out[starts[row] * rank] = row;
            copy_bytes(values + (size_t)starts[row] * size, e->operands[3].data, size);
        }
    }
    for (int64_t i = 0, run; i < count; i += run) {
        for (run = 1; i + run < count && places[i + run] == places[i] + run;) {
            run++;
        }
        copy_bytes(out + places[i] * rank, indices + i * rank, (size_t)(run * rank) * sizeof *out);
        copy_bytes(values + (size_t)places[i] * size, given + (size_t)i * size, (size_t)run * size);
    }
    return OK;
}

static Status eval_ragged_fill_empty_rows(Evaluation *e) {
    return eval_sparse_fill_empty_rows(e);
}

static Status eval_sparse_reorder(Evaluation *e) {
    Sparse x = sparse_operands(e, 0, 1, 2);
    const int64_t *order = sparse_sorted(e, &x, NULL);
    result_rows(e, 0, SHAPE(x.count, x.rank), x.indices, order);
    result_rows(e, 1, SHAPE(x.count), x.values->data, order);
    return OK;
}

static Status infer_sparse_concat(Inference *in) {
    int parts = in->op->operand_count / 3;
    host_check(parts > 0 && in->op->operand_count % 3 == 0,
               "indices, values and shapes must come in threes");
    for (int i = 0; i < parts; i++) {
        host_match_operand(in, i, "indices:i64[?,?]");
        host_match_operand(in, parts + i, "values:T[?]");
        host_match_operand(in, 2 * parts + i, "shapes:i64[?]");
        host_check(in->operands[parts + i]->dtype == in->operands[parts]->dtype,
                   "the values differ in type");
    }
    Size rank = host_shape(in, 0)->dims[1];
    host_set_result(in, 0, DT_I64, SHAPE(SIZE_UNKNOWN, rank));
    host_set_result(in, 1, in->operands[parts]->dtype, SHAPE(SIZE_UNKNOWN));
    host_set_result(in, 2, DT_I64, SHAPE(rank));
    return OK;
}

static Status eval_sparse_concat(Evaluation *e) {
    int parts = e->op->operand_count / 3;
    Sparse all = {.rank = operand_dim(e, 0, 1)};
    int axis = host_axis(op_int(e->op, "concat_dim", 0), (int)all.rank);
    int64_t *shape = eval_result(e, 2, SHAPE(all.rank)), offset = 0;
    IntList indices = {0};
    Text values = {.arena = e->scratch};
    for (int part = 0; part < parts; part++) {
        Sparse x = sparse_checked(e, part, parts + part, 2 * parts + part);
        host_check(x.rank == all.rank, "the tensors differ in rank");
        for (int64_t i = 0; i < x.rank; i++) {
            host_check(part == 0 || i == axis || shape[i] == x.shape[i],
                       "the tensors differ in size on axis %" PRId64, i);
            shape[i] = x.shape[i];
        }
        host_check(CHECKED_ADD(offset, x.shape[axis], &shape[axis]), "the result is too large");
        for (int64_t i = 0; i < x.count * x.rank; i++) {
            ARRAY_PUSH(e->scratch, indices, x.indices[i] + (i % x.rank == axis ? offset : 0));
        }
        text_append(&values, x.values->data, tensor_bytes(x.values));
        all.count += x.count;
        offset = shape[axis];
    }
    all.indices = indices.at;
    const int64_t *order = sparse_sorted(e, &all, NULL);
    result_rows(e, 0, SHAPE(all.count, all.rank), all.indices, order);
    result_rows(e, 1, SHAPE(all.count), values.data, order);
    return OK;
}

static Status eval_sparse_slice(Evaluation *e) {
    Sparse x = sparse_operands(e, 0, 1, 2);
    const int64_t *start = operand_ints(e, 3), *size = operand_ints(e, 4);
    int64_t *shape = eval_result(e, 2, SHAPE(x.rank)),
            *kept = host_scratch(e, x.count, sizeof *kept), count = 0;
    for (int64_t axis = 0; axis < x.rank; axis++) {
        host_check(start[axis] >= 0 && size[axis] >= 0 && x.shape[axis] >= 0,
                   "start, size and shape must not be negative");
        shape[axis] = int_max(int_min(size[axis], x.shape[axis] - start[axis]), 0);
    }
    for (int64_t i = 0; i < x.count; i++) {
        bool inside = true;
        for (int64_t axis = 0; axis < x.rank; axis++) {
            int64_t index = x.indices[i * x.rank + axis];
            inside = inside && index >= start[axis] && index - start[axis] < size[axis];
        }
        kept[count] = i;
        count += inside;
    }
    result_rows(e, 0, SHAPE(count, x.rank), x.indices, kept);
    result_rows(e, 1, SHAPE(count), x.values->data, kept);
    for (int64_t axis = 0, *indices = e->results[0].data; axis < x.rank; axis++) {
        for (int64_t i = 0; i < count; i++) {
            indices[i * x.rank + axis] -= start[axis];
        }
    }
    return OK;
}

// sparse_group(indices): the distinct rows in rising order, and the number of each entry's row.
static Status eval_sparse_group(Evaluation *e) {
    Sparse x = {operand_dim(e, 0, 0), operand_dim(e, 0, 1), operand_ints(e, 0)};
    const uint64_t *keys;
    int64_t *order = sparse_sorted(e, &x, &keys), *groups = eval_result(e, 1, SHAPE(x.count));
    int64_t count = 0;
    uint64_t previous = 0;
    for (int64_t i = 0; i < x.count; i++) {
        int64_t entry = order[i];
        order[count] = entry;
        count += (i == 0) | (keys[entry] != previous);
        previous = keys[entry];
        groups[entry] = count - 1;
    }
    result_rows(e, 0, SHAPE(count, x.rank), x.indices, order);
    return OK;
}

HOST_OP(sparse_to_dense, OP_DYNAMIC, 4, 1);
SIGNED_OP(sparse_reshape, 0, 3, 2,
          "input_indices:i64[n,r] input_shape:i64[r] new_shape:i64[s] -> i64[n,s] i64[s]");
SIGNED_OP(sparse_fill_empty_rows, OP_DYNAMIC, 4, 4,
          SPARSE_OPERANDS "default_value:T[] -> i64[?,r] T[?] bool[?] i64[n]");
SIGNED_OP(
    ragged_fill_empty_rows, OP_DYNAMIC, 4, 4,
    "value_rowids:i64[n] values:T[n] nrows:i64[] default_value:T[] -> i64[?] T[?] bool[?] i64[n]");
SIGNED_OP(sparse_reorder, OP_DYNAMIC, 3, 2, SPARSE_OPERANDS "-> i64[n,r] T[n]");
HOST_OP(sparse_concat, OP_DYNAMIC, VARIADIC, 3);
SIGNED_OP(sparse_slice, OP_DYNAMIC, 5, 3,
          SPARSE_OPERANDS "start:i64[r] size:i64[r] -> i64[?,r] T[?] i64[r]");
SIGNED_OP(sparse_group, OP_DYNAMIC, 1, 2, "indices:i64[n,r] -> i64[?,r] i64[n]");

const OpDef *const sparse_ops[] = {
    &sparse_to_dense_op,        &sparse_reshape_op, &sparse_fill_empty_rows_op,
    &ragged_fill_empty_rows_op, &sparse_reorder_op, &sparse_concat_op,
    &sparse_slice_op,           &sparse_group_op,   NULL};
