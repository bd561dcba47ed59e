// The driver of local rewrites on core ops.
#include "passes/rewrite/rewrite.h"

#include "ops/facts.h"
#include "ops/fold.h"
#include "passes/dead.h"
#include "passes/rewrite/sizes.h"

// A sweep visits the ops that it builds, so a later one only finds what a use that has since gone
// stood in the way of. Both limits keep the time linear whatever the rules do.
enum { MAX_SWEEPS = 8, CHANGES_PER_OP = 32, FREE_CHANGES = 1024 };

typedef ARRAY(const Rule *) RuleList;

typedef struct Rewriter {
    PassContext *context;
    Arena *scratch; // of one sweep
    // By the root that they can match: an op's code, or after those a scalar op.
    RuleList rules[OP_CODE_COUNT + SCALAR_COUNT];
    Table seen; // ops, by a hash of what they compute
    SizeSources sizes;
    ARRAY(Op *) suspects; // may have lost their last use
    size_t changes, allowed_changes;
} Rewriter;

// ---- Dead ops ----

static bool is_met_assertion(const Op *op) {
    double truth = 0;
    return op_code(op) == OP_ASSERT && value_is_splat(op_operand(op, 0), &truth) && truth != 0;
}

// Erases the op, and whatever only it used.
static void erase_with_operands(Rewriter *r, Op *op) {
    while (op) {
        op_erase(op);
        for (int i = 0; i < op->operand_count; i++) {
            Value *operand = op_operand(op, i);
            if (operand->op && !operand->uses) {
                ARRAY_PUSH(r->scratch, r->suspects, operand->op);
            }
        }
        for (op = NULL; !op && r->suspects.count > 0;) {
            op = r->suspects.at[--r->suspects.count];
            op = op->block && op->region_count == 0 && op_is_dead(op) ? op : NULL;
        }
    }
}

// ---- One op ----

// Whether the op is well typed, as far as is known.
static bool infer_again(Op *op) {
    enum { FEW = 4 };
    bool is_settled = true;
    for (int i = 0; i < op->result_count; i++) {
        const Type *type = op->results[i].type;
        is_settled = is_settled && shape_is_static(&type->shape) && !type_has_facts(type);
    }
    for (int i = 0; i < op->operand_count; i++) {
        is_settled = is_settled && value_rank(op_operand(op, i)) != RANK_UNKNOWN;
    }
    if (is_settled) {
        return true;
    }
    Value few[FEW];
    Value *old =
        op->result_count <= FEW ? few : NEW_ARRAY(op->module->arena, Value, op->result_count);
    memcpy(old, op->results, op->result_count * sizeof *old);
    Status status = op_refresh(op);
    bool is_typed = !status;
    rn_status_free(status); // the op will fail by itself, if it ever runs
    for (int i = 0; is_typed && i < op->result_count; i++) {
        sizes_keep(op->module, &op->results[i], old[i].type, old[i].facts);
    }
    return is_typed;
}

static bool computes_same(const Op *a, const Op *b) {
    bool same = a->name == b->name && a->operand_count == b->operand_count &&
                a->result_count == b->result_count;
    for (int i = 0; same && i < a->operand_count; i++) {
        same = op_operand(a, i) == op_operand(b, i);
    }
    return same && attrs_equal(a->attrs, b->attrs);
}

// An earlier op that computes the same; else NULL, and this op is noted.
static Op *find_equal(Rewriter *r, Op *op) {
    uint64_t hash = attrs_hash(op->attrs) ^ (uintptr_t)op->name;
    for (int i = 0; i < op->operand_count; i++) {
        hash = hash_bytes(&op->operands[i].value, sizeof(Value *), hash);
    }
    TableEntry *entry = table_entry(&r->seen, KEY_OF(hash));
    Op *earlier = entry->value;
    if (earlier && earlier != op && value_is_in_scope(earlier->results, op) &&
        computes_same(earlier, op)) {
        return earlier;
    }
    entry->value = op;
    return NULL;
}

static bool replace_by(Op *op, Value *value) {
    if (value) {
        value_replace(op->results, value);
    }
    return value != NULL;
}

static bool fold(Op *op) {
    Constant *const *folded = op_fold(op);
    Builder b = builder_before(op);
    for (int i = 0; folded && i < op->result_count; i++) {
        value_replace(&op->results[i], build_constant(&b, folded[i]));
    }
    return folded != NULL;
}

static bool merge(Rewriter *r, Op *op) {
    Op *earlier = find_equal(r, op);
    for (int i = 0; earlier && i < op->result_count; i++) {
        value_replace(&op->results[i], &earlier->results[i]);
    }
    return earlier != NULL;
}

