// Loading a model with its inner tensors as further outputs, to see where two models part.
#pragma once

#include "base/text.h"

typedef struct Probed {
    const rn_signature *signature; // the default one
    rn_session *session;
    // The tensors outside loops and branches, in the order in which they are computed. Each is
    // named for its node, with ":1" and so on for results past the first.
    rn_names inner;
} Probed;

// The model goes with the arena.
MUST_CHECK Status probe_load(Arena *arena, const char *path, const rn_options *options,
                             Probed *probed);
// Whether the signature has this inner tensor, and which output it is.
bool probe_find(const Probed *probed, const char *name, size_t *output);
