// MLIR text as a model.
#include "formats/mlir/parts.h"
#include "ir/text/text.h"
#include "ops/check.h"

// Older text holds a type attribute as a string such as "tfdtype$DT_FLOAT".
static const Attr *unmangled(Arena *arena, const Attr *attr) {
    static const char prefix[] = "tfdtype$DT_";
    static const char *const names[DT_OPAQUE] = {
        "",          "BOOL",       "INT8",   "INT16",   "INT32",    "INT64", "UINT8",
        "UINT16",    "UINT32",     "UINT64", "HALF",    "BFLOAT16", "FLOAT", "DOUBLE",
        "COMPLEX64", "COMPLEX128", "STRING", "VARIANT", "RESOURCE"};
    if (attr->kind == ATTR_ARRAY && attr->array.count > 0 &&
        unmangled(arena, attr->array.at[0]) != attr->array.at[0]) {
        const Attr **elements = NEW_ARRAY(arena, const Attr *, attr->array.count);
        for (size_t i = 0; i < attr->array.count; i++) {
            const Attr *element = attr->array.at[i];
            elements[i] = element->kind == ATTR_STRING ? unmangled(arena, element) : element;
        }
        return attr_array(arena, elements, attr->array.count);
    }
    if (attr->kind == ATTR_STRING && strncmp(attr->string.data, prefix, sizeof prefix - 1) == 0) {
        for (DType dtype = DT_BOOL; dtype < DT_OPAQUE; dtype++) {
            if (strcmp(attr->string.data + sizeof prefix - 1, names[dtype]) == 0) {
                return attr_dtype(arena, dtype);
            }
        }
    }
    return attr;
}

static void rename_op(Op *op, const char *name) {
    op->name = module_name(op->module, string_from(name));
}

// Gives ops the names and attributes that they have when read from other formats.
static Status respell(Op *op, void *context) {
    (void)context;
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
    if (op_has_name(op, "ml_program.func") || op_has_name(op, "ml_program.return")) {
        rename_op(op, op->region_count > 0 ? "func.func" : "func.return");
    } else if (op_has_name(op, "tfl.custom") && op_attr(op, "custom_code")) {
        rename_op(op, arena_printf(arena, "tfl.custom.%s", op_string(op, "custom_code", "").data));
    } else if (op_has_name(op, "tf.Cast") && value_dtype(op_operand(op, 0)) > DT_STRING &&
               value_dtype(op_operand(op, 0)) == value_dtype(op_result(op, 0))) {
        // This only changes what is known of a handle's subtype.
        rename_op(op, "tf.Identity");
    }
    return OK;
}

Status mlir_prepare(Module *module) {
    TRY(op_walk(module->root, respell, NULL));
    TRY(mlir_flatten(module->root));
    TRY(mlir_bind_globals(module));
    return mlir_mark_entries(module);
}

Status mlir_read(const Source *source, const File *file, Module *module) {
    REQUIRE(source->options->inputs.count == 0 && source->options->outputs.count == 0,
            RN_UNSUPPORTED, "MLIR text has no tensor names to feed or fetch: use a signature");
    Arena *scratch = arena_create(source->loading);
    MlirText text = {source->path, .check = op_check};
    TRY(file_read_all(scratch, file, &text.text));
    TRY(ir_parse(&text, module));
    arena_free(scratch);
    return mlir_prepare(module);
}
