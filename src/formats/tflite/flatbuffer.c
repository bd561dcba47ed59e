// The bounds-checked FlatBuffers reader.
#include "formats/tflite/flatbuffer.h"

#include "base/checked.h"
#include "base/page_cache.h"

enum {
    PAGE_COST = 64, // against the budget
    // Tables may share parts, so a small file can describe a huge tree. Reading stops after this
    // many bytes for each byte of the file, plus the allowance.
    READS_PER_BYTE = 32,
    READ_ALLOWANCE = 4 << 20,
};

struct FlatFile {
    Arena *arena;
    const File *file;
    PageCache pages;
    uint64_t spent, budget;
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
    file->spent += amount;
    if (file->spent + PAGE_COST * file->pages.misses > file->budget) {
        status_unwind(fail(RN_EXHAUSTED, "the file reuses its parts too many times"));
    }
}

static void read_bytes(FlatFile *file, uint64_t position, size_t size, void *out) {
    require_range(file, position, size);
    spend(file, size);
    page_cache_read(&file->pages, position, size, out);
}

// Files are little-endian, and so is every machine that reads their constants.
static uint64_t read_unsigned(FlatFile *file, uint64_t position, size_t size) {
    uint64_t word = 0;
    if (position < file->file->size && file->file->size - position >= sizeof word &&
        position % CACHED_PAGE_BYTES <= CACHED_PAGE_BYTES - sizeof word) {
        spend(file, size);
        const uint8_t *page = page_cache_page(&file->pages, position / CACHED_PAGE_BYTES);
        memcpy(&word, page + position % CACHED_PAGE_BYTES, sizeof word);
    } else {
        read_bytes(file, position, size, &word);
    }
    return word & UINT64_MAX >> (64 - 8 * size);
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
    *flat = (FlatFile){
        arena, file, {arena, file}, .budget = file->size * READS_PER_BYTE + READ_ALLOWANCE};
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

void flat_read(FlatVector vector, void *out) {
    if (vector.count) {
        read_bytes(vector.file, vector.position, vector.count * vector.element_size, out);
    }
}

void flat_read_weights(FlatVector vector, void *out) {
    if (vector.count) {
        page_cache_read(&vector.file->pages, vector.position, vector.count * vector.element_size,
                        out);
    }
}

String flat_bytes(FlatVector vector) {
    if (vector.count == 0) {
        return (String){"", 0};
    }
    size_t size = vector.count * vector.element_size;
    uint8_t *bytes = arena_alloc(vector.file->arena, size + 1, 1);
    flat_read(vector, bytes);
    return (String){(const char *)bytes, size};
}
