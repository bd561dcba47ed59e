// Lookup tables. Every op here describes its table by attributes: {name, key_dtype, value_dtype,
// value_shape, mutable}, and for a dense table {empty_key, deleted_key}, whose shape is a key's.
#include "ops/host/tables.h"

#include "ops/host/host.h"
#include "ops/host/lookup_table.h"

#include <inttypes.h>

// What an op's attributes say of its table.
typedef struct Layout {
    String name;
    DType key_dtype, value_dtype;
    Shape key_shape, value_shape;
    bool is_mutable;
    Constant *reserved[2]; // the keys that a dense table keeps for itself
} Layout;

static Layout layout_of(const Op *op) {
    Layout layout = {op_string(op, "name", ""), op_dtype(op, "key_dtype", DT_NONE),
                     op_dtype(op, "value_dtype", DT_NONE),
                     .is_mutable = op_bool(op, "mutable", false)};
    if (op_attr(op, "value_shape")) {
        layout.value_shape = op_require_attr(op, "value_shape", ATTR_SHAPE)->type->shape;
    }
    for (int i = 0; i < 2; i++) {
        const char *name = i ? "deleted_key" : "empty_key";
        if (op_attr(op, name)) {
            const Type *type =
                (layout.reserved[i] = op_require_attr(op, name, ATTR_CONSTANT)->constant)->type;
            host_check(type->dtype == layout.key_dtype &&
                           (i == 0 || shape_equal(&type->shape, &layout.key_shape)),
                       "%s does not fit the table's keys", name);
            layout.key_shape = type->shape;
        }
    }
    status_unwind_if(shape_check(&layout.value_shape));
    for (int i = 0; i < 2; i++) {
        DType dtype = i ? layout.value_dtype : layout.key_dtype;
        host_check(dtype_is_plain(dtype) || dtype == DT_STRING, "a table cannot hold %s",
                   dtype_name(dtype));
    }
    return layout;
}

static void check_layout(const LookupTable *table, const Layout *layout) {
    host_check(table->index.dtype == layout->key_dtype &&
                   table->value_dtype == layout->value_dtype &&
                   (int64_t)table->index.width == shape_count(&layout->key_shape) &&
                   (int64_t)table->value_width == shape_count(&layout->value_shape),
               "table \"%s\" holds keys or values of another type", layout->name.data);
    host_check(table->is_mutable == layout->is_mutable,
               "table \"%s\" is used as a static and as a mutable table", layout->name.data);
}

// NULL for a table that nothing has written.
static const LookupTable *read_table(const State *state, const Layout *layout) {
    const LookupTable *table = state_read(state, layout->name, &lookup_table_kind);
    if (!table || !table->contents) {
        return NULL;
    }
    check_layout(table, layout);
    return table;
}

bool table_entries(const State *state, const Op *op, Tensor *keys, Tensor *values) {
    Layout layout = layout_of(op);
    const LookupTable *table = read_table(state, &layout);
    if (!table || layout.key_shape.rank || layout.value_shape.rank) {
        return false;
    }
    *keys = (Tensor){layout.key_dtype, SHAPE((Size)table->index.count), table->index.keys};
    *values = (Tensor){layout.value_dtype, keys->shape, table->values};
    return true;
}

static LookupTable *write_table(Evaluation *e, const Layout *layout, int64_t expected) {
    LookupTable *table = state_write(e->state, layout->name, &lookup_table_kind);
    if (!table->contents) {
        table->value_dtype = layout->value_dtype;
        table->value_width = (size_t)shape_count(&layout->value_shape);
        table->value_bytes = table->value_width * dtype_size(layout->value_dtype);
        table->is_mutable = layout->is_mutable;
        lookup_table_reset(table, layout->key_dtype, (size_t)shape_count(&layout->key_shape),
                           (size_t)expected);
    }
    check_layout(table, layout);
    return table;
}

// The axes of a tensor of keys that count keys.
static Shape key_batch(const Layout *layout, const Shape *keys) {
    int rank = keys->rank - layout->key_shape.rank;
    Shape whole = shape_join(shape_head(keys, rank), &layout->key_shape, 0);
    host_check(shape_compatible(&whole, keys),
               "keys of shape %s do not end in the table's key shape",
               describe(DT_NONE, keys).text);
    return shape_head(keys, rank);
}

static int64_t key_count(const Evaluation *e, const Layout *layout) {
    Shape batch = key_batch(layout, &e->operands[0].shape);
    return shape_tail_count(&batch, 0);
}

