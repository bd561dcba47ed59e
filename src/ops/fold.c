// Constant folding. Large results become recipes, and equal folds give the same constant, so
// signatures that share weights also share their packed forms.
#include "ops/fold.h"

#include "base/budget.h"
#include "ops/build.h"
#include "ops/facts.h"

#include <math.h>

enum {
    INTERNED_BYTES = 128,
    EAGER_BYTES = 1 << 10, // larger results wait until they are needed
    // A result may be this much larger than its operands: enough to widen int8 to float64.
    GROWTH = 8,
    FREE_BYTES = 1 << 20,
    // Growth upon growth ends here, beyond what the size of the model's files accounts for.
    MAX_GROWN_BYTES = 16 << 20,
    MAX_RECIPE_STEPS = 24,
    // Taking less than this share of a recipe suggests that more such pieces will follow.
    SMALL_SHARE = 16,
};
static const double MAX_FOLD_COST = 2e9;

Interned *interned_find(Module *module, DType dtype, const Shape *shape, const void *data) {
    int64_t count = shape_count(shape);
    if (!dtype_is_plain(dtype) || count < 0 || count > INTERNED_BYTES ||
        count * dtype_size(dtype) > INTERNED_BYTES) {
        return NULL;
    }
    char key[2 + sizeof shape->dims + INTERNED_BYTES];
    key[0] = (char)dtype;
    key[1] = (char)shape->rank;
    size_t dims = shape->rank * sizeof(Size);
    size_t bytes = count * dtype_size(dtype);
    memcpy(key + 2, shape->dims, dims);
    memcpy(key + 2 + dims, bytes ? data : "", bytes);
    TableEntry *entry = table_entry(&module->folds, (String){key, 2 + dims + bytes});
    entry->value = entry->value ? entry->value : NEW(module->arena, Interned);
    return entry->value;
}

Interned *interned_of(Module *module, Constant *constant) {
    const Type *type = constant->type;
    if (type->quant || type->spelling || constant_bytes(constant) > INTERNED_BYTES) {
        return NULL;
    }
    Interned *interned = interned_find(module, type->dtype, &type->shape, constant_data(constant));
    if (interned && !interned->constant) {
        interned->constant = constant;
    }
    return interned;
}

// A copy of the tensor, unless the module has that constant already.
static Constant *constant_of(Module *module, const Type *type, const void *data) {
    Interned *interned = type->quant || type->spelling
                             ? NULL
                             : interned_find(module, type->dtype, &type->shape, data);
    if (interned && !interned->constant) {
        interned->constant = constant_copy(module->arena, type, data);
    }
    return interned ? interned->constant : constant_copy(module->arena, type, data);
}

typedef struct Fold {
    const Op *op;
    Constant **operands, **results;
    Arena *scratch;
} Fold;

// `first` holds the elements of the first operand already, unless it is NULL.
static Tensor *borrow_operands(const Fold *fold, void *first, Arena *scratch) {
    Tensor *tensors = NEW_ARRAY(scratch, Tensor, fold->op->operand_count);
    for (int i = 0; i < fold->op->operand_count; i++) {
        const Constant *operand = fold->operands[i];
        tensors[i] = (Tensor){operand->type->dtype, operand->type->shape,
                              i == 0 && first ? first : (void *)constant_borrow(operand, scratch)};
    }
    return tensors;
}

static Status load_fold(const Constant *constant, Arena *scratch, void *out) {
    const Fold *fold = constant->recipe;
    if (op_code(fold->op) == OP_RESHAPE || op_code(fold->op) == OP_BITCAST) {
        constant_read(fold->operands[0], out);
        return OK;
    }
    // A weight is scaled where it is read to, which spares a second buffer of its size.
    bool in_place = op_scalar(fold->op) == SCALAR_MUL && !fold->operands[0]->data &&
                    type_equal(fold->operands[0]->type, constant->type);
    if (in_place) {
        constant_read(fold->operands[0], out);
    }
    TRY(op_evaluate_into(fold->op, borrow_operands(fold, in_place ? out : NULL, scratch), scratch,
                         &(Tensor){.data = out}),
        "node \"%s\"", op_label(fold->op));
    return OK;
}

static void defer(Fold *fold) {
    const Type *type = fold->op->results[0].type;
    Constant *result = constant_deferred(fold->op->module->arena, type, load_fold, fold);
    result->depth = 1;
    for (int i = 0; i < fold->op->operand_count; i++) {
        Constant *operand = fold->operands[i];
        if (result->depth + operand->depth > MAX_RECIPE_STEPS) {
            constant_data(operand);
        }
        result->depth += operand->depth;
    }
    fold->results[0] = result;
}

static Status evaluate_now(void *context) {
    Fold *fold = context;
    const Op *op = fold->op;
    Arena *arena = op->module->arena;
    Tensor *results = NEW_ARRAY(fold->scratch, Tensor, op->result_count);
    TRY(op_evaluate(op, borrow_operands(fold, NULL, fold->scratch), fold->scratch, results));
    for (int i = 0; i < op->result_count; i++) {
        const Type *type = op->results[i].type;
        if (!shape_equal(&type->shape, &results[i].shape)) {
            type = type_with_shape(arena, type, results[i].shape);
        }
        fold->results[i] = constant_of(op->module, type, results[i].data);
    }
    return OK;
}

