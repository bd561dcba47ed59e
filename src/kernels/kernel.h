// What every kernel looks like. Kernels are freestanding: no allocation, no mutable globals, and
// no libc beyond memcpy, memset and sqrtf. Each file is compiled once for each instruction set, and
// `runnel compile` joins the files that a model uses, so even static names are unique across them.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum KernelFault {
    KERNEL_OK,
    KERNEL_BAD_INDEX, // sets `culprit` and `limit`
    KERNEL_DIVISION_BY_ZERO,
    KERNEL_NEGATIVE_POWER,
    KERNEL_ASSERTION,
} KernelFault;

// A step's work is a range of independent tasks, which threads share out. The bits that a task
// writes do not depend on `begin` and `end`.
typedef struct KernelCall {
    // A struct of 32-bit fields alone (int32_t, uint32_t, float, and arrays and structs of those),
    // so that a plan prints as the same words for every target.
    const void *params;
    void *const *buffers; // aligned to their element type; never read past their end
    void *scratch;        // this thread's own, aligned to 64 bytes
    uint32_t begin, end;
    int64_t culprit, limit;
} KernelCall;

typedef KernelFault Kernel(KernelCall *call);

// The build defines KERNEL_ISA as the instruction set's name: KERNEL_NAME(copy) is copy_avx2.
#define KERNEL_JOIN(name, isa) name##_##isa
#define KERNEL_EXPAND(name, isa) KERNEL_JOIN(name, isa)
#define KERNEL_NAME(name) KERNEL_EXPAND(name, KERNEL_ISA)

// DEFINE_KERNEL(copy) { ... } defines the kernel, whose parameter is `call`.
#ifndef KERNEL_LINKAGE
#define KERNEL_LINKAGE
#endif
#define DEFINE_KERNEL(name) KERNEL_LINKAGE KernelFault KERNEL_NAME(name)(KernelCall * call)
