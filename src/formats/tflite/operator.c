// Turns one operator of the file into ops.
#include "formats/tflite/custom.h"
#include "formats/tflite/reader.h"

typedef ARRAY(NamedAttr) Attrs;

typedef struct Operator {
    Frame *frame;
    FlatTable table;
    FlatVector inputs, outputs;
    Location location;
    Attrs attrs;
} Operator;

static void add_attr(Operator *op, const char *name, const Attr *value) {
    ARRAY_PUSH(op->frame->reader->scratch, op->attrs, (NamedAttr){name, value});
}

static AttrList attr_list(const Operator *op) {
    return (AttrList){op->attrs.at, op->attrs.count};
}

static const Attr *option(const Operator *op, const char *name) {
    return attrs_find(attr_list(op), name);
}

// ---- Options ----

static const Attr *int32_attr(Arena *arena, int64_t value) {
    static const Type int32 = {.kind = TYPE_ELEMENT, .dtype = DT_I32};
    Attr *attr = NEW(arena, Attr);
    *attr = (Attr){.kind = ATTR_INT, .type = &int32, .integer = value};
    return attr;
}

static const Attr *choice_attr(Arena *arena, const BuiltinOption *field, int64_t value) {
    for (int64_t i = 0; field->choices[i]; i++) {
        if (i == value) {
            return attr_text(arena, field->choices[i]);
        }
    }
    REJECT(RN_INVALID_MODEL, "its %s has the unknown value %lld", field->name, (long long)value);
}

static const Attr *list_attr(Reader *reader, FlatVector list, bool of_floats) {
    const Attr **elements = NEW_ARRAY(reader->scratch, const Attr *, list.count);
    for (size_t i = 0; i < list.count; i++) {
        elements[i] = of_floats ? attr_float(reader->arena, flat_float_at(list, i))
                                : attr_int(reader->arena, flat_int_at(list, i));
    }
    return attr_array(reader->arena, elements, list.count);
}

static const Attr *option_attr(Reader *reader, FlatTable options, const BuiltinOption *field) {
    Arena *arena = reader->arena;
    switch (field->kind) {
    case OPTION_BOOL:
        return attr_bool(flat_int(options, field->slot, 1, field->fallback) != 0);
    case OPTION_INT:
        return int32_attr(arena, flat_int(options, field->slot, 4, field->fallback));
    case OPTION_LONG:
        return attr_int(arena, flat_int(options, field->slot, 8, field->fallback));
    case OPTION_FLOAT:
        return attr_float(arena, flat_float(options, field->slot, 0));
    case OPTION_CHOICE:
        return choice_attr(arena, field, flat_int(options, field->slot, 1, 0));
    case OPTION_DTYPE:
        return attr_dtype(arena, tflite_dtype(flat_int(options, field->slot, 1, field->fallback)));
    case OPTION_INTS:
    case OPTION_FLOATS:
        return list_attr(reader, flat_vector(options, field->slot, 4),
                         field->kind == OPTION_FLOATS);
    default:
        return attr_string(arena, flat_string(options, field->slot));
    }
}

static void read_options(Operator *op, const Builtin *builtin) {
    Frame *frame = op->frame;
    int slot = builtin->options_type < 0 ? TFL_OP_OPTIONS2_TYPE : TFL_OP_OPTIONS_TYPE;
    int expected = builtin->options_type < 0 ? -builtin->options_type : builtin->options_type;
    FlatTable options = {0};
    if ((flat_int(op->table, slot, 1, 0) & 0xFF) == expected) {
        options = flat_table(op->table, slot + 1);
    }
    for (const BuiltinOption *field = builtin->options; field && field->name; field++) {
        add_attr(op, field->name, option_attr(frame->reader, options, field));
    }
    FlatVector inner = flat_vector(op->table, TFL_OP_INTERMEDIATES, 4);
    for (size_t i = 0; i < inner.count && inner.count == TFL_LSTM_INTERMEDIATES; i++) {
        const Type *type = frame_result_type(frame, flat_int_at(inner, i));
        add_attr(op, tflite_lstm_intermediates[i], attr_type(frame->reader->arena, type));
    }
}

// ---- Plain ops ----

// A result that is already fed keeps the fed value.
static void define(Operator *op, size_t output, Slot defined) {
    Slot *slot = frame_slot(op->frame, flat_int_at(op->outputs, output));
    if (!slot->value || slot->value->op || op->frame->depth > 0) {
        *slot = defined;
    }
}

