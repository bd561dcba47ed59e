// Running the passes that a user names, on modules that need not be able to run.
#pragma once

#include "cli/cli.h"
#include "passes/pass.h"

// A pass, or else a stage.
typedef struct Request {
    const Pass *pass;
    Stage stage;
} Request;

typedef ARRAY(Request) Requests;

// Reads --passes.
MUST_CHECK Status requests_read(Invocation *call, Requests *requests);
// Whether any is part of the pipeline, which needs to know the signatures.
bool requests_need_model(Requests requests);
// Runs each, after the stages that it presumes. A function that cannot be tidied or lowered is left
// as it is, with a note.
MUST_CHECK Status requests_run(PassContext *context, Requests requests);
// Prints what may be requested.
void requests_list(void);
