// Copies a message from a file through a window, stepping over the contents of large tensors.
#include "formats/tensorflow/outline.h"

#include "base/checked.h"
#include "formats/tensorflow/tensor.pb-c.h"

enum {
    WINDOW_BYTES = 1 << 16,
    LARGE_BYTES = 1 << 13, // smaller fields are copied whole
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
            size_t opened = wire_open(&o->out, field.number);
            TRY(copy_message(o, known->descriptor, contents, contents + size, depth + 1));
            wire_close(&o->out, opened);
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
    Outline o = {file, arena_buffer(arena, WINDOW_BYTES), .out = {.arena = arena}};
    TRY(copy_message(&o, descriptor, 0, file->size, 0));
    *bytes = (String){text_string(&o.out), o.out.size};
    return OK;
}
