// Raising spectrograms and cepstra, which LiteRT has only as custom ops. kernels/host/audio.c
// defines them.
#include "passes/raise/quantize.h"

#include "base/checked.h"

#include <math.h>

static Value *raise_spectrogram(Builder *b, const Op *op) {
    int64_t window = op_int(op, "window_size", 0), bins = value_size(op->results, 2);
    Value *x = op_operand(op, 0), *stride = build_size(b, op_int(op, "stride", 0));
    Value *reach = build_add(b, build_sub(b, build_dim(b, x, 0), build_size(b, window)), stride);
    Value *count = build_floor_div(b, build_max(b, reach, build_size(b, 0)), stride);
    Value *starts = build_mul(b, build_iota(b, DT_I32, count), build_cast(b, stride, DT_I32));
    Value *places =
        build_add(b, build_expand(b, starts, 1), build_iota(b, DT_I32, build_size(b, window)));
    Value *frames = build_gather(b, build_swap_last_axes(b, x), places, 1, 0);
    float *weights = NEW_ARRAY(b->arena, float, window);
    for (int64_t i = 0; i < window; i++) {
        weights[i] = (float)(0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)window));
    }
    Value *hann = build_tensor(b, DT_F32, SHAPE(window), weights);
    Value *z =
        build_fft(b, FFT_REAL_FORWARD, build_mul(b, frames, hann), build_size(b, 2 * (bins - 1)));
    Value *real = build_unary(b, SCALAR_REAL, z), *imaginary = build_unary(b, SCALAR_IMAG, z);
    Value *power = build_add(b, build_mul(b, real, real), build_mul(b, imaginary, imaginary));
    return op_bool(op, "magnitude_squared", false) ? power : build_unary(b, SCALAR_SQRT, power);
}

static double mel(double hertz) {
    return 1127 * log1p(hertz / 700);
}

// [bins, bands] of triangles, evenly spaced in pitch.
static Value *filterbank(Builder *b, const Op *op, int64_t bins, int64_t bands) {
    double lower = (float)op_float(op, "lower_frequency_limit", 20);
    double upper = (float)op_float(op, "upper_frequency_limit", 4000);
    int64_t rate = build_known_int(b, op_operand(op, 1), "the sample rate");
    double hertz_per_bin = 0.5 * (double)rate / (double)(bins - 1);
    build_require(b,
                  rate > 0 && bins > 1 && lower >= 0 && upper > lower &&
                      upper / hertz_per_bin < (double)bins,
                  "the frequency limits must rise from 0 to at most half the sample rate");
    double spacing = (mel(upper) - mel(lower)) / (double)(bands + 1);
    float *weights = NEW_ARRAY(b->arena, float, bins *bands);
    int64_t last = (int64_t)(upper / hertz_per_bin);
    for (int64_t i = (int64_t)(1.5 + lower / hertz_per_bin); i <= last; i++) {
        double place = (mel((double)i * hertz_per_bin) - mel(lower)) / spacing;
        for (int64_t band = 0; band < bands; band++) {
            weights[i * bands + band] = (float)fmax(0, 1 - fabs(place - (double)(band + 1)));
        }
    }
    return build_tensor(b, DT_F32, SHAPE(bins, bands), weights);
}

static Value *raise_mfcc(Builder *b, const Op *op) {
    const double quietest = 1e-12;
    Value *power = op_operand(op, 0);
    int64_t bins = build_known_int(b, build_dim(b, power, 2), "the number of bins");
    int64_t bands = op_int(op, "filterbank_channel_count", 40), count = value_size(op->results, 2);
    Value *bank = filterbank(b, op, bins, bands);
    Value *energy = build_dot(b, build_unary(b, SCALAR_SQRT, power), bank, NULL, false, false);
    energy = build_max(b, energy, build_scalar_like(b, energy, quietest));
    float *weights = NEW_ARRAY(b->arena, float, bands *count);
    for (int64_t band = 0; band < bands; band++) {
        for (int64_t i = 0; i < count; i++) {
            double angle = M_PI * (double)i * ((double)band + 0.5) / (double)bands;
            weights[band * count + i] = (float)(sqrt(2 / (double)bands) * cos(angle));
        }
    }
    Value *cosines = build_tensor(b, DT_F32, SHAPE(bands, count), weights);
    return build_dot(b, build_unary(b, SCALAR_LOG, energy), cosines, NULL, false, false);
}

// What an op's result comes from.
typedef struct Origin {
    bool has_transform;
    int products; // on any one path. A filterbank is one; more are a network.
} Origin;

void keep_spectra_float(Block *block) {
    Arena *scratch = arena_create(block->last->module->arena);
    Table origins = {scratch};
    FOR_EACH_OP (op, block) {
        Origin *origin = NEW(scratch, Origin);
        for (int i = 0; i < op->operand_count; i++) {
            const Origin *earlier = table_get(&origins, KEY_OF(op_operand(op, i)->op));
            if (earlier) {
                origin->has_transform |= earlier->has_transform;
                origin->products = (int)int_max(origin->products, earlier->products);
            }
        }
        origin->has_transform |= op_is_named(op, "tfl.rfft2d");
        origin->products += weighted_find(op) != NULL;
        table_set(&origins, KEY_OF(op), origin);
        if (op_is_named(op, "tfl.log") && origin->has_transform && origin->products <= 1) {
            op_set_attr(op, LITE_STAYS_FLOAT, attr_unit());
        }
    }
    FOR_EACH_OP_REVERSED (op, block) {
        for (int i = 0; op_attr(op, LITE_STAYS_FLOAT) && i < op->operand_count; i++) {
            Op *source = op_operand(op, i)->op;
            if (source && op_code(source) != OP_CONST) {
                op_set_attr(source, LITE_STAYS_FLOAT, attr_unit());
            }
        }
    }
    arena_free(scratch);
}

const Raising audio_raisings[] = {
    {"rn.audio_spectrogram", raise_spectrogram},
    {"rn.mfcc", raise_mfcc},
    {0},
};
