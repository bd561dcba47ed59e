// Defines kernels_<KERNEL_ISA>, the table of one instruction set's kernels by KernelId.
#define KERNEL(name, file) Kernel KERNEL_NAME(name);
#include "kernels/lists/all.def"
#undef KERNEL

static Kernel *const KERNEL_NAME(kernels)[] = {
#define KERNEL(name, file) KERNEL_NAME(name),
#include "kernels/lists/all.def"
#undef KERNEL
};
#undef KERNEL_ISA
