// Processor features, cores and clocks, on Linux.
#include "base/cpu.h"

#include "base/cgroup.h"
#include "base/checked.h"

#include <sched.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)

static unsigned detect_features(void) {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) {
        return 0;
    }
    // AMD's cores since Zen 3 are those of theirs with vector carry-less multiplication.
    unsigned pipes =
        __builtin_cpu_is("amd") && __builtin_cpu_supports("vpclmulqdq") ? CPU_ADD_PIPES : 0;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
        return CPU_AVX2 | pipes;
    }
    return CPU_AVX2 | pipes | CPU_AVX512 |
           (__builtin_cpu_supports("avx512vnni") ? CPU_AVX512_VNNI : 0) |
           (__builtin_cpu_supports("avx512bf16") ? CPU_AVX512_BF16 : 0);
}

enum { FLUSH_BITS = 0x8040 }; // MXCSR: flush to zero, and denormals are zero

static uint64_t float_mode(void) {
    return __builtin_ia32_stmxcsr();
}

static void set_float_mode(uint64_t mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

static unsigned detect_features(void) {
    return CPU_NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? CPU_NEON_DOT : 0);
}

enum { FLUSH_BITS = 1 << 24 }; // FPCR.FZ

static uint64_t float_mode(void) {
    uint64_t mode = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static void set_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else

static unsigned detect_features(void) {
    return 0;
}

enum { FLUSH_BITS = 0 };

static uint64_t float_mode(void) {
    return 0;
}

static void set_float_mode(uint64_t mode) {
    (void)mode;
}

#endif

uint64_t cpu_flush_denormals(void) {
    uint64_t mode = float_mode();
    set_float_mode(mode | FLUSH_BITS);
    return mode;
}

void cpu_restore_float_mode(uint64_t mode) {
    set_float_mode(mode);
}

static size_t cache_size(int name, size_t usual) {
    long size = sysconf(name);
    return size > 0 ? (size_t)size : usual;
}

Cpu cpu_detect(void) {
    return (Cpu){detect_features(), cache_size(_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
                 cache_size(_SC_LEVEL2_CACHE_SIZE, 512 << 10)};
}

int cpu_core_count(void) {
    cpu_set_t allowed;
    int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    return cores > 1 ? (int)int_min(cores, cgroup_cores("")) : cores;
}

size_t cpu_memory_bytes(void) {
    int64_t bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return (size_t)int_min(bytes, cgroup_memory_bytes(""));
}

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

int64_t clock_now_ns(void) {
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_thread_ns(void) {
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}
