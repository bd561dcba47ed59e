// What the processor and the operating system offer this process.
#pragma once

#include "base/status.h"

typedef enum CpuFeature {
    CPU_AVX2 = 1 << 0,   // with FMA and F16C
    CPU_AVX512 = 1 << 1, // F, BW, DQ and VL
    CPU_AVX512_VNNI = 1 << 2,
    CPU_AVX512_BF16 = 1 << 3,
    CPU_NEON = 1 << 4,
    CPU_NEON_DOT = 1 << 5,
    CPU_ADD_PIPES = 1 << 6, // vector additions run beside full-rate multiply-adds: Zen 3 and later
} CpuFeature;

typedef struct Cpu {
    unsigned features;
    size_t l1_bytes, l2_bytes; // data caches of one core
} Cpu;

Cpu cpu_detect(void);
// The cores that affinity and the cgroup quota allow.
int cpu_core_count(void);
// The memory that the machine has and the cgroup allows.
size_t cpu_memory_bytes(void);

// Flushes denormal floats to zero on this thread; returns the mode to restore.
uint64_t cpu_flush_denormals(void);
void cpu_restore_float_mode(uint64_t mode);

// A monotonic clock.
int64_t clock_now_ns(void);
// The processor time that this thread has had.
int64_t clock_thread_ns(void);
