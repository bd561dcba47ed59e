// Subgraphs and their tensors, and the frames in which they become ops.
#include "formats/tflite/reader.h"
#include "formats/tflite/tensor.h"

static void spend(Reader *reader, size_t amount) {
    reader->budget -= (int64_t)amount;
    if (reader->budget < 0) {
        REJECT(RN_EXHAUSTED, "its subgraphs call each other too many times");
    }
}

Subgraph *reader_graph(Reader *reader, int64_t index) {
    if (index < 0 || (size_t)index >= reader->graph_tables.count) {
        REJECT(RN_INVALID_MODEL, "there is no subgraph %lld", (long long)index);
    }
    if (!reader->graphs[index]) {
        FlatTable table = flat_table_at(reader->graph_tables, (size_t)index);
        Subgraph *graph = NEW(reader->scratch, Subgraph);
        *graph =
            (Subgraph){(int)index, flat_tables(table, TFL_GRAPH_TENSORS),
                       flat_vector(table, TFL_GRAPH_INPUTS, 4),
                       flat_vector(table, TFL_GRAPH_OUTPUTS, 4), flat_tables(table, TFL_GRAPH_OPS)};
        spend(reader, graph->tensor_tables.count);
        graph->tensors = NEW_ARRAY(reader->scratch, FileTensor *, graph->tensor_tables.count);
        reader->graphs[index] = graph;
    }
    return reader->graphs[index];
}

static void require_tensor(const Subgraph *graph, int64_t index) {
    if (index < 0 || (size_t)index >= graph->tensor_tables.count) {
        REJECT(RN_INVALID_MODEL, "subgraph %d has no tensor %lld", graph->index, (long long)index);
    }
}

const FileTensor *reader_tensor(Reader *reader, Subgraph *graph, int64_t index) {
    require_tensor(graph, index);
    if (graph->tensors[index]) {
        return graph->tensors[index];
    }
    FlatTable table = flat_table_at(graph->tensor_tables, (size_t)index);
    FileTensor *tensor = NEW(reader->scratch, FileTensor);
    String name = flat_string(table, TFL_TENSOR_NAME);
    tensor->name = *name.data ? arena_copy(reader->arena, name.data, name.size)
                              : arena_printf(reader->arena, "#%lld", (long long)index);
    reader->tensor_label = tensor->name;
    tensor->type = tflite_tensor_type(reader->arena, table);
    tensor->signature = tflite_tensor_signature(table, tensor->type);
    if (tensor->signature.rank == 0 && !flat_int(table, TFL_TENSOR_HAS_RANK, 1, 0)) {
        tensor->signature = UNKNOWN_SHAPE;
    }
    tensor->is_variable = flat_int(table, TFL_TENSOR_IS_VARIABLE, 1, 0) != 0;
    tensor->constant = tflite_tensor_constant(reader->arena, reader->model, table, tensor->type);
    reader->tensor_label = NULL;
    graph->tensors[index] = tensor;
    return tensor;
}

Frame frame_create(Reader *reader, Subgraph *graph, Block *block, int depth) {
    if (depth >= MAX_NESTING / 2) {
        REJECT(RN_EXHAUSTED, "its subgraphs are recursive, or nest deeper than %d",
               MAX_NESTING / 2);
    }
    size_t count = graph->tensor_tables.count;
    spend(reader, count + graph->operators.count + 1);
    return (Frame){reader, graph, block, NEW_ARRAY(reader->scratch, Slot, count), depth};
}

Slot *frame_slot(Frame *frame, int64_t tensor) {
    require_tensor(frame->graph, tensor);
    return &frame->slots[tensor];
}

Op *frame_append(Frame *frame, const char *name, OpSpec spec) {
    spend(frame->reader, spec.operands.count + (size_t)spec.result_count);
    spec.name = module_name(frame->reader->module, string_from(name));
    Op *op = op_create(frame->reader->module, &spec);
    op_insert(op, frame->block, NULL);
    return op;
}

static Value *append_constant(Frame *frame, Constant *constant, const char *name) {
    OpSpec spec = {.location = {name},
                   .result_types = &constant->type,
                   .result_count = 1,
                   .attrs = ATTRS({"value", attr_constant(frame->reader->arena, constant)})};
    return op_result(frame_append(frame, "rn.const", spec), 0);
}

Value *frame_value(Frame *frame, int64_t index) {
    if (index == -1) {
        static const Type none = {.kind = TYPE_NONE};
        OpSpec spec = {.result_types = (const Type *[]){&none},
                       .result_count = 1,
                       .attrs = ATTRS({"value", attr_unit()})};
        return op_result(frame_append(frame, "tfl.no_value", spec), 0);
    }
    Slot *slot = frame_slot(frame, index);
    if (slot->value) {
        return slot->value;
    }
    const FileTensor *tensor = reader_tensor(frame->reader, frame->graph, index);
    if (tensor->is_variable) {
        return variable_read(frame, variable_of_tensor(frame, index), tensor);
    }
    Constant *constant = tensor->constant;
    if (!constant && shape_count(&tensor->type->shape) == 0) {
        constant = constant_copy(frame->reader->arena, tensor->type, "");
    }
    if (!constant) {
        REJECT(RN_INVALID_MODEL, "tensor \"%s\" has no value: it is neither fed nor computed",
               tensor->name);
    }
    slot->value = append_constant(frame, constant, tensor->name);
    return slot->value;
}

const Type *frame_result_type(Frame *frame, int64_t tensor) {
    const Type *type = reader_tensor(frame->reader, frame->graph, tensor)->type;
    return type_with_shape(frame->reader->arena, type, UNKNOWN_SHAPE);
}

void frame_build(Frame *frame, const bool *wanted) {
    const char *caller = frame->reader->op_label;
    for (size_t i = 0; i < frame->graph->operators.count; i++) {
        if (!wanted || wanted[i]) {
            operator_build(frame, flat_table_at(frame->graph->operators, i));
            frame->reader->op_label = caller;
        }
    }
}
