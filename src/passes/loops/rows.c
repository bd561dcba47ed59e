// The `hoist-rows` pass: work in a scan that does not depend on what it carries is done for all
// trips at once, before it. This turns a recurrent layer's many small input products into one.
#include "base/checked.h"
#include "ir/named.h"
#include "passes/dead.h"
#include "passes/loops/loops.h"

// Elements of one trip's result, counting free sizes as 1. Past this, a trip has enough work to
// run well alone, and keeping the results of all would only cost memory.
enum { MAX_ROW_ELEMENTS = 1 << 14 };
// The same for a map that spreads a row over a larger tensor, as in the distances from one point to
// all others. Such loops are written so that the results of all trips never exist at once.
enum { MAX_SPREAD_ELEMENTS = 1 << 8 };

typedef struct Hoisting {
    Op *scan;
    Builder outer;
    Table wholes; // from a value in the body to that value for all trips, stacked
    Arena *scratch;
    int free_axes; // the most that a row of a sequence has
} Hoisting;

static Value *whole_of(const Hoisting *h, const Value *row) {
    return table_get(&h->wholes, KEY_OF(row));
}

static bool is_fixed(const Hoisting *h, const Value *value) {
    return value_is_outside(value, h->scan);
}

static bool is_ready(const Hoisting *h, const Value *value) {
    return whole_of(h, value) || is_fixed(h, value);
}

static bool fixed_from(const Hoisting *h, const Op *op, int first) {
    for (int i = first; i < op->operand_count; i++) {
        if (!is_fixed(h, op_operand(op, i))) {
            return false;
        }
    }
    return true;
}

static Dims with_first(Value *first, Dims rest) {
    return dims_join(DIMS(first), rest);
}

// The operand, ready to broadcast against stacked rows of this rank.
static Value *aligned(Hoisting *h, Value *operand, int rank) {
    Value *whole = whole_of(h, operand);
    while (whole && value_rank(whole) <= rank) {
        whole = build_expand(&h->outer, whole, 1);
    }
    return whole ? whole : operand;
}

static Value *hoist_map(Hoisting *h, const Op *op) {
    Value **operands = NEW_ARRAY(h->scratch, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        operands[i] = aligned(h, op_operand(op, i), value_rank(op_result(op, 0)));
    }
    return build_like(&h->outer, op, (Values){operands, op->operand_count}).at[0];
}

static Value *hoist_concat(Hoisting *h, const Op *op) {
    Builder *b = &h->outer;
    Value **parts = NEW_ARRAY(h->scratch, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        Value *part = op_operand(op, i);
        parts[i] =
            whole_of(h, part)
                ? whole_of(h, part)
                : build_broadcast(b, part, with_first(scan_count(h->scan), build_dims(b, part)));
    }
    return build_concat(b, (Values){parts, op->operand_count}, (int)op_int(op, "axis", 0) + 1);
}

static Value *hoist_gather(Hoisting *h, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *indices = op_operand(op, 1);
    int axis = (int)op_int(op, "axis", 0);
    if (op_int(op, "batch_dims", 0) != 0 || !is_fixed(h, x)) {
        return NULL;
    }
    return build_move_axis(&h->outer, build_gather(&h->outer, x, whole_of(h, indices), axis, 0),
                           axis, 0);
}

// For an op whose rows and results each have a batch as their first axis: the trips join that.
// Notes all results, and returns the first.
static Value *hoist_batched(Hoisting *h, const Op *op) {
    Builder *b = &h->outer;
    Value *count = scan_count(h->scan);
    Value *batch = build_dim(b, whole_of(h, op_operand(op, 0)), 1);
    Value **operands = (Value **)op_operands(op, 0).at;
    for (int i = 0; i < op->operand_count; i++) {
        Value *whole = whole_of(h, operands[i]);
        if (whole) {
            Dims joined = DIMS(build_mul(b, count, batch));
            for (int axis = 2; axis < value_rank(whole); axis++) {
                dims_push(&joined, build_dim(b, whole, axis));
            }
            operands[i] = build_reshape(b, whole, joined);
        }
    }
    Values results = build_like(b, op, (Values){operands, op->operand_count});
    for (int i = 0; i < op->result_count; i++) {
        Dims split = build_dims(b, results.at[i]);
        split.at[0] = batch;
        value_map_set(&h->wholes, op_result(op, i),
                      build_reshape(b, results.at[i], with_first(count, split)));
    }
    return whole_of(h, op_result(op, 0));
}

static bool quantizes_rows(const Op *op) {
    return op_is_named(op, "rn.quantize_rows");
}

// A product of rows that were quantised one by one, whose scales are its last operand.
static bool is_hybrid_product(const Hoisting *h, const Op *op) {
    const Op *rows = op_operand(op, 0)->op;
    return quantizes_rows(rows) && op->operand_count == 4 && op_operand(op, 3)->op == rows &&
           whole_of(h, op_operand(op, 0)) && is_fixed(h, op_operand(op, 1)) &&
           is_fixed(h, op_operand(op, 2));
}

