// WAV files, spectrograms and cepstra.
#include "base/bytes.h"
#include "ops/host/host_kernels.h"

#include <math.h>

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
            host_check((int64_t)little_endian(chunk + 12, 2) == 2 * wave.channels,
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
    const float *samples = operand_floats(e, 0);
    for (int64_t i = 0; i < count; i++) {
        double level = samples[i] * 32768.0;
        level = level > INT16_MIN ? level : INT16_MIN;
        level = level < INT16_MAX ? level : INT16_MAX;
        at = put_little_endian(at, (int64_t)(level + copysign(0.5, level)), 2);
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

static StepSpec spectrogram_step(const Op *op, const Shape *out, SpectrogramParams *p) {
    *p = (SpectrogramParams){(int32_t)out->dims[0],
                             (int32_t)out->dims[1],
                             (int32_t)out->dims[2],
                             (int32_t)op_int(op, "window_size", 0),
                             (int32_t)op_int(op, "stride", 0),
                             op_bool(op, "magnitude_squared", false)};
    return (StepSpec){KERNEL_spectrogram, STEP_PARAMS(*p),
                      .scratch_bytes = spectrogram_scratch_bytes(p)};
}

static Status eval_audio_spectrogram(Evaluation *e) {
    SpectrogramParams params;
    if (tensor_count(&e->results[0]) > 0) {
        host_run(e, spectrogram_step(e->op, &e->results[0].shape, &params),
                 (void *[]){e->operands[0].data, e->results[0].data});
    }
    return OK;
}

static bool bind_audio_spectrogram(Binder *binder) {
    SpectrogramParams params;
    return host_bind(binder, spectrogram_step(binder->op, &binder->types->results->shape, &params));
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

static StepSpec mfcc_step(const Op *op, const Shape *spectrogram, MfccParams *p) {
    *p = (MfccParams){(int32_t)shape_product(spectrogram, 0, 2),
                      (int32_t)spectrogram->dims[2],
                      (int32_t)op_int(op, "filterbank_channel_count", 40),
                      (int32_t)op_int(op, "dct_coefficient_count", 13),
                      (float)op_float(op, "lower_frequency_limit", 20),
                      (float)op_float(op, "upper_frequency_limit", 4000)};
    return (StepSpec){KERNEL_mfcc, STEP_PARAMS(*p), .scratch_bytes = mfcc_scratch_bytes(p)};
}

static Status eval_mfcc(Evaluation *e) {
    enum { SUMS_PER_POLL = 1 << 26 };
    MfccParams params;
    StepSpec step = mfcc_step(e->op, &e->operands[0].shape, &params);
    int64_t frames = params.frames, done = 0;
    int64_t most = 1 + SUMS_PER_POLL / (params.bins + (int64_t)params.bands * params.count);
    do {
        params.frames = (int32_t)int_min(frames - done, most);
        void *buffers[] = {element_at(&e->operands[0], done * params.bins), e->operands[1].data,
                           element_at(&e->results[0], done * params.count)};
        host_poll(e);
        host_check(!host_run(e, step, buffers),
                   "the frequency limits must rise from 0 to at most half the sample rate, "
                   "over at least 2 bins");
        done += most;
    } while (done < frames);
    return OK;
}

static bool bind_mfcc(Binder *binder) {
    MfccParams params;
    return host_bind(binder, mfcc_step(binder->op, host_shape(binder->types, 0), &params));
}

HOST_OP(decode_wav, OP_DYNAMIC, 1, 2);
SIGNED_OP(encode_wav, 0, 2, 1, "audio:f32[?,?] sample_rate:i32[] -> string[]");
KERNEL_OP(audio_spectrogram, 1, 1);
KERNEL_OP(mfcc, 2, 1);

const OpDef *const audio_ops[] = {&decode_wav_op, &encode_wav_op, &audio_spectrogram_op, &mfcc_op,
                                  NULL};