static void build_plain(Operator *op, const char *name) {
    Frame *frame = op->frame;
    Value **operands = NEW_ARRAY(frame->reader->scratch, Value *, op->inputs.count);
    const Type **types = NEW_ARRAY(frame->reader->scratch, const Type *, op->outputs.count);
    for (size_t i = 0; i < op->inputs.count; i++) {
        operands[i] = frame_value(frame, flat_int_at(op->inputs, i));
    }
    for (size_t i = 0; i < op->outputs.count; i++) {
        types[i] = frame_result_type(frame, flat_int_at(op->outputs, i));
    }
    Op *built = frame_append(frame, name,
                             (OpSpec){NULL,
                                      op->location,
                                      {operands, op->inputs.count},
                                      types,
                                      (int)op->outputs.count,
                                      attr_list(op)});
    for (size_t i = 0; i < op->outputs.count; i++) {
        define(op, i, (Slot){op_result(built, (int)i)});
    }
}

// ---- Custom ops ----

static String custom_options(const Operator *op) {
    uint64_t offset = (uint64_t)flat_int(op->table, TFL_OP_LARGE_OPTIONS_OFFSET, 8, 0);
    if (offset > 1) {
        uint64_t size = (uint64_t)flat_int(op->table, TFL_OP_LARGE_OPTIONS_SIZE, 8, 0);
        return flat_bytes(flat_range(op->table.file, offset, size));
    }
    return flat_string(op->table, TFL_OP_CUSTOM_OPTIONS);
}

static void add_attrs(Operator *op, AttrList attrs) {
    for (size_t i = 0; i < attrs.count; i++) {
        add_attr(op, attrs.at[i].name, attrs.at[i].value);
    }
}

static void build_custom(Operator *op, const char *code) {
    AttrList attrs;
    const OpName *name =
        custom_op_decode(op->frame->reader->module, code, custom_options(op), &attrs);
    add_attrs(op, attrs);
    build_plain(op, name->text);
}

// ---- Calls and control flow. Handles of variables pass by name, beside the values. ----

static Slot input_slot(Frame *frame, int64_t tensor) {
    Variable *variable = frame_slot(frame, tensor)->variable;
    return (Slot){variable ? NULL : frame_value(frame, tensor), variable};
}

static Slot *input_slots(Operator *op) {
    Slot *slots = NEW_ARRAY(op->frame->reader->scratch, Slot, op->inputs.count);
    for (size_t i = 0; i < op->inputs.count; i++) {
        slots[i] = input_slot(op->frame, flat_int_at(op->inputs, i));
    }
    return slots;
}

// Builds the subgraph that an option names at the end of `block`, and returns its outputs.
static Slot *inline_graph(Operator *op, const char *name, Block *block, const Slot *inputs,
                          size_t input_count, size_t output_count) {
    Reader *reader = op->frame->reader;
    Subgraph *graph = reader_graph(reader, option(op, name)->integer);
    if (graph->inputs.count != input_count || graph->outputs.count != output_count) {
        REJECT(RN_INVALID_MODEL, "subgraph %d has %zu inputs and %zu outputs, not %zu and %zu",
               graph->index, graph->inputs.count, graph->outputs.count, input_count, output_count);
    }
    Frame frame = frame_create(reader, graph, block, op->frame->depth + 1);
    for (size_t i = 0; i < input_count; i++) {
        if (flat_int_at(graph->inputs, i) != -1) {
            *frame_slot(&frame, flat_int_at(graph->inputs, i)) = inputs[i];
        }
    }
    frame_build(&frame, NULL);
    Slot *outputs = NEW_ARRAY(reader->scratch, Slot, output_count);
    for (size_t i = 0; i < output_count; i++) {
        outputs[i] = input_slot(&frame, flat_int_at(graph->outputs, i));
    }
    return outputs;
}

static Values slot_values(Operator *op, const Slot *slots, size_t count) {
    Value **values = NEW_ARRAY(op->frame->reader->scratch, Value *, count);
    size_t found = 0;
    for (size_t i = 0; i < count; i++) {
        if (slots[i].value) {
            values[found++] = slots[i].value;
        }
    }
    return (Values){values, found};
}

static void append_yield(Operator *op, Block *block, Values values) {
    Frame inside = {op->frame->reader, .block = block};
    frame_append(&inside, "tf.Yield", (OpSpec){.location = op->location, .operands = values});
}

