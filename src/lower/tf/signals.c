// Fourier transforms and audio.
#include "lower/tf/host.h"

// A row's variant: the kind, and above it the number of axes.
#define OVER(kind, axes) ((kind) | (axes) << 2)

static Value *along(Builder *b, FftKind kind, Value *x, int axis, Value *length) {
    int last = value_rank(x) - 1;
    return build_move_axis(b, build_fft(b, kind, build_move_axis(b, x, axis, last), length), last,
                           axis);
}

static Value *lower_fft(Builder *b, const Op *op) {
    FftKind kind = (FftKind)(lowering_variant(op) & 3);
    int count = lowering_variant(op) >> 2;
    Value *x = tf_operand_of_min_rank(b, op, 0, count);
    int last = value_rank(x) - 1, first = last + 1 - count;
    bool real = kind >= FFT_REAL_FORWARD, inverse = kind == FFT_INVERSE || kind == FFT_REAL_INVERSE;
    Dims lengths = real ? build_unpack_dims(b, tf_operand_of_rank(b, op, 1, 1))
                        : dims_range(build_dims(b, x), first, last + 1);
    build_require(b, lengths.rank == count, "fft_length must have %d elements", count);
    for (int i = 0; real && i < count; i++) {
        Value *size = build_dim(b, x, first + i),
              *needed = inverse && i + 1 == count
                            ? tf_plus(b, build_floor_div(b, lengths.at[i], build_size(b, 2)), 1)
                            : lengths.at[i];
        tf_check(b, build_or(b, tf_is(b, size, 0), build_less_equal(b, needed, size)),
                 "the input is shorter than fft_length needs");
    }
    if (!inverse) {
        x = build_fft(b, kind, x, lengths.at[count - 1]);
    }
    for (int i = 0; i + 1 < count; i++) {
        x = along(b, inverse ? FFT_INVERSE : FFT_FORWARD, x, first + i, lengths.at[i]);
    }
    return inverse ? build_fft(b, kind, x, lengths.at[count - 1]) : x;
}

const Lowering signal_lowerings[] = {
    {"tf.AudioSpectrogram", .host = &audio_spectrogram_op},
    {"tf.DecodeWav", .host = &decode_wav_op},
    {"tf.EncodeWav", .host = &encode_wav_op},
    {"tf.FFT", lower_fft, .variant = OVER(FFT_FORWARD, 1)},
    {"tf.FFT2D", lower_fft, .variant = OVER(FFT_FORWARD, 2)},
    {"tf.FFT3D", lower_fft, .variant = OVER(FFT_FORWARD, 3)},
    {"tf.IFFT", lower_fft, .variant = OVER(FFT_INVERSE, 1)},
    {"tf.IFFT2D", lower_fft, .variant = OVER(FFT_INVERSE, 2)},
    {"tf.IFFT3D", lower_fft, .variant = OVER(FFT_INVERSE, 3)},
    {"tf.IRFFT", lower_fft, .variant = OVER(FFT_REAL_INVERSE, 1)},
    {"tf.IRFFT2D", lower_fft, .variant = OVER(FFT_REAL_INVERSE, 2)},
    {"tf.IRFFT3D", lower_fft, .variant = OVER(FFT_REAL_INVERSE, 3)},
    {"tf.Mfcc", .host = &mfcc_op},
    {"tf.RFFT", lower_fft, .variant = OVER(FFT_REAL_FORWARD, 1)},
    {"tf.RFFT2D", lower_fft, .variant = OVER(FFT_REAL_FORWARD, 2)},
    {"tf.RFFT3D", lower_fft, .variant = OVER(FFT_REAL_FORWARD, 3)},
    {0},
};
