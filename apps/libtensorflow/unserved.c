// The calls that Runnel does not serve. They exist so that programs which name them still load.
//
// All of their arguments travel as machine words, so a definition needs only the place of the
// status among those: a TF_Output takes two.
#include "api.h"

static intptr_t refuse(const char *name, TF_Status *status) {
    report(status, fail(RN_UNSUPPORTED, "Runnel does not serve %s", name));
    return 0;
}

#define UNUSED(n) intptr_t word##n __attribute__((unused)),
#define SKIP_0
#define SKIP_1 UNUSED(1)
#define SKIP_2 SKIP_1 UNUSED(2)
#define SKIP_3 SKIP_2 UNUSED(3)
#define SKIP_4 SKIP_3 UNUSED(4)
#define SKIP_5 SKIP_4 UNUSED(5)
#define SKIP_6 SKIP_5 UNUSED(6)
#define SKIP_7 SKIP_6 UNUSED(7)
#define SKIP_8 SKIP_7 UNUSED(8)
#define SKIP_9 SKIP_8 UNUSED(9)
#define SKIP_10 SKIP_9 UNUSED(10)
#define SKIP_11 SKIP_10 UNUSED(11)
#define SKIP_12 SKIP_11 UNUSED(12)
#define SKIP_13 SKIP_12 UNUSED(13)
#define SKIP_14 SKIP_13 UNUSED(14)
#define SKIP_15 SKIP_14 UNUSED(15)

