// The FFT kernel against the float64 reference.
#include "support/kernel_use.h"
#include "support/trial.h"

#include <math.h>

// Powers of two, every small radix, and primes that take Bluestein's method, halved and not.
static const int64_t lengths[] = {1, 2, 3, 4, 6, 8, 15, 31, 37, 74, 77, 128, 202, 400, 512};

static void transform(Trial *trial) {
    FftKind kind = (FftKind)(trial->seed % 4);
    int64_t length = lengths[trial->seed / 4 % COUNT_OF(lengths)];
    int64_t rows = seeded_int(trial->random, 1, length < 30 ? 140 : 19),
            width = seeded_int(trial->random, 1, length + 2);
    Value *x = trial_input(trial, DT_F32, SHAPE(rows, width));
    if (kind != FFT_REAL_FORWARD) {
        x = build_binary(trial->b, SCALAR_COMPLEX, x,
                         trial_input(trial, DT_F32, SHAPE(rows, width)));
    }
    Value *y = build_fft(trial->b, kind, x, build_size(trial->b, length));
    trial->allows_eval = true; // for the complex maps
    trial->floor = sqrt((double)length);
    trial_check(trial, kind == FFT_REAL_INVERSE ? VALUES(y)
                                                : VALUES(build_unary(trial->b, SCALAR_REAL, y),
                                                         build_unary(trial->b, SCALAR_IMAG, y)));
}

static void test_every_kind_and_length(void **state) {
    (void)state;
    trial_repeat(8 * COUNT_OF(lengths), transform);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_every_kind_and_length)};
    return cmocka_run_group_tests(tests, NULL, NULL) || kernels_were_missed("kernels/signal/");
}
