// Numbers in the bytes of files.
#pragma once

#include <stddef.h>
#include <stdint.h>

// From `size` bytes, at most 8, at any alignment.
static inline uint64_t little_endian(const void *bytes, size_t size) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++) {
        value |= (uint64_t)((const uint8_t *)bytes)[i] << (8 * i);
    }
    return value;
}
