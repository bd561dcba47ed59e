// Finding and reporting the ops that cannot be lowered.
#include "lower/lowering.h"
#include "passes/lower/lowerer.h"

bool op_can_be_lowered(const Op *op) {
    return op_def(op) || (lowering_find(op) && !lowering_find(op)->refusal);
}

static Status count_op(Op *op, void *context) {
    Table *kinds = context;
    bool ends_region = !op->next && op->result_count == 0 && control_kind(op_parent(op));
    if (op_can_be_lowered(op) || control_kind(op) || ends_region || op_code(op) == OP_RETURN ||
        op_code(op) == OP_FUNC) {
        return OK;
    }
    const Lowering *lowering = lowering_find(op);
    TableEntry *entry = table_entry(kinds, KEY_OF(op->name));
    if (!entry->value) {
        UnsupportedOp *kind = entry->value = NEW(kinds->arena, UnsupportedOp);
        *kind =
            (UnsupportedOp){op_source_name(op), op_label(op), lowering ? lowering->refusal : NULL};
    }
    ((UnsupportedOp *)entry->value)->count++;
    return OK;
}

UnsupportedOps unsupported_find(Arena *arena, Op *root) {
    Table kinds = {.arena = arena};
    status_unwind_if(op_walk(root, count_op, &kinds));
    UnsupportedOps found = {0};
    for (size_t i = 0; i < kinds.entries.count; i++) {
        ARRAY_PUSH(arena, found, *(UnsupportedOp *)kinds.entries.at[i].value);
    }
    return found;
}

Status unsupported_report(Arena *arena, Op *root) {
    UnsupportedOps found = unsupported_find(arena, root);
    if (found.count == 0) {
        return OK;
    }
    Text list = {.arena = arena};
    for (size_t i = 0; i < found.count; i++) {
        const UnsupportedOp *kind = &found.at[i];
        text_printf(&list, "%s%s (", i ? ", " : "", kind->name);
        if (kind->count == 1) {
            text_printf(&list, "node \"%s\")", kind->node);
        } else {
            text_printf(&list, "%zu nodes, such as \"%s\")", kind->count, kind->node);
        }
        if (kind->refusal) {
            text_printf(&list, ", which %s", kind->refusal);
        }
    }
    bool one = found.count == 1;
    return fail(RN_UNSUPPORTED, "%zu %s not supported: %s; --composite can define %s", found.count,
                one ? "op is" : "ops are", text_string(&list), one ? "it" : "them");
}
