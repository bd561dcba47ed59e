// set_operation(indices, values, shape) {set_operation}: on a sparse tensor whose last index tells
// which of two sets an entry is in (0 or 1), and whose other indices tell which pair of sets.
#include "ops/host/key_index.h"
#include "ops/host/sparse.h"

static int by_bytes(const void *strings, int64_t a, int64_t b) {
    String left = ((const String *)strings)[a], right = ((const String *)strings)[b];
    size_t shared = left.size < right.size ? left.size : right.size;
    int order = shared ? memcmp(left.data, right.data, shared) : 0;
    return order ? order : (left.size > right.size) - (left.size < right.size);
}

// Integers that order as the values do.
static const int64_t *value_ranks(Evaluation *e, int64_t count) {
    if (e->operands[1].dtype != DT_STRING) {
        return operand_ints(e, 1);
    }
    KeyIndex index = key_index_create(e->scratch, DT_STRING, 1, 0);
    int64_t *numbers = host_scratch(e, count, sizeof *numbers);
    key_index_add_all(e, &index, operand_strings(e, 1), count, numbers);
    int64_t distinct = (int64_t)index.count, *ranks = host_scratch(e, distinct, sizeof *ranks);
    const int64_t *order = host_sorted_indices(e, distinct, by_bytes, index.keys);
    for (int64_t i = 0; i < distinct; i++) {
        ranks[order[i]] = i;
    }
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = ranks[numbers[i]];
    }
    return numbers;
}

// The entries with their values in place of their last index.
static Sparse members_of(Evaluation *e, Sparse x) {
    const int64_t *ranks = value_ranks(e, x.count);
    int64_t *indices = host_scratch(e, x.count * x.rank, sizeof *indices);
    copy_bytes(indices, x.indices, (size_t)(x.count * x.rank) * sizeof *indices);
    for (int64_t i = 0; i < x.count; i++) {
        indices[(i + 1) * x.rank - 1] = ranks[i];
    }
    x.indices = indices;
    return x;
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
    Sparse members = members_of(e, x);
    const uint64_t *keys;
    int64_t *order = sparse_sorted(e, &members, &keys), count = 0, last = x.rank - 1;
    for (int64_t start = 0, end = 0; start < x.count; start = end) {
        int found = 0;
        for (; end < x.count && keys[order[start]] == keys[order[end]]; end++) {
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
        bool continues = i > 0;
        for (int64_t axis = 0; i > 0 && axis < last; axis++) {
            continues &= indices[i * x.rank + axis] == indices[(i - 1) * x.rank + axis];
        }
        place = (place + 1) * continues;
        indices[i * x.rank + last] = place;
        widest = int_max(widest, place + 1);
    }
    ((int64_t *)e->results[2].data)[last] = widest;
    return OK;
}

HOST_OP(set_operation, OP_DYNAMIC, 3, 3);

const OpDef *const sets_ops[] = {&set_operation_op, NULL};
