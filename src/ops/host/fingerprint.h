// The hashes whose every bit a trained model depends on.
#pragma once

#include "base/text.h"

// FarmHash's Fingerprint64.
uint64_t fingerprint64(String bytes);
// TensorFlow's FingerprintCat64, which chains the parts of a feature cross.
uint64_t fingerprint_chain(uint64_t first, uint64_t second);
// SipHash-2-4.
uint64_t siphash(const uint64_t key[2], String bytes);
// TensorFlow's Hash64: MurmurHash64A with its seed.
uint64_t murmur64(String bytes);
