// What the custom forms of ops are written with. A form is a table row with a parser, and perhaps
// a printer; every op also has the generic form.
#pragma once

#include "ir/named.h"
#include "ir/text/syntax.h"

typedef struct Form Form;

// ---- Parsing ----

// A %name or %name#2 whose type is still to come.
typedef struct Operand {
    String name;
    int index;
} Operand;

// A %name: type of a region's first block.
typedef struct Argument {
    String name;
    const Type *type;
} Argument;
typedef ARRAY(Argument) Arguments;

// An op as far as it has been read. The lists are in the scanner's scratch.
typedef struct Draft {
    const Form *form;
    const char *start;
    Location location;
    ARRAY(Operand) operands;
    TypeList operand_types, result_types;
    NamedAttrs attrs;
    ARRAY(Region *) regions;
    ARRAY(String) successors;
} Draft;

typedef struct Parser {
    Scanner scanner;
    Module *module;
    struct Scope *scope;
    int nesting;
    Draft drafts[MAX_NESTING + 2]; // one for each level, so that its lists are reused
    struct {
        const char *start, *counted;
        int64_t number;
    } line;
    ARRAY(struct LateLocation) late_locations;
} Parser;

void parse_operand(Parser *p, Draft *d);
// Any number, with commas between them.
void parse_operands(Parser *p, Draft *d);
// `: a, b` for the operands that have no type yet, if there are any.
void parse_operand_types(Parser *p, Draft *d);
// `(a, b) -> c`
void parse_signature(Parser *p, Draft *d);
// `<{...}>` and `{...}`, where present.
void parse_attributes(Parser *p, Draft *d);
void parse_successor(Parser *p, Draft *d);
Argument parse_argument(Parser *p);
// Passes over a loc(...), where present.
void parse_unused_location(Parser *p);
// Adds a region to the draft. `arguments` is NULL where the text gives them in a block's label.
Region *parse_region(Parser *p, Draft *d, const Arguments *arguments);
// Adds a region that holds only the op that is next, and returns that op.
Op *parse_wrapped_op(Parser *p, Draft *d);
Region *draft_add_region(Parser *p, Draft *d);
void draft_add_attr(Parser *p, Draft *d, const char *name, const Attr *value);
void draft_add_result(Parser *p, Draft *d, const Type *type);
void draft_add_segments(Parser *p, Draft *d, Ints sizes);
// Gives this type to the operands that have none yet, up to `count` in all.
void draft_fill_types(Parser *p, Draft *d, const Type *type, size_t count);
// The last op of a region of one block, which is added with `operands` if it is not `name`.
Op *ensure_terminator(Parser *p, Draft *d, Region *region, const char *name, Values operands);

// ---- Printing ----

typedef struct Printer {
    Text *out;
    const PrintOptions *options;
    int indent;
    Table blocks; // the number of each block after a region's first
} Printer;

void print_value(Printer *p, const Value *value);
// The operands from `first` on.
void print_operands(Printer *p, const Op *op, int first);
void print_operand_types(Printer *p, const Op *op);
void print_signature(Printer *p, const Op *op);
void print_generic(Printer *p, const Op *op);
// With `hide_arguments`, the form has already shown those of the first block.
void print_region(Printer *p, const Region *region, bool hide_arguments);

// ---- The tables ----

struct Form {
    const char *name;
    // Each continues after the op's name.
    void (*parse)(Parser *p, Draft *d);
    void (*print)(Printer *p, const Op *op);
    // Whether `print` can express the op. NULL where the op is always printed as generic.
    bool (*fits)(const Op *op);
    // Optional: whether an op that fits is printed as one line around the only op inside it.
    bool (*wraps)(const Op *op);
    bool is_isolated; // its regions see no outer values, and number their own from 0
};

extern const Form builtin_forms[], tensorflow_forms[];
// NULL where the op has only the generic form.
const Form *form_find(String name);

// Shared by the tables.
void parse_return(Parser *p, Draft *d);
void print_return(Printer *p, const Op *op);
bool fits_return(const Op *op);
void parse_short_form(Parser *p, Draft *d);

static inline bool op_has_counts(const Op *op, int results, int regions) {
    return op->result_count == results && op->region_count == regions && op->successor_count == 0;
}
