// From Attr to AttrValue.
#include "formats/tensorflow/export_attrs.h"

#include "proto/tensor.h"

// Field numbers, as in model.proto. A ListValue numbers its lists as an AttrValue its values.
enum { NODE_ATTR = 5, ENTRY_NAME = 1, ENTRY_VALUE = 2 };
enum { VALUE_LIST = 1, VALUE_S, VALUE_I, VALUE_F, VALUE_B, VALUE_TYPE, VALUE_SHAPE, VALUE_TENSOR };

static bool is_encodable_item(const Attr *attr) {
    switch (attr->kind) {
    case ATTR_BOOL:
    case ATTR_INT:
    case ATTR_FLOAT:
    case ATTR_STRING:
    case ATTR_SHAPE:
        return true;
    case ATTR_TYPE:
        return attr->type->dtype != DT_NONE && attr->type->dtype != DT_OPAQUE &&
               !attr->type->spelling;
    case ATTR_CONSTANT:
        return attr->constant->type->dtype <= DT_STRING && !attr->constant->type->quant;
    default:
        return false;
    }
}

bool attr_is_encodable(const Attr *attr) {
    for (size_t i = 0; attr->kind == ATTR_ARRAY && i < attr->array.count; i++) {
        if (!is_encodable_item(attr->array.at[i])) {
            return false;
        }
    }
    return attr->kind == ATTR_ARRAY || is_encodable_item(attr);
}

static void encode_tensor(Text *out, const Constant *constant) {
    Arena *scratch = arena_create(out->arena);
    const Type *type = constant->type;
    size_t opened = wire_open(out, VALUE_TENSOR);
    tensor_to_proto(
        out, &(Tensor){type->dtype, type->shape, (void *)constant_borrow(constant, scratch)}, true);
    wire_close(out, opened);
    arena_free(scratch);
}

static uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void encode_value(Text *out, const Attr *attr) {
    switch (attr->kind) {
    case ATTR_BOOL:
    case ATTR_INT:
        wire_put_number(out, attr->kind == ATTR_INT ? VALUE_I : VALUE_B, WIRE_VARINT,
                        attr->integer);
        break;
    case ATTR_FLOAT:
        wire_put_number(out, VALUE_F, WIRE_FIXED32, float_bits((float)attr->real));
        break;
    case ATTR_STRING:
        wire_put_bytes(out, VALUE_S, attr->string);
        break;
    case ATTR_TYPE:
        wire_put_number(out, VALUE_TYPE, WIRE_VARINT, dtype_to_proto(attr->type->dtype));
        break;
    case ATTR_SHAPE:
        shape_to_proto(out, VALUE_SHAPE, attr->type->shape.rank, attr->type->shape.dims);
        break;
    case ATTR_CONSTANT:
        encode_tensor(out, attr->constant);
        break;
    default: {
        size_t list = wire_open(out, VALUE_LIST);
        for (size_t i = 0; i < attr->array.count; i++) {
            encode_value(out, attr->array.at[i]);
        }
        wire_close(out, list);
    }
    }
}

void attr_encode(Text *out, const char *name, const Attr *attr) {
    size_t entry = wire_open(out, NODE_ATTR);
    wire_put_bytes(out, ENTRY_NAME, string_from(name));
    size_t value = wire_open(out, ENTRY_VALUE);
    encode_value(out, attr);
    wire_close(out, value);
    wire_close(out, entry);
}
