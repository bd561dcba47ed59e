// Building LiteRT's builtins, and what their kernels can take.
#include "passes/raise/raise.h"

#define ONLY(dtype) (1U << (dtype))
#define FLOAT ONLY(DT_F32)
#define FLOAT_INT (FLOAT | ONLY(DT_I32))
#define NUMBERS (FLOAT_INT | ONLY(DT_I64))
#define BOOL ONLY(DT_BOOL)
#define MOVABLE (NUMBERS | BOOL | ONLY(DT_I8) | ONLY(DT_U8) | ONLY(DT_I16))
#define CASTABLE (MOVABLE | ONLY(DT_U16) | ONLY(DT_U32) | ONLY(DT_F16) | ONLY(DT_F64))
#define ANY (~0U)

typedef struct Kernel {
    const char *name;
    unsigned dtypes; // of the operand below
    int max_rank;    // of every operand; 0 for no limit
    int operand;
} Kernel;

// A builtin without a row takes float32 of any rank.
static const Kernel kernels[] = {
    {"tfl.add", NUMBERS, 6},
    {"tfl.arg_max", FLOAT_INT | BOOL | ONLY(DT_I8) | ONLY(DT_U8)},
    {"tfl.arg_min", FLOAT_INT | BOOL | ONLY(DT_I8) | ONLY(DT_U8)},
    {"tfl.assign_variable", MOVABLE, .operand = 1},
    {"tfl.batch_matmul", FLOAT, 5},
    {"tfl.bitcast", ANY},
    {"tfl.bitwise_xor", ONLY(DT_I32), 4},
    {"tfl.broadcast_to", CASTABLE, 8},
    {"tfl.cast", CASTABLE},
    {"tfl.concatenation", MOVABLE},
    {"tfl.conv_3d_transpose", FLOAT, .operand = 1},
    {"tfl.cumsum", NUMBERS},
    {"tfl.dequantize", ANY},
    {"tfl.div", FLOAT_INT, 5},
    {"tfl.dynamic_update_slice", NUMBERS | BOOL | ONLY(DT_I8)},
    {"tfl.equal", NUMBERS | BOOL | ONLY(DT_STRING), 4},
    {"tfl.floor_div", FLOAT_INT, 4},
    {"tfl.floor_mod", NUMBERS, 4},
    {"tfl.gather", MOVABLE | ONLY(DT_STRING)},
    {"tfl.gather_nd", MOVABLE},
    {"tfl.imag", ONLY(DT_C64)},
    {"tfl.less", NUMBERS, 4},
    {"tfl.less_equal", NUMBERS, 4},
    {"tfl.logical_and", BOOL, 4},
    {"tfl.logical_not", BOOL},
    {"tfl.logical_or", BOOL, 4},
    {"tfl.maximum", NUMBERS, 5},
    {"tfl.minimum", NUMBERS, 5},
    {"tfl.mirror_pad", MOVABLE & ~BOOL},
    {"tfl.mean", NUMBERS},
    {"tfl.mul", NUMBERS, 6},
    {"tfl.neg", NUMBERS},
    {"tfl.not_equal", NUMBERS | BOOL | ONLY(DT_STRING), 4},
    {"tfl.pad", MOVABLE & ~BOOL, 5},
    {"tfl.padv2", MOVABLE & ~BOOL, 5},
    {"tfl.pow", FLOAT_INT, 4},
    {"tfl.quantize", ANY},
    {"tfl.random_standard_normal", ANY},
    {"tfl.random_uniform", ANY},
    {"tfl.range", NUMBERS},
    {"tfl.read_variable", ANY},
    {"tfl.real", ONLY(DT_C64)},
    {"tfl.reduce_all", BOOL},
    {"tfl.reduce_any", BOOL},
    {"tfl.reduce_max", NUMBERS},
    {"tfl.reduce_min", NUMBERS},
    {"tfl.reduce_prod", NUMBERS},
    {"tfl.reshape", ANY, 8},
    {"tfl.resize_nearest_neighbor", FLOAT | ONLY(DT_U8) | ONLY(DT_I8)},
    {"tfl.reverse_v2", MOVABLE},
    {"tfl.select_v2", MOVABLE, 5, .operand = 1},
    {"tfl.shape", ANY},
    {"tfl.slice", MOVABLE | ONLY(DT_STRING), 5},
    {"tfl.strided_slice", MOVABLE, 5},
    {"tfl.sub", NUMBERS, 6},
    {"tfl.sum", NUMBERS},
    {"tfl.topk_v2", MOVABLE & ~BOOL},
    {"tfl.transpose", MOVABLE, 6},
    {"tfl.transpose_conv", FLOAT, .operand = 1},
    {"tfl.unique", MOVABLE & ~BOOL},
    {"tfl.unsorted_segment_max", FLOAT_INT},
    {"tfl.unsorted_segment_min", FLOAT_INT},
    {"tfl.unsorted_segment_prod", FLOAT_INT},
    {"tfl.unsorted_segment_sum", FLOAT_INT},
    {"tfl.where", NUMBERS | BOOL},
};

