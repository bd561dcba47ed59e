// The `prune` pass: removes source ops that neither give a result nor have an effect.
#include "lower/lowering.h"
#include "passes/dead.h"
#include "passes/tidy/tidy.h"

// Ops that TensorFlow calls stateful, but that change nothing that a caller could see.
static bool only_reads(const Op *op) {
    static const char *const prefixes[] = {
        "tf.ReadVariable",      "tf.ResourceGather",  "tf.Var",
        "tf.IsVariable",        "tf.LookupTableFind", "tf.LookupTableSize",
        "tf.LookupTableExport", "tf.Restore",
    };
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        if (strncmp(op->name->text, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return op->operand_count == 0;
}

// Apart from what its regions hold.
static bool has_effect(const Op *op) {
    switch (op_code(op)) {
    case OP_TF_CONST:
    case OP_TF_NO_OP:
    case OP_TF_DISABLE_COPY_ON_READ:
    case OP_TF_WHILE_REGION:
    case OP_TF_IF_REGION:
    case OP_TF_CASE_REGION:
        return false;
    default:
        break;
    }
    if (strncmp(op->name->text, "tf.", 3) != 0 || op->result_count == 0) {
        return (op_effects(op) & (OP_WRITES_STATE | OP_CHECKS)) != 0 || op->result_count == 0;
    }
    const OpTraits *traits = op_traits_find(op->name->text + 3);
    if (!traits) {
        return !lowering_find(op); // an op that we do not know may do anything
    }
    return (traits->flags & (TRAIT_STATEFUL | TRAIT_TAKES_REF)) && !only_reads(op);
}

// Returns whether what is left has an effect.
static bool prune_block(Block *block) {
    bool any = false;
    FOR_EACH_OP_REVERSED (op, block) {
        bool effect = false;
        for (int i = 0; i < op->region_count; i++) {
            for (Block *inner = op->regions[i].first; inner; inner = inner->next) {
                effect |= prune_block(inner);
            }
        }
        if (op == block->last) {
            continue;
        }
        bool used = op_is_used(op);
        effect = effect || ((!used || !any) && has_effect(op));
        if (!effect && !used) {
            op_erase(op);
        }
        any |= effect;
    }
    return any;
}

static Status prune_function(PassContext *context, Op *function, void *unused) {
    (void)context;
    (void)unused;
    Block *body = op_body(function, 0);
    prune_block(body);
    if (op_attr(function, ENTRY_INITIALIZER) && body->first == body->last && !body->next) {
        op_erase(function);
    }
    return OK;
}

static Status prune(PassContext *context) {
    return tidy_functions(context, true, prune_function, NULL);
}

const Pass prune_pass = {"prune", "remove source ops that nothing needs", prune};
