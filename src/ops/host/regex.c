// Regular expressions: regex_full_match(input, pattern) and regex_replace(input, pattern, rewrite)
// {replace_global}. A constant pattern is compiled once.
#include "base/budget.h"
#include "ops/bind.h"
#include "ops/host/host.h"
#include "ops/host/pattern.h"
#include "ops/host/utf8.h"

#include <stdlib.h>

#ifdef RUNNEL_MINIMAL
#define REGEX_OP(op, operand_count, signature) ABSENT_OP(op, "regular expressions")
#else

static const Pattern *compile(Arena *arena, String source) {
    if (pattern_library_is_mixed()) {
        status_unwind(
            fail(RN_UNSUPPORTED,
                 "another library, such as TensorFlow, has loaded its own RE2 first; link "
                 "librunnel.a and libre2.a, or open Runnel with RTLD_DEEPBIND"));
    }
    Pattern *pattern = pattern_compile(source);
    if (!pattern) {
        status_unwind(status_out_of_memory());
    }
    arena_defer(arena, pattern_free, pattern);
    host_check(!pattern_error(pattern), "\"%s\" is not a valid pattern: %s", excerpt(source).text,
               pattern_error(pattern));
    return pattern;
}

typedef struct Compiled {
    const Pattern *pattern;
    // A pattern that is one class, perhaps with a plus, is a table for ASCII text. That covers
    // stripping punctuation and squeezing white space.
    bool is_class, repeats, members[128];
} Compiled;

static bool is_one_class(String source) {
    if (source.size == 2 && source.data[0] == '\\') {
        return source.data[1] && strchr("dswDSW", source.data[1]);
    }
    size_t at = 1;
    for (; at < source.size && source.data[at] != ']'; at++) {
        at += source.data[at] == '\\';
    }
    return at + 1 == source.size && source.data[0] == '[';
}

static Status prepare_pattern(Preparation *p, const void **prepared) {
    Constant *constant = value_constant(op_operand(p->op, 1));
    Compiled *c = NEW(p->arena, Compiled);
    *prepared = c;
    if (!constant) {
        return OK;
    }
    String source = *(const String *)constant_data(constant);
    c->pattern = compile(p->arena, source);
    c->repeats = source.size > 0 && source.data[source.size - 1] == '+';
    c->is_class = is_one_class(string_part(source, 0, source.size - c->repeats));
    for (size_t i = 0; c->is_class && i < COUNT_OF(c->members); i++) {
        int outcome = pattern_matches(c->pattern, (String){&(char){(char)i}, 1});
        TRY(outcome < 0 ? status_out_of_memory() : OK);
        c->members[i] = outcome;
    }
    return OK;
}

static const Pattern *pattern_of(Evaluation *e) {
    const Compiled *c = e->prepared;
    return c->pattern ? c->pattern : compile(e->scratch, *operand_strings(e, 1));
}

// `rewrite` is at most one byte.
static String replace_members(Evaluation *e, const Compiled *c, String text, String rewrite) {
    String changed;
    char *bytes = host_new_string(e, text.size, &changed),
         with = rewrite.size ? rewrite.data[0] : 0;
    changed.size = 0;
    bool follows_member = false;
    for (size_t i = 0; i < text.size; i++) {
        bool member = c->members[(uint8_t)text.data[i]];
        bytes[changed.size] = member ? with : text.data[i];
        changed.size += !member || (rewrite.size && !follows_member);
        follows_member = member && c->repeats;
    }
    return changed;
}

static bool matched(int outcome) {
    if (outcome < 0) {
        status_unwind(status_out_of_memory());
    }
    return outcome;
}

static Status eval_regex_full_match(Evaluation *e) {
    const Pattern *pattern = pattern_of(e);
    bool *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        out[i] = matched(pattern_matches(pattern, operand_row(e, 0, i)));
    }
    return OK;
}

// RE2 builds its result outside any arena, and one of a few kilobytes can come to terabytes.
static void check_room(Evaluation *e, const Pattern *pattern, String text, String rewrite,
                       bool all) {
    enum { MODEST_BYTES = 1 << 24 };
    if (((double)text.size + 1) * ((double)rewrite.size + 1) < MODEST_BYTES) {
        return;
    }
    double bytes =
        (double)text.size + (all ? (double)pattern_count(pattern, text) : 1) * (double)rewrite.size;
    for (size_t i = 0; i < rewrite.size; i++) {
        bytes += rewrite.data[i] == '\\' ? (double)text.size : 0;
    }
    budget_check(arena_budget(e->lasting), bytes < (double)SIZE_MAX ? (size_t)bytes : SIZE_MAX);
}

static Status eval_regex_replace(Evaluation *e) {
    const Pattern *pattern = pattern_of(e);
    const Compiled *c = e->prepared;
    String rewrite = *operand_strings(e, 2);
    bool all = op_bool(e->op, "replace_global", true);
    bool by_table = c->is_class && all && rewrite.size <= 1 && !string_is(rewrite, "\\");
    String *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        String text = operand_row(e, 0, i);
        if (by_table && string_is_ascii(text)) {
            out[i] = replace_members(e, c, text, rewrite);
            continue;
        }
        check_room(e, pattern, text, rewrite, all);
        int outcome = pattern_replace(pattern, text, rewrite, all, &text);
        if (outcome > 0) {
            arena_defer(e->scratch, free, (void *)text.data);
            text.data = arena_copy(e->lasting, text.data, text.size);
        }
        out[i] = text;
        matched(outcome);
    }
    return OK;
}

#define REGEX_OP(op, operand_count, signature)                                                     \
    static Status infer_##op(Inference *in) {                                                      \
        host_match(in, signature);                                                                 \
        return OK;                                                                                 \
    }                                                                                              \
    const OpDef op##_op = {.name = "rn." #op,                                                      \
                           .operands = (operand_count),                                            \
                           .results = 1,                                                           \
                           .infer = infer_##op,                                                    \
                           .eval = eval_##op,                                                      \
                           .prepare = prepare_pattern}
#endif

REGEX_OP(regex_full_match, 2, "input:string[...] pattern:string[] -> bool[...]");
REGEX_OP(regex_replace, 3, "input:string[...] pattern:string[] rewrite:string[] -> string[...]");

const OpDef *const regex_ops[] = {&regex_full_match_op, &regex_replace_op, NULL};