// LiteRT's condition is any tensor of one element, where TensorFlow's must be a scalar.
static Value *append_condition(Operator *op, Block *block, Slot condition) {
    if (!condition.value || value_dtype(condition.value) != DT_BOOL) {
        REJECT(RN_INVALID_MODEL, "its condition is not a bool");
    }
    Frame inside = {op->frame->reader, .block = block};
    const Type *scalar = type_tensor(inside.reader->arena, DT_BOOL, SCALAR_SHAPE);
    OpSpec spec = {NULL, op->location, VALUES(condition.value), &scalar, 1};
    return op_result(frame_append(&inside, "tfl.squeeze", spec), 0);
}

// `passed` tells which outputs are handles; it is NULL where none is.
static Op *append_control(Operator *op, const char *name, Values operands, const Slot *passed) {
    const Type **types = NEW_ARRAY(op->frame->reader->scratch, const Type *, op->outputs.count);
    int count = 0;
    for (size_t i = 0; i < op->outputs.count; i++) {
        if (!passed || passed[i].value) {
            types[count++] = frame_result_type(op->frame, flat_int_at(op->outputs, i));
        }
    }
    OpSpec spec = {
        NULL, op->location, operands, types, count, ATTRS({"is_stateless", attr_bool(false)}), 2};
    Op *control = frame_append(op->frame, name, spec);
    count = 0;
    for (size_t i = 0; i < op->outputs.count; i++) {
        define(op, i, !passed || passed[i].value ? (Slot){op_result(control, count++)} : passed[i]);
    }
    return control;
}

static Slot *add_arguments(Operator *op, Block *block, const Slot *initial) {
    Reader *reader = op->frame->reader;
    Slot *slots = NEW_ARRAY(reader->scratch, Slot, op->inputs.count);
    for (size_t i = 0; i < op->inputs.count; i++) {
        slots[i] = initial[i];
        if (initial[i].value) {
            const Type *type =
                type_with_shape(reader->arena, initial[i].value->type, UNKNOWN_SHAPE);
            slots[i].value = block_add_argument(block, type);
        }
    }
    return slots;
}

static void build_while(Operator *op) {
    size_t count = op->inputs.count;
    if (op->outputs.count != count) {
        REJECT(RN_INVALID_MODEL, "it has %zu inputs but %zu outputs", count, op->outputs.count);
    }
    Slot *initial = input_slots(op);
    Op *loop = append_control(op, "tf.WhileRegion", slot_values(op, initial, count), initial);
    Block *test = region_add_block(&loop->regions[0]);
    Slot *truth =
        inline_graph(op, "cond_subgraph_index", test, add_arguments(op, test, initial), count, 1);
    append_yield(op, test, VALUES(append_condition(op, test, *truth)));
    Block *body = region_add_block(&loop->regions[1]);
    Slot *next = inline_graph(op, "body_subgraph_index", body, add_arguments(op, body, initial),
                              count, count);
    for (size_t i = 0; i < count; i++) {
        if (next[i].variable != initial[i].variable) {
            REJECT(RN_UNSUPPORTED, "it changes which variable a handle names");
        }
    }
    append_yield(op, body, slot_values(op, next, count));
}

static void build_if(Operator *op) {
    static const char *const branches[] = {"then_subgraph_index", "else_subgraph_index"};
    if (op->inputs.count == 0) {
        REJECT(RN_INVALID_MODEL, "it has no condition");
    }
    Slot *inputs = input_slots(op);
    Value *condition = append_condition(op, op->frame->block, inputs[0]);
    Op *control = append_control(op, "tf.IfRegion", VALUES(condition), NULL);
    for (int i = 0; i < 2; i++) {
        Block *block = region_add_block(&control->regions[i]);
        Slot *outputs = inline_graph(op, branches[i], block, inputs + 1, op->inputs.count - 1,
                                     op->outputs.count);
        append_yield(op, block, slot_values(op, outputs, op->outputs.count));
    }
}

static void build_call(Operator *op) {
    Slot *outputs = inline_graph(op, "subgraph_index", op->frame->block, input_slots(op),
                                 op->inputs.count, op->outputs.count);
    for (size_t i = 0; i < op->outputs.count; i++) {
        define(op, i, outputs[i]);
    }
}

// ---- State ----

static void note_initializer(Operator *op) {
    Reader *reader = op->frame->reader;
    Subgraph *graph = reader_graph(reader, option(op, "subgraph_index")->integer);
    if (!graph->is_initializer) {
        graph->is_initializer = true;
        ARRAY_PUSH(reader->scratch, reader->initializers, graph);
    }
}

static void build_handle(Operator *op) {
    Reader *reader = op->frame->reader;
    const char *name =
        arena_printf(reader->scratch, "variable.%s/%s", option(op, "container")->string.data,
                     option(op, "shared_name")->string.data);
    define(op, 0, (Slot){.variable = variable_find(reader, name)});
}

