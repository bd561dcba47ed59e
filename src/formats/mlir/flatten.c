// Ops that only say where or when their region runs. On one CPU, it runs in their place.
#include "formats/mlir/parts.h"

static const char *const wrappers[] = {
    "tf_device.cluster", "tf_device.launch",           "tfl.custom_tf",
    "tfl.control_node",  "tf_device.parallel_execute", NULL};
// And those that only say where a function runs.
static const char *const placed_calls[] = {"tf_device.cluster_func", "tf_device.launch_func", NULL};

static bool is_token(const Value *value) {
    return value->type->spelling && strcmp(value->type->spelling, "!tfl.control") == 0;
}

// Adds the results that the region gives to `*replaced`.
static Status inline_region(Op *op, int region, int *replaced) {
    Block *block = op_body(op, region);
    Op *end = block->last;
    REQUIRE(!block->next && end && end->result_count == 0 &&
                (int)block->arguments.count <= op->operand_count &&
                *replaced + end->operand_count <= op->result_count,
            RN_INVALID_MODEL, "%s (node \"%s\") must have one block that gives its results",
            op->name->text, op_label(op));
    for (size_t i = 0; i < block->arguments.count; i++) {
        value_replace(block->arguments.at[i], op_operand(op, (int)i));
    }
    while (block->first != end) {
        op_insert(block->first, op->block, op);
    }
    for (int i = 0; i < end->operand_count; i++) {
        value_replace(&op->results[(*replaced)++], op_operand(end, i));
    }
    return OK;
}

static Status flatten(Op *op, void *context) {
    (void)context;
    if (op_is_among(op, placed_calls)) {
        const Attr *callee = op_require_attr(op, "func", ATTR_SYMBOL);
        op->name = op->module->coded[OP_TF_STATEFUL_PARTITIONED_CALL];
        op_set_attr(op, "f", callee);
        op_set_attr(op, "func", NULL);
    }
    if (op->region_count == 0 || !op_is_among(op, wrappers)) {
        return OK;
    }
    int replaced = 0;
    for (int i = 0; i < op->region_count; i++) {
        TRY(inline_region(op, i, &replaced));
    }
    // The order of ops is their order in time, so what waits for a token need not.
    for (; replaced < op->result_count; replaced++) {
        FOR_EACH_USE (use, &op->results[replaced]) {
            REQUIRE(is_token(use->value) && op_is_named(use->op, "tfl.control_node") &&
                        op_body(use->op, 0)->arguments.count == 0,
                    RN_INVALID_MODEL, "%s (node \"%s\") does not give its result %d",
                    op->name->text, op_label(op), replaced);
        }
    }
    op_erase(op);
    return OK;
}

Status mlir_flatten(Op *root) {
    return op_walk(root, flatten, NULL);
}
