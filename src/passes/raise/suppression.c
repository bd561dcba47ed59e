// Raising non-maximum suppression.
#include "passes/raise/raise.h"

#include <float.h>
#include <math.h>

typedef struct Chosen {
    Value *indices, *count; // only the first `count` indices mean anything
} Chosen;

static Value *operand_as(Builder *b, const Op *op, int operand, DType dtype) {
    return build_cast(b, op_operand(op, operand), dtype);
}

static const Type *vector_type(Builder *b, DType dtype, Value *length) {
    Value *size = build_cast(b, length, DT_I64);
    return type_tensor(b->arena, dtype, SHAPE(size->facts ? size->facts[0] : SIZE_UNKNOWN));
}

// LiteRT also suppresses a box whose overlap equals the threshold.
static Value *just_above(Builder *b, Value *overlap) {
    Value *above = build_mul(b, overlap, build_scalar_like(b, overlap, 1 + FLT_EPSILON));
    return build_min(b, build_max(b, above, build_scalar_like(b, overlap, FLT_MIN)),
                     build_scalar_like(b, overlap, 1));
}

// LiteRT takes equal scores in no set order, so it is given their ranks instead.
static Chosen suppress(Builder *b, Value *boxes, Value *scores, Value *limit, Value *overlap,
                       Value *lowest) {
    Value *count = build_dim(b, scores, 0);
    Values sorted = build_top_k(b, scores, count);
    Value *ranks = build_sub(b, build_cast(b, count, DT_F32), build_iota(b, DT_F32, count));
    Value *zero = build_zero(b, DT_F32);
    ranks = build_select(b, build_less(b, lowest, sorted.at[0]), ranks, zero);
    const Type *types[] = {vector_type(b, DT_I32, limit),
                           type_tensor(b->arena, DT_I32, SCALAR_SHAPE)};
    Values operands = VALUES(build_gather(b, boxes, sorted.at[1], 0, 0), ranks, limit,
                             just_above(b, overlap), zero);
    Op *nms = lite_op(b, "tfl.non_max_suppression_v4", operands, NO_ATTRS, types, 2);
    Value *order = build_concat(b, VALUES(sorted.at[1], lite_ints(b, INTS(0))), 0); // never empty
    return (Chosen){build_gather(b, order, op_result(nms, 0), 0, 0), op_result(nms, 1)};
}

static Value *is_among_first(Builder *b, Value *vector, Value *count) {
    return build_less(b, build_iota(b, DT_I32, build_dim(b, vector, 0)), count);
}

static Value *or_zero(Builder *b, Value *condition, Value *x) {
    return build_select(b, condition, x, build_zero(b, value_dtype(x)));
}

static Values raise_nms(Builder *b, Op *op) {
    if (op_bool(op, "overlaps", false)) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT suppresses only boxes, not given overlaps");
    }
    Value *boxes = op_operand(op, 0);
    Value *scores = op_operand(op, 1);
    Value *limit = op_operand(op, 2);
    Value *overlap = operand_as(b, op, 3, DT_F32);
    Value *lowest = operand_as(b, op, 4, DT_F32);
    Value **results = NEW_ARRAY(b->arena, Value *, 3);
    double sigma;
    if (value_is_splat(op_operand(op, 5), &sigma) && sigma == 0) {
        Chosen chosen = suppress(b, boxes, scores, limit, overlap, lowest);
        Value *padded = build_concat(b, VALUES(scores, build_expand(b, lowest, 0)), 0);
        results[0] = chosen.indices;
        results[1] = build_gather(b, padded, chosen.indices, 0, 0);
        results[2] = chosen.count;
    } else {
        const Type *types[] = {vector_type(b, DT_I32, limit), vector_type(b, DT_F32, limit),
                               op_result(op, 2)->type};
        // Unlike TensorFlow, LiteRT applies the threshold to soft suppression too.
        Value *softness = operand_as(b, op, 5, DT_F32);
        overlap = build_select(b, build_less(b, build_zero(b, DT_F32), softness),
                               build_scalar(b, DT_F32, 1), just_above(b, overlap));
        Values operands = VALUES(boxes, scores, limit, overlap, lowest, softness);
        Op *nms = lite_op(b, "tfl.non_max_suppression_v5", operands, NO_ATTRS, types, 3);
        memcpy(results, op_results(nms).at, 3 * sizeof *results);
    }
    for (int i = 0; i < 2; i++) {
        results[i] = op_bool(op, "pad_to_max_output_size", false)
                         ? or_zero(b, is_among_first(b, results[i], results[2]), results[i])
                         : build_slice_axis(b, results[i], 0, build_size(b, 0),
                                            build_cast(b, results[2], DT_I64));
    }
    return (Values){results, 3};
}

