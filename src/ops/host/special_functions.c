// Elementwise functions that are too rare for a place among the scalar ops.
#include "ops/bind.h"
#include "ops/elementwise/special.h"
#include "ops/host/host.h"

#include <math.h>

// bessel(x) {function}: a kind, an order, and "e" for the exponentially scaled form.
static const char *const bessel_names[] = {"I0",  "I0e", "I1",  "I1e", "J0", "J1", "K0",
                                           "K0e", "K1",  "K1e", "Y0",  "Y1", NULL};

static double bessel(const char *name, double x) {
    int order = name[1] - '0';
    bool scaled = name[2] == 'e';
    switch (name[0]) {
    case 'I':
        return special_scaled_bessel_i(order, x) * (scaled ? 1 : exp(fabs(x)));
    case 'K':
        return special_scaled_bessel_k(order, x) * (scaled ? 1 : exp(-x));
    case 'J':
        return jn(order, x);
    default:
        return x <= 0 ? -INFINITY : yn(order, x);
    }
}

static double real_at(const Evaluation *e, int operand, int64_t i) {
    return element_get(e->operands[operand].dtype, e->operands[operand].data, i);
}

// In float32, the usual arguments go through polynomials: one for each eighth of an octave from
// 2^-12 to 16, which follows the poles at 0, then one for each unit up to 64, which follows waves.
enum {
    TERMS = 7,
    LOWEST_OCTAVE = -12,
    NEAR_PIECES = (4 - LOWEST_OCTAVE) * 8,
    NEAR_END = 16,
    FAR_END = 64
};
enum { PIECES = NEAR_PIECES + FAR_END - NEAR_END, PLACE_BITS = 20, BLANK = PIECES << PLACE_BITS };
typedef float Piece[TERMS];

typedef float Floats __attribute__((vector_size(16)));
typedef int32_t Words __attribute__((vector_size(16)));
enum { GROUP = sizeof(Floats) / sizeof(float) };

static double argument_at(int piece, double place) {
    return piece < NEAR_PIECES ? ldexp(1 + (piece % 8 + place) / 8, piece / 8 + LOWEST_OCTAVE)
                               : piece - NEAR_PIECES + NEAR_END + place;
}

// The inverse: the piece, above PLACE_BITS for the place in it. Other sizes get the blank piece
// after the last.
static inline Words piece_and_place(Floats size) {
    Words is_near = size < NEAR_END, is_tiny = size < 1.0f / (1 << -LOWEST_OCTAVE);
    Words is_covered = (size < FAR_END) & ~is_tiny;
    Words far =
        __builtin_convertvector((Floats)((Words)size & is_covered) * (1 << PLACE_BITS), Words) +
        ((NEAR_PIECES - NEAR_END) << PLACE_BITS);
    Words near = (Words)size - ((127 + LOWEST_OCTAVE) << 23);
    return (((near & is_near) | (far & ~is_near)) & is_covered) | (BLANK & ~is_covered);
}

static void fit_piece(const char *name, int piece, Piece terms) {
    double places[TERMS], differences[TERMS], sums[TERMS] = {0};
    for (int i = 0; i < TERMS; i++) {
        places[i] = (1 - cos(M_PI * i / (TERMS - 1))) / 2;
        differences[i] = bessel(name, argument_at(piece, places[i]));
    }
    for (int order = 1; order < TERMS; order++) {
        for (int i = TERMS - 1; i >= order; i--) {
            differences[i] =
                (differences[i] - differences[i - 1]) / (places[i] - places[i - order]);
        }
    }
    for (int i = TERMS - 1; i >= 0; i--) { // multiplies out Newton's form
        for (int k = TERMS - 1; k >= 0; k--) {
            sums[k] = (k ? sums[k - 1] : differences[i]) - places[i] * sums[k];
        }
    }
    for (int k = 0; k < TERMS; k++) {
        terms[k] = (float)sums[k];
    }
}

static const char *bessel_name(const Op *op) {
    return bessel_names[op_choice(op, "function", bessel_names, 0)];
}

