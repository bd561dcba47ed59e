// What `runnel inspect` finds out about a signature.
#include "cli/inspect/survey.h"

#include "passes/raise/tflite.h"
#include "plan/print/listing.h"

#include <stdlib.h>

typedef struct Surveyor {
    Survey *survey;
    rn_model *model;
    Arena *arena;
    Table kinds, nodes, constants; // by name; by the address of the name; by address
    Op *function;                  // the copy in hand
} Surveyor;

const char *short_op_name(const Op *op) {
    const char *dot = strchr(op->name->text, '.');
    return dot ? dot + 1 : op->name->text;
}

// Runs one part of the survey. Returns NULL, or the message of its fault.
static const char *attempt(Surveyor *s, Status (*part)(void *surveyor), bool *needs_shapes) {
    Status status = status_protect(part, s);
    rn_code code = rn_status_code(status);
    if (code == RN_IO_ERROR || status == status_out_of_memory()) {
        status_unwind(status);
    }
    if (needs_shapes) {
        *needs_shapes = status && status_needs_shapes(status);
    }
    const char *message = status ? arena_printf(s->arena, "%s", rn_status_message(status)) : NULL;
    rn_status_free(status);
    return message;
}

// ---- Source ops ----

static Tally *tally_of(Surveyor *s, Table *table, Tallies *list, String key, const char *name) {
    TableEntry *entry = table_entry(table, key);
    if (!entry->value) {
        Tally *tally = entry->value = NEW(s->arena, Tally);
        tally->name = name;
        ARRAY_PUSH(s->arena, *list, tally);
    }
    return entry->value;
}

static Status count_source_op(Op *op, void *context) {
    Surveyor *s = context;
    bool is_constant = op->operand_count == 0 && op_attr(op, "value");
    for (size_t i = 0; i < op->attrs.count; i++) {
        const Attr *attr = op->attrs.at[i].value;
        if (attr->kind == ATTR_CONSTANT && !table_get(&s->constants, KEY_OF(attr->constant))) {
            table_set(&s->constants, KEY_OF(attr->constant), attr);
            s->survey->parameter_bytes += constant_bytes(attr->constant);
        }
    }
    if (is_constant || (!op->next && op->result_count == 0)) {
        return OK;
    }
    const char *name = short_op_name(op);
    Tally *kind = tally_of(s, &s->kinds, &s->survey->kinds, string_from(op->name->text), name);
    kind->count++;
    // Core ops keep the location of the node that they come from, and so the address of its name.
    op->location.name = arena_printf(s->arena, "%s", op_label(op));
    tally_of(s, &s->nodes, &s->survey->nodes, KEY_OF(op->location.name), op->location.name)->kind =
        kind;
    return OK;
}

static int compare_kinds(const void *a, const void *b) {
    const Tally *x = *(Tally *const *)a;
    const Tally *y = *(Tally *const *)b;
    if (x->operations != y->operations) {
        return x->operations < y->operations ? 1 : -1;
    }
    return x->count != y->count ? (x->count < y->count ? 1 : -1) : strcmp(x->name, y->name);
}

// ---- Arithmetic and memory ----

static void count_operations(Surveyor *s, const Block *block, double times) {
    for (const Op *op = block->first; op; op = op->next) {
        double operations = op_cost(op) * times;
        Tally *node = table_get(&s->nodes, KEY_OF(op->location.name));
        s->survey->operations += operations;
        if (node) {
            node->operations += operations;
            node->kind->operations += operations;
        }
        const Size *trips =
            op_code(op) == OP_SCAN ? op_operand(op, op->operand_count - 1)->facts : NULL;
        bool is_counted = trips && *trips >= 0;
        s->survey->has_open_loops |= op->region_count > 0 && !is_counted;
        for (int i = 0; i < op->region_count; i++) {
            count_operations(s, op_body(op, i), is_counted ? times * (double)*trips : times);
        }
    }
}

