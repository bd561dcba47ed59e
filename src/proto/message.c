// protobuf-c on an arena, behind the checks that it lacks.
#include "proto/message.h"

WireType field_wire_type(const ProtobufCFieldDescriptor *field) {
    switch (field->type) {
    case PROTOBUF_C_TYPE_SFIXED32:
    case PROTOBUF_C_TYPE_FIXED32:
    case PROTOBUF_C_TYPE_FLOAT:
        return WIRE_FIXED32;
    case PROTOBUF_C_TYPE_SFIXED64:
    case PROTOBUF_C_TYPE_FIXED64:
    case PROTOBUF_C_TYPE_DOUBLE:
        return WIRE_FIXED64;
    case PROTOBUF_C_TYPE_STRING:
    case PROTOBUF_C_TYPE_BYTES:
    case PROTOBUF_C_TYPE_MESSAGE:
        return WIRE_BYTES;
    default:
        return WIRE_VARINT;
    }
}

// protobuf-c recurses without limit, and takes quadratic time to merge a message that is repeated.
static bool is_safe(const ProtobufCMessageDescriptor *descriptor, String bytes, int depth) {
    if (depth > MAX_MESSAGE_DEPTH) {
        return false;
    }
    uint64_t seen = 0;
    Wire wire = wire_from(bytes);
    for (WireField field; wire_next(&wire, &field);) {
        const ProtobufCFieldDescriptor *known =
            protobuf_c_message_descriptor_get_field(descriptor, field.number);
        if (!known || known->type != PROTOBUF_C_TYPE_MESSAGE) {
            continue;
        }
        uint64_t bit = (uint64_t)1 << ((known - descriptor->fields) % 64);
        if ((seen & bit) || !is_safe(known->descriptor, field.bytes, depth + 1)) {
            return false;
        }
        seen |= known->label == PROTOBUF_C_LABEL_REPEATED ? 0 : bit;
    }
    return !wire.damaged;
}

static void *allocate(void *arena, size_t size) {
    return arena_alloc(arena, size, 1);
}

static void keep(void *arena, void *pointer) {
    (void)arena;
    (void)pointer;
}

Status message_decode(Arena *arena, const ProtobufCMessageDescriptor *descriptor, String bytes,
                      void *message) {
    ProtobufCAllocator allocator = {allocate, keep, arena};
    ProtobufCMessage *decoded = NULL;
    if (is_safe(descriptor, bytes, 0)) {
        decoded =
            protobuf_c_message_unpack(descriptor, &allocator, bytes.size, wire_from(bytes).at);
    }
    REQUIRE(decoded, RN_INVALID_MODEL, "a %s is corrupt, or nested over %d deep",
            descriptor->short_name, MAX_MESSAGE_DEPTH);
    memcpy(message, &decoded, sizeof decoded);
    return OK;
}

String message_encode(Arena *arena, const ProtobufCMessage *message) {
    uint8_t *bytes = arena_buffer(arena, protobuf_c_message_get_packed_size(message));
    return (String){(const char *)bytes, protobuf_c_message_pack(message, bytes)};
}
