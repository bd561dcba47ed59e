// A list or optional at run time. Both are immutable: a change shares all but one path of a tree
// with the original, so a loop that fills a list takes time and memory in proportion.
#pragma once

#include "ops/variants/variant.h"

typedef struct ListNode ListNode;

// An optional is a list of its components, and has a value where it is not empty.
typedef struct List {
    bool is_optional;
    DType dtype;
    int64_t length;
    Shape declared; // every element must fit it
    Shape seen;     // what all elements ever set have in common
    bool has_seen;
    int nesting; // at least the levels of lists within its elements
    int height;  // of the tree
    ListNode *root;
} List;

// The list in a scalar variant. A variant of zeros is an empty list of no type.
const List *list_of(const Tensor *variant);
// Copies the list's header to `arena`, and points the scalar variant at it.
void list_store(Arena *arena, const List *list, Tensor *variant);

// NULL where the element is not set. The index is within the list.
const Tensor *list_item(const List *list, int64_t index);
// Visits in order the elements that are set, but perhaps only the first of a repeated one, in time
// that the list's memory bounds.
typedef Status ListVisit(void *context, int64_t index, const Tensor *item);
MUST_CHECK Status list_visit(const List *list, ListVisit *visit, void *context);
// Sets an element, which must last as long as `arena`, or unsets it.
void list_put(Arena *arena, List *list, int64_t index, const Tensor *item);
// Sets every element of a list that has none set.
void list_fill(Arena *arena, List *list, const Tensor *item);
void list_resize(Arena *arena, List *list, int64_t length);
// A lasting copy of the elements at `data`.
const Tensor *list_copy_item(Arena *arena, DType dtype, const Shape *shape, const void *data);

// The declared shape, with its gaps filled from the elements.
Shape list_element_shape(const List *list);

// These recurse into nested variants, and unwind past MAX_NESTING. An element that is not set
// counts as zeros.
MUST_CHECK Status list_add(Arena *arena, const List *x, const List *y, List *sum);
MUST_CHECK Status list_add_items(Arena *arena, const Tensor *x, const Tensor *y,
                                 const Tensor **sum);
List list_zeros(Arena *arena, const List *list);
