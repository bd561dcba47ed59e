// Puts each node of an executor graph in the innermost scope of its inputs.
#include "passes/tidy/flow.h"

static Status malformed(const Item *item, const char *why) {
    return fail(RN_UNSUPPORTED,
                "the control flow at node \"%s\" is not a loop or a conditional: %s",
                op_label(item->op), why);
}

Item *flow_producer(const Flow *flow, const Value *value) {
    return value->op && value->op->block == flow->block ? value->op->mark : NULL;
}

static bool is_control(const Value *value) {
    return value->type->kind == TYPE_CONTROL;
}

static bool is_switch(const Op *op) {
    return op_code(op) == OP_EXECUTOR_SWITCH || op_code(op) == OP_EXECUTOR_SWITCH_N;
}

int merge_back_edge(const Op *merge) {
    for (int i = 0; i < merge->operand_count && i < 2; i++) {
        if (value_op(op_operand(merge, i), OP_EXECUTOR_SOURCE) &&
            op_operand(merge, i)->index == 0) {
            return i;
        }
    }
    return -1;
}

Status flow_order(Flow *flow, Items roots, Items *order) {
    Item top = {.needs = roots};
    Items stack = {0};
    ARRAY_PUSH(flow->arena, stack, &top);
    flow->stamp++;
    while (stack.count > 1 || top.cursor < roots.count) {
        Item *item = stack.at[stack.count - 1];
        if (item->cursor == item->needs.count) {
            item->is_open = false;
            ARRAY_PUSH(flow->arena, *order, item);
            stack.count--;
            continue;
        }
        Item *need = item->needs.at[item->cursor++];
        if (need->stamp != flow->stamp) {
            need->stamp = flow->stamp;
            need->cursor = 0;
            need->is_open = true;
            ARRAY_PUSH(flow->arena, stack, need);
        } else if (need->is_open) {
            return malformed(need, "it needs its own result");
        }
    }
    return OK;
}

// ---- Scopes ----

Construct *flow_leader(Construct *construct) {
    while (construct && construct->same) {
        if (construct->same->same) {
            construct->same = construct->same->same;
        }
        construct = construct->same;
    }
    return construct;
}

static int depth_of(Scope scope) {
    return scope.construct ? scope.construct->depth : 0;
}

static const Value *origin_of(const Flow *flow, const Value *value) {
    const Item *producer = flow_producer(flow, value);
    return producer && producer->origin ? producer->origin : value;
}

Scope flow_scope_of(const Flow *flow, const Value *value) {
    const Item *node = flow_producer(flow, value);
    if (!node) {
        return (Scope){0};
    }
    if (node->construct && is_switch(node->op) && !is_control(value)) {
        // In a loop, the side that the Exit reads is the second.
        bool in_loop = node->construct->kind == CONSTRUCT_BODY;
        return (Scope){node->construct, in_loop ? value->index != 1 : value->index};
    }
    if (op_code(node->op) == OP_EXECUTOR_ENTER) {
        return (Scope){node->construct};
    }
    return node->scope;
}

// Makes two scopes of one depth the same, if they are under the same conditions.
static bool unite(const Flow *flow, Scope a, Scope b) {
    for (;; a = a.construct->item.scope, b = b.construct->item.scope) {
        a.construct = flow_leader(a.construct);
        b.construct = flow_leader(b.construct);
        if (a.side != b.side || a.construct == b.construct) {
            return a.side == b.side;
        }
        if (!a.construct || !b.construct || a.construct->kind != CONSTRUCT_BRANCHES ||
            b.construct->kind != CONSTRUCT_BRANCHES ||
            a.construct->side_count != b.construct->side_count ||
            origin_of(flow, op_operand(a.construct->chooser->op, 1)) !=
                origin_of(flow, op_operand(b.construct->chooser->op, 1))) {
            return false;
        }
        b.construct->same = a.construct;
    }
}

// Narrows the item's scope to one that is within `other` too.
static Status join(const Flow *flow, Item *item, Scope other) {
    Scope inner = depth_of(item->scope) >= depth_of(other) ? item->scope : other;
    Scope outer = depth_of(item->scope) >= depth_of(other) ? other : item->scope;
    item->scope = inner;
    while (depth_of(inner) > depth_of(outer)) {
        inner = inner.construct->item.scope;
    }
    return unite(flow, outer, inner) ? OK : malformed(item, "its inputs are in different branches");
}

static Status join_inputs(const Flow *flow, Item *item, const Item *node) {
    for (size_t i = 0; i < node->inputs.count; i++) {
        TRY(join(flow, item, flow_scope_of(flow, node->inputs.at[i])));
    }
    return OK;
}

