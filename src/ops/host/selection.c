// Ops that pick elements by their values: Where, Unique, ListDiff, partitions and stitches.
#include "ops/host/host.h"
#include "ops/host/key_index.h"

#include <inttypes.h>

static Status infer_where(Inference *in) {
    host_match(in, "condition:bool[*]");
    host_set_result(in, 0, DT_I64, SHAPE(SIZE_UNKNOWN, host_shape(in, 0)->rank));
    return OK;
}

static Status eval_where(Evaluation *e) {
    const Shape *shape = &e->operands[0].shape;
    const uint8_t *mask = e->operands[0].data;
    int64_t count = shape_count(shape), found = 0;
    for (int64_t i = 0; i < count; i++) {
        found += mask[i] != 0;
    }
    int64_t *out = eval_result(e, 0, SHAPE(found, shape->rank));
    int last = shape->rank - 1;
    int64_t place[MAX_RANK] = {0};
    int32_t *columns = host_scratch(e, count && last >= 0 ? shape->dims[last] : 0, sizeof *columns);
    for (int64_t start = 0; last >= 0 && start < count; start += shape->dims[last]) {
        int64_t listed = 0;
        for (int32_t i = 0, width = (int32_t)shape->dims[last]; i < width; i++) {
            columns[listed] = i;
            listed += mask[start + i] != 0;
        }
        for (int axis = 0; axis <= last; axis++) {
            for (int64_t i = 0; i < listed; i++) {
                out[i * (last + 1) + axis] = axis < last ? place[axis] : columns[i];
            }
        }
        out += listed * (last + 1);
        for (int axis = last - 1; axis >= 0 && ++place[axis] == shape->dims[axis]; axis--) {
            place[axis] = 0;
        }
    }
    return OK;
}

// unique(x) {out_idx}: the distinct rows in order of arrival, each row's number, and the counts.
static Status infer_unique(Inference *in) {
    host_match(in, "x:T[n,...] -> T[?,...] _[n] _[?]");
    DType dtype = in->results[1].dtype = in->results[2].dtype = op_dtype(in->op, "out_idx", DT_I32);
    host_check(dtype == DT_I32 || dtype == DT_I64, "out_idx must be int32 or int64");
    return OK;
}

// Ids that lie close together, as most do, are hashed once each. Returns whether these do.
static bool number_close_ids(Evaluation *e, KeyIndex *index, int64_t *numbers) {
    const Tensor x = e->operands[0];
    int64_t count = tensor_count(&x), least = INT64_MAX, most = INT64_MIN;
    if (!dtype_is_integer(x.dtype) || x.shape.rank != 1 || count == 0) {
        return false;
    }
    const int64_t *ids = operand_ints(e, 0);
    for (int64_t i = 0; i < count; i++) {
        least = int_min(least, ids[i]);
        most = int_max(most, ids[i]);
    }
    if ((uint64_t)most - (uint64_t)least > 2 * (uint64_t)count) {
        return false;
    }
    int32_t *seen = NEW_ARRAY(e->scratch, int32_t, most - least + 1); // a number plus one
    for (int64_t i = 0; i < count; i++) {
        int32_t *entry = &seen[ids[i] - least];
        *entry = *entry ? *entry : (int32_t)key_index_add(index, element_at(&x, i)) + 1;
        numbers[i] = *entry - 1;
    }
    return true;
}

static Status eval_unique(Evaluation *e) {
    enum { FIRST_GUESS = 4096 }; // keys: a table that stays in the cache until it proves too small
    const Tensor *x = &e->operands[0];
    int64_t rows = x->shape.dims[0];
    KeyIndex index = key_index_create(e->scratch, x->dtype, (size_t)shape_tail_count(&x->shape, 1),
                                      (size_t)int_min(rows, FIRST_GUESS));
    int64_t *numbers = host_scratch(e, rows, sizeof *numbers);
    if (!number_close_ids(e, &index, numbers)) {
        key_index_add_all(e, &index, x->data, rows, numbers);
    }
    int64_t *counts = NEW_ARRAY(e->scratch, int64_t, index.count);
    for (int64_t i = 0; i < rows; i++) {
        counts[numbers[i]]++;
    }
    result_copy(e, 0, shape_join(SHAPE((Size)index.count), &x->shape, 1), index.keys);
    result_ints(e, 1, SHAPE(rows), numbers);
    result_ints(e, 2, SHAPE((Size)index.count), counts);
    return OK;
}

static Status infer_list_diff(Inference *in) {
    host_match(in, "x:T[?] y:T[?] -> T[?] _[?]");
    DType dtype = in->results[1].dtype = op_dtype(in->op, "out_idx", DT_I32);
    host_check(dtype == DT_I32 || dtype == DT_I64, "out_idx must be int32 or int64");
    return OK;
}

static Status eval_list_diff(Evaluation *e) {
    const Tensor *x = &e->operands[0], *y = &e->operands[1];
    KeyIndex index = key_index_create(e->scratch, y->dtype, 1, (size_t)tensor_count(y));
    key_index_add_all(e, &index, y->data, y->shape.dims[0],
                      host_scratch(e, y->shape.dims[0], sizeof(int64_t)));
    int64_t *kept = host_scratch(e, x->shape.dims[0], sizeof *kept), count = 0;
    key_index_find_all(e, &index, x->data, x->shape.dims[0], kept);
    for (int64_t i = 0; i < x->shape.dims[0]; i++) {
        bool is_kept = kept[i] < 0;
        kept[count] = i;
        count += is_kept;
    }
    result_rows(e, 0, SHAPE(count), x->data, kept);
    result_ints(e, 1, SHAPE(count), kept);
    return OK;
}

