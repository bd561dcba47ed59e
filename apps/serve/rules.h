// A model's request rules.
#pragma once

#include "serve/call.h"

// NULL rules admit everything.
MUST_CHECK Status rules_compile(Arena *arena, const Serving__ModelConfig *config,
                                const Rules **rules);
// Fails where the rules would refuse every call to the version, as they need inputs that it lacks.
// Where that holds for only some of its signatures, it logs those.
MUST_CHECK Status rules_check(const Rules *rules, const Version *version);
// Unwinds with the message of the first rule that a decoded call does not meet.
void rules_apply(const Rules *rules, Call *call);
