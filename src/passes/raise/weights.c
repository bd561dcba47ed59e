// Storing the weights of raised functions as float16 or int8, while computing stays in float.
#include "passes/raise/quantize.h"

#include "passes/raise/tflite.h"
#include "passes/regions.h"

#include <math.h>

enum {
    FEWEST_HALVED = 64,      // below this, the dequantising op takes more room than it saves
    FEWEST_QUANTIZED = 1024, // as TensorFlow's converter: small weights cost accuracy for no gain
    LARGEST_HALF = 65504,
};

static const Constant *float_constant(const Value *value) {
    return value_dtype(value) == DT_F32 ? value_constant(value) : NULL;
}

const Weighted *weighted_find(const Op *op) {
    static const Weighted table[] = {
        {"tfl.conv_2d", 0, 1, 2, 0},
        {"tfl.depthwise_conv_2d", 0, 1, 2, 3},
        {"tfl.fully_connected", 0, 1, 2, 0},
        {"tfl.transpose_conv", 2, 1, 3, 0},
    };
    for (const Weighted *row = table; row < table + COUNT_OF(table); row++) {
        if (op_is_named(op, row->name) && float_constant(op_operand(op, row->weights)) &&
            float_constant(op_operand(op, row->bias))) {
            return row;
        }
    }
    return NULL;
}

// The step between a channel's weights: the one that training has rounded them to, if any, else the
// finest. The channel is `count` elements, in runs that lie `stride` apart.
static double channel_step(const float *data, int64_t count, int64_t run, int64_t stride,
                           double largest) {
    const double tolerance = 1e-3;
    for (int steps = INT8_MAX; steps > 0 && largest > 0; steps--) {
        int64_t i = 0;
        for (; i < count; i++) {
            double place = fabsf(data[i / run * stride + i % run]) * (steps / largest);
            if (fabs(place - (int)(place + 0.5)) > tolerance) {
                break;
            }
        }
        if (i == count) {
            return largest / steps;
        }
    }
    return largest / INT8_MAX;
}

Constant *quantize_symmetric(Arena *arena, const Constant *weights, int axis, const double *least) {
    const Shape *shape = &weights->type->shape;
    int64_t count = shape_count(shape);
    int64_t channels = axis < 0 ? 1 : shape->dims[axis];
    int64_t run = shape_product(shape, axis + 1, shape->rank);
    Arena *scratch = arena_create(arena);
    const float *data = constant_borrow(weights, scratch);
    double *scales = NEW_ARRAY(arena, double, channels);
    bool finite = true;
    for (int64_t start = 0, c = 0; start < count; start += run, c = (c + 1) % channels) {
        for (int64_t i = start; i < start + run; i++) {
            scales[c] = fabsf(data[i]) > scales[c] ? fabsf(data[i]) : scales[c];
            finite = finite && isfinite(data[i]);
        }
    }
    // LiteRT refuses scales that vanish when they are multiplied.
    const double smallest_scale = 1e-9;
    for (int64_t c = 0; finite && c < channels; c++) {
        double step =
            channel_step(data + c * run, count / channels, run, channels * run, scales[c]);
        scales[c] = (float)fmax(fmax(step, least ? least[c] : 0), smallest_scale);
    }
    int8_t *stored = arena_buffer(arena, count);
    for (int64_t start = 0, c = 0; finite && start < count; start += run, c = (c + 1) % channels) {
        for (int64_t i = start; i < start + run; i++) {
            stored[i] = (int8_t)lrint(data[i] / scales[c]);
        }
    }
    arena_free(scratch);
    Quant *quant = NEW(arena, Quant);
    *quant = (Quant){DT_F32, 8,        -INT8_MAX, INT8_MAX,
                     axis,   channels, scales,    NEW_ARRAY(arena, int64_t, channels)};
    const Type *type = type_copy(arena, &(Type){TYPE_TENSOR, DT_I8, *shape, quant});
    return finite ? constant_adopt(arena, type, stored) : NULL;
}

Value *lite_dequantize(Builder *b, Value *x) {
    return lite_value(b, "tfl.dequantize", VALUES(x), NO_ATTRS,
                      type_tensor(b->arena, DT_F32, *value_shape(x)));
}

