// Ops that Python functions compute. runnel._custom_ops prepares the functions.
#include "extension.h"

static PyObject *input_at(const void *inputs, size_t index) {
    return array_from_tensor((const rn_tensor *)inputs + index);
}

static PyObject *attribute_at(const void *attributes, size_t index) {
    const rn_attribute *attribute = (const rn_attribute *)attributes + index;
    return Py_BuildValue("NN", text_from_model(attribute->name),
                         array_from_tensor(&attribute->value));
}

static bool set_output(rn_call *call, size_t index, PyObject *array) {
    rn_tensor tensor;
    PyObject *holder = NULL;
    for (rn_dtype dtype = RN_BOOL; !holder && !PyErr_Occurred() && dtype <= RN_STRING; dtype++) {
        holder = tensor_from_array(array, dtype, &tensor);
    }
    bool is_set = holder && rn_call_set_output(call, index, &tensor);
    Py_XDECREF(holder);
    return is_set;
}

// An exception stays set on this thread, and is what the call of the model raises.
static const char *run_function(void *function, rn_call *call) {
    PyGILState_STATE lock = PyGILState_Ensure();
    PyObject *outputs =
        PyObject_CallFunction(function, "NN", tuple_from(call->input_count, input_at, call->inputs),
                              tuple_from(call->attribute_count, attribute_at, call->attributes));
    const char *fault = outputs && PyTuple_Check(outputs) ? NULL : "the callback failed";
    for (size_t i = 0; !fault && i < call->output_count && i < (size_t)PyTuple_GET_SIZE(outputs);
         i++) {
        fault = set_output(call, i, PyTuple_GET_ITEM(outputs, i))
                    ? NULL
                    : "the callback must give arrays of numbers, bool or bytes";
    }
    Py_XDECREF(outputs);
    PyGILState_Release(lock);
    return fault;
}

static void read_output(Arena *arena, PyObject *pair, rn_tensor_info *info) {
    const char *dtype = NULL;
    PyObject *sizes = NULL;
    if (!PyArg_ParseTuple(pair, "sO!", &dtype, &PyTuple_Type, &sizes)) {
        return;
    }
    int64_t *dims = NEW_ARRAY(arena, int64_t, PyTuple_GET_SIZE(sizes));
    *info = (rn_tensor_info){NULL, dtype_named(dtype), (int)PyTuple_GET_SIZE(sizes), dims};
    for (int axis = 0; axis < info->rank && !PyErr_Occurred(); axis++) {
        dims[axis] = PyLong_AsLongLong(PyTuple_GET_ITEM(sizes, axis));
    }
}

void custom_ops_read(Arena *arena, PyObject *tuple, rn_options *options) {
    options->custom_op_count = (size_t)PyTuple_GET_SIZE(tuple);
    rn_custom_op *ops = NEW_ARRAY(arena, rn_custom_op, options->custom_op_count);
    options->custom_ops = ops;
    for (size_t i = 0; i < options->custom_op_count && !PyErr_Occurred(); i++) {
        PyObject *function = NULL;
        PyObject *declared = NULL;
        const char *name = NULL;
        if (PyArg_ParseTuple(PyTuple_GET_ITEM(tuple, i), "sOO!", &name, &function, &PyTuple_Type,
                             &declared)) {
            size_t count = (size_t)PyTuple_GET_SIZE(declared);
            rn_tensor_info *outputs = NEW_ARRAY(arena, rn_tensor_info, count);
            for (size_t j = 0; j < count && !PyErr_Occurred(); j++) {
                read_output(arena, PyTuple_GET_ITEM(declared, j), &outputs[j]);
            }
            ops[i] = (rn_custom_op){name, run_function, function, outputs, count};
        }
    }
}
