// Reads every entry of a LevelDB table, and checks its checksums.
#include "formats/tensorflow/sorted_table.h"

#include "base/bytes.h"
#include "base/crc32c.h"
#include "base/wire.h"
#include "formats/tensorflow/snappy.h"

enum { FOOTER_BYTES = 48, MAX_KEY_BYTES = 4096, SNAPPY_BLOCK = 1 };
static const char magic[] = "\x57\xfb\x80\x8b\x24\x75\x47\xdb";

typedef struct Reader {
    String bytes;
    Table *entries;
    uint64_t read; // blocks do not overlap, so they add up to no more than the file
} Reader;

// The entries of the block that a handle names, without the restart points that follow them.
static Status open_block(Reader *r, Wire *handle, Wire *block) {
    uint64_t offset;
    uint64_t size;
    uint64_t room = r->bytes.size - FOOTER_BYTES;
    REQUIRE(wire_varint(handle, &offset) && wire_varint(handle, &size) && size >= 4 &&
                size <= room - r->read && offset <= room - size,
            RN_INVALID_MODEL, "the index is corrupt");
    r->read += size;
    const char *data = r->bytes.data + offset;
    REQUIRE(crc32c_mask(crc32c_extend(0, data, size + 1)) ==
                (uint32_t)little_endian(data + size + 1, 4),
            RN_INVALID_MODEL, "the index is corrupt: a checksum is wrong");
    String contents = {data, size};
    REQUIRE(data[size] == 0 ||
                (data[size] == SNAPPY_BLOCK &&
                 snappy_expand(r->entries->arena, contents, &contents) && contents.size >= 4),
            RN_INVALID_MODEL, "the index is corrupt");
    uint64_t restarts =
        4 * ((uint64_t)(uint32_t)little_endian(contents.data + contents.size - 4, 4) + 1);
    REQUIRE(restarts <= contents.size, RN_INVALID_MODEL, "the index is corrupt");
    *block = wire_from((String){contents.data, contents.size - restarts});
    return OK;
}

// The values of the index block are the handles of the others.
static Status read_block(Reader *r, Wire *handle, bool is_index) {
    Wire block;
    TRY(open_block(r, handle, &block));
    char key[MAX_KEY_BYTES];
    uint64_t key_size = 0;
    while (block.at < block.end) {
        uint64_t shared;
        uint64_t added;
        uint64_t size;
        REQUIRE(wire_varint(&block, &shared) && wire_varint(&block, &added) &&
                    wire_varint(&block, &size) && shared <= key_size &&
                    added <= MAX_KEY_BYTES - shared && size <= UINT32_MAX &&
                    added + size <= (uint64_t)(block.end - block.at),
                RN_INVALID_MODEL, "the index is corrupt");
        memcpy(key + shared, block.at, added);
        key_size = shared + added;
        String value = {(const char *)block.at + added, size};
        block.at += added + size;
        if (is_index) {
            Wire inner = wire_from(value);
            TRY(read_block(r, &inner, false));
        } else {
            table_set(r->entries, (String){key, key_size},
                      arena_copy(r->entries->arena, &value, sizeof value));
        }
    }
    return OK;
}

Status sorted_table_read(String bytes, Table *entries) {
    REQUIRE(bytes.size >= FOOTER_BYTES && memcmp(bytes.data + bytes.size - 8, magic, 8) == 0,
            RN_INVALID_MODEL, "the file is cut off, or is not the index of a checkpoint");
    Wire footer = wire_from((String){bytes.data + bytes.size - FOOTER_BYTES, FOOTER_BYTES});
    uint64_t unused; // the handle of a block of metadata
    REQUIRE(wire_varint(&footer, &unused) && wire_varint(&footer, &unused), RN_INVALID_MODEL,
            "the index is corrupt");
    return read_block(&(Reader){bytes, entries}, &footer, true);
}
