// Lays out a qconv's weights and the constants of its filters for the kernels.
#include "ops/quantized/conv.h"

// Weights that many pixels share are kept as int16 up to this count: the tile then widens nothing.
enum { WIDE_WEIGHT_LIMIT = 32768 };

// Winograd's weights take 3.6 times the memory, so it is for small filters over many pixels. The
// limit on channels also keeps four times a sum within 32 bits.
enum {
    WINOGRAD_MIN_CHANNELS = 16,
    WINOGRAD_MAX_CHANNELS = 256,
    WINOGRAD_MAX_MATRIX = 128 * 128,
    WINOGRAD_MIN_SIDE = 6
};

typedef struct Packer {
    Preparation *preparation;
    ConvSpec spec;
    PreparedConv *out;
    int64_t lanes;
    Constant *filter;
    uint8_t flip;     // makes a weight signed
    int32_t zero;     // of the signed weights
    int64_t *sums;    // for each filter, of its weights less the zero point
    int64_t heaviest; // the largest sum of magnitudes, for int16 inputs
} Packer;

void conv_choose_form(IntegerConvParams *params, const Machine *machine) {
    bool is_neon = machine->cpu.features & CPU_NEON_DOT;
    bool has_quads = is_neon || machine->cpu.features & CPU_AVX512_VNNI;
    params->form = has_quads && params->input_type != INTEGER_I16 ? WEIGHTS_QUADS : WEIGHTS_PAIRS;
    if (params->form == WEIGHTS_QUADS && is_neon == (params->input_type == INTEGER_U8)) {
        params->finish.zero_offset = is_neon ? -128 : 128;
    }
}

FinishKind conv_finish_kind(const IntegerRange *range, int32_t largest_shift) {
    if (largest_shift >= 0 || integer_size(range->type) > 1) {
        return FINISH_GENERAL;
    }
    return range->min >= range->zero ? FINISH_POSITIVE : FINISH_SIGNED;
}

static Packed allocate(Packer *packer, int64_t count, size_t element_size) {
    bool fresh;
    return prepare_packed(packer->preparation, NULL, string_from(""), (size_t)count, element_size,
                          &fresh);
}

// Copies weights as signed ones, and returns their sum. Compilers vectorise the inner loop.
static int64_t copy_signed(int8_t *restrict to, const uint8_t *restrict from, int64_t count,
                           uint8_t flip) {
    enum { PIECE = 16 };
    int64_t sum = 0;
    int64_t i = 0;
    for (; i + PIECE <= count; i += PIECE) {
        int32_t piece = 0;
        for (int k = 0; k < PIECE; k++) {
            to[i + k] = (int8_t)(from[i + k] ^ flip);
            piece += (uint8_t)(from[i + k] ^ flip ^ 0x80);
        }
        sum += piece - 128 * PIECE;
    }
    for (; i < count; i++) {
        to[i] = (int8_t)(from[i] ^ flip);
        sum += to[i];
    }
    return sum;
}

// Spreads one filter's words over its lane of a vector of filters.
static void spread(const Packer *packer, char *vector, int64_t lane, const int8_t *line) {
    const IntegerConvParams *params = &packer->out->params;
    const int64_t words = (int64_t)params->segments * params->words;
    const int64_t lanes = packer->lanes;
    if (params->form == WEIGHTS_QUADS) {
        for (int64_t word = 0; word < words; word++) {
            memcpy(vector + 4 * (word * lanes + lane), line + 4 * word, 4);
        }
    } else if (params->form == WEIGHTS_PAIRS) {
        for (int64_t word = 0; word < words; word++) {
            memcpy(vector + 2 * (word * lanes + lane), line + 2 * word, 2);
        }
    } else {
        const int32_t zero = packer->zero;
        for (int64_t word = 0; word < words; word++) {
            int16_t pair[] = {(int16_t)(line[2 * word] - zero),
                              (int16_t)(line[2 * word + 1] - zero)};
            memcpy(vector + 4 * (word * lanes + lane), pair, 4);
        }
    }
}

static int64_t segment_size(const IntegerConvParams *params) {
    return (int64_t)params->words * (params->form == WEIGHTS_QUADS ? 4 : 2);
}

// Copies one filter into a line of whole words, and returns its sum.
static int64_t fill_line(Packer *packer, int8_t *line, const uint8_t *filter, int64_t segment) {
    const IntegerConvParams *params = &packer->out->params;
    int64_t size = segment_size(params);
    int64_t sum = 0;
    int64_t weight = 0;
    for (int64_t s = 0; s < params->segments; s++) {
        sum += copy_signed(line + s * size, filter + s * segment, segment, packer->flip);
    }
    for (int64_t i = 0; params->input_type == INTEGER_I16 && i < params->segments * size; i++) {
        weight += line[i] < 0 ? -line[i] : line[i];
    }
    packer->heaviest = int_max(packer->heaviest, weight);
    return sum;
}

