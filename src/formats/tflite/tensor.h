// The tensors of a .tflite file, as types and constants. These unwind on damage.
#pragma once

#include "formats/tflite/flatbuffer.h"
#include "ir/constant.h"

// The element type, with any quantisation parameters, and the shape that the file stores.
const Type *tflite_tensor_type(Arena *arena, FlatTable tensor);
// That shape, but for the sizes that the tensor's shape signature leaves free.
Shape tflite_tensor_signature(FlatTable tensor, const Type *type);
// The bytes of one of the model's buffers, which may lie after the FlatBuffer.
FlatVector tflite_buffer(FlatTable model, int64_t index);
// NULL where the tensor has no data. Large and sparse ones are recipes over `file`.
Constant *tflite_tensor_constant(Arena *arena, FlatTable model, FlatTable tensor, const Type *type);
// The dense form of a sparse tensor whose stored elements are `values`.
Constant *tflite_densify(Arena *arena, FlatTable sparsity, const Type *type, Constant *values);
