// From raised functions to the tables of a .tflite file.
#include "formats/tflite/write.h"

#include "base/checked.h"
#include "formats/tflite/flat_tree.h"
#include "formats/tflite/schema.h"

typedef struct Writer {
    Arena *arena;
    FlatNode *codes, *graphs, *buffers;
    Table code_indices, buffer_indices; // each holds an index plus one
    int initializer;                    // its subgraph, or -1
} Writer;

typedef struct Graph {
    Writer *writer;
    int32_t index;
    FlatNode *table, *tensors, *operators;
    Table indices;  // from values to tensors, plus one
    Table names;    // those in use
    Table last_ops; // for each label: its result is the source node's, and gets the bare name
} Graph;

typedef ARRAY(int32_t) Indices;
static FlatNode *index_vector(Arena *arena, Indices indices) {
    return flat_new_vector(arena, indices.at, indices.count, sizeof(int32_t));
}

static int32_t get_index(const Table *table, String key) {
    return (int32_t)(intptr_t)table_get(table, key) - 1;
}

static int32_t set_index(Table *table, String key, int32_t index) {
    table_set(table, key, (void *)((intptr_t)index + 1));
    return index;
}

// ---- Tensors ----

static int type_code(DType dtype) {
    int code = 0;
    while (tflite_dtype(code) != dtype) {
        code++;
    }
    return code;
}

// Subgraphs share the buffer of a constant.
static int32_t buffer_of(Writer *writer, const Constant *constant) {
    int32_t index = get_index(&writer->buffer_indices, KEY_OF(constant));
    if (index >= 0) {
        return index;
    }
    FlatNode *buffer = flat_new_table(writer->arena);
    flat_set_child(buffer, TFL_BUFFER_DATA, flat_new_constant(writer->arena, constant));
    return set_index(&writer->buffer_indices, KEY_OF(constant),
                     flat_append(writer->buffers, buffer));
}

static FlatNode *shape_vector(Arena *arena, const Shape *shape, int32_t free_size) {
    int32_t sizes[MAX_RANK];
    for (int i = 0; i < shape->rank; i++) {
        sizes[i] = size_is_known(shape->dims[i]) ? (int32_t)shape->dims[i] : free_size;
    }
    return flat_new_vector(arena, sizes, (size_t)int_max(shape->rank, 0), sizeof *sizes);
}

static FlatNode *quant_table(Arena *arena, const Quant *quant) {
    float *scales = NEW_ARRAY(arena, float, quant->count);
    for (size_t i = 0; i < quant->count; i++) {
        scales[i] = (float)quant->scales[i];
    }
    FlatNode *table = flat_new_table(arena);
    flat_set_child(table, TFL_QUANT_SCALES,
                   flat_new_vector(arena, scales, quant->count, sizeof *scales));
    flat_set_child(table, TFL_QUANT_ZERO_POINTS,
                   flat_new_vector(arena, quant->zero_points, quant->count, sizeof(int64_t)));
    flat_set_int(table, TFL_QUANT_AXIS, sizeof(int32_t), int_max(quant->axis, 0));
    return table;
}

static String unused_name(Graph *graph, const char *wanted, bool may_be_bare) {
    String name = string_from(wanted);
    if (!may_be_bare || table_get(&graph->names, name)) {
        size_t number = graph->indices.entries.count;
        name = string_from(arena_printf(graph->writer->arena, "%s;%zu", wanted, number));
    }
    table_set(&graph->names, name, graph);
    return name;
}

static int32_t add_tensor(Graph *graph, const Value *value, String name) {
    Arena *arena = graph->writer->arena;
    const Type *type = value->type;
    const Constant *constant = value_constant(value);
    if (type->dtype == DT_VARIANT || (constant && !dtype_is_plain(type->dtype))) {
        status_unwind(fail(RN_UNSUPPORTED, "tensor \"%.*s\" of type %s cannot be written",
                           STRING_ARGS(name), dtype_name(type->dtype)));
    }
    FlatNode *tensor = flat_new_table(arena);
    flat_set_child(tensor, TFL_TENSOR_SHAPE, shape_vector(arena, &type->shape, 1));
    flat_set_int(tensor, TFL_TENSOR_TYPE, 1, type_code(type->dtype));
    if (constant) {
        flat_set_int(tensor, TFL_TENSOR_BUFFER, sizeof(int32_t),
                     buffer_of(graph->writer, constant));
    }
    flat_set_child(tensor, TFL_TENSOR_NAME, flat_new_string(arena, name));
    if (type->quant) {
        flat_set_child(tensor, TFL_TENSOR_QUANTIZATION, quant_table(arena, type->quant));
    }
    if (!shape_is_static(&type->shape)) {
        flat_set_child(tensor, TFL_TENSOR_SHAPE_SIGNATURE, shape_vector(arena, &type->shape, -1));
    }
    flat_set_int(tensor, TFL_TENSOR_HAS_RANK, 1, type->shape.rank >= 0);
    return set_index(&graph->indices, KEY_OF(value), flat_append(graph->tensors, tensor));
}

