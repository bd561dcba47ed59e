// The attributes of an op that is being described. A TF_OperationDescription and a TFE_Op both
// begin with an OpDescription, so one function serves the two.
#include "api.h"

#include "formats/tensorflow/op_traits.h"

// The fields of AttrValue; those of its list are the same, but for `func`.
typedef enum Field { LIST = 1, STRING, INT, FLOAT, BOOL, TYPE, SHAPE, TENSOR, FUNC = 10 } Field;

enum { SINGLE = -1 };

typedef struct Setting {
    OpDescription *description;
    const char *name;
    Field field; // 0 for a whole encoded AttrValue
    int count;   // or SINGLE
    const void *values;
    const size_t *lengths; // where the values are pointers to bytes
    const int *ranks;      // where they are pointers to sizes
} Setting;

static void put_value(Text *out, const Setting *s, int i) {
    const void *const *pointers = s->values;
    if (s->lengths && s->field != FUNC) {
        wire_put_bytes(out, s->field, (String){pointers[i], s->lengths[i]});
    } else if (s->field == FLOAT) {
        uint32_t bits;
        memcpy(&bits, (const float *)s->values + i, sizeof bits);
        wire_put_number(out, FLOAT, WIRE_FIXED32, bits);
    } else if (s->field == INT || s->field == BOOL || s->field == TYPE) {
        wire_put_number(out, s->field, WIRE_VARINT,
                        s->field == INT    ? ((const int64_t *)s->values)[i]
                        : s->field == TYPE ? ((const int *)s->values)[i]
                                           : ((const uint8_t *)s->values)[i] != 0);
    } else if (s->ranks) {
        shape_to_proto(out, SHAPE, s->ranks[i] < 0 ? RANK_UNKNOWN : s->ranks[i], pointers[i]);
    } else {
        size_t opened = wire_open(out, s->field);
        if (s->lengths) {
            wire_put_bytes(out, 1, (String){pointers[i], s->lengths[i]});
        } else {
            tensor_encode(out, pointers[i]);
        }
        wire_close(out, opened);
    }
}

static Status apply(void *context) {
    const Setting *s = context;
    Text *out = NEW(s->description->arena, Text);
    out->arena = s->description->arena;
    if (!s->field) {
        text_append(out, s->values, *s->lengths);
    } else if (s->count == SINGLE) {
        put_value(out, s, 0);
    } else {
        size_t opened = wire_open(out, LIST);
        for (int i = 0; i < s->count; i++) {
            put_value(out, s, i);
        }
        wire_close(out, opened);
    }
    table_set(&s->description->attrs, string_from(s->name), out);
    return OK;
}

void description_try(OpDescription *description, Status (*body)(void *context), void *context) {
    if (!description->fault) {
        description->fault = status_protect(body, context);
    }
}

static void set(Setting setting, TF_Status *status) {
    description_try(setting.description, apply, &setting);
    Status fault = setting.description->fault;
    report(status, fault && status ? status_clone(fault) : OK);
}

// Sets what one entry of OpTraits.sources says, unless the caller has.
static void infer_attr(OpDescription *d, const char *name, char kind, size_t index) {
    if (index >= d->arguments.count || table_get(&d->attrs, string_from(name))) {
        return;
    }
    Argument argument = d->arguments.at[index];
    const int *types = argument.count ? d->input_types.at + argument.first : NULL;
    int64_t count = (int64_t)argument.count;
    if (kind == '#') {
        status_unwind_if(apply(&(Setting){d, name, INT, SINGLE, &count}));
    } else if (types) {
        status_unwind_if(
            apply(&(Setting){d, name, TYPE, kind == '*' ? (int)count : SINGLE, types}));
    }
}

void description_encode(OpDescription *d, Text *out) {
    const OpTraits *traits = op_traits_find(d->op);
    for (const char *source = traits ? traits->sources : "T=0"; *source;) {
        size_t length = strcspn(source, "=#*");
        char *end;
        long index = strtol(source + length + 1, &end, 10);
        infer_attr(d, arena_copy(d->arena, source, length), source[length], index);
        source = end + (*end == ' ');
    }
    wire_put_bytes(out, NODE_OP, string_from(d->op));
    for (size_t i = 0; i < d->attrs.entries.count; i++) {
        const Text *value = d->attrs.entries.at[i].value;
        size_t opened = wire_open(out, NODE_ATTR);
        wire_put_bytes(out, MAP_KEY, d->attrs.entries.at[i].key);
        wire_put_bytes(out, MAP_VALUE, (String){text_string(value), value->size});
        wire_close(out, opened);
    }
}

