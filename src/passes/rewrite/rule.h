// Local rewrites as data. tools/rulegen makes these tables from .rules files: see docs/rules.md.
#pragma once

#include "ops/build.h"
#include "passes/rewrite/limits.h"

typedef enum PatternKind {
    PATTERN_ANY,
    PATTERN_VARIABLE, // with one part, which the value must also match, or with none
    PATTERN_NUMBER,   // a constant of one repeated number, which broadcasts nothing
    PATTERN_OP,       // whose parts are its operands
    PATTERN_CHOICE,
} PatternKind;

typedef struct Pattern {
    PatternKind kind;
    OpCode code;
    ScalarOp scalar;
    int slot;
    bool is_open;    // the op may have further operands
    bool is_rounded; // the number need only agree to about the precision of its type
    int part_count;
    const struct Pattern *const *parts;
    double number;
} Pattern;

typedef struct Rule {
    const char *name;
    const Pattern *pattern;
    bool any_type; // else the root must be a float
    // Builds the root's replacement before it, or returns NULL. `bound[0]` is the root; variables
    // of a choice that was not taken are NULL.
    Value *(*rewrite)(Builder *b, Value *const *bound);
} Rule;

typedef struct RuleSet {
    const char *name;
    const Rule *rules;
    size_t count;
} RuleSet;

#define RULES(set) extern const RuleSet set;
#include "rule_sets.def"
#undef RULES

// Every set in the build. NULL past the last.
const RuleSet *rule_set_at(size_t index);

// Tries each way that the pattern matches until one gives a replacement, of the root's type.
// Otherwise returns NULL, and leaves nothing built.
Value *rule_apply(const Rule *rule, Op *root);

// ---- For guards and results ----

// The op that defines `like`, with its location, and with these in place of its first operands.
Value *rule_rebuild(Builder *b, const Value *like, Values first_operands);

static inline bool one_use(const Value *value) {
    return value_has_one_use(value);
}

// Whether broadcasting `small` against `large` certainly gives the shape of `large`.
bool fits_within(const Shape *small, const Shape *large);
