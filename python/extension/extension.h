// What the files of the Python extension share.
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL runnel_array_api
#ifndef EXTENSION_MAIN
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "base/text.h"

// An rn_model.
typedef struct WeightsObject {
    PyObject base;
    rn_model *model;
    PyObject *custom_ops; // keeps their functions alive
} WeightsObject;

// One state, and a session on it for each thread that is calling.
typedef struct StateObject {
    PyObject base;
    WeightsObject *weights;
    struct Caller *callers;
} StateObject;

typedef struct Caller {
    struct Caller *next;
    rn_session *session;
    bool is_busy;
    unsigned forks; // how many lay behind the process when this was last taken
} Caller;

// What runnel._model.load_arguments() makes, and the options that it stands for.
typedef struct Loading {
    PyObject *source, *tags, *inputs, *outputs, *shapes, *composites, *custom_ops;
    int is_path;
    rn_options options;
    Arena *arena; // the caller frees it, after a failure too
} Loading;

// False with an error set.
bool loading_read(PyObject *arguments, Loading *loading);
// Between these two the interpreter is let go, and Ctrl-C stops a load that has the options.
void loading_leave_python(Loading *loading);
void loading_reenter_python(const Loading *loading);
// A fault leaves a Python error.
void custom_ops_read(Arena *arena, PyObject *tuple, rn_options *options);
PyObject *export_model_to_c(PyObject *module, PyObject *arguments);
PyObject *convert_model(PyObject *module, PyObject *arguments);

extern PyTypeObject weights_type, state_type, runner_type;
extern PyObject *error_type;

// Frees the fault, sets it as the Python error, and returns NULL.
PyObject *raise_fault(rn_status *status);

// An idle session on the state, now busy; NULL with an error set.
Caller *state_take_caller(StateObject *state);

// RN_NO_DTYPE for an unknown name.
rn_dtype dtype_named(const char *name);
// Points a tensor at an array of exactly this type, if the value is one that can be read in place.
// Returns a new reference to what must outlive the tensor; else NULL, perhaps with an error set.
PyObject *tensor_from_array(PyObject *value, rn_dtype dtype, rn_tensor *tensor);
// A copy that Python owns.
PyObject *array_from_tensor(const rn_tensor *tensor);
// The same for an output of the session's last call, but a large one is taken without a copy.
PyObject *array_from_output(rn_session *session, const rn_signature *signature,
                            const rn_tensor *outputs, size_t index);

PyObject *outline_of_tflite(PyObject *module, PyObject *arguments);

// A name or message, which may hold any bytes, as a str.
PyObject *text_from_model(const char *text);
PyObject *tuple_from(size_t count, PyObject *(*item)(const void *context, size_t index),
                     const void *context);

// Methods of Weights, for inputs that take tf.Examples.
PyObject *weights_features(WeightsObject *self, PyObject *arguments);
PyObject *weights_example(WeightsObject *self, PyObject *arguments);
