// Decoding TensorProto and its parts.
#include "proto/tensor.h"

#include "base/checked.h"

enum {
    // A short list of values may stand for a large tensor: its last value repeats.
    MAX_REPEATED_STRINGS = 1 << 20,
    // Smaller constants are cheaper to hold than to describe.
    MAX_EAGER_ELEMENTS = 64,
};

static const struct {
    DType dtype;
    const char *spelling;
} data_types[] = {
#define ROW(name) [TF__DATA_TYPE__DT_##name]
    ROW(FLOAT) = {DT_F32},
    ROW(DOUBLE) = {DT_F64},
    ROW(INT32) = {DT_I32},
    ROW(UINT8) = {DT_U8},
    ROW(INT16) = {DT_I16},
    ROW(INT8) = {DT_I8},
    ROW(STRING) = {DT_STRING},
    ROW(COMPLEX64) = {DT_C64},
    ROW(INT64) = {DT_I64},
    ROW(BOOL) = {DT_BOOL},
    ROW(QINT8) = {DT_I8, "!tf_type.qint8"},
    ROW(QUINT8) = {DT_U8, "!tf_type.quint8"},
    ROW(QINT32) = {DT_I32, "!tf_type.qint32"},
    ROW(BFLOAT16) = {DT_BF16},
    ROW(QINT16) = {DT_I16, "!tf_type.qint16"},
    ROW(QUINT16) = {DT_U16, "!tf_type.quint16"},
    ROW(UINT16) = {DT_U16},
    ROW(COMPLEX128) = {DT_C128},
    ROW(HALF) = {DT_F16},
    ROW(RESOURCE) = {DT_RESOURCE},
    ROW(VARIANT) = {DT_VARIANT},
    ROW(UINT32) = {DT_U32},
    ROW(UINT64) = {DT_U64},
    ROW(FLOAT8_E5M2) = {DT_OPAQUE, "f8E5M2"},
    ROW(FLOAT8_E4M3FN) = {DT_OPAQUE, "f8E4M3FN"},
#undef ROW
};

Type type_from_proto(int data_type, Shape shape) {
    unsigned row = data_type > REFERENCE_OFFSET ? data_type - REFERENCE_OFFSET : data_type;
    if (row >= COUNT_OF(data_types)) {
        return (Type){TYPE_TENSOR, DT_OPAQUE, shape, .spelling = "!tf_type.unknown"};
    }
    return (Type){TYPE_TENSOR, data_types[row].dtype, shape, .spelling = data_types[row].spelling};
}

DType dtype_from_proto(int data_type) {
    return type_from_proto(data_type, SCALAR_SHAPE).dtype;
}

int dtype_to_proto(DType dtype) {
    for (size_t row = 0; row < COUNT_OF(data_types); row++) {
        if (data_types[row].dtype == dtype && !data_types[row].spelling) {
            return (int)row;
        }
    }
    return TF__DATA_TYPE__DT_INVALID;
}

Shape shape_from_proto(const Tf__TensorShapeProto *proto) {
    if (proto && proto->unknown_rank) {
        return UNKNOWN_SHAPE;
    }
    Shape shape = {0};
    for (size_t i = 0; proto && i < proto->n_dim; i++) {
        shape_push(&shape, proto->dim[i]->size < 0 ? SIZE_UNKNOWN : proto->dim[i]->size);
    }
    return shape;
}

// Elements, of which the last repeats to the end of the tensor.
typedef struct Listed {
    const void *data;
    size_t count;
} Listed;

static Listed narrowed(Arena *arena, DType dtype, const int32_t *values, size_t count) {
    void *data = arena_alloc(arena, count, dtype_size(dtype));
    for (size_t i = 0; i < count; i++) {
        if (dtype_size(dtype) == 2) {
            ((uint16_t *)data)[i] = (uint16_t)values[i];
        } else {
            ((uint8_t *)data)[i] = dtype == DT_BOOL ? values[i] != 0 : (uint8_t)values[i];
        }
    }
    return (Listed){data, count};
}

