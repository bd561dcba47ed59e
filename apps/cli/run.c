// `runnel run`: one call, a long job, or a stream of calls.
#include "cli/outputs.h"
#include "cli/records.h"
#include "cli/rows.h"

#include "cli/data/encoding.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_class_count(const rn_signature *signature, size_t count) {
    bool found = false;
    for (size_t i = 0; i < rn_signature_output_count(signature); i++) {
        const rn_tensor_info *info = rn_signature_output(signature, i);
        found |= info->rank > 0 && info->dims[info->rank - 1] == (int64_t)count;
    }
    return found;
}

// A blank line is a class without a name, if that makes the count right.
static Status read_labels(Invocation *call, const Loaded *loaded, rn_names *labels) {
    const char *path = cli_value(call, "labels");
    *labels = rn_model_labels(loaded->model);
    if (!path) {
        return OK;
    }
    String text;
    TRY(utf8_load(call->arena, path, &text));
    ARRAY(const char *) lines = {0}, names = {0};
    const char *at = text.data;
    while (at[strspn(at, " \t\r\n")]) {
        size_t length = strcspn(at, "\r\n"), size = length;
        while (size && strchr(" \t", at[size - 1])) {
            size--;
        }
        ARRAY_PUSH(call->arena, lines, arena_copy(call->arena, at, size));
        if (size) {
            ARRAY_PUSH(call->arena, names, lines.at[lines.count - 1]);
        }
        at += length + (strncmp(at + length, "\r\n", 2) == 0 ? 2 : at[length] != '\0');
    }
    *labels = is_class_count(loaded->signature, lines.count) ? (rn_names){lines.at, lines.count}
                                                             : (rn_names){names.at, names.count};
    REQUIRE(labels->count, RN_INVALID_ARGUMENT, "%s holds no labels", path);
    return OK;
}

static Status run_once(Invocation *call, const Loaded *loaded) {
    const char *path = cli_value(call, "output");
    bool prints_json = cli_flag(call, "json");
    Sink *file = NULL;
    Sink *printed = NULL;
    rn_names labels;
    TRY(path ? sink_open(call, loaded->signature, path, false, &file) : OK);
    TRY(prints_json ? sink_open(call, loaded->signature, NULL, false, &printed) : OK);
    TRY(read_labels(call, loaded, &labels));
    Tensor *inputs = NULL;
    Tensor *outputs = NULL;
    RowLines lines;
    TRY(inputs_read_rows(call, loaded, &inputs, &lines));
    Status fault = cli_run(loaded, call->arena, inputs, &outputs);
    TRY(fault ? rows_blame(loaded, call->arena, inputs, &lines, fault) : OK);
    if (file) {
        TRY(sink_add(file, call->arena, outputs, (rn_names){0}));
        TRY(sink_finish(file));
    } else if (!printed) {
        bool are_used = summary_print(call->arena, loaded->signature, outputs, labels);
        if (!are_used && cli_flag(call, "labels")) {
            cli_note("%s is not used: it has %zu labels, and no output shown has as many classes",
                     cli_value(call, "labels"), labels.count);
        }
    }
    return printed ? sink_add(printed, call->arena, outputs, (rn_names){0}) : OK;
}

typedef struct Stream {
    const Loaded *loaded;
    InputFile only; // the input that a bare tensor is for
    Sink *sink;
    Arena *scratch;
    char *line;
    size_t size;
    bool *noted;
} Stream;

static Status answer_line(void *context) {
    Stream *stream = context;
    const rn_signature *signature = stream->loaded->signature;
    json_t *value = NULL;
    Tensor *inputs = NEW_ARRAY(stream->scratch, Tensor, rn_signature_input_count(signature));
    TRY(json_parse(stream->scratch, (String){stream->line, stream->size}, &value));
    TRY(records_read_json(stream->scratch, stream->loaded, &stream->only, value, inputs));
    for (size_t i = 0; i < rn_signature_input_count(signature); i++) {
        const rn_tensor_info *info = rn_signature_input(signature, i);
        REQUIRE(inputs[i].data, RN_INVALID_ARGUMENT, "input \"%s\" is missing", info->name);
        TRY(input_fit(stream->scratch, info, "the line", &inputs[i], &stream->noted[i]));
    }
    Tensor *outputs = NULL;
    TRY(cli_run(stream->loaded, stream->scratch, inputs, &outputs));
    return sink_add(stream->sink, stream->scratch, outputs, (rn_names){0});
}

