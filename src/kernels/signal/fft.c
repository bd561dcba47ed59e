// Stockham's self-sorting FFT on separate real and imaginary planes. The rows of a group lie side
// by side, so the lanes of a vector hold different rows at first, and later parts of one row too.
#include "kernels/signal/fft.h"

#include "kernels/kernel.h"
#include "kernels/shuffle.h"

VEC_BEGIN

typedef struct FftPlanes {
    float *re, *im;
} FftPlanes;

typedef struct FftVec {
    Vec re, im;
} FftVec;

VEC_INLINE FftVec fft_load(FftPlanes x, ptrdiff_t at, ptrdiff_t left) {
    return (FftVec){vec_load_up_to(x.re + at, left), vec_load_up_to(x.im + at, left)};
}

VEC_INLINE void fft_store(FftPlanes x, ptrdiff_t at, ptrdiff_t left, FftVec v) {
    vec_store_up_to(x.re + at, v.re, left);
    vec_store_up_to(x.im + at, v.im, left);
}

VEC_INLINE FftVec fft_add(FftVec a, FftVec b) {
    return (FftVec){a.re + b.re, a.im + b.im};
}

VEC_INLINE FftVec fft_sub(FftVec a, FftVec b) {
    return (FftVec){a.re - b.re, a.im - b.im};
}

VEC_INLINE FftVec fft_turn(FftVec a, const float *by) {
    Vec re = vec_splat(by[0]), im = vec_splat(by[1]);
    return (FftVec){vec_fnma(a.im, im, a.re * re), vec_fma(a.re, im, a.im * re)};
}

VEC_INLINE FftVec fft_times_minus_i(FftVec a) {
    return (FftVec){a.im, -a.re};
}

// One butterfly of each radix: inputs `apart` from `from`, outputs `run` apart from `to`.
typedef struct FftStage {
    FftPlanes x, y;
    const float *roots;
    ptrdiff_t turn; // floats from one of the radix's own roots to the next
    ptrdiff_t apart, run;
} FftStage;

VEC_INLINE void fft_radix2(const FftStage *s, ptrdiff_t from, ptrdiff_t to, ptrdiff_t root,
                           ptrdiff_t left) {
    FftVec a = fft_load(s->x, from, left), b = fft_load(s->x, from + s->apart, left);
    fft_store(s->y, to, left, fft_add(a, b));
    fft_store(s->y, to + s->run, left, fft_turn(fft_sub(a, b), s->roots + 2 * root));
}

VEC_INLINE void fft_radix4(const FftStage *s, ptrdiff_t from, ptrdiff_t to, ptrdiff_t root,
                           ptrdiff_t left) {
    FftVec a = fft_load(s->x, from, left), b = fft_load(s->x, from + s->apart, left),
           c = fft_load(s->x, from + 2 * s->apart, left),
           d = fft_load(s->x, from + 3 * s->apart, left);
    FftVec even = fft_add(a, c), odd = fft_add(b, d), low = fft_sub(a, c),
           high = fft_times_minus_i(fft_sub(b, d));
    fft_store(s->y, to, left, fft_add(even, odd));
    fft_store(s->y, to + s->run, left, fft_turn(fft_add(low, high), s->roots + 2 * root));
    fft_store(s->y, to + 2 * s->run, left, fft_turn(fft_sub(even, odd), s->roots + 4 * root));
    fft_store(s->y, to + 3 * s->run, left, fft_turn(fft_sub(low, high), s->roots + 6 * root));
}

// Far enough for the radices that have code of their own.
#define FFT_UNROLL VEC_PRAGMA(GCC unroll 2)

