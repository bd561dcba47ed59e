// A small executor for trials: straight-line ops at static shapes, one allocation for each buffer.
#include "support/trial.h"

#include "base/checked.h"
#include "ops/binding.h"
#include "ops/weights.h"
#include "passes/pass.h"

#include <math.h>
#include <stdlib.h>

typedef struct Repetition {
    Trial trial;
    void (*body)(Trial *trial);
} Repetition;

static Status run_body(void *context) {
    Repetition *repetition = context;
    Trial *trial = &repetition->trial;
    Op *function = function_create(module_create(trial->arena), string_from("trial"));
    Builder b = builder_at_end(op_body(function, 0), (Location){0});
    trial->b = &b;
    repetition->body(trial);
    return OK;
}

void trial_repeat(int count, void (*body)(Trial *trial)) {
    const char *percent = getenv("RUNNEL_TRIALS");
    count = percent ? (int)divide_up(count * strtol(percent, NULL, 10), 100) : count;
    for (int seed = 0; seed < count; seed++) {
        Seeded random = {(uint64_t)seed * 7919 + 1};
        Repetition repetition = {
            {arena_create(NULL), .random = &random, .seed = seed, .tolerance = 1e-5, .floor = 1},
            body};
        Status status = status_protect(run_body, &repetition);
        arena_free(repetition.trial.arena);
        assert_ok(status ? status_wrap(status, "seed %d", seed) : OK);
    }
}

Tensor trial_tensor(Trial *trial, DType dtype, Shape shape) {
    Tensor tensor = tensor_create(trial->arena, dtype, &shape);
    size_t count = tensor_count(&tensor);
    for (size_t i = 0; dtype < DT_F16 && i < count * dtype_size(dtype); i++) {
        ((uint8_t *)tensor.data)[i] = seeded_int(trial->random, 0, dtype == DT_BOOL ? 1 : 255);
    }
    for (size_t i = 0; dtype >= DT_F16 && i < count; i++) {
        element_set(dtype, tensor.data, i, seeded_float(trial->random));
    }
    return tensor;
}

Value *trial_feed(Trial *trial, Tensor tensor) {
    ARRAY_PUSH(trial->arena, trial->inputs, tensor);
    return block_add_argument(trial->b->block,
                              type_tensor(trial->arena, tensor.dtype, tensor.shape));
}

Value *trial_input(Trial *trial, DType dtype, Shape shape) {
    return trial_feed(trial, trial_tensor(trial, dtype, shape));
}

Value *trial_constant(Trial *trial, DType dtype, Shape shape) {
    return build_tensor(trial->b, dtype, shape, trial_tensor(trial, dtype, shape).data);
}

// Copies x into memory of its own, by joining it to itself and taking the second half.
static Value *widen_rows(Builder *b, Value *x) {
    Value *size = build_dim(b, x, -1);
    return build_slice_axis(b, build_concat(b, VALUES(x, x), -1), -1, size, size);
}

Value *trial_scatter_memory(Trial *trial, Value *x) {
    Builder *b = trial->b;
    Axes axes = seeded_int(trial->random, 0, (1 << value_rank(x)) - 1);
    switch (value_rank(x) ? seeded_int(trial->random, 0, 5) : -1) {
    case 0:
        return widen_rows(b, x);
    case 1:
        return build_move_axis(b, widen_rows(b, build_move_axis(b, x, 0, -1)), -1, 0);
    case 2:
        return build_reverse(b, widen_rows(b, build_reverse(b, x, axes)), axes);
    default:
        return x;
    }
}

// ---- The oracle ----

// Marks each value with its tensor.
static Status evaluate_block(Trial *trial, Block *block) {
    for (size_t i = 0; i < block->arguments.count; i++) {
        block->arguments.at[i]->mark = &trial->inputs.at[i];
    }
    for (Op *op = block->first; op != block->last; op = op->next) {
        Tensor *tensors = NEW_ARRAY(trial->arena, Tensor, op->operand_count + op->result_count);
        for (int i = 0; i < op->operand_count; i++) {
            tensors[i] = *(Tensor *)op_operand(op, i)->mark;
        }
        for (int i = 0; i < op->result_count; i++) {
            op_result(op, i)->mark = &tensors[op->operand_count + i];
        }
        TRY(op_evaluate(op, tensors, trial->arena, tensors + op->operand_count));
    }
    return OK;
}

// ---- Kernels ----

typedef struct Run {
    Trial *trial;
    Arena *arena;
    Machine machine;
    struct Weights *weights;
    Binding binding;
    Ref *outputs;
} Run;

// Marks the value with its placement.
static Placement *place_value(Run *run, Value *value) {
    Placement *placement = value->mark = NEW(run->arena, Placement);
    *placement = (Placement){*value->type, .facts = value->facts};
    FOR_EACH_USE (use, value) {
        placement->last_reader = (int)int_max(placement->last_reader, (intptr_t)use->op->mark);
    }
    if (value_constant(value)) {
        placement->known = constant_data(value_constant(value));
    }
    return placement;
}