// For an op whose other operands are the same on every trip.
static Value *hoist_first_operand(Hoisting *h, const Op *op, Value *x) {
    Builder *b = &h->outer;
    Value *count = scan_count(h->scan);
    Dims dims;
    Ints shifted = INTS(op_code(op) == OP_SLICE);
    Ints given = op_ints(op, op_code(op) == OP_SLICE ? "steps" : "permutation");
    for (int i = 0; i < given.count; i++) {
        shifted.at[shifted.count++] = given.at[i] + (op_code(op) == OP_TRANSPOSE);
    }
    switch (op_code(op)) {
    case OP_DOT:
        if (value_rank(op_operand(op, 1)) != 2 || op_bool(op, "transpose_x", false)) {
            return NULL;
        }
        return hoist_batched(h, op);
    case OP_CONV:
    case OP_POOL:
        return hoist_batched(h, op);
    case OP_SOFTMAX:
    case OP_NORM:
        return value_rank(x) > 2 ? hoist_batched(h, op) : NULL;
    case OP_RESHAPE:
        return build_dims_of(b, value_shape(op_result(op, 0)), &dims)
                   ? build_reshape(b, x, with_first(count, dims))
                   : NULL;
    case OP_TRANSPOSE:
        return build_transpose(b, x, shifted);
    case OP_REDUCE:
        return build_reduce(b, op_reduction(op), x, op_axes(op) << 1, true);
    case OP_SLICE:
        if (!build_dims_of(b, value_shape(op_result(op, 0)), &dims)) {
            return NULL;
        }
        return build_slice(b, x,
                           with_first(build_size(b, 0), build_unpack_dims(b, op_operand(op, 1))),
                           with_first(count, dims), given.count ? shifted : given);
    default:
        return NULL;
    }
}

static double fixed_elements(const Value *value) {
    double elements = 1;
    for (int axis = 0; axis < value_rank(value); axis++) {
        elements *= size_is_known(value_size(value, axis)) ? (double)value_size(value, axis) : 1;
    }
    return elements;
}

static int free_axis_count(const Value *value) {
    int count = 0;
    for (int axis = 0; axis < value_rank(value); axis++) {
        count += !size_is_known(value_size(value, axis));
    }
    return count;
}

static bool spreads_rows(const Hoisting *h, const Op *op) {
    bool spreads = op_code(op) == OP_MAP;
    for (int i = 0; spreads && i < op->operand_count; i++) {
        const Value *operand = op_operand(op, i);
        spreads = !whole_of(h, operand) || fixed_elements(operand) < fixed_elements(op->results);
    }
    return spreads;
}

// Whether the results of all trips take no more than a fixed multiple of the sequences' memory.
static bool has_small_result(const Hoisting *h, const Op *op) {
    const Value *result = op_result(op, 0);
    return fixed_elements(result) <=
               (spreads_rows(h, op) ? MAX_SPREAD_ELEMENTS : MAX_ROW_ELEMENTS) &&
           free_axis_count(result) <= h->free_axes && value_rank(result) < MAX_RANK - 1 &&
           value_dtype(result) <= DT_STRING && !result->type->quant;
}

static Value *hoist_op(Hoisting *h, const Op *op) {
    bool has_row = false;
    for (int i = 0; i < op->operand_count; i++) {
        if (!is_ready(h, op_operand(op, i))) {
            return NULL;
        }
        has_row |= whole_of(h, op_operand(op, i)) != NULL;
    }
    bool has_results = op->result_count == 1 || quantizes_rows(op);
    if (!has_row || !has_results || !has_small_result(h, op)) {
        return NULL;
    }
    h->outer.location = op->location;
    if (quantizes_rows(op)) {
        return hoist_batched(h, op);
    }
    switch (op_code(op)) {
    case OP_MAP:
        return hoist_map(h, op);
    case OP_CONCAT:
        return hoist_concat(h, op);
    case OP_GATHER:
        return hoist_gather(h, op);
    case OP_QCONV:
        return is_hybrid_product(h, op) ? hoist_batched(h, op) : NULL;
    default:
        return fixed_from(h, op, 1) ? hoist_first_operand(h, op, whole_of(h, op_operand(op, 0)))
                                    : NULL;
    }
}