static bool apply_rules(Rewriter *r, Op *op) {
    ScalarOp scalar = op_code(op) == OP_MAP ? op_scalar(op) : SCALAR_NONE;
    const RuleList *rules = &r->rules[scalar ? OP_CODE_COUNT + scalar : op_code(op)];
    for (size_t i = 0; i < rules->count; i++) {
        const Op *before = op->previous;
        Value *value = rule_apply(rules->at[i], op);
        if (!value) {
            continue;
        }
        if (value->op == op->previous && op->previous != before) {
            sizes_keep(op->module, value, op->results->type, op->results->facts);
        }
        if (r->context->rule_fired) {
            r->context->rule_fired(r->context, rules->at[i]->name, op);
        }
        return replace_by(op, value);
    }
    return false;
}

// Whether all uses of the op have gone to other values.
static bool simplify_op(Rewriter *r, Op *op) {
    const OpDef *def = op_def(op);
    if (!def || op->region_count > 0 || !infer_again(op) || op->result_count == 0 ||
        (def->flags & (OP_READS_STATE | OP_WRITES_STATE)) || r->changes > r->allowed_changes) {
        return false;
    }
    bool is_single = op->result_count == 1;
    return (is_single && def->identity && replace_by(op, def->identity(op))) || fold(op) ||
           replace_by(op, sizes_resolve(&r->sizes, op)) || merge(r, op) ||
           (is_single && apply_rules(r, op));
}

// ---- Sweeps ----

static void sweep_block(Rewriter *r, Block *block) {
    Module *module = r->context->module;
    for (size_t i = 0; i < block->arguments.count; i++) {
        sizes_note(&r->sizes, module, block->arguments.at[i]);
    }
    for (Op *op = block->first; op;) {
        Op *before = op->previous;
        if (is_met_assertion(op) || simplify_op(r, op)) {
            r->changes++;
            for (Op *built = op->previous; built != before;) {
                Op *earlier = built->previous;
                if (op_is_dead(built)) {
                    op_erase(built);
                }
                built = earlier;
            }
            // What was built is visited next.
            Op *next = before ? before->next : block->first;
            next = next == op ? op->next : next;
            erase_with_operands(r, op);
            op = next;
            continue;
        }
        for (int i = 0; i < op->region_count; i++) {
            if (op->regions[i].first) {
                sweep_block(r, op->regions[i].first);
            }
        }
        for (int i = 0; i < op->result_count; i++) {
            sizes_note(&r->sizes, module, &op->results[i]);
        }
        op = op->next;
    }
}

static void index_rule(Rewriter *r, const Rule *rule, const Pattern *pattern) {
    if (pattern->kind != PATTERN_OP) {
        for (int i = 0; i < pattern->part_count; i++) {
            index_rule(r, rule, pattern->parts[i]);
        }
        return;
    }
    bool is_any_map = pattern->code == OP_MAP && !pattern->scalar;
    ScalarOp end = is_any_map ? SCALAR_COUNT : pattern->scalar + 1;
    for (ScalarOp scalar = pattern->scalar; scalar < end; scalar++) {
        RuleList *list = &r->rules[scalar ? OP_CODE_COUNT + scalar : pattern->code];
        if (list->count == 0 || list->at[list->count - 1] != rule) {
            ARRAY_PUSH(r->scratch, *list, rule);
        }
    }
}

static Status allow_changes(Op *op, void *context) {
    ((Rewriter *)context)->allowed_changes += CHANGES_PER_OP + (size_t)op->operand_count;
    return OK;
}

void rewrite_function(PassContext *context, Op *function, const RuleSet *const *sets) {
    Arena *arena = arena_create(context->scratch);
    Rewriter r = {context, arena, .allowed_changes = FREE_CHANGES};
    for (; *sets; sets++) {
        for (size_t i = 0; i < (*sets)->count; i++) {
            index_rule(&r, &(*sets)->rules[i], (*sets)->rules[i].pattern);
        }
    }
    Block *body = op_body(function, 0);
    remove_dead_ops(body);
    status_unwind_if(op_walk(function, allow_changes, &r));
    r.scratch = arena_create(arena);
    for (int sweep = 0; sweep < MAX_SWEEPS; sweep++) {
        size_t earlier = r.changes;
        r.seen = r.sizes.table = (Table){.arena = r.scratch};
        r.suspects.at = NULL;
        r.suspects.capacity = 0;
        sweep_block(&r, body);
        arena_reset(r.scratch);
        if (r.changes == earlier) {
            break;
        }
        remove_dead_ops(body);
    }
    arena_free(arena);
    if (body->last && op_code(body->last) == OP_RETURN) {
        function_update_type(function);
    }
}
