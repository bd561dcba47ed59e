// Resource variables and variable tensors, as globals.
#include "formats/tflite/reader.h"

Variable *variable_find(Reader *reader, const char *name) {
    TableEntry *entry = table_entry(&reader->variables, string_from(name));
    if (!entry->value) {
        Module *module = reader->module;
        Variable *variable = NEW(reader->scratch, Variable);
        variable->name = arena_printf(reader->arena, "%s", name);
        variable->global = op_create(
            module, &(OpSpec){.name = module_name(module, string_from("rn.global")),
                              .attrs = ATTRS({"sym_name", attr_text(reader->arena, name)})});
        entry->value = variable;
    }
    return entry->value;
}

Variable *variable_of_tensor(Frame *frame, int64_t index) {
    Reader *reader = frame->reader;
    const Type *type = reader_tensor(reader, frame->graph, index)->type;
    if (!dtype_is_plain(type->dtype)) {
        REJECT(RN_UNSUPPORTED, "a variable tensor of type %s", dtype_name(type->dtype));
    }
    Variable *variable = variable_find(reader, arena_printf(reader->scratch, "state.%d.%lld",
                                                            frame->graph->index, (long long)index));
    if (!op_attr(variable->global, "value")) {
        double element[2] = {0};
        bool has_offset = type->quant && type->dtype == DT_I8;
        element_set_int(type->dtype, element, 0, has_offset ? type->quant->zero_points[0] : 0);
        op_set_attr(variable->global, "value",
                    attr_constant(reader->arena, constant_splat(reader->arena, type, element)));
        variable->type = type;
    }
    return variable;
}

// Widens the variable's type to fit a tensor that is read from it or written to it.
static void note_use(Reader *reader, Variable *variable, const FileTensor *tensor) {
    Shape shape = tensor->is_variable ? tensor->type->shape : tensor->signature;
    const Type *known = variable->type ? variable->type : tensor->type;
    if (known->dtype != tensor->type->dtype) {
        REJECT(RN_INVALID_MODEL, "variable \"%s\" is used both as %s and as %s", variable->name,
               dtype_name(known->dtype), dtype_name(tensor->type->dtype));
    }
    if (variable->type && known->shape.rank != RANK_UNKNOWN) {
        if (shape.rank == RANK_UNKNOWN) {
            return;
        }
        if (shape.rank != known->shape.rank) {
            REJECT(RN_UNSUPPORTED, "variable \"%s\" changes its rank", variable->name);
        }
        for (int i = 0; i < shape.rank; i++) {
            shape.dims[i] = shape.dims[i] == known->shape.dims[i] ? shape.dims[i] : SIZE_UNKNOWN;
        }
    }
    variable->type = type_with_shape(reader->arena, known, shape);
}

Value *variable_read(Frame *frame, Variable *variable, const FileTensor *as) {
    Reader *reader = frame->reader;
    note_use(reader, variable, as);
    OpSpec spec = {.location = {as->name},
                   .result_types = &as->type,
                   .result_count = 1,
                   .attrs = ATTRS({"name", attr_text(reader->arena, variable->name)})};
    Op *read = frame_append(frame, "rn.variable_read", spec);
    ARRAY_PUSH(reader->scratch, variable->reads, read);
    return op_result(read, 0);
}

void variable_write(Frame *frame, Variable *variable, int64_t tensor) {
    Reader *reader = frame->reader;
    note_use(reader, variable, reader_tensor(reader, frame->graph, tensor));
    frame_append(frame, "rn.variable_write",
                 (OpSpec){.operands = VALUES(frame_value(frame, tensor)),
                          .attrs = ATTRS({"name", attr_text(reader->arena, variable->name)})});
}

void variables_finish(Reader *reader) {
    Arena *arena = reader->arena;
    Block *body = module_body(reader->module);
    Op *first = body->first;
    for (size_t v = 0; v < reader->variables.entries.count; v++) {
        const Variable *variable = reader->variables.entries.at[v].value;
        if (!variable->type) {
            continue;
        }
        // Older files do not tell a scalar from an unknown rank.
        Shape shape =
            variable->type->shape.rank == RANK_UNKNOWN ? SCALAR_SHAPE : variable->type->shape;
        op_set_attr(variable->global, "type",
                    attr_type(arena, type_with_shape(arena, variable->type, shape)));
        op_insert(variable->global, body, first);
        for (size_t r = 0; r < variable->reads.count; r++) {
            Op *read = variable->reads.at[r];
            Value *result = op_result(read, 0);
            result->type = type_with_shape(arena, result->type, shape);
            op_set_attr(read, "type", attr_type(arena, result->type));
        }
    }
}
