// Reshaping, transposing, joining, splitting, repeating and padding.
#include "lower/tf/common.h"

static Value *lower_reshape(Builder *b, const Op *op) {
    Value *shape = op_operand(op, 1);
    Dims dims =
        value_rank(shape) == 0 ? DIMS(build_element(b, shape, 0)) : build_unpack_dims(b, shape);
    return build_reshape(b, op_operand(op, 0), dims);
}

static Value *lower_expand_dims(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    return build_expand(b, x, tf_axis_operand(b, op, 1, value_rank(x) + 1));
}

static Value *lower_squeeze(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Ints named = op_ints(op, "squeeze_dims");
    Axes axes = 0;
    for (int i = 0; i < named.count; i++) {
        int axis = build_axis(b, named.at[i], value_rank(x));
        tf_check_same_size(b, build_dim(b, x, axis), build_size(b, 1),
                           "a squeezed axis must have size 1");
        axes |= 1U << axis;
    }
    for (int i = 0; named.count == 0 && i < value_rank(x); i++) {
        axes |= (Axes)(tf_static_dim(b, x, i) == 1) << i;
    }
    return build_squeeze(b, x, axes);
}

static Value *lower_transpose(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Ints permutation = build_known_ints(b, tf_operand_of_rank(b, op, 1, 1), "the permutation");
    for (int i = 0; i < permutation.count; i++) {
        permutation.at[i] = build_axis(b, permutation.at[i], value_rank(x));
    }
    return build_transpose(b, x, permutation);
}

static Value *lower_conjugate_transpose(Builder *b, const Op *op) {
    return tf_conjugate(b, lower_transpose(b, op));
}

static Value *lower_invert_permutation(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 1);
    Value *places = build_iota(b, value_dtype(x), build_dim(b, x, 0));
    Value *unset = build_broadcast(b, build_scalar_like(b, x, -1), build_dims(b, x));
    Value *inverse = build_scatter(b, REDUCE_REPLACE, unset, build_expand(b, x, 1), places);
    tf_check(b, tf_is_above(b, inverse, -1), "the permutation repeats an element");
    return inverse;
}

static Value *lower_broadcast_to(Builder *b, const Op *op) {
    Dims dims = build_unpack_dims(b, op_operand(op, 1));
    Value *y = build_broadcast(b, op_operand(op, 0), dims);
    tf_check_dims(b, y, dims, "the input does not broadcast to the shape");
    return y;
}

// Each repeated axis gains a broadcast one in front, and then merges with it.
static Value *lower_tile(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Dims dims = build_dims(b, x);
    Dims times = build_unpack_dims(b, tf_operand_of_rank(b, op, 1, 1));
    build_require(b, times.rank == dims.rank, "there are %d multiples for rank %d", times.rank,
                  dims.rank);
    Dims spread = NO_DIMS;
    Dims repeated = NO_DIMS;
    Dims merged = NO_DIMS;
    for (int i = 0; i < dims.rank; i++) {
        bool repeats = !tf_size_is(times.at[i], 1);
        if (repeats) {
            dims_push(&spread, build_size(b, 1));
            dims_push(&repeated, times.at[i]);
        }
        if (!repeats || !tf_size_is(dims.at[i], 1)) {
            dims_push(&spread, dims.at[i]);
            dims_push(&repeated, dims.at[i]);
        }
        dims_push(&merged, build_mul(b, dims.at[i], times.at[i]));
    }
    return build_reshape(b, build_broadcast(b, build_reshape(b, x, spread), repeated), merged);
}

static Value *lower_tile_grad(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Dims times = build_unpack_dims(b, tf_operand_of_rank(b, op, 1, 1));
    build_require(b, times.rank == value_rank(x), "there are %d multiples for rank %d", times.rank,
                  value_rank(x));
    for (int i = 0; i < times.rank; i++) {
        Dims parts = DIMS(times.at[i], build_floor_div(b, build_dim(b, x, i), times.at[i]));
        x = build_reduce(b, REDUCE_SUM, tf_split_axis(b, x, i, parts), 1U << i, false);
    }
    return x;
}

// ---- Joining and splitting ----

// The variant tells whether the axis is the first operand or the last.
static Value *lower_concat(Builder *b, const Op *op) {
    bool axis_first = lowering_variant(op);
    build_require(b, op->operand_count >= 2, "there is nothing to concatenate");
    Values parts = {op_operands(op, axis_first).at, (size_t)op->operand_count - 1};
    int axis_operand = axis_first ? 0 : op->operand_count - 1;
    return build_concat(b, parts, tf_axis_operand(b, op, axis_operand, value_rank(parts.at[0])));
}

static Value *lower_parallel_concat(Builder *b, const Op *op) {
    return build_concat(b, op_operands(op, 0), 0);
}

