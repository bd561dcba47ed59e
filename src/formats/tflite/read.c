// The entry functions of a .tflite file: its signatures, or the tensors that the options name.
#include "formats/tflite/read.h"

#include "formats/tflite/labels.h"
#include "formats/tflite/reader.h"

#include <stdlib.h>

// Ops, operands and tensors that a file may expand to: so many for each byte, and so many more.
enum { BUDGET_PER_BYTE = 2, BUDGET_BASE = 1 << 18 };

// An input or output.
typedef struct Port {
    const char *name;
    int64_t tensor;
} Port;
typedef ARRAY(Port) Ports;

typedef struct Entry {
    Reader *reader;
    const char *key; // NULL for an initializer
    Subgraph *graph;
    Ports inputs, outputs;
    const bool *wanted; // operators; NULL for all
    Op *function;
} Entry;

bool tflite_recognise(String head) {
    return head.size >= 8 && memcmp(head.data + 4, TFLITE_IDENTIFIER, 4) == 0;
}

// ---- Ports ----

// Tensors may share a name; the later ones then go by their place as well.
static Ports graph_ports(Reader *reader, Subgraph *graph, FlatVector tensors) {
    Ports ports = {0};
    Table seen = {.arena = reader->scratch};
    for (size_t i = 0; i < tensors.count; i++) {
        int64_t tensor = flat_int_at(tensors, i);
        const char *name = reader_tensor(reader, graph, tensor)->name;
        if (table_get(&seen, string_from(name))) {
            name = arena_printf(reader->scratch, "%s#%zu", name, i);
        }
        table_set(&seen, string_from(name), name);
        ARRAY_PUSH(reader->scratch, ports, (Port){name, tensor});
    }
    return ports;
}

static Ports signature_ports(Reader *reader, FlatVector maps) {
    Ports ports = {0};
    for (size_t i = 0; i < maps.count; i++) {
        FlatTable map = flat_table_at(maps, i);
        ARRAY_PUSH(
            reader->scratch, ports,
            (Port){flat_string(map, TFL_MAP_NAME).data, flat_int(map, TFL_MAP_TENSOR, 4, 0)});
    }
    return ports;
}

static int64_t find_tensor(Subgraph *graph, const Table *by_name, const char *name) {
    FileTensor **found = table_get(by_name, string_from(name));
    if (found) {
        return found - graph->tensors;
    }
    char *end = NULL;
    long index = name[0] == '#' ? strtol(name + 1, &end, 10) : -1;
    if (index < 0 || (size_t)index >= graph->tensor_tables.count || *end || !name[1]) {
        REJECT(RN_NOT_FOUND, "there is no tensor \"%s\"", name);
    }
    return index;
}

// The subgraph's own ports come first, where several tensors have the name.
static Ports named_ports(Reader *reader, Subgraph *graph, rn_names names, Ports own) {
    Table by_name = {.arena = reader->scratch};
    for (size_t i = 0; i < own.count; i++) {
        table_set(&by_name, string_from(own.at[i].name), &graph->tensors[own.at[i].tensor]);
    }
    bool has_inner = false;
    for (size_t i = 0; i < names.count; i++) {
        has_inner |= !table_get(&by_name, string_from(names.names[i]));
    }
    for (size_t i = 0; has_inner && i < graph->tensor_tables.count; i++) {
        String name = flat_string(flat_table_at(graph->tensor_tables, i), TFL_TENSOR_NAME);
        if (!table_get(&by_name, name)) {
            table_set(&by_name, name, &graph->tensors[i]);
        }
    }
    Ports ports = {0};
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.names[i];
        ARRAY_PUSH(reader->scratch, ports, (Port){name, find_tensor(graph, &by_name, name)});
    }
    return ports;
}

// ---- Pruning to the named tensors ----

enum { FED = 1, MISSING = 2, NEEDED = 4 };

typedef struct Marks {
    uint8_t *at;
    size_t count;
} Marks;

// Whether any of the tensors has `mark` and is not fed; then gives them all `added`.
static bool test_and_mark(Marks marks, FlatVector tensors, int mark, int added) {
    bool any = false;
    for (size_t i = 0; i < tensors.count; i++) {
        int64_t tensor = flat_int_at(tensors, i);
        if (tensor >= 0 && (size_t)tensor < marks.count) {
            any |= (marks.at[tensor] & mark) && !(marks.at[tensor] & FED);
            marks.at[tensor] |= (uint8_t)added;
        }
    }
    return any;
}

