// A program for TensorFlow's C API, built against its real headers. It prints what it sees, so
// that two libraries can be compared.
//
//     client run|time MODEL INPUT OUTPUT SIZE...   a SavedModel folder, or a frozen .pb
//     client build | eager | failing | unserved
#include "check.h"

#include <tensorflow/c/eager/c_api.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void show(TF_Tensor *tensor) {
    printf("type %d shape", TF_TensorType(tensor));
    for (int i = 0; i < TF_NumDims(tensor); i++) {
        printf(" %lld", (long long)TF_Dim(tensor, i));
    }
    const void *data = TF_TensorData(tensor);
    for (int64_t i = 0; i < TF_TensorElementCount(tensor); i++) {
        if (TF_TensorType(tensor) == TF_STRING) {
            const TF_TString *string = (const TF_TString *)data + i;
            printf(" '%.*s'", (int)TF_TString_GetSize(string), TF_TString_GetDataPointer(string));
        } else if (TF_TensorType(tensor) == TF_FLOAT) {
            printf(" %.9g", ((const float *)data)[i]);
        } else {
            printf(" %d", ((const int32_t *)data)[i]);
        }
    }
    printf("\n");
    TF_DeleteTensor(tensor);
}

static TF_Tensor *ramp(const int64_t *dims, int rank) {
    size_t count = 1;
    for (int i = 0; i < rank; i++) {
        count *= dims[i];
    }
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, dims, rank, count * sizeof(float));
    for (size_t i = 0; i < count; i++) {
        ((float *)TF_TensorData(tensor))[i] = (float)(i * 7 % 23) / 11 - 1;
    }
    return tensor;
}

static TF_Tensor *integer(int32_t value) {
    TF_Tensor *tensor = TF_AllocateTensor(TF_INT32, NULL, 0, sizeof value);
    memcpy(TF_TensorData(tensor), &value, sizeof value);
    return tensor;
}

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static TF_Session *open_frozen(const char *path, TF_Graph *graph, TF_SessionOptions *options) {
    FILE *file = fopen(path, "rb");
    fseek(file, 0, SEEK_END);
    TF_Buffer buffer = {NULL, ftell(file), NULL};
    void *data = malloc(buffer.length);
    rewind(file);
    buffer = (TF_Buffer){data, fread(data, 1, buffer.length, file), NULL};
    fclose(file);
    TF_ImportGraphDefOptions *import = TF_NewImportGraphDefOptions();
    TF_ImportGraphDefOptionsSetPrefix(import, "net");
    TF_GraphImportGraphDef(graph, &buffer, import, status);
    check();
    TF_DeleteImportGraphDefOptions(import);
    free(data);
    return TF_NewSession(graph, options, status);
}

static void describe(TF_Graph *graph, TF_Output output) {
    TF_Operation *op = output.oper;
    int64_t dims[8];
    int rank = TF_GraphGetTensorNumDims(graph, output, status);
    TF_GraphGetTensorShape(graph, output, dims, rank, status);
    printf("%s %s type %d inputs %d outputs %d users %d shape", TF_OperationName(op),
           TF_OperationOpType(op), TF_OperationOutputType(output), TF_OperationNumInputs(op),
           TF_OperationNumOutputs(op), TF_OperationOutputNumConsumers(output));
    for (int i = 0; i < rank; i++) {
        printf(" %lld", (long long)dims[i]);
    }
    printf("\n");
}

