// Indexing a graph by name, and finding the inputs and outputs of its nodes.
#include "formats/tensorflow/graph.h"

#include "formats/tensorflow/op_traits.h"

#include <ctype.h>
#include <stdlib.h>

enum {
    GRAPH_NODE = 1,
    GRAPH_LIBRARY = 2,
    GRAPH_VERSIONS = 4,
    LIBRARY_FUNCTION = 1,
    FUNCTION_SIGNATURE = 1,
    FUNCTION_NODE = 3,
    OP_LIST_OP = 1,
    NAME_FIELD = 1, // of a NodeDef, and of an OpDef
    // Up to this version, a Placeholder with the shape of a scalar has an unknown shape.
    LAST_VAGUE_PRODUCER = 21,
};

static Status add_node(Graph *graph, String name, Node **node) {
    REQUIRE(name.size, RN_INVALID_MODEL, "a node has no name: the graph is corrupt");
    TableEntry *entry = table_entry(&graph->nodes, name);
    REQUIRE(!entry->value, RN_INVALID_MODEL, "two nodes are named \"%s\"", entry->key.data);
    *node = entry->value = NEW(graph->library->arena, Node);
    (*node)->name = entry->key;
    return OK;
}

static Status add_functions(Library *library, String bytes) {
    Wire wire = wire_from(bytes);
    for (WireField field; wire_next(&wire, &field);) {
        String name = wire_find(wire_find(field.bytes, FUNCTION_SIGNATURE), NAME_FIELD);
        if (field.number == LIBRARY_FUNCTION && name.size) {
            LibraryFunction *function = NEW(library->arena, LibraryFunction);
            function->bytes = field.bytes;
            table_set(&library->functions, name, function);
        }
    }
    REQUIRE(!wire.damaged, RN_INVALID_MODEL, "the function library is corrupt");
    return OK;
}

Graph *graph_create(Arena *arena, const File *file) {
    Library *library = NEW(arena, Library);
    *library = (Library){arena, file, .functions = {.arena = arena}, .ops = {.arena = arena}};
    library->kinds.arena = library->decoder.arena = arena;
    Graph *graph = NEW(arena, Graph);
    *graph = (Graph){library, .nodes = {.arena = arena}};
    return graph;
}

Status graph_extend(Graph *graph, String bytes) {
    Library *library = graph->library;
    Wire wire = wire_from(bytes);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == GRAPH_NODE) {
            Node *node;
            TRY(add_node(graph, wire_find(field.bytes, NAME_FIELD), &node));
            node->bytes = field.bytes;
        } else if (field.number == GRAPH_LIBRARY) {
            TRY(add_functions(library, field.bytes));
        } else if (field.number == GRAPH_VERSIONS) {
            Tf__VersionDef *versions;
            TRY(message_decode(library->arena, &tf__version_def__descriptor, field.bytes,
                               &versions));
            library->producer = versions->producer;
        }
    }
    REQUIRE(!wire.damaged, RN_INVALID_MODEL, "the graph is cut off or corrupt");
    return OK;
}

Status graph_open(Arena *arena, String bytes, const File *file, Graph **graph) {
    *graph = graph_create(arena, file);
    TRY(graph_extend(*graph, bytes));
    REQUIRE((*graph)->nodes.entries.count, RN_INVALID_MODEL, "the file holds no graph with nodes");
    return OK;
}

void graph_add_ops(Graph *graph, String op_list) {
    Library *library = graph->library;
    Wire wire = wire_from(op_list);
    for (WireField field; wire_next(&wire, &field);) {
        String name = wire_find(field.bytes, NAME_FIELD);
        if (field.number == OP_LIST_OP && name.size) {
            table_set(&library->ops, name,
                      arena_copy(library->arena, &field.bytes, sizeof field.bytes));
        }
    }
}

Status library_decode(Library *library, LibraryFunction *function) {
    if (function->def) {
        return OK;
    }
    const ProtobufCMessageDescriptor *descriptor = &tf__function_def__descriptor;
    Text rest = {.arena = library->arena};
    Wire wire = wire_from(function->bytes);
    const uint8_t *start = wire.at;
    for (WireField field; wire_next(&wire, &field); start = wire.at) {
        if (field.number != FUNCTION_NODE &&
            protobuf_c_message_descriptor_get_field(descriptor, field.number)) {
            text_append(&rest, start, wire.at - start);
        }
    }
    REQUIRE(!wire.damaged, RN_INVALID_MODEL, "a function is corrupt");
    return message_decode(library->arena, descriptor, (String){rest.data, rest.size},
                          &function->def);
}