// Outputs k and radix - k share their sums, since their roots are conjugate.
VEC_INLINE void fft_radix_odd(const FftStage *s, int radix, ptrdiff_t from, ptrdiff_t to,
                              ptrdiff_t root, ptrdiff_t left) {
    FftVec first = fft_load(s->x, from, left), total = first, sums[FFT_MAX_RADIX / 2],
           differences[FFT_MAX_RADIX / 2];
    FFT_UNROLL
    for (int j = 0; j < radix / 2; j++) {
        FftVec a = fft_load(s->x, from + (j + 1) * s->apart, left),
               b = fft_load(s->x, from + (radix - 1 - j) * s->apart, left);
        sums[j] = fft_add(a, b);
        differences[j] = fft_times_minus_i(fft_sub(b, a));
        total = fft_add(total, sums[j]);
    }
    fft_store(s->y, to, left, total);
    ptrdiff_t step = s->turn;
    FFT_UNROLL
    for (int k = 1; k <= radix / 2; k++) {
        FftVec even = first, odd = {vec_zero(), vec_zero()};
        FFT_UNROLL
        for (int j = 0, angle = k; j < radix / 2; j++, angle += angle + k < radix ? k : k - radix) {
            Vec cosine = vec_splat(s->roots[angle * step]),
                sine = vec_splat(s->roots[angle * step + 1]);
            even = (FftVec){vec_fma(sums[j].re, cosine, even.re),
                            vec_fma(sums[j].im, cosine, even.im)};
            odd = (FftVec){vec_fma(differences[j].re, sine, odd.re),
                           vec_fma(differences[j].im, sine, odd.im)};
        }
        fft_store(s->y, to + k * s->run, left,
                  fft_turn(fft_add(even, odd), s->roots + 2 * root * k));
        fft_store(s->y, to + (radix - k) * s->run, left,
                  fft_turn(fft_sub(even, odd), s->roots + 2 * root * (radix - k)));
    }
}

// `lanes` is VEC_LANES where every run is whole vectors, and else 0.
VEC_INLINE void fft_stage(FftStage s, int radix, ptrdiff_t count, ptrdiff_t done, int lanes) {
    for (ptrdiff_t i = 0; i < count; i++) {
        for (ptrdiff_t q = 0; q < s.run; q += VEC_LANES) {
            ptrdiff_t from = i * s.run + q, to = i * radix * s.run + q;
            ptrdiff_t left = lanes ? lanes : s.run - q;
            if (radix == 4) {
                fft_radix4(&s, from, to, i * done, left);
            } else if (radix == 2) {
                fft_radix2(&s, from, to, i * done, left);
            } else {
                fft_radix_odd(&s, radix, from, to, i * done, left);
            }
        }
    }
}

// Transforms `*x`, which may change places with `*y`.
static void fft_stages(const FftParams *p, const float *roots, ptrdiff_t rows, FftPlanes *x,
                       FftPlanes *y) {
    ptrdiff_t done = 1;
    for (int stage = 0; stage < p->stage_count; done *= p->radices[stage++]) {
        int32_t radix = p->radices[stage], part = p->size / radix, count = part / (int32_t)done;
        const FftStage s = {*x, *y, roots, 2 * (ptrdiff_t)part, part * rows, done * rows};
        switch (s.run % VEC_LANES ? 0 : radix) {
        case 2:
            fft_stage(s, 2, count, done, VEC_LANES);
            break;
        case 3:
            fft_stage(s, 3, count, done, VEC_LANES);
            break;
        case 4:
            fft_stage(s, 4, count, done, VEC_LANES);
            break;
        case 5:
            fft_stage(s, 5, count, done, VEC_LANES);
            break;
        default:
            fft_stage(s, radix, count, done, 0);
        }
        *x = s.y;
        *y = s.x;
    }
}

static void fft_weigh(FftPlanes x, const float *weights, ptrdiff_t count, ptrdiff_t rows) {
    for (ptrdiff_t i = 0; i < count; i++) {
        fft_store(x, i * rows, rows, fft_turn(fft_load(x, i * rows, rows), weights + 2 * i));
    }
}

// Exchanging the planes turns a forward transform into an inverse one.
static void fft_exchange(FftPlanes *x) {
    *x = (FftPlanes){x->im, x->re};
}

