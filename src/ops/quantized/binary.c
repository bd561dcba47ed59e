// Arithmetic on two quantised tensors.
#include "ops/elementwise/map.h"
#include "ops/movement/strided.h"
#include "ops/quantized/common.h"

#include <math.h>

static const char *const kinds[] = {
    "add", "sub", "mul", "squared_difference", "prelu", "div", "shifted_add", "shifted_sub", NULL};

// ---- Recipes ----

static BinaryKind attrs_kind(AttrList attrs) {
    const Attr *attr = attrs_find(attrs, "kind");
    for (int i = 0; attr && attr->kind == ATTR_STRING && kinds[i]; i++) {
        if (string_is(attr->string, kinds[i])) {
            return (BinaryKind)i;
        }
    }
    status_unwind(fail(RN_INVALID_MODEL, "its kind is unknown"));
}

static double real_of(Multiplier multiplier) {
    return ldexp(multiplier.value, multiplier.shift - 31);
}

// A sum of bytes is linear but for roundings far below one step of the result. So one product for
// each operand gives the same result, except within their joint error of a tie.
static void add_linear_form(BinaryRecipe *recipe) {
    double unit = real_of(recipe->result);
    double x = ldexp(real_of(recipe->x) * unit, recipe->left_shift);
    double y = ldexp(real_of(recipe->y) * unit, recipe->left_shift);
    if (recipe->result.shift >= 0 || x + y > 32) {
        return;
    }
    recipe->bits = 22;
    while (ldexp(255 * (x + y) + 2, recipe->bits) >= 0x1p31) {
        recipe->bits--;
    }
    int32_t error = (int32_t)ceil(ldexp(3 * unit, recipe->bits)) + 258;
    recipe->x_factor = (int32_t)lround(ldexp(x, recipe->bits));
    recipe->y_factor = (int32_t)lround(ldexp(recipe->kind == BINARY_SUB ? -y : y, recipe->bits));
    recipe->offset = (1 << (recipe->bits - 1)) + error - recipe->x_zero * recipe->x_factor -
                     recipe->y_zero * recipe->y_factor;
    recipe->guard = 2 * error;
}

// Products of scales are rounded to float where the reference rounds them.
BinaryRecipe binary_recipe(AttrList attrs) {
    const Type *type = attrs_type(attrs, "x_type");
    Affine x = type_affine(type);
    Affine y = type_affine(attrs_type(attrs, "y_type"));
    float out = type_affine(attrs_type(attrs, "type")).scale;
    BinaryRecipe recipe = {attrs_kind(attrs), integer_type(type->dtype), x.zero, y.zero,
                           .range = attrs_range(attrs)};
    bool is_byte = dtype_is_byte(type->dtype);
    double common = 2 * (double)fmaxf(x.scale, y.scale);
    recipe.x = multiplier_of(x.scale / common);
    recipe.y = multiplier_of(y.scale / common);
    switch (recipe.kind) {
    case BINARY_ADD:
    case BINARY_SUB:
        recipe.left_shift = is_byte ? 20 : 15;
        recipe.result = multiplier_of(common / ldexp(out, recipe.left_shift));
        if (is_byte) {
            add_linear_form(&recipe);
        }
        break;
    case BINARY_SQUARED_DIFFERENCE:
        recipe.left_shift = is_byte ? 7 : 0;
        recipe.result = multiplier_of(common * common / ldexp(out, 2 * recipe.left_shift));
        break;
    case BINARY_MUL:
    case BINARY_PRELU:
        recipe.x = multiplier_of(recipe.kind == BINARY_PRELU ? x.scale / out : 0);
        recipe.result = multiplier_of(x.scale * y.scale / out);
        break;
    case BINARY_DIV:
        recipe.result = multiplier_of(x.scale / (y.scale * out));
        break;
    default:
        recipe.x = multiplier_of(x.scale / out);
        recipe.y = multiplier_of(y.scale / out);
    }
    return recipe;
}

// Division by zero saturates.
static int32_t quotient(int32_t x, int32_t y, Multiplier by) {
    if (x == 0 || y == 0) {
        return x * INT16_MAX;
    }
    x = y < 0 ? -x : x;
    Multiplier inverse = fixed_reciprocal(y < 0 ? -y : y, 31);
    int headroom = __builtin_clrsb(x);
    int32_t unscaled = fixed_high_product(fixed_shift_left(x, headroom), inverse.value);
    int shift = fixed_clamp(headroom - by.shift - inverse.shift, 0, 62);
    return fixed_rounding_shift(fixed_high_product(unscaled, by.value), shift);
}