// A bad line is answered with its error, so that answers stay in step with questions.
static void answer_fault(Stream *stream, Status status, int64_t line) {
    Text out = {.arena = stream->scratch};
    text_printf(&out, "{\"line\": %jd, \"error\": ", (intmax_t)line);
    json_write_string(&out, string_from(rn_status_message(status)));
    cli_note("line %jd: %s", (intmax_t)line, rn_status_message(status));
    rn_status_free(status);
    printf("%s}\n", text_string(&out));
    fflush(stdout);
}

static Status run_stream(Invocation *call, const Loaded *loaded) {
    size_t input_count = rn_signature_input_count(loaded->signature);
    Stream stream = {loaded,
                     {.info = input_count == 1 ? rn_signature_input(loaded->signature, 0) : NULL},
                     .scratch = arena_create(call->arena),
                     .noted = NEW_ARRAY(call->arena, bool, input_count)};
    TRY(sink_open(call, loaded->signature, NULL, false, &stream.sink));
    size_t capacity = 0;
    int64_t faults = 0;
    ssize_t size = 0;
    for (int64_t line = 1; !ferror(stdout) && (size = getline(&stream.line, &capacity, stdin)) >= 0;
         line++) {
        stream.size = (size_t)size;
        Status status = strspn(stream.line, " \t\r\n") < stream.size
                            ? status_protect(answer_line, &stream)
                            : OK;
        if (rn_status_code(status) == RN_CANCELLED) {
            rn_status_free(status);
            break;
        }
        if (status) {
            answer_fault(&stream, status, line);
            faults++;
        }
        arena_reset(stream.scratch);
    }
    int cause = size < 0 && !feof(stdin) ? errno : 0;
    free(stream.line);
    TRY(cli_check_interrupt());
    REQUIRE(!cause, RN_IO_ERROR, "standard input: %s", strerror(cause));
    REQUIRE(faults == 0, RN_INVALID_ARGUMENT, "%jd of the lines failed", (intmax_t)faults);
    return OK;
}

static Status run(Invocation *call) {
    int64_t batch = 0;
    double timeout = 0;
    TRY(cli_integer(call, "batch", 1, MAX_ELEMENTS, &batch));
    TRY(cli_number(call, "timeout", 0, 1e7, &timeout));
    bool streams = cli_flag(call, "stream");
    if (streams && (batch || cli_flag(call, "input") || cli_flag(call, "output"))) {
        return cli_misuse(call, "--stream reads standard input and writes standard output; it "
                                "takes no -i, -o or --batch");
    }
    Loaded loaded;
    TRY(cli_load(call, call->arguments.at[0], NULL, &loaded));
    rn_session_set_timeout(loaded.session, timeout);
    if (streams) {
        return run_stream(call, &loaded);
    }
    return batch ? run_batches(call, &loaded, batch) : run_once(call, &loaded);
}

static const Option options[] = {
    INPUT_OPTIONS,
    {"output", 'o', "FILE", "writes .npz, .npy, .csv, .json or .jsonl in place of a summary"},
    {"json", 0, NULL, "prints the outputs as JSON"},
    {"labels", 0, "FILE", "class names for the summary, one a line"},
    {"batch", 0, "N", "streams a large .npy, CSV, TFRecord or picture folder, N rows a call"},
    {"stream", 0, NULL, "answers JSON lines on standard input, keeping state between them"},
    {"timeout", 0, "SECONDS", "stops a call that takes longer"},
    {0},
};

const Command run_command = {
    "run", "MODEL [-i [NAME=]FILE]... [-o OUT.npz]", "Run a model", 1, 1, true, options, run};
