// How much memory a model and its sessions may hold, and how long a load may take.
#pragma once

#include "api/model.h"
#include "base/budget.h"

// Sets the budget of a new model's arena, and gives the limits on loading it.
MUST_CHECK Status limits_choose(Arena *arena, const rn_options *options, WorkLimits *loading);
// Sets the budget of a new session's arena, or of its state's.
void limits_inherit(Arena *arena, const rn_model *model, const char *holder);
