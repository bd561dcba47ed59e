// The machine that a model is compiled for, and its kernels.
#pragma once

#include "base/cpu.h"
#include "kernels/kernel.h"

// KERNEL_copy and so on.
typedef enum KernelId {
#define KERNEL(name, file) KERNEL_##name,
#include "kernels/lists/all.def"
#undef KERNEL
    KERNEL_ID_COUNT
} KernelId;

// ISA_PORTABLE16 is the portable back with AVX-512's lanes and tiles; only test builds have it.
typedef enum Isa { ISA_PORTABLE, ISA_PORTABLE16, ISA_NEON, ISA_AVX2, ISA_AVX512, ISA_COUNT } Isa;

// The thread count is no part of it: results must not depend on that.
typedef struct Machine {
    Isa isa;
    int lanes;             // floats in a vector
    int registers;         // vector registers
    Cpu cpu;               // with only the features that belong to `isa`
    bool fast;             // --precision fast
    bool has_fixed_memory; // printed C: no size may depend on data
} Machine;

// `isa` and `precision` are as in rn_options. Fails where this CPU or build lacks the set.
MUST_CHECK Status machine_choose(const char *isa, const char *precision, Machine *machine);
// A machine that need not be this one, to print C for.
Machine machine_describe(Isa isa);
const char *isa_name(Isa isa);
// Whether this build has the set's kernels, and this CPU runs them.
bool isa_is_available(Isa isa);

Kernel *kernel_function(Isa isa, KernelId id);
const char *kernel_name(KernelId id);
