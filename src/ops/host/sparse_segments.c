// sparse_segment(data, indices, segment_ids, count) {divisor}: sums of gathered rows, as embedding
// columns make them. A negative count stands for one past the last id.
#include "ops/host/host.h"

#include <inttypes.h>
#include <math.h>

enum { BY_ONE, BY_COUNT, BY_ROOT };
static const char *const divisors[] = {"one", "count", "root", NULL};

typedef float Lanes __attribute__((vector_size(16), aligned(4), may_alias));

static void sum_floats(Evaluation *e, float *out, const int64_t *rows, int64_t count, int64_t width,
                       float divisor) {
    enum { LANES = sizeof(Lanes) / sizeof(float), BLOCK = 4 * LANES };
    const float *data = e->operands[0].data;
    int64_t column = 0;
    for (; column + BLOCK <= width; column += BLOCK) {
        Lanes a = {0}, b = {0}, c = {0}, d = {0};
        host_poll_row(e, column / BLOCK, (size_t)count);
        for (int64_t i = 0; i < count; i++) {
            const Lanes *row = (const Lanes *)(data + rows[i] * width + column);
            a += row[0];
            b += row[1];
            c += row[2];
            d += row[3];
        }
        Lanes *to = (Lanes *)(out + column);
        to[0] = a / divisor;
        to[1] = b / divisor;
        to[2] = c / divisor;
        to[3] = d / divisor;
    }
    for (; column + LANES <= width; column += LANES) {
        Lanes sum = {0};
        for (int64_t i = 0; i < count; i++) {
            sum += *(const Lanes *)(data + rows[i] * width + column);
        }
        *(Lanes *)(out + column) = sum / divisor;
    }
    for (; column < width; column++) {
        float sum = 0;
        for (int64_t i = 0; i < count; i++) {
            sum += data[rows[i] * width + column];
        }
        out[column] = sum / divisor;
    }
}

#define ADD_INTEGERS(Type)                                                                         \
    case sizeof(Type): {                                                                           \
        typedef Type Run __attribute__((vector_size(16), aligned(1), may_alias));                  \
        int64_t i = 0;                                                                             \
        for (int64_t lanes = sizeof(Run) / sizeof(Type); i + lanes <= count; i += lanes) {         \
            *(Run *)((Type *)sums + i) += *(const Run *)((const Type *)terms + i);                 \
        }                                                                                          \
        for (; i < count; i++) {                                                                   \
            ((Type *)sums)[i] += ((const Type *)terms)[i];                                         \
        }                                                                                          \
    } break

static void add_integers(void *sums, const void *terms, size_t size, int64_t count) {
    switch (size) {
        ADD_INTEGERS(uint8_t);
        ADD_INTEGERS(uint16_t);
        ADD_INTEGERS(uint32_t);
        ADD_INTEGERS(uint64_t);
    default:
        break;
    }
}

static void sum_reals(Evaluation *e, void *out, const int64_t *rows, int64_t count, int64_t width,
                      double divisor) {
    const Tensor *data = &e->operands[0];
    for (int64_t column = 0; column < width; column++) {
        double sum = 0;
        host_poll_row(e, column, (size_t)count);
        for (int64_t i = 0; i < count; i++) {
            sum += element_get(data->dtype, data->data, (size_t)(rows[i] * width + column));
        }
        element_set(data->dtype, out, (size_t)column, sum / divisor);
    }
}

static Status infer_sparse_segment(Inference *in) {
    host_match(in, "data:R[?,...] indices:I[n] segment_ids:J[n] num_segments:i64[] -> R[?,...]");
    in->results[0].shape.dims[0] = host_shape_operand(in, 3).dims[0];
    host_check(dtype_is_float(in->operands[0]->dtype) ||
                   op_choice(in->op, "divisor", divisors, BY_ONE) == BY_ONE,
               "data must have a float type");
    return OK;
}

static Status eval_sparse_segment(Evaluation *e) {
    const Tensor *data = &e->operands[0];
    const int64_t *rows = operand_ints(e, 1), *ids = operand_ints(e, 2);
    int64_t count = operand_count(e, 1), segments = operand_int(e, 3),
            width = shape_tail_count(&data->shape, 1);
    if (segments < 0) {
        segments = count ? int_max(int_min(ids[count - 1], MAX_ELEMENTS) + 1, 0) : 0;
    }
    result_zeros(e, 0, shape_join(SHAPE(segments), &data->shape, 1));
    int by = op_choice(e->op, "divisor", divisors, BY_ONE);
    for (int64_t start = 0, end = 0; start < count; start = end) {
        int64_t id = ids[start];
        host_check(id >= 0 && id < segments && (start == 0 || id > ids[start - 1]),
                   "segment id %" PRId64 " is out of order, or not in [0, %" PRId64 ")", id,
                   segments);
        for (; end < count && ids[end] == id; end++) {
            host_check(rows[end] >= 0 && rows[end] < data->shape.dims[0],
                       "index %" PRId64 " is not in [0, %" PRId64 ")", rows[end],
                       data->shape.dims[0]);
        }
        double size = (double)(end - start), divisor = by == BY_ONE     ? 1
                                                       : by == BY_COUNT ? size
                                                                        : sqrt(size);
        host_poll_row(e, id, (size_t)((end - start) * width));
        void *out = element_at(&e->results[0], id * width);
        if (data->dtype == DT_F32) {
            sum_floats(e, out, rows + start, end - start, width, (float)divisor);
        } else if (dtype_is_integer(data->dtype)) {
            for (int64_t i = start; i < end; i++) {
                host_poll_row(e, i, (size_t)width);
                add_integers(out, element_at(data, rows[i] * width), dtype_size(data->dtype),
                             width);
            }
        } else {
            sum_reals(e, out, rows + start, end - start, width, divisor);
        }
    }
    return OK;
}

HOST_OP(sparse_segment, OP_DYNAMIC, 4, 1);

const OpDef *const sparse_segments_ops[] = {&sparse_segment_op, NULL};
