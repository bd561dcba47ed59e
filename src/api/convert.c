// rn_convert(): from any model to a .tflite file, a frozen GraphDef or MLIR text.
#include "api/convert.h"

#include "api/limits.h"
#include "api/model.h"
#include "api/samples.h"

#include "formats/mlir/conform.h"
#include "formats/tensorflow/export.h"
#include "formats/tflite/write.h"
#include "ir/entry.h"
#include "ir/text/text.h"
#include "ops/trained_range.h"
#include "passes/raise/tflite.h"

typedef enum Exit { EXIT_TFLITE, EXIT_PB, EXIT_PBTXT, EXIT_MLIR, EXIT_COUNT } Exit;
typedef enum Quantize { QUANTIZE_NONE, QUANTIZE_FLOAT16, QUANTIZE_DYNAMIC, QUANTIZE_INT8 } Quantize;

typedef struct Converter {
    rn_conversion *conversion;
    Exit exit;
    Quantize quantize;
    rn_model *model;
    Arena *arena;
    ARRAY(Op *) functions; // the default signature's comes first
    Op *initializer;
} Converter;

static Status read_request(Converter *c, const rn_conversion *conversion, bool has_calibration) {
    static const char *const endings[] = {".tflite", ".pb", ".pbtxt", ".mlir"};
    static const char *const modes[] = {"none", "float16", "dynamic", "int8"};
    while (c->exit < EXIT_COUNT && !path_has_suffix(conversion->output, endings[c->exit])) {
        c->exit++;
    }
    REQUIRE(c->exit < EXIT_COUNT, RN_INVALID_ARGUMENT,
            "%s: the output's name must end in .tflite, .pb, .pbtxt or .mlir", conversion->output);
    while (conversion->quantize && strcmp(conversion->quantize, modes[c->quantize]) != 0) {
        REQUIRE(c->quantize++ < QUANTIZE_INT8, RN_INVALID_ARGUMENT,
                "quantisation must be float16, dynamic or int8, not \"%s\"", conversion->quantize);
    }
    REQUIRE(!c->quantize || c->exit == EXIT_TFLITE, RN_INVALID_ARGUMENT,
            "only a .tflite file can be quantised");
    REQUIRE(!has_calibration || c->quantize, RN_INVALID_ARGUMENT,
            "calibration data is of use only when quantising");
    return OK;
}

Status conversion_check(const rn_conversion *conversion, bool has_calibration) {
    return read_request(&(Converter){0}, conversion, has_calibration);
}

static Status add_signature(Converter *c, const rn_signature *signature) {
    Op *function = signature->source;
    TRY(entry_fault(function));
    signature_narrow_source(signature);
    ARRAY_PUSH(c->arena, c->functions, function);
    return OK;
}

// All signatures, unless the options name one, or the format holds only one.
static Status choose_signatures(Converter *c) {
    const rn_model *model = c->model;
    bool just_one = model->options.signature || c->exit == EXIT_PB || c->exit == EXIT_PBTXT;
    if (model->default_signature) {
        TRY(add_signature(c, model->default_signature));
    } else if (just_one) {
        return fail_among("signature", NULL, &model->signatures->key, sizeof(rn_signature),
                          model->signature_count);
    }
    for (size_t i = 0; !just_one && i < model->signature_count; i++) {
        if (&model->signatures[i] != model->default_signature) {
            TRY(add_signature(c, &model->signatures[i]),
                "signature \"%s\" (--signature chooses another)", model->signatures[i].key);
        }
    }
    return OK;
}

// ---- .tflite ----

static Status keep_trained_range(Op *op, void *found) {
    if (strncmp(op->name->text, "tf.FakeQuant", strlen("tf.FakeQuant")) == 0) {
        op_set_attr(op, KEEP_TRAINED_RANGE, attr_unit());
        *(bool *)found = true;
    }
    return OK;
}

static Status simplify(Converter *c, Op *function) {
    Status status = model_run_stage(c->model, STAGE_LOWER, function);
    if (status_needs_shapes(status)) {
        return status_wrap(status, "more of the inputs' shapes must be given, with --shape");
    }
    return status ? status : model_run_stage(c->model, STAGE_SIMPLIFY, function);
}

static Status in_signature(const Converter *c, const Op *function, Status status) {
    if (!status || c->functions.count == 1) {
        return status;
    }
    return status_wrap(status, "signature \"%s\" (--signature chooses one alone)",
                       op_string(function, ENTRY_KEY, "").data);
}