// For scores [rows, n] and boxes [rows, n, 4]: the scores that survive, and -infinity for others.
static Value *surviving_scores(Builder *b, const Op *op, Value *boxes, Value *scores) {
    Op *scan = build_control(b, OP_SCAN, VALUES(boxes, scores, build_dim(b, scores, 0)),
                             ATTRS({"carried", attr_int(b->arena, 0)}), 1, 1);
    Builder body = builder_at_end(op_body(scan, 0), b->location);
    Size count = value_size(scores, 1);
    block_add_argument(body.block, type_tensor(b->arena, DT_I64, SCALAR_SHAPE));
    Value *row_boxes =
        block_add_argument(body.block, type_tensor(b->arena, DT_F32, SHAPE(count, 4)));
    Value *row = block_add_argument(body.block, type_tensor(b->arena, DT_F32, SHAPE(count)));
    Chosen chosen =
        suppress(&body, row_boxes, row, op_operand(op, 2), op_operand(op, 4), op_operand(op, 5));
    Value *marks = build_cast(&body, is_among_first(&body, chosen.indices, chosen.count), DT_I32);
    marks =
        build_segment_reduce(&body, REDUCE_SUM, marks, chosen.indices, build_dim(&body, row, 0));
    Value *kept = build_less(&body, build_zero(&body, DT_I32), marks);
    build_yield(&body,
                VALUES(build_select(&body, kept, row, build_scalar(&body, DT_F32, -INFINITY))));
    return build_finish(scan).at[0];
}

static Values raise_combined_nms(Builder *b, Op *op) {
    Dims dims = build_dims(b, op_operand(op, 1));
    Value *batch = dims.at[0];
    Value *count = dims.at[1];
    Value *classes = dims.at[2];
    Value *four = build_size(b, 4);
    Value *rows = build_mul(b, batch, classes);
    Value *boxes = build_broadcast(b, op_operand(op, 0), DIMS(batch, count, classes, four));
    Value *scores = surviving_scores(
        b, op, build_reshape(b, build_move_axis(b, boxes, 2, 1), DIMS(rows, count, four)),
        build_reshape(b, build_move_axis(b, op_operand(op, 1), 2, 1), DIMS(rows, count)));
    scores = build_move_axis(b, build_reshape(b, scores, DIMS(batch, classes, count)), 1, 2);

    Value *total = operand_as(b, op, 3, DT_I64);
    if (op_bool(op, "pad_per_class", false)) {
        total = build_min(b, total, build_mul(b, operand_as(b, op, 2, DT_I64), classes));
    }
    Value *zero = build_size(b, 0);
    Value *none = build_scalar(b, DT_F32, -INFINITY);
    Value *pairs = build_mul(b, count, classes);
    scores = build_pad(b, PAD_CONSTANT, build_reshape(b, scores, DIMS(batch, pairs)), none,
                       DIMS(zero, zero), DIMS(zero, total));
    Values best = build_top_k(b, scores, total);
    Value *valid = build_less(b, none, best.at[0]);
    Value *places = or_zero(b, valid, best.at[1]);
    boxes = build_gather(b, build_reshape(b, boxes, DIMS(batch, pairs, four)), places, 1, 1);
    if (op_bool(op, "clip_boxes", true)) {
        boxes =
            build_max(b, build_min(b, boxes, build_scalar(b, DT_F32, 1)), build_zero(b, DT_F32));
    }
    Value **results = NEW_ARRAY(b->arena, Value *, 4);
    results[0] = or_zero(b, build_expand(b, valid, 2), boxes);
    results[1] = or_zero(b, valid, best.at[0]);
    results[2] = build_cast(
        b, build_binary(b, SCALAR_FLOOR_MOD, places, build_cast(b, classes, DT_I32)), DT_F32);
    results[3] = build_reduce(b, REDUCE_SUM, build_cast(b, valid, DT_I32), 1U << 1, false);
    return (Values){results, 4};
}

const Raising suppression_raisings[] = {
    {"rn.nms", .many = raise_nms},
    {"rn.combined_nms", .many = raise_combined_nms},
    {0},
};
