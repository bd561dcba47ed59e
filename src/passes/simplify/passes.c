// The passes that are sets of rules.
#include "passes/rewrite/rewrite.h"

#define CANONICAL_RULES                                                                            \
    &algebra_rules, &idioms_rules, &dilation_rules, &weights_rules, &reshapes_rules

static Status canonicalize(PassContext *context, Op *function) {
    REWRITE(context, function, CANONICAL_RULES);
    return OK;
}

// Moving transposes would hide idioms and dilations, so `canonicalize` has the first look.
static Status simplify(PassContext *context, Op *function) {
    REWRITE(context, function, CANONICAL_RULES, &windows_rules, &transposes_rules);
    return OK;
}

const Pass canonicalize_pass = {
    "canonicalize", "fold constants, merge equal ops, recognise idioms, fold scales into weights",
    .on_function = canonicalize};
const Pass simplify_pass = {
    "simplify", "canonicalize, cancel transposes, and fold padding into convolutions and pools",
    .on_function = simplify};