static Status raise_all(void *context) {
    Converter *c = context;
    bool has_trained_ranges = false;
    c->model->machine.has_fixed_memory = true; // LiteRT, like printed C, has no lists or host ops
    TRY(model_initialise(c->model));
    for (size_t i = 0; i < c->functions.count; i++) {
        Op *function = c->functions.at[i];
        TRY(c->quantize == QUANTIZE_INT8
                ? op_walk(function, keep_trained_range, &has_trained_ranges)
                : OK);
        TRY(in_signature(c, function, simplify(c, function)));
    }
    REQUIRE(c->quantize != QUANTIZE_INT8 || has_trained_ranges ||
                c->conversion->calibration_names.count,
            RN_INVALID_ARGUMENT, "int8 needs sample inputs: give them with --calibrate");
    c->initializer =
        tflite_state_initializer(c->model->module, c->functions.at, c->functions.count);
    for (size_t i = 0; i < c->functions.count; i++) {
        TRY(in_signature(c, c->functions.at[i], tflite_raise(c->functions.at[i])));
    }
    if (c->initializer) {
        TRY(simplify(c, c->initializer), "initialising variables");
        TRY(tflite_raise(c->initializer), "initialising variables");
    }
    return OK;
}

static String write_tflite(const Converter *c) {
    return tflite_write(
        c->arena, (TfliteContents){c->functions.at, c->functions.count, c->initializer}, NULL);
}

// A signature that the calibration data is not meant for gets made-up inputs.
static Status gather_samples(Converter *c, Samples *samples, bool *are_given) {
    bool any_suits = false;
    for (size_t i = 0; i < c->functions.count; i++) {
        are_given[i] = samples_suit(c->conversion, c->functions.at[i]);
        any_suits = any_suits || are_given[i];
    }
    are_given[0] = are_given[0] || (!any_suits && c->conversion->calibration_names.count);
    for (size_t i = 0; i < c->functions.count; i++) {
        if (are_given[i]) {
            TRY(samples_from_data(c->arena, c->conversion, c->functions.at[i], &samples[i]));
        } else {
            samples[i] = samples_make_up(c->arena, c->functions.at[i]);
        }
    }
    return OK;
}

static Status quantize(Converter *c, String *bytes) {
    size_t count = c->functions.count;
    Samples *samples = NEW_ARRAY(c->arena, Samples, count);
    bool *are_given = NEW_ARRAY(c->arena, bool, count);
    TRY(gather_samples(c, samples, are_given));
    Table cache = {c->arena};
    for (size_t i = 0; i < count; i++) {
        Op *function = c->functions.at[i];
        if (c->quantize == QUANTIZE_INT8) {
            Table ranges = {c->arena};
            TRY(are_given[i] ? samples_measure_ranges(&samples[i], c->conversion, function,
                                                      c->initializer, &ranges)
                             : OK,
                "calibrating");
            tflite_quantize_ops(function, &ranges);
        }
        (c->quantize == QUANTIZE_FLOAT16 ? tflite_halve_weights : tflite_quantize_weights)(function,
                                                                                           &cache);
    }
    const String files[] = {*bytes, write_tflite(c)};
    *bytes = files[1];
    for (size_t i = 0; c->conversion->report && i < count; i++) {
        Arena *scratch = arena_create(c->arena);
        Status status = samples_compare(scratch, &samples[i], c->conversion,
                                        tflite_signature_key(c->functions.at[i]).data, files);
        arena_free(scratch);
        // Made-up inputs may not suit the model, which is then written without a report.
        if (status && !are_given[i] && rn_status_code(status) == RN_INVALID_ARGUMENT) {
            rn_status_free(status);
        } else {
            TRY(status, "comparing with the float model");
        }
    }
    return OK;
}

// ---- All exits ----

static String write_mlir(const Converter *c) {
    const rn_model *model = c->model;
    for (size_t i = 0; c->functions.count == 1 && i < model->signature_count; i++) {
        if (model->signatures[i].source != c->functions.at[0]) {
            op_erase(model->signatures[i].source);
        }
    }
    mlir_conform(model->module);
    mlir_export_globals(model->module);
    Text text = {c->arena};
    ir_print(&text, model->module->root, NULL);
    return (String){text.data, text.size};
}

static Status convert(rn_model *model, void *context) {
    Converter *c = context;
    c->model = model;
    c->arena = model->arena;
    TRY(choose_signatures(c));
    String bytes = {0};
    if (c->exit == EXIT_TFLITE) {
        TRY(limits_run(model, raise_all, c));
        bytes = write_tflite(c);
    } else if (c->exit == EXIT_MLIR) {
        bytes = write_mlir(c);
    } else {
        TRY(graph_def_write(c->arena, c->functions.at[0], c->exit == EXIT_PBTXT, &bytes));
    }
    c->conversion->float_bytes = bytes.size;
    TRY(c->quantize ? quantize(c, &bytes) : OK);
    c->conversion->bytes = bytes.size;
    TRY(budget_poll(arena_budget(c->arena)));
    return file_save(c->arena, c->conversion->output, bytes);
}

rn_status *rn_convert(const char *path, const rn_options *options, rn_conversion *conversion) {
    REQUIRE(path && conversion && conversion->output, RN_INVALID_ARGUMENT,
            "rn_convert needs a path, and a conversion with an output");
    Converter converter = {conversion};
    TRY(read_request(&converter, conversion, conversion->calibration_names.count));
    return model_visit(path, options, convert, &converter);
}
