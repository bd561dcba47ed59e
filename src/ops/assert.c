// rn.assert.
#include "base/checked.h"
#include "ops/build.h"

enum { SHOWN_ELEMENTS = 8, SHOWN_BYTES = 400 };

static Status infer_assert(Inference *in) {
    REQUIRE(in->operands[0]->dtype == DT_BOOL, RN_INVALID_ARGUMENT,
            "a condition must be bool, not %s", dtype_name(in->operands[0]->dtype));
    return OK;
}

static void show(Text *text, const Tensor *tensor) {
    int64_t count = tensor_count(tensor);
    text_puts(text, tensor->shape.rank ? " [" : " ");
    for (int64_t i = 0; i < int_min(count, SHOWN_ELEMENTS); i++) {
        text_puts(text, i ? " " : "");
        if (tensor->dtype == DT_STRING) {
            String string = ((const String *)tensor->data)[i];
            text_append(text, string.data, int_min((int64_t)string.size, SHOWN_BYTES));
        } else if (dtype_is_signed(tensor->dtype)) {
            text_printf(text, "%jd", (intmax_t)element_get_int(tensor->dtype, tensor->data, i));
        } else {
            text_printf(text, "%g", element_get(tensor->dtype, tensor->data, i));
        }
    }
    text_puts(text, count > SHOWN_ELEMENTS ? " ...]" : tensor->shape.rank ? "]" : "");
}

static Status eval_assert(Evaluation *e) {
    if (!memchr(e->operands[0].data, 0, tensor_bytes(&e->operands[0]))) {
        return OK;
    }
    Text text = {.arena = e->scratch};
    text_puts(&text, op_string(e->op, "message", "assertion failed").data);
    text_puts(&text, e->op->operand_count > 1 ? ":" : "");
    for (int i = 1; i < e->op->operand_count; i++) {
        show(&text, &e->operands[i]);
    }
    return fail(RN_INVALID_ARGUMENT, "%s", text_string(&text));
}

static const OpDef assert_op = {
    "rn.assert",           OP_CHECKS | OP_ANY_RANK, VARIADIC, 1, 0,
    .infer = infer_assert, .eval = eval_assert,
};

const OpDef *const assert_ops[] = {&assert_op, NULL};

void build_assert(Builder *b, Value *condition, Values data, const char *message) {
    double truth = 0;
    if (value_dtype(condition) == DT_BOOL && value_is_splat(condition, &truth) && truth) {
        return;
    }
    Value **operands = NEW_ARRAY(b->arena, Value *, data.count + 1);
    for (size_t i = 0; i <= data.count; i++) {
        operands[i] = i ? data.at[i - 1] : condition;
    }
    build_op(b, &assert_op, (Values){operands, data.count + 1},
             ATTRS({"message", attr_text(b->arena, message)}), 0);
}
