// The persistent tree behind lists.
#include "ops/variants/list.h"

#include "base/checked.h"
#include "ops/elementwise/scalar.h"

// Small nodes keep a path cheap to copy: 10,000 elements are five levels of 64 bytes.
enum { LIST_BITS = 3, LIST_FANOUT = 1 << LIST_BITS };

// At height 1 the slots hold tensors, and above it nodes. NULL is nothing set.
struct ListNode {
    const void *slots[LIST_FANOUT];
};

static int64_t capacity_at(int height) {
    return (int64_t)1 << (LIST_BITS * height);
}

static int slot_at(int64_t index, int height) {
    return (int)(index >> (LIST_BITS * (height - 1))) & (LIST_FANOUT - 1);
}

static ListNode *copy_node(Arena *arena, const ListNode *node) {
    ListNode *copy = NEW(arena, ListNode);
    if (node) {
        *copy = *node;
    }
    return copy;
}

const List *list_of(const Tensor *variant) {
    static const List empty = {.declared = {.rank = RANK_UNKNOWN}};
    const List *list = *(const List *const *)variant->data;
    return list ? list : &empty;
}

void list_store(Arena *arena, const List *list, Tensor *variant) {
    List *copy = NEW(arena, List);
    *copy = *list;
    *(const List **)variant->data = copy;
}

const Tensor *list_item(const List *list, int64_t index) {
    const void *at = index < capacity_at(list->height) ? list->root : NULL;
    for (int height = list->height; at && height > 0; height--) {
        at = ((const ListNode *)at)->slots[slot_at(index, height)];
    }
    return at;
}

static Status visit_tree(const void *tree, int height, int64_t first, ListVisit *visit,
                         void *context) {
    if (height == 0) {
        return visit(context, first, tree);
    }
    const void *const *slots = ((const ListNode *)tree)->slots;
    for (int slot = 0; slot < LIST_FANOUT; slot++) {
        if (slots[slot] && (slot == 0 || slots[slot] != slots[slot - 1])) {
            TRY(visit_tree(slots[slot], height - 1, first + slot * capacity_at(height - 1), visit,
                           context));
        }
    }
    return OK;
}

Status list_visit(const List *list, ListVisit *visit, void *context) {
    return list->root ? visit_tree(list->root, list->height, 0, visit, context) : OK;
}

static void raise_to(Arena *arena, List *list, int height) {
    for (; list->height < height; list->height++) {
        if (list->root) {
            ListNode *above = NEW(arena, ListNode);
            above->slots[0] = list->root;
            list->root = above;
        }
    }
}

static void note_shape(List *list, const Shape *shape) {
    if (list->has_seen) {
        shape_widen(&list->seen, shape);
    } else {
        list->seen = *shape;
        list->has_seen = true;
    }
}

static bool is_nested(const Tensor *item) {
    return item->dtype == DT_VARIANT && item->shape.rank == 0;
}

static void note_item(List *list, const Tensor *item) {
    note_shape(list, &item->shape);
    if (is_nested(item)) {
        list->nesting =
            (int)int_max(list->nesting, int_min(list_of(item)->nesting, MAX_NESTING) + 1);
    }
}

static void check_nesting(const List *list) {
    if (list->nesting > MAX_NESTING) {
        status_unwind(fail(RN_EXHAUSTED, "lists are nested more than %d deep", MAX_NESTING));
    }
}

void list_put(Arena *arena, List *list, int64_t index, const Tensor *item) {
    while (list->height == 0 || index >= capacity_at(list->height)) {
        raise_to(arena, list, list->height + 1);
    }
    ListNode *node = list->root = copy_node(arena, list->root);
    for (int height = list->height; height > 1; height--) {
        ListNode *child = copy_node(arena, node->slots[slot_at(index, height)]);
        node->slots[slot_at(index, height)] = child;
        node = child;
    }
    node->slots[slot_at(index, 1)] = item;
    if (item) {
        note_item(list, item);
    }
}

// The tree without the elements from `length` on.
static const void *truncated(Arena *arena, const void *tree, int height, int64_t length) {
    if (!tree || length <= 0) {
        return NULL;
    }
    if (length >= capacity_at(height)) {
        return tree;
    }
    ListNode *node = copy_node(arena, tree);
    for (int slot = 0; slot < LIST_FANOUT; slot++) {
        node->slots[slot] = truncated(arena, node->slots[slot], height - 1,
                                      length - slot * capacity_at(height - 1));
    }
    return node;
}

void list_resize(Arena *arena, List *list, int64_t length) {
    if (length < list->length) {
        list->root = (ListNode *)truncated(arena, list->root, list->height, length);
    }
    list->length = length;
}

void list_fill(Arena *arena, List *list, const Tensor *item) {
    const void *tree = item;
    for (list->height = 0; list->height == 0 || capacity_at(list->height) < list->length;
         list->height++) {
        ListNode *node = NEW(arena, ListNode);
        for (int slot = 0; slot < LIST_FANOUT; slot++) {
            node->slots[slot] = tree;
        }
        tree = node;
    }
    list->root = (ListNode *)truncated(arena, tree, list->height, list->length);
    note_item(list, item);
}