Value *retype_result(Op *op, const Type *type) {
    Builder b = builder_after(op);
    Value *restored = lite_dequantize(&b, op->results);
    value_replace(op->results, restored);
    op_set_operand(restored->op, 0, op->results);
    op->results->type = type;
    return restored;
}

// ---- float16 ----

// NULL where a value is too large.
static Constant *halve(Arena *arena, const Constant *weights) {
    Arena *scratch = arena_create(arena);
    const float *data = constant_borrow(weights, scratch);
    int64_t count = constant_count(weights);
    uint16_t *stored = arena_buffer(arena, count * sizeof *stored);
    bool fits = true;
    for (int64_t i = 0; i < count; i++) {
        stored[i] = half_from_float(data[i]);
        fits = fits && !(fabsf(data[i]) > LARGEST_HALF);
    }
    arena_free(scratch);
    return fits ? constant_adopt(arena, type_tensor(arena, DT_F16, weights->type->shape), stored)
                : NULL;
}

static Constant *halved_operand(const Op *op, int operand, Table *cache) {
    const Constant *weights = float_constant(op_operand(op, operand));
    TableEntry *entry = weights ? table_entry(cache, KEY_OF(weights)) : NULL;
    if (entry && !entry->value) {
        entry->value = halve(op->module->arena, weights);
    }
    return entry ? entry->value : NULL;
}

// Each user dequantises for itself, since LiteRT's delegates look for that in the user's subgraph.
static void use_halved(Op *op, int operand, Constant *halved) {
    Builder b = builder_before(op);
    op_set_operand(op, operand, lite_dequantize(&b, build_constant(&b, halved)));
}

// XNNPACK wants a bias of the same type as its weights.
static Status halve_operands(Op *op, void *cache) {
    const Weighted *roles = weighted_find(op);
    Constant *bias = roles ? halved_operand(op, roles->bias, cache) : NULL;
    for (int i = 0; i < op->operand_count; i++) {
        bool is_large = shape_count(value_shape(op_operand(op, i))) >= FEWEST_HALVED;
        bool is_wanted = is_large && (!roles || (bias && i == roles->weights));
        Constant *halved = is_wanted ? halved_operand(op, i, cache) : NULL;
        if (halved) {
            use_halved(op, i, halved);
        }
        if (halved && roles) {
            use_halved(op, roles->bias, bias);
        }
    }
    return OK;
}

void tflite_halve_weights(Op *function, Table *cache) {
    status_unwind_if(op_walk(function, halve_operands, cache));
    remove_unused(op_body(function, 0));
}

// ---- int8 weights, with activations that LiteRT quantises as it runs ----

// Replaces a large float constant, and returns it; else NULL.
static Constant *quantize_operand(Op *op, int operand, int axis, Table *cache) {
    const Constant *weights = float_constant(op_operand(op, operand));
    if (!weights || constant_count(weights) < FEWEST_QUANTIZED) {
        return NULL;
    }
    Builder b = builder_before(op);
    intptr_t key[] = {(intptr_t)weights, axis};
    TableEntry *entry = table_entry(cache, KEY_OF(key));
    entry->value = entry->value ? entry->value : quantize_symmetric(b.arena, weights, axis, NULL);
    if (entry->value) {
        op_set_operand(op, operand, build_constant(&b, entry->value));
    }
    return entry->value;
}

// Depthwise and transposed convolutions stay float: their weights are few, and LiteRT's mixed
// kernels for them are slow.
static Status quantize_op_weights(Op *op, void *cache) {
    if (op_is_named(op, "tfl.gather")) {
        const Constant *table = quantize_operand(op, 0, -1, cache);
        if (table) {
            retype_result(op,
                          type_with_shape(op->module->arena, table->type, result_type(op)->shape));
        }
    } else if (weighted_find(op) && !op_attr(op, LITE_STAYS_FLOAT) &&
               (op_is_named(op, "tfl.fully_connected") ||
                (op_is_named(op, "tfl.conv_2d") &&
                 value_size(op_operand(op, 0), 3) == value_size(op_operand(op, 1), 3)))) {
        if (quantize_operand(op, 1, 0, cache)) {
            op_set_attr(op, "asymmetric_quantize_inputs", attr_bool(true));
        }
    }
    return OK;
}

void tflite_quantize_weights(Op *function, Table *cache) {
    status_unwind_if(op_walk(function, quantize_op_weights, cache));
    remove_unused(op_body(function, 0));
}
