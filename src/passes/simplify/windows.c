// The guards and results of windows.rules.
#include "passes/simplify/windows.h"

#include <math.h>

static Ints taps_of(const Op *op) {
    if (op_code(op) == OP_POOL) {
        return op_ints(op, "taps");
    }
    const Shape *filter = value_shape(op_operand(op, 1));
    Ints taps = {filter->rank - 2};
    memcpy(taps.at, filter->dims, taps.count * sizeof(Size));
    return taps;
}

static bool is_max_pool(const Op *op) {
    return op_code(op) == OP_POOL && string_is(op_string(op, "kind", ""), "max");
}

// The op with another input, window and, for a conv, filter.
static Value *build_windowed(Builder *b, const Op *op, Value *x, Value *filter, Ints taps,
                             const Window *window) {
    if (op_code(op) == OP_POOL) {
        return build_pool(b, is_max_pool(op) ? POOL_MAX : POOL_MEAN, x, taps.at, window);
    }
    return build_conv(b, x, filter, op_operand(op, 2), window, op_int(op, "groups", 1));
}

// False where SAME padding depends on a free size.
static bool make_explicit(Window *window, const Value *input, Ints taps) {
    for (int i = 0; window->padding == PADDING_SAME && i < taps.count; i++) {
        Size size = window->strides[i] == 1 ? 1 : value_size(input, i + 1);
        if (size <= 0) {
            return false;
        }
        int64_t reach = (taps.at[i] - 1) * window->dilations[i] - (size - 1) % window->strides[i];
        window->pads_low[i] = reach > 0 ? reach / 2 : 0;
        window->pads_high[i] = reach > 0 ? reach - reach / 2 : 0;
    }
    window->padding = PADDING_EXPLICIT;
    return true;
}

static bool known_margin(const Op *pad, int index, int64_t *margin) {
    Ints known;
    bool is_known = value_known_ints(op_operand(pad, 2 + index), &known);
    *margin = is_known ? known.at[0] : 0;
    return is_known && *margin >= 0 && *margin <= MAX_ELEMENTS;
}

Value *absorb_padding(Builder *b, const Value *result, const Value *padded) {
    const Op *op = result->op;
    const Op *pad = padded->op;
    Value *x = op_operand(pad, 0);
    int rank = value_rank(x);
    Window window = op_window(op);
    Ints taps = taps_of(op);
    for (int i = 0; i < taps.count; i++) {
        if (taps.at[i] <= 0) {
            return NULL;
        }
    }
    if (!string_is(op_string(pad, "mode", "constant"), "constant") ||
        !make_explicit(&window, padded, taps)) {
        return NULL;
    }
    for (int axis = 0; axis < rank; axis++) {
        int64_t low = 0;
        int64_t high = 0;
        if (!known_margin(pad, axis, &low) || !known_margin(pad, rank + axis, &high)) {
            return NULL;
        }
        if (low == 0 && high == 0) {
            continue;
        }
        if (axis == 0 || axis == rank - 1) {
            return NULL;
        }
        int i = axis - 1;
        low = window.pads_low[i] += low;
        high = window.pads_high[i] += high;
        // Every window must reach the input, and a pool's must not step over it or find it empty.
        int64_t reach = (taps.at[i] - 1) * window.dilations[i];
        bool may_miss = window.dilations[i] > 1 || (value_size(x, axis) <= 0 && low + high > reach);
        if (low > reach || high > reach || (op_code(op) == OP_POOL && may_miss)) {
            return NULL;
        }
    }
    return build_windowed(b, op, x, op_code(op) == OP_CONV ? op_operand(op, 1) : NULL, taps,
                          &window);
}

