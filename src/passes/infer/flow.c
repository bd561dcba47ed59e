// Inferring through regions and calls. A block's arguments only ever widen, so this ends.
#include "ops/variants/variant.h"
#include "passes/infer/inference.h"

typedef struct Callee {
    Values arguments, results; // twins
    bool is_active;
} Callee;

static void infer_block(Inferrer *in, Block *block);

static Values twins_of(Inferrer *in, Values values) {
    Value **twins = NEW_ARRAY(in->scratch, Value *, values.count);
    for (size_t i = 0; i < values.count; i++) {
        twins[i] = table_get(&in->twin_of, KEY_OF(values.at[i]));
        twins[i] = twins[i] ? twins[i] : infer_opaque(in, values.at[i]->type);
    }
    return (Values){twins, values.count};
}

// Twins that stand for either list's. Sets `*changed` where they are wider than `known`.
static Values join_twins(Inferrer *in, Values known, Values more, bool *changed) {
    Arena *arena = in->module->arena;
    Value **joined = NEW_ARRAY(in->scratch, Value *, known.count);
    for (size_t i = 0; i < known.count; i++) {
        Value *twin = joined[i] = known.at[i];
        if (i >= more.count || twin == more.at[i]) {
            continue;
        }
        const Type *plain = type_without_symbols(arena, twin->type);
        const Type *both = type_widen(arena, plain, type_without_symbols(arena, more.at[i]->type));
        // A twin that is marked as a join is known by nothing but its type.
        if (both && (both != plain || twin->mark != in)) {
            joined[i] = infer_opaque(in, both);
            joined[i]->mark = in;
            *changed = true;
        }
    }
    return (Values){joined, known.count};
}

static void unite_all(Inferrer *in, Values x, Values y) {
    for (size_t i = 0; i < x.count && i < y.count; i++) {
        infer_unite(in, x.at[i], y.at[i]);
    }
}

// Returns the twins of what the block's last op passes on.
static Values enter(Inferrer *in, Block *block, Values arguments) {
    for (size_t i = 0; i < block->arguments.count; i++) {
        infer_set(in, block->arguments.at[i], i < arguments.count ? arguments.at[i] : NULL);
    }
    infer_block(in, block);
    for (Block *other = block->next; other; other = other->next) {
        for (size_t i = 0; i < other->arguments.count; i++) {
            infer_set(in, other->arguments.at[i], NULL);
        }
        infer_block(in, other);
    }
    return block->last && !block->next ? twins_of(in, op_operands(block->last, 0)) : NO_VALUES;
}

// A function is visited again only when a caller widens its arguments.
static Values enter_function(Inferrer *in, Block *body, Values arguments) {
    Callee *callee = table_get(&in->callees, KEY_OF(body));
    bool changed = !callee;
    if (callee) {
        callee->arguments = join_twins(in, callee->arguments, arguments, &changed);
    } else {
        callee = NEW(in->scratch, Callee);
        callee->arguments = arguments;
        table_set(&in->callees, KEY_OF(body), callee);
    }
    if (callee->is_active || in->depth >= MAX_NESTING) {
        callee->arguments = NO_VALUES; // recursion: nothing is known
        callee->results = NO_VALUES;
        return NO_VALUES;
    }
    for (size_t visited = SIZE_MAX; changed && visited != callee->arguments.count;) {
        visited = callee->arguments.count;
        callee->is_active = true;
        in->depth++;
        callee->results = enter(in, body, callee->arguments);
        in->depth--;
        callee->is_active = false;
    }
    return callee->results;
}

static Block *body_named(Inferrer *in, const Attr *symbol) {
    const Op *function =
        symbol && symbol->kind == ATTR_SYMBOL ? module_find(in->module, symbol->string) : NULL;
    return function && function->region_count ? function->regions[0].first : NULL;
}

// Enters a region or a callee whose arguments come from `passed`, and results go to `given`.
static Values visit(Inferrer *in, Block *block, Values twins, Values passed, Values given) {
    if (!block) {
        return NO_VALUES;
    }
    unite_all(in, passed, VALUES_OF(block->arguments));
    unite_all(in, given, block->last ? op_operands(block->last, 0) : NO_VALUES);
    return op_code(block->region->op) == OP_FUNC ? enter_function(in, block, twins)
                                                 : enter(in, block, twins);
}

