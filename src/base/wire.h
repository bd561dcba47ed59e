// The wire format of protocol buffers: a walker that copies nothing, and a writer.
#pragma once

#include "base/text.h"

typedef enum WireType { WIRE_VARINT, WIRE_FIXED64, WIRE_BYTES, WIRE_FIXED32 = 5 } WireType;

typedef struct WireField {
    uint32_t number;
    WireType type;
    uint64_t value; // a varint, the bits of a fixed field, or the length of `bytes`
    String bytes;   // empty unless the type is WIRE_BYTES
} WireField;

typedef struct Wire {
    const uint8_t *at, *end;
    bool damaged;
} Wire;

static inline Wire wire_from(String bytes) {
    const uint8_t *at = (const uint8_t *)(bytes.data ? bytes.data : "");
    return (Wire){at, at + bytes.size, false};
}

// These return false at the end, and on bytes that are cut off or invalid, which set `damaged`.
bool wire_next(Wire *wire, WireField *field);
// Reads a field without the contents of `bytes`, which need not be there.
bool wire_header(Wire *wire, WireField *field);
// One bare varint, as in a packed field.
bool wire_varint(Wire *wire, uint64_t *value);
// One bare little-endian number of up to 8 bytes. False where there are too few.
bool wire_fixed(Wire *wire, int bytes, uint64_t *value);

// The contents of the first field of bytes with this number; `data` is NULL where there is none.
String wire_find(String message, uint32_t number);

void wire_put_varint(Text *out, uint64_t value);
// A field of any type but WIRE_BYTES.
void wire_put_number(Text *out, uint32_t number, WireType type, uint64_t value);
void wire_put_bytes(Text *out, uint32_t number, String bytes);
// What is written between these two becomes one field of bytes.
size_t wire_open(Text *out, uint32_t number);
void wire_close(Text *out, size_t opened);
