// Signatures as callers see them: names, types, and finding them by name.
#include "api/model.h"

#include <stdlib.h>

typedef struct Port {
    const char *name;
    int position;
} Port;

static int compare_ports(const void *a, const void *b) {
    return strcmp(((const Port *)a)->name, ((const Port *)b)->name);
}

void tensor_info_set_type(Arena *arena, rn_tensor_info *info, const Type *type) {
    int64_t *dims = NEW_ARRAY(arena, int64_t, MAX_RANK);
    for (int i = 0; i < type->shape.rank; i++) {
        dims[i] = type->shape.dims[i] < 0 ? -1 : type->shape.dims[i];
    }
    *info = (rn_tensor_info){info->name, (rn_dtype)type->dtype, type->shape.rank, dims};
    if (type->quant) {
        info->scale_count = type->quant->count;
        info->scale_axis = type->quant->axis < 0 ? 0 : type->quant->axis;
        info->scales = type->quant->scales;
        info->zero_points = type->quant->zero_points;
    }
}

// The names in an attribute, sorted, with their positions in it.
static size_t read_ports(const Op *function, const char *attribute, rn_tensor_info **infos,
                         int **positions) {
    Arena *arena = function->module->arena;
    const Attr *names =
        op_attr(function, attribute) ? op_require_attr(function, attribute, ATTR_ARRAY) : NULL;
    size_t count = names ? names->array.count : 0;
    Port *ports = NEW_ARRAY(arena, Port, count);
    for (size_t i = 0; i < count; i++) {
        if (names->array.at[i]->kind != ATTR_STRING) {
            status_unwind(fail(RN_INVALID_MODEL, "%s must hold strings", attribute));
        }
        ports[i] = (Port){names->array.at[i]->string.data, (int)i};
    }
    qsort(ports, count, sizeof *ports, compare_ports);
    *infos = NEW_ARRAY(arena, rn_tensor_info, count);
    *positions = NEW_ARRAY(arena, int, count);
    for (size_t i = 0; i < count; i++) {
        (*infos)[i] = (rn_tensor_info){ports[i].name, .rank = -1};
        (*positions)[i] = ports[i].position;
    }
    return count;
}

void signature_describe(rn_model *model, Op *function, rn_signature *signature) {
    Arena *arena = model->arena;
    *signature = (rn_signature){model, op_string(function, ENTRY_KEY, "").data, .source = function};
    signature->specialised.arena = arena;
    signature->input_count =
        read_ports(function, ENTRY_INPUTS, &signature->inputs, &signature->argument_of);
    signature->output_count =
        read_ports(function, ENTRY_OUTPUTS, &signature->outputs, &signature->result_of);
    if (op_attr(function, ENTRY_FAULT)) {
        return;
    }
    const Block *body = op_body(function, 0);
    if (body->arguments.count != signature->input_count || !body->last ||
        (size_t)body->last->operand_count != signature->output_count) {
        status_unwind(fail(RN_INVALID_MODEL, "signature \"%s\" does not name each input and output",
                           signature->key));
    }
    signature->input_types = NEW_ARRAY(arena, const Type *, signature->input_count);
    for (size_t i = 0; i < signature->input_count; i++) {
        signature->input_types[i] = body->arguments.at[signature->argument_of[i]]->type;
        tensor_info_set_type(arena, &signature->inputs[i], signature->input_types[i]);
    }
    for (size_t i = 0; i < signature->output_count; i++) {
        tensor_info_set_type(arena, &signature->outputs[i],
                             op_operand(body->last, signature->result_of[i])->type);
    }
}

static Status fix_shape(rn_signature *signature, const rn_shape *given) {
    size_t index = 0;
    TRY(rn_signature_find_input(signature, given->name, &index));
    const Type *type = signature->input_types[index];
    const char *name = signature->inputs[index].name;
    REQUIRE(given->rank >= 0 && given->rank <= MAX_RANK, RN_INVALID_ARGUMENT,
            "the shape for input \"%s\" is past the limit of %d axes", name, MAX_RANK);
    Shape shape = {given->rank};
    for (int i = 0; i < shape.rank; i++) {
        REQUIRE(given->dims[i] >= -1, RN_INVALID_ARGUMENT,
                "the shape for input \"%s\" has a negative size", name);
        shape.dims[i] = given->dims[i] < 0 ? SIZE_UNKNOWN : given->dims[i];
    }
    bool can_resize = op_attr(signature->model->module->root, MODULE_RESIZABLE);
    REQUIRE(can_resize || shape_compatible(&shape, &type->shape), RN_INVALID_ARGUMENT,
            "input \"%s\" is %s, which cannot take the shape %s", name, describe_type(type).text,
            describe(DT_NONE, &shape).text);
    for (int i = 0; !can_resize && i < type->shape.rank; i++) {
        shape.dims[i] = shape.dims[i] < 0 ? type->shape.dims[i] : shape.dims[i];
    }
    signature->input_types[index] = type_with_shape(signature->model->arena, type, shape);
    tensor_info_set_type(signature->model->arena, &signature->inputs[index],
                         signature->input_types[index]);
    return OK;
}

