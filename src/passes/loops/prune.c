// The `prune-loops` pass: drops what loops carry and branches give for nobody.
#include "passes/dead.h"
#include "passes/loops/loops.h"

// A result that is dropped can free others in the loops around and inside it.
enum { MAX_ROUNDS = 8 };

typedef struct Liveness {
    Arena *scratch;
    Op *loop;
    Block *body;
    int first_argument, carried;
    bool *needed; // for each operand
    Table reached;
    ARRAY(Op *) work;
} Liveness;

static void reach(Liveness *l, Op *op) {
    if (!table_get(&l->reached, KEY_OF(op))) {
        table_set(&l->reached, KEY_OF(op), op);
        ARRAY_PUSH(l->scratch, l->work, op);
    }
}

static void need_value(Liveness *l, const Value *value);

static void need_operand(Liveness *l, int index) {
    if (index >= 0 && !l->needed[index]) {
        l->needed[index] = true;
        if (index < l->carried) {
            need_value(l, op_operand(l->body->last, index));
        }
    }
}

static void need_value(Liveness *l, const Value *value) {
    if (value_block(value)->region->op != l->loop) {
        return;
    }
    if (value->op) {
        reach(l, value->op);
    } else {
        need_operand(l, value->index - l->first_argument);
    }
}

static Status need_operands(Op *op, void *context) {
    for (int i = 0; i < op->operand_count; i++) {
        need_value(context, op_operand(op, i));
    }
    return OK;
}

static void find_needed(Liveness *l) {
    for (int region = 0; region < l->loop->region_count; region++) {
        FOR_EACH_OP (op, op_body(l->loop, region)) {
            bool is_test = !op->next && op->block != l->body;
            if (is_test || (op_effects(op) & (OP_WRITES_STATE | OP_CHECKS))) {
                reach(l, op);
            }
        }
    }
    for (int i = 0; i < l->loop->result_count; i++) {
        if (op_result(l->loop, i)->uses && i < l->carried) {
            need_operand(l, i);
        } else if (op_result(l->loop, i)->uses) {
            need_value(l, op_operand(l->body->last, i));
        }
    }
    while (l->work.count) {
        Op *op = l->work.at[--l->work.count];
        status_unwind_if(need_operands(op, l));
        status_unwind_if(op_walk(op, need_operands, l));
    }
}

// A value that the body passes on, or sets to its initial value, is that value throughout.
static void forward_unchanged(Liveness *l) {
    for (int i = 0; i < l->carried; i++) {
        Value *initial = op_operand(l->loop, i);
        Value *next = op_operand(l->body->last, i);
        bool same_constant =
            value_constant(next) && value_constant(next) == value_constant(initial);
        if (next != l->body->arguments.at[l->first_argument + i] && next != initial &&
            !same_constant) {
            continue;
        }
        for (int region = 0; region < l->loop->region_count; region++) {
            value_replace(op_body(l->loop, region)->arguments.at[l->first_argument + i], initial);
        }
        value_replace(op_result(l->loop, i), initial);
    }
}

static bool all_of(const bool *flags, int count) {
    return memchr(flags, false, (size_t)count) == NULL;
}

static bool prune_loop(Arena *scratch, Op *loop) {
    bool is_scan = op_code(loop) == OP_SCAN;
    Liveness l = {scratch,
                  loop,
                  op_body(loop, !is_scan),
                  is_scan,
                  is_scan ? scan_carried_count(loop) : loop->operand_count,
                  NEW_ARRAY(scratch, bool, loop->operand_count),
                  {.arena = scratch}};
    forward_unchanged(&l);
    find_needed(&l);
    bool *results = NEW_ARRAY(scratch, bool, loop->result_count);
    int carried = 0;
    for (int i = 0; i < loop->result_count; i++) {
        results[i] = i < l.carried ? l.needed[i] : op_result(loop, i)->uses != NULL;
        carried += i < l.carried && results[i];
    }
    int arguments = loop->operand_count - is_scan;
    if (all_of(l.needed, arguments) && all_of(results, loop->result_count)) {
        return false;
    }
    op_keep_operands(l.body->last, results);
    bool *kept_arguments = NEW_ARRAY(scratch, bool, loop->operand_count + 1);
    kept_arguments[0] = true; // a scan's index
    memcpy(kept_arguments + l.first_argument, l.needed, (size_t)arguments * sizeof(bool));
    for (int region = 0; region < loop->region_count; region++) {
        remove_dead_ops(op_body(loop, region));
        block_keep_arguments(op_body(loop, region), kept_arguments);
    }
    if (is_scan) {
        l.needed[arguments] = true;
        op_set_attr(loop, "carried", attr_int(loop->module->arena, carried));
    }
    op_keep_operands(loop, l.needed);
    op_keep_results(loop, results);
    return true;
}

static bool prune_case(Arena *scratch, Op *op) {
    bool *keep = NEW_ARRAY(scratch, bool, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        keep[i] = op_result(op, i)->uses != NULL;
    }
    if (all_of(keep, op->result_count)) {
        return false;
    }
    for (int region = 0; region < op->region_count; region++) {
        op_keep_operands(op_body(op, region)->last, keep);
    }
    op_keep_results(op, keep);
    return true;
}

static bool prune_block(Arena *scratch, Block *block) {
    bool changed = false;
    FOR_EACH_OP_REVERSED (op, block) {
        if (op_is_dead(op)) {
            op_erase(op);
            continue;
        }
        for (int region = 0; region < op->region_count; region++) {
            changed |= prune_block(scratch, op_body(op, region));
        }
        if (op_code(op) == OP_CASE) {
            changed |= prune_case(scratch, op);
        } else if (op_is_loop(op)) {
            changed |= prune_loop(scratch, op);
        }
    }
    return changed;
}

void prune_regions(Arena *scratch, Op *function) {
    int round = 0;
    while (round < MAX_ROUNDS && prune_block(scratch, op_body(function, 0))) {
        round++;
    }
}

static Status prune_loops(PassContext *context, Op *function) {
    if (function_has_regions(function)) {
        prune_regions(context->scratch, function);
    }
    return OK;
}

const Pass prune_loops_pass = {"prune-loops", "drop what loops carry and branches give for nobody",
                               .on_function = prune_loops};
