// Raising the ops that move elements, and those that make sizes and positions.
#include "passes/raise/raise.h"

#include <math.h>
#include <stdlib.h>

static Value *raise_dim(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *shape =
        lite_value(b, "tfl.shape", VALUES(x), ATTRS({"out_type", attr_dtype(b->arena, DT_I32)}),
                   type_tensor(b->arena, DT_I32, SHAPE(value_rank(x))));
    Value *axis = build_scalar(b, DT_I32, (double)op_int(op, "axis", 0));
    Value *size = lite_value(b, "tfl.gather", VALUES(shape, axis), NO_ATTRS,
                             type_tensor(b->arena, DT_I32, SCALAR_SHAPE));
    return build_cast(b, size, DT_I64);
}

static Value *raise_iota(Builder *b, const Op *op) {
    Values bounds = VALUES(build_scalar(b, DT_I32, 0), build_cast(b, op_operand(op, 0), DT_I32),
                           build_scalar(b, DT_I32, 1));
    const Type *type = type_tensor(b->arena, DT_I32, result_type(op)->shape);
    return build_cast(b, lite_value(b, "tfl.range", bounds, NO_ATTRS, type),
                      result_type(op)->dtype);
}

static Value *raise_bitcast(Builder *b, const Op *op) {
    return lite_value(b, "tfl.bitcast", op_operands(op, 0), NO_ATTRS, result_type(op));
}

static Value *raise_trained_range(Builder *b, const Op *op) {
    AttrList attrs = ATTRS({"min", op_attr(op, "min")}, {"max", op_attr(op, "max")},
                           {"num_bits", attr_int(b->arena, 8)});
    return lite_value(b, "tfl.fake_quant", op_operands(op, 0), attrs, result_type(op));
}

// The reduction that gives the operand, without its axes of size 1, if that is all the reshape
// does.
static Value *reduce_again(Builder *b, const Op *op) {
    const Value *x = op_operand(op, 0);
    Ints axes;
    if (!x->op || !op_bool(x->op, "keep_dims", false) || !value_has_one_use(x) ||
        !value_known_ints(op_operand(x->op, 1), &axes)) {
        return NULL;
    }
    Shape rest = SCALAR_SHAPE;
    for (int axis = 0, next = 0; axis < value_rank(x); axis++) {
        if (next < axes.count && axes.at[next] == axis) {
            next++;
        } else {
            shape_push(&rest, value_size(x, axis));
        }
    }
    bool is_same = rest.rank == result_type(op)->shape.rank;
    for (int axis = 0; is_same && axis < rest.rank; axis++) {
        is_same = size_same(rest.dims[axis], result_type(op)->shape.dims[axis]);
    }
    return is_same
               ? lite_value(b, x->op->name->text, op_operands(x->op, 0), NO_ATTRS, result_type(op))
               : NULL;
}

static Value *raise_reshape(Builder *b, const Op *op) {
    Value *reduced = reduce_again(b, op);
    if (reduced) {
        return reduced;
    }
    return lite_reshape(b, op_operand(op, 0), size_operands(op, 1, op->operand_count - 1),
                        result_type(op));
}

static Value *raise_transpose(Builder *b, const Op *op) {
    Values operands = VALUES(op_operand(op, 0), lite_ints(b, op_ints(op, "permutation")));
    return lite_value(b, "tfl.transpose", operands, NO_ATTRS, result_type(op));
}

static Value *raise_broadcast(Builder *b, const Op *op) {
    Value *shape = lite_sizes(b, size_operands(op, 1, op->operand_count - 1));
    return lite_value(b, "tfl.broadcast_to", VALUES(op_operand(op, 0), shape), NO_ATTRS,
                      result_type(op));
}

// ---- Slices ----

static Value *raise_plain_slice(Builder *b, const Op *op, Dims sizes) {
    Value *x = op_operand(op, 0);
    for (int i = 0; i < sizes.rank; i++) {
        // A constant -1 for a whole free axis keeps LiteRT's tensor static.
        if (size_is_symbol(value_size(x, i)) && value_size(x, i) == value_size(op->results, i)) {
            sizes.at[i] = build_size(b, -1);
        }
    }
    Value *starts = build_cast(b, op_operand(op, 1), DT_I32);
    return lite_value(b, "tfl.slice", VALUES(x, starts, lite_sizes(b, sizes)), NO_ATTRS,
                      result_type(op));
}

