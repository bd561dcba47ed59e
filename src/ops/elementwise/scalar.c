// The reference meaning of each scalar op. Elements are widened to int64, double or double complex,
// computed there and narrowed again.
#include "ops/elementwise/scalar.h"

#include "ops/elementwise/special.h"

#include <complex.h>
#include <math.h>

enum { CHUNK = 256 };

// Whether a comparison holds, given how its operands relate.
static bool compare(ScalarOp op, bool less, bool equal) {
    return op == SCALAR_EQUAL       ? equal
           : op == SCALAR_NOT_EQUAL ? !equal
           : op == SCALAR_LESS      ? less
                                    : less || equal;
}

// ---- Integers ----

static uint64_t integer_divide(ScalarOp op, uint64_t x, uint64_t y, bool is_signed) {
    bool wants_quotient = op == SCALAR_DIV || op == SCALAR_FLOOR_DIV;
    if (!is_signed) {
        return wants_quotient ? x / y : x % y;
    }
    if ((int64_t)y == -1) {
        return wants_quotient ? -x : 0;
    }
    int64_t quotient = (int64_t)x / (int64_t)y, remainder = (int64_t)x % (int64_t)y;
    bool floors = op == SCALAR_FLOOR_DIV || op == SCALAR_FLOOR_MOD;
    if (floors && remainder != 0 && (remainder < 0) != ((int64_t)y < 0)) {
        quotient--;
        remainder += (int64_t)y;
    }
    return wants_quotient ? quotient : remainder;
}

static uint64_t integer_power(uint64_t base, uint64_t exponent) {
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base) {
        power *= exponent & 1 ? base : 1;
    }
    return power;
}

static uint64_t integer_apply(ScalarOp op, uint64_t x, uint64_t y, DType dtype, unsigned bits) {
    bool is_signed = dtype_is_signed(dtype), negative = is_signed && (int64_t)x < 0;
    bool less = is_signed ? (int64_t)x < (int64_t)y : x < y;
    uint64_t shift = is_signed && (int64_t)y < 0 ? 0 : y < bits ? y : bits - 1;
    switch (op) {
    case SCALAR_ADD:
        return x + y;
    case SCALAR_SUB:
        return x - y;
    case SCALAR_MUL:
        return x * y;
    case SCALAR_DIV:
    case SCALAR_FLOOR_DIV:
    case SCALAR_REM:
    case SCALAR_FLOOR_MOD:
        return integer_divide(op, x, y, is_signed);
    case SCALAR_POW:
        return integer_power(x, y);
    case SCALAR_MIN:
        return less ? x : y;
    case SCALAR_MAX:
        return less ? y : x;
    case SCALAR_AND:
        return x & y;
    case SCALAR_OR:
        return x | y;
    case SCALAR_XOR:
        return x ^ y;
    case SCALAR_NOT:
        return dtype == DT_BOOL ? !x : ~x;
    case SCALAR_SHIFT_LEFT:
        return x << shift;
    case SCALAR_SHIFT_RIGHT:
        return negative ? ~(~x >> shift) : x >> shift;
    case SCALAR_POPCOUNT:
        return __builtin_popcountll(x << (64 - bits));
    case SCALAR_NEG:
        return -x;
    case SCALAR_ABS:
        return negative ? -x : x;
    case SCALAR_SIGN:
        return negative ? UINT64_MAX : x != 0;
    case SCALAR_FLOOR:
    case SCALAR_CEIL:
    case SCALAR_ROUND:
        return x;
    default:
        return compare(op, less, x == y);
    }
}

static Status integer_chunk(const ScalarCall *call) {
    uint64_t x[CHUNK], y[CHUNK];
    ScalarOp op = call->op;
    bool divides = op >= SCALAR_DIV && op <= SCALAR_FLOOR_MOD;
    bool signed_power = op == SCALAR_POW && dtype_is_signed(call->from);
    unsigned bits = 8 * dtype_size(call->from);
    scalar_cast(call->from, call->operands[0], DT_I64, x, call->count);
    scalar_cast(call->from, call->operands[scalar_arity(op) - 1], DT_I64, y, call->count);
    for (size_t i = 0; i < call->count; i++) {
        REQUIRE(!divides || y[i], RN_INVALID_ARGUMENT, "integer division by zero");
        REQUIRE(!signed_power || (int64_t)y[i] >= 0, RN_INVALID_ARGUMENT,
                "an integer cannot be raised to a negative power");
        x[i] = integer_apply(op, x[i], y[i], call->from, bits);
    }
    scalar_cast(DT_I64, x, call->to, call->out, call->count);
    return OK;
}