static void fft_core(const FftParams *p, const float *table, ptrdiff_t rows, FftPlanes *x,
                     FftPlanes *y) {
    if (p->size == p->core) {
        fft_stages(p, table, rows, x, y);
        return;
    }
    const float *chirps =
        table + 2 * ((ptrdiff_t)p->size + (p->core < p->length ? p->core + 1 : 0));
    size_t padding = (size_t)((p->size - p->core) * rows) * sizeof(float);
    fft_weigh(*x, chirps, p->core, rows);
    memset(x->re + p->core * rows, 0, padding);
    memset(x->im + p->core * rows, 0, padding);
    fft_stages(p, table, rows, x, y);
    fft_weigh(*x, chirps + 2 * p->core, p->size, rows);
    fft_exchange(x);
    fft_stages(p, table, rows, x, y);
    fft_exchange(x);
    fft_weigh(*x, chirps, p->core, rows);
}

// Between the bins of a real signal and those of its even and odd samples as one complex signal.
// Bin 0 carries the last bin, which is real, as its imaginary part. Leaves a factor of 2.
static void fft_untangle(const FftParams *p, const float *turns, ptrdiff_t rows, FftPlanes x) {
    FftVec ends = fft_load(x, 0, rows);
    float factor = p->inverse ? 1 : 2;
    fft_store(x, 0, rows, (FftVec){(ends.re + ends.im) * factor, (ends.re - ends.im) * factor});
    for (ptrdiff_t k = 1, mirror = p->core - 1; k <= mirror; k++, mirror--) {
        FftVec a = fft_load(x, k * rows, rows), b = fft_load(x, mirror * rows, rows);
        b.im = -b.im;
        FftVec even = fft_add(a, b),
               odd = fft_turn(fft_times_minus_i(fft_sub(a, b)),
                              turns + 2 * (p->inverse ? mirror : k)),
               other = fft_sub(even, odd);
        fft_store(x, k * rows, rows, fft_add(even, odd));
        fft_store(x, mirror * rows, rows, (FftVec){other.re, -other.im});
    }
}

// Between the first `count` complex numbers of four rows, `stride` floats apart, and their places
// in the planes. `count` is even.
VEC_INLINE void fft_turn_rows(float *data, ptrdiff_t stride, FftPlanes x, ptrdiff_t rows,
                              ptrdiff_t count, bool writes, float scale) {
    for (ptrdiff_t i = 0; i < count; i += 2) {
        float *places[4] = {x.re + i * rows, x.im + i * rows, x.re + (i + 1) * rows,
                            x.im + (i + 1) * rows};
        ShuffleRow tile[4];
        VEC_UNROLL
        for (int j = 0; j < 4; j++) {
            tile[j] = *(const ShuffleRow *)(writes ? places[j] : data + j * stride + 2 * i);
        }
        shuffle_transpose(tile, 4);
        VEC_UNROLL
        for (int j = 0; j < 4; j++) {
            *(ShuffleRow *)(writes ? data + j * stride + 2 * i : places[j]) = tile[j] * scale;
        }
    }
}

// `re` and `im` are one row's, with elements `rows` apart. Those before `i` are there already.
static void fft_read_row(const FftParams *p, const float *in, float *re, float *im, ptrdiff_t rows,
                         ptrdiff_t i) {
    bool halved = p->core < p->length;
    ptrdiff_t floats = p->real && !p->inverse ? p->width : 2 * (ptrdiff_t)p->width;
    if (p->real && !p->inverse && !halved) {
        for (; i < p->core; i++) {
            re[i * rows] = i < floats ? in[i] : 0;
            im[i * rows] = 0;
        }
        return;
    }
    for (ptrdiff_t whole = floats / 2 < p->core ? floats / 2 : p->core; i < whole; i++) {
        re[i * rows] = in[2 * i];
        im[i * rows] = in[2 * i + 1];
    }
    for (; i < p->core; i++) {
        re[i * rows] = 2 * i < floats ? in[2 * i] : 0;
        im[i * rows] = 0;
    }
    if (p->real && p->inverse) {
        im[0] = halved && p->core < p->width ? in[2 * p->core] : 0;
        for (i = 1; !halved && 2 * i < p->core; i++) {
            re[(p->core - i) * rows] = re[i * rows];
            im[(p->core - i) * rows] = -im[i * rows];
        }
    }
}

