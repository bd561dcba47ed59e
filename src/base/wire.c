// Reading and writing the wire format of protocol buffers.
#include "base/wire.h"

#include "base/bytes.h"

enum { MAX_VARINT_BYTES = 10 };

static bool damage(Wire *wire) {
    wire->damaged = true;
    wire->at = wire->end;
    return false;
}

bool wire_varint(Wire *wire, uint64_t *value) {
    if (wire->at == wire->end) {
        return false;
    }
    *value = 0;
    for (int i = 0; i < MAX_VARINT_BYTES && wire->at < wire->end; i++) {
        uint8_t byte = *wire->at++;
        *value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            return true;
        }
    }
    return damage(wire);
}

bool wire_fixed(Wire *wire, int bytes, uint64_t *value) {
    if (wire->end - wire->at < bytes) {
        return false;
    }
    *value = little_endian(wire->at, (size_t)bytes);
    wire->at += bytes;
    return true;
}

bool wire_header(Wire *wire, WireField *field) {
    uint64_t tag;
    if (!wire_varint(wire, &tag)) {
        return false;
    }
    if (tag < 8 || tag > UINT32_MAX) {
        return damage(wire);
    }
    *field = (WireField){(uint32_t)(tag >> 3), (WireType)(tag & 7), 0, {"", 0}};
    switch (field->type) {
    case WIRE_VARINT:
    case WIRE_BYTES:
        return wire_varint(wire, &field->value) || damage(wire);
    case WIRE_FIXED32:
        return wire_fixed(wire, 4, &field->value) || damage(wire);
    case WIRE_FIXED64:
        return wire_fixed(wire, 8, &field->value) || damage(wire);
    }
    return damage(wire);
}

bool wire_next(Wire *wire, WireField *field) {
    const uint8_t *at = wire->at;
    // Most fields are short strings and messages, with a byte each for the tag and the length.
    if (wire->end - at >= 2 && (at[0] | at[1]) < 0x80 && (at[0] & 7) == WIRE_BYTES && at[0] >= 8) {
        *field = (WireField){at[0] >> 3, WIRE_BYTES, at[1]};
        wire->at += 2;
    } else if (!wire_header(wire, field)) {
        return false;
    }
    if (field->type == WIRE_BYTES) {
        if (field->value > (uint64_t)(wire->end - wire->at)) {
            return damage(wire);
        }
        field->bytes = (String){(const char *)wire->at, field->value};
        wire->at += field->value;
    }
    return true;
}

String wire_find(String message, uint32_t number) {
    Wire wire = wire_from(message);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == number && field.type == WIRE_BYTES) {
            return field.bytes;
        }
    }
    return (String){0};
}

static size_t encode_varint(uint64_t value, uint8_t bytes[MAX_VARINT_BYTES]) {
    size_t count = 0;
    for (; value >= 0x80; value >>= 7) {
        bytes[count++] = (uint8_t)(value | 0x80);
    }
    bytes[count++] = (uint8_t)value;
    return count;
}

void wire_put_varint(Text *out, uint64_t value) {
    uint8_t bytes[MAX_VARINT_BYTES];
    text_append(out, bytes, encode_varint(value, bytes));
}

void wire_put_number(Text *out, uint32_t number, WireType type, uint64_t value) {
    wire_put_varint(out, (uint64_t)number << 3 | type);
    if (type == WIRE_VARINT) {
        wire_put_varint(out, value);
        return;
    }
    for (int i = 0; i < (type == WIRE_FIXED32 ? 4 : 8); i++) {
        text_putc(out, (char)(value >> (8 * i)));
    }
}

size_t wire_open(Text *out, uint32_t number) {
    wire_put_varint(out, (uint64_t)number << 3 | WIRE_BYTES);
    return out->size;
}

void wire_close(Text *out, size_t opened) {
    uint8_t length[MAX_VARINT_BYTES];
    size_t size = out->size - opened;
    size_t count = encode_varint(size, length);
    text_append(out, length, count);
    memmove(out->data + opened + count, out->data + opened, size);
    memcpy(out->data + opened, length, count);
}

void wire_put_bytes(Text *out, uint32_t number, String bytes) {
    wire_open(out, number);
    wire_put_varint(out, bytes.size);
    text_append(out, bytes.data, bytes.size);
}
