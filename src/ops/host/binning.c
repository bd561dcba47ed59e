// Placing values among boundaries, and counting them in bins.
#include "ops/host/host_kernels.h"
#include "ops/movement/movement.h"

#include <inttypes.h>
#include <math.h>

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

// The counts of a bincount op: result 0, [rows, size].
typedef struct Bins {
    const Tensor *weights, *out;
    int64_t size;
    bool weighted, binary;
} Bins;

static Status infer_bins(Inference *in, Shape rows, int size) {
    Shape bins = host_shape_operand(in, size);
    host_set_result(in, 0, in->operands[size + 1]->dtype, shape_join(rows, &bins, 0));
    return OK;
}

// The operands `values`, then the size and the weights at `size` and after it.
static Bins bins_create(Evaluation *e, Shape rows, int values, int size) {
    Bins bins = {&e->operands[size + 1], &e->results[0], operand_int(e, size),
                 operand_count(e, size + 1) > 0, op_bool(e->op, "binary_output", false)};
    host_check(bins.size >= 0, "size must not be negative");
    host_check(!bins.weighted || shape_equal(&bins.weights->shape, &e->operands[values].shape),
               "weights must be empty, or have the shape of the values");
    shape_push(&rows, bins.size);
    result_zeros(e, 0, rows);
    return bins;
}

static void bins_add(const Bins *bins, int64_t row, int64_t bin, int64_t index) {
    host_check(bin >= 0, "value %" PRId64 " at %" PRId64 " is negative", bin, index);
    if (bin >= bins->size) {
        return;
    }
    size_t at = (size_t)(row * bins->size + bin);
    DType dtype = bins->out->dtype;
    void *out = bins->out->data;
    if (bins->binary) {
        element_set_int(dtype, out, at, 1);
    } else {
        element_set(
            dtype, out, at,
            element_get(dtype, out, at) +
                (bins->weighted ? element_get(dtype, bins->weights->data, (size_t)index) : 1));
    }
}

// A value past the last bin adds to one of a few spare ones, which costs less than a branch.
#define TALLY(Type)                                                                                \
    for (Type spares[8] = {0}, *rows[2] = {spares, (Type *)bins->out->data + row * size};          \
         i < end && tensor_index(&values, i) >= 0; i++) {                                          \
        int64_t bin = tensor_index(&values, i), fits = bin < size;                                 \
        Type *place = rows[fits] + ((bin & -fits) | (i & 7 & (fits - 1)));                         \
        *place = binary ? 1 : *place + (weights ? ((const Type *)weights)[i] : 1);                 \
    }

// Adds values `i` to `end` to one row.
static void bins_add_run(const Bins *bins, int64_t row, Tensor values, int64_t i, int64_t end) {
    const void *weights = bins->weighted ? bins->weights->data : NULL;
    int64_t size = bins->size;
    bool binary = bins->binary;
    if (bins->out->dtype == DT_F32) {
        TALLY(float)
    } else if (bins->out->dtype == DT_I32) {
        TALLY(uint32_t)
    } else if (bins->out->dtype == DT_I64) {
        TALLY(uint64_t)
    }
    for (; i < end; i++) {
        bins_add(bins, row, tensor_index(&values, i), i);
    }
}

static Shape dense_rows(const Shape *input) {
    host_check(input->rank <= 2, "input must have at most 2 axes");
    return shape_head(input, input->rank == 2);
}

static Status infer_dense_bincount(Inference *in) {
    host_match(in, "input:I[*] size:J[] weights:R[*]");
    return infer_bins(in, dense_rows(host_shape(in, 0)), 1);
}

static Status eval_dense_bincount(Evaluation *e) {
    Shape rows = dense_rows(&e->operands[0].shape);
    Bins bins = bins_create(e, rows, 0, 1);
    int64_t width = shape_tail_count(&e->operands[0].shape, rows.rank);
    for (int64_t row = 0, count = shape_count(&rows); row < count; row++) {
        bins_add_run(&bins, row, e->operands[0], row * width, (row + 1) * width);
    }
    return OK;
}

static Status infer_sparse_bincount(Inference *in) {
    host_match(in, "indices:i64[n,r] values:I[n] dense_shape:i64[r] size:J[] weights:R[*]");
    Shape shape = host_shape_operand(in, 2);
    host_check(shape.rank > 0, "dense_shape must not be empty");
    return infer_bins(in, shape_head(&shape, shape.rank > 1), 3);
}

