// Inputs from data that names its parts: JSON objects, and the columns of a CSV file.
#pragma once

#include "cli/data/json.h"
#include "cli/inputs.h"

// Fills the entries of `read` that the value gives: it is an object by input name, or else the
// tensor of the input that `file` names.
MUST_CHECK Status records_read_json(Arena *arena, const Loaded *loaded, const InputFile *file,
                                    const json_t *value, Tensor *read);
// The same for the value that `file` holds.
MUST_CHECK Status records_read_json_file(Arena *arena, const Loaded *loaded, const InputFile *file,
                                         Tensor *read);

typedef struct CsvInputs CsvInputs;
MUST_CHECK Status csv_inputs_open(Arena *arena, const Loaded *loaded, const InputFile *file,
                                  CsvInputs **inputs);
// Fills the entries of `read` that the columns give, with up to `most` rows; none at the end.
MUST_CHECK Status csv_inputs_next(CsvInputs *inputs, Arena *arena, int64_t most, Tensor *read,
                                  RowLines *lines);
double csv_inputs_progress(const CsvInputs *inputs);
