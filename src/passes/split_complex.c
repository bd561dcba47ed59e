// Computes complex64 maps on their real and imaginary parts, for which there are vector kernels.
#include "passes/complex_parts.h"
#include "passes/dead.h"
#include "passes/pass.h"
#include "passes/regions.h"

static Value *take_part(Builder *b, Value *pairs, int index) {
    Value *part = build_slice_axis(b, pairs, -1, build_size(b, index), build_size(b, 1));
    return build_squeeze(b, part, 1u << (value_rank(pairs) - 1));
}

// `known` has the parts of the values that this pass has put together. A real value has no
// imaginary part.
static Parts split(Builder *b, const Table *known, Value *x) {
    const Parts *parts = table_get(known, KEY_OF(x));
    if (parts || value_dtype(x) != DT_C64) {
        return parts ? *parts : (Parts){x};
    }
    Value *pairs = build_bitcast(b, x, type_element(b->arena, DT_F32));
    return (Parts){take_part(b, pairs, 0), take_part(b, pairs, 1)};
}

static bool can_split(const Op *op) {
    ScalarOp scalar = op_scalar(op);
    if (scalar == SCALAR_NONE || value_rank(op_result(op, 0)) == MAX_RANK) {
        return false;
    }
    DType from = value_dtype(op_operand(op, op->operand_count - 1)),
          to = value_dtype(op_result(op, 0));
    switch (scalar) {
    case SCALAR_CAST:
        return from == DT_C64 ? to == DT_F32 : to == DT_C64 && from == DT_F32;
    case SCALAR_COMPLEX:
        return to == DT_C64;
    case SCALAR_ADD:
    case SCALAR_SUB:
    case SCALAR_MUL:
    case SCALAR_NEG:
    case SCALAR_ABS:
    case SCALAR_EXP:
    case SCALAR_REAL:
    case SCALAR_IMAG:
        return from == DT_C64;
    default:
        return false;
    }
}

static Parts apply(Builder *b, ScalarOp op, Parts x, Parts y) {
    switch (op) {
    case SCALAR_CAST:
        return (Parts){x.real, x.imaginary ? NULL : build_zero(b, DT_F32)};
    case SCALAR_COMPLEX:
        return (Parts){x.real, y.real};
    case SCALAR_MUL:
        return parts_multiply(b, x, y);
    case SCALAR_NEG:
        return (Parts){build_unary(b, op, x.real), build_unary(b, op, x.imaginary)};
    case SCALAR_ABS:
        return (Parts){parts_magnitude(b, x)};
    case SCALAR_EXP:
        return parts_exponential(b, x);
    case SCALAR_REAL:
    case SCALAR_IMAG:
        return (Parts){op == SCALAR_REAL ? x.real : x.imaginary};
    default:
        return (Parts){build_binary(b, op, x.real, y.real),
                       build_binary(b, op, x.imaginary, y.imaginary)};
    }
}

// The two broadcast against each other.
static Parts spread(Builder *b, Parts z) {
    if (type_equal(z.real->type, z.imaginary->type)) {
        return z;
    }
    const Program both = {2, 0, 2, NULL, (const int[]){0, 1}};
    Values results = build_map(b, &both, VALUES(z.real, z.imaginary));
    return (Parts){results.at[0], results.at[1]};
}

static void split_op(Table *known, Op *op) {
    Builder b = builder_before(op);
    Parts x = split(&b, known, op_operand(op, 0));
    Parts y = op->operand_count > 1 ? split(&b, known, op_operand(op, 1)) : x;
    Parts *parts = NEW(known->arena, Parts);
    *parts = apply(&b, op_scalar(op), x, y);
    Value *result = parts->real;
    if (parts->imaginary) {
        *parts = spread(&b, *parts);
        Value *pairs = build_stack(&b, VALUES(parts->real, parts->imaginary), -1);
        result = build_bitcast(&b, pairs, type_element(b.arena, DT_C64));
        if (!value_constant(result)) {
            table_set(known, KEY_OF(result), parts);
        }
    }
    op_replace(op, VALUES(result));
}

static Status split_complex(PassContext *context, Op *function) {
    Table known = {.arena = context->scratch};
    OpList maps = ops_find(context->scratch, function, can_split);
    for (size_t i = 0; i < maps.count; i++) {
        split_op(&known, maps.at[i]);
    }
    if (maps.count > 0) {
        remove_dead_ops(op_body(function, 0));
    }
    return OK;
}

const Pass split_complex_pass = {"split-complex",
                                 "compute complex64 maps on real and imaginary parts",
                                 .on_function = split_complex};
