// The custom ops on audio, and the ops that only a delegate can run.
#include "lower/tfl/common.h"

static Value *lower_spectrogram(Builder *b, const Op *op) {
    return tf_apply(b, "tf.AudioSpectrogram", VALUES(op_operand(op, 0)),
                    ATTRS({"window_size", attr_int(b->arena, op_int(op, "window_size", 0))},
                          {"stride", attr_int(b->arena, op_int(op, "stride", 0))},
                          {"magnitude_squared", attr_bool(tfl_flag(op, "magnitude_squared"))}));
}

// LiteRT reads the limits as whole numbers, whichever way they are stored.
static const Attr *frequency_limit(Builder *b, const Op *op, const char *name) {
    const Attr *attr = op_attr(op, name);
    double limit = attr && attr->kind == ATTR_FLOAT ? attr->real : (double)op_int(op, name, 0);
    return attr_float(b->arena, __builtin_trunc(limit));
}

static Value *lower_mfcc(Builder *b, const Op *op) {
    Arena *arena = b->arena;
    return tf_apply(
        b, "tf.Mfcc", VALUES(op_operand(op, 0), build_reshape(b, op_operand(op, 1), NO_DIMS)),
        ATTRS({"upper_frequency_limit", frequency_limit(b, op, "upper_frequency_limit")},
              {"lower_frequency_limit", frequency_limit(b, op, "lower_frequency_limit")},
              {"filterbank_channel_count",
               attr_int(arena, op_int(op, "filterbank_channel_count", 0))},
              {"dct_coefficient_count", attr_int(arena, op_int(op, "dct_coefficient_count", 0))}));
}

const Lowering tfl_custom_lowerings[] = {
    {"tfl.custom.AudioSpectrogram", lower_spectrogram},
    {"tfl.custom.Mfcc", lower_mfcc},
    {"tfl.custom.edgetpu-custom-op",
     .refusal = "is compiled for an Edge TPU; use the model from before edgetpu_compiler"},
    {"tfl.custom.ethos-u", .refusal = "is compiled for an Ethos-U; use the model from before Vela"},
    {"tfl.delegate", .refusal = "belongs to a delegate"},
    {0},
};
