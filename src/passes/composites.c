// `composites`: replaces each op that a --composite file defines by the body of its function.
// docs/custom-ops.md describes the files.
#include "formats/mlir/read.h"
#include "formats/tensorflow/op_traits.h"
#include "ir/attr_tensor.h"
#include "ir/text/text.h"
#include "ops/callback.h"
#include "passes/pass.h"

#define COMPOSITE_NAME "rn.composite"

enum { MAX_COMPOSITE_DEPTH = 32, MAX_EXPANDED_OPS = 1 << 20 };

typedef struct Definition {
    const Op *function;
    const char *prefix;      // that the functions of its file have in the model
    struct Definition *next; // for the same op
} Definition;

typedef struct Expander {
    Module *module;
    Arena *scratch;
    const rn_options *options;
    Table definitions; // by the op's name, without "tf."
    int64_t budget;
} Expander;

// One use of a definition, or the copying of a function that definitions call.
typedef struct Instance {
    Expander *expander;
    const char *prefix;
    const Op *use; // may be NULL
    AttrList attrs;
    Table values; // from each value of the definition to the Values that stand for it
    int nesting;
} Instance;

static void bind_values(Instance *in, const Value *from, Value *const *to, size_t count) {
    Values *values = NEW(in->values.arena, Values);
    *values = (Values){to, count};
    table_set(&in->values, KEY_OF(from), values);
}

static void bind_value(Instance *in, const Value *from, Value *to) {
    Value **copy = NEW(in->values.arena, Value *);
    *copy = to;
    bind_values(in, from, copy, 1);
}

static Values operands_for(Instance *in, const Op *op) {
    ARRAY(Value *) operands = {0};
    for (int i = 0; i < op->operand_count; i++) {
        const Values *values = table_get(&in->values, KEY_OF(op->operands[i].value));
        for (size_t j = 0; j < values->count; j++) {
            ARRAY_PUSH(in->values.arena, operands, values->at[j]);
        }
    }
    return VALUES_OF(operands);
}

// ---- Copying a definition ----

static const Attr *copy_attr(Instance *in, const Attr *attr) {
    static const char placeholder[] = "#tf_type.placeholder<\"";
    Arena *arena = in->expander->module->arena;
    if (attr->kind == ATTR_SYMBOL) {
        return attr_symbol(arena,
                           string_from(arena_printf(arena, "%s%s", in->prefix, attr->string.data)));
    }
    if (attr->kind == ATTR_ARRAY && !attr->type) {
        const Attr **elements = NEW_ARRAY(in->values.arena, const Attr *, attr->array.count);
        for (size_t i = 0; i < attr->array.count; i++) {
            elements[i] = copy_attr(in, attr->array.at[i]);
        }
        return attr_array(arena, elements, attr->array.count);
    }
    size_t length = sizeof placeholder - 1;
    if (attr->kind != ATTR_OPAQUE || strncmp(attr->string.data, placeholder, length) != 0) {
        return attr;
    }
    const char *name = attr->string.data + length;
    name = arena_copy(in->values.arena, name, strcspn(name, "\""));
    const Attr *given = attrs_find(in->attrs, name);
    if (!given) {
        status_unwind(fail(RN_INVALID_MODEL, "the attribute \"%s\" is missing", name));
    }
    return given;
}

static void copy_ops(Instance *in, const Op *first, const Op *stop, Block *block, Op *before) {
    Module *module = in->expander->module;
    for (const Op *op = first; op != stop; op = op->next) {
        if (--in->expander->budget < 0 || (op->region_count > 0 && in->nesting >= MAX_NESTING)) {
            status_unwind(fail(RN_EXHAUSTED,
                               "composites expand past the limit of %d ops or %d regions",
                               MAX_EXPANDED_OPS, MAX_NESTING));
        }
        NamedAttr *attrs = NEW_ARRAY(in->values.arena, NamedAttr, op->attrs.count);
        for (size_t i = 0; i < op->attrs.count; i++) {
            attrs[i] = (NamedAttr){op->attrs.at[i].name, copy_attr(in, op->attrs.at[i].value)};
        }
        Op *copy =
            op_create(module, &(OpSpec){.name = module_name(module, string_from(op->name->text)),
                                        .location = in->use ? in->use->location : op->location,
                                        .operands = operands_for(in, op),
                                        .result_count = op->result_count,
                                        .attrs = {attrs, op->attrs.count},
                                        .region_count = op->region_count});
        for (int i = 0; i < op->result_count; i++) {
            copy->results[i].type = op->results[i].type;
            bind_value(in, &op->results[i], &copy->results[i]);
        }
        if (op_code(op) == OP_FUNC) {
            const char *name = op_string(op, "sym_name", "").data;
            op_set_attr(
                copy, "sym_name",
                attr_text(module->arena, arena_printf(module->arena, "%s%s", in->prefix, name)));
        }
        op_insert(copy, block, before);
        in->nesting++;
        for (int i = 0; i < op->region_count; i++) {
            const Block *from = op_body(op, i);
            if (from->next) {
                status_unwind(fail(RN_UNSUPPORTED, "a region of a composite has several blocks"));
            }
            Block *to = region_add_block(&copy->regions[i]);
            for (size_t j = 0; j < from->arguments.count; j++) {
                bind_value(in, from->arguments.at[j],
                           block_add_argument(to, from->arguments.at[j]->type));
            }
            copy_ops(in, from->first, NULL, to, NULL);
        }
        in->nesting--;
    }
}

