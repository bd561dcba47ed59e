// Orders the nodes that some edges need, and makes an op of each.
#include "formats/tensorflow/translate.h"

#include "formats/tensorflow/op_traits.h"

// What a node becomes in any function, so that signatures share its constants.
typedef struct Translation {
    OpName *name;
    AttrList attrs;
    Location location;
} Translation;

typedef enum Progress { UNSEEN, OPEN, ORDERED } Progress;

// A node's part in the function under way.
typedef struct Visit {
    const Op *function;
    Progress progress;
    bool is_fed;
    size_t inputs_seen;
    Op *op;
} Visit;

typedef struct Translator {
    Importer *importer;
    Body *body;
    Arena *arena;
    Table fed; // from an Edge's node and index to the argument
    ARRAY(Node *) order, stack;
    ARRAY(Node *) iterations; // NextIteration nodes, whose inputs come last
    ARRAY(Value *) operands;
    ARRAY(const Type *) types;
    bool has_flow;
    Block *block;
} Translator;

static const Type control_type = {.kind = TYPE_CONTROL};
static const Type token_type = {TYPE_OPAQUE, DT_OPAQUE, .spelling = "!tf_executor.token"};

// The executor's op for a node of TensorFlow 1's control flow; else OP_OTHER.
static OpCode flow_code(const Node *node) {
    static const struct {
        const char *op;
        OpCode code;
    } flows[] = {
        {"Switch", OP_EXECUTOR_SWITCH},
        {"_SwitchN", OP_EXECUTOR_SWITCH_N},
        {"Merge", OP_EXECUTOR_MERGE},
        {"Enter", OP_EXECUTOR_ENTER},
        {"Exit", OP_EXECUTOR_EXIT},
        {"LoopCond", OP_EXECUTOR_LOOP_COND},
        {"NextIteration", OP_EXECUTOR_SOURCE},
        {"ControlTrigger", OP_EXECUTOR_TRIGGER},
    };
    const char *op = node->def->op + (strncmp(node->def->op, "Ref", 3) == 0 ? 3 : 0);
    for (size_t i = 0; i < COUNT_OF(flows); i++) {
        if (*op == *flows[i].op && strcmp(op, flows[i].op) == 0) {
            return flows[i].code;
        }
    }
    return OP_OTHER;
}

const char *resource_name_of(const Graph *graph, const Node *node) {
    static const char anonymous[] = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
    Arena *arena = graph->library->arena;
    String parts[] = {string_from("container"), string_from("shared_name")};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        const Tf__AttrValue *attr = node_def_attr(node->def, parts[i]);
        parts[i] = attr && attr->value_case == TF__ATTR_VALUE__VALUE_S ? string_of_bytes(attr->s)
                                                                       : string_from("");
    }
    if (!parts[1].size || string_is(parts[1], anonymous)) {
        const Tf__AttrValue *by_node =
            node_def_attr(node->def, string_from("use_node_name_sharing"));
        if (by_node && by_node->value_case == TF__ATTR_VALUE__VALUE_B && by_node->b) {
            parts[1] = node->name;
        } else if (graph->function || strstr(node->def->op, "Table")) {
            return arena_printf(arena, "%s@%s", node->name.data,
                                graph->function ? graph->function : "");
        } else {
            parts[1] = node->name;
        }
    }
    return parts[0].size
               ? arena_printf(arena, "%.*s:%.*s", STRING_ARGS(parts[0]), STRING_ARGS(parts[1]))
               : arena_copy(arena, parts[1].data, parts[1].size);
}

static void queue_functions(Importer *importer, const Attr *attr) {
    for (size_t i = 0; attr->kind == ATTR_ARRAY && i < attr->array.count; i++) {
        queue_functions(importer, attr->array.at[i]);
    }
    LibraryFunction *function = attr->kind == ATTR_SYMBOL
                                    ? table_get(&importer->graph->library->functions, attr->string)
                                    : NULL;
    if (function && !function->is_queued) {
        function->is_queued = true;
        ARRAY_PUSH(importer->arena, importer->pending, function);
    }
}

static AttrList copy_attrs(Arena *arena, AttrList list) {
    return attr_dict(arena, list)->dict;
}

