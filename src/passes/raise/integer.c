// Making raised ops compute in int8. Each is put between quantize and dequantize ops, and those
// between two such ops cancel.
#include "passes/raise/quantize.h"

#include "passes/raise/tflite.h"

#include <math.h>

typedef struct Quantizer {
    Arena *arena;
    Table *ranges;
    Table inputs;    // from each op with weights to the Range that was measured of its input
    Table quantized; // from float values to their int8 forms
} Quantizer;

// Where the scale of an op's result comes from.
typedef enum Scaling {
    SCALING_OWN,     // its range
    SCALING_OPERAND, // the op only moves or picks values
    SCALING_JOINT,   // its range, which the operands must have too
    SCALING_UNIT,    // fixed, for 0 to 1
    SCALING_SIGNED_UNIT,
} Scaling;

typedef struct IntegerOp {
    const char *name;
    Scaling scaling;
} IntegerOp;

static const IntegerOp integer_ops[] = {
    {"tfl.add", SCALING_OWN},
    {"tfl.average_pool_2d", SCALING_OPERAND},
    {"tfl.batch_matmul", SCALING_OWN},
    {"tfl.concatenation", SCALING_JOINT},
    {"tfl.elu", SCALING_OWN},
    {"tfl.gather", SCALING_OPERAND},
    {"tfl.gelu", SCALING_OWN},
    {"tfl.hard_swish", SCALING_OWN},
    {"tfl.leaky_relu", SCALING_OWN},
    {"tfl.logistic", SCALING_UNIT},
    {"tfl.max_pool_2d", SCALING_OPERAND},
    {"tfl.mean", SCALING_OWN},
    {"tfl.mirror_pad", SCALING_OPERAND},
    {"tfl.mul", SCALING_OWN},
    {"tfl.pad", SCALING_OPERAND},
    {"tfl.reduce_max", SCALING_OPERAND},
    {"tfl.reduce_min", SCALING_OPERAND},
    {"tfl.relu", SCALING_OWN},
    {"tfl.relu6", SCALING_OWN},
    {"tfl.reshape", SCALING_OPERAND},
    {"tfl.resize_bilinear", SCALING_OPERAND},
    {"tfl.resize_nearest_neighbor", SCALING_OPERAND},
    {"tfl.slice", SCALING_OPERAND},
    {"tfl.softmax", SCALING_UNIT},
    {"tfl.strided_slice", SCALING_OPERAND},
    {"tfl.sub", SCALING_OWN},
    {"tfl.tanh", SCALING_SIGNED_UNIT},
    {"tfl.transpose", SCALING_OPERAND},
};

static const IntegerOp *find_integer_op(const Op *op) {
    for (size_t i = 0; i < COUNT_OF(integer_ops); i++) {
        if (op_is_named(op, integer_ops[i].name)) {
            return &integer_ops[i];
        }
    }
    return NULL;
}

// ---- Ranges and scales ----

static const Quant *one_scale(Arena *arena, double scale, int64_t zero_point) {
    Quant *quant = NEW(arena, Quant);
    double *scales = NEW(arena, double);
    int64_t *zero_points = NEW(arena, int64_t);
    *scales = (float)scale;
    *zero_points = zero_point;
    *quant = (Quant){DT_F32, 8, INT8_MIN, INT8_MAX, -1, 1, scales, zero_points};
    return quant;
}

static Range *constant_range(Arena *arena, const Constant *constant) {
    Arena *scratch = arena_create(arena);
    const float *data = constant_borrow(constant, scratch);
    Range *range = NEW(arena, Range);
    range_widen(range, data, constant_count(constant));
    arena_free(scratch);
    return range;
}

// NULL where the value has no finite range. Zero is always exact.
static const Quant *scale_of(Quantizer *q, const Value *value) {
    const double narrowest = 1e-6;
    if (lite_source(value, "tfl.dequantize")) {
        return op_operand(value->op, 0)->type->quant;
    }
    const Range *range = value_constant(value) ? constant_range(q->arena, value_constant(value))
                                               : table_get(q->ranges, KEY_OF(value));
    if (!range || !isfinite(range->max - range->min)) {
        return NULL;
    }
    double min = fmin(range->min, 0);
    double scale = fmax(fmax(range->max, 0) - min, narrowest) / UINT8_MAX;
    return one_scale(q->arena, scale, INT8_MIN + lround(-min / scale));
}

// Gives a value that nothing else sees the range of its user, so that it is rounded only once.
static void share_range(Quantizer *q, const Value *value, const Range *range) {
    if (range && value_has_one_use(value)) {
        table_set(q->ranges, KEY_OF(value), range);
    }
}