static int32_t tensor_of(Graph *graph, const Value *value) {
    int32_t index = get_index(&graph->indices, KEY_OF(value));
    if (index >= 0) {
        return index;
    }
    const char *name = value->op ? op_label(value->op) : "argument";
    bool is_last = value->op && table_get(&graph->last_ops, string_from(name)) == value->op;
    return add_tensor(graph, value, unused_name(graph, name, is_last));
}

static void append_tensors(Graph *graph, Indices *indices, Values values) {
    for (size_t i = 0; i < values.count; i++) {
        ARRAY_PUSH(graph->writer->arena, *indices, tensor_of(graph, values.at[i]));
    }
}

// ---- Operators ----

// The version that has all the features that are written, where that is not the first.
static int version_of(const char *name) {
    static const struct {
        const char *name;
        int version;
    } versions[] = {
        {"tfl.broadcast_to", 3},
        {"tfl.conv_2d", 6},
        {"tfl.depthwise_conv_2d", 6},
        {"tfl.dequantize", 3},
        {"tfl.div", 2},
        {"tfl.floor_div", 2},
        {"tfl.fully_connected", 9},
        {"tfl.gather", 5},
        {"tfl.resize_bilinear", 3},
        {"tfl.resize_nearest_neighbor", 3},
        {"tfl.transpose_conv", 4},
    };
    for (size_t i = 0; i < COUNT_OF(versions); i++) {
        if (strcmp(versions[i].name, name) == 0) {
            return versions[i].version;
        }
    }
    return 1;
}

static int32_t code_index(Writer *writer, const char *name) {
    enum { OLD_CODES = 127 }; // the first field is one byte, and later codes saturate it
    int32_t index = get_index(&writer->code_indices, string_from(name));
    if (index >= 0) {
        return index;
    }
    int code = tflite_builtin_code(name);
    FlatNode *table = flat_new_table(writer->arena);
    flat_set_int(table, TFL_CODE_OLD_BUILTIN, 1, int_min(code, OLD_CODES));
    flat_set_int(table, TFL_CODE_VERSION, sizeof(int32_t), version_of(name));
    flat_set_int(table, TFL_CODE_BUILTIN, sizeof(int32_t), code);
    return set_index(&writer->code_indices, string_from(name), flat_append(writer->codes, table));
}

static void set_option(Arena *arena, FlatNode *table, const BuiltinOption *option,
                       const Attr *attr) {
    int choice = 0;
    switch (option->kind) {
    case OPTION_BOOL:
        flat_set_int(table, option->slot, 1, attr->integer);
        break;
    case OPTION_FLOAT:
        flat_set_float(table, option->slot, (float)attr->real);
        break;
    case OPTION_CHOICE:
        while (!string_is(attr->string, option->choices[choice])) {
            choice++;
        }
        flat_set_int(table, option->slot, 1, choice);
        break;
    case OPTION_DTYPE:
        flat_set_int(table, option->slot, 1, type_code(attr->type->dtype));
        break;
    case OPTION_STRING:
        flat_set_child(table, option->slot, flat_new_string(arena, attr->string));
        break;
    default:
        flat_set_int(table, option->slot, option->kind == OPTION_LONG ? 8 : 4, attr->integer);
    }
}

