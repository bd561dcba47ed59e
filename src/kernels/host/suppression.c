// Non-maximum suppression of boxes.
#include "kernels/host/params.h"
#include "kernels/kernel.h"
#include "kernels/wide_math.h"

VEC_BEGIN

typedef struct Nms {
    const float *boxes, *scores, *overlaps; // boxes or overlaps
    ptrdiff_t count, box_step, score_step, limit;
    float overlap_threshold, score_threshold, sigma;
    NmsCandidate *heap, *selected;
    NmsBox *kept;
    const SuppressionPoll *poll;
} Nms;

VEC_INLINE bool nms_goes_first(NmsCandidate a, NmsCandidate b) {
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void nms_sift_down(NmsCandidate *heap, ptrdiff_t count, ptrdiff_t at) {
    NmsCandidate moving = heap[at];
    for (ptrdiff_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && nms_goes_first(heap[child + 1], heap[child]);
        if (!nms_goes_first(heap[child], moving)) {
            break;
        }
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void nms_form_heap(NmsCandidate *heap, ptrdiff_t count) {
    for (ptrdiff_t i = count / 2 - 1; i >= 0; i--) {
        nms_sift_down(heap, count, i);
    }
}

VEC_INLINE float nms_min(float a, float b) {
    return b < a ? b : a;
}

VEC_INLINE float nms_max(float a, float b) {
    return a < b ? b : a;
}

VEC_INLINE NmsBox nms_box_at(const float *c) {
    NmsBox box = {nms_min(c[0], c[2]), nms_min(c[1], c[3]), nms_max(c[0], c[2]),
                  nms_max(c[1], c[3])};
    box.area = (box.y1 - box.y0) * (box.x1 - box.x0);
    return box;
}

VEC_INLINE float nms_overlap(const NmsBox *a, const NmsBox *b) {
    float shared = nms_max(nms_min(a->y1, b->y1) - nms_max(a->y0, b->y0), 0) *
                   nms_max(nms_min(a->x1, b->x1) - nms_max(a->x0, b->x0), 0);
    return a->area <= 0 || b->area <= 0 || shared == 0 ? 0 : shared / (a->area + b->area - shared);
}

// Fills `selected`, and returns its length. A soft candidate whose score fell waits its turn again.
static ptrdiff_t nms_select(const Nms *s) {
    enum { TURNS_PER_POLL = 1024 };
    NmsCandidate *heap = s->heap;
    ptrdiff_t waiting = 0, chosen = 0;
    for (ptrdiff_t i = 0; i < s->count; i++) {
        float score = s->scores[i * s->score_step];
        if (score > s->score_threshold) {
            heap[waiting++] = (NmsCandidate){score, (int32_t)i};
        }
    }
    nms_form_heap(heap, waiting);
    for (size_t turn = 1; waiting > 0 && chosen < s->limit; turn++) {
        NmsCandidate next = heap[0];
        NmsBox box = s->boxes ? nms_box_at(s->boxes + next.index * s->box_step) : (NmsBox){0};
        bool dropped = false;
        for (ptrdiff_t j = chosen - 1; j >= next.compared && !dropped; j--) {
            float shared = s->boxes ? nms_overlap(&box, &s->kept[j])
                                    : s->overlaps[next.index * s->count + s->selected[j].index];
            if (s->sigma > 0) {
                next.score *= (float)wide_exp(-0.5f / s->sigma * shared * shared);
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
        nms_sift_down(heap, waiting, 0);
        if (s->poll && turn % TURNS_PER_POLL == 0) {
            s->poll->poll(s->poll->context);
        }
    }
    return chosen;
}

// `thresholds` are the buffers of the overlap's and the score's.
static Nms nms_start(const KernelCall *call, void *const *thresholds) {
    const NmsParams *p = call->params;
    int32_t limit = *(const int32_t *)call->buffers[2];
    int32_t most = p->room < p->count ? p->room : p->count;
    Nms s = {.count = p->count,
             .limit = limit < most ? limit : most,
             .overlap_threshold = *(const float *)thresholds[0],
             .score_threshold = *(const float *)thresholds[1],
             .kept = call->scratch};
    s.heap = (NmsCandidate *)(s.kept + most);
    s.selected = s.heap + p->count;
    return s;
}

DEFINE_KERNEL(nms) {
    const NmsParams *p = call->params;
    Nms s = nms_start(call, call->buffers + 3);
    *(p->has_overlaps ? &s.overlaps : &s.boxes) = call->buffers[0];
    s.scores = call->buffers[1];
    s.sigma = *(const float *)call->buffers[5];
    s.box_step = 4;
    s.score_step = 1;
    s.poll = call->buffers[9];
    if (!(s.sigma >= 0 && s.limit >= 0 &&
          (p->has_overlaps || (s.overlap_threshold >= 0 && s.overlap_threshold <= 1)))) {
        return KERNEL_ASSERTION;
    }
    ptrdiff_t chosen = nms_select(&s);
    for (ptrdiff_t i = 0; i < p->room; i++) {
        ((int32_t *)call->buffers[6])[i] = i < chosen ? s.selected[i].index : 0;
        ((float *)call->buffers[7])[i] = i < chosen ? s.selected[i].score : 0;
    }
    *(int32_t *)call->buffers[8] = (int32_t)chosen;
    return KERNEL_OK;
}

// Leaves in `selected` a heap of what every class keeps, and returns its size.
static ptrdiff_t nms_select_by_class(const NmsParams *p, Nms s, const float *boxes,
                                     const float *scores) {
    NmsCandidate *found = s.selected;
    for (int32_t label = 0; label < p->classes && p->count > 0; label++) {
        s.boxes = boxes + (p->box_sets > 1 ? 4 * label : 0);
        s.scores = scores + label;
        for (ptrdiff_t left = nms_select(&s); left > 0; left--, s.selected++) {
            s.selected->index = s.selected->index * p->classes + label;
        }
    }
    nms_form_heap(found, s.selected - found);
    return s.selected - found;
}

DEFINE_KERNEL(combined_nms) {
    const NmsParams *p = call->params;
    Nms s = nms_start(call, call->buffers + 4);
    s.box_step = 4 * (ptrdiff_t)p->box_sets;
    s.score_step = p->classes;
    s.poll = call->buffers[10];
    if (!(*(const int32_t *)call->buffers[2] > 0 && *(const int32_t *)call->buffers[3] > 0 &&
          s.overlap_threshold >= 0 && s.overlap_threshold <= 1)) {
        return KERNEL_ASSERTION;
    }
    float *boxes = call->buffers[6], *scores = call->buffers[7], *labels = call->buffers[8];
    for (ptrdiff_t b = 0; b < p->batch; b++) {
        const float *given = (const float *)call->buffers[0] + b * s.count * s.box_step;
        ptrdiff_t left = nms_select_by_class(
            p, s, given, (const float *)call->buffers[1] + b * s.count * p->classes);
        ((int32_t *)call->buffers[9])[b] = left < p->room ? (int32_t)left : p->room;
        for (ptrdiff_t i = 0; i < p->room; i++, boxes += 4, scores++, labels++) {
            boxes[0] = boxes[1] = boxes[2] = boxes[3] = *scores = *labels = 0;
            if (left == 0) {
                continue;
            }
            NmsCandidate best = s.selected[0];
            s.selected[0] = s.selected[--left];
            nms_sift_down(s.selected, left, 0);
            ptrdiff_t box = p->box_sets > 1 ? best.index : best.index / p->classes;
            for (int j = 0; j < 4; j++) {
                boxes[j] =
                    p->clips ? nms_max(nms_min(given[4 * box + j], 1), 0) : given[4 * box + j];
            }
            *scores = best.score;
            *labels = (float)(best.index % p->classes);
        }
    }
    return KERNEL_OK;
}

VEC_END
