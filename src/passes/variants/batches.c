// Two free batch sizes that meet in a loop could broadcast, and so its rows have no one shape. That
// is so in every decoder that starts from an encoder's state.
#include "passes/variants/batches.h"

#include "passes/regions.h"

static Status note_sizes(Op *op, void *sizes) {
    for (int i = 0; i < op->operand_count; i++) {
        const Shape *shape = value_shape(op_operand(op, i));
        for (int axis = 0; axis < shape->rank; axis++) {
            table_set(sizes, KEY_OF(shape->dims[axis]), op);
        }
    }
    return OK;
}

static Status note_loop(Op *op, void *sizes) {
    if (!op_is_loop(op)) {
        return OK;
    }
    TRY(note_sizes(op, sizes));
    return op_walk(op, note_sizes, sizes);
}

// The users of x get it with the first size of `leader`.
static void tie(Builder *b, Arena *scratch, Value *x, Value *leader) {
    ARRAY(Use *) uses = {0};
    FOR_EACH_USE (use, x) {
        ARRAY_PUSH(scratch, uses, use);
    }
    Dims dims = build_dims(b, x);
    Value *batch = build_dim(b, leader, 0);
    build_assert(b, build_equal(b, dims.at[0], batch), NO_VALUES,
                 "the inputs differ in their batch size");
    dims.at[0] = batch;
    Value *tied = build_reshape(b, x, dims);
    for (size_t i = 0; i < uses.count; i++) {
        op_set_operand(uses.at[i]->op, use_index(uses.at[i]), tied);
    }
}

bool tie_batches(Arena *scratch, Op *function) {
    Table in_loops = {scratch};
    status_unwind_if(op_walk(function, note_loop, &in_loops));
    Block *body = op_body(function, 0);
    Builder b = builder_before(body->first);
    Value *leader = NULL;
    bool changed = false;
    for (size_t i = 0; i < body->arguments.count; i++) {
        Value *x = body->arguments.at[i];
        Size batch = value_rank(x) > 0 ? value_size(x, 0) : 1;
        if (!size_is_symbol(batch) || !table_get(&in_loops, KEY_OF(batch))) {
            continue;
        }
        if (leader) {
            tie(&b, scratch, x, leader);
            changed = true;
        } else {
            leader = x;
        }
    }
    return changed;
}
