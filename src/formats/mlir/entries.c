// Which functions of MLIR text are signatures, and what their inputs and outputs are called.
#include "formats/mlir/parts.h"

#define EXPORTED_NAMES "tf_saved_model.exported_names"

// Inputs or outputs.
typedef struct Side {
    const char *attrs, *entry_key, *stem, *result_key;
} Side;

// Keys and positions, joined by dots. A path that starts with a position is "stem0".
static const char *path_name(Arena *arena, const Attr *path, const Side *side) {
    Text name = {.arena = arena};
    for (size_t i = 0; path && path->kind == ATTR_ARRAY && i < path->array.count; i++) {
        const Attr *step = path->array.at[i];
        if (step->kind == ATTR_STRING) {
            text_printf(&name, "%s%s", i > 0 ? "." : "", step->string.data);
        } else if (step->kind == ATTR_INT) {
            text_printf(&name, "%s%lld", i > 0 ? "." : side->stem, (long long)step->integer);
        }
    }
    return text_string(&name);
}

// Takes the next of the names that `tf.entry_function` lists with commas.
static const char *next_listed(Arena *arena, const char **list) {
    *list += strspn(*list, " ");
    size_t length = strcspn(*list, ",");
    const char *name = arena_copy(arena, *list, length);
    *list += length + ((*list)[length] == ',');
    return name;
}

static void name_parts(Op *function, const Side *side, size_t count) {
    Arena *arena = function->module->arena;
    const Attr *entry = op_attr(function, "tf.entry_function");
    const Attr *listed = entry ? attrs_find(entry->dict, side->entry_key) : NULL;
    const char *list = listed && listed->kind == ATTR_STRING ? listed->string.data : "";
    Table taken = {.arena = arena};
    const Attr **names = NEW_ARRAY(arena, const Attr *, count);
    for (size_t i = 0; i < count; i++) {
        AttrList attrs = attr_dict_at(op_attr(function, side->attrs), i);
        const Attr *given = attrs_find(attrs, "tf._user_specified_name");
        const Attr *path = attrs_find(attrs, "tf_saved_model.index_path");
        const char *choices[] = {given && given->kind == ATTR_STRING ? given->string.data : "",
                                 path_name(arena, path, side), next_listed(arena, &list)};
        const char *name = NULL;
        for (size_t j = 0; !name && j < COUNT_OF(choices); j++) {
            name = choices[j][0] && !table_get(&taken, string_from(choices[j])) ? choices[j] : NULL;
        }
        name = name ? name : arena_printf(arena, "%s%zu", side->stem, i);
        while (table_get(&taken, string_from(name))) {
            name = arena_printf(arena, "%s_%zu", name, i);
        }
        names[i] = attr_text(arena, name);
        table_set(&taken, names[i]->string, names[i]);
    }
    op_set_attr(function, side->result_key, attr_array(arena, names, count));
}

static Status mark_signature(Op *function, const Attr *key) {
    static const Side inputs = {"arg_attrs", "inputs", "arg", ENTRY_INPUTS};
    static const Side outputs = {"res_attrs", "outputs", "output_", ENTRY_OUTPUTS};
    REQUIRE(key && key->kind == ATTR_STRING, RN_INVALID_MODEL, "an exported name must be a string");
    const Type *type = op_require_attr(function, "function_type", ATTR_TYPE)->type;
    op_set_attr(function, ENTRY_KEY, key);
    name_parts(function, &inputs, op_body(function, 0)->arguments.count);
    name_parts(function, &outputs, (size_t)(type->part_count - type->input_count));
    return OK;
}

// A function that calls this one, to carry a further name of it.
static Op *add_alias(Op *function, size_t number) {
    Module *module = function->module;
    String callee = op_string(function, "sym_name", "");
    const char *name = arena_printf(module->arena, "%s.%zu", callee.data, number);
    while (module_find(module, string_from(name))) {
        name = arena_printf(module->arena, "%s_", name);
    }
    Op *alias = function_create(module, string_from(name));
    Block *body = op_body(alias, 0);
    const Type *type = op_require_attr(function, "function_type", ATTR_TYPE)->type;
    for (int i = 0; i < type->input_count; i++) {
        block_add_argument(body, type->parts[i]);
    }
    Op *call = op_create(
        module, &(OpSpec){module->coded[OP_CALL], function->location, VALUES_OF(body->arguments),
                          type->parts + type->input_count, type->part_count - type->input_count,
                          ATTRS({"callee", attr_symbol(module->arena, callee)})});
    op_insert(call, body, NULL);
    op_insert(op_create(module, &(OpSpec){module->coded[OP_RETURN], .operands = op_results(call)}),
              body, NULL);
    function_update_type(alias);
    op_set_attr(alias, "arg_attrs", op_attr(function, "arg_attrs"));
    op_set_attr(alias, "res_attrs", op_attr(function, "res_attrs"));
    return alias;
}

static Status mark_initializers(Op *list) {
    Module *module = list->module;
    const Attr *names = op_require_attr(list, "initializers", ATTR_ARRAY);
    for (size_t i = 0; i < names->array.count; i++) {
        const Attr *name = names->array.at[i];
        Op *function = name->kind == ATTR_SYMBOL ? module_find(module, name->string) : NULL;
        REQUIRE(function && op_code(function) == OP_FUNC &&
                    op_body(function, 0)->arguments.count == 0,
                RN_INVALID_MODEL, "an initializer must be a function without free arguments");
        op_set_attr(function, ENTRY_INITIALIZER, attr_unit());
        op_insert(function, list->block, list);
    }
    op_erase(list);
    return OK;
}

Status mlir_mark_entries(Module *module) {
    Block *body = module_body(module);
    Op *initializers = NULL;
    bool any_exported = false;
    FOR_EACH_OP (op, body) {
        if (op_attr(op, ENTRY_KEY)) {
            return OK;
        }
        initializers = op_is_named(op, "tf_saved_model.session_initializer") ? op : initializers;
        any_exported = any_exported || (op_code(op) == OP_FUNC && op_attr(op, EXPORTED_NAMES));
    }
    if (initializers) {
        TRY(mark_initializers(initializers));
    }
    FOR_EACH_OP (op, body) {
        if (op_code(op) != OP_FUNC || op->region_count != 1 || !op->regions->first ||
            op_attr(op, ENTRY_INITIALIZER) || op_attr(op, ENTRY_KEY)) {
            continue;
        }
        if (!any_exported && string_is(op_string(op, "sym_visibility", "public"), "public")) {
            TRY(mark_signature(op, op_attr(op, "sym_name")));
        } else if (op_attr(op, EXPORTED_NAMES)) {
            const Attr *names = op_require_attr(op, EXPORTED_NAMES, ATTR_ARRAY);
            for (size_t i = 0; i < names->array.count; i++) {
                TRY(mark_signature(i == 0 ? op : add_alias(op, i), names->array.at[i]));
            }
        }
    }
    return OK;
}
