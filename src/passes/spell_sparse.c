// Host ops on sparse and ragged tensors, in core ops. Positions are int32, which LiteRT prefers.
#include "passes/spell_sparse.h"

#include "ops/host/host.h"
#include "ops/movement/movement.h"

static Value *number(Builder *b, int32_t value) {
    return build_scalar(b, DT_I32, value);
}

static Value *narrow(Builder *b, Value *x) {
    return build_cast(b, x, DT_I32);
}

static Value *length_of(Builder *b, Value *x) {
    return build_dim(b, x, 0);
}

static Value *pick(Builder *b, Value *x, Value *places) {
    return build_gather(b, x, places, 0, 0);
}

static Value *prepend(Builder *b, int32_t first, Value *vector) {
    return build_concat(b, VALUES(build_expand(b, number(b, first), 0), vector), 0);
}

// Each element of the vector less the one before it, or less 0.
static Value *rises(Builder *b, Value *vector) {
    Value *before =
        build_slice_axis(b, prepend(b, 0, vector), 0, build_size(b, 0), length_of(b, vector));
    return build_sub(b, vector, before);
}

static void assert_rising(Builder *b, Value *vector, const char *message) {
    build_assert(b, build_less_equal(b, number(b, 0), rises(b, vector)), NO_VALUES, message);
}

// The largest element as a size, or `least`.
static Value *largest(Builder *b, Value *vector, int32_t least) {
    return build_cast(b, build_reduce(b, REDUCE_MAX, prepend(b, least, vector), 1, false), DT_I64);
}

static Value *count_ids(Builder *b, Value *ids, Value *count) {
    Value *ones = build_broadcast(b, number(b, 1), build_dims(b, ids));
    return build_segment_reduce(b, REDUCE_SUM, ones, ids, count);
}

// ---- Ragged tensors ----

static bool spell_row_splits(Builder *b, const Op *op, Value **results) {
    Value *ids = narrow(b, op_operand(op, 0));
    assert_rising(b, ids, "a row is negative or out of order");
    Value *lengths = count_ids(b, ids, build_cast(b, op_operand(op, 1), DT_I64));
    results[0] = build_cast(
        b, build_cumulate(b, REDUCE_SUM, prepend(b, 0, lengths), 0, false, false), DT_I64);
    return true;
}

static void check_splits(Builder *b, Value *splits, Value *total) {
    assert_rising(b, splits, "row splits fall");
    Value *last = pick(b, splits, build_sub(b, length_of(b, splits), build_size(b, 1)));
    build_assert(b,
                 build_and(b, build_equal(b, pick(b, splits, number(b, 0)), number(b, 0)),
                           build_equal(b, last, narrow(b, total))),
                 NO_VALUES, "row splits must run from 0 to the number of values");
}

// Finds, level by level, the row that each place shows. Padding shows one past the last row, which
// has no children, and among the values is the default.
static bool spell_ragged_to_dense(Builder *b, const Op *op, Value **results) {
    Ints wanted;
    Dims sizes = build_unpack_dims(b, op_operand(op, 0));
    Value *values = op_operand(op, 1), *one = build_size(b, 1), *places = NULL;
    Value *rows = build_sub(b, length_of(b, op_operand(op, 3)), one);
    for (int level = 0; level < sizes.rank; level++) {
        Value *children = rows, *widest = rows, *splits = NULL;
        if (level > 0) {
            splits = narrow(b, op_operand(op, 2 + level));
            children = level + 1 < sizes.rank
                           ? build_sub(b, length_of(b, op_operand(op, 3 + level)), one)
                           : length_of(b, values);
            check_splits(b, splits, children);
            widest = build_min(b, largest(b, rises(b, splits), 0), children);
        }
        Value *size = sizes.at[level];
        size = !value_known_ints(size, &wanted)
                   ? build_select(b, build_less(b, size, build_size(b, 0)), widest, size)
               : wanted.at[0] < 0 ? widest
                                  : size;
        Value *next = build_iota(b, DT_I32, size), *end = narrow(b, rows);
        if (splits) {
            places = build_expand(b, places, level);
            next = build_add(b, pick(b, splits, places), next);
            end = pick(b, splits, build_min(b, build_add(b, places, number(b, 1)), end));
        }
        places = build_select(b, build_less(b, next, end), next, narrow(b, children));
        rows = children;
    }
    results[0] =
        pick(b, build_concat(b, VALUES(values, build_expand(b, op_operand(op, 2), 0)), 0), places);
    return true;
}

