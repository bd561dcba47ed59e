// The guards and results of dilation.rules. With S axes of space, the tensors are:
//     split    [batch, (outer, block)..., c]
//     there    [block..., batch, outer..., c], which the conv sees with the first S + 1 axes merged
//     back     [batch, (outer', block)..., n]
//     whole    [batch, outer' * block..., n]
#include "passes/rewrite/sizes.h"
#include "passes/simplify/windows.h"

static int spatial_count(const Value *there) {
    return (value_rank(there) - 2) / 2;
}

bool only_feeds_slice(const Value *value) {
    return one_use(value) && op_code(value->uses->op) == OP_SLICE;
}

static bool are_block_moves(const Value *there, const Value *back) {
    int spatial = spatial_count(there);
    int rank = 2 * spatial + 2;
    if (spatial < 1 || spatial > MAX_SPATIAL || value_rank(there) != rank ||
        value_rank(back) != rank) {
        return false;
    }
    Ints forwards = op_ints(there->op, "permutation");
    Ints backwards = op_ints(back->op, "permutation");
    bool fits = forwards.at[spatial] == 0 && forwards.at[rank - 1] == rank - 1;
    for (int i = 0; i < spatial; i++) {
        fits = fits && forwards.at[i] == 2 * i + 2 && forwards.at[spatial + 1 + i] == 2 * i + 1;
    }
    for (int i = 0; i < rank; i++) {
        fits = fits && backwards.at[forwards.at[i]] == i;
    }
    return fits;
}

// Whether the conv's input or output is `blocks` with its first axes merged. It may have a further
// axis of size 1 after the batch, as in a one-dimensional layer.
static bool is_merged(const Value *merged, const Value *blocks, int spatial) {
    int extra = value_rank(merged) - spatial - 2;
    bool fits = extra == 0 || (extra == 1 && value_size(merged, 1) == 1);
    for (int axis = -1; fits && axis >= -spatial - 1; axis--) {
        fits = size_same(value_size(merged, axis), value_size(blocks, axis));
    }
    return fits;
}

bool is_dilation(const Value *there, const Value *conv, const Value *back, const Value *whole) {
    int spatial = spatial_count(there);
    const Value *blocks = op_operand(back->op, 0);
    if (!are_block_moves(there, back) || !is_merged(op_operand(conv->op, 0), there, spatial) ||
        !is_merged(conv, blocks, spatial) || value_rank(whole) != spatial + 2 || !one_use(conv) ||
        !size_same(value_size(whole, -1), value_size(conv, -1))) {
        return false;
    }
    Window window = op_window(conv->op);
    bool fits = true;
    for (int i = 0; i < value_rank(conv) - 2; i++) {
        bool is_padded = window.padding == PADDING_SAME
                             ? value_size(op_operand(conv->op, 1), i) != 1
                             : window.pads_low[i] != 0 || window.pads_high[i] != 0;
        fits = fits && window.strides[i] == 1 && !is_padded;
    }
    for (int i = 0; i < spatial; i++) {
        Size block = value_size(there, i);
        Size length = size_mul(conv->op->module->symbols, value_size(back, 2 * i + 1), block);
        fits = fits && block > 0 && block == value_size(blocks, i) &&
               size_same(length, value_size(whole, i + 1));
    }
    return fits;
}

static Size fact_of(const Value *value, int index) {
    return value->facts ? value->facts[index] : SIZE_UNKNOWN;
}

// Sets the window's padding to what is left of `pad` after the crop, if that is known. With free
// sizes, the padding and the crop both depend on the size, and by the same amount.
static bool cancel_crop(const Op *pad, const Value *whole, const Value *cropped, Window *window) {
    int rank = value_rank(whole);
    Symbols *symbols = pad->module->symbols;
    Ints steps = op_ints(cropped->op, "steps");
    double value = 0;
    bool fits = string_is(op_string(pad, "mode", "constant"), "constant") &&
                value_is_splat(op_operand(pad, 1), &value) && value == 0;
    for (int axis = 0; fits && axis < rank; axis++) {
        Size start = fact_of(op_operand(cropped->op, 1), axis);
        Size before[] = {fact_of(op_operand(pad, 2 + axis), 0), start};
        Size after[] = {fact_of(op_operand(pad, 2 + rank + axis), 0), value_size(whole, axis),
                        start, value_size(cropped, axis)};
        int64_t low = 0;
        int64_t high = 0;
        fits = (steps.count == 0 || steps.at[axis] == 1) &&
               sizes_sum_is_known(symbols, before, (int[]){1, -1}, 2, &low) &&
               sizes_sum_is_known(symbols, after, (int[]){1, -1, 1, 1}, 4, &high) && low >= 0 &&
               high >= 0;
        if (axis == 0 || axis == rank - 1) {
            fits = fits && before[0] == 0 && after[0] == 0 && low == 0 && high == 0;
        } else {
            window->pads_low[axis - 1] = low;
            window->pads_high[axis - 1] = high;
        }
    }
    return fits;
}

// The tensor before it was split into blocks.
static Value *joined_blocks(Builder *b, const Value *there) {
    Value *split = op_operand(there->op, 0);
    Value *source = value_op(split, OP_RESHAPE) ? op_operand(split->op, 0) : split;
    int spatial = spatial_count(there);
    bool is_same = value_rank(source) == spatial + 2 &&
                   size_same(value_size(source, 0), value_size(split, 0)) &&
                   size_same(value_size(source, -1), value_size(split, -1));
    for (int i = 0; is_same && i < spatial; i++) {
        Size outer =
            size_floor_div(b->module->symbols, value_size(source, i + 1), value_size(there, i));
        is_same = size_same(outer, value_size(split, 2 * i + 1));
    }
    if (is_same) {
        return source;
    }
    Dims dims = build_dims(b, split);
    Dims joined = DIMS(dims.at[0]);
    for (int i = 0; i < spatial; i++) {
        dims_push(&joined, build_dims_product(b, dims, 2 * i + 1, 2 * i + 3));
    }
    dims_push(&joined, dims.at[dims.rank - 1]);
    return build_reshape(b, split, joined);
}

Value *build_dilated_conv(Builder *b, const Value *there, const Value *conv, const Value *whole,
                          const Value *cropped) {
    int spatial = spatial_count(there);
    int extra = value_rank(conv) - spatial - 2;
    Window plain = op_window(conv->op);
    Window window = {0};
    for (int i = 0; i < spatial; i++) {
        window.dilations[i] = plain.dilations[i + extra] * value_size(there, i);
    }
    Value *x = joined_blocks(b, there);
    Window padded = window;
    if (cropped && value_op(x, OP_PAD) && cancel_crop(x->op, whole, cropped, &padded)) {
        x = op_operand(x->op, 0);
        window = padded;
        cropped = NULL;
    }
    b->location = conv->op->location;
    Value *filter = op_operand(conv->op, 1);
    Value *y = build_conv(b, x, extra ? build_squeeze(b, filter, 1) : filter,
                          op_operand(conv->op, 2), &window, op_int(conv->op, "groups", 1));
    return cropped ? rule_rebuild(b, cropped, VALUES(y)) : y;
}
