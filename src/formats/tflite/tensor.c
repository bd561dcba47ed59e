// Reads a tensor's type, quantisation parameters and data.
#include "formats/tflite/tensor.h"

#include "formats/tflite/schema.h"

#include <math.h>

// Smaller constants are read at once: they are shapes and axes, and lowerings ask for them anyway.
enum { EAGER_BYTES = 64 };

#define REJECT(code, ...) status_unwind(fail(code, __VA_ARGS__))

static bool is_int4(FlatTable tensor) {
    return flat_int(tensor, TFL_TENSOR_TYPE, 1, 0) == TFL_TYPE_INT4;
}

static Shape read_shape(FlatVector sizes) {
    if (sizes.count > MAX_RANK) {
        REJECT(RN_UNSUPPORTED, "rank %zu is above the limit of %d", sizes.count, MAX_RANK);
    }
    Shape shape = {.rank = (int)sizes.count};
    for (int i = 0; i < shape.rank; i++) {
        int64_t size = flat_int_at(sizes, (size_t)i);
        if (size < -1) {
            REJECT(RN_INVALID_MODEL, "it has the size %lld", (long long)size);
        }
        shape.dims[i] = size < 0 ? SIZE_UNKNOWN : size;
    }
    return shape;
}

// Only types of up to 16 bits keep their parameters: those of a bias follow from its op.
static const Quant *read_quant(Arena *arena, FlatTable tensor, const Type *type) {
    FlatTable table = flat_table(tensor, TFL_TENSOR_QUANTIZATION);
    if (flat_int(table, TFL_QUANT_DETAILS_TYPE, 1, 0) != 0) {
        REJECT(RN_UNSUPPORTED, "blockwise and custom quantisation are not supported");
    }
    FlatVector stored_scales = flat_vector(table, TFL_QUANT_SCALES, 4);
    FlatVector stored_zeros = flat_vector(table, TFL_QUANT_ZERO_POINTS, 8);
    size_t count = stored_scales.count;
    if (count == 0 || (type->dtype != DT_I8 && type->dtype != DT_U8 && type->dtype != DT_I16) ||
        (count == 1 && flat_float_at(stored_scales, 0) == 0)) {
        return NULL;
    }
    if (stored_zeros.count != count && stored_zeros.count != 1) {
        REJECT(RN_INVALID_MODEL, "it has %zu scales but %zu zero points", count,
               stored_zeros.count);
    }
    double *scales = NEW_ARRAY(arena, double, count);
    int64_t *zero_points = NEW_ARRAY(arena, int64_t, count);
    Quant *quant = NEW(arena, Quant);
    int bits = is_int4(tensor) ? 4 : 8 * (int)dtype_size(type->dtype);
    int64_t min = type->dtype == DT_U8 ? 0 : -(INT64_C(1) << (bits - 1));
    *quant =
        (Quant){DT_F32, bits, min, min + (INT64_C(1) << bits) - 1, -1, count, scales, zero_points};
    flat_read(stored_scales, scales); // as floats, which widen in place from the last
    flat_read(stored_zeros, zero_points);
    for (size_t i = count; i-- > 0;) {
        float scale;
        memcpy(&scale, (char *)scales + i * sizeof scale, sizeof scale);
        scales[i] = scale;
        zero_points[i] = zero_points[stored_zeros.count == 1 ? 0 : i];
        if (!isfinite(scales[i]) || scales[i] < 0) {
            REJECT(RN_INVALID_MODEL, "its scale %g is impossible", scales[i]);
        }
        if (zero_points[i] < quant->min || zero_points[i] > quant->max) {
            REJECT(RN_INVALID_MODEL, "its zero point %lld is outside the range of %s",
                   (long long)zero_points[i], dtype_name(type->dtype));
        }
    }
    if (count > 1) {
        quant->axis = (int)flat_int(table, TFL_QUANT_AXIS, 4, 0);
        if (quant->axis < 0 || quant->axis >= type->shape.rank ||
            type->shape.dims[quant->axis] != (int64_t)count) {
            REJECT(RN_INVALID_MODEL, "its %zu scales do not fit axis %d of %s", count, quant->axis,
                   describe_type(type).text);
        }
    }
    return quant;
}

const Type *tflite_tensor_type(Arena *arena, FlatTable tensor) {
    int64_t code = flat_int(tensor, TFL_TENSOR_TYPE, 1, 0);
    Type type = {.kind = TYPE_TENSOR,
                 .dtype = tflite_dtype(code),
                 .shape = read_shape(flat_vector(tensor, TFL_TENSOR_SHAPE, 4))};
    if (type.dtype == DT_NONE) {
        REJECT(RN_UNSUPPORTED, "element type %lld is not supported", (long long)code);
    }
    type.quant = read_quant(arena, tensor, &type);
    return type_copy(arena, &type);
}

Shape tflite_tensor_signature(FlatTable tensor, const Type *type) {
    Shape signature = read_shape(flat_vector(tensor, TFL_TENSOR_SHAPE_SIGNATURE, 4));
    Shape shape = type->shape;
    for (int i = 0; i < shape.rank && signature.rank == shape.rank; i++) {
        if (!size_is_known(signature.dims[i])) {
            shape.dims[i] = SIZE_UNKNOWN;
        }
    }
    return shape;
}

