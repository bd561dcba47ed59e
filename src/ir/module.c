// Modules, their interned op names, and their functions.
#include "ir/ir.h"

static const char *const coded_names[OP_CODE_COUNT] = {
#define OP(code, name) [OP_##code] = name,
#include "ir/opcodes/all.def"
#undef OP
};

Module *module_create(Arena *arena) {
    Module *module = NEW(arena, Module);
    module->arena = arena;
    module->symbols = symbols_create(arena);
    module->names.arena = module->functions.arena = module->folds.arena = arena;
    for (int code = OP_OTHER + 1; code < OP_CODE_COUNT; code++) {
        module->coded[code] = module_name(module, string_from(coded_names[code]));
        module->coded[code]->code = (OpCode)code;
    }
    module->root = op_create(module, &(OpSpec){module->coded[OP_MODULE], .region_count = 1});
    region_add_block(&module->root->regions[0]);
    return module;
}

OpName *module_name(Module *module, String text) {
    TableEntry *entry = table_entry(&module->names, text);
    if (!entry->value) {
        OpName *name = NEW(module->arena, OpName);
        name->text = entry->key.data;
        entry->value = name;
    }
    return entry->value;
}

Block *module_body(const Module *module) {
    return op_body(module->root, 0);
}

static bool defines(const Op *op, const Block *body, String name) {
    const Attr *symbol = op && op->block == body ? op_attr(op, "sym_name") : NULL;
    return symbol && symbol->kind == ATTR_STRING && string_equal(symbol->string, name);
}

// op_insert() and op_set_attr() keep the index; an entry may be out of date, but is never missing.
Op *module_find(Module *module, String name) {
    Op *op = table_get(&module->functions, name);
    Block *body = module_body(module);
    if (!op || defines(op, body, name)) {
        return op;
    }
    for (op = body->first; op && !defines(op, body, name);) {
        op = op->next;
    }
    table_set(&module->functions, name, op);
    return op;
}

Op *function_create(Module *module, String name) {
    Op *function =
        op_create(module, &(OpSpec){module->coded[OP_FUNC],
                                    .attrs = ATTRS({"sym_name", attr_string(module->arena, name)}),
                                    .region_count = 1});
    region_add_block(&function->regions[0]);
    op_insert(function, module_body(module), NULL);
    return function;
}

Op *function_copy(const Op *function) {
    Arena *scratch = arena_create(function->module->arena);
    Op *copy = op_clone(function, &(ValueMap){.arena = scratch});
    arena_free(scratch);
    return copy;
}

void function_update_type(Op *function) {
    Arena *arena = function->module->arena;
    const Block *body = op_body(function, 0);
    int inputs = (int)body->arguments.count;
    int results = body->last && op_code(body->last) == OP_RETURN ? body->last->operand_count : 0;
    const Type **types = NEW_ARRAY(arena, const Type *, inputs + results);
    for (int i = 0; i < inputs + results; i++) {
        types[i] =
            i < inputs ? body->arguments.at[i]->type : op_operand(body->last, i - inputs)->type;
    }
    const Type *type = type_function(arena, types, inputs, types + inputs, results);
    op_set_attr(function, "function_type", attr_type(arena, type));
}
