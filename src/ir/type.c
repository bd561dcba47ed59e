// Making and comparing types.
#include "ir/type.h"

const Type *type_copy(Arena *arena, const Type *type) {
    Type *copy = NEW(arena, Type);
    *copy = *type;
    return copy;
}

const Type *type_tensor(Arena *arena, DType dtype, Shape shape) {
    return type_copy(arena, &(Type){TYPE_TENSOR, dtype, shape});
}

const Type *type_element(Arena *arena, DType dtype) {
    return type_copy(arena, &(Type){TYPE_ELEMENT, dtype});
}

const Type *type_with_shape(Arena *arena, const Type *type, Shape shape) {
    Type shaped = *type;
    shaped.kind = TYPE_TENSOR;
    shaped.shape = shape;
    return type_copy(arena, &shaped);
}

const Type *type_function(Arena *arena, const Type *const *inputs, int input_count,
                          const Type *const *results, int result_count) {
    int count = input_count + result_count;
    const Type **parts = NEW_ARRAY(arena, const Type *, count);
    for (int i = 0; i < count; i++) {
        parts[i] = i < input_count ? inputs[i] : results[i - input_count];
    }
    return type_copy(arena, &(Type){.kind = TYPE_FUNCTION,
                                    .parts = parts,
                                    .part_count = count,
                                    .input_count = input_count});
}

bool quant_equal(const Quant *a, const Quant *b) {
    if (a == b || !a || !b) {
        return a == b;
    }
    return a->expressed == b->expressed && a->bits == b->bits && a->min == b->min &&
           a->max == b->max && a->axis == b->axis && a->count == b->count &&
           memcmp(a->scales, b->scales, a->count * sizeof *a->scales) == 0 &&
           memcmp(a->zero_points, b->zero_points, a->count * sizeof *a->zero_points) == 0;
}

static bool spelled_alike(const Type *a, const Type *b) {
    return strcmp(a->spelling ? a->spelling : "", b->spelling ? b->spelling : "") == 0;
}

static bool parts_agree(const Type *a, const Type *b, bool (*agree)(const Type *, const Type *)) {
    bool all = a->part_count == b->part_count && a->input_count == b->input_count;
    for (int i = 0; all && i < a->part_count; i++) {
        all = agree(a->parts[i], b->parts[i]);
    }
    return all;
}

bool type_equal(const Type *a, const Type *b) {
    return a == b || (a->kind == b->kind && a->dtype == b->dtype &&
                      shape_equal(&a->shape, &b->shape) && quant_equal(a->quant, b->quant) &&
                      spelled_alike(a, b) && parts_agree(a, b, type_equal));
}

bool type_compatible(const Type *a, const Type *b) {
    if (a->kind != b->kind) {
        return false;
    }
    if (a->kind == TYPE_OPAQUE) {
        return spelled_alike(a, b);
    }
    bool dtypes = a->dtype == b->dtype || a->dtype == DT_NONE || b->dtype == DT_NONE;
    bool has_parts = a->kind == TYPE_FUNCTION || (a->part_count && b->part_count);
    return dtypes && shape_compatible(&a->shape, &b->shape) &&
           (!has_parts || parts_agree(a, b, type_compatible));
}
