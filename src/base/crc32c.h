// The CRC-32C checksum, on the processor's instruction where it has one.
#pragma once

#include <stddef.h>
#include <stdint.h>

// The checksum of the bytes that gave `crc` (0 for none), followed by these.
uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size);

// The form in which TensorFlow's files store a checksum.
static inline uint32_t crc32c_mask(uint32_t crc) {
    return ((crc >> 15) | (crc << 17)) + 0xa282ead8U;
}
