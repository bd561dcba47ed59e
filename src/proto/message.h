// Protocol buffers that protobuf-c describes: decoding, encoding, and the text format.
// Faults are RN_INVALID_MODEL; a caller that reads a request changes the code.
#pragma once

#include "base/wire.h"

#include <protobuf-c/protobuf-c.h>

// Messages nest no deeper.
enum { MAX_MESSAGE_DEPTH = 64 };

// Decodes into the arena, with copies of all strings. `message` points to a message pointer.
MUST_CHECK Status message_decode(Arena *arena, const ProtobufCMessageDescriptor *descriptor,
                                 String bytes, void *message);
String message_encode(Arena *arena, const ProtobufCMessage *message);

// From the text format to the wire format. Fields that the descriptor lacks are left out, since
// our descriptors list only what we use.
MUST_CHECK Status message_from_text(Arena *arena, const ProtobufCMessageDescriptor *descriptor,
                                    String text, String *bytes);
// The same for files that people write, where such a field is a fault.
MUST_CHECK Status message_from_exact_text(Arena *arena,
                                          const ProtobufCMessageDescriptor *descriptor, String text,
                                          String *bytes);
// The other way.
MUST_CHECK Status message_to_text(Text *out, const ProtobufCMessageDescriptor *descriptor,
                                  String bytes);

// How one value of the field is stored when it is not packed.
WireType field_wire_type(const ProtobufCFieldDescriptor *field);

static inline String string_of_bytes(ProtobufCBinaryData bytes) {
    return (String){bytes.len ? (const char *)bytes.data : "", bytes.len};
}
