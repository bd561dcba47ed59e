// Between TensorFlow's messages for types, shapes and tensors, and ours. Faults unwind.
#pragma once

#include "ir/constant.h"
#include "proto/message.h"
#include "proto/tensor.pb-c.h"

// What a DataType gains when it is that of a reference.
enum { REFERENCE_OFFSET = 100 };

// A reference counts as its plain type. DT_NONE for DT_INVALID, DT_OPAQUE for a type that we lack.
DType dtype_from_proto(int data_type);
int dtype_to_proto(DType dtype);
// The same as a tensor type, which keeps the spelling of quantised and opaque types.
Type type_from_proto(int data_type, Shape shape);
// NULL is a scalar.
Shape shape_from_proto(const Tf__TensorShapeProto *proto);
// Copies what it keeps. `file` holds the contents that outline_read() left there; it may be NULL.
Constant *constant_from_proto(Arena *arena, const Tf__TensorProto *tensor, const File *file);

// Writes a TensorShapeProto as one field. The rank may be RANK_UNKNOWN, and a negative size is
// free.
void shape_to_proto(Text *out, uint32_t field, int rank, const int64_t *dims);
// Writes the fields of a TensorProto. Numbers go into `tensor_content`, or else into the list for
// their type, such as `float_val`.
void tensor_to_proto(Text *out, const Tensor *tensor, bool as_content);
