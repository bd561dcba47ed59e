// The core ops on lists and optionals, and their types.
//
// A variant's last subtype is a bool tensor that stands for its slots. For a list that is
// [length, 0] while nothing has been put in, and [length, ?] afterwards; the one subtype before it
// fits every element. For an optional it is a scalar, after the components, if any are known.
#pragma once

#include "ops/op.h"

// A `shape` operand is what the model declares of the elements: an integer vector with -1 for a
// free size, or a scalar for a free rank. An element that was never set reads as zeros. Indices
// and lengths are integer scalars. {type} is what a reader's result is declared to be.
extern const OpDef list_new_op;         // (length, shape) {dtype}
extern const OpDef list_from_tensor_op; // (x): its rows
extern const OpDef list_repeat_op;      // (x, length): x that many times, kept once
extern const OpDef list_split_op;       // (x, lengths): runs of its rows
extern const OpDef list_set_op;         // (list, index, x) {grow, add}
extern const OpDef list_push_op;        // (list, x)
extern const OpDef list_scatter_op;     // (list, indices, x) {grow, add}: sets each row of x
extern const OpDef list_resize_op;      // (list, length, shape)
extern const OpDef list_select_op;      // (list, indices): a list of those elements
extern const OpDef list_length_op;      // (list): a size
extern const OpDef list_shape_op;       // (list) {rank}: an int64 vector, with -1 where not known
extern const OpDef list_get_op;         // (list, index, shape) {type}
extern const OpDef list_stack_op;       // (list, shape) {type}
extern const OpDef list_concat_op;      // (list, shape, lengths) {type}: also each element's length
extern const OpDef optional_op;         // (has_value, components...)
extern const OpDef optional_has_op;     // (optional)
extern const OpDef optional_get_op;     // (optional) {index, type}
extern const OpDef variant_add_op;      // (x, y)
extern const OpDef variant_zeros_op;    // (x)

extern const OpDef handle_op;          // () {name}
extern const OpDef variable_is_set_op; // () {name}

typedef struct ListType {
    const Type *element; // NULL where the variant is not known to be a list
    Size length;
    bool is_blank; // no element is set yet, so `element` is only what the model declares
} ListType;

ListType list_type_of(const Type *variant);
const Type *list_type_make(Arena *arena, ListType list);
// A variant with one subtype, as TensorFlow declares a list, as a list of those. Else the type
// itself.
const Type *type_as_list(Arena *arena, const Type *type);

bool type_is_optional(const Type *variant);
const Type *optional_type_make(Arena *arena, const Type *const *components, int count);

// The most exact type that fits the values of both, subtypes included. Sizes that are not the same
// become SIZE_UNKNOWN, and so does the rank. It is `a` itself if that fits, and NULL if element
// types differ.
const Type *type_widen(Arena *arena, const Type *a, const Type *b);
// The type with every symbol as SIZE_UNKNOWN, as attributes must hold it.
const Type *type_without_symbols(Arena *arena, const Type *type);
// The type without its first axis.
const Type *type_of_row(Arena *arena, const Type *type);
// `type`, with what `hint` knows of the sizes that it leaves open. NULL where they conflict.
const Type *type_refine(Arena *arena, const Type *type, const Shape *hint);
// Fills what `shape` leaves open from `hint`, preferring known sizes. False where they conflict.
bool shape_refine(Shape *shape, const Shape *hint);
// Forgets what `shape` does not share with `other`.
void shape_widen(Shape *shape, const Shape *other);
