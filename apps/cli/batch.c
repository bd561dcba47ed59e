// `runnel run --batch`: a long job in bounded memory.
#include "cli/rows.h"

#include "base/cpu.h"
#include "cli/outputs.h"

#include <stdio.h>
#include <unistd.h>

enum { PROGRESS_NANOSECONDS = 100000000 };

typedef struct Job {
    const Loaded *loaded;
    size_t file_count, input_count;
    InputFile *files;
    RowReader **readers;
    bool *noted; // for each input
    int64_t rows, start_ns, shown_ns;
} Job;

// Fills up the last batch for an input that takes just `most` rows, with copies of its last row.
static void pad(Batch *batch, const rn_tensor_info *info, Tensor *input) {
    if (info->rank < 1 || info->dims[0] != batch->most || batch->rows == batch->most ||
        input->shape.rank != info->rank || input->shape.dims[0] != batch->rows) {
        return;
    }
    Shape shape = input->shape;
    shape.dims[0] = batch->most;
    Tensor full = tensor_create(batch->arena, input->dtype, &shape);
    size_t row_bytes = tensor_bytes(input) / (size_t)batch->rows;
    char *at = mempcpy(full.data, input->data, tensor_bytes(input));
    for (int64_t row = batch->rows; row < batch->most; row++) {
        at = mempcpy(at, at - row_bytes, row_bytes);
    }
    *input = full;
    batch->is_padded = true;
}

static Status unpad(const Job *job, const Batch *batch, Tensor *outputs) {
    for (size_t i = 0; i < rn_signature_output_count(job->loaded->signature); i++) {
        Shape *shape = &outputs[i].shape;
        REQUIRE(shape->rank > 0 && shape->dims[0] == batch->most, RN_INVALID_ARGUMENT,
                "the last batch is short, and output \"%s\" is not one row for each input row",
                rn_signature_output(job->loaded->signature, i)->name);
        shape->dims[0] = batch->rows;
    }
    cli_note(
        "the model takes %jd rows at a time, so the last %jd ran beside copies of the last one",
        (intmax_t)batch->most, (intmax_t)batch->rows);
    return OK;
}

// The next rows of every file, which must run out together.
static Status read_batch(Job *job, Batch *batch) {
    for (size_t i = 0; i < job->file_count; i++) {
        Batch part = {batch->arena, batch->most,
                      .inputs = NEW_ARRAY(batch->arena, Tensor, job->input_count)};
        TRY(rows_next(job->readers[i], &part));
        REQUIRE(i == 0 || part.rows == batch->rows, RN_INVALID_ARGUMENT,
                "%s and %s do not have the same number of rows", job->files[0].path,
                job->files[i].path);
        batch->rows = part.rows;
        batch->progress = part.progress;
        batch->lines = part.lines.path ? part.lines : batch->lines;
        batch->names = part.names.count ? part.names : batch->names;
        for (size_t j = 0; part.rows && j < job->input_count; j++) {
            const rn_tensor_info *info = rn_signature_input(job->loaded->signature, j);
            if (part.inputs[j].data) {
                REQUIRE(!batch->inputs[j].data, RN_INVALID_ARGUMENT, "input \"%s\" is given twice",
                        info->name);
                batch->inputs[j] = part.inputs[j];
                pad(batch, info, &batch->inputs[j]);
                TRY(input_fit(batch->arena, info, job->files[i].path, &batch->inputs[j],
                              &job->noted[j]));
            }
        }
    }
    for (size_t j = 0; batch->rows && j < job->input_count; j++) {
        TRY(batch->inputs[j].data
                ? OK
                : input_missing(rn_signature_input(job->loaded->signature, j), &batch->lines));
    }
    return OK;
}

static void show_progress(Job *job, double share) {
    int64_t now = clock_now_ns();
    if (now - job->shown_ns > PROGRESS_NANOSECONDS && isatty(STDERR_FILENO)) {
        job->shown_ns = now;
        fprintf(stderr, "\r%3.0f%%  %jd rows, %.0f a second\033[K", 100 * share,
                (intmax_t)job->rows, (double)job->rows * 1e9 / (double)(now - job->start_ns));
    }
}

static Status run_all(Job *job, Arena *scratch, int64_t size, Sink *sink) {
    for (;; arena_reset(scratch)) {
        Batch batch = {scratch, size, .inputs = NEW_ARRAY(scratch, Tensor, job->input_count)};
        TRY(read_batch(job, &batch), "%s", job->loaded->path);
        if (batch.rows == 0) {
            REQUIRE(job->rows, RN_INVALID_ARGUMENT, "%s has no rows of data", job->files[0].path);
            return sink_finish(sink);
        }
        Tensor *outputs = NULL;
        Status fault = cli_run(job->loaded, scratch, batch.inputs, &outputs);
        TRY(fault ? rows_blame(job->loaded, scratch, batch.inputs, &batch.lines, fault) : OK,
            "rows %jd to %jd", (intmax_t)job->rows + 1, (intmax_t)(job->rows + batch.rows));
        TRY(batch.is_padded ? unpad(job, &batch, outputs) : OK);
        TRY(sink_add(sink, scratch, outputs, batch.names));
        job->rows += batch.rows;
        show_progress(job, batch.progress);
    }
}

Status run_batches(Invocation *call, const Loaded *loaded, int64_t size) {
    Arena *arena = call->arena;
    rn_names given = cli_values(call, "input");
    if (given.count == 0) {
        return cli_misuse(call, "--batch needs a file of rows: give it with -i");
    }
    size_t input_count = rn_signature_input_count(loaded->signature);
    Job job = {loaded,
               given.count,
               input_count,
               NEW_ARRAY(arena, InputFile, given.count),
               NEW_ARRAY(arena, RowReader *, given.count),
               NEW_ARRAY(arena, bool, input_count),
               .start_ns = clock_now_ns()};
    job.shown_ns = job.start_ns;
    for (size_t i = 0; i < given.count; i++) {
        TRY(input_file_parse(call, loaded, given.names[i], &job.files[i]), "%s", loaded->path);
        TRY(rows_open(call, loaded, &job.files[i], &job.readers[i]));
    }
    Sink *sink = NULL;
    TRY(sink_open(call, loaded->signature, cli_value(call, "output"), true, &sink));
    Status status = run_all(&job, arena_create(arena), size, sink);
    if (job.shown_ns != job.start_ns) {
        fputs("\r\033[K", stderr);
    }
    return status;
}
