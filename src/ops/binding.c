// Placing values in buffers, and listing steps.
#include "ops/binding.h"

#include "base/checked.h"
#include "kernels/copy.h"

static Ref add_buffer(Binding *binding, Buffer buffer) {
    buffer.first_step = buffer.last_step = -1;
    ARRAY_PUSH(binding->scratch, binding->buffers, buffer);
    return (Ref){(int32_t)binding->buffers.count - 1, 0};
}

static Buffer *buffer_of(const Binding *binding, const View *view) {
    return &binding->buffers.at[view->ref.buffer];
}

static size_t bytes_of(const Type *type) {
    return (size_t)shape_count(&type->shape) * dtype_size(type->dtype);
}

static const View *set_view(Binding *binding, Placement *value, const View *view) {
    value->view = (const View *)arena_copy(binding->scratch, view, sizeof *view);
    Buffer *buffer = buffer_of(binding, view);
    buffer->last_reader = (int)int_max(buffer->last_reader, value->last_reader);
    return value->view;
}

static const View *set_dense(Binding *binding, Placement *value, Ref ref) {
    View view = view_dense(value->type.dtype, &value->type.shape, ref);
    return set_view(binding, value, &view);
}

void binding_start(Binding *binding, Arena *arena, Arena *scratch) {
    *binding = (Binding){arena, scratch};
    add_buffer(binding, (Buffer){BUFFER_NONE});
}

void binding_add_input(Binding *binding, Placement *value, int index) {
    Buffer buffer = {BUFFER_INPUT, value->type.dtype, bytes_of(&value->type), .index = index};
    set_dense(binding, value, add_buffer(binding, buffer));
}

Ref bind_temporary(Binder *binder, size_t bytes) {
    return add_buffer(binder->binding,
                      (Buffer){BUFFER_TEMPORARY, .bytes = bytes, .op = binder->op});
}

Ref bind_constant(Binder *binder, Packed packed) {
    return add_buffer(binder->binding,
                      (Buffer){BUFFER_CONSTANT, DT_NONE, packed.bytes, packed.element_size,
                               packed.data, .op = binder->op});
}

static const View *set_fresh(Binder *binder, Placement *value) {
    Ref ref = bind_temporary(binder, bytes_of(&value->type));
    binder->binding->buffers.at[ref.buffer].dtype = value->type.dtype;
    return set_dense(binder->binding, value, ref);
}

static const View *view_of(Binder *binder, Placement *value) {
    if (!value->view) {
        if (!value->known) {
            status_unwind(fail(RN_INTERNAL, "a packed weight is read as it was"));
        }
        Packed packed = {(void *)value->known, bytes_of(&value->type),
                         dtype_part_size(value->type.dtype)};
        set_dense(binder->binding, value, bind_constant(binder, packed));
    }
    return value->view;
}

// Later readers see the copy too.
static const View *copy_to_fresh(Binder *binder, Placement *value) {
    const View *from = view_of(binder, value);
    bind_copy(binder, from, set_fresh(binder, value));
    return value->view;
}

const View *bind_view(Binder *binder, int operand) {
    return view_of(binder, binder->binding->operands[operand]);
}

const View *bind_rows(Binder *binder, int operand) {
    const View *view = bind_view(binder, operand);
    return view_row_stride(view) >= 0 ? view
                                      : copy_to_fresh(binder, binder->binding->operands[operand]);
}

const View *bind_dense(Binder *binder, int operand) {
    const View *view = bind_view(binder, operand);
    return view_is_dense(view) ? view : copy_to_fresh(binder, binder->binding->operands[operand]);
}

const void *bind_known(Binder *binder, int operand) {
    return binder->binding->operands[operand]->known;
}

// Whether the value's part of its concatenation is one dense block.
static bool is_block_of_whole(const Placement *value) {
    return shape_product(&value->type.shape, 0, value->axis) == 1;
}

static bool goes_in_whole(const Placement *value) {
    return value->whole && bytes_of(&value->type) &&
           (is_block_of_whole(value) ||
            (value->takes_rows && value->axis == value->type.shape.rank - 1));
}

// Concatenations within concatenations, as in DenseNet, share one buffer to this depth.
enum { MAX_NESTED_WHOLES = 64 };

static const View *place(Binder *binder, Placement *value, int depth) {
    if (value->view) {
        return value->view;
    }
    if (!goes_in_whole(value) || depth == MAX_NESTED_WHOLES) {
        return set_fresh(binder, value);
    }
    View part = *place(binder, value->whole, depth + 1);
    part.shape = value->type.shape;
    part.ref.offset += value->start * part.strides[value->axis] * (int64_t)dtype_size(part.dtype);
    if (view_is_dense(&part)) {
        return set_dense(binder->binding, value, part.ref);
    }
    bool fits = value->takes_rows && view_row_stride(&part) >= 0;
    return fits ? set_view(binder->binding, value, &part) : set_fresh(binder, value);
}