// NULL where the stage's shapes are not known before it runs.
static const Bound *bind_stage(Surveyor *s, const Routine *routine, const PlanStage *stage) {
    Tensor *inputs = NEW_ARRAY(s->arena, Tensor, stage->inputs.count);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        const Slot *slot = &routine->slots.at[stage->inputs.at[i]];
        if (!shape_is_static(&slot->type->shape) || slot->gives_size) {
            return NULL;
        }
        inputs[i] = (Tensor){slot->type->dtype, slot->type->shape};
    }
    Bound *bound = NEW(s->arena, Bound);
    Arena *scratch = arena_create(s->arena);
    status_unwind_if(
        stage_bind(&s->model->planner, routine, stage, inputs, s->arena, scratch, bound));
    arena_free(scratch);
    return bound;
}

static void list_stages(Surveyor *s, const Routine *routine, int depth) {
    Survey *survey = s->survey;
    for (size_t i = 0; i < routine->stages.count; i++) {
        const PlanStage *stage = &routine->stages.at[i];
        if (stage->kind == STAGE_BOUND) {
            const Bound *bound = bind_stage(s, routine, stage);
            size_t bytes = bound ? bound->workspace_bytes + bound->scratch_bytes : 0;
            survey->workspace_bytes =
                bytes > survey->workspace_bytes ? bytes : survey->workspace_bytes;
            ARRAY_PUSH(s->arena, survey->plan, (PlannedStage){depth, NULL, bound});
            continue;
        }
        const Node *node = &routine->nodes.at[stage->first];
        ARRAY_PUSH(s->arena, survey->plan, (PlannedStage){depth, node->op});
        for (int region = 0; region < node->op->region_count; region++) {
            list_stages(s, node->regions[region], depth + 1);
        }
    }
}

// Of the tensors that pass from one stage to another, as if all were live together.
static size_t held_bytes(const Routine *routine) {
    size_t bytes = 0;
    for (size_t i = 0; i < routine->slots.count; i++) {
        const Slot *slot = &routine->slots.at[i];
        int64_t count = shape_count(&slot->type->shape);
        if (slot->held >= 0 && slot->producer >= 0 &&
            slot->last_reader < (int)routine->nodes.count && count > 0) {
            bytes += (size_t)count * dtype_size(slot->type->dtype);
        }
    }
    return bytes;
}

// ---- The parts ----

static Status simplify(void *context) {
    Surveyor *s = context;
    TRY(model_run_stage(s->model, STAGE_LOWER, s->function));
    return model_run_stage(s->model, STAGE_SIMPLIFY, s->function);
}

static Status raise_to_tflite(void *context) {
    Surveyor *s = context;
    TRY(simplify(s));
    return tflite_raise(s->function);
}

// Runs a part on a copy of the source, set up as for an exit.
static const char *attempt_exit(const Surveyor *s, Op *source, Status (*part)(void *surveyor)) {
    Surveyor copy = *s;
    State *initial = s->model->initial;
    copy.function = function_copy(source);
    s->model->initial = NULL; // no initialiser has run
    s->model->machine.has_fixed_memory = true;
    const char *fault = attempt(&copy, part, NULL);
    s->model->machine.has_fixed_memory = false;
    s->model->initial = initial;
    return fault;
}

static Status plan(void *context) {
    Surveyor *s = context;
    Survey *survey = s->survey;
    Op *fused = function_copy(s->function);
    TRY(model_run_stage(s->model, STAGE_FUSE, fused));
    Planner *planner = &s->model->planner;
    planner->weights = weights_create(s->arena);
    const Routine *routine = routine_create(planner, op_body(fused, 0));
    survey->packed_bytes = weights_bytes(planner->weights);
    survey->fused = fused;
    list_stages(s, routine, 0);
    survey->workspace_bytes += held_bytes(routine);
    count_operations(s, op_body(s->function, 0), 1);
    survey->is_planned = true;
    return OK;
}

// Whether there were any.
static bool take_free_sizes_as_one(Op *function) {
    bool any = false;
    const Block *body = op_body(function, 0);
    for (size_t i = 0; i < body->arguments.count; i++) {
        Value *argument = body->arguments.at[i];
        Shape shape = *value_shape(argument);
        any |= shape_fix_free_sizes(&shape);
        argument->type = type_with_shape(function->module->arena, argument->type, shape);
    }
    return any;
}

