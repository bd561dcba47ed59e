// Replaying a record of TensorFlow's answers: a folder with case.json and the tensors that it
// names.
#include "cli/compare.h"
#include "cli/data/json.h"
#include "cli/data/npy.h"
#include "cli/inputs.h"

#include <stdio.h>

typedef struct Replay {
    Invocation *call;
    const char *folder;
    Tolerance tolerance;
    Loaded loaded;
    size_t failures;
} Replay;

static Status read_json(Arena *arena, const char *path, json_t **value) {
    String text;
    TRY(file_load(arena, path, &text));
    TRY(json_parse(arena, text, value), "%s", path);
    return OK;
}

// Strings are stored as {"shape": [...], "b64": [...]}.
static Status read_strings(Arena *arena, const char *path, Tensor *tensor) {
    json_t *stored = NULL;
    TRY(read_json(arena, path, &stored));
    const json_t *sizes = json_object_get(stored, "shape");
    const json_t *items = json_object_get(stored, "b64");
    Shape shape = {0};
    for (size_t i = 0; i < json_array_size(sizes); i++) {
        shape_push(&shape, json_integer_value(json_array_get(sizes, i)));
    }
    REQUIRE(json_is_array(items) && shape_count(&shape) == (int64_t)json_array_size(items),
            RN_INVALID_ARGUMENT, "%s: \"b64\" must list as many strings as \"shape\" says", path);
    *tensor = tensor_create(arena, DT_STRING, &shape);
    for (size_t i = 0; i < json_array_size(items); i++) {
        json_t *wrapped = json_pack("{sO}", "b64", json_array_get(items, i));
        Tensor one;
        Status status =
            wrapped ? json_to_tensor(arena, wrapped, DT_STRING, &one) : status_out_of_memory();
        json_decref(wrapped);
        TRY(status, "%s", path);
        ((String *)tensor->data)[i] = *(String *)one.data;
    }
    return OK;
}

// With a `step`, the file stacks consecutive calls.
static Status read_tensor(const Replay *r, Arena *arena, const json_t *file, int64_t step,
                          Tensor *tensor) {
    REQUIRE(json_is_string(file), RN_INVALID_ARGUMENT,
            "%s/case.json must name a file for each tensor", r->folder);
    const char *path = arena_printf(arena, "%s/%s", r->folder, json_string_value(file));
    const File *opened = NULL;
    if (path_has_suffix(path, ".json")) {
        TRY(read_strings(arena, path, tensor));
    } else {
        TRY(file_open(arena, path, &opened));
        TRY(npy_read(arena, opened, tensor));
    }
    if (step >= 0) {
        Shape *shape = &tensor->shape;
        REQUIRE(shape->rank > 0 && step < shape->dims[0], RN_INVALID_ARGUMENT,
                "%s has too few steps", path);
        memmove(shape->dims, shape->dims + 1, --shape->rank * sizeof(Size));
        tensor->data = (char *)tensor->data + step * tensor_bytes(tensor);
    }
    return OK;
}

static Status read_inputs(const Replay *r, Arena *arena, json_t *files, int64_t step,
                          Tensor *inputs) {
    const rn_signature *signature = r->loaded.signature;
    const char *name;
    json_t *file;
    json_object_foreach(files, name, file) {
        size_t index = 0;
        bool noted = true;
        TRY(match_name(signature, false, name, json_object_size(files) == 1, &index));
        TRY(read_tensor(r, arena, file, step, &inputs[index]));
        TRY(input_fit(arena, rn_signature_input(signature, index), json_string_value(file),
                      &inputs[index], &noted));
    }
    for (size_t i = 0; i < rn_signature_input_count(signature); i++) {
        REQUIRE(inputs[i].data, RN_INVALID_ARGUMENT, "the record has nothing for input \"%s\"",
                rn_signature_input(signature, i)->name);
    }
    return OK;
}

static Status replay_call(Replay *r, const json_t *recorded, size_t number, int64_t step) {
    Arena *arena = arena_create(r->call->arena);
    Tensor *inputs = NEW_ARRAY(arena, Tensor, rn_signature_input_count(r->loaded.signature));
    Tensor *outputs = NULL;
    json_t *files = json_object_get(recorded, "outputs");
    REQUIRE(json_object_size(files), RN_INVALID_ARGUMENT, "the record has no outputs");
    TRY(read_inputs(r, arena, json_object_get(recorded, "inputs"), step, inputs));
    TRY(cli_run(&r->loaded, arena, inputs, &outputs));
    const char *name;
    json_t *file;
    json_object_foreach(files, name, file) {
        size_t index = 0;
        Tensor expected;
        TRY(match_name(r->loaded.signature, true, name, json_object_size(files) == 1, &index));
        TRY(read_tensor(r, arena, file, step, &expected));
        Verdict verdict = tensor_compare(arena, &outputs[index], &expected, r->tolerance);
        printf("call %zu, output \"%s\": %s\n", number, name, verdict.text);
        r->failures += !verdict.agrees;
    }
    arena_free(arena);
    return OK;
}

static rn_names keys_of(Arena *arena, json_t *object) {
    ARRAY(const char *) names = {0};
    const char *name;
    json_t *value;
    json_object_foreach(object, name, value) {
        ARRAY_PUSH(arena, names, name);
    }
    return (rn_names){names.at, names.count};
}

Status record_replay(Invocation *call, const char *folder, Tolerance tolerance, size_t *failures) {
    Replay r = {call, folder, tolerance};
    json_t *record = NULL;
    TRY(read_json(call->arena, arena_printf(call->arena, "%s/case.json", folder), &record));
    json_t *calls = json_object_get(record, "calls");
    json_t *sequence = json_object_get(record, "sequence");
    json_t *first = calls ? json_array_get(calls, 0) : sequence ? sequence : record;
    int64_t count = calls      ? (int64_t)json_array_size(calls)
                    : sequence ? json_integer_value(json_object_get(sequence, "steps"))
                               : 1;
    REQUIRE(count > 0, RN_INVALID_ARGUMENT, "%s: the record has no calls", folder);

    rn_options options;
    TRY(cli_model_options(call, &options));
    if (!options.signature && !options.outputs.count) {
        options.signature = json_string_value(json_object_get(record, "signature"));
    }
    if (!options.signature && !options.outputs.count) {
        options.inputs = keys_of(call->arena, json_object_get(first, "inputs"));
        options.outputs = keys_of(call->arena, json_object_get(first, "outputs"));
    }
    TRY(load_counterpart(call, call->arguments.at[0], &options, &r.loaded));
    for (int64_t i = 0; i < count; i++) {
        TRY(replay_call(&r, calls ? json_array_get(calls, i) : first, i + 1,
                        !calls && sequence ? i : -1),
            "%s: call %jd", folder, (intmax_t)i + 1);
    }
    *failures += r.failures;
    return OK;
}
