// Reductions over axes and over segments, running totals, and rankings.
#include "lower/tf/common.h"

static Reduction kind_of(const Op *op) {
    return (Reduction)lowering_variant(op);
}

static Value *reduce(Builder *b, const Op *op, Reduction kind, Value *x) {
    Axes axes = tf_axes(b, build_known_ints(b, op_operand(op, 1), "the axes"), value_rank(x));
    return axes ? build_reduce(b, kind, x, axes, op_bool(op, "keep_dims", false)) : x;
}

// Sums over the axis where the condition holds: the axis is split, into n by 1 or 1 by n.
static Value *sum_if(Builder *b, Value *x, int axis, Value *condition) {
    Value *size = build_dim(b, x, axis);
    Value *one = build_size(b, 1);
    Dims parts = DIMS(build_select(b, condition, one, size), build_select(b, condition, size, one));
    return build_reduce(b, REDUCE_SUM, tf_split_axis(b, x, axis, parts), 1U << (axis + 1), false);
}

// The sum that undoes a broadcast, whose axes BroadcastGradientArgs may leave to the run. NULL for
// any other.
static Value *sum_gradient(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *axes = op_operand(op, 1);
    Ints known;
    if (value_known_ints(axes, &known) || !shape_is_static(value_shape(axes)) ||
        !(op_bool(op, "keep_dims", false) || tf_is_only_for(op_result(op, 0), "tf.Reshape", 0))) {
        return NULL;
    }
    for (int64_t i = 0; i < shape_count(value_shape(axes)); i++) {
        Value *entry = build_element(b, axes, i);
        while (entry->op && op_scalar(entry->op) == SCALAR_CAST) {
            entry = op_operand(entry->op, 0);
        }
        const Op *select = entry->op && op_scalar(entry->op) == SCALAR_SELECT ? entry->op : NULL;
        int64_t axis;
        if (tf_known_size(entry, &axis)) {
            x = build_reduce(b, REDUCE_SUM, x, 1U << build_axis(b, axis, value_rank(x)), true);
        } else if (select && tf_known_size(op_operand(select, 1), &axis) &&
                   tf_size_is(op_operand(select, 2), TF_NO_AXIS)) {
            x = sum_if(b, x, build_axis(b, axis, value_rank(x)), op_operand(select, 0));
        } else {
            return NULL;
        }
    }
    return x;
}

static Value *lower_reduce(Builder *b, const Op *op) {
    Value *gradient = kind_of(op) == REDUCE_SUM ? sum_gradient(b, op) : NULL;
    if (gradient) {
        return gradient;
    }
    return reduce(b, op, kind_of(op), op_operand(op, 0));
}

static Value *lower_euclidean_norm(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *wide = tf_widen(b, x);
    Value *sum = reduce(b, op, REDUCE_SUM, build_mul(b, wide, tf_conjugate(b, wide)));
    if (dtype_is_integer(value_dtype(x))) {
        sum = build_cast(b, sum, DT_F64);
    }
    return build_cast(b, build_unary(b, SCALAR_SQRT, sum), value_dtype(x));
}

static Value *lower_arg_reduce(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    DType dtype = tf_result_dtype(op, "output_type", 0, DT_I64);
    Value *index = build_arg_reduce(b, kind_of(op), x, tf_axis_operand(b, op, 1, value_rank(x)),
                                    dtype == DT_I64 ? DT_I64 : DT_I32);
    return build_cast(b, index, dtype);
}

static Value *lower_cumulate(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return build_cumulate(b, kind_of(op), x, tf_axis_operand(b, op, 1, value_rank(x)),
                          op_bool(op, "exclusive", false), op_bool(op, "reverse", false));
}

// ---- Segments ----

static Value *lower_unsorted_segment(Builder *b, const Op *op) {
    return build_segment_reduce(b, kind_of(op), op_operand(op, 0), op_operand(op, 1),
                                tf_size_operand(b, op, 2));
}

// The ids rise, and the last one gives the count. An empty segment holds 0, or 1 for a product.
static Value *lower_sorted_segment(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Value *ids = tf_operand_of_rank(b, op, 1, 1);
    Value *zero = build_size(b, 0);
    Value *one = build_size(b, 1);
    Value *length = build_dim(b, ids, 0);
    Value *before = build_slice_axis(b, tf_pad_axis(b, ids, 0, one, zero, NULL), 0, zero, length);
    tf_check(b, build_less_equal(b, before, ids), "segment ids must rise from 0 or more");
    Value *ends = tf_pad_axis(b, tf_plus(b, ids, 1), 0, one, zero, NULL);
    Value *count = build_element(b, build_slice_axis(b, ends, 0, length, one), 0);
    Reduction kind = kind_of(op);
    Value *y = tf_reduce_segments(b, kind == REDUCE_MEAN ? REDUCE_SUM : kind, x, ids, count);
    if (kind == REDUCE_SUM || kind == REDUCE_PRODUCT) {
        return y;
    }
    Value *ones = build_broadcast(b, one, DIMS(length));
    Value *sizes = build_segment_reduce(b, REDUCE_SUM, ones, ids, count);
    sizes = tf_along_axis(b, sizes, 0, value_rank(x));
    if (kind == REDUCE_MEAN) {
        return build_div(b, y, build_cast(b, build_max(b, sizes, one), value_dtype(x)));
    }
    return tf_mask(b, tf_is_above(b, sizes, 0), y);
}

// ---- Rankings ----

// The first versions take k as an attribute.
static Value *k_of(Builder *b, const Op *op, int operand) {
    return op->operand_count > operand ? tf_size_operand(b, op, operand)
                                       : build_size(b, op_int(op, "k", 0));
}

