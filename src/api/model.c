// Loading and freeing models.
#include "api/model.h"
#include "api/limits.h"
#include "api/regrow.h"

#include "base/c_locale.h"
#include "formats/format.h"

#include <math.h>
#include <stdlib.h>

typedef struct Load {
    Source source;
    rn_model *model;
    ModelVisitor *visit; // in place of compiling; may be NULL
    ModelVisitor *edit;  // after tidying; may be NULL
    void *context;
} Load;

static Status choose_threads(int asked, int *threads) {
    const char *variable = getenv("RUNNEL_THREADS");
    long count = asked;
    if (asked == 0 && variable && *variable) {
        char *end = NULL;
        count = strtol(variable, &end, 10);
        REQUIRE(!*end, RN_INVALID_ARGUMENT, "RUNNEL_THREADS must be a number, not \"%s\"",
                variable);
    }
    REQUIRE(count >= 0 && count <= MAX_THREADS, RN_INVALID_ARGUMENT,
            "the thread count must be from 1 to %d, not %ld", MAX_THREADS, count);
    *threads = count ? (int)count : cpu_core_count();
    return OK;
}

static int compare_signatures(const void *a, const void *b) {
    return strcmp(((const rn_signature *)a)->key, ((const rn_signature *)b)->key);
}

static void list_signatures(rn_model *model) {
    ARRAY(rn_signature) found = {0};
    FOR_EACH_OP (op, module_body(model->module)) {
        if (op_code(op) == OP_FUNC && op_attr(op, ENTRY_KEY)) {
            rn_signature signature;
            signature_describe(model, op, &signature);
            ARRAY_PUSH(model->arena, found, signature);
        }
    }
    if (found.count) {
        qsort(found.at, found.count, sizeof *found.at, compare_signatures);
    }
    model->signatures = found.at;
    model->signature_count = found.count;
}

static void list_labels(rn_model *model) {
    const Attr *labels = op_attr(model->module->root, MODULE_LABELS);
    size_t count = labels && labels->kind == ATTR_ARRAY ? labels->array.count : 0;
    const char **names = NEW_ARRAY(model->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        names[i] = labels->array.at[i]->kind == ATTR_STRING ? labels->array.at[i]->string.data : "";
    }
    model->labels = (rn_names){names, count};
}

static rn_signature *signature_named(const rn_model *model, const char *key) {
    for (size_t i = 0; i < model->signature_count; i++) {
        if (strcmp(model->signatures[i].key, key) == 0) {
            return &model->signatures[i];
        }
    }
    return NULL;
}

static Status no_signature(const rn_model *model, const char *key) {
    REQUIRE(model->signature_count, RN_NOT_FOUND,
            "the model has no signature; name the tensors to feed and fetch");
    return fail_among("signature", key, &model->signatures->key, sizeof(rn_signature),
                      model->signature_count);
}

static Status choose_default_signature(rn_model *model, const rn_options *options) {
    rn_signature *chosen =
        signature_named(model, options->signature ? options->signature : "serving_default");
    if (!chosen && !options->signature) {
        chosen = model->signature_count == 1 ? model->signatures : signature_named(model, "main");
    }
    if (!chosen && (options->signature || options->shape_count || !model->signature_count)) {
        return no_signature(model, options->signature);
    }
    model->default_signature = chosen;
    return chosen && chosen->input_types ? signature_fix_shapes(chosen, options) : OK;
}

Status model_list_signatures(rn_model *model, const rn_options *options) {
    list_signatures(model);
    list_labels(model);
    return choose_default_signature(model, options);
}

// The default signature must work. A fault in another waits for somebody to ask for it.
static Status compile_signatures(rn_model *model) {
    rn_signature *chosen = (rn_signature *)model->default_signature;
    TRY(chosen ? signature_compile(chosen) : OK);
    for (size_t i = 0; i < model->signature_count; i++) {
        rn_signature *signature = &model->signatures[i];
        if (signature != chosen) {
            signature->fault = signature_compile(signature);
        }
        if (signature->fault == status_out_of_memory()) {
            return signature->fault;
        }
        model->has_writers = model->has_writers || signature->writes_state;
    }
    return OK;
}

static Status build(void *context) {
    Load *load = context;
    rn_model *model = load->model;
    TRY(model_run_stage(model, STAGE_TIDY, NULL));
    TRY(load->edit ? load->edit(model, load->context) : OK);
    TRY(model_list_signatures(model, load->source.options));
    if (load->visit) {
        return OK;
    }
    TRY(compile_signatures(model));
    return model_initialise(model);
}

static Status read_and_build(void *context) {
    Load *load = context;
    TRY(format_read(&load->source, load->model->module));
    TRY(status_protect(build, load), "%s", load->model->name);
    return OK;
}

