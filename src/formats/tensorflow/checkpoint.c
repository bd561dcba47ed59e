// Reading tensors, whole or in slices, from the shards of a checkpoint.
#include "formats/tensorflow/checkpoint.h"

#include "base/checked.h"
#include "base/crc32c.h"
#include "base/page_cache.h"
#include "formats/tensorflow/model.pb-c.h"
#include "formats/tensorflow/sorted_table.h"
#include "proto/tensor.h"

#include <stdlib.h>

// Each piece is summed while it is still in the cache.
enum { PIECE_BYTES = 192 << 10 };

struct Checkpoint {
    Arena *arena;
    Folder *folder;
    int shard_count;
    Table entries;
    Table shards; // of PageCache, by number
};

typedef struct Stored {
    const File *file;
    PageCache *pages;
    const char *key;
    const Tf__BundleEntryProto *entry;
} Stored;

// A block of a tensor.
typedef struct Box {
    Shape shape;
    int64_t start[MAX_RANK];
} Box;

typedef struct Part {
    Box box;
    const Constant *constant;
} Part;

typedef struct Assembly {
    Box box;
    ARRAY(Part) parts;
} Assembly;

Status checkpoint_open(Arena *arena, Folder *folder, Checkpoint **opened) {
    Checkpoint *checkpoint = *opened = NEW(arena, Checkpoint);
    *checkpoint = (Checkpoint){arena, folder, 0, {.arena = arena}, {.arena = arena}};
    const char *path = CHECKPOINT_INDEX;
    const File *file;
    String bytes;
    TRY(folder_open(folder, path, &file));
    TRY(file_read_all(arena, file, &bytes));
    TRY(sorted_table_read(bytes, &checkpoint->entries), "%s", path);
    const String *encoded = table_get(&checkpoint->entries, string_from(""));
    REQUIRE(encoded, RN_INVALID_MODEL, "%s: the index has no header", path);
    Tf__BundleHeaderProto *header;
    TRY(message_decode(arena, &tf__bundle_header_proto__descriptor, *encoded, &header), "%s", path);
    REQUIRE(!header->endianness, RN_UNSUPPORTED, "%s: big-endian checkpoints are not supported",
            path);
    checkpoint->shard_count = header->num_shards;
    return OK;
}

bool checkpoint_has(const Checkpoint *checkpoint, String key) {
    return key.size && table_get(&checkpoint->entries, key);
}

static Status open_shard(Checkpoint *checkpoint, int shard, Stored *stored) {
    stored->pages = table_get(&checkpoint->shards, KEY_OF(shard));
    if (!stored->pages) {
        const char *name = arena_printf(checkpoint->arena, CHECKPOINT_PREFIX ".data-%05d-of-%05d",
                                        shard, checkpoint->shard_count);
        stored->pages = NEW(checkpoint->arena, PageCache);
        stored->pages->arena = checkpoint->arena;
        TRY(folder_open(checkpoint->folder, name, &stored->pages->file));
        table_set(&checkpoint->shards, KEY_OF(shard), stored->pages);
    }
    stored->file = stored->pages->file;
    return OK;
}

static Status check_sum(const Stored *stored, uint32_t crc) {
    REQUIRE(crc32c_mask(crc) == stored->entry->crc32c, RN_INVALID_MODEL,
            "%s is corrupt: the checksum of \"%s\" is wrong", stored->file->path, stored->key);
    return OK;
}

static Status load_stored(const Constant *constant, Arena *scratch, void *out) {
    (void)scratch;
    const Stored *stored = constant->recipe;
    uint8_t *bytes = out;
    uint32_t crc = 0;
    for (int64_t at = 0; at < stored->entry->size; at += PIECE_BYTES) {
        size_t size = int_min(PIECE_BYTES, stored->entry->size - at);
        page_cache_read(stored->pages, stored->entry->offset + at, size, bytes + at);
        crc = crc32c_extend(crc, bytes + at, size);
    }
    for (int64_t i = 0; constant->type->dtype == DT_BOOL && i < stored->entry->size; i++) {
        bytes[i] = bytes[i] != 0;
    }
    return check_sum(stored, crc);
}

// Stored as a varint length for each, a checksum of the lengths, then the bytes of all.
static Status read_strings(const Stored *stored, Arena *arena, const Type *type,
                           Constant **constant) {
    int64_t count = shape_count(&type->shape);
    size_t size = stored->entry->size;
    REQUIRE(count <= stored->entry->size, RN_INVALID_MODEL, "its strings are cut off");
    char *bytes = arena_buffer(arena, size);
    TRY(file_read(stored->file, stored->entry->offset, size, bytes));
    String *strings = NEW_ARRAY(arena, String, count);
    Wire wire = wire_from((String){bytes, size});
    uint32_t *lengths = NEW_ARRAY(arena, uint32_t, count);
    uint64_t total = 4;
    for (int64_t i = 0; i < count; i++) {
        uint64_t length;
        REQUIRE(wire_varint(&wire, &length) && length <= UINT32_MAX, RN_INVALID_MODEL,
                "its strings are corrupt");
        lengths[i] = (uint32_t)length;
        total += length;
    }
    REQUIRE(total == (uint64_t)(wire.end - wire.at), RN_INVALID_MODEL, "its strings are corrupt");
    TRY(check_sum(stored, crc32c_extend(crc32c_extend(0, lengths, 4 * count), wire.at, total)));
    const char *next = (const char *)wire.at + 4;
    for (int64_t i = 0; i < count; next += lengths[i++]) {
        strings[i] = (String){next, lengths[i]};
    }
    *constant = constant_adopt(arena, type, strings);
    return OK;
}

