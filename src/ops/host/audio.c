// WAV files, spectrograms and cepstra. The last two work in float64, as TensorFlow's do: a
// logarithm follows, which would show the rounding of quiet bins.
#include "ops/host/fourier.h"
#include "ops/host/host.h"

#include <math.h>

static uint32_t little_endian(const char *at, int bytes) {
    uint32_t value = 0;
    for (int i = 0; i < bytes; i++) {
        value |= (uint32_t)(uint8_t)at[i] << (8 * i);
    }
    return value;
}

typedef struct Wave {
    int64_t channels, rate;
    String samples;
} Wave;

static Wave read_wave(String file) {
    enum { PCM = 1 };
    host_check(file.size >= 12 && memcmp(file.data, "RIFF", 4) == 0 &&
                   memcmp(file.data + 8, "WAVE", 4) == 0,
               "this is not a WAV file");
    Wave wave = {0};
    for (size_t at = 12, size; at + 8 <= file.size && !wave.samples.data;
         at += 8 + size + size % 2) {
        const char *chunk = file.data + at + 8;
        size = little_endian(chunk - 4, 4);
        host_check(size <= file.size - at - 8, "the WAV file is cut short");
        if (memcmp(chunk - 8, "fmt ", 4) == 0) {
            host_check(size >= 16 && little_endian(chunk, 2) == PCM &&
                           little_endian(chunk + 14, 2) == 16,
                       "the WAV file must hold 16-bit PCM");
            wave.channels = little_endian(chunk + 2, 2);
            wave.rate = little_endian(chunk + 4, 4);
            host_check(little_endian(chunk + 12, 2) == 2 * wave.channels,
                       "the WAV file's frame size is wrong");
        } else if (memcmp(chunk - 8, "data", 4) == 0) {
            wave.samples = (String){chunk, size};
        }
    }
    host_check(wave.channels > 0 && wave.samples.data,
               "the WAV file lacks its format or its samples");
    return wave;
}

static Size desired(const Op *op, const char *name, Size otherwise) {
    int64_t size = op_int(op, name, -1);
    host_check(size >= -1, "%s must be at least -1", name);
    return size < 0 ? otherwise : size;
}

static Status infer_decode_wav(Inference *in) {
    host_match(in, "contents:string[] -> f32[] i32[]");
    in->results[0].shape = SHAPE(desired(in->op, "desired_samples", SIZE_UNKNOWN),
                                 desired(in->op, "desired_channels", SIZE_UNKNOWN));
    return OK;
}

static Status eval_decode_wav(Evaluation *e) {
    Wave wave = read_wave(*operand_strings(e, 0));
    int64_t present = (int64_t)wave.samples.size / (2 * wave.channels),
            samples = desired(e->op, "desired_samples", present),
            channels = desired(e->op, "desired_channels", wave.channels);
    float *out = result_zeros(e, 0, SHAPE(samples, channels));
    for (int64_t i = 0; i < int_min(samples, present); i++) {
        for (int64_t c = 0; c < channels; c++) {
            *out++ =
                (float)(int16_t)little_endian(
                    wave.samples.data + 2 * (i * wave.channels + int_min(c, wave.channels - 1)),
                    2) /
                32768;
        }
    }
    result_ints(e, 1, SCALAR_SHAPE, &wave.rate);
    return OK;
}

static char *put_little_endian(char *at, int64_t value, int bytes) {
    for (int i = 0; i < bytes; i++) {
        *at++ = (char)(value >> (8 * i));
    }
    return at;
}

