// From AttrValue to Attr.
#include "formats/tensorflow/attrs.h"

#include "formats/tensorflow/node_def.h"

const Tf__AttrValue *node_def_attr(const Tf__NodeDef *def, String name) {
    for (size_t i = 0; i < def->n_attr; i++) {
        const char *key = def->attr[i]->key;
        if ((!name.size || *key == *name.data) && string_is(name, key)) {
            return def->attr[i]->value;
        }
    }
    return NULL;
}

static const Attr *element_attr(Arena *arena, int data_type) {
    Type type = type_from_proto(data_type, SCALAR_SHAPE);
    type.kind = TYPE_ELEMENT;
    return attr_type(arena, type_copy(arena, &type));
}

static const Attr *list_attr(Arena *arena, const Tf__ListValue *list, const File *file) {
    ARRAY(const Attr *) items = {0};
#define EACH(field, attr)                                                                          \
    for (size_t i = 0; i < list->n_##field; i++) {                                                 \
        ARRAY_PUSH(arena, items, attr);                                                            \
    }
    EACH(s, attr_string(arena, string_of_bytes(list->s[i])))
    EACH(i, attr_int(arena, list->i[i]))
    EACH(f, attr_float(arena, list->f[i]))
    EACH(b, attr_bool(list->b[i]))
    // A call lists the type of each variable that it passes.
    EACH(type, i && list->type[i] == list->type[i - 1] ? items.at[items.count - 1]
                                                       : element_attr(arena, list->type[i]))
    EACH(shape, attr_shape(arena, shape_from_proto(list->shape[i])))
    EACH(tensor, attr_constant(arena, constant_from_proto(arena, list->tensor[i], file)))
    EACH(func, attr_symbol(arena, string_from(list->func[i]->name)))
#undef EACH
    return attr_array(arena, items.at, items.count);
}

const Attr *attr_from_proto(Arena *arena, const Tf__AttrValue *value, const File *file) {
    switch (value->value_case) {
    case TF__ATTR_VALUE__VALUE_LIST:
        return list_attr(arena, value->list, file);
    case TF__ATTR_VALUE__VALUE_S:
        return attr_string(arena, string_of_bytes(value->s));
    case TF__ATTR_VALUE__VALUE_I:
        return attr_int(arena, value->i);
    case TF__ATTR_VALUE__VALUE_F:
        return attr_float(arena, value->f);
    case TF__ATTR_VALUE__VALUE_B:
        return attr_bool(value->b);
    case TF__ATTR_VALUE__VALUE_TYPE:
        return element_attr(arena, value->type);
    case TF__ATTR_VALUE__VALUE_SHAPE:
        return attr_shape(arena, shape_from_proto(value->shape));
    case TF__ATTR_VALUE__VALUE_TENSOR:
        return attr_constant(arena, constant_from_proto(arena, value->tensor, file));
    case TF__ATTR_VALUE__VALUE_FUNC:
        return attr_symbol(arena, string_from(value->func->name));
    case TF__ATTR_VALUE__VALUE_PLACEHOLDER:
        status_unwind(fail(RN_UNSUPPORTED, "functions with parameters ($%s) are not supported",
                           value->placeholder));
    default:
        // Old writers left an empty list unset.
        return attr_array(arena, NULL, 0);
    }
}

Status node_def_decode(Module *module, String bytes, OpName **name, AttrList *attrs) {
    Arena *scratch = arena_create(module->arena);
    const Tf__NodeDef *def;
    TRY(node_def_read(&(NodeDecoder){.arena = scratch}, bytes, &def));
    *name = module_name(module, string_from(arena_printf(scratch, "tf.%s", def->op)));
    *attrs = node_def_attrs(module->arena, module->arena, def, NULL);
    arena_free(scratch);
    return OK;
}