static void add_operator(Graph *graph, const char *name, Indices inputs, Indices outputs,
                         AttrList attrs) {
    Arena *arena = graph->writer->arena;
    const Builtin *builtin = tflite_builtin(tflite_builtin_code(name));
    FlatNode *table = flat_new_table(arena);
    flat_set_int(table, TFL_OP_CODE_INDEX, sizeof(int32_t), code_index(graph->writer, name));
    flat_set_child(table, TFL_OP_INPUTS, index_vector(arena, inputs));
    flat_set_child(table, TFL_OP_OUTPUTS, index_vector(arena, outputs));
    if (builtin->options) {
        flat_set_int(table, TFL_OP_OPTIONS_TYPE, 1, builtin->options_type);
        FlatNode *options = flat_set_child(table, TFL_OP_OPTIONS, flat_new_table(arena));
        for (const BuiltinOption *option = builtin->options; option->name; option++) {
            if (attrs_find(attrs, option->name)) {
                set_option(arena, options, option, attrs_find(attrs, option->name));
            }
        }
    }
    flat_append(graph->operators, table);
}

// ---- Subgraphs ----

static Graph add_graph(Writer *writer, const char *name) {
    Arena *arena = writer->arena;
    Graph graph = {writer, .table = flat_new_table(arena), .indices = {arena}, .names = {arena},
                   .last_ops = {arena}};
    graph.tensors = flat_set_child(graph.table, TFL_GRAPH_TENSORS, flat_new_list(arena));
    graph.operators = flat_set_child(graph.table, TFL_GRAPH_OPS, flat_new_list(arena));
    flat_set_child(graph.table, TFL_GRAPH_NAME, flat_new_string(arena, string_from(name)));
    graph.index = flat_append(writer->graphs, graph.table);
    return graph;
}

static void write_op(Graph *graph, const Op *op);

// The `extra` values are inputs after the block's arguments, and perhaps outputs too.
static void fill_graph(Graph *graph, const Block *block, Values extra, bool returns_extra) {
    Indices inputs = {0};
    Indices outputs = {0};
    append_tensors(graph, &inputs, VALUES_OF(block->arguments));
    append_tensors(graph, &inputs, extra);
    for (const Op *op = block->first; op != block->last; op = op->next) {
        if (op_code(op) != OP_CONST) {
            table_set(&graph->last_ops, string_from(op_label(op)), op);
        }
    }
    for (const Op *op = block->first; op != block->last; op = op->next) {
        write_op(graph, op);
    }
    append_tensors(graph, &outputs, op_operands(block->last, 0));
    append_tensors(graph, &outputs, returns_extra ? extra : NO_VALUES);
    flat_set_child(graph->table, TFL_GRAPH_INPUTS, index_vector(graph->writer->arena, inputs));
    flat_set_child(graph->table, TFL_GRAPH_OUTPUTS, index_vector(graph->writer->arena, outputs));
}

typedef struct Captures {
    const Op *owner;
    Table seen;
    ValueList values;
} Captures;

// A constant is no capture: each subgraph has a tensor of its own for it.
static Status find_captures(Op *op, void *context) {
    Captures *captures = context;
    for (int i = 0; i < op->operand_count; i++) {
        Value *value = op_operand(op, i);
        const Op *around = value_block(value)->region->op;
        if (around != captures->owner && !op_is_inside(around, captures->owner) &&
            !value_constant(value) && !table_get(&captures->seen, KEY_OF(value))) {
            table_set(&captures->seen, KEY_OF(value), value);
            ARRAY_PUSH(captures->seen.arena, captures->values, value);
        }
    }
    return OK;
}

// The regions become subgraphs, which are handed the values that they use from around them.
static void write_control(Graph *graph, const Op *op, Indices inputs, Indices outputs) {
    Arena *arena = graph->writer->arena;
    bool is_loop = tflite_builtin_code(op->name->text) == TFL_WHILE;
    Captures captures = {op, {arena}};
    status_unwind_if(op_walk((Op *)op, find_captures, &captures));
    append_tensors(graph, &inputs, VALUES_OF(captures.values));
    for (size_t i = 0; is_loop && i < captures.values.count; i++) {
        Value *unused = NEW(arena, Value);
        unused->type = captures.values.at[i]->type;
        ARRAY_PUSH(arena, outputs, tensor_of(graph, unused));
    }
    const BuiltinOption *options = tflite_builtin(is_loop ? TFL_WHILE : TFL_IF)->options;
    NamedAttr attrs[2];
    for (int i = 0; i < 2; i++) {
        Graph inner = add_graph(graph->writer, arena_printf(arena, "%s/%d", op_label(op), i));
        fill_graph(&inner, op_body(op, i), VALUES_OF(captures.values), is_loop && i == 1);
        attrs[i] = (NamedAttr){options[i].name, attr_int(arena, inner.index)};
    }
    add_operator(graph, op->name->text, inputs, outputs, (AttrList){attrs, 2});
}

