// The `lower` pass: builds each op of a function again from core ops, in order.
#include "ir/named.h"
#include "lower/lowering.h"
#include "passes/dead.h"
#include "passes/lower/lowerer.h"

// A loop's body is lowered two or three times, so this allows lists in loops nested six deep.
enum { BUDGET_PER_OP = 128, BUDGET_BASE = 100000 };

ControlKind control_kind(const Op *op) {
    if (op->region_count == 0) {
        return CONTROL_NONE;
    }
    static const struct {
        const char *name;
        ControlKind kind;
    } kinds[] = {{"tf.IfRegion", CONTROL_IF}, {"tf.CaseRegion", CONTROL_CASE},
                 {"rn.case", CONTROL_CASE},   {"tf.WhileRegion", CONTROL_WHILE},
                 {"rn.while", CONTROL_WHILE}, {"rn.scan", CONTROL_SCAN}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (op_is_named(op, kinds[i].name)) {
            return kinds[i].kind;
        }
    }
    return CONTROL_NONE;
}

const char *op_source_name(const Op *op) {
    const char *name = op->name->text;
    return strncmp(name, "tf.", 3) == 0 ? name + 3 : name;
}

const Value *skip_identities(const Value *value) {
    while (value_op(value, OP_TF_IDENTITY)) {
        value = op_operand(value->op, 0);
    }
    return value;
}

const Type *type_with_symbols(Module *module, const Type *type) {
    Shape shape = type->shape;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] == SIZE_UNKNOWN) {
            shape.dims[axis] = size_new_dimension(module->symbols);
        }
    }
    return shape_equal(&shape, &type->shape) ? type : type_with_shape(module->arena, type, shape);
}

Values lowered_operands(Lowerer *lowerer, const Op *op) {
    Value **values = NEW_ARRAY(lowerer->scratch, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        values[i] = value_map_get(&lowerer->values, op_operand(op, i));
    }
    return (Values){values, (size_t)op->operand_count};
}

typedef struct Walk {
    Lowerer *lowerer;
    Builder *b;
    Op *op;
    Values lent; // the op's own operands, while its lowering sees the lowered ones
} Walk;

static void rebind_operands(Op *op, Values values) {
    for (size_t i = 0; i < values.count; i++) {
        op_set_operand(op, (int)i, values.at[i]);
    }
}

// A copy of an op that has no lowering, whose results have the types that it declares.
static Values keep_unknown(Builder *b, const Op *op, Values operands) {
    const Type **types = NEW_ARRAY(b->arena, const Type *, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        const Value *result = op_result(op, i);
        bool is_usable = result->type->kind == TYPE_TENSOR && value_dtype(result) != DT_OPAQUE &&
                         value_rank(result) != RANK_UNKNOWN;
        if (result->uses && !is_usable) {
            build_fail(b, RN_UNSUPPORTED, "its output %d is not a tensor of known rank", i);
        }
        types[i] = is_usable ? type_with_symbols(b->module, result->type) : result->type;
    }
    Op *copy = op_create(
        b->module, &(OpSpec){op->name, op->location, operands, types, op->result_count, op->attrs});
    op_insert(copy, b->block, b->before);
    return op_results(copy);
}

static void lower_plain(Walk *walk) {
    Op *op = walk->op;
    Values operands = lowered_operands(walk->lowerer, op);
    Values results;
    if (op_def(op)) {
        results = build_like(walk->b, op, operands);
    } else if (walk->lowerer->keeps_unknown_ops && !op->region_count && !op_can_be_lowered(op)) {
        results = keep_unknown(walk->b, op, operands);
    } else {
        walk->lent = op_operands(op, 0);
        rebind_operands(op, operands);
        results = lowering_apply(walk->b, op);
        rebind_operands(op, walk->lent);
        walk->lent = NO_VALUES;
    }
    for (int i = 0; i < op->result_count; i++) {
        Value *result = (size_t)i < results.count ? results.at[i] : NULL;
        if (result) {
            value_map_set(&walk->lowerer->values, op_result(op, i), result);
        } else if (op_result(op, i)->uses) {
            build_fail(walk->b, RN_UNSUPPORTED, "its output %d is not supported", i);
        }
    }
}

static Status walk_ops(void *context) {
    Walk *walk = context;
    for (; walk->op->next; walk->op = walk->op->next) {
        Op *op = walk->op;
        REQUIRE(walk->lowerer->budget-- > 0, RN_EXHAUSTED, "loops are nested too deeply");
        walk->b->location = op->location;
        switch (control_kind(op)) {
        case CONTROL_IF:
        case CONTROL_CASE:
            lower_branches(walk->lowerer, walk->b, op);
            break;
        case CONTROL_WHILE:
            lower_while(walk->lowerer, walk->b, op);
            break;
        case CONTROL_SCAN:
            lower_scan(walk->lowerer, walk->b, op);
            break;
        case CONTROL_NONE:
            lower_plain(walk);
        }
    }
    return OK;
}

Status lower_ops(Lowerer *lowerer, Builder *b, Op *first) {
    REQUIRE(first, RN_INVALID_MODEL, "a region is empty");
    Builder inner = *b;
    Walk walk = {lowerer, &inner, first};
    Status status = status_protect(walk_ops, &walk);
    if (!status) {
        return OK;
    }
    const Op *op = walk.op;
    rebind_operands(walk.op, walk.lent);
    return op->location.name
               ? status_wrap(status, "%s (node \"%s\")", op_source_name(op), op->location.name)
               : status_wrap(status, "%s", op_source_name(op));
}

static Status add_budget(Op *op, void *context) {
    (void)op;
    ((Lowerer *)context)->budget += BUDGET_PER_OP;
    return OK;
}

static Status type_arguments(void *context) {
    Builder *b = context;
    for (size_t i = 0; i < b->block->arguments.count; i++) {
        Value *argument = b->block->arguments.at[i];
        if (value_rank(argument) == RANK_UNKNOWN && argument->uses) {
            build_needs_shapes(b, "the rank of input %zu is not known", i);
        }
        argument->type = type_with_symbols(b->module, argument->type);
    }
    return OK;
}

Status lower_function(PassContext *context, Op *function) {
    if (op_attr(function, ENTRY_FAULT) || !function->regions[0].first) {
        return OK;
    }
    Block *body = op_body(function, 0);
    REQUIRE(body->last && op_code(body->last) == OP_RETURN && !body->next, RN_UNSUPPORTED,
            "a function must be one block that ends with a return");
    Arena *scratch = context->scratch;
    Lowerer lowerer = {
        scratch, {.arena = scratch}, {.arena = scratch}, BUDGET_BASE, context->keeps_unknown_ops};
    TRY(thread_arrays(scratch, function));
    TRY(op_walk(function, add_budget, &lowerer));

    Op *first = body->first;
    Builder b = builder_before(first);
    Status status = status_protect(type_arguments, &b);
    if (!status) {
        status = lower_ops(&lowerer, &b, first);
    }
    // Unsupported ops count only if lowering fails: they may lie in a branch that is never taken.
    Status unsupported = status ? unsupported_report(scratch, function) : OK;
    if (unsupported) {
        rn_status_free(status);
        return unsupported;
    }
    TRY(status);

    Op *end = body->last;
    op_set_operands(end, lowered_operands(&lowerer, end));
    while (first != end && first->block) {
        op_erase(end->previous);
    }
    remove_dead_ops(body);
    function_update_type(function);
    return OK;
}

const Pass lower_pass = {"lower", "build every op from core ops, and infer all types",
                         .on_function = lower_function};
