// qconv: its inference, its plain evaluation and its builder.
#include "ops/quantized/conv.h"

#include <math.h>

// The elements under one dilated window, which the kernels stage whole.
enum { MAX_WINDOW_ELEMENTS = 1 << 26 };

ConvSpec conv_spec(const Op *op, const Shape *filter) {
    ConvSpec spec = {op_window(op),
                     {filter->dims[1], filter->dims[2]},
                     .is_depthwise = op_bool(op, "depthwise", false)};
    spec.groups = spec.is_depthwise ? filter->dims[3] : op_int(op, "groups", 1);
    spec.channels = spec.is_depthwise ? 1 : filter->dims[3];
    spec.filters = spec.is_depthwise ? 1 : filter->dims[0] / spec.groups;
    spec.input_zero = fixed_clamp(op_int(op, "input_zero", 0), INT16_MIN, INT16_MAX);
    spec.filter_zero = fixed_clamp(op_int(op, "filter_zero", 0), INT8_MIN, UINT8_MAX);
    spec.scales = op_require_attr(op, "scales", ATTR_CONSTANT)->constant;
    spec.range = attrs_range(op->attrs);
    spec.is_float = spec.range.type == INTEGER_F32;
    spec.low = spec.is_float ? (float)op_float(op, "min", -INFINITY) : 0;
    spec.high = spec.is_float ? (float)op_float(op, "max", INFINITY) : 0;
    spec.table =
        op_attr(op, "table") ? op_require_attr(op, "table", ATTR_CONSTANT)->constant : NULL;
    spec.add = op_attr(op, "add") ? op_require_attr(op, "add", ATTR_DICT) : NULL;
    return spec;
}

double conv_scale(const ConvSpec *spec, int64_t filter) {
    return ((const double *)constant_data(
        spec->scales))[constant_count(spec->scales) == 1 ? 0 : filter];
}

// Types the result after the table and the residual, and checks those.
static Status infer_ending(Inference *in, const ConvSpec *spec) {
    Type *result = &in->results[0];
    REQUIRE(in->op->operand_count == 3 + (spec->is_float || spec->add) &&
                (dtype_is_byte(result->dtype) || (!spec->table && !spec->add)),
            RN_INVALID_MODEL, "its operands do not suit its result");
    if (spec->is_float) {
        Shape wanted = SHAPE(result->shape.dims[0], 2);
        REQUIRE(in->operands[3]->dtype == DT_F32 &&
                    shape_compatible(&in->operands[3]->shape, &wanted),
                RN_INVALID_MODEL, "the scales of its input are %s",
                describe_type(in->operands[3]).text);
    }
    if (spec->table) {
        const Type *type = attrs_type(in->op->attrs, "table_type");
        REQUIRE(constant_count(spec->table) == 256 && dtype_is_byte(type->dtype) &&
                    spec->table->type->dtype == type->dtype,
                RN_INVALID_MODEL, "its table is %s", describe_type(spec->table->type).text);
        *result = (Type){.dtype = type->dtype, .shape = result->shape, .quant = type->quant};
    }
    if (spec->add) {
        const Type *type = attrs_type(spec->add->dict, "type");
        BinaryRecipe recipe = binary_recipe(spec->add->dict);
        REQUIRE(recipe.kind < BINARY_DIV && recipe.type == (int32_t)integer_type(result->dtype) &&
                    type->dtype == result->dtype && in->operands[3]->dtype == result->dtype &&
                    shape_compatible(&in->operands[3]->shape, &result->shape),
                RN_INVALID_ARGUMENT, "%s cannot be added to %s",
                describe_type(in->operands[3]).text, describe_type(result).text);
        result->quant = type->quant;
    }
    return OK;
}

static Status check_types(const Inference *in, const ConvSpec *spec) {
    DType x = in->operands[0]->dtype;
    DType filter = in->operands[1]->dtype;
    DType bias = in->operands[2]->dtype;
    DType result = in->results[0].dtype;
    bool fits = spec->is_float   ? x == DT_I8 && bias == DT_F32
                : bias == DT_I64 ? x == DT_I16 && result == DT_I16
                                 : bias == DT_I32 && (dtype_is_narrow(result) || result == DT_I32);
    REQUIRE(fits && dtype_is_byte(filter), RN_UNSUPPORTED,
            "%s by %s with a bias of %s cannot make %s", dtype_name(x), dtype_name(filter),
            dtype_name(bias), dtype_name(result));
    Bounds inputs = dtype_bounds(x);
    Bounds weights = dtype_bounds(filter);
    REQUIRE(spec->input_zero >= inputs.min && spec->input_zero <= inputs.max &&
                spec->filter_zero >= weights.min && spec->filter_zero <= weights.max &&
                (x != DT_I16 || (spec->input_zero == 0 && spec->filter_zero == 0)),
            RN_UNSUPPORTED, "its zero points %d and %d do not suit %s", spec->input_zero,
            spec->filter_zero, dtype_name(x));
    return OK;
}

