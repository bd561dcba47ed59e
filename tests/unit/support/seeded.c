// The high half of a 64-bit linear congruential generator, with Knuth's constants.
#include "support/seeded.h"

static uint32_t next(Seeded *random) {
    random->state = random->state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(random->state >> 32);
}

int64_t seeded_int(Seeded *random, int64_t least, int64_t most) {
    return least + next(random) % (most - least + 1);
}

float seeded_float(Seeded *random) {
    return (float)(next(random) * 0x1p-31 - 1);
}
