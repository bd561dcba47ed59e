// Non-maximum suppression of boxes.
#include "ops/host/host_kernels.h"

NmsParams suppression_params(const Op *op, const Shape *boxes, const Shape *scores, int64_t room) {
    if (scores->rank == 1) {
        return (NmsParams){(int32_t)scores->dims[0], (int32_t)room, op_bool(op, "overlaps", false)};
    }
    return (NmsParams){(int32_t)scores->dims[1],
                       (int32_t)room,
                       .batch = (int32_t)scores->dims[0],
                       .classes = (int32_t)scores->dims[2],
                       .box_sets = (int32_t)boxes->dims[2],
                       .clips = op_bool(op, "clip_boxes", true)};
}

static void poll_evaluation(void *e) {
    host_poll(e);
}

// `results` has room for `room` detections each. The caller has checked the counts.
static void suppress(Evaluation *e, KernelId kernel, int64_t room, void *const *results) {
    void *buffers[6 + 4 + 1];
    SuppressionPoll poll = {poll_evaluation, e};
    for (int i = 0; i < 6; i++) {
        bool is_count = i == 2 || (i == 3 && kernel == KERNEL_combined_nms);
        buffers[i] = is_count ? e->operands[i].data : (void *)operand_floats(e, i);
    }
    memcpy(buffers + 6, results, (size_t)e->op->result_count * sizeof *results);
    buffers[6 + e->op->result_count] = &poll;
    NmsParams params =
        suppression_params(e->op, &e->operands[0].shape, &e->operands[1].shape, room);
    StepSpec spec = {kernel, STEP_PARAMS(params), .scratch_bytes = nms_scratch_bytes(&params)};
    host_check(!host_run(e, spec, buffers), "iou_threshold must be in [0, 1]");
}

// nms(boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma) {overlaps,
// pad_to_max_output_size}: indices, scores and their count. With `overlaps`, boxes is a matrix.
static Status infer_nms(Inference *in) {
    host_match(in, op_bool(in->op, "overlaps", false) ? "overlaps:F[n,n] scores:F[n]"
                                                      : "boxes:F[n,4] scores:F[n]");
    host_match(
        in, "boxes:F[*] scores:F[*] max_output_size:i32[] iou_threshold:R[] -> i32[?] F[?] i32[]");
    host_match_operand(in, 4, "score_threshold:R[]");
    host_match_operand(in, 5, "soft_nms_sigma:R[]");
    if (op_bool(in->op, "pad_to_max_output_size", false)) {
        in->results[0].shape = in->results[1].shape = host_shape_operand(in, 2);
    }
    return OK;
}

static Status eval_nms(Evaluation *e) {
    int64_t limit = operand_int(e, 2), room = int_min(limit, operand_count(e, 1));
    host_check(operand_real(e, 5) >= 0 && limit >= 0,
               "soft_nms_sigma and max_output_size must not be negative");
    int32_t *kept = host_scratch(e, room, sizeof *kept), chosen = 0;
    float *kept_scores = host_scratch(e, room, sizeof *kept_scores);
    suppress(e, KERNEL_nms, room, (void *[]){kept, kept_scores, &chosen});
    int64_t size = op_bool(e->op, "pad_to_max_output_size", false) ? limit : chosen;
    int32_t *indices = result_zeros(e, 0, SHAPE(size));
    void *scores = result_zeros(e, 1, SHAPE(size));
    for (int32_t i = 0; i < chosen; i++) {
        indices[i] = kept[i];
        element_set(e->results[1].dtype, scores, (size_t)i, kept_scores[i]);
    }
    result_copy(e, 2, SCALAR_SHAPE, &chosen);
    return OK;
}

static Size detection_count(const Op *op, Size per_class, Size total, Size classes) {
    if (!op_bool(op, "pad_per_class", false)) {
        return total;
    }
    return per_class >= 0 && total >= 0 && classes >= 0
               ? int_min(total, per_class * int_min(classes, MAX_ELEMENTS))
               : SIZE_UNKNOWN;
}

static Status infer_combined_nms(Inference *in) {
    host_match(
        in,
        "boxes:f32[b,n,?,4] scores:f32[b,n,?] max_output_size_per_class:i32[] max_total_size:i32[] "
        "iou_threshold:f32[] score_threshold:f32[] -> f32[b,?,4] f32[b,?] f32[b,?] i32[b]");
    Size classes = host_shape(in, 1)->dims[2], sets = host_shape(in, 0)->dims[2];
    host_check(!size_differs(sets, 1) || !size_differs(sets, classes),
               "there must be one box for all classes, or one for each");
    for (int i = 0; i < 3; i++) {
        in->results[i].shape.dims[1] = detection_count(in->op, host_shape_operand(in, 2).dims[0],
                                                       host_shape_operand(in, 3).dims[0], classes);
    }
    return OK;
}

static Status eval_combined_nms(Evaluation *e) {
    int64_t batch = operand_dim(e, 1, 0), per_class = operand_int(e, 2), total = operand_int(e, 3);
    host_check(per_class > 0 && total > 0,
               "max_output_size_per_class and max_total_size must be positive");
    total = detection_count(e->op, per_class, total, operand_dim(e, 1, 2));
    void *results[] = {eval_result(e, 0, SHAPE(batch, total, 4)),
                       eval_result(e, 1, SHAPE(batch, total)),
                       eval_result(e, 2, SHAPE(batch, total)), eval_result(e, 3, SHAPE(batch))};
    if (batch > 0) {
        suppress(e, KERNEL_combined_nms, total, results);
    }
    return OK;
}

HOST_OP(nms, OP_DYNAMIC, 6, 3);
HOST_OP(combined_nms, OP_DYNAMIC, 6, 4);

const OpDef *const suppression_ops[] = {&nms_op, &combined_nms_op, NULL};
