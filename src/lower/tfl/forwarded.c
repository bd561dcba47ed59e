// LiteRT's ops that are TensorFlow's under another name. They work on the stored values of
// quantised tensors, and their results take the parameters that the file declares.
#include "lower/tfl/common.h"

// ROW(name, TensorFlow's op, an attribute to rename, its new name)
#define FORWARDED(ROW)                                                                             \
    ROW(add_n, AddN, NULL, NULL)                                                                   \
    ROW(batch_to_space_nd, BatchToSpaceND, NULL, NULL)                                             \
    ROW(bitcast, Bitcast, NULL, NULL)                                                              \
    ROW(broadcast_args, BroadcastArgs, NULL, NULL)                                                 \
    ROW(broadcast_to, BroadcastTo, NULL, NULL)                                                     \
    ROW(bucketize, Bucketize, NULL, NULL)                                                          \
    ROW(cast, Cast, NULL, NULL)                                                                    \
    ROW(complex_abs, ComplexAbs, NULL, NULL)                                                       \
    ROW(cumsum, Cumsum, NULL, NULL)                                                                \
    ROW(densify, Identity, NULL, NULL)                                                             \
    ROW(depth_to_space, DepthToSpace, NULL, NULL)                                                  \
    ROW(dynamic_update_slice, XlaDynamicUpdateSlice, NULL, NULL)                                   \
    ROW(expand_dims, ExpandDims, NULL, NULL)                                                       \
    ROW(fake_quant, FakeQuantWithMinMaxArgs, NULL, NULL)                                           \
    ROW(fill, Fill, NULL, NULL)                                                                    \
    ROW(gather_nd, GatherNd, NULL, NULL)                                                           \
    ROW(local_response_normalization, LRN, "radius", "depth_radius")                               \
    ROW(matrix_diag, MatrixDiag, NULL, NULL)                                                       \
    ROW(matrix_set_diag, MatrixSetDiag, NULL, NULL)                                                \
    ROW(mirror_pad, MirrorPad, NULL, NULL)                                                         \
    ROW(multinomial, Multinomial, NULL, NULL)                                                      \
    ROW(one_hot, OneHot, NULL, NULL)                                                               \
    ROW(pack, Pack, "values_count", "N")                                                           \
    ROW(padv2, PadV2, NULL, NULL)                                                                  \
    ROW(random_standard_normal, RandomStandardNormal, NULL, NULL)                                  \
    ROW(random_uniform, RandomUniform, NULL, NULL)                                                 \
    ROW(range, Range, NULL, NULL)                                                                  \
    ROW(rank, Rank, NULL, NULL)                                                                    \
    ROW(resize_nearest_neighbor, ResizeNearestNeighbor, NULL, NULL)                                \
    ROW(reverse_sequence, ReverseSequence, NULL, NULL)                                             \
    ROW(reverse_v2, ReverseV2, NULL, NULL)                                                         \
    ROW(scatter_nd, ScatterNd, NULL, NULL)                                                         \
    ROW(segment_sum, SegmentSum, NULL, NULL)                                                       \
    ROW(select, Select, NULL, NULL)                                                                \
    ROW(select_v2, SelectV2, NULL, NULL)                                                           \
    ROW(shape, Shape, NULL, NULL)                                                                  \
    ROW(slice, Slice, NULL, NULL)                                                                  \
    ROW(space_to_depth, SpaceToDepth, NULL, NULL)                                                  \
    ROW(split, Split, "num_splits", "num_split")                                                   \
    ROW(split_v, SplitV, "num_splits", "num_split")                                                \
    ROW(squeeze, Squeeze, NULL, NULL)                                                              \
    ROW(tile, Tile, NULL, NULL)                                                                    \
    ROW(transpose, Transpose, NULL, NULL)                                                          \
    ROW(unique, Unique, "idx_out_type", "out_idx")                                                 \
    ROW(unpack, Unpack, NULL, NULL)                                                                \
    ROW(unsorted_segment_max, UnsortedSegmentMax, NULL, NULL)                                      \
    ROW(unsorted_segment_min, UnsortedSegmentMin, NULL, NULL)                                      \
    ROW(unsorted_segment_prod, UnsortedSegmentProd, NULL, NULL)                                    \
    ROW(unsorted_segment_sum, UnsortedSegmentSum, NULL, NULL)                                      \
    ROW(where, Where, NULL, NULL)                                                                  \
    ROW(zeros_like, ZerosLike, NULL, NULL)

enum {
#define ROW(name, target, from, to) FORWARD_##name,
    FORWARDED(ROW)
#undef ROW
};

static const struct {
    const char *name, *from, *to;
} targets[] = {
#define ROW(name, target, from, to) {"tf." #target, from, to},
    FORWARDED(ROW)
#undef ROW
};

static void lower_forwarded(Builder *b, const Op *op, Value **results) {
    int row = lowering_variant(op);
    Value **operands = NEW_ARRAY(b->arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        operands[i] = build_stored(b, op_operand(op, i));
    }
    NamedAttr *attrs = NEW_ARRAY(b->arena, NamedAttr, op->attrs.count);
    for (size_t i = 0; i < op->attrs.count; i++) {
        attrs[i] = op->attrs.at[i];
        if (targets[row].from && strcmp(attrs[i].name, targets[row].from) == 0) {
            attrs[i].name = targets[row].to;
        }
    }
    const Type **types = NEW_ARRAY(b->arena, const Type *, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        types[i] = type_tensor(b->arena, value_dtype(op_result(op, i)), UNKNOWN_SHAPE);
    }
    Values built =
        lowering_build(b, targets[row].name, (Values){operands, (size_t)op->operand_count},
                       (AttrList){attrs, op->attrs.count}, types, op->result_count);
    for (int i = 0; i < op->result_count && (size_t)i < built.count; i++) {
        results[i] = built.at[i] ? build_retype(b, built.at[i], op_result(op, i)->type) : NULL;
    }
}

const Lowering tfl_forwarded_lowerings[] = {
#define ROW(name, target, from, to)                                                                \
    {"tfl." #name, .many = lower_forwarded, .variant = FORWARD_##name},
    FORWARDED(ROW)
#undef ROW
        {0},
};
