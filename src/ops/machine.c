// The instruction sets, their kernel tables, and the choice among them.
#include "ops/machine.h"

#include <stdlib.h>
#include <string.h>

// Made by the build: kernel_table.inc for each instruction set that it has, and BUILT_TABLES.
#include "kernel_tables.inc"

static Kernel *const *const kernel_tables[ISA_COUNT] = {BUILT_TABLES};

static const struct {
    const char *name;
    int lanes, registers;
    unsigned needs, extras; // CPU features
    size_t usual_l2;
    bool by_default;
} isas[ISA_COUNT] = {
    [ISA_PORTABLE] = {"portable", 4, 16, 0, 0, 256 << 10, true},
    [ISA_PORTABLE16] = {"portable16", 16, 32, 0, CPU_ADD_PIPES | CPU_AVX512_BF16, 1 << 20, false},
    [ISA_NEON] = {"neon", 4, 32, CPU_NEON, CPU_NEON_DOT, 512 << 10, true},
    [ISA_AVX2] = {"avx2", 8, 16, CPU_AVX2, CPU_ADD_PIPES, 512 << 10, true},
    [ISA_AVX512] = {"avx512", 16, 32, CPU_AVX2 | CPU_AVX512,
                    CPU_AVX512_VNNI | CPU_AVX512_BF16 | CPU_ADD_PIPES, 1 << 20, true},
};

const char *isa_name(Isa isa) {
    return isas[isa].name;
}

static bool runs_on(Isa isa, const Cpu *cpu) {
    return kernel_tables[isa] && (cpu->features & isas[isa].needs) == isas[isa].needs;
}

bool isa_is_available(Isa isa) {
    Cpu cpu = cpu_detect();
    return runs_on(isa, &cpu);
}

Machine machine_describe(Isa isa) {
    return (Machine){
        isa, isas[isa].lanes, isas[isa].registers, {isas[isa].needs, 32 << 10, isas[isa].usual_l2}};
}

Status machine_choose(const char *isa, const char *precision, Machine *machine) {
    isa = isa ? isa : getenv("RUNNEL_ISA");
    bool is_named = isa && *isa;
    Cpu cpu = cpu_detect();
    int chosen = ISA_COUNT - 1;
    while (chosen >= 0 && !(is_named ? strcmp(isa, isas[chosen].name) == 0
                                     : isas[chosen].by_default && runs_on((Isa)chosen, &cpu))) {
        chosen--;
    }
    REQUIRE(chosen >= 0, RN_INVALID_ARGUMENT,
            "unknown instruction set \"%s\"; choose avx512, avx2, neon or portable",
            is_named ? isa : "");
    REQUIRE(runs_on((Isa)chosen, &cpu), RN_UNSUPPORTED, "this %s lacks the instruction set %s",
            (cpu.features & isas[chosen].needs) == isas[chosen].needs ? "build" : "CPU",
            isas[chosen].name);
    bool fast = precision && strcmp(precision, "fast") == 0;
    REQUIRE(!precision || fast || strcmp(precision, "f32") == 0, RN_INVALID_ARGUMENT,
            "unknown precision \"%s\"; choose f32 or fast", precision);
    cpu.features &= isas[chosen].needs | isas[chosen].extras;
    // It emulates its extras, so that their kernels are tested anywhere.
    if (chosen == ISA_PORTABLE16) {
        cpu.features = isas[chosen].extras;
    }
    *machine = (Machine){(Isa)chosen, isas[chosen].lanes, isas[chosen].registers, cpu, fast};
    return OK;
}

Kernel *kernel_function(Isa isa, KernelId id) {
    return kernel_tables[isa] ? kernel_tables[isa][id] : NULL;
}

const char *kernel_name(KernelId id) {
    static const char *const names[] = {
#define KERNEL(name, file) #name,
#include "kernels/lists/all.def"
#undef KERNEL
    };
    return names[id];
}