#define SETTERS(Name, FIELD, type)                                                                 \
    TF_API void TF_SetAttr##Name(OpDescription *d, const char *name, type value) {                 \
        set((Setting){d, name, FIELD, SINGLE, &value}, NULL);                                      \
    }                                                                                              \
    TF_API void TF_SetAttr##Name##List(OpDescription *d, const char *name, const type *values,     \
                                       int count) {                                                \
        set((Setting){d, name, FIELD, count, values}, NULL);                                       \
    }                                                                                              \
    SAME_AS(TFE_OpSetAttr##Name, TF_SetAttr##Name);                                                \
    SAME_AS(TFE_OpSetAttr##Name##List, TF_SetAttr##Name##List)
SETTERS(Int, INT, int64_t);
SETTERS(Float, FLOAT, float);
SETTERS(Bool, BOOL, unsigned char);
SETTERS(Type, TYPE, int);

TF_API void TF_SetAttrString(OpDescription *d, const char *name, const void *value, size_t length) {
    set((Setting){d, name, STRING, SINGLE, &value, &length}, NULL);
}

TF_API void TF_SetAttrStringList(OpDescription *d, const char *name, const void *const *values,
                                 const size_t *lengths, int count) {
    set((Setting){d, name, STRING, count, values, lengths}, NULL);
}

TF_API void TF_SetAttrFuncName(OpDescription *d, const char *name, const char *value,
                               size_t length) {
    set((Setting){d, name, FUNC, SINGLE, &value, &length}, NULL);
}

TF_API void TFE_OpSetAttrShape(OpDescription *d, const char *name, const int64_t *dims, int rank,
                               TF_Status *status) {
    set((Setting){d, name, SHAPE, SINGLE, &dims, .ranks = &rank}, status);
}

TF_API void TFE_OpSetAttrShapeList(OpDescription *d, const char *name, const int64_t *const *dims,
                                   const int *ranks, int count, TF_Status *status) {
    set((Setting){d, name, SHAPE, count, dims, .ranks = ranks}, status);
}

TF_API void TF_SetAttrShape(OpDescription *d, const char *name, const int64_t *dims, int rank) {
    TFE_OpSetAttrShape(d, name, dims, rank, NULL);
}

TF_API void TF_SetAttrShapeList(OpDescription *d, const char *name, const int64_t *const *dims,
                                const int *ranks, int count) {
    TFE_OpSetAttrShapeList(d, name, dims, ranks, count, NULL);
}

TF_API void TF_SetAttrTensorShapeProto(OpDescription *d, const char *name, const void *proto,
                                       size_t length, TF_Status *status) {
    set((Setting){d, name, SHAPE, SINGLE, &proto, &length}, status);
}

TF_API void TF_SetAttrTensorShapeProtoList(OpDescription *d, const char *name,
                                           const void *const *protos, const size_t *lengths,
                                           int count, TF_Status *status) {
    set((Setting){d, name, SHAPE, count, protos, lengths}, status);
}

TF_API void TF_SetAttrTensor(OpDescription *d, const char *name, TF_Tensor *value,
                             TF_Status *status) {
    set((Setting){d, name, TENSOR, SINGLE, &value}, status);
}

TF_API void TF_SetAttrTensorList(OpDescription *d, const char *name, TF_Tensor *const *values,
                                 int count, TF_Status *status) {
    set((Setting){d, name, TENSOR, count, values}, status);
}

TF_API void TF_SetAttrValueProto(OpDescription *d, const char *name, const void *proto,
                                 size_t length, TF_Status *status) {
    set((Setting){d, name, 0, SINGLE, proto, &length}, status);
}

SAME_AS(TFE_OpSetAttrString, TF_SetAttrString);
SAME_AS(TFE_OpSetAttrStringList, TF_SetAttrStringList);
SAME_AS(TFE_OpSetAttrFunctionName, TF_SetAttrFuncName);
SAME_AS(TFE_OpSetAttrTensor, TF_SetAttrTensor);
SAME_AS(TFE_OpSetAttrValueProto, TF_SetAttrValueProto);
