// Faults. One travels up as a Status and gains context on the way.
//
// Calls that are meant to nest without a check each (arena allocation, IR accessors, the builder)
// instead unwind to the nearest status_protect(), which returns their Status. Arenas own all
// memory and handles, so unwinding leaks nothing. Every entry to the library protects.
#pragma once

#include "runnel.h"

#include <stdarg.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define MUST_CHECK __attribute__((warn_unused_result))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// NULL (OK) is success. Whoever holds a fault passes it on, or frees it with rn_status_free().
typedef rn_status *Status;
#define OK ((Status)NULL)

// Marks the paths that lead to a fault, which the compiler then keeps small and out of the way.
#define RARE __attribute__((cold))

RARE MUST_CHECK Status fail(rn_code code, const char *format, ...) PRINTF_LIKE(2, 3);
MUST_CHECK Status vfail(rn_code code, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
// Takes a fault, and returns it as "context: message".
RARE MUST_CHECK Status status_wrap(Status status, const char *format, ...) PRINTF_LIKE(2, 3);
// Needs no memory itself.
MUST_CHECK Status status_out_of_memory(void);

// Marks an RN_UNSUPPORTED fault as one that may go away once the shapes of the inputs are known.
MUST_CHECK Status status_mark_needs_shapes(Status status);
bool status_needs_shapes(Status status);
MUST_CHECK Status status_clone(Status status);

// TRY(call) returns the call's fault, if any; TRY(call, "restoring %s", name) adds context.
#define TRY(call, ...)                                                                             \
    do {                                                                                           \
        Status try_status = (call);                                                                \
        if (try_status) {                                                                          \
            __VA_OPT__(try_status = status_wrap(try_status, __VA_ARGS__);)                         \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)

// Returns a new fault unless the condition holds.
#define REQUIRE(condition, code, ...)                                                              \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            return fail(code, __VA_ARGS__);                                                        \
        }                                                                                          \
    } while (0)

// Returns what `body` returns, or the fault that unwound out of it.
MUST_CHECK Status status_protect(Status (*body)(void *context), void *context);
RARE _Noreturn void status_unwind(Status status);

static inline void status_unwind_if(Status status) {
    if (status) {
        status_unwind(status);
    }
}