static const void *key_of(const Evaluation *e, const Layout *layout, int64_t i) {
    return element_at(&e->operands[0], i * shape_count(&layout->key_shape));
}

static bool is_reserved(const Layout *layout, const void *key) {
    size_t width = (size_t)shape_count(&layout->key_shape);
    KeyIndex keys = {.dtype = layout->key_dtype,
                     .width = width,
                     .key_bytes = width * dtype_size(layout->key_dtype)};
    for (int i = 0; i < 2; i++) {
        if (layout->reserved[i] &&
            key_index_equal(&keys, key, constant_data(layout->reserved[i]))) {
            return true;
        }
    }
    return false;
}

static void check_not_reserved(Evaluation *e, const Layout *layout) {
    if (!layout->reserved[0]) {
        return;
    }
    KeyIndex reserved =
        key_index_create(e->scratch, layout->key_dtype, (size_t)shape_count(&layout->key_shape), 2);
    for (int i = 0; i < 2 && layout->reserved[i]; i++) {
        key_index_add(&reserved, constant_data(layout->reserved[i]));
    }
    int64_t count = key_count(e, layout), *numbers = host_scratch(e, count, sizeof *numbers);
    key_index_find_all(e, &reserved, e->operands[0].data, count, numbers);
    for (int64_t i = 0; i < count; i++) {
        host_check(numbers[i] < 0, "key %" PRId64 " is the table's empty_key or deleted_key", i);
    }
}

// Checks the keys and the type of any values; returns the shape of a value for each key.
static Shape infer_entries(Inference *in, const Layout *layout) {
    host_check(in->operands[0]->dtype == layout->key_dtype, "keys must be %s, not %s",
               dtype_name(layout->key_dtype), dtype_name(in->operands[0]->dtype));
    host_check(in->op->operand_count < 2 || in->operands[1]->dtype == layout->value_dtype,
               "values must be %s", dtype_name(layout->value_dtype));
    return shape_join(key_batch(layout, host_shape(in, 0)), &layout->value_shape, 0);
}

// A later change to the table may free the strings that a result names.
static void keep_strings(Evaluation *e, const Tensor *result) {
    String *strings = result->data;
    for (int64_t i = 0, count = tensor_count(result); result->dtype == DT_STRING && i < count;
         i++) {
        strings[i] = host_keep(e, strings[i].data, strings[i].size);
    }
}

static Status infer_table_find(Inference *in) {
    Layout layout = layout_of(in->op);
    Shape shape = infer_entries(in, &layout);
    host_check(shape_compatible(host_shape(in, 1), &layout.value_shape) ||
                   shape_compatible(host_shape(in, 1), &shape),
               "default_value must have the shape of one value, or of the result");
    host_set_result(in, 0, layout.value_dtype, shape);
    return OK;
}

static Status eval_table_find(Evaluation *e) {
    Layout layout = layout_of(e->op);
    const LookupTable *table = read_table(e->state, &layout);
    REQUIRE(table || layout.is_mutable, RN_INVALID_MODEL, "table \"%s\" is not initialised",
            layout.name.data);
    check_not_reserved(e, &layout);
    int64_t count = key_count(e, &layout), *numbers = host_scratch(e, count, sizeof *numbers);
    if (table) {
        key_index_find_all(e, &table->index, e->operands[0].data, count, numbers);
    }
    size_t size = (size_t)shape_count(&layout.value_shape) * dtype_size(layout.value_dtype);
    size_t default_step = tensor_bytes(&e->operands[1]) == size ? 0 : size;
    const char *fallback = e->operands[1].data;
    char *out = e->results[0].data;
    // By masks, since a branch on whether a key was found would be hard to predict.
    const char *sources[2] = {table ? table->values : NULL, fallback};
    for (size_t i = 0; i < (size_t)count; i++) {
        size_t number = table ? (size_t)numbers[i] : SIZE_MAX, is_absent = number == SIZE_MAX;
        size_t offset = (number * size & (is_absent - 1)) | (i * default_step & -is_absent);
        copy_bytes(out + i * size, sources[is_absent] + offset, size);
    }
    if (layout.is_mutable) {
        keep_strings(e, &e->results[0]);
    }
    return OK;
}

// An entry of a table that never changes: a key may come again only with the same value.
static void table_define(LookupTable *table, const void *key, const void *value, const char *unit,
                         int64_t place) {
    int64_t number = key_index_find(&table->index, key);
    KeyIndex values = {
        .dtype = table->value_dtype, .width = table->value_width, .key_bytes = table->value_bytes};
    if (number < 0) {
        lookup_table_put(table, key, value);
    } else {
        host_check(key_index_equal(&values, lookup_table_value(table, number), value),
                   "%s %" PRId64 " repeats a key with another value", unit, place);
    }
}

