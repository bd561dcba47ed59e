// Counting values in bins.
#include "ops/host/host.h"
#include "ops/movement/movement.h"

#include <inttypes.h>
#include <math.h>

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

HOST_OP(dense_bincount, OP_DYNAMIC, 3, 1);
HOST_OP(sparse_bincount, OP_DYNAMIC, 5, 1);
HOST_OP(ragged_bincount, OP_DYNAMIC, 4, 1);
HOST_OP(histogram_fixed_width, OP_DYNAMIC, 3, 1);

const OpDef *const binning_ops[] = {&dense_bincount_op, &sparse_bincount_op, &ragged_bincount_op,
                                    &histogram_fixed_width_op, NULL};