#define REFUSED(name, skipped)                                                                     \
    TF_API intptr_t name(SKIP_##skipped TF_Status *status) {                                       \
        return refuse(#name, status);                                                              \
    }
// Without a status: hints that change nothing here, and calls on objects that we never give out.
#define IGNORED(name)                                                                              \
    TF_API intptr_t name(void) {                                                                   \
        return 0;                                                                                  \
    }

REFUSED(TF_SetStatusFromIOError, 0)
REFUSED(TF_TensorFromProto, 2)
REFUSED(TF_GraphSetTensorShape, 5)
REFUSED(TF_OperationInputListLength, 2)
REFUSED(TF_OperationGetAttrTensorShapeProto, 3)
REFUSED(TF_OperationGetAttrTensorShapeProtoList, 4)
REFUSED(TF_GraphGetOpDef, 3)
REFUSED(TF_GraphImportGraphDefWithResultsNoSerialization, 3)
REFUSED(TF_GraphCopyFunction, 3)
REFUSED(TF_GraphGetFunctions, 3)
REFUSED(TF_FinishWhile, 1)
REFUSED(TF_AddGradients, 6)
REFUSED(TF_AddGradientsWithPrefix, 7)
REFUSED(TF_GraphToFunction, 12)
REFUSED(TF_GraphToFunctionWithControlOutputs, 15)
REFUSED(TF_FunctionToFunctionDef, 2)
REFUSED(TF_FunctionImportFunctionDef, 2)
REFUSED(TF_FunctionSetAttrValueProto, 4)
REFUSED(TF_FunctionGetAttrValueProto, 3)
REFUSED(TF_TryEvaluateConstant, 4)
REFUSED(TF_SessionPRunSetup, 8)
REFUSED(TF_SessionPRun, 10)
REFUSED(TF_NewDeprecatedSession, 1)
REFUSED(TF_CloseDeprecatedSession, 1)
REFUSED(TF_DeleteDeprecatedSession, 1)
REFUSED(TF_Reset, 3)
REFUSED(TF_ExtendGraph, 3)
REFUSED(TF_Run, 11)
REFUSED(TF_PRunSetup, 8)
REFUSED(TF_PRun, 10)
REFUSED(TF_DeprecatedSessionListDevices, 1)
REFUSED(TF_DeviceListIncarnation, 2)
REFUSED(TF_LoadLibrary, 1)
REFUSED(TF_NewApiDefMap, 1)
REFUSED(TF_ApiDefMapPut, 3)
REFUSED(TF_ApiDefMapGet, 3)
REFUSED(TF_GetAllRegisteredKernels, 0)
REFUSED(TF_GetRegisteredKernelsForOp, 1)
REFUSED(TF_UpdateEdge, 5)
REFUSED(TF_NewServer, 2)
REFUSED(TF_ServerStart, 1)
REFUSED(TF_ServerStop, 1)
REFUSED(TF_ServerJoin, 1)
REFUSED(TF_RegisterFilesystemPlugin, 1)
REFUSED(TF_SetAttr, 4)
REFUSED(TF_ClearAttr, 3)
REFUSED(TF_ExtendSession, 1)
REFUSED(TF_SetHandleShapeAndType, 5)
REFUSED(TF_AddWhileInputHack, 4)
REFUSED(TFE_ContextSetServerDef, 4)
REFUSED(TFE_TensorHandleTensorDebugInfo, 1)
REFUSED(TFE_OpGetFlatInputCount, 1)
REFUSED(TFE_OpGetFlatInput, 2)
REFUSED(TFE_OpGetAttrType, 3)
REFUSED(TFE_OpNameGetAttrType, 4)
REFUSED(TFE_OpGetInputLength, 2)
REFUSED(TFE_OpGetOutputLength, 2)
REFUSED(TFE_ContextAddFunctionDef, 3)
REFUSED(TFE_ContextAddFunction, 2)
REFUSED(TFE_ContextRemoveFunction, 2)
REFUSED(TFE_ContextExportRunMetadata, 2)

IGNORED(TF_SetPayload)
IGNORED(TF_ForEachPayload)
IGNORED(TF_SetDevice)
IGNORED(TF_ColocateWith)
IGNORED(TF_ImportGraphDefOptionsSetDefaultDevice)
IGNORED(TF_ImportGraphDefOptionsSetUniquifyNames)
IGNORED(TF_ImportGraphDefOptionsSetUniquifyPrefix)
IGNORED(TF_DeleteImportGraphDefResults)
IGNORED(TF_GraphNumFunctions)
IGNORED(TF_AbortWhile)
IGNORED(TF_FunctionName)
IGNORED(TF_DeleteFunction)
IGNORED(TF_DeletePRunHandle)
IGNORED(TF_DeleteDeviceList)
IGNORED(TF_DeleteLibraryHandle)
IGNORED(TF_DeleteApiDefMap)
IGNORED(TF_ServerTarget)
IGNORED(TF_DeleteServer)
IGNORED(TF_RegisterLogListener)
IGNORED(TF_SetFullType)
IGNORED(TF_SetRequestedDevice)
IGNORED(TF_SetRequireShapeInferenceFns)
IGNORED(TF_EnableXLACompilation)
IGNORED(TF_InitMain)
IGNORED(TFE_ContextOptionsSetAsync)
IGNORED(TFE_ContextOptionsSetDevicePlacementPolicy)
IGNORED(TFE_ContextClearCaches)
IGNORED(TFE_ContextSetThreadLocalDevicePlacementPolicy)
IGNORED(TFE_ContextGetDevicePlacementPolicy)
IGNORED(TFE_DeleteTensorDebugInfo)
IGNORED(TFE_TensorDebugInfoOnDeviceNumDims)
IGNORED(TFE_TensorDebugInfoOnDeviceDim)
IGNORED(TFE_ContextHasFunction)
IGNORED(TFE_ContextEnableRunMetadata)
IGNORED(TFE_ContextDisableRunMetadata)
IGNORED(TFE_ContextStartStep)
IGNORED(TFE_ContextEndStep)

typedef struct TF_WhileParams {
    int count;
    void *parts[7];
} TF_WhileParams;

TF_API TF_WhileParams TF_NewWhile(SKIP_3 TF_Status *status) {
    refuse("TF_NewWhile", status);
    return (TF_WhileParams){0};
}

// There is no registry of ops to list, no handle data, and nothing to set in these options.
#define EMPTY_BUFFER(name)                                                                         \
    TF_API TF_Buffer *name(void) {                                                                 \
        return calloc(1, sizeof(TF_Buffer));                                                       \
    }
EMPTY_BUFFER(TF_GetAllOpList)
EMPTY_BUFFER(TF_GetHandleShapeAndType)
EMPTY_BUFFER(TF_CreateConfig)
EMPTY_BUFFER(TF_CreateRunOptions)

TF_API TF_Buffer TF_GetOpList(void) {
    return (TF_Buffer){0};
}

// These report when the op is finished or executed.
#define REFUSED_LATER(name)                                                                        \
    TF_API void name(OpDescription *description) {                                                 \
        if (!description->fault) {                                                                 \
            description->fault = fail(RN_UNSUPPORTED, "Runnel does not serve " #name);             \
        }                                                                                          \
    }
REFUSED_LATER(TF_SetAttrPlaceholder)
REFUSED_LATER(TFE_OpSetAttrFunction)
REFUSED_LATER(TFE_OpSetAttrFunctionList)

// These report when the graph is next run.
#define REFUSED_EDIT(name)                                                                         \
    TF_API void name(TF_Graph *graph) {                                                            \
        graph->refused_edit = #name;                                                               \
    }
REFUSED_EDIT(TF_AddOperationControlInput)
REFUSED_EDIT(TF_RemoveAllControlInputs)
