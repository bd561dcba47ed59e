// Helpers of the tidy passes.
#include "passes/tidy/tidy.h"

bool function_is_entry(const Op *function) {
    return op_attr(function, ENTRY_KEY) || op_attr(function, ENTRY_INITIALIZER);
}

bool module_has_entries(const Module *module) {
    FOR_EACH_OP (op, module_body(module)) {
        if (op_code(op) == OP_FUNC && function_is_entry(op)) {
            return true;
        }
    }
    return false;
}

typedef struct Call {
    TidyStep *step;
    PassContext *context;
    Op *function;
    void *data;
} Call;

static Status call_step(void *context) {
    const Call *call = context;
    return call->step(call->context, call->function, call->data);
}

Status tidy_functions(PassContext *context, bool entries_only, TidyStep *step, void *data) {
    bool has_entries = module_has_entries(context->module);
    FOR_EACH_OP (op, module_body(context->module)) {
        if (op_code(op) != OP_FUNC || !op->region_count || !op->regions[0].first ||
            op_attr(op, ENTRY_FAULT) || (entries_only && has_entries && !function_is_entry(op))) {
            continue;
        }
        Status status = status_protect(call_step, &(Call){step, context, op, data});
        TRY(has_entries && !op_attr(op, ENTRY_INITIALIZER) ? entry_keep_fault(op, status) : status);
    }
    return OK;
}

unsigned op_traits(const Op *op) {
    const char *name = op->name->text;
    const OpTraits *traits = strncmp(name, "tf.", 3) == 0 ? op_traits_find(name + 3) : NULL;
    return traits ? traits->flags : 0;
}

Op *tidy_insert(Block *block, Op *before, OpSpec spec, Values like) {
    Module *module = block->region->op->module;
    const Type **types = NEW_ARRAY(module->arena, const Type *, like.count);
    for (size_t i = 0; i < like.count; i++) {
        types[i] = like.at[i]->type;
    }
    spec.result_types = types;
    spec.result_count = (int)like.count;
    Op *op = op_create(module, &spec);
    op_insert(op, block, before);
    return op;
}

void tidy_yield(Block *block, Location location, Values values) {
    OpName *name = block->region->op->module->coded[OP_TF_YIELD];
    tidy_insert(block, NULL, (OpSpec){name, location, values}, NO_VALUES);
}

Op *region_terminator(const Op *op, int region) {
    const Block *block = op_body(op, region);
    if (block->next || !block->last) {
        status_unwind(
            fail(RN_UNSUPPORTED, "%s must have one block, which is not empty", op_label(op)));
    }
    return block->last;
}
