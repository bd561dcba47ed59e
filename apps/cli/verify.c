// `runnel verify`: a model against its plain form, another file, or TensorFlow's record.
#include "api/probe.h"
#include "cli/compare.h"
#include "cli/inputs.h"

#include <float.h>
#include <stdio.h>

// TensorFlow's own code paths differ by up to a third of this.
#define DEFAULT_TOLERANCE 2e-4

// The reference, and the model under test.
typedef struct Pair {
    rn_options options[2];
    Loaded models[2];
    Tensor *inputs[2], *outputs[2];
} Pair;

static Status run_both(Arena *arena, Pair *pair) {
    for (int i = 0; i < 2; i++) {
        TRY(cli_run(&pair->models[i], arena, pair->inputs[i], &pair->outputs[i]));
    }
    return OK;
}

static Status share_inputs(Arena *arena, Pair *pair) {
    const rn_signature *second = pair->models[1].signature;
    size_t count = rn_signature_input_count(second);
    pair->inputs[1] = NEW_ARRAY(arena, Tensor, count);
    for (size_t i = 0; i < count; i++) {
        const rn_tensor_info *info = rn_signature_input(second, i);
        size_t index = 0;
        bool noted = false;
        TRY(match_name(pair->models[0].signature, false, info->name, count == 1, &index), "%s",
            pair->models[0].path);
        pair->inputs[1][i] = pair->inputs[0][index];
        TRY(input_fit(arena, info, "the first model's input", &pair->inputs[1][i], &noted), "%s",
            pair->models[1].path);
    }
    return OK;
}

// Runs both again with their inner tensors as outputs, and compares those that they name alike.
static Status find_parting(Invocation *call, Pair *pair, Tolerance tolerance) {
    Probed probed[2];
    for (int i = 0; i < 2; i++) {
        TRY(probe_load(call->arena, pair->models[i].path, &pair->options[i], &probed[i]));
        pair->models[i].signature = probed[i].signature;
        pair->models[i].session = probed[i].session;
    }
    TRY(run_both(call->arena, pair));
    size_t agreeing = 0;
    for (size_t i = 0; i < probed[0].inner.count; i++) {
        const char *name = probed[0].inner.names[i];
        size_t at[2];
        if (!probe_find(&probed[0], name, &at[0]) || !probe_find(&probed[1], name, &at[1])) {
            continue;
        }
        const Tensor *reference = &pair->outputs[0][at[0]];
        const Tensor *found = &pair->outputs[1][at[1]];
        if (found->dtype == reference->dtype && shape_equal(&found->shape, &reference->shape)) {
            Verdict verdict = tensor_compare(call->arena, found, reference, tolerance);
            if (!verdict.agrees) {
                printf("they first part at tensor \"%s\", after %zu that agree: %s\n", name,
                       agreeing, verdict.text);
                return OK;
            }
            agreeing++;
        }
    }
    printf("they part at no inner tensor of the %zu that both have\n", agreeing);
    return OK;
}

static Status compare_models(Invocation *call, Tolerance tolerance, size_t *failures) {
    Pair pair;
    TRY(cli_model_options(call, &pair.options[0]));
    pair.options[1] = pair.options[0];
    pair.options[0].plain = call->arguments.count == 1;
    TRY(cli_load(call, call->arguments.at[0], &pair.options[0], &pair.models[0]));
    TRY(load_counterpart(call, call->arguments.at[call->arguments.count - 1], &pair.options[1],
                         &pair.models[1]));
    TRY(inputs_read(call, &pair.models[0], true, &pair.inputs[0]));
    TRY(share_inputs(call->arena, &pair));
    TRY(run_both(call->arena, &pair));
    size_t count = rn_signature_output_count(pair.models[0].signature);
    for (size_t i = 0; i < count; i++) {
        const char *name = rn_signature_output(pair.models[0].signature, i)->name;
        size_t index = 0;
        TRY(match_name(pair.models[1].signature, true, name, count == 1, &index), "%s",
            pair.models[1].path);
        Verdict verdict =
            tensor_compare(call->arena, &pair.outputs[1][index], &pair.outputs[0][i], tolerance);
        printf("output \"%s\": %s\n", name, verdict.text);
        *failures += !verdict.agrees;
    }
    TRY(*failures ? find_parting(call, &pair, tolerance) : OK,
        "the outputs differ; looking inside");
    return OK;
}

static Status run_verify(Invocation *call) {
    Tolerance tolerance = {DEFAULT_TOLERANCE};
    TRY(cli_number(call, "tolerance", 0, FLT_MAX, &tolerance.relative));
    TRY(cli_number(call, "absolute", 0, FLT_MAX, &tolerance.absolute));
    const char *record = cli_value(call, "expect");
    if (record && (call->arguments.count > 1 || cli_flag(call, "input"))) {
        return cli_misuse(call,
                          "--expect brings its own inputs and answers: give one model, and no -i");
    }
    size_t failures = 0;
    TRY(record ? record_replay(call, record, tolerance, &failures)
               : compare_models(call, tolerance, &failures));
    REQUIRE(!failures, RN_INVALID_MODEL, "%s: %zu output%s",
            call->arguments.at[call->arguments.count - 1], failures,
            failures > 1 ? "s differ" : " differs");
    return OK;
}

static const Option options[] = {
    INPUT_OPTIONS,
    {"expect", 0, "DIR", "a record that `python -m runnel.record` made"},
    {"tolerance", 0, "SHARE", "of a float tensor's largest magnitude; else 2e-4"},
    {"absolute", 0, "ERROR", "a further allowance, for integers too; else 0"},
    {0},
};

const Command verify_command = {
    "verify",
    "MODEL [OTHER] [options]",
    "Compare a model with its unoptimised form, another file, or TensorFlow's record",
    .min_arguments = 1,
    .max_arguments = 2,
    .loads_model = true,
    .options = options,
    .run = run_verify,
};
