// Building lists and optionals. ops/variants/variant.h defines the ops.
#pragma once

#include "ops/build.h"
#include "ops/variants/variant.h"

// The sum of two variants, and a variant of the same form that holds zeros. Nested ones work too.
Value *build_variant_add(Builder *b, Value *x, Value *y);
Value *build_variant_zeros(Builder *b, Value *x);

// A cheap value of this type that nothing will read. Its free sizes are 0.
Value *build_placeholder(Builder *b, const Type *type);

// `shape` operands: one that declares what `shape` knows, and one for what the list knows.
Value *build_declared_shape(Builder *b, const Shape *shape);
Value *build_list_shape(Builder *b, Value *list);

typedef struct ListWrite {
    bool grow; // an index past the end lengthens the list
    bool add;  // to the element that is there
} ListWrite;

Value *build_list_new(Builder *b, DType dtype, Value *length, Value *shape);
Value *build_list_length(Builder *b, Value *list);
Value *build_list_resize(Builder *b, Value *list, Value *length);
Value *build_list_set(Builder *b, Value *list, Value *index, Value *x, ListWrite how);
Value *build_list_scatter(Builder *b, Value *list, Value *indices, Value *x, ListWrite how);
// A reader's results, for one of the ops with a {type}. Their ranks must follow.
Values build_list_read(Builder *b, const OpDef *def, Values operands, const Type *declared);
Value *build_list_gather(Builder *b, Value *list, Value *indices, Value *shape,
                         const Type *declared);
// The list without its last element, and that element.
void build_list_pop(Builder *b, Value *list, Value *shape, const Type *declared, Value **rest,
                    Value **last);

Value *build_optional(Builder *b, Value *has_value, Values components);

// A condition's truth: a scalar that is not zero or "", or any other tensor that has elements.
Value *build_truth(Builder *b, Value *x);