static Status eval_encode_wav(Evaluation *e) {
    int64_t count = operand_count(e, 0), channels = operand_dim(e, 0, 1), rate = operand_int(e, 1);
    host_check(rate > 0 && channels > 0 && channels <= UINT16_MAX,
               "the sample rate or the number of channels is out of range");
    const struct {
        const char *tag;
        int64_t value;
        int bytes;
    } header[] = {{"RIFF", 36 + 2 * count, 4}, {"WAVEfmt ", 16, 4}, {"", 1, 2},
                  {"", channels, 2},           {"", rate, 4},       {"", rate * channels * 2, 4},
                  {"", channels * 2, 2},       {"", 16, 2},         {"data", 2 * count, 4}};
    char *at = host_new_string(e, 44 + 2 * (size_t)count, e->results[0].data);
    for (size_t i = 0; i < COUNT_OF(header); i++) {
        at = put_little_endian(stpcpy(at, header[i].tag), header[i].value, header[i].bytes);
    }
    for (int64_t i = 0; i < count; i++) {
        at = put_little_endian(
            at,
            (int64_t)fminf(fmaxf(roundf(operand_floats(e, 0)[i] * 32768), INT16_MIN), INT16_MAX),
            2);
    }
    return OK;
}

static Status infer_audio_spectrogram(Inference *in) {
    enum { MAX_WINDOW = 1 << 24 };
    host_match(in, "input:f32[?,c] -> f32[c,?,?]");
    int64_t window = op_int(in->op, "window_size", 0), stride = op_int(in->op, "stride", 0),
            length = 2;
    host_check(window > 1 && window <= MAX_WINDOW && stride > 0 && stride <= INT32_MAX,
               "window_size must be from 2 to %d, and stride positive", MAX_WINDOW);
    while (length < window) {
        length *= 2;
    }
    Size samples = host_shape(in, 0)->dims[0];
    in->results[0].shape.dims[1] = !size_is_known(samples) ? SIZE_UNKNOWN
                                   : samples < window      ? 0
                                                           : (samples - window) / stride + 1;
    in->results[0].shape.dims[2] = length / 2 + 1;
    return OK;
}

static Status eval_audio_spectrogram(Evaluation *e) {
    if (tensor_count(&e->results[0]) == 0) {
        return OK;
    }
    const Size *dims = e->results[0].shape.dims;
    int64_t channels = dims[0], half = dims[2] - 1, window = op_int(e->op, "window_size", 0),
            stride = op_int(e->op, "stride", 0);
    bool squared = op_bool(e->op, "magnitude_squared", false);
    // The even and odd samples of a frame are transformed as one complex signal.
    Fourier fourier = fourier_create(e->scratch, half);
    Pair *z = host_scratch(e, half + 1, sizeof *z),
         *turns = host_scratch(e, half + 1, sizeof *turns);
    double *hann = host_scratch(e, window, sizeof *hann),
           *samples = NEW_ARRAY(e->scratch, double, 2 * (size_t)half);
    for (int64_t i = 0; i < window; i++) {
        hann[i] = 0.5 - 0.5 * cos(2 * M_PI * (double)i / (double)window);
    }
    for (int64_t k = 0; k <= half; k++) {
        turns[k] = pair_times(fourier_root(k, 2 * half), (Pair){0, -1});
    }
    float *out = e->results[0].data;
    for (int64_t frame = 0; frame < channels * dims[1]; frame++) {
        const float *in =
            operand_floats(e, 0) + frame % dims[1] * stride * channels + frame / dims[1];
        for (int64_t i = 0; i < window; i++) {
            samples[i] = in[i * channels] * hann[i];
        }
        memcpy(z, samples, (size_t)half * sizeof *z);
        fourier_run(&fourier, z);
        z[half] = z[0];
        for (int64_t k = 0; k <= half; k++) {
            Pair mirror = pair_conjugate(z[half - k]),
                 bin = (z[k] + mirror + pair_times(z[k] - mirror, turns[k])) * 0.5;
            float power = (float)(bin[0] * bin[0] + bin[1] * bin[1]);
            *out++ = squared ? power : sqrtf(power);
        }
    }
    return OK;
}

static Status infer_mfcc(Inference *in) {
    enum { MAX_BANDS = 1 << 14 };
    host_match(in, "spectrogram:f32[c,n,?] sample_rate:i32[] -> f32[c,n,?]");
    int64_t bands = op_int(in->op, "filterbank_channel_count", 40),
            count = op_int(in->op, "dct_coefficient_count", 13);
    host_check(
        count > 0 && count <= bands && bands <= MAX_BANDS,
        "dct_coefficient_count must be from 1 to filterbank_channel_count, and that at most %d",
        MAX_BANDS);
    in->results[0].shape.dims[2] = count;
    return OK;
}