Status signature_fix_shapes(rn_signature *signature, const rn_options *options) {
    for (size_t i = 0; i < options->shape_count; i++) {
        TRY(fix_shape(signature, &options->shapes[i]));
    }
    return OK;
}

static bool has_input(const rn_signature *signature, const char *name) {
    size_t index = 0;
    Status status = rn_signature_find_input(signature, name, &index);
    rn_status_free(status);
    return !status;
}

// The signature that a shape for this input must fit: one that has the input, the default first.
static rn_signature *owner_of_input(rn_model *model, const char *name) {
    rn_signature *preferred = (rn_signature *)model->default_signature;
    if (preferred && has_input(preferred, name)) {
        return preferred;
    }
    for (size_t i = 0; i < model->signature_count; i++) {
        if (has_input(&model->signatures[i], name)) {
            return &model->signatures[i];
        }
    }
    return preferred || !model->signature_count ? preferred : model->signatures;
}

Status model_share_shape(rn_model *model, const rn_shape *given) {
    rn_signature *owner = owner_of_input(model, given->name);
    TRY(owner && owner->input_types ? fix_shape(owner, given) : OK);
    // Any shape would resize a .tflite model's other signatures, which have sizes of their own.
    bool is_shared = !op_attr(model->module->root, MODULE_RESIZABLE);
    for (size_t i = 0; is_shared && i < model->signature_count; i++) {
        rn_signature *other = &model->signatures[i];
        rn_status_free(other != owner && other->input_types ? fix_shape(other, given) : OK);
    }
    return OK;
}

void signature_narrow_source(const rn_signature *signature) {
    if (!signature->input_types) {
        return;
    }
    const Block *body = op_body(signature->source, 0);
    for (size_t i = 0; i < signature->input_count; i++) {
        body->arguments.at[signature->argument_of[i]]->type = signature->input_types[i];
    }
    function_update_type(signature->source);
}

Status fail_among(const char *what, const char *name, const char *const *first, size_t stride,
                  size_t count) {
    enum { MOST_LISTED = 40 };
    Status status = name ? fail(RN_NOT_FOUND, "there is no %s \"%s\"; the model has%s", what, name,
                                count ? "" : " none")
                    : count ? fail(RN_NOT_FOUND, "name the %s; the model has", what)
                            : fail(RN_NOT_FOUND, "the model has no %s", what);
    for (size_t i = 0; i < count && i <= MOST_LISTED; i++) {
        const char *listed = *(const char *const *)((const char *)first + i * stride);
        const char *so_far = rn_status_message(status);
        Status longer = i == MOST_LISTED
                            ? fail(RN_NOT_FOUND, "%s, ...", so_far)
                            : fail(RN_NOT_FOUND, "%s%s \"%s\"", so_far, i ? "," : "", listed);
        rn_status_free(status);
        status = longer;
    }
    return status;
}

static Status find_port(const char *what, const rn_tensor_info *infos, size_t count,
                        const char *name, size_t *index) {
    for (*index = 0; *index < count; ++*index) {
        if (name ? strcmp(infos[*index].name, name) == 0 : count == 1) {
            return OK;
        }
    }
    return fail_among(what, name, &infos->name, sizeof *infos, count);
}

rn_status *rn_signature_find_input(const rn_signature *signature, const char *name, size_t *index) {
    return find_port("input", signature->inputs, signature->input_count, name, index);
}

rn_status *rn_signature_find_output(const rn_signature *signature, const char *name,
                                    size_t *index) {
    return find_port("output", signature->outputs, signature->output_count, name, index);
}

const char *rn_signature_key(const rn_signature *signature) {
    return signature->key;
}

size_t rn_signature_input_count(const rn_signature *signature) {
    return signature->input_count;
}

size_t rn_signature_output_count(const rn_signature *signature) {
    return signature->output_count;
}

const rn_tensor_info *rn_signature_input(const rn_signature *signature, size_t index) {
    return index < signature->input_count ? &signature->inputs[index] : NULL;
}

const rn_tensor_info *rn_signature_output(const rn_signature *signature, size_t index) {
    return index < signature->output_count ? &signature->outputs[index] : NULL;
}

bool rn_signature_writes_state(const rn_signature *signature) {
    return signature->writes_state;
}
