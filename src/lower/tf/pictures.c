// Decoding, encoding and sampling pictures, and suppressing boxes.
#include "lower/tf/host.h"

#include <math.h>

static Value *lower_decode(Builder *b, const Op *op) {
    return build_value(b, &decode_picture_op, op_operands(op, 0),
                       tf_attrs_typed(b, op, "dtype", 0, DT_U8));
}

static Value *lower_decode_image(Builder *b, const Op *op) {
    AttrList attrs = tf_attrs_with(b, tf_attrs_typed(b, op, "dtype", 0, DT_U8), "expand_animations",
                                   attr_bool(op_bool(op, "expand_animations", true)));
    return build_value(b, &decode_picture_op, VALUES(op_operand(op, 0)), attrs);
}

static Value *lower_decode_gif(Builder *b, const Op *op) {
    return build_value(b, &decode_picture_op, VALUES(op_operand(op, 0)),
                       ATTRS({"channels", attr_int(b->arena, 3)}, {"frames", attr_bool(true)}));
}

static Value *lower_decode_and_crop(Builder *b, const Op *op) {
    Value *picture = lower_decode(b, op);
    Dims window = build_unpack_dims(b, op_operand(op, 1));
    build_require(b, window.rank == 4, "crop_window must have 4 elements");
    tf_check(b, tf_is_above(b, build_min(b, window.at[2], window.at[3]), 0),
             "crop_window is empty");
    return build_slice(b, picture, DIMS(window.at[0], window.at[1], build_size(b, 0)),
                       DIMS(window.at[2], window.at[3], build_dim(b, picture, 2)), (Ints){0});
}

static Value *lower_encode_jpeg(Builder *b, const Op *op) {
    Value *quality =
        op->operand_count > 1 ? op_operand(op, 1) : build_size(b, op_int(op, "quality", 95));
    return build_value(b, &encode_jpeg_op, VALUES(op_operand(op, 0), quality), op->attrs);
}

static Value *lower_jpeg_shape(Builder *b, const Op *op) {
    return build_value(b, &picture_shape_op, op_operands(op, 0),
                       tf_attrs_typed(b, op, "output_type", 0, DT_I32));
}

static Value *sample(Builder *b, const Op *op, const OpDef *def, Value *second, Value *third,
                     int size) {
    Dims dims = build_unpack_dims(b, tf_operand_of_rank(b, op, size, 1));
    build_require(b, dims.rank == 2, "the size must have 2 elements");
    return build_value(b, def, VALUES(op_operand(op, 0), second, third, dims.at[0], dims.at[1]),
                       op->attrs);
}

static Value *lower_crop_and_resize(Builder *b, const Op *op) {
    return sample(b, op, &crop_and_resize_op, op_operand(op, 1), op_operand(op, 2), 3);
}

static Value *lower_scale_and_translate(Builder *b, const Op *op) {
    return sample(b, op, &scale_and_translate_op, op_operand(op, 2), op_operand(op, 3), 1);
}

static Value *lower_projective(Builder *b, const Op *op) {
    return sample(b, op, &projective_transform_op, op_operand(op, 1),
                  op->operand_count > 3 ? op_operand(op, 3) : build_zero(b, DT_F32), 2);
}

static void lower_nms(Builder *b, const Op *op, Value **results) {
    Value *operands[6];
    double absent[] = {[3] = op_float(op, "iou_threshold", 0.5), [4] = -INFINITY, [5] = 0};
    for (int i = 0; i < 6; i++) {
        operands[i] =
            i < op->operand_count || i < 3 ? op_operand(op, i) : build_scalar(b, DT_F32, absent[i]);
    }
    Values chosen =
        build_op(b, &nms_op, (Values){operands, 6},
                 tf_attrs_with(b, op->attrs, "overlaps", attr_bool(lowering_variant(op))), 3);
    tf_set_results(op, results,
                   op->result_count == 2 ? VALUES(chosen.at[0], chosen.at[2]) : chosen);
}

const Lowering picture_lowerings[] = {
    {"tf.CombinedNonMaxSuppression", .host = &combined_nms_op},
    {"tf.CropAndResize", lower_crop_and_resize},
    {"tf.DecodeAndCropJpeg", lower_decode_and_crop},
    {"tf.DecodeBmp", lower_decode},
    {"tf.DecodeGif", lower_decode_gif},
    {"tf.DecodeImage", lower_decode_image},
    {"tf.DecodeJpeg", lower_decode},
    {"tf.DecodePng", lower_decode},
    {"tf.EncodeJpeg", lower_encode_jpeg},
    {"tf.EncodeJpegVariableQuality", lower_encode_jpeg},
    {"tf.EncodePng", .host = &encode_png_op},
    {"tf.ExtractJpegShape", lower_jpeg_shape},
    {"tf.ImageProjectiveTransformV2", lower_projective},
    {"tf.ImageProjectiveTransformV3", lower_projective},
    {"tf.NonMaxSuppression", .many = lower_nms},
    {"tf.NonMaxSuppressionV2", .many = lower_nms},
    {"tf.NonMaxSuppressionV3", .many = lower_nms},
    {"tf.NonMaxSuppressionV4", .many = lower_nms},
    {"tf.NonMaxSuppressionV5", .many = lower_nms},
    {"tf.NonMaxSuppressionWithOverlaps", .many = lower_nms, .variant = true},
    {"tf.ScaleAndTranslate", lower_scale_and_translate},
    {0},
};