static bool evaluate(Fold *fold) {
    fold->scratch = arena_create(fold->op->module->arena);
    Status status = status_protect(evaluate_now, fold);
    arena_free(fold->scratch);
    rn_code code = rn_status_code(status);
    if (code == RN_EXHAUSTED || code == RN_IO_ERROR || code == RN_INVALID_MODEL) {
        status_unwind(status);
    }
    rn_status_free(status); // the op may be in a branch that never runs
    return code == RN_OK;
}

// The element that a movement op repeats, or NULL.
static const void *repeated_element(const Fold *fold) {
    OpCode code = op_code(fold->op);
    if (code != OP_RESHAPE && code != OP_TRANSPOSE && code != OP_BROADCAST) {
        return NULL;
    }
    Constant *source = fold->operands[0];
    if (source->is_splat) {
        return source->recipe;
    }
    return constant_count(source) == 1 ? constant_data(source) : NULL;
}

static bool compute(Fold *fold) {
    const Op *op = fold->op;
    double operand_bytes = 0;
    double largest = 0;
    double result_bytes = 0;
    for (int i = 0; i < op->operand_count; i++) {
        operand_bytes += (double)constant_bytes(fold->operands[i]);
        largest = fmax(largest, (double)constant_bytes(fold->operands[i]));
    }
    bool is_static = !(op_def(op)->flags & OP_DYNAMIC);
    for (int i = 0; i < op->result_count; i++) {
        const Type *type = op->results[i].type;
        if (type->dtype > DT_STRING || (is_static && shape_count(&type->shape) < 0)) {
            return false;
        }
        result_bytes +=
            is_static ? (double)shape_count(&type->shape) * (double)dtype_size(type->dtype) : 0;
    }
    double file_bytes = (double)arena_budget(op->module->arena)->input_bytes;
    if (result_bytes > GROWTH * operand_bytes + FREE_BYTES ||
        (result_bytes > largest && result_bytes > GROWTH * file_bytes + MAX_GROWN_BYTES) ||
        op_cost(op) > MAX_FOLD_COST) {
        return false;
    }
    const Type *type = op->results[0].type;
    const void *element = result_bytes > INTERNED_BYTES ? repeated_element(fold) : NULL;
    if (element) {
        fold->results[0] = constant_splat(op->module->arena, type, element);
        return true;
    }
    for (int i = 0; (op_def(op)->flags & OP_MOVES) && i < op->operand_count; i++) {
        if (result_bytes * SMALL_SHARE < (double)constant_bytes(fold->operands[i])) {
            constant_data(fold->operands[i]);
        }
    }
    if (op->result_count == 1 && dtype_is_plain(type->dtype) && result_bytes > EAGER_BYTES) {
        defer(fold);
        return true;
    }
    return evaluate(fold);
}

static Constant *const *fold_facts(const Op *op) {
    Arena *arena = op->module->arena;
    const Value *result = &op->results[0];
    Tensor tensor;
    if (op->result_count != 1 || !facts_to_tensor(arena, result->type, result->facts, &tensor)) {
        return NULL;
    }
    Constant **results = NEW(arena, Constant *);
    *results = constant_of(op->module, result->type, tensor.data);
    return results;
}

Constant *const *op_fold(const Op *op) {
    const OpDef *def = op_def(op);
    if (!def->eval || op_code(op) == OP_CONST || op->result_count == 0 ||
        (def->flags & (OP_READS_STATE | OP_WRITES_STATE))) {
        return NULL;
    }
    Constant *const *known = def->flags & OP_CHECKS ? NULL : fold_facts(op);
    if (known) {
        return known;
    }
    for (int i = 0; i < op->operand_count; i++) {
        if (!value_constant(op_operand(op, i))) {
            return NULL;
        }
    }
    Module *module = op->module;
    Fold *fold = NEW(module->arena, Fold);
    *fold = (Fold){op, NEW_ARRAY(module->arena, Constant *, op->operand_count),
                   NEW_ARRAY(module->arena, Constant *, op->result_count)};
    for (int i = 0; i < op->operand_count; i++) {
        fold->operands[i] = value_constant(op_operand(op, i));
    }
    size_t bytes = op->operand_count * sizeof *fold->operands;
    // The first word keeps these keys apart from those of interned_find().
    uint64_t key[] = {UINT64_MAX, (uintptr_t)def,
                      hash_bytes(fold->operands, bytes, attrs_hash(op->attrs))};
    const Fold *earlier = table_get(&module->folds, KEY_OF(key));
    if (earlier && earlier->op->operand_count == op->operand_count &&
        earlier->op->result_count == op->result_count &&
        memcmp(earlier->operands, fold->operands, bytes) == 0 &&
        attrs_equal(earlier->op->attrs, op->attrs)) {
        return earlier->results;
    }
    if (!compute(fold)) {
        return NULL;
    }
    table_set(&module->folds, KEY_OF(key), fold);
    return fold->results;
}
