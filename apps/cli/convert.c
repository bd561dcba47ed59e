// `runnel convert`.
#include "api/convert.h"
#include "cli/data/npy.h"
#include "cli/inputs.h"

#include <stdio.h>
#include <unistd.h>

typedef struct Report {
    Text lines;
    bool shows_progress;
} Report;

static bool show_progress(void *context, const char *activity, size_t done, size_t total) {
    if (((Report *)context)->shows_progress) {
        fprintf(stderr, done < total ? "\r%s: %zu of %zu" : "\r\033[K", activity, done, total);
    }
    return true;
}

static void add_error(void *context, const rn_output_error *error) {
    text_printf(&((Report *)context)->lines,
                "%s/%s: largest error %.3g, rms %.3g, on values up to %.3g\n", error->signature,
                error->output, error->max_error, error->rms_error, error->largest);
}

static Status read_calibration(Arena *arena, const char *path, rn_conversion *conversion) {
    NamedTensors data = {0};
    if (path_has_suffix(path, ".npy")) {
        ARRAY_PUSH(arena, data, (NamedTensor){""});
        TRY(npy_load(arena, path, &data.at->tensor));
    } else {
        TRY(npz_read(arena, path, &data));
    }
    REQUIRE(data.count, RN_INVALID_ARGUMENT, "%s: the calibration data is empty", path);
    const char **names = NEW_ARRAY(arena, const char *, data.count);
    rn_tensor *tensors = NEW_ARRAY(arena, rn_tensor, data.count);
    for (size_t i = 0; i < data.count; i++) {
        names[i] = data.at[i].name;
        tensors[i] = *cli_tensors(arena, &data.at[i].tensor, 1);
    }
    conversion->calibration_names = (rn_names){names, data.count};
    conversion->calibration = tensors;
    return OK;
}

static Status run_convert(Invocation *call) {
    const char *calibration = cli_value(call, "calibrate");
    Report report = {{call->arena}, isatty(STDERR_FILENO)};
    rn_conversion conversion = {cli_value(call, "output"), cli_value(call, "quantize"),
                                .progress = show_progress, .report = add_error, .context = &report};
    if (!conversion.output) {
        return cli_misuse(call, "name the output with -o");
    }
    Status misuse = conversion_check(&conversion, calibration != NULL);
    call->is_misuse = misuse != OK;
    TRY(misuse);
    rn_options options;
    TRY(cli_model_options(call, &options));
    TRY(calibration ? read_calibration(call->arena, calibration, &conversion) : OK);
    TRY(rn_convert(call->arguments.at[0], &options, &conversion));
    printf("%s: %zu bytes", conversion.output, conversion.bytes);
    if (conversion.quantize) {
        printf(", %.1f%% of the float model's %zu",
               100.0 * (double)conversion.bytes / (double)conversion.float_bytes,
               conversion.float_bytes);
    }
    printf("\n%s", text_string(&report.lines));
    if (report.lines.size && !calibration) {
        puts("Those errors are for made-up inputs; --calibrate gives real ones.");
    }
    return OK;
}

static const Option options[] = {
    {"output", 'o', "FILE", "its ending chooses the format: .tflite, .pb, .pbtxt or .mlir"},
    {"quantize", 0, "MODE", "for .tflite: float16, dynamic or int8"},
    {"calibrate", 0, "DATA.npz", "sample inputs, along the first axis of an array for each input"},
    {0},
};

const Command convert_command = {
    "convert",
    "MODEL -o OUT [options]",
    "Write a model as .tflite, a frozen GraphDef or MLIR text",
    .min_arguments = 1,
    .max_arguments = 1,
    .loads_model = true,
    .options = options,
    .run = run_convert,
};
