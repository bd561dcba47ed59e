// Reading MLIR text by character, since its tokens depend on context. Faults unwind.
#pragma once

#include "base/decimal.h"
#include "ir/text/text.h"

// Types and attributes nest no deeper.
enum { MAX_TEXT_DEPTH = 200 };

typedef struct Scanner {
    const MlirText *source;
    const char *at, *end;
    const char *alias_use; // while an alias's text is read in place of its name: that name
    Arena *arena;          // the module's
    Arena *scratch;
    int depth;
    Table aliases;    // "#name" or "!name" to its String, in which aliases are already expanded
    size_t allowance; // bytes that aliases and splats may still expand to
    Table types;      // by their text
    Table names;      // of attributes
    Table resources;  // the hexadecimal Strings in the file's metadata, once one is asked for
    bool has_read_resources;
} Scanner;

MUST_CHECK Status scan_fault(const MlirText *source, const char *at, rn_code code,
                             const char *message);
_Noreturn void scan_fail(Scanner *s, const char *at, const char *format, ...) PRINTF_LIKE(3, 4);
void scan_enter(Scanner *s);
void scan_spend(Scanner *s, size_t bytes);

static inline void scan_leave(Scanner *s) {
    s->depth--;
}

static inline bool is_letter(char c) {
    return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_';
}

static inline bool is_word_char(char c) {
    return is_letter(c) || is_digit(c) || c == '$' || c == '.';
}

// -1 for any other character.
static inline int hex_digit(char c) {
    if (is_digit(c)) {
        return c - '0';
    }
    return (c | 32) >= 'a' && (c | 32) <= 'f' ? (c | 32) - 'a' + 10 : -1;
}

// Everything below first skips spaces and comments.
void scan_skip(Scanner *s);

// The next character, or 0 at the end.
static inline char scan_peek(Scanner *s) {
    if (s->at == s->end || *s->at <= ' ' || *s->at == '/') {
        scan_skip(s);
    }
    return s->at < s->end ? *s->at : '\0';
}

static inline const char *scan_here(Scanner *s) {
    scan_peek(s);
    return s->at;
}

static inline bool scan_take(Scanner *s, char c) {
    if (scan_peek(s) != c) {
        return false;
    }
    s->at++;
    return true;
}

void scan_expect(Scanner *s, char c);
// Punctuation of several characters, and whole words.
bool scan_take_text(Scanner *s, const char *text);
bool scan_take_word(Scanner *s, const char *word);
void scan_expect_word(Scanner *s, const char *word);
// Steps through a list whose opening bracket has been read:
// for (size_t i = 0; scan_list(s, i, ')'); i++) { read an element }
bool scan_list(Scanner *s, size_t index, char close);

// Empty where none is next.
String scan_word(Scanner *s);
// With its sigil: %name, ^name, #name or !name.
String scan_sigil_name(Scanner *s);
// Without escapes. Not terminated; it may point into the text.
String scan_string(Scanner *s);
// After an @.
String scan_symbol(Scanner *s);
int64_t scan_integer(Scanner *s);

typedef struct Number {
    const char *at;
    bool is_float, is_hex, is_negative;
    uint64_t magnitude; // of an integer
    double real;        // of a float
} Number;
Number scan_number(Scanner *s);

// Passes over a bracket, all that it holds, and its partner.
void scan_balanced(Scanner *s);
// The text with each alias replaced, terminated, in the module's arena.
String scan_expand(Scanner *s, const char *from, const char *to);
// The text of an alias; NULL for a dialect's own name, which has a dot or parameters.
const String *scan_alias(Scanner *s, String name);
// A scanner over an alias's text. Pass it to scan_resume() afterwards.
typedef struct ScanPlace {
    const char *at, *end, *alias_use;
} ScanPlace;
ScanPlace scan_divert(Scanner *s, const char *use, String text);
void scan_resume(Scanner *s, ScanPlace place);