static Values infer_loop(Inferrer *in, Op *op, Block *test, Block *body) {
    Values operands = op_operands(op, 0);
    Values carried = twins_of(in, operands);
    const Callee *earlier = table_get(&in->callees, KEY_OF(op));
    bool changed = true;
    if (earlier) {
        carried = join_twins(in, earlier->results, carried, &changed);
    }
    unite_all(in, operands, op_results(op));
    while (changed) {
        changed = false;
        visit(in, test, carried, operands, NO_VALUES);
        Values next = visit(in, body, carried, operands, op_results(op));
        if (next.count != carried.count) {
            visit(in, test, NO_VALUES, operands, NO_VALUES);
            visit(in, body, NO_VALUES, operands, NO_VALUES);
            return NO_VALUES;
        }
        carried = join_twins(in, carried, next, &changed);
    }
    Callee *memory = NEW(in->scratch, Callee);
    memory->results = carried;
    table_set(&in->callees, KEY_OF(op), memory);
    return carried;
}

static Values infer_branches(Inferrer *in, Op *op) {
    const Attr *named = op_attr(op, "branches");
    bool is_if = OP_IS(op, "tf.If");
    size_t count = is_if                                ? 2
                   : named && named->kind == ATTR_ARRAY ? named->array.count
                                                        : (size_t)op->region_count;
    Values operands = op_operands(op, op->operand_count > 0);
    Values results = NO_VALUES;
    bool changed;
    for (size_t i = 0; i < count; i++) {
        Block *branch = is_if ? body_named(in, op_attr(op, i ? "else_branch" : "then_branch"))
                        : named && named->kind == ATTR_ARRAY ? body_named(in, named->array.at[i])
                                                             : op->regions[i].first;
        Values yielded = visit(in, branch, twins_of(in, operands), operands, op_results(op));
        results = i == 0 || yielded.count < results.count
                      ? yielded
                      : join_twins(in, results, yielded, &changed);
    }
    return results;
}

static bool is_call(const Op *op) {
    return op_code(op) == OP_CALL ||
           OP_IS(op, "tf.PartitionedCall", "tf.StatefulPartitionedCall", "tf.LegacyCall");
}

bool op_is_understood_call(const Op *op) {
    return is_call(op) || OP_IS(op, "tf.While", "tf.If", "tf.Case");
}

static Values infer_structure(Inferrer *in, Op *op) {
    Values operands = op_operands(op, 0);
    if (is_call(op)) {
        Block *body = body_named(in, op_attr(op, op_code(op) == OP_CALL ? "callee" : "f"));
        return visit(in, body, twins_of(in, operands), operands, op_results(op));
    }
    if (OP_IS(op, "tf.While")) {
        return infer_loop(in, op, body_named(in, op_attr(op, "cond")),
                          body_named(in, op_attr(op, "body")));
    }
    if (OP_IS(op, "tf.WhileRegion", "rn.while") && op->region_count == 2) {
        return infer_loop(in, op, op->regions[0].first, op->regions[1].first);
    }
    if (OP_IS(op, "tf.If", "tf.Case", "tf.IfRegion", "tf.CaseRegion", "rn.case")) {
        return infer_branches(in, op);
    }
    Values results = NO_VALUES;
    bool runs_in_place = OP_IS(op, "tf_executor.graph", "tf_executor.island", "tf_device.launch",
                               "tf_device.cluster");
    for (int i = 0; i < op->region_count; i++) {
        results = visit(in, op->regions[i].first, NO_VALUES, NO_VALUES,
                        runs_in_place ? op_results(op) : NO_VALUES);
    }
    return runs_in_place ? results : NO_VALUES;
}

static void infer_block(Inferrer *in, Block *block) {
    FOR_EACH_OP (op, block) {
        if (!op->region_count && !op_is_understood_call(op)) {
            if (op->next || op->result_count) {
                infer_plain_op(in, op);
            }
            continue;
        }
        Values results = infer_structure(in, op);
        for (int i = 0; i < op->result_count; i++) {
            infer_set(in, op_result(op, i), (size_t)i < results.count ? results.at[i] : NULL);
        }
    }
}

void infer_function(Inferrer *in, Op *function) {
    Block *body = function->regions[0].first;
    if (body) {
        Value **declared = NEW_ARRAY(in->scratch, Value *, body->arguments.count);
        for (size_t i = 0; i < body->arguments.count; i++) {
            declared[i] = infer_opaque(in, body->arguments.at[i]->type);
        }
        enter_function(in, body, (Values){declared, body->arguments.count});
    }
}
