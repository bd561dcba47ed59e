// The guards and results of transposes.rules.
#include "passes/simplify/transposes.h"

static Ints permutation_of(const Value *transposed) {
    return op_ints(transposed->op, "permutation");
}

static Value *source_of(const Value *moved) {
    return op_operand(moved->op, 0);
}

static Ints invert(Ints permutation) {
    Ints inverse = {permutation.count};
    for (int i = 0; i < permutation.count; i++) {
        inverse.at[permutation.at[i]] = i;
    }
    return inverse;
}

static Ints compose(Ints first, Ints second) {
    for (int i = 0; i < second.count; i++) {
        second.at[i] = first.at[second.at[i]];
    }
    return second;
}

static bool keeps_order(const Shape *source, Ints permutation) {
    int64_t last = -1;
    for (int i = 0; i < permutation.count; i++) {
        if (source->dims[permutation.at[i]] != 1) {
            if (permutation.at[i] < last) {
                return false;
            }
            last = permutation.at[i];
        }
    }
    return true;
}

Value *compose_transposes(Builder *b, const Value *first, const Value *second) {
    return build_transpose(b, source_of(first),
                           compose(permutation_of(first), permutation_of(second)));
}

bool moves_only_ones(const Value *transposed) {
    return keeps_order(value_shape(source_of(transposed)), permutation_of(transposed));
}

Value *reshape_like_transpose(Builder *b, const Value *transposed) {
    Ints permutation = permutation_of(transposed);
    Dims dims = {permutation.count};
    for (int i = 0; i < dims.rank; i++) {
        dims.at[i] = build_dim(b, source_of(transposed), (int)permutation.at[i]);
    }
    return build_reshape(b, source_of(transposed), dims);
}

// ---- Sinking ----

static Shape with_rank(const Value *value, int rank) {
    Shape shape = {rank};
    for (int axis = 0, added = rank - value_rank(value); axis < rank; axis++) {
        shape.dims[axis] = axis < added ? 1 : value_size(value, axis - added);
    }
    return shape;
}

// Whether transposing an operand by `inverse` moves no data at run time.
static bool is_free_to_undo(const Value *operand, Ints inverse) {
    if (operand->type->quant || value_rank(operand) > inverse.count) {
        return false;
    }
    if (value_op(operand, OP_TRANSPOSE) && value_rank(operand) == inverse.count) {
        return keeps_order(value_shape(source_of(operand)),
                           compose(permutation_of(operand), inverse));
    }
    Shape shape = with_rank(operand, inverse.count);
    return value_constant(operand) || keeps_order(&shape, inverse);
}

static const Value *sinkable_operand(const Value *result) {
    const Op *op = result->op;
    if (op_code(op) == OP_MAP && !op_scalar(op)) {
        return NULL;
    }
    for (int i = 0; i < op->operand_count; i++) {
        const Value *candidate = op_operand(op, i);
        if (value_op(candidate, OP_TRANSPOSE) && value_rank(candidate) == value_rank(result)) {
            Ints inverse = invert(permutation_of(candidate));
            bool is_free = true;
            for (int j = 0; is_free && j < op->operand_count; j++) {
                is_free = is_free_to_undo(op_operand(op, j), inverse);
            }
            return is_free ? candidate : NULL;
        }
    }
    return NULL;
}

bool can_sink_transpose(const Value *result) {
    return sinkable_operand(result) != NULL;
}

static Values undo_operands(Builder *b, const Op *op, Ints permutation) {
    Ints inverse = invert(permutation);
    Value **operands = NEW_ARRAY(b->arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        Value *operand = op_operand(op, i);
        if (value_op(operand, OP_TRANSPOSE) && value_rank(operand) == inverse.count) {
            operand =
                build_transpose(b, source_of(operand), compose(permutation_of(operand), inverse));
        } else if (value_rank(operand) > 0) {
            while (value_rank(operand) < inverse.count) {
                operand = build_expand(b, operand, 0);
            }
            operand = build_transpose(b, operand, inverse);
        }
        operands[i] = operand;
    }
    return (Values){operands, op->operand_count};
}

Value *sink_through_map(Builder *b, const Value *map) {
    const Value *transposed = sinkable_operand(map);
    Value *moved = rule_rebuild(b, map, undo_operands(b, map->op, permutation_of(transposed)));
    return rule_rebuild(b, transposed, VALUES(moved));
}

