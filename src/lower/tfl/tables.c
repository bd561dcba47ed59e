// What LiteRT's reference kernels make of each stored value, for the ops that become tables.
#include "lower/tfl/common.h"
#include "ops/quantized/fixed_math.h"

#include <math.h>

typedef struct Unary {
    Affine from, to;
    Bounds bounds;
    float (*function)(float);
    Multiplier first, second;
    bool is_tanh;
    int16_t samples[513];
} Unary;

static int32_t bounded(const Unary *u, int64_t steps) {
    return fixed_clamp(steps + u->to.zero, u->bounds.min, u->bounds.max);
}

// ---- Functions that are computed in floats ----

static float elu(float x) {
    return x < 0 ? expm1f(x) : x;
}

static float gelu(float x) {
    return 0.5F * x * erfcf(x * (float)-M_SQRT1_2);
}

static float gelu_tanh(float x) {
    return 0.5F * x * (1 + tanhf((float)(M_2_SQRTPI * M_SQRT1_2) * (x + 0.044715F * x * x * x)));
}

static float logistic(float x) {
    return 1 / (1 + expf(-x));
}

static float logarithm(float x) {
    return x > 0 ? logf(x) : -INFINITY;
}

static float inverse_root(float x) {
    return x > 0 ? 1 / sqrtf(x) : INFINITY;
}

static int32_t computed_entry(const void *context, int32_t stored) {
    const Unary *u = context;
    float steps =
        roundf(u->function(u->from.scale * (float)(stored - u->from.zero)) * (1 / u->to.scale));
    return bounded(u, (int64_t)fminf(fmaxf(steps, -1e6F), 1e6F));
}

static int32_t interpolated_entry(const void *context, int32_t stored) {
    return fixed_interpolate(((const Unary *)context)->samples, stored);
}

// ---- Functions with a fixed-point recipe ----

static int32_t abs_entry(const void *context, int32_t stored) {
    const Unary *u = context;
    int32_t x = stored - u->from.zero;
    return bounded(u, fixed_rescale(x < 0 ? -x : x, u->first));
}

static int32_t relu_entry(const void *context, int32_t stored) {
    const Unary *u = context;
    int32_t x = stored - u->from.zero;
    return bounded(u, fixed_rescale(x, x >= 0 ? u->first : u->second));
}

static int32_t rsqrt_entry(const void *context, int32_t stored) {
    enum { EXTRA_BITS = 20 };
    const Unary *u = context;
    if (stored <= u->from.zero) {
        return u->bounds.max;
    }
    Multiplier root = fixed_inverse_root(stored - u->from.zero);
    int32_t value = fixed_rescale(1, (Multiplier){root.value, root.shift + EXTRA_BITS});
    return bounded(u,
                   fixed_rescale(value, (Multiplier){u->first.value, u->first.shift - EXTRA_BITS}));
}

static int32_t to_short(int64_t x) {
    return fixed_clamp(x, INT16_MIN, INT16_MAX);
}

static int32_t short_scaled(int32_t x, Multiplier by) {
    return (x * to_short(((int64_t)by.value + (1 << 15)) >> 16) + (1 << 14)) >> 15;
}

// `first` leads to the result's steps, and `second` from -3..3 to -1..1.
static int32_t hard_swish_entry(const void *context, int32_t stored) {
    const Unary *u = context;
    int32_t x = (stored - u->from.zero) * 128;
    int shift = u->second.shift;
    int32_t ramp =
        short_scaled(shift > 0 ? to_short(x * (INT64_C(1) << (shift - 1))) : x, u->second);
    ramp = shift > 0 ? to_short(2 * ramp) : fixed_rounding_shift(ramp, -shift);
    int32_t product = ((ramp + (1 << 15)) >> 1) * short_scaled(x, u->first) / (1 << 15);
    return bounded(u, fixed_rounding_shift(product, integer_max(-u->first.shift, 0)));
}

