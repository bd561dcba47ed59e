// Tensors as the bytes of a TensorProto.
#include "ops/host/host.h"
#include "proto/tensor.h"

static Status infer_serialize_tensor(Inference *in) {
    host_match(in, "tensor:T[*] -> string[]");
    REQUIRE(in->operands[0]->dtype <= DT_STRING, RN_UNSUPPORTED, "a variant cannot be serialised");
    return OK;
}

static Status eval_serialize_tensor(Evaluation *e) {
    Text bytes = {.arena = e->scratch};
    tensor_to_proto(&bytes, &e->operands[0], true);
    memcpy(host_new_string(e, bytes.size, e->results[0].data), bytes.data, bytes.size);
    return OK;
}

// parse_tensor(serialized) {out_type, shape}: the tensor must fit `shape`. Where that has no rank,
// any tensor does, and the result is a vector of its elements.
static const Shape *wanted_shape(const Op *op) {
    return &op_require_attr(op, "shape", ATTR_SHAPE)->type->shape;
}

static Status infer_parse_tensor(Inference *in) {
    host_match(in, "serialized:string[]");
    DType dtype = op_dtype(in->op, "out_type", DT_NONE);
    REQUIRE(dtype != DT_NONE && dtype <= DT_STRING, RN_UNSUPPORTED,
            "only numbers and strings can be parsed");
    const Shape *shape = wanted_shape(in->op);
    host_set_result(in, 0, dtype, shape->rank == RANK_UNKNOWN ? SHAPE(SIZE_UNKNOWN) : *shape);
    return OK;
}

typedef struct Parsing {
    Evaluation *e;
    Constant *parsed;
} Parsing;

static Status parse(void *context) {
    Parsing *p = context;
    Evaluation *e = p->e;
    const Tf__TensorProto *proto = NULL;
    TRY(message_decode(e->scratch, &tf__tensor_proto__descriptor, operand_strings(e, 0)[0],
                       &proto));
    DType wanted = e->results[0].dtype;
    host_check((int)proto->dtype == dtype_to_proto(wanted), "it holds %s, not %s",
               proto->dtype ? dtype_name(dtype_from_proto((int)proto->dtype)) : "no type",
               dtype_name(wanted));
    p->parsed = constant_from_proto(e->scratch, proto, NULL);
    return OK;
}

static Status eval_parse_tensor(Evaluation *e) {
    Parsing p = {e};
    Status damage = status_protect(parse, &p);
    if (damage && rn_status_code(damage) != RN_EXHAUSTED) {
        // The fault is the input's, though the reader takes it for the model's.
        Status fault = fail(RN_INVALID_ARGUMENT, "the serialised tensor is not valid: %s",
                            rn_status_message(damage));
        rn_status_free(damage);
        return fault;
    }
    TRY(damage);
    const Type *type = p.parsed->type;
    const Shape *wanted = wanted_shape(e->op);
    host_check(shape_compatible(&type->shape, wanted), "the serialised tensor is %s, not %s",
               describe_type(type).text, describe(type->dtype, wanted).text);
    int64_t count = constant_count(p.parsed);
    void *out = eval_result(e, 0, wanted->rank == RANK_UNKNOWN ? SHAPE(count) : type->shape);
    constant_read(p.parsed, out);
    String *strings = type->dtype == DT_STRING ? out : NULL;
    for (int64_t i = 0, last = 0; strings && i < count; i++) {
        // The last listed string may stand for all the rest, and is kept once.
        const String *given = p.parsed->data;
        last = i > 0 && given[i].data == given[last].data && given[i].size == given[last].size
                   ? last
                   : i;
        strings[i] = last < i ? strings[last] : host_keep(e, given[i].data, given[i].size);
    }
    return OK;
}

HOST_OP(serialize_tensor, 0, 1, 1);
HOST_OP(parse_tensor, OP_DYNAMIC, 1, 1);

const OpDef *const serialized_ops[] = {&serialize_tensor_op, &parse_tensor_op, NULL};
