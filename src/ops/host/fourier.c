// Radix-2 transforms, and Bluestein's method for other lengths.
#include "ops/host/fourier.h"

#include <math.h>

Pair fourier_root(int64_t k, int64_t n) {
    static const Pair quarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
    k %= n;
    double angle = -2 * M_PI * (double)k / (double)n;
    return 4 * k % n == 0 ? quarters[4 * k / n] : (Pair){cos(angle), sin(angle)};
}

static void transform(const Fourier *f, Pair *x) {
    for (int64_t i = 0; i < f->size; i++) {
        if (i < f->reversed[i]) {
            Pair other = x[i];
            x[i] = x[f->reversed[i]];
            x[f->reversed[i]] = other;
        }
    }
    pair_transform(x, f->size, f->roots, f->size);
}

Fourier fourier_create(Arena *arena, int64_t length) {
    Fourier f = {length, 1};
    bool direct = (length & (length - 1)) == 0;
    while (f.size < (direct ? length : 2 * length - 1)) {
        f.size *= 2;
    }
    f.roots = NEW_ARRAY(arena, Pair, (size_t)f.size / 2);
    f.reversed = NEW_ARRAY(arena, int32_t, (size_t)f.size);
    for (int64_t i = 0; i < f.size / 2; i++) {
        f.roots[i] = fourier_root(i, f.size);
    }
    for (int64_t i = 1; i < f.size; i++) {
        f.reversed[i] = (int32_t)(f.reversed[i / 2] / 2 + i % 2 * (f.size / 2));
    }
    if (direct) {
        return f;
    }
    f.chirps = NEW_ARRAY(arena, Pair, (size_t)length);
    f.filter = NEW_ARRAY(arena, Pair, (size_t)f.size);
    f.work = NEW_ARRAY(arena, Pair, (size_t)f.size);
    for (int64_t i = 0; i < length; i++) {
        f.chirps[i] = fourier_root(i * i, 2 * length);
        f.filter[i] = f.filter[(f.size - i) % f.size] =
            pair_conjugate(f.chirps[i]) / (double)f.size;
    }
    transform(&f, f.filter);
    return f;
}

void fourier_run(const Fourier *f, Pair *x) {
    if (!f->chirps) {
        transform(f, x);
        return;
    }
    for (int64_t i = 0; i < f->size; i++) {
        f->work[i] = i < f->length ? pair_times(x[i], f->chirps[i]) : (Pair){0};
    }
    transform(f, f->work);
    for (int64_t i = 0; i < f->size; i++) {
        f->work[i] = pair_conjugate(pair_times(f->work[i], f->filter[i]));
    }
    transform(f, f->work);
    for (int64_t i = 0; i < f->length; i++) {
        x[i] = pair_times(pair_conjugate(f->work[i]), f->chirps[i]);
    }
}