// Older files name a variable by an integer constant.
static Variable *named_variable(Operator *op) {
    Frame *frame = op->frame;
    int64_t handle = flat_int_at(op->inputs, 0);
    if (frame_slot(frame, handle)->variable) {
        return frame_slot(frame, handle)->variable;
    }
    Constant *id = reader_tensor(frame->reader, frame->graph, handle)->constant;
    if (!id || id->type->dtype != DT_I32 || constant_count(id) != 1) {
        REJECT(RN_UNSUPPORTED, "its variable is chosen at run time");
    }
    int number = *(const int32_t *)constant_data(id);
    return variable_find(frame->reader,
                         arena_printf(frame->reader->scratch, "variable.%d", number));
}

static void build_read(Operator *op) {
    Frame *frame = op->frame;
    const FileTensor *as = reader_tensor(frame->reader, frame->graph, flat_int_at(op->outputs, 0));
    define(op, 0, (Slot){variable_read(frame, named_variable(op), as)});
}

static void build_table_op(Operator *op, int64_t code) {
    static const char *const names[] = {"tf.HashTableV2", "tf.LookupTableFindV2",
                                        "tf.LookupTableImportV2", "tf.LookupTableSizeV2"};
    Arena *arena = op->frame->reader->arena;
    if (code == TFL_HASHTABLE) {
        const char *name =
            arena_printf(arena, "table.%lld", (long long)option(op, "table_id")->integer);
        add_attr(op, "shared_name", attr_text(arena, name));
    }
    build_plain(op, names[code - TFL_HASHTABLE]);
    if (code == TFL_HASHTABLE_SIZE) { // a vector here, and a scalar in TensorFlow
        Value *size = frame_value(op->frame, flat_int_at(op->outputs, 0));
        OpSpec spec = {NULL,
                       op->location,
                       VALUES(size),
                       &size->type,
                       1,
                       ATTRS({"new_shape", attr_ints(arena, (int64_t[]){1}, 1)})};
        define(op, 0, (Slot){op_result(frame_append(op->frame, "tfl.reshape", spec), 0)});
    }
}

// ---- Dispatch ----

static FlatTable code_table(Reader *reader, FlatTable table) {
    return flat_table_at(flat_tables(reader->model, TFL_MODEL_CODES),
                         (size_t)flat_int(table, TFL_OP_CODE_INDEX, 4, 0));
}

int64_t operator_code(Reader *reader, FlatTable table) {
    FlatTable code = code_table(reader, table);
    int64_t old = flat_int(code, TFL_CODE_OLD_BUILTIN, 1, 0);
    int64_t wide = flat_int(code, TFL_CODE_BUILTIN, 4, 0);
    return old > wide ? old : wide;
}

void operator_build(Frame *frame, FlatTable table) {
    Reader *reader = frame->reader;
    Operator op = {frame, table, flat_vector(table, TFL_OP_INPUTS, 4),
                   flat_vector(table, TFL_OP_OUTPUTS, 4)};
    if (op.outputs.count > 0) {
        op.location.name = reader_tensor(reader, frame->graph, flat_int_at(op.outputs, 0))->name;
    }
    int64_t code = operator_code(reader, table);
    const Builtin *builtin = tflite_builtin(code);
    if (!builtin) {
        build_plain(&op, arena_printf(reader->scratch, "tfl.builtin_%lld", (long long)code));
        return;
    }
    reader->op_label = op.location.name ? op.location.name : builtin->name;
    read_options(&op, builtin);
    switch (code) {
    case TFL_CUSTOM:
        build_custom(&op, flat_string(code_table(reader, table), TFL_CODE_CUSTOM).data);
        break;
    case TFL_CALL:
    case TFL_COMPOSITE:
        build_call(&op);
        break;
    case TFL_IF:
        build_if(&op);
        break;
    case TFL_WHILE:
        build_while(&op);
        break;
    case TFL_CALL_ONCE:
        note_initializer(&op);
        break;
    case TFL_VAR_HANDLE:
        build_handle(&op);
        break;
    case TFL_READ_VARIABLE:
        build_read(&op);
        break;
    case TFL_ASSIGN_VARIABLE:
        variable_write(frame, named_variable(&op), flat_int_at(op.inputs, 1));
        break;
    case TFL_HASHTABLE:
    case TFL_HASHTABLE_FIND:
    case TFL_HASHTABLE_IMPORT:
    case TFL_HASHTABLE_SIZE:
        build_table_op(&op, code);
        break;
    default:
        build_plain(&op, builtin->name);
    }
}
