// Request rules, with messages as in Kubernetes' validation rules.
#include "serve/rules.h"

#include "serve/cel.h"

struct Rules {
    const Rules *next;
    const Serving__Rule *source;
    const Cel *condition, *message;
    Arena *arena;
};

static Status parse_condition(void *context) {
    Rules *rule = context;
    rule->condition = cel_parse(rule->arena, rule->source->rule, CEL_BOOL);
    return OK;
}

static Status parse_message(void *context) {
    Rules *rule = context;
    rule->message = cel_parse(rule->arena, rule->source->messageexpression, CEL_STRING);
    return OK;
}

Status rules_compile(Arena *arena, const Serving__ModelConfig *config, const Rules **rules) {
    *rules = NULL;
    for (size_t i = 0; i < config->n_rules; i++) {
        Rules *rule = NEW(arena, Rules);
        *rule = (Rules){.source = config->rules[i], .arena = arena};
        TRY(status_protect(parse_condition, rule), "rule \"%s\"", rule->source->rule);
        TRY(*rule->source->messageexpression ? status_protect(parse_message, rule) : OK,
            "messageExpression \"%s\"", rule->source->messageexpression);
        *rules = rule;
        rules = &rule->next;
    }
    return OK;
}

void rules_apply(const Rules *rules, Call *call) {
    for (const Rules *rule = rules; rule; rule = rule->next) {
        CelValue met = cel_evaluate(rule->condition, call);
        call_check(!met.error, "rule %s: %s", rule->source->rule, met.error);
        if (met.number) {
            continue;
        }
        CelValue message = rule->message ? cel_evaluate(rule->message, call) : (CelValue){0};
        call_check(!message.string.size, "%.*s", STRING_ARGS(message.string));
        call_check(!*rule->source->message, "%s", rule->source->message);
        status_unwind(fail(RN_INVALID_ARGUMENT, "failed rule: %s", rule->source->rule));
    }
}