static Status find_entry(Checkpoint *checkpoint, String key, const Tf__BundleEntryProto **entry) {
    REQUIRE(checkpoint_has(checkpoint, key), RN_INVALID_MODEL,
            "it is missing from " CHECKPOINT_INDEX);
    const String *bytes = table_get(&checkpoint->entries, key);
    TRY(message_decode(checkpoint->arena, &tf__bundle_entry_proto__descriptor, *bytes, entry));
    DType dtype = dtype_from_proto((*entry)->dtype);
    REQUIRE(dtype_is_plain(dtype) || dtype == DT_STRING, RN_UNSUPPORTED,
            "its type is not supported");
    return OK;
}

static Status read_whole(Checkpoint *checkpoint, Arena *arena, const char *key,
                         const Tf__BundleEntryProto *entry, Constant **constant) {
    Type type = type_from_proto(entry->dtype, shape_from_proto(entry->shape));
    TRY(shape_check(&type.shape));
    Stored *stored = NEW(checkpoint->arena, Stored);
    *stored = (Stored){.key = key, .entry = entry};
    TRY(open_shard(checkpoint, entry->shard_id, stored));
    REQUIRE(entry->offset >= 0 && entry->size >= 0 &&
                (uint64_t)entry->offset + entry->size <= stored->file->size,
            RN_INVALID_MODEL, "%s is cut off", stored->file->path);
    if (type.dtype == DT_STRING) {
        return read_strings(stored, arena, type_copy(arena, &type), constant);
    }
    *constant = constant_deferred(arena, type_copy(arena, &type), load_stored, stored);
    REQUIRE(constant_bytes(*constant) == (uint64_t)entry->size, RN_INVALID_MODEL,
            "%s cannot take %lld bytes", describe_type(&type).text, (long long)entry->size);
    return OK;
}

// ---- Slices ----

// A negative length stands for the whole axis.
static Status box_push(Box *box, const Shape *whole, int64_t start, int64_t length) {
    int axis = box->shape.rank;
    REQUIRE(axis < whole->rank, RN_INVALID_MODEL, "a slice has too many axes");
    length = length < 0 ? whole->dims[axis] : length;
    REQUIRE(start >= 0 && whole->dims[axis] >= 0 && start <= whole->dims[axis] - length,
            RN_INVALID_MODEL, "a slice is out of range");
    box->start[axis] = start;
    shape_push(&box->shape, length);
    return OK;
}

static Status parse_box(const char *text, const Shape *whole, Box *box) {
    const char *extents = strrchr(text, ' ');
    for (int axis = 0; !extents && axis < whole->rank; axis++) {
        TRY(box_push(box, whole, 0, -1));
    }
    for (; extents; extents = strchr(extents + 1, ':')) {
        char *end;
        int64_t start = strtoll(extents + 1, &end, 10);
        TRY(box_push(box, whole, start, *end == ',' ? strtoll(end + 1, NULL, 10) : -1));
    }
    REQUIRE(box->shape.rank == whole->rank, RN_INVALID_MODEL, "a slice has too few axes");
    return shape_check(&box->shape);
}

// Big-endian, behind as many one bits as there are bytes; a negative number has all bits turned.
static void put_ordered(Text *key, int64_t value) {
    uint64_t magnitude = value < 0 ? ~(uint64_t)value : (uint64_t)value;
    int bytes = 1;
    while (bytes < 8 && magnitude >> (7 * bytes - 1)) {
        bytes++;
    }
    uint64_t bits = (uint64_t)value ^ (((uint64_t)1 << bytes) - 1) << (7 * bytes);
    while (bytes-- > 0) {
        text_putc(key, (char)(bits >> (8 * bytes)));
    }
}

// The key of a slice's own entry, in an encoding that keeps the order of its parts.
static String slice_key(Arena *arena, const char *name, const Tf__TensorSliceProto *slice) {
    Text key = {.arena = arena};
    text_putc(&key, 0);
    for (; *name; name++) {
        text_append(&key, (char[]){*name, 0}, (uint8_t)*name == 0xff ? 2 : 1);
    }
    text_append(&key, (char[]){0, 1, slice->n_extent != 0, (char)slice->n_extent},
                slice->n_extent ? 4 : 3);
    for (size_t i = 0; i < slice->n_extent; i++) {
        put_ordered(&key, slice->extent[i]->start);
        put_ordered(&key, slice->extent[i]->has_length_case ? slice->extent[i]->length : -1);
    }
    return (String){key.data, key.size};
}