static Value *lower_pack(Builder *b, const Op *op) {
    int axis = build_axis(b, op_int(op, "axis", 0), value_rank(op_operand(op, 0)) + 1);
    return build_stack(b, op_operands(op, 0), axis);
}

static void lower_unpack(Builder *b, const Op *op, Value **results) {
    Value *x = op_operand(op, 0);
    int axis = build_axis(b, op_int(op, "axis", 0), value_rank(x));
    tf_check_same_size(b, build_dim(b, x, axis), build_size(b, op_int(op, "num", op->result_count)),
                       "the axis must have one position for each result");
    for (int i = 0; i < op->result_count; i++) {
        results[i] = tf_take(b, x, axis, i);
    }
}

static void lower_split(Builder *b, const Op *op, Value **results) {
    Value *x = op_operand(op, 1);
    int axis = tf_axis_operand(b, op, 0, value_rank(x));
    int64_t count = op_int(op, "num_split", op->result_count);
    build_require(b, count > 0, "the number of parts must be positive");
    Value *whole = build_dim(b, x, axis);
    Value *size = build_floor_div(b, whole, build_size(b, count));
    tf_check_same_size(b, build_mul(b, size, build_size(b, count)), whole,
                       "the parts must divide the axis evenly");
    for (int i = 0; i < op->result_count; i++) {
        results[i] = build_slice_axis(b, x, axis, tf_times(b, size, i), size);
    }
}

// One size may be -1, for what the others leave.
static void lower_split_v(Builder *b, const Op *op, Value **results) {
    Value *x = op_operand(op, 0);
    Value *sizes = tf_operand_of_rank(b, op, 1, 1);
    int axis = tf_axis_operand(b, op, 2, value_rank(x));
    int64_t count = op_int(op, "num_split", op->result_count);
    tf_check_same_size(b, build_dim(b, sizes, 0), build_size(b, count),
                       "there must be one size for each result");
    Value *whole = build_dim(b, x, axis);
    Value *rest = tf_plus(b, whole, -1);
    for (int64_t i = 0; i < count; i++) {
        rest = build_sub(b, rest, build_element(b, sizes, i));
    }
    Value *start = build_size(b, 0);
    for (int64_t i = 0; i < count; i++) {
        Value *size = build_element(b, sizes, i);
        int64_t known;
        if (!tf_known_size(size, &known)) {
            size = build_select(b, tf_is(b, size, -1), rest, size);
        } else if (known == -1) {
            size = rest;
        }
        if (i < op->result_count) {
            results[i] = build_slice_axis(b, x, axis, start, size);
        }
        start = build_add(b, start, size);
    }
    tf_check_same_size(b, start, whole, "the sizes must add up to that of the axis");
}

// ---- Padding ----

static void read_paddings(Builder *b, const Op *op, Dims *low, Dims *high) {
    int rank = value_rank(op_operand(op, 0));
    Value *paddings = op_operand(op, 1);
    tf_check_dims(b, paddings, build_static_dims(b, SHAPE(rank, 2)),
                  "the paddings must have a row of two for each axis");
    *low = *high = NO_DIMS;
    for (int i = 0; i < rank; i++) {
        dims_push(low, build_element(b, paddings, 2 * i));
        dims_push(high, build_element(b, paddings, 2 * i + 1));
    }
}

static Value *lower_pad(Builder *b, const Op *op) {
    Dims low, high;
    read_paddings(b, op, &low, &high);
    Value *fill = op->operand_count > 2 ? tf_operand_of_rank(b, op, 2, 0) : NULL;
    return build_pad(b, PAD_CONSTANT, op_operand(op, 0), fill, low, high);
}

static PadMode mirror_mode(const Op *op) {
    static const char *const modes[] = {"REFLECT", "SYMMETRIC", NULL};
    return op_choice(op, "mode", modes, 0) ? PAD_SYMMETRIC : PAD_REFLECT;
}

static Value *lower_mirror_pad(Builder *b, const Op *op) {
    Dims low, high;
    read_paddings(b, op, &low, &high);
    return build_pad(b, mirror_mode(op), op_operand(op, 0), NULL, low, high);
}

// Adds a margin, in reverse, to the elements of y from `start` on that it mirrors.
static Value *fold_margin(Builder *b, Value *y, Value *margin, int axis, Value *start) {
    Dims starts = dims_repeat(build_size(b, 0), value_rank(y));
    starts.at[axis] = start;
    Value *part = build_slice_axis(b, y, axis, start, build_dim(b, margin, axis));
    return build_update_slice(b, y, build_add(b, part, build_reverse(b, margin, 1U << axis)),
                              starts);
}

