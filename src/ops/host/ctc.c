// Decoding the output of a network that was trained with connectionist temporal classification.
#include "ops/host/ctc.h"

#include "ops/elementwise/special.h"

#include <math.h>

// One of the best paths of each sequence, as a sparse tensor.
typedef struct Paths {
    IntList indices, labels;
    int64_t longest;
} Paths;

static void add_label(Arena *arena, Paths *paths, int64_t sequence, int64_t place, int64_t label) {
    ARRAY_PUSH(arena, paths->indices, sequence);
    ARRAY_PUSH(arena, paths->indices, place);
    ARRAY_PUSH(arena, paths->labels, label);
    paths->longest = int_max(paths->longest, place + 1);
}

static double logit(const Evaluation *e, int64_t time, int64_t sequence, int64_t label) {
    return element_get(e->operands[0].dtype, e->operands[0].data,
                       (time * operand_dim(e, 0, 1) + sequence) * operand_dim(e, 0, 2) + label);
}

void ctc_likelihoods(const Evaluation *e, int64_t time, int64_t sequence, double *likelihoods) {
    int64_t classes = operand_dim(e, 0, 2);
    double sum = -INFINITY;
    for (int64_t label = 0; label < classes; label++) {
        sum = special_log_add(sum, logit(e, time, sequence, label));
    }
    for (int64_t label = 0; label < classes; label++) {
        likelihoods[label] = logit(e, time, sequence, label) - sum;
    }
}

static double decode_greedily(Evaluation *e, int64_t sequence, int64_t length, Paths *paths) {
    int64_t classes = operand_dim(e, 0, 2);
    int64_t blank = op_int(e->op, "blank_index", -1);
    blank += blank < 0 ? classes : 0;
    host_check(blank >= 0 && blank < classes, "blank_index is out of range");
    bool merges = op_bool(e->op, "merge_repeated", false);
    double cost = 0;
    for (int64_t time = 0, previous = -1, count = 0; time < length; time++) {
        int64_t best = 0;
        for (int64_t label = 1; label < classes; label++) {
            best = logit(e, time, sequence, label) > logit(e, time, sequence, best) ? label : best;
        }
        cost -= logit(e, time, sequence, best);
        cost = e->operands[0].dtype == DT_F32 ? (float)cost : cost;
        if (best != blank && !(merges && best == previous)) {
            add_label(e->scratch, paths, sequence, count++, best);
        }
        previous = best;
    }
    return cost;
}

// ---- Beam search. The last class is the blank, and probabilities are logarithms. ----

// Of the paths that spell a prefix: all, those that end in a blank, and the others.
typedef struct Mass {
    double total, blank, label;
} Mass;
#define NO_MASS ((Mass){-INFINITY, -INFINITY, -INFINITY})

typedef struct Prefix {
    struct Prefix *parent;
    int64_t label;
    Mass before, now;
} Prefix;

typedef struct Beam {
    Table children;        // by parent and label
    ARRAY(Prefix *) alive; // the likeliest first
    int64_t width;
} Beam;

static bool has_room_for(const Beam *beam, double total) {
    return total > -INFINITY && ((int64_t)beam->alive.count < beam->width ||
                                 total > beam->alive.at[beam->alive.count - 1]->now.total);
}

static void admit(Beam *beam, Prefix *prefix) {
    if ((int64_t)beam->alive.count == beam->width) {
        beam->alive.at[--beam->alive.count]->now = NO_MASS;
    }
    ARRAY_PUSH(beam->children.arena, beam->alive, prefix);
    Prefix **at = &beam->alive.at[beam->alive.count - 1];
    for (; at > beam->alive.at && at[-1]->now.total < prefix->now.total; at--) {
        at[0] = at[-1];
    }
    *at = prefix;
}

// A repeated label starts a new one only after a blank.
static double mass_before(const Prefix *parent, int64_t label) {
    return label == parent->label ? parent->before.blank : parent->before.total;
}

static void extend(Beam *beam, Prefix *parent, int64_t label, double likelihood) {
    intptr_t key[] = {(intptr_t)parent, (intptr_t)label};
    Prefix *child = table_get(&beam->children, KEY_OF(key));
    double total = likelihood + mass_before(parent, label);
    if (child && child->now.total > -INFINITY) {
        return;
    }
    if (!has_room_for(beam, total)) {
        if (child) {
            child->before = NO_MASS;
        }
        return;
    }
    if (!child) {
        child = NEW(beam->children.arena, Prefix);
        *child = (Prefix){parent, label, NO_MASS};
        table_set(&beam->children, KEY_OF(key), child);
    }
    child->now = (Mass){total, -INFINITY, total};
    admit(beam, child);
}

