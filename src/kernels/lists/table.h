// The kernels by number, and the type of one instruction set's table of them.
#pragma once

#include "kernels/kernel.h"

// KERNEL_copy and so on.
typedef enum KernelId {
#define KERNEL(name, file) KERNEL_##name,
#include "kernels/lists/all.def"
#undef KERNEL
    KERNEL_ID_COUNT
} KernelId;

typedef Kernel *const KernelTable[KERNEL_ID_COUNT];
