// _runnel.Weights: a loaded model, and the description of its signatures.
#include "extension.h"

// The arguments are tuples of str, made by runnel.load(); a fault leaves a Python error.
static rn_names read_names(Arena *arena, PyObject *tuple) {
    size_t count = (size_t)PyTuple_GET_SIZE(tuple);
    const char **names = NEW_ARRAY(arena, const char *, count);
    for (size_t i = 0; i < count && !PyErr_Occurred(); i++) {
        names[i] = PyUnicode_AsUTF8(PyTuple_GET_ITEM(tuple, i));
    }
    return (rn_names){names, count};
}

static Status read_options(void *context) {
    Loading *loading = context;
    rn_options *options = &loading->options;
    Arena *arena = loading->arena = arena_create(NULL);
    options->tags = read_names(arena, loading->tags);
    options->inputs = read_names(arena, loading->inputs);
    options->outputs = read_names(arena, loading->outputs);
    options->composites = read_names(arena, loading->composites);
    custom_ops_read(arena, loading->custom_ops, options);
    options->shape_count = (size_t)PyTuple_GET_SIZE(loading->shapes);
    rn_shape *shapes = NEW_ARRAY(arena, rn_shape, options->shape_count);
    options->shapes = shapes;
    for (size_t i = 0; i < options->shape_count && !PyErr_Occurred(); i++) {
        PyObject *sizes = NULL;
        if (PyArg_ParseTuple(PyTuple_GET_ITEM(loading->shapes, i), "zO!", &shapes[i].name,
                             &PyTuple_Type, &sizes)) {
            shapes[i].rank = (int)PyTuple_GET_SIZE(sizes);
            int64_t *dims = NEW_ARRAY(arena, int64_t, shapes[i].rank);
            for (int axis = 0; axis < shapes[i].rank && !PyErr_Occurred(); axis++) {
                dims[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(sizes, axis));
            }
            shapes[i].dims = dims;
        }
    }
    return OK;
}

bool loading_read(PyObject *arguments, Loading *loading) {
    rn_options *options = &loading->options;
    int plain = 0;
    Py_ssize_t max_memory = 0;
    if (!PyArg_ParseTuple(arguments, "SpzO!O!O!O!izzO!pO!nd", &loading->source, &loading->is_path,
                          &options->signature, &PyTuple_Type, &loading->tags, &PyTuple_Type,
                          &loading->inputs, &PyTuple_Type, &loading->outputs, &PyTuple_Type,
                          &loading->shapes, &options->threads, &options->isa, &options->precision,
                          &PyTuple_Type, &loading->composites, &plain, &PyTuple_Type,
                          &loading->custom_ops, &max_memory, &options->load_timeout)) {
        return false;
    }
    if (max_memory < 0) {
        PyErr_Format(error_type, "max_memory cannot be %zd", max_memory);
        return false;
    }
    options->plain = plain;
    options->max_memory = (size_t)max_memory;
    Status status = status_protect(read_options, loading);
    if (status) {
        raise_fault(status);
    }
    return !PyErr_Occurred();
}

static bool was_interrupted(void *thread) {
    PyEval_RestoreThread(thread);
    bool interrupted = PyErr_CheckSignals() < 0;
    PyEval_SaveThread();
    return interrupted;
}

static PyObject *weights_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    Loading loading = {0};
    rn_model *model = NULL;
    Status status = OK;
    if (loading_read(arguments, &loading)) {
        const char *bytes = PyBytes_AS_STRING(loading.source);
        size_t size = (size_t)PyBytes_GET_SIZE(loading.source);
        PyThreadState *thread = PyEval_SaveThread();
        loading.options.should_stop = was_interrupted;
        loading.options.stop_context = thread;
        status = loading.is_path ? rn_model_load(bytes, &loading.options, &model)
                                 : rn_model_load_memory(bytes, size, &loading.options, &model);
        PyEval_RestoreThread(thread);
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

PyObject *text_from_model(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *tuple_from(size_t count, PyObject *(*item)(const void *context, size_t index),
                     const void *context) {
    PyObject *tuple = PyTuple_New((Py_ssize_t)count);
    for (size_t i = 0; tuple && i < count; i++) {
        PyObject *element = item(context, i);
        if (!element) {
            Py_DECREF(tuple);
            return NULL;
        }
        PyTuple_SET_ITEM(tuple, i, element);
    }
    return tuple;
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