static Translation translate_kind(Translator *t, const Node *node) {
    Module *module = t->importer->module;
    Arena *arena = module->arena;
    const Library *library = t->body->graph->library;
    String op = string_from(node->def->op);
    if (node->asset || node_is_placeholder(node)) {
        Constant *path = node->asset
                             ? node->asset_path
                             : constant_copy(arena, type_tensor(arena, DT_STRING, SCALAR_SHAPE),
                                             &(String){"", 0});
        AttrList attrs = ATTRS({"value", attr_constant(arena, path)},
                               {ASSET_BYTES, attr_constant(arena, node->asset)});
        attrs.count -= !node->asset;
        return (Translation){module->coded[OP_TF_CONST], copy_attrs(arena, attrs)};
    }
    if (node_is(node, "PlaceholderWithDefault")) {
        return (Translation){module->coded[OP_TF_IDENTITY]};
    }
    if (table_get(&library->functions, op)) {
        return (Translation){module->coded[OP_TF_LEGACY_CALL],
                             copy_attrs(arena, ATTRS({"f", attr_symbol(arena, op)}))};
    }
    if (!node->kind->name) {
        OpCode flow = flow_code(node);
        node->kind->name =
            flow ? module->coded[flow]
                 : module_name(module, string_from(arena_printf(t->arena, "tf.%s", op.data)));
    }
    return (Translation){node->kind->name,
                         node_def_attrs(arena, t->importer->arena, node->def, library->file)};
}

static const Translation *translation_of(Translator *t, Node *node) {
    if (!node->translation) {
        Translation made = translate_kind(t, node);
        made.location.name =
            arena_copy(t->importer->module->arena, node->name.data, node->name.size);
        for (size_t i = 0; i < made.attrs.count; i++) {
            queue_functions(t->importer, made.attrs.at[i].value);
        }
        node->translation = (Translation *)arena_copy(t->importer->arena, &made, sizeof made);
    }
    return node->translation;
}

static Visit *visit_of(Translator *t, Node *node) {
    if (!node->visit) {
        node->visit = NEW(t->importer->arena, Visit);
    }
    if (node->visit->function != t->body->function) {
        *node->visit = (Visit){.function = t->body->function};
    }
    return node->visit;
}

static Value *fed_value(Translator *t, Edge edge) {
    uintptr_t key[] = {(uintptr_t)edge.node, (uintptr_t)edge.index};
    return visit_of(t, edge.node)->is_fed ? table_get(&t->fed, KEY_OF(key)) : NULL;
}

static const Type *unranked_type(Importer *importer, int data_type) {
    TableEntry *entry = table_entry(&importer->types, KEY_OF(data_type));
    if (!entry->value) {
        Type type = type_from_proto(data_type, UNKNOWN_SHAPE);
        entry->value = (void *)type_copy(importer->module->arena, &type);
    }
    return entry->value;
}

static Status feed(Translator *t, Edge edge) {
    Node *node = edge.node;
    REQUIRE(edge.index >= 0 && node_output_type(node, edge.index), RN_UNSUPPORTED,
            "\"%s\" cannot be fed: the graph does not give its type", node->name.data);
    bool is_free = t->body->cut && t->body->cut->frees_shapes;
    Type type = type_from_proto(node_output_type(node, edge.index),
                                is_free ? UNKNOWN_SHAPE
                                        : node_output_shape(t->body->graph, node, edge.index));
    Value *argument =
        block_add_argument(op_body(t->body->function, 0),
                           type.shape.rank == RANK_UNKNOWN
                               ? unranked_type(t->importer, node_output_type(node, edge.index))
                               : type_copy(t->importer->module->arena, &type));
    REQUIRE(!fed_value(t, edge), RN_INVALID_ARGUMENT, "\"%s:%d\" is fed twice", node->name.data,
            edge.index);
    uintptr_t key[] = {(uintptr_t)node, (uintptr_t)edge.index};
    table_set(&t->fed, KEY_OF(key), argument);
    visit_of(t, node)->is_fed = true;
    return OK;
}

// Whether a feed stands in for the edge's node.
static bool is_cut(Translator *t, Edge edge) {
    if (edge.index != CONTROL_EDGE) {
        return fed_value(t, edge) != NULL;
    }
    return visit_of(t, edge.node)->is_fed &&
           (node_is_placeholder(edge.node) || node_is(edge.node, "PlaceholderWithDefault"));
}

