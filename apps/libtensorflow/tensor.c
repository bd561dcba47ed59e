// Tensors, and the eager handles that are the same thing.
#include "base/checked.h"
#include "tstring.h"

enum { ALIGNMENT = 64 };

typedef void Deallocator(void *data, size_t length, void *argument);

struct Storage {
    atomic_int owners;
    void *data;
    size_t length;
    Deallocator *deallocator; // NULL where the data follows this in one allocation
    void *argument;
    int64_t owned_strings;
};

TF_API size_t TF_DataTypeSize(int data_type) {
    DType dtype = dtype_from_proto(data_type);
    return dtype_is_plain(dtype) ? dtype_size(dtype) : 0;
}

TF_API size_t TF_TensorDefaultAlignment(void) {
    return ALIGNMENT;
}

// What the elements take; SIZE_MAX for a shape that no tensor has.
static size_t needed_bytes(int data_type, const int64_t *dims, int rank) {
    size_t bytes =
        data_type == TF__DATA_TYPE__DT_STRING ? sizeof(TF_TString) : TF_DataTypeSize(data_type);
    for (int i = 0; i < rank; i++) {
        if (dims[i] < 0 || !CHECKED_MUL(bytes, dims[i], &bytes)) {
            return SIZE_MAX;
        }
    }
    return rank < 0 || rank > MAX_RANK ? SIZE_MAX : bytes;
}

TF_API void TF_SetShape(TF_Tensor *tensor, const int64_t *dims, int rank) {
    if (rank >= 0 && rank <= MAX_RANK) {
        tensor->rank = rank;
        memcpy(tensor->dims, rank ? dims : tensor->dims + 1, rank * sizeof *dims);
    }
}

// With `room` bytes of data of its own.
static TF_Tensor *create(int data_type, const int64_t *dims, int rank, size_t room) {
    if (needed_bytes(data_type, dims, rank) == SIZE_MAX || room > SIZE_MAX / 2) {
        return NULL;
    }
    TF_Tensor *tensor = malloc(sizeof *tensor);
    Storage *storage = malloc(sizeof *storage + ALIGNMENT + room);
    if (!tensor || !storage) {
        free(tensor);
        free(storage);
        return NULL;
    }
    char *data = (char *)(storage + 1);
    *storage = (Storage){1, data + -(uintptr_t)data % ALIGNMENT, room};
    *tensor = (TF_Tensor){data_type, .storage = storage};
    TF_SetShape(tensor, dims, rank);
    return tensor;
}

TF_API TF_Tensor *TF_AllocateTensor(int data_type, const int64_t *dims, int rank, size_t length) {
    if (TF_DataTypeSize(data_type) && length < needed_bytes(data_type, dims, rank)) {
        return NULL;
    }
    TF_Tensor *tensor = create(data_type, dims, rank, length);
    if (tensor && data_type == TF__DATA_TYPE__DT_STRING) {
        memset(tensor->storage->data, 0, length);
    }
    return tensor;
}

// Like TensorFlow, this copies numbers that are not aligned, and callers have come to count on it.
TF_API TF_Tensor *TF_NewTensor(int data_type, const int64_t *dims, int rank, void *data,
                               size_t length, Deallocator *deallocator, void *argument) {
    bool is_plain = TF_DataTypeSize(data_type);
    bool copies = is_plain && (uintptr_t)data % ALIGNMENT;
    TF_Tensor *tensor = is_plain && length < needed_bytes(data_type, dims, rank)
                            ? NULL
                            : create(data_type, dims, rank, copies ? length : 0);
    if (tensor && !copies) {
        *tensor->storage = (Storage){1, data, length, deallocator, argument};
        return tensor;
    }
    if (tensor) {
        memcpy(tensor->storage->data, data, length);
    }
    if (deallocator) {
        deallocator(data, length, argument);
    }
    return tensor;
}

static void release(Storage *storage) {
    if (atomic_fetch_sub(&storage->owners, 1) > 1) {
        return;
    }
    for (int64_t i = 0; i < storage->owned_strings; i++) {
        TF_StringDealloc((TF_TString *)storage->data + i);
    }
    if (storage->deallocator) {
        storage->deallocator(storage->data, storage->length, storage->argument);
    }
    free(storage);
}

void TF_DeleteTensor(TF_Tensor *tensor) {
    if (tensor) {
        release(tensor->storage);
        free(tensor);
    }
}

TF_Tensor *tensor_share(const TF_Tensor *tensor) {
    TF_Tensor *other = malloc(sizeof *other);
    if (other) {
        *other = *tensor;
        atomic_fetch_add(&tensor->storage->owners, 1);
    }
    return other;
}

TF_API TF_Tensor *TF_TensorMaybeMove(TF_Tensor *tensor) {
    return tensor->storage->owners == 1 && !tensor->storage->deallocator ? tensor : NULL;
}

TF_API int TF_TensorType(const TF_Tensor *tensor) {
    return tensor->data_type;
}

TF_API int TF_NumDims(const TF_Tensor *tensor) {
    return tensor->rank;
}

TF_API int64_t TF_Dim(const TF_Tensor *tensor, int axis) {
    return axis >= 0 && axis < tensor->rank ? tensor->dims[axis] : -1;
}

TF_API size_t TF_TensorByteSize(const TF_Tensor *tensor) {
    return tensor->storage->length;
}

TF_API void *TF_TensorData(const TF_Tensor *tensor) {
    return tensor->storage->data;
}

TF_API bool TF_TensorIsAligned(const TF_Tensor *tensor) {
    return (uintptr_t)tensor->storage->data % ALIGNMENT == 0;
}

