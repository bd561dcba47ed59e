// `expand-datasets`: turns ReduceDataset, and the datasets that feed it, into a loop. The source
// pushes each element through the later stages, each of which is a piece of the loop's body.
#include "passes/pass.h"

// A batch has all that follows it twice: in the loop, and after it for the last elements.
enum { MAX_STAGES = 24, MAX_BATCHES = 4 };

typedef enum StageKind { RANGE, SLICES, MAP, FILTER, BATCH, TAKE, PLAIN, REDUCE } StageKind;

static const struct {
    const char *name;
    StageKind kind;
    int options; // operands after the captured ones
} dataset_ops[] = {
    {"tf.RangeDataset", RANGE},
    {"tf.TensorSliceDataset", SLICES},
    {"tf.MapDataset", MAP},
    {"tf.ParallelMapDataset", MAP, 1},
    {"tf.ParallelMapDatasetV2", MAP, 1},
    {"tf.FilterDataset", FILTER},
    {"tf.BatchDataset", BATCH},
    {"tf.BatchDatasetV2", BATCH},
    {"tf.TakeDataset", TAKE},
    {"tf.Identity", PLAIN},
    {"tf.FinalizeDataset", PLAIN},
    {"tf.ModelDataset", PLAIN},
    {"tf.OptimizeDataset", PLAIN},
    {"tf.OptimizeDatasetV2", PLAIN},
    {"tf.OptionsDataset", PLAIN},
    {"tf.PrefetchDataset", PLAIN},
    {"tf.ReduceDataset", REDUCE},
};

typedef struct Step {
    Op *op;
    StageKind kind;
    int options;
    size_t slot; // where its state begins among the values that the loop carries
} Step;

typedef struct Writer {
    Module *module;
    Arena *arena;
    Location location;
    Block *block;
    Op *before;
    Step steps[MAX_STAGES]; // from the reduction back to the source
    int count;
    size_t carried;
} Writer;

// ---- Writing source ops, whose shapes are left to the lowering ----

static const Type *any_shape(Writer *w, DType dtype) {
    return type_tensor(w->arena, dtype, UNKNOWN_SHAPE);
}

static Op *write_op(Writer *w, const char *name, Values operands, AttrList attrs, Values like,
                    int regions) {
    Op *op = op_create(w->module, &(OpSpec){module_name(w->module, string_from(name)), w->location,
                                            operands, NULL, (int)like.count, attrs, regions});
    for (size_t i = 0; i < like.count; i++) {
        op->results[i].type = any_shape(w, value_dtype(like.at[i]));
    }
    for (int i = 0; i < regions; i++) {
        region_add_block(&op->regions[i]);
    }
    op_insert(op, w->block, w->before);
    return op;
}

static Value *write_with(Writer *w, const char *name, DType dtype, Values operands,
                         AttrList attrs) {
    Value like = {.type = any_shape(w, dtype)};
    return write_op(w, name, operands, attrs, VALUES(&like), 0)->results;
}

#define WRITE(w, name, dtype, ...) write_with(w, name, dtype, VALUES(__VA_ARGS__), NO_ATTRS)

static Value *write_integer(Writer *w, DType dtype, int64_t number) {
    int64_t element = 0;
    element_set_int(dtype, &element, 0, number);
    Constant *constant =
        constant_copy(w->arena, type_tensor(w->arena, dtype, SCALAR_SHAPE), &element);
    return write_with(w, "tf.Const", dtype, NO_VALUES,
                      ATTRS({"value", attr_constant(w->arena, constant)}));
}

static Value *write_next(Writer *w, Value *count) {
    return WRITE(w, "tf.AddV2", DT_I64, count, write_integer(w, DT_I64, 1));
}

static Writer inside(const Writer *w, const Op *op, int region) {
    Writer inner = *w;
    inner.block = op_body(op, region);
    inner.before = NULL;
    return inner;
}

static void write_yield(Writer *w, Values values) {
    write_op(w, "tf.Yield", values, NO_ATTRS, NO_VALUES, 0);
}

static void append(Writer *w, ValueList *list, Values values) {
    for (size_t i = 0; i < values.count; i++) {
        ARRAY_PUSH(w->arena, *list, values.at[i]);
    }
}

static Value **copy_of(Writer *w, Value *const *state) {
    return (void *)arena_copy(w->arena, state, w->carried * sizeof *state);
}

