// Editing ops that have regions.
#include "passes/regions.h"

void op_add_operands(Op *op, Values more) {
    if (more.count == 0) {
        return;
    }
    size_t count = (size_t)op->operand_count;
    Value **all = NEW_ARRAY(op->module->arena, Value *, count + more.count);
    for (size_t i = 0; i < count + more.count; i++) {
        all[i] = i < count ? op_operand(op, (int)i) : more.at[i - count];
    }
    op_set_operands(op, (Values){all, count + more.count});
}

Op *op_with_more_results(Op *op, const Type *type, int count) {
    int total = op->result_count + count;
    const Type **types = NEW_ARRAY(op->module->arena, const Type *, total);
    for (int i = 0; i < total; i++) {
        types[i] = i < op->result_count ? op_result(op, i)->type : type;
    }
    Op *wider = op_create(op->module, &(OpSpec){op->name, op->location, op_operands(op, 0), types,
                                                total, op->attrs, op->region_count});
    op_insert(wider, op->block, op);
    for (int i = 0; i < op->region_count; i++) {
        region_take(&wider->regions[i], &op->regions[i]);
    }
    op_replace(op, (Values){op_results(wider).at, (size_t)op->result_count});
    return wider;
}
