// Turns TensorArrays and Stacks, which ops change through a handle, into values that pass from each
// op to the next, and through the loops and branches that write them. See lower/tf/arrays.c.
#include "lower/tf/arrays.h"

#include "passes/lower/lowerer.h"

typedef struct Array {
    Op *creator;
    struct Array *forward; // of a gradient array
    Value *current;
} Array;

typedef ARRAY(Array *) Arrays;

typedef struct Threading {
    Arena *scratch;
    Table arrays;    // by the op that creates, opens, reads or writes one
    Table gradients; // by the forward array and the `source` attribute
    Table written;   // the Arrays from outside that a loop or branch writes
    Table pairs;     // of an op and an array, that `written` lists
    const Type *list_type;
} Threading;

static Array *array_behind(const Threading *t, const Value *handle) {
    const Op *op = skip_identities(handle)->op;
    ArrayRole role = op ? array_role(op) : ARRAY_NONE;
    bool gives_handle = role == ARRAY_CREATES || role == ARRAY_OPENS_GRADIENT;
    return gives_handle ? table_get(&t->arrays, KEY_OF(op)) : NULL;
}

static Array *create_array(Threading *t, Op *creator, Array *forward) {
    Array *array = NEW(t->scratch, Array);
    *array = (Array){creator, forward, op_result(creator, 0)};
    return array;
}

static Array *gradient_of(Threading *t, Array *forward, const Op *op) {
    const char *key =
        arena_printf(t->scratch, "%p %s", (void *)forward, op_string(op, "source", "").data);
    TableEntry *entry = table_entry(&t->gradients, string_from(key));
    if (!entry->value) {
        entry->value = create_array(t, forward->creator, forward);
    }
    return entry->value;
}

static void note_write(Threading *t, const Op *op, Array *array) {
    for (Op *around = op_parent(op); around && around != op_parent(array->creator);
         around = op_parent(around)) {
        const void *pair[] = {around, array};
        if (table_get(&t->pairs, KEY_OF(pair))) {
            return;
        }
        table_set(&t->pairs, KEY_OF(pair), array);
        TableEntry *entry = table_entry(&t->written, KEY_OF(around));
        if (!entry->value) {
            entry->value = NEW(t->scratch, Arrays);
        }
        ARRAY_PUSH(t->scratch, *(Arrays *)entry->value, array);
    }
}

static Status find_arrays(Op *op, void *context) {
    Threading *t = context;
    ArrayRole role = array_role(op);
    if (role == ARRAY_NONE) {
        return OK;
    }
    Array *array =
        role == ARRAY_CREATES ? create_array(t, op, NULL) : array_behind(t, op_operand(op, 0));
    REQUIRE(array, RN_UNSUPPORTED, "%s (node \"%s\"): its array is only chosen at run time",
            op_source_name(op), op_label(op));
    if (role == ARRAY_OPENS_GRADIENT) {
        array = gradient_of(t, array, op);
    }
    if (role == ARRAY_OPENS_GRADIENT || role == ARRAY_WRITES) {
        note_write(t, op, array);
    }
    table_set(&t->arrays, KEY_OF(op), array);
    return OK;
}

static Values current_values(Threading *t, Arrays arrays) {
    Value **values = NEW_ARRAY(t->scratch, Value *, arrays.count);
    for (size_t i = 0; i < arrays.count; i++) {
        values[i] = arrays.at[i]->current;
    }
    return (Values){values, arrays.count};
}

static void give_new_results(Threading *t, Op *op, Arrays arrays) {
    int first = op->result_count;
    Op *wider = op_with_more_results(op, t->list_type, (int)arrays.count);
    for (size_t i = 0; i < arrays.count; i++) {
        arrays.at[i]->current = op_result(wider, first + (int)i);
    }
}

static Status thread_block(Threading *t, Block *block);

static Status thread_regions(Threading *t, Op *op) {
    const Arrays *written = table_get(&t->written, KEY_OF(op));
    Arrays arrays = written ? *written : (Arrays){0};
    Values before = current_values(t, arrays);
    bool is_loop = control_kind(op) == CONTROL_WHILE;
    for (int region = 0; region < op->region_count; region++) {
        Block *block = op_body(op, region);
        for (size_t i = 0; i < arrays.count; i++) {
            arrays.at[i]->current =
                is_loop ? block_add_argument(block, t->list_type) : before.at[i];
        }
        TRY(thread_block(t, block));
        if (!is_loop || region == 1) {
            op_add_operands(block->last, current_values(t, arrays));
            continue;
        }
        for (size_t i = 0; i < arrays.count; i++) {
            REQUIRE(!arrays.at[i]->current->op, RN_UNSUPPORTED,
                    "the condition of loop \"%s\" writes to a TensorArray or Stack", op_label(op));
        }
    }
    if (written) {
        op_add_operands(op, is_loop ? before : NO_VALUES);
        give_new_results(t, op, arrays);
    }
    return OK;
}

static Status thread_block(Threading *t, Block *block) {
    REQUIRE(block->last, RN_INVALID_MODEL, "a region is empty");
    FOR_EACH_OP (op, block) {
        ArrayRole role = array_role(op);
        if (control_kind(op)) {
            TRY(thread_regions(t, op));
        }
        if (role == ARRAY_NONE || role == ARRAY_CREATES) {
            continue;
        }
        Array *array = table_get(&t->arrays, KEY_OF(op));
        op_set_operand(op, 0, array->current);
        if (role == ARRAY_OPENS_GRADIENT) {
            op_add_operands(op, VALUES(array->forward->current));
        }
        if (role != ARRAY_READS) {
            bool grows = !array->forward && op_bool(array->creator, "dynamic_size", false);
            op_set_attr(op, "grow", attr_bool(grows));
            op_set_attr(op, "add", attr_bool(array->forward != NULL));
            give_new_results(t, op, (Arrays){&array, 1});
        }
    }
    return OK;
}

Status thread_arrays(Arena *scratch, Op *function) {
    Table empty = {.arena = scratch};
    Threading t = {scratch, empty, empty, empty, empty};
    TRY(op_walk(function, find_arrays, &t));
    if (t.arrays.entries.count == 0) {
        return OK;
    }
    t.list_type = type_tensor(function->module->arena, DT_VARIANT, SCALAR_SHAPE);
    return thread_block(&t, op_body(function, 0));
}