static Status infer_table_insert(Inference *in) {
    Layout layout = layout_of(in->op);
    Shape shape = infer_entries(in, &layout);
    host_check(layout.is_mutable, "the table cannot change");
    host_check(in->op->operand_count < 2 || shape_compatible(host_shape(in, 1), &shape),
               "values must have the shape %s", describe(DT_NONE, &shape).text);
    return OK;
}

static Status eval_table_insert(Evaluation *e) {
    Layout layout = layout_of(e->op);
    check_not_reserved(e, &layout);
    int64_t count = key_count(e, &layout);
    LookupTable *table = write_table(e, &layout, 0);
    for (int64_t i = 0; i < count; i++) {
        lookup_table_put(table, key_of(e, &layout, i),
                         element_at(&e->operands[1], i * (int64_t)table->value_width));
    }
    lookup_table_compact(table);
    return OK;
}

static Status infer_table_remove(Inference *in) {
    return infer_table_insert(in);
}

static Status eval_table_remove(Evaluation *e) {
    Layout layout = layout_of(e->op);
    check_not_reserved(e, &layout);
    LookupTable *table = write_table(e, &layout, 0);
    for (int64_t i = 0, count = key_count(e, &layout); i < count; i++) {
        lookup_table_remove(table, key_of(e, &layout, i));
    }
    lookup_table_compact(table);
    return OK;
}

static Status infer_table_import(Inference *in) {
    Layout layout = layout_of(in->op);
    infer_entries(in, &layout);
    return OK;
}

// A dense table's checkpoint holds all of its buckets, the unused ones too.
static Status eval_table_import(Evaluation *e) {
    Layout layout = layout_of(e->op);
    int64_t count = key_count(e, &layout);
    host_check(operand_count(e, 1) == count * shape_count(&layout.value_shape),
               "there must be one value for each key");
    LookupTable *table = write_table(e, &layout, count);
    if (layout.is_mutable) {
        lookup_table_reset(table, table->index.dtype, table->index.width, (size_t)count);
    }
    for (int64_t i = 0; i < count; i++) {
        if (i % KEY_GROUP == 0) {
            key_index_prefetch(&table->index, key_of(e, &layout, i), int_min(count - i, KEY_GROUP));
        }
        const void *key = key_of(e, &layout, i),
                   *value = element_at(&e->operands[1], i * (int64_t)table->value_width);
        if (!layout.is_mutable) {
            table_define(table, key, value, "entry", i);
        } else if (!is_reserved(&layout, key)) {
            lookup_table_put(table, key, value);
        }
    }
    return OK;
}

static Status eval_table_size(Evaluation *e) {
    Layout layout = layout_of(e->op);
    const LookupTable *table = read_table(e->state, &layout);
    *(int64_t *)e->results[0].data = table ? (int64_t)table->index.count : 0;
    return OK;
}

static Status infer_table_export(Inference *in) {
    Layout layout = layout_of(in->op);
    REQUIRE(!layout.reserved[0], RN_UNSUPPORTED, "the buckets of a dense table cannot be exported");
    host_set_result(in, 0, layout.key_dtype, SHAPE(SIZE_UNKNOWN));
    host_set_result(in, 1, layout.value_dtype,
                    shape_join(SHAPE(SIZE_UNKNOWN), &layout.value_shape, 0));
    return OK;
}

static Status eval_table_export(Evaluation *e) {
    Layout layout = layout_of(e->op);
    const LookupTable *table = read_table(e->state, &layout);
    Shape rows = SHAPE(table ? (Size)table->index.count : 0);
    result_copy(e, 0, rows, table ? table->index.keys : "");
    result_copy(e, 1, shape_join(rows, &layout.value_shape, 0), table ? table->values : "");
    keep_strings(e, &e->results[0]);
    keep_strings(e, &e->results[1]);
    return OK;
}

typedef union Cell {
    String string;
    int64_t number;
} Cell;

typedef struct Line {
    String text;
    int64_t number, offset;
    char delimiter;
} Line;

