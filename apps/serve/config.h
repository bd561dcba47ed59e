// Which models to serve, from the flags, a file or a request. For the main thread.
#pragma once

#include "serve/server.h"

// Adopts an encoded ModelServerConfig, or with NULL that of the file or the flags, if it is valid
// and has changed. It adds models, and leaves those that it drops without a `config`.
MUST_CHECK Status config_update(Server *server, const String *encoded);
// Frees the replaced configurations whose rules no call uses.
void config_collect(Server *server);
