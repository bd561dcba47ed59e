// The `functionalize` pass: replaces each tf_executor.graph with plain ops, and its loops and
// conditionals with regions.
#include "formats/tensorflow/import.h"
#include "passes/tidy/flow.h"

typedef struct Emitter {
    Flow flow;
    Module *module;
    ValueMap values;
    size_t *count; // of nodes; a loop's condition and body may each get a copy of one
} Emitter;

// Where ops go.
typedef struct Place {
    Block *block;
    Op *before;
} Place;

static Status emit_items(Emitter *e, Items roots, Place place);

static Value *mapped(const Emitter *e, const Op *op, int operand) {
    return value_map_get(&e->values, op_operand(op, operand));
}

static Value *emit_index(Emitter *e, Place place, int32_t index) {
    Arena *arena = e->module->arena;
    Constant *constant = constant_copy(arena, type_tensor(arena, DT_I32, SCALAR_SHAPE), &index);
    OpSpec spec = {e->module->coded[OP_TF_CONST],
                   .attrs = ATTRS({"value", attr_constant(arena, constant)})};
    return tidy_insert(place.block, place.before, spec, VALUES(&(Value){constant->type}))->results;
}

static Status emit_branch(Emitter *e, const Construct *construct, int side, Block *block) {
    Place inside = {block};
    TRY(emit_items(e, construct->members[side], inside));
    ValueList values = {0};
    for (size_t i = 0; i < construct->merges.count; i++) {
        const Op *merge = construct->merges.at[i]->op;
        int input = 0;
        while (flow_scope_of(&e->flow, op_operand(merge, input)).side != side) {
            input++;
        }
        ARRAY_PUSH(e->flow.arena, values, mapped(e, merge, input));
        if (op_result(merge, 1)->uses) {
            ARRAY_PUSH(e->flow.arena, values, emit_index(e, inside, input));
        }
    }
    tidy_yield(block, construct->item.op->location, VALUES_OF(values));
    return OK;
}

static Status emit_branches(Emitter *e, const Construct *construct, Place place) {
    const Op *chooser = construct->chooser->op;
    bool is_if = op_code(chooser) == OP_EXECUTOR_SWITCH;
    ValueList results = {0};
    for (size_t i = 0; i < construct->merges.count; i++) {
        const Op *merge = construct->merges.at[i]->op;
        ARRAY_PUSH(e->flow.arena, results, op_result(merge, 0));
        if (op_result(merge, 1)->uses) {
            ARRAY_PUSH(e->flow.arena, results, op_result(merge, 1));
        }
    }
    OpSpec spec = {e->module->coded[is_if ? OP_TF_IF_REGION : OP_TF_CASE_REGION], chooser->location,
                   VALUES(mapped(e, chooser, 1)),
                   .attrs = ATTRS({"is_stateless", attr_bool(false)}),
                   .region_count = construct->side_count};
    Op *op = tidy_insert(place.block, place.before, spec, VALUES_OF(results));
    for (int i = 0; i < op->region_count; i++) {
        // A Switch's first output is for false.
        int side = is_if ? op->region_count - 1 - i : i;
        TRY(emit_branch(e, construct, side, region_add_block(&op->regions[i])));
    }
    for (size_t i = 0; i < results.count; i++) {
        value_map_set(&e->values, results.at[i], &op->results[i]);
    }
    return OK;
}

// A new region of the loop, with what `root` needs from the frame.
static Status emit_loop_region(Emitter *e, const Construct *frame, Item *root, Region *region) {
    Block *block = region_add_block(region);
    for (size_t i = 0; i < frame->merges.count; i++) {
        const Value *carried = op_result(frame->merges.at[i]->op, 0);
        value_map_set(&e->values, carried, block_add_argument(block, carried->type));
    }
    return emit_items(e, (Items){&root, 1}, (Place){block});
}

static Status emit_loop(Emitter *e, const Construct *frame, Place place) {
    ValueList values = {0};
    ValueList carried = {0};
    for (size_t i = 0; i < frame->merges.count; i++) {
        const Op *merge = frame->merges.at[i]->op;
        ARRAY_PUSH(e->flow.arena, values, mapped(e, merge, 1 - merge_back_edge(merge)));
        ARRAY_PUSH(e->flow.arena, carried, op_result(merge, 0));
    }
    Location location = frame->chooser->op->location;
    OpSpec spec = {e->module->coded[OP_TF_WHILE_REGION], location, VALUES_OF(values),
                   .region_count = 2};
    Op *loop = tidy_insert(place.block, place.before, spec, VALUES_OF(carried));
    TRY(emit_loop_region(e, frame, frame->chooser, &loop->regions[0]));
    tidy_yield(op_body(loop, 0), location, VALUES(mapped(e, frame->chooser->op, 0)));
    TRY(emit_loop_region(e, frame, &frame->body->item, &loop->regions[1]));
    for (size_t i = 0; i < frame->merges.count; i++) {
        const Op *merge = frame->merges.at[i]->op;
        const Item *source = flow_producer(&e->flow, op_operand(merge, merge_back_edge(merge)));
        values.at[i] = mapped(e, source->sink->op, 1);
    }
    tidy_yield(op_body(loop, 1), location, VALUES_OF(values));
    for (size_t i = 0; i < carried.count; i++) {
        value_map_set(&e->values, carried.at[i], &loop->results[i]);
    }
    for (size_t i = 0; i < frame->exits.count; i++) {
        const Item *exit = frame->exits.at[i];
        value_map_set(&e->values, op_result(exit->op, 0),
                      value_map_get(&e->values, exit->inputs.at[0]));
    }
    return OK;
}

