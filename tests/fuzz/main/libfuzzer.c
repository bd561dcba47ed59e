// libFuzzer's entry points.
#include "../fuzz.h"

#include <stdlib.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static const FuzzTarget *chosen(void) {
    return fuzz_find(getenv("RUNNEL_FUZZ_TARGET"));
}

// A model may ask for gigabytes. That must end in a status, and is no finding.
const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=64";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_run(chosen(), (String){(const char *)data, size});
    return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) {
    if (!chosen()->mutate) {
        return LLVMFuzzerMutate(data, size, most);
    }
    Arena *arena = arena_create(NULL);
    String bytes = {(const char *)data, size};
    Status status = chosen()->mutate(arena, &bytes, seed);
    if (!status && bytes.size <= most) {
        memcpy(data, bytes.data, bytes.size);
        size = bytes.size;
    }
    rn_status_free(status);
    arena_free(arena);
    return size;
}
