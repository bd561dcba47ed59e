// The types of lists and optionals, and the joining of types.
#include "ops/variants/variant.h"

// Types are compared and copied by recursion, so a variant forgets subtypes past these limits.
enum { MAX_SUBTYPES = 1 << 16, MAX_SUBTYPE_DEPTH = MAX_NESTING };

// Counts the type's subtypes, and theirs, off `*room`.
static bool subtypes_fit(const Type *type, int depth, int *room) {
    *room -= type->part_count;
    bool fit = *room >= 0 && depth <= MAX_SUBTYPE_DEPTH;
    for (int i = 0; fit && i < type->part_count; i++) {
        fit = subtypes_fit(type->parts[i], depth + 1, room);
    }
    return fit;
}

static const Type *variant_with_parts(Arena *arena, const Type *const *parts, int count) {
    Type type = {.kind = TYPE_TENSOR, .dtype = DT_VARIANT, .parts = parts, .part_count = count};
    if (!subtypes_fit(&type, 0, &(int){MAX_SUBTYPES})) {
        type = (Type){.kind = TYPE_TENSOR, .dtype = DT_VARIANT};
    }
    return type_copy(arena, &type);
}

static const Shape *slots_of(const Type *variant) {
    if (variant->dtype != DT_VARIANT || variant->part_count == 0) {
        return NULL;
    }
    const Type *slots = variant->parts[variant->part_count - 1];
    return slots->dtype == DT_BOOL ? &slots->shape : NULL;
}

ListType list_type_of(const Type *variant) {
    const Shape *slots = slots_of(variant);
    if (!slots || slots->rank != 2 || variant->part_count != 2) {
        return (ListType){.length = SIZE_UNKNOWN};
    }
    // No list is that long, and whatever would make one fails when it runs.
    Size length = slots->dims[0] > MAX_ELEMENTS ? SIZE_UNKNOWN : slots->dims[0];
    return (ListType){variant->parts[0], length, slots->dims[1] == 0};
}

const Type *list_type_make(Arena *arena, ListType list) {
    if (!list.element) {
        return variant_with_parts(arena, NULL, 0);
    }
    const Type **parts = NEW_ARRAY(arena, const Type *, 2);
    parts[0] = list.element;
    parts[1] = type_tensor(arena, DT_BOOL, SHAPE(list.length, list.is_blank ? 0 : SIZE_UNKNOWN));
    return variant_with_parts(arena, parts, 2);
}

bool type_is_optional(const Type *variant) {
    const Shape *slots = slots_of(variant);
    return slots && slots->rank == 0;
}

const Type *type_as_list(Arena *arena, const Type *type) {
    if (type->dtype != DT_VARIANT || type->part_count != 1 || type_is_optional(type)) {
        return type;
    }
    const Type *list = list_type_make(arena, (ListType){type->parts[0], SIZE_UNKNOWN});
    return type_with_shape(arena, list, type->shape);
}

const Type *optional_type_make(Arena *arena, const Type *const *components, int count) {
    const Type **parts = NEW_ARRAY(arena, const Type *, count + 1);
    for (int i = 0; i < count; i++) {
        parts[i] = components[i];
    }
    parts[count] = type_tensor(arena, DT_BOOL, SCALAR_SHAPE);
    return variant_with_parts(arena, parts, count + 1);
}

static const Type *widen_lists(Arena *arena, const Type *a, ListType x, ListType y) {
    ListType both = {.length = x.length == y.length ? x.length : SIZE_UNKNOWN,
                     .is_blank = x.is_blank && y.is_blank};
    if (x.is_blank != y.is_blank) {
        both.element = x.is_blank ? y.element : x.element;
    } else {
        both.element = type_widen(arena, x.element, y.element);
    }
    bool fits = both.element == x.element && both.length == x.length && both.is_blank == x.is_blank;
    return fits ? a : list_type_make(arena, both);
}

// NULL where the components do not match.
static const Type *widen_optionals(Arena *arena, const Type *a, const Type *b) {
    if (a->part_count == 1 || b->part_count == 1) {
        return b->part_count == 1 ? a : b;
    }
    if (a->part_count != b->part_count) {
        return NULL;
    }
    int count = a->part_count - 1;
    const Type **components = NEW_ARRAY(arena, const Type *, count);
    bool fits = true;
    for (int i = 0; i < count; i++) {
        components[i] = type_widen(arena, a->parts[i], b->parts[i]);
        if (!components[i]) {
            return NULL;
        }
        fits &= components[i] == a->parts[i];
    }
    return fits ? a : optional_type_make(arena, components, count);
}

static const Type *widen_subtypes(Arena *arena, const Type *a, const Type *b) {
    ListType x = list_type_of(a);
    ListType y = list_type_of(b);
    if (x.element && y.element) {
        return widen_lists(arena, a, x, y);
    }
    const Type *both =
        type_is_optional(a) && type_is_optional(b) ? widen_optionals(arena, a, b) : NULL;
    return both ? both : a->part_count ? variant_with_parts(arena, NULL, 0) : a;
}

void shape_widen(Shape *shape, const Shape *other) {
    if (shape->rank != other->rank) {
        *shape = UNKNOWN_SHAPE;
    }
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] != other->dims[axis]) {
            shape->dims[axis] = SIZE_UNKNOWN;
        }
    }
}

bool shape_refine(Shape *shape, const Shape *hint) {
    if (!shape_compatible(shape, hint)) {
        return false;
    }
    if (shape->rank == RANK_UNKNOWN) {
        *shape = *hint;
    }
    for (int axis = 0; axis < hint->rank; axis++) {
        if (shape->dims[axis] == SIZE_UNKNOWN || size_is_known(hint->dims[axis])) {
            shape->dims[axis] = hint->dims[axis];
        }
    }
    return true;
}

const Type *type_refine(Arena *arena, const Type *type, const Shape *hint) {
    Shape shape = type->shape;
    if (!shape_refine(&shape, hint)) {
        return NULL;
    }
    return shape_equal(&shape, &type->shape) ? type : type_with_shape(arena, type, shape);
}

const Type *type_widen(Arena *arena, const Type *a, const Type *b) {
    if (a->dtype != b->dtype) {
        return NULL;
    }
    Shape shape = a->shape;
    shape_widen(&shape, &b->shape);
    const Type *both = a->dtype == DT_VARIANT ? widen_subtypes(arena, a, b) : a;
    return shape_equal(&shape, &both->shape) ? both : type_with_shape(arena, both, shape);
}

const Type *type_without_symbols(Arena *arena, const Type *type) {
    Type plain = *type;
    for (int axis = 0; axis < plain.shape.rank; axis++) {
        if (!size_is_known(plain.shape.dims[axis])) {
            plain.shape.dims[axis] = SIZE_UNKNOWN;
        }
    }
    if (type->part_count) {
        const Type **parts = NEW_ARRAY(arena, const Type *, type->part_count);
        for (int i = 0; i < type->part_count; i++) {
            parts[i] = type_without_symbols(arena, type->parts[i]);
        }
        plain.parts = parts;
    }
    return type_copy(arena, &plain);
}

const Type *type_of_row(Arena *arena, const Type *type) {
    Shape row = type->shape.rank > 0 ? SCALAR_SHAPE : UNKNOWN_SHAPE;
    for (int axis = 1; axis < type->shape.rank; axis++) {
        shape_push(&row, type->shape.dims[axis]);
    }
    return type_with_shape(arena, type, row);
}