static int32_t wrapping_product(int32_t x, int32_t y) {
    return (int32_t)((uint32_t)x * (uint32_t)y);
}

static int32_t shifted(int32_t x, Multiplier power) {
    return fixed_rounding_shift(x, integer_max(1 - power.shift, 0));
}

static int64_t binary_steps(const BinaryRecipe *recipe, int32_t x, int32_t y) {
    switch (recipe->kind) {
    case BINARY_PRELU:
        return x >= 0 ? fixed_rescale(x, recipe->x)
                      : fixed_rescale(wrapping_product(x, y), recipe->result);
    case BINARY_MUL:
        return fixed_rescale(wrapping_product(x, y), recipe->result);
    case BINARY_DIV:
        return quotient(x, y, recipe->result);
    case BINARY_SHIFTED_ADD:
        return shifted(x, recipe->x) + shifted(y, recipe->y);
    case BINARY_SHIFTED_SUB:
        return shifted(x, recipe->x) - shifted(y, recipe->y);
    default:
        break;
    }
    int64_t a = fixed_rescale(fixed_shift_left(x, recipe->left_shift), recipe->x);
    int64_t b = fixed_rescale(fixed_shift_left(y, recipe->left_shift), recipe->y);
    int32_t both = (int32_t)(recipe->kind == BINARY_ADD ? a + b : a - b);
    return fixed_rescale(recipe->kind == BINARY_SQUARED_DIFFERENCE ? wrapping_product(both, both)
                                                                   : both,
                         recipe->result);
}

int32_t binary_apply(const BinaryRecipe *recipe, int32_t x, int32_t y) {
    return range_apply(&recipe->range,
                       binary_steps(recipe, x - recipe->x_zero, y - recipe->y_zero));
}

// ---- The op ----

static Status infer_binary(Inference *in) {
    const Type *x = in->operands[0];
    const Type *y = in->operands[1];
    Shape shape = x->shape;
    bool fits = shape_broadcast(&shape, &y->shape);
    infer_typed(in, shape);
    binary_recipe(in->op->attrs);
    REQUIRE(fits && x->dtype == y->dtype &&
                x->dtype == attrs_type(in->op->attrs, "x_type")->dtype &&
                (dtype_is_byte(in->results[0].dtype) || x->dtype == DT_I16),
            RN_INVALID_ARGUMENT, "%s and %s do not go together", describe_type(x).text,
            describe_type(y).text);
    return OK;
}

static Status eval_binary(Evaluation *e) {
    BinaryRecipe recipe = binary_recipe(e->op->attrs);
    const Tensor *out = &e->results[0];
    Strided x_layout = strided_broadcast(&e->operands[0].shape, &out->shape);
    Strided y_layout = strided_broadcast(&e->operands[1].shape, &out->shape);
    for (int64_t i = 0, count = tensor_count(out); i < count; i++) {
        int32_t x = stored_at(&e->operands[0], strided_offset(&x_layout, i));
        int32_t y = stored_at(&e->operands[1], strided_offset(&y_layout, i));
        store_at(out, i, binary_apply(&recipe, x, y));
    }
    return OK;
}

// The size of an operand along an axis of the result.
static Size aligned_size(const Shape *shape, int axis, int rank) {
    return axis < rank - shape->rank ? 1 : shape->dims[axis - rank + shape->rank];
}

// Merges neighbouring axes that broadcast alike. Fails where too many remain.
static bool plan_broadcast(IntegerBinaryParams *params, const Shape *x, const Shape *y,
                           const Shape *shape) {
    struct {
        int32_t size, x_stride, y_stride;
    } axes[MAX_RANK] = {{1, 1, 1}};
    int count = 0;
    int32_t x_stride = 1;
    int32_t y_stride = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        int32_t size = (int32_t)shape->dims[axis];
        bool in_x = aligned_size(x, axis, shape->rank) > 1;
        bool in_y = aligned_size(y, axis, shape->rank) > 1;
        if (size == 1) {
            continue;
        }
        if (count > 0 && in_x == (axes[count - 1].x_stride > 0) &&
            in_y == (axes[count - 1].y_stride > 0)) {
            axes[count - 1].size *= size;
        } else {
            axes[count].size = size;
            axes[count].x_stride = in_x ? x_stride : 0;
            axes[count++].y_stride = in_y ? y_stride : 0;
        }
        x_stride *= in_x ? size : 1;
        y_stride *= in_y ? size : 1;
    }
    params->length = axes[0].size;
    params->x_step = axes[0].x_stride;
    params->y_step = axes[0].y_stride;
    params->outer_rank = integer_max(count - 1, 0);
    // Short rows that one operand repeats, such as channels, join the axis before them.
    if (count > 1 && params->x_step && params->y_step && params->length <= INTEGER_MAX_PERIOD) {
        *(axes[1].x_stride ? &params->y_period : &params->x_period) = params->length;
        params->length *= axes[1].size;
        params->outer_rank--;
    }
    for (int i = 0; i < params->outer_rank && i < INTEGER_OUTER_AXES; i++) {
        params->dims[i] = axes[count - 1 - i].size;
        params->x_strides[i] = axes[count - 1 - i].x_stride;
        params->y_strides[i] = axes[count - 1 - i].y_stride;
    }
    return params->outer_rank <= INTEGER_OUTER_AXES;
}