static void advance(Evaluation *e, Beam *beam, const double *likelihoods, int64_t blank,
                    Arena *scratch) {
    enum { PREFIXES_PER_POLL = 16 };
    size_t count = beam->alive.count;
    Prefix **prefixes = (Prefix **)arena_copy(scratch, beam->alive.at, count * sizeof(Prefix *));
    beam->alive.count = 0;
    for (size_t i = 0; i < count; i++) {
        prefixes[i]->before = prefixes[i]->now;
    }
    for (size_t i = 0; i < count; i++) {
        Prefix *p = prefixes[i];
        if (p->parent && p->parent->now.total > -INFINITY) {
            p->now.label = special_log_add(p->now.label, mass_before(p->parent, p->label));
        }
        p->now.label += p->parent ? likelihoods[p->label] : 0;
        p->now.blank = p->before.total + likelihoods[blank];
        p->now.total = special_log_add(p->now.blank, p->now.label);
        admit(beam, p);
        if (i % PREFIXES_PER_POLL == PREFIXES_PER_POLL - 1) {
            host_poll(e);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (i % PREFIXES_PER_POLL == 0) {
            host_poll(e);
        }
        bool can_grow = has_room_for(beam, prefixes[i]->before.total);
        for (int64_t label = 0; can_grow && label < blank; label++) {
            extend(beam, prefixes[i], label, likelihoods[label]);
        }
    }
}

static void spell(Evaluation *e, Arena *scratch, const Prefix *prefix, int64_t sequence,
                  Paths *paths) {
    bool merges = op_bool(e->op, "merge_repeated", true);
    IntList backwards = {0};
    for (; prefix->parent; prefix = prefix->parent) {
        if (!merges || prefix->label != prefix->parent->label) {
            ARRAY_PUSH(scratch, backwards, prefix->label);
        }
    }
    for (size_t i = 0; i < backwards.count; i++) {
        add_label(e->scratch, paths, sequence, (int64_t)i, backwards.at[backwards.count - 1 - i]);
    }
}

static void search(Evaluation *e, int64_t sequence, int64_t length, Paths *paths, int count,
                   double *scores) {
    Arena *arena = arena_create(e->scratch);
    Arena *step = arena_create(arena);
    int64_t classes = operand_dim(e, 0, 2);
    double *likelihoods = NEW_ARRAY(arena, double, classes);
    Beam beam = {{arena}, .width = op_int(e->op, "beam_width", 1)};
    Prefix root = {NULL, -1, NO_MASS, {0, 0, -INFINITY}};
    admit(&beam, &root);
    for (int64_t time = 0; time < length; time++) {
        ctc_likelihoods(e, time, sequence, likelihoods);
        advance(e, &beam, likelihoods, classes - 1, step);
        arena_reset(step);
    }
    host_check(beam.alive.count >= (size_t)count, "there are fewer paths than top_paths");
    for (int i = 0; i < count; i++) {
        spell(e, arena, beam.alive.at[i], sequence, &paths[i]);
        scores[i] = beam.alive.at[i]->now.total;
    }
    arena_free(arena);
}

// ctc_decode(logits, lengths): TensorFlow's beam search where it has a `beam_width`, else greedy.
static Status infer_ctc_decode(Inference *in) {
    host_match(in, "logits:F[t,b,c] lengths:i32[b]");
    int count = in->op->result_count / 3;
    host_check(count > 0 && in->op->result_count == 3 * count + 1 &&
                   count <= op_int(in->op, "beam_width", 1),
               "top_paths must be from 1 to the beam's width");
    for (int i = 0; i < count; i++) {
        host_set_result(in, i, DT_I64, SHAPE(SIZE_UNKNOWN, 2));
        host_set_result(in, count + i, DT_I64, SHAPE(SIZE_UNKNOWN));
        host_set_result(in, 2 * count + i, DT_I64, SHAPE(2));
    }
    host_set_result(in, 3 * count, in->operands[0]->dtype,
                    SHAPE(host_shape(in, 0)->dims[1], count));
    return OK;
}

static Status eval_ctc_decode(Evaluation *e) {
    int count = e->op->result_count / 3;
    int64_t batch = operand_dim(e, 0, 1);
    host_check(operand_dim(e, 0, 0) > 0 && operand_dim(e, 0, 2) > 0,
               "the logits must have a time step and a class");
    Paths *paths = NEW_ARRAY(e->scratch, Paths, count);
    double *scores = NEW_ARRAY(e->scratch, double, count);
    void *all_scores = eval_result(e, 3 * count, SHAPE(batch, count));
    for (int64_t sequence = 0; sequence < batch; sequence++) {
        int64_t length = ((const int32_t *)e->operands[1].data)[sequence];
        host_check(length <= operand_dim(e, 0, 0), "sequence %jd is longer than the logits",
                   (intmax_t)sequence);
        if (op_attr(e->op, "beam_width")) {
            search(e, sequence, length, paths, count, scores);
        } else {
            *scores = decode_greedily(e, sequence, length, paths);
        }
        for (int i = 0; i < count; i++) {
            element_set(e->operands[0].dtype, all_scores, sequence * count + i, scores[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        Size found = (Size)paths[i].labels.count;
        result_ints(e, i, SHAPE(found, 2), paths[i].indices.at);
        result_ints(e, count + i, SHAPE(found), paths[i].labels.at);
        result_ints(e, 2 * count + i, SHAPE(2), (int64_t[]){batch, paths[i].longest});
    }
    return OK;
}

HOST_OP(ctc_decode, OP_DYNAMIC, 2, VARIADIC);

const OpDef *const ctc_ops[] = {&ctc_decode_op, NULL};
