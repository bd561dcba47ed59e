// How much memory a model and its sessions may hold, and how long a load may take.
#pragma once

#include "api/model.h"
#include "base/budget.h"

// Sets the budget of a new model's arena, and gives the limits on loading it.
MUST_CHECK Status limits_choose(Arena *arena, const rn_options *options, WorkLimits *loading);
// Sets the budget of a new session's arena, or of its state's.
void limits_inherit(Arena *arena, const rn_model *model, const char *holder);
// Runs a piece of compiling that follows the load, with as much time as the load had.
MUST_CHECK Status limits_run(rn_model *model, Status (*body)(void *context), void *context);
// A `should_stop` for work that budget_run() is waiting for. The budget keeps the cause.
bool limits_are_passed(void *budget);
