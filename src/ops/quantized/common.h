// What the descriptors of quantised ops share.
#pragma once

#include "base/checked.h"
#include "ops/bind.h"
#include "ops/quantized/fixed_math.h"
#include "ops/quantized/quantized.h"

#include <math.h>

static inline bool dtype_is_byte(DType dtype) {
    return dtype == DT_I8 || dtype == DT_U8;
}

static inline bool dtype_is_narrow(DType dtype) {
    return dtype_is_byte(dtype) || dtype == DT_I16;
}

IntegerType integer_type(DType dtype);
// The element type of a tensor type, as an attribute.
const Attr *attr_element(Arena *arena, const Type *type);
// These unwind where the attribute is absent or out of range.
const Type *attrs_type(AttrList attrs, const char *name);
// From {type, min, max}; the bounds may be absent, and so may the type's parameters.
IntegerRange attrs_range(AttrList attrs);

// Gives result 0 the op's {type} and this shape.
void infer_typed(Inference *in, Shape shape);
// Checks that operand 0 is narrow, of the op's {operand_type} if it has one, and has this rank or,
// for a negated one, at least that.
MUST_CHECK Status infer_narrow_operand(const Inference *in, int rank);

// Ties go away from zero. Numbers far outside every range, and NaN as a negative one, saturate.
static inline int32_t round_steps(float x) {
    return (int32_t)roundf(fminf(fmaxf(x, -1e6F), 1e6F));
}

// Adds the zero point, and clamps.
static inline int32_t range_apply(const IntegerRange *range, int64_t value) {
    return fixed_clamp(value + range->zero, range->min, range->max);
}

static inline int32_t stored_at(const Tensor *tensor, int64_t index) {
    return (int32_t)element_get_int(tensor->dtype, tensor->data, (size_t)index);
}

static inline void store_at(const Tensor *tensor, int64_t index, int32_t value) {
    element_set_int(tensor->dtype, tensor->data, (size_t)index, value);
}

// A copy that the model owns.
Packed prepare_copy(Preparation *p, const void *data, size_t count, size_t element_size);

// ---- binary.c, for the convolutions that end with one ----

BinaryRecipe binary_recipe(AttrList attrs);
int32_t binary_apply(const BinaryRecipe *recipe, int32_t x, int32_t y);

// ---- lookup.c ----

// The entry of a lookup's table for a stored value.
int32_t lookup_entry(Constant *table, int32_t stored);
// The value whose bytes x has, looking through bitcasts that keep the dtype.
Value *value_without_retyping(Value *x);