const View *bind_result(Binder *binder, int result) {
    return place(binder, binder->binding->results[result], 0);
}

static bool shares_buffer(Placement *const *values, int count, int except, int32_t buffer) {
    for (int i = 0; i < count; i++) {
        if (i != except && values[i]->view && values[i]->view->ref.buffer == buffer) {
            return true;
        }
    }
    return false;
}

const View *bind_result_over(Binder *binder, int result, int operand) {
    Binding *binding = binder->binding;
    const Op *op = binder->op;
    Placement *value = binding->results[result];
    const View *view = binding->operands[operand]->view;
    if (!view || value->view || goes_in_whole(value)) {
        return NULL;
    }
    Buffer *buffer = buffer_of(binding, view);
    // An input that others hold is copied first, which only an op that would copy it can afford.
    bool updates = operand == 0 && (op_code(op) == OP_UPDATE_SLICE || op_code(op) == OP_SCATTER);
    bool is_free = buffer->kind == BUFFER_TEMPORARY || (buffer->kind == BUFFER_INPUT && updates);
    size_t bytes = bytes_of(&value->type);
    if (!is_free || buffer->last_reader > binding->position || buffer->bytes != bytes ||
        bytes_of(&binding->operands[operand]->type) != bytes || !view_is_dense(view) ||
        shares_buffer(binding->operands, op->operand_count, operand, view->ref.buffer) ||
        shares_buffer(binding->results, op->result_count, result, view->ref.buffer)) {
        return NULL;
    }
    buffer->is_overwritten = true;
    return set_dense(binding, value, view->ref);
}

void bind_alias(Binder *binder, int result, const View *view) {
    set_view(binder->binding, binder->binding->results[result], view);
}

static void add_step(Binder *binder, Step step) {
    Binding *binding = binder->binding;
    step.op = binder->op;
    step.prepared = binder->prepared;
    step.buffers =
        (const Ref *)arena_copy(binding->arena, step.buffers, step.buffer_count * sizeof(Ref));
    for (int i = 0; i < step.buffer_count; i++) {
        Buffer *buffer = &binding->buffers.at[step.buffers[i].buffer];
        buffer->last_step = (int)binding->steps.count;
        buffer->first_step = buffer->first_step < 0 ? buffer->last_step : buffer->first_step;
    }
    ARRAY_PUSH(binding->scratch, binding->steps, step);
}

void bind_step(Binder *binder, const StepSpec *spec) {
    if (spec->tasks > 0) {
        add_step(binder,
                 (Step){spec->kernel, arena_copy(binder->arena, spec->params, spec->params_size),
                        spec->params_size, spec->buffers, (int)spec->buffer_count,
                        (uint32_t)spec->tasks, spec->scratch_bytes, spec->cycles,
                        (uint32_t)spec->shared_tasks});
    }
}

StepSpec bind_producer(Binder *binder, int operand) {
    const Binding *binding = binder->binding;
    const Value *value = op_operand(binder->op, operand);
    const Placement *placement = binding->operands[operand];
    int last = (int)binding->steps.count - 1;
    if (last < 0 || !placement->view || placement->whole || !value_has_one_use(value)) {
        return (StepSpec){0};
    }
    const Step *step = &binding->steps.at[last];
    const Buffer *buffer = buffer_of(binding, placement->view);
    if (step->op != value->op || step->tensors || buffer->op != value->op ||
        buffer->first_step != last) {
        return (StepSpec){0};
    }
    return (StepSpec){step->kernel,
                      step->params,
                      step->params_size,
                      step->buffers,
                      (size_t)step->buffer_count,
                      step->tasks,
                      step->scratch_bytes,
                      step->cycles,
                      step->shared_tasks};
}

void bind_step_instead(Binder *binder, const StepSpec *spec) {
    Binding *binding = binder->binding;
    Step old = binding->steps.at[--binding->steps.count];
    for (int i = 0; i < old.buffer_count; i++) {
        Buffer *buffer = &binding->buffers.at[old.buffers[i].buffer];
        if (buffer->first_step == (int)binding->steps.count) {
            buffer->first_step = buffer->last_step = -1;
        }
    }
    bind_step(binder, spec);
    binding->steps.at[binding->steps.count - 1].operations =
        old.operations + op_def(binder->op)->cost(binder->types);
}

