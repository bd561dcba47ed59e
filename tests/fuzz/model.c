// Loads a model of any format, and runs it on inputs that fit.
#include "fuzz.h"

#include "api/owned.h"
#include "base/cpu.h"
#include "support/feeds.h"

enum { FREE_SIZE = 2 };
// A model may ask for any amount of memory and time. That must end in a status.
enum { MAX_BYTES = 48 << 20, LOAD_NANOSECONDS = 1000000000, CALL_NANOSECONDS = 50000000 };

// Processor time, since fuzzers run on busy machines.
static bool is_past(void *deadline) {
    return clock_thread_ns() > *(int64_t *)deadline;
}

static Status run_signature(Arena *arena, rn_session *session, const rn_signature *signature,
                            String text) {
    rn_tensor *inputs;
    rn_tensor *outputs = NEW_ARRAY(arena, rn_tensor, rn_signature_output_count(signature));
    TRY(feeds_make(arena, signature, FREE_SIZE, text, &inputs));
    TRY(rn_session_run(session, signature, inputs, outputs));
    return rn_session_run(session, signature, inputs, outputs);
}

Status fuzz_model_with(Arena *arena, String bytes, String text) {
    rn_model *model;
    rn_session *session;
    int64_t deadline = clock_thread_ns() + LOAD_NANOSECONDS;
    rn_options options = {
        .threads = 1, .max_memory = MAX_BYTES, .should_stop = is_past, .stop_context = &deadline};
    TRY(rn_model_load_memory(bytes.data, bytes.size, &options, &model));
    arena_own_model(arena, model);
    TRY(rn_session_create(model, &session));
    arena_own_session(arena, session);
    deadline = clock_thread_ns() + CALL_NANOSECONDS;
    rn_session_set_poll(session, is_past, &deadline);
    for (size_t i = 0; i < rn_model_signature_count(model); i++) {
        fuzz_accept(run_signature(arena, session, rn_model_signature(model, i), text));
    }
    return OK;
}
