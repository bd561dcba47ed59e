// Ops that the caller of the library computes.
#include "ops/callback.h"

#include "ir/attr_tensor.h"

typedef struct Callback {
    OpDef def;
    rn_custom_op custom;
} Callback;

typedef struct Call {
    rn_call visible;
    Evaluation *e;
    bool *is_set;
    Status fault;
    // The output being set.
    size_t index;
    const rn_tensor *tensor;
} Call;

// The attribute "results" holds what was declared. The rest is taken to be as in the first operand.
static Status infer_callback(Inference *in) {
    const Attr *declared = op_require_attr(in->op, "results", ATTR_ARRAY);
    REQUIRE(declared->array.count == (size_t)in->op->result_count, RN_INVALID_MODEL,
            "a callback needs a type for each result");
    for (int i = 0; i < in->op->operand_count; i++) {
        REQUIRE(in->operands[i]->dtype <= DT_STRING, RN_UNSUPPORTED, "a callback cannot take a %s",
                dtype_name(in->operands[i]->dtype));
    }
    for (int i = 0; i < in->op->result_count; i++) {
        REQUIRE(declared->array.at[i]->kind == ATTR_TYPE, RN_INVALID_MODEL,
                "a result lacks its type");
        const Type *type = declared->array.at[i]->type;
        Type *result = &in->results[i];
        result->dtype = type->dtype;
        result->shape = type->shape;
        if (in->op->operand_count > 0 && type->dtype == DT_NONE) {
            result->dtype = in->operands[0]->dtype;
        }
        if (in->op->operand_count > 0 && type->shape.rank == RANK_UNKNOWN) {
            result->shape.rank = in->operands[0]->shape.rank;
            for (int axis = 0; axis < result->shape.rank; axis++) {
                result->shape.dims[axis] = SIZE_UNKNOWN;
            }
        }
        REQUIRE(result->dtype != DT_NONE && result->dtype <= DT_STRING && result->shape.rank >= 0,
                RN_INVALID_ARGUMENT, "the callback must declare the type and rank of output %d", i);
    }
    return OK;
}

static rn_tensor public_tensor(DType dtype, const Shape *shape, const void *data) {
    return (rn_tensor){(rn_dtype)dtype, shape->rank, shape->dims, data};
}

static Status set_output(void *context) {
    Call *call = context;
    const rn_tensor *given = call->tensor;
    REQUIRE(call->index < call->visible.output_count && !call->is_set[call->index],
            RN_INVALID_ARGUMENT, "the callback set output %zu twice, or there is no such output",
            call->index);
    REQUIRE(given->rank >= 0 && given->rank <= MAX_RANK && given->dtype > RN_NO_DTYPE &&
                given->dtype <= RN_STRING,
            RN_INVALID_ARGUMENT, "the callback gave a tensor without a valid type and rank");
    Tensor tensor = {(DType)given->dtype, {given->rank}, (void *)given->data};
    for (int axis = 0; axis < given->rank; axis++) {
        tensor.shape.dims[axis] = given->dims[axis];
    }
    const Type *wanted = call->e->op->results[call->index].type;
    REQUIRE(tensor.dtype == wanted->dtype && shape_compatible(&tensor.shape, &wanted->shape),
            RN_INVALID_ARGUMENT,
            "the callback gave %s as output %zu, which is declared or taken to be %s",
            describe(tensor.dtype, &tensor.shape).text, call->index, describe_type(wanted).text);
    void *data = eval_result(call->e, (int)call->index, tensor.shape);
    if (tensor_count(&tensor) > 0) {
        memcpy(data,
               tensor.dtype == DT_STRING ? tensor_clone(call->e->lasting, &tensor).data
                                         : tensor.data,
               tensor_bytes(&tensor));
    }
    call->is_set[call->index] = true;
    return OK;
}

bool rn_call_set_output(rn_call *call, size_t index, const rn_tensor *tensor) {
    Call *whole = (Call *)call;
    whole->index = index;
    whole->tensor = tensor;
    // Nothing may unwind through the caller's frames.
    whole->fault = whole->fault ? whole->fault : status_protect(set_output, whole);
    return !whole->fault;
}

