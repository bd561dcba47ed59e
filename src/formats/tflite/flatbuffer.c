// The bounds-checked FlatBuffers reader.
#include "formats/tflite/flatbuffer.h"

#include "base/checked.h"

enum {
    // Fresh memory costs more than reading a page again, so few are kept.
    PAGE_BYTES = 4096,
    PAGE_SLOTS = 32,
    PAGE_COST = 64, // against the budget
    // Tables may share parts, so a small file can describe a huge tree. Reading stops after this
    // many bytes for each byte of the file, plus the allowance.
    READS_PER_BYTE = 32,
    READ_ALLOWANCE = 4 << 20,
};

struct FlatFile {
    Arena *arena;
    const File *file;
    uint8_t *pages[PAGE_SLOTS];
    uint64_t held[PAGE_SLOTS]; // the number of the page in each slot, plus one
    uint64_t budget;
};

static void require_valid(bool condition, const char *what, uint64_t position) {
    if (!condition) {
        status_unwind(fail(RN_INVALID_MODEL, "the file is damaged or cut short: %s at byte %llu",
                           what, (unsigned long long)position));
    }
}

static void require_range(const FlatFile *file, uint64_t position, uint64_t size) {
    require_valid(position <= file->file->size && size <= file->file->size - position,
                  "data lies outside the file", position);
}

static void spend(FlatFile *file, uint64_t amount) {
    if (amount > file->budget) {
        status_unwind(fail(RN_EXHAUSTED, "the file reuses its parts too many times"));
    }
    file->budget -= amount;
}

static const uint8_t *page_at(FlatFile *file, uint64_t index) {
    size_t slot = index % PAGE_SLOTS;
    if (file->held[slot] != index + 1) {
        uint64_t start = index * PAGE_BYTES;
        size_t size = (size_t)int_min(PAGE_BYTES, (int64_t)(file->file->size - start));
        spend(file, PAGE_COST);
        file->held[slot] = 0;
        file->pages[slot] =
            file->pages[slot] ? file->pages[slot] : arena_buffer(file->arena, PAGE_BYTES);
        status_unwind_if(file_read(file->file, start, size, file->pages[slot]));
        file->held[slot] = index + 1;
    }
    return file->pages[slot];
}

static void read_bytes(FlatFile *file, uint64_t position, size_t size, uint8_t *out) {
    require_range(file, position, size);
    spend(file, size);
    while (size > 0) {
        size_t offset = position % PAGE_BYTES;
        size_t part = size < PAGE_BYTES - offset ? size : PAGE_BYTES - offset;
        memcpy(out, page_at(file, position / PAGE_BYTES) + offset, part);
        out += part;
        position += part;
        size -= part;
    }
}

static uint64_t read_unsigned(FlatFile *file, uint64_t position, size_t size) {
    uint8_t b[8] = {0};
    if (position < file->file->size && file->file->size - position >= sizeof b &&
        position % PAGE_BYTES <= PAGE_BYTES - sizeof b) {
        spend(file, size);
        memcpy(b, page_at(file, position / PAGE_BYTES) + position % PAGE_BYTES, sizeof b);
    } else {
        read_bytes(file, position, size, b);
    }
    uint64_t low = b[0] | b[1] << 8 | b[2] << 16 | (uint64_t)b[3] << 24;
    uint64_t high = b[4] | b[5] << 8 | b[6] << 16 | (uint64_t)b[7] << 24;
    return (low | high << 32) & UINT64_MAX >> (64 - 8 * size);
}

static int64_t read_signed(FlatFile *file, uint64_t position, size_t size) {
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((read_unsigned(file, position, size) ^ sign) - sign);
}

static float read_float(FlatFile *file, uint64_t position) {
    uint32_t bits = (uint32_t)read_unsigned(file, position, 4);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static uint64_t follow(FlatFile *file, uint64_t position) {
    return position + read_unsigned(file, position, 4);
}

static FlatTable table_at(FlatFile *file, uint64_t position) {
    uint64_t vtable = position - (uint64_t)read_signed(file, position, 4);
    uint64_t bytes = read_unsigned(file, vtable, 2);
    require_valid(bytes >= 4 && bytes % 2 == 0, "a table is malformed", position);
    require_range(file, vtable, bytes);
    return (FlatTable){file, position, vtable, (int)(bytes - 4) / 2};
}

// 0 where the field is absent.
static uint64_t field_position(FlatTable table, int slot) {
    if (slot >= table.field_count) {
        return 0;
    }
    uint64_t offset = read_unsigned(table.file, table.vtable + 4 + 2 * (uint64_t)slot, 2);
    return offset ? table.position + offset : 0;
}

static uint64_t element_position(FlatVector vector, size_t index) {
    require_valid(index < vector.count, "an index is past the end of the list", vector.position);
    return vector.position + index * vector.element_size;
}

FlatFile *flat_open(Arena *arena, const File *file) {
    FlatFile *flat = NEW(arena, FlatFile);
    *flat = (FlatFile){arena, file, .budget = file->size * READS_PER_BYTE + READ_ALLOWANCE};
    return flat;
}

FlatTable flat_root(FlatFile *file, uint64_t start) {
    return table_at(file, follow(file, start));
}

FlatVector flat_range(FlatFile *file, uint64_t position, uint64_t size) {
    require_range(file, position, size);
    return (FlatVector){file, position, (size_t)size, 1};
}

int64_t flat_int(FlatTable table, int slot, size_t size, int64_t fallback) {
    uint64_t position = field_position(table, slot);
    return position ? read_signed(table.file, position, size) : fallback;
}

float flat_float(FlatTable table, int slot, float fallback) {
    uint64_t position = field_position(table, slot);
    return position ? read_float(table.file, position) : fallback;
}

FlatTable flat_table(FlatTable table, int slot) {
    uint64_t position = field_position(table, slot);
    return position ? table_at(table.file, follow(table.file, position)) : (FlatTable){0};
}

FlatVector flat_vector(FlatTable table, int slot, size_t element_size) {
    uint64_t position = field_position(table, slot);
    if (!position) {
        return (FlatVector){0};
    }
    position = follow(table.file, position);
    uint64_t count = read_unsigned(table.file, position, 4);
    require_range(table.file, position + 4, count * element_size);
    return (FlatVector){table.file, position + 4, (size_t)count, element_size};
}

String flat_string(FlatTable table, int slot) {
    return flat_bytes(flat_vector(table, slot, 1));
}

int64_t flat_int_at(FlatVector vector, size_t index) {
    return read_signed(vector.file, element_position(vector, index), vector.element_size);
}

float flat_float_at(FlatVector vector, size_t index) {
    return read_float(vector.file, element_position(vector, index));
}

FlatTable flat_table_at(FlatVector vector, size_t index) {
    return table_at(vector.file, follow(vector.file, element_position(vector, index)));
}

String flat_bytes(FlatVector vector) {
    if (vector.count == 0) {
        return (String){"", 0};
    }
    size_t size = vector.count * vector.element_size;
    uint8_t *bytes = arena_alloc(vector.file->arena, size + 1, 1);
    read_bytes(vector.file, vector.position, size, bytes);
    return (String){(const char *)bytes, size};
}
