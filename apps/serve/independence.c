// Proving that a signature treats the rows of a batch separately, by following the batch axis
// through its compiled ops. An op that is not known to keep rows apart ends the proof.
#include "serve/versions.h"

#include "api/model.h"
#include "ir/named.h"
#include "ops/build.h"
#include "ops/host/examples.h"

typedef enum Role {
    ROLE_SHARED, // the same for any batch
    ROLE_ROWS,   // along `axis`, each row has `multiple` places of its own, in order
    ROLE_COUNT,  // `multiple` times the number of rows
    ROLE_MIXED,  // anything else
} Role;

typedef struct Fact {
    Role role;
    int axis;
    int64_t multiple;
} Fact;

static const Fact MIXED = {ROLE_MIXED};

static Fact fact_of(const Table *facts, const Value *value) {
    const Fact *fact = table_get(facts, KEY_OF(value));
    return fact ? *fact : (Fact){ROLE_SHARED};
}

static void set_fact(Table *facts, const Value *value, Fact fact) {
    Fact *copy = NEW(facts->arena, Fact);
    *copy = fact;
    table_set(facts, KEY_OF(value), copy);
}

// Nothing is known of a mixed value, so it is the same as no other.
static bool same_fact(Fact a, Fact b) {
    return a.role != ROLE_MIXED && a.role == b.role && a.axis == b.axis && a.multiple == b.multiple;
}

static Fact moved_to(Fact fact, int axis) {
    return fact.role == ROLE_ROWS && axis >= 0 ? (Fact){ROLE_ROWS, axis, fact.multiple} : MIXED;
}

static bool are_shared(const Table *facts, const Op *op, int from, int to) {
    for (int i = from; i < to && i < op->operand_count; i++) {
        if (fact_of(facts, op_operand(op, i)).role != ROLE_SHARED) {
            return false;
        }
    }
    return true;
}

// For operands that broadcast, but for the last `inner` axes.
static Fact through_broadcasting(const Table *facts, const Op *op, int inner) {
    int rank = value_rank(op_result(op, 0));
    Fact found = MIXED;
    for (int i = 0; i < op->operand_count; i++) {
        Fact fact = fact_of(facts, op_operand(op, i));
        found = fact.role == ROLE_ROWS
                    ? moved_to(fact, fact.axis + rank - value_rank(op_operand(op, i)))
                    : found;
    }
    for (int i = 0; i < op->operand_count && found.role == ROLE_ROWS; i++) {
        const Value *x = op_operand(op, i);
        Fact fact = fact_of(facts, x);
        int axis = found.axis - rank + value_rank(x);
        found = (fact.role == ROLE_SHARED ? axis < 0 || value_size(x, axis) == 1
                                          : same_fact(fact, moved_to(found, axis)))
                    ? found
                    : MIXED;
    }
    return found.axis < rank - inner ? found : MIXED;
}

// Rows stay whole where the sizes before them keep their product, and those after divide a row.
static Fact through_reshape(Fact fact, const Shape *from, const Shape *to) {
    int64_t before = shape_product(from, 0, fact.axis), row = fact.multiple, part = 1;
    int axis = 0;
    while (axis < to->rank && size_is_known(to->dims[axis])) {
        axis++;
    }
    if (fact.role != ROLE_ROWS || axis == to->rank || !size_is_known(before) ||
        before != shape_product(to, 0, axis)) {
        return MIXED;
    }
    int next = axis + 1;
    for (int i = fact.axis + 1; i <= from->rank; i++) {
        if (i < from->rank && size_is_known(from->dims[i])) {
            row *= from->dims[i];
            continue;
        }
        for (; next < to->rank && size_is_known(to->dims[next]); next++) {
            part *= to->dims[next];
        }
        if (i < from->rank ? next == to->rank || !size_same(from->dims[i], to->dims[next++])
                           : next < to->rank) {
            return MIXED;
        }
    }
    return part > 0 && row > 0 && row % part == 0 ? (Fact){ROLE_ROWS, axis, row / part} : MIXED;
}

// The size operands from `first` on: one may count the rows, and gives their axis.
static Fact sized_by_rows(const Table *facts, const Op *op, int first) {
    Fact found = {ROLE_SHARED};
    for (int i = first; i < op->operand_count; i++) {
        Fact fact = fact_of(facts, op_operand(op, i));
        if (fact.role != ROLE_SHARED) {
            found = fact.role == ROLE_COUNT && found.role == ROLE_SHARED
                        ? (Fact){ROLE_ROWS, i - first, fact.multiple}
                        : MIXED;
        }
    }
    return found;
}