// Rows of these lengths, laid end to end.
typedef struct Runs {
    Value *splits;
    Value *rows, *offsets; // of each value: its row, and its place in that
} Runs;

// A value's row is the number of rows that end at or before it.
static Runs lay_runs(Builder *b, Value *lengths) {
    Value *splits = build_cumulate(b, REDUCE_SUM, prepend(b, 0, lengths), 0, false, false);
    Value *total = largest(b, splits, 0);
    Value *inner = build_select(b, build_less(b, splits, narrow(b, total)), splits, number(b, -1));
    Value *passed = build_cumulate(b, REDUCE_SUM, count_ids(b, inner, total), 0, false, false);
    Value *rows = build_sub(b, passed, number(b, 1));
    return (Runs){splits, rows, build_sub(b, build_iota(b, DT_I32, total), pick(b, splits, rows))};
}

// Of integers: floats add up their steps one by one.
static bool spell_ragged_range(Builder *b, const Op *op, Value **results) {
    Value *starts = op_operand(op, 0), *steps = op_operand(op, 2);
    DType dtype = value_dtype(starts);
    if (dtype != DT_I32 && dtype != DT_I64) {
        return false;
    }
    Value *zero = build_zero(b, dtype), *step = build_unary(b, SCALAR_ABS, steps);
    build_assert(b, build_less(b, zero, step), NO_VALUES, "delta is 0");
    Value *backwards =
        build_mul(b, build_sub(b, starts, op_operand(op, 1)), build_unary(b, SCALAR_SIGN, steps));
    Value *lengths = build_unary(b, SCALAR_NEG, build_floor_div(b, backwards, step));
    Runs runs = lay_runs(b, narrow(b, build_max(b, lengths, zero)));
    results[0] = build_cast(b, runs.splits, value_dtype(op->results));
    results[1] =
        build_add(b, pick(b, starts, runs.rows),
                  build_mul(b, build_cast(b, runs.offsets, dtype), pick(b, steps, runs.rows)));
    return true;
}

// With a vector of indices. Each level turns the chosen rows into their children.
static bool spell_ragged_gather(Builder *b, const Op *op, Value **results) {
    int levels = op->operand_count - 2;
    if (value_rank(op_operand(op, levels + 1)) != 1) {
        return false;
    }
    Value *chosen = narrow(b, op_operand(op, levels + 1));
    for (int level = 0; level < levels; level++) {
        Value *splits = narrow(b, op_operand(op, level));
        check_splits(b, splits,
                     build_sub(b, length_of(b, op_operand(op, level + 1)),
                               build_size(b, level + 1 < levels)));
        Value *starts = pick(b, splits, chosen);
        Runs runs =
            lay_runs(b, build_sub(b, pick(b, splits, build_add(b, chosen, number(b, 1))), starts));
        results[level] = build_cast(b, runs.splits, value_dtype(op_result(op, level)));
        chosen = build_add(b, pick(b, starts, runs.rows), runs.offsets);
    }
    results[levels] = pick(b, op_operand(op, levels), chosen);
    return true;
}

// ---- Sparse tensors ----

static bool spell_sparse_segment(Builder *b, const Op *op, Value **results) {
    static const char *const divisors[] = {"one", "count", "root", NULL};
    Value *ids = narrow(b, op_operand(op, 2)), *count = op_operand(op, 3);
    assert_rising(b, ids, "a segment id is negative or out of order");
    Value *needed = build_add(b, largest(b, ids, -1), build_size(b, 1));
    if (!count->facts || !size_is_nonnegative(b->module->symbols, count->facts[0])) {
        count = build_select(b, build_less(b, count, build_size(b, 0)), needed, count);
    }
    Value *terms = pick(b, op_operand(op, 0), op_operand(op, 1));
    results[0] = build_segment_reduce(b, REDUCE_SUM, terms, ids, count);
    int by = op_choice(op, "divisor", divisors, 0);
    if (by) {
        Value *divisor =
            build_cast(b, build_max(b, count_ids(b, ids, count), number(b, 1)), value_dtype(terms));
        divisor = by == 2 ? build_unary(b, SCALAR_SQRT, divisor) : divisor;
        Dims column = dims_join(DIMS(count), dims_repeat(build_size(b, 1), value_rank(terms) - 1));
        results[0] = build_div(b, results[0], build_reshape(b, divisor, column));
    }
    return true;
}

