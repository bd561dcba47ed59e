// _runnel.Weights: a loaded model, and the description of its signatures.
#include "extension.h"

static PyObject *weights_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    Loading loading = {0};
    rn_model *model = NULL;
    Status status = OK;
    if (loading_read(arguments, &loading)) {
        const char *bytes = PyBytes_AS_STRING(loading.source);
        size_t size = (size_t)PyBytes_GET_SIZE(loading.source);
        loading_leave_python(&loading);
        status = loading.is_path ? rn_model_load(bytes, &loading.options, &model)
                                 : rn_model_load_memory(bytes, size, &loading.options, &model);
        loading_reenter_python(&loading);
    }
    arena_free(loading.arena);
    WeightsObject *self = model ? (WeightsObject *)type->tp_alloc(type, 0) : NULL;
    if (!self) {
        rn_model_free(model);
        return status ? raise_fault(status) : NULL;
    }
    self->model = model;
    self->custom_ops = Py_NewRef(loading.custom_ops);
    return (PyObject *)self;
}

static void weights_dealloc(WeightsObject *self) {
    rn_model_free(self->model);
    Py_DECREF(self->custom_ops);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *integer_at(const void *integers, size_t index) {
    return PyLong_FromLongLong(((const int64_t *)integers)[index]);
}

static PyObject *real_at(const void *reals, size_t index) {
    return PyFloat_FromDouble(((const double *)reals)[index]);
}

static PyObject *text_at(const void *texts, size_t index) {
    return text_from_model(((const char *const *)texts)[index]);
}

static PyObject *describe_tensor(const rn_tensor_info *info) {
    PyObject *shape =
        info->rank < 0 ? Py_NewRef(Py_None) : tuple_from(info->rank, integer_at, info->dims);
    return Py_BuildValue("NsNNNi", text_from_model(info->name), rn_dtype_name(info->dtype), shape,
                         tuple_from(info->scale_count, real_at, info->scales),
                         tuple_from(info->scale_count, integer_at, info->zero_points),
                         info->scale_axis);
}

static PyObject *input_at(const void *signature, size_t index) {
    return describe_tensor(rn_signature_input(signature, index));
}

static PyObject *output_at(const void *signature, size_t index) {
    return describe_tensor(rn_signature_output(signature, index));
}

static PyObject *key_at(const void *model, size_t index) {
    return text_from_model(rn_signature_key(rn_model_signature(model, index)));
}

static PyObject *weights_describe(WeightsObject *self, PyObject *arguments) {
    const char *key = NULL;
    const rn_signature *signature = NULL;
    if (!PyArg_ParseTuple(arguments, "z", &key)) {
        return NULL;
    }
    rn_status *status = rn_model_find_signature(self->model, key, &signature);
    if (status) {
        return raise_fault(status);
    }
    return Py_BuildValue("NNN", text_from_model(rn_signature_key(signature)),
                         tuple_from(rn_signature_input_count(signature), input_at, signature),
                         tuple_from(rn_signature_output_count(signature), output_at, signature));
}

static PyObject *weights_keys(WeightsObject *self, PyObject *unused) {
    (void)unused;
    return tuple_from(rn_model_signature_count(self->model), key_at, self->model);
}

static PyObject *weights_labels(WeightsObject *self, PyObject *unused) {
    (void)unused;
    rn_names labels = rn_model_labels(self->model);
    return tuple_from(labels.count, text_at, labels.names);
}

static PyMethodDef weights_methods[] = {
    {"describe", (PyCFunction)weights_describe, METH_VARARGS,
     "A signature's key, inputs and outputs."},
    {"features", (PyCFunction)weights_features, METH_VARARGS, "The features that an input holds."},
    {"example", (PyCFunction)weights_example, METH_VARARGS, "A tf.Example of names and arrays."},
    {"keys", (PyCFunction)weights_keys, METH_NOARGS, "The keys of the signatures."},
    {"labels", (PyCFunction)weights_labels, METH_NOARGS, "The class labels."},
    {0},
};

PyTypeObject weights_type = {
    PyVarObject_HEAD_INIT(NULL, 0) //
        .tp_name = "runnel._runnel.Weights",
    .tp_basicsize = sizeof(WeightsObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = weights_new,
    .tp_dealloc = (destructor)weights_dealloc,
    .tp_methods = weights_methods,
};