static Construct *construct_create(Flow *flow, ConstructKind kind, Op *op, int side_count) {
    Construct *construct = NEW(flow->arena, Construct);
    *construct = (Construct){kind, .item = {op, construct}, .side_count = side_count,
                             .members = NEW_ARRAY(flow->arena, Items, side_count)};
    return construct;
}

static Status construct_place(Construct *construct, Scope scope) {
    construct->item.scope = scope;
    construct->depth = depth_of(scope) + 1;
    REQUIRE(construct->depth < MAX_NESTING, RN_UNSUPPORTED, "control flow is nested over %d deep",
            MAX_NESTING);
    return OK;
}

static Construct *construct_around(Scope scope, ConstructKind kind) {
    return scope.construct && scope.construct->kind == kind ? flow_leader(scope.construct) : NULL;
}

// ---- Placing nodes, inputs first ----

static Status place_frame(Flow *flow, Construct *frame) {
    for (size_t i = 0; i < frame->enters.count; i++) {
        TRY(join_inputs(flow, &frame->item, frame->enters.at[i]));
    }
    TRY(construct_place(frame, frame->item.scope));
    return construct_place(frame->body, (Scope){frame});
}

static Status place_switch(Flow *flow, Item *node) {
    TRY(join_inputs(flow, node, node));
    node->origin = origin_of(flow, op_operand(node->op, 0));
    if (value_op(origin_of(flow, op_operand(node->op, 1)), OP_EXECUTOR_LOOP_COND)) {
        Construct *frame = construct_around(node->scope, CONSTRUCT_FRAME);
        node->construct = frame ? frame->body : NULL;
        return frame ? OK : malformed(node, "it is outside its loop");
    }
    if (node->op->result_count < 2) {
        return malformed(node, "it has no outputs");
    }
    node->construct =
        construct_create(flow, CONSTRUCT_BRANCHES, node->op, node->op->result_count - 1);
    node->construct->chooser = node;
    return construct_place(node->construct, node->scope);
}

static Status place_merge(Flow *flow, Item *node) {
    const Op *op = node->op;
    int back = merge_back_edge(op);
    int count = 0;
    while (count < op->operand_count && !is_control(op_operand(op, count))) {
        count++;
    }
    if (back >= 0) {
        node->scope = flow_scope_of(flow, op_operand(op, 1 - back));
        Construct *frame = construct_around(node->scope, CONSTRUCT_FRAME);
        if (!frame || count != 2 || !value_op(op_operand(op, 1 - back), OP_EXECUTOR_ENTER)) {
            return malformed(node, "it lacks an Enter");
        }
        ARRAY_PUSH(flow->arena, frame->merges, node);
        return OK;
    }
    if (count <= 1) {
        return join_inputs(flow, node, node);
    }
    Construct *first = construct_around(flow_scope_of(flow, op_operand(op, 0)), CONSTRUCT_BRANCHES);
    bool *seen = NEW_ARRAY(flow->arena, bool, count);
    for (int i = 0; i < count; i++) {
        Scope scope = flow_scope_of(flow, op_operand(op, i));
        if (!first || first->side_count != count || depth_of(scope) != first->depth ||
            !unite(flow, (Scope){first}, (Scope){scope.construct}) || seen[scope.side]) {
            return malformed(node, "it does not merge one value from each branch");
        }
        seen[scope.side] = true;
    }
    node->construct = first;
    node->scope = first->item.scope;
    return OK;
}

static Status place_exit(Flow *flow, Item *node) {
    const Value *value = op_operand(node->op, 0);
    Scope scope = flow_scope_of(flow, value);
    const Op *merge = value_op(origin_of(flow, value), OP_EXECUTOR_MERGE);
    Construct *body = construct_around(scope, CONSTRUCT_BODY);
    if (!body || scope.side != 1 || !merge || merge->block != flow->block ||
        merge_back_edge(merge) < 0 ||
        ((Item *)merge->mark)->scope.construct != body->item.scope.construct) {
        return malformed(node, "it does not give a loop's variable");
    }
    node->construct = body->item.scope.construct;
    node->scope = node->construct->item.scope;
    // The one value that matters to it from now on.
    node->inputs.count = 0;
    ARRAY_PUSH(flow->arena, node->inputs, op_result(merge, 0));
    return OK;
}

// A trigger runs whether or not the branches of its inputs do.
static Status place_trigger(Flow *flow, Item *node) {
    for (size_t i = 0; i < node->inputs.count; i++) {
        Scope scope = flow_scope_of(flow, node->inputs.at[i]);
        while (construct_around(scope, CONSTRUCT_BRANCHES)) {
            scope = scope.construct->item.scope;
        }
        TRY(join(flow, node, scope));
    }
    return OK;
}

