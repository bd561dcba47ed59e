// Printing a listing as C: a header, a source with the kernels, and a file of data.
#pragma once

#include "plan/print/listing.h"

// A size of an input that the caller passes.
typedef struct FreeSize {
    size_t input;
    int axis;
    int64_t low, high;
} FreeSize;

// A size of an output that depends on data, which the caller is told.
typedef struct FoundSize {
    size_t output;
    int axis;
} FoundSize;

// A signature, with a plan for each choice of its free sizes. The last size varies fastest.
typedef struct PrintedEntry {
    const char *key, *suffix;
    bool is_default;
    size_t input_count, output_count;
    const rn_tensor_info *inputs, *outputs; // sorted by name; free sizes of inputs are -1
    const int *argument_of, *result_of;
    ARRAY(FreeSize) sizes;
    ARRAY(FoundSize) found;
    ARRAY(Traced) plans; // `results` is NULL where the sizes do not suit the model
} PrintedEntry;

typedef struct Printout {
    Arena *arena;
    const char *name; // a C identifier
    Isa isa;
    const Listing *listing;
    ARRAY(PrintedEntry) entries;
} Printout;

// What sets the functions of a signature apart: its key as an identifier that is not yet `taken`.
const char *entry_suffix(Arena *arena, Table *taken, const char *key);
// Fills `found`, once the plans are listed.
void entry_list_found_sizes(Arena *arena, PrintedEntry *entry);
// The value of a free size in one of the entry's plans.
int64_t entry_size(const PrintedEntry *entry, size_t plan, size_t size);

// Writes NAME.h, NAME.c and, for large data, NAME_data.inc. None appears before all are complete.
MUST_CHECK Status printout_write(const Printout *printout, const char *folder);

// ---- Within the printer ----

typedef struct KernelSources {
    const char *all;
    Isa isa;
    Table seen;
} KernelSources;

KernelSources kernel_sources_open(Arena *arena, Isa isa);
// Appends a file under src/ with the files that it includes, except those already printed.
void print_kernel_source(Text *text, KernelSources *sources, const char *path);
const char *kernel_source_path(KernelId kernel);
// Text from the model, made harmless within any comment.
void print_commented(Text *text, const char *string);
// The name of an entry's function, or of the one that gives its outputs' lengths.
const char *function_name(const Printout *printout, const PrintedEntry *entry, bool lengths);
// The same with its result and parameters.
void print_prototype(Text *text, const Printout *printout, const PrintedEntry *entry, bool lengths);
// What the entry's parameter is called: inputs, outputs, free sizes, then found ones.
const char *parameter_name(Arena *arena, const PrintedEntry *entry, size_t index);
void print_header(Text *text, const Printout *printout, uint64_t hash);
// The array NAME_data.
MUST_CHECK Status print_data(const Printout *printout, OutputFile *file);
