// Seeded random numbers, the same on every machine.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct Seeded {
    uint64_t state;
} Seeded;

// From `least` to `most`, both included.
int64_t seeded_int(Seeded *random, int64_t least, int64_t most);
// From -1 to 1.
float seeded_float(Seeded *random);

#define SEEDED_PICK(random, ...)                                                                   \
    ((const int64_t[]){__VA_ARGS__})[seeded_int(                                                   \
        random, 0, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t) - 1)]