// With steps: the block that the slice spans, reversed where it runs backwards, and then thinned.
static Value *raise_slice(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    int rank = value_rank(x);
    Dims sizes = size_operands(op, 2, rank);
    Ints steps = op_ints(op, "steps");
    Dims starts = build_unpack_dims(b, op_operand(op, 1));
    Ints strides = steps;
    bool is_plain = true;
    bool is_thinned = false;
    for (int i = 0; i < steps.count; i++) {
        strides.at[i] = llabs(steps.at[i]);
        is_plain = is_plain && steps.at[i] == 1;
        is_thinned = is_thinned || strides.at[i] != 1;
        if (steps.at[i] == -1 && size_same(value_size(x, i), value_size(op->results, i))) {
            starts.at[i] = build_size(b, 0);
        } else if (steps.at[i] != 1) {
            Value *gaps = build_sub(b, sizes.at[i], build_size(b, 1));
            Value *reach = build_mul(b, gaps, build_size(b, strides.at[i]));
            Value *start = steps.at[i] < 0 ? build_sub(b, starts.at[i], reach) : starts.at[i];
            starts.at[i] = build_min(b, build_max(b, start, build_size(b, 0)), build_dim(b, x, i));
            sizes.at[i] = build_max(b, build_add(b, reach, build_size(b, 1)), build_size(b, 0));
        }
    }
    if (is_plain) {
        return raise_plain_slice(b, op, sizes);
    }
    x = build_slice(b, x, starts, sizes, (Ints){0});
    for (int i = 0; i < rank; i++) {
        if (steps.at[i] < 0) {
            x = lite_value(b, "tfl.reverse_v2", VALUES(x, lite_ints(b, INTS(i))), NO_ATTRS,
                           x->type);
        }
    }
    if (!is_thinned) {
        return x;
    }
    Value *zeros = lite_ints(b, (Ints){rank});
    const Attr *whole = attr_int(b->arena, (1 << rank) - 1);
    return lite_value(b, "tfl.strided_slice", VALUES(x, zeros, zeros, lite_ints(b, strides)),
                      ATTRS({"begin_mask", whole}, {"end_mask", whole}), result_type(op));
}

static Value *raise_update_slice(Builder *b, const Op *op) {
    Value *starts = build_cast(b, op_operand(op, 2), DT_I32);
    return lite_value(b, "tfl.dynamic_update_slice",
                      VALUES(op_operand(op, 0), op_operand(op, 1), starts), NO_ATTRS,
                      result_type(op));
}

static Value *raise_pad(Builder *b, const Op *op) {
    static const char *const modes[] = {"constant", "reflect", "symmetric", NULL};
    PadMode mode = (PadMode)op_choice(op, "mode", modes, PAD_CONSTANT);
    Value *x = op_operand(op, 0);
    Value *fill = op_operand(op, 1);
    int rank = value_rank(x);
    Dims low = size_operands(op, 2, rank);
    Dims high = size_operands(op, 2 + rank, rank);
    if (value_dtype(x) == DT_BOOL) {
        Value *wide =
            build_pad(b, mode, build_cast(b, x, DT_I32), build_cast(b, fill, DT_I32), low, high);
        return build_cast(b, wide, DT_BOOL);
    }
    Value *paddings = build_stack(b, VALUES(lite_sizes(b, low), lite_sizes(b, high)), 1);
    if (mode != PAD_CONSTANT) {
        const Attr *name = attr_text(b->arena, mode == PAD_REFLECT ? "REFLECT" : "SYMMETRIC");
        return lite_value(b, "tfl.mirror_pad", VALUES(x, paddings), ATTRS({"mode", name}),
                          result_type(op));
    }
    double number;
    if (value_is_splat(fill, &number) && number == 0) {
        return lite_value(b, "tfl.pad", VALUES(x, paddings), NO_ATTRS, result_type(op));
    }
    return lite_value(b, "tfl.padv2", VALUES(x, paddings, fill), NO_ATTRS, result_type(op));
}