// Keeps the operators that the outputs need, and those with effects that the inputs allow.
// Without named inputs, keeps those of the subgraph's own that are needed.
static void prune(Entry *entry, bool inputs_are_named) {
    Reader *reader = entry->reader;
    const Subgraph *graph = entry->graph;
    size_t count = graph->tensor_tables.count;
    Marks marks = {NEW_ARRAY(reader->scratch, uint8_t, count), count};
    bool *wanted = NEW_ARRAY(reader->scratch, bool, graph->operators.count);
    test_and_mark(marks, graph->inputs, 0, MISSING);
    for (size_t i = 0; i < entry->inputs.count; i++) {
        marks.at[entry->inputs.at[i].tensor] |= FED;
    }
    for (size_t i = 0; i < entry->outputs.count; i++) {
        marks.at[entry->outputs.at[i].tensor] |= NEEDED;
    }
    for (size_t i = 0; i < graph->operators.count; i++) {
        FlatTable op = flat_table_at(graph->operators, i);
        FlatVector outputs = flat_vector(op, TFL_OP_OUTPUTS, 4);
        bool blocked = test_and_mark(marks, flat_vector(op, TFL_OP_INPUTS, 4), MISSING, 0);
        test_and_mark(marks, outputs, 0, blocked ? MISSING : 0);
        int64_t code = operator_code(reader, op);
        wanted[i] = !blocked && (outputs.count == 0 || code == TFL_IF || code == TFL_WHILE);
    }
    for (size_t i = graph->operators.count; i-- > 0;) {
        FlatTable op = flat_table_at(graph->operators, i);
        wanted[i] |= test_and_mark(marks, flat_vector(op, TFL_OP_OUTPUTS, 4), NEEDED, 0);
        test_and_mark(marks, flat_vector(op, TFL_OP_INPUTS, 4), 0, wanted[i] ? NEEDED : 0);
    }
    size_t kept = 0;
    for (size_t i = 0; i < entry->inputs.count; i++) {
        if (inputs_are_named || marks.at[entry->inputs.at[i].tensor] & NEEDED) {
            entry->inputs.at[kept++] = entry->inputs.at[i];
        }
    }
    entry->inputs.count = kept;
    entry->wanted = wanted;
}

// ---- Functions ----

static const Type *input_type(const Entry *entry, Port port) {
    Reader *reader = entry->reader;
    const FileTensor *tensor = reader_tensor(reader, entry->graph, port.tensor);
    Shape shape = tensor->signature.rank == RANK_UNKNOWN ? SCALAR_SHAPE : tensor->signature;
    return type_with_shape(reader->arena, tensor->type, shape);
}

static const Attr *port_names(Reader *reader, Ports ports) {
    const Attr **names = NEW_ARRAY(reader->scratch, const Attr *, ports.count);
    for (size_t i = 0; i < ports.count; i++) {
        names[i] = attr_text(reader->arena, ports.at[i].name);
    }
    return attr_array(reader->arena, names, ports.count);
}

static const Attr *tensor_names(const Entry *entry, Ports ports) {
    const Attr **names = NEW_ARRAY(entry->reader->scratch, const Attr *, ports.count);
    for (size_t i = 0; i < ports.count; i++) {
        const char *name = reader_tensor(entry->reader, entry->graph, ports.at[i].tensor)->name;
        names[i] = attr_text(entry->reader->arena, name ? name : "");
    }
    return attr_array(entry->reader->arena, names, ports.count);
}

static void create_function(Entry *entry) {
    Reader *reader = entry->reader;
    const char *name = entry->key ? arena_printf(reader->scratch, "signature.%s", entry->key)
                                  : arena_printf(reader->scratch, "init.%d", entry->graph->index);
    if (module_find(reader->module, string_from(name))) {
        REJECT(RN_INVALID_MODEL, "two signatures have the key \"%s\"", entry->key);
    }
    entry->function = function_create(reader->module, string_from(name));
    if (entry->key) {
        op_set_attr(entry->function, ENTRY_KEY, attr_text(reader->arena, entry->key));
    } else {
        op_set_attr(entry->function, ENTRY_INITIALIZER, attr_unit());
    }
}

static void finish_function(Entry *entry, Values results) {
    Frame frame = {entry->reader, .block = op_body(entry->function, 0)};
    frame_append(&frame, "func.return", (OpSpec){.operands = results});
    if (entry->key) {
        op_set_attr(entry->function, ENTRY_INPUTS, port_names(entry->reader, entry->inputs));
        op_set_attr(entry->function, ENTRY_OUTPUTS, port_names(entry->reader, entry->outputs));
    }
}

static Status build_body(void *context) {
    Entry *entry = context;
    if (entry->key) {
        op_set_attr(entry->function, ENTRY_INPUT_TENSORS, tensor_names(entry, entry->inputs));
        op_set_attr(entry->function, ENTRY_OUTPUT_TENSORS, tensor_names(entry, entry->outputs));
    }
    Frame frame = frame_create(entry->reader, entry->graph, op_body(entry->function, 0), 0);
    for (size_t i = 0; i < entry->inputs.count; i++) {
        Port port = entry->inputs.at[i];
        frame_slot(&frame, port.tensor)->value =
            block_add_argument(frame.block, input_type(entry, port));
    }
    frame_build(&frame, entry->wanted);
    Value **results = NEW_ARRAY(entry->reader->scratch, Value *, entry->outputs.count);
    for (size_t i = 0; i < entry->outputs.count; i++) {
        results[i] = frame_value(&frame, entry->outputs.at[i].tensor);
    }
    finish_function(entry, (Values){results, entry->outputs.count});
    return OK;
}

