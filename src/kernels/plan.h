// The plan that `runnel compile` prints, and the loop that walks it.
//
// A plan is an array of words: each command, then its arguments. A place is two words: one of the
// `bases`, and an offset in bytes. A target is an index into the plan.
#pragma once

#include "kernels/kernel.h"

#include <string.h>

typedef enum PlanCommand {
    PLAN_END,
    PLAN_STEP,   // kernel, tasks, index of its parameters, scratch place, count, that many places
    PLAN_COPY,   // to, from, bytes
    PLAN_CHECK,  // place, count: fails unless all these bools are true
    PLAN_JUMP,   // target
    PLAN_UNLESS, // target, place: jumps unless that bool is true
    PLAN_CASE,   // target, place, value: jumps unless that int32 is the value
    PLAN_TRIP,   // target, trips so far, count, index, reverse: starts a trip, or jumps if all are
                 // done
    PLAN_ROW,    // base, place, index, bytes in a row: points the base at that row
    // For sizes that depend on data. Each such size, and each choice, is an int64.
    PLAN_FAIL,      // the sizes do not suit the model
    PLAN_CHOOSE,    // to, from, most, whether a negative counts as 0: fails outside 0 to `most`
    PLAN_SWITCH,    // choice, a target for each of its values
    PLAN_SCALE,     // to, choice, factor, term
    PLAN_LOOK_UP,   // to, choice, table
    PLAN_COPY_SOME, // to, from, the place of the count of bytes
    PLAN_BELOW,     // indices, their count, limit, bytes in each, what to add to the limit
} PlanCommand;

// The inputs and outputs follow these, and then the rows of loops.
enum {
    PLAN_BASE_NONE,
    PLAN_BASE_WORKSPACE,
    PLAN_BASE_DATA,
    PLAN_BASE_STATE,
    PLAN_BASE_SIZES,
    PLAN_BASE_FIRST_FREE
};
// Follows the values of KernelFault.
enum { PLAN_BAD_SIZE = 100 };

static inline void *plan_place(char *const *bases, const uint32_t *place) {
    return place[0] == PLAN_BASE_NONE ? NULL : bases[place[0]] + place[1];
}

static inline int plan_step(Kernel *const *kernels, const uint32_t *parameters, char *const *bases,
                            void **buffers, const uint32_t *at) {
    for (uint32_t i = 0; i < at[5]; i++) {
        buffers[i] = plan_place(bases, at + 6 + 2 * i);
    }
    KernelCall call = {parameters + at[2], buffers, plan_place(bases, at + 3), 0, at[1], 0, 0};
    return (int)kernels[at[0]](&call);
}

static inline int plan_starts_trip(char *const *bases, const uint32_t *at) {
    int64_t *trips = plan_place(bases, at + 1);
    int64_t count = *(const int64_t *)plan_place(bases, at + 3);
    if (*trips >= count) {
        return 0;
    }
    *(int64_t *)plan_place(bases, at + 5) = at[7] ? count - 1 - *trips : *trips;
    ++*trips;
    return 1;
}

static inline int plan_all_true(const uint8_t *flags, uint32_t count) {
    while (count && flags[count - 1]) {
        count--;
    }
    return count == 0;
}

static inline int64_t *plan_integer(char *const *bases, const uint32_t *place) {
    return (int64_t *)(bases[place[0]] + place[1]);
}

static inline int plan_choose(char *const *bases, const uint32_t *at) {
    int64_t size = *plan_integer(bases, at + 2);
    size = size < 0 && at[5] ? 0 : size;
    *plan_integer(bases, at) = size;
    return (uint64_t)size > at[4] ? PLAN_BAD_SIZE : KERNEL_OK;
}

static inline int plan_check_below(char *const *bases, const uint32_t *at) {
    const void *indices = bases[at[0]] + at[1];
    uint64_t limit = (uint64_t)*plan_integer(bases, at + 4) + at[7];
    for (size_t i = (size_t)*plan_integer(bases, at + 2); i-- > 0;) {
        int64_t index = at[6] == 4 ? ((const int32_t *)indices)[i] : ((const int64_t *)indices)[i];
        if ((uint64_t)index >= limit) {
            return KERNEL_BAD_INDEX;
        }
    }
    return KERNEL_OK;
}

// `buffers` has room for the places of any one step.
static inline int plan_walk(Kernel *const *kernels, const uint32_t *plan,
                            const uint32_t *parameters, uint32_t start, char **bases,
                            void **buffers) {
    int fault = KERNEL_OK;
    for (const uint32_t *at = plan + start; !fault && *at != PLAN_END;) {
        switch (*at++) {
        case PLAN_STEP:
            fault = plan_step(kernels, parameters, bases, buffers, at);
            at += 6 + 2 * at[5];
            break;
        case PLAN_COPY:
            memcpy(bases[at[0]] + at[1], bases[at[2]] + at[3], at[4]);
            at += 5;
            break;
        case PLAN_CHECK:
            fault = plan_all_true(plan_place(bases, at), at[2]) ? KERNEL_OK : KERNEL_ASSERTION;
            at += 3;
            break;
        case PLAN_JUMP:
            at = plan + at[0];
            break;
        case PLAN_UNLESS:
            at = plan_all_true(plan_place(bases, at + 1), 1) ? at + 3 : plan + at[0];
            break;
        case PLAN_CASE:
            at = *(const uint32_t *)plan_place(bases, at + 1) == at[3] ? at + 4 : plan + at[0];
            break;
        case PLAN_TRIP:
            at = plan_starts_trip(bases, at) ? at + 8 : plan + at[0];
            break;
        case PLAN_ROW:
            bases[at[0]] = bases[at[1]] + at[2] + (size_t)*plan_integer(bases, at + 3) * at[5];
            at += 6;
            break;
        case PLAN_CHOOSE:
            fault = plan_choose(bases, at);
            at += 6;
            break;
        case PLAN_SWITCH:
            at = plan + at[2 + *plan_integer(bases, at)];
            break;
        case PLAN_SCALE:
            *plan_integer(bases, at) = *plan_integer(bases, at + 2) * at[4] + at[5];
            at += 6;
            break;
        case PLAN_LOOK_UP:
            *plan_integer(bases, at) = plan_integer(bases, at + 4)[*plan_integer(bases, at + 2)];
            at += 6;
            break;
        case PLAN_COPY_SOME:
            memcpy(bases[at[0]] + at[1], bases[at[2]] + at[3],
                   (size_t)*plan_integer(bases, at + 4));
            at += 6;
            break;
        case PLAN_BELOW:
            fault = plan_check_below(bases, at);
            at += 8;
            break;
        default:
            fault = PLAN_BAD_SIZE;
        }
    }
    return fault;
}

// The library flushes denormal floats to zero, as TensorFlow does. These give the same bits here.
#if defined(__x86_64__)
enum { PLAN_FLUSH_BITS = 0x8040 };
static inline uint64_t plan_float_mode(void) {
    return __builtin_ia32_stmxcsr();
}
static inline void plan_set_float_mode(uint64_t mode) {
    __builtin_ia32_ldmxcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { PLAN_FLUSH_BITS = 1 << 24 };
static inline uint64_t plan_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void plan_set_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
enum { PLAN_FLUSH_BITS = 0 };
static inline uint64_t plan_float_mode(void) {
    return 0;
}
static inline void plan_set_float_mode(uint64_t mode) {
    (void)mode;
}
#endif
