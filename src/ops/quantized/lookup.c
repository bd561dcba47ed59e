// Tables: every function of one quantised value.
#include "ops/quantized/common.h"

static int32_t table_size(DType index) {
    return 1 << (8 * dtype_size(index));
}

static Constant *op_table(const Op *op) {
    return op_require_attr(op, "table", ATTR_CONSTANT)->constant;
}

int32_t lookup_entry(Constant *table, int32_t stored) {
    size_t index = (size_t)(stored & (constant_count(table) - 1));
    return (int32_t)element_get_int(table->type->dtype, constant_data(table), index);
}

Value *value_without_retyping(Value *x) {
    while (value_op(x, OP_BITCAST) && value_dtype(op_operand(x->op, 0)) == value_dtype(x)) {
        x = op_operand(x->op, 0);
    }
    return x;
}

static Status infer_lookup(Inference *in) {
    TRY(infer_narrow_operand(in, 0));
    infer_typed(in, in->operands[0]->shape);
    Constant *table = op_table(in->op);
    DType dtype = in->results[0].dtype;
    REQUIRE(constant_count(table) == table_size(in->operands[0]->dtype) &&
                table->type->dtype == dtype &&
                (dtype_is_narrow(dtype) || dtype == DT_I32 || dtype == DT_BOOL),
            RN_INVALID_MODEL, "its table is %s", describe_type(table->type).text);
    return OK;
}

static Status eval_lookup(Evaluation *e) {
    Constant *table = op_table(e->op);
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        store_at(&e->results[0], i, lookup_entry(table, stored_at(&e->operands[0], i)));
    }
    return OK;
}

// What a table of bytes does an exclusive or with, if that is all that it does; else -1.
static int32_t table_flip(Constant *table) {
    const uint8_t *entries = constant_data(table);
    bool flips = constant_bytes(table) == 256;
    for (int i = 0; flips && i < 256; i++) {
        flips = entries[i] == (i ^ entries[0]);
    }
    return flips ? entries[0] : -1;
}

typedef struct PreparedLookup {
    Packed table;
    int32_t flip;
} PreparedLookup;

static Status prepare_lookup(Preparation *p, const void **prepared) {
    Constant *table = op_table(p->op);
    PreparedLookup *lookup = NEW(p->arena, PreparedLookup);
    lookup->table = prepare_copy(p, constant_data(table), (size_t)constant_count(table),
                                 dtype_size(table->type->dtype));
    lookup->flip = table_flip(table);
    *prepared = lookup;
    return OK;
}

static bool bind_lookup(Binder *binder) {
    const PreparedLookup *lookup = binder->prepared;
    const View *x = bind_dense(binder, 0);
    IntegerLookupParams params = {(int32_t)shape_count(&x->shape), (int32_t)dtype_size(x->dtype),
                                  (int32_t)lookup->table.element_size, lookup->flip};
    bind_step(binder, &(StepSpec){KERNEL_integer_lookup, STEP_PARAMS(params),
                                  STEP_BUFFERS(x->ref, bind_result(binder, 0)->ref,
                                               bind_constant(binder, lookup->table)),
                                  .tasks = divide_up(params.count, INTEGER_RUN),
                                  .cycles = (params.flip >= 0 ? 0.05 : 0.4) * params.count});
    return true;
}

static const OpDef lookup_op = {"rn.lookup",         .operands = 1,
                                .results = 1,        .infer = infer_lookup,
                                .eval = eval_lookup, .prepare = prepare_lookup,
                                .bind = bind_lookup};

const OpDef *const quantized_lookup_ops[] = {&lookup_op, NULL};

Value *build_lookup(Builder *b, Value *x, const Type *type, TableEntryFunction *entry,
                    const void *context) {
    build_require(
        b,
        dtype_is_narrow(value_dtype(x)) &&
            (dtype_is_narrow(type->dtype) || type->dtype == DT_I32 || type->dtype == DT_BOOL),
        "it cannot make %s from %s", dtype_name(type->dtype), dtype_name(value_dtype(x)));
    const Op *before = value_op(value_without_retyping(x), OP_LOOKUP);
    x = before ? op_operand(before, 0) : x;
    int32_t size = table_size(value_dtype(x));
    Bounds inputs = dtype_bounds(value_dtype(x));
    Bounds outputs = dtype_bounds(type->dtype);
    void *entries = arena_alloc(b->arena, (size_t)size, dtype_size(type->dtype));
    bool is_identity = type->dtype == value_dtype(x);
    for (int32_t stored = inputs.min; stored <= inputs.max; stored++) {
        int32_t value = entry(context, before ? lookup_entry(op_table(before), stored) : stored);
        value = fixed_clamp(value, outputs.min, outputs.max);
        element_set_int(type->dtype, entries, (size_t)(stored & (size - 1)), value);
        is_identity &= value == stored;
    }
    if (is_identity) {
        return build_retype(b, x, type);
    }
    Constant *table =
        constant_adopt(b->arena, type_tensor(b->arena, type->dtype, SHAPE(size)), entries);
    return build_value(
        b, &lookup_op, VALUES(x),
        ATTRS({"table", attr_constant(b->arena, table)}, {"type", attr_element(b->arena, type)}));
}

typedef struct Rescaling {
    int32_t from_zero, to_zero;
    Multiplier by;
} Rescaling;

static int32_t rescaled(const void *context, int32_t stored) {
    const Rescaling *r = context;
    return fixed_clamp((int64_t)fixed_rescale(stored - r->from_zero, r->by) + r->to_zero, INT32_MIN,
                       INT32_MAX);
}

Value *build_requantize(Builder *b, Value *x, const Type *type) {
    Affine from = type_affine(x->type);
    Affine to = type_affine(type);
    Rescaling rescaling = {from.zero, to.zero, multiplier_of((double)from.scale / to.scale)};
    return build_lookup(b, x, type, rescaled, &rescaling);
}
