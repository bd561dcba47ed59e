// Regular expressions: regex_full_match(input, pattern) and regex_replace(input, pattern, rewrite)
// {replace_global}. A constant pattern is compiled once.
#include "ops/bind.h"
#include "ops/host/host.h"
#include "ops/host/pattern.h"

#include <stdlib.h>

#ifdef RUNNEL_MINIMAL
#define REGEX_OP(op, operand_count, signature) ABSENT_OP(op, "regular expressions")
#else

static const Pattern *compile(Arena *arena, String source) {
    Pattern *pattern = pattern_compile(source);
    if (!pattern) {
        status_unwind(status_out_of_memory());
    }
    arena_defer(arena, pattern_free, pattern);
    host_check(!pattern_error(pattern), "\"%s\" is not a valid pattern: %s", excerpt(source).text,
               pattern_error(pattern));
    return pattern;
}

static Status prepare_pattern(Preparation *p, const void **prepared) {
    Constant *source = value_constant(op_operand(p->op, 1));
    *prepared = source ? compile(p->arena, *(const String *)constant_data(source)) : NULL;
    return OK;
}

static const Pattern *pattern_of(Evaluation *e) {
    return e->prepared ? e->prepared : compile(e->scratch, *operand_strings(e, 1));
}

static bool matched(Evaluation *e, int64_t row, int outcome) {
    enum { ROWS_PER_POLL = 1024 };
    if (outcome < 0) {
        status_unwind(status_out_of_memory());
    }
    if (row % ROWS_PER_POLL == ROWS_PER_POLL - 1) {
        host_poll(e);
    }
    return outcome;
}

static Status eval_regex_full_match(Evaluation *e) {
    const Pattern *pattern = pattern_of(e);
    bool *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        out[i] = matched(e, i, pattern_matches(pattern, operand_strings(e, 0)[i]));
    }
    return OK;
}

static Status eval_regex_replace(Evaluation *e) {
    const Pattern *pattern = pattern_of(e);
    bool all = op_bool(e->op, "replace_global", true);
    String *out = e->results[0].data;
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        String text = operand_strings(e, 0)[i];
        int outcome = pattern_replace(pattern, text, *operand_strings(e, 2), all, &text);
        if (outcome > 0) {
            arena_defer(e->lasting, free, (void *)text.data);
        }
        out[i] = text;
        matched(e, i, outcome);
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
