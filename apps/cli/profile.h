// Watching the steps of repeated calls: a profile, and a trace.
#pragma once

#include "base/table.h"
#include "cli/cli.h"

#include <jansson.h>

// A call to make again and again.
typedef struct Repeated {
    const Loaded *loaded;
    rn_tensor *inputs, *outputs;
    double seconds;
} Repeated;

static inline Status repeated_run(const Repeated *repeated) {
    TRY(cli_check_interrupt());
    return rn_session_run(repeated->loaded->session, repeated->loaded->signature, repeated->inputs,
                          repeated->outputs);
}

typedef struct Profile {
    Table steps;     // in the order of their first run
    double peak;     // operations a nanosecond, on all threads
    double total_ns; // of the steps
    int64_t weight_bytes, live_bytes, most_live_bytes;
} Profile;

// What a buffer's event adds to the bytes that are live.
static inline int64_t event_live_bytes(const rn_event *event) {
    return event->kind == RN_EVENT_ALLOCATE ? (int64_t)event->bytes : -(int64_t)event->bytes;
}

MUST_CHECK Status profile_measure(Arena *arena, const Repeated *repeated, Profile *profile);
// Both do nothing for a profile that was not measured.
void profile_print(const Profile *profile);
void profile_add_json(const Profile *profile, json_t *report);

// One call, in the Trace Event format.
MUST_CHECK Status trace_write(Arena *arena, const Repeated *repeated, const char *path);
