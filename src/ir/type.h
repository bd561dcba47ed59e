// The types of values. Once a value has it, a type is immutable and lives in the module's arena.
#pragma once

#include "ir/tensor.h"

// A stored integer q stands for scale * (q - zero_point).
typedef struct Quant {
    DType expressed;
    int bits;         // may be fewer than the storage type's: int4 is stored in DT_I8
    int64_t min, max; // of q
    int axis;         // -1 for one scale
    size_t count;
    const double *scales;
    const int64_t *zero_points;
} Quant;

typedef enum TypeKind {
    TYPE_TENSOR,
    TYPE_ELEMENT,  // a bare element type, as in a `T = f32` attribute
    TYPE_FUNCTION, // `parts` holds the inputs, then the results
    TYPE_NONE,     // an optional operand that is absent
    TYPE_CONTROL,  // an ordering token of an executor graph
    TYPE_OPAQUE,   // only parsed and printed
} TypeKind;

typedef struct Type {
    TypeKind kind;
    DType dtype;
    Shape shape;
    const Quant *quant;
    // The subtypes of a variant or resource, or the parts of a function type.
    const struct Type *const *parts;
    int part_count;
    int input_count; // of a function type
    // The MLIR text of an opaque type, or of an element type that `dtype` alone does not tell,
    // such as a TensorFlow reference or qint8.
    const char *spelling;
} Type;

const Type *type_copy(Arena *arena, const Type *type);
const Type *type_tensor(Arena *arena, DType dtype, Shape shape);
const Type *type_element(Arena *arena, DType dtype);
const Type *type_with_shape(Arena *arena, const Type *type, Shape shape);
const Type *type_function(Arena *arena, const Type *const *inputs, int input_count,
                          const Type *const *results, int result_count);

// Symbols count: tensor<?xf32> may differ from tensor<?xf32>.
bool type_equal(const Type *a, const Type *b);
// Whether one value could have both types.
bool type_compatible(const Type *a, const Type *b);
bool quant_equal(const Quant *a, const Quant *b);

static inline Description describe_type(const Type *type) {
    return describe(type->dtype, &type->shape);
}
