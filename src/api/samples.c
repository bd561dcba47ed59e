// Calibrating and judging quantisation, by running .tflite files in memory.
#include "api/samples.h"

#include "api/limits.h"
#include "api/owned.h"
#include "base/checked.h"
#include "formats/tflite/write.h"
#include "passes/raise/tflite.h"

#include <math.h>

// ---- Making samples ----

static const char *input_name(const Op *function, size_t index) {
    return op_require_attr(function, ENTRY_INPUTS, ATTR_ARRAY)->array.at[index]->string.data;
}

// Only an input that nothing uses is still without a rank, and the file has it as a scalar.
static Type input_type(const Op *function, size_t index) {
    Type type = *op_body(function, 0)->arguments.at[index]->type;
    type.shape = type.shape.rank == RANK_UNKNOWN ? SCALAR_SHAPE : type.shape;
    return type;
}

static Samples samples_create(Arena *arena, const Op *function) {
    size_t count = op_body(function, 0)->arguments.count;
    Samples samples = {count, NEW_ARRAY(arena, const char *, count),
                       NEW_ARRAY(arena, rn_tensor, count), NEW_ARRAY(arena, size_t, count), 1};
    for (size_t i = 0; i < count; i++) {
        samples.names[i] = input_name(function, i);
    }
    return samples;
}

// The data of a model with one input may have any name.
static const rn_tensor *find_data(const rn_conversion *conversion, const Op *function,
                                  size_t input) {
    rn_names names = conversion->calibration_names;
    for (size_t i = 0; i < names.count; i++) {
        if ((names.count == 1 && op_body(function, 0)->arguments.count == 1) ||
            strcmp(names.names[i], input_name(function, input)) == 0) {
            return &conversion->calibration[i];
        }
    }
    return NULL;
}

bool samples_suit(const rn_conversion *conversion, const Op *function) {
    size_t count = op_body(function, 0)->arguments.count;
    for (size_t i = 0; i < count; i++) {
        if (!find_data(conversion, function, i)) {
            return false;
        }
    }
    return count > 0;
}

static Shape shape_of(const rn_tensor *tensor) {
    Shape shape = {0};
    for (int i = 0; i < tensor->rank; i++) {
        shape_push(&shape, tensor->dims[i]);
    }
    return shape;
}

static rn_tensor tensor_view(Arena *arena, DType dtype, Shape shape, const void *data) {
    return (rn_tensor){(rn_dtype)dtype, shape.rank,
                       (const int64_t *)arena_copy(arena, shape.dims, sizeof shape.dims), data};
}

// The data in the wanted type, if that is of the same kind.
static Status convert_data(Arena *arena, const rn_tensor *given, DType wanted, const void **data) {
    DType dtype = (DType)given->dtype;
    REQUIRE(dtype == wanted || (dtype_is_float(dtype) && dtype_is_float(wanted)) ||
                (dtype_is_integer(dtype) && dtype_is_integer(wanted)),
            RN_INVALID_ARGUMENT, "it wants %s, but the data is %s", dtype_name(wanted),
            dtype_name(dtype));
    Shape shape = shape_of(given);
    void *converted = dtype == wanted ? NULL : tensor_create(arena, wanted, &shape).data;
    *data = converted ? converted : given->data;
    for (int64_t i = 0, count = shape_count(&shape); dtype_is_plain(dtype) && i < count; i++) {
        double value = element_get(dtype, given->data, i);
        if (converted) {
            element_set(wanted, converted, i, value);
        }
        double kept = element_get(wanted, *data, i);
        REQUIRE(dtype_is_float(wanted) ? isfinite(kept) : kept == value, RN_INVALID_ARGUMENT,
                "element %jd is %g, which is no finite %s", (intmax_t)i, value, dtype_name(wanted));
    }
    return OK;
}

// Samples are stacked on an axis of their own, or joined along the input's first axis.
static Status cut_data(Arena *arena, const rn_tensor *given, const Type *type, rn_tensor *first,
                       size_t *stride, size_t *count) {
    Shape whole = shape_of(given);
    REQUIRE(shape_count(&whole) > 0, RN_INVALID_ARGUMENT, "the data is empty");
    Shape one = whole;
    int64_t rows = 1;
    if (whole.rank == type->shape.rank + 1) {
        memmove(one.dims, one.dims + 1, --one.rank * sizeof(Size));
    } else if (whole.rank > 0 && whole.rank == type->shape.rank) {
        one.dims[0] = rows = int_max(type->shape.dims[0], 1);
    }
    int64_t total = whole.rank ? whole.dims[0] : 1;
    REQUIRE(shape_compatible(&one, &type->shape) && total >= rows, RN_INVALID_ARGUMENT,
            "it wants samples of %s, stacked or joined along the first axis, but the data is %s",
            describe_type(type).text, describe((DType)given->dtype, &whole).text);
    const void *data = NULL;
    TRY(convert_data(arena, given, type->dtype, &data));
    *first = tensor_view(arena, type->dtype, one, data);
    *stride = (size_t)shape_count(&one) * dtype_size(type->dtype);
    *count = (size_t)(total / rows);
    return OK;
}