// dot(concat(x, h), w) is dot(x, upper rows of w) + dot(h, lower rows), and the first can leave.
// Returns the first new op, or NULL.
static Op *split_product(Hoisting *h, Op *dot) {
    const Op *concat = op_code(dot) == OP_DOT ? value_op(op_operand(dot, 0), OP_CONCAT) : NULL;
    Value *weights = concat ? op_operand(dot, 1) : NULL;
    if (!concat || !fixed_from(h, dot, 1) || value_rank(weights) != 2 ||
        !dtype_is_float(value_dtype(weights)) || op_bool(dot, "transpose_x", false) ||
        op_int(concat, "axis", 0) != value_rank(op_operand(dot, 0)) - 1) {
        return NULL;
    }
    Values parts = op_operands(concat, 0);
    bool starts_ready = is_ready(h, parts.at[0]);
    size_t cut = 1;
    while (cut < parts.count && is_ready(h, parts.at[cut]) == starts_ready) {
        cut++;
    }
    bool is_static = true;
    int64_t upper_rows = 0;
    for (size_t i = 0; i < cut; i++) {
        is_static &= size_is_known(value_size(parts.at[i], -1));
        upper_rows += is_static ? value_size(parts.at[i], -1) : 0;
    }
    if (cut == parts.count || !is_static) {
        return NULL;
    }
    Builder *outer = &h->outer;
    bool transposed = op_bool(dot, "transpose_y", false);
    Value *split = build_size(outer, upper_rows);
    Value *halves[] = {
        build_slice_axis(outer, weights, transposed, build_size(outer, 0), split),
        build_slice_axis(outer, weights, transposed, split,
                         build_sub(outer, build_dim(outer, weights, transposed), split))};
    Value *biases[] = {op_operand(dot, 2), build_zero(outer, value_dtype(weights))};
    Values inputs[] = {{parts.at, cut}, {parts.at + cut, parts.count - cut}};
    Op *previous = dot->previous;
    Builder b = builder_before(dot);
    for (int i = 0; i < 2; i++) {
        halves[i] = build_dot(&b, build_concat(&b, inputs[i], -1), halves[i],
                              biases[i == starts_ready], false, transposed);
    }
    op_replace(dot, VALUES(build_add(&b, halves[0], halves[1])));
    return previous ? previous->next : b.block->first;
}

// A part of a row is a view, so the body takes it for nothing, and reads memory in order.
static bool is_view_of_row(const Hoisting *h, const Op *op) {
    return (op_code(op) == OP_SLICE || op_code(op) == OP_RESHAPE) && whole_of(h, op_operand(op, 0));
}

static void pass_rows_in(Hoisting *h) {
    FOR_EACH_OP_REVERSED (op, op_body(h->scan, 0)) {
        for (int i = 0; i < op->result_count && !is_view_of_row(h, op); i++) {
            Value *row = op_result(op, i);
            if (row->uses && whole_of(h, row)) {
                value_replace(row, scan_add_sequence(h->scan, whole_of(h, row)));
            }
        }
        if (op_is_dead(op)) {
            op_erase(op);
        }
    }
}

// An output that no longer needs the loop, as in a `map_fn`, is simply the hoisted value.
static void bypass_outputs(Hoisting *h) {
    for (int i = scan_carried_count(h->scan); i < h->scan->result_count; i++) {
        Value *whole = whole_of(h, op_operand(scan_yield(h->scan), i));
        if (whole) {
            value_replace(op_result(h->scan, i), whole);
        }
    }
}

// Checks on rows are made on all at once, unless a fault must leave earlier trips' writes behind.
static void hoist_checks(Hoisting *h) {
    if (op_effects(h->scan) & OP_WRITES_STATE) {
        return;
    }
    FOR_EACH_OP (op, op_body(h->scan, 0)) {
        if (op_code(op) == OP_ASSERT && whole_of(h, op_operand(op, 0)) && fixed_from(h, op, 1)) {
            op_set_operand(op, 0, whole_of(h, op_operand(op, 0)));
            op_insert(op, h->scan->block, h->scan);
        }
    }
}

static Status hoist_scan(Op *scan, void *scratch) {
    if (op_is_loop(scan)) {
        hoist_invariants(scan);
        update_in_place(op_body(scan, scan->region_count - 1));
    }
    // Without sequences nothing bounds the count, and so the memory for all trips.
    if (op_code(scan) != OP_SCAN || scan->operand_count == scan_carried_count(scan) + 1) {
        return OK;
    }
    Hoisting h = {scan, builder_before(scan), {.arena = scratch}, scratch};
    Value *count = scan_count(scan);
    value_map_set(&h.wholes, scan_index(scan), build_iota(&h.outer, DT_I64, count));
    for (int i = scan_carried_count(scan); i < scan->operand_count - 1; i++) {
        h.free_axes = (int)int_max(h.free_axes, free_axis_count(scan_argument(scan, i)));
        if (value_rank(op_operand(scan, i)) < MAX_RANK) {
            value_map_set(
                &h.wholes, scan_argument(scan, i),
                build_slice_axis(&h.outer, op_operand(scan, i), 0, build_size(&h.outer, 0), count));
        }
    }
    for (Op *op = op_body(scan, 0)->first; op;) {
        Value *whole = hoist_op(&h, op);
        if (whole) {
            value_map_set(&h.wholes, op_result(op, 0), whole);
        }
        Op *again = whole ? NULL : split_product(&h, op);
        op = again ? again : op->next;
    }
    hoist_checks(&h);
    bypass_outputs(&h);
    pass_rows_in(&h);
    hoist_invariants(scan);
    return OK;
}

static Status hoist_rows(PassContext *context, Op *function) {
    if (function_has_regions(function)) {
        TRY(op_walk(function, hoist_scan, context->scratch));
        prune_regions(context->scratch, function);
    }
    return OK;
}

const Pass hoist_rows_pass = {"hoist-rows", "do a scan's independent work for all trips at once",
                              .on_function = hoist_rows};