static Status prepare_bessel(Preparation *p, const void **prepared) {
    bool is_float = value_dtype(op_operand(p->op, 0)) == DT_F32;
    Piece *pieces = is_float ? NEW_ARRAY(p->arena, Piece, PIECES + 1) : NULL;
    for (int i = 0; pieces && i < PIECES; i++) {
        fit_piece(bessel_name(p->op), i, pieces[i]);
    }
    *prepared = pieces;
    return OK;
}

static inline Floats bessel_of_sizes(const Piece *pieces, Words codes) {
    Floats t = __builtin_convertvector(codes & ((1 << PLACE_BITS) - 1), Floats) / (1 << PLACE_BITS);
    Words at = codes >> PLACE_BITS;
    const float *a = pieces[at[0]], *b = pieces[at[1]], *c = pieces[at[2]], *d = pieces[at[3]];
    Floats k[TERMS], u = t * t;
#pragma GCC unroll 7
    for (int i = 0; i < TERMS; i++) {
        k[i] = (Floats){a[i], b[i], c[i], d[i]};
    }
    return k[0] + ((t * k[1] + u * (k[2] + t * k[3])) + u * u * (k[4] + t * k[5] + u * k[6]));
}

// Each pass over a run is short enough for several of its groups to be under way at once.
static void bessel_of_floats(Evaluation *e, const char *name, const Piece *pieces) {
    enum { GROUPS = 64, RUN = GROUPS * GROUP };
    // I and J are even or odd, as their order is; K and Y have one value for all that is negative.
    int32_t has_pole = -(name[0] == 'K' || name[0] == 'Y'), sign = name[1] == '1' ? INT32_MIN : 0;
    Words negative = (Words)((float)bessel(name, -1) - (Floats){0});
    Floats x[GROUPS] = {{0}}, y[GROUPS];
    Words codes[GROUPS];
    for (int64_t first = 0, total = operand_count(e, 0); first < total; first += RUN) {
        int64_t count = int_min(total - first, RUN), groups = divide_up(count, GROUP);
        memcpy(x, element_at(&e->operands[0], first), (size_t)count * sizeof(float));
        Words all = {0};
        for (int64_t i = 0; i < groups; i++) {
            codes[i] = piece_and_place((Floats)((Words)x[i] & INT32_MAX));
            all |= codes[i] == BLANK;
        }
        for (int64_t i = 0; i < groups; i++) {
            Words bits = (Words)bessel_of_sizes(pieces, codes[i]) ^ ((Words)x[i] & sign);
            Words is_cut = (x[i] < 0) & has_pole;
            y[i] = (Floats)((bits & ~is_cut) | (negative & is_cut));
        }
        for (int64_t i = 0; (all[0] | all[1] | all[2] | all[3]) && i < count; i++) {
            if (codes[i / GROUP][i % GROUP] == BLANK) {
                y[i / GROUP][i % GROUP] = (float)bessel(name, x[i / GROUP][i % GROUP]);
            }
        }
        memcpy(element_at(&e->results[0], first), y, (size_t)count * sizeof(float));
        host_poll(e);
    }
}

static Status eval_bessel(Evaluation *e) {
    const char *name = bessel_name(e->op);
    if (e->prepared) {
        bessel_of_floats(e, name, e->prepared);
        return OK;
    }
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        element_set(e->results[0].dtype, e->results[0].data, i, bessel(name, real_at(e, 0, i)));
        host_poll_row(e, i, 0);
    }
    return OK;
}

static Status infer_bessel(Inference *in) {
    host_match(in, "x:F[...] -> F[...]");
    return OK;
}

static Status eval_betainc(Evaluation *e) {
    for (int64_t i = 0, count = operand_count(e, 0); i < count; i++) {
        element_set(e->results[0].dtype, e->results[0].data, i,
                    special_betainc(real_at(e, 0, i), real_at(e, 1, i), real_at(e, 2, i),
                                    special_precision(e->results[0].dtype == DT_F64)));
        host_poll_row(e, i, 0);
    }
    return OK;
}

const OpDef bessel_op = {.name = "rn.bessel",
                         .operands = 1,
                         .results = 1,
                         .infer = infer_bessel,
                         .eval = eval_bessel,
                         .prepare = prepare_bessel};
SIGNED_OP(betainc, 0, 3, 1, "a:F[...] b:F[...] x:F[...] -> F[...]");

const OpDef *const special_function_ops[] = {&bessel_op, &betainc_op, NULL};
