// Loading a model as the command line asks.
#include "cli/cli.h"

#include "api/owned.h"
#include "base/threads.h"
#include "ops/machine.h"

#include <signal.h>
#include <stdlib.h>

const Option model_options[] = {
    {"signature", 0, "KEY", "the signature; else the only one, or serving_default"},
    {"tags", 0, "A,B", "the SavedModel's tag set"},
    {"feed", 0, "TENSOR", "a tensor to feed, inner ones too; may repeat"},
    {"fetch", 0, "TENSOR", "a tensor to fetch, inner ones too; may repeat"},
    {"shape", 0, "NAME=1,224,224,3", "fixes an input's free sizes, or resizes a .tflite input"},
    {"threads", 0, "N", "else RUNNEL_THREADS, or every core that is allowed"},
    {"isa", 0, "NAME", ISA_NAMES "; else RUNNEL_ISA, or the best"},
    {"precision", 0, "f32|fast", "fast allows bfloat16 products"},
    {"composite", 0, "FILE.mlir", "defines ops as functions of other ops; may repeat"},
    {0},
};

static rn_names split_commas(Arena *arena, const char *text) {
    ARRAY(const char *) parts = {0};
    char *rest = text ? arena_copy(arena, text, strlen(text)) : NULL;
    while (rest) {
        ARRAY_PUSH(arena, parts, strsep(&rest, ","));
    }
    return (rn_names){parts.at, parts.count};
}

static Status parse_shape(Invocation *call, const char *text, rn_shape *shape) {
    const char *equals = strrchr(text, '=');
    const char *list = equals ? equals + 1 : text;
    rn_names sizes = split_commas(call->arena, *list ? list : NULL);
    int64_t *dims = NEW_ARRAY(call->arena, int64_t, sizes.count);
    for (size_t i = 0; i < sizes.count; i++) {
        char *end = NULL;
        dims[i] = strtoll(sizes.names[i], &end, 10);
        if (strcmp(sizes.names[i], "?") == 0) {
            dims[i] = -1;
        } else if (end == sizes.names[i] || *end || dims[i] < -1 || dims[i] > MAX_ELEMENTS) {
            return cli_misuse(call, "--shape takes sizes such as x=1,224,224,3, not \"%s\"", text);
        }
    }
    *shape = (rn_shape){equals ? arena_copy(call->arena, text, equals - text) : NULL,
                        (int)sizes.count, dims};
    return OK;
}

Status cli_model_options(Invocation *call, rn_options *options) {
    int64_t threads = 0;
    TRY(cli_integer(call, "threads", 1, MAX_THREADS, &threads));
    rn_names given = cli_values(call, "shape");
    rn_shape *shapes = NEW_ARRAY(call->arena, rn_shape, given.count);
    for (size_t i = 0; i < given.count; i++) {
        TRY(parse_shape(call, given.names[i], &shapes[i]));
    }
    *options = (rn_options){
        .signature = cli_value(call, "signature"),
        .tags = split_commas(call->arena, cli_value(call, "tags")),
        .inputs = cli_values(call, "feed"),
        .outputs = cli_values(call, "fetch"),
        .shapes = shapes,
        .shape_count = given.count,
        .threads = (int)threads,
        .isa = cli_value(call, "isa"),
        .precision = cli_value(call, "precision"),
        .composites = cli_values(call, "composite"),
    };
    Status status = options->isa || options->precision
                        ? machine_choose(options->isa, options->precision, &(Machine){0})
                        : OK;
    call->is_misuse = rn_status_code(status) == RN_INVALID_ARGUMENT;
    return status;
}

static volatile sig_atomic_t interrupted;

static void on_interrupt(int number) {
    (void)number;
    interrupted = 1;
}

static bool should_stop(void *context) {
    (void)context;
    return interrupted;
}

Status cli_check_interrupt(void) {
    REQUIRE(!interrupted, RN_CANCELLED, "interrupted");
    return OK;
}

Status cli_load(Invocation *call, const char *path, const rn_options *options, Loaded *loaded) {
    rn_options given;
    TRY(options ? OK : cli_model_options(call, &given));
    *loaded = (Loaded){path};
    TRY(rn_model_load(path, options ? options : &given, &loaded->model));
    arena_own_model(call->arena, loaded->model);
    TRY(rn_model_find_signature(loaded->model, NULL, &loaded->signature));
    TRY(rn_session_create(loaded->model, &loaded->session));
    arena_own_session(call->arena, loaded->session);
    rn_session_set_poll(loaded->session, should_stop, NULL);
    // The first Ctrl-C lets the command clear up its unfinished files; a second ends it at once.
    sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESETHAND},
              NULL);
    return OK;
}

Status cli_run(const Loaded *loaded, Arena *arena, const Tensor *inputs, Tensor **outputs) {
    size_t input_count = rn_signature_input_count(loaded->signature);
    size_t output_count = rn_signature_output_count(loaded->signature);
    rn_tensor *results = NEW_ARRAY(arena, rn_tensor, output_count);
    TRY(cli_check_interrupt());
    TRY(rn_session_run(loaded->session, loaded->signature, cli_tensors(arena, inputs, input_count),
                       results));
    *outputs = NEW_ARRAY(arena, Tensor, output_count);
    for (size_t i = 0; i < output_count; i++) {
        (*outputs)[i] =
            (Tensor){(DType)results[i].dtype, {results[i].rank}, (void *)results[i].data};
        memcpy((*outputs)[i].shape.dims, results[i].dims, results[i].rank * sizeof(Size));
    }
    return OK;
}

rn_tensor *cli_tensors(Arena *arena, const Tensor *tensors, size_t count) {
    rn_tensor *views = NEW_ARRAY(arena, rn_tensor, count);
    for (size_t i = 0; i < count; i++) {
        views[i] = (rn_tensor){(rn_dtype)tensors[i].dtype, tensors[i].shape.rank,
                               tensors[i].shape.dims, tensors[i].data};
    }
    return views;
}

Shape info_shape(const rn_tensor_info *info) {
    Shape shape = {info->rank};
    for (int i = 0; i < info->rank; i++) {
        shape.dims[i] = info->dims[i] < 0 ? SIZE_UNKNOWN : info->dims[i];
    }
    return shape;
}
