// Lookup tables. A table's handle carries its description to the ops that use it.
#include "lower/resource.h"
#include "lower/tf/host.h"
#include "ops/variants/variant.h"

static Value *lower_table(Builder *b, const Op *op) {
    Value *plain = build_handle_of(b, op);
    AttrList attrs = tf_attrs_with(b, plain->op->attrs, "mutable", attr_bool(lowering_variant(op)));
    attrs = tf_attrs_with(b, attrs, "key_dtype",
                          op->operand_count ? attr_dtype(b->arena, value_dtype(op_operand(op, 0)))
                                            : op_require_attr(op, "key_dtype", ATTR_TYPE));
    attrs = tf_attrs_with(b, attrs, "value_dtype", op_require_attr(op, "value_dtype", ATTR_TYPE));
    if (op_attr(op, "value_shape")) {
        attrs = tf_attrs_with(b, attrs, "value_shape", op_attr(op, "value_shape"));
    }
    for (int i = 0; i < op->operand_count; i++) {
        Constant *key = value_constant(op_operand(op, i));
        if (!key) {
            build_fail(b, RN_UNSUPPORTED, "empty_key and deleted_key must be constants");
        }
        constant_data(key);
        attrs =
            tf_attrs_with(b, attrs, i ? "deleted_key" : "empty_key", attr_constant(b->arena, key));
    }
    op_erase(plain->op);
    return build_value(b, &handle_op, NO_VALUES, attrs);
}

static AttrList table_of(Builder *b, const Op *op) {
    Value *handle = op_operand(op, 0);
    String name = resource_name(b, handle);
    build_require(b, op_attr(handle->op, "key_dtype"), "\"%s\" is not a table", name.data);
    return handle->op->attrs;
}

enum { FIND, INSERT, REMOVE, IMPORT, SIZE, EXPORT };

static void lower_use(Builder *b, const Op *op, Value **results) {
    static const OpDef *const defs[] = {&table_find_op,   &table_insert_op, &table_remove_op,
                                        &table_import_op, &table_size_op,   &table_export_op};
    const OpDef *def = defs[lowering_variant(op)];
    tf_set_results(op, results,
                   build_op(b, def, op_operands(op, 1), table_of(b, op), def->results));
}

static void lower_from_text_file(Builder *b, const Op *op, Value **results) {
    (void)results;
    static const char *const options[] = {"key_index", "value_index", "vocab_size", "delimiter",
                                          "offset"};
    if (!op_attr(op, "rn.contents")) {
        build_fail(b, RN_UNSUPPORTED, "it reads a file that is not among the model's assets");
    }
    AttrList attrs = tf_attrs_with(b, table_of(b, op), "contents", op_attr(op, "rn.contents"));
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        attrs = op_attr(op, options[i])
                    ? tf_attrs_with(b, attrs, options[i], op_attr(op, options[i]))
                    : attrs;
    }
    build_op(b, &table_read_lines_op, NO_VALUES, attrs, 0);
}

const Lowering table_lowerings[] = {
    {"tf.HashTable", lower_table},
    {"tf.HashTableV2", lower_table},
    {"tf.InitializeTable", .many = lower_use, .variant = IMPORT},
    {"tf.InitializeTableV2", .many = lower_use, .variant = IMPORT},
    {"tf.InitializeTableFromTextFile", .many = lower_from_text_file},
    {"tf.InitializeTableFromTextFileV2", .many = lower_from_text_file},
    {"tf.LookupTableExport", .many = lower_use, .variant = EXPORT},
    {"tf.LookupTableExportV2", .many = lower_use, .variant = EXPORT},
    {"tf.LookupTableFind", .many = lower_use, .variant = FIND},
    {"tf.LookupTableFindV2", .many = lower_use, .variant = FIND},
    {"tf.LookupTableImport", .many = lower_use, .variant = IMPORT},
    {"tf.LookupTableImportV2", .many = lower_use, .variant = IMPORT},
    {"tf.LookupTableInsert", .many = lower_use, .variant = INSERT},
    {"tf.LookupTableInsertV2", .many = lower_use, .variant = INSERT},
    {"tf.LookupTableRemoveV2", .many = lower_use, .variant = REMOVE},
    {"tf.LookupTableSize", .many = lower_use, .variant = SIZE},
    {"tf.LookupTableSizeV2", .many = lower_use, .variant = SIZE},
    {"tf.MutableDenseHashTable", lower_table, .variant = true},
    {"tf.MutableDenseHashTableV2", lower_table, .variant = true},
    {"tf.MutableHashTable", lower_table, .variant = true},
    {"tf.MutableHashTableV2", lower_table, .variant = true},
    {"tf.MutableHashTableOfTensors", lower_table, .variant = true},
    {"tf.MutableHashTableOfTensorsV2", lower_table, .variant = true},
    {0},
};
