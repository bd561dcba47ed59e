// Binding a stage: first every shape, in order; then the steps, when each op knows where its
// results are wanted.
#include "plan/bound.h"

#include "base/checked.h"
#include "base/pages.h"
#include "ops/facts.h"

typedef struct StageBinder {
    const Planner *planner;
    const Routine *routine;
    const PlanStage *stage;
    const Tensor *inputs;
    Binding binding;
    Placement *values;     // by local number
    Inference *inferences; // by node
    const Op *current;
    Bound *bound;
} StageBinder;

static Placement *result_of(const StageBinder *s, const Node *node, int result) {
    return &s->values[s->routine->slots.at[node->first_result + result].local];
}

static void place_outside_values(StageBinder *s) {
    const PlanStage *stage = s->stage;
    Placement *value = s->values;
    for (size_t i = 0; i < stage->inputs.count; i++, value++) {
        const Slot *slot = &s->routine->slots.at[stage->inputs.at[i]];
        *value = (Placement){*slot->type, .last_reader = slot->last_reader};
        value->type.shape = s->inputs[i].shape;
        if (slot->gives_size) {
            value->known = tensor_clone(s->binding.arena, &s->inputs[i]).data;
            value->facts = facts_of_data(s->binding.scratch, &value->type, value->known);
        }
        binding_add_input(&s->binding, value, (int)i);
    }
    for (size_t i = 0; i < stage->constants.count; i++, value++) {
        const Slot *slot = &s->routine->slots.at[stage->constants.at[i]];
        *value = (Placement){*slot->type, slot->data, slot->facts};
    }
}

static Status evaluate(StageBinder *s, const Node *node) {
    const Op *op = node->op;
    Arena *scratch = s->binding.scratch;
    Tensor *tensors = NEW_ARRAY(scratch, Tensor, op->operand_count + op->result_count);
    Tensor *results = tensors + op->operand_count;
    for (int i = 0; i < op->operand_count; i++) {
        const Placement *value = &s->values[node->locals[i]];
        tensors[i] = (Tensor){value->type.dtype, value->type.shape, (void *)value->known};
    }
    for (int i = 0; i < op->result_count; i++) {
        const Type *type = &result_of(s, node, i)->type;
        results[i] = tensor_create(s->binding.arena, type->dtype, &type->shape);
    }
    TRY(node->def->eval(&(Evaluation){op, tensors, results, node->prepared, scratch,
                                      s->binding.arena, .poll = eval_never_stop}));
    for (int i = 0; i < op->result_count; i++) {
        Placement *value = result_of(s, node, i);
        value->known = results[i].data;
        value->facts = facts_of_data(scratch, &value->type, value->known);
    }
    return OK;
}

// Asks each part that lives only in this stage to be written in its place in the concatenation.
static void invite_parts(StageBinder *s, const Node *node) {
    int axis = (int)op_int(node->op, "axis", 0);
    int64_t start = 0;
    for (int i = 0; i < node->operand_count; i++) {
        Placement *part = &s->values[node->locals[i]];
        const Slot *slot = &s->routine->slots.at[node->operands[i]];
        if (slot->producer >= s->stage->first && slot->last_reader < s->stage->end &&
            !part->whole) {
            part->whole = result_of(s, node, 0);
            part->axis = axis;
            part->start = start;
        }
        start += part->type.shape.dims[axis];
    }
}

// Most of a shape program is this, and compiling has checked it.
static bool is_size_arithmetic(const Node *node) {
    const Op *op = node->op;
    return node->at_bind && op_code(op) == OP_MAP && op->result_count == 1 &&
           value_rank(op->results) == 0;
}

static Status infer(StageBinder *s, const Node *node, Inference *in) {
    const Op *op = node->op;
    Arena *scratch = s->binding.scratch;
    const Type **operands = NEW_ARRAY(scratch, const Type *, op->operand_count);
    const Size **facts = NEW_ARRAY(scratch, const Size *, op->operand_count);
    for (int i = 0; i < op->operand_count; i++) {
        operands[i] = &s->values[node->locals[i]].type;
        facts[i] = s->values[node->locals[i]].facts;
    }
    *in =
        (Inference){op, operands, facts, NEW_ARRAY(scratch, Type, op->result_count), NULL, scratch};
    if (is_size_arithmetic(node)) {
        in->results[0] = *op->results->type;
    } else {
        TRY(op_infer(in));
    }
    for (int i = 0; i < op->result_count; i++) {
        const Slot *slot = &s->routine->slots.at[node->first_result + i];
        if (node->def->flags & OP_DYNAMIC) {
            in->results[i].shape = slot->type->shape;
        }
        TRY(shape_check(&in->results[i].shape));
        TRY(check_result(in->results[i].dtype, &in->results[i].shape, slot->type));
        s->values[slot->local] = (Placement){in->results[i], .last_reader = slot->last_reader,
                                             .takes_rows = node->def->flags & OP_WRITES_ROWS};
    }
    if (node->at_bind) {
        return evaluate(s, node);
    }
    if (op_code(op) == OP_CONCAT && !s->planner->plain) {
        invite_parts(s, node);
    }
    return OK;
}

