// Taking a signature's function through the pipeline to a routine: at load where its declared
// types allow, and otherwise when a call shows what they leave out.
#include "api/limits.h"
#include "api/model.h"

#include "ir/entry.h"
#include "ops/build.h"
#include "passes/spell.h"

#include <stdlib.h>

enum {
    // Each specialisation stays as long as the model.
    MAX_SPECIALISATIONS = 1024,
    MAX_SPECIALISED_ELEMENTS = 2 * MAX_RANK,
};

static const char *port_name(const Op *function, const char *list, int index) {
    const Attr *names = op_attr(function, list);
    return names && (size_t)index < names->array.count ? names->array.at[index]->string.data : "";
}

// Checked before lists become tensors, so that a model means the same however far it is optimised.
static Status check_interface(const Op *function) {
    const Block *body = op_body(function, 0);
    for (int i = 0; i < (int)body->arguments.count; i++) {
        REQUIRE(value_dtype(body->arguments.at[i]) != DT_VARIANT, RN_UNSUPPORTED,
                "input \"%s\" is a variant, which cannot be fed",
                port_name(function, ENTRY_INPUTS, i));
    }
    for (int i = 0; i < body->last->operand_count; i++) {
        DType dtype = value_dtype(op_operand(body->last, i));
        REQUIRE(dtype <= DT_STRING, RN_UNSUPPORTED,
                "output \"%s\" is a %s, which cannot leave a model",
                port_name(function, ENTRY_OUTPUTS, i), dtype_name(dtype));
    }
    return OK;
}

Status model_run_stage(rn_model *model, Stage stage, Op *function) {
    PassContext context = {model->module, arena_create(model->arena), &model->machine,
                           &model->options, pass_verifies_by_default()};
    Status status = pipeline_run(&context, stage, function);
    arena_free(context.scratch);
    TRY(status);
    if (stage != STAGE_LOWER || !op_attr(function, ENTRY_KEY)) {
        return OK;
    }
    TRY(check_interface(function));
    return model->machine.has_fixed_memory ? spell_host_ops(function, model->initial) : OK;
}

typedef struct Compilation {
    rn_signature *signature;
    const Tensor *arguments; // NULL at load
    Op *function;
    const Routine *routine;
} Compilation;

// Whether an argument could be an axis, a permutation or the like.
static bool could_steer(const Tensor *argument) {
    return (dtype_is_integer(argument->dtype) || argument->dtype == DT_BOOL) &&
           argument->shape.rank <= 2 && tensor_count(argument) <= MAX_SPECIALISED_ELEMENTS;
}

static void specialise_argument(Value *argument, const Tensor *given, Detail detail) {
    Builder b = builder_before(argument->block->first);
    Shape shape = given->shape;
    for (int i = 0; detail == DETAIL_RANKS && i < shape.rank; i++) {
        shape.dims[i] = value_rank(argument) == shape.rank ? value_size(argument, i) : SIZE_UNKNOWN;
    }
    argument->type = type_with_shape(b.arena, argument->type, shape);
    if (detail == DETAIL_VALUES && could_steer(given)) {
        value_replace(argument,
                      build_constant(&b, constant_copy(b.arena, argument->type, given->data)));
    }
}

// Whether a call could tell a compilation more than the declared types do.
static bool can_learn_more(const rn_signature *signature) {
    for (size_t i = 0; i < signature->input_count; i++) {
        const Type *type = signature->input_types[i];
        if (!shape_is_static(&type->shape) || could_steer(&(Tensor){type->dtype, type->shape})) {
            return true;
        }
    }
    return false;
}

static Status count_recipe_bytes(Op *op, void *bytes) {
    const Constant *constant = op_code(op) == OP_CONST ? value_constant(&op->results[0]) : NULL;
    *(size_t *)bytes += constant && !constant->data ? constant_bytes(constant) : 0;
    return OK;
}