// ---- Arguments ----

// The operands that an argument takes: none for an attribute, the spare ones for a variadic one.
static int operands_taken(const Op *function, size_t index, int spare) {
    AttrList attrs = attr_dict_at(op_attr(function, "arg_attrs"), index);
    return attrs_find(attrs, "rn.attr") ? 0 : attrs_find(attrs, "rn.variadic") ? spare + 1 : 1;
}

// How many more operands the op has than the function has arguments for.
static int spare_operands(const Op *function, const Op *op) {
    int spare = op->operand_count;
    for (size_t i = 0; i < op_body(function, 0)->arguments.count; i++) {
        spare -= operands_taken(function, i, 0);
    }
    return spare;
}

// An operand whose type is still to be inferred suits any argument.
static bool takes_operands(const Op *function, const Op *op) {
    const Block *body = op_body(function, 0);
    int spare = spare_operands(function, op);
    int next = 0;
    for (size_t i = 0; spare >= 0 && i < body->arguments.count; i++) {
        const Type *wanted = body->arguments.at[i]->type;
        for (int taken = operands_taken(function, i, spare); taken > 0; taken--, next++) {
            const Type *given = next < op->operand_count ? op_operand(op, next)->type : NULL;
            if (!given || (given->dtype != DT_NONE && given->dtype != wanted->dtype) ||
                !shape_compatible(&given->shape, &wanted->shape)) {
                return false;
            }
        }
    }
    const Attr *declared = op_attr(op, "T");
    bool has_other_type = op->operand_count > 0 && value_dtype(op_operand(op, 0)) == DT_NONE &&
                          declared && declared->kind == ATTR_TYPE && next > 0 &&
                          operands_taken(function, 0, 0) > 0 &&
                          declared->type->dtype != value_dtype(body->arguments.at[0]);
    return spare >= 0 && next == op->operand_count && !has_other_type &&
           body->last->operand_count >= op->result_count;
}

static Status bind_attribute(Instance *in, const Value *argument, const Attr *name, Op *op) {
    REQUIRE(name->kind == ATTR_STRING, RN_INVALID_MODEL, "rn.attr must be a string");
    const Attr *given = attrs_find(in->attrs, name->string.data);
    REQUIRE(given, RN_INVALID_MODEL, "the attribute \"%s\" is missing", name->string.data);
    Module *module = op->module;
    Constant *constant = attr_to_constant(module->arena, given, value_dtype(argument));
    REQUIRE(constant && shape_compatible(&constant->type->shape, value_shape(argument)),
            RN_INVALID_MODEL, "the attribute \"%s\" is not a %s", name->string.data,
            describe_type(argument->type).text);
    Op *made = op_create(
        module, &(OpSpec){module_name(module, string_from("tf.Const")), op->location,
                          .result_types = &constant->type, .result_count = 1,
                          .attrs = ATTRS({"value", attr_constant(module->arena, constant)})});
    op_insert(made, op->block, op);
    bind_value(in, argument, made->results);
    return OK;
}

// The op's attributes, then the defaults.
static AttrList visible_attrs(Arena *arena, const Op *op, const Op *function) {
    const Attr *defaults = op_attr(function, "rn.defaults");
    AttrList lists[] = {op->attrs, defaults ? defaults->dict : NO_ATTRS};
    ARRAY(NamedAttr) all = {0};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; j < lists[i].count; j++) {
            ARRAY_PUSH(arena, all, lists[i].at[j]);
        }
    }
    return (AttrList){all.at, all.count};
}

// ---- Expanding ----

static Status expand_ops(Expander *e, Op *first, const Op *stop, int depth);

// An output that has only a name is the first if the op has no others. `defined` is 0 if unknown.
static Status check_output_order(const Op *op, size_t defined) {
    const char *name = op_string(op, UNPLACED_OUTPUT, "").data;
    REQUIRE(
        !*name || defined, RN_UNSUPPORTED,
        "the graph does not say which of its outputs \"%s\" is; declare the callback's outputs, "
        "to show that there is no other",
        name);
    REQUIRE(!*name || defined <= (size_t)op->result_count, RN_UNSUPPORTED,
            "the graph does not say which of its %zu outputs \"%s\" is; define the op with that "
            "output alone, or load a SavedModel",
            defined, name);
    return OK;
}

static Status attach_callback(Op *op, const rn_custom_op *custom) {
    TRY(check_output_order(op, custom->output_count));
    return callback_attach(op, custom);
}

