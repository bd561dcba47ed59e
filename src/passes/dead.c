// Removing ops whose results nothing uses.
#include "passes/dead.h"

bool op_is_used(const Op *op) {
    for (int i = 0; i < op->result_count; i++) {
        if (op->results[i].uses) {
            return true;
        }
    }
    return false;
}

bool op_is_dead(const Op *op) {
    if (op_is_used(op)) {
        return false;
    }
    if (op_code(op) == OP_CONST) {
        return true;
    }
    return op_code(op) != OP_YIELD && op_code(op) != OP_RETURN &&
           !(op_effects(op) & (OP_WRITES_STATE | OP_CHECKS));
}

void remove_dead_ops(Block *block) {
    FOR_EACH_OP_REVERSED (op, block) {
        if (op_is_dead(op)) {
            op_erase(op);
            continue;
        }
        for (int i = 0; i < op->region_count; i++) {
            for (Block *inner = op->regions[i].first; inner; inner = inner->next) {
                remove_dead_ops(inner);
            }
        }
    }
}