static Status infer_qconv(Inference *in) {
    TRY(infer_narrow_operand(in, 4));
    const Shape *x = &in->operands[0]->shape;
    const Shape *filter = &in->operands[1]->shape;
    int64_t groups = op_int(in->op, "groups", 1);
    REQUIRE(filter->rank == 4 && shape_count(filter) > 0 && groups > 0 &&
                filter->dims[0] % groups == 0 &&
                (filter->dims[0] == 1 || !op_bool(in->op, "depthwise", false)),
            RN_INVALID_ARGUMENT, "its filter is %s", describe_type(in->operands[1]).text);
    ConvSpec spec = conv_spec(in->op, filter);
    Shape shape = SHAPE(x->dims[0], 0, 0, spec.groups * spec.filters);
    int64_t scales = constant_count(spec.scales);
    REQUIRE(!size_differs(x->dims[3], spec.groups * spec.channels) &&
                shape_equal(&in->operands[2]->shape, &SHAPE(shape.dims[3])) &&
                spec.scales->type->dtype == DT_F64 && (scales == 1 || scales == shape.dims[3]),
            RN_INVALID_ARGUMENT,
            "the filter %s, the bias %s and %lld scales do not suit the input %s",
            describe_type(in->operands[1]).text, describe_type(in->operands[2]).text,
            (long long)scales, describe_type(in->operands[0]).text);
    double elements = spec.is_depthwise ? INTEGER_MAX_PANEL : (double)spec.channels;
    for (int axis = 0; axis < 2; axis++) {
        TRY(window_output(in->symbols, &spec.window, axis, x->dims[1 + axis], spec.taps[axis],
                          &shape.dims[1 + axis]));
        elements *= (double)(spec.taps[axis] - 1) * (double)spec.window.dilations[axis] + 1;
    }
    REQUIRE(elements <= MAX_WINDOW_ELEMENTS, RN_EXHAUSTED, "its window spans more than %d elements",
            MAX_WINDOW_ELEMENTS);
    infer_typed(in, shape);
    TRY(check_types(in, &spec));
    return infer_ending(in, &spec);
}

static int64_t window_sum(const Evaluation *e, const ConvSpec *spec, const WindowGeometry *geometry,
                          int64_t image, int64_t pixel, int64_t filter, int32_t zero) {
    int64_t taps = window_volume(geometry->taps);
    int64_t sum = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        int64_t source = window_source(geometry, pixel, tap);
        int64_t first = ((image * window_volume(geometry->input) + source) * spec->groups +
                         filter / spec->filters) *
                        spec->channels;
        int64_t weight = spec->is_depthwise ? tap * spec->groups + filter
                                            : (filter * taps + tap) * spec->channels;
        for (int64_t c = 0; source >= 0 && c < spec->channels; c++) {
            sum += (int64_t)(stored_at(&e->operands[0], first + c) - zero) *
                   (stored_at(&e->operands[1], weight + c) - spec->filter_zero);
        }
    }
    return sum;
}

static int32_t rescale_sum(const ConvSpec *spec, const Tensor *bias, int64_t filter, int64_t sum) {
    Multiplier by = multiplier_of(conv_scale(spec, filter));
    sum = (int64_t)((uint64_t)sum +
                    (uint64_t)element_get_int(bias->dtype, bias->data, (size_t)filter));
    by.shift = bias->dtype == DT_I64 ? integer_min(by.shift, 14) : by.shift;
    return range_apply(&spec->range, bias->dtype == DT_I64 ? fixed_rescale_long(sum, by)
                                                           : fixed_rescale((int32_t)sum, by));
}