static void emit_island(Emitter *e, const Op *island, Place place) {
    const Op *yield = region_terminator(island, 0);
    for (const Op *op = yield->block->first; op != yield; op = op->next) {
        Op *copy = op_clone(op, &e->values);
        copy->location = copy->location.name ? copy->location : island->location;
        op_insert(copy, place.block, place.before);
    }
    for (int i = 0; i < yield->operand_count; i++) {
        value_map_set(&e->values, op_result(island, i), mapped(e, yield, i));
    }
}

static Status emit_node(Emitter *e, const Op *op, Place place) {
    switch (op_code(op)) {
    case OP_EXECUTOR_ISLAND:
        emit_island(e, op, place);
        return OK;
    case OP_EXECUTOR_SINK:
    case OP_EXECUTOR_TRIGGER:
        return OK;
    case OP_EXECUTOR_MERGE:
        if (merge_back_edge(op) < 0) {
            value_map_set(&e->values, op_result(op, 0), mapped(e, op, 0));
            value_map_set(&e->values, op_result(op, 1), emit_index(e, place, 0));
            return OK;
        }
        REQUIRE(!op_result(op, 1)->uses, RN_UNSUPPORTED,
                "node \"%s\": the index of a loop's Merge is not supported", op_label(op));
        return OK;
    case OP_EXECUTOR_SWITCH:
    case OP_EXECUTOR_SWITCH_N:
    case OP_EXECUTOR_ENTER:
    case OP_EXECUTOR_LOOP_COND:
        for (int i = 0; i < op->result_count; i++) {
            value_map_set(&e->values, &op->results[i], mapped(e, op, 0));
        }
        return OK;
    default:
        return fail(RN_INVALID_MODEL, "%s cannot stand in an executor graph", op->name->text);
    }
}

static Status emit_items(Emitter *e, Items roots, Place place) {
    Items order = {0};
    TRY(flow_order(&e->flow, roots, &order));
    *e->count += order.count;
    REQUIRE(*e->count <= MAX_MODEL_OPS, RN_EXHAUSTED, "the model has over %d ops", MAX_MODEL_OPS);
    for (size_t i = 0; i < order.count; i++) {
        const Item *item = order.at[i];
        const Construct *construct = item->construct;
        if (!construct || item != &construct->item) {
            TRY(emit_node(e, item->op, place));
        } else if (construct->kind == CONSTRUCT_BRANCHES) {
            TRY(emit_branches(e, construct, place));
        } else if (construct->kind == CONSTRUCT_FRAME) {
            TRY(emit_loop(e, construct, place));
        } else {
            TRY(emit_items(e, construct->members[0], place));
        }
    }
    return OK;
}

typedef struct Work {
    Arena *scratch;
    size_t count;
} Work;

static Status replace_graph(Op *graph, void *context) {
    if (op_code(graph) != OP_EXECUTOR_GRAPH) {
        return OK;
    }
    Work *work = context;
    Arena *arena = arena_create(work->scratch);
    Emitter e = {.module = graph->module, .values = {.arena = arena}, .count = &work->count};
    TRY(flow_analyse(arena, graph, &e.flow));
    TRY(emit_items(&e, e.flow.members, (Place){graph->block, graph}));
    for (int i = 0; i < graph->result_count; i++) {
        value_replace(&graph->results[i], mapped(&e, e.flow.block->last, i));
    }
    op_erase(graph);
    FOR_EACH_OP (op, e.flow.block) {
        for (int i = 0; i < op->result_count; i++) {
            REQUIRE(!op->results[i].uses, RN_UNSUPPORTED,
                    "node \"%s\" is used where it is not alive", op_label(op));
        }
    }
    arena_free(arena);
    return OK;
}

static Status functionalize_function(PassContext *context, Op *function, void *work) {
    (void)context;
    return op_walk(function, replace_graph, work);
}

static Status functionalize(PassContext *context) {
    return tidy_functions(context, false, functionalize_function, &(Work){context->scratch});
}

const Pass functionalize_pass = {
    "functionalize", "turn executor graphs, with Switch and Merge, into plain ops and regions",
    functionalize};