// Names the tensor or node that was being read.
static Status locate(Reader *reader, Status status) {
    if (status && reader->tensor_label) {
        status = status_wrap(status, "tensor \"%s\"", reader->tensor_label);
    } else if (status && reader->op_label) {
        status = status_wrap(status, "node \"%s\"", reader->op_label);
    }
    reader->tensor_label = reader->op_label = NULL;
    return status;
}

// One of several signatures may be unsupported alone.
static Status build_entry(Entry *entry, bool may_fail_alone) {
    Reader *reader = entry->reader;
    create_function(entry);
    Status status = locate(reader, status_protect(build_body, entry));
    if (!status || !may_fail_alone || rn_status_code(status) != RN_UNSUPPORTED) {
        return status;
    }
    const Attr *message = attr_text(reader->arena, rn_status_message(status));
    rn_status_free(status);
    op_erase(entry->function);
    *entry = (Entry){reader, entry->key, entry->graph};
    create_function(entry);
    finish_function(entry, NO_VALUES);
    op_set_attr(entry->function, ENTRY_FAULT, message);
    return OK;
}

static Status build_main_entry(Reader *reader) {
    const rn_options *options = reader->source->options;
    Subgraph *graph = reader_graph(reader, 0);
    Entry entry = {reader, "serving_default", graph, graph_ports(reader, graph, graph->inputs),
                   graph_ports(reader, graph, graph->outputs)};
    if (options->inputs.count > 0) {
        entry.inputs = named_ports(reader, graph, options->inputs, entry.inputs);
    }
    if (options->outputs.count > 0) {
        entry.outputs = named_ports(reader, graph, options->outputs, entry.outputs);
    }
    if (options->inputs.count + options->outputs.count > 0) {
        entry.key = "";
        prune(&entry, options->inputs.count > 0);
    }
    return build_entry(&entry, false);
}

static Status read_model(void *context) {
    Reader *reader = context;
    const rn_options *options = reader->source->options;
    reader->model = flat_root(flat_open(reader->source->loading, reader->file), 0);
    int64_t version = flat_int(reader->model, TFL_MODEL_VERSION, 4, 0);
    REQUIRE(version == TFLITE_VERSION, RN_UNSUPPORTED, "its schema has version %lld, not %d",
            (long long)version, TFLITE_VERSION);
    reader->graph_tables = flat_tables(reader->model, TFL_MODEL_SUBGRAPHS);
    reader->graphs = NEW_ARRAY(reader->scratch, Subgraph *, reader->graph_tables.count);

    FlatVector signatures = flat_tables(reader->model, TFL_MODEL_SIGNATURES);
    if (signatures.count == 0 || options->inputs.count + options->outputs.count > 0) {
        TRY(build_main_entry(reader));
        signatures.count = 0;
    }
    for (size_t i = 0; i < signatures.count; i++) {
        FlatTable table = flat_table_at(signatures, i);
        Entry entry = {reader, flat_string(table, TFL_SIGNATURE_KEY).data,
                       reader_graph(reader, flat_int(table, TFL_SIGNATURE_GRAPH, 4, 0)),
                       signature_ports(reader, flat_tables(table, TFL_SIGNATURE_INPUTS)),
                       signature_ports(reader, flat_tables(table, TFL_SIGNATURE_OUTPUTS))};
        TRY(build_entry(&entry, signatures.count > 1));
    }
    for (size_t i = 0; i < reader->initializers.count; i++) {
        TRY(build_entry(&(Entry){reader, NULL, reader->initializers.at[i]}, false));
    }
    variables_finish(reader);
    FOR_EACH_OP (op, module_body(reader->module)) {
        if (op_code(op) == OP_FUNC) {
            function_update_type(op);
        }
    }
    op_set_attr(reader->module->root, MODULE_RESIZABLE, attr_unit());
    tflite_read_labels(reader->scratch, reader->file, reader->model, reader->module);
    return OK;
}

Status tflite_read(const Source *source, const File *file, Module *module) {
    Arena *scratch = arena_create(source->loading);
    Reader reader = {source,
                     file,
                     module,
                     module->arena,
                     scratch,
                     .variables = {.arena = scratch},
                     .budget = (int64_t)file->size * BUDGET_PER_BYTE + BUDGET_BASE};
    Status status = locate(&reader, status_protect(read_model, &reader));
    arena_free(scratch);
    return status;
}
