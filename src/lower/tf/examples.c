// The ParseExample family. Its ops differ in where they keep keys and in the order of results.
#include "ops/host/examples.h"
#include "lower/tf/host.h"
#include "ops/host/host.h"

typedef ARRAY(const Attr *) AttrArray;

// Features of one layout. Part j of feature i is the source op's result parts[j] + i.
typedef struct Group {
    StringList keys;
    int parts[3];
} Group;

// One part of the message: its features, or its feature lists.
typedef struct Request {
    bool sequence;
    Group groups[3];    // by layout
    const char *shapes; // the attribute that holds the dense shapes
    int first_default;
    const bool *optional; // for each dense feature list
} Request;

static StringList constant_keys(Builder *b, const Op *op, int first, int count) {
    StringList keys = {0};
    for (int i = first; i < first + count; i++) {
        Constant *constant = value_constant(op_operand(op, i));
        if (!constant || constant->type->dtype != DT_STRING) {
            build_fail(b, RN_UNSUPPORTED, "the keys of features must be constant strings");
        }
        for (int64_t j = 0; j < constant_count(constant); j++) {
            ARRAY_PUSH(b->arena, keys, ((const String *)constant_data(constant))[j]);
        }
    }
    return keys;
}

static StringList attribute_keys(Builder *b, const Op *op, const char *name) {
    StringList keys = {0};
    for (size_t i = 0; i < host_list_count(op, name); i++) {
        ARRAY_PUSH(b->arena, keys, host_list_at(op, name, i, ATTR_STRING)->string);
    }
    return keys;
}

// Places the parts of a group's results one after another from `*next`.
static void place(Request *r, FeatureLayout layout, int from, int to, int *next) {
    for (int part = from; part < to; part++) {
        r->groups[layout].parts[part] = *next;
        *next += (int)r->groups[layout].keys.count;
    }
}

static void place_all(Request *r, int *next) {
    for (FeatureLayout layout = FEATURE_SPARSE; layout <= FEATURE_RAGGED; layout++) {
        place(r, layout, 0, feature_result_count(layout, r->sequence), next);
    }
}

// A scalar input is parsed as one row, which its results then lack.
static Value *without_batch(Builder *b, Value *x, FeatureLayout layout, int part) {
    if (layout == FEATURE_DENSE) {
        return build_squeeze(b, x, 1);
    }
    if (layout == FEATURE_RAGGED || part == 1) {
        return x;
    }
    return build_slice_axis(b, x, -1, build_size(b, 1), tf_plus(b, build_dim(b, x, -1), -1));
}

static void parse(Builder *b, const Op *op, const Request *r, Value **results) {
    Value *serialized = op_operand(op, 0);
    build_require(b, value_rank(serialized) <= 1, "serialized must be a scalar or a vector");
    Arena *arena = b->arena;
    AttrArray keys = {0}, layouts = {0}, types = {0}, split_types = {0}, shapes = {0},
              optional = {0};
    ValueList operands = {0};
    ARRAY_PUSH(arena, operands, tf_flatten(b, serialized));
    int count = 0;
    for (FeatureLayout layout = FEATURE_SPARSE; layout <= FEATURE_RAGGED; layout++) {
        const Group *group = &r->groups[layout];
        bool dense = layout == FEATURE_DENSE;
        for (int i = 0; i < (int)group->keys.count; i++) {
            ARRAY_PUSH(arena, keys, attr_string(arena, group->keys.at[i]));
            ARRAY_PUSH(arena, layouts, attr_int(arena, layout));
            ARRAY_PUSH(arena, types,
                       attr_dtype(arena, value_dtype(op_result(
                                             op, group->parts[layout == FEATURE_SPARSE] + i))));
            ARRAY_PUSH(arena, split_types,
                       attr_dtype(arena, layout == FEATURE_RAGGED
                                             ? value_dtype(op_result(op, group->parts[1] + i))
                                             : DT_I64));
            ARRAY_PUSH(arena, shapes,
                       dense ? host_list_at(op, r->shapes, (size_t)i, ATTR_SHAPE)
                             : attr_shape(arena, SCALAR_SHAPE));
            ARRAY_PUSH(arena, optional, attr_bool(dense && r->optional && r->optional[i]));
            if (dense && !r->sequence) {
                ARRAY_PUSH(arena, operands, op_operand(op, r->first_default + i));
            }
            count += feature_result_count(layout, r->sequence);
        }
    }
    if (count == 0) {
        return;
    }
#define LISTED(name) {#name, attr_array(arena, (name).at, (name).count)}
    Value *const *parsed =
        build_op(b, &parse_features_op, VALUES_OF(operands),
                 ATTRS({"sequence", attr_bool(r->sequence)}, LISTED(keys), LISTED(layouts),
                       LISTED(types), LISTED(split_types), LISTED(shapes), LISTED(optional)),
                 count)
            .at;
#undef LISTED
    for (FeatureLayout layout = FEATURE_SPARSE; layout <= FEATURE_RAGGED; layout++) {
        for (int i = 0; i < (int)r->groups[layout].keys.count; i++) {
            for (int part = 0; part < feature_result_count(layout, r->sequence); part++, parsed++) {
                int first = r->groups[layout].parts[part];
                if (first >= 0) {
                    results[op_result(op, first + i)->index] =
                        value_rank(serialized) ? *parsed : without_batch(b, *parsed, layout, part);
                }
            }
        }
    }
}

