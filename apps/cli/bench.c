// `runnel bench`: how long a model takes to load and to run.
#include "cli/inputs.h"
#include "cli/profile.h"

#include "api/model.h"
#include "cli/data/json.h"

#include <stdio.h>
#include <stdlib.h>

enum { MIN_CALLS = 3, MAX_CALLS = 1000000 };

typedef struct Timing {
    double load, first, median, fastest, slow; // in microseconds; `slow` is the 99th percentile
    size_t calls;
} Timing;

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static Status time_calls(Arena *arena, const Repeated *repeated, Timing *timing) {
    ARRAY(double) times = {0};
    int64_t end = 0;
    for (int64_t start = 0; times.count < MIN_CALLS || (start < end && times.count < MAX_CALLS);) {
        start = clock_now_ns();
        TRY(repeated_run(repeated));
        double microseconds = (double)(clock_now_ns() - start) * 1e-3;
        if (end) {
            ARRAY_PUSH(arena, times, microseconds);
        } else {
            timing->first = microseconds;
            end = clock_now_ns() + (int64_t)(repeated->seconds * 1e9);
        }
    }
    qsort(times.at, times.count, sizeof *times.at, compare_times);
    timing->calls = times.count;
    timing->fastest = times.at[0];
    timing->median = times.at[times.count / 2];
    timing->slow = times.at[times.count * 99 / 100];
    return OK;
}

static void print_timing(const rn_model *model, const Timing *timing) {
    int threads = threads_count(model->threads);
    printf("%s: %s, %d thread%s\n", model->name, isa_name(model->machine.isa), threads,
           threads == 1 ? "" : "s");
    printf("  load        %12.1f us\n  first call  %12.1f us\n", timing->load, timing->first);
    printf("  median      %12.1f us   (fastest %.1f, 99th percentile %.1f, %zu calls)\n",
           timing->median, timing->fastest, timing->slow, timing->calls);
}

static Status bench(Invocation *call) {
    Loaded loaded;
    Repeated repeated = {&loaded, .seconds = 1};
    TRY(cli_number(call, "seconds", 0, 3600, &repeated.seconds));
    int64_t start = clock_now_ns();
    TRY(cli_load(call, call->arguments.at[0], NULL, &loaded));
    Timing timing = {(double)(clock_now_ns() - start) * 1e-3};
    Tensor *inputs = NULL;
    TRY(inputs_read(call, &loaded, true, &inputs));
    repeated.inputs = cli_tensors(call->arena, inputs, rn_signature_input_count(loaded.signature));
    repeated.outputs =
        NEW_ARRAY(call->arena, rn_tensor, rn_signature_output_count(loaded.signature));
    TRY(time_calls(call->arena, &repeated, &timing));
    Profile profile = {0};
    TRY(cli_flag(call, "profile") ? profile_measure(call->arena, &repeated, &profile) : OK);
    TRY(cli_flag(call, "trace") ? trace_write(call->arena, &repeated, cli_value(call, "trace"))
                                : OK);
    if (!cli_flag(call, "json")) {
        print_timing(loaded.model, &timing);
        profile_print(&profile);
        return OK;
    }
    json_t *report =
        json_pack("{s:s,s:i,s:f,s:f,s:f,s:f,s:f,s:I}", "isa", isa_name(loaded.model->machine.isa),
                  "threads", threads_count(loaded.model->threads), "load_us", timing.load,
                  "first_call_us", timing.first, "median_us", timing.median, "min_us",
                  timing.fastest, "p99_us", timing.slow, "calls", (json_int_t)timing.calls);
    profile_add_json(&profile, report);
    return json_print(report);
}

static const Option options[] = {
    INPUT_OPTIONS,
    {"seconds", 0, "S", "how long to keep calling; else 1"},
    {"profile", 0, NULL, "each step's time, kernel and share of the peak rate"},
    {"trace", 0, "OUT.json", "writes one call's steps and buffers, for Perfetto"},
    {"json", 0, NULL, "prints JSON"},
    {0},
};

const Command bench_command = {
    "bench",
    "MODEL [-i [NAME=]FILE]...",
    "Time a model, on made-up inputs where none are given",
    1,
    1,
    true,
    options,
    bench,
};
