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
    float factor = p->inverse ? 1 : 2;
    for (ptrdiff_t left = rows; left > 0; left -= VEC_LANES) {
        ptrdiff_t first = rows - left;
        FftVec ends = fft_load(x, first, left);
        fft_store(x, first, left,
                  (FftVec){(ends.re + ends.im) * factor, (ends.re - ends.im) * factor});
        for (ptrdiff_t k = 1, mirror = p->core - 1; k <= mirror; k++, mirror--) {
            FftVec a = fft_load(x, k * rows + first, left),
                   b = fft_load(x, mirror * rows + first, left);
            b.im = -b.im;
            FftVec even = fft_add(a, b),
                   odd = fft_turn(fft_times_minus_i(fft_sub(a, b)),
                                  turns + 2 * (p->inverse ? mirror : k)),
                   other = fft_sub(even, odd);
            fft_store(x, k * rows + first, left, fft_add(even, odd));
            fft_store(x, mirror * rows + first, left, (FftVec){other.re, -other.im});
        }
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

// Some rows of a group: where they lie outside it, `stride` floats apart, and in its planes.
typedef struct FftRows {
    float *data;
    ptrdiff_t stride, count;
    FftPlanes x;
    ptrdiff_t group;
} FftRows;

// Float `at` of each row goes to element i of a plane; zero, if the rows are too short.
VEC_INLINE void fft_take(FftRows r, float *plane, ptrdiff_t i, ptrdiff_t at) {
    FFT_UNROLL
    for (ptrdiff_t row = 0; row < r.count; row++) {
        plane[i * r.group + row] = at < r.stride ? r.data[row * r.stride + at] : 0;
    }
}

VEC_INLINE void fft_put(FftRows r, const float *plane, ptrdiff_t i, ptrdiff_t at, float scale) {
    FFT_UNROLL
    for (ptrdiff_t row = 0; row < r.count; row++) {
        r.data[row * r.stride + at] = plane ? plane[i * r.group + row] * scale : 0;
    }
}

// The first `tiled` numbers go in tiles, for which there must be a multiple of four rows.
VEC_INLINE void fft_read(const FftParams *p, FftRows r, ptrdiff_t tiled) {
    bool halved = p->core < p->length, is_real = p->real && !p->inverse && !halved;
    for (ptrdiff_t row = 0; tiled && row < r.count; row += 4) {
        fft_turn_rows(r.data + row * r.stride, r.stride, (FftPlanes){r.x.re + row, r.x.im + row},
                      r.group, tiled, false, 1);
    }
    for (ptrdiff_t i = tiled; i < p->core; i++) {
        fft_take(r, r.x.re, i, is_real ? i : 2 * i);
        fft_take(r, r.x.im, i, is_real ? r.stride : 2 * i + 1);
    }
    if (p->real && p->inverse) {
        fft_take(r, r.x.im, 0, halved ? 2 * (ptrdiff_t)p->core : r.stride);
        for (ptrdiff_t i = 1; !halved && 2 * i < p->core; i++) {
            for (ptrdiff_t row = 0; row < r.count; row++) {
                r.x.re[(p->core - i) * r.group + row] = r.x.re[i * r.group + row];
                r.x.im[(p->core - i) * r.group + row] = -r.x.im[i * r.group + row];
            }
        }
    }
}

VEC_INLINE void fft_write(const FftParams *p, FftRows r, ptrdiff_t tiled) {
    bool halved = p->core < p->length, is_real = p->real && p->inverse && !halved;
    float scale = p->inverse ? 1.0f / (float)p->length : halved ? 0.5f : 1;
    for (ptrdiff_t row = 0; tiled && row < r.count; row += 4) {
        fft_turn_rows(r.data + row * r.stride, r.stride, (FftPlanes){r.x.re + row, r.x.im + row},
                      r.group, tiled, true, scale);
    }
    ptrdiff_t count = p->real && !p->inverse && !halved ? p->core / 2 + 1 : p->core;
    for (ptrdiff_t i = tiled; i < count; i++) {
        fft_put(r, r.x.re, i, is_real ? i : 2 * i, scale);
        if (!is_real) {
            fft_put(r, r.x.im, i, 2 * i + 1, scale);
        }
    }
    if (p->real && !p->inverse) {
        if (halved) {
            fft_put(r, r.x.im, 0, 2 * count, scale);
            fft_put(r, NULL, 0, 2 * count + 1, 0);
        }
        fft_put(r, NULL, 0, 1, 0);
    }
}

// Reads or writes a whole group. Odd real lengths have no tiles.
static void fft_move(const FftParams *p, FftRows all, bool writes) {
    ptrdiff_t tiled = all.stride / 2 < p->core ? all.stride / 2 : p->core;
    tiled = p->real && p->core == p->length ? 0 : tiled & -2;
    ptrdiff_t fours = all.count & -4;
    for (ptrdiff_t row = fours; row < all.count; row++) {
        FftRows one = {all.data + row * all.stride,
                       all.stride,
                       1,
                       {all.x.re + row, all.x.im + row},
                       all.group};
        writes ? fft_write(p, one, 0) : fft_read(p, one, 0);
    }
    all.count = fours;
    if (fours) {
        writes ? fft_write(p, all, tiled) : fft_read(p, all, tiled);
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
    for (ptrdiff_t task = call->begin; task < (ptrdiff_t)call->end; task++) {
        ptrdiff_t first = task * p->group,
                  rows = p->rows - first < p->group ? p->rows - first : p->group;
        float *scratch = call->scratch, *in = call->buffers[0], *out = call->buffers[1];
        FftPlanes x = {scratch, scratch + plane}, y = {scratch + 2 * plane, scratch + 3 * plane};
        fft_move(p, (FftRows){in + first * in_floats, in_floats, rows, x, rows}, false);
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
        fft_move(p, (FftRows){out + first * out_floats, out_floats, rows, x, rows}, true);
    }
    return KERNEL_OK;
}

VEC_END
