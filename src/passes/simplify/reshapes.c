// The guards and results of reshapes.rules.
#include "passes/simplify/reshapes.h"

bool has_same_rows(const Value *x, const Value *result) {
    const Value *input = op_operand(result->op, 0);
    return value_rank(x) > 0 && value_rank(input) > 0 &&
           size_same(value_size(x, -1), value_size(input, -1));
}

// For a constant that spans the last axes of `reshaped`: the last axes of `source` that hold the
// same elements. False if it does not span them, or there are no such axes.
static bool find_tail(const Value *constant, const Value *reshaped, const Value *source,
                      Shape *tail) {
    const Shape *shape = value_shape(constant);
    const Shape *from = value_shape(source);
    int64_t count = shape_count(shape);
    int first = 0;
    while (first < shape->rank && shape->dims[first] == 1) {
        first++;
    }
    int rank = value_rank(reshaped);
    if (count <= 0 || shape->rank > rank ||
        shape_product(value_shape(reshaped), rank - (shape->rank - first), rank) != count) {
        return false;
    }
    for (int axis = from->rank; axis >= 0; axis--) {
        if (shape_product(from, axis, from->rank) == count) {
            *tail = (Shape){from->rank - axis};
            memcpy(tail->dims, from->dims + axis, tail->rank * sizeof(Size));
            return true;
        }
    }
    return false;
}

// Whether a map can join the op that gives this value, or something before that.
static bool is_computed(const Value *value) {
    OpCode code = value->op ? op_code(value->op) : OP_OTHER;
    return code == OP_DOT || code == OP_CONV || code == OP_CONV_TRANSPOSE || code == OP_NORM ||
           code == OP_REDUCE || code == OP_MAP;
}

static bool is_only_used_by(const Value *value, const Op *op) {
    const Use *use = value->uses;
    while (use && use->op == op) {
        use = use->next;
    }
    return !use;
}

// Whether all uses are maps of this value and constants, as in a spelled-out activation.
static bool only_feeds_maps(const Value *value) {
    enum { MOST_USES = 4 };
    int count = 0;
    const Use *use = value->uses;
    while (use && op_code(use->op) == OP_MAP && count++ < MOST_USES) {
        use = use->next;
    }
    return !use;
}

static bool can_precede(const Value *map, const Value *reshaped) {
    if (!value_op(reshaped, OP_RESHAPE) || !same_shape(reshaped, map) || reshaped->type->quant) {
        return false;
    }
    const Value *source = op_operand(reshaped->op, 0);
    bool fits =
        is_computed(source) && (is_only_used_by(reshaped, map->op) || only_feeds_maps(reshaped));
    for (int i = 0; fits && i < map->op->operand_count; i++) {
        const Value *operand = op_operand(map->op, i);
        Shape tail;
        if (value_constant(operand)) {
            fits = find_tail(operand, reshaped, source, &tail);
        } else if (value_rank(operand) > 0) {
            // Another tensor is reshaped to suit, which only pays if the map can join a product.
            const Op *other = value_op(operand, OP_RESHAPE);
            bool is_alike = other && same_shape(op_operand(other, 0), source);
            fits = same_shape(operand, map) &&
                   (is_alike || (one_use(source) && one_use(reshaped) &&
                                 !value_op(source, OP_MAP) && !value_op(source, OP_REDUCE)));
        }
    }
    return fits;
}

static const Value *sinkable_operand(const Value *map) {
    for (int i = 0; op_scalar(map->op) && i < map->op->operand_count; i++) {
        if (can_precede(map, op_operand(map->op, i))) {
            return op_operand(map->op, i);
        }
    }
    return NULL;
}

bool can_sink_reshape(const Value *map) {
    return sinkable_operand(map) != NULL;
}

Value *sink_reshape(Builder *b, const Value *map) {
    const Value *reshaped = sinkable_operand(map);
    Value *source = op_operand(reshaped->op, 0);
    Value *operands[3];
    for (int i = 0; i < map->op->operand_count; i++) {
        Value *operand = op_operand(map->op, i);
        Shape tail;
        if (operand == reshaped) {
            operand = source;
        } else if (value_constant(operand) && find_tail(operand, reshaped, source, &tail)) {
            operand = build_reshape(b, operand, build_static_dims(b, tail));
        } else if (value_op(operand, OP_RESHAPE) &&
                   same_shape(op_operand(operand->op, 0), source)) {
            operand = op_operand(operand->op, 0);
        } else if (value_rank(operand) > 0) {
            operand = build_reshape(b, operand, build_dims(b, source));
        }
        operands[i] = operand;
    }
    Value *moved = rule_rebuild(b, map, (Values){operands, map->op->operand_count});
    return rule_rebuild(b, reshaped, VALUES(moved));
}
