// A bounds-checked reader for the parts of FlexBuffers that op options use.
#include "formats/tflite/flexbuffer.h"

#include "base/bytes.h"

enum {
    FLEX_INT = 1,
    FLEX_UINT = 2,
    FLEX_FLOAT = 3,
    FLEX_STRING = 5,
    FLEX_MAP = 9,
    FLEX_VECTOR = 10,
    FLEX_BOOL = 26,
    MAX_OPTIONS = 256,
};

// The elements of a map or vector; a type byte for each follows them.
typedef struct FlexList {
    uint64_t position, count, width;
} FlexList;

static void require_valid(bool condition) {
    if (!condition) {
        status_unwind(fail(RN_INVALID_MODEL, "its custom options are damaged"));
    }
}

static uint64_t read_unsigned(String buffer, uint64_t position, uint64_t width) {
    require_valid(width >= 1 && width <= 8 && position <= buffer.size &&
                  width <= buffer.size - position);
    return little_endian(buffer.data + position, width);
}

// Offsets point backwards.
static uint64_t follow(String buffer, uint64_t position, uint64_t width) {
    return position - read_unsigned(buffer, position, width);
}

static FlexList root_list(String buffer, uint64_t type) {
    uint64_t root_width = read_unsigned(buffer, buffer.size - 1, 1);
    uint64_t packed = read_unsigned(buffer, buffer.size - 2, 1);
    require_valid(packed >> 2 == type);
    FlexList list = {.position = follow(buffer, buffer.size - 2 - root_width, root_width),
                     .width = 1U << (packed & 3)};
    list.count = read_unsigned(buffer, list.position - list.width, list.width);
    require_valid(list.count <= MAX_OPTIONS);
    return list;
}

static uint64_t packed_type(String buffer, FlexList list, size_t index) {
    return read_unsigned(buffer, list.position + list.count * list.width + index, 1);
}

static const Attr *scalar_attr(Arena *arena, uint64_t type, uint64_t bits, uint64_t width) {
    uint64_t sign = UINT64_C(1) << (8 * width - 1);
    uint32_t narrow = (uint32_t)bits;
    switch (type) {
    case FLEX_INT:
        return attr_int(arena, (int64_t)((bits ^ sign) - sign));
    case FLEX_UINT:
        return attr_int(arena, (int64_t)bits);
    case FLEX_BOOL:
        return attr_bool(bits != 0);
    case FLEX_FLOAT: {
        float single;
        double real;
        memcpy(&single, &narrow, sizeof single);
        memcpy(&real, &bits, sizeof real);
        return attr_float(arena, width == 8 ? real : single);
    }
    default:
        return NULL;
    }
}

AttrList flex_map_attrs(Arena *arena, String buffer) {
    FlexList map = root_list(buffer, FLEX_MAP);
    uint64_t keys = follow(buffer, map.position - 3 * map.width, map.width);
    uint64_t key_width = read_unsigned(buffer, map.position - 2 * map.width, map.width);
    NamedAttr *attrs = NEW_ARRAY(arena, NamedAttr, map.count);
    size_t count = 0;
    for (size_t i = 0; i < map.count; i++) {
        uint64_t key = follow(buffer, keys + i * key_width, key_width);
        require_valid(key < buffer.size);
        uint64_t bits = read_unsigned(buffer, map.position + i * map.width, map.width);
        const Attr *value = scalar_attr(arena, packed_type(buffer, map, i) >> 2, bits, map.width);
        if (value) {
            size_t length = strnlen(buffer.data + key, buffer.size - key);
            attrs[count++] = (NamedAttr){arena_copy(arena, buffer.data + key, length), value};
        }
    }
    return (AttrList){attrs, count};
}

String flex_vector_string(String buffer, size_t index) {
    FlexList vector = root_list(buffer, FLEX_VECTOR);
    require_valid(index < vector.count);
    uint64_t packed = packed_type(buffer, vector, index);
    require_valid(packed >> 2 == FLEX_STRING);
    uint64_t width = 1U << (packed & 3);
    uint64_t start = follow(buffer, vector.position + index * vector.width, vector.width);
    uint64_t size = read_unsigned(buffer, start - width, width);
    require_valid(size <= buffer.size - start);
    return (String){buffer.data + start, (size_t)size};
}