static Value *lower_mirror_pad_grad(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Dims low, high;
    read_paddings(b, op, &low, &high);
    for (int i = 0; i < low.rank; i++) {
        Value *size = build_sub(b, build_dim(b, x, i), build_add(b, low.at[i], high.at[i]));
        Value *edge = build_min(b, build_size(b, mirror_mode(op) == PAD_REFLECT), size);
        Value *y = build_slice_axis(b, x, i, low.at[i], size);
        y = fold_margin(b, y, build_slice_axis(b, x, i, build_size(b, 0), low.at[i]), i, edge);
        x = fold_margin(b, y, build_slice_axis(b, x, i, build_add(b, low.at[i], size), high.at[i]),
                        i, build_sub(b, size, build_add(b, edge, high.at[i])));
    }
    return x;
}

// ---- Reordering ----

static Value *lower_reverse_v2(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Ints axes = build_known_ints(b, tf_operand_of_rank(b, op, 1, 1), "the axes");
    return value_rank(x) == 0 ? x : build_reverse(b, x, tf_axes(b, axes, value_rank(x)));
}

static Value *lower_reverse(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Ints flags = build_known_ints(b, build_cast(b, op_operand(op, 1), DT_I32), "the axes");
    build_require(b, flags.count == value_rank(x), "there must be one flag for each axis");
    Axes axes = 0;
    for (int i = 0; i < flags.count; i++) {
        axes |= (Axes)(flags.at[i] != 0) << i;
    }
    return build_reverse(b, x, axes);
}

static Value *lower_reverse_sequence(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    int batch = build_axis(b, op_int(op, "batch_dim", 0), value_rank(x));
    int time = build_axis(b, op_int(op, "seq_dim", 1), value_rank(x));
    build_require(b, batch != time, "the batch and sequence axes must differ");
    Value *lengths = build_expand(b, build_cast(b, tf_operand_of_rank(b, op, 1, 1), DT_I64), 1);
    Value *steps = build_dim(b, x, time);
    tf_check(b, build_and(b, tf_is_above(b, lengths, -1), build_less_equal(b, lengths, steps)),
             "a sequence length is out of range");
    lengths = build_cast(b, lengths, DT_I32); // for which there are vector kernels
    Value *place = build_iota(b, DT_I32, steps);
    Value *mirrored = build_sub(b, tf_plus(b, lengths, -1), place);
    Value *source = build_select(b, build_less(b, place, lengths), mirrored, place);
    int moved_time = time < batch ? time + 1 : time;
    Value *rows = build_gather(b, build_move_axis(b, x, batch, 0), source, moved_time, 1);
    return build_move_axis(b, rows, 0, batch);
}

static Value *lower_roll(Builder *b, const Op *op) {
    Value *x = tf_operand_of_min_rank(b, op, 0, 1);
    tf_check_same_shape(b, op_operand(op, 1), op_operand(op, 2));
    Ints axes = build_known_ints(b, op_operand(op, 2), "the axes");
    for (int i = 0; i < axes.count; i++) {
        int axis = build_axis(b, axes.at[i], value_rank(x));
        Value *size = build_dim(b, x, axis);
        Value *shift = build_binary(b, SCALAR_FLOOR_MOD, build_element(b, op_operand(op, 1), i),
                                    build_max(b, size, build_size(b, 1)));
        Value *cut = build_sub(b, size, shift);
        Value *tail = build_slice_axis(b, x, axis, cut, shift);
        Value *head = build_slice_axis(b, x, axis, build_size(b, 0), cut);
        x = build_reshape(b, build_concat(b, VALUES(tail, head), axis), build_dims(b, x));
    }
    return x;
}

const Lowering tf_movement_lowerings[] = {
    {"tf.Reshape", lower_reshape},
    {"tf.ExpandDims", lower_expand_dims},
    {"tf.Squeeze", lower_squeeze},
    {"tf.Transpose", lower_transpose},
    {"tf.ConjugateTranspose", lower_conjugate_transpose},
    {"tf.InvertPermutation", lower_invert_permutation},
    {"tf.BroadcastTo", lower_broadcast_to},
    {"tf.Tile", lower_tile},
    {"tf.TileGrad", lower_tile_grad},
    {"tf.Concat", lower_concat, .variant = true},
    {"tf.ConcatV2", lower_concat, .variant = false},
    {"tf.ParallelConcat", lower_parallel_concat},
    {"tf.Pack", lower_pack},
    {"tf.Unpack", .many = lower_unpack},
    {"tf.Split", .many = lower_split},
    {"tf.SplitV", .many = lower_split_v},
    {"tf.Pad", lower_pad},
    {"tf.PadV2", lower_pad},
    {"tf.MirrorPad", lower_mirror_pad},
    {"tf.MirrorPadGrad", lower_mirror_pad_grad},
    {"tf.Reverse", lower_reverse},
    {"tf.ReverseV2", lower_reverse_v2},
    {"tf.ReverseSequence", lower_reverse_sequence},
    {"tf.Roll", lower_roll},
    {0},
};
