// Passes, and the pipeline that takes source ops to fused core ops.
#pragma once

#include "ir/entry.h"
#include "ops/machine.h"

typedef struct PassContext {
    Module *module;
    Arena *scratch;         // emptied after each pass
    const Machine *machine; // never NULL
    const rn_options *options;
    bool verify; // after every pass; RUNNEL_VERIFY=1 sets it
    // Optional.
    void (*after_pass)(struct PassContext *context, const char *pass, int64_t nanoseconds);
    void (*rule_fired)(struct PassContext *context, const char *rule, const Op *op);
    void *observer;
    bool keeps_unknown_ops; // lowering passes them through: such a function prints, but cannot run
} PassContext;

typedef enum Stage {
    STAGE_TIDY,     // on the whole module: leaves source ops, in regions, without calls
    STAGE_LOWER,    // leaves core ops alone, which is enough to run
    STAGE_SIMPLIFY, // leaves one scalar op in each map, and plain weights
    STAGE_FUSE,     // for this machine
} Stage;

// A pass has one of the two functions.
typedef struct Pass {
    const char *name, *summary;
    Status (*on_module)(PassContext *context);
    Status (*on_function)(PassContext *context, Op *function);
} Pass;

// NULL for an unknown name, or past the last.
const Pass *pass_find(String name);
const Pass *pass_at(size_t index);
// False for a pass that is only offered by name.
bool pass_stage(const Pass *pass, Stage *stage);
// Whether RUNNEL_VERIFY asks for it.
bool pass_verifies_by_default(void);
// Runs one pass, on `function` or, where that is NULL, on them all.
MUST_CHECK Status pass_run(PassContext *context, const Pass *pass, Op *function);
// Runs a stage's passes in order, likewise.
MUST_CHECK Status pipeline_run(PassContext *context, Stage stage, Op *function);
