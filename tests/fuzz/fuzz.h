// Fuzz targets. All are in one program, and RUNNEL_FUZZ_TARGET picks one.
#pragma once

#include "base/text.h"

typedef struct FuzzTarget {
    const char *name;
    // Any status but RN_INTERNAL is a pass. A crash, a leak or a hang is a finding.
    Status (*run)(Arena *arena, String bytes);
    // Optional: changes the input in a way that keeps its structure. After a fault, libFuzzer does.
    Status (*mutate)(Arena *arena, String *bytes, uint64_t seed);
} FuzzTarget;

// Both end the program on an unknown name.
const FuzzTarget *fuzz_find(const char *name);
void fuzz_run(const FuzzTarget *target, String bytes);

// For a target that goes on after a fault. Ends the program on RN_INTERNAL.
void fuzz_accept(Status status);

// Loads a model, and runs each signature. String inputs hold `text`.
Status fuzz_model_with(Arena *arena, String bytes, String text);
Status fuzz_checkpoint(Arena *arena, String bytes);
Status fuzz_csv(Arena *arena, String bytes);
Status fuzz_json(Arena *arena, String bytes);
Status fuzz_grpc(Arena *arena, String bytes);
Status fuzz_rules(Arena *arena, String bytes);
Status mutate_words(Arena *arena, String *bytes, uint64_t seed);
Status mutate_text(Arena *arena, String *bytes, uint64_t seed);
Status mutate_graph(Arena *arena, String *bytes, uint64_t seed);