static void write_op(Graph *graph, const Op *op) {
    if (op_code(op) == OP_CONST) {
        return;
    }
    Indices inputs = {0};
    Indices outputs = {0};
    append_tensors(graph, &inputs, op_operands(op, 0));
    append_tensors(graph, &outputs, op_results(op));
    if (op->region_count) {
        write_control(graph, op, inputs, outputs);
    } else {
        add_operator(graph, op->name->text, inputs, outputs, op->attrs);
    }
}

// ---- Signatures ----

// Makes the tensors of a signature's inputs or outputs, under the signature's names.
static FlatNode *name_tensors(Graph *graph, const Op *function, const char *attr, Values values) {
    Arena *arena = graph->writer->arena;
    const Attr *names = op_require_attr(function, attr, ATTR_ARRAY);
    FlatNode *list = flat_new_list(arena);
    for (size_t i = 0; i < values.count; i++) {
        String name = names->array.at[i]->string;
        FlatNode *entry = flat_new_table(arena);
        flat_set_child(entry, TFL_MAP_NAME, flat_new_string(arena, name));
        flat_set_int(entry, TFL_MAP_TENSOR, sizeof(int32_t),
                     add_tensor(graph, values.at[i], unused_name(graph, name.data, true)));
        flat_append(list, entry);
    }
    return list;
}

String tflite_signature_key(const Op *function) {
    String key = op_string(function, ENTRY_KEY, "");
    return key.size ? key : string_from("serving_default");
}

static FlatNode *write_signature(Graph *graph, const Op *function) {
    Writer *writer = graph->writer;
    const Block *body = op_body(function, 0);
    FlatNode *table = flat_new_table(writer->arena);
    flat_set_child(table, TFL_SIGNATURE_INPUTS,
                   name_tensors(graph, function, ENTRY_INPUTS, VALUES_OF(body->arguments)));
    flat_set_child(table, TFL_SIGNATURE_OUTPUTS,
                   name_tensors(graph, function, ENTRY_OUTPUTS, op_operands(body->last, 0)));
    flat_set_child(table, TFL_SIGNATURE_KEY,
                   flat_new_string(writer->arena, tflite_signature_key(function)));
    flat_set_int(table, TFL_SIGNATURE_GRAPH, sizeof(int32_t), graph->index);
    if (writer->initializer >= 0) {
        add_operator(graph, "tfl.call_once", (Indices){0}, (Indices){0},
                     ATTRS({"subgraph_index", attr_int(writer->arena, writer->initializer)}));
    }
    fill_graph(graph, body, NO_VALUES, false);
    return table;
}

String tflite_write(Arena *arena, TfliteContents contents, Table *indices) {
    FlatNode *model = flat_new_table(arena);
    flat_set_int(model, TFL_MODEL_VERSION, sizeof(int32_t), TFLITE_VERSION);
    flat_set_child(
        model, TFL_MODEL_DESCRIPTION,
        flat_new_string(arena, string_from(arena_printf(arena, "Runnel %s", rn_version()))));
    FlatNode *signatures = flat_set_child(model, TFL_MODEL_SIGNATURES, flat_new_list(arena));
    Writer writer = {arena, .code_indices = {arena}, .buffer_indices = {arena}, .initializer = -1};
    writer.codes = flat_set_child(model, TFL_MODEL_CODES, flat_new_list(arena));
    writer.graphs = flat_set_child(model, TFL_MODEL_SUBGRAPHS, flat_new_list(arena));
    writer.buffers = flat_set_child(model, TFL_MODEL_BUFFERS, flat_new_list(arena));
    flat_append(writer.buffers, flat_new_table(arena)); // buffer 0 means no data

    Graph *graphs = NEW_ARRAY(arena, Graph, contents.count);
    for (size_t i = 0; i < contents.count; i++) {
        graphs[i] = add_graph(&writer, tflite_signature_key(contents.signatures[i]).data);
    }
    if (contents.initializer) {
        Graph graph = add_graph(&writer, "initializer");
        fill_graph(&graph, op_body(contents.initializer, 0), NO_VALUES, false);
        writer.initializer = graph.index;
    }
    for (size_t i = 0; i < contents.count; i++) {
        flat_append(signatures, write_signature(&graphs[i], contents.signatures[i]));
    }
    if (indices) {
        *indices = graphs[0].indices;
    }
    return flat_finish(model, TFLITE_IDENTIFIER);
}
