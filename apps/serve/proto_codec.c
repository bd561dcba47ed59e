// TensorFlow Serving's gRPC messages.
#include "serve/proto.h"

#include "base/table.h"
#include "proto/tensor.h"
#include "serve/scheduler.h"

static void decode_message(Call *call, const ProtobufCMessageDescriptor *descriptor, String bytes,
                           void *message) {
    status_unwind_if(message_decode(call->arena, descriptor, bytes, message));
}

static String body_of(const Call *call) {
    return (String){text_string(&call->body), call->body.size};
}

static void take_model_spec(Call *call, const Serving__ModelSpec *spec) {
    call_check(spec, "Missing ModelSpec");
    call_check(!spec->version || spec->version->value >= 0, "the version is negative");
    call->model_name = string_from(spec->name);
    call->label = string_from(spec->version_label);
    call->signature_name = string_from(spec->signature_name);
    call->version_number = spec->version ? spec->version->value : -1;
}

// The first task chooses the version for them all.
static void read_tasks(Call *call) {
    Table seen = {.arena = call->arena};
    Wire wire = wire_from(body_of(call));
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number != 1) {
            continue;
        }
        const Serving__InferenceTask *task;
        decode_message(call, &serving__inference_task__descriptor, field.bytes, &task);
        const Serving__ModelSpec *spec = task->model_spec;
        if (!spec || !call->tasks.count) {
            take_model_spec(call, spec);
        }
        call_check(string_is(call->model_name, spec->name), "all tasks must name the same model");
        String key = string_from(*spec->signature_name ? spec->signature_name : "serving_default");
        call_check(!table_get(&seen, key), "Duplicate evaluation of signature: %s", key.data);
        table_set(&seen, key, task);
        bool classifies = !strcmp(task->method_name, "tensorflow/serving/classify");
        if (!classifies && strcmp(task->method_name, "tensorflow/serving/regress") != 0) {
            status_unwind(
                fail(RN_UNSUPPORTED, "Unsupported signature method_name: %s", task->method_name));
        }
        ARRAY_PUSH(call->arena, call->tasks,
                   (Task){classifies ? METHOD_CLASSIFY : METHOD_REGRESS,
                          string_from(spec->signature_name)});
    }
    call_check(call->tasks.count, "the request has no tasks");
    call->method = call->tasks.at->method;
}

void proto_read_model_spec(Call *call) {
    if (call->method == METHOD_MULTI) {
        read_tasks(call);
        return;
    }
    if (call->method > METHOD_STATUS) {
        return;
    }
    String bytes = wire_find(body_of(call), 1);
    const Serving__ModelSpec *spec = NULL;
    if (bytes.data) {
        decode_message(call, &serving__model_spec__descriptor, bytes, &spec);
    }
    take_model_spec(call, spec);
    Wire wire = wire_from(body_of(call));
    for (WireField field; call->method == METHOD_METADATA && wire_next(&wire, &field);) {
        call_check(field.number != 2 || string_is(field.bytes, "signature_def"),
                   "Metadata field %.*s is not supported", STRING_ARGS(field.bytes));
    }
}

static void decode_predict(Call *call) {
    const Serving__PredictRequest *request;
    decode_message(call, &serving__predict_request__descriptor, body_of(call), &request);
    for (size_t i = 0; i < request->n_inputs; i++) {
        const char *name = request->inputs[i]->key;
        const Tf__TensorProto *proto = request->inputs[i]->value;
        int index = call_find_input(call, string_from(name));
        call_check(index >= 0, "the signature has no input \"%s\"", name);
        call_check(proto && !call->inputs[index].data, "input \"%s\" is empty, or given twice",
                   name);
        DType wanted = (DType)rn_signature_input(call->signature, (size_t)index)->dtype,
              dtype = dtype_from_proto(proto->dtype);
        call_check(dtype == wanted, "input \"%s\" wants %s, but was given %s", name,
                   dtype_name(wanted), dtype_name(dtype));
        // A few bytes can ask for a huge tensor, since the last value repeats.
        Shape shape = shape_from_proto(proto->tensor_shape);
        call_check(shape_is_static(&shape) && shape_count(&shape) >= 0 &&
                       shape_count(&shape) <=
                           call->server->settings.max_body_bytes / (dtype == DT_STRING ? 2 : 1),
                   "input \"%s\" has the shape %s, which is not whole or is too large", name,
                   describe(DT_NONE, &shape).text);
        call->inputs[index] = constant_tensor(constant_from_proto(call->arena, proto, NULL));
    }
    bool *fetched = request->n_output_filter
                        ? NEW_ARRAY(call->arena, bool, rn_signature_output_count(call->signature))
                        : NULL;
    for (size_t i = 0; i < request->n_output_filter; i++) {
        int index = call_find_output(call, string_from(request->output_filter[i]));
        call_check(index >= 0, "the signature has no output \"%s\"", request->output_filter[i]);
        fetched[index] = true;
    }
    call->fetched = fetched;
}

