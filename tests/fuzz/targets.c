// The table of fuzz targets, and those that are short.
#include "fuzz.h"

#include "base/file.h"
#include "cli/data/npy.h"

#include <stdio.h>
#include <stdlib.h>

static Status fuzz_model(Arena *arena, String bytes) {
    return fuzz_model_with(arena, bytes, string_from("a 1,b"));
}

// Gives the bytes to one op, as its string input "x".
static Status fuzz_op(Arena *arena, String bytes, const char *shape, const char *nodes) {
    const char *graph = arena_printf(arena,
                                     "node {name: 'x' op: 'PlaceholderV2' "
                                     "attr {key: 'dtype' value {type: DT_STRING}} "
                                     "attr {key: 'shape' value {shape {%s}}}} %s",
                                     shape, nodes);
    return fuzz_model_with(arena, string_from(graph), bytes);
}

static Status fuzz_wav(Arena *arena, String bytes) {
    return fuzz_op(arena, bytes, "", "node {name: 'y' op: 'DecodeWav' input: 'x'}");
}

static Status fuzz_picture(Arena *arena, String bytes) {
    return fuzz_op(arena, bytes, "", "node {name: 'y' op: 'DecodeImage' input: 'x'}");
}

static Status fuzz_example(Arena *arena, String bytes) {
    static const char *const constants[][3] = {{"names", "DT_STRING", "tensor_shape {dim {}}"},
                                               {"a", "DT_STRING", "string_val: 'a'"},
                                               {"b", "DT_STRING", "string_val: 'b'"},
                                               {"c", "DT_STRING", "string_val: 'c'"},
                                               {"zero", "DT_FLOAT", ""}};
    Text nodes = {arena};
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        text_printf(&nodes,
                    "node {name: '%s' op: 'Const' attr {key: 'dtype' value {type: %s}} "
                    "attr {key: 'value' value {tensor {dtype: %s %s}}}}",
                    constants[i][0], constants[i][1], constants[i][1], constants[i][2]);
    }
    text_puts(&nodes,
              "node {name: 'y' op: 'ParseExample' input: ['x', 'names', 'a', 'b', 'c', 'zero'] "
              "attr {key: 'Nsparse' value {i: 2}} attr {key: 'Ndense' value {i: 1}} "
              "attr {key: 'sparse_types' value {list {type: [DT_STRING, DT_INT64]}}} "
              "attr {key: 'Tdense' value {list {type: DT_FLOAT}}} "
              "attr {key: 'dense_shapes' value {list {shape {dim {size: -1}}}}}}");
    return fuzz_op(arena, bytes, "dim {size: 2}", text_string(&nodes));
}

static Status fuzz_npy(Arena *arena, String bytes) {
    Tensor tensor;
    return npy_read(arena, file_from_memory(arena, "input", bytes.data, bytes.size), &tensor);
}

// The formats of models differ only in their seeds: the first bytes choose the reader.
static const FuzzTarget targets[] = {
    {"graph_def", fuzz_model},
    {"saved_model", fuzz_model},
    {"text", fuzz_model, mutate_text},
    {"tflite", fuzz_model, mutate_words},
    {"mlir", fuzz_model, mutate_text},
    {"core", fuzz_model, mutate_text}, // MLIR text of core ops, fused ones too
    {"graphs", fuzz_model, mutate_graph},
    {"checkpoint", fuzz_checkpoint},
    {"example", fuzz_example},
    {"wav", fuzz_wav},
    {"picture", fuzz_picture},
    {"npy", fuzz_npy},
    {"csv", fuzz_csv},
    {"json", fuzz_json},
    {"grpc", fuzz_grpc},
    {"rules", fuzz_rules},
};

const FuzzTarget *fuzz_find(const char *name) {
    for (size_t i = 0; name && i < COUNT_OF(targets); i++) {
        if (strcmp(targets[i].name, name) == 0) {
            return &targets[i];
        }
    }
    fputs("The fuzz targets are:", stderr);
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        fprintf(stderr, " %s", targets[i].name);
    }
    fputc('\n', stderr);
    exit(2);
}

typedef struct Trial {
    const FuzzTarget *target;
    String bytes;
    Arena *arena;
} Trial;

static Status try_input(void *context) {
    Trial *trial = context;
    trial->arena = arena_create(NULL);
    return trial->target->run(trial->arena, trial->bytes);
}

void fuzz_accept(Status status) {
    if (rn_status_code(status) == RN_INTERNAL) {
        fprintf(stderr, "%s\n", rn_status_message(status));
        abort();
    }
    rn_status_free(status);
}

void fuzz_run(const FuzzTarget *target, String bytes) {
    Trial trial = {target, bytes};
    fuzz_accept(status_protect(try_input, &trial));
    arena_free(trial.arena);
}
