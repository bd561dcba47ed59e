// Raising complex arithmetic and Fourier transforms, on real and imaginary parts.
#include "passes/raise/raise.h"

#include "passes/complex_parts.h"

#include <math.h>

// A transform that is no builtin is a product with a matrix of this many rows at most.
enum { LONGEST_TRANSFORM = 4096 };

static bool is_complex(const Value *value) {
    return dtype_is_complex(value_dtype(value));
}

bool is_complex_pair(const Op *op) {
    return op_scalar(op) == SCALAR_COMPLEX;
}

bool is_complex_op(const Op *op) {
    OpCode code = op_code(op);
    bool found = op->result_count == 1 && is_complex(op->results);
    for (int i = 0; i < op->operand_count; i++) {
        found = found || is_complex(op_operand(op, i));
    }
    return found && (code == OP_MAP || code == OP_DIM || op_def(op)->flags & OP_MOVES);
}

static Value *part_of(Builder *b, Value *x, ScalarOp which) {
    if (value_constant(x)) {
        return build_unary(b, which, x);
    }
    if (x->op && is_complex_pair(x->op)) {
        Value *part = op_operand(x->op, which == SCALAR_IMAG);
        if (shape_equal(value_shape(part), value_shape(x))) {
            return part;
        }
        Value *both = build_add(b, op_operand(x->op, 0), op_operand(x->op, 1));
        return build_broadcast(b, part, build_dims(b, both));
    }
    return lite_value(b, which == SCALAR_REAL ? "tfl.real" : "tfl.imag", VALUES(x), NO_ATTRS,
                      type_tensor(b->arena, DT_F32, *value_shape(x)));
}

static Parts parts_of(Builder *b, Value *x) {
    return (Parts){part_of(b, x, SCALAR_REAL), part_of(b, x, SCALAR_IMAG)};
}

static Value *join(Builder *b, Parts parts) {
    return build_binary(b, SCALAR_COMPLEX, parts.real, parts.imaginary);
}

// The divisor is scaled to about 1 first, so that its square stays in range.
static Parts divide(Builder *b, Parts x, Parts y) {
    Value *size =
        build_max(b, build_unary(b, SCALAR_ABS, y.real), build_unary(b, SCALAR_ABS, y.imaginary));
    Value *real = build_div(b, y.real, size), *imaginary = build_div(b, y.imaginary, size);
    Value *scale = build_add(b, build_mul(b, real, y.real), build_mul(b, imaginary, y.imaginary));
    Parts product = parts_multiply(b, x, (Parts){real, build_unary(b, SCALAR_NEG, imaginary)});
    return (Parts){build_div(b, product.real, scale), build_div(b, product.imaginary, scale)};
}

// An op that treats the two parts alike, on one of them.
static Value *on_part(Builder *b, const Op *op, ScalarOp which) {
    Value **operands = NEW_ARRAY(b->arena, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        Value *x = op_operand(op, i);
        operands[i] = is_complex(x) ? part_of(b, x, which) : x;
    }
    switch (op_scalar(op)) {
    case SCALAR_NONE:
        return build_like(b, op, (Values){operands, op->operand_count}).at[0];
    case SCALAR_NEG:
        return build_unary(b, SCALAR_NEG, operands[0]);
    case SCALAR_SELECT:
        return build_select(b, operands[0], operands[1], operands[2]);
    default:
        return build_binary(b, op_scalar(op), operands[0], operands[1]);
    }
}

static Value *raise_complex_cast(Builder *b, Value *x, DType dtype) {
    if (!is_complex(x) && dtype == DT_C64) {
        return join(b, (Parts){build_cast(b, x, DT_F32), build_zero(b, DT_F32)});
    }
    if (dtype_is_complex(dtype) || dtype == DT_BOOL) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT has no cast from %s to %s",
                   dtype_name(value_dtype(x)), dtype_name(dtype));
    }
    return build_cast(b, part_of(b, x, SCALAR_REAL), dtype);
}

