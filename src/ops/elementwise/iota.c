// `rn.iota`: the integers from zero, in any numeric type.
#include "kernels/reduce/params.h"
#include "ops/build.h"
#include "ops/elementwise/scalar.h"
#include "ops/movement/movement.h"

static Status infer_iota(Inference *in) {
    DType dtype = op_dtype(in->op, "dtype", DT_NONE);
    REQUIRE(dtype_is_plain(dtype), RN_INVALID_ARGUMENT, "cannot count in %s", dtype_name(dtype));
    in->results[0].dtype = dtype;
    return infer_sizes(in, 0, 1, &in->results[0].shape);
}

static Status eval_iota(Evaluation *e) {
    const Tensor *out = &e->results[0];
    int64_t count = tensor_count(out), *numbers = arena_buffer(e->scratch, count * sizeof *numbers);
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = i;
    }
    scalar_cast(DT_I64, numbers, out->dtype, out->data, count);
    return OK;
}

static bool bind_iota(Binder *binder) {
    const Type *type = &binder->types->results[0];
    if (!dtype_is_number(type->dtype)) {
        return false;
    }
    AxisParams params = {.type = type->dtype};
    bind_step(binder,
              &(StepSpec){KERNEL_iota, STEP_PARAMS(params),
                          STEP_BUFFERS(bind_result(binder, 0)->ref), .tasks = type->shape.dims[0],
                          .cycles = (double)type->shape.dims[0]});
    return true;
}

static const OpDef iota_op = {
    .name = "rn.iota",
    .flags = OP_SIZED,
    .operands = 1,
    .results = 1,
    .infer = infer_iota,
    .eval = eval_iota,
    .bind = bind_iota,
};

const OpDef *const iota_ops[] = {&iota_op, NULL};

Value *build_iota(Builder *b, DType dtype, Value *count) {
    return build_value(b, &iota_op, VALUES(count), ATTRS({"dtype", attr_dtype(b->arena, dtype)}));
}
