// Host ops in core ops. What is left shows up in each exit's refusal.
#include "passes/spell.h"

#include "ops/build.h"
#include "ops/host/host.h"
#include "ops/host/tables.h"
#include "ops/movement/movement.h"
#include "passes/spell_sparse.h"

#include <stdlib.h>

static Value *count_of(Builder *b, Value *x, int rank) {
    return build_dims_product(b, build_dims(b, x), 0, rank);
}

// One size of a result: its number if that is known, else `computed`.
static Value *result_size(Builder *b, const Op *op, int axis, Value *computed) {
    Size size = value_size(op->results, axis);
    return size_is_known(size) ? build_size(b, size) : build_cast(b, computed, DT_I64);
}

static Value *spell_partition(Builder *b, const Op *op, int part) {
    Value *parts = op_operand(op, 1), *x = op_operand(op, 0);
    int rank = value_rank(parts);
    if (part == 0) {
        Value *fits = build_and(b, build_less_equal(b, build_zero(b, DT_I32), parts),
                                build_less(b, parts, build_scalar(b, DT_I32, op->result_count)));
        build_assert(b, fits, NO_VALUES, "a partition is out of range");
    }
    Dims rows = DIMS(count_of(b, parts, rank));
    Value *chosen = build_equal(b, build_reshape(b, parts, rows), build_scalar(b, DT_I32, part));
    Value *places = build_squeeze(b, build_value(b, &where_op, VALUES(chosen), NO_ATTRS), 1u << 1);
    x = build_reshape(b, x, dims_join(rows, dims_range(build_dims(b, x), rank, value_rank(x))));
    return build_gather(b, x, places, 0, 0);
}

static Value *spell_stitch(Builder *b, const Op *op) {
    int count = op->operand_count / 2;
    Value **places = NEW_ARRAY(b->arena, Value *, count),
          **parts = NEW_ARRAY(b->arena, Value *, count);
    Dims row = NO_DIMS;
    for (int i = 0; i < count; i++) {
        Value *indices = op_operand(op, i), *x = op_operand(op, count + i);
        Value *rows = count_of(b, indices, value_rank(indices));
        row = dims_range(build_dims(b, x), value_rank(indices), value_rank(x));
        places[i] = build_reshape(b, indices, DIMS(rows, build_size(b, 1)));
        parts[i] = build_reshape(b, x, dims_join(DIMS(rows), row));
    }
    Value *indices = build_concat(b, (Values){places, (size_t)count}, 0);
    Value *none = build_scalar(b, DT_I32, -1);
    Value *last = build_max(b, build_reduce(b, REDUCE_MAX, indices, 3, false), none);
    Value *zeros =
        build_broadcast(b, build_zero(b, value_dtype(op->results)),
                        dims_join(DIMS(result_size(b, op, 0, build_sub(b, last, none))), row));
    return build_scatter(b, REDUCE_REPLACE, zeros, indices,
                         build_concat(b, (Values){parts, (size_t)count}, 0));
}

static Value *spell_bincount(Builder *b, const Op *op) {
    Value *values = op_operand(op, 0), *weights = op_operand(op, 2);
    bool is_binary = op_bool(op, "binary_output", false), has_rows = value_rank(values) == 2;
    bool is_weighted = shape_count(value_shape(weights)) != 0 && !is_binary;
    if (is_weighted && !shape_equal(value_shape(weights), value_shape(values))) {
        return NULL;
    }
    build_assert(b, build_less_equal(b, build_scalar_like(b, values, 0), values), NO_VALUES,
                 "a value is negative");
    Value *bins = result_size(b, op, has_rows, op_operand(op, 1));
    Value *rows = has_rows ? build_dim(b, values, 0) : build_size(b, 1);
    Value *ids = values, *width = build_cast(b, bins, value_dtype(values));
    if (has_rows) {
        Value *row = build_expand(b, build_iota(b, value_dtype(values), rows), 1);
        ids = build_add(b, ids, build_mul(b, row, width));
    }
    ids = build_select(b, build_less(b, values, width), ids, build_scalar_like(b, ids, -1));
    Value *one = build_scalar(b, DT_I32, 1);
    Value *terms = is_weighted ? weights : build_broadcast(b, one, build_dims(b, values));
    Value *sums = build_segment_reduce(b, REDUCE_SUM, terms, ids, build_mul(b, rows, bins));
    sums = build_cast(b, is_binary ? build_min(b, sums, one) : sums, value_dtype(weights));
    return has_rows ? build_reshape(b, sums, DIMS(rows, bins)) : sums;
}