Status samples_from_data(Arena *arena, const rn_conversion *conversion, const Op *function,
                         Samples *samples) {
    *samples = samples_create(arena, function);
    for (size_t i = 0; i < samples->input_count; i++) {
        const char *name = samples->names[i];
        const rn_tensor *given = find_data(conversion, function, i);
        REQUIRE(given, RN_INVALID_ARGUMENT, "the calibration data has nothing for input \"%s\"",
                name);
        size_t count = 0;
        Type type = input_type(function, i);
        TRY(cut_data(arena, given, &type, &samples->inputs[i], &samples->strides[i], &count),
            "calibrating input \"%s\"", name);
        REQUIRE(i == 0 || count == samples->count, RN_INVALID_ARGUMENT,
                "the calibration data has %zu samples of \"%s\", but %zu of \"%s\"", count, name,
                samples->count, samples->names[0]);
        samples->count = count;
    }
    return OK;
}

Samples samples_make_up(Arena *arena, const Op *function) {
    Samples samples = samples_create(arena, function);
    for (size_t i = 0; i < samples.input_count; i++) {
        Type type = input_type(function, i);
        shape_fix_free_sizes(&type.shape);
        Tensor tensor = tensor_create(arena, type.dtype, &type.shape);
        memset(tensor.data, 0, tensor_bytes(&tensor));
        for (int64_t j = 0, count = tensor_count(&tensor); dtype_is_float(type.dtype) && j < count;
             j++) {
            element_set(type.dtype, tensor.data, j,
                        ldexp((double)hash_bytes(&j, sizeof j, i), -63) - 1);
        }
        samples.inputs[i] = tensor_view(arena, type.dtype, type.shape, tensor.data);
    }
    return samples;
}

// ---- Running ----

typedef struct Runner {
    rn_session *session;
    const rn_signature *signature;
    const char *const *names; // of the samples' inputs, in this model
    rn_tensor *inputs, *outputs;
} Runner;

static Status open_runner(Arena *arena, String file, rn_options options, Runner **opened) {
    options.should_stop = limits_are_passed;
    options.stop_context = arena_budget(arena);
    Runner *runner = *opened = NEW(arena, Runner);
    rn_model *model = NULL;
    TRY(rn_model_load_memory(file.data, file.size, &options, &model));
    arena_own_model(arena, model);
    TRY(rn_model_find_signature(model, NULL, &runner->signature));
    runner->inputs = NEW_ARRAY(arena, rn_tensor, rn_signature_input_count(runner->signature));
    runner->outputs = NEW_ARRAY(arena, rn_tensor, rn_signature_output_count(runner->signature));
    TRY(rn_session_create(model, &runner->session));
    arena_own_session(arena, runner->session);
    rn_session_set_poll(runner->session, options.should_stop, options.stop_context);
    return OK;
}

static Status run_sample(Runner *runner, const Samples *samples, size_t number) {
    for (size_t i = 0; i < samples->input_count; i++) {
        size_t slot = 0;
        TRY(rn_signature_find_input(runner->signature, runner->names[i], &slot));
        runner->inputs[slot] = samples->inputs[i];
        runner->inputs[slot].data =
            (const char *)samples->inputs[i].data + number * samples->strides[i];
    }
    TRY(rn_session_run(runner->session, runner->signature, runner->inputs, runner->outputs),
        "sample %zu", number);
    return OK;
}

static Status show_progress(const rn_conversion *conversion, const char *activity, size_t done,
                            size_t total) {
    REQUIRE(!conversion->progress ||
                conversion->progress(conversion->context, activity, done, total),
            RN_CANCELLED, "the conversion was stopped");
    return OK;
}

static int64_t element_count(const rn_tensor *tensor) {
    Shape shape = shape_of(tensor);
    return shape_count(&shape);
}

// ---- Ranges ----

static void widen_by(Range *range, const rn_tensor *tensor, size_t repeats) {
    int64_t count = element_count(tensor) * (int64_t)repeats;
    range_widen(range, tensor->data, count);
    if (range->sums) {
        range_add_rows(range, tensor->data, count, tensor->dims[tensor->rank - 1]);
    }
}

static const char *tensor_name(Arena *arena, const Table *indices, const Value *value) {
    return arena_printf(arena, "#%td", (ptrdiff_t)table_get(indices, KEY_OF(value)) - 1);
}

