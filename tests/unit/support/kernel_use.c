// Notes each kernel that is looked up, through the linker's --wrap.
#include "support/kernel_use.h"

#include "plan/print/print.h"

#include <stdio.h>
#include <stdlib.h>

static bool is_used[KERNEL_ID_COUNT];

Kernel *__real_kernel_function(Isa isa, KernelId id);

Kernel *__wrap_kernel_function(Isa isa, KernelId id) {
    is_used[id] = true;
    return __real_kernel_function(isa, id);
}

bool kernels_were_missed(const char *prefix) {
    if (!isa_is_available(ISA_PORTABLE16) || getenv("RUNNEL_ISA") || getenv("RUNNEL_TRIALS")) {
        return false;
    }
    bool missed = false;
    for (KernelId id = 0; id < KERNEL_ID_COUNT; id++) {
        if (!is_used[id] && strncmp(kernel_source_path(id), prefix, strlen(prefix)) == 0) {
            fprintf(stderr, "no trial runs the kernel %s\n", kernel_name(id));
            missed = true;
        }
    }
    return missed;
}
