// NumPy's .npy and .npz files.
#pragma once

#include "base/file.h"
#include "ir/tensor.h"

// What a .npy file's header says.
typedef struct Npy {
    const File *file;
    DType dtype;
    Shape shape;
    uint64_t offset; // of the elements
    size_t item_size;
    bool is_swapped, is_fortran, is_unicode;
} Npy;

MUST_CHECK Status npy_open(Arena *arena, const File *file, Npy *npy);
// Some rows of the first axis, in row-major order and this machine's byte order.
MUST_CHECK Status npy_read_rows(Arena *arena, const Npy *npy, int64_t first, int64_t count,
                                Tensor *tensor);
MUST_CHECK Status npy_read(Arena *arena, const File *file, Tensor *tensor);
MUST_CHECK Status npy_load(Arena *arena, const char *path, Tensor *tensor);

// Appends a header. Strings are stored in `string_size` bytes each, and bfloat16 as float32.
void npy_write_header(Text *out, DType dtype, const Shape *shape, size_t string_size);
void npy_write_elements(Text *out, const Tensor *tensor, size_t string_size);
// The size of the longest string, and at least 1.
size_t npy_string_size(const Tensor *tensor);

typedef struct NamedTensor {
    const char *name;
    Tensor tensor;
} NamedTensor;
typedef ARRAY(NamedTensor) NamedTensors;

MUST_CHECK Status npz_read(Arena *arena, const char *path, NamedTensors *tensors);

// An archive under construction, which appears on npz_commit() and otherwise goes with the arena.
typedef struct NpzWriter NpzWriter;
MUST_CHECK Status npz_create(Arena *arena, const char *path, NpzWriter **writer);
// Starts an array, whose .npy bytes then come through npz_append().
MUST_CHECK Status npz_begin(NpzWriter *writer, const char *name);
MUST_CHECK Status npz_append(NpzWriter *writer, const void *data, size_t size);
MUST_CHECK Status npz_commit(NpzWriter *writer);
