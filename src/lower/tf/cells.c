// TensorFlow's fused recurrent cells, in the same core ops as any other cell.
#include "lower/tf/common.h"

// The results of an LSTM, in TensorFlow's order.
enum { LSTM_I, LSTM_CS, LSTM_F, LSTM_O, LSTM_CI, LSTM_CO, LSTM_H, LSTM_RESULTS };
enum { CELL_ONE_STEP, CELL_BLOCK, CELL_BLOCK_V2 };

static Value *build_gate(Builder *b, Value *gates, int index, Value *units) {
    return build_slice_axis(b, gates, 1, build_mul(b, units, build_size(b, index)), units);
}

static Value *build_joint_product(Builder *b, Value *x, Value *h, Value *weights, Value *bias,
                                  int gates) {
    Value *columns = build_mul(b, build_dim(b, h, 1), build_size(b, gates));
    tf_check_dims(b, bias, DIMS(columns), "the bias does not have an element for each gate");
    return build_dot(b, build_concat(b, VALUES(x, h), 1), weights, bias, false, false);
}

static Value *build_sigmoid_gate(Builder *b, const Op *op, Value *gate, Value *state,
                                 int peephole) {
    if (op_bool(op, "use_peephole", false)) {
        gate = build_add(b, gate, build_mul(b, state, tf_operand_of_rank(b, op, peephole, 1)));
    }
    return build_unary(b, SCALAR_SIGMOID, gate);
}

static void build_lstm_step(Builder *b, const Op *op, Value *x, Value *cs, Value *h, Value **out) {
    int first = op->operand_count - 5; // the weights, three peepholes and the bias
    bool is_v2 = lowering_variant(op) == CELL_BLOCK_V2;
    tf_check_same_shape(b, cs, h);
    Value *units = build_dim(b, h, 1);
    Value *gates = build_joint_product(b, x, h, tf_operand_of_rank(b, op, first, 2),
                                       op_operand(op, first + 4), 4);
    Value *forget = tf_plus(b, build_gate(b, gates, is_v2 ? 1 : 2, units),
                            op_float(op, "forget_bias", is_v2 ? 0 : 1));
    out[LSTM_I] = build_sigmoid_gate(b, op, build_gate(b, gates, 0, units), cs, first + 1);
    out[LSTM_F] = build_sigmoid_gate(b, op, forget, cs, first + 2);
    out[LSTM_CI] = build_unary(b, SCALAR_TANH, build_gate(b, gates, is_v2 ? 2 : 1, units));
    cs = build_add(b, build_mul(b, out[LSTM_I], out[LSTM_CI]), build_mul(b, out[LSTM_F], cs));
    double clip = op_float(op, "cell_clip", is_v2 ? 0 : 3);
    out[LSTM_CS] = clip > 0 ? tf_clamp(b, cs, -clip, clip) : cs;
    out[LSTM_O] =
        build_sigmoid_gate(b, op, build_gate(b, gates, 3, units), out[LSTM_CS], first + 3);
    out[LSTM_CO] = build_unary(b, SCALAR_TANH, out[LSTM_CS]);
    out[LSTM_H] = build_mul(b, out[LSTM_O], out[LSTM_CO]);
}

static void lower_lstm_cell(Builder *b, const Op *op, Value **results) {
    build_lstm_step(b, op, tf_operand_of_rank(b, op, 0, 2), tf_operand_of_rank(b, op, 1, 2),
                    tf_operand_of_rank(b, op, 2, 2), results);
}

// Steps from `seq_len_max` on are zeros.
static void lower_block_lstm(Builder *b, const Op *op, Value **results) {
    Value *x = tf_operand_of_rank(b, op, 1, 3);
    Value *count = tf_size_operand(b, op, 0);
    Value *rest = build_sub(b, build_dim(b, x, 0), count);
    x = build_slice_axis(b, x, 0, build_size(b, 0), count);
    Value *cs = tf_operand_of_rank(b, op, 2, 2);
    Value *h = tf_operand_of_rank(b, op, 3, 2);
    Op *scan = build_control(b, OP_SCAN, VALUES(cs, h, x, count),
                             ATTRS({"carried", attr_int(b->arena, 2)}), 1, 2 + LSTM_RESULTS);
    Builder body = builder_at_end(op_body(scan, 0), b->location);
    block_add_argument(body.block, count->type);
    cs = block_add_argument(body.block, cs->type);
    h = block_add_argument(body.block, h->type);
    Value *row = block_add_argument(
        body.block, type_with_shape(b->arena, x->type, SHAPE(value_size(x, 1), value_size(x, 2))));
    Value *yielded[2 + LSTM_RESULTS];
    build_lstm_step(&body, op, row, cs, h, yielded + 2);
    yielded[0] = yielded[2 + LSTM_CS];
    yielded[1] = yielded[2 + LSTM_H];
    build_yield(&body, (Values){yielded, COUNT_OF(yielded)});
    Values outputs = build_finish(scan);
    for (int i = 0; i < LSTM_RESULTS; i++) {
        results[i] = tf_pad_axis(b, outputs.at[2 + i], 0, build_size(b, 0), rest, NULL);
    }
}

static void lower_gru_cell(Builder *b, const Op *op, Value **results) {
    Value *x = tf_operand_of_rank(b, op, 0, 2);
    Value *h = tf_operand_of_rank(b, op, 1, 2);
    Value *units = build_dim(b, h, 1);
    Value *gates =
        build_joint_product(b, x, h, tf_operand_of_rank(b, op, 2, 2), op_operand(op, 4), 2);
    Value *reset = build_unary(b, SCALAR_SIGMOID, build_gate(b, gates, 0, units));
    Value *update = build_unary(b, SCALAR_SIGMOID, build_gate(b, gates, 1, units));
    Value *candidate =
        build_unary(b, SCALAR_TANH,
                    build_joint_product(b, x, build_mul(b, h, reset),
                                        tf_operand_of_rank(b, op, 3, 2), op_operand(op, 5), 1));
    Value *next = build_add(b, build_mul(b, update, build_sub(b, h, candidate)), candidate);
    tf_set_results(op, results, VALUES(reset, update, candidate, next));
}

const Lowering cell_lowerings[] = {
    {"tf.LSTMBlockCell", .many = lower_lstm_cell, CELL_ONE_STEP},
    {"tf.BlockLSTM", .many = lower_block_lstm, CELL_BLOCK},
    {"tf.BlockLSTMV2", .many = lower_block_lstm, CELL_BLOCK_V2},
    {"tf.GRUBlockCell", .many = lower_gru_cell},
    {0},
};