// ---- Real numbers ----

static double real_sign(double x) {
    return isnan(x) ? x : (x > 0) - (x < 0);
}

static double real_rsqrt(double x) {
    return 1 / sqrt(x);
}

static double real_sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double real_softplus(double x) {
    return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
}

static double real_swish(double x) {
    return x * real_sigmoid(x);
}

static double real_hard_swish(double x) {
    return x * fmin(fmax(x + 3, 0), 6) / 6;
}

static double real_gelu(double x) {
    return x * erfc(-x * M_SQRT1_2) / 2;
}

static double real_gelu_tanh(double x) {
    return x * real_sigmoid(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}

static double (*const REAL_FUNCTIONS[SCALAR_COUNT])(double) = {
    [SCALAR_ABS] = fabs,
    [SCALAR_SIGN] = real_sign,
    [SCALAR_FLOOR] = floor,
    [SCALAR_CEIL] = ceil,
    [SCALAR_ROUND] = rint,
    [SCALAR_SQRT] = sqrt,
    [SCALAR_RSQRT] = real_rsqrt,
    [SCALAR_EXP] = exp,
    [SCALAR_EXPM1] = expm1,
    [SCALAR_LOG] = log,
    [SCALAR_LOG1P] = log1p,
    [SCALAR_SIN] = sin,
    [SCALAR_COS] = cos,
    [SCALAR_TAN] = tan,
    [SCALAR_ASIN] = asin,
    [SCALAR_ACOS] = acos,
    [SCALAR_ATAN] = atan,
    [SCALAR_SINH] = sinh,
    [SCALAR_COSH] = cosh,
    [SCALAR_TANH] = tanh,
    [SCALAR_ASINH] = asinh,
    [SCALAR_ACOSH] = acosh,
    [SCALAR_ATANH] = atanh,
    [SCALAR_ERF] = erf,
    [SCALAR_ERFC] = erfc,
    [SCALAR_NDTRI] = special_ndtri,
    [SCALAR_LGAMMA] = special_lgamma,
    [SCALAR_DIGAMMA] = special_digamma,
    [SCALAR_SIGMOID] = real_sigmoid,
    [SCALAR_SOFTPLUS] = real_softplus,
    [SCALAR_SWISH] = real_swish,
    [SCALAR_HARD_SWISH] = real_hard_swish,
    [SCALAR_GELU] = real_gelu,
    [SCALAR_GELU_TANH] = real_gelu_tanh,
};

double scalar_function(ScalarOp op, double x) {
    return REAL_FUNCTIONS[op](x);
}

static double round_to(DType dtype, double x) {
    double stored = 0;
    scalar_cast(DT_F64, &x, dtype, &stored, 1);
    scalar_cast(dtype, &stored, DT_F64, &x, 1);
    return x;
}

static double real_next_after(double x, double y, DType dtype) {
    if (dtype == DT_F64 || isnan(x) || isnan(y) || x == y) {
        return nextafter(x, y);
    }
    double start = x == 0 ? copysign(0, y) : x;
    int step = 2 * ((x == 0) | ((y > x) == (x > 0))) - 1;
    if (dtype == DT_F32) { // without the library's branch on the direction
        union {
            float real;
            int32_t bits;
        } number = {(float)start};
        number.bits += step;
        return number.real;
    }
    uint16_t bits;
    scalar_cast(DT_F64, &start, dtype, &bits, 1);
    bits += step;
    return element_get(dtype, &bits, 0);
}

static double real_floor_mod(double x, double y) {
    double remainder = fmod(x, y);
    return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
}

static double real_apply(ScalarOp op, double x, double y, DType dtype) {
    switch (op) {
    case SCALAR_ADD:
        return x + y;
    case SCALAR_SUB:
        return x - y;
    case SCALAR_MUL:
        return x * y;
    case SCALAR_DIV:
        return x / y;
    case SCALAR_FLOOR_DIV:
        return floor(round_to(dtype, x / y));
    case SCALAR_REM:
        return fmod(x, y);
    case SCALAR_FLOOR_MOD:
        return real_floor_mod(x, y);
    case SCALAR_POW:
        return pow(x, y);
    case SCALAR_MIN:
        return y < x || isnan(y) ? y : x;
    case SCALAR_MAX:
        return y > x || isnan(y) ? y : x;
    case SCALAR_ATAN2:
        return atan2(x, y);
    case SCALAR_NEXT_AFTER:
        return real_next_after(x, y, dtype);
    case SCALAR_IGAMMA:
        return special_igamma(x, y, special_precision(dtype == DT_F64));
    case SCALAR_IGAMMAC:
        return special_igammac(x, y, special_precision(dtype == DT_F64));
    case SCALAR_ZETA:
        return special_zeta(x, y, special_precision(dtype == DT_F64));
    case SCALAR_NEG:
        return -x;
    default:
        return REAL_FUNCTIONS[op] ? REAL_FUNCTIONS[op](x) : compare(op, x < y, x == y);
    }
}

static void real_chunk(const ScalarCall *call) {
    double x[CHUNK], y[CHUNK];
    scalar_cast(call->from, call->operands[0], DT_F64, x, call->count);
    scalar_cast(call->from, call->operands[scalar_arity(call->op) - 1], DT_F64, y, call->count);
    for (size_t i = 0; i < call->count; i++) {
        x[i] = real_apply(call->op, x[i], y[i], call->from);
    }
    scalar_cast(DT_F64, x, call->to, call->out, call->count);
}

// Folding scales into weights comes here. Returns how many elements it did, four at a time.
static size_t float_arithmetic(const ScalarCall *call) {
    typedef float Four __attribute__((vector_size(16), aligned(4), may_alias));
    const Four *x = call->operands[0], *y = call->operands[1];
    Four *out = call->out;
    ScalarOp op = call->op;
    size_t count = call->count / 4;
    for (size_t i = 0; i < count; i++) {
        out[i] = op == SCALAR_MUL   ? x[i] * y[i]
                 : op == SCALAR_ADD ? x[i] + y[i]
                 : op == SCALAR_SUB ? x[i] - y[i]
                                    : x[i] / y[i];
    }
    return 4 * count;
}

// ---- Complex numbers ----

typedef double complex Complex;

static Complex (*const COMPLEX_FUNCTIONS[SCALAR_COUNT])(Complex) = {
    [SCALAR_SQRT] = csqrt,   [SCALAR_EXP] = cexp,     [SCALAR_LOG] = clog,
    [SCALAR_SIN] = csin,     [SCALAR_COS] = ccos,     [SCALAR_TAN] = ctan,
    [SCALAR_ASIN] = casin,   [SCALAR_ACOS] = cacos,   [SCALAR_ATAN] = catan,
    [SCALAR_SINH] = csinh,   [SCALAR_COSH] = ccosh,   [SCALAR_TANH] = ctanh,
    [SCALAR_ASINH] = casinh, [SCALAR_ACOSH] = cacosh, [SCALAR_ATANH] = catanh,
};

static Complex complex_from(double real, double imaginary) {
    union {
        double parts[2];
        Complex whole;
    } number = {{real, imaginary}};
    return number.whole;
}

static Complex complex_apply(ScalarOp op, Complex x, Complex y) {
    switch (op) {
    case SCALAR_ADD:
        return x + y;
    case SCALAR_SUB:
        return x - y;
    case SCALAR_MUL:
        return x * y;
    case SCALAR_DIV:
        return x / y;
    case SCALAR_POW:
        return y == 0 ? 1 : cpow(x, y);
    case SCALAR_NEG:
        return -x;
    case SCALAR_ABS:
        return cabs(x);
    case SCALAR_SIGN:
        return x == 0 ? 0 : x / cabs(x);
    case SCALAR_RSQRT:
        return 1 / csqrt(x);
    case SCALAR_EXPM1:
        return cabs(x) < 1 ? 2 * cexp(x / 2) * csinh(x / 2) : cexp(x) - 1;
    case SCALAR_LOG1P:
        return cabs(x) < 0.5 ? 2 * catanh(x / (2 + x)) : clog(1 + x);
    case SCALAR_SIGMOID:
        return 1 / (1 + cexp(-x));
    case SCALAR_COMPLEX:
        return complex_from(creal(x), creal(y));
    case SCALAR_REAL:
        return creal(x);
    case SCALAR_IMAG:
        return cimag(x);
    default:
        return COMPLEX_FUNCTIONS[op] ? COMPLEX_FUNCTIONS[op](x) : compare(op, false, x == y);
    }
}

static void complex_chunk(const ScalarCall *call) {
    Complex x[CHUNK], y[CHUNK];
    scalar_cast(call->from, call->operands[0], DT_C128, x, call->count);
    scalar_cast(call->from, call->operands[scalar_arity(call->op) - 1], DT_C128, y, call->count);
    for (size_t i = 0; i < call->count; i++) {
        x[i] = complex_apply(call->op, x[i], y[i]);
    }
    scalar_cast(DT_C128, x, call->to, call->out, call->count);
}

// ---- Other types ----

static void string_chunk(const ScalarCall *call) {
    const String *x = call->operands[0], *y = call->operands[1];
    if (call->op != SCALAR_ADD) {
        uint8_t *out = call->out, when_equal = call->op == SCALAR_EQUAL;
        for (size_t i = 0, count = call->count; i < count; i++) {
            out[i] = string_equal(x[i], y[i]) == when_equal;
        }
        return;
    }
    for (size_t i = 0; i < call->count; i++) {
        if (x[i].size && y[i].size) {
            char *joined = arena_alloc(call->strings, x[i].size + y[i].size + 1, 1);
            memcpy(joined, x[i].data, x[i].size);
            memcpy(joined + x[i].size, y[i].data, y[i].size);
            ((String *)call->out)[i] = (String){joined, x[i].size + y[i].size};
        } else {
            ((String *)call->out)[i] = x[i].size ? x[i] : y[i];
        }
    }
}

static void select_chunk(const ScalarCall *call) {
    const uint8_t *condition = call->operands[0];
    size_t size = dtype_size(call->to);
    for (size_t i = 0; i < call->count; i++) {
        const char *chosen = call->operands[condition[i] ? 1 : 2];
        memmove((char *)call->out + i * size, chosen + i * size, size);
    }
}

static Status apply_chunk(const ScalarCall *call) {
    if (call->op == SCALAR_CAST) {
        scalar_cast(call->from, call->operands[0], call->to, call->out, call->count);
    } else if (call->op == SCALAR_SELECT) {
        select_chunk(call);
    } else if (call->from == DT_STRING) {
        string_chunk(call);
    } else if (dtype_is_complex(call->from) || call->op == SCALAR_COMPLEX) {
        complex_chunk(call);
    } else if (dtype_is_float(call->from)) {
        real_chunk(call);
    } else {
        return integer_chunk(call);
    }
    return OK;
}

Status scalar_apply(const ScalarCall *call) {
    size_t at = call->from == DT_F32 && call->op <= SCALAR_DIV ? float_arithmetic(call) : 0;
    for (; at < call->count; at += CHUNK) {
        ScalarCall chunk = *call;
        for (int i = 0; i < scalar_arity(call->op); i++) {
            size_t size = call->op == SCALAR_SELECT && i == 0 ? 1 : dtype_size(call->from);
            chunk.operands[i] = (const char *)call->operands[i] + at * size;
        }
        chunk.out = (char *)call->out + at * dtype_size(call->to);
        chunk.count = call->count - at < CHUNK ? call->count - at : CHUNK;
        TRY(apply_chunk(&chunk));
    }
    return OK;
}
