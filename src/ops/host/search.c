// Placing values among sorted boundaries.
#include "ops/host/host_kernels.h"
#include "ops/movement/movement.h"

static inline bool is_less(DType dtype, const void *a, size_t i, const void *b, size_t j) {
    switch (dtype) {
    case DT_F32:
        return ((const float *)a)[i] < ((const float *)b)[j];
    case DT_F64:
        return ((const double *)a)[i] < ((const double *)b)[j];
    case DT_U64:
        return ((const uint64_t *)a)[i] < ((const uint64_t *)b)[j];
    default:
        return ((const int64_t *)a)[i] < ((const int64_t *)b)[j];
    }
}

// search_sorted(sorted, values) {upper, out_type}: each row of values in its row of `sorted`.
static Status infer_search_sorted(Inference *in) {
    host_match(in, "sorted_inputs:R[b,?] values:R[b,n] -> _[b,n]");
    DType dtype = in->results[0].dtype = op_dtype(in->op, "out_type", DT_I32);
    host_check(dtype == DT_I32 || dtype == DT_I64, "out_type must be int32 or int64");
    return OK;
}

static inline void set_place(const Tensor *out, size_t at, size_t place) {
    if (out->dtype == DT_I32) {
        ((int32_t *)out->data)[at] = (int32_t)place;
    } else {
        ((int64_t *)out->data)[at] = (int64_t)place;
    }
}

// Takes the steps of std::lower_bound or upper_bound, without a branch that depends on the data.
// Several searches run side by side, so that their loads overlap.
static inline __attribute__((always_inline)) void search_row(Evaluation *e, const void *sorted,
                                                             const void *values, DType dtype,
                                                             bool upper, size_t row) {
    enum { GROUP = 8 };
    const Tensor *out = &e->results[0];
    size_t width = (size_t)operand_dim(e, 0, 1), count = (size_t)operand_dim(e, 1, 1);
    for (size_t start = row * count, end = start + count; start < end; start += GROUP) {
        size_t size = end - start < GROUP ? end - start : GROUP, first[GROUP] = {0}, left[GROUP];
        for (size_t i = 0; i < GROUP; i++) {
            left[i] = width;
        }
        for (size_t most = width; most > 0; most /= 2) {
            for (size_t i = 0; i < size; i++) {
                size_t half = left[i] / 2, is_open = left[i] > 0;
                size_t middle = row * width + ((first[i] + half) & -is_open);
                size_t after =
                    is_open & (upper ? !is_less(dtype, values, start + i, sorted, middle)
                                     : is_less(dtype, sorted, middle, values, start + i));
                first[i] += (half + 1) & -after;
                left[i] = half - (after & ~left[i]);
            }
        }
        for (size_t i = 0; i < size; i++) {
            set_place(out, start + i, first[i]);
        }
    }
}

// In a row that is sorted, any steps give the same places, and these take half the work.
static inline __attribute__((always_inline)) void search_sorted_row(Evaluation *e,
                                                                    const void *sorted,
                                                                    const void *values, DType dtype,
                                                                    bool upper, size_t row) {
    enum { GROUP = 4 };
    const Tensor *out = &e->results[0];
    size_t width = (size_t)operand_dim(e, 0, 1), count = (size_t)operand_dim(e, 1, 1);
    size_t corner = row * width;
    bool is_sorted = width > 0 && count >= GROUP && count >= width / 8;
    for (size_t i = corner + 1; is_sorted && i < corner + width; i++) {
        is_sorted = dtype == DT_F32 ? ((const float *)sorted)[i - 1] <= ((const float *)sorted)[i]
                    : dtype == DT_F64
                        ? ((const double *)sorted)[i - 1] <= ((const double *)sorted)[i]
                        : !is_less(dtype, sorted, i, sorted, i - 1);
    }
    if (!is_sorted) {
        search_row(e, sorted, values, dtype, upper, row);
        return;
    }
    for (size_t next = 0; next < count; next += GROUP) {
        size_t start = row * count + (next + GROUP < count ? next : count - GROUP);
        size_t places[GROUP] = {corner, corner, corner, corner};
        for (size_t left = width; left > 0; left /= 2) {
            size_t half = left - left / 2;
#pragma GCC unroll 4
            for (size_t i = 0; i < GROUP; i++) {
                size_t middle = places[i] + half - 1;
                bool after = upper ? !is_less(dtype, values, start + i, sorted, middle)
                                   : is_less(dtype, sorted, middle, values, start + i);
                places[i] += half & -(size_t)after;
            }
        }
        for (size_t i = 0; i < GROUP; i++) {
            set_place(out, start + i, places[i] - corner);
        }
    }
}

static Status eval_search_sorted(Evaluation *e) {
    bool upper = op_bool(e->op, "upper", false);
    DType dtype = e->operands[0].dtype;
    const void *sides[2];
    for (int i = 0; i < 2; i++) {
        sides[i] = dtype == DT_F64 || dtype == DT_U64 ? e->operands[i].data
                   : dtype_is_float(dtype)            ? (const void *)operand_floats(e, i)
                                                      : operand_ints(e, i);
    }
    for (size_t row = 0; row < (size_t)e->results[0].shape.dims[0]; row++) {
        if (dtype == DT_F64) {
            search_sorted_row(e, sides[0], sides[1], DT_F64, upper, row);
        } else if (dtype == DT_U64) {
            search_row(e, sides[0], sides[1], DT_U64, upper, row);
        } else if (dtype_is_float(dtype)) {
            search_sorted_row(e, sides[0], sides[1], DT_F32, upper, row);
        } else {
            search_sorted_row(e, sides[0], sides[1], DT_I64, upper, row);
        }
    }
    return OK;
}

static bool bind_search_sorted(Binder *binder) {
    const Type *sorted = binder->types->operands[0], *out = binder->types->results;
    SearchParams params = {sorted->dtype,
                           out->dtype,
                           (int32_t)out->shape.dims[0],
                           (int32_t)sorted->shape.dims[1],
                           (int32_t)out->shape.dims[1],
                           op_bool(binder->op, "upper", false)};
    return dtype_is_number(sorted->dtype) &&
           host_bind(binder, (StepSpec){KERNEL_search_sorted, STEP_PARAMS(params)});
}

KERNEL_OP(search_sorted, 2, 1);

const OpDef *const search_ops[] = {&search_sorted_op, NULL};
