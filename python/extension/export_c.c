// _runnel.export_c.
#include "extension.h"

static void keep_left_out(void *left_out, const char *signature, const char *reason) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *entry = Py_BuildValue("NN", text_from_model(signature), text_from_model(reason));
    if (entry) {
        PyList_Append(left_out, entry);
        Py_DECREF(entry);
    }
    PyGILState_Release(lock);
}

// From a tuple of (input, axis, low, high).
static bool read_bounds(PyObject *entries, rn_bound *bounds) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(entries); i++) {
        long long low, high;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(entries, i), "siLL", &bounds[i].input,
                              &bounds[i].axis, &low, &high)) {
            return false;
        }
        bounds[i].low = low;
        bounds[i].high = high;
    }
    return true;
}

PyObject *export_model_to_c(PyObject *module, PyObject *arguments) {
    (void)module;
    rn_c_export request = {.left_out = keep_left_out};
    PyObject *load_arguments, *entries, *left_out;
    long long max_size;
    if (!PyArg_ParseTuple(arguments, "O!yszO!O!L", &PyTuple_Type, &load_arguments, &request.folder,
                          &request.name, &request.target, &PyTuple_Type, &entries, &PyList_Type,
                          &left_out, &max_size)) {
        return NULL;
    }
    request.context = left_out;
    request.max_size = max_size;
    request.bound_count = (size_t)PyTuple_GET_SIZE(entries);
    rn_bound *bounds = PyMem_Calloc(request.bound_count, sizeof *bounds);
    request.bounds = bounds;
    Loading loading = {0};
    if (!bounds) {
        return PyErr_NoMemory();
    }
    if (read_bounds(entries, bounds) && loading_read(load_arguments, &loading)) {
        loading_leave_python(&loading);
        rn_status *status =
            rn_export_c(PyBytes_AS_STRING(loading.source), &loading.options, &request);
        loading_reenter_python(&loading);
        if (status) {
            raise_fault(status);
        }
    }
    arena_free(loading.arena);
    PyMem_Free(bounds);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}
