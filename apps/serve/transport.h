// The two ways in: REST over HTTP/1.1, and gRPC over HTTP/2.
#pragma once

#include "serve/call.h"

#include <sys/socket.h>

// Each takes over a listening socket, and stops when the arena is freed. No call may be in the
// scheduler's hands by then.
MUST_CHECK Status rest_start(Arena *arena, Server *server, int listener);
MUST_CHECK Status grpc_start(Arena *arena, Server *server, int listener);

// A non-blocking socket.
MUST_CHECK Status socket_listen(const char *host, int64_t port, int *listener);
// The same in the file system, until the arena is freed. It replaces a socket that nobody has open.
MUST_CHECK Status socket_listen_at(Arena *arena, const char *path, int *listener);
// Tells callers apart by their address, without the port.
uint64_t socket_caller(const struct sockaddr *address);
