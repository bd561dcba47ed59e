// The body of a predict request: instances or inputs, and the name of a signature.
#include "serve/json_request.h"

#include "cli/data/json_reader.h"

// One instance, with `row` counted from 0; or with -1 the whole of "inputs".
static void read_inputs(Call *call, JsonReader *r, Growing *inputs, int64_t row) {
    size_t count = rn_signature_input_count(call->signature);
    bool is_row = row >= 0;
    int64_t before = is_row ? row : 0;
    if (json_peek(r) != '{' || json_is_at_base64(*r)) {
        json_check(r, count == 1,
                   "the signature has %zu inputs, so they must be named in an object", count);
        json_read_tensor(r, inputs, is_row);
        inputs->rows++;
        return;
    }
    json_expect(r, '{');
    for (int64_t i = 0; json_has_item(r, '}', i); i++) {
        String key = json_read_key(r);
        int index = call_find_input(call, key);
        json_check(r, index >= 0 || !is_row, "the signature has no input \"%.*s\"",
                   STRING_ARGS(key));
        if (index < 0) {
            json_skip_value(r, 0);
            continue;
        }
        json_check(r, inputs[index].rows == before, "input \"%s\" is given twice",
                   inputs[index].name);
        json_read_tensor(r, &inputs[index], is_row);
        inputs[index].rows++;
    }
    for (size_t i = 0; i < count; i++) {
        json_check(r, inputs[i].rows == before + 1, "input \"%s\" is missing", inputs[i].name);
    }
}

static void read_tensors(Call *call, JsonReader *r) {
    size_t count = rn_signature_input_count(call->signature);
    Growing *inputs = NEW_ARRAY(call->arena, Growing, count);
    for (size_t i = 0; i < count; i++) {
        const rn_tensor_info *info = rn_signature_input(call->signature, i);
        inputs[i] = json_start_tensor(r, info->name, (DType)info->dtype, call->body.size / count);
    }
    int64_t rows = 0;
    if (call->in_rows) {
        json_check(r, json_accept(r, '['), "\"instances\" must be a list");
        for (; json_has_item(r, ']', rows); rows++) {
            read_inputs(call, r, inputs, rows);
        }
        json_check(r, rows > 0, "\"instances\" is empty");
    } else if (count > 0) {
        read_inputs(call, r, inputs, -1);
    } else {
        json_skip_value(r, 0);
    }
    for (size_t i = 0; i < count; i++) {
        if (call->in_rows) {
            inputs[i].shape.dims[0] = rows;
        }
        call->inputs[i] = json_finish_tensor(r, &inputs[i]);
    }
}

// The signature's name may follow the tensors, which cannot be read without it.
static void find_signature_name(Call *call, JsonReader r) {
    size_t size = (size_t)(r.end - r.at);
    const char *bar = memchr(r.at, '_', size);
    if (!(bar && memmem(bar, (size_t)(r.end - bar), "_name\"", 6)) && !memchr(r.at, '\\', size)) {
        return;
    }
    for (int64_t i = 0; json_has_item(&r, '}', i); i++) {
        if (string_is(json_read_key(&r), "signature_name")) {
            json_check(&r, json_peek(&r) == '"', "\"signature_name\" must be a string");
            call->signature_name = json_read_string(&r);
            return;
        }
        json_skip_value(&r, 0);
    }
}

void json_read_predict(Call *call) {
    JsonReader r = json_start(call->arena, (String){text_string(&call->body), call->body.size});
    json_expect(&r, '{');
    find_signature_name(call, r);
    call_choose_signature(call);
    bool has_tensors = false;
    for (int64_t i = 0; json_has_item(&r, '}', i); i++) {
        String key = json_read_key(&r);
        if (!string_is(key, "instances") && !string_is(key, "inputs")) {
            json_skip_value(&r, 0);
            continue;
        }
        call_check(!has_tensors, "the request must have only one of \"instances\" and \"inputs\"");
        has_tensors = true;
        call->in_rows = string_is(key, "instances");
        read_tensors(call, &r);
    }
    json_expect_end(&r);
    call_check(has_tensors, "Missing 'inputs' or 'instances' key");
}