static Status add_group(Arena *arena, Node *node, String name, String count_attr, String type_attr,
                        int data_type) {
    OutputGroup group = {name, node->output_count, 1, data_type};
    int64_t count = 1;
    // A list of types has an empty name for its count, and is empty by default.
    if (count_attr.data) {
        const Tf__AttrValue *number = node_def_attr(node->def, count_attr);
        count = number && number->value_case == TF__ATTR_VALUE__VALUE_I ? number->i : 0;
    }
    const Tf__AttrValue *type = type_attr.size ? node_def_attr(node->def, type_attr) : NULL;
    if (type && type->value_case == TF__ATTR_VALUE__VALUE_TYPE) {
        group.data_type = type->type;
    } else if (type && type->value_case == TF__ATTR_VALUE__VALUE_LIST) {
        group.data_types = type->list->type;
        count = (int64_t)type->list->n_type;
    }
    REQUIRE(count >= 0 && count <= MAX_NODE_OUTPUTS - node->output_count, RN_INVALID_MODEL,
            "node \"%s\" cannot have %lld outputs", node->name.data, (long long)count);
    group.count = (int)count;
    node->output_count += group.count;
    if (!node->groups.capacity) { // most ops have one
        node->groups.at = NEW(arena, OutputGroup);
        node->groups.capacity = 1;
    }
    ARRAY_PUSH(arena, node->groups, group);
    return OK;
}

// The text up to the next of some characters, which is then passed.
static String take(const char **text, const char *stops, char *stop) {
    String part = {*text, strcspn(*text, stops)};
    *stop = part.data[part.size];
    *text += part.size + (*stop != 0);
    return part;
}

static Status add_listed_groups(Arena *arena, Node *node, const char *outputs) {
    for (char stop; *outputs;) {
        String name = take(&outputs, ":", &stop);
        String count = {0};
        String type = take(&outputs, "*= ", &stop);
        if (stop == '*') {
            count = type;
            type = take(&outputs, "= ", &stop);
        }
        long fixed = stop == '=' ? strtol(take(&outputs, " ", &stop).data, NULL, 10) : 0;
        TRY(add_group(arena, node, name, count, type, (int)fixed));
    }
    return OK;
}

static Status add_groups(Library *library, Node *node) {
    String op = string_from(node->def->op);
    LibraryFunction *function = table_get(&library->functions, op);
    TableEntry *kind = table_entry(&library->kinds, op);
    if (!kind->value) {
        kind->value =
            arena_copy(library->arena, &(NodeKind){op_traits_find(op.data)}, sizeof(NodeKind));
    }
    node->kind = kind->value;
    const OpTraits *traits = node->kind->traits;
    if (traits && !function) {
        return add_listed_groups(library->arena, node, traits->outputs);
    }
    const Tf__OpDef *def = NULL;
    const String *carried = table_get(&library->ops, op);
    if (function) {
        TRY(library_decode(library, function));
        def = function->def->signature;
    } else if (carried) {
        if (!node->kind->carried) {
            TRY(message_decode(library->arena, &tf__op_def__descriptor, *carried,
                               &node->kind->carried));
        }
        def = node->kind->carried;
    }

    for (size_t i = 0; def && i < def->n_output_arg; i++) {
        const Tf__ArgDef *out = def->output_arg[i];
        TRY(add_group(
            library->arena, node, string_from(out->name),
            *out->number_attr || *out->type_list_attr ? string_from(out->number_attr) : (String){0},
            string_from(*out->type_attr ? out->type_attr : out->type_list_attr), out->type));
    }
    node->is_open = !def;
    return def ? OK
               : add_group(library->arena, node, (String){0}, (String){0}, string_from("T"), 0);
}

Status node_decode(Graph *graph, Node *node) {
    if (!node->def) {
        TRY(node_def_read(&graph->library->decoder, node->bytes, &node->def), "node \"%s\"",
            node->name.data);
    }
    if (!node->groups.count) {
        Status status = add_groups(graph->library, node);
        node->groups.count = status ? 0 : node->groups.count;
        node->output_count = status ? 0 : node->output_count;
        return status;
    }
    return OK;
}

Status graph_of_function(Library *library, const LibraryFunction *function, Graph *graph,
                         Edges *arguments) {
    const Tf__FunctionDef *def = function->def;
    static const Tf__NodeDef placeholder = {.op = "Placeholder"};
    *graph = (Graph){library, def->signature->name, {.arena = library->arena}};
    Node *node;
    for (size_t i = 0; i < def->signature->n_input_arg; i++) {
        const Tf__ArgDef *argument = def->signature->input_arg[i];
        TRY(add_node(graph, string_from(argument->name), &node));
        node->def = &placeholder;
        TRY(add_group(library->arena, node, (String){0}, (String){0}, (String){0}, argument->type));
        ARRAY_PUSH(library->arena, *arguments, (Edge){node, 0});
    }
    Wire wire = wire_from(function->bytes);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == FUNCTION_NODE) {
            TRY(add_node(graph, wire_find(field.bytes, NAME_FIELD), &node));
            node->bytes = field.bytes;
        }
    }
    return OK;
}

