// Fails each allocation in turn, through load, bind and run: each must give a status, or be done
// without, and leave nothing behind. The linker routes the library's allocations through here:
// those from the system, and those from arenas, any of which may be the one that needs more.
// With arguments, it tries those models instead.
#include "support/check.h"
#include "support/feeds.h"

#include "base/budget.h"
#include "base/table.h"
#include "ir/tensor.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAX_LIVE = 1 << 16, PAGE = 4096 };

static long countdown; // to the allocation that fails; never reaches zero from below
static void *live[MAX_LIVE];
static size_t live_count, mapped_pages;

static long system_allocations;

static bool must_fail(void) {
    system_allocations++;
    return --countdown == 0;
}

static void *remember(void *pointer) {
    assert_true(live_count < MAX_LIVE);
    live[live_count] = pointer;
    live_count += pointer != NULL;
    return pointer;
}

static void forget(const void *pointer) {
    for (size_t i = live_count; i-- > 0;) {
        if (live[i] == pointer) {
            live[i] = live[--live_count];
            return;
        }
    }
}

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
int __real_posix_memalign(void **pointer, size_t alignment, size_t size);
void *__real_mmap(void *at, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void *at, size_t size);
void __real_free(void *pointer);

void *__wrap_malloc(size_t size) {
    return must_fail() ? NULL : remember(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size) {
    return must_fail() ? NULL : remember(__real_calloc(count, size));
}

int __wrap_posix_memalign(void **pointer, size_t alignment, size_t size) {
    int error = must_fail() ? ENOMEM : __real_posix_memalign(pointer, alignment, size);
    remember(error ? NULL : *pointer);
    return error;
}

void *__wrap_mmap(void *at, size_t size, int protection, int flags, int file, off_t offset) {
    if (must_fail()) {
        return MAP_FAILED;
    }
    mapped_pages += (size + PAGE - 1) / PAGE;
    return __real_mmap(at, size, protection, flags, file, offset);
}

int __wrap_munmap(void *at, size_t size) {
    mapped_pages -= (size + PAGE - 1) / PAGE;
    return __real_munmap(at, size);
}

void __wrap_free(void *pointer) {
    forget(pointer);
    __real_free(pointer);
}

int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *context);
void *__real_arena_alloc(Arena *arena, size_t count, size_t size);
void *__real_arena_buffer(Arena *arena, size_t bytes);
char *__real_arena_copy(Arena *arena, const void *data, size_t bytes);
void *__real_arena_grow(Arena *arena, void *elements, size_t *capacity, size_t size);

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*start)(void *), void *context) {
    return must_fail() ? EAGAIN : __real_pthread_create(thread, attributes, start, context);
}

// When its turn comes, it asks the system for memory as a full arena would.
static Arena *maybe_full(Arena *arena) {
    if (countdown == 1) {
        budget_allocate(arena_budget(arena), 1);
    }
    countdown--;
    return arena;
}

void *__wrap_arena_alloc(Arena *arena, size_t count, size_t size) {
    return __real_arena_alloc(maybe_full(arena), count, size);
}

void *__wrap_arena_buffer(Arena *arena, size_t bytes) {
    return __real_arena_buffer(maybe_full(arena), bytes);
}

char *__wrap_arena_copy(Arena *arena, const void *data, size_t bytes) {
    return __real_arena_copy(maybe_full(arena), data, bytes);
}

void *__wrap_arena_grow(Arena *arena, void *elements, size_t *capacity, size_t size) {
    return __real_arena_grow(maybe_full(arena), elements, capacity, size);
}

typedef struct Trial {
    const char *path;
    Arena *arena; // the test's own
    rn_model *model;
    rn_session *session;
    uint64_t digest; // of all outputs
} Trial;

static void digest_output(Trial *trial, const rn_tensor *output) {
    size_t count = 1;
    for (int i = 0; i < output->rank; i++) {
        count *= (size_t)output->dims[i];
    }
    for (size_t i = 0; output->dtype == RN_STRING && i < count; i++) {
        rn_string string = ((const rn_string *)output->data)[i];
        trial->digest = hash_bytes(string.data, string.size, trial->digest);
    }
    size_t bytes = output->dtype == RN_STRING ? 0 : count * rn_dtype_size(output->dtype);
    trial->digest = hash_bytes(output->data, bytes, trial->digest + count);
}

