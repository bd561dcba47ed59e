// Types, bounds and attributes of quantised ops.
#include "ops/quantized/common.h"

#include <math.h>

Affine type_affine(const Type *type) {
    const Quant *quant = type->quant;
    if (!dtype_is_narrow(type->dtype) || !quant || quant->count != 1) {
        status_unwind(fail(RN_UNSUPPORTED,
                           "a tensor of %s has %s, where int8, uint8 or int16 with one is needed",
                           dtype_name(type->dtype), quant ? "several scales" : "no scale"));
    }
    Bounds bounds = dtype_bounds(type->dtype);
    float scale = (float)quant->scales[0];
    if (!(scale > 0 && isfinite(scale)) || quant->zero_points[0] < bounds.min ||
        quant->zero_points[0] > bounds.max) {
        status_unwind(fail(RN_INVALID_MODEL, "the scale %g with the zero point %lld is impossible",
                           scale, (long long)quant->zero_points[0]));
    }
    return (Affine){scale, (int32_t)quant->zero_points[0]};
}

Bounds dtype_bounds(DType dtype) {
    switch (dtype) {
    case DT_I8:
        return (Bounds){INT8_MIN, INT8_MAX};
    case DT_U8:
        return (Bounds){0, UINT8_MAX};
    case DT_I16:
        return (Bounds){INT16_MIN, INT16_MAX};
    default:
        return (Bounds){INT32_MIN, INT32_MAX};
    }
}

Bounds type_bounds(const Type *type, float low, float high) {
    Affine affine = type_affine(type);
    Bounds all = dtype_bounds(type->dtype);
    return (Bounds){(int32_t)fmax(all.min, (double)affine.zero + roundf(low / affine.scale)),
                    (int32_t)fmin(all.max, (double)affine.zero + roundf(high / affine.scale))};
}

static const Type *element_of(Arena *arena, const Type *type) {
    return type_copy(arena,
                     &(Type){.kind = TYPE_ELEMENT, .dtype = type->dtype, .quant = type->quant});
}

Value *build_retype(Builder *b, Value *x, const Type *like) {
    if (value_dtype(x) == like->dtype && quant_equal(x->type->quant, like->quant)) {
        return x;
    }
    build_require(b, value_dtype(x) == like->dtype, "it gives %s where the file declares %s",
                  dtype_name(value_dtype(x)), dtype_name(like->dtype));
    return build_bitcast(b, x, element_of(b->arena, like));
}

Value *build_stored(Builder *b, Value *x) {
    return build_retype(b, x, &(Type){.dtype = value_dtype(x)});
}

IntegerType integer_type(DType dtype) {
    static const IntegerType types[DT_COUNT] = {[DT_U8] = INTEGER_U8,
                                                [DT_I16] = INTEGER_I16,
                                                [DT_I32] = INTEGER_I32,
                                                [DT_F32] = INTEGER_F32};
    return types[dtype];
}

const Attr *attr_element(Arena *arena, const Type *type) {
    return attr_type(arena, element_of(arena, type));
}

const Type *attrs_type(AttrList attrs, const char *name) {
    const Attr *attr = attrs_find(attrs, name);
    if (!attr || attr->kind != ATTR_TYPE) {
        status_unwind(fail(RN_INVALID_MODEL, "it lacks the type \"%s\"", name));
    }
    return attr->type;
}

static int32_t attrs_bound(AttrList attrs, const char *name, Bounds all, int32_t fallback) {
    const Attr *attr = attrs_find(attrs, name);
    return attr && attr->kind == ATTR_INT ? fixed_clamp(attr->integer, all.min, all.max) : fallback;
}

IntegerRange attrs_range(AttrList attrs) {
    const Type *type = attrs_type(attrs, "type");
    Bounds all = dtype_bounds(type->dtype);
    int32_t min = attrs_bound(attrs, "min", all, all.min);
    return (IntegerRange){integer_type(type->dtype), type->quant ? type_affine(type).zero : 0, min,
                          integer_max(min, attrs_bound(attrs, "max", all, all.max))};
}

void infer_typed(Inference *in, Shape shape) {
    const Type *type = attrs_type(in->op->attrs, "type");
    in->results[0] = (Type){.dtype = type->dtype, .shape = shape, .quant = type->quant};
}

Status infer_narrow_operand(const Inference *in, int rank) {
    const Type *x = in->operands[0];
    bool fits = !op_attr(in->op, "operand_type") ||
                attrs_type(in->op->attrs, "operand_type")->dtype == x->dtype;
    REQUIRE(dtype_is_narrow(x->dtype) && fits &&
                (rank > 0 ? x->shape.rank == rank : x->shape.rank >= -rank),
            RN_INVALID_ARGUMENT, "it cannot take %s", describe_type(x).text);
    return OK;
}

Packed prepare_copy(Preparation *p, const void *data, size_t count, size_t element_size) {
    bool fresh;
    Packed packed = prepare_packed(p, NULL, string_from(""), count, element_size, &fresh);
    memcpy(packed.data, data, count * element_size);
    return packed;
}
