// The fused recurrent ops, as scans. The products of all inputs come first, as one.
// Their states are variable tensors: operands that are read from a variable, and written back.
#include "lower/tfl/common.h"

#include <math.h>

// A layer in one direction. Absent parts are NULL. Gates are in the order of IntegerLstmParams.
enum { GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATE_INPUT, MAX_GATES };

typedef struct Layer {
    const Op *op;
    int gates; // 1 for a plain RNN
    Value *input[MAX_GATES], *recurrent[MAX_GATES], *auxiliary[MAX_GATES];
    Value *bias[MAX_GATES], *peephole[MAX_GATES], *norm[MAX_GATES];
    Value *projection, *projection_bias;
    Value *state[2]; // the output, and an LSTM's cell
} Layer;

static Values gate_list(Builder *b, const Layer *layer, Value *const *parts) {
    for (int gate = 0; gate < layer->gates; gate++) {
        if (!parts[gate]) {
            build_fail(b, RN_INVALID_MODEL, "a gate lacks one of its inputs");
        }
    }
    return (Values){parts, (size_t)layer->gates};
}

static void write_back(Builder *b, Value *state, Value *next) {
    const Op *read = value_op(state, OP_VARIABLE_READ);
    if (read) {
        build_variable_write(b, op_string(read, "name", ""),
                             build_reshape(b, next, build_dims(b, state)));
    }
}

// ---- Floats, with float or quantised weights ----

static Value *activate(Builder *b, const Op *op, Value *x) {
    Activation activation = tfl_activation(op);
    if (activation == ACTIVATION_SIGN_BIT) {
        return build_cast(b, tf_is_below(b, x, 0), value_dtype(x));
    }
    return activation == ACTIVATION_TANH ? build_unary(b, SCALAR_TANH, x)
                                         : tfl_clamp(b, activation, x);
}

// x[rows, k] by the rows of several matrices.
static Value *float_product(Builder *b, const Op *op, Value *x, Values matrices, Value *bias) {
    if (!is_quantized(matrices.at[0])) {
        return build_dot(b, x, build_concat(b, matrices, 0), bias, false, true);
    }
    return tfl_hybrid_product(b, x, tfl_join_filters(b, matrices), bias,
                              op_bool(op, "asymmetric_quantize_inputs", false), ACTIVATION_NONE);
}

static Value *clip(Builder *b, const Op *op, const char *name, Value *x) {
    double limit = op_float(op, name, 0);
    return limit > 0 ? tf_clamp(b, x, -limit, limit) : x;
}

static Value *float_gate(Builder *b, const Layer *layer, Value *sums, int gate, Value *cell) {
    Value *units = build_dim(b, cell, 1);
    Value *x = build_slice_axis(b, sums, 1, tf_times(b, units, gate), units);
    if (layer->peephole[gate]) {
        x = build_add(b, x, build_mul(b, cell, tfl_floats(b, layer->peephole[gate])));
    }
    if (layer->norm[gate]) {
        x = build_norm(b, x, layer->norm[gate], layer->bias[gate], 1e-8);
    }
    return gate == GATE_CELL ? activate(b, layer->op, x) : build_unary(b, SCALAR_SIGMOID, x);
}

static void float_step(Builder *b, const Layer *layer, Value *row, Value **state) {
    const Op *op = layer->op;
    Value *sums = build_add(
        b, row, float_product(b, op, state[0], gate_list(b, layer, layer->recurrent), NULL));
    if (layer->gates == 1) {
        state[0] = activate(b, op, sums);
        return;
    }
    Value *forget = float_gate(b, layer, sums, GATE_FORGET, state[1]);
    Value *input = layer->gates == MAX_GATES ? float_gate(b, layer, sums, GATE_INPUT, state[1])
                                             : tf_number_minus(b, 1, forget);
    Value *update = build_mul(b, input, float_gate(b, layer, sums, GATE_CELL, state[1]));
    state[1] = clip(b, op, "cell_clip", build_add(b, build_mul(b, forget, state[1]), update));
    state[0] =
        build_mul(b, float_gate(b, layer, sums, GATE_OUTPUT, state[1]), activate(b, op, state[1]));
    if (layer->projection) {
        state[0] =
            clip(b, op, "proj_clip",
                 float_product(b, op, state[0], VALUES(layer->projection), layer->projection_bias));
    }
}