static Tensor *create_item(Arena *arena, DType dtype, const Shape *shape) {
    Tensor *item = NEW(arena, Tensor);
    *item = (Tensor){dtype, *shape};
    item->data = arena_alloc(arena, tensor_bytes(item) + 1, 1);
    return item;
}

const Tensor *list_copy_item(Arena *arena, DType dtype, const Shape *shape, const void *data) {
    Tensor *item = create_item(arena, dtype, shape);
    memcpy(item->data, data, tensor_bytes(item));
    return item;
}

Shape list_element_shape(const List *list) {
    Shape shape = list->declared;
    if (list->has_seen) {
        shape_refine(&shape, &list->seen);
    }
    return shape;
}

Status list_add_items(Arena *arena, const Tensor *x, const Tensor *y, const Tensor **sum) {
    if (!x || !y) {
        *sum = x ? x : y;
        return OK;
    }
    REQUIRE(x->dtype == y->dtype && shape_equal(&x->shape, &y->shape) &&
                (is_nested(x) || dtype_is_plain(x->dtype)),
            RN_INVALID_ARGUMENT, "cannot add the elements %s and %s",
            describe(x->dtype, &x->shape).text, describe(y->dtype, &y->shape).text);
    Tensor *item = create_item(arena, x->dtype, &x->shape);
    if (is_nested(x)) {
        List inner;
        TRY(list_add(arena, list_of(x), list_of(y), &inner));
        list_store(arena, &inner, item);
    } else {
        TRY(scalar_apply(&(ScalarCall){SCALAR_ADD,
                                       x->dtype,
                                       x->dtype,
                                       {x->data, y->data},
                                       item->data,
                                       (size_t)tensor_count(x)}));
    }
    *sum = item;
    return OK;
}

// Parts that only one side has are shared, so adding a gradient for one element is cheap.
static Status add_trees(Arena *arena, const void *x, const void *y, int height, const void **sum) {
    if (height == 0 || !x || !y) {
        const Tensor *item = NULL;
        if (height == 0) {
            TRY(list_add_items(arena, x, y, &item));
        }
        *sum = item ? item : x ? x : y;
        return OK;
    }
    ListNode *node = NEW(arena, ListNode);
    for (int slot = 0; slot < LIST_FANOUT; slot++) {
        TRY(add_trees(arena, ((const ListNode *)x)->slots[slot], ((const ListNode *)y)->slots[slot],
                      height - 1, &node->slots[slot]));
    }
    *sum = node;
    return OK;
}

Status list_add(Arena *arena, const List *x, const List *y, List *sum) {
    bool x_is_nothing = x->length == 0 && (x->is_optional || x->dtype == DT_NONE);
    bool y_is_nothing = y->length == 0 && (y->is_optional || y->dtype == DT_NONE);
    if (x_is_nothing || y_is_nothing) {
        *sum = y_is_nothing ? *x : *y;
        return OK;
    }
    REQUIRE(x->length == y->length && x->dtype == y->dtype, RN_INVALID_ARGUMENT,
            "cannot add lists of %lld %s and %lld %s elements", (long long)x->length,
            dtype_name(x->dtype), (long long)y->length, dtype_name(y->dtype));
    List other = *y;
    *sum = *x;
    sum->nesting = (int)int_max(x->nesting, y->nesting);
    check_nesting(sum);
    REQUIRE(shape_refine(&sum->declared, &y->declared), RN_INVALID_ARGUMENT,
            "cannot add lists of %s and of %s", describe(x->dtype, &x->declared).text,
            describe(y->dtype, &y->declared).text);
    if (y->has_seen) {
        note_shape(sum, &y->seen);
    }
    raise_to(arena, sum, other.height);
    raise_to(arena, &other, sum->height);
    const void *root;
    TRY(add_trees(arena, sum->root, other.root, sum->height, &root));
    sum->root = (ListNode *)root;
    return OK;
}

static const void *zero_tree(Arena *arena, const void *tree, int height) {
    if (!tree) {
        return NULL;
    }
    if (height == 0) {
        const Tensor *item = tree;
        Tensor *zeros = create_item(arena, item->dtype, &item->shape);
        if (is_nested(item)) {
            List inner = list_zeros(arena, list_of(item));
            list_store(arena, &inner, zeros);
        }
        return zeros;
    }
    ListNode *node = copy_node(arena, tree);
    for (int slot = 0; slot < LIST_FANOUT; slot++) {
        node->slots[slot] = zero_tree(arena, node->slots[slot], height - 1);
    }
    return node;
}

List list_zeros(Arena *arena, const List *list) {
    check_nesting(list);
    List zeros = *list;
    Shape shape = list_element_shape(list);
    bool unset_will_do = !list->is_optional && list->dtype != DT_VARIANT && shape_is_static(&shape);
    zeros.root = unset_will_do ? NULL : (ListNode *)zero_tree(arena, list->root, list->height);
    return zeros;
}
