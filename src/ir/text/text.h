// MLIR text: every stage of the IR prints as it, and parses back.
#pragma once

#include "ir/ir.h"

typedef struct MlirText {
    const char *name; // for messages
    String text;      // need not be terminated
    int lines_before; // for a chunk of a longer file
    // Optional: a further check of each op, whose fault is reported at the op's place in the text.
    Status (*check)(Op *op);
} MlirText;

// Fills an empty module and verifies it. A fault gives name:line:column, the line and a caret.
// An op without a location is named "name:line:column", which is not printed back.
MUST_CHECK Status ir_parse(const MlirText *source, Module *module);
// If the fault's message names a place in the text, adds that line and a caret to it.
MUST_CHECK Status ir_show_place(const MlirText *source, Status fault);

typedef struct PrintOptions {
    bool generic;       // no custom forms
    bool no_locations;  // leave out loc(...)
    int64_t elide_over; // if not 0, leave out the data of constants with more elements
    // Optional: takes a long text in pieces, so that only its end is left in `out`.
    Status (*drain)(void *context, String piece);
    void *context;
} PrintOptions;

// These unwind where a constant cannot be read. Printing an op uses the marks of values.
// `op` may be the module's root or any op in it; `options` may be NULL.
void ir_print(Text *out, const Op *op, const PrintOptions *options);
void ir_print_type(Text *out, const Type *type);
