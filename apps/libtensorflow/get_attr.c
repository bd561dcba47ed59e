// Reading the attributes of an operation.
#include "api.h"

#include "base/checked.h"

// In the order of TF_AttrType.
typedef enum AttrType { STRING, INT, FLOAT, BOOL, TYPE, SHAPE, TENSOR, PLACEHOLDER, FUNC } AttrType;

typedef struct TF_AttrMetadata {
    unsigned char is_list;
    int64_t list_size;
    AttrType type;
    int64_t total_size; // the bytes of strings, or the axes of shapes
} TF_AttrMetadata;

static const Tf__AttrValue *find_any(TF_Operation *operation, const char *name, TF_Status *status) {
    if (!report(status, operation_prepare(operation))) {
        return NULL;
    }
    const Tf__AttrValue *value = node_def_attr(operation->node->def, string_from(name));
    if (!value) {
        report(status, fail(RN_INVALID_ARGUMENT, "node \"%s\" has no attribute \"%s\"",
                            operation->node->name.data, name));
    }
    return value;
}

// A single value, seen as a list of one.
static Tf__ListValue as_list(const Tf__AttrValue *value) {
    Tf__AttrValue *one = (Tf__AttrValue *)value;
#define ONE(kind, field)                                                                           \
    case TF__ATTR_VALUE__VALUE_##kind:                                                             \
        return (Tf__ListValue){.n_##field = 1, .field = &one->field};
    switch (value->value_case) {
        ONE(S, s)
        ONE(I, i)
        ONE(F, f)
        ONE(B, b)
        ONE(TYPE, type)
        ONE(SHAPE, shape)
        ONE(TENSOR, tensor)
        ONE(FUNC, func)
    case TF__ATTR_VALUE__VALUE_LIST:
        return *value->list;
    default:
        return (Tf__ListValue){0};
    }
#undef ONE
}

static TF_AttrMetadata metadata_of(const Tf__AttrValue *value) {
    Tf__ListValue list = as_list(value);
    const size_t counts[] = {list.n_s,     list.n_i,      list.n_f, list.n_b,   list.n_type,
                             list.n_shape, list.n_tensor, 0,        list.n_func};
    bool is_list = value->value_case == TF__ATTR_VALUE__VALUE_LIST;
    TF_AttrMetadata metadata = {is_list, is_list ? 0 : -1, INT, list.n_s || list.n_shape ? 0 : -1};
    for (size_t type = 0; type < COUNT_OF(counts); type++) {
        if (counts[type]) {
            metadata.type = (AttrType)type;
            metadata.list_size = is_list ? (int64_t)counts[type] : -1;
        }
    }
    for (size_t i = 0; i < list.n_s; i++) {
        metadata.total_size += (int64_t)list.s[i].len;
    }
    for (size_t i = 0; i < list.n_shape; i++) {
        bool unknown = list.shape[i]->unknown_rank;
        metadata.total_size += unknown ? -!is_list : (int64_t)list.shape[i]->n_dim;
    }
    return metadata;
}

TF_API TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *operation, const char *name,
                                                   TF_Status *status) {
    const Tf__AttrValue *value = find_any(operation, name, status);
    return value ? metadata_of(value) : (TF_AttrMetadata){0};
}

// Empty after a fault.
static Tf__ListValue find(TF_Operation *operation, const char *name, AttrType type,
                          TF_Status *status) {
    const Tf__AttrValue *value = find_any(operation, name, status);
    if (value && metadata_of(value).type != type && metadata_of(value).list_size != 0) {
        report(status, fail(RN_INVALID_ARGUMENT, "attribute \"%s\" has another type", name));
        value = NULL;
    }
    return value ? as_list(value) : (Tf__ListValue){0};
}

#define GETTERS(Name, KIND, field, type)                                                           \
    TF_API void TF_OperationGetAttr##Name##List(TF_Operation *operation, const char *name,         \
                                                type *values, int most, TF_Status *status) {       \
        Tf__ListValue list = find(operation, name, KIND, status);                                  \
        for (int64_t k = 0; k < int_min((int64_t)list.n_##field, most); k++) {                     \
            values[k] = (type)list.field[k];                                                       \
        }                                                                                          \
    }                                                                                              \
    TF_API void TF_OperationGetAttr##Name(TF_Operation *operation, const char *name, type *value,  \
                                          TF_Status *status) {                                     \
        TF_OperationGetAttr##Name##List(operation, name, value, 1, status);                        \
    }