Value *absorb_reshaped_padding(Builder *b, const Value *conv, const Value *reshaped) {
    const Value *padded = op_operand(reshaped->op, 0);
    const Op *pad = padded->op;
    Value *x = op_operand(pad, 0);
    int from_rank = value_rank(x);
    int rank = value_rank(reshaped);
    Dims sizes = {rank};
    Value *operands[2 + 2 * MAX_RANK] = {NULL, op_operand(pad, 1)};
    for (int axis = 0, from = 0; axis <= rank; axis++) {
        while (from < from_rank && value_size(padded, from) == 1 && value_size(x, from) == 1) {
            from++;
        }
        if (axis == rank) {
            operands[0] = from == from_rank ? build_reshape(b, x, sizes) : NULL;
        } else if (value_size(reshaped, axis) == 1) {
            sizes.at[axis] = build_size(b, 1);
            operands[2 + axis] = operands[2 + rank + axis] = build_size(b, 0);
        } else if (from < from_rank &&
                   size_same(value_size(padded, from), value_size(reshaped, axis))) {
            sizes.at[axis] = build_dim(b, x, from);
            operands[2 + axis] = op_operand(pad, 2 + from);
            operands[2 + rank + axis] = op_operand(pad, 2 + from_rank + from);
            from++;
        } else {
            return NULL;
        }
    }
    Value *moved =
        operands[0] ? build_like(b, pad, (Values){operands, 2 + 2 * (size_t)rank}).at[0] : NULL;
    return moved && value_op(moved, OP_PAD) ? absorb_padding(b, conv, moved) : NULL;
}

Value *as_plain_conv(Builder *b, const Value *transposed) {
    const Op *op = transposed->op;
    Value *x = op_operand(op, 0);
    Window window = op_window(op);
    Ints taps = taps_of(op);
    if (!make_explicit(&window, transposed, taps)) {
        return NULL;
    }
    for (int i = 0; i < taps.count; i++) {
        int64_t reach = (taps.at[i] - 1) * window.dilations[i];
        int64_t low = window.pads_low[i] = reach - window.pads_low[i];
        int64_t high = window.pads_high[i] = reach - window.pads_high[i];
        Size from = value_size(x, i + 1), to = value_size(transposed, i + 1);
        // With known sizes, inference has checked that they suit.
        bool suits = (from > 0 && to > 0) || (low + high == reach && size_same(from, to));
        if (window.strides[i] != 1 || taps.at[i] <= 0 || low < 0 || high < 0 || !suits) {
            return NULL;
        }
    }
    Value *filter = build_reverse(b, op_operand(op, 1), (1U << taps.count) - 1);
    return build_conv(b, x, build_move_axis(b, filter, -1, -2), op_operand(op, 2), &window, 1);
}

// A number that no element is below.
static double lower_bound(const Value *value, int depth) {
    double number = 0;
    if (value_is_splat(value, &number)) {
        return number;
    }
    ScalarOp scalar = depth > 0 && value_op(value, OP_MAP) ? op_scalar(value->op) : SCALAR_NONE;
    if (scalar != SCALAR_MAX && scalar != SCALAR_MIN) {
        return -INFINITY;
    }
    double left = lower_bound(op_operand(value->op, 0), depth - 1);
    double right = lower_bound(op_operand(value->op, 1), depth - 1);
    return scalar == SCALAR_MAX ? fmax(left, right) : fmin(left, right);
}

bool never_wins(const Value *padding, const Value *x, const Value *pool) {
    enum { CLAMP_DEPTH = 2 };
    double number = 0;
    return is_max_pool(pool->op) && value_is_splat(padding, &number) &&
           number <= lower_bound(x, CLAMP_DEPTH);
}

static bool lacks_only(const Value *x, const Value *input, int missing) {
    bool same = value_size(input, missing) == 1;
    for (int axis = 0; same && axis < value_rank(x); axis++) {
        same = size_same(value_size(x, axis), value_size(input, axis + (axis >= missing)));
    }
    return same;
}

Value *without_unit_axis(Builder *b, const Value *result, Value *x) {
    const Op *op = result->op;
    Window window = op_window(op);
    Ints taps = taps_of(op);
    int unit = 0;
    while (unit < taps.count &&
           !(taps.at[unit] == 1 && window.pads_low[unit] == 0 && window.pads_high[unit] == 0 &&
             lacks_only(x, op_operand(op, 0), unit + 1))) {
        unit++;
    }
    if (unit == taps.count || taps.count == 1) {
        return NULL;
    }
    taps.count--;
    for (int i = unit; i < taps.count; i++) {
        taps.at[i] = taps.at[i + 1];
        window.strides[i] = window.strides[i + 1];
        window.dilations[i] = window.dilations[i + 1];
        window.pads_low[i] = window.pads_low[i + 1];
        window.pads_high[i] = window.pads_high[i + 1];
    }
    Value *filter = op_code(op) == OP_CONV ? build_squeeze(b, op_operand(op, 1), 1U << unit) : NULL;
    return build_expand(b, build_windowed(b, op, x, filter, taps, &window), unit + 1);
}
