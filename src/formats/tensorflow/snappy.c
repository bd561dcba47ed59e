// Expands Snappy: a length, then literals and copies of earlier output.
#include "formats/tensorflow/snappy.h"

#include "base/wire.h"

// The densest element is three bytes that copy 64.
enum { MAX_GROWTH = 22 };
enum { LITERAL, COPY_1, COPY_2, COPY_4, SHORT_LITERALS = 60 };

bool snappy_expand(Arena *arena, String bytes, String *expanded) {
    Wire wire = wire_from(bytes);
    uint64_t size;
    if (!wire_varint(&wire, &size) || size > MAX_GROWTH * (uint64_t)bytes.size) {
        return false;
    }
    char *out = arena_buffer(arena, size);
    uint64_t done = 0;
    while (wire.at < wire.end) {
        int kind = *wire.at & 3;
        uint64_t length = *wire.at++ >> 2;
        if (kind == LITERAL) {
            if ((length >= SHORT_LITERALS &&
                 !wire_fixed(&wire, (int)length - SHORT_LITERALS + 1, &length)) ||
                length >= (uint64_t)(wire.end - wire.at) || length >= size - done) {
                return false;
            }
            memcpy(out + done, wire.at, length + 1);
            wire.at += length + 1;
            done += length + 1;
            continue;
        }
        uint64_t distance;
        if (!wire_fixed(&wire, 1 << (kind - COPY_1), &distance)) {
            return false;
        }
        distance |= kind == COPY_1 ? length >> 3 << 8 : 0;
        length = kind == COPY_1 ? (length & 7) + 4 : length + 1;
        if (distance == 0 || distance > done || length > size - done) {
            return false;
        }
        for (; length > 0; length--, done++) {
            out[done] = out[done - distance];
        }
    }
    *expanded = (String){out, size};
    return done == size;
}
