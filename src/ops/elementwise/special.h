// The special functions that the C library lacks, in double precision.
#pragma once

#include <float.h>
#include <stdbool.h>

// The share of a result at which the series below may stop, for float64 or for a narrower type.
static inline double special_precision(bool is_wide) {
    return is_wide ? DBL_EPSILON : 1e-9;
}

// The logarithm of a sum, from those of its terms.
double special_log_add(double x, double y);
double special_digamma(double x);
// The regularised incomplete gamma functions, lower and upper.
double special_igamma(double a, double x, double precision);
double special_igammac(double a, double x, double precision);
// The inverse of the standard normal distribution function.
double special_ndtri(double p);
// Hurwitz's zeta function.
double special_zeta(double s, double q, double precision);
// Unlike lgamma(), this writes no global.
double special_lgamma(double x);
// The modified Bessel functions of order 0 or 1, as I(x) / exp(|x|) and K(x) * exp(x).
double special_scaled_bessel_i(int order, double x);
double special_scaled_bessel_k(int order, double x);
// The regularised incomplete beta function.
double special_betainc(double a, double b, double x, double precision);