// ---- int8, with an int16 cell ----

static const float GATE_SCALE = 0x1p-12F;

static Value *integer_product(Builder *b, Value *x, Values matrices, Value *bias,
                              float result_scale, const Type *type, Bounds bounds) {
    Filter filter = tfl_join_filters(b, matrices);
    double *scales = NEW_ARRAY(b->arena, double, filter.scale_count);
    for (size_t i = 0; i < filter.scale_count; i++) {
        scales[i] = (float)filter.scales[i] * type_affine(x->type).scale / result_scale;
    }
    filter.scales = scales;
    return tfl_integer_product(b, x, filter, bias, type, bounds);
}

static Value *integer_gates(Builder *b, const Layer *layer, Value *x, Value *const *matrices,
                            Value *bias, DType dtype) {
    return integer_product(b, x, gate_list(b, layer, matrices), bias, GATE_SCALE,
                           type_element(b->arena, dtype), dtype_bounds(dtype));
}

static int32_t quantized_clip(const Op *op, const char *name, const Value *state) {
    float steps = (float)op_float(op, name, 0) / type_affine(state->type).scale;
    return (int32_t)fminf(fmaxf(steps, 0), (float)dtype_bounds(value_dtype(state)).max);
}

static void integer_step(Builder *b, const Layer *layer, Value *row, Value **state) {
    const Op *op = layer->op;
    const Type *output = state[0]->type;
    const Type *hidden =
        op_require_attr(op, "effective_hidden_scale_intermediate", ATTR_TYPE)->type;
    Value *of_state = integer_gates(b, layer, state[0], layer->recurrent, NULL, DT_I32);
    int cell_bits = 15 + (int)roundf(log2f(type_affine(state[1]->type).scale));
    Values next = build_qlstm(b, row, of_state, state[1], cell_bits,
                              quantized_clip(op, "cell_clip", state[1]),
                              0x1p-30 / type_affine(hidden).scale, hidden);
    Value *result = next.at[0];
    if (layer->projection) {
        int32_t limit = quantized_clip(op, "proj_clip", state[0]);
        result = integer_product(b, result, VALUES(layer->projection), layer->projection_bias,
                                 type_affine(output).scale, output,
                                 limit > 0 ? (Bounds){-limit, limit} : dtype_bounds(DT_I8));
    }
    state[0] = build_retype(b, result, output);
    state[1] = next.at[1];
}

// ---- Layers ----

static Value *input_products(Builder *b, const Layer *layer, Value *x, Value *auxiliary) {
    Value *rows = tf_merge_axes(b, x, 0, 2);
    Value *bias = build_concat(b, gate_list(b, layer, layer->bias), 0);
    if (is_quantized(x)) {
        if (layer->gates == 1 || layer->peephole[GATE_FORGET] || layer->norm[GATE_FORGET] ||
            auxiliary) {
            build_fail(b, RN_UNSUPPORTED,
                       "the integer form is supported for an LSTM without peepholes or layer "
                       "normalisation");
        }
        return integer_gates(b, layer, rows, layer->input, bias, DT_I16);
    }
    Value *sums = float_product(b, layer->op, rows, gate_list(b, layer, layer->input),
                                layer->norm[GATE_FORGET] ? NULL : bias);
    if (auxiliary && layer->auxiliary[0]) {
        sums = build_add(b, sums,
                         float_product(b, layer->op, tf_merge_axes(b, auxiliary, 0, 2),
                                       gate_list(b, layer, layer->auxiliary), NULL));
    }
    return sums;
}

