// Translates a map's program into steps for the elementwise kernels.
#pragma once

#include "ops/elementwise/map_opcodes.h"

enum { MAP_MAX_STEPS = 8 * MAP_MAX_INSTRUCTIONS + 4 * MAP_MAX_OPERANDS };

typedef struct MapCode {
    KernelId kernel;
    int step_count, slot_count;
    const void *steps;
    size_t step_size;
    double cycles; // for a vector of elements
    // For each result, a bit for each input that is no longer read once it is written.
    uint32_t may_overwrite[MAP_MAX_OPERANDS];
    uint32_t widened; // a bit for each narrow input of one element, which steps read as lanes
} MapCode;

// NULL where no kernel runs the map.
const MapCode *map_translate(Arena *arena, const Op *op);
