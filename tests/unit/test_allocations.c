// Fails each allocation in turn, through load, bind and run: each must give a status, or be done
// without, and leave nothing behind. The linker routes the library's allocations through here.
#include "support/check.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_LIVE = 4096, MAX_ELEMENTS = 4096, PAGE = 4096 };

static long countdown; // to the allocation that fails; never reaches zero from below
static void *live[MAX_LIVE];
static size_t live_count, mapped_pages;

static bool must_fail(void) {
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

// A loop in the style of TensorFlow 1, whose result becomes strings.
static const char loop[] =
    "node {name: 'x' op: 'Placeholder' attr {key: 'dtype' value {type: DT_FLOAT}}}"
    "node {name: 'enter' op: 'Enter' input: 'x' attr {key: 'frame_name' value {s: 'f'}}}"
    "node {name: 'merge' op: 'Merge' input: ['enter', 'next']}"
    "node {name: 'turned' op: 'Cos' input: 'merge'}"
    "node {name: 'less' op: 'Less' input: ['merge', 'turned']}"
    "node {name: 'test' op: 'LoopCond' input: 'less'}"
    "node {name: 'switch' op: 'Switch' input: ['merge', 'test']}"
    "node {name: 'step' op: 'Exp' input: 'switch:1'}"
    "node {name: 'next' op: 'NextIteration' input: 'step'}"
    "node {name: 'exit' op: 'Exit' input: 'switch'}"
    "node {name: 'y' op: 'AsString' input: 'exit'}";

static Status use(const char *path, rn_model **model, rn_session **session) {
    static const float zeros[MAX_ELEMENTS];
    rn_options options = {.threads = 1};
    TRY(path ? rn_model_load(path, &options, model)
             : rn_model_load_memory(loop, strlen(loop), &options, model));
    const rn_signature *signature;
    TRY(rn_model_find_signature(*model, NULL, &signature));
    TRY(rn_session_create(*model, session));
    const rn_tensor_info *info = rn_signature_input(signature, 0);
    int64_t dims[4];
    rn_tensor input = {RN_FLOAT32, info->rank < 0 ? 0 : info->rank, dims, zeros};
    rn_tensor outputs[4];
    for (int batch = 1; batch <= 2; batch++) {
        for (int i = 0; i < input.rank; i++) {
            dims[i] = info->dims[i] < 0 ? batch : info->dims[i];
        }
        TRY(rn_session_run(*session, signature, &input, outputs));
    }
    // A session keeps the last call's outputs too, so it is warm after two calls.
    TRY(rn_session_run(*session, signature, &input, outputs));
    long before = countdown;
    TRY(rn_session_run(*session, signature, &input, outputs));
    assert_true(!path || countdown == before);
    return OK;
}

static void fail_each_allocation(void **path) {
    long failures = 0;
    for (bool failed = true; failed; failures += failed) {
        rn_model *model = NULL;
        rn_session *session = NULL;
        countdown = failures + 1;
        Status status = use(*path, &model, &session);
        failed = countdown <= 0;
        countdown = 0;
        if (status && (!failed || rn_status_code(status) != RN_EXHAUSTED)) {
            fail_msg("allocation %ld: %s", failures + 1, rn_status_message(status));
        }
        rn_status_free(status);
        rn_session_free(session);
        rn_model_free(model);
        assert_int_equal(live_count, 0);
        assert_int_equal(mapped_pages, 0);
    }
    assert_true(failures > 10);
    printf("%ld allocations failed in turn\n", failures);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(fail_each_allocation, SAMPLE_MODEL),
        cmocka_unit_test(fail_each_allocation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