// Calls the step's function on these values, then the operands that it captures.
static Values write_call(Writer *w, const Step *step, const char *attr, Values first,
                         int captured) {
    const Attr *name = op_require_attr(step->op, attr, ATTR_SYMBOL);
    const Op *callee = module_find(w->module, name->string);
    ValueList operands = {0};
    append(w, &operands, first);
    for (int i = captured; i < step->op->operand_count - step->options; i++) {
        ARRAY_PUSH(w->arena, operands, op_operand(step->op, i));
    }
    const Type *type = callee ? op_require_attr(callee, "function_type", ATTR_TYPE)->type : NULL;
    if (!type || type->input_count != (int)operands.count ||
        type->part_count == type->input_count) {
        status_unwind(fail(RN_INVALID_MODEL, "the function of %s must take %zu values and give one",
                           step->op->name->text, operands.count));
    }
    Op *call = op_create(
        w->module, &(OpSpec){w->module->coded[OP_CALL], step->op->location, VALUES_OF(operands),
                             type->parts + type->input_count, type->part_count - type->input_count,
                             ATTRS({"callee", attr_symbol(w->arena, name->string)})});
    op_insert(call, w->block, w->before);
    return op_results(call);
}

// ---- The stages. Each updates `state`, the values that the loop carries. ----

static void push(Writer *w, int index, Values element, Value **state);

// Opens a branch that is taken if the condition holds, and otherwise keeps the state.
static Op *begin_if(Writer *w, Value *condition, Value **state, Writer *then) {
    Values kept = {state, w->carried};
    Op *branch = write_op(w, "tf.IfRegion", VALUES(condition),
                          ATTRS({"is_stateless", attr_bool(false)}), kept, 2);
    Writer otherwise = inside(w, branch, 1);
    write_yield(&otherwise, kept);
    *then = inside(w, branch, 0);
    return branch;
}

static void end_if(Writer *then, Op *branch, Value **state) {
    write_yield(then, (Values){state, then->carried});
    for (size_t i = 0; i < then->carried; i++) {
        state[i] = &branch->results[i];
    }
}

// The types of a step's elements.
static size_t element_count(const Step *step) {
    return op_require_attr(step->op, "output_types", ATTR_ARRAY)->array.count;
}

static DType element_dtype(const Step *step, size_t index) {
    const Attr *types = op_require_attr(step->op, "output_types", ATTR_ARRAY);
    if (index >= types->array.count || types->array.at[index]->kind != ATTR_TYPE) {
        status_unwind(
            fail(RN_INVALID_MODEL, "%s lacks the type of a component", step->op->name->text));
    }
    return types->array.at[index]->type->dtype;
}

// A batch's state is the number of its elements, and a list for each component.
static void empty_batch(Writer *w, const Step *step, Value **slots) {
    slots[0] = write_integer(w, DT_I64, 0);
    Value *unknown = write_integer(w, DT_I32, -1);
    for (size_t i = 0; i < element_count(step); i++) {
        slots[1 + i] =
            write_with(w, "tf.EmptyTensorList", DT_VARIANT, VALUES(unknown, unknown),
                       ATTRS({"element_dtype", attr_dtype(w->arena, element_dtype(step, i))}));
    }
}

static void flush_batch_if(Writer *w, int index, Value *condition, Value **state) {
    const Step *step = &w->steps[index];
    Writer then;
    Op *branch = begin_if(w, condition, state, &then);
    ValueList batch = {0};
    for (size_t i = 0; i < element_count(step); i++) {
        DType dtype = element_dtype(step, i);
        Values operands = VALUES(state[step->slot + 1 + i], write_integer(&then, DT_I32, -1));
        ARRAY_PUSH(w->arena, batch,
                   write_with(&then, "tf.TensorListStack", dtype, operands,
                              ATTRS({"element_dtype", attr_dtype(w->arena, dtype)})));
    }
    empty_batch(&then, step, state + step->slot);
    push(&then, index - 1, VALUES_OF(batch), state);
    end_if(&then, branch, state);
}

