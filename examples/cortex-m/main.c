// Runs a compiled keyword model on a bare Cortex-M, and prints its scores through semihosting.
#include "keywords.h"

#include <string.h>

enum { FRAMES = 49, FEATURES = 10, WORDS = 12 };
enum {
    SEMIHOST_WRITE = 0x04,
    SEMIHOST_EXIT = 0x18,
    EXIT_SUCCEEDED = 0x20026,
    EXIT_FAILED = 0x20023
};

static _Alignas(64) char workspace[KEYWORDS_WORKSPACE_SIZE];

static void semihost(uintptr_t request, uintptr_t argument) {
    register uintptr_t r0 __asm__("r0") = request;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print_score(int score) {
    char text[] = "+000 ";
    text[0] = score < 0 ? '-' : '+';
    for (int digit = 3, rest = score < 0 ? -score : score; digit > 0; digit--, rest /= 10) {
        text[digit] = (char)('0' + rest % 10);
    }
    semihost(SEMIHOST_WRITE, (uintptr_t)text);
}

static int classify(void) {
    // A device would take these from its microphone.
    int8_t features[FRAMES * FEATURES];
    for (int i = 0; i < FRAMES * FEATURES; i++) {
        features[i] = (int8_t)(i * 37 % 101);
    }
    int8_t scores[WORDS];
    keywords_init(workspace);
    int fault = keywords_run(workspace, features, scores);
    for (int i = 0; !fault && i < WORDS; i++) {
        print_score(scores[i]);
    }
    semihost(SEMIHOST_WRITE, (uintptr_t) "\n");
    return fault;
}

extern char zeroed_start[], zeroed_end[], stack_top[];

static void reset(void) {
    *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; // turns the FPU on
    __asm__ volatile("dsb; isb");
    memset(zeroed_start, 0, (size_t)(zeroed_end - zeroed_start));
    semihost(SEMIHOST_EXIT, classify() ? EXIT_FAILED : EXIT_SUCCEEDED);
}

__attribute__((section(".vectors"), used)) static const struct {
    void *stack;
    void (*reset)(void);
} vectors = {stack_top, reset};
