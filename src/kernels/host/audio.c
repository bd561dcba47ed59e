// Spectrograms and cepstra. They work in float64, as TensorFlow's do: a logarithm follows, which
// would show the rounding of quiet bins.
#include "kernels/host/params.h"
#include "kernels/kernel.h"
#include "kernels/wide_math.h"

VEC_BEGIN

#include "kernels/host/pair.h"

// e^(-2 pi i k / n)
static Pair audio_root(ptrdiff_t k, ptrdiff_t n) {
    WideTurn turn = wide_turn(-2 * WIDE_PI * (double)k / (double)n);
    return 4 * k % n ? (Pair){turn.cosine, turn.sine}
                     : (Pair){wide_round(turn.cosine), wide_round(turn.sine)};
}

DEFINE_KERNEL(spectrogram) {
    const SpectrogramParams *p = call->params;
    ptrdiff_t half = p->bins - 1;
    Pair *z = call->scratch, *roots = z + p->bins;
    double *hann = (double *)(roots + p->bins);
    for (ptrdiff_t i = 0; 2 * i <= p->window; i++) {
        hann[i] = hann[i ? p->window - i : 0] = 0.5 - 0.5 * audio_root(i, p->window)[0];
    }
    for (ptrdiff_t k = 0; 2 * k <= half; k++) {
        roots[k] = audio_root(k, 2 * half);
        roots[half - k] = -pair_conjugate(roots[k]);
    }
    float *out = call->buffers[1];
    for (ptrdiff_t frame = 0; frame < (ptrdiff_t)p->channels * p->frames; frame++) {
        const float *in = (const float *)call->buffers[0] +
                          frame % p->frames * p->stride * p->channels + frame / p->frames;
        // The even and odd samples of a frame are transformed as one complex signal.
        for (ptrdiff_t i = 0, at = 0; i < 2 * half; i += 2, at = pair_next_reversed(at, half)) {
            z[at] = (Pair){i < p->window ? in[i * p->channels] * hann[i] : 0,
                           i + 1 < p->window ? in[(i + 1) * p->channels] * hann[i + 1] : 0};
        }
        pair_transform(z, half, roots, 2 * half);
        z[half] = z[0];
        for (ptrdiff_t k = 0; k <= half; k++) {
            Pair mirror = pair_conjugate(z[half - k]), turn = {roots[k][1], -roots[k][0]};
            Pair bin = (z[k] + mirror + pair_times(z[k] - mirror, turn)) * 0.5;
            float power = (float)(bin[0] * bin[0] + bin[1] * bin[1]);
            *out++ = p->squared ? power : (float)wide_sqrt(power);
        }
    }
    return KERNEL_OK;
}

static double audio_mel(double hertz) {
    return 1127 * wide_log1p(hertz / 700);
}

// Triangular filters: bin i gives `weights[i]` of itself to band above[i] - 1, the rest to
// above[i].
typedef struct Filterbank {
    ptrdiff_t first, last;
    double *weights;
    int32_t *above;
} Filterbank;

static void filterbank_fill(Filterbank *bank, const MfccParams *p, double hertz_per_bin) {
    double low = audio_mel(p->lower), spacing = (audio_mel(p->upper) - low) / (p->bands + 1);
    bank->first = (ptrdiff_t)(1.5 + p->lower / hertz_per_bin);
    bank->last = (ptrdiff_t)(p->upper / hertz_per_bin);
    int32_t band = 0;
    for (ptrdiff_t i = bank->first; i <= bank->last; i++) {
        double pitch = audio_mel((double)i * hertz_per_bin);
        while (band < p->bands && low + spacing * (band + 1) < pitch) {
            band++;
        }
        bank->above[i] = band;
        bank->weights[i] = (low + spacing * (band + 1) - pitch) / spacing;
    }
}

DEFINE_KERNEL(mfcc) {
    const double quietest = 1e-12;
    const MfccParams *p = call->params;
    ptrdiff_t bands = p->bands, period = 4 * bands;
    double hertz_per_bin = 0.5 * *(const int32_t *)call->buffers[1] / (p->bins - 1);
    if (!(hertz_per_bin > 0 && p->bins > 1 && p->lower >= 0 && p->upper > p->lower &&
          p->upper / hertz_per_bin < p->bins)) {
        return KERNEL_ASSERTION;
    }
    double *cosines = call->scratch, *energy = cosines + period;
    Filterbank bank = {.weights = energy + bands + 2};
    bank.above = (int32_t *)(bank.weights + p->bins);
    filterbank_fill(&bank, p, hertz_per_bin);
    for (ptrdiff_t i = 0; i < period; i++) {
        cosines[i] = wide_sqrt(2.0 / (double)bands) * audio_root(i, period)[0];
    }
    float *out = call->buffers[2];
    for (ptrdiff_t frame = 0; frame < p->frames; frame++) {
        const float *power = (const float *)call->buffers[0] + frame * p->bins;
        memset(energy, 0, (size_t)(bands + 2) * sizeof *energy);
        for (ptrdiff_t i = bank.first; i <= bank.last; i++) {
            double magnitude = wide_sqrt(power[i]), share = magnitude * bank.weights[i];
            energy[bank.above[i]] += share;
            energy[bank.above[i] + 1] += magnitude - share;
        }
        for (ptrdiff_t j = 1; j <= bands; j++) {
            energy[j] = wide_log(energy[j] < quietest ? quietest : energy[j]);
        }
        for (ptrdiff_t i = 0; i < p->count; i++) {
            double sum = 0;
            for (ptrdiff_t j = 1, at = i; j <= bands; j++) {
                sum += cosines[at] * energy[j];
                at += at + 2 * i < period ? 2 * i : 2 * i - period;
            }
            *out++ = (float)sum;
        }
    }
    return KERNEL_OK;
}

VEC_END
