// Non-maximum suppression, and the decoding and selection that end an SSD model.
#include "lower/tfl/common.h"

#include <math.h>

enum { MAX_DETECTIONS = 1 << 16 };

static Values apply(Builder *b, const char *name, Values operands, AttrList attrs, int count) {
    return lowering_build(b, name, operands, attrs, NULL, count);
}

// The variant is the number of results. LiteRT pads them, and also suppresses a box whose overlap
// equals the threshold.
static void lower_suppression(Builder *b, const Op *op, Value **results) {
    int count = lowering_variant(op);
    Value *operands[6];
    for (int i = 0; i < count + 3; i++) {
        operands[i] = i < 2 ? op_operand(op, i) : build_reshape(b, op_operand(op, i), NO_DIMS);
    }
    operands[3] = tf_times(b, operands[3], nextafterf(1, 0));
    tf_set_results(op, results,
                   apply(b, count == 2 ? "tf.NonMaxSuppressionV4" : "tf.NonMaxSuppressionV5",
                         (Values){operands, (size_t)count + 3},
                         ATTRS({"pad_to_max_output_size", attr_bool(true)}), count));
}

static Value *columns(Builder *b, Value *x, int64_t first, int64_t count) {
    return build_slice_axis(b, x, 1, build_size(b, first), build_size(b, count));
}

// From offsets against anchors, each [y, x, height, width], to corners. The reference
// works in doubles until it has the centres and half the sizes.
static Value *decode_boxes(Builder *b, const Op *op) {
    Value *codes = tfl_floats(b, build_squeeze(b, tf_operand_of_rank(b, op, 0, 3), 1));
    Value *anchors = tfl_floats(b, tf_operand_of_rank(b, op, 2, 2));
    double scales[] = {(float)op_float(op, "y_scale", 0), (float)op_float(op, "x_scale", 0),
                       (float)op_float(op, "h_scale", 0), (float)op_float(op, "w_scale", 0)};
    codes = build_div(b, build_cast(b, columns(b, codes, 0, 4), DT_F64),
                      build_tensor(b, DT_F64, SHAPE(4), scales));
    // With the coordinates first, each step runs along all the anchors.
    codes = build_transpose(b, codes, INTS(1, 0));
    anchors = build_transpose(b, build_cast(b, anchors, DT_F64), INTS(1, 0));
    Value *zero = build_size(b, 0);
    Value *two = build_size(b, 2);
    Value *sizes = build_slice_axis(b, anchors, 0, two, two);
    Value *centres = build_add(b, build_mul(b, build_slice_axis(b, codes, 0, zero, two), sizes),
                               build_slice_axis(b, anchors, 0, zero, two));
    Value *halves = build_mul(
        b, tf_times(b, build_unary(b, SCALAR_EXP, build_slice_axis(b, codes, 0, two, two)), 0.5),
        sizes);
    centres = build_cast(b, centres, DT_F32);
    halves = build_cast(b, halves, DT_F32);
    return build_transpose(
        b, build_concat(b, VALUES(build_sub(b, centres, halves), build_add(b, centres, halves)), 0),
        INTS(1, 0));
}

static int64_t count_option(Builder *b, const Op *op, const char *name, int64_t fallback) {
    int64_t count = op_int(op, name, fallback);
    build_require(b, count > 0 && count <= MAX_DETECTIONS, "its %s is %lld", name,
                  (long long)count);
    return count;
}

// The results, without their batch axis. Rows past `count` are zero.
typedef struct Detections {
    Value *boxes, *classes, *scores, *count;
} Detections;

typedef struct Selection {
    Value *boxes, *scores; // [anchors, 4], and [anchors, classes], which may be quantised
    Value *limit, *overlap, *threshold;
    int64_t per_detection;
} Selection;