static double mel(double hertz) {
    return 1127 * log1p(hertz / 700);
}

// Triangular filters: bin i gives `weights[i]` of itself to band above[i] - 1, the rest to
// above[i].
typedef struct Filterbank {
    int64_t first, last, *above;
    double *weights;
} Filterbank;

static Filterbank filterbank_create(Evaluation *e, int64_t bins, int64_t bands) {
    double lower = (float)op_float(e->op, "lower_frequency_limit", 20),
           upper = (float)op_float(e->op, "upper_frequency_limit", 4000),
           rate = (double)operand_int(e, 1);
    host_check(rate > 0 && bins > 1 && lower >= 0 && upper > lower,
               "the sample rate, the frequency limits or the number of bins is out of range");
    double hertz_per_bin = 0.5 * rate / (double)(bins - 1), low = mel(lower),
           spacing = (mel(upper) - low) / (double)(bands + 1);
    host_check(upper / hertz_per_bin < (double)bins,
               "upper_frequency_limit is above half the sample rate");
    Filterbank bank = {(int64_t)(1.5 + lower / hertz_per_bin), (int64_t)(upper / hertz_per_bin),
                       host_scratch(e, bins, sizeof(int64_t)),
                       host_scratch(e, bins, sizeof(double))};
    for (int64_t i = bank.first, band = 0; i <= bank.last; i++) {
        double pitch = mel((double)i * hertz_per_bin);
        while (band < bands && low + spacing * (double)(band + 1) < pitch) {
            band++;
        }
        bank.above[i] = band;
        bank.weights[i] = (low + spacing * (double)(band + 1) - pitch) / spacing;
    }
    return bank;
}

static Status eval_mfcc(Evaluation *e) {
    const double quietest = 1e-12;
    int64_t bins = operand_dim(e, 0, 2), bands = op_int(e->op, "filterbank_channel_count", 40),
            count = e->results[0].shape.dims[2];
    Filterbank bank = filterbank_create(e, bins, bands);
    double *cosines = host_scratch(e, count * bands, sizeof *cosines),
           *energy = host_scratch(e, bands + 2, sizeof *energy);
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j < bands; j++) {
            cosines[i * bands + j] = sqrt(2.0 / (double)bands) *
                                     cos((double)i * M_PI / (double)bands * ((double)j + 0.5));
        }
    }
    float *out = e->results[0].data;
    for (int64_t frame = 0, frames = operand_count(e, 0) / bins; frame < frames; frame++) {
        const float *power = operand_floats(e, 0) + frame * bins;
        memset(energy, 0, (size_t)(bands + 2) * sizeof *energy);
        for (int64_t i = bank.first; i <= bank.last; i++) {
            double magnitude = sqrt((double)power[i]), share = magnitude * bank.weights[i];
            energy[bank.above[i]] += share;
            energy[bank.above[i] + 1] += magnitude - share;
        }
        for (int64_t j = 1; j <= bands; j++) {
            energy[j] = log(energy[j] < quietest ? quietest : energy[j]);
        }
        for (int64_t i = 0; i < count; i++) {
            double sum = 0;
            for (int64_t j = 0; j < bands; j++) {
                sum += cosines[i * bands + j] * energy[j + 1];
            }
            *out++ = (float)sum;
        }
    }
    return OK;
}

HOST_OP(decode_wav, OP_DYNAMIC, 1, 2);
SIGNED_OP(encode_wav, 0, 2, 1, "audio:f32[?,?] sample_rate:i32[] -> string[]");
HOST_OP(audio_spectrogram, 0, 1, 1);
HOST_OP(mfcc, 0, 2, 1);

const OpDef *const audio_ops[] = {&decode_wav_op, &encode_wav_op, &audio_spectrogram_op, &mfcc_op,
                                  NULL};
