// TensorFlow Serving's REST bodies.
#include "api/examples.h"
#include "base/notation.h"
#include "cli/data/json.h"
#include "formats/tensorflow/model.pb-c.h"
#include "proto/message.h"
#include "serve/json_request.h"

static void put_feature(Call *call, Text *out, const char *name, const json_t *feature) {
    const json_t *first = json_is_array(feature) ? json_array_get(feature, 0) : feature;
    DType dtype = json_has_real(feature) ? DT_F32 : json_is_integer(first) ? DT_I64 : DT_STRING;
    Tensor values;
    Status status = json_to_tensor(call->arena, feature, dtype, &values);
    status_unwind_if(status ? status_wrap(status, "feature \"%s\"", name) : OK);
    call_check(values.shape.rank <= 1, "feature \"%s\" must be a value or a flat list", name);
    example_put(out, string_from(name), &values);
}

static String example_from_json(Call *call, json_t *object) {
    call_check(json_is_object(object), "an example must be an object of features");
    Text out = {call->arena};
    size_t features = example_open(&out);
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        put_feature(call, &out, json_object_iter_key(at), json_object_iter_value(at));
    }
    wire_close(&out, features);
    return (String){out.data, out.size};
}

static void decode(Call *call) {
    if (call->method == METHOD_PREDICT) {
        json_read_predict(call);
        return;
    }
    json_t *body;
    status_unwind_if(
        json_parse(call->arena, (String){text_string(&call->body), call->body.size}, &body));
    json_t *name = json_object_get(body, "signature_name"),
           *context = json_object_get(body, "context"), *list = json_object_get(body, "examples");
    call_check(!name || json_is_string(name), "\"signature_name\" must be a string");
    call_check(json_is_array(list), "the request must have a list of \"examples\"");
    call->signature_name = (String){json_string_value(name), json_string_length(name)};
    call_choose_signature(call);
    String *examples = NEW_ARRAY(call->arena, String, json_array_size(list));
    for (size_t i = 0; i < json_array_size(list); i++) {
        examples[i] = example_from_json(call, json_array_get(list, i));
    }
    call_feed_examples(call, context ? example_from_json(call, context) : (String){0}, examples,
                       json_array_size(list));
}

static void write_key(Text *out, size_t index, const char *key) {
    text_puts(out, index ? ", " : "");
    json_write_string(out, string_from(key));
    text_puts(out, ": ");
}

// One row of every output, or with -1 the whole of each. A single output has no name.
static void write_outputs(Call *call, int64_t row) {
    Text *out = &call->reply;
    size_t count = rn_signature_output_count(call->signature);
    text_puts(out, count == 1 ? "" : "{");
    for (size_t i = 0; i < count; i++) {
        const char *name = rn_signature_output(call->signature, i)->name,
                   *ending = strrchr(name, '_');
        if (count > 1) {
            write_key(out, i, name);
        }
        if (call->outputs[i].dtype == DT_STRING && ending && !strcmp(ending, "_bytes")) {
            json_write_bytes(out, &call->outputs[i], row);
        } else {
            json_write_tensor(out, &call->outputs[i], row);
        }
    }
    text_puts(out, count == 1 ? "" : "}");
}

static void encode_predict(Call *call) {
    Text *out = &call->reply;
    if (!call->in_rows) {
        text_puts(out, "{\"outputs\": ");
        write_outputs(call, -1);
        text_puts(out, "}\n");
        return;
    }
    Size rows = 0;
    for (size_t i = 0; i < rn_signature_output_count(call->signature); i++) {
        const Shape *shape = &call->outputs[i].shape;
        call_check(shape->rank > 0 && (i == 0 || shape->dims[0] == rows),
                   "output \"%s\" is %s, which does not split into the same rows as the rest: send "
                   "\"inputs\" in place of \"instances\"",
                   rn_signature_output(call->signature, i)->name,
                   describe(call->outputs[i].dtype, shape).text);
        rows = shape->dims[0];
    }
    text_puts(out, "{\"predictions\": [");
    for (Size row = 0; row < rows; row++) {
        text_puts(out, row ? ", " : "");
        write_outputs(call, row);
    }
    text_puts(out, "]}\n");
}

static void encode_classify(Call *call) {
    Text *out = &call->reply;
    Classification c = call_classification(call);
    text_puts(out, "{\"results\": [");
    for (int64_t row = 0; row < c.rows; row++) {
        text_puts(out, row ? ", [" : "[");
        for (int64_t i = 0; i < c.width; i++) {
            text_puts(out, i ? ", [" : "[");
            json_write_string(out, c.classes ? ((const String *)c.classes->data)[row * c.width + i]
                                             : string_from(""));
            text_puts(out, ", ");
            text_float(out, c.scores ? ((const float *)c.scores->data)[row * c.width + i] : 0);
            text_putc(out, ']');
        }
        text_putc(out, ']');
    }
    text_puts(out, "]}\n");
}

