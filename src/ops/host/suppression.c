// Non-maximum suppression of boxes.
#include "ops/host/host.h"

#include <math.h>

typedef struct Candidate {
    float score;
    int32_t index;
    int32_t compared;
} Candidate;

typedef struct Box {
    float y0, x0, y1, x1, area;
} Box;

typedef struct Suppression {
    const float *boxes, *scores, *overlaps; // boxes or overlaps
    int64_t count, box_step, score_step, limit;
    float overlap_threshold, score_threshold, sigma;
    Candidate *heap, *selected; // room for `count` each
    Box *kept;
} Suppression;

static bool goes_first(Candidate a, Candidate b) {
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void sift_down(Candidate *heap, int64_t count, int64_t at) {
    Candidate moving = heap[at];
    for (int64_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && goes_first(heap[child + 1], heap[child]);
        if (!goes_first(heap[child], moving)) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static float smaller(float a, float b) {
    return b < a ? b : a;
}

static float larger(float a, float b) {
    return a < b ? b : a;
}

static Box box_at(const float *c) {
    Box box = {smaller(c[0], c[2]), smaller(c[1], c[3]), larger(c[0], c[2]), larger(c[1], c[3])};
    box.area = (box.y1 - box.y0) * (box.x1 - box.x0);
    return box;
}

static float overlap(const Box *a, const Box *b) {
    float shared = larger(smaller(a->y1, b->y1) - larger(a->y0, b->y0), 0) *
                   larger(smaller(a->x1, b->x1) - larger(a->x0, b->x0), 0);
    return a->area <= 0 || b->area <= 0 || shared == 0 ? 0 : shared / (a->area + b->area - shared);
}

// Fills `selected`, and returns its length. A soft candidate whose score fell waits its turn again.
static int64_t suppress(Evaluation *e, const Suppression *s) {
    enum { TURNS_PER_POLL = 1024 };
    Candidate *heap = s->heap;
    int64_t waiting = 0, chosen = 0;
    for (int64_t i = 0; i < s->count; i++) {
        float score = s->scores[i * s->score_step];
        if (score > s->score_threshold) {
            heap[waiting++] = (Candidate){score, (int32_t)i};
        }
    }
    for (int64_t i = waiting / 2 - 1; i >= 0; i--) {
        sift_down(heap, waiting, i);
    }
    for (int64_t turn = 1; waiting > 0 && chosen < s->limit; turn++) {
        Candidate next = heap[0];
        Box box = s->boxes ? box_at(s->boxes + next.index * s->box_step) : (Box){0};
        bool dropped = false;
        for (int64_t j = chosen - 1; j >= next.compared && !dropped; j--) {
            float shared = s->boxes ? overlap(&box, &s->kept[j])
                                    : s->overlaps[next.index * s->count + s->selected[j].index];
            if (s->sigma > 0) {
                next.score *= expf(-0.5f / s->sigma * shared * shared);
            }
            dropped =
                s->sigma > 0 ? !(next.score > s->score_threshold) : shared > s->overlap_threshold;
        }
        next.compared = (int32_t)chosen;
        if (!dropped && next.score == heap[0].score) {
            s->kept[chosen] = box;
            s->selected[chosen++] = next;
            dropped = true;
        }
        heap[0] = dropped ? heap[--waiting] : next;
        sift_down(heap, waiting, 0);
        if (turn % TURNS_PER_POLL == 0) {
            host_poll(e);
        }
    }
    return chosen;
}

static void make_room(Evaluation *e, Suppression *s) {
    s->heap = host_scratch(e, s->count, sizeof *s->heap);
    s->selected = host_scratch(e, s->count, sizeof *s->selected);
    s->kept = host_scratch(e, s->count, sizeof *s->kept);
    host_check(s->overlaps || (s->overlap_threshold >= 0 && s->overlap_threshold <= 1),
               "iou_threshold must be in [0, 1]");
}

// nms(boxes, scores, max_output_size, iou_threshold, score_threshold, soft_nms_sigma) {overlaps,
// pad_to_max_output_size}: indices, scores and their count. With `overlaps`, boxes is a matrix.
static Status infer_nms(Inference *in) {
    host_match(in, op_bool(in->op, "overlaps", false) ? "overlaps:F[n,n] scores:F[n]"
                                                      : "boxes:F[n,4] scores:F[n]");
    host_match(in, "boxes:F[*] scores:F[*] max_output_size:i32[] iou_threshold:R[] "
                   "score_threshold:_[] soft_nms_sigma:_[] -> i32[?] F[?] i32[]");
    if (op_bool(in->op, "pad_to_max_output_size", false)) {
        in->results[0].shape = in->results[1].shape = host_shape_operand(in, 2);
    }
    return OK;
}

static Status eval_nms(Evaluation *e) {
    Suppression s = {.scores = operand_floats(e, 1),
                     .count = operand_count(e, 1),
                     .box_step = 4,
                     .score_step = 1,
                     .limit = operand_int(e, 2),
                     .overlap_threshold = (float)operand_real(e, 3),
                     .score_threshold = (float)operand_real(e, 4),
                     .sigma = (float)operand_real(e, 5)};
    *(op_bool(e->op, "overlaps", false) ? &s.overlaps : &s.boxes) = operand_floats(e, 0);
    host_check(s.sigma >= 0 && s.limit >= 0,
               "soft_nms_sigma and max_output_size must not be negative");
    make_room(e, &s);
    int64_t chosen = suppress(e, &s),
            size = op_bool(e->op, "pad_to_max_output_size", false) ? s.limit : chosen;
    int32_t *indices = result_zeros(e, 0, SHAPE(size));
    void *scores = result_zeros(e, 1, SHAPE(size));
    for (int64_t i = 0; i < chosen; i++) {
        indices[i] = s.selected[i].index;
        element_set(e->results[1].dtype, scores, (size_t)i, s.selected[i].score);
    }
    result_ints(e, 2, SCALAR_SHAPE, &chosen);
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

static int by_score(const void *context, int64_t a, int64_t b) {
    const Candidate *found = context;
    return goes_first(found[b], found[a]) - goes_first(found[a], found[b]);
}

static Status eval_combined_nms(Evaluation *e) {
    int64_t batch = operand_dim(e, 1, 0), classes = operand_dim(e, 1, 2),
            sets = operand_dim(e, 0, 2), total = operand_int(e, 3);
    Suppression s = {.count = operand_dim(e, 1, 1),
                     .box_step = 4 * sets,
                     .score_step = classes,
                     .limit = operand_int(e, 2),
                     .overlap_threshold = (float)operand_real(e, 4),
                     .score_threshold = (float)operand_real(e, 5)};
    host_check(s.limit > 0 && total > 0,
               "max_output_size_per_class and max_total_size must be positive");
    make_room(e, &s);
    total = detection_count(e->op, s.limit, total, classes);
    s.limit = int_min(s.limit, total);
    float *boxes = result_zeros(e, 0, SHAPE(batch, total, 4)),
          *scores = result_zeros(e, 1, SHAPE(batch, total)),
          *labels = result_zeros(e, 2, SHAPE(batch, total));
    int32_t *valid = result_zeros(e, 3, SHAPE(batch));
    Candidate *found = host_scratch(e, classes * int_min(s.limit, s.count), sizeof *found);
    bool clip = op_bool(e->op, "clip_boxes", true);
    for (int64_t b = 0; b < batch && s.count > 0; b++) {
        const float *all_boxes = operand_floats(e, 0) + b * s.count * s.box_step;
        int64_t count = 0;
        for (int64_t c = 0; c < classes; c++) {
            s.boxes = all_boxes + (sets > 1 ? 4 * c : 0);
            s.scores = operand_floats(e, 1) + b * s.count * classes + c;
            for (int64_t i = 0, chosen = suppress(e, &s); i < chosen; i++) {
                found[count++] =
                    (Candidate){s.selected[i].score, (int32_t)(s.selected[i].index * classes + c)};
            }
        }
        const int64_t *order = host_sorted_indices(e, count, by_score, found);
        valid[b] = (int32_t)int_min(count, total);
        for (int64_t i = 0, at = b * total; i < valid[b]; i++, at++) {
            Candidate best = found[order[i]];
            const float *box = all_boxes + 4 * (sets > 1 ? best.index : best.index / classes);
            for (int j = 0; j < 4; j++) {
                boxes[4 * at + j] = clip ? larger(smaller(box[j], 1), 0) : box[j];
            }
            scores[at] = best.score;
            labels[at] = (float)(best.index % classes);
        }
    }
    return OK;
}

HOST_OP(nms, OP_DYNAMIC, 6, 3);
HOST_OP(combined_nms, OP_DYNAMIC, 6, 4);

const OpDef *const suppression_ops[] = {&nms_op, &combined_nms_op, NULL};
