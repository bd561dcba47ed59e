// The builder's core: every op goes through build_op(), which infers, simplifies and folds it.
#include "ops/build.h"

#include "ops/fold.h"

Builder builder_before(Op *op) {
    return (Builder){op->module, op->module->arena, op->block, op, op->location};
}

Builder builder_at_end(Block *block, Location location) {
    Module *module = block->region->op->module;
    return (Builder){module, module->arena, block, NULL, location};
}

void build_fail(Builder *b, rn_code code, const char *format, ...) {
    (void)b;
    va_list arguments;
    va_start(arguments, format);
    Status status = vfail(code, format, arguments);
    va_end(arguments);
    status_unwind(status);
}

void build_needs_shapes(Builder *b, const char *format, ...) {
    (void)b;
    va_list arguments;
    va_start(arguments, format);
    Status status = vfail(RN_UNSUPPORTED, format, arguments);
    va_end(arguments);
    status_unwind(status_mark_needs_shapes(status));
}

Values build_op(Builder *b, const OpDef *def, Values operands, AttrList attrs, int result_count) {
    OpName *name = module_name(b->module, string_from(def->name));
    name->def = def;
    result_count = def->results == VARIADIC ? result_count : def->results;
    Op *op =
        op_create(b->module, &(OpSpec){name, b->location, operands, NULL, result_count, attrs});
    Status status = op_refresh(op);
    if (status) {
        op_erase(op);
        status_unwind(status);
    }
    Value *same = def->identity && result_count == 1 ? def->identity(op) : NULL;
    Constant *const *folded = same ? NULL : op_fold(op);
    if (!same && !folded) {
        op_insert(op, b->block, b->before);
        return op_results(op);
    }
    op_erase(op);
    Value **results = NEW_ARRAY(b->arena, Value *, result_count);
    for (int i = 0; i < result_count; i++) {
        results[i] = same ? same : build_constant(b, folded[i]);
    }
    return (Values){results, result_count};
}

Value *build_value(Builder *b, const OpDef *def, Values operands, AttrList attrs) {
    return build_op(b, def, operands, attrs, 1).at[0];
}

Values build_like(Builder *b, const Op *op, Values operands) {
    if (!op_def(op) || op->region_count) {
        build_fail(b, RN_INTERNAL, "%s cannot be built again", op->name->text);
    }
    return build_op(b, op_def(op), operands, op->attrs, op->result_count);
}

int build_axis(Builder *b, int64_t axis, int rank) {
    build_require(b, axis >= -rank && axis < rank, "axis %jd is out of range for rank %d",
                  (intmax_t)axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}
