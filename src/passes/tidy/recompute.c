// TensorFlow 1's gradient of a conditional is a second conditional, which needs both the results of
// the first and values from inside its branches. It gets its own copy of what computes those.
#include "passes/tidy/flow.h"

// Each costs a pass over the graph.
enum { MAX_SEPARATED = 1024 };

static bool is_merge_of(const Item *node, const Construct *branches) {
    return op_code(node->op) == OP_EXECUTOR_MERGE && flow_leader(node->construct) == branches;
}

// Its switches count as inside, and its merges do not.
static bool is_inside(const Item *node, const Construct *branches) {
    for (Scope s = node->scope; s.construct; s = s.construct->item.scope) {
        if (flow_leader(s.construct) == branches) {
            return true;
        }
    }
    return flow_leader(node->construct) == branches && !is_merge_of(node, branches);
}

// Marks the nodes that need a result of the conditional, and returns whether one is inside it.
static bool mark_late(const Flow *flow, Items order, const Construct *branches) {
    bool found = false;
    for (size_t i = 0; i < order.count; i++) {
        Item *node = order.at[i];
        node->is_late = false;
        for (size_t j = 0; j < node->inputs.count; j++) {
            const Item *need = flow_producer(flow, node->inputs.at[j]);
            node->is_late |= need->is_late || is_merge_of(need, branches);
        }
        found |= node->is_late && is_inside(node, branches);
    }
    return found;
}

static Status require_repeatable(Op *op, void *context) {
    (void)context;
    REQUIRE(
        op_code(op) != OP_EXECUTOR_ENTER && !(op_traits(op) & (TRAIT_STATEFUL | TRAIT_TAKES_REF)),
        RN_UNSUPPORTED, "node \"%s\" is stateful or in a loop, and is needed by two conditionals",
        op_label(op));
    return OK;
}

static Status use_copies(Op *op, void *copies) {
    for (int i = 0; i < op->operand_count; i++) {
        op_set_operand(op, i, value_map_get(copies, op_operand(op, i)));
    }
    return OK;
}

static Status separate(Flow *flow, Items order, const Construct *branches) {
    for (size_t i = order.count; i-- > 0;) {
        const Item *node = order.at[i];
        for (size_t j = 0; j < node->inputs.count && (node->is_late || node->is_copied); j++) {
            Item *need = flow_producer(flow, node->inputs.at[j]);
            need->is_copied |= !need->is_late && is_inside(need, branches);
        }
    }
    ValueMap copies = {.arena = flow->arena};
    for (size_t i = 0; i < order.count; i++) {
        Op *op = order.at[i]->op;
        if (order.at[i]->is_copied) {
            TRY(require_repeatable(op, NULL));
            TRY(op_walk(op, require_repeatable, NULL));
            op_insert(op_clone(op, &copies), flow->block, op);
        } else if (order.at[i]->is_late) {
            TRY(use_copies(op, &copies));
            TRY(op_walk(op, use_copies, &copies));
        }
    }
    return OK;
}

Status flow_separate(Flow *flow, Items order, bool *changed) {
    // Only a conditional with a switch after one of its merges can need its own result.
    for (size_t i = 0; i < order.count && !*changed; i++) {
        Construct *branches = flow_leader(order.at[i]->construct);
        if (!branches || branches->kind != CONSTRUCT_BRANCHES || branches->is_examined) {
            continue;
        }
        if (is_merge_of(order.at[i], branches)) {
            branches->has_merged = true;
        } else if (branches->has_merged) {
            branches->is_examined = true;
            REQUIRE(++*flow->examined <= MAX_SEPARATED, RN_UNSUPPORTED,
                    "over %d conditionals are entered again after they give a result",
                    MAX_SEPARATED);
            *changed = mark_late(flow, order, branches);
            TRY(*changed ? separate(flow, order, branches) : OK);
        }
    }
    return OK;
}