static Value *raise_concat(Builder *b, const Op *op) {
    return lite_value(b, "tfl.concatenation", op_operands(op, 0), op->attrs, result_type(op));
}

// ---- Gathers and scatters ----

static Value *raise_gather(Builder *b, const Op *op) {
    return lite_value(b, "tfl.gather", op_operands(op, 0), op->attrs, result_type(op));
}

static Value *raise_gather_nd(Builder *b, const Op *op) {
    return lite_value(b, "tfl.gather_nd", op_operands(op, 0), NO_ATTRS, result_type(op));
}

// The rows of x, each combined with its segment of the updates.
static Value *combine_rows(Builder *b, Reduction kind, Value *x, Value *updates, Value *ids) {
    static const ScalarOp combine[] = {[REDUCE_SUM] = SCALAR_ADD,
                                       [REDUCE_PRODUCT] = SCALAR_MUL,
                                       [REDUCE_MIN] = SCALAR_MIN,
                                       [REDUCE_MAX] = SCALAR_MAX};
    Value *rows = build_dim(b, x, 0);
    Value *y = build_binary(b, combine[kind], x, build_segment_reduce(b, kind, updates, ids, rows));
    if ((kind != REDUCE_MIN && kind != REDUCE_MAX) || !dtype_is_float(value_dtype(x))) {
        return y;
    }
    // A segment starts from a finite number, which must not replace an infinity.
    Value *neutral = build_scalar_like(b, x, kind == REDUCE_MIN ? INFINITY : -INFINITY);
    Value *counts = build_cast(b, build_binary(b, SCALAR_NOT_EQUAL, updates, neutral), DT_I32);
    counts = build_segment_reduce(b, REDUCE_SUM, counts, ids, rows);
    return build_select(b, build_less(b, build_zero(b, DT_I32), counts), y, x);
}

// The rows that the indices name are segments of the updates. To replace, the last update wins.
static Value *raise_scatter(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Value *indices = build_cast(b, op_operand(op, 1), DT_I32);
    int depth = (int)value_size(indices, -1);
    Dims dims = build_dims(b, x);
    Dims strides = NO_DIMS;
    for (int i = 0; i < depth; i++) {
        dims_push(&strides, build_dims_product(b, dims, i + 1, depth));
    }
    Value *count = build_dims_product(b, build_dims(b, indices), 0, value_rank(indices) - 1);
    Value *rows = build_dims_product(b, dims, 0, depth);
    Value *width = build_dims_product(b, dims, depth, dims.rank);
    Value *offsets = build_mul(b, build_reshape(b, indices, DIMS(count, build_size(b, depth))),
                               lite_sizes(b, strides));
    Value *ids = build_reduce(b, REDUCE_SUM, offsets, 1U << 1, false);
    Value *updates = build_reshape(b, op_operand(op, 2), DIMS(count, width));
    Value *flat = build_reshape(b, x, DIMS(rows, width));
    Reduction kind = op_reduction(op);
    if (kind != REDUCE_REPLACE) {
        return build_reshape(b, combine_rows(b, kind, flat, updates, ids), dims);
    }
    Value *places = build_add(b, build_iota(b, DT_I32, count), build_cast(b, rows, DT_I32));
    Value *winners = build_max(b, build_segment_reduce(b, REDUCE_MAX, places, ids, rows),
                               build_iota(b, DT_I32, rows));
    Value *candidates = build_concat(b, VALUES(flat, updates), 0);
    return build_reshape(b, build_gather(b, candidates, winners, 0, 0), dims);
}

const Raising movement_raisings[] = {
    {"rn.dim", raise_dim},
    {"rn.iota", raise_iota},
    {"rn.bitcast", raise_bitcast},
    {"rn.trained_range", raise_trained_range},
    {"rn.reshape", raise_reshape},
    {"rn.transpose", raise_transpose},
    {"rn.broadcast", raise_broadcast},
    {"rn.slice", raise_slice},
    {"rn.update_slice", raise_update_slice},
    {"rn.pad", raise_pad},
    {"rn.concat", raise_concat},
    {"rn.gather", raise_gather},
    {"rn.gather_nd", raise_gather_nd},
    {"rn.scatter", raise_scatter},
    {0},
};
