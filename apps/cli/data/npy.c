// The .npy format: a magic string, a Python dict that gives type and shape, then the elements.
#include "cli/data/npy.h"

#include "base/bytes.h"
#include "base/checked.h"
#include "base/page_cache.h"

#include <stdlib.h>
#include <unistr.h>

static const char MAGIC[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof MAGIC - 1, MAX_HEADER = 1 << 16, HEADER_ALIGNMENT = 64 };

static const char *const codes[DT_COUNT] = {
    [DT_BOOL] = "b1", [DT_I8] = "i1",  [DT_I16] = "i2", [DT_I32] = "i4",   [DT_I64] = "i8",
    [DT_U8] = "u1",   [DT_U16] = "u2", [DT_U32] = "u4", [DT_U64] = "u8",   [DT_F16] = "f2",
    [DT_F32] = "f4",  [DT_F64] = "f8", [DT_C64] = "c8", [DT_C128] = "c16",
};

// What follows a key of the header's dict; "" where the key is absent.
static const char *value_of(const char *header, const char *key) {
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static Status parse_type(const char *header, Npy *npy) {
    const char *code = value_of(header, "descr");
    npy->is_swapped = *code == '>';
    code += strspn(code, "<>|=");
    String spelled = {code, strcspn(code, "'\"")};
    REQUIRE(*code != 'O', RN_UNSUPPORTED,
            "it holds pickled Python objects; save strings with .astype(\"S\")");
    if (*code == 'S' || *code == 'U') {
        npy->dtype = DT_STRING;
        npy->is_unicode = *code == 'U';
        npy->item_size = (size_t)int_min(int_max(strtoll(code + 1, NULL, 10), 1), INT32_MAX) *
                         (npy->is_unicode ? 4 : 1);
    }
    for (int dtype = 0; dtype < DT_COUNT; dtype++) {
        if (codes[dtype] && string_is(spelled, codes[dtype])) {
            npy->dtype = (DType)dtype;
            npy->item_size = dtype_size(npy->dtype);
        }
    }
    REQUIRE(npy->dtype, RN_UNSUPPORTED, "its element type is not supported");
    return OK;
}

static Status parse_shape(const char *header, Shape *shape) {
    const char *at = value_of(header, "shape");
    REQUIRE(*at++ == '(', RN_INVALID_ARGUMENT, "its header has no shape");
    for (at += strspn(at, " "); *at != ')'; at += strspn(at, "L, ")) {
        char *end = NULL;
        int64_t size = strtoll(at, &end, 10);
        REQUIRE(end != at && size >= 0 && shape->rank < MAX_RANK, RN_INVALID_ARGUMENT,
                "its header has a bad shape");
        shape_push(shape, size);
        at = end;
    }
    return OK;
}

static Status parse_header(Arena *arena, const File *file, Npy *npy) {
    uint8_t start[MAGIC_SIZE + 6];
    REQUIRE(file->size >= sizeof start, RN_INVALID_ARGUMENT, "it is not a .npy file");
    TRY(file_read(file, 0, sizeof start, start));
    REQUIRE(memcmp(start, MAGIC, MAGIC_SIZE) == 0, RN_INVALID_ARGUMENT, "it is not a .npy file");
    size_t length_size = start[MAGIC_SIZE] == 1 ? 2 : 4;
    size_t length = little_endian(start + MAGIC_SIZE + 2, length_size);
    npy->offset = MAGIC_SIZE + 2 + length_size + length;
    REQUIRE(length <= MAX_HEADER && npy->offset <= file->size, RN_INVALID_ARGUMENT,
            "its header is damaged");
    char *header = arena_alloc(arena, length + 1, 1);
    TRY(file_read(file, npy->offset - length, length, header));
    TRY(parse_type(header, npy));
    TRY(parse_shape(header, &npy->shape));
    npy->is_fortran = *value_of(header, "fortran_order") == 'T' && npy->shape.rank > 1;
    uint64_t bytes = 0;
    REQUIRE(shape_count(&npy->shape) >= 0 &&
                CHECKED_MUL(shape_count(&npy->shape), npy->item_size, &bytes) &&
                bytes <= file->size - npy->offset,
            RN_INVALID_ARGUMENT, "it is cut short: it should hold %s",
            describe(npy->dtype, &npy->shape).text);
    return OK;
}

Status npy_open(Arena *arena, const File *file, Npy *npy) {
    *npy = (Npy){file};
    TRY(parse_header(arena, file, npy), "%s", file->path);
    return OK;
}

// In Fortran order, each element of a row starts a run of that element in all rows.
static void read_columns(Arena *arena, const Npy *npy, int64_t first, int64_t count, char *out) {
    const Shape *shape = &npy->shape;
    size_t size = npy->item_size;
    int64_t columns = shape_product(shape, 1, shape->rank);
    int64_t strides[MAX_RANK];
    shape_strides(shape, strides);
    PageCache pages = {arena, npy->file}; // a run may be a few bytes
    char *run = arena_buffer(arena, count * size);
    for (int64_t column = 0; count && column < columns; column++) {
        page_cache_read(&pages, npy->offset + (column * shape->dims[0] + first) * size,
                        count * size, run);
        int64_t place = 0;
        for (int64_t axis = 1, rest = column; axis < shape->rank; rest /= shape->dims[axis++]) {
            place += rest % shape->dims[axis] * strides[axis];
        }
        for (int64_t row = 0; row < count; row++) {
            memcpy(out + (row * columns + place) * size, run + row * size, size);
        }
    }
}

static void swap_bytes(char *data, size_t bytes, size_t word) {
    for (char *at = data; at < data + bytes; at += word) {
        for (size_t i = 0; i < word / 2; i++) {
            char byte = at[i];
            at[i] = at[word - 1 - i];
            at[word - 1 - i] = byte;
        }
    }
}

// NumPy pads strings with zeros.
static Status unpack_strings(Arena *arena, const Npy *npy, Tensor *tensor) {
    const char *item = tensor->data;
    *tensor = tensor_create(arena, DT_STRING, &tensor->shape);
    String *strings = tensor->data;
    for (int64_t i = 0; i < tensor_count(tensor); i++, item += npy->item_size) {
        strings[i] = (String){item, npy->item_size};
        if (npy->is_unicode) {
            strings[i].data =
                (char *)u32_to_u8((const uint32_t *)item, npy->item_size / 4,
                                  arena_alloc(arena, npy->item_size, 1), &strings[i].size);
            REQUIRE(strings[i].data, RN_INVALID_ARGUMENT, "%s: string %jd is not Unicode",
                    npy->file->path, (intmax_t)i);
        }
        while (strings[i].size && !strings[i].data[strings[i].size - 1]) {
            strings[i].size--;
        }
    }
    return OK;
}

Status npy_read_rows(Arena *arena, const Npy *npy, int64_t first, int64_t count, Tensor *tensor) {
    *tensor = (Tensor){npy->dtype, npy->shape};
    tensor->shape.dims[0] = npy->shape.rank ? count : 0;
    TRY(shape_check(&tensor->shape), "%s", npy->file->path);
    size_t bytes = tensor_count(tensor) * npy->item_size;
    uint64_t offset =
        npy->offset + first * shape_product(&npy->shape, 1, npy->shape.rank) * npy->item_size;
    char *data = tensor->data = arena_buffer(arena, bytes);
    if (npy->is_fortran) {
        read_columns(arena, npy, first, count, data);
    } else {
        TRY(file_read(npy->file, offset, bytes, data));
    }
    if (npy->is_swapped && (npy->dtype != DT_STRING || npy->is_unicode)) {
        swap_bytes(data, bytes,
                   npy->is_unicode ? 4 : npy->item_size / (dtype_is_complex(npy->dtype) ? 2 : 1));
    }
    for (size_t i = 0; npy->dtype == DT_BOOL && i < bytes; i++) {
        data[i] = data[i] != 0;
    }
    return npy->dtype == DT_STRING ? unpack_strings(arena, npy, tensor) : OK;
}

Status npy_read(Arena *arena, const File *file, Tensor *tensor) {
    Npy npy;
    TRY(npy_open(arena, file, &npy));
    return npy_read_rows(arena, &npy, 0, npy.shape.dims[0], tensor);
}

Status npy_load(Arena *arena, const char *path, Tensor *tensor) {
    const File *file = NULL;
    TRY(file_open(arena, path, &file));
    return npy_read(arena, file, tensor);
}

size_t npy_string_size(const Tensor *tensor) {
    int64_t longest = 1;
    for (int64_t i = 0; tensor->dtype == DT_STRING && i < tensor_count(tensor); i++) {
        longest = int_max(longest, (int64_t)((const String *)tensor->data)[i].size);
    }
    return (size_t)longest;
}

void npy_write_header(Text *out, DType dtype, const Shape *shape, size_t string_size) {
    Text dict = {.arena = out->arena};
    if (dtype == DT_STRING) {
        text_printf(&dict, "{'descr': '|S%zu'", string_size);
    } else {
        text_printf(&dict, "{'descr': '<%s'", codes[dtype == DT_BF16 ? DT_F32 : dtype]);
    }
    text_puts(&dict, ", 'fortran_order': False, 'shape': (");
    for (int i = 0; i < shape->rank; i++) {
        text_printf(&dict, "%jd,", (intmax_t)shape->dims[i]);
    }
    text_puts(&dict, ")}");
    int length =
        (int)round_up((int64_t)dict.size + MAGIC_SIZE + 5, HEADER_ALIGNMENT) - MAGIC_SIZE - 4;
    text_puts(out, MAGIC);
    text_append(out, (uint8_t[]){1, 0, length & 0xff, length >> 8}, 4);
    text_printf(out, "%-*s\n", length - 1, text_string(&dict));
}

void npy_write_elements(Text *out, const Tensor *tensor, size_t string_size) {
    if (tensor->dtype != DT_STRING && tensor->dtype != DT_BF16) {
        text_append(out, tensor->data, tensor_bytes(tensor));
        return;
    }
    const char *zeros = arena_alloc(out->arena, string_size, 1);
    for (int64_t i = 0; i < tensor_count(tensor); i++) {
        if (tensor->dtype == DT_BF16) {
            text_append(out, &(float){(float)element_get(DT_BF16, tensor->data, i)}, sizeof(float));
        } else {
            String string = ((const String *)tensor->data)[i];
            text_append(out, string.data, string.size);
            text_append(out, zeros, string_size - string.size);
        }
    }
}