// The logistic function at i / 24, in 65536ths. These exact values define the int16 ops: they were
// fitted for interpolation, and are up to one above the rounded function.
static const uint16_t logistic_samples[256] = {
    32768, 33451, 34133, 34813, 35493, 36169, 36843, 37513, 38180, 38841, 39498, 40149, 40794,
    41432, 42064, 42688, 43304, 43912, 44511, 45102, 45683, 46255, 46817, 47369, 47911, 48443,
    48964, 49475, 49975, 50464, 50942, 51409, 51865, 52311, 52745, 53169, 53581, 53983, 54374,
    54755, 55125, 55485, 55834, 56174, 56503, 56823, 57133, 57433, 57724, 58007, 58280, 58544,
    58800, 59048, 59288, 59519, 59743, 59959, 60168, 60370, 60565, 60753, 60935, 61110, 61279,
    61441, 61599, 61750, 61896, 62036, 62172, 62302, 62428, 62549, 62666, 62778, 62886, 62990,
    63090, 63186, 63279, 63368, 63454, 63536, 63615, 63691, 63765, 63835, 63903, 63968, 64030,
    64090, 64148, 64204, 64257, 64308, 64357, 64405, 64450, 64494, 64536, 64576, 64614, 64652,
    64687, 64721, 64754, 64786, 64816, 64845, 64873, 64900, 64926, 64950, 64974, 64997, 65019,
    65039, 65060, 65079, 65097, 65115, 65132, 65149, 65164, 65179, 65194, 65208, 65221, 65234,
    65246, 65258, 65269, 65280, 65291, 65301, 65310, 65319, 65328, 65337, 65345, 65352, 65360,
    65367, 65374, 65381, 65387, 65393, 65399, 65404, 65410, 65415, 65420, 65425, 65429, 65433,
    65438, 65442, 65445, 65449, 65453, 65456, 65459, 65462, 65465, 65468, 65471, 65474, 65476,
    65479, 65481, 65483, 65485, 65488, 65489, 65491, 65493, 65495, 65497, 65498, 65500, 65501,
    65503, 65504, 65505, 65507, 65508, 65509, 65510, 65511, 65512, 65513, 65514, 65515, 65516,
    65517, 65517, 65518, 65519, 65520, 65520, 65521, 65522, 65522, 65523, 65523, 65524, 65524,
    65525, 65525, 65526, 65526, 65526, 65527, 65527, 65528, 65528, 65528, 65529, 65529, 65529,
    65529, 65530, 65530, 65530, 65530, 65531, 65531, 65531, 65531, 65531, 65532, 65532, 65532,
    65532, 65532, 65532, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65533, 65534, 65534,
    65534, 65534, 65534, 65534, 65534, 65534, 65534, 65534, 65535};

// `first` is a plain factor and a right shift, to steps of 1 / (3 * 4096).
static int32_t sigmoid_entry(const void *context, int32_t stored) {
    const Unary *u = context;
    int64_t x =
        ((int64_t)stored * u->first.value + (INT64_C(1) << u->first.shift >> 1)) >> u->first.shift;
    int64_t magnitude = x < 0 ? -x : x;
    int bits = u->is_tanh ? 8 : 9;
    int64_t index = magnitude >> bits;
    int32_t y = u->is_tanh ? 0xFFFF << 8 : 0x7FFF << 10;
    if (index < 255) {
        int32_t slope = logistic_samples[index + 1] - logistic_samples[index];
        y = (logistic_samples[index] << bits) + (int32_t)(magnitude & ((1 << bits) - 1)) * slope;
    }
    if (u->is_tanh) {
        return (x >= 0 ? y - (1 << 23) + (1 << 7) : (1 << 23) - y + (1 << 7) - 1) >> 8;
    }
    return (x >= 0 ? y + (1 << 9) : (1 << 25) - y + (1 << 9) - 1) >> 10;
}

