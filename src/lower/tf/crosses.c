// Feature crosses of sparse, dense and ragged columns, each of which becomes splits and values.
#include "base/checked.h"
#include "lower/tf/host.h"

typedef struct Crossing {
    Builder *b;
    bool joins;
    bool hashes_integers; // by their low four bytes; otherwise each is its own hash
    ValueList operands;
} Crossing;

static void add_column(Crossing *c, Value *splits, Value *values) {
    if (c->joins && value_dtype(values) != DT_STRING) {
        values = build_value(c->b, &as_string_op, VALUES(values), NO_ATTRS);
    } else if (c->hashes_integers && value_dtype(values) == DT_I64) {
        values = build_cast(c->b, values, DT_I32);
    }
    ARRAY_PUSH(c->b->arena, c->operands, splits);
    ARRAY_PUSH(c->b->arena, c->operands, values);
}

// `first` is the operand with the indices; values and shape follow `count` apart.
static void add_sparse(Crossing *c, const Op *op, int first, int count) {
    Builder *b = c->b;
    Value *ids = tf_take(b, tf_operand_of_rank(b, op, first, 2), 1, 0),
          *rows = build_element(b, op_operand(op, first + 2 * count), 0);
    add_column(c, build_value(b, &row_splits_op, VALUES(ids, rows), NO_ATTRS),
               op_operand(op, first + count));
}

static void add_dense(Crossing *c, const Op *op, int operand) {
    Builder *b = c->b;
    Value *x = tf_operand_of_rank(b, op, operand, 2);
    add_column(c, tf_uniform_splits(b, build_dim(b, x, 0), build_dim(b, x, 1)), tf_flatten(b, x));
}

static Crossing start_crossing(Builder *b, bool joins, Value *separator) {
    Crossing c = {b, joins};
    ARRAY_PUSH(b->arena, c.operands, separator ? separator : tf_text(b, string_from("_X_")));
    return c;
}

static Values finish_crossing(Crossing *c, const char *method, AttrList attrs) {
    return build_op(
        c->b, &cross_op, VALUES_OF(c->operands),
        tf_attrs_with(c->b, attrs, "method", attr_text(c->b->arena, c->joins ? "join" : method)),
        4);
}

// The number of operands that follow the columns.
enum { PLAIN = 0, WITH_SEPARATOR = 1, WITH_HASH = 3 };

static void lower_sparse_cross(Builder *b, const Op *op, Value **results) {
    int extra = lowering_variant(op), end = op->operand_count - extra;
    build_require(b, op_int(op, "N", -1) <= end / 3, "N is more than its operands allow");
    int sparse = (int)int_max(op_int(op, "N", -1), -1);
    if (sparse < 0) { // the values, which are vectors, follow the indices
        for (sparse = 0; sparse < end && value_rank(op_operand(op, sparse)) == 2;) {
            sparse++;
        }
        sparse = sparse == end ? 0 : sparse;
    }
    Crossing c = start_crossing(
        b, extra == WITH_SEPARATOR || (extra == PLAIN && !op_bool(op, "hashed_output", false)),
        extra == WITH_SEPARATOR ? op_operand(op, end) : NULL);
    double strong = 0;
    if (extra == WITH_HASH && !value_is_splat(op_operand(op, end + 1), &strong)) {
        build_fail(b, RN_UNSUPPORTED, "strong_hash must be a constant");
    }
    c.hashes_integers = extra == WITH_HASH;
    for (int i = 0; i < sparse; i++) {
        add_sparse(&c, op, i, sparse);
    }
    c.hashes_integers = strong != 0;
    for (int i = 3 * sparse; i < end; i++) {
        add_dense(&c, op, i);
    }
    if (extra != WITH_HASH) {
        tf_set_results(op, results, finish_crossing(&c, "farm", op->attrs));
        return;
    }
    Constant *salt = value_constant(op_operand(op, end + 2));
    build_require(b, salt && salt->type->dtype == DT_I64 && constant_count(salt) == 2,
                  "salt must be two constant integers");
    tf_set_results(op, results,
                   finish_crossing(&c, strong != 0 ? "strong" : "fast",
                                   ATTRS({"num_buckets",
                                          attr_int(b->arena, build_known_int(b, op_operand(op, end),
                                                                             "num_buckets"))},
                                         {"salt", attr_ints(b->arena, constant_data(salt), 2)})));
}

static void lower_ragged_cross(Builder *b, const Op *op, Value **results) {
    String order = op_string(op, "input_order", "");
    int ragged = 0, sparse = 0;
    for (size_t i = 0; i < order.size; i++) {
        ragged += order.data[i] == 'R';
        sparse += order.data[i] == 'S';
    }
    Crossing c = start_crossing(b, !op_bool(op, "hashed_output", false), NULL);
    int next_ragged = 0, next_sparse = 2 * ragged, next_dense = 2 * ragged + 3 * sparse;
    for (size_t i = 0; i < order.size; i++) {
        if (order.data[i] == 'R') {
            add_column(&c, op_operand(op, ragged + next_ragged), op_operand(op, next_ragged));
            next_ragged++;
        } else if (order.data[i] == 'S') {
            add_sparse(&c, op, next_sparse++, sparse);
        } else {
            add_dense(&c, op, next_dense++);
        }
    }
    Values crossed = finish_crossing(&c, "farm", op->attrs);
    tf_set_results(
        op, results,
        VALUES(crossed.at[1], build_cast(b, crossed.at[3],
                                         tf_result_dtype(op, "out_row_splits_type", 1, DT_I64))));
}

const Lowering cross_lowerings[] = {
    {"tf.RaggedCross", .many = lower_ragged_cross},
    {"tf.SparseCross", .many = lower_sparse_cross, .variant = PLAIN},
    {"tf.SparseCrossHashed", .many = lower_sparse_cross, .variant = WITH_HASH},
    {"tf.SparseCrossV2", .many = lower_sparse_cross, .variant = WITH_SEPARATOR},
    {0},
};