static Value *spell_sparse_to_dense(Builder *b, const Op *op) {
    Value *indices = op_operand(op, 0);
    if (!size_is_known(value_size(indices, 1))) {
        return NULL;
    }
    Value *dense = build_broadcast(b, op_operand(op, 3), build_unpack_dims(b, op_operand(op, 1)));
    Value *values = build_broadcast(b, op_operand(op, 2), DIMS(build_dim(b, indices, 0)));
    return build_scatter(b, REDUCE_REPLACE, dense, indices, values);
}

typedef struct Entry {
    int64_t key, number;
} Entry;

static int compare_entries(const void *a, const void *b) {
    int64_t x = ((const Entry *)a)->key, y = ((const Entry *)b)->key;
    return (x > y) - (x < y);
}

// A search among the sorted keys, which end with a spare one for what is past them all.
static Value *spell_lookup(Builder *b, const Op *op, const State *initial) {
    Value *wanted = op_operand(op, 0), *otherwise = op_operand(op, 1);
    Tensor keys = {DT_I64, SHAPE(0)}, values = {value_dtype(otherwise), SHAPE(0)};
    DType dtype = value_dtype(wanted);
    if (op_bool(op, "mutable", false) || (dtype != DT_I32 && dtype != DT_I64) ||
        !dtype_is_plain(values.dtype) || value_rank(op->results) != value_rank(wanted) ||
        (initial && !table_entries(initial, op, &keys, &values))) {
        return NULL;
    }
    size_t count = (size_t)tensor_count(&keys), size = dtype_size(values.dtype);
    Entry *entries = NEW_ARRAY(b->arena, Entry, count + 1);
    for (size_t i = 0; i < count; i++) {
        entries[i] = (Entry){tensor_index(&keys, (int64_t)i), (int64_t)i};
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    int64_t *sorted = NEW_ARRAY(b->arena, int64_t, count + 1);
    char *meanings = NEW_ARRAY(b->arena, char, (count + 1) * size);
    for (size_t i = 0; i < count; i++) {
        sorted[i] = entries[i].key;
        memcpy(meanings + i * size, element_at(&values, entries[i].number), size);
    }
    wanted = build_cast(b, wanted, DT_I64);
    Value *row =
        build_reshape(b, wanted, DIMS(build_size(b, 1), count_of(b, wanted, value_rank(wanted))));
    Value *places =
        build_value(b, &search_sorted_op,
                    VALUES(build_tensor(b, DT_I64, SHAPE(1, (Size)count), sorted), row), NO_ATTRS);
    places = build_reshape(b, places, build_dims(b, wanted));
    Shape padded = SHAPE((Size)count + 1);
    Value *nearest = build_gather(b, build_tensor(b, DT_I64, padded, sorted), places, 0, 0);
    Value *is_found = build_and(b, build_equal(b, nearest, wanted),
                                build_less(b, places, build_scalar(b, DT_I32, (double)count)));
    return build_select(
        b, is_found, build_gather(b, build_tensor(b, values.dtype, padded, meanings), places, 0, 0),
        otherwise);
}

// NULL for an op that stays.
static Value *spell_result(Builder *b, const Op *op, int result, const State *initial) {
    const OpDef *def = op_def(op);
    return def == &dynamic_partition_op ? spell_partition(b, op, result)
           : def == &dynamic_stitch_op  ? spell_stitch(b, op)
           : def == &dense_bincount_op  ? spell_bincount(b, op)
           : def == &sparse_to_dense_op ? spell_sparse_to_dense(b, op)
           : def == &table_find_op      ? spell_lookup(b, op, initial)
                                        : NULL;
}

static Status spell_op(Op *op, void *initial) {
    Builder b = builder_before(op);
    Value **results = NEW_ARRAY(b.arena, Value *, op->result_count);
    bool is_spelled = spell_sparse_op(&b, op, results);
    for (int i = 0; i < op->result_count; i++) {
        Value *value = results[i] = is_spelled ? results[i] : spell_result(&b, op, i, initial);
        if (!value) {
            return OK;
        }
        // Later ops are typed with the old symbols.
        if (value->op && !value->uses && !shape_is_static(value_shape(value))) {
            value->type = op->results[i].type;
        }
    }
    if (op->result_count) {
        op_replace(op, (Values){results, (size_t)op->result_count});
    }
    return OK;
}

Status spell_host_ops(Op *function, const State *initial) {
    return op_walk(function, spell_op, (void *)initial);
}
