// Shapes of tensors, and the ops that compute with shapes and data formats.
#include "lower/tf/common.h"

static Value *shape_of(Builder *b, const Op *op, int index) {
    return build_pack_dims(b, build_dims(b, op_operand(op, index)),
                           tf_result_dtype(op, "out_type", index, DT_I32));
}

static Value *lower_shape(Builder *b, const Op *op) {
    return shape_of(b, op, 0);
}

static void lower_shape_n(Builder *b, const Op *op, Value **results) {
    for (int i = 0; i < op->result_count; i++) {
        results[i] = shape_of(b, op, i);
    }
}

static Value *lower_size(Builder *b, const Op *op) {
    Dims dims = build_dims(b, op_operand(op, 0));
    return build_cast(b, build_dims_product(b, dims, 0, dims.rank),
                      tf_result_dtype(op, "out_type", 0, DT_I32));
}

static Value *lower_rank(Builder *b, const Op *op) {
    return build_scalar(b, DT_I32, value_rank(op_operand(op, 0)));
}

// The two shape operands, lengthened in front with ones to the same rank.
static void aligned_shapes(Builder *b, const Op *op, Dims shapes[2]) {
    for (int i = 0; i < 2; i++) {
        shapes[i] = build_unpack_dims(b, tf_operand_of_rank(b, op, i, 1));
    }
    Dims *shorter = &shapes[shapes[1].rank < shapes[0].rank];
    int missing = shapes[0].rank + shapes[1].rank - 2 * shorter->rank;
    *shorter = dims_join(dims_repeat(build_size(b, 1), missing), *shorter);
}

static Value *broadcast_size(Builder *b, Value *first, Value *second) {
    if (tf_size_is(first, 1) || tf_size_is(second, 1)) {
        return tf_size_is(first, 1) ? second : first;
    }
    if (first->facts && second->facts && size_same(first->facts[0], second->facts[0])) {
        return first;
    }
    Value *size = build_select(b, tf_is(b, first, 1), second, first);
    tf_check(b, build_or(b, tf_is(b, second, 1), build_equal(b, second, size)),
             "the shapes do not broadcast");
    return size;
}

static Value *lower_broadcast_args(Builder *b, const Op *op) {
    Dims shapes[2];
    aligned_shapes(b, op, shapes);
    for (int i = 0; i < shapes[0].rank; i++) {
        shapes[0].at[i] = broadcast_size(b, shapes[0].at[i], shapes[1].at[i]);
    }
    return build_pack_dims(b, shapes[0], value_dtype(op_operand(op, 0)));
}

// The axis, if a gradient is summed over it where its operand has `size` and the other `other`;
// else NULL. Where only the run can tell, it is an axis that tf.Sum alone understands.
static Value *summed_axis(Builder *b, const Value *result, int axis, Value *size, Value *other) {
    int64_t known;
    if (tf_known_size(size, &known)) {
        return known == 1 ? build_size(b, axis) : NULL;
    }
    // A free size that happens to be 1 here would only add a sum over one element.
    if (tf_size_is(other, 1) ||
        (size->facts && other->facts && size_same(size->facts[0], other->facts[0]))) {
        return NULL;
    }
    if (!tf_is_only_for(result, "tf.Sum", 1)) {
        build_needs_shapes(b, "the axes that a gradient is summed over must be known");
    }
    return build_select(b, tf_is(b, size, 1), build_size(b, axis), build_size(b, TF_NO_AXIS));
}

