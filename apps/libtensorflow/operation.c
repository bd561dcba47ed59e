// Questions about an operation's name, inputs and outputs.
#include "api.h"

static Status prepare(void *context) {
    const TF_Operation *operation = context;
    TRY(node_decode(operation->graph->index, operation->node));
    return node_link(operation->graph->index, operation->node);
}

Status operation_prepare(TF_Operation *operation) {
    return graph_locked(operation->graph, prepare, operation);
}

// For calls without a status: a node that is corrupt looks empty.
static const Node *node_of(TF_Operation *operation) {
    static const Tf__NodeDef nothing = {.op = "", .device = ""};
    static const Node empty = {.def = &nothing};
    return report(NULL, operation_prepare(operation)) ? operation->node : &empty;
}

TF_API const char *TF_OperationName(TF_Operation *operation) {
    return operation->node->name.data;
}

TF_API const char *TF_OperationOpType(TF_Operation *operation) {
    return node_of(operation)->def->op;
}

TF_API const char *TF_OperationDevice(TF_Operation *operation) {
    return node_of(operation)->def->device;
}

TF_API int TF_OperationGetNumAttrs(TF_Operation *operation) {
    return (int)node_of(operation)->def->n_attr;
}

TF_API int TF_OperationGetAttrNameLength(TF_Operation *operation, int index) {
    return index >= 0 && index < TF_OperationGetNumAttrs(operation)
               ? (int)strlen(operation->node->def->attr[index]->key)
               : -1;
}

// The name is not terminated.
TF_API void TF_OperationGetAttrName(TF_Operation *operation, int index, char *name,
                                    TF_Status *status) {
    int length = TF_OperationGetAttrNameLength(operation, index);
    report(status, length >= 0 ? OK : fail(RN_INVALID_ARGUMENT, "there is no attribute %d", index));
    if (length > 0) {
        memcpy(name, operation->node->def->attr[index]->key, (size_t)length);
    }
}

TF_API int TF_OperationNumOutputs(TF_Operation *operation) {
    return node_of(operation)->output_count;
}

TF_API int TF_OperationOutputType(TF_Output output) {
    return output.operation && output.index >= 0
               ? node_output_type(node_of(output.operation), output.index)
               : 0;
}

TF_API int TF_OperationOutputListLength(TF_Operation *operation, const char *name,
                                        TF_Status *status) {
    const Node *node = node_of(operation);
    for (size_t i = 0; i < node->groups.count; i++) {
        if (string_is(node->groups.at[i].name, name) || !node->groups.at[i].name.size) {
            report(status, OK);
            return node->groups.at[i].count;
        }
    }
    report(status, fail(RN_INVALID_ARGUMENT, "the op has no output \"%s\"", name));
    return -1;
}

// Control inputs follow the others.
TF_API int TF_OperationNumInputs(TF_Operation *operation) {
    const Node *node = node_of(operation);
    size_t count = node->inputs.count;
    while (count && node->inputs.at[count - 1].index == CONTROL_EDGE) {
        count--;
    }
    return (int)count;
}

TF_API int TF_OperationNumControlInputs(TF_Operation *operation) {
    return (int)node_of(operation)->inputs.count - TF_OperationNumInputs(operation);
}

TF_API TF_Output TF_OperationInput(TF_Output input) {
    const Node *node = node_of(input.operation);
    if (input.index < 0 || (size_t)input.index >= node->inputs.count) {
        return (TF_Output){NULL, -1};
    }
    Edge edge = node->inputs.at[input.index];
    return (TF_Output){TF_GraphOperationByName(input.operation->graph, edge.node->name.data),
                       edge.index};
}

TF_API int TF_OperationInputType(TF_Output input) {
    return TF_OperationOutputType(TF_OperationInput(input));
}

TF_API void TF_OperationAllInputs(TF_Operation *operation, TF_Output *inputs, int most) {
    for (int i = 0, count = TF_OperationNumInputs(operation); i < count && i < most; i++) {
        inputs[i] = TF_OperationInput((TF_Output){operation, i});
    }
}

TF_API int TF_OperationGetControlInputs(TF_Operation *operation, TF_Operation **inputs, int most) {
    int first = TF_OperationNumInputs(operation);
    int count = TF_OperationNumControlInputs(operation);
    for (int i = 0; i < count && i < most; i++) {
        inputs[i] = TF_OperationInput((TF_Output){operation, first + i}).operation;
    }
    return count;
}

// Lists the users of an output, or of CONTROL_EDGE, in either array, and counts them all.
static int find_users(TF_Output output, TF_Output *inputs, TF_Operation **users, int most) {
    int count = 0;
    size_t position = 0;
    for (TF_Operation *user; (user = TF_GraphNextOperation(output.operation->graph, &position));) {
        Edges edges = node_of(user)->inputs;
        for (size_t i = 0; i < edges.count; i++) {
            if (edges.at[i].node != output.operation->node || edges.at[i].index != output.index) {
                continue;
            }
            if (count < most && inputs) {
                inputs[count] = (TF_Output){user, (int)i};
            } else if (count < most && users) {
                users[count] = user;
            }
            count++;
        }
    }
    return count;
}

TF_API int TF_OperationOutputNumConsumers(TF_Output output) {
    return find_users(output, NULL, NULL, 0);
}

TF_API int TF_OperationOutputConsumers(TF_Output output, TF_Output *consumers, int most) {
    return find_users(output, consumers, NULL, most);
}

TF_API int TF_OperationNumControlOutputs(TF_Operation *operation) {
    return find_users((TF_Output){operation, CONTROL_EDGE}, NULL, NULL, 0);
}

TF_API int TF_OperationGetControlOutputs(TF_Operation *operation, TF_Operation **users, int most) {
    return find_users((TF_Output){operation, CONTROL_EDGE}, NULL, users, most);
}

TF_API void TF_OperationToNodeDef(TF_Operation *operation, TF_Buffer *buffer, TF_Status *status) {
    report(status, buffer_fill(buffer, operation->node->bytes));
}