// Puts the edge's node on the stack, unless it needs no more work.
static Status reach(Translator *t, Edge edge) {
    Node *node = edge.node;
    Visit *visit = visit_of(t, node);
    if (visit->progress == ORDERED || is_cut(t, edge)) {
        return OK;
    }
    REQUIRE(visit->progress != OPEN, RN_INVALID_MODEL, "node \"%s\" depends on itself",
            node->name.data);
    const Cut *cut = t->body->cut;
    if (node_is_placeholder(node) && !node->asset && !(cut && cut->blanks_placeholders)) {
        REQUIRE(cut && cut->feeds_placeholders, RN_INVALID_ARGUMENT,
                "placeholder \"%s\" is needed, but is not among the inputs", node->name.data);
        ARRAY_PUSH(t->importer->arena, t->body->feeds, (Edge){node, 0});
        return feed(t, (Edge){node, 0});
    }
    REQUIRE(++t->importer->op_count <= MAX_MODEL_OPS, RN_EXHAUSTED, "the model has over %d ops",
            MAX_MODEL_OPS);
    node->is_linked |= node->asset != NULL;
    TRY(node_link(t->body->graph, node));
    OpCode flow = flow_code(node);
    t->has_flow |= flow != OP_OTHER;
    if (flow == OP_EXECUTOR_SOURCE) {
        visit->progress = ORDERED;
        ARRAY_PUSH(t->arena, t->order, node);
        ARRAY_PUSH(t->arena, t->iterations, node);
    } else {
        visit->progress = OPEN;
        ARRAY_PUSH(t->arena, t->stack, node);
    }
    return OK;
}

// Control inputs go first, so that a variable is read after the writes that its reader waits for.
static Status order_from(Translator *t, Edge root) {
    TRY(reach(t, root));
    while (t->stack.count) {
        Node *node = t->stack.at[t->stack.count - 1];
        size_t count = node->inputs.count;
        size_t turn = node->visit->inputs_seen++;
        if (turn == 2 * count) {
            node->visit->progress = ORDERED;
            ARRAY_PUSH(t->arena, t->order, node);
            t->stack.count--;
        } else if ((node->inputs.at[turn % count].index == CONTROL_EDGE) == (turn < count)) {
            TRY(reach(t, node->inputs.at[turn % count]));
        }
    }
    return OK;
}

// Adds the values of either the data edges or the control edges to the operands.
static void push_operands(Translator *t, Edges edges, bool control) {
    for (size_t i = 0; i < edges.count; i++) {
        Edge edge = edges.at[i];
        if ((edge.index == CONTROL_EDGE) != control || (control && is_cut(t, edge))) {
            continue;
        }
        Value *value = fed_value(t, edge);
        if (!value) {
            Op *op = edge.node->visit->op;
            value = op_result(op, control ? op->result_count - 1 : edge.index);
        }
        ARRAY_PUSH(t->arena, t->operands, value);
    }
}

// Takes the operands pushed so far, and the first `result_count` of the types.
static Op *append(Translator *t, Block *block, OpSpec spec) {
    spec.operands = VALUES_OF(t->operands);
    spec.result_types = t->types.at;
    t->operands.count = 0;
    Op *op = op_create(t->importer->module, &spec);
    op_insert(op, block, NULL);
    return op;
}

static void push_results(Translator *t, Op *op) {
    for (int i = 0; i < op->result_count; i++) {
        ARRAY_PUSH(t->arena, t->operands, &op->results[i]);
    }
}

static bool names_resource(const Node *node, const Op *op) {
    if (op->operand_count || op->result_count != 1 || op_code(op) == OP_TF_CONST) {
        return false;
    }
    const OpTraits *traits = node->kind->traits;
    return traits && (traits->flags & TRAIT_STATEFUL) &&
           (value_dtype(op->results) == DT_RESOURCE || (traits->flags & TRAIT_GIVES_REF));
}

