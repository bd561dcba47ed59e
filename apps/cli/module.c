// A model as IR, for the commands that look inside one and do not run it.
#include "cli/module.h"

#include "api/limits.h"
#include "formats/format.h"

Status cli_run_limited(Invocation *call, Status (*command)(void *call)) {
    WorkLimits limits;
    TRY(limits_choose(call->arena, &(rn_options){0}, &limits));
    return budget_run(arena_budget(call->arena), limits, command, call);
}

Status cli_empty_model(Invocation *call, const char *name, rn_model *model) {
    *model = (rn_model){.arena = arena_create(call->arena), .name = name};
    TRY(cli_model_options(call, &model->options));
    TRY(machine_choose(model->options.isa, model->options.precision, &model->machine));
    model->module = module_create(model->arena);
    model->planner = (Planner){model->arena, &model->machine, false, weights_create(model->arena)};
    return OK;
}

Status cli_read_model(rn_model *model) {
    Source source = {model->name, .options = &model->options, .loading = model->arena};
    return format_read(&source, model->module);
}

Status cli_list_signatures(rn_model *model) {
    TRY(model_list_signatures(model, &model->options));
    rn_signature *chosen = (rn_signature *)model->default_signature;
    if (!model->options.signature && model->options.shape_count == 0) {
        return OK;
    }
    signature_narrow_source(chosen);
    if (model->options.signature) {
        model->signatures = chosen;
        model->signature_count = 1;
    }
    return OK;
}
