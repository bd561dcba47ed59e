// The status that each thread gives to its calls, and a way to end on a fault.
#pragma once

#include <tensorflow/c/c_api.h>

#include <stdio.h>
#include <stdlib.h>

static _Thread_local TF_Status *status;

static inline void check(void) {
    if (TF_GetCode(status) != TF_OK) {
        fprintf(stderr, "%s\n", TF_Message(status));
        exit(1);
    }
}
