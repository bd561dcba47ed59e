// Keeping the loaded versions in step with the configuration and the files. For the main thread.
#pragma once

#include "serve/server.h"

// Adopts an encoded ModelServerConfig and loads its models. Fails where one cannot be served.
MUST_CHECK Status versions_reload(Server *server, String encoded);
// Loads the versions that policies want, and retires those that they no longer do.
void versions_update(Server *server);
// Checks a new configuration's rules against the loaded versions that it would keep. Those that it
// would bring are checked as they load.
MUST_CHECK Status versions_check_rules(Arena *arena, const Model *model,
                                       const Serving__ModelConfig *config, const Rules *rules);
// Frees the retired versions, models and configurations whose last call has ended.
void versions_collect(Server *server);
// Once no call is left.
void versions_close(Server *server);

// Loads the model at `path`: a SavedModel, a model file, or a folder that holds one. It warms the
// replicas that calls will take first. A drain cancels it.
MUST_CHECK Status servable_load(Server *server, const char *path, int warm_replicas,
                                Servable **servable);
// Returns its memory to the system.
void servable_free(Servable *servable);

// Whether row i of each output provably depends on row i of the inputs alone.
bool rows_are_independent(Arena *scratch, const rn_signature *signature);
