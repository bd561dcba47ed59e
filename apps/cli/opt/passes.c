// The passes of `runnel opt`, and what becomes of functions that they fail on.
#include "cli/opt/passes.h"

#include "base/cpu.h"
#include "ir/symbols.h"
#include "passes/lower/lower.h"

#include <stdio.h>

// Whole stages, which are asked for like passes.
static const struct {
    const char *name, *summary;
    Stage stage;
} stages[] = {
    {"tidy", "every pass on source ops", STAGE_TIDY},
    {"optimize", "every pass before fusion", STAGE_SIMPLIFY},
    {"fuse", "every pass, with fusion for this machine or --isa", STAGE_FUSE},
};

void requests_list(void) {
    for (size_t i = 0; pass_at(i); i++) {
        printf("%-20s %s\n", pass_at(i)->name, pass_at(i)->summary);
    }
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        printf("%-20s %s\n", stages[i].name, stages[i].summary);
    }
}

Status requests_read(Invocation *call, Requests *requests) {
    rn_names lists = cli_values(call, "passes");
    for (size_t i = 0; i < lists.count; i++) {
        char *rest = arena_copy(call->arena, lists.names[i], strlen(lists.names[i]));
        for (const char *name = NULL; (name = strsep(&rest, ", "));) {
            size_t stage = 0;
            while (stage < COUNT_OF(stages) && strcmp(stages[stage].name, name) != 0) {
                stage++;
            }
            const Pass *pass = pass_find(string_from(name));
            if (pass || stage < COUNT_OF(stages)) {
                ARRAY_PUSH(call->arena, *requests, (Request){pass, pass ? 0 : stages[stage].stage});
            } else if (*name) {
                return cli_misuse(call, "there is no pass \"%s\"; --list-passes lists them", name);
            }
        }
    }
    return OK;
}

bool requests_need_model(Requests requests) {
    for (size_t i = 0; i < requests.count; i++) {
        Stage stage = STAGE_TIDY;
        if (!requests.at[i].pass || pass_stage(requests.at[i].pass, &stage)) {
            return true;
        }
    }
    return false;
}

typedef struct Run {
    PassContext *context;
    bool has_run[STAGE_FUSE + 1];
    Table originals; // a copy of each function and global from before any pass, by its name
    Table unlowered; // functions whose ENTRY_FAULT only keeps later passes off them
} Run;

static void put_back(Op *function, Op *original) {
    op_insert(original, function->block, function);
    op_erase(function);
}

typedef struct Attempt {
    Run *run;
    Op *function;
} Attempt;

static Status lower_one(void *context) {
    Attempt *attempt = context;
    return pipeline_run(attempt->run->context, STAGE_LOWER, attempt->function);
}

static void note_unknown_ops(Run *run, Op *function) {
    Status unknown = unsupported_report(run->context->scratch, function);
    if (unknown) {
        cli_note("@%s is lowered in part: %s", op_string(function, "sym_name", "").data,
                 rn_status_message(unknown));
    }
    rn_status_free(unknown);
}

// Where lowering was not asked for, unknown ops pass through it, and a function that still cannot
// be lowered is printed as it is.
static Status lower_what_can_be(Run *run) {
    Module *module = run->context->module;
    FOR_EACH_OP (function, module_body(module)) {
        if (op_code(function) != OP_FUNC || !function->regions->first ||
            op_attr(function, ENTRY_FAULT)) {
            continue;
        }
        Op *original = function_copy(function);
        Status status = status_protect(lower_one, &(Attempt){run, function});
        if (rn_status_code(status) != RN_UNSUPPORTED) {
            TRY(status);
            note_unknown_ops(run, function);
            continue;
        }
        op_set_attr(original, ENTRY_FAULT, attr_text(module->arena, rn_status_message(status)));
        rn_status_free(status);
        put_back(function, original);
        table_set(&run->unlowered, KEY_OF(original), original);
    }
    return OK;
}

// Runs the stages before `end` that have not run.
static Status run_stages_before(Run *run, int end) {
    for (int stage = STAGE_TIDY; stage < end; stage++) {
        if (!run->has_run[stage]) {
            TRY(stage == STAGE_LOWER ? lower_what_can_be(run)
                                     : pipeline_run(run->context, stage, NULL));
        }
        run->has_run[stage] = true;
    }
    return OK;
}

static Status run_request(Run *run, Request request) {
    run->context->keeps_unknown_ops = request.pass != pass_find(string_from("lower"));
    if (!request.pass) {
        run->has_run[request.stage] = false;
        return run_stages_before(run, (int)request.stage + 1);
    }
    Stage stage = STAGE_TIDY;
    if (pass_stage(request.pass, &stage)) {
        TRY(run_stages_before(run, (int)(stage == STAGE_FUSE ? STAGE_SIMPLIFY : stage)));
        run->has_run[STAGE_LOWER] = run->has_run[STAGE_LOWER] || stage == STAGE_LOWER;
    }
    return pass_run(run->context, request.pass, NULL);
}

// ---- Functions that tidying emptied ----

static void keep_originals(Run *run) {
    FOR_EACH_OP (op, module_body(run->context->module)) {
        if (op_attr(op, "sym_name") && !op_attr(op, ENTRY_FAULT)) {
            table_set(&run->originals, op_string(op, "sym_name", ""), function_copy(op));
        }
    }
}

typedef struct Restoration {
    Run *run;
    ARRAY(Op *) pending; // whose symbols may be missing
} Restoration;

static void restore_symbol(const Attr *symbol, void *context) {
    Restoration *r = context;
    Module *module = r->run->context->module;
    Op *original = table_get(&r->run->originals, symbol->string);
    if (original && !original->block && !module_find(module, symbol->string)) {
        op_insert(original, module_body(module), NULL);
        ARRAY_PUSH(module->arena, r->pending, original);
    }
}

static void restore_functions(Run *run) {
    Module *module = run->context->module;
    Restoration r = {run};
    FOR_EACH_OP (function, module_body(module)) {
        if (op_code(function) != OP_FUNC || !op_attr(function, ENTRY_FAULT)) {
            continue;
        }
        String name = op_string(function, "sym_name", "");
        Op *original = table_get(&run->originals, name);
        cli_note("@%s is %s: %s", name.data, original ? "left as it is" : "empty",
                 op_string(function, ENTRY_FAULT, "").data);
        if (table_get(&run->unlowered, KEY_OF(function))) {
            op_set_attr(function, ENTRY_FAULT, NULL);
        } else if (original && !original->block) {
            put_back(function, original);
            ARRAY_PUSH(module->arena, r.pending, original);
        }
    }
    for (size_t i = 0; i < r.pending.count; i++) {
        symbols_inside(r.pending.at[i], restore_symbol, &r);
    }
}

Status requests_run(PassContext *context, Requests requests) {
    Table empty = {.arena = context->module->arena};
    Run run = {context, .originals = empty, .unlowered = empty};
    bool is_model = requests_need_model(requests);
    if (is_model) {
        keep_originals(&run);
    }
    // Folding must give what running would, but text holds denormal numbers as they are.
    uint64_t float_mode = cpu_flush_denormals();
    Status status = OK;
    for (size_t i = 0; !status && i < requests.count; i++) {
        status = run_request(&run, requests.at[i]);
    }
    cpu_restore_float_mode(float_mode);
    if (!status && is_model) {
        restore_functions(&run);
    }
    return status;
}
