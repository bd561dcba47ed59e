// The little of cmocka that the kernel tests use, for targets that have only a C library.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
};

static inline _Noreturn void _fail(const char *file, int line) {
    fprintf(stderr, "FAILED at %s:%d\n", file, line);
    exit(1);
}

static inline int run_tests(const struct CMUnitTest *tests, size_t count) {
    for (size_t i = 0; i < count; i++) {
        void *state = NULL;
        tests[i].run(&state);
        fprintf(stderr, "passed %s\n", tests[i].name);
    }
    return 0;
}

#define print_error(...) fprintf(stderr, __VA_ARGS__)
#define assert_true(condition) ((condition) ? (void)0 : _fail(__FILE__, __LINE__))
#define assert_false(condition) assert_true(!(condition))
#define assert_null(pointer) assert_false(pointer)
#define assert_non_null(pointer) assert_true(pointer)
#define assert_int_equal(a, b) assert_true((uintmax_t)(a) == (uintmax_t)(b))
#define assert_memory_equal(a, b, size) assert_false(memcmp(a, b, size))
#define assert_string_equal(a, b) assert_false(strcmp(a, b))
#define cmocka_unit_test(function)                                                                 \
    { #function, function }
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    run_tests(tests, sizeof(tests) / sizeof *(tests))
