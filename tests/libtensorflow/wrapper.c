// The calls that a C++ wrapper such as cppflow makes, from several threads at once: every tensor is
// an eager handle of one context, and a picture is read, run, and formatted for printing.
//
//     wrapper SAVED_MODEL PICTURE
#include "check.h"

#include <tensorflow/c/eager/c_api.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 4, ROUNDS = 12, LINE = 400 };

typedef TFE_TensorHandle *Handle;

static TFE_Context *context;
static TF_Graph *graph;
static TF_Session *session;
static const char *picture;
static char lines[THREADS][ROUNDS][LINE];

static Handle wrap(TF_Tensor *tensor) {
    Handle handle = TFE_NewTensorHandle(tensor, status);
    TF_DeleteTensor(tensor);
    return handle;
}

static Handle value(TF_DataType type, const void *data, size_t size, int64_t count) {
    TF_Tensor *tensor = TF_AllocateTensor(type, &count, count > 1, size);
    memcpy(TF_TensorData(tensor), data, size);
    return wrap(tensor);
}

static Handle integer(int32_t number) {
    return value(TF_INT32, &number, sizeof number, 1);
}

static Handle real(float number) {
    return value(TF_FLOAT, &number, sizeof number, 1);
}

// Inputs come before attributes. The op keeps them alive.
static TFE_Op *start(const char *name, Handle a, Handle b) {
    TFE_Op *op = TFE_NewOp(context, name, status);
    for (Handle *input = (Handle[]){a, b, NULL}; *input; input++) {
        TFE_OpAddInput(op, *input, status);
        check();
        TFE_DeleteTensorHandle(*input);
    }
    return op;
}

static Handle finish(TFE_Op *op) {
    Handle result = NULL;
    TFE_Execute(op, &result, &(int){1}, status);
    check();
    TFE_DeleteOp(op);
    return result;
}

static Handle typed(TFE_Op *op, const char *attribute, TF_DataType type) {
    TFE_OpSetAttrType(op, attribute, type);
    return finish(op);
}

static Handle read_picture(void) {
    TF_TString path;
    TF_TString_Init(&path);
    TF_TString_Copy(&path, picture, strlen(picture));
    Handle bytes = finish(start("ReadFile", value(TF_STRING, &path, sizeof path, 1), NULL));
    TFE_Op *op = start("DecodeJpeg", bytes, NULL);
    TFE_OpSetAttrInt(op, "channels", 0);
    TFE_OpSetAttrInt(op, "ratio", 1);
    TFE_OpSetAttrBool(op, "fancy_upscaling", 1);
    TFE_OpSetAttrBool(op, "try_recover_truncated", 0);
    TFE_OpSetAttrFloat(op, "acceptable_fraction", 1);
    TFE_OpSetAttrString(op, "dct_method", "", 0);
    op = start("Cast", finish(op), NULL);
    TFE_OpSetAttrType(op, "SrcT", TF_UINT8);
    TFE_OpSetAttrBool(op, "Truncate", 0);
    Handle pixels = typed(op, "DstT", TF_FLOAT);
    pixels = typed(start("ExpandDims", pixels, integer(0)), "Tdim", TF_INT32);
    Handle rows = value(TF_INT64, (int64_t[]){-1, 8}, 2 * sizeof(int64_t), 2);
    return typed(start("Reshape", pixels, rows), "Tshape", TF_INT64);
}

static Handle run_model(Handle input) {
    TF_Output feed = {TF_GraphOperationByName(graph, "serving_default_x"), 0};
    TF_Output fetch = {TF_GraphOperationByName(graph, "StatefulPartitionedCall"), 0};
    TF_Tensor *x = TFE_TensorHandleResolve(input, status), *y;
    TF_SessionRun(session, NULL, &feed, &x, 1, &fetch, &y, 1, NULL, 0, NULL, status);
    check();
    TF_DeleteTensor(x);
    TFE_DeleteTensorHandle(input);
    return wrap(y);
}

static void format(char *line, Handle *values, int count) {
    TFE_Op *op = TFE_NewOp(context, "StringFormat", status);
    TFE_OpAddInputList(op, values, count, status);
    TFE_OpSetAttrString(op, "template", "%s %s %s", 8);
    TFE_OpSetAttrString(op, "placeholder", "%s", 2);
    TFE_OpSetAttrInt(op, "summarize", 3);
    TF_Tensor *text = TFE_TensorHandleResolve(finish(op), status);
    const TF_TString *string = TF_TensorData(text);
    snprintf(line, LINE, "%.*s", (int)TF_TString_GetSize(string),
             TF_TString_GetDataPointer(string));
}

static void *work(void *out) {
    status = TF_NewStatus();
    int64_t thread = (char(*)[ROUNDS][LINE])out - lines;
    for (int round = 0; round < ROUNDS; round++) {
        Handle x = finish(start("Div", read_picture(), real(255)));
        x = finish(start("Sub", x, real((float)(thread + round) / 8)));
        Handle y = run_model(x);
        Handle shape = typed(start("Shape", TFE_TensorHandleCopySharingTensor(y, status), NULL),
                             "out_type", TF_INT64);
        Handle size = value(TF_INT64, (int64_t[]){thread + 1, round + 1}, 2 * sizeof(int64_t), 2);
        Handle filled = typed(start("Fill", size, real(0.25F)), "index_type", TF_INT64);
        Handle best = typed(start("ArgMax", y, integer(1)), "output_type", TF_INT64);
        format(lines[thread][round], (Handle[]){shape, best, filled}, 3);
    }
    return NULL;
}

int main(int count, char **words) {
    picture = words[count - 1];
    status = TF_NewStatus();
    context = TFE_NewContext(TFE_NewContextOptions(), status);
    graph = TF_NewGraph();
    const char *tag = "serve";
    session = TF_LoadSessionFromSavedModel(TF_NewSessionOptions(), TF_NewBufferFromString("", 0),
                                           words[1], &tag, 1, graph, TF_NewBuffer(), status);
    check();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        pthread_create(&threads[i], NULL, work, lines[i]);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        for (int round = 0; round < ROUNDS; round++) {
            puts(lines[i][round]);
        }
    }
    return 0;
}
