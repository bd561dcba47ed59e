// Adding operations to a graph, one by one.
#include "api.h"

typedef struct NewOperation {
    OpDescription description;
    TF_Graph *graph;
    const char *name;
    Text fields, controls; // of the NodeDef
    TF_Operation *made;
} NewOperation;

static Status start(void *context) {
    NewOperation *op = context;
    Arena *arena = op->description.arena = arena_create(NULL);
    op->description.attrs.arena = op->fields.arena = op->controls.arena = arena;
    op->description.op = arena_copy(arena, op->description.op, strlen(op->description.op));
    wire_put_bytes(&op->fields, NODE_NAME, string_from(op->name));
    return OK;
}

TF_API NewOperation *TF_NewOperation(TF_Graph *graph, const char *type, const char *name) {
    NewOperation *op = malloc(sizeof *op);
    if (op) {
        *op = (NewOperation){{.op = type}, graph, name};
        description_try(&op->description, start, op);
    }
    return op;
}

typedef struct Inputs {
    NewOperation *op;
    const TF_Output *outputs;
    int count;
} Inputs;

static Status add_inputs(void *context) {
    const Inputs *job = context;
    OpDescription *d = &job->op->description;
    ARRAY_PUSH(d->arena, d->arguments, (Argument){d->input_types.count, (size_t)job->count});
    for (int i = 0; i < job->count; i++) {
        REQUIRE(job->outputs[i].operation, RN_INVALID_ARGUMENT, "an input is NULL");
        ARRAY_PUSH(d->arena, d->input_types, TF_OperationOutputType(job->outputs[i]));
        wire_put_bytes(&job->op->fields, NODE_INPUT,
                       string_from(output_name(d->arena, job->outputs[i])));
    }
    return OK;
}

static Status add_control(void *context) {
    const Inputs *job = context;
    const char *name =
        arena_printf(job->op->controls.arena, "^%s", job->outputs->operation->node->name.data);
    wire_put_bytes(&job->op->controls, NODE_INPUT, string_from(name));
    return OK;
}

TF_API void TF_AddInputList(NewOperation *op, const TF_Output *inputs, int count) {
    description_try(&op->description, add_inputs, &(Inputs){op, inputs, count});
}

TF_API void TF_AddInput(NewOperation *op, TF_Output input) {
    TF_AddInputList(op, &input, 1);
}

TF_API void TF_AddControlInput(NewOperation *op, TF_Operation *input) {
    description_try(&op->description, add_control, &(Inputs){op, &(TF_Output){input}, 1});
}

static Status finish(void *context) {
    NewOperation *op = context;
    TF_Graph *graph = op->graph;
    text_append(&op->fields, text_string(&op->controls), op->controls.size);
    description_encode(&op->description, &op->fields);
    Text piece = {.arena = op->fields.arena};
    wire_put_bytes(&piece, GRAPH_NODE, (String){op->fields.data, op->fields.size});
    TRY(graph_append(graph,
                     (String){arena_copy(graph->arena, piece.data, piece.size), piece.size}));
    op->made = graph->operations.at[graph->operations.count - 1];
    return OK;
}

TF_API TF_Operation *TF_FinishOperation(NewOperation *op, TF_Status *status) {
    report(status,
           op->description.fault ? op->description.fault : graph_locked(op->graph, finish, op));
    TF_Operation *made = op->made;
    arena_free(op->description.arena);
    free(op);
    return made;
}

SAME_AS(TF_NewOperationLocked, TF_NewOperation);
SAME_AS(TF_FinishOperationLocked, TF_FinishOperation);