// Without the op's definition, nothing says where each of several named outputs stands.
static Status note_open_output(Arena *arena, Node *node, String name) {
    if (op_is_usual(node->def->op)) {
        return OK;
    }
    String *known = &node->kind->unplaced_output;
    REQUIRE(!known->size || string_equal(*known, name), RN_UNSUPPORTED,
            "the graph does not give the order of the outputs \"%.*s\" and \"%.*s\" of %s; "
            "a SavedModel would",
            STRING_ARGS(*known), STRING_ARGS(name), node->def->op);
    *known = known->size ? *known : (String){arena_copy(arena, name.data, name.size), name.size};
    node->groups.at[0].name = *known;
    return OK;
}

// The output that `suffix` picks, such as ":1" or ":y:0"; -1 where there is none.
static Status find_output(Arena *arena, Node *node, const char *suffix, long *output) {
    long first = 0;
    long count = node->is_open ? MAX_NODE_OUTPUTS : node->output_count;
    if (*suffix && !isdigit((uint8_t)suffix[1])) {
        String name = {suffix + 1, strcspn(suffix + 1, ":")};
        suffix = name.data + name.size;
        TRY(node->is_open ? note_open_output(arena, node, name) : OK);
        count = node->is_open ? count : 0;
        for (size_t i = 0; !node->is_open && i < node->groups.count; i++) {
            if (string_equal(node->groups.at[i].name, name)) {
                first = node->groups.at[i].first;
                count = node->groups.at[i].count;
            }
        }
    }
    char *end = (char *)suffix;
    long index = *suffix ? strtol(suffix + 1, &end, 10) : 0;
    *output = !*end && index >= 0 && index < count ? first + index : -1;
    return OK;
}

Status graph_find(Graph *graph, const char *name, Edge *edge) {
    bool control = *name == '^';
    String stem = {name + control, strcspn(name + control, ":")};
    Node *node = table_get(&graph->nodes, stem);
    REQUIRE(node, RN_NOT_FOUND, "the graph has no node \"%.*s\"", STRING_ARGS(stem));
    TRY(node_decode(graph, node));
    long index = CONTROL_EDGE;
    TRY(control ? OK : find_output(graph->library->arena, node, stem.data + stem.size, &index));
    REQUIRE(control || index >= 0, RN_NOT_FOUND, "there is no tensor \"%s\": the %s has %d outputs",
            name, node->def->op, node->output_count);
    node->output_count = index < node->output_count ? node->output_count : (int)index + 1;
    *edge = (Edge){node, (int)index};
    return OK;
}

Status node_link(Graph *graph, Node *node) {
    if (node->is_linked) {
        return OK;
    }
    size_t count = node->def->n_input;
    node->inputs = (Edges){NEW_ARRAY(graph->library->arena, Edge, count), count, count};
    for (size_t i = 0; i < count; i++) {
        TRY(graph_find(graph, node->def->input[i], &node->inputs.at[i]), "an input of node \"%s\"",
            node->name.data);
    }
    node->is_linked = true;
    return OK;
}

int node_output_type(const Node *node, int index) {
    for (size_t i = 0; i < node->groups.count; i++) {
        const OutputGroup *group = &node->groups.at[i];
        if (index < group->first + group->count) {
            return group->data_types ? (int)group->data_types[index - group->first]
                                     : group->data_type;
        }
    }
    return TF__DATA_TYPE__DT_INVALID;
}

static Shape listed_shape(const Node *node, const char *attr, int index) {
    const Tf__AttrValue *shapes = node_def_attr(node->def, string_from(attr));
    bool listed = shapes && shapes->value_case == TF__ATTR_VALUE__VALUE_LIST &&
                  (size_t)index < shapes->list->n_shape;
    return listed ? shape_from_proto(shapes->list->shape[index]) : UNKNOWN_SHAPE;
}

Shape node_output_shape(const Graph *graph, const Node *node, int index) {
    const Tf__AttrValue *attr = node_def_attr(node->def, string_from("shape"));
    Shape shape = UNKNOWN_SHAPE;
    if (attr && attr->value_case == TF__ATTR_VALUE__VALUE_SHAPE &&
        (node_is_placeholder(node) || node_is(node, "PlaceholderWithDefault"))) {
        shape = shape_from_proto(attr->shape);
        if (shape.rank == 0 && node_is(node, "Placeholder") &&
            graph->library->producer <= LAST_VAGUE_PRODUCER) {
            shape = UNKNOWN_SHAPE;
        }
    }
    if (shape.rank == RANK_UNKNOWN) {
        shape = listed_shape(node, "_output_shapes", index);
    }
    if (shape.rank == RANK_UNKNOWN && node_is(node, "IteratorGetNext")) {
        shape = listed_shape(node, "output_shapes", index);
    }
    return shape;
}