static Cell read_cell(const Line *line, int64_t column, DType dtype) {
    enum { WHOLE_LINE = -2, LINE_NUMBER = -1 };
    Cell cell = {line->text};
    if (column == LINE_NUMBER) {
        host_check(dtype_is_integer(dtype), "line numbers are not %s", dtype_name(dtype));
        element_set_int(dtype, &cell, 0,
                        (int64_t)((uint64_t)line->number + (uint64_t)line->offset));
        return cell;
    }
    String field = line->text;
    for (int64_t i = 0; column != WHOLE_LINE; i++) {
        const char *end = memchr(field.data, line->delimiter, field.size);
        size_t size = end ? (size_t)(end - field.data) : field.size;
        if (i == column) {
            field.size = size;
            break;
        }
        host_check(end, "line %" PRId64 " of the vocabulary has no column %" PRId64,
                   line->number + 1, column);
        field = string_part(field, size + 1, field.size);
    }
    cell.string = field;
    host_check(dtype == DT_STRING || number_parse(field, dtype, &cell),
               "line %" PRId64 " of the vocabulary: \"%s\" is not a valid %s", line->number + 1,
               excerpt(field).text, dtype_name(dtype));
    if (dtype_is_integer(dtype)) {
        element_set_int(
            dtype, &cell, 0,
            (int64_t)((uint64_t)element_get_int(dtype, &cell, 0) + (uint64_t)line->offset));
    }
    return cell;
}

// table_read_lines() {contents}: InitializeTableFromTextFile, given the file's bytes.
static Status infer_table_read_lines(Inference *in) {
    Layout layout = layout_of(in->op);
    host_check(!layout.is_mutable && !layout.key_shape.rank && !layout.value_shape.rank,
               "only a static table is read from a file");
    host_check(op_string(in->op, "delimiter", "\t").size == 1, "delimiter must be one byte");
    return OK;
}

static Status eval_table_read_lines(Evaluation *e) {
    const Op *op = e->op;
    Layout layout = layout_of(op);
    String contents = op_string(op, "contents", "");
    char *at = arena_buffer(e->scratch, contents.size + 1), *end = at;
    int64_t lines = 0, wanted = op_int(op, "vocab_size", -1),
            key_column = op_int(op, "key_index", -2), value_column = op_int(op, "value_index", -1);
    for (size_t i = 0; i < contents.size; i++) { // TensorFlow drops every carriage return
        *end = contents.data[i];
        lines += *end == '\n';
        end += *end != '\r';
    }
    if (end > at && end[-1] != '\n') {
        *end++ = '\n';
        lines++;
    }
    host_check(lines > 0, "the vocabulary is empty");
    host_check(wanted <= lines, "the vocabulary has %" PRId64 " lines, not %" PRId64, lines,
               wanted);
    lines = wanted < 0 ? lines : wanted;
    LookupTable *table = write_table(e, &layout, lines);
    Line line = {.offset = op_int(op, "offset", 0),
                 .delimiter = op_string(op, "delimiter", "\t").data[0]};
    size_t key_size = dtype_size(layout.key_dtype);
    while (line.number < lines) {
        Cell keys[KEY_GROUP], values[KEY_GROUP];
        int64_t first = line.number, count = int_min(lines - first, KEY_GROUP);
        for (int64_t i = 0; i < count; i++, line.number++, at += line.text.size + 1) {
            line.text = (String){at, (size_t)((char *)memchr(at, '\n', (size_t)(end - at)) - at)};
            host_check(line.text.size, "line %" PRId64 " of the vocabulary is empty",
                       line.number + 1);
            Cell key = read_cell(&line, key_column, layout.key_dtype);
            copy_bytes((char *)keys + (size_t)i * key_size, &key, key_size);
            values[i] = read_cell(&line, value_column, layout.value_dtype);
        }
        key_index_prefetch(&table->index, keys, count);
        for (int64_t i = 0; i < count; i++) {
            table_define(table, (char *)keys + (size_t)i * key_size, &values[i], "line",
                         first + i + 1);
        }
    }
    return OK;
}

HOST_OP(table_find, OP_READS_STATE, 2, 1);
HOST_OP(table_insert, OP_WRITES_STATE, 2, 0);
HOST_OP(table_remove, OP_WRITES_STATE, 1, 0);
HOST_OP(table_import, OP_WRITES_STATE, 2, 0);
SIGNED_OP(table_size, OP_READS_STATE, 0, 1, "-> i64[]");
HOST_OP(table_export, OP_READS_STATE | OP_DYNAMIC, 0, 2);
HOST_OP(table_read_lines, OP_WRITES_STATE, 0, 0);

const OpDef *const tables_ops[] = {
    &table_find_op, &table_insert_op, &table_remove_op,     &table_import_op,
    &table_size_op, &table_export_op, &table_read_lines_op, NULL};
