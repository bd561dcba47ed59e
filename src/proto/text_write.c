// Writes the wire format of protocol buffers as their text format.
#include "proto/message.h"

#include <inttypes.h>

static void put_quoted(Text *out, String bytes) {
    text_putc(out, '"');
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i];
        if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
            text_putc(out, (char)byte);
        } else {
            char escape[] = {'\\', '0' + (byte >> 6), '0' + (byte >> 3 & 7), '0' + (byte & 7)};
            text_append(out, escape, sizeof escape);
        }
    }
    text_putc(out, '"');
}

static void put_number(Text *out, const ProtobufCFieldDescriptor *field, uint64_t bits) {
    const ProtobufCEnumValue *named =
        field->type == PROTOBUF_C_TYPE_ENUM
            ? protobuf_c_enum_descriptor_get_value(field->descriptor, (int)bits)
            : NULL;
    if (named) {
        text_puts(out, named->name);
    } else if (field->type == PROTOBUF_C_TYPE_BOOL) {
        text_puts(out, bits ? "true" : "false");
    } else if (field->type == PROTOBUF_C_TYPE_FLOAT) {
        float value;
        memcpy(&value, &(uint32_t){(uint32_t)bits}, sizeof value);
        text_printf(out, "%.9g", value);
    } else if (field->type == PROTOBUF_C_TYPE_DOUBLE) {
        double value;
        memcpy(&value, &bits, sizeof value);
        text_printf(out, "%.17g", value);
    } else if (field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_FIXED64) {
        text_printf(out, "%" PRIu64, bits);
    } else {
        text_printf(out, "%" PRId64, (int64_t)bits);
    }
}

static bool put_packed(Text *out, const ProtobufCFieldDescriptor *field, String bytes) {
    WireType type = field_wire_type(field);
    int width = type == WIRE_FIXED32 ? 4 : 8;
    Wire wire = wire_from(bytes);
    text_putc(out, '[');
    for (const char *separator = ""; wire.at < wire.end; separator = ", ") {
        uint64_t bits = 0;
        if (type == WIRE_VARINT ? !wire_varint(&wire, &bits) : !wire_fixed(&wire, width, &bits)) {
            return false;
        }
        text_puts(out, separator);
        put_number(out, field, bits);
    }
    text_putc(out, ']');
    return true;
}

static bool put_fields(Text *out, const ProtobufCMessageDescriptor *descriptor, String bytes,
                       int depth) {
    Wire wire = wire_from(bytes);
    bool sound = depth <= MAX_MESSAGE_DEPTH;
    for (WireField field; sound && wire_next(&wire, &field);) {
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(descriptor, field.number);
        if (!known) {
            continue;
        }
        bool nested = known->type == PROTOBUF_C_TYPE_MESSAGE;
        text_printf(out, "%*s%s%s", 2 * depth, "", known->name, nested ? " {\n" : ": ");
        if (nested) {
            sound = put_fields(out, known->descriptor, field.bytes, depth + 1);
            text_printf(out, "%*s}", 2 * depth, "");
        } else if (field_wire_type(known) == WIRE_BYTES) {
            put_quoted(out, field.bytes);
        } else if (field.type == WIRE_BYTES) {
            sound = put_packed(out, known, field.bytes);
        } else {
            put_number(out, known, field.value);
        }
        text_putc(out, '\n');
    }
    return sound && !wire.damaged;
}

Status message_to_text(Text *out, const ProtobufCMessageDescriptor *descriptor, String bytes) {
    REQUIRE(put_fields(out, descriptor, bytes, 0), RN_INVALID_MODEL, "a %s is corrupt",
            descriptor->short_name);
    return OK;
}