static void pack_zero_vector(const Packer *packer, char *out, int8_t *line, int64_t segment) {
    const IntegerConvParams *params = &packer->out->params;
    for (int64_t s = 0; s < params->segments; s++) {
        memset(line + s * segment_size(params), packer->zero, (size_t)segment);
    }
    for (int64_t lane = 0; lane < packer->lanes; lane++) {
        spread(packer, out, lane, line);
    }
}

static bool has_many_pixels(const Op *op) {
    int64_t pixels = shape_product(value_shape(op_result(op, 0)), 1, 3);
    int64_t images = value_size(op_result(op, 0), 0);
    return pixels < 0 || pixels * int_max(images, 1) >= 2 * INTEGER_TILE_ROWS;
}

static void pack_dense(Packer *packer) {
    const ConvSpec *spec = &packer->spec;
    IntegerConvParams *params = &packer->out->params;
    int64_t depth = spec->taps[0] * spec->taps[1] * spec->channels;
    conv_choose_form(params, packer->preparation->machine);
    if (params->form == WEIGHTS_PAIRS && depth * spec->filters <= WIDE_WEIGHT_LIMIT &&
        has_many_pixels(packer->preparation->op)) {
        params->form = WEIGHTS_WIDE_PAIRS;
    }
    int64_t per_word = params->form == WEIGHTS_QUADS ? 4 : 2;
    size_t element_size = params->form == WEIGHTS_WIDE_PAIRS ? 2 : 1;
    params->segments = params->y.taps * (params->x.dilation == 1 ? 1 : params->x.taps);
    int64_t segment = depth / params->segments;
    params->words = (int32_t)divide_up(segment, per_word);
    params->has_zero_vector = packer->zero != 0 && params->form != WEIGHTS_WIDE_PAIRS;

    int64_t line_size = (int64_t)params->segments * params->words * per_word;
    int64_t vectors = divide_up(spec->filters, packer->lanes) + params->has_zero_vector;
    int64_t vector_bytes = line_size * packer->lanes * (int64_t)element_size;
    packer->out->weights =
        allocate(packer, spec->groups * vectors * line_size * packer->lanes, element_size);
    uint8_t *rows = arena_buffer(packer->preparation->scratch, (size_t)(packer->lanes * depth));
    int8_t *line = arena_buffer(packer->preparation->scratch, (size_t)line_size);
    memset(line, params->form == WEIGHTS_WIDE_PAIRS ? packer->zero : 0, (size_t)line_size);

    // The filters are read into their final memory, and laid out from the last vector to the
    // first: each only grows, so it overwrites none that is still to come.
    char *all = packer->out->weights.data;
    constant_read(packer->filter, all);
    for (int64_t vector = spec->groups * vectors - 1; vector >= 0; vector--) {
        int64_t within = vector % vectors * packer->lanes;
        int64_t first = vector / vectors * spec->filters + within;
        int64_t count = int_min(spec->filters - within, packer->lanes);
        char *out = all + vector * vector_bytes;
        if (count <= 0) {
            pack_zero_vector(packer, out, line, segment);
            continue;
        }
        memcpy(rows, all + first * depth, (size_t)(count * depth));
        if (count < packer->lanes) {
            memset(out, 0, (size_t)vector_bytes);
        }
        for (int64_t lane = 0; lane < count; lane++) {
            packer->sums[first + lane] =
                fill_line(packer, line, rows + lane * depth, segment) - depth * packer->zero;
            spread(packer, out, lane, line);
        }
    }
}

// Byte products are faster than Winograd's of int16, and portable C is printed for small devices.
static bool suits_winograd(const Packer *packer) {
    const ConvSpec *spec = &packer->spec;
    IntegerConvParams params = packer->out->params;
    conv_choose_form(&params, packer->preparation->machine);
    bool suits =
        params.form == WEIGHTS_PAIRS && params.input_type != INTEGER_I16 && spec->groups == 1 &&
        spec->channels >= WINOGRAD_MIN_CHANNELS && spec->channels <= WINOGRAD_MAX_CHANNELS &&
        spec->channels * spec->filters <= WINOGRAD_MAX_MATRIX && spec->filters > packer->lanes;
    for (int axis = 0; axis < 2; axis++) {
        Size side = value_size(op_result(packer->preparation->op, 0), 1 + axis);
        suits &= spec->taps[axis] == 3 && spec->window.strides[axis] == 1 &&
                 spec->window.dilations[axis] == 1 &&
                 (!size_is_known(side) || side >= WINOGRAD_MIN_SIDE);
    }
    return suits;
}