static void encode_regress(Call *call) {
    Tensor values = *call_regression(call);
    values.shape.rank = 1;
    text_puts(&call->reply, "{\"results\": ");
    json_write_tensor(&call->reply, &values, -1);
    text_puts(&call->reply, "}\n");
}

// In protobuf's JSON mapping, with fields at their defaults spelt out.
static void write_tensor_infos(Text *out, Tf__TensorInfoEntry *const *entries, size_t count) {
    text_putc(out, '{');
    for (size_t i = 0; i < count; i++) {
        const Tf__TensorInfo *info = entries[i]->value;
        call_check(info, "the model's signature is damaged");
        const Tf__TensorShapeProto *shape = info->tensor_shape;
        const ProtobufCEnumValue *dtype =
            protobuf_c_enum_descriptor_get_value(&tf__data_type__descriptor, info->dtype);
        write_key(out, i, entries[i]->key);
        text_printf(out, "{\"dtype\": \"%s\", \"tensor_shape\": {\"dim\": [",
                    dtype ? dtype->name : "DT_INVALID");
        for (size_t axis = 0; shape && axis < shape->n_dim; axis++) {
            text_printf(out, "%s{\"size\": \"%jd\", \"name\": \"\"}", axis ? ", " : "",
                        (intmax_t)shape->dim[axis]->size);
        }
        text_printf(out, "], \"unknown_rank\": %s}, \"name\": ",
                    shape && shape->unknown_rank ? "true" : "false");
        json_write_string(out, string_from(info->name));
        text_putc(out, '}');
    }
    text_putc(out, '}');
}

static void encode_metadata(Call *call) {
    Text *out = &call->reply;
    text_puts(out, "{\"model_spec\": {\"name\": ");
    json_write_string(out, call->model_name);
    text_printf(out,
                ", \"signature_name\": \"\", \"version\": \"%jd\"}, \"metadata\": "
                "{\"signature_def\": {\"signature_def\": {",
                (intmax_t)call->version_number);
    Wire wire = wire_from(call->servable->signature_defs);
    WireField field;
    for (size_t i = 0; wire_next(&wire, &field); i++) {
        const Tf__SignatureEntry *entry;
        status_unwind_if(
            message_decode(call->arena, &tf__signature_entry__descriptor, field.bytes, &entry));
        call_check(entry->value, "the model's signature is damaged");
        write_key(out, i, entry->key);
        text_puts(out, "{\"inputs\": ");
        write_tensor_infos(out, entry->value->inputs, entry->value->n_inputs);
        text_puts(out, ", \"outputs\": ");
        write_tensor_infos(out, entry->value->outputs, entry->value->n_outputs);
        text_puts(out, ", \"method_name\": ");
        json_write_string(out, string_from(entry->value->method_name));
        text_putc(out, '}');
    }
    text_puts(out, "}}}}\n");
}

static void encode(Call *call) {
    static void (*const encoders[])(Call *) = {encode_predict, encode_classify, encode_regress,
                                               encode_metadata};
    encoders[call->method](call);
}

static void encode_status(Call *call, const Model *model) {
    static const char *const states[] = {"LOADING", "AVAILABLE", "UNLOADING", "END"};
    Text *out = &call->reply;
    const char *comma = "";
    text_puts(out, "{\"model_version_status\": [");
    for (const Version *v = model->versions; v; v = v->next) {
        if (call->version_number < 0 || call->version_number == v->number) {
            text_printf(out,
                        "%s{\"version\": \"%jd\", \"state\": \"%s\", \"status\": {\"error_code\": "
                        "\"%s\", \"error_message\": ",
                        comma, (intmax_t)v->number, states[(v->state - VERSION_LOADING) / 10],
                        code_name(code_of(v->fault)));
            json_write_string(out, string_from(v->fault ? rn_status_message(v->fault) : ""));
            text_printf(out, "}, \"replicas\": {\"wanted\": %d, \"ready\": %d}}",
                        v->fault || v->state <= VERSION_AVAILABLE ? v->wanted_replicas : 0,
                        version_ready_replicas(v));
            comma = ", ";
        }
    }
    text_puts(out, "]}\n");
}

const Codec json_codec = {decode, encode, encode_status};
