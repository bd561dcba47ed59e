// What lasts from call to call: variables, tables and random generators, by name. A session's state
// starts as a view of the model's initial state, and copies an object when it first writes it.
#pragma once

#include "ir/tensor.h"

typedef struct State State;

typedef struct StateKind {
    const char *name; // for messages: "variable", "table"
    // An object in `arena`, which is its alone: empty, or a deep copy where `original` is not NULL.
    void *(*create)(Arena *arena, const void *original);
} StateKind;

// `initial` may be NULL; it must outlive the state, and no longer change.
State *state_create(Arena *parent, const State *initial);
// Forgets every write.
void state_reset(State *state);
// Copies in every object that `from` has written.
void state_adopt(State *state, const State *from);

// Both unwind where the name belongs to an object of another kind.
// NULL where nothing has written the object yet.
const void *state_read(const State *state, String name, const StateKind *kind);
void *state_write(State *state, String name, const StateKind *kind);

// Variables. The tensor is valid until the next write; NULL where the variable has no value.
const Tensor *state_variable(const State *state, String name);
void state_assign(State *state, String name, const Tensor *value);
