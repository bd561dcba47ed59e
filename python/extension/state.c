// _runnel.State: a model's variables and tables, and the sessions that threads call them through.
#include "extension.h"

#include "api/model.h"

#include <pthread.h>

static unsigned forks;

static void count_fork(void) {
    forks++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

// A call that was under way at a fork never ends in the child, and would hold the state for ever.
static bool check_state_is_free(const StateObject *state) {
    for (const Caller *caller = state->callers; caller; caller = caller->next) {
        if (caller->is_busy && caller->forks != forks && state->weights->model->has_writers) {
            PyErr_SetString(error_type, "the process forked while a call was using the model's "
                                        "state; model.session() gives a fresh one");
            return false;
        }
    }
    return true;
}

Caller *state_take_caller(StateObject *state) {
    if (!check_state_is_free(state)) {
        return NULL;
    }
    Caller *caller = state->callers;
    while (caller && caller->is_busy) {
        caller = caller->next;
    }
    if (!caller) {
        caller = PyMem_Calloc(1, sizeof *caller);
        if (!caller) {
            return (Caller *)PyErr_NoMemory();
        }
        rn_status *status = state->callers
                                ? rn_session_share(state->callers->session, &caller->session)
                                : rn_session_create(state->weights->model, &caller->session);
        if (status) {
            PyMem_Free(caller);
            return (Caller *)raise_fault(status);
        }
        caller->next = state->callers;
        state->callers = caller;
    }
    caller->is_busy = true;
    caller->forks = forks;
    return caller;
}

static PyObject *state_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *weights = NULL;
    if (!PyArg_ParseTuple(arguments, "O!", &weights_type, &weights)) {
        return NULL;
    }
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    StateObject *self = (StateObject *)type->tp_alloc(type, 0);
    if (self) {
        self->weights = (WeightsObject *)Py_NewRef(weights);
    }
    return (PyObject *)self;
}

static void state_dealloc(StateObject *self) {
    while (self->callers) {
        Caller *caller = self->callers;
        self->callers = caller->next;
        rn_session_free(caller->session);
        PyMem_Free(caller);
    }
    Py_DECREF(self->weights);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *reset_state(StateObject *self, PyObject *unused) {
    (void)unused;
    if (!check_state_is_free(self)) {
        return NULL;
    }
    if (self->callers) {
        rn_session *session = self->callers->session;
        PyThreadState *thread = PyEval_SaveThread(); // a call in another thread may have the state
        rn_session_reset(session);
        PyEval_RestoreThread(thread);
    }
    Py_RETURN_NONE;
}

static PyObject *state_cancel(StateObject *self, PyObject *unused) {
    (void)unused;
    for (Caller *caller = self->callers; caller; caller = caller->next) {
        rn_session_cancel(caller->session);
    }
    Py_RETURN_NONE;
}

static PyMethodDef state_methods[] = {
    {"reset", (PyCFunction)reset_state, METH_NOARGS, "Forget every write."},
    {"cancel", (PyCFunction)state_cancel, METH_NOARGS, "Stop the calls in progress."},
    {0},
};

PyTypeObject state_type = {
    PyVarObject_HEAD_INIT(NULL, 0) //
        .tp_name = "runnel._runnel.State",
    .tp_basicsize = sizeof(StateObject),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = state_new,
    .tp_dealloc = (destructor)state_dealloc,
    .tp_methods = state_methods,
};
