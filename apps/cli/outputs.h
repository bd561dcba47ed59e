// Where a run's outputs go: a summary for people, or a file or stream of rows.
#pragma once

#include "cli/cli.h"

// Each output's type and shape, with its top scores or its range. `labels` may be empty.
// Returns whether they named any output's classes.
bool summary_print(Arena *arena, const rn_signature *signature, const Tensor *outputs,
                   rn_names labels);

typedef struct Sink Sink;
// The format follows the path: .npz, .npy, .csv, .json or .jsonl. With no path, JSON goes to
// standard output. With `by_rows`, each addition is a batch, whose rows join those before it.
MUST_CHECK Status sink_open(Invocation *call, const rn_signature *signature, const char *path,
                            bool by_rows, Sink **sink);
// `names`, if any, has the files that the batch came from.
MUST_CHECK Status sink_add(Sink *sink, Arena *scratch, const Tensor *outputs, rn_names names);
// Only now does the file appear.
MUST_CHECK Status sink_finish(Sink *sink);
