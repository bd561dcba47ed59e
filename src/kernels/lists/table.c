// One instruction set's kernels. A stand-in has only those that pack weights.
#include "kernels/lists/table.h"

#define KERNEL(name, file) Kernel KERNEL_NAME(name);
#include "kernels/lists/all.def"
#undef KERNEL

KernelTable KERNEL_NAME(kernels) = {
#define KERNEL(name, file) [KERNEL_##name] = KERNEL_NAME(name),
#if defined(VEC_STAND_IN)
#include "kernels/lists/packers.def"
#else
#include "kernels/lists/all.def"
#endif
#undef KERNEL
};