static Status compile(void *context) {
    Compilation *c = context;
    rn_signature *signature = c->signature;
    rn_model *model = signature->model;
    c->function = can_learn_more(signature) ? function_copy(signature->source) : signature->source;
    Block *body = op_body(c->function, 0);
    for (size_t i = 0; i < signature->input_count; i++) {
        int position = signature->argument_of[i];
        Value *argument = body->arguments.at[position];
        argument->type = signature->input_types[i];
        if (c->arguments) {
            specialise_argument(argument, &c->arguments[position], signature->detail);
        }
    }
    TRY(model_run_stage(model, STAGE_LOWER, c->function));
    for (size_t i = 0; !c->arguments && i < signature->output_count; i++) {
        const Type *type = op_operand(op_body(c->function, 0)->last, signature->result_of[i])->type;
        tensor_info_set_type(model->arena, &signature->outputs[i], type);
    }
    if (!model->options.plain) {
        TRY(model_run_stage(model, STAGE_SIMPLIFY, c->function));
        TRY(model_run_stage(model, STAGE_FUSE, c->function));
    }
    size_t bytes = 0;
    TRY(op_walk(c->function, count_recipe_bytes, &bytes));
    weights_expect(model->planner.weights, bytes);
    if (bytes >= HUGE_PAGE) {
        arena_trim(model->arena); // it would add to the peak
    } else {
        arena_expect(model->arena, bytes);
    }
    c->routine = routine_create(&model->planner, op_body(c->function, 0));
    return OK;
}

static Status keep_constants(Op *op, void *context) {
    rn_model *model = context;
    for (size_t i = 0; i < op->attrs.count; i++) {
        if (op->attrs.at[i].value->kind == ATTR_CONSTANT) {
            weights_keep(model->planner.weights, op->attrs.at[i].value->constant);
        }
    }
    return OK;
}

static bool has_ranks(const rn_signature *signature) {
    for (size_t i = 0; i < signature->input_count; i++) {
        if (signature->input_types[i]->shape.rank == RANK_UNKNOWN) {
            return false;
        }
    }
    return true;
}

static Status compile_or_defer(void *context) {
    rn_signature *signature = context;
    TRY(entry_fault(signature->source));
    for (size_t i = 0; i < signature->input_count; i++) {
        DType dtype = signature->input_types[i]->dtype;
        REQUIRE(dtype != DT_NONE && dtype <= DT_STRING, RN_UNSUPPORTED,
                "input \"%s\" is of a type that cannot be fed: %s", signature->inputs[i].name,
                dtype ? dtype_name(dtype) : "unknown");
    }
    Compilation c = {signature};
    Status status = status_protect(compile, &c);
    if (status_needs_shapes(status) && can_learn_more(signature)) {
        rn_status_free(status);
        signature->detail = has_ranks(signature) ? DETAIL_SHAPES : DETAIL_RANKS;
        signature->writes_state = true; // as far as anybody can tell yet
        return op_walk(signature->source, keep_constants, signature->model);
    }
    TRY(status);
    signature->compiled = c.function;
    signature->routine = c.routine;
    signature->writes_state = c.routine->effects & OP_WRITES_STATE;
    return OK;
}

Status signature_compile(rn_signature *signature) {
    return status_protect(compile_or_defer, signature);
}

static String details_of(const Compilation *c, Arena *scratch) {
    Detail detail = c->signature->detail;
    Text key = {.arena = scratch};
    text_putc(&key, (char)detail);
    for (size_t i = 0; i < c->signature->input_count; i++) {
        const Tensor *argument = &c->arguments[i];
        text_putc(&key, (char)argument->shape.rank);
        text_append(&key, argument->shape.dims,
                    detail >= DETAIL_SHAPES ? argument->shape.rank * sizeof(Size) : 0);
        text_append(&key, argument->data,
                    detail == DETAIL_VALUES && could_steer(argument) ? tensor_bytes(argument) : 0);
    }
    return (String){key.data, key.size};
}

static Status compile_in_detail(void *context) {
    Compilation *c = context;
    Status status = status_protect(compile, c);
    while (status_needs_shapes(status) && c->signature->detail < DETAIL_VALUES) {
        rn_status_free(status);
        c->signature->detail++;
        status = status_protect(compile, c);
    }
    return status;
}

static Status find_or_compile(void *context) {
    Compilation *c = context;
    rn_signature *signature = c->signature;
    Arena *scratch = signature->model->key_scratch;
    arena_reset(scratch);
    c->routine = table_get(&signature->specialised, details_of(c, scratch));
    if (c->routine) {
        return OK;
    }
    REQUIRE(signature->attempts++ < MAX_SPECIALISATIONS, RN_EXHAUSTED,
            "this model is compiled for each shape of its inputs, and is past the limit of %d",
            MAX_SPECIALISATIONS);
    TRY(limits_run(signature->model, compile_in_detail, c));
    table_set(&signature->specialised, details_of(c, scratch), c->routine);
    return OK;
}

Status signature_specialise(const rn_signature *signature, const Tensor *arguments,
                            const Routine **routine) {
    Compilation c = {(rn_signature *)signature, arguments};
    pthread_mutex_lock(&signature->model->lock);
    Status status = status_protect(find_or_compile, &c);
    pthread_mutex_unlock(&signature->model->lock);
    *routine = c.routine;
    return status;
}
