// `runnel inspect` for people.
#include "base/checked.h"
#include "cli/cli.h"
#include "cli/inspect/report.h"

#include <stdio.h>

enum { SHOWN_LABELS = 6 };

typedef struct Figure {
    char text[32];
} Figure;

// Three digits and a prefix: "1.25 M".
static Figure scaled(double number, const char *unit) {
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P"};
    size_t power = 0;
    for (; number >= 999.5 && power + 1 < COUNT_OF(prefixes); power++) {
        number /= 1000;
    }
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.3g%s%s%s", number, power > 0 || *unit ? " " : "",
             prefixes[power], unit);
    return figure;
}

// A model's own text, without the control characters that would steer a terminal.
static void put_text(const char *text, int width) {
    for (; *text; text++, width--) {
        putchar((unsigned char)*text < ' ' || *text == 0x7f ? ' ' : *text);
    }
    printf("%*s", width > 0 ? width : 0, "");
}

static void print_tensors(const char *role, const rn_tensor_info *infos, size_t count, int width) {
    for (const rn_tensor_info *info = infos; info < infos + count; info++) {
        Shape shape = info_shape(info);
        printf("  %-11s", role);
        put_text(info->name, width);
        printf("  %s", describe((DType)info->dtype, &shape).text);
        if (info->scale_count == 1) {
            printf("  scale %g, zero point %lld", info->scales[0], (long long)info->zero_points[0]);
        } else if (info->scale_count > 1) {
            printf("  %zu scales along axis %d", info->scale_count, info->scale_axis);
        }
        putchar('\n');
    }
}

static int widest_name(const rn_tensor_info *infos, size_t count, int width) {
    for (size_t i = 0; i < count; i++) {
        width = (int)strlen(infos[i].name) > width ? (int)strlen(infos[i].name) : width;
    }
    return width;
}

static void print_figures(const Survey *survey) {
    printf("  %-11s%s", "parameters", scaled((double)survey->parameter_bytes, "B").text);
    if (!survey->is_planned) {
        printf(survey->why_not ? "\n  arithmetic and workspace: %s\n" : "\n", survey->why_not);
        return;
    }
    const char *basis = survey->assumes_sizes ? ", with free sizes of 1" : "";
    printf(", %s packed\n", scaled((double)survey->packed_bytes, "B").text);
    printf("  %-11s%s%s\n", "workspace", scaled((double)survey->workspace_bytes, "B").text, basis);
    printf("  %-11s%s operations%s%s\n", "arithmetic", scaled(survey->operations, "").text, basis,
           survey->has_open_loops ? "; branches, and loops of unknown length, count once" : "");
}

static void print_exits(const Survey *survey) {
    static const char *const names[EXIT_COUNT] = {"run", ".tflite", "C"};
    for (int exit = 0; exit < EXIT_COUNT; exit++) {
        printf("  %-11s%s", names[exit], survey->obstacles[exit] ? "no: " : "yes");
        for (const char *c = survey->obstacles[exit]; c && *c; c++) {
            if (*c == '\n') {
                printf("\n%13s", "");
            } else {
                put_text((char[]){*c, '\0'}, 0);
            }
        }
        putchar('\n');
    }
}

static void print_kinds(const Survey *survey) {
    if (survey->kinds.count > 0) {
        printf("\n  %-32s %6s%s\n", "op", "nodes", survey->is_planned ? "  arithmetic" : "");
    }
    for (size_t i = 0; i < survey->kinds.count; i++) {
        const Tally *kind = survey->kinds.at[i];
        fputs("  ", stdout);
        put_text(kind->name, 32);
        printf(" %6zu", kind->count);
        if (kind->operations > 0) {
            printf("  %10s %5.1f%%", scaled(kind->operations, "").text,
                   100 * kind->operations / survey->operations);
        }
        for (size_t j = 0; j < survey->unsupported.count; j++) {
            fputs(strcmp(survey->unsupported.at[j].name, kind->name) == 0 ? "  not supported" : "",
                  stdout);
        }
        putchar('\n');
    }
}

