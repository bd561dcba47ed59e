// Statuses, buffers, options and the one device.
#include "api.h"

#include "base/checked.h"
#include "base/threads.h"

// The version whose interface this library serves.
TF_API const char *TF_Version(void) {
    return "2.19.1";
}

TF_API TF_Status *TF_NewStatus(void) {
    return calloc(1, sizeof(TF_Status));
}

TF_API void TF_DeleteStatus(TF_Status *status) {
    if (status) {
        free(status->message);
        free(status);
    }
}

TF_API void TF_SetStatus(TF_Status *status, int code, const char *message) {
    char *copy = code && message ? strdup(message) : NULL;
    free(status->message);
    *status = (TF_Status){code, copy};
}

TF_API int TF_GetCode(const TF_Status *status) {
    return status->code;
}

TF_API const char *TF_Message(const TF_Status *status) {
    return status->message ? status->message : "";
}

bool report(TF_Status *out, Status status) {
    static const int codes[] = {
        [RN_INVALID_ARGUMENT] = TF_INVALID_ARGUMENT,
        [RN_INVALID_MODEL] = TF_INVALID_ARGUMENT,
        [RN_NOT_FOUND] = 5,
        [RN_UNSUPPORTED] = TF_UNIMPLEMENTED,
        [RN_EXHAUSTED] = 8,
        [RN_IO_ERROR] = 2,
        [RN_CANCELLED] = 1,
        [RN_DEADLINE_EXCEEDED] = 4,
        [RN_INTERNAL] = 13,
    };
    if (out) {
        TF_SetStatus(out, status ? codes[rn_status_code(status)] : TF_OK,
                     status ? rn_status_message(status) : NULL);
    }
    rn_status_free(status);
    return !status;
}

static Status create_arena(void *arena) {
    *(Arena **)arena = arena_create(NULL);
    return OK;
}

Arena *try_arena(void) {
    Arena *arena = NULL;
    report(NULL, status_protect(create_arena, &arena));
    return arena;
}

static void free_data(void *data, size_t length) {
    (void)length;
    free(data);
}

Status buffer_fill(TF_Buffer *buffer, String bytes) {
    REQUIRE(!buffer->data, RN_INVALID_ARGUMENT, "the buffer to fill must be empty");
    void *copy = malloc(bytes.size + 1);
    if (!copy) {
        return status_out_of_memory();
    }
    memcpy(copy, bytes.size ? bytes.data : "", bytes.size);
    *buffer = (TF_Buffer){copy, bytes.size, free_data};
    return OK;
}

TF_API TF_Buffer *TF_NewBuffer(void) {
    return calloc(1, sizeof(TF_Buffer));
}

TF_API TF_Buffer *TF_NewBufferFromString(const void *data, size_t length) {
    TF_Buffer *buffer = TF_NewBuffer();
    if (buffer && !report(NULL, buffer_fill(buffer, (String){data, length}))) {
        free(buffer);
        return NULL;
    }
    return buffer;
}

TF_API void TF_DeleteBuffer(TF_Buffer *buffer) {
    if (buffer && buffer->deallocator) {
        buffer->deallocator((void *)buffer->data, buffer->length);
    }
    free(buffer);
}

TF_API TF_Buffer TF_GetBuffer(TF_Buffer *buffer) {
    return *buffer;
}

TF_API TF_SessionOptions *TF_NewSessionOptions(void) {
    return calloc(1, sizeof(TF_SessionOptions));
}

TF_API void TF_DeleteSessionOptions(TF_SessionOptions *options) {
    free(options);
}

TF_API void TF_SetTarget(TF_SessionOptions *options, const char *target) {
    options->is_remote = target && *target;
}

// Of a ConfigProto, only the threads within an op mean anything here.
TF_API void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t length,
                         TF_Status *status) {
    enum { INTRA_OP_THREADS = 2 };
    Wire wire = wire_from((String){proto, length});
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == INTRA_OP_THREADS && field.type == WIRE_VARINT) {
            options->threads = (int)int_min(int_max((int32_t)field.value, 0), MAX_THREADS);
        }
    }
    report(status, wire.damaged ? fail(RN_INVALID_ARGUMENT, "the ConfigProto is corrupt") : OK);
}

// Every list of devices is this one.
static const char cpu[] = "/job:localhost/replica:0/task:0/device:CPU:0";

TF_API const void *TF_SessionListDevices(const void *session, TF_Status *status) {
    (void)session;
    report(status, OK);
    return cpu;
}

TF_API int TF_DeviceListCount(const void *list) {
    return list == cpu;
}

static bool find_device(const void *list, int index, TF_Status *status) {
    return report(status, index >= 0 && index < TF_DeviceListCount(list)
                              ? OK
                              : fail(RN_INVALID_ARGUMENT, "there is no device %d", index));
}

TF_API const char *TF_DeviceListName(const void *list, int index, TF_Status *status) {
    return find_device(list, index, status) ? cpu : NULL;
}

TF_API const char *TF_DeviceListType(const void *list, int index, TF_Status *status) {
    return find_device(list, index, status) ? "CPU" : NULL;
}

// TensorFlow gives this figure for any CPU.
TF_API int64_t TF_DeviceListMemoryBytes(const void *list, int index, TF_Status *status) {
    return find_device(list, index, status) ? 256 << 20 : -1;
}

TF_API const char *TFE_TensorHandleDeviceName(const void *handle, TF_Status *status) {
    return TF_SessionListDevices(handle, status);
}

SAME_AS(TFE_TensorHandleBackingDeviceName, TFE_TensorHandleDeviceName);
SAME_AS(TFE_OpGetDevice, TFE_TensorHandleDeviceName);
SAME_AS(TFE_ContextListDevices, TF_SessionListDevices);
SAME_AS(TFE_NewContextOptions, TF_NewSessionOptions);
SAME_AS(TFE_DeleteContextOptions, TF_DeleteSessionOptions);
SAME_AS(TFE_ContextOptionsSetConfig, TF_SetConfig);
