// Named objects, copied from the initial state on their first write.
#include "ops/state.h"

#include "base/table.h"

typedef struct Entry {
    const StateKind *kind;
    void *object;
} Entry;

struct State {
    const State *initial;
    Arena *arena; // of the table and the objects
    Table entries;
};

State *state_create(Arena *parent, const State *initial) {
    State *state = NEW(parent, State);
    state->initial = initial;
    state->arena = state->entries.arena = arena_create(parent);
    return state;
}

void state_reset(State *state) {
    arena_reset(state->arena);
    state->entries = (Table){.arena = state->arena};
}

void state_adopt(State *state, const State *from) {
    for (size_t i = 0; i < from->entries.entries.count; i++) {
        const Entry *original = from->entries.entries.at[i].value;
        Entry *entry = NEW(state->arena, Entry);
        *entry = *original;
        entry->object = entry->kind->create(arena_create(state->arena), original->object);
        table_set(&state->entries, from->entries.entries.at[i].key, entry);
    }
}

static void *own_object(const State *state, String name, const StateKind *kind) {
    const Entry *entry = table_get(&state->entries, name);
    if (entry && entry->kind != kind) {
        status_unwind(fail(RN_INVALID_MODEL, "\"%.*s\" is used as a %s and as a %s",
                           STRING_ARGS(name), entry->kind->name, kind->name));
    }
    return entry ? entry->object : NULL;
}

const void *state_read(const State *state, String name, const StateKind *kind) {
    const void *object = own_object(state, name, kind);
    return object || !state->initial ? object : state_read(state->initial, name, kind);
}

void *state_write(State *state, String name, const StateKind *kind) {
    void *object = own_object(state, name, kind);
    if (!object) {
        object = kind->create(arena_create(state->arena), state_read(state, name, kind));
        Entry *entry = NEW(state->arena, Entry);
        *entry = (Entry){kind, object};
        table_set(&state->entries, name, entry);
    }
    return object;
}

typedef struct Variable {
    Tensor value; // without data until it is assigned
    Arena *arena, *storage;
} Variable;

static void assign(Variable *variable, const Tensor *value) {
    Tensor *held = &variable->value;
    if (held->data && dtype_is_plain(value->dtype) && held->dtype == value->dtype &&
        shape_equal(&held->shape, &value->shape)) {
        memcpy(held->data, value->data, tensor_bytes(value));
        return;
    }
    Arena *storage = arena_create(variable->arena);
    *held = tensor_clone(storage, value);
    arena_free(variable->storage);
    variable->storage = storage;
}

static void *create_variable(Arena *arena, const void *original) {
    Variable *variable = NEW(arena, Variable);
    variable->arena = arena;
    if (original && ((const Variable *)original)->value.data) {
        assign(variable, &((const Variable *)original)->value);
    }
    return variable;
}

static const StateKind variable_kind = {"variable", create_variable};

const Tensor *state_variable(const State *state, String name) {
    const Variable *variable = state_read(state, name, &variable_kind);
    return variable && variable->value.data ? &variable->value : NULL;
}

void state_assign(State *state, String name, const Tensor *value) {
    assign(state_write(state, name, &variable_kind), value);
}
