// _runnel.convert.
#include "extension.h"

// `calls` is a tuple of a list for the errors, and a function for progress or None.
static bool show_progress(void *calls, const char *activity, size_t done, size_t total) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *function = PyTuple_GET_ITEM(calls, 1);
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0 && function != Py_None) {
        Py_XDECREF(
            PyObject_CallFunction(function, "snn", activity, (Py_ssize_t)done, (Py_ssize_t)total));
    }
    bool goes_on = !PyErr_Occurred();
    PyGILState_Release(lock);
    return goes_on;
}

static void keep_error(void *calls, const rn_output_error *error) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *entry =
        Py_BuildValue("NNddd", text_from_model(error->signature), text_from_model(error->output),
                      error->max_error, error->rms_error, error->largest);
    if (entry) {
        PyList_Append(PyTuple_GET_ITEM(calls, 0), entry);
        Py_DECREF(entry);
    }
    PyGILState_Release(lock);
}

// From a tuple of (name, the name of the type, a dense array). `kept` gains what must stay alive.
static bool read_calibration(PyObject *entries, const char **names, rn_tensor *tensors,
                             PyObject *kept) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(entries); i++) {
        const char *type_name = NULL;
        PyObject *array = NULL;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(entries, i), "ssO", &names[i], &type_name, &array)) {
            return false;
        }
        rn_dtype dtype = dtype_named(type_name);
        PyObject *owner =
            dtype && dtype != RN_STRING ? tensor_from_array(array, dtype, &tensors[i]) : NULL;
        if (!owner && !PyErr_Occurred()) {
            PyErr_Format(error_type, "the calibration data for \"%s\" must be numbers", names[i]);
        }
        bool is_kept = owner && PyList_Append(kept, owner) == 0;
        Py_XDECREF(owner);
        if (!is_kept) {
            return false;
        }
    }
    return true;
}

PyObject *convert_model(PyObject *module, PyObject *arguments) {
    (void)module;
    rn_conversion conversion = {.progress = show_progress, .report = keep_error};
    PyObject *load_arguments, *calibration, *calls;
    if (!PyArg_ParseTuple(arguments, "O!yzO!O!", &PyTuple_Type, &load_arguments, &conversion.output,
                          &conversion.quantize, &PyTuple_Type, &calibration, &PyTuple_Type,
                          &calls)) {
        return NULL;
    }
    size_t count = (size_t)PyTuple_GET_SIZE(calibration);
    const char **names = PyMem_Calloc(count, sizeof *names);
    rn_tensor *tensors = PyMem_Calloc(count, sizeof *tensors);
    PyObject *kept = names && tensors ? PyList_New(0) : PyErr_NoMemory();
    Loading loading = {0};
    if (kept && read_calibration(calibration, names, tensors, kept) &&
        loading_read(load_arguments, &loading)) {
        conversion.calibration_names = (rn_names){names, count};
        conversion.calibration = tensors;
        conversion.context = calls;
        loading_leave_python(&loading);
        rn_status *status =
            rn_convert(PyBytes_AS_STRING(loading.source), &loading.options, &conversion);
        loading_reenter_python(&loading);
        if (status) {
            raise_fault(status);
        }
    }
    arena_free(loading.arena);
    Py_XDECREF(kept);
    PyMem_Free(names);
    PyMem_Free(tensors);
    return PyErr_Occurred() ? NULL
                            : Py_BuildValue("nn", (Py_ssize_t)conversion.bytes,
                                            (Py_ssize_t)conversion.float_bytes);
}