// From x[time, batch, k] to [time, batch, outputs].
static Value *run_layer(Builder *b, const Layer *layer, Value *x, Value *auxiliary, bool reverse) {
    int carried = layer->gates == 1 ? 1 : 2;
    Value *sums = input_products(b, layer, x, auxiliary);
    Value *steps = build_dim(b, x, 0);
    Value *operands[4];
    for (int i = 0; i < carried; i++) {
        Value *matrix = gate_list(b, layer, layer->recurrent).at[0];
        operands[i] =
            build_reshape(b, layer->state[i], DIMS(build_size(b, -1), build_dim(b, matrix, 1 - i)));
    }
    Value *batch = build_dim(b, operands[0], 0);
    operands[carried] = build_reshape(b, sums, DIMS(steps, batch, build_dim(b, sums, 1)));
    operands[carried + 1] = steps;
    Op *scan = build_control(
        b, OP_SCAN, (Values){operands, (size_t)carried + 2},
        ATTRS({"carried", attr_int(b->arena, carried)}, {"reverse", attr_bool(reverse)}), 1,
        carried + 1);
    Builder inner = builder_at_end(op_body(scan, 0), b->location);
    block_add_argument(inner.block, type_tensor(b->arena, DT_I64, SCALAR_SHAPE));
    Value *state[3] = {0};
    for (int i = 0; i < carried; i++) {
        state[i] = block_add_argument(inner.block, operands[i]->type);
    }
    const Type *rows = operands[carried]->type;
    Value *row = block_add_argument(
        inner.block,
        type_with_shape(b->arena, rows, SHAPE(rows->shape.dims[1], rows->shape.dims[2])));
    (is_quantized(x) ? integer_step : float_step)(&inner, layer, row, state);
    for (int i = 0; i < carried; i++) {
        build_require(b, shape_compatible(value_shape(state[i]), value_shape(operands[i])),
                      "its state is %s, but a step gives %s", describe_type(operands[i]->type).text,
                      describe_type(state[i]->type).text);
    }
    state[carried] = state[0];
    build_yield(&inner, (Values){state, (size_t)carried + 1});
    Values results = build_finish(scan);
    for (int i = 0; i < carried; i++) {
        write_back(b, layer->state[i], results.at[i]);
    }
    return results.at[carried];
}

// The operands from `first` on are the weights in the file's order: input, forget, cell, output.
static Layer lstm_layer(Builder *b, const Op *op, int first, int states, int norms,
                        int auxiliaries) {
    Layer layer = {op, tfl_optional(op, first) ? MAX_GATES : MAX_GATES - 1,
                   .projection = tfl_optional(op, first + 15),
                   .projection_bias = tfl_optional(op, first + 16),
                   .state = {tfl_operand(b, op, states), tfl_operand(b, op, states + 1)}};
    for (int gate = 0; gate < layer.gates; gate++) {
        int place = (gate + 1) % MAX_GATES;
        layer.input[gate] = tfl_optional(op, first + place);
        layer.recurrent[gate] = tfl_optional(op, first + 4 + place);
        layer.peephole[gate] =
            gate == GATE_CELL ? NULL : tfl_optional(op, first + 8 + integer_min(place, 2));
        layer.bias[gate] = tfl_optional(op, first + 11 + place);
        layer.norm[gate] = norms ? tfl_optional(op, norms + place) : NULL;
        layer.auxiliary[gate] = auxiliaries ? tfl_optional(op, auxiliaries + place) : NULL;
    }
    if (op_bool(op, "diagonal_recurrent_tensors", false)) {
        build_fail(b, RN_UNSUPPORTED, "diagonal recurrent weights are not supported");
    }
    return layer;
}

static Layer rnn_layer(Builder *b, const Op *op, int first, int auxiliary) {
    return (Layer){op,
                   1,
                   {tfl_optional(op, first)},
                   {tfl_optional(op, first + 1)},
                   {auxiliary ? tfl_optional(op, auxiliary) : NULL},
                   {tfl_optional(op, first + 2)},
                   .state = {tfl_operand(b, op, first + 3)}};
}

// To time-major and back.
static Value *swap_time(Builder *b, const Op *op, Value *x) {
    build_require(b, value_rank(x) == 3, "its input is %s", describe_type(x->type).text);
    return op_bool(op, "time_major", false) ? x : build_transpose(b, x, INTS(1, 0, 2));
}

enum { IS_LSTM = 1, IS_ONE_STEP = 2 };