static Status call(Trial *trial, const rn_signature *signature, int64_t free_size) {
    long paused = countdown;
    countdown = 0;
    rn_tensor *inputs;
    rn_tensor *outputs = NEW_ARRAY(trial->arena, rn_tensor, rn_signature_output_count(signature));
    Status status = feeds_make(trial->arena, signature, free_size, string_from("a 1"), &inputs);
    countdown = paused;
    TRY(status);
    TRY(rn_session_run(trial->session, signature, inputs, outputs));
    for (size_t i = 0; i < rn_signature_output_count(signature); i++) {
        digest_output(trial, &outputs[i]);
    }
    return OK;
}

static Status call_all(Trial *trial) {
    trial->digest = 0;
    rn_session_reset(trial->session);
    for (size_t i = 0; i < rn_model_signature_count(trial->model); i++) {
        for (int64_t free_size = 1; free_size <= 2; free_size++) {
            TRY(call(trial, rn_model_signature(trial->model, i), free_size));
        }
    }
    return OK;
}

static Status use(Trial *trial) {
    TRY(rn_model_load(trial->path, &(rn_options){.threads = 2}, &trial->model));
    TRY(rn_session_create(trial->model, &trial->session));
    return call_all(trial);
}

// Whether the allocation was reached. A session that survives it must give the usual answers.
static bool fail_allocation(const char *path, long number, uint64_t *digest) {
    Trial trial = {path, arena_create(NULL)};
    countdown = number;
    Status status = use(&trial);
    bool failed = number && countdown <= 0;
    countdown = 0;
    if (failed && rn_status_code(status) == RN_EXHAUSTED) {
        rn_status_free(status);
        status = trial.session ? call_all(&trial) : OK;
    }
    *digest = number ? *digest : trial.digest;
    if (status || (trial.session && trial.digest != *digest)) {
        fail_msg("%s: allocation %ld: %s", path, number,
                 status ? rn_status_message(status) : "the answers changed");
    }
    rn_session_free(trial.session);
    rn_model_free(trial.model);
    arena_free(trial.arena);
    if (live_count || mapped_pages) {
        fail_msg("%s: allocation %ld: a leak", path, number);
    }
    return failed;
}

static void fail_each_allocation(void **path) {
    uint64_t digest = 0;
    long failures = 0;
    live_count = mapped_pages = 0;
    fail_allocation(*path, 0, &digest);
    while (fail_allocation(*path, failures + 1, &digest)) {
        failures++;
    }
    assert_true(failures > 10);
    printf("%ld allocations failed in turn\n", failures);
}

#define DIGITS ROOT "/examples/digits/model"

static void fail_each_allocation_of_tflite(void **state) {
    (void)state;
    char path[] = "/tmp/runnel-XXXXXX.tflite";
    close(mkstemps(path, sizeof ".tflite" - 1));
    assert_ok(rn_convert(DIGITS, NULL, &(rn_conversion){path, "dynamic"}));
    fail_each_allocation(&(void *){path});
    unlink(path);
}

static void a_repeated_call_allocates_nothing(void **state) {
    (void)state;
    Trial trial = {DIGITS, arena_create(NULL)};
    assert_ok(use(&trial));
    const rn_signature *signature = rn_model_signature(trial.model, 0);
    rn_tensor *inputs;
    rn_tensor *outputs = NEW_ARRAY(trial.arena, rn_tensor, rn_signature_output_count(signature));
    assert_ok(feeds_make(trial.arena, signature, 2, (String){0}, &inputs));
    // A session keeps the last call's outputs too, so it is warm after two calls.
    assert_ok(rn_session_run(trial.session, signature, inputs, outputs));
    long before = system_allocations;
    assert_ok(rn_session_run(trial.session, signature, inputs, outputs));
    assert_int_equal(system_allocations, before);
    rn_session_free(trial.session);
    rn_model_free(trial.model);
    arena_free(trial.arena);
}

int main(int count, char **words) {
    int failed = 0;
    for (int i = 1; i < count; i++) {
        const struct CMUnitTest tests[] = {
            cmocka_unit_test_prestate(fail_each_allocation, words[i])};
        failed |= cmocka_run_group_tests(tests, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(fail_each_allocation, DIGITS),
        cmocka_unit_test_prestate(fail_each_allocation, ROOT "/tests/unit/models/loop.pbtxt"),
        cmocka_unit_test_prestate(fail_each_allocation, ROOT "/tests/unit/models/state.mlir"),
        cmocka_unit_test(fail_each_allocation_of_tflite),
        cmocka_unit_test(a_repeated_call_allocates_nothing),
    };
    return count > 1 ? failed : cmocka_run_group_tests(tests, NULL, NULL);
}
