// Ops on the names of resources. A handle lasts only while a function is lowered.
#include "ops/variants/variant.h"

static Status infer_handle(Inference *in) {
    in->results[0].dtype = DT_RESOURCE;
    in->results[0].shape = SCALAR_SHAPE;
    return OK;
}

static Status eval_handle(Evaluation *e) {
    return fail(RN_UNSUPPORTED, "the resource \"%s\" is used as data",
                op_string(e->op, "name", "").data);
}

const OpDef handle_op = {.name = "rn.handle",
                         .flags = OP_READS_STATE,
                         .results = 1,
                         .infer = infer_handle,
                         .eval = eval_handle};

static Status infer_is_set(Inference *in) {
    in->results[0].dtype = DT_BOOL;
    in->results[0].shape = SCALAR_SHAPE;
    return OK;
}

static Status eval_is_set(Evaluation *e) {
    *(bool *)e->results[0].data = state_variable(e->state, op_string(e->op, "name", "")) != NULL;
    return OK;
}

const OpDef variable_is_set_op = {.name = "rn.variable_is_set",
                                  .flags = OP_READS_STATE,
                                  .results = 1,
                                  .infer = infer_is_set,
                                  .eval = eval_is_set};

const OpDef *const handle_ops[] = {&handle_op, &variable_is_set_op, NULL};
