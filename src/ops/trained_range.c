// rn.trained_range.
#include "ops/trained_range.h"

#include <math.h>

static Status infer_trained_range(Inference *in) {
    REQUIRE(in->operands[0]->dtype == DT_F32 &&
                op_float(in->op, "min", 0) < op_float(in->op, "max", 0),
            RN_INVALID_ARGUMENT, "a trained range needs float32, and a min below its max");
    in->results[0] = *in->operands[0];
    return OK;
}

static Status eval_trained_range(Evaluation *e) {
    float min = (float)op_float(e->op, "min", 0);
    float max = (float)op_float(e->op, "max", 0);
    float scale = (max - min) / UINT8_MAX;
    const float *x = e->operands[0].data;
    float *y = e->results[0].data;
    for (int64_t i = 0, count = tensor_count(e->results); i < count; i++) {
        y[i] = floorf(fminf(fmaxf(x[i], min), max) / scale + 0.5F) * scale;
    }
    return OK;
}

static const OpDef trained_range_op = {"rn.trained_range", .operands = 1, .results = 1,
                                       .infer = infer_trained_range, .eval = eval_trained_range};

const OpDef *const trained_range_ops[] = {&trained_range_op, NULL};

Value *build_trained_range(Builder *b, Value *x, double min, double max) {
    return build_value(
        b, &trained_range_op, VALUES(x),
        ATTRS({"min", attr_float(b->arena, min)}, {"max", attr_float(b->arena, max)}));
}
