// Carrying facts through ops.
#include "ops/facts.h"

bool type_has_facts(const Type *type) {
    int64_t count = shape_count(&type->shape);
    return dtype_is_integer(type->dtype) && type->dtype != DT_U64 && !type->quant && count >= 0 &&
           count <= MAX_FACTS;
}

const Size *facts_of_data(Arena *arena, const Type *type, const void *data) {
    if (!type_has_facts(type)) {
        return NULL;
    }
    int64_t count = shape_count(&type->shape);
    Size *facts = NEW_ARRAY(arena, Size, count);
    for (int64_t i = 0; i < count; i++) {
        int64_t element = element_get_int(type->dtype, data, i);
        facts[i] = size_is_known(element) ? element : SIZE_UNKNOWN;
    }
    return facts;
}

bool facts_to_tensor(Arena *arena, const Type *type, const Size *facts, Tensor *tensor) {
    if (!facts || !type_has_facts(type)) {
        return false;
    }
    int64_t count = shape_count(&type->shape);
    for (int64_t i = 0; i < count; i++) {
        if (!size_is_known(facts[i])) {
            return false;
        }
    }
    *tensor = (Tensor){type->dtype, type->shape, arena_alloc(arena, count, sizeof(int64_t))};
    for (int64_t i = 0; i < count; i++) {
        element_set_int(type->dtype, tensor->data, i, facts[i]);
    }
    return true;
}

// Runs a movement op on the facts themselves, as int64 data.
static void move_facts(const Inference *in, Arena *scratch, Size *facts, int64_t count) {
    const Op *op = in->op;
    Size unknown[MAX_FACTS];
    for (int i = 0; i < MAX_FACTS; i++) {
        unknown[i] = SIZE_UNKNOWN;
    }
    Tensor *operands = NEW_ARRAY(scratch, Tensor, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        const Type *type = in->operands[i];
        if (!type_has_facts(type)) {
            return;
        }
        if (i == 0 || op_code(op) == OP_CONCAT) {
            operands[i] =
                (Tensor){DT_I64, type->shape, (void *)(in->facts[i] ? in->facts[i] : unknown)};
        } else if (!facts_to_tensor(scratch, type, in->facts[i], &operands[i])) {
            return;
        }
    }
    Tensor moved;
    Status status = op_evaluate(op, operands, scratch, &moved);
    if (!status && tensor_count(&moved) == count) {
        memcpy(facts, moved.data, count * sizeof *facts);
    }
    rn_status_free(status); // the op itself will fail, if it ever runs
}

const Size *facts_infer(const Inference *in, int result) {
    const Type *type = &in->results[result];
    if (!type_has_facts(type)) {
        return NULL;
    }
    int64_t count = shape_count(&type->shape);
    Size *facts = NEW_ARRAY(in->arena, Size, count);
    for (int64_t i = 0; i < count; i++) {
        facts[i] = SIZE_UNKNOWN;
    }
    const OpDef *def = op_def(in->op);
    if (result == 0 && def->facts) {
        def->facts(in, facts);
    } else if ((def->flags & OP_MOVES) && in->op->result_count == 1) {
        Arena *scratch = arena_create(in->arena);
        move_facts(in, scratch, facts, count);
        arena_free(scratch);
    }
    // What could be a shape gets symbols, so that two tensors sized by it are known to agree.
    bool could_be_shape = type->shape.rank <= 1 && count <= MAX_RANK;
    for (int64_t i = 0; could_be_shape && in->op->operand_count && i < count; i++) {
        if (facts[i] == SIZE_UNKNOWN) {
            facts[i] = size_new_integer(in->symbols);
        }
    }
    return facts;
}
