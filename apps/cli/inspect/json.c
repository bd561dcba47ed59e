// `runnel inspect --json`.
#include "cli/data/json.h"
#include "api/examples.h"
#include "cli/cli.h"
#include "cli/inspect/report.h"

static json_t *json_text(const char *text) {
    return text ? json_from_bytes(string_from(text)) : json_null();
}

static json_t *json_size(size_t size) {
    return json_integer((json_int_t)size);
}

static json_t *describe_tensor(const char *name, DType dtype, Shape shape) {
    json_t *sizes = shape.rank < 0 ? json_null() : json_array();
    for (int axis = 0; axis < shape.rank; axis++) {
        json_array_append_new(sizes, json_integer(shape.dims[axis] < 0 ? -1 : shape.dims[axis]));
    }
    return json_pack("{so ss so}", "name", json_text(name), "dtype", dtype_name(dtype), "shape",
                     sizes);
}

static json_t *describe_tensors(const rn_tensor_info *infos, size_t count) {
    json_t *all = json_array();
    for (const rn_tensor_info *info = infos; info < infos + count; info++) {
        json_t *tensor = describe_tensor(info->name, (DType)info->dtype, info_shape(info));
        if (info->scale_count > 0) {
            json_t *scales = json_array();
            json_t *zero_points = json_array();
            for (size_t i = 0; i < info->scale_count; i++) {
                json_array_append_new(scales, json_real(info->scales[i]));
                json_array_append_new(zero_points, json_integer(info->zero_points[i]));
            }
            json_object_set_new(tensor, "quantization",
                                json_pack("{so so si}", "scales", scales, "zero_points",
                                          zero_points, "axis", info->scale_axis));
        }
        json_array_append_new(all, tensor);
    }
    return all;
}

static json_t *describe_inputs(const Survey *survey) {
    const rn_signature *signature = survey->signature;
    json_t *inputs = describe_tensors(signature->inputs, signature->input_count);
    for (size_t i = 0; survey->simplified && i < signature->input_count; i++) {
        Features features =
            features_in(signature->model->arena, survey->simplified, signature->argument_of[i]);
        json_t *list = features.count ? json_array() : NULL;
        for (size_t j = 0; j < features.count; j++) {
            const Feature *feature = &features.at[j];
            json_array_append_new(
                list, describe_tensor(feature->name.data, feature->dtype, feature->shape));
        }
        if (list) {
            json_object_set_new(json_array_get(inputs, i), "features", list);
        }
    }
    return inputs;
}

static json_t *if_planned(const Survey *survey, double figure) {
    if (!survey->is_planned) {
        return json_null();
    }
    return figure < 0x1p53 ? json_integer((json_int_t)figure) : json_real(figure);
}

static void add_ops(json_t *out, const Survey *survey) {
    json_t *kinds = json_array();
    json_t *nodes = json_array();
    json_t *unsupported = json_array();
    for (size_t i = 0; i < survey->kinds.count; i++) {
        const Tally *kind = survey->kinds.at[i];
        json_array_append_new(kinds, json_pack("{so so so}", "op", json_text(kind->name), "count",
                                               json_size(kind->count), "operations",
                                               if_planned(survey, kind->operations)));
    }
    for (size_t i = 0; i < survey->nodes.count; i++) {
        const Tally *node = survey->nodes.at[i];
        json_array_append_new(nodes, json_pack("{so so so}", "name", json_text(node->name), "op",
                                               json_text(node->kind->name), "operations",
                                               if_planned(survey, node->operations)));
    }
    for (size_t i = 0; i < survey->unsupported.count; i++) {
        const UnsupportedOp *op = &survey->unsupported.at[i];
        json_array_append_new(unsupported,
                              json_pack("{so so so so}", "op", json_text(op->name), "count",
                                        json_size(op->count), "node", json_text(op->node), "reason",
                                        json_text(op->refusal)));
    }
    json_object_set_new(out, "unsupported", unsupported);
    json_object_set_new(out, "ops", kinds);
    json_object_set_new(out, "nodes", nodes);
}

static json_t *describe_stage(const Survey *survey, const PlannedStage *stage) {
    const Bound *bound = stage->bound;
    if (!bound) {
        return json_pack("{si so so}", "depth", stage->depth, "op",
                         json_text(stage->op ? short_op_name(stage->op) : NULL), "node",
                         json_text(stage->op ? op_label(stage->op) : NULL));
    }
    json_t *steps = json_array();
    json_t *buffers = json_array();
    for (const Step *step = bound->steps; step < bound->steps + bound->step_count; step++) {
        json_array_append_new(steps, json_pack("{ss so so}", "kernel", step_name(step), "node",
                                               json_text(step->op ? op_label(step->op) : NULL),
                                               "operations", if_planned(survey, step->operations)));
    }
    for (const Buffer *buffer = bound->buffers; buffer < bound->buffers + bound->buffer_count;
         buffer++) {
        if (buffer->kind == BUFFER_TEMPORARY && buffer->first_step >= 0) {
            json_array_append_new(buffers,
                                  json_pack("{so so si si}", "offset", json_size(buffer->offset),
                                            "bytes", json_size(buffer->bytes), "first_step",
                                            buffer->first_step, "last_step", buffer->last_step));
        }
    }
    return json_pack("{si so so so}", "depth", stage->depth, "workspace_bytes",
                     json_size(bound->workspace_bytes), "steps", steps, "buffers", buffers);
}

static json_t *describe_signature(const Survey *survey, bool with_plan) {
    static const char *const exit_names[EXIT_COUNT] = {"run", "tflite", "c"};
    const rn_signature *signature = survey->signature;
    json_t *exits = json_object();
    for (int exit = 0; exit < EXIT_COUNT; exit++) {
        const char *obstacle = survey->obstacles[exit];
        json_object_set_new(
            exits, exit_names[exit],
            json_pack("{sb so}", "possible", !obstacle, "obstacle", json_text(obstacle)));
    }
    json_t *out = json_pack("{so so so so so so so sb so}", "key", json_text(signature->key),
                            "inputs", describe_inputs(survey), "outputs",
                            describe_tensors(signature->outputs, signature->output_count),
                            "operations", if_planned(survey, survey->operations), "parameter_bytes",
                            json_size(survey->parameter_bytes), "packed_bytes",
                            if_planned(survey, (double)survey->packed_bytes), "workspace_bytes",
                            if_planned(survey, (double)survey->workspace_bytes),
                            "free_sizes_taken_as_1", survey->assumes_sizes, "exits", exits);
    add_ops(out, survey);
    if (with_plan) {
        json_t *plan = json_array();
        for (size_t i = 0; survey->is_planned && i < survey->plan.count; i++) {
            json_array_append_new(plan, describe_stage(survey, &survey->plan.at[i]));
        }
        json_object_set_new(out, "plan", plan);
    }
    return out;
}

Status report_json(const rn_model *model, const Survey *surveys, bool with_plan) {
    json_t *signatures = json_array();
    json_t *labels = json_array();
    for (size_t i = 0; i < model->signature_count; i++) {
        json_array_append_new(signatures, describe_signature(&surveys[i], with_plan));
    }
    for (size_t i = 0; i < model->labels.count; i++) {
        json_array_append_new(labels, json_text(model->labels.names[i]));
    }
    return json_print(json_pack("{so so so}", "model", json_text(model->name), "signatures",
                                signatures, "labels", labels));
}