CopyParams copy_params(const View *from, const View *to) {
    CopyParams params = {(int32_t)dtype_size(from->dtype)};
    for (int i = 0; i < from->shape.rank; i++) {
        int64_t size = from->shape.dims[i];
        int last = params.rank - 1;
        if (size == 1) {
            continue;
        }
        if (last < 0 || params.from_strides[last] != from->strides[i] * size ||
            params.to_strides[last] != to->strides[i] * size) {
            last = params.rank++;
            params.dims[last] = 1;
        }
        params.dims[last] *= (int32_t)size;
        params.from_strides[last] = (int32_t)from->strides[i];
        params.to_strides[last] = (int32_t)to->strides[i];
    }
    if (params.rank == 0) {
        params.rank = params.dims[0] = params.from_strides[0] = params.to_strides[0] = 1;
    }
    return params;
}

void bind_copy(Binder *binder, const View *from, const View *to) {
    int64_t count = shape_count(&from->shape);
    if (count == 0) {
        return;
    }
    CopyParams params = copy_params(from, to);
    if (from->ref.buffer == to->ref.buffer && from->ref.offset == to->ref.offset &&
        memcmp(params.from_strides, params.to_strides, sizeof params.to_strides) == 0) {
        return;
    }
    int last = params.rank - 1;
    bool has_runs = params.from_strides[last] == 1 && params.to_strides[last] == 1;
    double cycles = (double)count * (has_runs ? params.element_size / 16.0 : 1);
    bind_step(binder,
              &(StepSpec){KERNEL_copy, STEP_PARAMS(params), STEP_BUFFERS(from->ref, to->ref),
                          .tasks = params.dims[0], .cycles = cycles});
}

// Enough for the plan to know when to look at the clock.
enum { EVAL_CYCLES = 200, EVAL_CYCLES_PER_ELEMENT = 10 };

static void add_eval_step(Binder *binder) {
    const Op *op = binder->op;
    int count = op->operand_count + op->result_count;
    Step step = {.buffer_count = count, .tasks = 1, .cycles = EVAL_CYCLES};
    step.tensors = NEW_ARRAY(binder->arena, Tensor, count);
    Ref *refs = NEW_ARRAY(binder->binding->scratch, Ref, count);
    for (int i = 0; i < count; i++) {
        const View *view = NULL;
        if (i < op->operand_count) {
            view = bind_dense(binder, i);
        } else {
            Placement *result = binder->binding->results[i - op->operand_count];
            result->takes_rows = false;
            view = place(binder, result, 0);
            view = view_is_dense(view) ? view : set_fresh(binder, result);
        }
        refs[i] = view->ref;
        step.tensors[i] = (Tensor){view->dtype, view->shape};
        step.cycles += (double)shape_count(&view->shape) * EVAL_CYCLES_PER_ELEMENT;
    }
    step.buffers = refs;
    add_step(binder, step);
}

static bool has_work(const Binder *binder) {
    bool has_work = op_def(binder->op)->flags & OP_EFFECTS;
    for (int i = 0; i < binder->op->result_count; i++) {
        has_work = has_work || shape_count(&binder->types->results[i].shape) > 0;
    }
    return has_work;
}

static void record_cost(Binder *binder, size_t first_step) {
    Binding *binding = binder->binding;
    Step *longest = NULL;
    for (size_t i = first_step; i < binding->steps.count; i++) {
        Step *step = &binding->steps.at[i];
        longest = longest && longest->cycles > step->cycles ? longest : step;
    }
    if (longest && op_def(binder->op)->cost) {
        longest->operations = op_def(binder->op)->cost(binder->types);
    }
}

Status binding_add_op(Binder *binder) {
    const Op *op = binder->op;
    const OpDef *def = op_def(op);
    size_t first_step = binder->binding->steps.count;
    if (has_work(binder) && !(binder->machine && def->bind && def->bind(binder))) {
        REQUIRE(def->eval, RN_INTERNAL, "%s has no kernel for these shapes", def->name);
        add_eval_step(binder);
    }
    for (int i = 0; i < op->result_count; i++) {
        place(binder, binder->binding->results[i], 0); // an empty result may have no place yet
    }
    record_cost(binder, first_step);
    return OK;
}

Ref binding_add_output(Binder *binder, Placement *value) {
    Binding *binding = binder->binding;
    const View *view = view_of(binder, value);
    const Buffer *buffer = buffer_of(binding, view);
    // A constant may go with the steps, and a small part should not keep a large buffer alive.
    bool can_stay = buffer->kind == BUFFER_INPUT || (buffer->kind != BUFFER_CONSTANT &&
                                                     2 * bytes_of(&value->type) >= buffer->bytes);
    if (!can_stay || !view_is_dense(view)) {
        view = copy_to_fresh(binder, value);
    }
    if (buffer_of(binding, view)->kind == BUFFER_TEMPORARY) {
        buffer_of(binding, view)->kind = BUFFER_OUTPUT;
    }
    return view->ref;
}
