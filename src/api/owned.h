// Models and sessions that an arena frees.
#pragma once

#include "base/arena.h"

static inline void owned_free_model(void *model) {
    rn_model_free(model);
}

static inline void owned_free_session(void *session) {
    rn_session_free(session);
}

static inline void arena_own_model(Arena *arena, rn_model *model) {
    arena_defer(arena, owned_free_model, model);
}

// After its model, so that it goes first.
static inline void arena_own_session(Arena *arena, rn_session *session) {
    arena_defer(arena, owned_free_session, session);
}