static void push_batch(Writer *w, int index, Values element, Value **state) {
    const Step *step = &w->steps[index];
    Value **slots = state + step->slot;
    if (element.count != element_count(step)) {
        status_unwind(fail(RN_INVALID_MODEL, "a batch has other components than its elements"));
    }
    slots[0] = write_next(w, slots[0]);
    for (size_t i = 0; i < element.count; i++) {
        slots[1 + i] = WRITE(w, "tf.TensorListPushBack", DT_VARIANT, slots[1 + i], element.at[i]);
    }
    flush_batch_if(w, index, WRITE(w, "tf.Equal", DT_BOOL, slots[0], op_operand(step->op, 1)),
                   state);
}

// A negative count is never reached, and so takes all.
static Value *wants_more(Writer *w, const Step *take, Value *const *state) {
    return WRITE(w, "tf.NotEqual", DT_BOOL, state[take->slot], op_operand(take->op, 1));
}

static void push_reduce(Writer *w, Values element, Value **state) {
    const Step *step = &w->steps[0];
    size_t count = (size_t)step->op->result_count;
    ValueList operands = {0};
    append(w, &operands, (Values){state, count});
    append(w, &operands, element);
    Values next = write_call(w, step, "f", VALUES_OF(operands), 1 + (int)count);
    if (next.count != count) {
        status_unwind(fail(RN_INVALID_MODEL, "its function must give %zu values", count));
    }
    memcpy(state, next.at, count * sizeof *state);
}

static void push(Writer *w, int index, Values element, Value **state) {
    const Step *step = &w->steps[index];
    if (step->kind == MAP) {
        push(w, index - 1, write_call(w, step, "f", element, 1), state);
    } else if (step->kind == BATCH) {
        push_batch(w, index, element, state);
    } else if (step->kind == REDUCE) {
        push_reduce(w, element, state);
    } else {
        Value *wanted = step->kind == TAKE ? wants_more(w, step, state)
                                           : write_call(w, step, "predicate", element, 1).at[0];
        Writer then;
        Op *branch = begin_if(w, wanted, state, &then);
        if (step->kind == TAKE) {
            state[step->slot] = write_next(&then, state[step->slot]);
        }
        push(&then, index - 1, element, state);
        end_if(&then, branch, state);
    }
}

// ---- The loop ----

static Value *length_of(Writer *w, const Step *source) {
    const Op *op = source->op;
    Value *zero = write_integer(w, DT_I64, 0);
    if (source->kind == SLICES) {
        return WRITE(w, "tf.GatherV2", DT_I64, WRITE(w, "tf.Shape", DT_I64, op_operand(op, 0)),
                     zero, zero);
    }
    Value *backwards = WRITE(w, "tf.Sub", DT_I64, op_operand(op, 0), op_operand(op, 1));
    return WRITE(w, "tf.Neg", DT_I64,
                 WRITE(w, "tf.FloorDiv", DT_I64, backwards, op_operand(op, 2)));
}

static Values element_at(Writer *w, const Step *source, Value *position) {
    const Op *op = source->op;
    ValueList element = {0};
    for (int i = 0; source->kind == SLICES && i < op->operand_count; i++) {
        Value *rows = op_operand(op, i);
        ARRAY_PUSH(w->arena, element,
                   WRITE(w, "tf.GatherV2", value_dtype(rows), rows, position,
                         write_integer(w, DT_I64, 0)));
    }
    if (source->kind == RANGE) {
        Value *offset = WRITE(w, "tf.Mul", DT_I64, position, op_operand(op, 2));
        Value *number = WRITE(w, "tf.AddV2", DT_I64, op_operand(op, 0), offset);
        ARRAY_PUSH(w->arena, element, WRITE(w, "tf.Cast", element_dtype(source, 0), number));
    }
    return VALUES_OF(element);
}

static Value **initial_state(Writer *w) {
    const Op *reduce = w->steps[0].op;
    w->carried = (size_t)reduce->result_count;
    for (Step *step = w->steps + 1; step < w->steps + w->count; step++) {
        step->slot = w->carried;
        w->carried += step->kind == BATCH ? 1 + element_count(step)
                                          : step->kind != MAP && step->kind != FILTER;
    }
    Value **state = NEW_ARRAY(w->arena, Value *, w->carried);
    for (int i = 0; i < reduce->result_count; i++) {
        state[i] = op_operand(reduce, 1 + i);
    }
    for (const Step *step = w->steps + 1; step < w->steps + w->count; step++) {
        if (step->kind == BATCH) {
            empty_batch(w, step, state + step->slot);
        } else if (step->kind != MAP && step->kind != FILTER) {
            state[step->slot] = write_integer(w, DT_I64, 0);
        }
    }
    return state;
}