static void decode(Call *call) {
    call_choose_signature(call);
    if (call->method == METHOD_PREDICT) {
        decode_predict(call);
        return;
    }
    const Serving__ExamplesRequest *request;
    decode_message(call, &serving__examples_request__descriptor, body_of(call), &request);
    const Serving__Input *input = request->input;
    const Serving__ExampleList *list = !input                ? NULL
                                       : input->example_list ? input->example_list
                                                             : input->example_list_with_context;
    call_check(list, "the request has no examples");
    String *examples = NEW_ARRAY(call->arena, String, list->n_examples);
    for (size_t i = 0; i < list->n_examples; i++) {
        examples[i] = string_of_bytes(list->examples[i]);
    }
    call_feed_examples(call, string_of_bytes(list->context), examples, list->n_examples);
}

static void put_model_spec(Call *call, uint32_t field) {
    Text *out = &call->reply;
    size_t spec = wire_open(out, field);
    wire_put_bytes(out, 1, call->model_name);
    size_t version = wire_open(out, 2);
    wire_put_number(out, 1, WIRE_VARINT, (uint64_t)call->version_number);
    wire_close(out, version);
    if (call->signature) {
        wire_put_bytes(out, 3, string_from(rn_signature_key(call->signature)));
    }
    wire_close(out, spec);
}

static void encode_predict(Call *call) {
    Text *out = &call->reply;
    for (size_t i = 0; i < rn_signature_output_count(call->signature); i++) {
        if (!call->fetched || call->fetched[i]) {
            size_t entry = wire_open(out, 1);
            wire_put_bytes(out, 1, string_from(rn_signature_output(call->signature, i)->name));
            size_t value = wire_open(out, 2);
            tensor_to_proto(out, &call->outputs[i],
                            call->server->settings.enable_serialization_as_tensor_content);
            wire_close(out, value);
            wire_close(out, entry);
        }
    }
}

static void put_float(Text *out, uint32_t field, const Tensor *tensor, int64_t index) {
    wire_put_number(out, field, WIRE_FIXED32, ((const uint32_t *)tensor->data)[index]);
}

static void encode_classify(Call *call) {
    Text *out = &call->reply;
    Classification c = call_classification(call);
    size_t result = wire_open(out, call->tasks.count ? 2 : 1);
    for (int64_t row = 0; row < c.rows; row++) {
        size_t classes = wire_open(out, 1);
        for (int64_t i = row * c.width; i < (row + 1) * c.width; i++) {
            size_t one = wire_open(out, 1);
            if (c.classes) {
                wire_put_bytes(out, 1, ((const String *)c.classes->data)[i]);
            }
            if (c.scores) {
                put_float(out, 2, c.scores, i);
            }
            wire_close(out, one);
        }
        wire_close(out, classes);
    }
    wire_close(out, result);
}

static void encode_regress(Call *call) {
    Text *out = &call->reply;
    const Tensor *values = call_regression(call);
    size_t result = wire_open(out, call->tasks.count ? 3 : 1);
    for (int64_t i = 0; i < values->shape.dims[0]; i++) {
        size_t one = wire_open(out, 1);
        put_float(out, 1, values, i);
        wire_close(out, one);
    }
    wire_close(out, result);
}

static void encode_metadata(Call *call) {
    Text *out = &call->reply;
    size_t entry = wire_open(out, 2);
    wire_put_bytes(out, 1, string_from("signature_def"));
    size_t any = wire_open(out, 2);
    wire_put_bytes(out, 1, string_from("type.googleapis.com/tensorflow.serving.SignatureDefMap"));
    wire_put_bytes(out, 2, call->servable->signature_defs);
    wire_close(out, any);
    wire_close(out, entry);
}

static void encode(Call *call) {
    static void (*const encoders[])(Call *) = {encode_predict, encode_classify, encode_regress,
                                               encode_metadata};
    enum { SERVING = 1, NOT_SERVING };
    if (call->method == METHOD_HEALTH) {
        wire_put_number(&call->reply, 1, WIRE_VARINT,
                        server_is_ready(call->server) ? SERVING : NOT_SERVING);
    } else if (call->tasks.count) {
        size_t result = wire_open(&call->reply, 1);
        put_model_spec(call, 1);
        encoders[call->method](call);
        wire_close(&call->reply, result);
    } else {
        encoders[call->method](call);
        put_model_spec(call, call->method == METHOD_METADATA ? 1 : 2);
    }
}

static void encode_status(Call *call, const Model *model) {
    Text *out = &call->reply;
    for (const Version *v = model->versions; v; v = v->next) {
        if (call->version_number < 0 || call->version_number == v->number) {
            size_t entry = wire_open(out, 1);
            wire_put_number(out, 1, WIRE_VARINT, (uint64_t)v->number);
            wire_put_number(out, 2, WIRE_VARINT, v->state);
            size_t status = wire_open(out, 3);
            if (v->fault) {
                wire_put_number(out, 1, WIRE_VARINT, code_of(v->fault));
                wire_put_bytes(out, 2, string_from(rn_status_message(v->fault)));
            }
            wire_close(out, status);
            wire_close(out, entry);
        }
    }
}

const Codec proto_codec = {decode, encode, encode_status};
