// Inputs that are too large for memory, read a batch at a time.
#pragma once

#include "cli/inputs.h"

typedef struct Batch {
    Arena *arena;
    int64_t most, rows; // none are left where `rows` is 0
    Tensor *inputs;     // a reader fills those that its file gives
    rn_names names;     // of the rows, where they are files
    RowLines lines;     // where they are lines
    double progress;    // the share that has been read
    bool is_padded;     // the inputs have `most` rows, of which only `rows` count
} Batch;

typedef struct RowReader RowReader;
// Reads a .npy, CSV or TFRecord file, or a folder of pictures.
MUST_CHECK Status rows_open(Invocation *call, const Loaded *loaded, const InputFile *file,
                            RowReader **reader);
MUST_CHECK Status rows_next(RowReader *reader, Batch *batch);

// Takes the fault of a call on these inputs. If a row fails alone, gives its fault and line
// instead.
MUST_CHECK Status rows_blame(const Loaded *loaded, Arena *arena, const Tensor *inputs,
                             const RowLines *lines, Status fault);

// Runs the model on the rows of every `-i`, `size` at a time, into the output file.
MUST_CHECK Status run_batches(Invocation *call, const Loaded *loaded, int64_t size);
