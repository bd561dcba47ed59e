// One call as Trace Events: steps on their threads, and each buffer from allocation to release.
#include "cli/profile.h"

#include "api/model.h"
#include "base/file.h"
#include "cli/data/json.h"

#include <stdio.h>

typedef struct Recording {
    Arena *arena;
    ARRAY(rn_event) events;
} Recording;

static void record(void *context, const rn_event *event) {
    Recording *recording = context;
    ARRAY_PUSH(recording->arena, recording->events, *event);
}

static void write_event(Text *out, const rn_event *event, int64_t origin, int64_t *live_bytes) {
    double time = (double)(event->start_ns - origin) * 1e-3;
    text_printf(out, ",\n{\"pid\":1,\"tid\":%d,\"ts\":%.3f,\"name\":", event->thread, time);
    json_write_string(out, string_from(event->node));
    if (event->kind == RN_EVENT_STEP) {
        text_printf(out,
                    ",\"cat\":\"step\",\"ph\":\"X\",\"dur\":%.3f,\"args\":{\"kernel\":\"%s\"}}",
                    (double)(event->end_ns - event->start_ns) * 1e-3, event->kernel);
        return;
    }
    bool starts = event->kind == RN_EVENT_ALLOCATE;
    text_printf(out,
                ",\"cat\":\"buffer\",\"ph\":\"%s\",\"id\":\"%p\",\"args\":{\"event\":\"%s\","
                "\"type\":\"%s\",\"bytes\":%zu}}",
                starts ? "b" : "e", event->id, starts ? "allocate" : "release",
                event->dtype ? rn_dtype_name(event->dtype) : "scratch", event->bytes);
    *live_bytes += event_live_bytes(event);
    text_printf(
        out, ",\n{\"pid\":1,\"ts\":%.3f,\"name\":\"live\",\"ph\":\"C\",\"args\":{\"bytes\":%jd}}",
        time, (intmax_t)*live_bytes);
}

Status trace_write(Arena *arena, const Repeated *repeated, const char *path) {
    Recording recording = {arena};
    rn_session_observe(repeated->loaded->session, record, &recording);
    TRY(repeated_run(repeated)); // so that the list has grown before the call that counts
    recording.events.count = 0;
    TRY(repeated_run(repeated));
    rn_session_observe(repeated->loaded->session, NULL, NULL);
    Text out = {.arena = arena};
    text_puts(&out, "{\"traceEvents\":[\n{\"pid\":1,\"ph\":\"M\",\"name\":\"process_name\","
                    "\"args\":{\"name\":\"runnel\"}}");
    for (int thread = 0; thread < threads_count(repeated->loaded->model->threads); thread++) {
        text_printf(&out,
                    ",\n{\"pid\":1,\"tid\":%d,\"ph\":\"M\",\"name\":\"thread_name\","
                    "\"args\":{\"name\":\"%s\"}}",
                    thread, thread ? "worker" : "caller");
    }
    int64_t live_bytes = 0;
    for (size_t i = 0; i < recording.events.count; i++) {
        write_event(&out, &recording.events.at[i], recording.events.at[0].start_ns, &live_bytes);
    }
    text_puts(&out, "\n]}\n");
    return file_save(arena, path, (String){out.data, out.size});
}
