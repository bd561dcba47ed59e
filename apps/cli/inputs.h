// A model's inputs from the files that `-i` names.
#pragma once

#include "cli/cli.h"

// clang-format off
#define INPUT_OPTIONS \
    {"input", 'i', "[NAME=]FILE", ".npy, .npz, JSON, CSV, PNG, JPEG or WAV; may repeat"}, \
    {"columns", 0, "A,B", "the CSV columns that make up an input's rows, in order"}, \
    {"pixels", 0, "LOW..HIGH", "the range that a picture's values take; else 0..255"}
// clang-format on

// One tensor for each input of the signature. Those that no file gives are an error, or with
// `makes_up` get seeded values, and size 1 where a size is free.
MUST_CHECK Status inputs_read(Invocation *call, const Loaded *loaded, bool makes_up,
                              Tensor **inputs);

// Where the rows of a CSV file stand in it.
typedef struct RowLines {
    const char *path;
    ARRAY(int64_t) numbers;
} RowLines;

// As inputs_read() without making any up, and gives the lines of the last CSV file, if any.
MUST_CHECK Status inputs_read_rows(Invocation *call, const Loaded *loaded, Tensor **inputs,
                                   RowLines *lines);

// One `-i`.
typedef struct InputFile {
    const char *path;
    const rn_tensor_info *info; // of the input that it names, or of the only one; else NULL
    size_t index;               // of that input
    const char *columns;        // of a CSV file, with commas; or NULL
} InputFile;

MUST_CHECK Status input_file_parse(const Invocation *call, const Loaded *loaded, const char *given,
                                   InputFile *file);
// For a file that holds no names: fails, and lists the inputs, unless it is known which one it
// feeds.
MUST_CHECK Status input_file_check_named(const Loaded *loaded, const InputFile *file);

// Brings what a file holds to the input's type, where no more than float precision is lost, or
// quantises it; then checks its shape. `*noted` keeps a note from being repeated.
MUST_CHECK Status input_fit(Arena *arena, const rn_tensor_info *info, const char *path,
                            Tensor *tensor, bool *noted);
MUST_CHECK Status input_missing(const rn_tensor_info *info, const RowLines *lines);
