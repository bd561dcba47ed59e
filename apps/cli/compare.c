// Judging one tensor against another, and finding the same tensor in two models.
#include "cli/compare.h"

#include <math.h>

static Verdict compare_strings(Arena *arena, const String *found, const String *reference,
                               int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (!string_equal(found[i], reference[i])) {
            return (Verdict){false, arena_printf(arena, "string %jd differs", (intmax_t)i)};
        }
    }
    return (Verdict){true, "identical"};
}

static double distance(DType dtype, const void *found, const void *reference, int64_t i) {
    double x = element_get(dtype, found, i);
    double y = element_get(dtype, reference, i);
    if (dtype_is_integer(dtype)) { // two int64 may differ by less than a double can tell
        size_t size = dtype_size(dtype);
        bool same =
            memcmp((const char *)found + i * size, (const char *)reference + i * size, size) == 0;
        return same ? 0 : fmax(fabs(x - y), 1);
    }
    if (x == y || (isnan(x) && isnan(y))) {
        return 0;
    }
    return isnan(x - y) ? INFINITY : fabs(x - y);
}

Verdict tensor_compare(Arena *arena, const Tensor *found, const Tensor *reference,
                       Tolerance tolerance) {
    DType dtype = reference->dtype;
    int64_t count = tensor_count(reference);
    if (found->dtype != dtype || !shape_equal(&found->shape, &reference->shape)) {
        return (Verdict){false, arena_printf(arena, "%s, not %s",
                                             describe(found->dtype, &found->shape).text,
                                             describe(dtype, &reference->shape).text)};
    }
    if (dtype == DT_STRING) {
        return compare_strings(arena, found->data, reference->data, count);
    }
    int parts = dtype_is_complex(dtype) ? 2 : 1;
    dtype = parts == 1 ? dtype : dtype == DT_C64 ? DT_F32 : DT_F64;
    double largest = 0;
    double error = 0;
    int64_t worst = 0;
    for (int64_t i = 0; i < count * parts; i++) {
        double magnitude = fabs(element_get(dtype, reference->data, i));
        largest = isfinite(magnitude) ? fmax(largest, magnitude) : largest;
        double gap = distance(dtype, found->data, reference->data, i);
        worst = gap > error ? i : worst;
        error = fmax(error, gap);
    }
    double limit = tolerance.absolute + (dtype_is_float(dtype) ? tolerance.relative * largest : 0);
    if (error <= limit) {
        return (Verdict){true, error == 0
                                   ? "identical"
                                   : arena_printf(arena, "within %.3g (limit %.3g)", error, limit)};
    }
    return (Verdict){false,
                     arena_printf(arena, "off by %.3g (limit %.3g): element %jd is %.9g, not %.9g",
                                  error, limit, (intmax_t)(worst / parts),
                                  element_get(dtype, found->data, worst),
                                  element_get(dtype, reference->data, worst))};
}

static String without_port(const char *name) {
    size_t size = strlen(name);
    return (String){name, size > 2 && strcmp(name + size - 2, ":0") == 0 ? size - 2 : size};
}

Status match_name(const rn_signature *signature, bool is_output, const char *name, bool is_alone,
                  size_t *index) {
    size_t count = (is_output ? rn_signature_output_count : rn_signature_input_count)(signature);
    for (*index = 0; *index < count; ++*index) {
        const char *other =
            (is_output ? rn_signature_output : rn_signature_input)(signature, *index)->name;
        if ((is_alone && count == 1) || string_equal(without_port(name), without_port(other))) {
            return OK;
        }
    }
    return (is_output ? rn_signature_find_output : rn_signature_find_input)(signature, name, index);
}

Status load_counterpart(Invocation *call, const char *path, rn_options *options, Loaded *loaded) {
    Status status = cli_load(call, path, options, loaded);
    if (!status || rn_status_code(status) != RN_NOT_FOUND) {
        return status;
    }
    *options = (rn_options){.threads = options->threads,
                            .isa = options->isa,
                            .precision = options->precision,
                            .composites = options->composites};
    Status second = cli_load(call, path, options, loaded);
    rn_status_free(second ? second : status);
    return second ? status : OK;
}
