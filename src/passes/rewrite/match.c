// Matching patterns, by backtracking over choices and the operands of commutative ops.
#include "passes/rewrite/rule.h"

#include "passes/fuse/epilogues.h"

#include <math.h>

// How far a written constant such as 0.166667 may be from the number that it stands for.
static const double FLOAT_TOLERANCE = 3e-6;
static const double DOUBLE_TOLERANCE = 1e-14;

static const RuleSet *const rule_sets[] = {
#define RULES(set) &set,
#include "rule_sets.def"
#undef RULES
};

const RuleSet *rule_set_at(size_t index) {
    return index < COUNT_OF(rule_sets) ? rule_sets[index] : NULL;
}

bool fits_within(const Shape *small, const Shape *large) {
    bool fits = small->rank != RANK_UNKNOWN && small->rank <= large->rank;
    for (int axis = 0; fits && axis < small->rank; axis++) {
        Size size = small->dims[axis];
        fits = size == 1 || size_same(size, large->dims[axis + large->rank - small->rank]);
    }
    return fits;
}

Value *rule_rebuild(Builder *b, const Value *like, Values first_operands) {
    const Op *op = like->op;
    Value **operands = NEW_ARRAY(b->arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        operands[i] = (size_t)i < first_operands.count ? first_operands.at[i] : op_operand(op, i);
    }
    Builder named = *b;
    named.location = op->location;
    return build_like(&named, op, (Values){operands, op->operand_count}).at[like->index];
}

typedef struct Matcher {
    const Rule *rule;
    Op *root;
    Value *bound[MAX_RULE_VARIABLES];
    Value *result;
} Matcher;

// What is left to match: the operands of `op` from `index` on, then what `next` holds.
typedef struct Goal {
    const Pattern *pattern;
    const Op *op;
    int index;
    bool is_swapped;
    const struct Goal *next;
} Goal;

static Status build_result(void *context) {
    Matcher *m = context;
    Builder b = builder_before(m->root);
    m->result = m->rule->rewrite(&b, m->bound);
    return OK;
}

static bool finish(Matcher *m) {
    const Op *before = m->root->previous;
    m->result = NULL;
    // A graph may be ill-formed in a branch that never runs; it is then left as it is.
    Status status = status_protect(build_result, m);
    rn_code code = rn_status_code(status);
    if (status && code != RN_INVALID_ARGUMENT && code != RN_UNSUPPORTED) {
        status_unwind(status);
    }
    rn_status_free(status);
    const Value *root = m->bound[0];
    if (m->result && m->result != root && value_dtype(m->result) == value_dtype(root) &&
        value_rank(m->result) == value_rank(root) &&
        shape_compatible(value_shape(m->result), value_shape(root)) &&
        quant_equal(m->result->type->quant, root->type->quant)) {
        return true;
    }
    while (m->root->previous != before) {
        op_erase(m->root->previous);
    }
    return false;
}

static bool matches_number(const Pattern *pattern, const Value *value, const Op *user) {
    double number = 0;
    if (value->type->quant || !value_is_splat(value, &number)) {
        return false;
    }
    double tolerance = value_dtype(value) == DT_F64 ? DOUBLE_TOLERANCE : FLOAT_TOLERANCE;
    if (!(fabs(number - pattern->number) <= pattern->is_rounded * tolerance * fabs(number)) ||
        isinf(number)) {
        return false;
    }
    bool fits = value_rank(value) == 0 || !user || op_code(user) != OP_MAP;
    for (int i = 0; !fits && i < user->operand_count; i++) {
        const Value *other = op_operand(user, i);
        fits = other != value && fits_within(value_shape(value), value_shape(other));
    }
    return fits;
}

static bool is_commutative(ScalarOp op, DType dtype) {
    return (op == SCALAR_ADD && dtype != DT_STRING) || op == SCALAR_MUL || op == SCALAR_MIN ||
           op == SCALAR_MAX || op == SCALAR_AND || op == SCALAR_OR || op == SCALAR_XOR ||
           op == SCALAR_EQUAL || op == SCALAR_NOT_EQUAL;
}

static bool match(Matcher *m, const Pattern *pattern, Value *value, const Op *user,
                  const Goal *rest);

static bool pursue(Matcher *m, const Goal *goal) {
    while (goal && goal->index == goal->pattern->part_count) {
        goal = goal->next;
    }
    if (!goal) {
        return finish(m);
    }
    Goal rest = *goal;
    rest.index++;
    Value *operand = op_operand(goal->op, goal->index ^ goal->is_swapped);
    return match(m, goal->pattern->parts[goal->index], operand, goal->op, &rest);
}

static bool match_op(Matcher *m, const Pattern *pattern, const Value *value, const Goal *rest) {
    const Op *op = value_op(value, pattern->code);
    if (!op || op->operand_count < pattern->part_count ||
        (!pattern->is_open && op->operand_count > pattern->part_count) ||
        (pattern->scalar && op_scalar(op) != pattern->scalar) || op_has_epilogue(op)) {
        return false;
    }
    return pursue(m, &(Goal){pattern, op, 0, false, rest}) ||
           (is_commutative(pattern->scalar, value_dtype(value)) &&
            op_operand(op, 0) != op_operand(op, 1) &&
            pursue(m, &(Goal){pattern, op, 0, true, rest}));
}

static bool match(Matcher *m, const Pattern *pattern, Value *value, const Op *user,
                  const Goal *rest) {
    switch (pattern->kind) {
    case PATTERN_ANY:
        return pursue(m, rest);
    case PATTERN_NUMBER:
        return matches_number(pattern, value, user) && pursue(m, rest);
    case PATTERN_OP:
        return match_op(m, pattern, value, rest);
    case PATTERN_CHOICE:
        for (int i = 0; i < pattern->part_count; i++) {
            if (match(m, pattern->parts[i], value, user, rest)) {
                return true;
            }
        }
        return false;
    case PATTERN_VARIABLE:
        break;
    }
    Value **slot = &m->bound[pattern->slot];
    if (*slot) {
        return *slot == value && pursue(m, rest);
    }
    *slot = value;
    bool matched =
        pattern->part_count > 0 ? match(m, pattern->parts[0], value, user, rest) : pursue(m, rest);
    *slot = NULL;
    return matched;
}

Value *rule_apply(const Rule *rule, Op *root) {
    if (!rule->any_type && !dtype_is_float(value_dtype(root->results))) {
        return NULL;
    }
    Matcher m = {rule, root, {root->results}};
    return match(&m, rule->pattern, root->results, NULL, NULL) ? m.result : NULL;
}