static Fact through_product(const Table *facts, const Op *op, Fact x) {
    int rank = value_rank(op_operand(op, 0));
    if (op_code(op) == OP_DOT && !are_shared(facts, op, 1, 2)) {
        return through_broadcasting(facts, op, 2);
    }
    if (op_code(op) == OP_DOT) {
        bool transposed = op_bool(op, "transpose_x", false);
        x = value_rank(op_operand(op, 1)) != 2 || x.axis == rank - 1 - transposed
                ? MIXED
                : moved_to(x, x.axis == rank - 1 ? rank - 2 : x.axis);
    } else if (x.axis != 0) {
        return MIXED;
    }
    bool has_residual = op_code(op) != OP_CONV_TRANSPOSE && op->operand_count == 4;
    return (has_residual
                ? are_shared(facts, op, 1, 3) && same_fact(x, fact_of(facts, op_operand(op, 3)))
                : are_shared(facts, op, 1, op->operand_count))
               ? x
               : MIXED;
}

static Fact through_gather(const Table *facts, const Op *op, Fact x) {
    Fact indices = fact_of(facts, op_operand(op, 1));
    int axis = (int)op_int(op, "axis", 0);
    if (op_int(op, "batch_dims", 0) > 0) {
        return x.axis == 0 && same_fact(x, indices) ? x : MIXED;
    }
    if (x.role == ROLE_SHARED) {
        return moved_to(indices, axis + indices.axis);
    }
    return indices.role != ROLE_SHARED || x.axis == axis
               ? MIXED
               : moved_to(x, x.axis < axis ? x.axis : x.axis + value_rank(op_operand(op, 1)) - 1);
}

// For ops whose other operands are shared.
static Fact through_unary(const Op *op, Fact x) {
    static const char *const elementwise[] = {"rn.string_lower",
                                              "rn.string_upper",
                                              "rn.string_strip",
                                              "rn.regex_replace",
                                              "rn.string_to_hash_bucket_fast",
                                              "rn.string_to_hash_bucket_strong",
                                              "rn.string_to_number",
                                              "rn.as_string",
                                              "rn.table_find",
                                              NULL};
    int axis = (int)op_int(op, "axis", -1), last = value_rank(op_operand(op, 0)) - 1;
    switch (op_code(op)) {
    case OP_DIM:
        return axis == x.axis ? (Fact){ROLE_COUNT, 0, x.multiple} : (Fact){ROLE_SHARED};
    case OP_POOL:
    case OP_RESIZE:
        return x.axis == 0 ? x : MIXED;
    case OP_SOFTMAX:
    case OP_NORM:
    case OP_FFT:
    case OP_TOP_K:
        return x.axis < last ? x : MIXED;
    case OP_REDUCE:
        return op_axes(op) >> x.axis & 1 ? MIXED : x;
    case OP_CUMULATE:
        return axis == x.axis ? MIXED : x;
    case OP_ARG_REDUCE:
        return axis == x.axis ? MIXED : moved_to(x, x.axis - (axis < x.axis));
    case OP_PAD:
        return size_same(value_size(op_operand(op, 0), x.axis),
                         value_size(op_result(op, 0), x.axis))
                   ? x
                   : MIXED;
    case OP_TRANSPOSE: {
        Ints permutation = op_ints(op, "permutation");
        for (axis = 0; permutation.at[axis] != x.axis;) {
            axis++;
        }
        return moved_to(x, axis);
    }
    default:
        return op_is_among(op, elementwise) && value_rank(op_result(op, 0)) == last + 1 &&
                       (op->operand_count < 2 || value_rank(op_operand(op, 1)) == 0)
                   ? x
                   : MIXED;
    }
}

static Fact through(const Table *facts, const Op *op) {
    Fact x = fact_of(facts, op_operand(op, 0));
    switch (op_code(op)) {
    case OP_MAP:
        return x.role == ROLE_COUNT && op_scalar(op) == SCALAR_CAST &&
                       dtype_is_signed(value_dtype(op_result(op, 0))) &&
                       dtype_size(value_dtype(op_result(op, 0))) >= 4
                   ? x
                   : through_broadcasting(facts, op, 0);
    case OP_RESHAPE:
        return through_reshape(x, value_shape(op_operand(op, 0)), value_shape(op_result(op, 0)));
    case OP_BROADCAST: {
        Fact sized = sized_by_rows(facts, op, 1);
        int axis = sized.axis - value_rank(op_result(op, 0)) + value_rank(op_operand(op, 0));
        return (x.role == ROLE_SHARED ? axis < 0 || value_size(op_operand(op, 0), axis) == 1
                                      : same_fact(x, moved_to(sized, axis)))
                   ? sized
                   : MIXED;
    }
    case OP_SLICE: {
        Ints steps = op_ints(op, "steps");
        return x.role == ROLE_ROWS && are_shared(facts, op, 1, 2) &&
                       same_fact(x, sized_by_rows(facts, op, 2)) &&
                       (x.axis >= steps.count || steps.at[x.axis] == 1)
                   ? x
                   : MIXED;
    }
    case OP_CONCAT:
        for (int i = 1; i < op->operand_count; i++) {
            x = same_fact(x, fact_of(facts, op_operand(op, i))) ? x : MIXED;
        }
        return x.role == ROLE_ROWS && x.axis != op_int(op, "axis", 0) ? x : MIXED;
    case OP_GATHER:
        return through_gather(facts, op, x);
    case OP_DOT:
    case OP_CONV:
    case OP_CONV_TRANSPOSE:
        return x.role == ROLE_ROWS ? through_product(facts, op, x) : MIXED;
    default:
        if (op_is_named(op, "rn.attention")) {
            return through_broadcasting(facts, op, 2);
        }
        return x.role == ROLE_ROWS && are_shared(facts, op, 1, op->operand_count)
                   ? through_unary(op, x)
                   : MIXED;
    }
}

