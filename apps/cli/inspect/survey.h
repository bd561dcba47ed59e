// What `runnel inspect` finds out about a signature, by taking copies of it through the compiler.
#pragma once

#include "api/examples.h"
#include "passes/lower/lower.h"
#include "plan/bound.h"

// The nodes of one kind of source op, or a single node.
typedef struct Tally {
    const char *name;
    size_t count;
    double operations;
    struct Tally *kind; // of a node
} Tally;

typedef ARRAY(Tally *) Tallies;

typedef enum Exit { EXIT_RUN, EXIT_TFLITE, EXIT_C, EXIT_COUNT } Exit;

// One stage of the plan. Those in loops and branches follow their op.
typedef struct PlannedStage {
    int depth;
    const Op *op;       // a loop, a branch, or an op whose sizes depend on data; else NULL
    const Bound *bound; // NULL for those, and where sizes are only known when it runs
} PlannedStage;

typedef struct Survey {
    rn_signature *signature;
    Tallies kinds, nodes; // kinds by falling arithmetic; nodes in order
    UnsupportedOps unsupported;
    const char *obstacles[EXIT_COUNT]; // NULL where the model can take the exit
    size_t parameter_bytes;
    // The rest is known only if this is set; otherwise `why_not` may say what is missing.
    bool is_planned;
    const char *why_not;
    bool assumes_sizes;  // free sizes are taken as 1
    bool has_open_loops; // whose bodies are counted once
    double operations;
    size_t packed_bytes, workspace_bytes;
    ARRAY(PlannedStage) plan;
    // The function as far as it got: source ops, simplified, and fused.
    Op *simplified, *fused;
} Survey;

// Takes a signature of a tidied model. Its outputs gain their inferred types.
void survey_signature(rn_signature *signature, Survey *survey);
// The op's name as users know it: "Conv2D" for tf.Conv2D.
const char *short_op_name(const Op *op);
