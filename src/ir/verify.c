// The structural verifier.
#include "ir/verify.h"

#include "ir/entry.h"

#define EXPECT(condition, ...) REQUIRE(condition, RN_INVALID_MODEL, __VA_ARGS__)

typedef struct Verifier {
    Status (*check)(Op *op);
    Arena *scratch;
    Op *root;
    const Op *current;
    // A value that may be used has this in its mark. Each function has its own.
    void *visible;
    const Table *symbols; // of the nearest module, or NULL
    int nesting;
} Verifier;

static Status verify_op(Verifier *v, Op *op);

static void mark_results(Op *op, void *mark) {
    for (int i = 0; i < op->result_count; i++) {
        op->results[i].mark = mark;
    }
}

static void mark_block(Block *block, void *arguments, void *results) {
    for (size_t i = 0; i < block->arguments.count; i++) {
        block->arguments.at[i]->mark = arguments;
    }
    for (Op *op = block->first; op; op = op->next) {
        mark_results(op, results);
    }
}

static Status verify_uses(const Value *value) {
    EXPECT(value->type, "has a value without a type");
    for (const Use *use = value->uses; use; use = use->next) {
        EXPECT(use->value == value && *use->link == use, "has a value whose uses are mislinked");
    }
    return OK;
}

static Status verify_block(Verifier *v, Block *block) {
    for (size_t i = 0; i < block->arguments.count; i++) {
        const Value *argument = block->arguments.at[i];
        EXPECT(argument->block == block && argument->index == (int)i, "has a mislinked argument");
        TRY(verify_uses(argument));
    }
    mark_block(block, v->visible, NULL);
    for (Op *op = block->first; op; op = op->next) {
        v->current = op;
        EXPECT(op->block == block && (op->next ? op->next->previous : block->last) == op,
               "is mislinked in its block");
        TRY(verify_op(v, op));
        mark_results(op, v->visible);
    }
    return OK;
}

// Between the blocks of a region, which only parsed text has, dominance is not checked.
static Status verify_region(Verifier *v, Region *region) {
    for (Block *block = region->first ? region->first->next : NULL; block; block = block->next) {
        mark_block(block, v->visible, v->visible);
    }
    Status status = OK;
    for (Block *block = region->first; block && !status; block = block->next) {
        status = block->region == region ? verify_block(v, block)
                                         : fail(RN_INVALID_MODEL, "has a mislinked block");
    }
    for (Block *block = region->first; block; block = block->next) {
        mark_block(block, NULL, NULL);
    }
    return status;
}

// NULL where the op has none.
static const Type *function_type(const Op *function) {
    const Attr *attr = op_attr(function, "function_type");
    return attr && attr->kind == ATTR_TYPE && attr->type->kind == TYPE_FUNCTION ? attr->type : NULL;
}

static Status verify_type(const char *what, int index, const Value *value, const Type *wanted) {
    EXPECT(value->type == wanted || type_compatible(value->type, wanted),
           "has %s %d of type %s, but the function has %s", what, index,
           describe_type(value->type).text, describe_type(wanted).text);
    return OK;
}

static Status verify_function(const Op *op) {
    const Attr *name = op_attr(op, "sym_name");
    const Type *type = function_type(op);
    EXPECT(name && name->kind == ATTR_STRING && type, "needs a sym_name and a function_type");
    EXPECT(op->region_count == 1, "needs one region");
    const Block *body = op->regions->first;
    if (!body || op_attr(op, ENTRY_FAULT)) {
        return OK;
    }
    EXPECT((int)body->arguments.count == type->input_count,
           "has %zu arguments, but its type has %d", body->arguments.count, type->input_count);
    for (int i = 0; i < type->input_count; i++) {
        TRY(verify_type("argument", i, body->arguments.at[i], type->parts[i]));
    }
    for (; body; body = body->next) {
        EXPECT(body->last, "has a block without a terminator");
    }
    return OK;
}

static Status verify_return(const Op *op) {
    const Op *function = op_parent(op);
    EXPECT(!op->next, "must end its block");
    EXPECT(op_code(function) == OP_FUNC, "must be directly inside a function");
    if (op_attr(function, ENTRY_FAULT)) {
        return OK;
    }
    const Type *type = function_type(function);
    int count = type->part_count - type->input_count;
    EXPECT(op->operand_count == count, "has %d operands, but the function has %d results",
           op->operand_count, count);
    for (int i = 0; i < count; i++) {
        TRY(verify_type("operand", i, op_operand(op, i), type->parts[type->input_count + i]));
    }
    return OK;
}

