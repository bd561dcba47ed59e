// Finding the features that a model parses, and the wire form of tf.Example.
#include "api/examples.h"

#include "base/wire.h"
#include "ops/host/examples.h"
#include "ops/host/ops.h"

static bool comes_from(const Value *value, int argument) {
    while (value_op(value, OP_RESHAPE)) {
        value = op_operand(value->op, 0);
    }
    return !value->op && value->index == argument;
}

static const Attr *listed(const Op *op, const char *name, size_t index) {
    return op_require_attr(op, name, ATTR_ARRAY)->array.at[index];
}

Features features_in(Arena *arena, const Op *function, int argument) {
    Features features = {0};
    Table seen = {.arena = arena};
    FOR_EACH_OP (op, op_body(function, 0)) {
        if (op->name->def != &parse_features_op || op_bool(op, "sequence", false) ||
            !comes_from(op_operand(op, 0), argument)) {
            continue;
        }
        for (size_t i = 0; i < op_require_attr(op, "keys", ATTR_ARRAY)->array.count; i++) {
            Feature feature = {listed(op, "keys", i)->string, listed(op, "types", i)->type->dtype,
                               SHAPE(SIZE_UNKNOWN)};
            if (listed(op, "layouts", i)->integer == FEATURE_DENSE) {
                feature.shape = listed(op, "shapes", i)->type->shape;
            }
            if (!table_get(&seen, feature.name)) {
                table_set(&seen, feature.name, op);
                ARRAY_PUSH(arena, features, feature);
            }
        }
    }
    return features;
}

// A routine for a signature that waits for a call, as if it were given batches of one.
static const Routine *routine_for_one_row(Arena *arena, const rn_signature *signature) {
    Tensor *arguments = NEW_ARRAY(arena, Tensor, signature->input_count);
    for (size_t i = 0; i < signature->input_count; i++) {
        const Type *type = signature->input_types[i];
        Shape shape = type->shape.rank == RANK_UNKNOWN ? SHAPE(1) : type->shape;
        shape_fix_free_sizes(&shape);
        Tensor *argument = &arguments[signature->argument_of[i]];
        *argument = tensor_create(arena, type->dtype, &shape);
        memset(argument->data, 0, tensor_bytes(argument));
    }
    const Routine *routine = NULL;
    rn_status_free(signature_specialise(signature, arguments, &routine));
    return routine;
}

Features signature_features(Arena *arena, const rn_signature *signature, size_t input) {
    const Routine *routine = NULL;
    if (signature->inputs[input].dtype == RN_STRING) {
        routine = signature->routine ? signature->routine : routine_for_one_row(arena, signature);
    }
    if (!routine || routine->nodes.count == 0) {
        return (Features){0};
    }
    return features_in(arena, op_parent(routine->nodes.at[0].op), signature->argument_of[input]);
}

enum { EXAMPLE_FEATURES = 1, MAP_ENTRY = 1, ENTRY_NAME = 1, ENTRY_FEATURE = 2, LIST_VALUE = 1 };
enum { BYTES_LIST = 1, FLOAT_LIST = 2, INT64_LIST = 3 };

size_t example_open(Text *out) {
    return wire_open(out, EXAMPLE_FEATURES);
}

static void put_list(Text *out, const Tensor *values) {
    DType dtype = values->dtype;
    size_t list = wire_open(out, dtype == DT_STRING ? BYTES_LIST
                                 : dtype == DT_F32  ? FLOAT_LIST
                                                    : INT64_LIST);
    for (int64_t i = 0; i < tensor_count(values); i++) {
        if (dtype == DT_STRING) {
            wire_put_bytes(out, LIST_VALUE, ((const String *)values->data)[i]);
        } else if (dtype == DT_F32) {
            wire_put_number(out, LIST_VALUE, WIRE_FIXED32, ((const uint32_t *)values->data)[i]);
        } else {
            wire_put_number(out, LIST_VALUE, WIRE_VARINT, ((const uint64_t *)values->data)[i]);
        }
    }
    wire_close(out, list);
}

void example_put(Text *out, String name, const Tensor *values) {
    size_t entry = wire_open(out, MAP_ENTRY);
    wire_put_bytes(out, ENTRY_NAME, name);
    size_t feature = wire_open(out, ENTRY_FEATURE);
    if (tensor_count(values) > 0) {
        put_list(out, values);
    }
    wire_close(out, feature);
    wire_close(out, entry);
}