Value *raise_complex(Builder *b, const Op *op) {
    ScalarOp code = op_scalar(op);
    Value *x = op_operand(op, 0);
    switch (code) {
    case SCALAR_NONE:
    case SCALAR_ADD:
    case SCALAR_SUB:
    case SCALAR_NEG:
    case SCALAR_SELECT:
        if (op_code(op) == OP_DIM) {
            return on_part(b, op, SCALAR_REAL);
        }
        return join(b, (Parts){on_part(b, op, SCALAR_REAL), on_part(b, op, SCALAR_IMAG)});
    case SCALAR_MUL:
        return join(b, parts_multiply(b, parts_of(b, x), parts_of(b, op_operand(op, 1))));
    case SCALAR_DIV:
        return join(b, divide(b, parts_of(b, x), parts_of(b, op_operand(op, 1))));
    case SCALAR_REAL:
    case SCALAR_IMAG:
        return part_of(b, x, code);
    case SCALAR_ABS:
        return parts_magnitude(b, parts_of(b, x));
    case SCALAR_CAST:
        return raise_complex_cast(b, x, result_type(op)->dtype);
    case SCALAR_EXP:
        return join(b, parts_exponential(b, parts_of(b, x)));
    default:
        build_fail(b, RN_UNSUPPORTED, "LiteRT has no complex %s", scalar_name(code));
    }
}

Value *raise_complex_pair(Builder *b, const Op *op) {
    Parts parts = parts_of(b, op->results);
    Value *pairs = build_stack(b, VALUES(parts.real, parts.imaginary), value_rank(op->results));
    return lite_value(b, "tfl.bitcast", VALUES(pairs), NO_ATTRS, result_type(op));
}

// ---- Fourier transforms ----

// [inputs, outputs] of the transform's cosines, or of its sines. Inputs past its length count for
// nothing, and the real inverse counts each inner bin for its mirror image too.
static Value *waves(Builder *b, FftKind kind, int64_t length, Shape shape, bool sines) {
    bool inverse = kind == FFT_INVERSE || kind == FFT_REAL_INVERSE;
    int64_t used = kind == FFT_REAL_INVERSE ? length / 2 + 1 : length;
    float *data = NEW_ARRAY(b->arena, float, shape_count(&shape));
    for (int64_t i = 0; i < shape.dims[0] && i < used; i++) {
        bool mirrored = kind == FFT_REAL_INVERSE && i > 0 && 2 * i != length;
        double weight = inverse ? (mirrored ? 2.0 : 1.0) / (double)length : 1;
        for (int64_t j = 0; j < shape.dims[1]; j++) {
            double angle = (inverse ? 2 : -2) * M_PI * (double)(i * j % length) / (double)length;
            data[i * shape.dims[1] + j] = (float)(weight * (sines ? sin(angle) : cos(angle)));
        }
    }
    return build_constant(b, constant_adopt(b->arena, type_tensor(b->arena, DT_F32, shape), data));
}

static Value *apply_waves(Builder *b, Value *x, Value *matrix) {
    return build_squeeze(b, build_dot(b, build_expand(b, x, 0), matrix, NULL, false, false), 1);
}

static Value *builtin_transform(Builder *b, Value *x, int64_t length) {
    int rank = value_rank(x);
    Value *rows = build_expand(b, x, rank - 1);
    Shape shape = *value_shape(rows);
    shape.dims[rank] = length / 2 + 1;
    Value *bins = lite_value(b, "tfl.rfft2d", VALUES(rows, lite_ints(b, INTS(1, length))), NO_ATTRS,
                             type_tensor(b->arena, DT_C64, shape));
    return build_squeeze(b, bins, 1U << (rank - 1));
}

Value *raise_fft(Builder *b, const Op *op) {
    static const char *const kinds[] = {"forward", "inverse", "real_forward", "real_inverse", NULL};
    FftKind kind = (FftKind)op_choice(op, "kind", kinds, 0);
    Value *x = op_operand(op, 0);
    int64_t length = build_known_int(b, op_operand(op, 1), "the length of a Fourier transform");
    if (kind == FFT_REAL_FORWARD && length > 1 && !(length & (length - 1))) {
        return builtin_transform(b, x, length);
    }
    Shape shape = SHAPE(value_size(x, -1), value_size(op->results, -1));
    if (!shape_is_static(&shape) || length > LONGEST_TRANSFORM ||
        shape.dims[0] > LONGEST_TRANSFORM) {
        build_fail(b, RN_UNSUPPORTED, "this Fourier transform needs a fixed length of at most %d",
                   LONGEST_TRANSFORM);
    }
    Value *cosines = waves(b, kind, length, shape, false);
    Value *sines = waves(b, kind, length, shape, true);
    if (kind == FFT_REAL_FORWARD) {
        return join(b, (Parts){apply_waves(b, x, cosines), apply_waves(b, x, sines)});
    }
    Parts parts = parts_of(b, x);
    Value *real =
        build_sub(b, apply_waves(b, parts.real, cosines), apply_waves(b, parts.imaginary, sines));
    if (kind == FFT_REAL_INVERSE) {
        return real;
    }
    return join(b, (Parts){real, build_add(b, apply_waves(b, parts.real, sines),
                                           apply_waves(b, parts.imaginary, cosines))});
}
