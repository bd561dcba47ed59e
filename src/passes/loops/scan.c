// Reading and extending scans.
#include "base/checked.h"
#include "ops/variants/variant.h"
#include "passes/loops/loops.h"

enum { MAX_AFFINE_DEPTH = 12 };

Value *scan_add_sequence(Op *scan, Value *whole) {
    op_add_operands(scan, VALUES(scan_count(scan)));
    op_set_operand(scan, scan->operand_count - 2, whole);
    return block_add_argument(op_body(scan, 0), type_of_row(scan->module->arena, whole->type));
}

Value *scan_add_output(Op **scan, Value *row) {
    op_add_operands(scan_yield(*scan), VALUES(row));
    *scan = op_with_more_results(*scan, row->type, 1);
    status_unwind_if(op_refresh(*scan));
    return op_result(*scan, (*scan)->result_count - 1);
}

void scan_stop_carrying(Op *scan, int index) {
    op_set_operand(scan_yield(scan), index, scan_argument(scan, index));
}

static bool is_known(const Value *size, int64_t *number) {
    Ints ints;
    bool known = value_known_ints(size, &ints) && ints.count == 1;
    *number = known ? ints.at[0] : 0;
    return known;
}

static bool match(Builder *b, const Op *scan, Value *value, Affine *affine, int depth);

// select(v < 0, anything, v), as indexing from the end builds it, where v is never negative.
static bool match_wrapped(Builder *b, const Op *scan, const Op *select, Affine *affine, int depth) {
    const Op *test = op_operand(select, 0)->op;
    Value *index = op_operand(select, 2);
    int64_t bound;
    int64_t offset;
    return test && op_scalar(test) == SCALAR_LESS && op_operand(test, 0) == index &&
           is_known(op_operand(test, 1), &bound) && match(b, scan, index, affine, depth) &&
           is_known(affine->offset, &offset) && offset >= bound && affine->step >= 0;
}

static bool match_binary(Builder *b, const Op *scan, const Op *op, Affine *affine, int depth) {
    Affine x;
    Affine y;
    if (!match(b, scan, op_operand(op, 0), &x, depth) ||
        !match(b, scan, op_operand(op, 1), &y, depth)) {
        return false;
    }
    affine->offset = build_binary(b, op_scalar(op), x.offset, y.offset);
    if (op_scalar(op) == SCALAR_MUL) {
        int64_t factor;
        return (x.step == 0 || y.step == 0) && is_known(x.step ? y.offset : x.offset, &factor) &&
               CHECKED_MUL(x.step + y.step, factor, &affine->step);
    }
    return op_scalar(op) == SCALAR_ADD ? CHECKED_ADD(x.step, y.step, &affine->step)
                                       : !__builtin_sub_overflow(x.step, y.step, &affine->step);
}

static bool match(Builder *b, const Op *scan, Value *value, Affine *affine, int depth) {
    DType dtype = value_dtype(value);
    if ((dtype != DT_I32 && dtype != DT_I64) || shape_count(value_shape(value)) != 1) {
        return false;
    }
    if (value == scan_index(scan)) {
        *affine = (Affine){build_size(b, 0), 1};
        return true;
    }
    int64_t number;
    if (is_known(value, &number)) {
        *affine = (Affine){build_size(b, number), 0};
        return true;
    }
    if (value_is_outside(value, scan)) {
        *affine = (Affine){build_element(b, value, 0), 0};
        return true;
    }
    const Op *op = value->op;
    if (!op || depth++ == MAX_AFFINE_DEPTH) {
        return false;
    }
    switch (op_code(op) == OP_RESHAPE ? SCALAR_CAST : op_scalar(op)) {
    case SCALAR_CAST:
        return match(b, scan, op_operand(op, 0), affine, depth);
    case SCALAR_SELECT:
        return match_wrapped(b, scan, op, affine, depth);
    case SCALAR_ADD:
    case SCALAR_SUB:
    case SCALAR_MUL:
        return match_binary(b, scan, op, affine, depth);
    default:
        return false;
    }
}

bool scan_affine(Builder *outer, const Op *scan, Value *value, Affine *affine) {
    return match(outer, scan, value, affine, 0);
}

Value *build_lowest(Builder *outer, const Op *scan, Affine affine) {
    Value *one = build_size(outer, 1);
    Value *count = scan_count(scan);
    Value *lowest = affine.step > 0 ? affine.offset
                                    : build_sub(outer, build_add(outer, affine.offset, one), count);
    return build_mul(outer, lowest, build_min(outer, count, one));
}
