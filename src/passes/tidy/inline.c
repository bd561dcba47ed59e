// The `inline` pass: puts the bodies of functions in place of calls, and into the regions of loops
// and conditionals. Functions that are then unused go.
#include "formats/tensorflow/import.h"
#include "ir/entry.h"
#include "ir/symbols.h"
#include "passes/tidy/tidy.h"

typedef struct Inliner {
    Module *module;
    Arena *scratch;
    size_t op_count;
    int64_t generator_count;
    bool has_entries;
    Table mentions;                // how many symbols name each function
    int depth;                     // of calls and regions together
    const Op *active[MAX_NESTING]; // the functions that are being expanded
} Inliner;

static Status expand_range(Inliner *in, const Op *function, Op *first, const Op *end);

static Status find_callee(Inliner *in, const Op *op, const Attr *symbol, const Op **callee) {
    REQUIRE(symbol && symbol->kind == ATTR_SYMBOL, RN_INVALID_MODEL,
            "node \"%s\" names no function", op_label(op));
    const char *name = symbol->string.data;
    *callee = module_find(in->module, symbol->string);
    REQUIRE(*callee && op_code(*callee) == OP_FUNC && (*callee)->regions[0].first, RN_INVALID_MODEL,
            "node \"%s\" calls \"%s\", which the model does not define", op_label(op), name);
    TRY(entry_fault(*callee), "in function \"%s\"", name);
    for (int i = 0; i < in->depth; i++) {
        REQUIRE(in->active[i] != *callee, RN_UNSUPPORTED,
                "function \"%s\" is recursive, which is not supported", name);
    }
    return OK;
}

static Status count_op(Op *op, void *context) {
    (void)op;
    Inliner *in = context;
    REQUIRE(++in->op_count <= MAX_MODEL_OPS, RN_EXHAUSTED,
            "the model has over %d ops once its functions are inlined", MAX_MODEL_OPS);
    return OK;
}

static void count_mention(const Attr *symbol, void *inliner) {
    TableEntry *entry = table_entry(&((Inliner *)inliner)->mentions, symbol->string);
    entry->value = (void *)((uintptr_t)entry->value + 1);
}

// Takes one mention of the function away, and tells whether nothing needs the function after that.
static bool is_last_use(Inliner *in, const Op *callee, const Attr *symbol) {
    TableEntry *entry = table_entry(&in->mentions, symbol->string);
    entry->value = (void *)((uintptr_t)entry->value - 1);
    return !entry->value && in->has_entries && !function_is_entry(callee);
}

static void move_ops(Op *callee, Values arguments, Op *anchor) {
    Block *body = op_body(callee, 0);
    for (size_t i = 0; i < arguments.count; i++) {
        value_replace(body->arguments.at[i], arguments.at[i]);
    }
    while (body->first != body->last) {
        op_insert(body->first, anchor->block, anchor);
    }
    op_set_operands(anchor, op_operands(body->last, 0));
    FOR_EACH_OP (op, body) {
        op_erase(op);
    }
    callee->regions[0].first = callee->regions[0].last = NULL; // until unused functions go
}

static void copy_ops(Inliner *in, const Op *callee, Values arguments, Op *anchor) {
    const Block *body = op_body(callee, 0);
    const Op *end = body->last;
    Arena *arena = arena_create(in->scratch);
    ValueMap map = {.arena = arena};
    for (size_t i = 0; i < arguments.count; i++) {
        value_map_set(&map, body->arguments.at[i], arguments.at[i]);
    }
    symbols_inside((Op *)callee, count_mention, in);
    for (const Op *inner = body->first; inner != end; inner = inner->next) {
        op_insert(op_clone(inner, &map), anchor->block, anchor);
    }
    Value **results = NEW_ARRAY(arena, Value *, end->operand_count);
    for (int i = 0; i < end->operand_count; i++) {
        results[i] = value_map_get(&map, op_operand(end, i));
    }
    op_set_operands(anchor, (Values){results, (size_t)end->operand_count});
    arena_free(arena);
}

// Puts a function's body before `anchor`, whose operands become what the function returns.
static Status insert_body(Inliner *in, const Op *op, const Attr *symbol, Values arguments,
                          Op *anchor) {
    const Op *callee = NULL;
    TRY(find_callee(in, op, symbol, &callee));
    const Block *body = region_terminator(callee, 0)->block;
    REQUIRE(body->arguments.count == arguments.count, RN_INVALID_MODEL,
            "node \"%s\" passes %zu arguments to a function that takes %zu", op_label(op),
            arguments.count, body->arguments.count);
    Op *previous = anchor->previous;
    TRY(op_walk((Op *)callee, count_op, in));
    if (is_last_use(in, callee, symbol)) {
        move_ops((Op *)callee, arguments, anchor);
    } else {
        copy_ops(in, callee, arguments, anchor);
    }
    return expand_range(in, callee, previous ? previous->next : anchor->block->first, anchor);
}

static Status check_results(const Op *op, const Op *anchor, int count) {
    REQUIRE(anchor->operand_count == count, RN_INVALID_MODEL,
            "node \"%s\" expects %d results from a function that gives %d", op_label(op), count,
            anchor->operand_count);
    return OK;
}

static Status expand_call(Inliner *in, Op *call) {
    const Attr *symbol = op_attr(call, op_code(call) == OP_CALL ? "callee" : "f");
    TRY(insert_body(in, call, symbol, op_operands(call, 0), call));
    TRY(check_results(call, call, call->result_count));
    op_replace(call, op_operands(call, 0));
    return OK;
}