static void lower_broadcast_gradient_args(Builder *b, const Op *op, Value **results) {
    Dims shapes[2];
    aligned_shapes(b, op, shapes);
    bool same = size_same(value_size(op_operand(op, 0), 0), value_size(op_operand(op, 1), 0));
    Dims axes[2] = {NO_DIMS, NO_DIMS};
    for (int i = 0; i < shapes[0].rank; i++) {
        broadcast_size(b, shapes[0].at[i], shapes[1].at[i]);
        for (int side = 0; side < 2; side++) {
            Value *axis =
                summed_axis(b, op_result(op, side), i, shapes[side].at[i], shapes[!side].at[i]);
            if (axis) {
                dims_push(&axes[side], axis);
                same = same && tf_size_is(shapes[0].at[i], 1) && tf_size_is(shapes[1].at[i], 1);
            }
        }
    }
    DType dtype = value_dtype(op_operand(op, 0));
    for (int side = 0; side < 2; side++) {
        results[side] = build_pack_dims(b, same ? NO_DIMS : axes[side], dtype);
    }
}

static void lower_concat_offset(Builder *b, const Op *op, Value **results) {
    Value *offset = build_size(b, 0);
    for (int i = 0; i < op->result_count; i++) {
        Value *shape = tf_operand_of_rank(b, op, i + 1, 1);
        Dims dims = build_unpack_dims(b, shape);
        int axis = tf_axis_operand(b, op, 0, dims.rank);
        Dims start = dims_repeat(build_size(b, 0), dims.rank);
        start.at[axis] = offset;
        results[i] = build_pack_dims(b, start, value_dtype(shape));
        offset = build_add(b, offset, dims.at[axis]);
    }
}

// For each letter of the format `from`, its place in the format `to`.
static Ints format_places(Builder *b, String from, String to) {
    build_require(b, from.size == to.size && (from.size == 4 || from.size == 5),
                  "the formats must both have 4 letters, or both 5");
    Ints places = {(int)from.size};
    for (size_t i = 0; i < from.size; i++) {
        const char *found = memchr(to.data, from.data[i], to.size);
        build_require(b, found, "the formats must have the same letters");
        places.at[i] = found - to.data;
    }
    return places;
}

static Value *lower_data_format_dim_map(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Ints places =
        format_places(b, op_string(op, "src_format", "NHWC"), op_string(op, "dst_format", "NCHW"));
    Value *table = build_tensor(b, DT_I64, SHAPE(places.count), places.at);
    Value *axis = build_binary(b, SCALAR_FLOOR_MOD, x, build_scalar_like(b, x, places.count));
    return build_gather(b, build_cast(b, table, value_dtype(x)), axis, 0, 0);
}

static String spatial_letters(Builder *b, String format) {
    Text text = {.arena = b->arena};
    for (size_t i = 0; i < format.size; i++) {
        if (format.data[i] != 'N' && format.data[i] != 'C') {
            text_putc(&text, format.data[i]);
        }
    }
    return string_from(text_string(&text));
}

static Value *lower_data_format_vec_permute(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    String from = op_string(op, "src_format", "NHWC");
    String to = op_string(op, "dst_format", "NCHW");
    Ints places = format_places(b, to, from);
    if (tf_static_dim(b, x, 0) == places.count - 2) {
        from = spatial_letters(b, from);
        to = spatial_letters(b, to);
        places.count = (int)to.size;
        for (int i = 0; i < places.count; i++) {
            places.at[i] = strchr(from.data, to.data[i]) - from.data;
        }
    }
    build_require(b, tf_static_dim(b, x, 0) == places.count, "the input does not suit the formats");
    return build_gather(b, x, build_tensor(b, DT_I64, SHAPE(places.count), places.at), 0, 0);
}

const Lowering tf_shape_lowerings[] = {
    {"tf.Shape", lower_shape},
    {"tf.ShapeN", .many = lower_shape_n},
    {"tf.Size", lower_size},
    {"tf.Rank", lower_rank},
    {"tf.BroadcastArgs", lower_broadcast_args},
    {"tf.BroadcastGradientArgs", .many = lower_broadcast_gradient_args},
    {"tf.ConcatOffset", .many = lower_concat_offset},
    {"tf.DataFormatDimMap", lower_data_format_dim_map},
    {"tf.DataFormatVecPermute", lower_data_format_vec_permute},
    {0},
};
