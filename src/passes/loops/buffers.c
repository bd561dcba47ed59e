// The `slice-scans` pass: the rows that a scan reads in order become its sequences, and the buffers
// that it fills in order become its outputs.
#include "passes/loops/loops.h"

static bool is_unit_step(Builder *outer, const Op *scan, Value *place, Affine *affine) {
    return scan_affine(outer, scan, place, affine) && (affine->step == 1 || affine->step == -1);
}

// The rows of `x` that the trips reach along an axis, in their order, with that axis first.
static Value *build_rows(Builder *outer, const Op *scan, Value *x, int axis, Affine affine) {
    x = build_slice_axis(outer, x, axis, build_lowest(outer, scan, affine), scan_count(scan));
    x = build_move_axis(outer, x, axis, 0);
    return affine.step < 0 ? build_reverse(outer, x, 1) : x;
}

static void read_gather(Op *scan, Op *gather) {
    Builder outer = builder_before(scan);
    Affine affine;
    Value *place = op_operand(gather, 1);
    if (value_rank(place) == 0 && is_unit_step(&outer, scan, place, &affine)) {
        int axis = (int)op_int(gather, "axis", 0);
        Value *rows = build_rows(&outer, scan, op_operand(gather, 0), axis, affine);
        op_replace(gather, VALUES(scan_add_sequence(scan, rows)));
    }
}

// The one axis on which a block starts at a place that moves by one each trip; else -1.
static int moving_axis(Builder *outer, const Op *scan, Op *op, Value *starts, Dims *fixed,
                       Affine *moving) {
    Builder inner = builder_before(op);
    int found = -1;
    *fixed = build_unpack_dims(&inner, starts);
    for (int axis = 0; axis < fixed->rank; axis++) {
        Affine affine;
        if (!scan_affine(outer, scan, fixed->at[axis], &affine) || affine.step < -1 ||
            affine.step > 1 || (affine.step && found >= 0)) {
            return -1;
        }
        fixed->at[axis] = affine.offset;
        if (affine.step) {
            found = axis;
            *moving = affine;
        }
    }
    return found;
}

static void read_slice(Op *scan, Op *slice) {
    Builder outer = builder_before(scan);
    Dims starts;
    Dims sizes;
    Affine affine;
    const Value *result = op_result(slice, 0);
    int axis = moving_axis(&outer, scan, slice, op_operand(slice, 1), &starts, &affine);
    Ints steps = op_ints(slice, "steps");
    if (axis < 0 || value_size(result, axis) != 1 || (steps.count && steps.at[axis] != 1) ||
        !build_dims_of(&outer, value_shape(result), &sizes)) {
        return;
    }
    Value *x = op_operand(slice, 0);
    starts.at[axis] = build_size(&outer, 0);
    sizes.at[axis] = build_dim(&outer, x, axis);
    x = build_slice(&outer, x, starts, sizes, steps);
    Value *row = scan_add_sequence(scan, build_rows(&outer, scan, x, axis, affine));
    Builder inner = builder_before(slice);
    op_replace(slice, VALUES(build_expand(&inner, row, axis)));
}

// Puts the stacked rows where the trips would have put each.
static Value *build_filled(Builder *b, const Op *scan, Value *buffer, Value *rows, int axis,
                           Dims starts, Affine affine) {
    rows = build_move_axis(b, affine.step < 0 ? build_reverse(b, rows, 1) : rows, 0, axis);
    starts.at[axis] = build_lowest(b, scan, affine);
    Ints start;
    bool is_whole = type_equal(buffer->type, rows->type) &&
                    value_known_ints(starts.at[axis], &start) && start.at[0] == 0;
    return is_whole ? rows : build_update_slice(b, buffer, rows, starts);
}

// The gather of the very row that an update replaces, if the buffer has no other reader.
static bool find_old_row(Builder *outer, const Op *scan, const Op *update, int axis, Affine written,
                         Op **gather) {
    *gather = NULL;
    FOR_EACH_USE (use, op_operand(update, 0)) {
        Affine read;
        Op *op = use->op;
        if (op == update && use_index(use) == 0) {
            continue;
        }
        if (*gather || op_code(op) != OP_GATHER || use_index(use) != 0 ||
            op->block != update->block || op_int(op, "axis", 0) != axis ||
            value_rank(op_operand(op, 1)) != 0 ||
            !scan_affine(outer, scan, op_operand(op, 1), &read) || read.step != written.step ||
            !read.offset->facts || !written.offset->facts ||
            !size_same(read.offset->facts[0], written.offset->facts[0])) {
            return false;
        }
        *gather = op;
    }
    return true;
}