// Suppresses by each anchor's best score, and reports the best classes of those that remain.
static Detections select_by_anchor(Builder *b, const Selection *s) {
    Value *stored = build_stored(b, s->scores);
    Value *best = tfl_floats(
        b, build_retype(b, build_reduce(b, REDUCE_MAX, stored, 1 << 1, false), s->scores->type));
    Values kept = apply(b, "tf.NonMaxSuppressionV4",
                        VALUES(s->boxes, best, s->limit, s->overlap, s->threshold),
                        ATTRS({"pad_to_max_output_size", attr_bool(true)}), 2);
    Value *rows = build_element(b, s->limit, 0);
    Value *indices = build_reshape(b, kept.at[0], DIMS(rows));
    Value *is_kept = build_expand(b, build_less(b, build_iota(b, DT_I32, rows), kept.at[1]), 1);
    Value *each = build_size(b, s->per_detection);
    Value *ranked = build_min(b, each, build_dim(b, stored, 1));
    Values top = build_top_k(
        b, tfl_floats(b, build_retype(b, build_gather(b, stored, indices, 0, 0), s->scores->type)),
        ranked);
    Value *boxes =
        build_expand(b, tf_mask(b, is_kept, build_gather(b, s->boxes, indices, 0, 0)), 1);
    Value *parts[] = {build_broadcast(b, boxes, DIMS(rows, ranked, build_size(b, 4))),
                      tf_mask(b, is_kept, build_cast(b, top.at[1], DT_F32)),
                      tf_mask(b, is_kept, top.at[0])};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        parts[i] = tf_merge_axes(
            b, tf_pad_axis(b, parts[i], 1, build_size(b, 0), build_sub(b, each, ranked), NULL), 0,
            2);
    }
    return (Detections){parts[0], parts[1], parts[2], kept.at[1]};
}

static Detections select_by_class(Builder *b, const Op *op, const Selection *s) {
    Value *per_class =
        build_scalar(b, DT_I32, (double)count_option(b, op, "detections_per_class", 100));
    Value *boxes = build_expand(b, build_expand(b, s->boxes, 1), 0);
    Values kept =
        apply(b, "tf.CombinedNonMaxSuppression",
              VALUES(boxes, build_expand(b, tfl_floats(b, s->scores), 0), per_class, s->limit,
                     s->overlap, s->threshold),
              ATTRS({"clip_boxes", attr_bool(false)}, {"pad_per_class", attr_bool(false)}), 4);
    Value *extra = tf_times(b, build_element(b, s->limit, 0), (double)(s->per_detection - 1));
    Value *parts[3];
    for (int i = 0; i < 3; i++) {
        parts[i] =
            tf_pad_axis(b, build_squeeze(b, kept.at[i], 1), 0, build_size(b, 0), extra, NULL);
    }
    return (Detections){parts[0], parts[2], parts[1], kept.at[3]};
}

static void lower_detection(Builder *b, const Op *op, Value **results) {
    Value *scores = build_squeeze(b, tf_operand_of_rank(b, op, 1, 3), 1);
    int64_t classes = count_option(b, op, "num_classes", 0);
    int64_t background = tf_static_dim(b, scores, 1) - classes;
    build_require(b, background == 0 || background == 1, "its scores do not suit %lld classes",
                  (long long)classes);
    // A score that equals the threshold passes here, but not in TensorFlow's ops. Denormals may be
    // flushed, so zero has no neighbour below.
    float threshold = (float)op_float(op, "nms_score_threshold", 0);
    threshold = threshold == 0 ? -0x1p-126F : nextafterf(threshold, -INFINITY);
    Selection selection = {
        decode_boxes(b, op),
        columns(b, scores, background, classes),
        build_scalar(b, DT_I32, (double)count_option(b, op, "max_detections", 0)),
        build_scalar(b, DT_F32, op_float(op, "nms_iou_threshold", 0)),
        build_scalar(b, DT_F32, threshold),
        count_option(b, op, "max_classes_per_detection", 1)};
    Detections found = tfl_flag(op, "use_regular_nms") ? select_by_class(b, op, &selection)
                                                       : select_by_anchor(b, &selection);
    results[0] = build_expand(b, found.boxes, 0);
    results[1] = build_expand(b, found.classes, 0);
    results[2] = build_expand(b, found.scores, 0);
    results[3] = build_reshape(b, build_cast(b, found.count, DT_F32), DIMS(build_size(b, 1)));
}

const Lowering tfl_detection_lowerings[] = {
    {"tfl.custom.TFLite_Detection_PostProcess", .many = lower_detection},
    {"tfl.non_max_suppression_v4", .many = lower_suppression, .variant = 2},
    {"tfl.non_max_suppression_v5", .many = lower_suppression, .variant = 3},
    {0},
};
