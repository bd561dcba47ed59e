// Writing the types that were found into the module, and the `infer-shapes` pass itself.
#include "ir/symbols.h"
#include "ops/variants/variant.h"
#include "passes/infer/inference.h"
#include "passes/pass.h"

static const Type *refined(Arena *arena, const Type *declared, const Type *found) {
    if (declared->kind != TYPE_TENSOR || !found || found->dtype != declared->dtype) {
        return declared;
    }
    Type type = *declared;
    if (!shape_refine(&type.shape, &found->shape)) {
        return declared;
    }
    const Type *element = list_type_of(found).element;
    const Type *part = element                                                 ? element
                       : found->dtype == DT_RESOURCE && found->part_count == 1 ? found->parts[0]
                                                                               : NULL;
    if (part && declared->part_count <= 1) {
        const Type **parts = NEW(arena, const Type *);
        const Type *unknown = type_tensor(arena, part->dtype, UNKNOWN_SHAPE);
        *parts = refined(arena, declared->part_count ? declared->parts[0] : unknown, part);
        type.parts = parts;
        type.part_count = 1;
    }
    return type_equal(&type, declared) ? declared : type_copy(arena, &type);
}

static bool takes_any_type(const Op *op) {
    const char *name = op->name->text;
    return op_code(op) == OP_RETURN || op_code(op) == OP_CALL || strncmp(name, "tf", 2) == 0 ||
           strncmp(name, "rn.", 3) == 0 || OP_IS(op, "tensor.cast");
}

static void cast_operand(Op *op, int index, const Type *type) {
    Value *value = op_operand(op, index);
    if (!type_equal(value->type, type)) {
        Op *cast = op_create(op->module, &(OpSpec){module_name(op->module, string_from("tf.Cast")),
                                                   op->location, VALUES(value), &type, 1,
                                                   ATTRS({"Truncate", attr_bool(false)})});
        op_insert(cast, op->block, op);
        op_set_operand(op, index, op_result(cast, 0));
    }
}

static void apply_to_value(Inferrer *in, Value *value) {
    Arena *arena = in->module->arena;
    Finding *finding = finding_of(in, value);
    const Finding *root = finding_root(finding);
    const Type *found = finding->type;
    if (found && root->type && value_dtype(value) == DT_VARIANT) {
        found = type_with_shape(arena, root->escapes ? value->type : root->type, found->shape);
    }
    FOR_EACH_USE (use, value) {
        if (OP_IS(use->op, "tf_executor.NextIteration.Sink")) {
            return;
        }
    }
    const Type *declared = value->type;
    value->type = refined(arena, declared, found);
    FOR_EACH_USE (use, value) {
        if (!takes_any_type(use->op)) {
            cast_operand(use->op, use_index(use), declared);
        }
    }
}

static Status apply_to_op(Op *op, void *in) {
    bool is_fixed = !takes_any_type(op) || op_code(op) == OP_CALL;
    for (int i = 0; !is_fixed && i < op->result_count; i++) {
        apply_to_value(in, op_result(op, i));
    }
    for (int region = 0; region < op->region_count; region++) {
        Block *block = op->regions[region].first;
        for (size_t i = 0; block && i < block->arguments.count; i++) {
            apply_to_value(in, block->arguments.at[i]);
        }
    }
    return OK;
}

// The one return of a function; NULL where it has several, or none.
static Op *only_return(const Op *function) {
    Op *found = NULL;
    for (Block *block = function->regions[0].first; block; block = block->next) {
        if (block->last && op_code(block->last) == OP_RETURN) {
            if (found) {
                return NULL;
            }
            found = block->last;
        }
    }
    return found;
}

static void retype_function(Op *function) {
    Arena *arena = function->module->arena;
    const Type *old = op_require_attr(function, "function_type", ATTR_TYPE)->type;
    const Block *body = function->regions[0].first;
    const Op *end = only_return(function);
    if (!body || (int)body->arguments.count != old->input_count) {
        return;
    }
    const Type **parts = NEW_ARRAY(arena, const Type *, old->part_count);
    for (int i = 0; i < old->part_count; i++) {
        int result = i - old->input_count;
        parts[i] = result < 0 ? body->arguments.at[i]->type
                   : end      ? op_operand(end, result)->type
                              : old->parts[i];
    }
    const Type *type = type_function(arena, parts, old->input_count, parts + old->input_count,
                                     old->part_count - old->input_count);
    op_set_attr(function, "function_type", attr_type(arena, type));
}