static void run(int count, char **words) {
    TF_Graph *graph = TF_NewGraph();
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, "\x10\x01\x28\x01", 4, status); // one thread
    const char *tag = "serve";
    TF_Session *session =
        strstr(words[1], ".pb")
            ? open_frozen(words[1], graph, options)
            : TF_LoadSessionFromSavedModel(options, NULL, words[1], &tag, 1, graph, NULL, status);
    check();
    TF_Output input = {TF_GraphOperationByName(graph, words[2]), 0};
    TF_Output output = {TF_GraphOperationByName(graph, words[3]), 0};
    int64_t dims[8];
    for (int i = 4; i < count; i++) {
        dims[i - 4] = atoi(words[i]);
    }
    TF_Tensor *x = ramp(dims, count - 4);
    TF_Tensor *y;
    TF_SessionRun(session, NULL, &input, &x, 1, &output, &y, 1, NULL, 0, NULL, status);
    check();
    if (strcmp(words[0], "time") == 0) {
        double first = now();
        double best = 1e9;
        for (double start = first; start < first + 0.5; start = now()) {
            TF_DeleteTensor(y);
            TF_SessionRun(session, NULL, &input, &x, 1, &output, &y, 1, NULL, 0, NULL, status);
            double taken = now() - start;
            best = taken < best ? taken : best;
        }
        printf("%.6f %.9f\n", first, best);
        return;
    }
    show(y);
    describe(graph, input);
    describe(graph, output);
    TF_AttrMetadata shape = TF_OperationGetAttrMetadata(input.oper, "shape", status);
    TF_OperationGetAttrShape(input.oper, "shape", dims, (int)shape.total_size, status);
    printf("%d %d %d %d\n", shape.is_list, shape.type, (int)shape.total_size, (int)dims[1]);
    int named = 0;
    for (int i = 0; i < TF_OperationGetNumAttrs(input.oper); i++) {
        char name[64] = "";
        TF_OperationGetAttrName(input.oper, i, name, status);
        named += strcmp(name, "dtype") == 0 ? TF_OperationGetAttrNameLength(input.oper, i) : 0;
    }
    printf("%d %d\n", named, TF_OperationGetAttrNameLength(input.oper, 99));
    TF_SessionRun(session, NULL, NULL, NULL, 0, &output, &y, 1, NULL, 0, NULL, status);
    printf("unfed %s\n", TF_GetCode(status) != TF_OK && !y ? "fails" : "runs");
    TF_DeleteTensor(x);
    TF_DeleteGraph(graph);
    TF_DeleteSession(session, status);
    TF_DeleteSessionOptions(options);
}

static TF_Output finish(TF_OperationDescription *op) {
    TF_Output output = {TF_FinishOperation(op, status), 0};
    check();
    return output;
}

static TF_Output binary(TF_Graph *graph, const char *type, TF_Output a, TF_Output b) {
    TF_OperationDescription *op = TF_NewOperation(graph, type, type);
    TF_AddInput(op, a);
    TF_AddInput(op, b);
    return finish(op);
}

// A variable that one run sets, another adds to, and a third reads.
static void build(void) {
    TF_Graph *graph = TF_NewGraph();
    int64_t size = 3;
    TF_OperationDescription *op = TF_NewOperation(graph, "Const", "c");
    TF_Tensor *value = ramp(&size, 1);
    TF_SetAttrTensor(op, "value", value, status);
    TF_SetAttrType(op, "dtype", TF_FLOAT);
    TF_Output constant = finish(op);
    op = TF_NewOperation(graph, "VariableV2", "v");
    TF_SetAttrShape(op, "shape", &size, 1);
    TF_SetAttrType(op, "dtype", TF_FLOAT);
    TF_Output variable = finish(op);
    const TF_Operation *steps[] = {binary(graph, "Assign", variable, constant).oper,
                                   binary(graph, "AssignAdd", variable, constant).oper};
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetConfig(options, "\x10\x81\x02", 3, status); // 257 threads
    TF_Session *session = TF_NewSession(graph, options, status);
    TF_Output product = binary(graph, "Mul", variable, constant);
    describe(graph, constant);
    printf("type %d\n", TF_OperationOutputType(product));
    for (int i = 0; i < 3; i++) {
        TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &steps[i > 0], 1, NULL, status);
        check();
        TF_Tensor *y[2];
        TF_Output twice[] = {product, product};
        TF_SessionRun(session, NULL, NULL, NULL, 0, twice, y, 2, NULL, 0, NULL, status);
        check();
        show(y[0]);
        show(y[1]);
    }
}