// A dense feature of a fixed shape has a row for each example. Others are sized by the whole batch.
static void follow_features(Table *facts, const Op *op) {
    Fact x = fact_of(facts, op_operand(op, 0));
    bool sequence = op_bool(op, "sequence", false);
    bool has_rows = x.role == ROLE_ROWS && !sequence && are_shared(facts, op, 1, op->operand_count);
    const Attr *layouts = op_require_attr(op, "layouts", ATTR_ARRAY),
               *shapes = op_require_attr(op, "shapes", ATTR_ARRAY);
    int result = 0;
    for (size_t i = 0; i < layouts->array.count; i++) {
        FeatureLayout layout = (FeatureLayout)layouts->array.at[i]->integer;
        bool is_fixed =
            layout == FEATURE_DENSE && shape_is_static(&shapes->array.at[i]->type->shape);
        for (int j = 0; j < feature_result_count(layout, sequence); j++) {
            set_fact(facts, op_result(op, result++), has_rows && is_fixed ? x : MIXED);
        }
    }
}

static bool follow_block(Table *facts, const Block *block);

static bool follow_scan(Table *facts, const Op *op) {
    const Block *body = op_body(op, 0);
    int carried = (int)op_int(op, "carried", 0), last = op->operand_count - 1;
    for (int i = 0; i < last; i++) {
        Fact fact = fact_of(facts, op_operand(op, i));
        set_fact(facts, body->arguments.at[i + 1],
                 i < carried || fact.role == ROLE_SHARED ? fact : moved_to(fact, fact.axis - 1));
    }
    bool holds = are_shared(facts, op, last, last + 1) && follow_block(facts, body);
    for (int i = 0; i < op->result_count && holds; i++) {
        Fact fact = fact_of(facts, op_operand(body->last, i));
        holds = i >= carried || same_fact(fact, fact_of(facts, op_operand(op, i)));
        set_fact(facts, op_result(op, i),
                 i < carried || fact.role == ROLE_SHARED ? fact : moved_to(fact, fact.axis + 1));
    }
    return holds;
}

static bool follow_block(Table *facts, const Block *block) {
    for (const Op *op = block->first; op != block->last; op = op->next) {
        if (op->region_count) {
            if (op_code(op) != OP_SCAN || !follow_scan(facts, op)) {
                return false;
            }
        } else if (are_shared(facts, op, 0, op->operand_count)) {
            continue;
        } else if (op_is_named(op, "rn.parse_features")) {
            follow_features(facts, op);
        } else {
            // A check across rows could pass for a batch, and fail for one of its callers.
            if (op_code(op) == OP_ASSERT && fact_of(facts, op_operand(op, 0)).role > ROLE_ROWS) {
                return false;
            }
            Fact fact = op->result_count ? through(facts, op) : MIXED;
            for (int i = 0; i < op->result_count; i++) {
                set_fact(
                    facts, op_result(op, i),
                    i && !shape_equal(value_shape(op_result(op, i)), value_shape(op_result(op, 0)))
                        ? MIXED
                        : fact);
            }
        }
    }
    return true;
}

bool rows_are_independent(Arena *scratch, const rn_signature *signature) {
    const Fact rows = {ROLE_ROWS, 0, 1};
    if (!signature->compiled || signature->writes_state || !signature->input_count) {
        return false;
    }
    const Block *body = op_body(signature->compiled, 0);
    Table facts = {.arena = scratch};
    bool holds = true;
    for (size_t i = 0; i < body->arguments.count; i++) {
        const Value *argument = body->arguments.at[i];
        holds = holds && value_rank(argument) > 0 && !size_is_known(value_size(argument, 0));
        set_fact(&facts, argument, rows);
    }
    holds = holds && follow_block(&facts, body);
    for (int i = 0; holds && i < body->last->operand_count; i++) {
        holds = same_fact(fact_of(&facts, op_operand(body->last, i)), rows);
    }
    return holds;
}
