// The instruction sets, their kernel tables, and the choice among them.
#include "ops/machine.h"

#include <stdlib.h>
#include <string.h>

#define ISA(id, kernels, stand_ins, ...) extern KernelTable kernels, stand_ins;
#include "instruction_sets.def"
#undef ISA

KernelTable no_kernels = {NULL};

static const struct {
    Kernel *const *kernels, *const *stand_ins;
    const char *name, *back;
    int lanes, registers;
    size_t usual_l2_kib;
    unsigned needs, extras; // CPU features
} isas[ISA_COUNT] = {
#define ISA(id, ...) {__VA_ARGS__},
#include "instruction_sets.def"
#undef ISA
};

const char *isa_name(Isa isa) {
    return isas[isa].name;
}

const char *isa_back(Isa isa) {
    return isas[isa].back;
}

// Such a set emulates its extras, so that their kernels are tested anywhere.
static bool is_for_tests(Isa isa) {
    return strcmp(isas[isa].name, isas[isa].back) != 0;
}

static bool runs_on(Isa isa, const Cpu *cpu) {
    return isas[isa].kernels != no_kernels && (cpu->features & isas[isa].needs) == isas[isa].needs;
}

bool isa_is_available(Isa isa) {
    Cpu cpu = cpu_detect();
    return runs_on(isa, &cpu);
}

Machine machine_describe(Isa isa) {
    return (Machine){isa,
                     isas[isa].lanes,
                     isas[isa].registers,
                     {isas[isa].needs, 32 << 10, isas[isa].usual_l2_kib << 10}};
}

Status machine_choose(const char *isa, const char *precision, Machine *machine) {
    isa = isa ? isa : getenv("RUNNEL_ISA");
    bool is_named = isa && *isa;
    Cpu cpu = cpu_detect();
    int chosen = ISA_COUNT - 1;
    while (chosen >= 0 && !(is_named ? strcmp(isa, isas[chosen].name) == 0
                                     : !is_for_tests((Isa)chosen) && runs_on((Isa)chosen, &cpu))) {
        chosen--;
    }
    REQUIRE(chosen >= 0, RN_INVALID_ARGUMENT, "unknown instruction set \"%s\"; choose " ISA_NAMES,
            is_named ? isa : "");
    REQUIRE(runs_on((Isa)chosen, &cpu), RN_UNSUPPORTED, "this %s lacks the instruction set %s",
            (cpu.features & isas[chosen].needs) == isas[chosen].needs ? "build" : "CPU",
            isas[chosen].name);
    bool fast = precision && strcmp(precision, "fast") == 0;
    REQUIRE(!precision || fast || strcmp(precision, "f32") == 0, RN_INVALID_ARGUMENT,
            "unknown precision \"%s\"; choose f32 or fast", precision);
    cpu.features = is_for_tests((Isa)chosen)
                       ? isas[chosen].extras
                       : cpu.features & (isas[chosen].needs | isas[chosen].extras);
    *machine = (Machine){(Isa)chosen, isas[chosen].lanes, isas[chosen].registers, cpu, fast};
    return OK;
}

Kernel *kernel_function(Isa isa, KernelId id) {
    return isas[isa].kernels[id];
}

Kernel *kernel_stand_in(Isa isa, KernelId id) {
    return isas[isa].stand_ins[id];
}

const char *kernel_name(KernelId id) {
    static const char *const names[] = {
#define KERNEL(name, file) #name,
#include "kernels/lists/all.def"
#undef KERNEL
    };
    return names[id];
}
