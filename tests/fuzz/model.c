// Loads a model of any format, and runs it on inputs that fit: plain ones, then extreme ones.
#include "dice.h"
#include "fuzz.h"

#include "api/owned.h"
#include "base/cpu.h"
#include "base/table.h"
#include "ir/dtype.h"
#include "support/feeds.h"

#include <math.h>

enum { FREE_SIZE = 2 };
// A model may ask for any amount of memory and time. That must end in a status.
enum { MAX_BYTES = 48 << 20, LOAD_NANOSECONDS = 1000000000, CALL_NANOSECONDS = 50000000 };

// Processor time, since fuzzers run on busy machines.
static bool is_past(void *deadline) {
    return clock_thread_ns() > *(int64_t *)deadline;
}

// Puts extreme numbers in one input, or in all of them.
static void spoil(const rn_tensor *inputs, size_t count, Dice *dice) {
    static const double edges[] = {-1, -0x1p63, 0x1p63, 0x1p31, 1e30, 70000, INFINITY, NAN};
    size_t chosen = roll(dice, count + 1);
    for (size_t i = 0; i < count; i++) {
        int64_t elements =
            dtype_is_plain((DType)inputs[i].dtype) && (chosen == i || chosen == count);
        for (int axis = 0; axis < inputs[i].rank; axis++) {
            elements *= inputs[i].dims[axis];
        }
        for (int64_t at = 0; at < elements; at += 1 + (int64_t)roll(dice, 3)) {
            element_set((DType)inputs[i].dtype, (void *)inputs[i].data, at,
                        edges[roll(dice, COUNT_OF(edges))]);
        }
    }
}

static Status run_signature(Arena *arena, rn_session *session, const rn_signature *signature,
                            String text, Dice *dice) {
    rn_tensor *inputs;
    rn_tensor *outputs = NEW_ARRAY(arena, rn_tensor, rn_signature_output_count(signature));
    TRY(feeds_make(arena, signature, FREE_SIZE, text, &inputs));
    fuzz_accept(rn_session_run(session, signature, inputs, outputs));
    spoil(inputs, rn_signature_input_count(signature), dice);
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
    Dice dice = {hash_bytes(bytes.data, bytes.size, 0)};
    for (size_t i = 0; i < rn_model_signature_count(model); i++) {
        fuzz_accept(run_signature(arena, session, rn_model_signature(model, i), text, &dice));
    }
    return OK;
}
