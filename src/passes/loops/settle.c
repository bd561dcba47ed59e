// Gives the lists that a scan lengthens or shortens on each trip one length throughout, so that
// they can become buffers. Gradients keep every trip's values in such lists.
#include "lower/variants.h"
#include "passes/loops/loops.h"

// The only op that changes a carried list, if that is in the scan's own block.
static Op *sole_change(const Op *scan, int index) {
    const Value *next = op_operand(scan_yield(scan), index);
    Op *change = next->op;
    bool is_direct = change && change->block == op_body(scan, 0) && change->operand_count > 1 &&
                     op_operand(change, 0) == scan_argument(scan, index) && value_has_one_use(next);
    return is_direct ? change : NULL;
}

// Reserves room for all trips, and sets each element in its place.
static void settle_growth(Op *scan, int index, Op *change) {
    Builder outer = builder_before(scan);
    Builder inner = builder_before(change);
    Value *initial = op_operand(scan, index);
    Value *length = build_list_length(&outer, initial);
    Value *count = scan_count(scan);
    Value *item = op_operand(change, change->operand_count - 1);
    if (op_code(change) == OP_LIST_PUSH && list_type_of(initial->type).length == 0 &&
        value_is_outside(item, scan)) {
        value_replace(op_result(scan, index),
                      build_value(&outer, &list_repeat_op, VALUES(item, count), NO_ATTRS));
        scan_stop_carrying(scan, index);
        return;
    }
    Value *place;
    if (op_code(change) == OP_LIST_PUSH) {
        place = build_add(&inner, length, scan_index(scan));
        length = build_add(&outer, length, count);
    } else {
        Affine affine;
        place = op_operand(change, 1);
        if (!scan_affine(&outer, scan, place, &affine) || affine.step != 1) {
            return;
        }
        length =
            build_max(&outer, length, build_add(&outer, build_lowest(&outer, scan, affine), count));
    }
    op_set_operand(scan, index, build_list_resize(&outer, initial, length));
    op_replace(change, VALUES(build_list_set(&inner, op_operand(change, 0), place, item,
                                             (ListWrite){.add = op_bool(change, "add", false)})));
}

static bool is_last_index(const Value *value, const Value *list) {
    Ints one;
    const Op *sub = value->op && op_scalar(value->op) == SCALAR_SUB ? value->op : NULL;
    const Op *length = sub ? value_op(op_operand(sub, 0), OP_LIST_LENGTH) : NULL;
    return length && op_operand(length, 0) == list && value_known_ints(op_operand(sub, 1), &one) &&
           one.at[0] == 1;
}

// Reads the initial list from its end, and shortens it once, afterwards.
static void settle_popping(Op *scan, int index, Op *change) {
    Value *list = scan_argument(scan, index);
    if (!is_last_index(op_operand(change, 1), list)) {
        return;
    }
    FOR_EACH_USE (use, list) {
        OpCode code = op_code(use->op);
        bool reads_last = code == OP_LIST_GET && is_last_index(op_operand(use->op, 1), list);
        if (use->op != change && !reads_last && code != OP_LIST_LENGTH && code != OP_LIST_SHAPE) {
            return;
        }
    }
    Builder outer = builder_before(scan);
    Value *initial = op_operand(scan, index);
    Value *length = build_list_length(&outer, initial);
    FOR_EACH_USE (use, list) {
        if (op_code(use->op) == OP_LIST_LENGTH) {
            Builder inner = builder_before(use->op);
            op_replace(use->op, VALUES(build_sub(&inner, length, scan_index(scan))));
        }
    }
    value_replace(list, initial);
    scan_stop_carrying(scan, index);
    Builder after = builder_after(scan);
    value_replace(op_result(scan, index),
                  build_list_resize(&after, initial, build_sub(&after, length, scan_count(scan))));
}

void settle_lists(Op *scan) {
    for (int i = 0; i < scan_carried_count(scan) && !op_bool(scan, "reverse", false); i++) {
        Op *change = sole_change(scan, i);
        OpCode code = change ? op_code(change) : OP_OTHER;
        bool grows =
            code == OP_LIST_PUSH || (code == OP_LIST_SET && op_bool(change, "grow", false));
        if (grows && value_has_one_use(scan_argument(scan, i))) {
            settle_growth(scan, i, change);
        } else if (code == OP_LIST_RESIZE) {
            settle_popping(scan, i, change);
        }
    }
}
