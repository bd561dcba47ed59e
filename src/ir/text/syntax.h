// Types and attributes as text. Each file of this folder both parses and prints its part.
#pragma once

#include "base/notation.h"
#include "ir/text/scan.h"

typedef ARRAY(const Type *) TypeList;
typedef ARRAY(NamedAttr) NamedAttrs;

// ---- Pieces ----

static inline void print_char(Text *out, char c) {
    if (out->size + 1 < out->capacity) {
        out->data[out->size++] = c;
        out->data[out->size] = '\0';
    } else {
        text_putc(out, c);
    }
}

// Goes before element `index` of a list.
static inline void print_comma(Text *out, size_t index) {
    if (index > 0) {
        text_append(out, ", ", 2);
    }
}

// The fewest digits of MLIR's two styles that give the same value of this float type.
void print_float(Text *out, DType dtype, double value);
void print_quoted(Text *out, String string);
void print_symbol(Text *out, String name);

// The value of a literal for a float type; hexadecimal gives the bits.
double number_as_float(Scanner *s, Number number, DType dtype);
// The same for an integer type, which must hold it as signed or as unsigned.
int64_t number_as_integer(Scanner *s, Number number, DType dtype);

// ---- Types ----

const Type *parse_type(Scanner *s);
// Appends to a list in the scanner's scratch: `(a, b)`, or one type without brackets.
void parse_result_types(Scanner *s, TypeList *types);
// Dimensions such as `2x?x`, or with `last_has_x` false `2x?`. False if there are too many.
bool parse_dimensions(Scanner *s, Shape *shape, bool last_has_x);
void print_dimensions(Text *out, const Shape *shape, bool last_has_x);
// NULL for a type that has no word of its own.
const char *dtype_word(DType dtype);
DType dtype_from_word(String word);
// What follows an arrow.
void print_result_types(Text *out, const Type *const *types, int count);

// ---- Attributes ----

const Attr *parse_attr(Scanner *s);
// Appends the entries of a `{...}` to a list in the scanner's scratch.
void parse_entries(Scanner *s, NamedAttrs *entries);
// Sorts the entries by name, and fails if one is there twice.
AttrList finish_entries(Scanner *s, const char *at, NamedAttrs *entries);
// The text from `start` to here.
const Attr *opaque_attr(Scanner *s, const char *start, const char *end, const Type *type);
void print_attr(Text *out, const Attr *attr, const PrintOptions *options);
// Prints `prefix{...}`, sorted and without the names in `skip` (NULL, or ending with NULL).
// Prints nothing and returns false if no entry is left.
bool print_entries(Text *out, const char *prefix, AttrList entries, const char *const *skip,
                   const PrintOptions *options);

// Each is called after its first word, which is at `start`.
const Attr *parse_dense(Scanner *s, const char *start);
const Attr *parse_dense_resource(Scanner *s, const char *start);
void print_dense(Text *out, const Constant *constant, const PrintOptions *options);
const Attr *parse_program(Scanner *s);
void print_program(Text *out, const Program *program);
