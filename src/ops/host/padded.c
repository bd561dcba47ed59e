// Forms of the ops that size their own results, with room for the most that they can give. Only
// printed C has them: the pass `fix-memory` puts them in, with a slice to the count where needed.
#include "ops/host/host_kernels.h"
#include "ops/movement/movement.h"

_Static_assert((int)WHERE_MAX_RANK == MAX_RANK, "the kernel takes every rank");

// padded_where(condition, room): the places, and their count.
static Status infer_padded_where(Inference *in) {
    host_match(in, "condition:bool[*] -> i64[] i64[]");
    host_check(!size_differs(infer_size(in, 1), shape_count(host_shape(in, 0))),
               "there must be room for every element");
    in->results[0].shape = SHAPE(infer_size(in, 1), host_shape(in, 0)->rank);
    return OK;
}

static bool bind_padded_where(Binder *binder) {
    const Shape *shape = host_shape(binder->types, 0);
    WhereParams params = {(int32_t)shape_count(shape), shape->rank};
    for (int axis = 0; axis < shape->rank; axis++) {
        params.dims[axis] = (int32_t)shape->dims[axis];
    }
    return host_bind(binder, (StepSpec){KERNEL_where, STEP_PARAMS(params)});
}

// padded_unique(x) {out_idx}: as unique, and then the count.
static Status infer_padded_unique(Inference *in) {
    TRY(unique_op.infer(in));
    host_check(dtype_is_number(in->operands[0]->dtype), "x cannot be %s",
               dtype_name(in->operands[0]->dtype));
    in->results[0].shape = *host_shape(in, 0);
    in->results[2].shape = in->results[1].shape;
    host_set_result(in, 3, DT_I64, SCALAR_SHAPE);
    return OK;
}

static bool bind_padded_unique(Binder *binder) {
    const Type *x = binder->types->operands[0];
    UniqueParams params = {x->dtype, binder->types->results[1].dtype, (int32_t)x->shape.dims[0],
                           (int32_t)shape_tail_count(&x->shape, 1), 1};
    while (params.slots <= 2 * x->shape.dims[0] && params.slots <= INT32_MAX) {
        params.slots *= 2;
    }
    return host_bind(binder, (StepSpec){KERNEL_unique, STEP_PARAMS(params),
                                        .scratch_bytes = params.slots * sizeof(int32_t)});
}

// padded_nms(the operands of nms in float32, room) {overlaps}
static Status infer_padded_nms(Inference *in) {
    host_match(in, "boxes:f32[*] scores:f32[*] max_output_size:i32[] iou_threshold:f32[] "
                   "score_threshold:f32[] soft_nms_sigma:f32[]");
    TRY(nms_op.infer(in));
    in->results[0].shape = in->results[1].shape = SHAPE(infer_size(in, 6));
    return OK;
}

static bool bind_suppression(Binder *binder, KernelId kernel) {
    const Inference *in = binder->types;
    NmsParams params =
        suppression_params(binder->op, host_shape(in, 0), host_shape(in, 1), infer_size(in, 6));
    return host_bind(binder, (StepSpec){kernel, STEP_PARAMS(params),
                                        .scratch_bytes = nms_scratch_bytes(&params)});
}

static bool bind_padded_nms(Binder *binder) {
    return bind_suppression(binder, KERNEL_nms);
}

// padded_combined_nms(the operands of combined_nms, room) {clip_boxes}
static Status infer_padded_combined_nms(Inference *in) {
    TRY(combined_nms_op.infer(in));
    for (int i = 0; i < 3; i++) {
        in->results[i].shape.dims[1] = infer_size(in, 6);
    }
    return OK;
}

static bool bind_padded_combined_nms(Binder *binder) {
    return bind_suppression(binder, KERNEL_combined_nms);
}

#define PADDED_OP(op, operand_count, size_count, result_count)                                     \
    const OpDef op##_op = {.name = "rn." #op,                                                      \
                           .flags = (size_count) ? OP_SIZED : 0,                                   \
                           .operands = (operand_count) + (size_count),                             \
                           .results = (result_count),                                              \
                           .first_size = (operand_count),                                          \
                           .infer = infer_##op,                                                    \
                           .bind = bind_##op}

PADDED_OP(padded_where, 1, 1, 2);
PADDED_OP(padded_unique, 1, 0, 4);
PADDED_OP(padded_nms, 6, 1, 3);
PADDED_OP(padded_combined_nms, 6, 1, 4);

const OpDef *const padded_ops[] = {&padded_where_op, &padded_unique_op, &padded_nms_op,
                                   &padded_combined_nms_op, NULL};
