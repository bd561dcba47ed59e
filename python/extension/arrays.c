// Between NumPy's arrays and tensors.
#include "extension.h"

#include "api/lend.h"

_Static_assert(sizeof(npy_intp) == sizeof(int64_t), "dimensions are shared, not copied");

rn_dtype dtype_named(const char *name) {
    rn_dtype dtype = RN_STRING;
    while (dtype > RN_NO_DTYPE && strcmp(rn_dtype_name(dtype), name) != 0) {
        dtype--;
    }
    return dtype;
}

// -1 for bfloat16, which NumPy lacks.
static int numpy_type(rn_dtype dtype) {
    static const int types[] = {
        [RN_NO_DTYPE] = -1,
        [RN_BOOL] = NPY_BOOL,
        [RN_INT8] = NPY_INT8,
        [RN_INT16] = NPY_INT16,
        [RN_INT32] = NPY_INT32,
        [RN_INT64] = NPY_INT64,
        [RN_UINT8] = NPY_UINT8,
        [RN_UINT16] = NPY_UINT16,
        [RN_UINT32] = NPY_UINT32,
        [RN_UINT64] = NPY_UINT64,
        [RN_FLOAT16] = NPY_FLOAT16,
        [RN_BFLOAT16] = -1,
        [RN_FLOAT32] = NPY_FLOAT32,
        [RN_FLOAT64] = NPY_FLOAT64,
        [RN_COMPLEX64] = NPY_COMPLEX64,
        [RN_COMPLEX128] = NPY_COMPLEX128,
        [RN_STRING] = NPY_OBJECT,
    };
    return types[dtype];
}

// The holder is a tuple of the array, its strings, and the bytes that hold their rn_strings: the
// array itself could change while the call has let go of the interpreter.
static PyObject *point_at_strings(PyArrayObject *array, rn_tensor *tensor) {
    npy_intp count = PyArray_SIZE(array);
    PyObject *holder = PyTuple_New(count + 2);
    PyObject *table =
        holder ? PyBytes_FromStringAndSize(NULL, count * (npy_intp)sizeof(rn_string)) : NULL;
    if (!table) {
        Py_XDECREF(holder);
        return NULL;
    }
    PyTuple_SET_ITEM(holder, 0, Py_NewRef(array));
    PyTuple_SET_ITEM(holder, 1, table);
    rn_string *strings = (rn_string *)PyBytes_AS_STRING(table);
    for (npy_intp i = 0; i < count; i++) {
        PyObject *item = ((PyObject **)PyArray_DATA(array))[i];
        Py_ssize_t size = 0;
        const char *data = NULL;
        if (item && PyBytes_Check(item)) {
            data = PyBytes_AS_STRING(item);
            size = PyBytes_GET_SIZE(item);
        } else if (item && PyUnicode_Check(item)) {
            data = PyUnicode_AsUTF8AndSize(item, &size);
        }
        if (!data) {
            PyErr_Clear(); // the slower conversion says what is wrong
            Py_DECREF(holder);
            return NULL;
        }
        PyTuple_SET_ITEM(holder, i + 2, Py_NewRef(item));
        strings[i] = (rn_string){data, (size_t)size};
    }
    tensor->data = strings;
    return holder;
}

static bool has_type(PyArrayObject *array, rn_dtype dtype) {
    if (dtype == RN_BFLOAT16) {
        return strstr(PyArray_DESCR(array)->typeobj->tp_name, "bfloat16") &&
               PyArray_ITEMSIZE(array) == 2;
    }
    return PyArray_TYPE(array) == numpy_type(dtype) ||
           (PyArray_ISINTEGER(array) &&
            PyArray_EquivTypenums(PyArray_TYPE(array), numpy_type(dtype)));
}

PyObject *tensor_from_array(PyObject *value, rn_dtype dtype, rn_tensor *tensor) {
    PyArrayObject *array = (PyArrayObject *)value;
    if (!PyArray_Check(value) || !has_type(array, dtype) || !PyArray_ISCARRAY_RO(array)) {
        return NULL;
    }
    *tensor = (rn_tensor){dtype, PyArray_NDIM(array), (const int64_t *)PyArray_DIMS(array),
                          PyArray_DATA(array)};
    return dtype == RN_STRING ? point_at_strings(array, tensor) : Py_NewRef(value);
}

static PyObject *new_array(const rn_tensor *tensor) {
    npy_intp *dims = (npy_intp *)tensor->dims;
    if (tensor->dtype != RN_BFLOAT16) {
        return PyArray_SimpleNew(tensor->rank, dims, numpy_type(tensor->dtype));
    }
    PyObject *module = PyImport_ImportModule("runnel._arrays");
    PyObject *type = module ? PyObject_CallMethod(module, "numpy_dtype", "s", "bfloat16") : NULL;
    Py_XDECREF(module);
    return type ? PyArray_SimpleNewFromDescr(tensor->rank, dims, (PyArray_Descr *)type) : NULL;
}

PyObject *array_from_tensor(const rn_tensor *tensor) {
    PyArrayObject *array = (PyArrayObject *)new_array(tensor);
    if (array && tensor->dtype != RN_STRING) {
        memcpy(PyArray_DATA(array), tensor->data, PyArray_NBYTES(array));
        return (PyObject *)array;
    }
    npy_intp count = array ? PyArray_SIZE(array) : 0;
    for (npy_intp i = 0; i < count; i++) {
        rn_string string = ((const rn_string *)tensor->data)[i];
        PyObject *bytes = PyBytes_FromStringAndSize(string.data, (Py_ssize_t)string.size);
        if (!bytes) {
            Py_DECREF(array);
            return NULL;
        }
        Py_XSETREF(((PyObject **)PyArray_DATA(array))[i], bytes);
    }
    return (PyObject *)array;
}

static void return_loan(PyObject *capsule) {
    loan_return(PyCapsule_GetPointer(capsule, NULL));
}

PyObject *array_from_output(rn_session *session, const rn_signature *signature,
                            const rn_tensor *outputs, size_t index) {
    enum { LENT_FROM = 1 << 14 }; // elements; fewer are copied about as quickly
    const rn_tensor *tensor = &outputs[index];
    npy_intp *dims = (npy_intp *)tensor->dims;
    npy_intp count = PyArray_OverflowMultiplyList(dims, tensor->rank);
    bool lends = count >= LENT_FROM && tensor->dtype != RN_STRING && tensor->dtype != RN_BFLOAT16;
    Loan *loan = lends ? session_lend_output(session, signature, index) : NULL;
    if (!loan) {
        return array_from_tensor(tensor);
    }
    PyObject *owner = PyCapsule_New(loan, NULL, return_loan);
    if (!owner) {
        loan_return(loan);
        return NULL;
    }
    PyObject *array = PyArray_SimpleNewFromData(tensor->rank, dims, numpy_type(tensor->dtype),
                                                (void *)tensor->data);
    if (!array) {
        Py_DECREF(owner);
    } else if (PyArray_SetBaseObject((PyArrayObject *)array, owner) < 0) {
        Py_CLEAR(array);
    }
    return array;
}
