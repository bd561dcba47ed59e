// _runnel.Runner: calling one signature on one state. Arrays that already fit are read in place;
// anything else goes through the Python subclass's _convert() first.
#include "extension.h"

#include "api/model.h"
#include "base/cpu.h"

typedef struct RunnerObject {
    PyObject base;
    StateObject *state;
    const rn_signature *signature; // NULL where the model has no default
    PyObject *input_names, *output_names;
    // A call this short, on no more data than this, is not worth letting go of the interpreter.
    size_t quick_elements;
} RunnerObject;

enum { QUICK_NANOSECONDS = 20000, FEW_TENSORS = 8 };

// One call's tensors, and the objects that they point into.
typedef struct Call {
    rn_tensor *inputs, *outputs;
    PyObject **holders;
    PyThreadState *thread; // while the interpreter is let go
    double timeout;
} Call;

static PyObject *input_name_at(const void *signature, size_t index) {
    PyObject *name = text_from_model(rn_signature_input(signature, index)->name);
    if (name) {
        PyUnicode_InternInPlace(&name);
    }
    return name;
}

static PyObject *output_name_at(const void *signature, size_t index) {
    return text_from_model(rn_signature_output(signature, index)->name);
}

static int runner_init(RunnerObject *self, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *state = NULL;
    const char *key = NULL;
    if (!PyArg_ParseTuple(arguments, "O!z", &state_type, &state, &key)) {
        return -1;
    }
    if (self->state) {
        PyErr_SetString(PyExc_TypeError, "a model is initialised once");
        return -1;
    }
    self->state = (StateObject *)Py_NewRef(state);
    const rn_signature *signature = NULL;
    rn_status *status = rn_model_find_signature(self->state->weights->model, key, &signature);
    if (status) {
        rn_status_free(status); // _convert() raises it, should anybody call
        return 0;
    }
    self->input_names = tuple_from(signature->input_count, input_name_at, signature);
    self->output_names = tuple_from(signature->output_count, output_name_at, signature);
    self->signature = self->input_names && self->output_names ? signature : NULL;
    return self->signature ? 0 : -1;
}

static void runner_dealloc(RunnerObject *self) {
    Py_XDECREF(self->state);
    Py_XDECREF(self->input_names);
    Py_XDECREF(self->output_names);
    Py_TYPE(self)->tp_free(self);
}

static void drop_holders(const RunnerObject *self, Call *call) {
    for (size_t i = 0; i < self->signature->input_count; i++) {
        Py_CLEAR(call->holders[i]);
    }
}

static bool read_inputs(const RunnerObject *self, PyObject *inputs, Call *call) {
    const rn_signature *signature = self->signature;
    if (signature->input_count == 1 && PyArray_CheckExact(inputs)) {
        call->holders[0] = tensor_from_array(inputs, signature->inputs[0].dtype, call->inputs);
        return call->holders[0] != NULL;
    }
    bool fits = PyDict_Check(inputs) && (size_t)PyDict_GET_SIZE(inputs) == signature->input_count;
    for (size_t i = 0; fits && i < signature->input_count; i++) {
        PyObject *value = PyDict_GetItemWithError(inputs, PyTuple_GET_ITEM(self->input_names, i));
        call->holders[i] =
            value ? tensor_from_array(value, signature->inputs[i].dtype, &call->inputs[i]) : NULL;
        fits = call->holders[i] != NULL;
    }
    if (!fits) {
        drop_holders(self, call);
    }
    return fits;
}

static bool was_interrupted(void *context) {
    Call *call = context;
    if (call->thread) {
        PyEval_RestoreThread(call->thread);
    }
    bool interrupted = PyErr_CheckSignals() < 0;
    call->thread = PyEval_SaveThread(); // the call has proved long, whatever was expected
    return interrupted;
}

static size_t count_elements(const rn_tensor *tensors, size_t count) {
    size_t total = 1;
    for (size_t i = 0; i < count; i++) {
        size_t elements = 1;
        for (int axis = 0; axis < tensors[i].rank; axis++) {
            elements *= (size_t)tensors[i].dims[axis];
        }
        total += elements;
    }
    return total;
}

static rn_status *run_session(RunnerObject *self, rn_session *session, Call *call) {
    const rn_signature *signature = self->signature;
    size_t elements = count_elements(call->inputs, signature->input_count);
    // A call that may wait for the state must not hold the interpreter, which its holder may need.
    bool is_quick = elements <= self->quick_elements && !signature->model->has_writers;
    int64_t start = is_quick ? 0 : clock_now_ns();
    rn_session_set_poll(session, was_interrupted, call);
    rn_session_set_timeout(session, call->timeout);
    call->thread = is_quick ? NULL : PyEval_SaveThread();
    rn_status *status = rn_session_run(session, signature, call->inputs, call->outputs);
    if (call->thread) {
        bool was_quick = !is_quick && !status && clock_now_ns() - start < QUICK_NANOSECONDS;
        PyEval_RestoreThread(call->thread);
        self->quick_elements = was_quick ? elements : is_quick ? 0 : self->quick_elements;
    }
    return status;
}

