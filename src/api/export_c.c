// Compiling a model to C: choosing the target and the sizes, and listing a plan for each choice.
#include "api/export_c.h"

#include "api/limits.h"
#include "api/model.h"

#include "base/checked.h"
#include "plan/print/print.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_FREE_SIZES = 16, MAX_SIZE_CHOICES = 1 << 16, MAX_C_NAME = 64 };

typedef struct Export {
    const rn_options *options;
    const rn_c_export *request;
    Machine machine;
    rn_model *model;
    Listing *listing;
    Printout printout;
    Table suffixes;
} Export;

static Status check_name(const char *name) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    size_t length = strlen(name);
    REQUIRE(length && length <= MAX_C_NAME && strspn(name, letters) == length && name[0] > '9',
            RN_INVALID_ARGUMENT, "the name \"%s\" is not a C identifier of at most %d characters",
            name, MAX_C_NAME);
    return OK;
}

static Status choose_target(const rn_options *options, const char *target, Machine *machine) {
    if (!target || strcmp(target, "native") == 0) {
        return machine_choose(options->isa, options->precision, machine);
    }
    Isa isa = 0;
    while (isa < ISA_COUNT && strcmp(target, isa_name(isa)) != 0) {
        isa++;
    }
    REQUIRE(isa < ISA_COUNT, RN_INVALID_ARGUMENT,
            "unknown target \"%s\"; choose native, " ISA_NAMES, target);
    if (isa_is_available(isa)) {
        return machine_choose(target, options->precision, machine);
    }
    REQUIRE(kernel_stand_in(isa, KERNEL_pack_panels), RN_UNSUPPORTED,
            "this build lacks the target %s", target);
    *machine = machine_describe(isa);
    return OK;
}

Status export_c_check(const rn_c_export *request, const rn_options *options) {
    TRY(check_name(request->name));
    return choose_target(options, request->target, &(Machine){0});
}

static const rn_bound *find_bound(const Export *e, const rn_signature *signature, size_t input,
                                  int axis) {
    for (size_t i = 0; i < e->request->bound_count; i++) {
        const rn_bound *bound = &e->request->bounds[i];
        bool is_named = bound->input ? strcmp(bound->input, signature->inputs[input].name) == 0
                                     : signature->input_count == 1;
        if (is_named && bound->axis == axis) {
            return bound;
        }
    }
    return NULL;
}

// A .tflite model's free sizes are 1 until somebody resizes them.
static void settle_unbounded_sizes(const Export *e, rn_signature *signature) {
    for (size_t i = 0; signature->input_types && i < signature->input_count; i++) {
        Shape shape = signature->input_types[i]->shape;
        for (int axis = 0; axis < shape.rank; axis++) {
            if (shape.dims[axis] < 0 && !find_bound(e, signature, i, axis)) {
                shape.dims[axis] = 1;
            }
        }
        signature->input_types[i] =
            type_with_shape(e->model->arena, signature->input_types[i], shape);
        tensor_info_set_type(e->model->arena, &signature->inputs[i], signature->input_types[i]);
    }
}

static Status find_free_sizes(Export *e, const rn_signature *signature, PrintedEntry *entry,
                              int64_t *choices) {
    *choices = 1;
    for (size_t i = 0; i < signature->input_count; i++) {
        const rn_tensor_info *input = &signature->inputs[i];
        REQUIRE(input->dtype != RN_STRING, RN_UNSUPPORTED,
                "input \"%s\" holds strings, which compiled C does not have", input->name);
        REQUIRE(input->rank >= 0, RN_INVALID_ARGUMENT,
                "the rank of input \"%s\" is not known; give its shape with --shape", input->name);
        for (int axis = 0; axis < input->rank; axis++) {
            const rn_bound *bound = find_bound(e, signature, i, axis);
            if (input->dims[axis] >= 0) {
                REQUIRE(!bound || signature != e->model->default_signature, RN_INVALID_ARGUMENT,
                        "axis %d of input \"%s\" is fixed at %jd, so it cannot have a range", axis,
                        input->name, (intmax_t)input->dims[axis]);
                continue;
            }
            REQUIRE(bound, RN_INVALID_ARGUMENT,
                    "input \"%s\" is %s; give each free size a number or a range such as 1..64 "
                    "with --shape",
                    input->name, describe_type(signature->input_types[i]).text);
            REQUIRE(bound->low >= 0 && bound->low <= bound->high && bound->high <= MAX_ELEMENTS,
                    RN_INVALID_ARGUMENT, "%jd..%jd is not a range of sizes", (intmax_t)bound->low,
                    (intmax_t)bound->high);
            *choices *= bound->high - bound->low + 1;
            REQUIRE(*choices <= MAX_SIZE_CHOICES && entry->sizes.count < MAX_FREE_SIZES,
                    RN_EXHAUSTED, "the ranges allow more than %d choices of sizes; narrow them",
                    MAX_SIZE_CHOICES);
            ARRAY_PUSH(e->model->arena, entry->sizes, (FreeSize){i, axis, bound->low, bound->high});
        }
    }
    return OK;
}

// For a signature that compiles only once its sizes are known.
static Status specialise(const rn_signature *signature, Tensor *arguments,
                         const Routine **routine) {
    static const int64_t zeros[2 * MAX_RANK];
    for (size_t i = 0; i < signature->input_count; i++) {
        arguments[i].data = (void *)zeros;
    }
    Status status = signature_specialise(signature, arguments, routine);
    for (size_t i = 0; i < signature->input_count; i++) {
        arguments[i].data = NULL;
    }
    if (signature->detail == DETAIL_VALUES) {
        rn_status_free(status);
        return fail(RN_UNSUPPORTED, "the model's shapes depend on the values of its inputs");
    }
    return status;
}