static Status expand(Expander *e, Op *op, const Definition *definition, int depth) {
    REQUIRE(depth < MAX_COMPOSITE_DEPTH, RN_EXHAUSTED,
            "composites nest deeper than the limit of %d: is one recursive?", MAX_COMPOSITE_DEPTH);
    while (definition && !takes_operands(definition->function, op)) {
        definition = definition->next;
    }
    REQUIRE(definition, RN_INVALID_MODEL,
            "no composite of this name suits its %d operands, their types and its %d results",
            op->operand_count, op->result_count);
    const Op *function = definition->function;
    const Block *body = op_body(function, 0);
    TRY(check_output_order(op, (size_t)body->last->operand_count));
    Instance in = {
        e, definition->prefix, op, visible_attrs(e->scratch, op, function), {e->scratch}};
    for (const Op *outer = op_parent(op); outer; outer = op_parent(outer)) {
        in.nesting++;
    }
    const Op *before = op->previous;
    Value *const *operands = op_operands(op, 0).at;
    for (size_t i = 0; i < body->arguments.count; i++) {
        const Attr *name = attrs_find(attr_dict_at(op_attr(function, "arg_attrs"), i), "rn.attr");
        if (name) {
            TRY(bind_attribute(&in, body->arguments.at[i], name, op));
        } else {
            int taken = operands_taken(function, i, spare_operands(function, op));
            bind_values(&in, body->arguments.at[i], operands, taken);
            operands += taken;
        }
    }
    copy_ops(&in, body->first, body->last, op->block, op);
    Op *first = before ? before->next : op->block->first;
    Values results = operands_for(&in, body->last);
    for (int i = 0; i < op->result_count; i++) {
        value_replace(&op->results[i], results.at[i]);
    }
    TRY(expand_ops(e, first, op, depth + 1));
    op_erase(op);
    return OK;
}

// The name that users know an op by.
static String public_name(const Op *op) {
    static const char *const prefixes[] = {"tf.", "tfl.custom."};
    const char *name = op->name->text;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0) {
            return string_from(name + strlen(prefixes[i]));
        }
    }
    return string_from(name);
}

static Status expand_ops(Expander *e, Op *first, const Op *stop, int depth) {
    for (Op *op = first, *next = NULL; op != stop; op = next) {
        next = op->next;
        String name = public_name(op);
        const Definition *definition = table_get(&e->definitions, name);
        if (definition && op->region_count == 0) {
            Status status = expand(e, op, definition, depth);
            if (status) {
                return depth > 0 ? status
                                 : status_wrap(status, "%s (node \"%s\")", name.data, op_label(op));
            }
            continue;
        }
        for (size_t i = 0; i < e->options->custom_op_count && op->block; i++) {
            if (op->region_count == 0 && string_is(name, e->options->custom_ops[i].name)) {
                TRY(attach_callback(op, &e->options->custom_ops[i]), "%s (node \"%s\")", name.data,
                    op_label(op));
            }
        }
        for (int i = 0; i < op->region_count; i++) {
            for (Block *block = op->regions[i].first; block; block = block->next) {
                TRY(expand_ops(e, block->first, NULL, depth));
            }
        }
    }
    return OK;
}

// Public functions are definitions. Private ones join the model, for definitions to call.
static Status read_definitions(Expander *e, const char *path, size_t number) {
    MlirText text = {path};
    TRY(file_load(e->scratch, path, &text.text));
    Module *file = module_create(e->module->arena);
    TRY(ir_parse(&text, file));
    TRY(mlir_respell(file), "%s", path);
    const char *prefix = arena_printf(e->scratch, "composite%zu.", number);
    bool defines_any = false;
    FOR_EACH_OP_REVERSED (function, module_body(file)) {
        if (op_code(function) != OP_FUNC || !function->regions->first) {
            continue;
        }
        if (!op_attr(function, COMPOSITE_NAME) &&
            string_is(op_string(function, "sym_visibility", ""), "private")) {
            Instance in = {e, prefix, .values = {e->scratch}};
            copy_ops(&in, function, function->next, module_body(e->module), NULL);
            continue;
        }
        String name = op_string(function, COMPOSITE_NAME, op_string(function, "sym_name", "").data);
        const Block *body = op_body(function, 0);
        REQUIRE(!body->next && op_code(body->last) == OP_RETURN, RN_INVALID_MODEL,
                "%s: the composite %s must be one block that ends with a return", path, name.data);
        TableEntry *entry = table_entry(&e->definitions, name);
        Definition *definition = NEW(e->scratch, Definition);
        *definition = (Definition){function, prefix, entry->value};
        entry->value = definition;
        defines_any = true;
    }
    REQUIRE(defines_any, RN_INVALID_MODEL, "%s has no public function, so it defines no op", path);
    return OK;
}

static Status expand_composites(PassContext *context) {
    const rn_options *options = context->options;
    if (!options || (options->composites.count == 0 && options->custom_op_count == 0)) {
        return OK;
    }
    Expander e = {context->module, context->scratch, options, {context->scratch}, MAX_EXPANDED_OPS};
    for (size_t i = 0; i < options->composites.count; i++) {
        TRY(read_definitions(&e, options->composites.names[i], i));
    }
    return expand_ops(&e, module_body(e.module)->first, NULL, 0);
}

const Pass composites_pass = {"composites", "replace ops by their composites or callbacks",
                              .on_module = expand_composites};