static bool spell_sparse_reshape(Builder *b, const Op *op, Value **results) {
    Size old_rank = value_size(op_operand(op, 1), 0), rank = value_size(op_operand(op, 2), 0);
    if (old_rank < 1 || old_rank > MAX_RANK || rank < 1 || rank > MAX_RANK) {
        return false;
    }
    Dims old = build_unpack_dims(b, op_operand(op, 1));
    Dims sizes = build_unpack_dims(b, op_operand(op, 2)), given = sizes;
    Value *one = build_size(b, 1), *total = build_dims_product(b, old, 0, old.rank);
    for (int i = 0; i < sizes.rank; i++) {
        given.at[i] = build_unary(b, SCALAR_ABS, sizes.at[i]);
    }
    Value *rest =
        build_floor_div(b, total, build_max(b, build_dims_product(b, given, 0, given.rank), one));
    for (int i = 0; i < sizes.rank; i++) {
        sizes.at[i] =
            build_select(b, build_equal(b, sizes.at[i], build_size(b, -1)), rest, sizes.at[i]);
    }
    build_assert(b, build_equal(b, build_dims_product(b, sizes, 0, sizes.rank), total), NO_VALUES,
                 "the elements do not fit new_shape");
    Value *place = build_size(b, 0), *columns[MAX_RANK];
    for (int i = 0; i < old.rank; i++) {
        place = build_add(b, build_mul(b, place, old.at[i]),
                          build_gather(b, op_operand(op, 0), number(b, i), 1, 0));
    }
    for (int i = sizes.rank - 1; i > 0; i--) {
        Value *outer = build_floor_div(b, place, build_max(b, sizes.at[i], one));
        columns[i] = build_sub(b, place, build_mul(b, outer, sizes.at[i]));
        place = outer;
    }
    columns[0] = place;
    results[0] = build_stack(b, (Values){columns, (size_t)sizes.rank}, 1);
    results[1] = build_pack_dims(b, sizes, DT_I64);
    return true;
}

// An entry for each empty row goes at the end, and then all are sorted by row, which is stable.
static bool spell_fill_empty_rows(Builder *b, const Op *op, Value **results) {
    Value *indices = op_operand(op, 0), *zero = build_size(b, 0);
    Value *ids = narrow(b, build_gather(b, indices, zero, 1, 0));
    build_assert(b, build_less_equal(b, number(b, 0), ids), NO_VALUES, "a row is negative");
    Value *counts = count_ids(b, ids, build_element(b, op_operand(op, 2), 0));
    Value *added =
        build_value(b, &where_op, VALUES(build_equal(b, counts, number(b, 0))), NO_ATTRS);
    Value *other_axes = build_sub(b, build_dim(b, indices, 1), build_size(b, 1));
    added = build_pad(b, PAD_CONSTANT, added, NULL, DIMS(zero, zero), DIMS(zero, other_axes));
    Value *defaults = build_broadcast(b, op_operand(op, 3), DIMS(length_of(b, added)));
    Value *all = build_concat(b, VALUES(indices, added), 0), *total = length_of(b, all);
    Value *keys = build_unary(b, SCALAR_NEG, narrow(b, build_gather(b, all, zero, 1, 0)));
    Value *order = build_top_k(b, keys, total).at[1];
    Value *places = build_segment_reduce(b, REDUCE_SUM, build_iota(b, DT_I32, total), order, total);
    results[0] = pick(b, all, order);
    results[1] = pick(b, build_concat(b, VALUES(op_operand(op, 1), defaults), 0), order);
    results[2] = build_less(b, counts, number(b, 1));
    results[3] = build_cast(b, build_slice_axis(b, places, 0, zero, length_of(b, indices)), DT_I64);
    return true;
}

