// rn.const, and reading constants back from values.
#include "ops/build.h"
#include "ops/facts.h"
#include "ops/fold.h"

static Constant *constant_of(const Op *op) {
    return op_require_attr(op, "value", ATTR_CONSTANT)->constant;
}

static Status infer_const(Inference *in) {
    in->results[0] = *constant_of(in->op)->type;
    REQUIRE(in->results[0].dtype != DT_NONE && in->results[0].dtype != DT_OPAQUE, RN_UNSUPPORTED,
            "the constant's type is not supported");
    return OK;
}

static Status eval_const(Evaluation *e) {
    constant_read(constant_of(e->op), e->results[0].data);
    return OK;
}

static void const_facts(const Inference *in, Size *facts) {
    Constant *constant = constant_of(in->op);
    const Size *known = facts_of_data(in->arena, constant->type, constant_data(constant));
    memcpy(facts, known, constant_count(constant) * sizeof *facts);
}

static const OpDef const_op = {
    "rn.const", .results = 1, .infer = infer_const, .eval = eval_const, .facts = const_facts,
};

const OpDef *const const_ops[] = {&const_op, NULL};

// Fills in the rest of a record that has its constant, on its first use.
static Value *build_interned(Builder *b, Interned *interned) {
    const Type *type = interned->constant->type;
    if (type->dtype == DT_NONE || type->dtype == DT_OPAQUE) {
        build_fail(b, RN_UNSUPPORTED, "the constant's type is not supported");
    }
    if (!interned->attr.value) {
        if (type_has_facts(type)) {
            interned->facts = facts_of_data(b->arena, type, constant_data(interned->constant));
        }
        interned->attr = (NamedAttr){"value", attr_constant(b->arena, interned->constant)};
    }
    Op *op = op_create(b->module,
                       &(OpSpec){b->module->coded[OP_CONST], b->location, NO_VALUES, &type, 1});
    op->attrs = (AttrList){&interned->attr, 1};
    op->results[0].facts = interned->facts;
    op_insert(op, b->block, b->before);
    return &op->results[0];
}

Value *build_constant(Builder *b, Constant *constant) {
    Interned *interned = interned_of(b->module, constant);
    if (!interned) {
        interned = NEW(b->arena, Interned);
        interned->constant = constant;
    }
    return build_interned(b, interned);
}

Value *build_tensor(Builder *b, DType dtype, Shape shape, const void *data) {
    Interned *interned = interned_find(b->module, dtype, &shape, data);
    return interned && interned->constant
               ? build_interned(b, interned)
               : build_constant(b,
                                constant_copy(b->arena, type_tensor(b->arena, dtype, shape), data));
}

Value *build_scalar(Builder *b, DType dtype, double value) {
    build_require(b, dtype_is_plain(dtype), "a number is needed, not a %s", dtype_name(dtype));
    double element[2];
    element_set(dtype, element, 0, value);
    return build_tensor(b, dtype, SCALAR_SHAPE, element);
}

Value *build_scalar_like(Builder *b, const Value *like, double value) {
    return build_scalar(b, value_dtype(like), value);
}

Value *build_zero(Builder *b, DType dtype) {
    if (dtype == DT_STRING) {
        return build_tensor(b, dtype, SCALAR_SHAPE, &(String){"", 0});
    }
    return build_scalar(b, dtype, 0);
}

// Larger constants count as splats only if they were made as such: looking would read weights.
enum { SCANNED_ELEMENTS = 4096 };

bool value_is_splat(const Value *value, double *number) {
    Constant *constant = value_constant(value);
    DType dtype = value_dtype(value);
    int64_t count = constant ? constant_count(constant) : 0;
    if (count == 0 || !dtype_is_plain(dtype) || dtype_is_complex(dtype) ||
        (!constant->is_splat && count > SCANNED_ELEMENTS)) {
        return false;
    }
    const char *data = constant->is_splat ? constant->recipe : constant_data(constant);
    size_t size = dtype_size(dtype);
    *number = element_get(dtype, data, 0);
    return constant->is_splat || memcmp(data, data + size, (count - 1) * size) == 0;
}

bool value_known_ints(const Value *value, Ints *ints) {
    int64_t count = shape_count(value_shape(value));
    if (!dtype_is_integer(value_dtype(value)) || count < 0 || count > (int64_t)COUNT_OF(ints->at)) {
        return false;
    }
    Constant *constant = value_constant(value);
    ints->count = (int)count;
    for (int i = 0; i < count; i++) {
        if (constant) {
            ints->at[i] = element_get_int(value_dtype(value), constant_data(constant), i);
        } else if (value->facts && size_is_known(value->facts[i])) {
            ints->at[i] = value->facts[i];
        } else {
            return false;
        }
    }
    return true;
}

Ints build_known_ints(Builder *b, Value *value, const char *what) {
    Ints ints = {0};
    build_require(b,
                  dtype_is_integer(value_dtype(value)) &&
                      shape_count(value_shape(value)) <= (int64_t)COUNT_OF(ints.at),
                  "%s must be a few integers, not %s", what, describe_type(value->type).text);
    if (!value_known_ints(value, &ints)) {
        build_needs_shapes(b, "%s must be known before the model runs", what);
    }
    return ints;
}

int64_t build_known_int(Builder *b, Value *value, const char *what) {
    Ints ints = build_known_ints(b, value, what);
    build_require(b, ints.count == 1, "%s must be one integer, not %d", what, ints.count);
    return ints.at[0];
}
