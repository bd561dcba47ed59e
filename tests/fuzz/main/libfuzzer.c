// libFuzzer's entry points.
#include "../fuzz.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>

// Of processor time: libFuzzer's own limit goes by the clock, and trips on a busy machine.
enum { HANG_SECONDS = 20 };

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);

static const FuzzTarget *chosen(void) {
    return fuzz_find(getenv("RUNNEL_FUZZ_TARGET"));
}

static void report_hang(int number) {
    (void)number;
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    signal(SIGPROF, report_hang);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = HANG_SECONDS}, NULL);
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
    return status ? LLVMFuzzerMutate(data, size, most) : size;
}