// [?, the rest of the data's shape], where the shape of the indices begins that of the data.
static Shape indexed_rows(const Shape *data, const Shape *indices) {
    Shape head = shape_head(data, int_min(indices->rank, data->rank));
    host_check(shape_compatible(&head, indices), "indices of shape %s do not fit data of shape %s",
               describe(DT_NONE, indices).text, describe(DT_NONE, data).text);
    return shape_join(SHAPE(SIZE_UNKNOWN), data, indices->rank);
}

static Status infer_dynamic_partition(Inference *in) {
    host_match(in, "data:T[*] partitions:i32[*]");
    for (int i = 0; i < in->op->result_count; i++) {
        host_set_result(in, i, in->operands[0]->dtype,
                        indexed_rows(host_shape(in, 0), host_shape(in, 1)));
    }
    return OK;
}

static Status eval_dynamic_partition(Evaluation *e) {
    Shape shape = indexed_rows(&e->operands[0].shape, &e->operands[1].shape);
    size_t row_bytes = (size_t)shape_tail_count(&shape, 1) * dtype_size(e->operands[0].dtype);
    const int32_t *partitions = e->operands[1].data;
    int parts = e->op->result_count;
    int64_t rows = operand_count(e, 1), *counts = NEW_ARRAY(e->scratch, int64_t, (size_t)parts);
    for (int64_t i = 0; i < rows; i++) {
        host_check(partitions[i] >= 0 && partitions[i] < parts,
                   "row %" PRId64 ": partition %d is not in [0, %d)", i, partitions[i], parts);
        counts[partitions[i]]++;
    }
    char **next = NEW_ARRAY(e->scratch, char *, (size_t)parts);
    for (int i = 0; i < parts; i++) {
        shape.dims[0] = counts[i];
        next[i] = eval_result(e, i, shape);
    }
    for (int64_t i = 0; i < rows; i++) {
        copy_bytes(next[partitions[i]], (const char *)e->operands[0].data + (size_t)i * row_bytes,
                   row_bytes);
        next[partitions[i]] += row_bytes;
    }
    return OK;
}

static Status infer_dynamic_stitch(Inference *in) {
    int parts = in->op->operand_count / 2;
    host_check(parts > 0 && in->op->operand_count % 2 == 0, "indices and data must come in pairs");
    Shape shape = indexed_rows(host_shape(in, parts), host_shape(in, 0));
    Size rows = 0;
    for (int i = 0; i < parts; i++) {
        host_match_operand(in, i, "indices:i32[*]");
        Shape other = indexed_rows(host_shape(in, parts + i), host_shape(in, i));
        host_check(shape_compatible(&shape, &other) &&
                       in->operands[parts + i]->dtype == in->operands[parts]->dtype,
                   "the rows of data %d differ from those of data 0", i);
        int64_t count = shape_count(host_shape(in, i));
        rows = count == 0 || in->facts[i] ? rows : SIZE_UNKNOWN;
        for (int64_t j = 0; j < count && size_is_known(rows); j++) {
            rows =
                size_is_known(in->facts[i][j]) ? int_max(rows, in->facts[i][j] + 1) : SIZE_UNKNOWN;
        }
    }
    shape.dims[0] = rows;
    host_set_result(in, 0, in->operands[parts]->dtype, shape);
    return OK;
}

static Status eval_dynamic_stitch(Evaluation *e) {
    int parts = e->op->operand_count / 2;
    Shape shape = indexed_rows(&e->operands[parts].shape, &e->operands[0].shape);
    shape.dims[0] = 0;
    for (int part = 0; part < parts; part++) {
        const int32_t *indices = e->operands[part].data;
        for (int64_t i = 0, count = operand_count(e, part); i < count; i++) {
            host_check(indices[i] >= 0, "index %d is negative", indices[i]);
            shape.dims[0] = int_max(shape.dims[0], (int64_t)indices[i] + 1);
        }
    }
    char *out = result_zeros(e, 0, shape);
    size_t row_bytes = (size_t)shape_tail_count(&shape, 1) * dtype_size(e->results[0].dtype);
    for (int part = 0; part < parts; part++) {
        const int32_t *indices = e->operands[part].data;
        for (size_t i = 0, count = (size_t)operand_count(e, part); i < count; i++) {
            copy_bytes(out + (size_t)indices[i] * row_bytes,
                       (const char *)e->operands[parts + part].data + i * row_bytes, row_bytes);
        }
    }
    return OK;
}

HOST_OP(where, OP_DYNAMIC, 1, 1);
HOST_OP(unique, OP_DYNAMIC, 1, 3);
HOST_OP(list_diff, OP_DYNAMIC, 2, 2);
HOST_OP(dynamic_partition, OP_DYNAMIC, 2, VARIADIC);
HOST_OP(dynamic_stitch, OP_DYNAMIC, VARIADIC, 1);

const OpDef *const selection_ops[] = {
    &where_op, &unique_op, &list_diff_op, &dynamic_partition_op, &dynamic_stitch_op, NULL};
