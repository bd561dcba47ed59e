// The options of a load, for runnel.load(), convert() and compile().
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

void loading_leave_python(Loading *loading) {
    loading->options.should_stop = was_interrupted;
    loading->options.stop_context = PyEval_SaveThread();
}

void loading_reenter_python(const Loading *loading) {
    PyEval_RestoreThread(loading->options.stop_context);
}