static void lower_top_k(Builder *b, const Op *op, Value **results) {
    Values top = build_top_k(b, tf_operand_of_min_rank(b, op, 0, 1), k_of(b, op, 1));
    Value *indices = build_cast(b, top.at[1], tf_result_dtype(op, "index_type", 1, DT_I32));
    tf_set_results(op, results, VALUES(top.at[0], indices));
}

// Where the condition holds, a number that orders the other way. Twice gives x again.
static Value *mirror_if(Builder *b, Value *condition, Value *x) {
    Value *zero = build_zero(b, value_dtype(x));
    // For integers this is ~x, as a difference, which LiteRT has.
    Value *mirrored = dtype_is_float(value_dtype(x))
                          ? build_unary(b, SCALAR_NEG, x)
                          : build_sub(b, build_unary(b, SCALAR_NOT, zero), x);
    return build_select(b, condition, mirrored, x);
}

static Value *lower_nth_element(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    Value *n = tf_size_operand(b, op, 1);
    Value *length = build_dim(b, x, -1);
    tf_check(b, build_and(b, tf_is_above(b, n, -1), build_less(b, n, length)), "n is out of range");
    Value *k = op_bool(op, "reverse", false) ? tf_plus(b, n, 1) : build_sub(b, length, n);
    // Ranking takes time for each place, so it starts from the nearer end.
    Value *from_least = tf_plus(b, build_sub(b, length, k), 1);
    Value *mirrors = build_less(b, from_least, k);
    k = build_min(b, k, from_least);
    int last = value_rank(x) - 1;
    Value *top = build_top_k(b, mirror_if(b, mirrors, x), k).at[0];
    Value *element = build_slice_axis(b, top, last, tf_plus(b, k, -1), build_size(b, 1));
    return mirror_if(b, mirrors, build_squeeze(b, element, 1U << last));
}

// False for a target out of range, and for a row that is not all finite.
static Value *lower_in_top_k(Builder *b, const Op *op) {
    Value *scores = tf_operand_of_rank(b, op, 0, 2);
    Value *targets = build_cast(b, tf_operand_of_rank(b, op, 1, 1), DT_I64);
    tf_check_same_size(b, build_dim(b, targets, 0), build_dim(b, scores, 0),
                       "there must be one target for each row");
    Value *zero = build_size(b, 0), *classes = build_dim(b, scores, 1);
    Value *inside = build_and(b, tf_is_above(b, targets, -1), build_less(b, targets, classes));
    // Without any class, there must still be one to gather.
    scores =
        tf_pad_axis(b, scores, 1, zero, build_max(b, tf_number_minus(b, 1, classes), zero), NULL);
    Value *target = build_gather(b, scores, build_expand(b, tf_mask(b, inside, targets), 1), 1, 1);
    // Times zero, a score that is not finite makes the count NaN, which is below no k.
    Value *better = build_cast(b, build_less(b, target, scores), value_dtype(scores));
    Value *place =
        build_reduce(b, REDUCE_SUM, build_add(b, better, tf_times(b, scores, 0)), 1U << 1, false);
    return build_and(b, inside,
                     build_less(b, place, build_cast(b, k_of(b, op, 2), value_dtype(place))));
}

const Lowering tf_reduction_lowerings[] = {
    {"tf.Sum", lower_reduce, .variant = REDUCE_SUM},
    {"tf.Prod", lower_reduce, .variant = REDUCE_PRODUCT},
    {"tf.Min", lower_reduce, .variant = REDUCE_MIN},
    {"tf.Max", lower_reduce, .variant = REDUCE_MAX},
    {"tf.Mean", lower_reduce, .variant = REDUCE_MEAN},
    {"tf.All", lower_reduce, .variant = REDUCE_MIN},
    {"tf.Any", lower_reduce, .variant = REDUCE_MAX},
    {"tf.EuclideanNorm", lower_euclidean_norm},
    {"tf.ArgMin", lower_arg_reduce, .variant = REDUCE_MIN},
    {"tf.ArgMax", lower_arg_reduce, .variant = REDUCE_MAX},
    {"tf.Cumsum", lower_cumulate, .variant = REDUCE_SUM},
    {"tf.Cumprod", lower_cumulate, .variant = REDUCE_PRODUCT},
    {"tf.CumulativeLogsumexp", lower_cumulate, .variant = REDUCE_LOG_SUM_EXP},
    {"tf.UnsortedSegmentSum", lower_unsorted_segment, .variant = REDUCE_SUM},
    {"tf.UnsortedSegmentProd", lower_unsorted_segment, .variant = REDUCE_PRODUCT},
    {"tf.UnsortedSegmentMin", lower_unsorted_segment, .variant = REDUCE_MIN},
    {"tf.UnsortedSegmentMax", lower_unsorted_segment, .variant = REDUCE_MAX},
    {"tf.SegmentSum", lower_sorted_segment, .variant = REDUCE_SUM},
    {"tf.SegmentProd", lower_sorted_segment, .variant = REDUCE_PRODUCT},
    {"tf.SegmentMin", lower_sorted_segment, .variant = REDUCE_MIN},
    {"tf.SegmentMax", lower_sorted_segment, .variant = REDUCE_MAX},
    {"tf.SegmentMean", lower_sorted_segment, .variant = REDUCE_MEAN},
    {"tf.TopK", .many = lower_top_k},
    {"tf.TopKV2", .many = lower_top_k},
    {"tf.NthElement", lower_nth_element},
    {"tf.InTopK", lower_in_top_k},
    {"tf.InTopKV2", lower_in_top_k},
    {0},
};
