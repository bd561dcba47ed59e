// Checking core ops against their descriptors.
#include "ops/check.h"

typedef struct Check {
    Op *op;
    Arena *scratch;
} Check;

static Status infer_and_compare(void *context) {
    const Check *check = context;
    const Op *op = check->op;
    const Type **operands = NEW_ARRAY(check->scratch, const Type *, op->operand_count);
    const Size **facts = NEW_ARRAY(check->scratch, const Size *, op->operand_count);
    Type *results = NEW_ARRAY(check->scratch, Type, op->result_count);
    for (int i = 0; i < op->operand_count; i++) {
        operands[i] = op_operand(op, i)->type;
        facts[i] = op_operand(op, i)->facts;
    }
    TRY(op_infer(&(Inference){op, operands, facts, results, op->module->symbols, check->scratch}));
    for (int i = 0; i < op->result_count; i++) {
        const Type *type = op->results[i].type;
        REQUIRE(type->kind == TYPE_TENSOR && type->dtype == results[i].dtype &&
                    shape_compatible(&type->shape, &results[i].shape),
                RN_INVALID_MODEL, "result %d has type %s, but the op gives %s", i,
                describe_type(type).text, describe_type(&results[i]).text);
    }
    return OK;
}

// Text that leaves data out cannot run, but can be read.
static bool has_elided_data(const Op *op) {
    static const char elided[] = "dense_resource<__elided__>";
    for (size_t i = 0; i < op->attrs.count; i++) {
        const Attr *attr = op->attrs.at[i].value;
        if (attr->kind == ATTR_OPAQUE && string_is(attr->string, elided)) {
            return true;
        }
    }
    return false;
}

Status op_check(Op *op) {
    if (!op_def(op) || !op_def(op)->infer || has_elided_data(op)) {
        return OK;
    }
    Check check = {op, arena_create(op->module->arena)};
    Status status = status_protect(infer_and_compare, &check);
    arena_free(check.scratch);
    if (status && status_needs_shapes(status)) {
        rn_status_free(status);
        return OK;
    }
    return status;
}