// From three taps to four points, doubled so that they stay whole.
static void winograd_points(int32_t *values, ptrdiff_t step) {
    int32_t ends = values[0] + values[2 * step];
    values[0] *= 2;
    values[3 * step] = 2 * values[2 * step];
    values[2 * step] = ends - values[step];
    values[step] += ends;
}

static void pack_winograd(Packer *packer) {
    IntegerConvParams *params = &packer->out->params;
    const int64_t lanes = packer->lanes;
    const int64_t channels = params->channels;
    const uint8_t *weights = constant_borrow(packer->filter, packer->preparation->scratch);
    params->form = WEIGHTS_WIDE_PAIRS;
    params->segments = 4; // for each result
    params->words = (int32_t)divide_up(channels, 2);
    int64_t plane = params->words * lanes * 2;
    packer->out->weights =
        allocate(packer, divide_up(params->filters, lanes) * 16 * plane, sizeof(int16_t));
    for (int64_t filter = 0; filter < params->filters; filter++) {
        int16_t *out =
            (int16_t *)packer->out->weights.data + filter / lanes * 16 * plane + filter % lanes * 2;
        for (int64_t c = 0; c < channels; c++) {
            int32_t points[16];
            for (int y = 0; y < 3; y++) {
                for (int x = 0; x < 3; x++) {
                    points[4 * y + x] =
                        (int8_t)(weights[(filter * 9 + 3 * y + x) * channels + c] ^ packer->flip) -
                        packer->zero;
                    packer->sums[filter] += points[4 * y + x];
                }
                winograd_points(points + 4 * y, 1);
            }
            for (int x = 0; x < 4; x++) {
                winograd_points(points + x, 4);
            }
            for (int point = 0; point < 16; point++) {
                out[point * plane + c / 2 * 2 * lanes + c % 2] = (int16_t)points[point];
            }
        }
    }
}

static void pack_depthwise(Packer *packer) {
    IntegerConvParams *params = &packer->out->params;
    const int64_t lanes = packer->lanes;
    const int64_t channels = packer->spec.groups;
    const uint8_t *weights = constant_borrow(packer->filter, packer->preparation->scratch);
    int32_t row_words = depthwise_row_words(&params->x);
    params->words = params->y.taps * row_words;
    int64_t phase_size = params->words * lanes * 2;
    packer->out->weights =
        allocate(packer, divide_up(channels, lanes) * 2 * phase_size, sizeof(int16_t));
    for (int32_t tap = 0; tap < params->y.taps * params->x.taps; tap++) {
        int64_t places[2];
        for (int32_t phase = 0; phase < 2; phase++) {
            int32_t column = phase + tap % params->x.taps * params->x.dilation;
            int32_t word = tap / params->x.taps * row_words +
                           (params->x.dilation == 1 ? column / 2 : tap % params->x.taps);
            places[phase] = phase * phase_size + word * lanes * 2 + column % 2;
        }
        int16_t *out = packer->out->weights.data;
        for (int64_t first = 0; first < channels; first += lanes, out += 2 * phase_size) {
            for (int64_t lane = 0; lane < lanes && first + lane < channels; lane++) {
                int16_t weight =
                    (int16_t)((int8_t)(weights[tap * channels + first + lane] ^ packer->flip) -
                              packer->zero);
                out[places[0] + 2 * lane] = out[places[1] + 2 * lane] = weight;
                packer->sums[first + lane] += weight;
            }
        }
    }
}

