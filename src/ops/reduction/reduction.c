// The kinds of reduction: their names, identities and reference arithmetic.
#include "ops/reduction/reduction.h"

#include "base/checked.h"
#include "ops/elementwise/scalar.h"
#include "ops/elementwise/special.h"

#include <float.h>
#include <math.h>

_Static_assert((int)COMBINE_MAX == REDUCE_MAX && (int)COMBINE_REPLACE == REDUCE_REPLACE,
               "kernels number reductions as the IR does");

static const char *const KINDS[] = {"sum",  "product",     "min",     "max",
                                    "mean", "log_sum_exp", "replace", NULL};

Reduction op_reduction(const Op *op) {
    return (Reduction)op_choice(op, "kind", KINDS, REDUCE_SUM);
}

const Attr *reduction_attr(Builder *b, Reduction kind) {
    return attr_text(b->arena, KINDS[kind]);
}

Status require_reduction(const Inference *in, unsigned kinds) {
    Reduction kind = op_reduction(in->op);
    DType dtype = in->operands[0]->dtype;
    bool orders = kind == REDUCE_MIN || kind == REDUCE_MAX;
    bool takes = kind == REDUCE_LOG_SUM_EXP
                     ? dtype_is_float(dtype)
                     : dtype_is_plain(dtype) && !(orders && dtype_is_complex(dtype));
    REQUIRE(kinds >> kind & 1, RN_INVALID_ARGUMENT, "the op has no kind \"%s\"", KINDS[kind]);
    REQUIRE(takes || kind == REDUCE_REPLACE, RN_INVALID_ARGUMENT, "%s does not take %s",
            KINDS[kind], dtype_name(dtype));
    return OK;
}

DType reduction_wide_type(DType dtype) {
    return dtype_is_float(dtype) ? DT_F64 : dtype_is_complex(dtype) ? DT_C128 : dtype;
}

Tensor reduction_widen(Arena *arena, const Tensor *tensor) {
    Tensor wide = tensor_create(arena, reduction_wide_type(tensor->dtype), &tensor->shape);
    scalar_cast(tensor->dtype, tensor->data, wide.dtype, wide.data, tensor_count(tensor));
    return wide;
}

static double largest_finite(DType dtype) {
    switch (dtype) {
    case DT_F16:
        return 0x1.ffcp15;
    case DT_BF16:
        return 0x1.fep127;
    case DT_F32:
        return FLT_MAX;
    default:
        return DBL_MAX;
    }
}

void reduction_fill(Reduction kind, DType dtype, bool finite, void *out, int64_t count) {
    double bound = finite ? largest_finite(dtype) : INFINITY; // integers saturate
    double identity = kind == REDUCE_PRODUCT                                          ? 1
                      : kind == REDUCE_MIN                                            ? bound
                      : kind == REDUCE_SUM || kind == REDUCE_MEAN || dtype == DT_BOOL ? 0
                                                                                      : -bound;
    for (int64_t i = 0; i < count; i++) {
        element_set(dtype, out, i, identity);
    }
}

void reduction_combine(Reduction kind, DType dtype, const void *x, const void *y, void *out,
                       int64_t count) {
    static const ScalarOp SCALARS[] = {SCALAR_ADD, SCALAR_MUL, SCALAR_MIN, SCALAR_MAX, SCALAR_ADD};
    if (kind == REDUCE_REPLACE) {
        memmove(out, y, count * dtype_size(dtype));
    } else if (kind == REDUCE_LOG_SUM_EXP) {
        for (int64_t i = 0; i < count; i++) {
            element_set(dtype, out, i,
                        special_log_add(element_get(dtype, x, i), element_get(dtype, y, i)));
        }
    } else {
        status_unwind_if(
            scalar_apply(&(ScalarCall){SCALARS[kind], dtype, dtype, {x, y}, out, count}));
    }
}

void bind_axis_step(Binder *binder, KernelId kernel, AxisParams params, Split split, Ref x,
                    Ref out) {
    params.size = split.size;
    params.inner = split.inner;
    double count = (double)split.outer * (double)split.size * (double)split.inner;
    bind_step(binder, &(StepSpec){kernel, STEP_PARAMS(params), STEP_BUFFERS(x, out),
                                  .tasks = split.outer * divide_up(split.inner, AXIS_TASK_COLUMNS),
                                  .cycles = count * (params.type == DT_F32 ? 0.25 : 2) +
                                            8.0 * (double)split.outer});
}

double cost_per_element(const Inference *in) {
    return (double)shape_count(&in->operands[0]->shape);
}