static Status expand_control(Inliner *in, Op *op, OpCode code, const Attr *const *symbols,
                             size_t count) {
    bool is_loop = code == OP_TF_WHILE_REGION;
    OpSpec spec = {in->module->coded[code], op->location,
                   is_loop ? op_operands(op, 0) : VALUES(op_operand(op, 0)),
                   .attrs = ATTRS({"is_stateless", attr_bool(false)}), .region_count = (int)count};
    Op *made = tidy_insert(op->block, op, spec, op_results(op));
    for (size_t i = 0; i < count; i++) {
        Block *block = region_add_block(&made->regions[i]);
        for (int j = 0; is_loop && j < op->operand_count; j++) {
            block_add_argument(block, op_result(op, j)->type);
        }
        tidy_yield(block, op->location, NO_VALUES);
        TRY(insert_body(in, op, symbols[i],
                        is_loop ? VALUES_OF(block->arguments) : op_operands(op, 1), block->last));
        TRY(check_results(op, block->last, is_loop && i == 0 ? 1 : op->result_count));
    }
    op_replace(op, op_results(made));
    return OK;
}

// Names repeat from function to function, but in TensorFlow each copy of a seeded op starts its
// own stream. A number from an earlier run of the pass is given again, so that none repeats.
static void number_generator(Inliner *in, Op *op) {
    bool is_seeded =
        (op_traits(op) & TRAIT_STATEFUL) && (op_int(op, "seed", 0) || op_int(op, "seed2", 0));
    if (is_seeded && (in->depth > 1 || op_attr(op, "rn.generator"))) {
        op_set_attr(op, "rn.generator", attr_int(in->module->arena, ++in->generator_count));
    }
}

static Status expand_op(Inliner *in, Op *op) {
    switch (op_code(op)) {
    case OP_CALL:
    case OP_TF_PARTITIONED_CALL:
    case OP_TF_STATEFUL_PARTITIONED_CALL:
    case OP_TF_LEGACY_CALL:
    case OP_TF_BATCH_FUNCTION:
        return expand_call(in, op);
    case OP_TF_WHILE:
    case OP_TF_STATELESS_WHILE:
        return expand_control(in, op, OP_TF_WHILE_REGION,
                              (const Attr *[]){op_attr(op, "cond"), op_attr(op, "body")}, 2);
    case OP_TF_IF:
    case OP_TF_STATELESS_IF:
        return expand_control(
            in, op, OP_TF_IF_REGION,
            (const Attr *[]){op_attr(op, "then_branch"), op_attr(op, "else_branch")}, 2);
    case OP_TF_CASE:
    case OP_TF_STATELESS_CASE: {
        const Attr *branches = op_require_attr(op, "branches", ATTR_ARRAY);
        return expand_control(in, op, OP_TF_CASE_REGION, branches->array.at, branches->array.count);
    }
    default:
        if (op_attr(op, "seed") || op_attr(op, "seed2")) {
            number_generator(in, op);
        }
        for (int i = 0; i < op->region_count; i++) {
            for (Block *block = op->regions[i].first; block; block = block->next) {
                TRY(expand_range(in, NULL, block->first, NULL));
            }
        }
        return OK;
    }
}

static Status expand_range(Inliner *in, const Op *function, Op *first, const Op *end) {
    REQUIRE(in->depth < MAX_NESTING - 2, RN_UNSUPPORTED,
            "calls and regions are nested over %d deep", MAX_NESTING - 2);
    in->active[in->depth++] = function;
    for (Op *op = first, *next; op != end; op = next) {
        next = op->next;
        TRY(expand_op(in, op));
    }
    in->depth--;
    return OK;
}

static Status inline_function(PassContext *context, Op *function, void *inliner) {
    (void)context;
    Inliner *in = inliner;
    in->depth = 0;
    for (Block *block = function->regions[0].first; block; block = block->next) {
        TRY(expand_range(in, function, block->first, NULL));
    }
    return OK;
}

typedef struct Users {
    Module *module;
    Arena *arena;
    ARRAY(Op *) kept; // each has itself as its mark
} Users;

static void keep(Users *users, Op *function) {
    if (function && op_code(function) == OP_FUNC && !function->mark) {
        function->mark = function;
        ARRAY_PUSH(users->arena, users->kept, function);
    }
}

static void keep_named(const Attr *symbol, void *context) {
    Users *users = context;
    keep(users, module_find(users->module, symbol->string));
}

static Status remove_unused_functions(PassContext *context) {
    Users users = {context->module, context->scratch};
    bool has_entries = module_has_entries(context->module);
    FOR_EACH_OP (op, module_body(context->module)) {
        op->mark = NULL;
        if (has_entries ? function_is_entry(op)
                        : !string_is(op_string(op, "sym_visibility", ""), "private")) {
            keep(&users, op);
        }
    }
    for (size_t i = 0; i < users.kept.count; i++) {
        symbols_inside(users.kept.at[i], keep_named, &users);
    }
    FOR_EACH_OP (op, module_body(context->module)) {
        if (op_code(op) == OP_FUNC && !op->mark) {
            op_erase(op);
        }
    }
    return OK;
}

static Status inline_calls(PassContext *context) {
    Inliner in = {context->module, context->scratch,
                  .has_entries = module_has_entries(context->module),
                  .mentions = {.arena = context->scratch}};
    symbols_inside(context->module->root, count_mention, &in);
    TRY(tidy_functions(context, true, inline_function, &in));
    return remove_unused_functions(context);
}

const Pass inline_pass = {"inline", "inline calls, and turn While, If and Case into regions",
                          inline_calls};
