// Running passes, one by one and as the stages of pipeline.def.
#include "passes/pass.h"

#include "ir/verify.h"
#include "ops/check.h"

#include <stdlib.h>

#define RUN(stage, pass) extern const Pass pass##_pass;
#define AGAIN(stage, pass)
#define OFFER(pass) extern const Pass pass##_pass;
#include "passes/pipeline.def"
#undef RUN
#undef AGAIN
#undef OFFER

static const Pass *const passes[] = {
#define RUN(stage, pass) &pass##_pass,
#define AGAIN(stage, pass)
#define OFFER(pass) &pass##_pass,
#include "passes/pipeline.def"
#undef RUN
#undef AGAIN
#undef OFFER
    NULL,
};

typedef struct Scheduled {
    Stage stage;
    const Pass *pass;
} Scheduled;

static const Scheduled pipeline[] = {
#define RUN(stage, pass) {stage, &pass##_pass},
#define AGAIN RUN
#define OFFER(pass)
#include "passes/pipeline.def"
#undef RUN
#undef AGAIN
#undef OFFER
    {0},
};

const Pass *pass_at(size_t index) {
    return index < COUNT_OF(passes) ? passes[index] : NULL;
}

const Pass *pass_find(String name) {
    const Pass *const *pass = passes;
    while (*pass && !string_is(name, (*pass)->name)) {
        pass++;
    }
    return *pass;
}

bool pass_stage(const Pass *pass, Stage *stage) {
    const Scheduled *entry = pipeline;
    while (entry->pass && entry->pass != pass) {
        entry++;
    }
    *stage = entry->stage;
    return entry->pass != NULL;
}

bool pass_verifies_by_default(void) {
    const char *verify = getenv("RUNNEL_VERIFY");
    return verify && strcmp(verify, "1") == 0;
}

static Status apply(PassContext *context, const Pass *pass, Op *function) {
    if (pass->on_module) {
        return pass->on_module(context);
    }
    if (function) {
        return pass->on_function(context, function);
    }
    FOR_EACH_OP (op, module_body(context->module)) {
        if (op_code(op) == OP_FUNC && op->regions[0].first && !op_attr(op, ENTRY_FAULT)) {
            TRY(pass->on_function(context, op));
            arena_reset(context->scratch);
        }
    }
    return OK;
}

Status pass_run(PassContext *context, const Pass *pass, Op *function) {
    int64_t start = clock_now_ns();
    TRY(apply(context, pass, function));
    arena_reset(context->scratch);
    if (context->after_pass) {
        context->after_pass(context, pass->name, clock_now_ns() - start);
    }
    if (context->verify) {
        TRY(ir_verify_op(function ? function : context->module->root, op_check),
            "after the pass %s", pass->name);
    }
    return OK;
}

Status pipeline_run(PassContext *context, Stage stage, Op *function) {
    for (const Scheduled *entry = pipeline; entry->pass; entry++) {
        if (entry->stage == stage) {
            TRY(pass_run(context, entry->pass, function));
        }
    }
    return OK;
}