// Where types must be equal, a cast makes up for one side having become more exact.
static Status reconcile(Op *op, void *context) {
    Module *module = context;
    const Op *parent = op_parent(op);
    const Op *callee = op_code(op) == OP_CALL
                           ? module_find(module, op_require_attr(op, "callee", ATTR_SYMBOL)->string)
                       : op_code(op) == OP_RETURN ? parent
                                                  : NULL;
    const Attr *signature = callee ? op_attr(callee, "function_type") : NULL;
    if (signature && signature->kind == ATTR_TYPE) {
        const Type *type = signature->type;
        int first = op_code(op) == OP_RETURN ? type->input_count : 0;
        for (int i = 0; i < op->operand_count && first + i < type->part_count; i++) {
            cast_operand(op, i, type->parts[first + i]);
        }
    } else if (OP_IS(op, "tf_executor.yield", "tf_device.return") &&
               !OP_IS(parent, "tf_device.replicate")) {
        for (int i = 0; i < op->operand_count && i < parent->result_count; i++) {
            cast_operand(op, i, op_result(parent, i)->type);
        }
    }
    return OK;
}

static Status retype_call(Op *op, void *context) {
    Inferrer *in = context;
    const Op *callee =
        op_code(op) == OP_CALL
            ? module_find(in->module, op_require_attr(op, "callee", ATTR_SYMBOL)->string)
            : NULL;
    const Op *end = callee && op_code(callee) == OP_FUNC ? only_return(callee) : NULL;
    for (int i = 0; end && i < op->result_count && i < end->operand_count; i++) {
        finding_of(in, op_result(op, i))->type = finding_of(in, op_operand(end, i))->type;
        apply_to_value(in, op_result(op, i));
    }
    return OK;
}

void infer_apply(Inferrer *in) {
    for (size_t i = 0; i < in->findings.entries.count; i++) {
        Finding *finding = in->findings.entries.at[i].value;
        Finding *root = finding_root(finding);
        root->escapes |= finding->escapes;
        if (finding->type && root->type) {
            const Type *own = type_with_shape(in->module->arena, finding->type, root->type->shape);
            root->type = type_widen(in->module->arena, root->type, own);
        }
    }
    Op *root = in->module->root;
    status_unwind_if(op_walk(root, retype_call, in));
    status_unwind_if(op_walk(root, apply_to_op, in));
    FOR_EACH_OP (op, module_body(in->module)) {
        if (op_code(op) == OP_FUNC) {
            retype_function(op);
        }
    }
    status_unwind_if(op_walk(root, reconcile, in->module));
}

// ---- The pass ----

typedef struct Callers {
    Table understood, other; // by the callee's name
} Callers;

static void note_symbol(const Attr *symbol, void *table) {
    table_set(table, symbol->string, symbol);
}

static Status note_callees(Op *op, void *context) {
    Callers *callers = context;
    symbols_among(op->attrs, note_symbol,
                  op_is_understood_call(op) ? &callers->understood : &callers->other);
    return OK;
}

static Status infer_shapes(PassContext *context) {
    Module *module = context->module;
    Table empty = {.arena = context->scratch};
    Callers callers = {empty, empty};
    TRY(op_walk(module->root, note_callees, &callers));
    Op *holder = op_create(module, &(OpSpec){module->coded[OP_FUNC], .region_count = 1});
    Builder twins = builder_at_end(region_add_block(&holder->regions[0]), (Location){0});
    Inferrer in = {module, context->scratch, twins, empty, empty, empty};
    FOR_EACH_OP (op, module_body(module)) {
        String name = op_string(op, "sym_name", "");
        bool is_entry = op_attr(op, ENTRY_KEY) || op_attr(op, "tf_saved_model.exported_names") ||
                        !table_get(&callers.understood, name) || table_get(&callers.other, name);
        if (op_code(op) == OP_FUNC && is_entry) {
            infer_function(&in, op);
        }
    }
    infer_apply(&in);
    return OK;
}

const Pass infer_shapes_pass = {"infer-shapes",
                                "make the types of source ops exact, through calls and regions",
                                .on_module = infer_shapes};
