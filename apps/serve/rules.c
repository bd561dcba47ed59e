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

typedef struct Check {
    const Rules *rules;
    const Version *version;
    Arena *arena;
} Check;

// Why no call to the signature can meet the rules; or NULL.
static const char *find_obstacle(const Check *check, const rn_signature *signature) {
    for (const Rules *rule = check->rules; rule; rule = rule->next) {
        String name = cel_missing_input(check->arena, rule->condition, signature);
        if (name.size) {
            return arena_printf(check->arena,
                                "rule \"%s\" needs an input \"%.*s\", which signature \"%s\" lacks",
                                rule->source->rule, STRING_ARGS(name), rn_signature_key(signature));
        }
    }
    return NULL;
}

static Status check_signatures(void *context) {
    Check *check = context;
    const Version *version = check->version;
    const rn_model *model = version->servable->model;
    size_t count = rn_model_signature_count(model);
    ARRAY(const char *) obstacles = {0};
    check->arena = arena_create(NULL);
    for (size_t i = 0; i < count; i++) {
        const char *obstacle = find_obstacle(check, rn_model_signature(model, i));
        if (obstacle) {
            ARRAY_PUSH(check->arena, obstacles, obstacle);
        }
    }
    REQUIRE(obstacles.count == 0 || obstacles.count < count, RN_INVALID_ARGUMENT,
            "no call could meet the rules: %s; correct the name, or test it with has()",
            obstacles.at[0]);
    for (size_t i = 0; i < obstacles.count; i++) {
        serve_log("%s version %jd: %s, so calls to it are refused", version->model->name,
                  (intmax_t)version->number, obstacles.at[i]);
    }
    return OK;
}

Status rules_check(const Rules *rules, const Version *version) {
    Check check = {rules, version};
    Status status = status_protect(check_signatures, &check);
    arena_free(check.arena);
    return status;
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