FlatVector tflite_buffer(FlatTable model, int64_t index) {
    FlatVector buffers = flat_tables(model, TFL_MODEL_BUFFERS);
    if (index == 0 && buffers.count == 0) {
        return (FlatVector){0};
    }
    FlatTable buffer = flat_table_at(buffers, (size_t)index);
    uint64_t offset = (uint64_t)flat_int(buffer, TFL_BUFFER_OFFSET, 8, 0);
    if (offset > 1) { // 1 is the writer's placeholder
        return flat_range(model.file, offset, (uint64_t)flat_int(buffer, TFL_BUFFER_SIZE, 8, 0));
    }
    return flat_vector(buffer, TFL_BUFFER_DATA, 1);
}

static Status load_plain(const Constant *constant, Arena *scratch, void *out) {
    (void)scratch;
    flat_read_weights(*(const FlatVector *)constant->recipe, out);
    return OK;
}

static Constant *plain_constant(Arena *arena, FlatVector data, const Type *type) {
    FlatVector *range = NEW(arena, FlatVector);
    Constant *constant = constant_deferred(arena, type, load_plain, range);
    *range = (FlatVector){data.file, data.position, constant_bytes(constant), 1};
    if (data.count < constant_bytes(constant)) {
        REJECT(RN_INVALID_MODEL, "it is %s, but its buffer holds %zu bytes",
               describe_type(type).text, data.count);
    }
    if (constant_bytes(constant) <= EAGER_BYTES) {
        constant_data(constant);
    }
    return constant;
}

static Status load_nibbles(const Constant *constant, Arena *scratch, void *out) {
    const uint8_t *packed = constant_borrow(constant->recipe, scratch);
    int8_t *values = out;
    for (int64_t i = 0, count = constant_count(constant); i < count; i++) {
        values[i] = (int8_t)((((packed[i / 2] >> (i % 2 * 4)) & 15) ^ 8) - 8);
    }
    return OK;
}

static Status load_truths(const Constant *constant, Arena *scratch, void *out) {
    const uint8_t *bytes = constant_borrow(constant->recipe, scratch);
    uint8_t *values = out;
    for (int64_t i = 0, count = constant_count(constant); i < count; i++) {
        values[i] = bytes[i] != 0;
    }
    return OK;
}

// A count, then count + 1 offsets from the buffer's start, then the bytes.
static Constant *string_constant(Arena *arena, FlatVector data, const Type *type) {
    FlatVector words = {data.file, data.position, data.count / 4, 4};
    int64_t count = shape_count(&type->shape);
    if (flat_int_at(words, 0) != count || (size_t)count + 2 > words.count) {
        REJECT(RN_INVALID_MODEL, "its buffer does not hold %lld strings", (long long)count);
    }
    FlatVector all = flat_range(data.file, data.position, data.count);
    const char *bytes = arena_copy(arena, flat_bytes(all).data, data.count);
    String *strings = NEW_ARRAY(arena, String, (size_t)count);
    for (size_t i = 0; i < (size_t)count; i++) {
        int64_t begin = flat_int_at(words, i + 1);
        int64_t end = flat_int_at(words, i + 2);
        if (begin < 0 || end < begin || (size_t)end > data.count) {
            REJECT(RN_INVALID_MODEL, "string %zu lies outside its buffer", i);
        }
        strings[i] = (String){bytes + begin, (size_t)(end - begin)};
    }
    return constant_adopt(arena, type, strings);
}

static Constant *dense_constant(Arena *arena, FlatTable tensor, FlatVector data, const Type *type) {
    if (type->dtype != DT_BOOL && !is_int4(tensor)) {
        return plain_constant(arena, data, type);
    }
    int64_t count = shape_count(&type->shape);
    const Type *bytes = type_tensor(arena, DT_U8, SHAPE(is_int4(tensor) ? (count + 1) / 2 : count));
    return constant_deferred(arena, type, is_int4(tensor) ? load_nibbles : load_truths,
                             plain_constant(arena, data, bytes));
}

Constant *tflite_tensor_constant(Arena *arena, FlatTable model, FlatTable tensor,
                                 const Type *type) {
    if (flat_int(tensor, TFL_TENSOR_EXTERNAL_BUFFER, 4, 0) != 0) {
        REJECT(RN_UNSUPPORTED, "its data is in another file");
    }
    FlatVector data = tflite_buffer(model, flat_int(tensor, TFL_TENSOR_BUFFER, 4, 0));
    FlatTable sparsity = flat_table(tensor, TFL_TENSOR_SPARSITY);
    if (data.count == 0 && !sparsity.file) {
        return NULL;
    }
    status_unwind_if(shape_check(&type->shape));
    if (type->dtype == DT_STRING) {
        return string_constant(arena, data, type);
    }
    if (!dtype_is_plain(type->dtype)) {
        REJECT(RN_UNSUPPORTED, "a constant of type %s is not supported", dtype_name(type->dtype));
    }
    if (!sparsity.file) {
        return dense_constant(arena, tensor, data, type);
    }
    Size stored = (Size)(is_int4(tensor) ? 2 * data.count : data.count / dtype_size(type->dtype));
    const Type *values = type_tensor(arena, type->dtype, SHAPE(stored));
    return tflite_densify(arena, sparsity, type, dense_constant(arena, tensor, data, values));
}
