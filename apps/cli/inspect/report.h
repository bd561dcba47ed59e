// The three forms of `runnel inspect`'s answer, on standard output.
#pragma once

#include "cli/inspect/survey.h"

// Each takes a survey of each of the model's signatures.
void report_text(const rn_model *model, const Survey *surveys, bool with_plan);
MUST_CHECK Status report_json(const rn_model *model, const Survey *surveys, bool with_plan);
void report_dot(const rn_model *model, const Survey *surveys, bool with_plan);

static inline const char *step_name(const Step *step) {
    return step->tensors ? short_op_name(step->op) : kernel_name(step->kernel);
}