// Offers each operand of a concatenation its place in the result, as a plan does.
static void place_parts(Op *concat) {
    int axis = (int)op_int(concat, "axis", 0);
    int64_t start = 0;
    for (int i = 0; i < concat->operand_count; i++) {
        Placement *part = op_operand(concat, i)->mark;
        if (!part->whole) {
            part->whole = op_result(concat, 0)->mark;
            part->axis = axis;
            part->start = start;
        }
        start += part->type.shape.dims[axis];
    }
}

static Status bind_op(Run *run, Op *op) {
    int count = op->operand_count;
    Placement **placements = NEW_ARRAY(run->arena, Placement *, count + op->result_count);
    const Type **operands = NEW_ARRAY(run->arena, const Type *, count);
    const Size **facts = NEW_ARRAY(run->arena, const Size *, count);
    Type *results = NEW_ARRAY(run->arena, Type, op->result_count);
    for (int i = 0; i < count; i++) {
        placements[i] = op_operand(op, i)->mark;
        operands[i] = &placements[i]->type;
        facts[i] = placements[i]->facts;
    }
    for (int i = 0; i < op->result_count; i++) {
        placements[count + i] = op_result(op, i)->mark;
        placements[count + i]->takes_rows = op_def(op)->flags & OP_WRITES_ROWS;
        results[i] = placements[count + i]->type;
    }
    Binder binder = {
        op,         NULL,         &run->machine, &(Inference){op, operands, facts, results},
        run->arena, &run->binding};
    if (op_def(op)->prepare) {
        Preparation preparation = {op, &run->machine, run->arena, run->arena, run->weights};
        TRY(op_def(op)->prepare(&preparation, &binder.prepared));
    }
    run->binding.position = (int)(intptr_t)op->mark;
    run->binding.operands = placements;
    run->binding.results = placements + count;
    return binding_add_op(&binder);
}

static Status bind_block(Run *run, Block *block) {
    binding_start(&run->binding, run->arena, run->arena);
    intptr_t position = 0;
    FOR_EACH_OP (op, block) {
        op->mark = (void *)position++;
    }
    for (size_t i = 0; i < block->arguments.count; i++) {
        binding_add_input(&run->binding, place_value(run, block->arguments.at[i]), (int)i);
    }
    FOR_EACH_OP (op, block) {
        for (int i = 0; i < op->result_count; i++) {
            place_value(run, op_result(op, i));
        }
        if (op_code(op) == OP_CONCAT) {
            place_parts(op);
        }
    }
    Op *end = block->last;
    for (Op *op = block->first; op != end; op = op->next) {
        if (op_code(op) != OP_CONST) {
            TRY(bind_op(run, op));
        }
    }
    run->outputs = NEW_ARRAY(run->arena, Ref, end->operand_count);
    Binder binder = {end, NULL, &run->machine, NULL, run->arena, &run->binding};
    for (int i = 0; i < end->operand_count; i++) {
        run->outputs[i] = binding_add_output(&binder, op_operand(end, i)->mark);
    }
    return OK;
}

// Filled with NaN, so that whatever is read before it is written shows.
static char *allocate_exactly(Run *run, size_t bytes) {
    void *memory = NULL;
    assert_int_equal(posix_memalign(&memory, 64, bytes ? bytes : 1), 0);
    arena_defer(run->arena, free, memory);
    return memset(memory, 0xff, bytes);
}

static Status run_eval_step(Run *run, const Step *step, void **places) {
    int count = step->op->operand_count;
    Tensor *results = NEW_ARRAY(run->arena, Tensor, step->op->result_count);
    if (!run->trial->allows_eval) {
        fail_msg("seed %d: %s has no kernel", run->trial->seed, step->op->name->text);
    }
    for (int i = 0; i < count; i++) {
        step->tensors[i].data = places[i];
    }
    TRY(op_evaluate(step->op, step->tensors, run->arena, results));
    for (int i = 0; i < step->op->result_count; i++) {
        memcpy(places[count + i], results[i].data, tensor_bytes(&results[i]));
    }
    return OK;
}

// In pieces, the last tasks run first.
static Status run_step(Run *run, const Step *step, char **memory, bool in_pieces) {
    void **places = NEW_ARRAY(run->arena, void *, step->buffer_count);
    for (int i = 0; i < step->buffer_count; i++) {
        Ref ref = step->buffers[i];
        places[i] = ref.buffer ? memory[ref.buffer] + ref.offset : NULL;
    }
    if (step->tensors) {
        return run_eval_step(run, step, places);
    }
    for (uint32_t end = step->tasks, begin; end > 0; end = begin) {
        begin = in_pieces ? seeded_int(run->trial->random, 0, end - 1) : 0;
        KernelCall call = {step->params, places, allocate_exactly(run, step->scratch_bytes), begin,
                           end};
        REQUIRE(kernel_function(run->machine.isa, step->kernel)(&call) == KERNEL_OK,
                RN_INVALID_ARGUMENT, "%s reports a fault", kernel_name(step->kernel));
    }
    return OK;
}