static Status eval_callback(Evaluation *e) {
    const Op *op = e->op;
    const rn_custom_op *custom = &((const Callback *)op_def(op))->custom;
    rn_tensor *inputs = NEW_ARRAY(e->scratch, rn_tensor, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        inputs[i] = public_tensor(e->operands[i].dtype, &e->operands[i].shape, e->operands[i].data);
    }
    AttrList attrs = op_require_attr(op, "attributes", ATTR_DICT)->dict;
    rn_attribute *attributes = NEW_ARRAY(e->scratch, rn_attribute, attrs.count);
    size_t count = 0;
    for (size_t i = 0; i < attrs.count; i++) {
        const Attr *attr = attrs.at[i].value;
        if (attr->kind == ATTR_CONSTANT && attr->constant->data) {
            const Type *type = attr->constant->type;
            attributes[count++] = (rn_attribute){
                attrs.at[i].name, public_tensor(type->dtype, &type->shape, attr->constant->data)};
        }
    }
    Call call = {{inputs, op->operand_count, attributes, count, op->result_count},
                 e,
                 NEW_ARRAY(e->scratch, bool, op->result_count)};
    const char *message = custom->run(custom->context, &call.visible);
    TRY(call.fault);
    REQUIRE(!message, RN_INVALID_ARGUMENT, "%s", message);
    for (int i = 0; i < op->result_count; i++) {
        REQUIRE(call.is_set[i], RN_INVALID_ARGUMENT, "the callback did not set output %d", i);
    }
    return OK;
}

static const Attr *tensor_attributes(const Op *op) {
    Arena *arena = op->module->arena;
    ARRAY(NamedAttr) tensors = {0};
    for (size_t i = 0; i < op->attrs.count; i++) {
        const char *name = op->attrs.at[i].name;
        Constant *constant = attr_to_constant(arena, op->attrs.at[i].value, DT_NONE);
        if (constant && constant->type->dtype <= DT_STRING && name[0] != '_' &&
            !strchr(name, '.') && strcmp(name, "device") != 0) {
            constant_data(constant);
            ARRAY_PUSH(arena, tensors, (NamedAttr){name, attr_constant(arena, constant)});
        }
    }
    return attr_dict(arena, (AttrList){tensors.at, tensors.count});
}

static Status declared_type(Arena *arena, const rn_tensor_info *info, const Type **type) {
    REQUIRE(info->rank >= RANK_UNKNOWN && info->rank <= MAX_RANK && info->dtype <= RN_STRING,
            RN_INVALID_ARGUMENT, "the callback declares an output without a valid type and rank");
    Shape shape = {info->rank};
    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = info->dims && info->dims[axis] >= 0 ? info->dims[axis] : SIZE_UNKNOWN;
    }
    *type = type_tensor(arena, (DType)info->dtype, shape);
    return OK;
}

Status callback_attach(Op *op, const rn_custom_op *custom) {
    Module *module = op->module;
    Arena *arena = module->arena;
    REQUIRE(custom->run, RN_INVALID_ARGUMENT, "the callback has no function");
    size_t count = custom->output_count > 0 ? custom->output_count : (size_t)op->result_count;
    REQUIRE(count >= (size_t)op->result_count, RN_INVALID_ARGUMENT,
            "the op has %d outputs, but the callback declares %zu", op->result_count, count);
    const Type **types = NEW_ARRAY(arena, const Type *, count);
    const Attr **results = NEW_ARRAY(arena, const Attr *, count);
    for (size_t i = 0; i < count; i++) {
        if (custom->output_count > 0) {
            TRY(declared_type(arena, &custom->outputs[i], &types[i]));
        } else {
            types[i] = op->results[i].type;
        }
        results[i] = attr_type(arena, types[i]);
    }
    OpName *name =
        module_name(module, string_from(arena_printf(arena, "rn.callback.%s", custom->name)));
    if (!name->def) {
        Callback *callback = NEW(arena, Callback);
        // It counts as reading state, so that it is neither folded nor merged with another call.
        *callback = (Callback){{name->text, OP_DYNAMIC | OP_READS_STATE, VARIADIC, 0, VARIADIC,
                                .infer = infer_callback, .eval = eval_callback},
                               {name->text, custom->run, custom->context}};
        name->def = &callback->def;
    }
    Op *call =
        op_create(module, &(OpSpec){name, op->location, op_operands(op, 0), types, (int)count,
                                    ATTRS({"results", attr_array(arena, results, count)},
                                          {"attributes", tensor_attributes(op)})});
    op_insert(call, op->block, op);
    op_replace(op, op_results(call));
    return OK;
}
