// What TensorFlow's parser checks in MLIR text, and Runnel itself does not need.
#include "formats/mlir/conform.h"

#include "formats/mlir/parts.h"

static void default_attr(Op *op, const char *name, const Attr *value) {
    if (!op_attr(op, name)) {
        op_set_attr(op, name, value);
    }
}

// An island's result has the type of what it yields. A function's type would have to change with
// what it returns or passes to another, so such a value stays as it is.
static void set_type(Value *value, const Type *type) {
    FOR_EACH_USE (use, value) {
        if (op_code(use->op) == OP_RETURN || op_code(use->op) == OP_CALL) {
            return;
        }
    }
    value->type = type;
    FOR_EACH_USE (use, value) {
        Op *island = op_parent(use->op);
        if (op_code(use->op) == OP_EXECUTOR_YIELD && use_index(use) < island->result_count) {
            island->results[use_index(use)].type = type;
        }
    }
}

static void add_subtype(Op *op, const char *dtype_attr) {
    Arena *arena = op->module->arena;
    const Attr *dtype = op_attr(op, dtype_attr);
    const Attr *shape = op_attr(op, "shape");
    if (op->result_count != 1 || op->results->type->part_count || !dtype ||
        dtype->kind != ATTR_TYPE || dtype->type->kind != TYPE_ELEMENT) {
        return;
    }
    Type held = *dtype->type;
    held.kind = TYPE_TENSOR;
    held.shape = shape && shape->kind == ATTR_SHAPE ? shape->type->shape : UNKNOWN_SHAPE;
    const Type **parts = NEW(arena, const Type *);
    *parts = type_copy(arena, &held);
    Type handle = {TYPE_TENSOR, value_dtype(op->results), .parts = parts, .part_count = 1};
    set_type(op->results, type_copy(arena, &handle));
}

static void make_condition(Op *user) {
    Value *given = user && user->operand_count ? op_operand(user, 0) : NULL;
    if (given && (value_dtype(given) != DT_BOOL || value_rank(given) != 0)) {
        Module *module = user->module;
        const Type *type = type_tensor(module->arena, DT_BOOL, SCALAR_SHAPE);
        Op *truth = op_create(module, &(OpSpec){module_name(module, string_from("tf.ToBool")),
                                                .operands = VALUES(given), &type, 1});
        op_insert(truth, user->block, user);
        op_set_operand(user, 0, truth->results);
    }
}

// Each group of operands or results is as long as the list of types that `lists` names for it, or
// is one value where that is "".
static void add_segments(Op *op, const char *name, const char *const *lists, size_t count) {
    Arena *arena = op->module->arena;
    int64_t *sizes = NEW_ARRAY(arena, int64_t, count);
    for (size_t i = 0; i < count; i++) {
        const Attr *types = op_attr(op, lists[i]);
        sizes[i] = types && types->kind == ATTR_ARRAY ? (int64_t)types->array.count : !*lists[i];
    }
    Attr *segments = NEW(arena, Attr);
    *segments = *attr_ints(arena, sizes, count);
    segments->type = type_element(arena, DT_I32);
    default_attr(op, name, segments);
}

static void conform_example_parser(Op *op, bool is_first_version) {
    static const char *const operands[] = {"", "", "sparse_types", "Tdense", "Tdense"};
    static const char *const results[] = {"sparse_types",       "sparse_types",
                                          "sparse_types",       "Tdense",
                                          "ragged_value_types", "ragged_value_types"};
    add_segments(op, "resultSegmentSizes", results, COUNT_OF(results) - (is_first_version ? 2 : 0));
    if (is_first_version) {
        add_segments(op, "operandSegmentSizes", operands, COUNT_OF(operands));
    }
}

static Status conform_op(Op *op, void *empty_string) {
    switch (op_code(op)) {
    case OP_TF_PARTITIONED_CALL:
    case OP_TF_STATEFUL_PARTITIONED_CALL:
        default_attr(op, "config", empty_string);
        default_attr(op, "config_proto", empty_string);
        default_attr(op, "executor_type", empty_string);
        break;
    case OP_TF_IF_REGION:
    case OP_TF_WHILE_REGION:
        make_condition(op_code(op) == OP_TF_IF_REGION ? op : op_body(op, 0)->last);
        // fall through
    case OP_TF_CASE_REGION:
    case OP_TF_IF:
    case OP_TF_WHILE:
    case OP_TF_CASE:
        default_attr(op, "is_stateless", attr_bool(false));
        break;
    case OP_TF_VAR_HANDLE:
        add_subtype(op, "dtype");
        break;
    default:
        if (op_is_named(op, "tf.TensorListReserve") || op_is_named(op, "tf.EmptyTensorList")) {
            add_subtype(op, "element_dtype");
        } else if (op_is_named(op, "tf.ParseExample") || op_is_named(op, "tf.ParseExampleV2")) {
            conform_example_parser(op, op_is_named(op, "tf.ParseExample"));
        }
    }
    return OK;
}

void mlir_conform(Module *module) {
    status_unwind_if(op_walk(module->root, conform_op, (void *)attr_text(module->arena, "")));
}

void mlir_export_globals(Module *module) {
    FOR_EACH_OP (op, module_body(module)) {
        if (op_code(op) == OP_GLOBAL) {
            op->name = module_name(module, string_from("ml_program.global"));
            op_set_attr(op, "is_mutable", attr_unit());
            op_set_attr(op, "sym_visibility", attr_text(module->arena, "private"));
        }
    }
}
