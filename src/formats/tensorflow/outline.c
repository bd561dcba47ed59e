// Copies a message from a file through a window, stepping over the contents of large tensors.
#include "formats/tensorflow/outline.h"

#include "base/checked.h"
#include "proto/tensor.pb-c.h"

enum {
    WINDOW_BYTES = 1 << 15,
    // A file up to this size may be all graph; a larger one is mostly constants.
    ALL_GRAPH_BYTES = 3 << 19,
    BYTES_PER_GRAPH_BYTE = 6, // that a load takes
    LARGE_BYTES = 1 << 13,    // smaller fields are copied whole
    MAX_HEADER_BYTES = 20,
    TENSOR_CONTENT = 4,
    CONTENT_OFFSET = 1000,
    CONTENT_SIZE = 1001,
};

typedef struct Outline {
    const File *file;
    char *window;
    uint64_t start, end; // of the window, in the file
    Text out;
} Outline;

// Up to `size` bytes from `offset`, which is inside the file.
static Status view(Outline *o, uint64_t offset, uint64_t size, String *bytes) {
    size = int_min(int_min((int64_t)size, WINDOW_BYTES), (int64_t)(o->file->size - offset));
    if (offset < o->start || offset + size > o->end) {
        o->start = offset;
        o->end = int_min((int64_t)offset + WINDOW_BYTES, (int64_t)o->file->size);
        TRY(file_read(o->file, o->start, o->end - o->start, o->window));
    }
    *bytes = (String){o->window + (offset - o->start), size};
    return OK;
}

static Status copy_range(Outline *o, uint64_t offset, uint64_t end) {
    for (String bytes; offset < end; offset += bytes.size) {
        TRY(view(o, offset, end - offset, &bytes));
        text_append(&o->out, bytes.data, bytes.size);
    }
    return OK;
}

static Status copy_message(Outline *o, const ProtobufCMessageDescriptor *descriptor,
                           uint64_t offset, uint64_t end, int depth);

// A message only shrinks, so its new length fits, padded, where the old one would stand.
static Status copy_inner_message(Outline *o, const ProtobufCFieldDescriptor *field, uint64_t offset,
                                 uint64_t end, int depth) {
    size_t length_at = wire_open(&o->out, field->id);
    wire_put_varint(&o->out, end - offset);
    size_t start = o->out.size;
    TRY(copy_message(o, field->descriptor, offset, end, depth + 1));
    for (size_t at = length_at, size = o->out.size - start; at < start; at++, size >>= 7) {
        o->out.data[at] = (char)((size & 0x7f) | (at + 1 < start ? 0x80 : 0));
    }
    return OK;
}

static Status copy_message(Outline *o, const ProtobufCMessageDescriptor *descriptor,
                           uint64_t offset, uint64_t end, int depth) {
    REQUIRE(depth <= MAX_MESSAGE_DEPTH, RN_INVALID_MODEL, "messages are nested over %d deep",
            MAX_MESSAGE_DEPTH);
    while (offset < end) {
        String header;
        TRY(view(o, offset, int_min(MAX_HEADER_BYTES, (int64_t)(end - offset)), &header));
        Wire wire = wire_from(header);
        WireField field;
        REQUIRE(wire_header(&wire, &field), RN_INVALID_MODEL,
                "the file is corrupt, or is not a %s (byte %llu)", descriptor->short_name,
                (unsigned long long)offset);
        uint64_t contents = offset + ((const char *)wire.at - header.data);
        uint64_t size = field.type == WIRE_BYTES ? field.value : 0;
        REQUIRE(size <= end - contents, RN_INVALID_MODEL,
                "the file is cut off or corrupt (byte %llu)", (unsigned long long)offset);
        const ProtobufCFieldDescriptor *known =
            size < LARGE_BYTES ? NULL
                               : protobuf_c_message_descriptor_get_field(descriptor, field.number);
        if (known && known->type == PROTOBUF_C_TYPE_MESSAGE) {
            TRY(copy_inner_message(o, known, contents, contents + size, depth));
        } else if (known && descriptor == &tf__tensor_proto__descriptor &&
                   field.number == TENSOR_CONTENT) {
            wire_put_number(&o->out, CONTENT_OFFSET, WIRE_VARINT, contents);
            wire_put_number(&o->out, CONTENT_SIZE, WIRE_VARINT, size);
        } else if (known || size < LARGE_BYTES) {
            TRY(copy_range(o, offset, contents + size));
        }
        offset = contents + size;
    }
    return OK;
}

Status outline_read(Arena *arena, const File *file, const ProtobufCMessageDescriptor *descriptor,
                    String *bytes) {
    arena_expect(arena, BYTES_PER_GRAPH_BYTE * int_min((int64_t)file->size, ALL_GRAPH_BYTES));
    Outline o = {file, arena_buffer(arena, WINDOW_BYTES), .out = {.arena = arena}};
    o.out.capacity = file->size <= ALL_GRAPH_BYTES ? file->size + 1 : WINDOW_BYTES;
    o.out.data = arena_buffer(arena, o.out.capacity);
    TRY(copy_message(&o, descriptor, 0, file->size, 0));
    *bytes = (String){text_string(&o.out), o.out.size};
    return OK;
}
