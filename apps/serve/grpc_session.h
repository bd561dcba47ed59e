// Unary gRPC on nghttp2, from bytes to calls and back. It knows no socket. One thread serves it.
#pragma once

#include "serve/call.h"

enum { GRPC_BUFFER_BYTES = 1 << 16 };

// Where workers leave the calls that they have finished. Each then writes to the eventfd.
typedef struct GrpcReturns {
    _Atomic(Call *) calls;
    int wake;
} GrpcReturns;

typedef struct GrpcSession {
    // From the owner. `returns` must outlast the calls, which may outlast the session.
    Server *server;
    GrpcReturns *returns;
    uint64_t caller;

    struct nghttp2_session *http;
    struct Stream *streams;
    bool is_broken;
    size_t pending; // of `out`, which gathers frames into one write; the owner takes them away
    uint8_t out[GRPC_BUFFER_BYTES];
} GrpcSession;

// False when out of memory. Either way the session must be ended.
bool grpc_session_start(GrpcSession *session);
void grpc_session_end(GrpcSession *session);

void grpc_session_receive(GrpcSession *session, const uint8_t *bytes, size_t size);
// Tops up `out`, and tells whether there is something to send. A session that is over is broken.
bool grpc_session_fill(GrpcSession *session);
// Whether the scheduler has one of its calls.
bool grpc_session_is_waiting(const GrpcSession *session);
void grpc_session_say_goodbye(GrpcSession *session);

// Replies to a call from `returns`. Gives its session, or NULL where the caller has gone.
GrpcSession *grpc_call_answer(Call *call);
