// Special functions, by recurrence into the range of an asymptotic series or by iteration.
#include "ops/elementwise/special.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>

// Bounds every iteration, so that no argument can stall a call.
enum { MAX_TERMS = 20000 };
// The asymptotic series reach double precision from here on.
static const double ASYMPTOTIC_FROM = 12;
// B2, B4, ...
static const double BERNOULLI[] = {1.0 / 6,  -1.0 / 30,     1.0 / 42, -1.0 / 30,
                                   5.0 / 66, -691.0 / 2730, 7.0 / 6,  -3617.0 / 510};
enum { BERNOULLI_COUNT = sizeof BERNOULLI / sizeof *BERNOULLI };

double special_lgamma(double x) {
    int sign;
    return lgamma_r(x, &sign);
}

double special_digamma(double x) {
    if (x <= 0) {
        double fraction = x - round(x);
        return fraction == 0 || isinf(x) ? NAN
                                         : special_digamma(1 - x) - M_PI / tan(M_PI * fraction);
    }
    double sum = 0;
    while (x < ASYMPTOTIC_FROM) {
        sum -= 1 / x;
        x += 1;
    }
    double power = 1;
    for (int k = 1; k <= BERNOULLI_COUNT; k++) {
        power /= x * x;
        sum -= BERNOULLI[k - 1] / (2 * k) * power;
    }
    return sum + log(x) - 0.5 / x;
}

static double lower_gamma_series(double a, double x) {
    double term = 1 / a, sum = term;
    for (int n = 1; n < MAX_TERMS && term > sum * DBL_EPSILON; n++) {
        term *= x / (a + n);
        sum += term;
    }
    return sum;
}

// Legendre's continued fraction, by Lentz's method.
static double upper_gamma_fraction(double a, double x) {
    double denominator = x + 1 - a, c = DBL_MAX, d = 1 / denominator, value = d;
    for (int n = 1; n < MAX_TERMS; n++) {
        double numerator = n * (a - n);
        denominator += 2;
        d = 1 / (numerator * d + denominator);
        c = denominator + numerator / c;
        value *= c * d;
        if (fabs(c * d - 1) <= DBL_EPSILON) {
            break;
        }
    }
    return value;
}

static double incomplete_gamma(double a, double x, bool upper) {
    if (!(a > 0 && x >= 0)) {
        return NAN;
    }
    if (isinf(x) || isinf(a)) {
        return isinf(x) ? !upper : upper;
    }
    double scale = exp(a * log(x) - x - special_lgamma(a));
    bool by_fraction = x > a + 1;
    double part = scale * (by_fraction ? upper_gamma_fraction(a, x) : lower_gamma_series(a, x));
    return by_fraction == upper ? part : 1 - part;
}

double special_igamma(double a, double x) {
    return x == 0 ? 0 : incomplete_gamma(a, x, false);
}

double special_igammac(double a, double x) {
    return incomplete_gamma(a, x, true);
}

double special_ndtri(double p) {
    if (p <= 0 || p >= 1) {
        return p == 0 ? -INFINITY : p == 1 ? INFINITY : NAN;
    }
    if (p >= 0.5) {
        return p == 0.5 ? 0 : -special_ndtri(1 - p);
    }
    // The logarithm of the distribution function is concave, so Newton's method converges.
    double x = -sqrt(-2 * log(2 * p));
    for (int i = 0; i < 8; i++) {
        double mass = erfc(-x * M_SQRT1_2) / 2, density = exp(-x * x / 2) / sqrt(2 * M_PI);
        if (!(mass > 0)) {
            break;
        }
        x -= log(mass / p) * mass / density;
    }
    return x;
}

double special_zeta(double s, double q) {
    if (!(s > 1) || isnan(q)) {
        return s == 1 ? INFINITY : NAN;
    }
    if (q <= 0 && q == floor(q)) {
        return fmod(s, 2) == 0 ? INFINITY : NAN;
    }
    if (q <= 0 && s != floor(s)) {
        return NAN;
    }
    // Direct terms, then the Euler-Maclaurin formula for the tail.
    double sum = 0;
    for (int n = 0; n < MAX_TERMS && (n < ASYMPTOTIC_FROM || q < ASYMPTOTIC_FROM); n++) {
        sum += pow(q, -s);
        q += 1;
    }
    double term = pow(q, -s);
    if (term == 0 || q < 0) {
        return sum;
    }
    sum += term * (q / (s - 1) + 0.5);
    term *= s / (2 * q);
    for (int k = 1; k <= BERNOULLI_COUNT; k++) {
        sum += BERNOULLI[k - 1] * term;
        term *= (s + 2 * k - 1) * (s + 2 * k) / ((2 * k + 1) * (2 * k + 2) * q * q);
    }
    return sum;
}
