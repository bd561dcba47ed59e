// qlstm: the elementwise part of a step of LiteRT's integer LSTM.
#include "ops/quantized/common.h"

enum { MAX_CELL_BITS = 6 };

static Status infer_qlstm(Inference *in) {
    const Type *gates = in->operands[0];
    const Type *cell = in->operands[2];
    int64_t bits = op_int(in->op, "cell_bits", 0);
    REQUIRE(bits >= 0 && bits <= MAX_CELL_BITS, RN_UNSUPPORTED,
            "the scale of its cell must be 2^-15 to 2^-9");
    REQUIRE(gates->dtype == DT_I16 && in->operands[1]->dtype == DT_I32 && cell->dtype == DT_I16 &&
                gates->shape.rank == 2 && cell->shape.rank == 2 &&
                shape_compatible(&gates->shape, &in->operands[1]->shape) &&
                !size_differs(gates->shape.dims[0], cell->shape.dims[0]) &&
                cell->shape.dims[1] > 0 &&
                (gates->shape.dims[1] == 3 * cell->shape.dims[1] ||
                 gates->shape.dims[1] == 4 * cell->shape.dims[1]) &&
                attrs_type(in->op->attrs, "type")->dtype == DT_I8,
            RN_INVALID_ARGUMENT, "the gates %s do not suit the cell %s", describe_type(gates).text,
            describe_type(cell).text);
    multiplier_of((float)op_float(in->op, "scale", 0));
    infer_typed(in, cell->shape);
    in->results[1] = *cell;
    return OK;
}

static IntegerLstmParams lstm_params(const Op *op, const Shape *gates, const Shape *cell) {
    return (IntegerLstmParams){(int32_t)cell->dims[1],
                               (int32_t)(gates->dims[1] / cell->dims[1]),
                               (int32_t)op_int(op, "cell_bits", 0),
                               fixed_clamp(op_int(op, "clip", 0), 0, INT16_MAX),
                               multiplier_of((float)op_float(op, "scale", 0)),
                               attrs_range(op->attrs)};
}

static int32_t gate_at(const Evaluation *e, int64_t place) {
    int32_t sum =
        (int32_t)((int64_t)stored_at(&e->operands[0], place) + stored_at(&e->operands[1], place));
    return fixed_clamp(sum, INT16_MIN, INT16_MAX);
}

static Status eval_qlstm(Evaluation *e) {
    IntegerLstmParams p = lstm_params(e->op, &e->operands[0].shape, &e->operands[2].shape);
    for (int64_t i = 0, count = tensor_count(&e->results[0]); i < count; i++) {
        int64_t gates = i / p.units * p.units * p.gates + i % p.units;
        int32_t forget = fixed_logistic_short(gate_at(e, gates));
        int32_t update = fixed_tanh_short(gate_at(e, gates + p.units), 3);
        int32_t output = fixed_logistic_short(gate_at(e, gates + 2 * (int64_t)p.units));
        int32_t input = p.gates == 4
                            ? fixed_logistic_short(gate_at(e, gates + 3 * (int64_t)p.units))
                            : INT16_MAX - forget;
        int32_t cell = fixed_rounding_shift(forget * stored_at(&e->operands[2], i), 15) +
                       fixed_rounding_shift(input * update, 15 + p.cell_bits);
        cell = p.clip > 0 ? fixed_clamp(cell, -p.clip, p.clip)
                          : fixed_clamp(cell, INT16_MIN, INT16_MAX);
        store_at(&e->results[0], i,
                 range_apply(&p.range, fixed_rescale(output * fixed_tanh_short(cell, p.cell_bits),
                                                     p.hidden)));
        store_at(&e->results[1], i, cell);
    }
    return OK;
}

static bool bind_qlstm(Binder *binder) {
    const View *gates = bind_dense(binder, 0);
    const View *more = bind_dense(binder, 1);
    const View *cell = bind_dense(binder, 2);
    IntegerLstmParams params = lstm_params(binder->op, &gates->shape, &cell->shape);
    bind_step(binder,
              &(StepSpec){KERNEL_integer_lstm, STEP_PARAMS(params),
                          STEP_BUFFERS(gates->ref, more->ref, cell->ref,
                                       bind_result(binder, 0)->ref, bind_result(binder, 1)->ref),
                          .tasks = cell->shape.dims[0],
                          .cycles = 30.0 * (double)shape_count(&cell->shape)});
    return true;
}

static const OpDef qlstm_op = {"rn.qlstm",           .operands = 3,      .results = 2,
                               .infer = infer_qlstm, .eval = eval_qlstm, .bind = bind_qlstm};

const OpDef *const quantized_lstm_ops[] = {&qlstm_op, NULL};

Values build_qlstm(Builder *b, Value *input_gates, Value *state_gates, Value *cell, int cell_bits,
                   int32_t clip, double hidden_scale, const Type *hidden_type) {
    Arena *arena = b->arena;
    return build_op(b, &qlstm_op, VALUES(input_gates, state_gates, cell),
                    ATTRS({"cell_bits", attr_int(arena, cell_bits)},
                          {"clip", attr_int(arena, clip)},
                          {"scale", attr_float(arena, (float)hidden_scale)},
                          {"type", attr_element(arena, hidden_type)}),
                    2);
}
