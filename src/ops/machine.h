// The machine that a model is compiled for, and its kernels.
#pragma once

#include "base/cpu.h"
#include "instruction_set_names.h"
#include "kernels/lists/table.h"

// From worst to best, as cmake/library/kernels.cmake lists them: ISA_PORTABLE, ISA_AVX2 and so on.
typedef enum Isa {
#define ISA(id, ...) ISA_##id,
#include "instruction_sets.def"
#undef ISA
    ISA_COUNT
} Isa;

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
// Its folder in kernels/vec.
const char *isa_back(Isa isa);
// Whether this build has the set's kernels, and this CPU runs them.
bool isa_is_available(Isa isa);

// NULL where this build lacks the set.
Kernel *kernel_function(Isa isa, KernelId id);
// A kernel of kernels/lists/packers.def that packs for the set, but runs on any processor.
Kernel *kernel_stand_in(Isa isa, KernelId id);
const char *kernel_name(KernelId id);
