// Fails each of the library's allocations in turn, through load, bind and run: every one gives a
// status, and nothing leaks. The linker sends the library's calls here.
#include "runnel.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include <cmocka.h>

void *__real_calloc(size_t count, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __real_vasprintf(char **text, const char *format, va_list arguments);
void __real_free(void *block);
void *__real_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void *address, size_t size);

static long made, doomed, live_blocks, live_pages;

static bool succeeds(void) {
    return ++made != doomed;
}

void *__wrap_calloc(size_t count, size_t size) {
    return succeeds() ? (live_blocks++, __real_calloc(count, size)) : NULL;
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    return succeeds() ? (live_blocks++, __real_posix_memalign(block, alignment, size)) : ENOMEM;
}

int __wrap_vasprintf(char **text, const char *format, va_list arguments) {
    return succeeds() ? (live_blocks++, __real_vasprintf(text, format, arguments)) : -1;
}

void __wrap_free(void *block) {
    live_blocks -= block != NULL;
    __real_free(block);
}

static long pages_in(size_t size) {
    return (long)((size + 4095) / 4096);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    if (!succeeds()) {
        return MAP_FAILED;
    }
    live_pages += pages_in(size);
    return __real_mmap(address, size, protection, flags, file, offset);
}

int __wrap_munmap(void *address, size_t size) {
    live_pages -= pages_in(size);
    return __real_munmap(address, size);
}

enum { BATCH = 300 };
static float pixels[BATCH * 8 * 8];

// Stores the first score, and how many allocations a repeated call made.
static rn_status *use_model(float *score, long *repeated) {
    rn_model *model = NULL;
    rn_session *session = NULL;
    const rn_signature *signature = NULL;
    rn_status *status =
        rn_model_load(SOURCE_FOLDER "/examples/digits/model", &(rn_options){.threads = 1}, &model);
    status = status ? status : rn_model_find_signature(model, NULL, &signature);
    status = status ? status : rn_session_create(model, &session);
    const int64_t batches[] = {1, BATCH, BATCH, BATCH};
    for (size_t i = 0; !status && i < sizeof batches / sizeof *batches; i++) {
        rn_tensor output;
        long before = made;
        status = rn_session_run(
            session, signature,
            &(rn_tensor){RN_FLOAT32, 4, (int64_t[]){batches[i], 8, 8, 1}, pixels}, &output);
        *repeated = made - before;
        *score = status ? 0 : *(const float *)output.data;
    }
    rn_session_free(session);
    rn_model_free(model);
    return status;
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    float want = 0;
    long repeated = -1;
    assert_null(use_model(&want, &repeated));
    assert_int_equal(repeated, 0);
    long count = made;
    for (doomed = 1; doomed <= count; doomed++) {
        made = 0;
        float score = 0;
        rn_status *status = use_model(&score, &repeated);
        assert_true(status ? rn_status_code(status) == RN_EXHAUSTED : score == want);
        rn_status_free(status);
        assert_int_equal(live_blocks, 0);
        assert_int_equal(live_pages, 0);
    }
    printf("failed each of %ld allocations\n", count);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
