// Brings scans that do not depend on each other together, so that the executor can run them side
// by side: the two directions of a bidirectional layer, or the towers of a Siamese network.
#include "passes/loops/loops.h"

typedef struct Search {
    Table dependent; // the first scan, and the ops after it that need its results
    bool needs_them;
} Search;

static Status look_at_operands(Op *op, void *context) {
    Search *search = context;
    for (int i = 0; i < op->operand_count; i++) {
        const Op *producer = op_operand(op, i)->op;
        search->needs_them = search->needs_them || table_get(&search->dependent, KEY_OF(producer));
    }
    return OK;
}

static bool is_dependent(Search *search, Op *op) {
    search->needs_them = false;
    status_unwind_if(look_at_operands(op, search));
    status_unwind_if(op_walk(op, look_at_operands, search));
    return search->needs_them;
}

// Moves the scan down to the next one, and what needs its results to after that. Returns the op to
// go on from.
static Op *join_next_scan(Arena *scratch, Op *scan) {
    Search search = {{.arena = scratch}};
    ARRAY(Op *) delayed = {0};
    table_set(&search.dependent, KEY_OF(scan), scan);
    Op *op = scan->next;
    for (; op->next && !op->region_count && !(op_effects(op) & OP_EFFECTS); op = op->next) {
        if (is_dependent(&search, op)) {
            table_set(&search.dependent, KEY_OF(op), op);
            ARRAY_PUSH(scratch, delayed, op);
        }
    }
    if (op_code(op) != OP_SCAN || op_effects(op) & OP_EFFECTS || is_dependent(&search, op)) {
        return op;
    }
    Op *after = op->next;
    op_insert(scan, op->block, op);
    for (size_t i = 0; i < delayed.count; i++) {
        op_insert(delayed.at[i], op->block, after);
    }
    return op->next;
}

static Status pair_scans(PassContext *context, Op *function) {
    for (Op *op = op_body(function, 0)->first; op;) {
        bool is_pure_scan = op_code(op) == OP_SCAN && !(op_effects(op) & OP_EFFECTS);
        op = is_pure_scan ? join_next_scan(context->scratch, op) : op->next;
    }
    return OK;
}

const Pass pair_scans_pass = {"pair-scans",
                              "put scans that can run side by side next to each other",
                              .on_function = pair_scans};
