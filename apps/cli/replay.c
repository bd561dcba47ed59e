// Replaying a record of TensorFlow's answers: a folder with case.json and the tensors it names.
#include "base/notation.h"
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

// Strings are stored as {"shape": [...], "b64": [...]}.
static Status read_strings(Arena *arena, const char *path, Tensor *tensor) {
    json_t *stored = NULL;
    TRY(json_parse_file(arena, path, &stored));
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
        const json_t *item = json_array_get(items, i);
        String encoded = {json_string_value(item), json_string_length(item)};
        REQUIRE(json_is_string(item) && base64_decode(arena, encoded, (String *)tensor->data + i),
                RN_INVALID_ARGUMENT, "%s: string %zu is not Base64", path, i);
    }
    return OK;
}

static Status shape_of_step(const char *path, int64_t step, Shape *shape) {
    REQUIRE(shape->rank > 0 && step < shape->dims[0], RN_INVALID_ARGUMENT, "%s has too few steps",
            path);
    memmove(shape->dims, shape->dims + 1, --shape->rank * sizeof(Size));
    return OK;
}

static Status read_step(Arena *arena, const char *path, int64_t step, Tensor *tensor) {
    const File *file = NULL;
    Npy npy;
    TRY(file_open(arena, path, &file));
    TRY(npy_open(arena, file, &npy));
    Shape shape = npy.shape;
    TRY(shape_of_step(path, step, &shape));
    TRY(npy_read_rows(arena, &npy, step, 1, tensor));
    tensor->shape = shape;
    return OK;
}

// With a `step`, the file stacks consecutive calls.
static Status read_tensor(const Replay *r, Arena *arena, const json_t *file, int64_t step,
                          Tensor *tensor) {
    REQUIRE(json_is_string(file), RN_INVALID_ARGUMENT,
            "%s/case.json must name a file for each tensor", r->folder);
    const char *path = arena_printf(arena, "%s/%s", r->folder, json_string_value(file));
    if (!path_has_suffix(path, ".json")) {
        return step < 0 ? npy_load(arena, path, tensor) : read_step(arena, path, step, tensor);
    }
    TRY(read_strings(arena, path, tensor));
    if (step >= 0) {
        TRY(shape_of_step(path, step, &tensor->shape));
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
    TRY(json_parse_file(call->arena, arena_printf(call->arena, "%s/case.json", folder), &record));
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
