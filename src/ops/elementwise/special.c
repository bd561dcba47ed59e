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

double special_log_add(double x, double y) {
    return x == y ? x + M_LN2 : fmax(x, y) + log1p(exp(-fabs(x - y)));
}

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

static double lower_gamma_series(double a, double x, double precision) {
    double term = 1 / a, sum = term;
    for (int n = 1; n < MAX_TERMS && term > sum * precision; n++) {
        term *= x / (a + n);
        sum += term;
    }
    return sum;
}

// Legendre's continued fraction, by Lentz's method.
static double upper_gamma_fraction(double a, double x, double precision) {
    double denominator = x + 1 - a, c = DBL_MAX, d = 1 / denominator, value = d;
    for (int n = 1; n < MAX_TERMS; n++) {
        double numerator = n * (a - n);
        denominator += 2;
        d = 1 / (numerator * d + denominator);
        c = denominator + numerator / c;
        value *= c * d;
        if (fabs(c * d - 1) <= precision) {
            break;
        }
    }
    return value;
}

static double incomplete_gamma(double a, double x, bool upper, double precision) {
    if (!(a > 0 && x >= 0)) {
        return NAN;
    }
    if (isinf(x) || isinf(a)) {
        return isinf(x) ? !upper : upper;
    }
    double scale = exp(a * log(x) - x - special_lgamma(a));
    bool by_fraction = x > a + 1;
    double part = scale * (by_fraction ? upper_gamma_fraction(a, x, precision)
                                       : lower_gamma_series(a, x, precision));
    return by_fraction == upper ? part : 1 - part;
}

double special_igamma(double a, double x, double precision) {
    return x == 0 ? 0 : incomplete_gamma(a, x, false, precision);
}

double special_igammac(double a, double x, double precision) {
    return incomplete_gamma(a, x, true, precision);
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

double special_zeta(double s, double q, double precision) {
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
    double far = precision > DBL_EPSILON ? ASYMPTOTIC_FROM / 3 : ASYMPTOTIC_FROM;
    for (int n = 0; n < MAX_TERMS && (n < far || q < far); n++) {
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

double special_scaled_bessel_i(int order, double x) {
    if (x < 0) {
        return (order ? -1 : 1) * special_scaled_bessel_i(order, -x);
    }
    // The power series, or the asymptotic one once its least term is lost in rounding.
    bool is_far = x > 20;
    double term = is_far ? 1 / sqrt(2 * M_PI * x) : exp(-x) * (order ? x / 2 : 1), sum = term;
    for (int k = 1; fabs(term) > sum * DBL_EPSILON; k++) {
        term *= is_far ? ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x)
                       : x * x / (4 * k * (k + order));
        sum += term;
    }
    return sum;
}

// The integral of exp(x - x cosh t) cosh(order t) from 0 on. The trapezoid rule converges
// geometrically on it.
double special_scaled_bessel_k(int order, double x) {
    if (!(x > 0) || isinf(x)) {
        return x <= 0 ? INFINITY : x > 0 ? 0 : NAN;
    }
    if (x > 20) { // the asymptotic series
        double term = sqrt(M_PI / 2 / x), sum = term;
        for (int k = 1; fabs(term) > sum * DBL_EPSILON; k++) {
            term *= (4 * order - (2 * k - 1) * (2 * k - 1)) / (8 * k * x);
            sum += term;
        }
        return sum;
    }
    double step = fmin(0.2, 0.5 / sqrt(x)), term = 1, sum = 0.5;
    for (int n = 1; n < MAX_TERMS && term > sum * DBL_EPSILON; n++) {
        double t = n * step, half = sinh(t / 2), decay = -2 * (x * half * half);
        term = (exp(decay + order * t) + exp(decay - order * t)) / 2;
        sum += term;
    }
    return sum * step;
}

// 1 + d1 / (1 + d2 / ...), by the recurrence of its numerators and denominators.
static double beta_fraction(double a, double b, double x, double precision) {
    double top = 1, bottom = 1, last_top = 1, last_bottom = 0;
    for (int m = 0; m < MAX_TERMS / 2; m++) {
        double n = a + 2 * m, odd = -(a + m) * (a + b + m) * x / (n * (n + 1));
        double even = (m + 1) * (b - (m + 1)) * x / ((n + 1) * (n + 2));
        last_top = top + odd * last_top;
        last_bottom = bottom + odd * last_bottom;
        top = last_top + even * top;
        bottom = last_bottom + even * bottom;
        if (!(fabs(top * last_bottom - last_top * bottom) > precision * fabs(top * last_bottom))) {
            break;
        }
        if (!(fabs(bottom) > 0x1p-200 && fabs(bottom) < 0x1p200)) { // keeps all four in range
            top /= bottom;
            last_top /= bottom;
            last_bottom /= bottom;
            bottom = 1;
        }
    }
    return top / bottom;
}

double special_betainc(double a, double b, double x, double precision) {
    if (!(a > 0 && b > 0 && x >= 0 && x <= 1)) {
        return NAN;
    }
    if (x == 0 || x == 1) {
        return x;
    }
    double scale = exp(a * log(x) + b * log1p(-x) + special_lgamma(a + b) - special_lgamma(a) -
                       special_lgamma(b));
    return x < (a + 1) / (a + b + 2) ? scale / (a * beta_fraction(a, b, x, precision))
                                     : 1 - scale / (b * beta_fraction(b, a, 1 - x, precision));
}
