// set_operation(indices, values, shape) {set_operation}: on a sparse tensor whose last index tells
// which of two sets an entry is in (0 or 1), and whose other indices tell which pair of sets.
#include "ops/host/sets.h"

#include "ops/host/sparse.h"

static int compare_groups(const Sparse *x, int64_t a, int64_t b) {
    Sparse pair = {.rank = x->rank - 1};
    int64_t indices[2 * MAX_RANK];
    copy_bytes(indices, x->indices + a * x->rank, (size_t)pair.rank * sizeof *indices);
    copy_bytes(indices + pair.rank, x->indices + b * x->rank, (size_t)pair.rank * sizeof *indices);
    pair.indices = indices;
    return sparse_order(&pair, 0, 1);
}

static int compare_members(const void *sparse, int64_t a, int64_t b) {
    const Sparse *x = sparse;
    const Tensor *values = x->values;
    int order = compare_groups(x, a, b);
    if (order) {
        return order;
    }
    if (values->dtype == DT_STRING) {
        String left = ((const String *)values->data)[a], right = ((const String *)values->data)[b];
        size_t shared = left.size < right.size ? left.size : right.size;
        order = shared ? memcmp(left.data, right.data, shared) : 0;
        return order ? order : (left.size > right.size) - (left.size < right.size);
    }
    int64_t left = element_get_int(values->dtype, values->data, (size_t)a),
            right = element_get_int(values->dtype, values->data, (size_t)b);
    return (left > right) - (left < right);
}

static Status infer_set_operation(Inference *in) {
    host_match(in, SPARSE_OPERANDS "-> i64[?,r] T[?] i64[r]");
    DType dtype = in->operands[1]->dtype;
    Size rank = host_shape(in, 2)->dims[0];
    host_check(dtype == DT_STRING || dtype_is_integer(dtype), "sets hold integers or strings");
    host_check(!size_is_known(rank) || (rank >= 2 && rank <= MAX_RANK),
               "sets must have from 2 to %d axes", MAX_RANK);
    return OK;
}

static Status eval_set_operation(Evaluation *e) {
    static const char *const operations[] = {"a-b", "b-a", "intersection", "union", NULL};
    enum { IN_A = 1, IN_B = 2, UNION = 3 };
    int operation = op_choice(e->op, "set_operation", operations, UNION);
    Sparse x = sparse_checked(e, 0, 1, 2);
    int64_t *order = host_sorted_indices(e, x.count, compare_members, &x), count = 0,
            last = x.rank - 1;
    for (int64_t start = 0, end = 0; start < x.count; start = end) {
        int found = 0;
        for (; end < x.count && compare_members(&x, order[start], order[end]) == 0; end++) {
            found |= x.indices[order[end] * x.rank + last] ? IN_B : IN_A;
        }
        if (operation == UNION || found == operation + 1) {
            order[count++] = order[start];
        }
    }
    result_rows(e, 0, SHAPE(count, x.rank), x.indices, order);
    result_rows(e, 1, SHAPE(count), x.values->data, order);
    result_copy(e, 2, SHAPE(x.rank), x.shape);
    int64_t *indices = e->results[0].data, widest = 0;
    for (int64_t i = 0, place = 0; i < count; i++) {
        place = i > 0 && compare_groups(&x, order[i - 1], order[i]) == 0 ? place + 1 : 0;
        indices[i * x.rank + last] = place;
        widest = int_max(widest, place + 1);
    }
    ((int64_t *)e->results[2].data)[last] = widest;
    return OK;
}

HOST_OP(set_operation, OP_DYNAMIC, 3, 3);

const OpDef *const sets_ops[] = {&set_operation_op, NULL};
