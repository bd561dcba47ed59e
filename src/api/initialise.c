// Making a model's initial state: its variables' values, and what its initialisers leave.
#include "api/limits.h"
#include "api/model.h"

#include "ir/entry.h"
#include "plan/executor.h"

static Status run_initialiser(rn_model *model, Op *function, Arena *scratch) {
    TRY(entry_fault(function));
    TRY(model_run_stage(model, STAGE_LOWER, function));
    Planner planner = {scratch, &model->machine, true, model->planner.weights};
    const Routine *routine = routine_create(&planner, op_body(function, 0));
    REQUIRE(routine->inputs.count == 0, RN_INVALID_MODEL, "an initialiser cannot take arguments");
    Executor *executor = executor_create(arena_create(scratch), &planner, model->threads);
    executor->state = model->initial;
    executor->should_stop = limits_are_passed;
    executor->poll_context = arena_budget(scratch);
    executor_begin(executor);
    const Held *results = NULL;
    return executor_call(executor, routine, NULL, &results);
}

Status model_initialise(rn_model *model) {
    Arena *scratch = arena_create(model->arena);
    FOR_EACH_OP (op, module_body(model->module)) {
        if (op_code(op) == OP_GLOBAL && op_attr(op, "value")) {
            const Constant *value = op_require_attr(op, "value", ATTR_CONSTANT)->constant;
            state_assign(model->initial, op_string(op, "sym_name", ""),
                         &(Tensor){value->type->dtype, value->type->shape,
                                   (void *)constant_borrow(value, scratch)});
            arena_reset(scratch);
        }
    }
    FOR_EACH_OP (op, module_body(model->module)) {
        if (op_code(op) == OP_FUNC && op_attr(op, ENTRY_INITIALIZER)) {
            TRY(run_initialiser(model, op, scratch), "initialising");
            arena_reset(scratch);
        }
    }
    arena_free(scratch);
    return OK;
}