VEC_INLINE float fft_scale(const FftParams *p) {
    return p->inverse ? 1.0f / (float)p->length : p->core < p->length ? 0.5f : 1;
}

// Elements before `first` are there already.
static void fft_write_row(const FftParams *p, float *out, const float *re, const float *im,
                          ptrdiff_t rows, ptrdiff_t first) {
    bool halved = p->core < p->length;
    float scale = fft_scale(p);
    if (p->real && p->inverse && !halved) {
        for (ptrdiff_t i = 0; i < p->core; i++) {
            out[i] = re[i * rows] * scale;
        }
        return;
    }
    for (ptrdiff_t i = first, count = p->real && !halved ? p->core / 2 + 1 : p->core; i < count;
         i++) {
        out[2 * i] = re[i * rows] * scale;
        out[2 * i + 1] = im[i * rows] * scale;
    }
    if (p->real && !p->inverse) {
        if (halved) {
            out[2 * p->core] = out[1];
            out[2 * p->core + 1] = 0;
        }
        out[1] = 0;
    }
}

DEFINE_KERNEL(fft) {
    const FftParams *p = call->params;
    const float *table = call->buffers[2], *turns = table + 2 * (ptrdiff_t)p->size;
    ptrdiff_t plane = (ptrdiff_t)p->size * p->group + FFT_PLANE_GAP, length = p->length;
    ptrdiff_t in_floats = (ptrdiff_t)p->width * (p->real && !p->inverse ? 1 : 2),
              out_floats = !p->real     ? 2 * length
                           : p->inverse ? length
                                        : 2 * (length / 2 + 1);
    // How many numbers of each row come and go in tiles; odd real lengths have none.
    ptrdiff_t tiled_out = p->real && p->core == length ? 0 : p->core & -2;
    ptrdiff_t tiled_in = in_floats / 2 < tiled_out ? in_floats / 2 & -2 : tiled_out;
    for (ptrdiff_t task = call->begin; task < (ptrdiff_t)call->end; task++) {
        ptrdiff_t first = task * p->group,
                  rows = p->rows - first < p->group ? p->rows - first : p->group;
        float *scratch = call->scratch;
        FftPlanes x = {scratch, scratch + plane}, y = {scratch + 2 * plane, scratch + 3 * plane};
        for (ptrdiff_t row = 0; row < rows; row++) {
            float *in = (float *)call->buffers[0] + (first + row) * in_floats;
            FftPlanes own = {x.re + row, x.im + row};
            if (row % 4 == 0 && row + 4 <= rows) {
                fft_turn_rows(in, in_floats, own, rows, tiled_in, false, 1);
            }
            fft_read_row(p, in, own.re, own.im, rows, row < (rows & -4) ? tiled_in : 0);
        }
        if (p->inverse) {
            if (p->core < length) {
                fft_untangle(p, turns, rows, x);
            }
            fft_exchange(&x);
            fft_core(p, table, rows, &x, &y);
            fft_exchange(&x);
        } else {
            fft_core(p, table, rows, &x, &y);
            if (p->core < length) {
                fft_untangle(p, turns, rows, x);
            }
        }
        for (ptrdiff_t row = 0; row < rows; row++) {
            float *out = (float *)call->buffers[1] + (first + row) * out_floats;
            FftPlanes own = {x.re + row, x.im + row};
            if (row % 4 == 0 && row + 4 <= rows) {
                fft_turn_rows(out, out_floats, own, rows, tiled_out, true, fft_scale(p));
            }
            fft_write_row(p, out, own.re, own.im, rows, row < (rows & -4) ? tiled_out : 0);
        }
    }
    return KERNEL_OK;
}

VEC_END
