// UTF-8 as TensorFlow reads it, which is as ICU does.
#pragma once

#include "ops/host/host.h"

enum { UTF8_INVALID = -1, REPLACEMENT_CHARACTER = 0xfffd };

static inline bool utf8_is_trail(char byte) {
    return (byte & 0xc0) == 0x80;
}

static inline bool string_is_ascii(String string) {
    char bits = 0;
    for (size_t i = 0; i < string.size; i++) {
        bits |= string.data[i];
    }
    return !(bits & 0x80);
}

// The code point at `*at`, which moves past it; or UTF8_INVALID, past the longest valid prefix.
static inline int32_t utf8_next(String string, size_t *at) {
    uint8_t lead = (uint8_t)string.data[(*at)++];
    if (lead < 0x80) {
        return lead;
    }
    if (lead < 0xc2 || lead > 0xf4) {
        return UTF8_INVALID;
    }
    int trail = lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    // The second byte's range rules out long forms, surrogates and what lies past U+10FFFF.
    uint8_t low = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
    uint8_t high = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
    int32_t point = lead & (0x3f >> trail);
    for (int i = 0; i < trail; i++) {
        uint8_t byte = *at < string.size ? (uint8_t)string.data[*at] : 0;
        if (byte < low || byte > high) {
            return UTF8_INVALID;
        }
        point = point << 6 | (byte & 0x3f);
        low = 0x80;
        high = 0xbf;
        ++*at;
    }
    return point;
}

// Full Unicode case mapping. Unwinds in a minimal build.
String utf8_change_case(Evaluation *e, String string, bool upper);