static Listed listed_values(Arena *arena, DType dtype, const Tf__TensorProto *tensor) {
#define COPY(field)                                                                                \
    ((Listed){arena_copy(arena, tensor->field, tensor->n_##field * sizeof *tensor->field),         \
              tensor->n_##field * sizeof *tensor->field / dtype_size(dtype)})
    switch (dtype) {
    case DT_F32:
        return COPY(float_val);
    case DT_F64:
        return COPY(double_val);
    case DT_C64:
        return COPY(scomplex_val);
    case DT_C128:
        return COPY(dcomplex_val);
    case DT_I32:
        return COPY(int_val);
    case DT_I64:
        return COPY(int64_val);
    case DT_U32:
        return COPY(uint32_val);
    case DT_U64:
        return COPY(uint64_val);
    case DT_BOOL:
        return narrowed(arena, dtype, tensor->bool_val, tensor->n_bool_val);
    case DT_F16:
    case DT_BF16:
        return narrowed(arena, dtype, tensor->half_val, tensor->n_half_val);
    default:
        return narrowed(arena, dtype, tensor->int_val, tensor->n_int_val);
    }
#undef COPY
}

static Status load_listed(const Constant *constant, Arena *scratch, void *out) {
    (void)scratch;
    const Listed *listed = constant->recipe;
    size_t size = dtype_size(constant->type->dtype);
    size_t given = listed->count * size;
    size_t bytes = constant_bytes(constant);
    memcpy(out, listed->data, given);
    for (size_t at = given; at < bytes; at += size) {
        memcpy((char *)out + at, (const char *)listed->data + given - size, size);
    }
    return OK;
}

static Constant *listed_constant(Arena *arena, const Type *type, const Tf__TensorProto *tensor) {
    static const double zero[2];
    Listed listed = listed_values(arena, type->dtype, tensor);
    int64_t count = shape_count(&type->shape);
    if ((int64_t)listed.count >= count) {
        return constant_adopt(arena, type, (void *)listed.data);
    }
    if (listed.count <= 1) {
        return constant_splat(arena, type, listed.count ? listed.data : zero);
    }
    Constant *constant =
        constant_deferred(arena, type, load_listed, arena_copy(arena, &listed, sizeof listed));
    if (count <= MAX_EAGER_ELEMENTS) {
        constant_data(constant);
    }
    return constant;
}

// The packed form is a varint length for each string, then all of their bytes.
static void unpack_strings(String content, String *strings, int64_t count) {
    Wire wire = wire_from(content);
    bool sound = true;
    for (int64_t i = 0; sound && i < count; i++) {
        uint64_t size = 0;
        sound = wire_varint(&wire, &size);
        strings[i].size = size;
    }
    for (int64_t i = 0; sound && i < count; i++) {
        sound = strings[i].size <= (size_t)(wire.end - wire.at);
        strings[i].data = (const char *)wire.at;
        wire.at += sound ? strings[i].size : 0;
    }
    if (!sound) {
        status_unwind(fail(RN_INVALID_MODEL, "a tensor of strings is cut off"));
    }
}

static Constant *string_constant(Arena *arena, const Type *type, const Tf__TensorProto *tensor,
                                 const File *file) {
    int64_t count = shape_count(&type->shape);
    String content = string_of_bytes(tensor->tensor_content);
    if (file) {
        content.size = tensor->content_size;
        content.data = arena_buffer(arena, content.size);
        status_unwind_if(
            file_read(file, tensor->content_offset, content.size, (void *)content.data));
    } else {
        content.data = arena_copy(arena, content.data, content.size);
    }
    if (count > (int64_t)(tensor->n_string_val + content.size) + MAX_REPEATED_STRINGS) {
        status_unwind(
            fail(RN_EXHAUSTED, "a constant repeats a string over %d times", MAX_REPEATED_STRINGS));
    }
    String *strings = NEW_ARRAY(arena, String, count);
    if (content.size) {
        unpack_strings(content, strings, count);
    }
    String last = {"", 0};
    for (int64_t i = 0; !content.size && i < count; i++) {
        if ((size_t)i < tensor->n_string_val) {
            last = string_of_bytes(tensor->string_val[i]);
            last.data = arena_copy(arena, last.data, last.size);
        }
        strings[i] = last;
    }
    return constant_adopt(arena, type, strings);
}

Constant *constant_from_proto(Arena *arena, const Tf__TensorProto *tensor, const File *file) {
    Type plain = type_from_proto(tensor->dtype, shape_from_proto(tensor->tensor_shape));
    const Type *type = type_copy(arena, &plain);
    status_unwind_if(shape_check(&type->shape));
    file = file && tensor->content_size && tensor->content_size <= file->size ? file : NULL;
    if (type->dtype == DT_STRING) {
        return string_constant(arena, type, tensor, file);
    }
    if (!dtype_is_plain(type->dtype)) {
        status_unwind(fail(RN_UNSUPPORTED, "constants of type %s are not supported",
                           type->spelling ? type->spelling : dtype_name(type->dtype)));
    }
    size_t given = file ? tensor->content_size : tensor->tensor_content.len;
    if (!given) {
        return listed_constant(arena, type, tensor);
    }
    if (given != (size_t)shape_count(&type->shape) * dtype_size(type->dtype)) {
        status_unwind(fail(RN_INVALID_MODEL, "a tensor of %s holds %zu bytes",
                           describe_type(type).text, given));
    }
    if (file) {
        return constant_in_file(arena, type, file, tensor->content_offset);
    }
    Constant *constant = constant_copy(arena, type, tensor->tensor_content.data);
    for (size_t i = 0; type->dtype == DT_BOOL && i < given; i++) {
        ((uint8_t *)constant->data)[i] = tensor->tensor_content.data[i] != 0;
    }
    return constant;
}