static void add_op(Translator *t, Node *node) {
    Module *module = t->importer->module;
    bool is_new = !node->translation;
    const Translation *made = translation_of(t, node);
    OpSpec spec = {made->name, made->location, .result_count = node->output_count,
                   .attrs = made->attrs};
    t->types.count = 0;
    for (int i = 0; i < node->output_count; i++) {
        ARRAY_PUSH(t->arena, t->types, unranked_type(t->importer, node_output_type(node, i)));
    }
    if ((node_is(node, "RaggedTensorFromVariant") || node_is(node, "ParseTensor")) &&
        node->output_count) {
        // Nothing but the graph's own record tells the rank of the values.
        int last = node->output_count - 1;
        t->types.at[last] = type_with_shape(module->arena, t->types.at[last],
                                            node_output_shape(t->body->graph, node, last));
    }
    const Attr *value = made->name->code == OP_TF_CONST ? attrs_find(made->attrs, "value") : NULL;
    if (value && value->kind == ATTR_CONSTANT && node->output_count) {
        t->types.at[0] = value->constant->type;
    }
    if (made->name->code == OP_EXECUTOR_SOURCE) {
        ARRAY_PUSH(t->arena, t->types, &token_type);
    }
    ARRAY_PUSH(t->arena, t->types, &control_type);
    if (t->has_flow && flow_code(node)) {
        if (made->name->code != OP_EXECUTOR_SOURCE) {
            push_operands(t, node->inputs, false);
            push_operands(t, node->inputs, true);
        }
        spec.result_count = (int)t->types.count;
        node->visit->op = append(t, t->block, spec);
        return;
    }
    Block *block = t->block;
    Op *island = NULL;
    if (t->has_flow) {
        push_operands(t, node->inputs, true);
        island = append(t, block,
                        (OpSpec){module->coded[OP_EXECUTOR_ISLAND], made->location,
                                 .result_count = (int)t->types.count, .region_count = 1});
        block = region_add_block(island->regions);
    }
    push_operands(t, node->inputs, false);
    Op *op = append(t, block, spec);
    if (node->is_open && node->groups.at[0].name.size) {
        op_set_attr(op, UNPLACED_OUTPUT, attr_text(module->arena, node->groups.at[0].name.data));
    }
    if (names_resource(node, op)) {
        t->importer->resource_count += is_new;
        op_set_attr(op, "container", NULL);
        op_set_attr(op, "shared_name",
                    attr_text(module->arena, resource_name_of(t->body->graph, node)));
    }
    if (island) {
        push_results(t, op);
        append(t, block, (OpSpec){module->coded[OP_EXECUTOR_YIELD], made->location});
    }
    node->visit->op = island ? island : op;
}

// Closes the loops and the executor's graph, whose results are left as the operands.
static void finish_graph(Translator *t, Block *inside, Op *holder) {
    Module *module = t->importer->module;
    for (size_t i = 0; i < t->iterations.count; i++) {
        Node *node = t->iterations.at[i];
        ARRAY_PUSH(t->arena, t->operands, op_result(node->visit->op, 1));
        push_operands(t, node->inputs, false);
        push_operands(t, node->inputs, true);
        append(t, inside, (OpSpec){module->coded[OP_EXECUTOR_SINK], node->visit->op->location});
    }
    push_operands(t, t->body->fetches, false);
    t->types.count = 0;
    for (size_t i = 0; i < t->operands.count; i++) {
        ARRAY_PUSH(t->arena, t->types, t->operands.at[i]->type);
    }
    push_operands(t, t->body->fetches, true);
    append(t, inside, (OpSpec){module->coded[OP_EXECUTOR_FETCH]});
    Op *graph =
        append(t, holder->block,
               (OpSpec){holder->name, .result_count = (int)t->types.count, .region_count = 1});
    region_take(graph->regions, holder->regions);
    op_erase(holder);
    push_results(t, graph);
}

typedef struct Adding {
    Translator *translator;
    const Node *node;
} Adding;

static Status add_ops(void *context) {
    Adding *adding = context;
    Translator *t = adding->translator;
    for (size_t i = 0; i < t->order.count; i++) {
        adding->node = t->order.at[i];
        add_op(t, t->order.at[i]);
    }
    return OK;
}

Status translate_body(Importer *importer, Body *body) {
    Module *module = importer->module;
    Arena *arena = arena_create(importer->arena);
    Block *outside = op_body(body->function, 0);
    Translator t = {importer, body, arena, {.arena = arena}, .block = outside};
    for (size_t i = 0; i < body->feeds.count; i++) {
        TRY(feed(&t, body->feeds.at[i]));
    }
    for (size_t i = 0; i < body->fetches.count; i++) {
        TRY(order_from(&t, body->fetches.at[i]));
    }
    for (size_t i = 0; i < t.iterations.count; i++) {
        for (size_t j = 0; j < t.iterations.at[i]->inputs.count; j++) {
            TRY(order_from(&t, t.iterations.at[i]->inputs.at[j]));
        }
    }
    // Holds the region until the types of the graph's results are known.
    Op *holder = NULL;
    if (t.has_flow) {
        holder = append(&t, outside, (OpSpec){module->coded[OP_EXECUTOR_GRAPH], .region_count = 1});
        t.block = region_add_block(holder->regions);
    }
    Adding adding = {&t};
    TRY(status_protect(add_ops, &adding), "node \"%s\"", adding.node->name.data);
    if (holder) {
        finish_graph(&t, t.block, holder);
    } else {
        push_operands(&t, body->fetches, false);
    }
    append(&t, outside, (OpSpec){module->coded[OP_RETURN]});
    function_update_type(body->function);
    arena_free(arena);
    return OK;
}
