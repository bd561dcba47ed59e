// The features of an input that takes tf.Examples, and writing one.
#include "extension.h"

#include "api/examples.h"
#include "base/wire.h"

typedef struct Request {
    const rn_signature *signature;
    Py_ssize_t input;
    PyObject *pairs, *result;
    Arena *arena;
} Request;

static PyObject *answer(Status (*body)(void *context), Request *request) {
    Status status = status_protect(body, request);
    arena_free(request->arena);
    return status ? raise_fault(status) : request->result;
}

static PyObject *feature_at(const void *features, size_t index) {
    const Feature *feature = (const Feature *)features + index;
    return Py_BuildValue("Ns", text_from_model(feature->name.data), dtype_name(feature->dtype));
}

static Status list_features(void *context) {
    Request *request = context;
    REQUIRE((size_t)request->input < request->signature->input_count, RN_NOT_FOUND,
            "there is no such input");
    request->arena = arena_create(NULL);
    Features features = signature_features(request->arena, request->signature, request->input);
    request->result = tuple_from(features.count, feature_at, features.at);
    return OK;
}

PyObject *weights_features(WeightsObject *self, PyObject *arguments) {
    Request request = {0};
    const char *key = NULL;
    if (!PyArg_ParseTuple(arguments, "zn", &key, &request.input)) {
        return NULL;
    }
    Status status = rn_model_find_signature(self->model, key, &request.signature);
    return status ? raise_fault(status) : answer(list_features, &request);
}

static void drop_reference(void *object) {
    Py_DECREF((PyObject *)object);
}

static Status write_example(void *context) {
    Request *request = context;
    Text out = {.arena = request->arena = arena_create(NULL)};
    size_t opened = example_open(&out);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(request->pairs); i++) {
        const char *name = NULL;
        PyArrayObject *array = NULL;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(request->pairs, i), "sO!", &name, &PyArray_Type,
                              &array)) {
            return OK; // with Python's error
        }
        rn_dtype dtype = PyArray_ISFLOAT(array)     ? RN_FLOAT32
                         : PyArray_ISINTEGER(array) ? RN_INT64
                                                    : RN_STRING;
        rn_tensor values;
        PyObject *holder = tensor_from_array((PyObject *)array, dtype, &values);
        REQUIRE(holder, RN_INVALID_ARGUMENT, "feature \"%s\" cannot be read", name);
        arena_defer(request->arena, drop_reference, holder);
        example_put(&out, string_from(name),
                    &(Tensor){(DType)dtype, SHAPE(PyArray_SIZE(array)), (void *)values.data});
    }
    wire_close(&out, opened);
    request->result = PyBytes_FromStringAndSize(out.data, (Py_ssize_t)out.size);
    return OK;
}

PyObject *weights_example(WeightsObject *self, PyObject *arguments) {
    (void)self;
    Request request = {0};
    return PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &request.pairs)
               ? answer(write_example, &request)
               : NULL;
}