static void write_rows(Op **scan, int index) {
    Builder outer = builder_before(*scan);
    Value *next = op_operand(scan_yield(*scan), index);
    Op *update = value_op(next, OP_UPDATE_SLICE);
    if (!update || op_operand(update, 0) != scan_argument(*scan, index) ||
        !value_has_one_use(next)) {
        return;
    }
    Dims starts;
    Dims sizes;
    Affine affine;
    Op *old_row;
    Value *block = op_operand(update, 1);
    int axis = moving_axis(&outer, *scan, update, op_operand(update, 2), &starts, &affine);
    if (axis < 0 || value_size(block, axis) != 1 ||
        !build_dims_of(&outer, value_shape(block), &sizes) ||
        !find_old_row(&outer, *scan, update, axis, affine, &old_row)) {
        return;
    }
    Value *buffer = op_operand(*scan, index);
    if (old_row) {
        // No earlier trip has written this row.
        op_set_operand(old_row, 0, buffer);
    }
    Builder inner = builder_before(update);
    Value *rows = scan_add_output(scan, build_squeeze(&inner, block, 1U << axis));
    scan_stop_carrying(*scan, index);
    Builder after = builder_after(*scan);
    value_replace(op_result(*scan, index),
                  build_filled(&after, *scan, buffer, rows, axis, starts, affine));
}

static Value *without_reshapes(Value *value) {
    while (value_op(value, OP_RESHAPE)) {
        value = op_operand(value->op, 0);
    }
    return value;
}

// A value that is carried only to be the last result need not be, if another carries the same.
static void share_last_value(Op *scan, int index) {
    const Op *yield = scan_yield(scan);
    Value *last = without_reshapes(op_operand(yield, index));
    if (!type_equal(op_operand(scan, index)->type, op_result(scan, index)->type)) {
        return;
    }
    for (int other = 0; other < scan_carried_count(scan); other++) {
        if (op_operand(yield, other) == last && scan_argument(scan, other)->uses &&
            type_equal(op_operand(scan, other)->type, op_result(scan, other)->type)) {
            Builder b = builder_after(scan);
            Value *initial = op_operand(scan, index);
            Value *ran = build_less(&b, build_size(&b, 0), scan_count(scan));
            Value *value = build_reshape(&b, op_result(scan, other), build_dims(&b, initial));
            value_replace(op_result(scan, index), build_select(&b, ran, value, initial));
            return;
        }
    }
}

static bool follows_from_shapes(Symbols *symbols, Size size, int depth) {
    if (!size_is_symbol(size) || depth == 0) {
        return size_is_known(size);
    }
    SizeFormula formula = size_formula(symbols, size);
    return formula.op == SIZE_ATOM ? size_is_nonnegative(symbols, size)
                                   : follows_from_shapes(symbols, formula.a, depth - 1) &&
                                         follows_from_shapes(symbols, formula.b, depth - 1);
}

// Outputs have a row for each trip, so fixed memory needs a count that shapes give, or that the
// rows of a sequence bound.
static bool can_write_rows(const PassContext *context, const Op *scan) {
    enum { MAX_FORMULA_DEPTH = 12 };
    const Size *count = scan_count(scan)->facts;
    return !context->machine->has_fixed_memory ||
           scan_carried_count(scan) + 1 < scan->operand_count ||
           (count && follows_from_shapes(context->module->symbols, count[0], MAX_FORMULA_DEPTH));
}

static void write_all_rows(const PassContext *context, Op **scan) {
    for (int i = 0; can_write_rows(context, *scan) && i < scan_carried_count(*scan); i++) {
        if (scan_argument(*scan, i)->uses) {
            write_rows(scan, i);
        } else if (dtype_is_plain(value_dtype(op_operand(*scan, i)))) {
            share_last_value(*scan, i);
        }
    }
}

static void read_all_rows(Op *scan) {
    FOR_EACH_OP (op, op_body(scan, 0)) {
        if (op_code(op) == OP_GATHER && value_is_outside(op_operand(op, 0), scan)) {
            read_gather(scan, op);
        } else if (op_code(op) == OP_SLICE && value_is_outside(op_operand(op, 0), scan)) {
            read_slice(scan, op);
        }
    }
}

static Status slice_scan(Op *scan, void *context) {
    if (op_code(scan) == OP_SCAN) {
        hoist_invariants(scan);
        if (!can_write_rows(context, scan)) {
            read_all_rows(scan);
        }
        write_all_rows(context, &scan);
        read_all_rows(scan);
    }
    return OK;
}

static Status slice_scans(PassContext *context, Op *function) {
    if (function_has_regions(function)) {
        prune_regions(context->scratch, function);
        TRY(op_walk(function, slice_scan, context));
        prune_regions(context->scratch, function);
    }
    return OK;
}

const Pass slice_scans_pass = {"slice-scans",
                               "make sequences and outputs of the rows that scans read and write",
                               .on_function = slice_scans};