GETTERS(Int, INT, i, int64_t)
GETTERS(Float, FLOAT, f, float)
GETTERS(Bool, BOOL, b, unsigned char)
GETTERS(Type, TYPE, type, int)

TF_API void TF_OperationGetAttrString(TF_Operation *operation, const char *name, void *value,
                                      size_t most, TF_Status *status) {
    Tf__ListValue list = find(operation, name, STRING, status);
    if (list.n_s && list.s->len && most) {
        memcpy(value, list.s->data, list.s->len < most ? list.s->len : most);
    }
}

static bool has_room(size_t needed, size_t room, TF_Status *status) {
    return needed <= room || report(status, fail(RN_INVALID_ARGUMENT, "the storage is too small"));
}

TF_API void TF_OperationGetAttrStringList(TF_Operation *operation, const char *name, void **values,
                                          size_t *lengths, int most, char *storage, size_t room,
                                          TF_Status *status) {
    Tf__ListValue list = find(operation, name, STRING, status);
    for (int64_t i = 0; i < int_min((int64_t)list.n_s, most); i++) {
        String string = string_of_bytes(list.s[i]);
        if (!has_room(string.size, room, status)) {
            return;
        }
        values[i] = string.size ? memcpy(storage, string.data, string.size) : storage;
        lengths[i] = string.size;
        storage += string.size;
        room -= string.size;
    }
}

static void copy_dims(const Tf__TensorShapeProto *shape, int64_t *dims, int64_t most) {
    for (int64_t i = 0; i < int_min((int64_t)shape->n_dim, most); i++) {
        dims[i] = shape->dim[i]->size;
    }
}

TF_API void TF_OperationGetAttrShape(TF_Operation *operation, const char *name, int64_t *dims,
                                     int most, TF_Status *status) {
    Tf__ListValue list = find(operation, name, SHAPE, status);
    if (list.n_shape) {
        copy_dims(list.shape[0], dims, most);
    }
}

TF_API void TF_OperationGetAttrShapeList(TF_Operation *operation, const char *name, int64_t **dims,
                                         int *ranks, int most, int64_t *storage, int room,
                                         TF_Status *status) {
    Tf__ListValue list = find(operation, name, SHAPE, status);
    for (int64_t i = 0; i < int_min((int64_t)list.n_shape, most); i++) {
        const Tf__TensorShapeProto *shape = list.shape[i];
        if (!has_room(shape->n_dim, int_max(room, 0), status)) {
            return;
        }
        ranks[i] = shape->unknown_rank ? -1 : (int)shape->n_dim;
        dims[i] = storage;
        copy_dims(shape, storage, room);
        storage += shape->n_dim;
        room -= (int)shape->n_dim;
    }
}

typedef struct Decoding {
    Arena *arena;
    const Tf__TensorProto *proto;
    TF_Tensor **tensor;
} Decoding;

static Status decode_tensor(void *context) {
    const Decoding *job = context;
    Tensor value = constant_tensor(constant_from_proto(job->arena, job->proto, NULL));
    rn_tensor view = {(rn_dtype)value.dtype, value.shape.rank, value.shape.dims, value.data};
    *job->tensor = tensor_copy_out(&view, job->proto->dtype);
    return *job->tensor ? OK : status_out_of_memory();
}

TF_API void TF_OperationGetAttrTensorList(TF_Operation *operation, const char *name,
                                          TF_Tensor **tensors, int most, TF_Status *status) {
    Tf__ListValue list = find(operation, name, TENSOR, status);
    bool sound = true;
    for (int64_t i = 0; sound && i < int_min((int64_t)list.n_tensor, most); i++) {
        Decoding job = {try_arena(), list.tensor[i], &tensors[i]};
        tensors[i] = NULL;
        sound = report(status,
                       job.arena ? status_protect(decode_tensor, &job) : status_out_of_memory());
        arena_free(job.arena);
    }
}

TF_API void TF_OperationGetAttrTensor(TF_Operation *operation, const char *name, TF_Tensor **tensor,
                                      TF_Status *status) {
    *tensor = NULL;
    TF_OperationGetAttrTensorList(operation, name, tensor, 1, status);
}

TF_API void TF_OperationGetAttrValueProto(TF_Operation *operation, const char *name,
                                          TF_Buffer *buffer, TF_Status *status) {
    Wire wire = wire_from(find_any(operation, name, status) ? operation->node->bytes : (String){0});
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == NODE_ATTR && string_is(wire_find(field.bytes, MAP_KEY), name)) {
            report(status, buffer_fill(buffer, wire_find(field.bytes, MAP_VALUE)));
            return;
        }
    }
}