static bool bind_binary(Binder *binder) {
    const Inference *types = binder->types;
    IntegerBinaryParams params = {binary_recipe(binder->op->attrs)};
    if (params.recipe.kind >= BINARY_DIV ||
        !plan_broadcast(&params, &types->operands[0]->shape, &types->operands[1]->shape,
                        &types->results[0].shape)) {
        return false;
    }
    int64_t count = shape_count(&types->results[0].shape);
    Ref x = bind_dense(binder, 0)->ref;
    Ref y = bind_dense(binder, 1)->ref;
    bind_step(binder,
              &(StepSpec){KERNEL_integer_binary, STEP_PARAMS(params),
                          STEP_BUFFERS(x, y, bind_result(binder, 0)->ref),
                          .tasks = count / params.length * divide_up(params.length, INTEGER_RUN),
                          .cycles = 0.6 * (double)count});
    return true;
}

static double cost_binary(const Inference *in) {
    return (double)shape_count(&in->results[0].shape);
}

static const OpDef qbinary_op = {"rn.qbinary",          .operands = 2,       .results = 1,
                                 .infer = infer_binary, .eval = eval_binary, .cost = cost_binary,
                                 .bind = bind_binary};

const OpDef *const quantized_binary_ops[] = {&qbinary_op, NULL};

// ---- Building ----

// An operand as a function of the stored values of `source`; a single number has no source.
typedef struct Side {
    Value *source;
    Constant *table;
    int32_t number;
} Side;

static Side side_of(Value *value, const Value *other) {
    value = value_without_retyping(value);
    Constant *constant = value_constant(value);
    if (constant && constant_count(constant) == 1 && value_rank(value) <= value_rank(other)) {
        return (Side){.number =
                          (int32_t)element_get_int(value_dtype(value), constant_data(constant), 0)};
    }
    if (value_op(value, OP_LOOKUP)) {
        return (Side){value_without_retyping(op_operand(value->op, 0)),
                      op_attr(value->op, "table")->constant};
    }
    return (Side){value};
}

typedef struct Sides {
    BinaryRecipe recipe;
    Side x, y;
} Sides;

static int32_t side_value(const Side *side, int32_t stored) {
    return !side->source ? side->number : side->table ? lookup_entry(side->table, stored) : stored;
}

static int32_t sides_entry(const void *context, int32_t stored) {
    const Sides *sides = context;
    return binary_apply(&sides->recipe, side_value(&sides->x, stored),
                        side_value(&sides->y, stored));
}

Value *build_qbinary(Builder *b, BinaryKind kind, Value *x, Value *y, const Type *type,
                     Bounds bounds) {
    Arena *arena = b->arena;
    AttrList attrs =
        ATTRS({"kind", attr_text(arena, kinds[kind])}, {"x_type", attr_element(arena, x->type)},
              {"y_type", attr_element(arena, y->type)}, {"type", attr_element(arena, type)},
              {"min", attr_int(arena, bounds.min)}, {"max", attr_int(arena, bounds.max)});
    Sides sides = {binary_recipe(attrs), side_of(x, y), side_of(y, x)};
    Value *source = sides.x.source ? sides.x.source : sides.y.source;
    if (source && dtype_is_byte(value_dtype(source)) && value_dtype(x) == value_dtype(y) &&
        (!sides.y.source || sides.y.source == source)) {
        return build_lookup(b, source, type, sides_entry, &sides);
    }
    return build_value(b, &qbinary_op, VALUES(x, y), attrs);
}