static Multiplier sigmoid_factor(float scale, bool is_tanh) {
    float exponent = log2f(scale) + 12;
    float whole = roundf(exponent);
    if (fabsf(exponent - whole) < 1e-3F && (whole == 0 || (is_tanh && whole == 1))) {
        return (Multiplier){3 << (int)whole, 0};
    }
    double factor = scale * 4096.0 * 3;
    int shift = 0;
    for (; factor <= INT16_MAX / 2.0 && shift <= 30; shift++) {
        factor *= 2;
    }
    return (Multiplier){(int32_t)fmin(factor, INT32_MAX), shift};
}

Value *tfl_quantized_unary(Builder *b, UnaryKind kind, Value *x, const Type *type) {
    static float (*const functions[])(float) = {
        [UNARY_ELU] = elu,
        [UNARY_EXP] = expf,
        [UNARY_GELU] = gelu,
        [UNARY_GELU_TANH] = gelu_tanh,
        [UNARY_LOG] = logarithm,
        [UNARY_LOGISTIC] = logistic,
        [UNARY_RSQRT] = inverse_root,
        [UNARY_TANH] = tanhf,
    };
    Unary u = {type_affine(x->type), type_affine(type), dtype_bounds(type->dtype), functions[kind],
               .is_tanh = kind == UNARY_TANH};
    bool is_short = value_dtype(x) == DT_I16;
    if (type->dtype != value_dtype(x) || (is_short && kind == UNARY_HARD_SWISH)) {
        build_fail(b, RN_UNSUPPORTED, "it cannot make %s from %s", dtype_name(type->dtype),
                   dtype_name(value_dtype(x)));
    }
    TableEntryFunction *entry = computed_entry;
    if (kind == UNARY_ABS) {
        u.first = multiplier_of(u.from.scale / u.to.scale);
        entry = abs_entry;
    } else if (kind == UNARY_HARD_SWISH) {
        u.first = multiplier_of(u.from.scale / 128 / u.to.scale);
        u.second = multiplier_of(u.from.scale / 128 / (3.0F / 32768));
        entry = hard_swish_entry;
    } else if (kind == UNARY_RSQRT && !is_short) {
        u.first = multiplier_of(1.0 / (sqrtf(u.from.scale) * u.to.scale));
        entry = rsqrt_entry;
    } else if (is_short && (kind == UNARY_LOGISTIC || kind == UNARY_TANH)) {
        u.first = sigmoid_factor(u.from.scale, u.is_tanh);
        entry = sigmoid_entry;
    } else if (is_short) {
        fixed_sample(u.function, (ShortScale){u.from.scale, u.from.zero},
                     (ShortScale){u.to.scale, u.to.zero}, u.samples);
        entry = interpolated_entry;
    }
    return build_lookup(b, x, type, entry, &u);
}

Value *tfl_quantized_relu(Builder *b, Value *x, float alpha, const Type *type, Bounds bounds) {
    Unary u = {type_affine(x->type), type_affine(type), bounds};
    u.first = multiplier_of(u.from.scale / u.to.scale);
    u.second = multiplier_of(u.from.scale * alpha / u.to.scale);
    return build_lookup(b, x, type, relu_entry, &u);
}

static int32_t comparable_entry(const void *context, int32_t stored) {
    const Unary *u = context;
    return fixed_rescale((stored - u->from.zero) * 256, u->first);
}

Value *tfl_comparable(Builder *b, Value *x) {
    Unary u = {type_affine(x->type)};
    u.first = multiplier_of(u.from.scale);
    return build_lookup(b, x, type_element(b->arena, DT_I32), comparable_entry, &u);
}

static int32_t part_entry(const void *context, int32_t stored) {
    const Unary *u = context;
    float scale = u->from.scale * (1 / u->to.scale);
    float steps = roundf((float)stored * scale + (float)-u->from.zero * scale);
    return bounded(u, (int64_t)fminf(fmaxf(steps, -1e6F), 1e6F));
}

Value *tfl_rescale_part(Builder *b, Value *x, const Type *type) {
    Unary u = {type_affine(x->type), type_affine(type), dtype_bounds(type->dtype)};
    return build_lookup(b, x, type, part_entry, &u);
}
