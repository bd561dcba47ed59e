// The guards and results of algebra.rules.
#include "passes/simplify/algebra.h"

#include <math.h>

bool is_power_of_two(const Value *value) {
    enum { LARGEST_EXPONENT = 14 };
    double number = 0;
    int exponent = 0;
    return value_is_splat(value, &number) && fabs(frexp(number, &exponent)) == 0.5 &&
           exponent >= -LARGEST_EXPONENT && exponent <= LARGEST_EXPONENT;
}

bool is_below(const Value *low, const Value *high) {
    double least = 0, most = 0;
    return value_is_splat(low, &least) && value_is_splat(high, &most) && least < most;
}

bool cast_is_exact(DType from, DType to) {
    if (from == DT_BOOL) {
        return dtype_is_integer(to) || dtype_is_float(to);
    }
    if (dtype_size(to) <= dtype_size(from)) {
        return false;
    }
    if (dtype_is_float(to)) {
        return dtype_is_float(from) || dtype_is_integer(from);
    }
    return dtype_is_integer(from) && (dtype_is_signed(to) || dtype_is_unsigned(from)) &&
           dtype_is_integer(to);
}

bool same_size(const Value *a, const Value *b) {
    return value_rank(a) == 0 && value_rank(b) == 0 && a->facts && b->facts &&
           size_same(a->facts[0], b->facts[0]);
}

Value *join_concats(Builder *b, const Value *joined) {
    // A long chain is joined in pieces, so that its parts are not listed again at every link.
    enum { MOST_PARTS = 64 };
    const Op *op = joined->op;
    Value *parts[2 * MOST_PARTS];
    int count = 0;
    for (int i = 0; op->operand_count <= MOST_PARTS && i < op->operand_count; i++) {
        Value *part = op_operand(op, i);
        const Op *inner = value_op(part, OP_CONCAT);
        bool is_inlined = inner && one_use(part) && count + inner->operand_count <= MOST_PARTS &&
                          attrs_equal(inner->attrs, op->attrs);
        for (int j = 0; j < (is_inlined ? inner->operand_count : 1); j++) {
            parts[count++] = is_inlined ? op_operand(inner, j) : part;
        }
    }
    return count > op->operand_count ? build_like(b, op, (Values){parts, count}).at[0] : NULL;
}

// Whether the other operands alone give each size that this one does.
static bool is_needless(const Value *map, int operand) {
    const Op *op = map->op;
    const Value *wide = op_operand(op, operand);
    for (int i = 0; value_op(wide, OP_BROADCAST) && i < op->operand_count; i++) {
        const Value *other = op_operand(op, i);
        if (other != wide && fits_within(value_shape(wide), value_shape(other))) {
            return true;
        }
    }
    return false;
}

static int needless_broadcast(const Value *map) {
    for (int i = 0; op_scalar(map->op) && i < map->op->operand_count; i++) {
        if (is_needless(map, i)) {
            return i;
        }
    }
    return -1;
}

bool has_needless_broadcast(const Value *map) {
    return needless_broadcast(map) >= 0;
}

Value *without_broadcasts(Builder *b, const Value *map) {
    Value *operands[3];
    int needless = needless_broadcast(map);
    for (int i = 0; i <= needless; i++) {
        operands[i] = op_operand(map->op, i);
    }
    operands[needless] = op_operand(operands[needless]->op, 0);
    return rule_rebuild(b, map, (Values){operands, needless + 1});
}

Value *repeat_like(Builder *b, Value *scalar, const Value *moved) {
    const Op *op = moved->op;
    Dims dims = {value_rank(moved)};
    for (int axis = 0; axis < dims.rank; axis++) {
        Size size = value_size(moved, axis);
        if (size_is_known(size)) {
            dims.at[axis] = build_size(b, size);
        } else if (op_code(op) == OP_TRANSPOSE) {
            dims.at[axis] =
                build_dim(b, op_operand(op, 0), (int)op_ints(op, "permutation").at[axis]);
        } else {
            dims.at[axis] = op_operand(op, op->operand_count - dims.rank + axis);
            if (!dims.at[axis]->facts || !size_same(dims.at[axis]->facts[0], size)) {
                return NULL;
            }
        }
    }
    return build_broadcast(b, scalar, dims);
}