static void settle_ranges(Quantizer *q, Block *block) {
    FOR_EACH_OP_REVERSED (op, block) {
        const Value *result = op->results;
        if (op_is_named(op, "tfl.fake_quant")) {
            Range *range = NEW(q->arena, Range);
            *range = (Range){op_float(op, "min", 0), op_float(op, "max", 0)};
            table_set(q->ranges, KEY_OF(result), range);
            share_range(q, op_operand(op, 0), range);
        } else if (op_is_named(op, "tfl.concatenation") || op_is_named(op, "tfl.reshape") ||
                   op_is_named(op, "tfl.transpose")) {
            for (int i = 0; i < op->operand_count; i++) {
                share_range(q, op_operand(op, i), table_get(q->ranges, KEY_OF(result)));
            }
        }
    }
}

// ---- Operands ----

static const Type *int8_like(Arena *arena, const Value *value, const Quant *quant) {
    return type_copy(arena, &(Type){TYPE_TENSOR, DT_I8, *value_shape(value), quant});
}

static Value *quantize_constant(Builder *b, const Value *value, const Quant *quant) {
    Arena *scratch = arena_create(b->arena);
    const float *data = constant_borrow(value_constant(value), scratch);
    int64_t count = shape_count(value_shape(value));
    int8_t *stored = arena_buffer(b->arena, count);
    double scale = quant->scales[0], offset = (double)quant->zero_points[0] - INT8_MIN + 0.5;
    for (int64_t i = 0; i < count; i++) {
        double level = data[i] / scale + offset;
        level = level > 0 ? level : 0;
        stored[i] = (int8_t)((int)(level < UINT8_MAX ? level : UINT8_MAX) + INT8_MIN);
    }
    arena_free(scratch);
    return build_constant(b, constant_adopt(b->arena, int8_like(b->arena, value, quant), stored));
}

static Value *as_int8(Quantizer *q, Builder *b, Value *value, const Quant *quant) {
    Value *known = lite_source(value, "tfl.dequantize") ? op_operand(value->op, 0)
                                                        : table_get(&q->quantized, KEY_OF(value));
    if (known && quant_equal(known->type->quant, quant)) {
        return known;
    }
    Value *source = lite_source(value, "tfl.dequantize") ? known : value;
    Value *result = value_constant(value) ? quantize_constant(b, value, quant)
                                          : lite_value(b, "tfl.quantize", VALUES(source), NO_ATTRS,
                                                       int8_like(b->arena, value, quant));
    table_set(&q->quantized, KEY_OF(value), result);
    return result;
}

// ---- Ops ----

static Value *quantize_bias(Builder *b, const float *bias, double input_scale,
                            const Quant *weights) {
    size_t count = weights->count;
    double *scales = NEW_ARRAY(b->arena, double, count);
    int32_t *stored = NEW_ARRAY(b->arena, int32_t, count);
    for (size_t i = 0; i < count; i++) {
        scales[i] = (float)(input_scale * weights->scales[i]);
        element_set(DT_I32, stored, i, round(bias[i] / scales[i]));
    }
    Quant *quant = NEW(b->arena, Quant);
    *quant = (Quant){DT_F32, 32, INT32_MIN, INT32_MAX, 0, count, scales, weights->zero_points};
    const Type *type = type_copy(b->arena, &(Type){TYPE_TENSOR, DT_I32, SHAPE((Size)count), quant});
    return build_constant(b, constant_adopt(b->arena, type, stored));
}

bool tflite_wants_means(const Value *value) {
    FOR_EACH_USE (use, value) {
        const Weighted *roles = weighted_find(use->op);
        if (roles && roles->input == 0 && use_index(use) == 0 && value_size(value, -1) > 0) {
            return true;
        }
    }
    return false;
}

// The bias, less what the rounding of the weights adds to each channel on average.
static const float *correct_bias(Quantizer *q, const Op *op, const Weighted *roles,
                                 Constant *rounded, const float *bias) {
    const Range *input = table_get(&q->inputs, KEY_OF(op));
    if (!input || !input->sums || !input->rows || roles->input != 0) {
        return bias;
    }
    Arena *scratch = arena_create(q->arena);
    const float *exact = constant_borrow(value_constant(op_operand(op, roles->weights)), scratch);
    const int8_t *stored = constant_data(rounded);
    const Shape *shape = &rounded->type->shape;
    int64_t channels = shape->dims[roles->channel_axis], width = value_size(op_operand(op, 0), -1);
    int64_t depth = roles->channel_axis ? 1 : shape->dims[shape->rank - 1];
    int64_t taps = shape_count(shape) / channels / depth, group = channels / (width / depth);
    float *corrected = NEW_ARRAY(q->arena, float, channels);
    for (int64_t c = 0; c < channels; c++) {
        const double *sums = input->sums + c / group * depth,
                     scale = rounded->type->quant->scales[c];
        double added = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t at = roles->channel_axis ? tap * channels + c : (c * taps + tap) * depth;
            for (int64_t k = 0; k < depth; k++) {
                added += (stored[at + k] * scale - exact[at + k]) * sums[k];
            }
        }
        corrected[c] = (float)(bias[c] - added / (double)input->rows);
    }
    arena_free(scratch);
    return corrected;
}