// The greedy form. Everything is [batch, time] until the labels that stay are picked.
static bool spell_ctc_decode(Builder *b, const Op *op, Value **results) {
    if (op_attr(op, "beam_width")) {
        return false;
    }
    Value *logits = op_operand(op, 0), *lengths = op_operand(op, 1), *zero = build_size(b, 0);
    Dims dims = build_dims(b, logits);
    Value *times = dims.at[0], *batch = dims.at[1], *classes = dims.at[2];
    int64_t index = op_int(op, "blank_index", -1);
    Value *blank = build_add(b, build_size(b, index), index < 0 ? classes : zero);
    build_assert(b, build_and(b, build_less_equal(b, zero, blank), build_less(b, blank, classes)),
                 NO_VALUES, "blank_index is out of range");
    build_assert(b, build_less_equal(b, lengths, narrow(b, times)), NO_VALUES,
                 "a sequence is longer than the logits");
    Value *best = build_swap_last_axes(b, build_arg_reduce(b, REDUCE_MAX, logits, 2, DT_I32));
    Value *is_live = build_less(b, build_iota(b, DT_I32, times), build_expand(b, lengths, 1));
    Value *stays = build_and(b, is_live, build_binary(b, SCALAR_NOT_EQUAL, best, narrow(b, blank)));
    if (op_bool(op, "merge_repeated", false)) {
        Value *before = build_pad(b, PAD_CONSTANT, best, number(b, -1),
                                  DIMS(zero, build_size(b, 1)), DIMS(zero, zero));
        before = build_slice_axis(b, before, 1, zero, times);
        stays = build_and(b, stays, build_binary(b, SCALAR_NOT_EQUAL, best, before));
    }
    Value *kept = build_value(b, &where_op, VALUES(stays), NO_ATTRS), *marks = narrow(b, stays);
    Value *ranks = build_gather_nd(b, build_cumulate(b, REDUCE_SUM, marks, 1, true, false), kept);
    Value *longest = largest(b, build_reduce(b, REDUCE_SUM, marks, 1U << 1, false), 0);
    // A sum of segments adds in order, as the host op does.
    Value *costs = build_unary(b, SCALAR_NEG, build_reduce(b, REDUCE_MAX, logits, 1U << 2, false));
    Value *owners =
        build_select(b, is_live, build_expand(b, build_iota(b, DT_I32, batch), 1), number(b, -1));
    Dims flat = DIMS(build_mul(b, batch, times));
    costs =
        build_segment_reduce(b, REDUCE_SUM, build_reshape(b, build_swap_last_axes(b, costs), flat),
                             build_reshape(b, owners, flat), batch);
    results[0] =
        build_stack(b, VALUES(build_gather(b, kept, zero, 1, 0), build_cast(b, ranks, DT_I64)), 1);
    results[1] = build_cast(b, build_gather_nd(b, best, kept), DT_I64);
    results[2] = build_pack_dims(b, DIMS(batch, build_min(b, longest, times)), DT_I64);
    results[3] = build_expand(b, costs, 1);
    return true;
}

bool spell_sparse_op(Builder *b, const Op *op, Value **results) {
    static const struct {
        const OpDef *def;
        bool (*spell)(Builder *b, const Op *op, Value **results);
    } spellings[] = {
        {&row_splits_op, spell_row_splits},
        {&ragged_to_dense_op, spell_ragged_to_dense},
        {&ragged_range_op, spell_ragged_range},
        {&ragged_gather_op, spell_ragged_gather},
        {&sparse_segment_op, spell_sparse_segment},
        {&sparse_reshape_op, spell_sparse_reshape},
        {&sparse_fill_empty_rows_op, spell_fill_empty_rows},
        {&ctc_decode_op, spell_ctc_decode},
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (op_def(op) == spellings[i].def) {
            return spellings[i].spell(b, op, results);
        }
    }
    return false;
}