// Lists a plan as `compile` does, with a small bound on the sizes that depend on data.
static Status check_for_c(void *context) {
    enum { SMALL_SIZE = 4 };
    const Surveyor *s = context;
    const rn_signature *signature = s->survey->signature;
    for (size_t i = 0; i < signature->input_count + signature->output_count; i++) {
        const rn_tensor_info *info = i < signature->input_count
                                         ? &signature->inputs[i]
                                         : &signature->outputs[i - signature->input_count];
        REQUIRE(info->dtype != RN_STRING, RN_UNSUPPORTED, "\"%s\" holds strings", info->name);
    }
    Op *fused = s->function;
    take_free_sizes_as_one(fused);
    TRY(simplify(context));
    TRY(model_run_stage(s->model, STAGE_FUSE, fused));
    const Block *body = op_body(fused, 0);
    const Routine *routine = routine_create(&s->model->planner, op_body(fused, 0));
    TRY(listing_check(s->arena, routine));
    Tensor *arguments = NEW_ARRAY(s->arena, Tensor, body->arguments.count);
    for (size_t i = 0; i < body->arguments.count; i++) {
        const Type *type = body->arguments.at[i]->type;
        arguments[i] = (Tensor){type->dtype, type->shape};
    }
    Status status = listing_trace(listing_create(s->arena, &s->model->planner, NULL, SMALL_SIZE),
                                  routine, arguments, &(Traced){0});
    if (rn_status_code(status) == RN_INVALID_ARGUMENT) { // other sizes may suit
        rn_status_free(status);
        return OK;
    }
    return status;
}

static void note_output_types(const Surveyor *s) {
    rn_signature *signature = s->survey->signature;
    const Op *end = op_body(s->function, 0)->last;
    for (size_t i = 0; i < signature->output_count; i++) {
        tensor_info_set_type(s->arena, &signature->outputs[i],
                             op_operand(end, signature->result_of[i])->type);
    }
}

static void block_every_exit(Survey *survey, const char *reason) {
    survey->obstacles[EXIT_RUN] = reason;
    survey->obstacles[EXIT_TFLITE] = survey->obstacles[EXIT_C] = "it cannot run";
}

static void survey_compilation(Surveyor *s, Op *source) {
    static const char *const wants_shapes = "the sizes of the inputs are needed: give --shape";
    Survey *survey = s->survey;
    bool needs_shapes = false;
    s->function = function_copy(source);
    const char *fault = attempt(s, simplify, &needs_shapes);
    if (fault && !needs_shapes) {
        survey->unsupported = unsupported_find(s->arena, source);
        block_every_exit(survey, fault);
        return;
    }
    if (!fault) {
        note_output_types(s);
        survey->simplified = s->function;
    }
    survey->obstacles[EXIT_TFLITE] =
        fault ? wants_shapes : attempt_exit(s, source, raise_to_tflite);
    Op *fixed = function_copy(source);
    survey->assumes_sizes = take_free_sizes_as_one(fixed);
    if (survey->assumes_sizes) {
        s->function = fixed;
        fault = attempt(s, simplify, NULL);
    }
    fault = fault ? fault : attempt(s, plan, NULL);
    if (!fault) {
        survey->obstacles[EXIT_C] = attempt_exit(s, source, check_for_c);
    } else if (survey->assumes_sizes || needs_shapes) {
        survey->why_not = survey->obstacles[EXIT_C] = wants_shapes;
    } else {
        block_every_exit(survey, fault);
    }
}

void survey_signature(rn_signature *signature, Survey *survey) {
    Arena *arena = signature->model->arena;
    Table empty = {.arena = arena};
    Surveyor s = {survey, signature->model, arena, empty, empty, empty};
    *survey = (Survey){signature};
    if (op_attr(signature->source, ENTRY_FAULT)) {
        block_every_exit(survey, op_string(signature->source, ENTRY_FAULT, "").data);
        return;
    }
    status_unwind_if(op_walk(signature->source, count_source_op, &s));
    survey_compilation(&s, signature->source);
    if (survey->kinds.count > 0) {
        qsort(survey->kinds.at, survey->kinds.count, sizeof *survey->kinds.at, compare_kinds);
    }
}
