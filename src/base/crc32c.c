// CRC-32C. A state is a polynomial with the bit for x^0 highest.
#include "base/crc32c.h"

#include <stdbool.h>
#include <string.h>

#define POLYNOMIAL 0x82f63b78U
#define TIMES_X(state) (((state) >> 1) ^ ((state)&1 ? POLYNOMIAL : 0))

static uint32_t extend_bytes(uint32_t state, const uint8_t *bytes, size_t size) {
#define NIBBLE(n) TIMES_X(TIMES_X(TIMES_X(TIMES_X(n))))
    static const uint32_t bits[] = {NIBBLE(1U), NIBBLE(2U), NIBBLE(4U), NIBBLE(8U)};
    uint32_t table[16] = {0};
    for (int n = 1; n < 16; n++) {
        table[n] = table[n & (n - 1)] ^ bits[__builtin_ctz(n)];
    }
    for (size_t i = 0; i < size; i++) {
        state ^= bytes[i];
        state = (state >> 4) ^ table[state & 15];
        state = (state >> 4) ^ table[state & 15];
    }
    return state;
}

#if defined(__x86_64__)
#define HARDWARE __attribute__((target("sse4.2")))
#define STEP_WORD(state, word) ((uint32_t)__builtin_ia32_crc32di(state, word))
#define STEP_BYTE __builtin_ia32_crc32qi
#define HAS_HARDWARE() __builtin_cpu_supports("sse4.2")
#elif defined(__aarch64__) && defined(__linux__) && !defined(__clang__)
#include <sys/auxv.h>
#define HARDWARE __attribute__((target("+crc")))
#define STEP_WORD __builtin_aarch64_crc32cx
#define STEP_BYTE __builtin_aarch64_crc32cb
#define HAS_HARDWARE() (getauxval(AT_HWCAP) & HWCAP_CRC32)
#endif

#ifdef HARDWARE
// The instruction takes three cycles, so three stripes run at once. Below this many bytes, joining
// them costs more than it saves.
enum { MIN_STRIPED_BYTES = 16384 };

static uint32_t multiply(uint32_t a, uint32_t b) {
    uint32_t product = 0;
    for (; a; a <<= 1, b = TIMES_X(b)) {
        product ^= a >> 31 ? b : 0;
    }
    return product;
}

// What a state is multiplied by when `bytes` zeros follow.
static uint32_t shift_for(size_t bytes) {
    uint32_t result = 1U << 31;
    for (uint32_t power = 1U << 23; bytes; bytes >>= 1, power = multiply(power, power)) {
        result = bytes & 1 ? multiply(result, power) : result;
    }
    return result;
}

static inline uint64_t word_at(const uint8_t *bytes) {
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

HARDWARE static uint32_t extend_words(uint32_t state, const uint8_t *bytes, size_t size) {
    size_t done = 0;
    if (size >= MIN_STRIPED_BYTES) {
        size_t stripe = size / 24 * 8;
        uint32_t second = 0;
        uint32_t third = 0;
        for (size_t i = 0; i < stripe; i += 8) {
            state = STEP_WORD(state, word_at(bytes + i));
            second = STEP_WORD(second, word_at(bytes + stripe + i));
            third = STEP_WORD(third, word_at(bytes + 2 * stripe + i));
        }
        uint32_t shift = shift_for(stripe);
        state = multiply(multiply(state, shift) ^ second, shift) ^ third;
        done = 3 * stripe;
    }
    for (; done + 8 <= size; done += 8) {
        state = STEP_WORD(state, word_at(bytes + done));
    }
    for (; done < size; done++) {
        state = STEP_BYTE(state, bytes[done]);
    }
    return state;
}
#endif

uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size) {
#ifdef HARDWARE
    if (HAS_HARDWARE()) {
        return ~extend_words(~crc, data, size);
    }
#endif
    return ~extend_bytes(~crc, data, size);
}