// For each step, the bytes that come to life there, less those that ended with the step before.
static int64_t *changes_in_live_bytes(Arena *arena, const Bound *bound) {
    int64_t *changes = NEW_ARRAY(arena, int64_t, bound->step_count + 1);
    for (const Buffer *buffer = bound->buffers; buffer < bound->buffers + bound->buffer_count;
         buffer++) {
        if (buffer->kind == BUFFER_TEMPORARY && buffer->first_step >= 0) {
            changes[buffer->first_step] += (int64_t)buffer->bytes;
            changes[int_min(buffer->last_step + INT64_C(1), bound->step_count)] -=
                (int64_t)buffer->bytes;
        }
    }
    return changes;
}

static void print_steps(Arena *arena, const Bound *bound, int indent) {
    const int64_t *changes = changes_in_live_bytes(arena, bound);
    int64_t live = 0;
    for (int i = 0; i < bound->step_count; i++) {
        const Step *step = &bound->steps[i];
        live += changes[i];
        bool has_result = step->op && step->op->result_count > 0;
        printf("  %*s%-*s %-26s %10s %9s  ", indent, "", 24 - indent, step_name(step),
               has_result ? describe_type(step->op->results->type).text : "",
               scaled(step->operations, "").text, scaled((double)live, "B").text);
        put_text(step->op ? op_label(step->op) : "", 0);
        putchar('\n');
    }
}

static void print_plan(const Survey *survey) {
    printf("\n  %-24s %-26s %10s %9s  %s\n", "step", "result", "arithmetic", "live", "node");
    for (size_t i = 0; i < survey->plan.count; i++) {
        const PlannedStage *stage = &survey->plan.at[i];
        int indent = stage->depth < 8 ? 2 * stage->depth : 16;
        if (stage->bound) {
            print_steps(survey->signature->model->arena, stage->bound, indent);
        } else if (stage->op) {
            printf("  %*s%-*s ", indent, "", 73 - indent, short_op_name(stage->op));
            put_text(op_label(stage->op), 0);
            putchar('\n');
        } else {
            printf("  %*s(steps that are chosen when their sizes are known)\n", indent, "");
        }
    }
}

static void print_features(const Survey *survey) {
    const rn_signature *signature = survey->signature;
    for (size_t i = 0; survey->simplified && i < signature->input_count; i++) {
        Features features =
            features_in(signature->model->arena, survey->simplified, signature->argument_of[i]);
        for (size_t j = 0; j < features.count; j++) {
            fputs("    feature ", stdout);
            put_text(features.at[j].name.data, 0);
            printf("  %s\n", describe(features.at[j].dtype, &features.at[j].shape).text);
        }
    }
}

void report_text(const rn_model *model, const Survey *surveys, bool with_plan) {
    for (const Survey *survey = surveys; survey < surveys + model->signature_count; survey++) {
        const rn_signature *signature = survey->signature;
        fputs(survey > surveys ? "\n" : "", stdout);
        fputs(*signature->key ? "signature " : "graph", stdout);
        put_text(signature->key, 0);
        putchar('\n');
        int width = widest_name(signature->inputs, signature->input_count, 0);
        width = widest_name(signature->outputs, signature->output_count, width);
        print_tensors("input", signature->inputs, signature->input_count, width);
        print_features(survey);
        print_tensors("output", signature->outputs, signature->output_count, width);
        print_figures(survey);
        print_exits(survey);
        if (with_plan && survey->is_planned) {
            print_plan(survey);
        } else {
            print_kinds(survey);
        }
    }
    if (model->labels.count > 0) {
        printf("\n%zu labels: ", model->labels.count);
        for (size_t i = 0; i < model->labels.count && i <= SHOWN_LABELS; i++) {
            fputs(i > 0 ? ", " : "", stdout);
            put_text(i < SHOWN_LABELS ? model->labels.names[i] : "...", 0);
        }
        putchar('\n');
    }
}
