// The module runnel._runnel, and the helpers of all its files.
#define EXTENSION_MAIN
#include "extension.h"

PyObject *error_type;

PyObject *raise_fault(rn_status *status) {
    // An interrupted call already has its KeyboardInterrupt.
    PyObject *message = PyErr_Occurred() ? NULL : text_from_model(rn_status_message(status));
    if (message) {
        PyErr_SetObject(error_type, message);
        Py_DECREF(message);
    }
    rn_status_free(status);
    return NULL;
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

static PyMethodDef functions[] = {
    {"export_c", export_model_to_c, METH_VARARGS, "Compile a model to C; see runnel.compile."},
    {"convert", convert_model, METH_VARARGS, "Convert a model; see runnel.convert."},
    {"tflite_outline", outline_of_tflite, METH_VARARGS,
     "A .tflite file's subgraphs and signatures, and whether it has state."},
    {0},
};

static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "runnel._runnel", NULL, -1,
                                        functions};

PyMODINIT_FUNC PyInit__runnel(void) {
    import_array();
    PyObject *module = PyModule_Create(&definition);
    error_type =
        PyErr_NewExceptionWithDoc("runnel.Error", "A fault in a model or its inputs.", NULL, NULL);
    if (!module || PyModule_AddObjectRef(module, "Error", error_type) < 0 ||
        PyModule_AddType(module, &weights_type) < 0 || PyModule_AddType(module, &state_type) < 0 ||
        PyModule_AddType(module, &runner_type) < 0 ||
        PyModule_AddStringConstant(module, "version", rn_version()) < 0) {
        Py_XDECREF(module);
        return NULL;
    }
    return module;
}