static const Value *passed_on(const Op *island) {
    const Op *first = island->region_count ? op_body(island, 0)->first : NULL;
    bool wraps = first && op_code(first) == OP_TF_IDENTITY && first->next &&
                 op_code(first->next) == OP_EXECUTOR_YIELD && first->next->operand_count == 1 &&
                 op_operand(first->next, 0)->op == first;
    return wraps ? op_operand(first, 0) : NULL;
}

static Status place(Flow *flow, Item *node) {
    if (node->construct && node == &node->construct->item) {
        return place_frame(flow, node->construct);
    }
    switch (op_code(node->op)) {
    case OP_EXECUTOR_ENTER:
        node->scope = node->construct->item.scope;
        node->origin = origin_of(flow, op_operand(node->op, 0));
        return OK;
    case OP_EXECUTOR_SWITCH:
    case OP_EXECUTOR_SWITCH_N:
        return place_switch(flow, node);
    case OP_EXECUTOR_MERGE:
        return place_merge(flow, node);
    case OP_EXECUTOR_SOURCE:
        FOR_EACH_USE (use, op_result(node->op, 0)) {
            if (op_code(use->op) != OP_EXECUTOR_MERGE ||
                merge_back_edge(use->op) != use_index(use)) {
                return malformed(node, "only a loop's Merge may use a NextIteration");
            }
        }
        return OK;
    case OP_EXECUTOR_EXIT:
        return place_exit(flow, node);
    case OP_EXECUTOR_TRIGGER:
        return place_trigger(flow, node);
    case OP_EXECUTOR_LOOP_COND: {
        TRY(join_inputs(flow, node, node));
        Construct *frame = construct_around(node->scope, CONSTRUCT_FRAME);
        if (!frame || frame->chooser) {
            return malformed(node, "a loop has one condition");
        }
        frame->chooser = node;
        return OK;
    }
    default: {
        const Value *value = passed_on(node->op);
        node->origin = value ? origin_of(flow, value) : NULL;
        return join_inputs(flow, node, node);
    }
    }
}

// A sink runs at the end of the body of the loop whose Merge it feeds.
static Status place_sinks(Flow *flow, Construct *frame) {
    if (!frame->chooser) {
        return malformed(&frame->item, "its loop has no condition");
    }
    for (size_t i = 0; i < frame->merges.count; i++) {
        const Op *merge = frame->merges.at[i]->op;
        Item *source = flow_producer(flow, op_operand(merge, merge_back_edge(merge)));
        if (!source || !source->sink) {
            return malformed(frame->merges.at[i], "its NextIteration has no input");
        }
        TRY(join(flow, source->sink, (Scope){frame->body}));
        if (source->sink->scope.construct != frame->body) {
            return malformed(source->sink, "its value is not alive in every trip");
        }
    }
    return OK;
}

// ---- From edges between nodes to needs between the items of each scope ----

static void add_member(Flow *flow, Item *item) {
    Construct *construct = flow_leader(item->scope.construct);
    Items *members = construct ? &construct->members[item->scope.side] : &flow->members;
    ARRAY_PUSH(flow->arena, *members, item);
}

static bool closes(const Item *node) {
    return node->construct &&
           (op_code(node->op) == OP_EXECUTOR_MERGE || op_code(node->op) == OP_EXECUTOR_EXIT);
}

static void add_need(Flow *flow, Item *user, Item *need) {
    need = closes(need) ? &flow_leader(need->construct)->item : need;
    while (op_code(user->op) == OP_EXECUTOR_TRIGGER &&
           depth_of(need->scope) > depth_of(user->scope)) {
        need = &flow_leader(need->scope.construct)->item;
    }
    while (depth_of(user->scope) > depth_of(need->scope)) {
        user = &flow_leader(user->scope.construct)->item;
    }
    if (depth_of(user->scope) == depth_of(need->scope)) {
        ARRAY_PUSH(flow->arena, user->needs, need);
    }
}

static void link_node(Flow *flow, Item *node) {
    Construct *construct = flow_leader(node->construct);
    Item *user = node;
    if (op_code(node->op) == OP_EXECUTOR_SOURCE) {
        return;
    }
    if (op_code(node->op) == OP_EXECUTOR_EXIT) {
        ARRAY_PUSH(flow->arena, construct->exits, node);
        return;
    }
    if (closes(node)) {
        ARRAY_PUSH(flow->arena, construct->merges, node);
        user = &construct->item;
    } else {
        add_member(flow, node);
    }
    if (construct && construct->kind == CONSTRUCT_BRANCHES && construct->chooser == node) {
        add_member(flow, &construct->item);
        add_need(flow, &construct->item, node);
    } else if (op_code(node->op) == OP_EXECUTOR_ENTER) {
        add_need(flow, &construct->item, node);
    }
    for (size_t i = 0; i < node->inputs.count; i++) {
        Item *need = flow_producer(flow, node->inputs.at[i]);
        if (op_code(need->op) != OP_EXECUTOR_SOURCE) {
            add_need(flow, user, need);
        }
    }
}

