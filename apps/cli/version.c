// `runnel --version`.
#include "cli/cli.h"

#include "ops/machine.h"

#include <stdio.h>

void cli_print_version(void) {
    printf("runnel %s\ncommit: %s\ncompiler: %s\ninstruction sets:", rn_version(),
           RUNNEL_COMMIT[0] ? RUNNEL_COMMIT : "unknown", RUNNEL_COMPILER);
    Machine chosen = {ISA_COUNT};
    rn_status_free(machine_choose(NULL, NULL, &chosen));
    for (int isa = ISA_COUNT - 1; isa >= 0; isa--) {
        if (kernel_function((Isa)isa, KERNEL_copy)) {
            printf(" %s%s", isa_name((Isa)isa),
                   (Isa)isa == chosen.isa       ? " (in use)"
                   : isa_is_available((Isa)isa) ? ""
                                                : " (not on this CPU)");
        }
    }
    putchar('\n');
}
