// `runnel compile`: writes a model as freestanding C.
#include "api/export_c.h"
#include "cli/cli.h"
#include "ops/machine.h"

#include <stdlib.h>

static const Option options[] = {
    {"output", 'o', "DIR", "the folder to write to"},
    {"name", 0, "NAME", "begins the names of the files and functions"},
    {"target", 0, "SET", "native, " ISA_NAMES "; else native"},
    {"max-size", 0, "N", "bounds the sizes that depend on data"},
    {0},
};

typedef ARRAY(rn_bound) Bounds;

// Takes the ranges out of one --shape, and leaves those sizes free.
static Status take_ranges(Invocation *call, Given *shape, Bounds *bounds) {
    const char *equals = strrchr(shape->value, '=');
    const char *at = equals ? equals + 1 : shape->value;
    const char *input =
        equals ? arena_copy(call->arena, shape->value, equals - shape->value) : NULL;
    Text rest = {.arena = call->arena};
    text_append(&rest, shape->value, at - shape->value);
    for (int axis = 0; *at; axis++) {
        size_t length = strcspn(at, ",");
        char *end = NULL;
        rn_bound bound = {input, axis, strtoll(at, &end, 10)};
        if (end != at && strncmp(end, "..", 2) == 0) {
            const char *high = end + 2;
            bound.high = strtoll(high, &end, 10);
            if (end == high || end != at + length || bound.low < 0 || bound.high < bound.low) {
                return cli_misuse(call, "--shape takes ranges such as x=1..64,10, not \"%s\"",
                                  shape->value);
            }
            ARRAY_PUSH(call->arena, *bounds, bound);
            text_putc(&rest, '?');
        } else {
            text_append(&rest, at, length);
        }
        at += length;
        text_append(&rest, at, *at == ',');
        at += *at == ',';
    }
    shape->value = text_string(&rest);
    return OK;
}

static void note_left_out(void *context, const char *signature, const char *reason) {
    (void)context;
    cli_note("signature \"%s\" is left out: %s", signature, reason);
}

static Status compile(Invocation *call) {
    rn_c_export request = {cli_value(call, "output"), cli_value(call, "name"),
                           cli_value(call, "target"), .left_out = note_left_out};
    if (!request.folder || !request.name) {
        return cli_misuse(call, "compile needs a folder (-o DIR) and a name (--name NAME)");
    }
    TRY(cli_integer(call, "max-size", 1, INT32_MAX, &request.max_size));
    Bounds bounds = {0};
    for (size_t i = 0; i < call->given.count; i++) {
        Given *given = &call->given.at[i];
        TRY(strcmp(given->option->name, "shape") == 0 ? take_ranges(call, given, &bounds) : OK);
    }
    request.bounds = bounds.at;
    request.bound_count = bounds.count;
    rn_options model;
    TRY(cli_model_options(call, &model));
    Status misuse = export_c_check(&request, &model);
    call->is_misuse = rn_status_code(misuse) == RN_INVALID_ARGUMENT;
    TRY(misuse);
    return rn_export_c(call->arguments.at[0], &model, &request);
}

const Command compile_command = {
    "compile",
    "MODEL -o DIR --name NAME [--shape NAME=1..64,10]",
    "Write a model as freestanding C",
    1,
    1,
    true,
    options,
    compile,
};