static Range *add_range(Table *ranges, const Value *value) {
    Range *range = NEW(ranges->arena, Range);
    if (tflite_wants_means(value)) {
        range->sums = NEW_ARRAY(ranges->arena, double, value_size(value, -1));
    }
    table_set(ranges, KEY_OF(value), range);
    return range;
}

Status samples_measure_ranges(const Samples *samples, const rn_conversion *conversion, Op *function,
                              Op *initializer, Table *ranges) {
    Arena *arena = arena_create(ranges->arena);
    Block *body = op_body(function, 0);
    Table indices;
    String file = tflite_write(arena, (TfliteContents){&function, 1, initializer}, &indices);
    const char **inputs = NEW_ARRAY(arena, const char *, samples->input_count);
    for (size_t i = 0; i < samples->input_count; i++) {
        inputs[i] = tensor_name(arena, &indices, body->arguments.at[i]);
        if (samples->inputs[i].dtype == RN_FLOAT32) {
            widen_by(add_range(ranges, body->arguments.at[i]), &samples->inputs[i], samples->count);
        }
    }
    ARRAY(const char *) outputs = {0};
    Table by_name = {arena};
    FOR_EACH_OP (op, body) {
        for (int i = 0; op_code(op) != OP_CONST && i < op->result_count; i++) {
            if (value_dtype(&op->results[i]) == DT_F32) {
                const char *name = tensor_name(arena, &indices, &op->results[i]);
                ARRAY_PUSH(arena, outputs, name);
                table_set(&by_name, string_from(name), add_range(ranges, &op->results[i]));
            }
        }
    }
    Runner *runner = NULL;
    rn_options options = {.inputs = {inputs, samples->input_count},
                          .outputs = {outputs.at, outputs.count}};
    TRY(open_runner(arena, file, options, &runner));
    runner->names = inputs;
    for (size_t number = 0; number < samples->count; number++) {
        TRY(run_sample(runner, samples, number));
        for (size_t i = 0; i < outputs.count; i++) {
            const char *name = rn_signature_output(runner->signature, i)->name;
            widen_by(table_get(&by_name, string_from(name)), &runner->outputs[i], 1);
        }
        TRY(show_progress(conversion, "calibrating", number + 1, samples->count));
    }
    arena_free(arena);
    return OK;
}

// ---- Errors ----

typedef struct Tally {
    rn_output_error error; // with sums of squares, until the end
    double count;
} Tally;

static void tally(Tally *sums, const rn_tensor *exact, const rn_tensor *rounded) {
    int64_t count = element_count(exact);
    if (count != element_count(rounded)) {
        sums->error.max_error = INFINITY;
        return;
    }
    for (int64_t i = 0; dtype_is_plain((DType)exact->dtype) && i < count; i++) {
        double wanted = element_get((DType)exact->dtype, exact->data, i);
        double found = element_get((DType)exact->dtype, rounded->data, i);
        double error =
            wanted == found || (isnan(wanted) && isnan(found)) ? 0 : fabs(found - wanted);
        sums->error.max_error = fmax(sums->error.max_error, isnan(error) ? INFINITY : error);
        sums->error.rms_error += error * error;
        sums->error.largest = fmax(sums->error.largest, fabs(wanted));
        sums->count++;
    }
}

Status samples_compare(Arena *arena, const Samples *samples, const rn_conversion *conversion,
                       const char *key, const String files[2]) {
    enum { MOST_SAMPLES = 32 }; // enough for an estimate
    Runner *runners[2];
    for (int i = 0; i < 2; i++) {
        TRY(open_runner(arena, files[i], (rn_options){.signature = key}, &runners[i]));
        runners[i]->names = samples->names;
    }
    size_t output_count = rn_signature_output_count(runners[0]->signature);
    Tally *tallies = NEW_ARRAY(arena, Tally, output_count);
    size_t count = (size_t)int_min((int64_t)samples->count, MOST_SAMPLES);
    for (size_t number = 0; number < count; number++) {
        TRY(run_sample(runners[0], samples, number));
        TRY(run_sample(runners[1], samples, number));
        for (size_t i = 0; i < output_count; i++) {
            tally(&tallies[i], &runners[0]->outputs[i], &runners[1]->outputs[i]);
        }
        TRY(show_progress(conversion, "comparing", number + 1, count));
    }
    for (size_t i = 0; i < output_count; i++) {
        rn_output_error error = tallies[i].error;
        error.signature = key;
        error.output = rn_signature_output(runners[0]->signature, i)->name;
        error.rms_error = sqrt(error.rms_error / fmax(tallies[i].count, 1));
        conversion->report(conversion->context, &error);
    }
    return OK;
}
