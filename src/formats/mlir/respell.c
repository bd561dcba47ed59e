// Gives ops the names and attributes that they have when read from other formats.
#include "formats/mlir/parts.h"
#include "formats/tflite/custom.h"
#include "ir/text/scan.h"
#include "proto/tensor.h"

static const char *const synonyms[][2] = {
    {"arith.constant", "tf.Const"},
    {"arith.addf", "tf.AddV2"},
    {"arith.addi", "tf.AddV2"},
    {"arith.subf", "tf.Sub"},
    {"arith.subi", "tf.Sub"},
    {"arith.mulf", "tf.Mul"},
    {"arith.muli", "tf.Mul"},
    {"arith.divf", "tf.RealDiv"},
    {"quantfork.stats", "tf.Identity"},
    {"tensor.cast", "tf.Identity"},
    {"ml_program.func", "func.func"},
    {"ml_program.return", "func.return"},
    {"tfl.while", "tf.WhileRegion"},
    {"tfl.if", "tf.IfRegion"},
    {"tfl.yield", "tf.Yield"},
    {"tfl.var_handle", "tf.VarHandleOp"},
    {"tfl.read_variable", "tf.ReadVariableOp"},
    {"tfl.assign_variable", "tf.AssignVariableOp"},
};

// Older text holds a type as a string such as "tfdtype$DT_FLOAT".
static const Attr *unmangled_type(Arena *arena, const Attr *attr) {
    static const char prefix[] = "tfdtype$";
    if (attr->kind != ATTR_STRING || strncmp(attr->string.data, prefix, sizeof prefix - 1) != 0) {
        return attr;
    }
    const ProtobufCEnumValue *named = protobuf_c_enum_descriptor_get_value_by_name(
        &tf__data_type__descriptor, attr->string.data + sizeof prefix - 1);
    Type type = type_from_proto(named ? named->value : TF__DATA_TYPE__DT_INVALID, SCALAR_SHAPE);
    return type.dtype == DT_NONE || type.spelling ? attr : attr_dtype(arena, type.dtype);
}

static String from_hex(Arena *arena, const char *digits) {
    Text text = {.arena = arena};
    for (; hex_digit(digits[0]) >= 0 && hex_digit(digits[1]) >= 0; digits += 2) {
        text_putc(&text, (char)(16 * hex_digit(digits[0]) + hex_digit(digits[1])));
    }
    return (String){text_string(&text), text.size};
}

