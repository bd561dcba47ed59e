// TLS for gRPC, on GnuTLS, as TensorFlow Serving's --ssl_config_file describes it.
#pragma once

#include "serve/settings.h"

#include <sys/types.h>

typedef struct Tls Tls;
typedef struct TlsSession TlsSession;

// Reads and checks the keys. They go with the arena.
MUST_CHECK Status tls_create(Arena *arena, const char *config_path, const Tls **tls);

// The server's side of a non-blocking socket. NULL when out of memory.
TlsSession *tls_accept(const Tls *tls, int socket);
void tls_end(TlsSession *session);

// Like recv() and send(). Both carry on the handshake, and set EAGAIN until it is done.
ssize_t tls_receive(TlsSession *session, void *data, size_t size);
ssize_t tls_send(TlsSession *session, const void *data, size_t size);
// After EAGAIN: whether it is room to write that is lacking.
bool tls_wants_to_write(TlsSession *session);
