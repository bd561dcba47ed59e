// The loss of connectionist temporal classification and its gradient, by the forward and backward
// recursions. The last class is the blank, and probabilities are logarithms.
#include "ops/host/ctc.h"

#include "ops/elementwise/special.h"

#include <math.h>

// The states that a path goes through: the labels, with a blank before, between and after them.
typedef struct States {
    int64_t *labels, count, blank;
    bool merges;
} States;

// A label of the blank or above ends the sequence.
static States spell_states(Evaluation *e, const int32_t *labels, int64_t count, int64_t *room) {
    States s = {room, 1, operand_dim(e, 0, 2) - 1, op_bool(e->op, "ctc_merge_repeated", true)};
    bool collapses = op_bool(e->op, "preprocess_collapse_repeated", false), ended = false;
    room[0] = s.blank;
    for (int64_t i = 0; i < count; i++) {
        host_check(labels[i] >= 0, "a label is negative");
        host_check(labels[i] >= s.blank || !ended, "a label follows a blank");
        ended = labels[i] >= s.blank;
        if (!ended && !(collapses && i > 0 && labels[i] == labels[i - 1])) {
            room[s.count++] = labels[i];
            room[s.count++] = s.blank;
        }
    }
    return s;
}

// The mass that one step brings to state `u` from `row`. Paths run towards `direction`, 1 or -1.
static double arriving(const States *s, const double *row, int64_t u, int64_t direction) {
    bool is_blank = s->labels[u] == s->blank;
    double mass = s->merges || is_blank ? row[u] : -INFINITY;
    int64_t near = u - direction, far = near - direction;
    if (near >= 0 && near < s->count) {
        mass = special_log_add(mass, row[near]);
    }
    if (far >= 0 && far < s->count && !is_blank && !(s->merges && s->labels[far] == s->labels[u])) {
        mass = special_log_add(mass, row[far]);
    }
    return mass;
}

// Writes the sequence's part of the gradient, and returns its loss.
static double score(Evaluation *e, int64_t sequence, int64_t length, const States *s) {
    Arena *arena = arena_create(e->scratch);
    int64_t classes = s->blank + 1, n = s->count;
    double *y = NEW_ARRAY(arena, double, classes), *share = NEW_ARRAY(arena, double, classes);
    double *forward = NEW_ARRAY(arena, double, shape_tail_count(&SHAPE(length, n), 0));
    double *later = NEW_ARRAY(arena, double, n), *backward = NEW_ARRAY(arena, double, n);
    for (int64_t t = 0; t < length; t++) {
        ctc_likelihoods(e, t, sequence, y);
        for (int64_t u = 0; u < n; u++) {
            double before = t ? arriving(s, forward + (t - 1) * n, u, 1) : u < 2 ? 0 : -INFINITY;
            forward[t * n + u] = before + y[s->labels[u]];
        }
        host_poll(e);
    }
    const double *end = forward + length * n;
    double total = special_log_add(end[-1], n > 1 ? end[-2] : -INFINITY);
    for (int64_t t = length - 1; t >= 0; t--) {
        ctc_likelihoods(e, t, sequence, y);
        memset(share, 0, (size_t)classes * sizeof *share);
        for (int64_t u = 0; u < n; u++) {
            backward[u] = t < length - 1 ? arriving(s, later, u, -1) : u >= n - 2 ? 0 : -INFINITY;
            share[s->labels[u]] += isinf(total) ? 0 : exp(forward[t * n + u] + backward[u] - total);
        }
        for (int64_t u = 0; u < n; u++) {
            later[u] = backward[u] + y[s->labels[u]];
        }
        for (int64_t c = 0; c < classes; c++) {
            element_set(e->results[1].dtype, e->results[1].data,
                        (t * operand_dim(e, 0, 1) + sequence) * classes + c, exp(y[c]) - share[c]);
        }
        host_poll(e);
    }
    arena_free(arena);
    return -total;
}

static Status eval_ctc_loss(Evaluation *e) {
    const int64_t *indices = e->operands[1].data, *lengths = operand_ints(e, 3);
    const int32_t *labels = e->operands[2].data;
    int64_t count = operand_count(e, 2), next = 0,
            *room = host_scratch(e, 2 * count + 1, sizeof *room);
    host_check(operand_dim(e, 0, 0) > 0 && operand_dim(e, 0, 2) > 0,
               "the logits must have a time step and a class");
    memset(e->results[1].data, 0, tensor_bytes(&e->results[1]));
    for (int64_t sequence = 0; sequence < operand_dim(e, 0, 1); sequence++) {
        int64_t first = next, length = lengths[sequence];
        for (; next < count && indices[2 * next] == sequence; next++) {
            host_check(indices[2 * next + 1] > (next > first ? indices[2 * next - 1] : -1),
                       "the labels' indices are out of order");
        }
        host_check(length >= 0 && length <= operand_dim(e, 0, 0),
                   "the length of sequence %jd is out of range", (intmax_t)sequence);
        host_check(next > first, "sequence %jd has no labels", (intmax_t)sequence);
        bool fits = next - first <= length;
        host_check(fits || op_bool(e->op, "ignore_longer_outputs_than_inputs", false),
                   "sequence %jd has more labels than time steps", (intmax_t)sequence);
        States states = spell_states(e, labels + first, next - first, room);
        element_set(e->results[0].dtype, e->results[0].data, sequence,
                    fits ? score(e, sequence, length, &states) : 0);
    }
    host_check(next == count, "the labels' indices are out of order or out of range");
    return OK;
}

SIGNED_OP(ctc_loss, 0, 4, 2,
          "logits:F[t,b,c] indices:i64[n,2] labels:i32[n] lengths:i32[b] -> F[b] F[t,b,c]");

const OpDef *const ctc_loss_ops[] = {&ctc_loss_op, NULL};
