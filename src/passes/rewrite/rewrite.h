// The driver of local rewrites on core ops.
#pragma once

#include "passes/pass.h"
#include "passes/rewrite/rule.h"

// Sweeps the function until nothing changes. Each op in turn is inferred again, folded, dropped if
// it is an identity or dead, and merged with an equal earlier op; then the first of the rules that
// applies replaces it. `sets` ends with NULL. Ops that are not core stay as they are.
void rewrite_function(PassContext *context, Op *function, const RuleSet *const *sets);
#define REWRITE(context, function, ...)                                                            \
    rewrite_function(context, function, (const RuleSet *const[]){__VA_ARGS__, NULL})