static Status visit(void *context) {
    Load *load = context;
    return load->visit(load->model, load->context);
}

static Status load_model(void *context) {
    Load *load = context;
    rn_model *model = load->model;
    const rn_options *options = load->source.options;
    Arena *arena = model->arena = arena_create(NULL);
    arena_recycle(arena, true);
    WorkLimits limits;
    TRY(limits_choose(arena, options, &limits));
    int threads = 0;
    TRY(choose_threads(options->threads, &threads));
    TRY(machine_choose(options->isa, options->precision, &model->machine));
    model->name = arena_copy(arena, load->source.path, strlen(load->source.path));
    model->options = *options;
    model->options.load_timeout = limits.timeout;
    model->threads = threads_create(arena, threads);
    model->initial = state_create(arena, NULL);
    model->planner = (Planner){arena, &model->machine, options->plain, weights_create(arena)};
    model->key_scratch = arena_create(arena);
    model->module = module_create(arena);
    load->source.loading = arena_create(arena);
    TRY(budget_run(arena_budget(arena), limits, read_and_build, load));
    // An exit's time grows with its samples or its choices of sizes, so only the caller ends it.
    WorkLimits untimed = {INFINITY, limits.should_stop, limits.context};
    TRY(load->visit ? budget_run(arena_budget(arena), untimed, visit, load) : OK, "%s",
        model->name);
    arena_free(load->source.loading);
    arena_recycle(arena, false);
    model->options = (rn_options){.plain = options->plain, .load_timeout = limits.timeout};
    return OK;
}

// Folding must give what running would; and numbers in text have a point, in any host's locale.
static Status load_in_own_modes(Load *load) {
    locale_t host = c_locale_enter();
    uint64_t float_mode = cpu_flush_denormals();
    Status status = status_protect(load_model, load);
    cpu_restore_float_mode(float_mode);
    c_locale_leave(host);
    return status;
}

static Status load_from(Load load, rn_model **model) {
    static const rn_options defaults = {0};
    load.source.options = load.source.options ? load.source.options : &defaults;
    load.model = calloc(1, sizeof(rn_model));
    *model = NULL;
    if (!load.model) {
        return status_out_of_memory();
    }
    pthread_mutex_init(&load.model->lock, NULL);
    Status status = load_in_own_modes(&load);
    if (status) {
        rn_model_free(load.model);
        return status;
    }
    *model = load.model;
    return OK;
}

rn_status *rn_model_load(const char *path, const rn_options *options, rn_model **model) {
    REQUIRE(path && model, RN_INVALID_ARGUMENT,
            "rn_model_load needs a path, and a place for the model");
    return load_from((Load){{path, .options = options}}, model);
}

Status model_load_source(const Source *source, rn_model **model) {
    return load_from((Load){*source}, model);
}

Status model_load_edited(const char *path, const rn_options *options, ModelVisitor *edit,
                         void *context, rn_model **model) {
    return load_from((Load){{path, .options = options}, .edit = edit, .context = context}, model);
}

Status model_visit(const char *path, const rn_options *options, ModelVisitor *visit,
                   void *context) {
    rn_model *model = NULL;
    TRY(load_from((Load){{path, .options = options}, .visit = visit, .context = context}, &model));
    rn_model_free(model);
    return OK;
}

rn_status *rn_model_load_memory(const void *data, size_t size, const rn_options *options,
                                rn_model **model) {
    REQUIRE(data && model, RN_INVALID_ARGUMENT,
            "rn_model_load_memory needs bytes, and a place for the model");
    return load_from((Load){{"the model in memory", data, size, options}}, model);
}

void rn_model_free(rn_model *model) {
    if (!model) {
        return;
    }
    for (size_t i = 0; i < model->signature_count; i++) {
        rn_status_free(model->signatures[i].fault);
    }
    arena_free(model->arena);
    pthread_mutex_destroy(&model->lock);
    free(model);
}

size_t rn_model_signature_count(const rn_model *model) {
    return model->signature_count;
}

const rn_signature *rn_model_signature(const rn_model *model, size_t index) {
    return index < model->signature_count ? &model->signatures[index] : NULL;
}

rn_status *rn_model_find_signature(const rn_model *model, const char *key,
                                   const rn_signature **signature) {
    *signature = key ? signature_named(model, key) : model->default_signature;
    TRY(*signature ? OK : no_signature(model, key), "%s", model->name);
    TRY((*signature)->fault ? status_clone((*signature)->fault) : OK, "%s", model->name);
    return OK;
}

rn_names rn_model_labels(const rn_model *model) {
    return model->labels;
}

const char *rn_version(void) {
    return RUNNEL_VERSION;
}
