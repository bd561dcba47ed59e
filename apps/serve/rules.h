// A model's request rules.
#pragma once

#include "serve/call.h"

// NULL rules admit everything.
MUST_CHECK Status rules_compile(Arena *arena, const Serving__ModelConfig *config,
                                const Rules **rules);
// Unwinds with the message of the first rule that a decoded call does not meet.
void rules_apply(const Rules *rules, Call *call);