static PyObject *collect_outputs(const RunnerObject *self, rn_session *session,
                                 const rn_tensor *outputs) {
    PyObject *results = PyDict_New();
    for (size_t i = 0; results && i < self->signature->output_count; i++) {
        PyObject *array = array_from_output(session, self->signature, outputs, i);
        if (!array || PyDict_SetItem(results, PyTuple_GET_ITEM(self->output_names, i), array) < 0) {
            Py_CLEAR(results);
        }
        Py_XDECREF(array);
    }
    return results;
}

static PyObject *convert_inputs(RunnerObject *self, PyObject *inputs) {
    return PyObject_CallMethod((PyObject *)self, "_convert", "(O)", inputs);
}

static PyObject *run_call(RunnerObject *self, PyObject *inputs, Call *call) {
    if (!read_inputs(self, inputs, call)) {
        PyObject *converted = PyErr_Occurred() ? NULL : convert_inputs(self, inputs);
        bool fits = converted && read_inputs(self, converted, call);
        Py_XDECREF(converted);
        if (!fits) {
            return PyErr_Occurred()
                       ? NULL
                       : PyErr_Format(error_type, "the inputs cannot be read as tensors");
        }
    }
    PyObject *results = NULL;
    Caller *caller = state_take_caller(self->state);
    if (caller) {
        rn_status *status = run_session(self, caller->session, call);
        results =
            status ? raise_fault(status) : collect_outputs(self, caller->session, call->outputs);
        caller->is_busy = false;
    }
    drop_holders(self, call);
    return results;
}

static PyObject *run(RunnerObject *self, PyObject *inputs, double timeout) {
    if (!self->signature) {
        Py_XDECREF(convert_inputs(self, inputs));
        return PyErr_Occurred() ? NULL
                                : PyErr_Format(error_type, "the model has no default signature");
    }
    size_t input_count = self->signature->input_count;
    size_t count = input_count + self->signature->output_count;
    rn_tensor few_tensors[FEW_TENSORS];
    PyObject *few_holders[FEW_TENSORS] = {0};
    if (count <= FEW_TENSORS) {
        return run_call(
            self, inputs,
            &(Call){few_tensors, few_tensors + input_count, few_holders, NULL, timeout});
    }
    rn_tensor *tensors = PyMem_Calloc(count, sizeof *tensors + sizeof(PyObject *));
    if (!tensors) {
        return PyErr_NoMemory();
    }
    PyObject *results = run_call(
        self, inputs,
        &(Call){tensors, tensors + input_count, (PyObject **)(tensors + count), NULL, timeout});
    PyMem_Free(tensors);
    return results;
}

static PyObject *runner_run(RunnerObject *self, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *keywords) {
    Py_ssize_t keyword_count = keywords ? PyTuple_GET_SIZE(keywords) : 0;
    if (count != 1 || keyword_count > 1 ||
        (keyword_count &&
         PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(keywords, 0), "timeout") != 0)) {
        return PyErr_Format(PyExc_TypeError,
                            "run() takes the inputs, and optionally timeout=seconds");
    }
    double timeout = keyword_count && arguments[1] != Py_None ? PyFloat_AsDouble(arguments[1]) : 0;
    if (timeout >= 0) {
        return run(self, arguments[0], timeout);
    }
    return PyErr_Occurred() ? NULL : PyErr_Format(error_type, "timeout cannot be %R", arguments[1]);
}

static PyObject *runner_call(RunnerObject *self, PyObject *arguments, PyObject *keywords) {
    Py_ssize_t count = PyTuple_GET_SIZE(arguments);
    if (count > 1 || (count == 1 && keywords && PyDict_GET_SIZE(keywords))) {
        return PyErr_Format(PyExc_TypeError,
                            "give one input or one dict, or else name every input");
    }
    return run(self, count ? PyTuple_GET_ITEM(arguments, 0) : keywords ? keywords : Py_None, 0);
}

static PyMethodDef runner_methods[] = {
    {"run", (PyCFunction)(void (*)(void))runner_run, METH_FASTCALL | METH_KEYWORDS,
     "run($self, inputs, /, *, timeout=None)\n--\n\n"
     "Run on a dict of arrays by input name, or on the only input; return a dict of arrays."},
    {0},
};

PyTypeObject runner_type = {
    PyVarObject_HEAD_INIT(NULL, 0) //
        .tp_name = "runnel._runnel.Runner",
    .tp_basicsize = sizeof(RunnerObject),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = (initproc)runner_init,
    .tp_dealloc = (destructor)runner_dealloc,
    .tp_call = (ternaryfunc)runner_call,
    .tp_methods = runner_methods,
};
