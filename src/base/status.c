// Statuses, and unwinding to the nearest guard.
#include "base/status.h"

#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

struct rn_status {
    rn_code code;
    bool needs_shapes;
    char *message;
};

static const rn_status out_of_memory = {RN_EXHAUSTED, false, (char *)"out of memory"};

Status status_out_of_memory(void) {
    return (Status)&out_of_memory;
}

// As vasprintf(), but with the malloc() that matches our free(), where a process has two.
static PRINTF_LIKE(2, 0) int format_anew(char **text, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    int length = vsnprintf(NULL, 0, format, again);
    va_end(again);
    *text = length < 0 ? NULL : malloc((size_t)length + 1);
    return *text ? vsnprintf(*text, (size_t)length + 1, format, arguments) : -1;
}

Status vfail(rn_code code, const char *format, va_list arguments) {
    Status status = calloc(1, sizeof *status);
    if (!status || format_anew(&status->message, format, arguments) < 0) {
        free(status);
        return status_out_of_memory();
    }
    status->code = code;
    return status;
}

Status fail(rn_code code, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    Status status = vfail(code, format, arguments);
    va_end(arguments);
    return status;
}

Status status_wrap(Status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *context = NULL;
    int length = format_anew(&context, format, arguments);
    va_end(arguments);
    if (length < 0) {
        return status;
    }
    Status wrapped = fail(status->code, "%s: %s", context, status->message);
    free(context);
    wrapped = status->needs_shapes ? status_mark_needs_shapes(wrapped) : wrapped;
    rn_status_free(status);
    return wrapped;
}

Status status_mark_needs_shapes(Status status) {
    if (status != &out_of_memory) {
        status->needs_shapes = true;
    }
    return status;
}

bool status_needs_shapes(Status status) {
    return status && status->needs_shapes;
}

Status status_clone(Status status) {
    return fail(status->code, "%s", status->message);
}

rn_code rn_status_code(const rn_status *status) {
    return status ? status->code : RN_OK;
}

const char *rn_status_message(const rn_status *status) {
    return status ? status->message : "";
}

void rn_status_free(rn_status *status) {
    if (status && status != &out_of_memory) {
        free(status->message);
        free(status);
    }
}

typedef struct Guard {
    jmp_buf jump;
    struct Guard *outer;
    Status volatile status;
} Guard;

// The library's only mutable global, and each thread has its own.
static _Thread_local Guard *innermost;

Status status_protect(Status (*body)(void *context), void *context) {
    Guard guard;
    guard.outer = innermost;
    innermost = &guard;
    if (setjmp(guard.jump) == 0) {
        guard.status = body(context);
    }
    innermost = guard.outer;
    return guard.status;
}

void status_unwind(Status status) {
    innermost->status = status;
    longjmp(innermost->jump, 1);
}