static Status verify_call(const Verifier *v, const Op *op) {
    const Attr *name = op_attr(op, "callee");
    EXPECT(name && name->kind == ATTR_SYMBOL, "needs a callee");
    const Op *callee =
        v->symbols ? table_get(v->symbols, name->string) : module_find(op->module, name->string);
    const Type *type = callee ? function_type(callee) : NULL;
    EXPECT(type, "calls @%s, which is not a function", name->string.data);
    EXPECT(op->operand_count == type->input_count &&
               op->result_count == type->part_count - type->input_count,
           "has %d operands and %d results, but @%s has %d and %d", op->operand_count,
           op->result_count, name->string.data, type->input_count,
           type->part_count - type->input_count);
    for (int i = 0; i < op->operand_count; i++) {
        TRY(verify_type("operand", i, op_operand(op, i), type->parts[i]));
    }
    for (int i = 0; i < op->result_count; i++) {
        TRY(verify_type("result", i, &op->results[i], type->parts[type->input_count + i]));
    }
    return OK;
}

static Status collect_symbols(Verifier *v, const Op *module, Table *symbols) {
    EXPECT(module->region_count == 1 && module->regions->first && !module->regions->first->next,
           "needs one region of one block");
    for (const Op *op = module->regions->first->first; op; op = op->next) {
        const Attr *name = op_attr(op, "sym_name");
        if (name && name->kind == ATTR_STRING) {
            TableEntry *entry = table_entry(symbols, name->string);
            if (entry->value) {
                v->current = op;
                return fail(RN_INVALID_MODEL, "defines @%s a second time", name->string.data);
            }
            entry->value = (void *)op;
        }
    }
    return OK;
}

static Status verify_regions(Verifier *v, Op *op) {
    EXPECT(v->nesting <= MAX_NESTING, "nests deeper than the limit of %d", MAX_NESTING);
    Verifier outer = *v;
    Table symbols = {.arena = v->scratch};
    if (op_code(op) == OP_MODULE) {
        TRY(collect_symbols(v, op, &symbols));
        v->symbols = &symbols;
    }
    if (op_code(op) == OP_MODULE || op_code(op) == OP_FUNC) {
        v->visible = &op->region_count;
    }
    v->nesting++;
    for (int i = 0; i < op->region_count; i++) {
        EXPECT(op->regions[i].op == op, "has a mislinked region");
        TRY(verify_region(v, &op->regions[i]));
        v->current = op;
    }
    *v = outer;
    return OK;
}

static Status verify_op(Verifier *v, Op *op) {
    v->current = op;
    for (int i = 0; i < op->operand_count; i++) {
        const Use *use = &op->operands[i];
        EXPECT(use->value && use->op == op, "lacks operand %d", i);
        EXPECT(use->value->mark == v->visible, "uses operand %d where it is not defined", i);
    }
    for (int i = 0; i < op->result_count; i++) {
        TRY(verify_uses(&op->results[i]));
    }
    EXPECT(op->successor_count == 0 || !op->next, "must end its block");
    switch (op_code(op)) {
    case OP_FUNC:
        TRY(verify_function(op));
        break;
    case OP_RETURN:
        TRY(verify_return(op));
        break;
    case OP_CALL:
        TRY(verify_call(v, op));
        break;
    case OP_YIELD:
        EXPECT(!op->next, "must end its block");
        break;
    default:
        break;
    }
    if (op->region_count > 0 || op_code(op) == OP_MODULE) {
        TRY(verify_regions(v, op));
    }
    return v->check ? v->check(op) : OK;
}

static Status verify_root(void *context) {
    Verifier *v = context;
    return verify_op(v, v->root);
}

static Status find_fault(Op *root, Status (*check)(Op *op), const Op **culprit) {
    Verifier v = {check, arena_create(root->module->arena), root, root, .visible = &v};
    Status status = status_protect(verify_root, &v);
    arena_free(v.scratch);
    *culprit = v.current;
    return status ? status_wrap(status, "'%s'", v.current->name->text) : OK;
}

Status ir_find_fault(Module *module, Status (*check)(Op *op), const Op **culprit) {
    return find_fault(module->root, check, culprit);
}

Status ir_verify_op(Op *op, Status (*check)(Op *op)) {
    const Op *culprit = NULL;
    TRY(find_fault(op, check, &culprit), "node \"%s\"", op_label(culprit));
    return OK;
}
