// Choices for mutators.
#pragma once

#include "base/status.h"

typedef struct Dice {
    uint64_t state;
} Dice;

static inline size_t roll(Dice *dice, size_t sides) {
    dice->state = dice->state * 6364136223846793005U + 1442695040888963407U;
    return (size_t)(dice->state >> 33) % sides;
}

// Mostly small, and sometimes at an edge.
static inline int64_t pick_integer(Dice *dice) {
    static const int64_t edges[] = {INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX, 255, 1 << 20};
    return roll(dice, 5) ? (int64_t)roll(dice, 12) - 3 : edges[roll(dice, COUNT_OF(edges))];
}