static Kernel find_kernel(const char *name) {
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        if (strcmp(kernels[i].name, name) == 0) {
            return kernels[i];
        }
    }
    return (Kernel){name, FLOAT};
}

bool lite_takes_rank(const char *name, int rank) {
    int most = find_kernel(name).max_rank;
    return !most || rank <= most;
}

void lite_require(Builder *b, const char *name, Values operands) {
    Kernel kernel = find_kernel(name);
    for (size_t i = 0; i < operands.count; i++) {
        const Value *x = operands.at[i];
        if ((i == (size_t)kernel.operand && !(kernel.dtypes & ONLY(value_dtype(x)))) ||
            !lite_takes_rank(name, value_rank(x))) {
            build_fail(b, RN_UNSUPPORTED, "LiteRT's %s does not take %s of rank %d",
                       name + strlen("tfl."), dtype_name(value_dtype(x)), value_rank(x));
        }
    }
}

Op *lite_op(Builder *b, const char *name, Values operands, AttrList attrs,
            const Type *const *result_types, int result_count) {
    lite_require(b, name, operands);
    if (strcmp(name, "tfl.cast") == 0 &&
        !((CASTABLE | ONLY(DT_C64)) & ONLY(result_types[0]->dtype))) {
        build_fail(b, RN_UNSUPPORTED, "LiteRT does not cast to %s",
                   dtype_name(result_types[0]->dtype));
    }
    Op *op = op_create(b->module, &(OpSpec){module_name(b->module, string_from(name)), b->location,
                                            operands, result_types, result_count, attrs});
    op_insert(op, b->block, b->before);
    return op;
}

Value *lite_value(Builder *b, const char *name, Values operands, AttrList attrs, const Type *type) {
    return lite_op(b, name, operands, attrs, &type, 1)->results;
}

Op *lite_source(const Value *value, const char *name) {
    return op_is_named(value->op, name) ? value->op : NULL;
}

Value *lite_ints(Builder *b, Ints values) {
    int32_t narrow[COUNT_OF(values.at)];
    for (int i = 0; i < values.count; i++) {
        narrow[i] = (int32_t)values.at[i];
    }
    return build_tensor(b, DT_I32, SHAPE(values.count), narrow);
}

Value *lite_sizes(Builder *b, Dims dims) {
    return build_pack_dims(b, dims, DT_I32);
}

Dims size_operands(const Op *op, int first, int count) {
    Dims dims = NO_DIMS;
    for (int i = 0; i < count; i++) {
        dims_push(&dims, op_operand(op, first + i));
    }
    return dims;
}

Value *lite_reshape(Builder *b, Value *x, Dims dims, const Type *type) {
    int free_count = 0;
    int last_free = 0;
    for (int i = 0; i < dims.rank; i++) {
        Size size = type->shape.dims[i];
        if (size_is_known(size)) {
            dims.at[i] = build_size(b, size);
        } else {
            last_free = i;
        }
        // Beside a zero, no size can be worked out.
        free_count += size_is_known(size) ? 2 * (size == 0) : 1;
    }
    if (free_count == 1) {
        dims.at[last_free] = build_size(b, -1);
    }
    if (lite_source(x, "tfl.reshape")) {
        x = op_operand(x->op, 0);
    }
    return lite_value(b, "tfl.reshape", VALUES(x, lite_sizes(b, dims)), NO_ATTRS, type);
}

// LiteRT folds a reshaped constant into memory that a branch or loop would then free a second time.
Value *lite_copy(Builder *b, Value *x) {
    if (value_constant(x) && CASTABLE & ONLY(value_dtype(x))) {
        return lite_value(b, "tfl.broadcast_to", VALUES(x, lite_sizes(b, build_dims(b, x))),
                          NO_ATTRS, x->type);
    }
    return lite_reshape(b, x, build_dims(b, x), x->type);
}

NamedAttr lite_no_activation(Builder *b) {
    return (NamedAttr){LITE_ACTIVATION, attr_text(b->arena, "NONE")};
}