static Binder binder_for(StageBinder *s, const Node *node, const Inference *in) {
    const Machine *machine = s->planner->plain ? NULL : s->planner->machine;
    return (Binder){node->op, node->prepared, machine, in, s->binding.arena, &s->binding};
}

static Status emit(StageBinder *s, const Node *node, const Inference *in) {
    const Op *op = node->op;
    Placement **values =
        NEW_ARRAY(s->binding.scratch, Placement *, op->operand_count + op->result_count);
    for (int i = 0; i < op->operand_count + op->result_count; i++) {
        values[i] = i < op->operand_count ? &s->values[node->locals[i]]
                                          : result_of(s, node, i - op->operand_count);
    }
    s->binding.position = (int)(node - s->routine->nodes.at);
    s->binding.operands = values;
    s->binding.results = values + op->operand_count;
    Binder binder = binder_for(s, node, in);
    return binding_add_op(&binder);
}

static void finish(StageBinder *s) {
    Binding *binding = &s->binding;
    BoundOutput *outputs = NEW_ARRAY(binding->arena, BoundOutput, s->stage->outputs.count);
    for (size_t i = 0; i < s->stage->outputs.count; i++) {
        const Slot *slot = &s->routine->slots.at[s->stage->outputs.at[i]];
        Placement *value = &s->values[slot->local];
        Binder binder = binder_for(s, &s->routine->nodes.at[slot->producer], NULL);
        outputs[i] = (BoundOutput){binding_add_output(&binder, value), value->type.dtype,
                                   value->type.shape, value->known};
    }
    Bound *bound = s->bound;
    *bound = (Bound){.outputs = outputs, (int)binding->buffers.count, (int)binding->steps.count};
    bound->workspace_bytes = layout_workspace(binding->scratch, binding->buffers.at,
                                              bound->buffer_count, bound->step_count);
    bound->buffers = (void *)arena_copy(binding->arena, binding->buffers.at,
                                        bound->buffer_count * sizeof(Buffer));
    bound->steps =
        (void *)arena_copy(binding->arena, binding->steps.at, bound->step_count * sizeof(Step));
    for (int i = 0; i < bound->step_count; i++) {
        bound->scratch_bytes =
            int_max((int64_t)bound->scratch_bytes,
                    round_up((int64_t)bound->steps[i].scratch_bytes, CACHE_LINE));
    }
}

static Status bind_nodes(void *context) {
    StageBinder *s = context;
    const Node *nodes = &s->routine->nodes.at[s->stage->first];
    int count = s->stage->end - s->stage->first;
    s->values = arena_buffer(s->binding.scratch, s->stage->local_count * sizeof(Placement));
    s->inferences = NEW_ARRAY(s->binding.scratch, Inference, count);
    place_outside_values(s);
    for (int i = 0; i < count; i++) {
        s->current = nodes[i].op;
        TRY(infer(s, &nodes[i], &s->inferences[i]));
    }
    for (int i = 0; i < count; i++) {
        s->current = nodes[i].op;
        TRY(nodes[i].at_bind ? OK : emit(s, &nodes[i], &s->inferences[i]));
    }
    finish(s);
    return OK;
}

Status check_result(DType dtype, const Shape *shape, const Type *declared) {
    REQUIRE(dtype == declared->dtype && shape_compatible(shape, &declared->shape),
            RN_INVALID_ARGUMENT, "it gives %s, where the model needs %s",
            describe(dtype, shape).text, describe_type(declared).text);
    return OK;
}

Status stage_bind(const Planner *planner, const Routine *routine, const PlanStage *stage,
                  const Tensor *inputs, Arena *arena, Arena *scratch, Bound *bound) {
    StageBinder s = {planner, routine, stage, inputs, .current = routine->nodes.at[stage->first].op,
                     bound};
    binding_start(&s.binding, arena, scratch);
    Status status = status_protect(bind_nodes, &s);
    return node_fault(status, s.current);
}
