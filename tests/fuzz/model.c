// Loads a model of any format, and runs it on inputs that fit.
#include "fuzz.h"

#include "base/cpu.h"
#include "ir/tensor.h"

enum { FREE_SIZE = 2, MAX_INPUT_ELEMENTS = 1 << 16 };
// A model may ask for any amount of memory and time. That must end in a status.
enum { MAX_BYTES = 48 << 20, LOAD_NANOSECONDS = 1000000000, CALL_NANOSECONDS = 50000000 };

// Processor time, since fuzzers run on busy machines.
static bool is_past(void *deadline) {
    return clock_thread_ns() > *(int64_t *)deadline;
}

static Status make_input(Arena *arena, const rn_tensor_info *info, String text, rn_tensor *input) {
    Shape shape = {0};
    for (int i = 0; i < (info->rank < 0 ? FREE_SIZE : info->rank); i++) {
        shape_push(&shape, info->rank < 0 || info->dims[i] < 0 ? FREE_SIZE : info->dims[i]);
    }
    int64_t count = shape_count(&shape);
    DType dtype = (DType)info->dtype;
    REQUIRE(count >= 0 && count <= MAX_INPUT_ELEMENTS && dtype != DT_NONE && dtype <= DT_STRING,
            RN_EXHAUSTED, "the input is not worth making");
    Tensor *tensor = NEW(arena, Tensor);
    *tensor = tensor_create(arena, dtype, &shape);
    for (int64_t i = 0; i < count; i++) {
        if (dtype == DT_STRING) {
            ((String *)tensor->data)[i] = text;
        } else {
            element_set_int(dtype, tensor->data, i, (i + 1) % 3);
        }
    }
    *input = (rn_tensor){info->dtype, shape.rank, tensor->shape.dims, tensor->data};
    return OK;
}

static Status run_signature(Arena *arena, rn_session *session, const rn_signature *signature,
                            String text) {
    rn_tensor *inputs = NEW_ARRAY(arena, rn_tensor, rn_signature_input_count(signature));
    rn_tensor *outputs = NEW_ARRAY(arena, rn_tensor, rn_signature_output_count(signature));
    for (size_t i = 0; i < rn_signature_input_count(signature); i++) {
        TRY(make_input(arena, rn_signature_input(signature, i), text, &inputs[i]));
    }
    TRY(rn_session_run(session, signature, inputs, outputs));
    return rn_session_run(session, signature, inputs, outputs);
}

static void release_model(void *model) {
    rn_model_free(model);
}

static void release_session(void *session) {
    rn_session_free(session);
}

Status fuzz_model_with(Arena *arena, String bytes, String text) {
    rn_model *model;
    rn_session *session;
    int64_t deadline = clock_thread_ns() + LOAD_NANOSECONDS;
    rn_options options = {
        .threads = 1, .max_memory = MAX_BYTES, .should_stop = is_past, .stop_context = &deadline};
    TRY(rn_model_load_memory(bytes.data, bytes.size, &options, &model));
    arena_defer(arena, release_model, model);
    TRY(rn_session_create(model, &session));
    arena_defer(arena, release_session, session);
    deadline = clock_thread_ns() + CALL_NANOSECONDS;
    rn_session_set_poll(session, is_past, &deadline);
    for (size_t i = 0; i < rn_model_signature_count(model); i++) {
        rn_status_free(run_signature(arena, session, rn_model_signature(model, i), text));
    }
    return OK;
}