// These two quantise the operands and return the result's scale, or return NULL and change nothing.
static const Quant *quantize_weighted(Quantizer *q, Op *op, const Weighted *roles) {
    Value *x = op_operand(op, roles->input);
    const Quant *input = scale_of(q, x);
    const Quant *output = scale_of(q, op->results);
    if (!input || !output) {
        return NULL;
    }
    // The scale of a channel must leave its bias room in int32, beside the sum.
    Constant *bias = value_constant(op_operand(op, roles->bias));
    const float *biases = constant_data(bias);
    double *least = NEW_ARRAY(q->arena, double, constant_count(bias));
    for (int64_t i = 0; i < constant_count(bias); i++) {
        least[i] = fabsf(biases[i]) / input->scales[0] / (0.5 * INT32_MAX);
    }
    Constant *weights = quantize_symmetric(q->arena, value_constant(op_operand(op, roles->weights)),
                                           roles->channel_axis, least);
    if (!weights) {
        return NULL;
    }
    biases = constant_count(weights) ? correct_bias(q, op, roles, weights, biases) : biases;
    Builder b = builder_before(op);
    op_set_operand(op, roles->input, as_int8(q, &b, x, input));
    op_set_operand(op, roles->weights, build_constant(&b, weights));
    op_set_operand(op, roles->bias,
                   quantize_bias(&b, biases, input->scales[0], weights->type->quant));
    return output;
}

static const Quant *result_scale(Quantizer *q, const Op *op, Scaling scaling) {
    const Value *x = op_operand(op, 0);
    switch (scaling) {
    case SCALING_OPERAND:
        return value_constant(x) || lite_source(x, "tfl.dequantize") ? scale_of(q, x) : NULL;
    case SCALING_UNIT:
        return one_scale(q->arena, 1.0 / 256, INT8_MIN);
    case SCALING_SIGNED_UNIT:
        return one_scale(q->arena, 1.0 / 128, 0);
    default:
        return scale_of(q, op->results);
    }
}

static const Quant *quantize_plain(Quantizer *q, Op *op, Scaling scaling) {
    const Quant *output = result_scale(q, op, scaling);
    const Quant **inputs = NEW_ARRAY(q->arena, const Quant *, op->operand_count);
    for (int i = 0; output && i < op->operand_count; i++) {
        if (value_dtype(op_operand(op, i)) == DT_F32) {
            bool shared = scaling == SCALING_JOINT || scaling == SCALING_OPERAND;
            inputs[i] = shared ? output : scale_of(q, op_operand(op, i));
            output = inputs[i] ? output : NULL;
        }
    }
    Builder b = builder_before(op);
    for (int i = 0; output && i < op->operand_count; i++) {
        if (inputs[i]) {
            op_set_operand(op, i, as_int8(q, &b, op_operand(op, i), inputs[i]));
        }
    }
    return output;
}

size_t tflite_quantize_ops(Op *function, Table *ranges) {
    Arena *arena = function->module->arena;
    Quantizer q = {arena, ranges, {arena}, {arena}};
    Block *body = op_body(function, 0);
    FOR_EACH_OP (op, body) {
        const Value *x = weighted_find(op) ? op_operand(op, 0) : NULL;
        table_set(&q.inputs, KEY_OF(op), x ? table_get(ranges, KEY_OF(x)) : NULL);
    }
    settle_ranges(&q, body);
    size_t changed = 0;
    FOR_EACH_OP (op, body) {
        if (op->result_count != 1 || result_type(op)->dtype != DT_F32) {
            continue;
        }
        const Quant *output = NULL;
        if (op_is_named(op, "tfl.fake_quant")) {
            Builder b = builder_before(op);
            Value *stored = as_int8(&q, &b, op_operand(op, 0), scale_of(&q, op->results));
            op_replace(op, VALUES(lite_dequantize(&b, stored)));
        } else if (op_attr(op, LITE_STAYS_FLOAT)) {
            continue;
        } else if (weighted_find(op)) {
            output = quantize_weighted(&q, op, weighted_find(op));
        } else if (find_integer_op(op)) {
            output = quantize_plain(&q, op, find_integer_op(op)->scaling);
        }
        if (output) {
            retype_result(op, int8_like(arena, op->results, output));
            changed++;
        }
    }
    remove_unused(body);
    return changed;
}