enum { FIRST_VERSION, SECOND_VERSION, SINGLE };

static void lower_parse_example(Builder *b, const Op *op, Value **results) {
    int dense = (int)host_list_count(op, "dense_shapes"), next = 0, version = lowering_variant(op);
    Request r = {.shapes = "dense_shapes", .first_default = op->operand_count - dense};
    int sparse = op->operand_count - 2 - 2 * dense;
    for (int i = FEATURE_SPARSE; i <= FEATURE_RAGGED; i++) {
        if (version == SECOND_VERSION) {
            r.groups[i].keys = constant_keys(b, op, 2 + i, 1);
        } else if (i != FEATURE_RAGGED) {
            r.groups[i].keys = version == SINGLE
                                   ? attribute_keys(b, op, i ? "dense_keys" : "sparse_keys")
                                   : constant_keys(b, op, i ? 2 + sparse : 2, i ? dense : sparse);
        }
    }
    place_all(&r, &next);
    build_require(b, next == op->result_count, "the keys do not fit the results");
    parse(b, op, &r, results);
}

static const bool *listed_among(Builder *b, StringList keys, StringList listed) {
    bool *found = NEW_ARRAY(b->arena, bool, keys.count);
    for (size_t i = 0; i < keys.count; i++) {
        for (size_t j = 0; j < listed.count; j++) {
            found[i] |= string_equal(keys.at[i], listed.at[j]);
        }
    }
    return found;
}

static void lower_parse_sequence_example(Builder *b, const Op *op, Value **results) {
    static const char *const names[] = {"context_sparse_keys", "context_dense_keys",
                                        "feature_list_sparse_keys", "feature_list_dense_keys"};
    int dense = (int)host_list_count(op, "context_dense_shapes"), next = 0;
    Request context = {.shapes = "context_dense_shapes",
                       .first_default = op->operand_count - dense},
            lists = {.sequence = true, .shapes = "feature_list_dense_shapes"};
    StringList *list_keys = &lists.groups[FEATURE_DENSE].keys;
    if (lowering_variant(op) == SECOND_VERSION) {
        for (int i = FEATURE_SPARSE; i <= FEATURE_RAGGED; i++) {
            context.groups[i].keys = constant_keys(b, op, 2 + i, 1);
            lists.groups[i].keys = constant_keys(b, op, 5 + i, 1);
        }
        Constant *optional = value_constant(op_operand(op, 8));
        build_require(b,
                      optional && optional->type->dtype == DT_BOOL &&
                          constant_count(optional) == (int64_t)list_keys->count,
                      "feature_list_dense_missing_assumed_empty must be a constant with an entry "
                      "for each key");
        lists.optional = constant_data(optional);
    } else {
        for (int i = FEATURE_SPARSE; i <= FEATURE_DENSE; i++) {
            context.groups[i].keys = attribute_keys(b, op, names[i]);
            lists.groups[i].keys = attribute_keys(b, op, names[2 + i]);
        }
        lists.optional = listed_among(
            b, *list_keys, attribute_keys(b, op, "feature_list_dense_missing_assumed_empty"));
    }
    place_all(&context, &next);
    place_all(&lists, &next);
    build_require(b, next == op->result_count, "the keys do not fit the results");
    parse(b, op, &context, results);
    parse(b, op, &lists, results);
}

static void lower_parse_single_sequence_example(Builder *b, const Op *op, Value **results) {
    Request context = {.shapes = "context_dense_shapes"},
            lists = {.sequence = true, .shapes = "feature_list_dense_shapes"};
    int counts[] = {(int)host_list_count(op, "context_sparse_types"),
                    (int)host_list_count(op, context.shapes),
                    (int)host_list_count(op, "feature_list_sparse_types"),
                    (int)host_list_count(op, lists.shapes)};
    int operand = 2, next = 0;
    for (int i = 0; i < 4; operand += counts[i++]) {
        (i < 2 ? &context : &lists)->groups[i % 2].keys = constant_keys(b, op, operand, counts[i]);
    }
    context.first_default = operand;
    lists.optional = listed_among(b, lists.groups[FEATURE_DENSE].keys, constant_keys(b, op, 1, 1));
    place_all(&context, &next);
    place(&lists, FEATURE_SPARSE, 0, 3, &next);
    place(&lists, FEATURE_DENSE, 0, 1, &next);
    lists.groups[FEATURE_DENSE].parts[1] = -1; // it gives no lengths
    build_require(b, next == op->result_count, "the keys do not fit the results");
    parse(b, op, &context, results);
    parse(b, op, &lists, results);
}

const Lowering example_lowerings[] = {
    {"tf.ParseExample", .many = lower_parse_example, .variant = FIRST_VERSION},
    {"tf.ParseExampleV2", .many = lower_parse_example, .variant = SECOND_VERSION},
    {"tf.ParseSingleExample", .many = lower_parse_example, .variant = SINGLE},
    {"tf.ParseSequenceExample", .many = lower_parse_sequence_example, .variant = FIRST_VERSION},
    {"tf.ParseSequenceExampleV2", .many = lower_parse_sequence_example, .variant = SECOND_VERSION},
    {"tf.ParseSingleSequenceExample", .many = lower_parse_single_sequence_example},
    {0},
};