static Box intersect(const Box *a, const Box *b) {
    Box both = *a;
    for (int i = 0; i < a->shape.rank; i++) {
        int64_t end = int_min(a->start[i] + a->shape.dims[i], b->start[i] + b->shape.dims[i]);
        both.start[i] = int_max(a->start[i], b->start[i]);
        both.shape.dims[i] = int_max(end - both.start[i], 0);
    }
    return both;
}

// Where an element of `inner`, counted in row-major order, lies in `outer`.
static int64_t locate(const Box *inner, int64_t element, const Box *outer) {
    int64_t place = 0;
    int64_t stride = 1;
    for (int i = inner->shape.rank - 1; i >= 0; i--) {
        place += (inner->start[i] - outer->start[i] + element % inner->shape.dims[i]) * stride;
        element /= inner->shape.dims[i];
        stride *= outer->shape.dims[i];
    }
    return place;
}

static Status load_assembly(const Constant *constant, Arena *scratch, void *out) {
    const Assembly *assembly = constant->recipe;
    size_t size = dtype_size(constant->type->dtype);
    memset(out, 0, constant_bytes(constant));
    for (size_t i = 0; i < assembly->parts.count; i++) {
        const Part *part = &assembly->parts.at[i];
        const char *data = constant_borrow(part->constant, scratch);
        Box both = intersect(&part->box, &assembly->box);
        int64_t row = both.shape.rank ? both.shape.dims[both.shape.rank - 1] : 1;
        for (int64_t at = 0, count = shape_count(&both.shape); at < count; at += row) {
            memcpy((char *)out + locate(&both, at, &assembly->box) * size,
                   data + locate(&both, at, &part->box) * size, row * size);
        }
        arena_reset(scratch);
    }
    return OK;
}

// A NULL slice is the entry's own data.
static Status add_part(Checkpoint *checkpoint, Arena *arena, const char *key,
                       const Tf__BundleEntryProto *entry, const Tf__TensorSliceProto *slice,
                       Assembly *assembly) {
    Shape whole = shape_from_proto(entry->shape);
    Part part = {{.shape = slice ? SCALAR_SHAPE : whole}};
    for (size_t i = 0; slice && i < slice->n_extent; i++) {
        const Tf__Extent *extent = slice->extent[i];
        TRY(box_push(&part.box, &whole, extent->start,
                     extent->has_length_case ? extent->length : -1));
    }
    REQUIRE(part.box.shape.rank == whole.rank, RN_INVALID_MODEL, "a slice has too few axes");
    Box both = intersect(&part.box, &assembly->box);
    if (shape_count(&both.shape) == 0) {
        return OK;
    }
    const Tf__BundleEntryProto *own = entry;
    if (slice) {
        TRY(find_entry(checkpoint, slice_key(checkpoint->arena, key, slice), &own));
    }
    Constant *constant;
    TRY(read_whole(checkpoint, arena, key, own, &constant));
    REQUIRE(own->dtype == entry->dtype && shape_equal(&constant->type->shape, &part.box.shape),
            RN_INVALID_MODEL, "a slice is stored with the wrong type or shape");
    part.constant = constant;
    ARRAY_PUSH(checkpoint->arena, assembly->parts, part);
    return OK;
}

Status checkpoint_read(Checkpoint *checkpoint, Arena *arena, String key, String slice,
                       Constant **constant) {
    const Tf__BundleEntryProto *entry;
    TRY(find_entry(checkpoint, key, &entry));
    const char *name = arena_copy(checkpoint->arena, key.data, key.size);
    if (!slice.size && !entry->n_slices) {
        return read_whole(checkpoint, arena, name, entry, constant);
    }
    Shape whole = shape_from_proto(entry->shape);
    Assembly *assembly = NEW(checkpoint->arena, Assembly);
    TRY(parse_box(arena_copy(checkpoint->arena, slice.data, slice.size), &whole, &assembly->box));
    for (size_t i = 0; i == 0 || i < entry->n_slices; i++) {
        TRY(add_part(checkpoint, arena, name, entry, entry->n_slices ? entry->slices[i] : NULL,
                     assembly));
    }
    int64_t covered = 0;
    for (size_t i = 0; i < assembly->parts.count; i++) {
        Box both = intersect(&assembly->parts.at[i].box, &assembly->box);
        covered += shape_count(&both.shape);
    }
    REQUIRE(covered == shape_count(&assembly->box.shape), RN_INVALID_MODEL,
            "the stored slices do not cover it");
    const Part *first = assembly->parts.at;
    if (assembly->parts.count == 1 && shape_equal(&first->box.shape, &assembly->box.shape)) {
        *constant = (Constant *)first->constant;
        return OK;
    }
    Type type = type_from_proto(entry->dtype, assembly->box.shape);
    *constant = constant_deferred(arena, type_copy(arena, &type), load_assembly, assembly);
    if (type.dtype == DT_STRING) {
        constant_data(*constant);
    }
    return OK;
}
