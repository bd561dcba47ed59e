// Checks kernels against `eval`: build some ops on random inputs, then call trial_check().
#pragma once

#include "ops/build.h"
#include "ops/machine.h"
#include "support/check.h"
#include "support/seeded.h"

typedef struct Trial {
    Arena *arena;
    Builder *b; // at the end of the trial's function
    Seeded *random;
    int seed;
    ARRAY(Tensor) inputs;
    // Optional. Passes that run after `eval` and before the kernels, ending with NULL.
    const char *const *passes;
    // Optional, as in rn_options.
    const char *precision;
    // Set it where some op may lack a kernel.
    bool allows_eval;
    // Floats must be within `tolerance` * (`floor` + |expected|). They start as 1e-5 and 1.
    double tolerance, floor;
} Trial;

// Calls `body` with the seeds 0 to count - 1, each time with a fresh trial. The environment's
// RUNNEL_TRIALS, a percentage, scales the count; RUNNEL_ISA keeps to one instruction set.
void trial_repeat(int count, void (*body)(Trial *trial));

// Floats lie between -1 and 1; integers cover their type's range.
Tensor trial_tensor(Trial *trial, DType dtype, Shape shape);
// A new argument of the function, with these elements or random ones.
Value *trial_feed(Trial *trial, Tensor tensor);
Value *trial_input(Trial *trial, DType dtype, Shape shape);
Value *trial_constant(Trial *trial, DType dtype, Shape shape);
// The same elements at random strides: in wider rows, transposed, reversed, or else as they were.
Value *trial_scatter_memory(Trial *trial, Value *x);

// On each instruction set, the kernels must give what `eval` gives or fail where it fails, and give
// the same bits however their tasks are shared out. Each buffer is allocated at its exact size.
void trial_check(Trial *trial, Values results);
