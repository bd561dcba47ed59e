// The default limits, and the options and variables that replace them.
#include "api/limits.h"

#include <stdlib.h>
#include <strings.h>

// A loaded model holds up to three times its files, or eight where int8 weights become floats.
// A session of a network for pictures holds some hundred times its input.
enum { MODEL_GIBIBYTES = 2, MODEL_GROWTH = 32, SESSION_GROWTH = 1024 };

static Status read_bytes(const char *name, size_t *bytes) {
    static const char *const units[][3] = {
        {"", "B", ""}, {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    const char *text = getenv(name);
    if (!text || !*text) {
        return OK;
    }
    char *end = NULL;
    unsigned long long count = strtoull(text, &end, 10);
    end += strspn(end, " ");
    for (size_t i = 0; count && i < COUNT_OF(units); i++) {
        for (size_t j = 0; j < COUNT_OF(units[i]); j++) {
            if (strcasecmp(end, units[i][j]) == 0 && count <= (SIZE_MAX / 2) >> (10 * i)) {
                *bytes = (size_t)count << (10 * i);
                return OK;
            }
        }
    }
    return fail(RN_INVALID_ARGUMENT, "%s must be a size such as 512M or 16G, not \"%s\"", name,
                text);
}

static Status read_seconds(const char *name, double *seconds) {
    const char *text = getenv(name);
    if (!text || !*text) {
        return OK;
    }
    char *end = NULL;
    *seconds = strtod(text, &end);
    REQUIRE(!*end && *seconds > 0, RN_INVALID_ARGUMENT,
            "%s must be a number of seconds, not \"%s\"", name, text);
    return OK;
}

Status limits_choose(Arena *arena, const rn_options *options, WorkLimits *loading) {
    size_t bytes = options->max_memory;
    *loading = (WorkLimits){options->load_timeout, options->should_stop, options->stop_context};
    REQUIRE(loading->timeout >= 0, RN_INVALID_ARGUMENT, "load_timeout cannot be %g",
            loading->timeout);
    TRY(bytes ? OK : read_bytes("RUNNEL_MAX_MEMORY", &bytes));
    TRY(loading->timeout > 0 ? OK : read_seconds("RUNNEL_LOAD_TIMEOUT", &loading->timeout));
    Budget *budget = arena_budget(arena);
    budget->holder = "the model";
    budget->bytes = bytes ? bytes : (size_t)MODEL_GIBIBYTES << 30;
    budget->growth = bytes ? 0 : MODEL_GROWTH;
    return OK;
}

void limits_inherit(Arena *arena, const rn_model *model, const char *holder) {
    const Budget *from = arena_budget(model->arena);
    Budget *budget = arena_budget(arena);
    budget->holder = holder;
    budget->bytes = budget_limit(from);
    budget->growth = from->growth ? SESSION_GROWTH : 0;
}

Status limits_run(rn_model *model, Status (*body)(void *context), void *context) {
    return budget_run(arena_budget(model->arena), (WorkLimits){model->options.load_timeout}, body,
                      context);
}

bool limits_are_passed(void *budget) {
    Status status = budget_poll(budget);
    rn_status_free(status);
    return status != OK;
}