static int32_t float_bits(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void pack_channels(Packer *packer, const Constant *bias) {
    const ConvSpec *spec = &packer->spec;
    IntegerConvParams *params = &packer->out->params;
    IntegerFinish *finish = &params->finish;
    const void *biases = constant_borrow(bias, packer->preparation->scratch);
    bool is_long = bias->type->dtype == DT_I64;
    int64_t padded = round_up(params->filters, packer->lanes);
    int64_t stride = params->groups * padded;
    finish->channel_stride = (int32_t)stride;
    packer->out->channels = allocate(
        packer, stride * (is_long || spec->is_float ? CHANNEL_ROWS : CHANNEL_LOW), sizeof(int32_t));
    int32_t largest_shift = -1;
    Multiplier by = {0};
    for (int64_t group = 0, filter = 0; group < params->groups; group++) {
        int32_t *words = (int32_t *)packer->out->channels.data + group * padded;
        for (int64_t i = 0; i < params->filters; i++, filter++, words++) {
            if (spec->is_float) {
                words[CHANNEL_MULTIPLIER * stride] = float_bits((float)conv_scale(spec, filter));
                words[CHANNEL_SHIFT * stride] = float_bits(((const float *)biases)[filter]);
                words[CHANNEL_LOW * stride] = (int32_t)packer->sums[filter];
                continue;
            }
            if (filter < constant_count(spec->scales)) {
                by = multiplier_of(conv_scale(spec, filter));
                by.shift = by.value == 0 ? -1 : is_long ? integer_min(by.shift, 14) : by.shift;
                largest_shift = integer_max(largest_shift, by.shift);
            }
            words[CHANNEL_MULTIPLIER * stride] = by.value;
            words[CHANNEL_SHIFT * stride] = by.shift;
            if (is_long) {
                words[CHANNEL_LOW * stride] = (int32_t)((const int64_t *)biases)[filter];
                words[CHANNEL_HIGH * stride] = (int32_t)(((const int64_t *)biases)[filter] >> 32);
            } else {
                words[CHANNEL_START] =
                    (int32_t)(((const int32_t *)biases)[filter] -
                              packer->sums[filter] * (spec->input_zero + finish->zero_offset));
            }
        }
        for (int64_t i = params->filters; i < padded; i++, words++) {
            words[CHANNEL_SHIFT * stride] = spec->is_float ? 0 : -1;
        }
    }
    finish->kind = spec->is_float ? FINISH_FLOAT
                   : is_long      ? FINISH_LONG
                                  : conv_finish_kind(&spec->range, largest_shift);
    params->long_sums = is_long && packer->heaviest > UINT16_MAX;
}

// A window down a single column is a window along a row.
static bool is_one_column(const Op *op, const ConvSpec *spec) {
    return value_size(op_operand(op, 0), 2) == 1 && value_size(op_result(op, 0), 2) == 1 &&
           spec->taps[1] == 1 &&
           (spec->window.padding == PADDING_SAME || spec->window.pads_low[1] == 0);
}

Status prepare_qconv(Preparation *p, const void **prepared) {
    const Op *op = p->op;
    Constant *filter = value_constant(op_operand(op, 1));
    Constant *bias = value_constant(op_operand(op, 2));
    *prepared = NULL;
    if (!filter || !bias) {
        return OK;
    }
    Packer packer = {p, conv_spec(op, &filter->type->shape), NEW(p->arena, PreparedConv),
                     p->machine->lanes};
    const ConvSpec *spec = &packer.spec;
    if (spec->is_depthwise && bias->type->dtype == DT_I64 &&
        spec->taps[0] * spec->taps[1] * 128 > UINT16_MAX) {
        return OK;
    }
    bool is_turned = packer.out->is_turned = is_one_column(op, spec);
    IntegerConvParams *params = &packer.out->params;
    *params = (IntegerConvParams){
        .y = {.taps = (int32_t)spec->taps[is_turned],
              .dilation = (int32_t)spec->window.dilations[is_turned]},
        .x = {.taps = (int32_t)spec->taps[!is_turned],
              .dilation = (int32_t)spec->window.dilations[!is_turned]},
        .input_type = integer_type(value_dtype(op_operand(op, 0))),
        .input_zero = spec->input_zero,
        .groups = spec->is_depthwise ? 1 : (int32_t)spec->groups,
        .channels = (int32_t)spec->channels,
        .filters = (int32_t)(spec->is_depthwise ? spec->groups : spec->filters),
        .finish = {.low = spec->low,
                   .high = spec->high,
                   .range = spec->range,
                   .has_residual = spec->add != NULL},
    };
    packer.filter = filter;
    packer.flip = filter->type->dtype == DT_U8 ? 0x80 : 0;
    packer.zero = spec->filter_zero - packer.flip;
    packer.sums = NEW_ARRAY(p->scratch, int64_t, (size_t)(spec->groups * spec->filters));
    if (spec->is_depthwise) {
        packer.out->kernel = KERNEL_integer_depthwise;
        pack_depthwise(&packer);
    } else if (suits_winograd(&packer)) {
        packer.out->kernel = KERNEL_integer_winograd;
        pack_winograd(&packer);
    } else {
        packer.out->kernel = KERNEL_integer_conv;
        pack_dense(&packer);
    }
    pack_channels(&packer, bias);
    if (spec->table) {
        packer.out->table = prepare_copy(p, constant_data(spec->table), 256, 1);
    }
    if (spec->add) {
        params->finish.residual = binary_recipe(spec->add->dict);
    }
    prepare_consume(p, 1);
    prepare_consume(p, 2);
    *prepared = packer.out;
    return OK;
}
