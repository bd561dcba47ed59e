// Finding an op's descriptor, and inferring and evaluating ops through it.
#include "ops/op.h"

#include "base/budget.h"
#include "ops/bind.h"
#include "ops/facts.h"

#define FAMILY(table) extern const OpDef *const table[];
#include "op_families.def"
#undef FAMILY

static const OpDef *const *const families[] = {
#define FAMILY(table) table,
#include "op_families.def"
#undef FAMILY
};

static const OpDef *find_def(const char *name) {
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        for (const OpDef *const *def = families[i]; *def; def++) {
            if (strcmp((*def)->name, name) == 0) {
                return *def;
            }
        }
    }
    return NULL;
}

const OpDef *op_def(const Op *op) {
    OpName *name = op->name;
    if (!name->def && strncmp(name->text, "rn.", 3) == 0) {
        name->def = find_def(name->text);
    }
    return name->def;
}

static Status add_effects(Op *op, void *flags) {
    const OpDef *def = op_def(op);
    *(unsigned *)flags |= def ? def->flags : OP_EFFECTS;
    return OK;
}

unsigned op_effects(const Op *op) {
    unsigned flags = 0;
    status_unwind_if(add_effects((Op *)op, &flags));
    status_unwind_if(op_walk((Op *)op, add_effects, &flags));
    return flags;
}

static Status check_operands(const Inference *in, const OpDef *def) {
    int count = in->op->operand_count;
    REQUIRE(def->operands == VARIADIC ? count >= def->min_operands : count == def->operands,
            RN_INVALID_MODEL, "%s cannot take %d operands", def->name, count);
    for (int i = 0; i < count; i++) {
        const Type *type = in->operands[i];
        REQUIRE(type->kind == TYPE_TENSOR && type->dtype != DT_NONE && type->dtype != DT_OPAQUE,
                RN_UNSUPPORTED, "operand %d of %s is not a tensor of a supported type", i,
                def->name);
        if (type->shape.rank == RANK_UNKNOWN && !(def->flags & OP_ANY_RANK)) {
            return status_mark_needs_shapes(
                fail(RN_UNSUPPORTED, "the rank of operand %d of %s is not known", i, def->name));
        }
        bool is_size = (def->flags & OP_SIZED) && i >= def->first_size;
        REQUIRE(!is_size || (type->dtype == DT_I64 && type->shape.rank == 0), RN_INVALID_ARGUMENT,
                "a size must be an int64 scalar, not %s", describe_type(type).text);
    }
    return OK;
}

Status op_infer(Inference *in) {
    const Op *op = in->op;
    const OpDef *def = op_def(op);
    REQUIRE(def, RN_UNSUPPORTED, "%s is not a core op", op->name->text);
    TRY(check_operands(in, def));
    REQUIRE(def->results == VARIADIC || op->result_count == def->results, RN_INVALID_MODEL,
            "%s cannot give %d results", def->name, op->result_count);
    for (int i = 0; i < op->result_count; i++) {
        in->results[i] = (Type){TYPE_TENSOR, DT_NONE, UNKNOWN_SHAPE};
    }
    TRY(def->infer(in));
    for (int i = 0; i < op->result_count; i++) {
        const Shape *shape = &in->results[i].shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            REQUIRE(shape->dims[axis] >= 0 || !size_is_known(shape->dims[axis]),
                    RN_INVALID_ARGUMENT, "the result %s has a negative size",
                    describe(DT_NONE, shape).text);
        }
    }
    return OK;
}

// Room for the inference of most ops, so that it takes nothing from an arena.
enum { FEW_OPERANDS = 16, FEW_RESULTS = 2 };
typedef struct InferenceRoom {
    const Type *operands[FEW_OPERANDS];
    const Size *facts[FEW_OPERANDS];
    Type results[FEW_RESULTS];
} InferenceRoom;

static Inference at_present_types(const Op *op, InferenceRoom *room) {
    Arena *arena = op->module->arena;
    int count = op->operand_count;
    const Type **operands =
        count > FEW_OPERANDS ? NEW_ARRAY(arena, const Type *, count) : room->operands;
    const Size **facts = count > FEW_OPERANDS ? NEW_ARRAY(arena, const Size *, count) : room->facts;
    for (int i = 0; i < count; i++) {
        operands[i] = op_operand(op, i)->type;
        facts[i] = op_operand(op, i)->facts;
    }
    Type *results =
        op->result_count > FEW_RESULTS ? NEW_ARRAY(arena, Type, op->result_count) : room->results;
    return (Inference){op, operands, facts, results, op->module->symbols, arena};
}

