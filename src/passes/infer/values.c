// The twins of values, and inferring an op by lowering it.
#include "lower/lowering.h"
#include "ops/variants/variant.h"
#include "passes/infer/inference.h"
#include "passes/lower/lowerer.h"

Finding *finding_of(Inferrer *in, const Value *value) {
    TableEntry *entry = table_entry(&in->findings, KEY_OF(value));
    if (!entry->value) {
        entry->value = NEW(in->scratch, Finding);
    }
    return entry->value;
}

Finding *finding_root(Finding *finding) {
    while (finding->same) {
        if (finding->same->same) {
            finding->same = finding->same->same;
        }
        finding = finding->same;
    }
    return finding;
}

void infer_unite(Inferrer *in, const Value *x, const Value *y) {
    if (value_dtype(x) == DT_VARIANT && value_dtype(y) == DT_VARIANT) {
        Finding *kept = finding_root(finding_of(in, x));
        Finding *other = finding_root(finding_of(in, y));
        other->same = kept == other ? NULL : kept;
    }
}

Value *infer_opaque(Inferrer *in, const Type *type) {
    type = type_as_list(in->module->arena, type);
    return block_add_argument(in->twins.block, type_with_symbols(in->module, type));
}

// The twin, or one with what the declared type knows besides. A declaration wins a conflict.
static Value *with_declared(Inferrer *in, Value *twin, const Type *declared) {
    if (!twin || twin->type->kind != TYPE_TENSOR || value_dtype(twin) != declared->dtype) {
        return infer_opaque(in, declared);
    }
    Type both = *twin->type;
    if (!shape_refine(&both.shape, &declared->shape)) {
        return infer_opaque(in, declared);
    }
    if (!both.part_count && declared->part_count) {
        both.parts = declared->parts;
        both.part_count = declared->part_count;
    }
    return type_equal(&both, twin->type) ? twin
                                         : infer_opaque(in, type_copy(in->module->arena, &both));
}

void infer_set(Inferrer *in, const Value *value, Value *twin) {
    Arena *arena = in->module->arena;
    twin = with_declared(in, twin, value->type);
    value_map_set(&in->twin_of, value, twin);
    Finding *finding = finding_of(in, value);
    const Type *type = type_without_symbols(arena, twin->type);
    finding->type = finding->type ? type_widen(arena, finding->type, type) : type;
}

static Value *twin_of_operand(Inferrer *in, const Op *op, int index) {
    Value *twin = table_get(&in->twin_of, KEY_OF(op->operands[index].value));
    return twin ? twin : infer_opaque(in, op_operand(op, index)->type);
}

static const Type *type_of_rank(Inferrer *in, const Type *type, int rank) {
    Shape shape = SCALAR_SHAPE;
    while (shape.rank < rank) {
        shape_push(&shape, SIZE_UNKNOWN);
    }
    return type_with_shape(in->module->arena, type, shape);
}

// The rank that an op demands of its operands and gives its result; else RANK_UNKNOWN.
static int implied_rank(const Op *op) {
    if (OP_IS(op, "tf.Conv2D", "tf.DepthwiseConv2dNative", "tf.MaxPool", "tf.AvgPool")) {
        return 4;
    }
    return OP_IS(op, "tf.Conv3D") ? 5 : OP_IS(op, "tf.MatMul") ? 2 : RANK_UNKNOWN;
}

typedef struct Attempt {
    Inferrer *in;
    Op *op;
    Values results;
} Attempt;

static Status lower_twin(void *context) {
    Attempt *attempt = context;
    Op *op = attempt->op;
    Builder *b = &attempt->in->twins;
    attempt->results = op_def(op) ? build_like(b, op, op_operands(op, 0)) : lowering_apply(b, op);
    return OK;
}

// The op's results as its lowering builds them; none where that fails.
static Values lower_results(Inferrer *in, Op *op) {
    Value **twins = NEW_ARRAY(in->scratch, Value *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        twins[i] = twin_of_operand(in, op, i);
        const Type *type = twins[i]->type;
        int rank = type->dtype == DT_VARIANT ? 0 : implied_rank(op);
        if (type->kind == TYPE_TENSOR && type->shape.rank == RANK_UNKNOWN) {
            if (rank == RANK_UNKNOWN) {
                return NO_VALUES;
            }
            twins[i] = infer_opaque(in, type_of_rank(in, type, rank));
        }
    }
    Values own = op_operands(op, 0);
    op_set_operands(op, (Values){twins, own.count});
    Attempt attempt = {in, op};
    Status status = status_protect(lower_twin, &attempt);
    op_set_operands(op, own);
    if (status == status_out_of_memory()) {
        status_unwind(status);
    }
    rn_status_free(status);
    return attempt.results;
}

// For ops that need no lowering, or whose lowering needs more than is known. NULL for no more than
// the declared type.
static Value *result_by_name(Inferrer *in, const Op *op, int index) {
    const Type *declared = op_result(op, index)->type;
    if (OP_IS(op, "tf.IdentityN") && index < op->operand_count) {
        return twin_of_operand(in, op, index);
    }
    bool passes_data = OP_IS(op, "tf_executor.Switch", "tf_executor._SwitchN", "tf_executor.Enter",
                             "tf_executor.Exit", "tf_executor.LoopCond", "tf.Identity",
                             "tf.StopGradient", "tf.Snapshot", "tf.Cast", "tensor.cast");
    if (passes_data && op->operand_count && value_dtype(op_operand(op, 0)) == declared->dtype) {
        return twin_of_operand(in, op, 0);
    }
    if (OP_IS(op, "tf.ReadVariableOp") && op->operand_count) {
        const Type *resource = twin_of_operand(in, op, 0)->type;
        return resource->part_count == 1 ? infer_opaque(in, resource->parts[0]) : NULL;
    }
    const Attr *value = OP_IS(op, "arith.constant") ? op_attr(op, "value") : NULL;
    return value && value->kind == ATTR_CONSTANT ? build_constant(&in->twins, value->constant)
                                                 : NULL;
}

static bool holds_same_elements(const Value *x, const Value *y) {
    const Type *first = list_type_of(x->type).element;
    const Type *second = list_type_of(y->type).element;
    return first && second && first->dtype == second->dtype;
}

void infer_plain_op(Inferrer *in, Op *op) {
    bool is_known = op_def(op) || lowering_find(op);
    bool is_named = op->result_count && result_by_name(in, op, 0);
    Values lowered = is_known && !is_named && op->result_count ? lower_results(in, op) : NO_VALUES;
    for (int i = 0; i < op->result_count; i++) {
        Value *result = op_result(op, i);
        Value *twin = (size_t)i < lowered.count ? lowered.at[i] : result_by_name(in, op, i);
        int rank = OP_IS(op, "tf.Size", "tf.Rank") ? 0
                   : OP_IS(op, "tf.Shape")         ? 1
                                                   : implied_rank(op);
        if (!twin && rank != RANK_UNKNOWN) {
            twin = infer_opaque(in, type_of_rank(in, result->type, rank));
        }
        infer_set(in, result, twin);
        if (twin && op->operand_count && holds_same_elements(twin, twin_of_operand(in, op, 0))) {
            infer_unite(in, op_operand(op, 0), result);
        }
    }
    for (int i = 0; !is_known && !is_named && i < op->operand_count; i++) {
        finding_of(in, op_operand(op, i))->escapes = true;
    }
}
