// `runnel opt`: any model in, chosen passes, MLIR text out.
#include "base/budget.h"
#include "cli/module.h"
#include "cli/opt/passes.h"
#include "formats/mlir/conform.h"
#include "formats/mlir/read.h"
#include "formats/recognise.h"
#include "ir/text/text.h"
#include "ops/check.h"
#include "passes/rewrite/rule.h"

#include <errno.h>
#include <stdio.h>

#define CHUNK_MARKER "// -----"

static const Option options[] = {
    {"passes", 0, "A,B", "the passes to run, in order; none by default"},
    {"output", 'o', "FILE", "else standard output"},
    {"split-input-file", 0, NULL, "treats the parts between `" CHUNK_MARKER "` lines apart"},
    {"generic", 0, NULL, "prints every op in the generic form"},
    {"no-locations", 0, NULL, "leaves out the names of nodes"},
    {"elide", 0, "N", "leaves out the data of constants with over N elements"},
    {"print-after-all", 0, NULL, "prints the module after each pass, on standard error"},
    {"time-passes", 0, NULL, "prints each pass's time, on standard error"},
    {"log-rules", 0, NULL, "prints each rule that fires, on standard error"},
    {"list-passes", 0, NULL, "lists the passes"},
    {"list-rules", 0, NULL, "lists the rewrite rules"},
    {0},
};

typedef struct Job {
    Invocation *call;
    Requests requests;
    PrintOptions printing;
    Text out;           // not yet written
    OutputFile *output; // NULL for standard output
    // For the module in hand.
    const MlirText *text; // NULL for other formats
    rn_model model;
    PassContext context;
} Job;

static Status write_out(void *context, String piece) {
    const Job *job = context;
    if (job->output) {
        return output_write(job->output, piece.data, piece.size);
    }
    REQUIRE(fwrite(piece.data, 1, piece.size, stdout) == piece.size, RN_IO_ERROR,
            "standard output: %s", strerror(errno));
    return OK;
}

// ---- Reports on standard error ----

static void report_time(const Job *job, const char *step, int64_t nanoseconds) {
    if (cli_flag(job->call, "time-passes")) {
        fprintf(stderr, "%10.3f ms  %s\n", (double)nanoseconds * 1e-6, step);
    }
}

static void after_pass(PassContext *context, const char *pass, int64_t nanoseconds) {
    const Job *job = context->observer;
    report_time(job, pass, nanoseconds);
    if (cli_flag(job->call, "print-after-all")) {
        Text text = {.arena = arena_create(context->scratch)};
        ir_print(&text, context->module->root, &job->printing);
        fprintf(stderr, CHUNK_MARKER "\n// After %s\n%s", pass, text_string(&text));
        arena_free(text.arena);
    }
}

static void log_rule(PassContext *context, const char *rule, const Op *op) {
    (void)context;
    fprintf(stderr, "rule %s at %s\n", rule, op_label(op));
}

// ---- Modules ----

// Whether the module must be a model, with signatures, and not just any text.
static bool needs_model(const Job *job) {
    const rn_options *given = &job->model.options;
    return given->signature || given->shape_count > 0 || given->composites.count > 0 ||
           given->inputs.count > 0 || given->outputs.count > 0 ||
           requests_need_model(job->requests);
}

// Applies --signature and --shape.
static Status narrow_signatures(rn_model *model) {
    TRY(model->options.signature || model->options.shape_count > 0 ? cli_list_signatures(model)
                                                                   : OK);
    FOR_EACH_OP (op, module_body(model->module)) {
        if (model->options.signature && op_attr(op, ENTRY_KEY) && op != model->signatures->source) {
            op_set_attr(op, ENTRY_KEY, NULL);
            op_set_attr(op, "sym_visibility", attr_text(model->arena, "private"));
        }
    }
    return OK;
}

static Status transform(void *context) {
    Job *job = context;
    rn_model *model = &job->model;
    if (needs_model(job)) {
        TRY(job->text ? mlir_prepare(model->module, &model->options) : OK);
        TRY(narrow_signatures(model));
    }
    if (!job->text) {
        mlir_conform(model->module);
    }
    job->context = (PassContext){model->module,
                                 arena_create(model->arena),
                                 &model->machine,
                                 &model->options,
                                 pass_verifies_by_default(),
                                 after_pass,
                                 cli_flag(job->call, "log-rules") ? log_rule : NULL,
                                 job};
    if (model->options.composites.count > 0) {
        TRY(pass_run(&job->context, pass_find(string_from("composites")), NULL));
        model->options.composites.count = 0;
    }
    TRY(requests_run(&job->context, job->requests));
    if (!job->text || needs_model(job)) {
        mlir_conform(model->module);
        mlir_export_globals(model->module);
    }
    int64_t start = clock_now_ns();
    PrintOptions printing = job->printing;
    printing.drain = write_out;
    printing.context = job;
    ir_print(&job->out, model->module->root, &printing);
    report_time(job, "(print)", clock_now_ns() - start);
    return OK;
}