// Most results have a type that is already at hand.
static const Type *keep_type(const Inference *in, int result) {
    const Type *type = &in->results[result];
    const Type *present = in->op->results[result].type;
    if (present && type_equal(type, present)) {
        return present;
    }
    if (in->op->operand_count && type_equal(type, in->operands[0])) {
        return in->operands[0];
    }
    return type_copy(in->arena, type);
}

Status op_refresh(Op *op) {
    InferenceRoom room;
    Inference in = at_present_types(op, &room);
    TRY(op_infer(&in));
    for (int i = 0; i < op->result_count; i++) {
        Shape *shape = &in.results[i].shape;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (shape->dims[axis] == SIZE_UNKNOWN) {
                shape->dims[axis] = size_new_dimension(in.symbols);
            }
        }
        op->results[i].type = keep_type(&in, i);
        op->results[i].facts = facts_infer(&in, i);
    }
    return OK;
}

void *eval_result(Evaluation *e, int result, Shape shape) {
    status_unwind_if(shape_check(&shape));
    Tensor *tensor = &e->results[result];
    tensor->shape = shape;
    tensor->data = e->allocate(e, result, tensor_bytes(tensor));
    return tensor->data;
}

static void *allocate_lasting(Evaluation *e, int result, size_t bytes) {
    (void)result;
    return arena_buffer(e->lasting, bytes);
}

Status eval_never_stop(Evaluation *e) {
    (void)e;
    return OK;
}

static Status poll_budget(Evaluation *e) {
    return budget_poll(arena_budget(e->scratch));
}

Status op_infer_tensors(const Op *op, const Tensor *operands, Arena *arena, Type *results) {
    const Type **types = NEW_ARRAY(arena, const Type *, op->operand_count);
    const Size **facts = NEW_ARRAY(arena, const Size *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        Type type = *op_operand(op, i)->type;
        type.dtype = operands[i].dtype;
        types[i] = type_with_shape(arena, &type, operands[i].shape);
        facts[i] = facts_of_data(arena, types[i], operands[i].data);
    }
    return op_infer(&(Inference){op, types, facts, results, NULL, arena});
}

Status op_evaluate_into(const Op *op, const Tensor *operands, Arena *arena, Tensor *results) {
    Arena *scratch = arena_create(arena);
    Type *types = NEW_ARRAY(scratch, Type, op->result_count);
    TRY(op_infer_tensors(op, operands, scratch, types));
    const OpDef *def = op_def(op);
    REQUIRE(def->eval, RN_UNSUPPORTED, "%s cannot be evaluated alone", def->name);
    Evaluation e = {op,
                    operands,
                    results,
                    .scratch = scratch,
                    .lasting = arena,
                    .allocate = allocate_lasting,
                    .poll = poll_budget};
    for (int i = 0; i < op->result_count; i++) {
        results[i].dtype = types[i].dtype;
        results[i].shape = types[i].shape;
        if (!(def->flags & OP_DYNAMIC) && !results[i].data) {
            eval_result(&e, i, types[i].shape);
        }
    }
    if (def->prepare && !def->bind) {
        TRY(def->prepare(&(Preparation){op, NULL, arena, scratch}, &e.prepared));
    }
    TRY(def->eval(&e));
    arena_free(scratch);
    return OK;
}

Status op_evaluate(const Op *op, const Tensor *operands, Arena *arena, Tensor *results) {
    for (int i = 0; i < op->result_count; i++) {
        results[i].data = NULL;
    }
    return op_evaluate_into(op, operands, arena, results);
}

static Type with_unit_free_sizes(const Type *type) {
    Type fixed = *type;
    fixed.shape.rank = fixed.shape.rank == RANK_UNKNOWN ? 0 : fixed.shape.rank;
    shape_fix_free_sizes(&fixed.shape);
    return fixed;
}

double op_cost(const Op *op) {
    const OpDef *def = op_def(op);
    if (!def || !def->cost) {
        return 0;
    }
    Arena *scratch = arena_create(op->module->arena);
    const Type **operands = NEW_ARRAY(scratch, const Type *, op->operand_count);
    const Size **facts = NEW_ARRAY(scratch, const Size *, op->operand_count);
    Type *results = NEW_ARRAY(scratch, Type, op->result_count);
    for (int i = 0; i < op->operand_count; i++) {
        Type fixed = with_unit_free_sizes(op_operand(op, i)->type);
        operands[i] = type_copy(scratch, &fixed);
    }
    for (int i = 0; i < op->result_count; i++) {
        results[i] = with_unit_free_sizes(op->results[i].type);
    }
    double cost = def->cost(&(Inference){op, operands, facts, results, NULL, scratch});
    arena_free(scratch);
    return cost;
}
