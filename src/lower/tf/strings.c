// Strings, Unicode, regular expressions and decoded records.
#include "ir/named.h"
#include "lower/tf/host.h"

static Value *join_last_axis(Builder *b, const Op *op, Value *x) {
    return build_value(b, &join_op, VALUES(x),
                       ATTRS({"separator", attr_string(b->arena, op_string(op, "separator", ""))}));
}

static Value *lower_string_join(Builder *b, const Op *op) {
    Value *widest = op_operand(op, 0);
    for (int i = 1; i < op->operand_count; i++) {
        widest = value_rank(widest) ? widest : op_operand(op, i);
    }
    ValueList parts = {0};
    for (int i = 0; i < op->operand_count; i++) {
        Value *x = op_operand(op, i);
        ARRAY_PUSH(b->arena, parts,
                   value_rank(x) ? x : build_broadcast(b, x, build_dims(b, widest)));
    }
    return join_last_axis(b, op, build_stack(b, VALUES_OF(parts), -1));
}

// The first of the reduced axes varies fastest in the joined string.
static Value *lower_reduce_join(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0);
    int rank = value_rank(x);
    Ints list = build_known_ints(b, op_operand(op, 1), "reduction_indices"), order = {0};
    Axes axes = tf_axes(b, list, rank);
    Dims kept = build_dims(b, x);
    for (int axis = 0; axis < rank; axis++) {
        if (axes >> axis & 1) {
            kept.at[axis] = build_size(b, 1);
        } else {
            order.at[order.count++] = axis;
        }
    }
    for (int i = list.count - 1; i >= 0; i--) {
        order.at[order.count++] = build_axis(b, list.at[i], rank);
    }
    Value *joined = join_last_axis(
        b, op, tf_merge_axes(b, build_transpose(b, x, order), rank - list.count, rank));
    return op_bool(op, "keep_dims", false) ? build_reshape(b, joined, kept) : joined;
}

static Value *lower_substr(Builder *b, const Op *op) {
    Value *x = op_operand(op, 0), *position = op_operand(op, 1), *length = op_operand(op, 2);
    tf_check_same_shape(b, position, length);
    if (value_rank(position) > 0) {
        Dims dims = build_dims(
            b, build_add(b, position, tf_zeros(b, value_dtype(position), build_dims(b, x))));
        x = build_broadcast(b, x, dims);
        position = build_broadcast(b, position, dims);
        length = build_broadcast(b, length, dims);
    }
    return build_value(b, &substr_op, VALUES(x, position, length), op->attrs);
}

// From an operand or, for the static ops, from an attribute.
static Value *regex_part(Builder *b, const Op *op, int operand, const char *name) {
    return op->operand_count > 1 ? op_operand(op, operand) : tf_text(b, op_string(op, name, ""));
}

static Value *lower_regex_full_match(Builder *b, const Op *op) {
    return build_value(b, &regex_full_match_op,
                       VALUES(op_operand(op, 0), regex_part(b, op, 1, "pattern")), NO_ATTRS);
}

static Value *lower_regex_replace(Builder *b, const Op *op) {
    return build_value(
        b, &regex_replace_op,
        VALUES(op_operand(op, 0), regex_part(b, op, 1, "pattern"), regex_part(b, op, 2, "rewrite")),
        op->attrs);
}

static Value *lower_string_to_number(Builder *b, const Op *op) {
    return build_value(b, &string_to_number_op, op_operands(op, 0),
                       tf_attrs_typed(b, op, "out_type", 0, DT_F32));
}

static void lower_unicode_decode(Builder *b, const Op *op, Value **results) {
    tf_set_results(op, results,
                   build_op(b, &unicode_decode_op, op_operands(op, 0),
                            tf_attrs_typed(b, op, "Tsplits", 0, DT_I64), 3));
}

static Value *lower_decode_raw(Builder *b, const Op *op) {
    Value *length = op->operand_count > 1 ? op_operand(op, 1) : build_size(b, -1);
    if (op->operand_count > 1) {
        tf_check(b, tf_is_above(b, length, 0), "fixed_length must be positive");
    }
    return build_value(b, &decode_raw_op, VALUES(op_operand(op, 0), length),
                       tf_attrs_typed(b, op, "out_type", 0, DT_NONE));
}

// The rank is in the data, so the graph must declare it, check it at once, or reshape the result.
static Value *lower_parse_tensor(Builder *b, const Op *op) {
    const Value *result = op_result(op, 0);
    Shape shape = *value_shape(result);
    FOR_EACH_USE (use, result) {
        if (shape.rank == RANK_UNKNOWN && use->op->block == op->block &&
            op_is_named(use->op, "tf.EnsureShape")) {
            shape = op_require_attr(use->op, "shape", ATTR_SHAPE)->type->shape;
        }
    }
    if (shape.rank == RANK_UNKNOWN && !tf_is_only_for(result, "tf.Reshape", 0)) {
        build_fail(
            b, RN_UNSUPPORTED,
            "the rank of its result depends on data: follow it with tf.ensure_shape or tf.reshape");
    }
    return build_value(
        b, &parse_tensor_op, op_operands(op, 0),
        ATTRS({"out_type", attr_dtype(b->arena, tf_result_dtype(op, "out_type", 0, DT_NONE))},
              {"shape", attr_shape(b->arena, shape)}));
}

const Lowering string_lowerings[] = {
    {"tf.AsString", .host = &as_string_op},
    {"tf.DecodeBase64", .host = &decode_base64_op},
    {"tf.DecodeCSV", .host = &decode_csv_op},
    {"tf.DecodePaddedRaw", lower_decode_raw},
    {"tf.DecodeRaw", lower_decode_raw},
    {"tf.EncodeBase64", .host = &encode_base64_op},
    {"tf.Fingerprint", .host = &fingerprint_op},
    {"tf.ParseTensor", lower_parse_tensor},
    {"tf.ReduceJoin", lower_reduce_join},
    {"tf.RegexFullMatch", lower_regex_full_match},
    {"tf.RegexReplace", lower_regex_replace},
    {"tf.SerializeTensor", .host = &serialize_tensor_op},
    {"tf.StaticRegexFullMatch", lower_regex_full_match},
    {"tf.StaticRegexReplace", lower_regex_replace},
    {"tf.StringFormat", .host = &string_format_op},
    {"tf.StringJoin", lower_string_join},
    {"tf.StringLength", .host = &string_length_op},
    {"tf.StringLower", .host = &string_lower_op},
    {"tf.StringNGrams", .host = &string_ngrams_op},
    {"tf.StringSplit", .host = &string_split_op},
    {"tf.StringSplitV2", .host = &string_split_v2_op},
    {"tf.StringStrip", .host = &string_strip_op},
    {"tf.StringToHashBucket", .host = &string_to_hash_bucket_op},
    {"tf.StringToHashBucketFast", .host = &string_to_hash_bucket_fast_op},
    {"tf.StringToHashBucketStrong", .host = &string_to_hash_bucket_strong_op},
    {"tf.StringToNumber", lower_string_to_number},
    {"tf.StringUpper", .host = &string_upper_op},
    {"tf.Substr", lower_substr},
    {"tf.UnicodeDecode", .many = lower_unicode_decode},
    {"tf.UnicodeDecodeWithOffsets", .many = lower_unicode_decode},
    {"tf.UnicodeEncode", .host = &unicode_encode_op},
    {"tf.UnicodeScript", .host = &unicode_script_op},
    {"tf.UnicodeTranscode", .host = &unicode_transcode_op},
    {"tf.UnsortedSegmentJoin", .host = &unsorted_segment_join_op},
    {0},
};