// Reads, transforms and prints one module: from `text`, or else from the path.
static Status process(Job *job, const char *path, const MlirText *text) {
    job->text = text;
    TRY(cli_empty_model(job->call, path, &job->model));
    int64_t start = clock_now_ns();
    TRY(text ? ir_parse(text, job->model.module) : cli_read_model(&job->model));
    report_time(job, "(read)", clock_now_ns() - start);
    Status status = status_protect(transform, job);
    if (status) {
        status = text ? ir_show_place(text, status) : status;
        return strstr(rn_status_message(status), path) ? status : status_wrap(status, "%s", path);
    }
    arena_free(job->model.arena);
    return OK;
}

// ---- Files ----

// Every chunk is tried, so that one run shows all the faults.
static Status process_chunks(Job *job, const char *name, String text) {
    const char *end = text.data + text.size;
    MlirText chunk = {name, {text.data}, .check = op_check};
    int lines = 0;
    int faults = 0;
    for (const char *line = text.data; line <= end; lines++) {
        const char *newline = memchr(line, '\n', end - line);
        String content = {line, (newline ? newline : end) - line};
        while (content.size > 0 && strchr(" \r", line[content.size - 1])) {
            content.size--;
        }
        bool is_marker = string_is(content, CHUNK_MARKER);
        if (is_marker || !newline) {
            chunk.text.size = (is_marker ? line : end) - chunk.text.data;
            Status status = process(job, name, &chunk);
            if (status) {
                cli_note("%s", rn_status_message(status));
                faults++;
            }
            rn_status_free(status);
            text_puts(&job->out, newline ? "\n" CHUNK_MARKER "\n\n" : "");
            chunk.text.data = newline;
            chunk.lines_before = lines;
        }
        if (!newline) {
            break;
        }
        line = newline + 1;
    }
    REQUIRE(faults == 0, RN_INVALID_MODEL, "%s: %d of its parts failed", name, faults);
    return OK;
}

static Status read_standard_input(Arena *arena, String *contents) {
    Text text = {.arena = arena};
    char piece[1 << 16];
    while (!feof(stdin)) {
        size_t size = fread(piece, 1, sizeof piece, stdin);
        REQUIRE(!ferror(stdin), RN_IO_ERROR, "standard input: %s", strerror(errno));
        arena_budget(arena)->input_bytes += size;
        text_append(&text, piece, size);
    }
    *contents = (String){text_string(&text), text.size};
    return OK;
}

static Status is_mlir_file(Arena *arena, const char *path, bool *is_mlir) {
    *is_mlir = path_has_suffix(path, ".mlir");
    if (!*is_mlir && path_kind(path) == PATH_FILE) {
        const File *file = NULL;
        Format format = FORMAT_MLIR;
        TRY(file_open(arena, path, &file));
        TRY(file->size > 0 ? recognise_file(file, &format) : OK, "%s", path);
        *is_mlir = format == FORMAT_MLIR;
    }
    return OK;
}

static Status process_input(Job *job, const char *path) {
    Arena *arena = job->call->arena;
    MlirText text = {path, .check = op_check};
    bool is_mlir = false;
    if (strcmp(path, "-") == 0) {
        text.name = "<stdin>";
        TRY(read_standard_input(arena, &text.text));
    } else {
        TRY(is_mlir_file(arena, path, &is_mlir));
        if (!is_mlir) {
            return process(job, path, NULL);
        }
        TRY(file_load(arena, path, &text.text));
    }
    return cli_flag(job->call, "split-input-file") ? process_chunks(job, text.name, text.text)
                                                   : process(job, text.name, &text);
}

static void list_rules(void) {
    for (size_t i = 0; rule_set_at(i); i++) {
        for (size_t j = 0; j < rule_set_at(i)->count; j++) {
            puts(rule_set_at(i)->rules[j].name);
        }
    }
}

static Status optimise(void *context) {
    Invocation *call = context;
    if (cli_flag(call, "list-passes") || cli_flag(call, "list-rules")) {
        (cli_flag(call, "list-passes") ? requests_list : list_rules)();
        return OK;
    }
    if (call->arguments.count == 0) {
        return cli_misuse(call, "name a model, or - for standard input");
    }
    Job job = {call, .printing = {cli_flag(call, "generic"), cli_flag(call, "no-locations")},
               .out = {.arena = call->arena}};
    TRY(cli_integer(call, "elide", 1, MAX_ELEMENTS, &job.printing.elide_over));
    TRY(requests_read(call, &job.requests));
    const char *path = cli_value(call, "output");
    TRY(path && strcmp(path, "-") != 0 ? output_open(call->arena, path, &job.output) : OK);
    Status status = process_input(&job, call->arguments.at[0]);
    // The parts that went well are shown even if others failed, but never saved.
    Status written = write_out(&job, (String){text_string(&job.out), job.out.size});
    if (status) {
        rn_status_free(written);
        return status;
    }
    TRY(written);
    return job.output ? output_commit(job.output) : OK;
}

static Status run_opt(Invocation *call) {
    return cli_run_limited(call, optimise);
}

const Command opt_command = {"opt",
                             "MODEL [--passes A,B] [--split-input-file] [-o OUT]",
                             "Print a model as MLIR text, after any of the compiler's passes",
                             0,
                             1,
                             true,
                             options,
                             run_opt};
