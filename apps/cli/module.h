// A model as IR, for the commands that look inside one and do not run it.
#pragma once

#include "api/model.h"
#include "cli/cli.h"

// Runs a command within the limits on memory and time that a load has.
MUST_CHECK Status cli_run_limited(Invocation *call, Status (*command)(void *call));
// An empty model, with the command line's options, that goes with the command's arena.
MUST_CHECK Status cli_empty_model(Invocation *call, const char *name, rn_model *model);
// Reads any format into the model's module.
MUST_CHECK Status cli_read_model(rn_model *model);
// Describes the signatures, sorted by key, or only that of --signature; and applies --shape.
MUST_CHECK Status cli_list_signatures(rn_model *model);
