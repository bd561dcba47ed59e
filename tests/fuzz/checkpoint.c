// Reads every tensor of a checkpoint. The input is a block of the index, then the byte that tells
// its compression. The checksum and the rest of the index are added, or no input would get far.
#include "fuzz.h"

#include "base/crc32c.h"
#include "base/wire.h"
#include "formats/tensorflow/checkpoint.h"
#include "formats/tensorflow/sorted_table.h"

enum { FOOTER_HANDLE_BYTES = 40, MAX_TENSOR_BYTES = 1 << 20 };

static void end_block(Text *file, size_t start) {
    uint32_t crc = crc32c_mask(crc32c_extend(0, file->data + start, file->size - start));
    text_append(file, &crc, sizeof crc);
}

static String make_index(Arena *arena, String block) {
    Text file = {.arena = arena};
    text_append(&file, block.data, block.size);
    end_block(&file, 0);
    size_t start = file.size;
    text_append(&file, "\0", 2); // an entry with an empty key
    size_t handle = file.size;
    wire_put_varint(&file, 0);
    wire_put_varint(&file, block.size - 1);
    wire_close(&file, handle);
    text_append(&file, "\0\0\0\0", 5); // no restart points, and no compression
    size_t size = file.size - 1 - start;
    end_block(&file, start);
    size_t footer = file.size;
    text_append(&file, "\0", 2);
    wire_put_varint(&file, start);
    wire_put_varint(&file, size);
    while (file.size < footer + FOOTER_HANDLE_BYTES) {
        text_putc(&file, 0);
    }
    text_puts(&file, "\x57\xfb\x80\x8b\x24\x75\x47\xdb");
    return (String){file.data, file.size};
}

static Status read_tensor(Arena *arena, Checkpoint *checkpoint, String key, const char *slice) {
    Constant *constant;
    TRY(checkpoint_read(checkpoint, arena, key, string_from(slice), &constant));
    size_t bytes = constant_bytes(constant);
    return constant->data || bytes > MAX_TENSOR_BYTES
               ? OK
               : constant->load(constant, arena_create(arena), arena_buffer(arena, bytes));
}

Status fuzz_checkpoint(Arena *arena, String bytes) {
    static const char zeros[1 << 12];
    REQUIRE(bytes.size, RN_INVALID_MODEL, "the input is empty");
    String index = make_index(arena, bytes);
    Folder *folder = folder_create(arena, NULL);
    table_set(&folder->files, string_from(CHECKPOINT_INDEX),
              file_from_memory(arena, "index", index.data, index.size));
    table_set(&folder->files, string_from(CHECKPOINT_PREFIX ".data-00000-of-00001"),
              file_from_memory(arena, "data", zeros, sizeof zeros));
    Checkpoint *checkpoint;
    Table entries = {.arena = arena};
    TRY(checkpoint_open(arena, folder, &checkpoint));
    TRY(sorted_table_read(index, &entries));
    for (size_t i = 0; i < entries.entries.count; i++) {
        fuzz_accept(read_tensor(arena, checkpoint, entries.entries.at[i].key, ""));
        fuzz_accept(read_tensor(arena, checkpoint, entries.entries.at[i].key, "4 6 1,2:-"));
    }
    return OK;
}
