// A readable answer at a terminal: top scores, or a few values and their range.
#include "cli/outputs.h"

#include "base/checked.h"
#include "cli/data/json.h"

#include <math.h>
#include <stdio.h>

enum { FEW_ELEMENTS = 8, TOP_SCORES = 5, SCORED_ROWS = 4, SHOWN_BYTES = 600 };

static double real_value(const rn_tensor_info *info, const Tensor *tensor, int64_t index) {
    double stored = element_get(tensor->dtype, tensor->data, index);
    return info->scale_count == 1 ? (stored - (double)info->zero_points[0]) * info->scales[0]
                                  : stored;
}

// The classes in each row, where the tensor looks like scores: one long axis after the batch.
static int64_t class_count(const rn_tensor_info *info, const Tensor *tensor) {
    const Shape *shape = &tensor->shape;
    int64_t classes = shape->rank ? shape->dims[shape->rank - 1] : 0;
    bool is_real = dtype_is_float(tensor->dtype) || info->scale_count == 1;
    return is_real && classes > 1 &&
                   (shape->rank == 1 || shape_product(shape, 1, shape->rank - 1) == 1)
               ? classes
               : 0;
}

static void add_top_scores(Text *out, const rn_tensor_info *info, const Tensor *tensor, int64_t row,
                           int64_t classes, rn_names labels) {
    int64_t top[TOP_SCORES + 1];
    int count = 0;
    for (int64_t i = 0; i < classes; i++) {
        int place = count;
        for (; place > 0 && real_value(info, tensor, row * classes + i) >
                                real_value(info, tensor, row * classes + top[place - 1]);
             place--) {
            top[place] = top[place - 1];
        }
        top[place] = i;
        count += count < TOP_SCORES;
    }
    for (int i = 0; i < count; i++) {
        text_printf(out, "  %12.6g  class %jd", real_value(info, tensor, row * classes + top[i]),
                    (intmax_t)top[i]);
        if ((int64_t)labels.count == classes) {
            text_puts(out, "  ");
            json_write_string(out, string_from(labels.names[top[i]]));
        }
        text_putc(out, '\n');
    }
}

static void add_values(Text *out, const Tensor *tensor) {
    int64_t count = tensor_count(tensor);
    Text values = {.arena = out->arena};
    for (int64_t i = 0; i < int_min(count, FEW_ELEMENTS); i++) {
        text_puts(&values, i ? ", " : "");
        json_write_element(&values, tensor, i);
    }
    text_printf(out, "  %.*s%s\n", SHOWN_BYTES, text_string(&values),
                count > FEW_ELEMENTS || values.size > SHOWN_BYTES ? ", ..." : "");
    if (count <= FEW_ELEMENTS || tensor->dtype > DT_F64) {
        return;
    }
    double low = INFINITY;
    double high = -INFINITY;
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        double value = element_get(tensor->dtype, tensor->data, i);
        low = fmin(low, value);
        high = fmax(high, value);
        sum += value;
    }
    text_printf(out, "  min %.6g, max %.6g, mean %.6g\n", low, high, sum / (double)count);
}

bool summary_print(Arena *arena, const rn_signature *signature, const Tensor *outputs,
                   rn_names labels) {
    Text out = {.arena = arena};
    bool uses_labels = false;
    for (size_t i = 0; i < rn_signature_output_count(signature); i++) {
        const rn_tensor_info *info = rn_signature_output(signature, i);
        const Tensor *tensor = &outputs[i];
        text_printf(&out, "%s: %s\n", info->name, describe(tensor->dtype, &tensor->shape).text);
        int64_t classes = class_count(info, tensor);
        int64_t rows = classes ? tensor_count(tensor) / classes : 0;
        if (!rows || rows > SCORED_ROWS ||
            (classes <= TOP_SCORES && (int64_t)labels.count != classes)) {
            add_values(&out, tensor);
            continue;
        }
        uses_labels = uses_labels || (int64_t)labels.count == classes;
        for (int64_t row = 0; row < rows; row++) {
            text_printf(&out, rows > 1 ? " top scores of row %jd:\n" : " top scores:\n",
                        (intmax_t)row);
            add_top_scores(&out, info, tensor, row, classes, labels);
        }
    }
    fputs(text_string(&out), stdout);
    return uses_labels;
}
