// The `fuse-quantized` pass: a table and a residual become the end of the convolution before them.
#include "ops/quantized/common.h"
#include "passes/dead.h"
#include "passes/pass.h"

// The convolution that makes these bytes for one user alone, if it can take more on.
static Op *open_convolution(Value *value, const Op *user) {
    for (; value_has_one_use(value) && value_op(value, OP_BITCAST);
         value = op_operand(value->op, 0)) {
        if (value_dtype(op_operand(value->op, 0)) != value_dtype(value)) {
            return NULL;
        }
    }
    Op *conv = value_op(value, OP_QCONV);
    bool is_open = conv && conv->block == user->block && conv->operand_count == 3;
    return is_open && value_has_one_use(value) && dtype_is_byte(value_dtype(value)) ? conv : NULL;
}

static Status take_over(Op *conv, Op *user) {
    op_insert(conv, user->block, user);
    TRY(op_refresh(conv));
    op_result(conv, 0)->type = op_result(user, 0)->type;
    op_replace(user, op_results(conv));
    return OK;
}

static Status fuse_table(Op *lookup) {
    Op *conv = open_convolution(op_operand(lookup, 0), lookup);
    if (!conv || op_attr(conv, "table") || !dtype_is_byte(value_dtype(op_result(lookup, 0)))) {
        return OK;
    }
    op_set_attr(conv, "table", op_attr(lookup, "table"));
    op_set_attr(conv, "table_type", op_attr(lookup, "type"));
    return take_over(conv, lookup);
}

static AttrList swap_operand_types(Arena *arena, AttrList attrs) {
    NamedAttr *swapped = NEW_ARRAY(arena, NamedAttr, attrs.count);
    for (size_t i = 0; i < attrs.count; i++) {
        const char *name = attrs.at[i].name;
        swapped[i] = (NamedAttr){strcmp(name, "x_type") == 0   ? "y_type"
                                 : strcmp(name, "y_type") == 0 ? "x_type"
                                                               : name,
                                 attrs.at[i].value};
    }
    return (AttrList){swapped, attrs.count};
}

static Status fuse_residual(Op *add) {
    Arena *arena = add->module->arena;
    if (binary_recipe(add->attrs).kind != BINARY_ADD ||
        !same_shape(op_operand(add, 0), op_operand(add, 1)) ||
        value_dtype(op_result(add, 0)) != value_dtype(op_operand(add, 0))) {
        return OK;
    }
    for (int side = 1; side >= 0; side--) {
        Op *conv = open_convolution(op_operand(add, side), add);
        if (conv) {
            op_set_attr(
                conv, "add",
                attr_dict(arena, side == 0 ? add->attrs : swap_operand_types(arena, add->attrs)));
            op_set_operands(conv, VALUES(op_operand(conv, 0), op_operand(conv, 1),
                                         op_operand(conv, 2), op_operand(add, 1 - side)));
            return take_over(conv, add);
        }
    }
    return OK;
}

static Status fuse_op(Op *op, void *context) {
    (void)context;
    return op_code(op) == OP_LOOKUP    ? fuse_table(op)
           : op_code(op) == OP_QBINARY ? fuse_residual(op)
                                       : OK;
}

static Status fuse_function(PassContext *context, Op *function) {
    (void)context;
    if (function->regions[0].first) {
        TRY(op_walk(function, fuse_op, NULL));
        remove_dead_ops(op_body(function, 0));
    }
    return OK;
}

const Pass fuse_quantized_pass = {
    "fuse-quantized", "end quantised convolutions with the table and the residual after them",
    .on_function = fuse_function};
