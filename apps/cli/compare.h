// Judging one tensor against another, for `runnel verify`.
#pragma once

#include "cli/cli.h"

// Floats may differ by `relative` times the reference's largest magnitude, plus `absolute`. Other
// numbers may differ by `absolute`.
typedef struct Tolerance {
    double relative, absolute;
} Tolerance;

typedef struct Verdict {
    bool agrees;
    const char *text;
} Verdict;

Verdict tensor_compare(Arena *arena, const Tensor *found, const Tensor *reference,
                       Tolerance tolerance);

// Finds a name among a signature's inputs or outputs, where "x" and "x:0" are the same. If
// `is_alone`, the only one serves whatever its name.
MUST_CHECK Status match_name(const rn_signature *signature, bool is_output, const char *name,
                             bool is_alone, size_t *index);

// Loads a model with these options. Where it lacks the signature or tensors that they name, as a
// converted one may, it is loaded as it comes.
MUST_CHECK Status load_counterpart(Invocation *call, const char *path, rn_options *options,
                                   Loaded *loaded);

// Replays a folder that `python -m runnel.record` wrote, and adds to `*failures`.
MUST_CHECK Status record_replay(Invocation *call, const char *folder, Tolerance tolerance,
                                size_t *failures);
