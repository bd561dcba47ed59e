// Reading and writing the variables of a session.
#include "ops/bind.h"
#include "ops/build.h"

// Streaming models touch a dozen variables in a call of microseconds.
static Status prepare_name(Preparation *p, const void **name) {
    *name = &op_require_attr(p->op, "name", ATTR_STRING)->string;
    return OK;
}

static Status infer_read(Inference *in) {
    op_require_attr(in->op, "name", ATTR_STRING);
    in->results[0] = *op_require_attr(in->op, "type", ATTR_TYPE)->type;
    return OK;
}

static Status eval_read(Evaluation *e) {
    String name = *(const String *)e->prepared;
    const Tensor *value = state_variable(e->state, name);
    REQUIRE(value, RN_INVALID_ARGUMENT, "variable \"%.*s\" has no value yet", STRING_ARGS(name));
    const Type *type = e->op->results[0].type;
    REQUIRE(value->dtype == type->dtype && shape_compatible(&value->shape, &type->shape),
            RN_INVALID_ARGUMENT, "variable \"%.*s\" holds %s, but is read as %s", STRING_ARGS(name),
            describe(value->dtype, &value->shape).text, describe_type(type).text);
    // A later write frees the variable's strings.
    const void *data =
        value->dtype == DT_STRING ? tensor_clone(e->lasting, value).data : value->data;
    memcpy(eval_result(e, 0, value->shape), data, tensor_bytes(value));
    return OK;
}

static Status infer_write(Inference *in) {
    op_require_attr(in->op, "name", ATTR_STRING);
    REQUIRE(in->operands[0]->dtype <= DT_STRING, RN_UNSUPPORTED, "a variable cannot hold a %s",
            dtype_name(in->operands[0]->dtype));
    return OK;
}

static Status eval_write(Evaluation *e) {
    state_assign(e->state, *(const String *)e->prepared, &e->operands[0]);
    return OK;
}

static const OpDef read_op = {
    "rn.variable_read",  OP_DYNAMIC | OP_READS_STATE, .results = 1,
    .infer = infer_read, .eval = eval_read,           .prepare = prepare_name,
};
static const OpDef write_op = {
    "rn.variable_write", OP_WRITES_STATE | OP_ANY_RANK, .operands = 1, .infer = infer_write,
    .eval = eval_write,  .prepare = prepare_name,
};

const OpDef *const variable_ops[] = {&read_op, &write_op, NULL};

Value *build_variable_read(Builder *b, String name, const Type *type) {
    AttrList attrs =
        ATTRS({"name", attr_string(b->arena, name)}, {"type", attr_type(b->arena, type)});
    return build_value(b, &read_op, NO_VALUES, attrs);
}

void build_variable_write(Builder *b, String name, Value *value) {
    build_op(b, &write_op, VALUES(value), ATTRS({"name", attr_string(b->arena, name)}), 0);
}
