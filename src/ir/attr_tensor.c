// Attributes as tensors.
#include "ir/attr_tensor.h"

static DType natural_dtype(const Attr *attr) {
    static const DType dtypes[ATTR_OPAQUE + 1] = {[ATTR_BOOL] = DT_BOOL,
                                                  [ATTR_INT] = DT_I64,
                                                  [ATTR_FLOAT] = DT_F32,
                                                  [ATTR_STRING] = DT_STRING};
    if (attr->kind == ATTR_ARRAY) {
        return attr->array.count > 0 ? dtypes[attr->array.at[0]->kind] : DT_I64;
    }
    return dtypes[attr->kind];
}

static bool set_element(DType dtype, void *data, size_t index, const Attr *attr) {
    if (attr->kind == ATTR_STRING && dtype == DT_STRING) {
        ((String *)data)[index] = attr->string;
        return true;
    }
    if (attr->kind == ATTR_FLOAT && dtype_is_float(dtype)) {
        element_set(dtype, data, index, attr->real);
        return true;
    }
    if ((attr->kind != ATTR_INT && attr->kind != ATTR_BOOL) || !dtype_is_plain(dtype)) {
        return false;
    }
    element_set_int(dtype, data, index, attr->integer);
    return dtype_is_float(dtype) || element_get_int(dtype, data, index) == attr->integer;
}

Constant *attr_to_constant(Arena *arena, const Attr *attr, DType dtype) {
    if (attr->kind == ATTR_CONSTANT) {
        return dtype == DT_NONE || dtype == attr->constant->type->dtype ? attr->constant : NULL;
    }
    dtype = dtype == DT_NONE ? natural_dtype(attr) : dtype;
    if (dtype == DT_NONE || dtype > DT_STRING) {
        return NULL;
    }
    bool is_list = attr->kind == ATTR_ARRAY;
    size_t count = is_list ? attr->array.count : 1;
    void *data = arena_alloc(arena, count, dtype_size(dtype));
    for (size_t i = 0; i < count; i++) {
        if (!set_element(dtype, data, i, is_list ? attr->array.at[i] : attr)) {
            return NULL;
        }
    }
    Shape shape = is_list ? SHAPE((Size)count) : SCALAR_SHAPE;
    return constant_adopt(arena, type_tensor(arena, dtype, shape), data);
}
