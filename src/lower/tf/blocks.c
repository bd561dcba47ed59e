// Moving blocks of space to and from the batch or the channels.
#include "lower/tf/common.h"

static Ints block_shape(Builder *b, const Op *op, Value *x) {
    Ints block;
    if (op->operand_count == 3) {
        block = build_known_ints(b, tf_operand_of_rank(b, op, 1, 1), "the block shape");
    } else {
        int64_t size = op_int(op, "block_size", 0);
        build_require(b, size > 1 && value_rank(x) == 4,
                      "the block size must be 2 or more, and the input of rank 4");
        block = INTS(size, size);
    }
    build_require(b, block.count < value_rank(x), "the block has too many axes for %s",
                  describe_type(x->type).text);
    for (int i = 0; i < block.count; i++) {
        build_require(b, block.at[i] > 0, "a block size must be positive");
    }
    return block;
}

// The paddings or crops of the last operand, with zeros for the axes that it leaves out.
static void read_margins(Builder *b, const Op *op, int spatial, Dims *low, Dims *high) {
    Value *margins = op_operand(op, op->operand_count - 1);
    tf_check_dims(b, margins, build_static_dims(b, SHAPE(spatial, 2)),
                  "the paddings or crops must have a row of two for each block axis");
    *low = *high = dims_repeat(build_size(b, 0), value_rank(op_operand(op, 0)));
    for (int i = 0; i < spatial; i++) {
        low->at[i + 1] = build_element(b, margins, 2 * i);
        high->at[i + 1] = build_element(b, margins, 2 * i + 1);
    }
}

static Value *exact_quotient(Builder *b, Value *size, Value *divisor) {
    Value *quotient = build_floor_div(b, size, divisor);
    tf_check_same_size(b, build_mul(b, quotient, divisor), size,
                       "the block size must divide the axis");
    return quotient;
}

// From [batch, (outer, block)..., rest...] to [block..., batch, outer..., rest...], or back.
static Ints block_permutation(int spatial, int rank, bool back) {
    Ints permutation = {rank};
    for (int to = 0; to < rank; to++) {
        int from = to;
        if (to < spatial) {
            from = 2 * to + 2;
        } else if (to <= 2 * spatial) {
            from = to == spatial ? 0 : 2 * (to - spatial) - 1;
        }
        permutation.at[back ? from : to] = back ? to : from;
    }
    return permutation;
}

static Value *lower_space_to_batch(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Ints block = block_shape(b, op, x);
    Dims low, high;
    read_margins(b, op, block.count, &low, &high);
    x = build_pad(b, PAD_CONSTANT, x, NULL, low, high);
    Dims result = build_dims(b, x);
    Dims split = DIMS(result.at[0]);
    for (int i = 0; i < block.count; i++) {
        Value *size = build_size(b, block.at[i]);
        result.at[0] = build_mul(b, result.at[0], size);
        result.at[i + 1] = exact_quotient(b, result.at[i + 1], size);
        split = dims_join(split, DIMS(result.at[i + 1], size));
    }
    split = dims_join(split, dims_range(result, block.count + 1, result.rank));
    Ints permutation = block_permutation(block.count, split.rank, false);
    return build_reshape(b, build_transpose(b, build_reshape(b, x, split), permutation), result);
}

static Value *lower_batch_to_space(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    Ints block = block_shape(b, op, x);
    Dims low, high;
    read_margins(b, op, block.count, &low, &high);
    Dims dims = build_dims(b, x);
    Dims blocks = NO_DIMS;
    for (int i = 0; i < block.count; i++) {
        dims_push(&blocks, build_size(b, block.at[i]));
    }
    dims.at[0] = exact_quotient(b, dims.at[0], build_dims_product(b, blocks, 0, blocks.rank));
    x = build_reshape(b, x, dims_join(blocks, dims));
    x = build_transpose(b, x, block_permutation(block.count, value_rank(x), true));
    Dims kept = dims;
    for (int i = 1; i <= block.count; i++) {
        dims.at[i] = build_mul(b, dims.at[i], blocks.at[i - 1]);
        kept.at[i] = build_sub(b, dims.at[i], build_add(b, low.at[i], high.at[i]));
    }
    return build_slice(b, build_reshape(b, x, dims), low, kept, (Ints){0});
}

static Value *depth_block(Builder *b, const Op *op) {
    int64_t size = op_int(op, "block_size", 0);
    build_require(b, size > 0 && size <= MAX_ELEMENTS, "the block size must be positive");
    return build_size(b, size);
}

// Views x as `split`, of rank 6, and swaps its middle axes.
static Value *swap_blocks(Builder *b, const Op *op, Value *x, Dims split, Dims result) {
    Value *swapped = build_transpose(b, build_reshape(b, x, split), INTS(0, 1, 3, 2, 4, 5));
    return tf_channels_back(b, op, build_reshape(b, swapped, result));
}

static Value *lower_space_to_depth(Builder *b, const Op *op) {
    Value *x = tf_channels_last(b, op, tf_operand_of_rank(b, op, 0, 4));
    Value *block = depth_block(b, op);
    Dims dims = build_dims(b, x);
    Value *height = exact_quotient(b, dims.at[1], block);
    Value *width = exact_quotient(b, dims.at[2], block);
    Value *depth = build_mul(b, dims.at[3], tf_square(b, block));
    return swap_blocks(b, op, x, DIMS(dims.at[0], height, block, width, block, dims.at[3]),
                       DIMS(dims.at[0], height, width, depth));
}

static Value *lower_depth_to_space(Builder *b, const Op *op) {
    Value *x = tf_channels_last(b, op, tf_operand_of_rank(b, op, 0, 4));
    Value *block = depth_block(b, op);
    Dims dims = build_dims(b, x);
    Value *height = build_mul(b, dims.at[1], block);
    Value *width = build_mul(b, dims.at[2], block);
    Value *depth = exact_quotient(b, dims.at[3], tf_square(b, block));
    return swap_blocks(b, op, x, DIMS(dims.at[0], dims.at[1], dims.at[2], block, block, depth),
                       DIMS(dims.at[0], height, width, depth));
}

const Lowering tf_block_lowerings[] = {
    {"tf.SpaceToBatch", lower_space_to_batch},
    {"tf.SpaceToBatchND", lower_space_to_batch},
    {"tf.BatchToSpace", lower_batch_to_space},
    {"tf.BatchToSpaceND", lower_batch_to_space},
    {"tf.SpaceToDepth", lower_space_to_depth},
    {"tf.DepthToSpace", lower_depth_to_space},
    {0},
};