int64_t TF_TensorElementCount(const TF_Tensor *tensor) {
    return (int64_t)needed_bytes(TF__DATA_TYPE__DT_UINT8, tensor->dims, tensor->rank);
}

TF_API void TF_TensorBitcastFrom(const TF_Tensor *from, int data_type, TF_Tensor *to,
                                 const int64_t *dims, int rank, TF_Status *status) {
    bool fits = TF_DataTypeSize(data_type) && TF_DataTypeSize(from->data_type) &&
                needed_bytes(data_type, dims, rank) ==
                    needed_bytes(from->data_type, from->dims, from->rank);
    if (report(status, fits ? OK : fail(RN_INVALID_ARGUMENT, "the tensors' bytes do not match"))) {
        atomic_fetch_add(&from->storage->owners, 1);
        Storage *old = to->storage;
        *to = (TF_Tensor){data_type, .storage = from->storage};
        TF_SetShape(to, dims, rank);
        release(old);
    }
}

TF_Tensor *tensor_copy_out(const rn_tensor *tensor, int data_type) {
    data_type = data_type ? data_type : dtype_to_proto((DType)tensor->dtype);
    size_t bytes = needed_bytes(data_type, tensor->dims, tensor->rank);
    TF_Tensor *copy = TF_AllocateTensor(data_type, tensor->dims, tensor->rank, bytes);
    if (copy && tensor->dtype != RN_STRING) {
        memcpy(copy->storage->data, tensor->data, bytes);
    } else if (copy) {
        copy->storage->owned_strings = TF_TensorElementCount(copy);
        for (int64_t i = 0; i < copy->storage->owned_strings; i++) {
            if (!tstring_assign((TF_TString *)copy->storage->data + i,
                                ((const String *)tensor->data)[i])) {
                TF_DeleteTensor(copy);
                return NULL;
            }
        }
    }
    return copy;
}

Status tensor_view(const TF_Tensor *tensor, rn_tensor *view, void **owned) {
    REQUIRE(tensor, RN_INVALID_ARGUMENT, "a tensor is NULL");
    DType dtype = dtype_from_proto(tensor->data_type);
    REQUIRE(dtype_is_plain(dtype) || dtype == DT_STRING, RN_UNSUPPORTED,
            "tensors of type %d are not supported", tensor->data_type);
    REQUIRE(needed_bytes(tensor->data_type, tensor->dims, tensor->rank) <= tensor->storage->length,
            RN_INVALID_ARGUMENT, "a tensor has fewer bytes than its shape needs");
    *view = (rn_tensor){(rn_dtype)dtype, tensor->rank, tensor->dims, tensor->storage->data};
    if (dtype == DT_STRING) {
        int64_t count = TF_TensorElementCount(tensor);
        String *strings = calloc(count + 1, sizeof *strings);
        if (!strings) {
            return status_out_of_memory();
        }
        for (int64_t i = 0; i < count; i++) {
            strings[i] = tstring_view((const TF_TString *)tensor->storage->data + i);
        }
        view->data = *owned = strings;
    }
    return OK;
}

void tensor_encode(Text *out, const TF_Tensor *tensor) {
    enum { TENSOR_DTYPE = 1 };
    rn_tensor view = {0};
    void *owned = NULL;
    status_unwind_if(tensor_view(tensor, &view, &owned));
    arena_defer(out->arena, free, owned);
    Tensor value = {(DType)view.dtype, {view.rank}, (void *)view.data};
    memcpy(value.shape.dims, tensor->dims, sizeof tensor->dims);
    tensor_to_proto(out, &value, true);
    if (tensor->data_type != dtype_to_proto(value.dtype)) { // a quantised type; the last one counts
        wire_put_number(out, TENSOR_DTYPE, WIRE_VARINT, tensor->data_type);
    }
}

// ---- A TFE_TensorHandle is a TF_Tensor ----

TF_API TF_Tensor *TFE_NewTensorHandle(const TF_Tensor *tensor, TF_Status *status) {
    TF_Tensor *other = tensor ? tensor_share(tensor) : NULL;
    report(status, other    ? OK
                   : tensor ? status_out_of_memory()
                            : fail(RN_INVALID_ARGUMENT, "the tensor is NULL"));
    return other;
}

TF_API TF_Tensor *TFE_TensorHandleCopyToDevice(const TF_Tensor *handle, const void *context,
                                               const char *device, TF_Status *status) {
    (void)context;
    if (!strcasestr(device, "cpu")) {
        report(status, fail(RN_UNSUPPORTED, "there is no device \"%s\"", device));
        return NULL;
    }
    return TFE_NewTensorHandle(handle, status);
}

TF_API int TFE_TensorHandleNumDims(const TF_Tensor *handle, TF_Status *status) {
    report(status, OK);
    return handle->rank;
}

TF_API int64_t TFE_TensorHandleNumElements(const TF_Tensor *handle, TF_Status *status) {
    report(status, OK);
    return TF_TensorElementCount(handle);
}

TF_API int64_t TFE_TensorHandleDim(const TF_Tensor *handle, int axis, TF_Status *status) {
    int64_t size = TF_Dim(handle, axis);
    report(status, size >= 0 ? OK : fail(RN_INVALID_ARGUMENT, "there is no axis %d", axis));
    return size;
}

SAME_AS(TFE_TensorHandleResolve, TFE_NewTensorHandle);
SAME_AS(TFE_TensorHandleCopySharingTensor, TFE_NewTensorHandle);
SAME_AS(TFE_DeleteTensorHandle, TF_DeleteTensor);
SAME_AS(TFE_TensorHandleDataType, TF_TensorType);