Value *sink_through_concat(Builder *b, const Value *joined) {
    const Value *transposed = sinkable_operand(joined);
    Ints permutation = permutation_of(transposed);
    int axis = (int)permutation.at[op_int(joined->op, "axis", 0)];
    Value *moved = build_concat(b, undo_operands(b, joined->op, permutation), axis);
    return rule_rebuild(b, transposed, VALUES(moved));
}

Value *sink_through_reduce(Builder *b, const Value *reduced) {
    const Value *transposed = source_of(reduced);
    Ints permutation = permutation_of(transposed);
    Axes axes = 0;
    for (int i = 0; i < permutation.count; i++) {
        axes |= (op_axes(reduced->op) >> i & 1) << permutation.at[i];
    }
    Value *moved = build_reduce(b, op_reduction(reduced->op), source_of(transposed), axes, true);
    return rule_rebuild(b, transposed, VALUES(moved));
}

Value *sink_through_pad(Builder *b, const Value *padded) {
    const Value *transposed = source_of(padded);
    Ints permutation = permutation_of(transposed);
    int rank = permutation.count;
    Value *operands[2 + 2 * MAX_RANK] = {source_of(transposed), op_operand(padded->op, 1)};
    for (int i = 0; i < rank; i++) {
        operands[2 + permutation.at[i]] = op_operand(padded->op, 2 + i);
        operands[2 + rank + permutation.at[i]] = op_operand(padded->op, 2 + rank + i);
    }
    Value *moved = rule_rebuild(b, padded, (Values){operands, 2 + 2 * (size_t)rank});
    return rule_rebuild(b, transposed, VALUES(moved));
}

Value *sink_through_slice(Builder *b, const Value *sliced) {
    const Value *transposed = source_of(sliced);
    Ints permutation = permutation_of(transposed);
    Ints known;
    if (!value_known_ints(op_operand(sliced->op, 1), &known)) {
        return NULL;
    }
    Ints old_steps = op_ints(sliced->op, "steps");
    Ints steps = {old_steps.count};
    Dims starts = {permutation.count};
    Dims sizes = {permutation.count};
    for (int i = 0; i < permutation.count; i++) {
        starts.at[permutation.at[i]] = build_size(b, known.at[i]);
        sizes.at[permutation.at[i]] = op_operand(sliced->op, 2 + i);
        steps.at[permutation.at[i]] = old_steps.at[i];
    }
    Value *moved = build_slice(b, source_of(transposed), starts, sizes, steps);
    return rule_rebuild(b, transposed, VALUES(moved));
}

// ---- Dots ----

bool last_axis_becomes_rows(const Value *transposed) {
    Ints permutation = permutation_of(transposed);
    return permutation.at[permutation.count - 2] == permutation.count - 1;
}

bool rows_become_last_axis(const Value *transposed) {
    Ints permutation = permutation_of(transposed);
    return permutation.at[permutation.count - 1] == permutation.count - 2;
}

static Ints swap_of_last_two(int rank) {
    Ints swap = {rank};
    for (int i = 0; i < rank; i++) {
        swap.at[i] = i < rank - 2 ? i : 2 * rank - 3 - i;
    }
    return swap;
}

Value *absorb_transpose(Builder *b, const Value *dot, int operand) {
    const Op *op = dot->op;
    Value *factors[] = {op_operand(op, 0), op_operand(op, 1)};
    bool flags[] = {op_bool(op, "transpose_x", false), op_bool(op, "transpose_y", false)};
    Ints permutation = permutation_of(factors[operand]);
    factors[operand] = build_transpose(b, source_of(factors[operand]),
                                       compose(permutation, swap_of_last_two(permutation.count)));
    flags[operand] = !flags[operand];
    return build_dot(b, factors[0], factors[1], op_operand(op, 2), flags[0], flags[1]);
}

Value *swap_factors(Builder *b, const Value *transposed_dot) {
    const Op *op = source_of(transposed_dot)->op;
    Ints permutation = permutation_of(transposed_dot);
    b->location = op->location;
    Value *swapped =
        build_dot(b, op_operand(op, 1), op_operand(op, 0), op_operand(op, 2),
                  !op_bool(op, "transpose_y", false), !op_bool(op, "transpose_x", false));
    return build_transpose(b, swapped, compose(swap_of_last_two(permutation.count), permutation));
}