static Status run_steps(Run *run, bool in_pieces, int output_count, const void **outputs) {
    char **memory = NEW_ARRAY(run->arena, char *, run->binding.buffers.count);
    for (size_t i = 1; i < run->binding.buffers.count; i++) {
        const Buffer *buffer = &run->binding.buffers.at[i];
        memory[i] = buffer->kind == BUFFER_CONSTANT ? (char *)buffer->data
                                                    : allocate_exactly(run, buffer->bytes);
        if (buffer->kind == BUFFER_INPUT) {
            memcpy(memory[i], run->trial->inputs.at[buffer->index].data, buffer->bytes);
        }
    }
    for (size_t i = 0; i < run->binding.steps.count; i++) {
        TRY(run_step(run, &run->binding.steps.at[i], memory, in_pieces));
    }
    for (int i = 0; i < output_count; i++) {
        outputs[i] = memory[run->outputs[i].buffer] + run->outputs[i].offset;
    }
    return OK;
}

static void compare(const Run *run, int result, const Tensor *expected, const char *data) {
    const Trial *trial = run->trial;
    size_t size = dtype_size(expected->dtype), count = tensor_count(expected);
    for (size_t i = 0; i < count; i++) {
        double want = element_get(expected->dtype, expected->data, i),
               got = element_get(expected->dtype, data, i);
        bool is_close =
            want == got || (isnan(want) && isnan(got)) ||
            (isfinite(want) && fabs(got - want) <= trial->tolerance * (trial->floor + fabs(want)));
        if (dtype_is_float(expected->dtype)
                ? !is_close
                : memcmp((char *)expected->data + i * size, data + i * size, size) != 0) {
            fail_msg("seed %d on %s: element %zu of result %d, %s, is %.9g and not %.9g",
                     trial->seed, isa_name(run->machine.isa), i, result,
                     describe(expected->dtype, &expected->shape).text, got, want);
        }
    }
}

// `expected` is NULL where the steps must fail.
static void check_isa(Trial *trial, Isa isa, const Tensor *expected) {
    Block *block = trial->b->block;
    int count = block->last->operand_count;
    Run run = {trial, arena_create(trial->arena)};
    run.weights = weights_create(run.arena);
    status_unwind_if(machine_choose(isa_name(isa), trial->precision, &run.machine));
    // Only a matter of speed, so its kernels can be checked on any maker's processor.
    run.machine.cpu.features |= isa >= ISA_AVX2 && trial->seed % 2 ? CPU_ADD_PIPES : 0;
    // Portable C that is printed takes smaller blocks.
    run.machine.has_fixed_memory = isa == ISA_PORTABLE && trial->seed % 2;
    status_unwind_if(bind_block(&run, block));
    const void **whole = NEW_ARRAY(run.arena, const void *, 2 * count), **pieces = whole + count;
    Status status = run_steps(&run, false, count, whole);
    if (!expected) {
        if (!status) {
            fail_msg("seed %d on %s: only eval fails", trial->seed, isa_name(isa));
        }
        rn_status_free(status);
        return;
    }
    status_unwind_if(status);
    status_unwind_if(run_steps(&run, true, count, pieces));
    for (int i = 0; i < count; i++) {
        compare(&run, i, &expected[i], whole[i]);
        if (memcmp(whole[i], pieces[i], tensor_bytes(&expected[i])) != 0) {
            fail_msg("seed %d on %s: result %d depends on how tasks are shared", trial->seed,
                     isa_name(isa), i);
        }
    }
    arena_free(run.arena);
}

static void run_passes(Trial *trial, Op *function) {
    Machine machine = machine_describe(ISA_PORTABLE);
    PassContext context = {function->module, arena_create(trial->arena), &machine, &(rn_options){0},
                           true};
    for (const char *const *name = trial->passes; name && *name; name++) {
        status_unwind_if(pass_run(&context, pass_find(string_from(*name)), function));
    }
}

void trial_check(Trial *trial, Values results) {
    Module *module = trial->b->module;
    Block *block = trial->b->block;
    OpName *name = module_name(module, string_from("func.return"));
    op_insert(op_create(module, &(OpSpec){name, .operands = results}), block, NULL);
    function_update_type(block->region->op);
    Status fault = evaluate_block(trial, block);
    Tensor *expected = fault ? NULL : NEW_ARRAY(trial->arena, Tensor, results.count);
    for (size_t i = 0; expected && i < results.count; i++) {
        expected[i] = *(Tensor *)results.at[i]->mark;
    }
    rn_status_free(fault);
    run_passes(trial, block->region->op);
    const char *only = getenv("RUNNEL_ISA");
    int checked = 0;
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (only && *only ? strcmp(only, isa_name(isa)) == 0 : isa_is_available(isa)) {
            check_isa(trial, isa, expected);
            checked++;
        }
    }
    assert_true(checked > 0);
}