// ---- Finding nodes ----

typedef struct Gathering {
    Flow *flow;
    Item *node;
} Gathering;

static Status gather_inputs(Op *op, void *context) {
    const Gathering *g = context;
    for (int i = 0; i < op->operand_count; i++) {
        if (flow_producer(g->flow, op_operand(op, i))) {
            ARRAY_PUSH(g->flow->arena, g->node->inputs, op_operand(op, i));
        }
    }
    return OK;
}

static void reach(Flow *flow, Items *reached, Item *node) {
    if (node && !node->is_reached) {
        node->is_reached = true;
        ARRAY_PUSH(flow->arena, *reached, node);
    }
}

static Construct *frame_of(Flow *flow, Table *frames, Item *enter) {
    TableEntry *entry = table_entry(frames, op_string(enter->op, "frame_name", ""));
    if (!entry->value) {
        Construct *frame = entry->value = construct_create(flow, CONSTRUCT_FRAME, enter->op, 1);
        frame->body = construct_create(flow, CONSTRUCT_BODY, enter->op, 2);
    }
    return entry->value;
}

// Here a node needs those that give its inputs; and every Enter needs its frame, which needs the
// inputs of them all, so that the frame is placed before anything in it.
static Status find_nodes(Flow *flow, Op *fetch, Table *frames, Items *reached) {
    FOR_EACH_OP (op, flow->block) {
        op->mark = NEW(flow->arena, Item);
        ((Item *)op->mark)->op = op;
    }
    FOR_EACH_OP (op, flow->block) {
        Item *source =
            op_code(op) == OP_EXECUTOR_SINK ? flow_producer(flow, op_operand(op, 0)) : NULL;
        if (source) {
            source->sink = op->mark;
        }
    }
    reach(flow, reached, fetch->mark);
    for (size_t i = 0; i < reached->count; i++) {
        Item *node = reached->at[i];
        Item *user = node;
        TRY(gather_inputs(node->op, &(Gathering){flow, node}));
        TRY(op_walk(node->op, gather_inputs, &(Gathering){flow, node}));
        if (op_code(node->op) == OP_EXECUTOR_ENTER) {
            node->construct = frame_of(flow, frames, node);
            user = &node->construct->item;
            ARRAY_PUSH(flow->arena, node->construct->enters, node);
            ARRAY_PUSH(flow->arena, node->needs, user);
        }
        for (size_t j = 0; j < node->inputs.count; j++) {
            Item *need = flow_producer(flow, node->inputs.at[j]);
            ARRAY_PUSH(flow->arena, user->needs, need);
            reach(flow, reached, need);
        }
        reach(flow, reached, node->sink);
    }
    return OK;
}

// Gives up, and says so, where it had to change the graph.
static Status analyse(Flow *flow, Op *fetch, bool *changed) {
    Arena *arena = flow->arena;
    Table frames = {.arena = arena};
    Items reached = {0};
    Items order = {0};
    TRY(find_nodes(flow, fetch, &frames, &reached));
    // The graph's own order stands wherever the needs allow.
    reached.count = 0;
    FOR_EACH_OP (op, flow->block) {
        if (op != fetch && ((Item *)op->mark)->is_reached) {
            ARRAY_PUSH(arena, reached, op->mark);
        }
    }
    TRY(flow_order(flow, reached, &order));
    for (size_t i = 0; i < order.count; i++) {
        TRY(place(flow, order.at[i]));
        order.at[i]->needs.count = 0;
    }
    TRY(flow_separate(flow, order, changed));
    if (*changed) {
        return OK;
    }
    for (size_t i = 0; i < frames.entries.count; i++) {
        TRY(place_sinks(flow, frames.entries.at[i].value));
    }
    for (size_t i = 0; i < order.count; i++) {
        Item *item = order.at[i];
        if (item->construct && item == &item->construct->item) {
            add_member(flow, item);
        } else {
            link_node(flow, item);
        }
    }
    for (int i = 0; i < fetch->operand_count; i++) {
        const Value *value = op_operand(fetch, i);
        if (!is_control(value) && flow_scope_of(flow, value).construct) {
            return malformed(flow_producer(flow, value), "it is fetched from inside one");
        }
    }
    return OK;
}

Status flow_analyse(Arena *arena, Op *graph, Flow *flow) {
    Op *fetch = region_terminator(graph, 0);
    int *examined = NEW(arena, int);
    for (;;) {
        bool changed = false;
        *flow = (Flow){arena_create(arena), fetch->block, .examined = examined};
        TRY(analyse(flow, fetch, &changed));
        if (!changed) {
            return OK;
        }
        arena_free(flow->arena);
    }
}
