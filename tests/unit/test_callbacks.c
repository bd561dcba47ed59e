// Custom ops through the C interface.
#include "support/check.h"

#include <string.h>

static const char model_text[] =
    "func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {\n"
    "  %0 = \"tf.Shift\"(%x) {by = 10} : (tensor<2xi32>) -> tensor<2xi32> loc(\"shift\")\n"
    "  return %0 : tensor<2xi32>\n"
    "}\n";

static const char *shift(void *calls, rn_call *call) {
    const int32_t *x = call->inputs[0].data;
    if (x[0] < 0) {
        return "the input is negative";
    }
    assert_string_equal(call->attributes[0].name, "by");
    int32_t by = (int32_t)(*(const int64_t *)call->attributes[0].value.data);
    int32_t y[] = {x[0] + by, x[1] + ++*(int *)calls};
    assert_true(rn_call_set_output(call, 0, &(rn_tensor){RN_INT32, 1, call->inputs[0].dims, y}));
    return NULL;
}

static void a_callback_runs_at_every_call(void **state) {
    (void)state;
    int calls = 0;
    rn_options options = {.custom_ops = &(rn_custom_op){"Shift", shift, &calls},
                          .custom_op_count = 1};
    rn_model *model = NULL;
    rn_session *session = NULL;
    assert_ok(rn_model_load_memory(model_text, strlen(model_text), &options, &model));
    assert_ok(rn_session_create(model, &session));
    const rn_signature *signature = rn_model_signature(model, 0);
    int32_t x[] = {-1, 2};
    rn_tensor input = {RN_INT32, 1, (int64_t[]){2}, x};
    rn_tensor output;

    rn_status *status = rn_session_run(session, signature, &input, &output);
    assert_non_null(strstr(rn_status_message(status), "\"shift\""));
    assert_non_null(strstr(rn_status_message(status), "the input is negative"));
    rn_status_free(status);

    x[0] = 1;
    for (int call = 1; call <= 2; call++) {
        assert_ok(rn_session_run(session, signature, &input, &output));
        assert_memory_equal(output.data, ((int32_t[]){11, 2 + call}), sizeof x);
    }
    rn_session_free(session);
    rn_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_callback_runs_at_every_call)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