static Value **add_arguments(Writer *w, const Op *loop) {
    for (int i = 0; i < loop->result_count; i++) {
        block_add_argument(w->block, loop->results[i].type);
    }
    return copy_of(w, w->block->arguments.at);
}

static void write_loop(Writer *w) {
    const Step *source = &w->steps[w->count - 1];
    Value *length = length_of(w, source);
    Value **state = initial_state(w);
    Values initial = {state, w->carried};
    Op *loop = write_op(w, "tf.WhileRegion", initial,
                        ATTRS({"is_stateless", attr_bool(false)}, {"shape_invariant", attr_unit()}),
                        initial, 2);

    Writer test = inside(w, loop, 0);
    state = add_arguments(&test, loop);
    Value *more = WRITE(&test, "tf.Less", DT_BOOL, state[source->slot], length);
    for (const Step *step = w->steps; step < source; step++) {
        if (step->kind == TAKE) {
            more = WRITE(&test, "tf.LogicalAnd", DT_BOOL, more, wants_more(&test, step, state));
        }
    }
    write_yield(&test, VALUES(more));

    Writer body = inside(w, loop, 1);
    state = add_arguments(&body, loop);
    push(&body, w->count - 2, element_at(&body, source, state[source->slot]), state);
    state[source->slot] = write_next(&body, body.block->arguments.at[source->slot]);
    write_yield(&body, (Values){state, w->carried});

    state = copy_of(w, op_results(loop).at);
    for (int i = w->count - 2; i > 0; i--) {
        const Step *step = &w->steps[i];
        if (step->kind == BATCH) {
            Value *rest =
                WRITE(w, "tf.Greater", DT_BOOL, state[step->slot], write_integer(w, DT_I64, 0));
            if (step->op->operand_count > 2) {
                Value *is_kept = WRITE(w, "tf.LogicalNot", DT_BOOL, op_operand(step->op, 2));
                rest = WRITE(w, "tf.LogicalAnd", DT_BOOL, rest, is_kept);
            }
            flush_batch_if(w, i, rest, state);
        }
    }
    op_replace(w->steps[0].op, (Values){state, w->carried});
}

static bool read_step(Op *op, Step *step) {
    for (size_t i = 0; op && i < COUNT_OF(dataset_ops); i++) {
        if (strcmp(op->name->text, dataset_ops[i].name) == 0) {
            *step = (Step){op, dataset_ops[i].kind, dataset_ops[i].options};
            return true;
        }
    }
    return false;
}

// False where a stage is of another kind, which the lowering then reports by name.
static bool find_steps(Writer *w, Op *op) {
    int batches = 0;
    for (Step step; w->count < MAX_STAGES && read_step(op, &step); op = op_operand(op, 0)->op) {
        if ((step.kind == REDUCE && w->count > 0) ||
            (batches += step.kind == BATCH) > MAX_BATCHES) {
            return false;
        }
        if (step.kind != PLAIN) {
            w->steps[w->count++] = step;
        }
        if (step.kind == RANGE || step.kind == SLICES) {
            return true;
        }
    }
    return false;
}

static Status expand_reduction(Op *op, void *name) {
    if (op->name != name) {
        return OK;
    }
    Writer w = {op->module, op->module->arena, op->location, op->block, op};
    if (!find_steps(&w, op)) {
        return OK;
    }
    Op *dataset = op_operand(op, 0)->op;
    write_loop(&w);
    for (Step step; read_step(dataset, &step) && !dataset->results->uses;) {
        op_erase(dataset);
        dataset = step.kind == RANGE || step.kind == SLICES ? NULL : op_operand(dataset, 0)->op;
    }
    return OK;
}

// The loops call the functions of their stages.
extern const Pass inline_pass, forward_pass;

static Status expand_datasets(PassContext *context) {
    const OpName *name = table_get(&context->module->names, string_from("tf.ReduceDataset"));
    if (!name) {
        return OK;
    }
    TRY(op_walk(context->module->root, expand_reduction, (void *)name));
    TRY(pass_run(context, &inline_pass, NULL));
    return pass_run(context, &forward_pass, NULL);
}

const Pass expand_datasets_pass = {"expand-datasets", "turn ReduceDataset into a loop",
                                   .on_module = expand_datasets};