static Status eval_qconv(Evaluation *e) {
    const Tensor *out = &e->results[0];
    ConvSpec spec = conv_spec(e->op, &e->operands[1].shape);
    WindowGeometry geometry =
        window_geometry(&spec.window, &e->operands[0].shape, &out->shape, spec.taps);
    BinaryRecipe add = spec.add ? binary_recipe(spec.add->dict) : (BinaryRecipe){0};
    int64_t filters = out->shape.dims[3];
    int64_t pixels = window_volume(geometry.output);
    for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
        int64_t image = i / filters / pixels;
        int64_t filter = i % filters;
        if (filter == 0) {
            TRY(e->poll(e));
        }
        if (spec.is_float) {
            IntegerRowScale row = ((const IntegerRowScale *)e->operands[3].data)[image];
            int32_t sum = (int32_t)window_sum(e, &spec, &geometry, image, i / filters % pixels,
                                              filter, (int32_t)row.zero);
            float value = (float)sum * ((float)conv_scale(&spec, filter) * row.scale) +
                          ((const float *)e->operands[2].data)[filter];
            ((float *)out->data)[i] = value < spec.low    ? spec.low
                                      : value > spec.high ? spec.high
                                                          : value;
            continue;
        }
        int64_t sum =
            window_sum(e, &spec, &geometry, image, i / filters % pixels, filter, spec.input_zero);
        int32_t value = rescale_sum(&spec, &e->operands[2], filter, sum);
        value = spec.table ? lookup_entry(spec.table, value) : value;
        store_at(out, i,
                 spec.add ? binary_apply(&add, value, stored_at(&e->operands[3], i)) : value);
    }
    return OK;
}

static double cost_qconv(const Inference *in) {
    const Shape *result = &in->results[0].shape;
    return 2.0 * (double)shape_product(result, 0, 3) * (double)shape_count(&in->operands[1]->shape);
}

static const OpDef qconv_op = {"rn.qconv",         .operands = VARIADIC,     .min_operands = 3,
                               .results = 1,       .infer = infer_qconv,     .eval = eval_qconv,
                               .cost = cost_qconv, .prepare = prepare_qconv, .bind = bind_qconv};

const OpDef *const quantized_conv_ops[] = {&qconv_op, NULL};

// Padding with the zero point, on the window's axes alone, becomes the window's own.
static Value *absorb_padding(Value *x, int32_t zero, Window *window) {
    const Op *pad = value_op(value_without_retyping(x), OP_PAD);
    double fill;
    if (!pad || window->padding != PADDING_EXPLICIT || pad->operand_count != 10 ||
        !string_is(op_string(pad, "mode", "constant"), "constant") ||
        !value_is_splat(value_without_retyping(op_operand(pad, 1)), &fill) || fill != zero) {
        return x;
    }
    Window padded = *window;
    for (int i = 0; i < 8; i++) {
        int axis = i % 4;
        Ints amount;
        if (!value_known_ints(op_operand(pad, 2 + i), &amount) ||
            ((axis == 0 || axis == 3) && amount.at[0] != 0)) {
            return x;
        }
        if (axis == 1 || axis == 2) {
            (i < 4 ? padded.pads_low : padded.pads_high)[axis - 1] += amount.at[0];
        }
    }
    *window = padded;
    return op_operand(pad, 0);
}

Value *build_qconv(Builder *b, Value *x, Value *filter, Value *bias, Value *extra,
                   const QuantizedConv *conv) {
    Arena *arena = b->arena;
    bool is_float = conv->type->dtype == DT_F32;
    Window window = conv->window;
    x = is_float ? x : absorb_padding(x, conv->input_zero, &window);
    Constant *scales = constant_adopt(
        arena, type_tensor(arena, DT_F64, SHAPE((Size)conv->scale_count)), (void *)conv->scales);
    AttrList attrs = window_attrs(
        arena, &window, 2,
        ATTRS(
            {"groups", attr_int(arena, conv->is_depthwise ? 1 : conv->groups)},
            {"depthwise", attr_bool(conv->is_depthwise)},
            {"input_zero", attr_int(arena, conv->input_zero)},
            {"filter_zero", attr_int(arena, conv->filter_zero)},
            {"scales", attr_constant(arena, scales)}, {"type", attr_element(arena, conv->type)},
            {"min", is_float ? attr_float(arena, conv->min) : attr_int(arena, (int64_t)conv->min)},
            {"max",
             is_float ? attr_float(arena, conv->max) : attr_int(arena, (int64_t)conv->max)}));
    Value *operands[] = {x, filter, bias, extra};
    return build_value(b, &qconv_op, (Values){operands, extra ? 4 : 3}, attrs);
}