// #tfl<const_bytes : "0x..."> and #tfl<some_enumeration VALUE> become strings.
static const Attr *unmangled_lite(Arena *arena, const Attr *attr) {
    static const char bytes[] = "#tfl<const_bytes : \"0x";
    if (strncmp(attr->string.data, bytes, sizeof bytes - 1) == 0) {
        return attr_string(arena, from_hex(arena, attr->string.data + sizeof bytes - 1));
    }
    size_t quote = sizeof bytes - 1 - strlen("0x");
    if (strncmp(attr->string.data, bytes, quote) == 0 && !strchr(attr->string.data, '\\')) {
        const char *text = attr->string.data + quote;
        return attr_string(arena, (String){text, strcspn(text, "\"")});
    }
    const char *space = strchr(attr->string.data, ' ');
    size_t length = space ? strspn(space + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789") : 0;
    return length > 0 && space[1 + length] == '>' ? attr_string(arena, (String){space + 1, length})
                                                  : attr;
}

// TensorFlow prints some tensors as the hexadecimal of "tftensor$" and a TensorProto's text.
static const Attr *unmangled_tensor(Arena *arena, const Attr *attr) {
    static const char prefix[] = "#tf_type<tensor_proto : \"0x746674656E736F7224";
    if (strncmp(attr->string.data, prefix, sizeof prefix - 1) != 0) {
        return attr;
    }
    Arena *scratch = arena_create(arena);
    String text = from_hex(scratch, attr->string.data + sizeof prefix - 1);
    const ProtobufCMessageDescriptor *descriptor = &tf__tensor_proto__descriptor;
    String bytes;
    Tf__TensorProto *tensor = NULL;
    status_unwind_if(message_from_text(scratch, descriptor, text, &bytes));
    status_unwind_if(message_decode(scratch, descriptor, bytes, &tensor));
    if (dtype_from_proto((int)tensor->dtype) <= DT_STRING) {
        attr = attr_constant(arena, constant_from_proto(arena, tensor, NULL));
    }
    arena_free(scratch);
    return attr;
}

static const Attr *unmangled(Arena *arena, const Attr *attr) {
    if (attr->kind == ATTR_OPAQUE) {
        bool is_lite = strncmp(attr->string.data, "#tfl<", 5) == 0;
        return is_lite ? unmangled_lite(arena, attr) : unmangled_tensor(arena, attr);
    }
    if (attr->kind != ATTR_ARRAY || attr->array.count == 0 ||
        unmangled_type(arena, attr->array.at[0]) == attr->array.at[0]) {
        return unmangled_type(arena, attr);
    }
    const Attr **elements = NEW_ARRAY(arena, const Attr *, attr->array.count);
    for (size_t i = 0; i < attr->array.count; i++) {
        elements[i] = unmangled_type(arena, attr->array.at[i]);
    }
    return attr_array(arena, elements, attr->array.count);
}

static void unmangle_attrs(Op *op) {
    Arena *arena = op->module->arena;
    NamedAttr *attrs = NULL;
    for (size_t i = 0; i < op->attrs.count; i++) {
        const Attr *plain = unmangled(arena, op->attrs.at[i].value);
        if (plain != op->attrs.at[i].value) {
            if (!attrs) {
                attrs = (void *)arena_copy(arena, op->attrs.at, op->attrs.count * sizeof *attrs);
                op->attrs.at = attrs;
            }
            attrs[i].value = plain;
        }
    }
}

static void rename_op(Op *op, const char *name) {
    op->name = module_name(op->module, string_from(name));
}

// Variables and tables are known by `shared_name` alone.
static void join_container(Op *op) {
    String container = op_string(op, "container", "");
    String name = op_string(op, "shared_name", "");
    if (container.size > 0 && name.size > 0) {
        Arena *arena = op->module->arena;
        op_set_attr(op, "shared_name",
                    attr_text(arena, arena_printf(arena, "%s:%s", container.data, name.data)));
        op_set_attr(op, "container", NULL);
    }
}

static Status mark_initializer(Op *call) {
    String name = op_string(call, "session_init_function", "");
    Op *function = module_find(call->module, name);
    REQUIRE(function && op_code(function) == OP_FUNC, RN_INVALID_MODEL, "@%s is not a function",
            name.data);
    op_set_attr(function, ENTRY_INITIALIZER, attr_unit());
    op_replace(call, NO_VALUES);
    return OK;
}

static Status respell(Op *op, void *new_names) {
    unmangle_attrs(op);
    OpName *synonym = table_get(new_names, KEY_OF(op->name));
    op->name = synonym ? synonym : op->name;
    if (op->operand_count == 0 && op->result_count == 1 &&
        value_dtype(op->results) == DT_RESOURCE) {
        join_container(op);
    } else if (op_is_named(op, "tfl.call_once")) {
        return mark_initializer(op);
    } else if (op_is_named(op, "tfl.custom") && op_attr(op, "custom_code")) {
        op->name = custom_op_decode(op->module, op_string(op, "custom_code", "").data,
                                    op_string(op, "custom_option", ""), &op->attrs);
    } else if (op_is_named(op, "tf.Cast") && value_dtype(op_operand(op, 0)) > DT_STRING &&
               value_dtype(op_operand(op, 0)) == value_dtype(op_result(op, 0))) {
        // This only changes what is known of a handle's subtype.
        rename_op(op, "tf.Identity");
    }
    return OK;
}

Status mlir_respell(Module *module) {
    Table new_names = {.arena = module->arena};
    for (size_t i = 0; i < COUNT_OF(synonyms); i++) {
        const OpName *name = table_get(&module->names, string_from(synonyms[i][0]));
        if (name) {
            table_set(&new_names, KEY_OF(name), module_name(module, string_from(synonyms[i][1])));
        }
    }
    TRY(op_walk(module->root, respell, &new_names));
    return mlir_flatten(module->root);
}
