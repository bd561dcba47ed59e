// Encoding TensorProto and TensorShapeProto, to the bytes that TensorFlow gives.
#include "proto/tensor.h"

// Field numbers, as in tensor.proto.
enum { SHAPE_DIM = 2, SHAPE_UNKNOWN_RANK = 3, DIM_SIZE = 1 };
enum { TENSOR_DTYPE = 1, TENSOR_SHAPE = 2, TENSOR_CONTENT = 4 };
static const uint32_t list_fields[DT_COUNT] = {
    [DT_F32] = 5,  [DT_F64] = 6,    [DT_I8] = 7,   [DT_I16] = 7,  [DT_I32] = 7,   [DT_U8] = 7,
    [DT_U16] = 7,  [DT_STRING] = 8, [DT_C64] = 9,  [DT_I64] = 10, [DT_BOOL] = 11, [DT_C128] = 12,
    [DT_F16] = 13, [DT_BF16] = 13,  [DT_U32] = 16, [DT_U64] = 17};

void shape_to_proto(Text *out, uint32_t field, int rank, const int64_t *dims) {
    size_t shape = wire_open(out, field);
    for (int i = 0; i < rank; i++) {
        size_t dim = wire_open(out, SHAPE_DIM);
        if (dims[i]) {
            wire_put_number(out, DIM_SIZE, WIRE_VARINT, (uint64_t)(dims[i] < 0 ? -1 : dims[i]));
        }
        wire_close(out, dim);
    }
    if (rank == RANK_UNKNOWN) {
        wire_put_number(out, SHAPE_UNKNOWN_RANK, WIRE_VARINT, true);
    }
    wire_close(out, shape);
}

void tensor_to_proto(Text *out, const Tensor *tensor, bool as_content) {
    DType dtype = tensor->dtype;
    size_t count = (size_t)tensor_count(tensor);
    wire_put_number(out, TENSOR_DTYPE, WIRE_VARINT, (uint64_t)dtype_to_proto(dtype));
    shape_to_proto(out, TENSOR_SHAPE, tensor->shape.rank, tensor->shape.dims);
    if (dtype == DT_STRING || count == 0) {
        for (size_t i = 0; i < count; i++) {
            wire_put_bytes(out, list_fields[dtype], ((const String *)tensor->data)[i]);
        }
    } else if (as_content || dtype >= DT_F32) {
        wire_put_bytes(out, as_content ? TENSOR_CONTENT : list_fields[dtype],
                       (String){tensor->data, tensor_bytes(tensor)});
    } else {
        size_t packed = wire_open(out, list_fields[dtype]);
        DType stored = dtype_is_float(dtype) ? DT_U16 : dtype;
        for (size_t i = 0; i < count; i++) {
            wire_put_varint(out, (uint64_t)element_get_int(stored, tensor->data, i));
        }
        wire_close(out, packed);
    }
}
