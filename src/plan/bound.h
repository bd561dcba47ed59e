// Bound stages: plain lists of steps over buffers, for one set of shapes.
#pragma once

#include "ops/binding.h"
#include "plan/routine.h"

typedef struct BoundOutput {
    Ref ref; // in an input or an output buffer
    DType dtype;
    Shape shape;
    const void *known; // its elements, where they follow from shapes
} BoundOutput;

typedef struct Bound {
    const Buffer *buffers;
    const Step *steps;
    const BoundOutput *outputs; // one for each of the stage's
    int buffer_count, step_count;
    size_t workspace_bytes; // for the temporaries
    size_t scratch_bytes;   // for each thread
} Bound;

// Runs the stage's shape program, picks kernels and lays out the workspace. `inputs` has a tensor
// for each of the stage's; only those that give sizes need data. The result lives in `arena`, and
// `scratch` may be emptied afterwards.
MUST_CHECK Status stage_bind(const Planner *planner, const Routine *routine, const PlanStage *stage,
                             const Tensor *inputs, Arena *arena, Arena *scratch, Bound *bound);

// Gives each temporary an offset, shared by buffers that are never live together; returns the size.
size_t layout_workspace(Arena *scratch, Buffer *buffers, int buffer_count, int step_count);
// What follows was compiled for the declared type, so a value that does not fit it is a fault.
MUST_CHECK Status check_result(DType dtype, const Shape *shape, const Type *declared);
