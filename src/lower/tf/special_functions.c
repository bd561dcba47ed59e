// Bessel functions and the incomplete beta function.
#include "lower/tf/host.h"

// The op's name ends in the function's: "I0e" for tf.BesselI0e.
static Value *lower_bessel(Builder *b, const Op *op) {
    const char *function = lowering_find(op)->name + strlen("tf.Bessel");
    return build_value(b, &bessel_op, VALUES(op_operand(op, 0)),
                       ATTRS({"function", attr_text(b->arena, function)}));
}

// Only scalars broadcast.
static Value *lower_betainc(Builder *b, const Op *op) {
    Value *operands[3], *widest = op_operand(op, 0);
    for (int i = 1; i < 3; i++) {
        widest = value_rank(widest) ? widest : op_operand(op, i);
    }
    for (int i = 0; i < 3; i++) {
        Value *x = op_operand(op, i);
        operands[i] = value_rank(x) ? x : build_broadcast(b, x, build_dims(b, widest));
    }
    return build_value(b, &betainc_op, (Values){operands, 3}, NO_ATTRS);
}

const Lowering tf_special_function_lowerings[] = {
    {"tf.BesselI0", lower_bessel}, {"tf.BesselI0e", lower_bessel},
    {"tf.BesselI1", lower_bessel}, {"tf.BesselI1e", lower_bessel},
    {"tf.BesselJ0", lower_bessel}, {"tf.BesselJ1", lower_bessel},
    {"tf.BesselK0", lower_bessel}, {"tf.BesselK0e", lower_bessel},
    {"tf.BesselK1", lower_bessel}, {"tf.BesselK1e", lower_bessel},
    {"tf.BesselY0", lower_bessel}, {"tf.BesselY1", lower_bessel},
    {"tf.Betainc", lower_betainc}, {0},
};