static Status eval_sparse_bincount(Evaluation *e) {
    int64_t rank = operand_count(e, 2);
    Shape rows = shape_from_ints(operand_ints(e, 2), rank > 1);
    Bins bins = bins_create(e, rows, 1, 3);
    const int64_t *indices = operand_ints(e, 0);
    for (int64_t i = 0, count = operand_count(e, 1), limit = shape_count(&rows); i < count;) {
        int64_t row = rank > 1 ? indices[i * rank] : 0;
        host_check(row >= 0 && row < limit, "row %" PRId64 " is not in [0, %" PRId64 ")", row,
                   limit);
        int64_t first = i;
        while (i < count && (rank <= 1 || indices[i * rank] == row)) {
            i++;
        }
        bins_add_run(&bins, row, e->operands[1], first, i);
    }
    return OK;
}

static Status infer_ragged_bincount(Inference *in) {
    host_match(in, "splits:i64[?] values:I[?] size:J[] weights:R[*]");
    Size splits = host_shape(in, 0)->dims[0];
    host_check(splits != 0, "splits must not be empty");
    return infer_bins(in, SHAPE(size_is_known(splits) ? splits - 1 : SIZE_UNKNOWN), 2);
}

static Status eval_ragged_bincount(Evaluation *e) {
    const int64_t *splits = operand_splits(e, 0, operand_count(e, 1));
    int64_t rows = operand_count(e, 0) - 1;
    Bins bins = bins_create(e, SHAPE(rows), 1, 2);
    for (int64_t row = 0; row < rows; row++) {
        bins_add_run(&bins, row, e->operands[1], splits[row], splits[row + 1]);
    }
    return OK;
}

static Status infer_histogram_fixed_width(Inference *in) {
    host_match(in, "values:R[*] value_range:R[2] nbins:i32[]");
    host_set_result(in, 0, op_dtype(in->op, "dtype", DT_I32), host_shape_operand(in, 2));
    host_check(dtype_is_integer(in->results[0].dtype), "dtype must be an integer type");
    return OK;
}

static inline double real_at(const Tensor *x, int64_t i) {
    return x->dtype == DT_F32                         ? ((const float *)x->data)[i]
           : x->dtype == DT_I32 || x->dtype == DT_I64 ? (double)tensor_index(x, i)
                                                      : element_get(x->dtype, x->data, (size_t)i);
}

// Two values share a division, and are clamped without a branch.
static Status eval_histogram_fixed_width(Evaluation *e) {
    typedef double Reals __attribute__((vector_size(16)));
    typedef int64_t Masks __attribute__((vector_size(16)));
    const Tensor values = e->operands[0];
    DType dtype = values.dtype;
    double low = element_get(dtype, e->operands[1].data, 0),
           high = element_get(dtype, e->operands[1].data, 1);
    int64_t size = operand_int(e, 2);
    host_check(low < high && size > 0, "value_range must rise, and nbins must be positive");
    int64_t *counts = NEW_ARRAY(e->scratch, int64_t, (size_t)size);
    double step = high / (double)size - low / (double)size;
    const Reals last = {(double)size - 1, (double)size - 1};
    for (int64_t i = 0, count = tensor_count(&values); i < count; i += 2) {
        int64_t next = int_min(i + 1, count - 1);
        Reals pair = {real_at(&values, i), real_at(&values, next)}, places = (pair - low) / step;
        host_check(!isunordered(pair[0], pair[1]), "value %" PRId64 " is NaN",
                   isnan(pair[0]) ? i : next);
        Masks is_inside = places < last;
        places = (Reals)((((Masks)places & is_inside) | ((Masks)last & ~is_inside)) & (pair > low));
        counts[(int64_t)places[0]]++;
        counts[(int64_t)places[1]] += next - i;
    }
    result_ints(e, 0, SHAPE(size), counts);
    return OK;
}

KERNEL_OP(search_sorted, 2, 1);
HOST_OP(dense_bincount, OP_DYNAMIC, 3, 1);
HOST_OP(sparse_bincount, OP_DYNAMIC, 5, 1);
HOST_OP(ragged_bincount, OP_DYNAMIC, 4, 1);
HOST_OP(histogram_fixed_width, OP_DYNAMIC, 3, 1);

const OpDef *const binning_ops[] = {&search_sorted_op,         &dense_bincount_op,
                                    &sparse_bincount_op,       &ragged_bincount_op,
                                    &histogram_fixed_width_op, NULL};
