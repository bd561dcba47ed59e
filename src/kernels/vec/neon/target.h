// What code for NEON is compiled with. Every AArch64 processor has it.
#pragma once

#include <arm_neon.h>