static Value *lower_one_way(Builder *b, const Op *op) {
    int variant = lowering_variant(op);
    if (!string_is(op_string(op, "kernel_type", "FULL"), "FULL")) {
        build_fail(b, RN_UNSUPPORTED, "the BASIC kernel is not supported");
    }
    Layer layer = variant & IS_LSTM ? lstm_layer(b, op, 1, 18, 20, 0) : rnn_layer(b, op, 1, 0);
    Value *y =
        variant & IS_ONE_STEP
            ? build_squeeze(b,
                            run_layer(b, &layer,
                                      build_expand(b, tf_operand_of_rank(b, op, 0, 2), 0), NULL,
                                      false),
                            1)
            : swap_time(b, op,
                        run_layer(b, &layer, swap_time(b, op, op_operand(op, 0)), NULL, false));
    return build_retype(b, y, tfl_result_type(op));
}

// An auxiliary input without weights of its own is the backward layer's input.
static void lower_two_way(Builder *b, const Op *op, Value **results) {
    bool is_lstm = lowering_variant(op) & IS_LSTM;
    Layer forward = is_lstm ? lstm_layer(b, op, 1, 35, 0, 40) : rnn_layer(b, op, 1, 10);
    Layer backward = is_lstm ? lstm_layer(b, op, 18, 37, 0, 44) : rnn_layer(b, op, 5, 11);
    Value *x = swap_time(b, op, op_operand(op, 0));
    Value *auxiliary = tfl_optional(op, is_lstm ? 39 : 9);
    auxiliary = auxiliary ? swap_time(b, op, auxiliary) : NULL;
    results[0] = swap_time(b, op, run_layer(b, &forward, x, auxiliary, false));
    results[1] =
        swap_time(b, op,
                  run_layer(b, &backward, auxiliary && !forward.auxiliary[0] ? auxiliary : x,
                            auxiliary, true));
    if (op_bool(op, "merge_outputs", false)) {
        results[0] = build_concat(b, (Values){results, 2}, 2);
    }
}

// The state holds each filter's latest features, which the time weights then sum.
static Value *lower_svdf(Builder *b, const Op *op) {
    Value *x = tf_operand_of_rank(b, op, 0, 2);
    if (is_quantized(x)) {
        build_fail(b, RN_UNSUPPORTED, "its integer form is not supported");
    }
    Value *time_weights = tfl_floats(b, tf_operand_of_rank(b, op, 2, 2));
    Value *state = tfl_operand(b, op, 4);
    Value *memory =
        build_reshape(b, state, dims_join(DIMS(build_dim(b, x, 0)), build_dims(b, time_weights)));
    Value *features = float_product(b, op, x, VALUES(op_operand(op, 1)), NULL);
    Value *older =
        build_slice_axis(b, memory, 2, build_size(b, 1), tf_plus(b, build_dim(b, memory, 2), -1));
    memory = build_concat(b, VALUES(older, build_expand(b, features, 2)), 2);
    write_back(b, state, memory);
    Value *span = tf_times(b, build_dim(b, memory, 2), (double)op_int(op, "rank", 1));
    Value *terms = build_reshape(b, build_mul(b, memory, time_weights),
                                 DIMS(build_dim(b, x, 0), build_size(b, -1), span));
    Value *y = build_reduce(b, REDUCE_SUM, terms, 1 << 2, false);
    return activate(b, op, tfl_optional(op, 3) ? build_add(b, y, op_operand(op, 3)) : y);
}

const Lowering tfl_recurrent_lowerings[] = {
    {"tfl.bidirectional_sequence_lstm", .many = lower_two_way, .variant = IS_LSTM},
    {"tfl.bidirectional_sequence_rnn", .many = lower_two_way},
    {"tfl.lstm", lower_one_way, .variant = IS_LSTM | IS_ONE_STEP},
    {"tfl.rnn", lower_one_way, .variant = IS_ONE_STEP},
    {"tfl.svdf", lower_svdf},
    {"tfl.unidirectional_sequence_lstm", lower_one_way, .variant = IS_LSTM},
    {"tfl.unidirectional_sequence_rnn", lower_one_way},
    {0},
};
