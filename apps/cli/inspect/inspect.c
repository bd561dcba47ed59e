// `runnel inspect`: what a model takes and gives, what it costs, and what stands in its way.
#include "cli/inspect/report.h"
#include "cli/module.h"

static const Option options[] = {
    {"json", 0, NULL, "the same for programs, with every node"},
    {"plan", 0, NULL, "shows the steps and their memory"},
    {"dot", 0, NULL, "draws the graph, for Graphviz; with --plan, after fusion"},
    {0},
};

typedef struct Inspection {
    rn_model model;
    Survey *surveys;
} Inspection;

static Status survey_model(void *context) {
    Inspection *inspection = context;
    rn_model *model = &inspection->model;
    TRY(model_run_stage(model, STAGE_TIDY, NULL));
    TRY(cli_list_signatures(model));
    inspection->surveys = NEW_ARRAY(model->arena, Survey, model->signature_count);
    for (size_t i = 0; i < model->signature_count; i++) {
        survey_signature(&model->signatures[i], &inspection->surveys[i]);
    }
    return OK;
}

static Status inspect(void *context) {
    Invocation *call = context;
    if (cli_flag(call, "json") && cli_flag(call, "dot")) {
        return cli_misuse(call, "--json and --dot cannot be combined");
    }
    Inspection inspection;
    rn_model *model = &inspection.model;
    TRY(cli_empty_model(call, call->arguments.at[0], model));
    TRY(cli_read_model(model));
    TRY(status_protect(survey_model, &inspection), "%s", model->name);
    bool with_plan = cli_flag(call, "plan");
    if (cli_flag(call, "json")) {
        return report_json(model, inspection.surveys, with_plan);
    }
    (cli_flag(call, "dot") ? report_dot : report_text)(model, inspection.surveys, with_plan);
    return OK;
}

static Status run_inspect(Invocation *call) {
    return cli_run_limited(call, inspect);
}

const Command inspect_command = {
    "inspect",
    "MODEL [--json] [--plan] [--dot]",
    "Show a model's signatures, ops, cost and memory, and what is not supported",
    1,
    1,
    true,
    options,
    run_inspect};
