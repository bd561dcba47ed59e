// The time of each step, and how near it comes to the machine's peak.
#include "cli/profile.h"

#include "api/model.h"
#include "base/checked.h"
#include "cli/data/json.h"
#include "kernels/peak.h"

#include <math.h>
#include <stdio.h>

typedef struct StepTime {
    const char *node, *kernel;
    // Sums over the runs within one call: a loop's step runs many times.
    int64_t runs, nanoseconds;
    double operations;
    // The same, for the call in which the step was fastest.
    int64_t best_runs;
    double best_ns, best_operations;
} StepTime;

static void add_event(void *context, const rn_event *event) {
    Profile *profile = context;
    if (event->kind != RN_EVENT_STEP) {
        profile->live_bytes += event_live_bytes(event);
        profile->most_live_bytes = int_max(profile->most_live_bytes, profile->live_bytes);
    }
    if (event->kind != RN_EVENT_STEP || event->thread != 0) {
        return;
    }
    TableEntry *entry = table_entry(&profile->steps, KEY_OF(event->id));
    if (!entry->value) {
        entry->value = NEW(profile->steps.arena, StepTime);
        *(StepTime *)entry->value = (StepTime){event->node, event->kernel, .best_ns = INFINITY};
    }
    StepTime *step = entry->value;
    step->runs++;
    step->nanoseconds += event->end_ns - event->start_ns;
    step->operations += event->operations;
}

static void close_call(Profile *profile) {
    profile->total_ns = 0;
    for (size_t i = 0; i < profile->steps.entries.count; i++) {
        StepTime *step = profile->steps.entries.at[i].value;
        if (step->runs && (double)step->nanoseconds < step->best_ns) {
            step->best_ns = (double)step->nanoseconds;
            step->best_runs = step->runs;
            step->best_operations = step->operations;
        }
        profile->total_ns += step->best_ns;
        step->runs = step->nanoseconds = 0;
        step->operations = 0;
    }
}

static double measure_peak(const rn_model *model) {
    enum { TRIES = 50, ROUNDS = 20000 };
    float sink[PEAK_MAX_LANES] = {0};
    double best = 0;
    for (int i = 0; i < TRIES; i++) {
        int64_t start = clock_now_ns();
        kernel_function(model->machine.isa,
                        KERNEL_peak)(&(KernelCall){NULL, (void *[]){sink}, NULL, 0, ROUNDS});
        best = fmax(best, 2.0 * ROUNDS * PEAK_CHAINS * model->machine.lanes /
                              (double)(clock_now_ns() - start));
    }
    return best * threads_count(model->threads);
}

Status profile_measure(Arena *arena, const Repeated *repeated, Profile *profile) {
    const rn_model *model = repeated->loaded->model;
    *profile = (Profile){{.arena = arena},
                         measure_peak(model),
                         .weight_bytes = (int64_t)weights_bytes(model->planner.weights)};
    rn_session_observe(repeated->loaded->session, add_event, profile);
    int64_t end = clock_now_ns() + (int64_t)(repeated->seconds * 1e9);
    do {
        TRY(repeated_run(repeated));
        close_call(profile);
    } while (clock_now_ns() < end);
    rn_session_observe(repeated->loaded->session, NULL, NULL);
    return OK;
}

static double rate_of(const StepTime *step) {
    return step->best_operations / fmax(step->best_ns, 1);
}

void profile_print(const Profile *profile) {
    if (!profile->peak) {
        return;
    }
    printf("\nEach step at its fastest. The float32 peak here is %.0f GFLOP/s.\n", profile->peak);
    printf("%10s %6s %6s %8s %7s  %-22s %s\n", "us", "share", "runs", "GFLOP/s", "of peak",
           "kernel", "node");
    for (size_t i = 0; i < profile->steps.entries.count; i++) {
        const StepTime *step = profile->steps.entries.at[i].value;
        printf("%10.2f %5.1f%% %6jd %8.1f %6.0f%%  %-22s %s\n", step->best_ns * 1e-3,
               100 * step->best_ns / profile->total_ns, (intmax_t)step->best_runs, rate_of(step),
               100 * rate_of(step) / profile->peak, step->kernel, step->node);
    }
    printf("%10.2f in %zu steps\n", profile->total_ns * 1e-3, profile->steps.entries.count);
    printf("Packed weights take %jd bytes, and live buffers at most %jd.\n",
           (intmax_t)profile->weight_bytes, (intmax_t)profile->most_live_bytes);
}

void profile_add_json(const Profile *profile, json_t *report) {
    if (!profile->peak) {
        return;
    }
    json_t *steps = json_array();
    for (size_t i = 0; i < profile->steps.entries.count; i++) {
        const StepTime *step = profile->steps.entries.at[i].value;
        json_array_append_new(steps, json_pack("{s:o,s:s,s:f,s:I,s:f,s:f}", "node",
                                               json_from_bytes(string_from(step->node)), "kernel",
                                               step->kernel, "us", step->best_ns * 1e-3, "runs",
                                               (json_int_t)step->best_runs, "operations",
                                               step->best_operations, "share_of_peak",
                                               rate_of(step) / profile->peak));
    }
    json_object_set_new(report, "peak_gflops", json_real(profile->peak));
    json_object_set_new(report, "weight_bytes", json_integer(profile->weight_bytes));
    json_object_set_new(report, "live_bytes", json_integer(profile->most_live_bytes));
    json_object_set_new(report, "steps", steps);
}