static long resident_bytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file || fscanf(file, "%*d %ld", &pages) != 1) {
        exit(1);
    }
    fclose(file);
    return pages * sysconf(_SC_PAGESIZE);
}

// Runs without a feed that is needed, and prints the bytes that each such run keeps.
static void failing(void) {
    enum { RUNS = 3000 };
    TF_Graph *graph = TF_NewGraph();
    TF_OperationDescription *op = TF_NewOperation(graph, "Placeholder", "x");
    TF_SetAttrType(op, "dtype", TF_FLOAT);
    TF_Output x = finish(op);
    TF_Session *session = TF_NewSession(graph, TF_NewSessionOptions(), status);
    long before = 0;
    for (int i = 0; i < 2 * RUNS; i++) {
        TF_Tensor *y;
        TF_SessionRun(session, NULL, NULL, NULL, 0, &x, &y, 1, NULL, 0, NULL, status);
        before = i == RUNS ? resident_bytes() : before;
    }
    printf("%ld %s\n", (resident_bytes() - before) / RUNS,
           TF_GetCode(status) == TF_INVALID_ARGUMENT ? TF_Message(status) : "has another code");
}

static TFE_TensorHandle *execute(TFE_Op *op, TFE_TensorHandle *a, TFE_TensorHandle *b) {
    TFE_OpAddInput(op, a, status);
    if (b) {
        TFE_OpAddInput(op, b, status);
    }
    TFE_TensorHandle *result;
    int count = 1;
    TFE_Execute(op, &result, &count, status);
    check();
    TFE_DeleteOp(op);
    show(TFE_TensorHandleResolve(result, status));
    return result;
}

static void eager(void) {
    TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
    TFE_TensorHandle *x = TFE_NewTensorHandle(ramp((int64_t[]){2, 5}, 2), status);
    TFE_TensorHandle *one = TFE_NewTensorHandle(integer(1), status);
    TFE_TensorHandle *shape = execute(TFE_NewOp(context, "Shape", status), x, NULL);
    execute(TFE_NewOp(context, "Fill", status), shape, one);
    execute(TFE_NewOp(context, "ExpandDims", status), x, one);
    x = execute(TFE_NewOp(context, "Mul", status), x, x);
    execute(TFE_NewOp(context, "Mul", status), x, x);
    TFE_Op *op = TFE_NewOp(context, "ArgMax", status);
    TFE_OpSetAttrType(op, "output_type", TF_INT32);
    TFE_TensorHandle *best = execute(op, x, one);
    op = TFE_NewOp(context, "Cast", status);
    TFE_OpSetAttrType(op, "DstT", TF_FLOAT);
    execute(op, best, NULL);
    TF_Tensor *name = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
    TF_TString_Init(TF_TensorData(name));
    TF_TString_Copy(TF_TensorData(name), "note.txt", 8);
    TFE_TensorHandle *path = TFE_NewTensorHandle(name, status);
    TFE_TensorHandle *text = execute(TFE_NewOp(context, "ReadFile", status), path, NULL);
    execute(TFE_NewOp(context, "Add", status), path, text);
    TFE_DeleteContext(context);
}

int main(int count, char **words) {
    status = TF_NewStatus();
    if (count > 4) {
        run(count - 1, words + 1);
    } else if (strcmp(words[1], "build") == 0) {
        build();
    } else if (strcmp(words[1], "eager") == 0) {
        eager();
    } else if (strcmp(words[1], "failing") == 0) {
        failing();
    } else {
        TF_AddGradients(TF_NewGraph(), NULL, 0, NULL, 0, NULL, status, NULL);
        printf("%s\n", TF_GetCode(status) == TF_UNIMPLEMENTED ? TF_Message(status) : "served");
    }
    return 0;
}