static Status list_choice(Export *e, const rn_signature *signature, const PrintedEntry *entry,
                          size_t choice, Tensor *arguments, Traced *traced) {
    for (size_t i = 0; i < signature->input_count; i++) {
        const Type *type = signature->input_types[i];
        arguments[signature->argument_of[i]] = (Tensor){type->dtype, type->shape};
    }
    for (size_t i = 0; i < entry->sizes.count; i++) {
        const FreeSize *size = &entry->sizes.at[i];
        arguments[signature->argument_of[size->input]].shape.dims[size->axis] =
            entry_size(entry, choice, i);
    }
    const Routine *routine = signature->routine;
    if (!routine) {
        TRY(specialise(signature, arguments, &routine));
    }
    TRY(choice == 0 || !signature->routine ? listing_check(e->model->arena, routine) : OK);
    return listing_trace(e->listing, routine, arguments, traced);
}

static Status compile(void *signature) {
    return signature_compile(signature);
}

// Sizes that the model rejects, such as two batches that differ, have no plan.
static Status list_signature(Export *e, const rn_signature *signature) {
    Arena *arena = e->model->arena;
    TRY(limits_run(e->model, compile, (void *)signature));
    PrintedEntry entry = {signature->key,
                          entry_suffix(arena, &e->suffixes, signature->key),
                          signature == e->model->default_signature,
                          signature->input_count,
                          signature->output_count,
                          signature->inputs,
                          signature->outputs,
                          signature->argument_of,
                          signature->result_of};
    int64_t choices;
    TRY(find_free_sizes(e, signature, &entry, &choices));
    Tensor *arguments = NEW_ARRAY(arena, Tensor, signature->input_count);
    bool has_plan = false;
    for (int64_t choice = 0; choice < choices; choice++) {
        Traced traced = {0};
        Status status = list_choice(e, signature, &entry, (size_t)choice, arguments, &traced);
        has_plan |= !status;
        if (rn_status_code(status) == RN_INVALID_ARGUMENT && (has_plan || choice + 1 < choices)) {
            rn_status_free(status);
            traced.results = NULL;
        } else {
            TRY(status);
        }
        ARRAY_PUSH(arena, entry.plans, traced);
    }
    entry_list_found_sizes(arena, &entry);
    ARRAY_PUSH(arena, e->printout.entries, entry);
    return OK;
}

// Signatures besides the default one are left out where they cannot be compiled.
static Status list_signatures(Export *e) {
    const rn_signature *chosen = e->model->default_signature;
    TRY(chosen ? list_signature(e, chosen) : OK);
    for (size_t i = 0; !e->options->signature && i < e->model->signature_count; i++) {
        const rn_signature *signature = &e->model->signatures[i];
        Status status = signature == chosen ? OK : list_signature(e, signature);
        if (status && !chosen) {
            return status_wrap(status, "signature \"%s\"", signature->key);
        }
        if (status && e->request->left_out && !limits_are_passed(arena_budget(e->model->arena))) {
            e->request->left_out(e->request->context, signature->key, rn_status_message(status));
        }
        rn_status_free(status);
    }
    return OK;
}

static void remove_if_empty(void *folder) {
    rmdir(folder);
}

static Status initialise(void *model) {
    return model_initialise(model);
}

static Status export_model(rn_model *model, void *context) {
    Export *e = context;
    const char *folder = e->request->folder;
    e->model = model;
    e->suffixes.arena = e->printout.arena = model->arena;
    model->machine = e->machine;
    for (size_t i = 0; !e->options->signature && i < e->options->shape_count; i++) {
        TRY(model_share_shape(model, &e->options->shapes[i]));
    }
    TRY(limits_run(model, initialise, model));
    for (size_t i = 0; op_attr(model->module->root, MODULE_RESIZABLE) && i < model->signature_count;
         i++) {
        settle_unbounded_sizes(e, &model->signatures[i]);
    }
    e->listing =
        listing_create(model->arena, &model->planner, model->initial, e->request->max_size);
    e->printout.listing = e->listing;
    TRY(list_signatures(e));
    listing_finish(e->listing);
    TRY(budget_poll(arena_budget(model->arena)));
    bool is_new = mkdir(folder, S_IRWXU | S_IRWXG | S_IRWXO) == 0;
    REQUIRE(is_new || errno == EEXIST, RN_IO_ERROR, "%s: %s", folder, strerror(errno));
    if (is_new) {
        arena_defer(model->arena, remove_if_empty, (void *)folder);
    }
    return printout_write(&e->printout, folder);
}

rn_status *rn_export_c(const char *path, const rn_options *options, const rn_c_export *request) {
    static const rn_options defaults = {0};
    REQUIRE(path && request && request->folder && request->name, RN_INVALID_ARGUMENT,
            "rn_export_c needs a model, a folder and a name");
    Export e = {options ? options : &defaults, request, .printout = {.name = request->name}};
    REQUIRE(!e.options->plain, RN_INVALID_ARGUMENT, "a plain model has no kernels to print");
    REQUIRE(request->max_size >= 0, RN_INVALID_ARGUMENT, "max_size must not be negative");
    TRY(check_name(request->name));
    TRY(choose_target(e.options, request->target, &e.machine));
    e.printout.isa = e.machine.isa;
    e.machine.has_fixed_memory = true;
    rn_options loading = *e.options;
    loading.shape_count = loading.signature ? loading.shape_count : 0; // or all signatures get them
    return model_visit(path, &loading, export_model, &e);
}
