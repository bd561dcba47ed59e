// gRPC's streams, headers and message frames.
#include "serve/grpc_session.h"

#include "base/table.h"
#include "serve/proto.h"
#include "serve/scheduler.h"

#include <arpa/inet.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/eventfd.h>

enum { PREFIX_BYTES = 5, MAX_STREAMS = 256, WINDOW_BYTES = 4 << 20 };

typedef struct Stream {
    struct Stream *next;
    GrpcReturns *returns;
    GrpcSession *owner;
    Call *call;
    int32_t id;
    bool is_routed, is_submitted, is_queued;
    atomic_bool is_closed;
    uint8_t prefix[PREFIX_BYTES]; // of the request, then of the reply
    size_t received, sent;
} Stream;

#define HEADER(name, value)                                                                        \
    { (uint8_t *)(name), (uint8_t *)(value), sizeof(name) - 1, strlen(value), NGHTTP2_NV_FLAG_NONE }

// ---- Replies ----

static ssize_t read_reply(nghttp2_session *session, int32_t id, uint8_t *out, size_t room,
                          uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)context;
    Stream *s = source->ptr;
    const Text *reply = &s->call->reply;
    size_t size = 0;
    while (size < room && s->sent < PREFIX_BYTES) {
        out[size++] = s->prefix[s->sent++];
    }
    if (s->sent >= PREFIX_BYTES) {
        size_t left = reply->size - (s->sent - PREFIX_BYTES),
               part = left < room - size ? left : room - size;
        memcpy(out + size, text_string(reply) + reply->size - left, part);
        s->sent += part;
        size += part;
    }
    if (s->sent == PREFIX_BYTES + reply->size) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        nghttp2_submit_trailer(session, id, (nghttp2_nv[]){HEADER("grpc-status", "0")}, 1);
    }
    return (ssize_t)size;
}

static void respond(Stream *s) {
    const Call *call = s->call;
    char code[8], message[2048] = "";
    snprintf(code, sizeof code, "%d", code_of(call->fault));
    char *to = message;
    for (const char *at = call->fault ? rn_status_message(call->fault) : "";
         *at && to + 4 < message + sizeof message; at++) {
        to += sprintf(to, *at >= ' ' && *at <= '~' && *at != '%' ? "%c" : "%%%02X", (uint8_t)*at);
    }
    nghttp2_nv headers[] = {HEADER(":status", "200"), HEADER("content-type", "application/grpc"),
                            HEADER("grpc-accept-encoding", "identity,gzip,deflate"),
                            HEADER("grpc-status", code), HEADER("grpc-message", message)};
    s->prefix[0] = 0;
    memcpy(s->prefix + 1, &(uint32_t){htonl((uint32_t)call->reply.size)}, sizeof(uint32_t));
    nghttp2_data_provider provider = {{.ptr = s}, read_reply};
    s->owner->is_broken |=
        nghttp2_submit_response(s->owner->http, s->id, headers, call->fault ? 5 : 3,
                                call->fault ? NULL : &provider) != 0;
}

// ---- Requests ----

static void stream_free(Stream *s) {
    call_free(s->call);
    free(s);
}

static bool is_abandoned(Call *call) {
    return ((Stream *)call->transport)->is_closed;
}

static void finish(Call *call) {
    GrpcReturns *returns = ((Stream *)call->transport)->returns;
    Call *first = returns->calls;
    do {
        call->next = first;
    } while (!atomic_compare_exchange_weak(&returns->calls, &first, call));
    eventfd_write(returns->wake, 1);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    GrpcSession *c = context;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        return 0;
    }
    Stream *s = malloc(sizeof *s);
    Call *call = s ? call_create(c->server) : NULL;
    if (!call) {
        free(s);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    *s = (Stream){c->streams, c->returns, c, call, frame->hd.stream_id};
    c->streams = s;
    call->codec = &proto_codec;
    call->transport = s;
    call->caller = c->caller;
    call->is_abandoned = is_abandoned;
    call->finish = finish;
    return nghttp2_session_set_stream_user_data(session, s->id, s);
}

static int64_t timeout_ns(const char *text) {
    static const char units[] = "numSMH";
    static const double nanoseconds[] = {1, 1e3, 1e6, 1e9, 60e9, 3600e9};
    char *end;
    double count = (double)strtoul(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    return unit && count * nanoseconds[unit - units] < 1e18
               ? (int64_t)(count * nanoseconds[unit - units])
               : INT64_MAX / 2;
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame,
                     const uint8_t *name_bytes, size_t name_size, const uint8_t *value_bytes,
                     size_t size, uint8_t flags, void *context) {
    static const char *const paths[] = {
        [METHOD_PREDICT] = "/tensorflow.serving.PredictionService/Predict",
        [METHOD_CLASSIFY] = "/tensorflow.serving.PredictionService/Classify",
        [METHOD_REGRESS] = "/tensorflow.serving.PredictionService/Regress",
        [METHOD_METADATA] = "/tensorflow.serving.PredictionService/GetModelMetadata",
        [METHOD_STATUS] = "/tensorflow.serving.ModelService/GetModelStatus",
        [METHOD_MULTI] = "/tensorflow.serving.PredictionService/MultiInference",
        [METHOD_RELOAD] = "/tensorflow.serving.ModelService/HandleReloadConfigRequest",
        [METHOD_HEALTH] = "/grpc.health.v1.Health/Check"};
    (void)name_size;
    (void)flags;
    (void)context;
    const char *name = (const char *)name_bytes, *value = (const char *)value_bytes;
    Stream *s = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    // A trailer must not change the caller, to whom the body has been charged.
    if (!s || frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        return 0;
    }
    Call *call = s->call;
    const char *caller_header = call->server->settings.caller_header;
    for (size_t i = 0; i < COUNT_OF(paths) && !strcmp(name, ":path"); i++) {
        if (!strcmp(value, paths[i])) {
            call->method = (Method)i;
            s->is_routed =
                i != METHOD_HEALTH || call->server->settings.enable_grpc_healthcheck_service;
        }
    }
    if (!strcmp(name, "grpc-timeout")) {
        call->deadline_ns = call->start_ns + timeout_ns(value);
    } else if (caller_header && !strcasecmp(name, caller_header)) {
        call->caller = hash_bytes(value, size, 0);
    }
    return 0;
}

static uint32_t announced_size(const Stream *s) {
    uint32_t size;
    memcpy(&size, s->prefix + 1, sizeof size);
    return ntohl(size);
}

static void read_request(Call *call) {
    const Stream *s = call->transport;
    if (!s->is_routed) {
        status_unwind(fail(RN_UNSUPPORTED, "the server has no such method"));
    }
    call_check(s->received == PREFIX_BYTES && call->body.size == announced_size(s),
               "the request is not one whole message");
    call->is_zipped = s->prefix[0];
    call_unzip(call);
    proto_read_model_spec(call);
}

static void submit(Stream *s) {
    s->is_submitted = true;
    call_try(s->call, read_request);
    s->is_queued = !scheduler_answer(s->call);
    if (s->is_queued) {
        scheduler_enqueue(s->call);
    } else {
        respond(s);
    }
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data,
                   size_t size, void *context) {
    (void)flags;
    (void)context;
    Stream *s = nghttp2_session_get_stream_user_data(session, id);
    if (!s || s->is_submitted) {
        return 0;
    }
    for (; size > 0 && s->received < PREFIX_BYTES; size--) {
        s->prefix[s->received++] = *data++;
        if (s->received == PREFIX_BYTES) {
            call_expect(s->call, announced_size(s));
        }
    }
    call_receive(s->call, data, size);
    if (s->call->fault) {
        submit(s);
    }
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)context;
    Stream *s = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (s && !s->is_submitted && frame->hd.type <= NGHTTP2_HEADERS &&
        frame->hd.flags & NGHTTP2_FLAG_END_STREAM) {
        submit(s);
    }
    return 0;
}

// A stream whose call is still queued lasts until that comes back.
static void stream_close(GrpcSession *c, Stream *s) {
    Stream **link = &c->streams;
    while (*link != s) {
        link = &(*link)->next;
    }
    *link = s->next;
    s->is_closed = true;
    if (!s->is_queued) {
        stream_free(s);
    }
}

static int on_close(nghttp2_session *session, int32_t id, uint32_t error, void *context) {
    (void)error;
    Stream *s = nghttp2_session_get_stream_user_data(session, id);
    if (s) {
        stream_close(context, s);
    }
    return 0;
}

// ---- Sessions ----

static ssize_t on_send(nghttp2_session *session, const uint8_t *data, size_t size, int flags,
                       void *context) {
    (void)session;
    (void)flags;
    GrpcSession *c = context;
    size = size < sizeof c->out - c->pending ? size : sizeof c->out - c->pending;
    memcpy(c->out + c->pending, data, size);
    c->pending += size;
    return size ? (ssize_t)size : NGHTTP2_ERR_WOULDBLOCK;
}

bool grpc_session_start(GrpcSession *session) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES}};
    nghttp2_session_callbacks *callbacks = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) != 0) {
        return false;
    }
    nghttp2_session_callbacks_set_send_callback(callbacks, on_send);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
    nghttp2_session *http = NULL;
    session->http = nghttp2_session_server_new(&http, callbacks, session) == 0 ? http : NULL;
    nghttp2_session_callbacks_del(callbacks);
    return session->http &&
           nghttp2_submit_settings(http, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) == 0 &&
           nghttp2_session_set_local_window_size(http, NGHTTP2_FLAG_NONE, 0, 4 * WINDOW_BYTES) == 0;
}

void grpc_session_end(GrpcSession *session) {
    nghttp2_session_del(session->http);
    while (session->streams) {
        stream_close(session, session->streams);
    }
}

void grpc_session_receive(GrpcSession *session, const uint8_t *bytes, size_t size) {
    session->is_broken =
        session->is_broken || nghttp2_session_mem_recv(session->http, bytes, size) < 0;
}

bool grpc_session_fill(GrpcSession *session) {
    nghttp2_session *http = session->http;
    session->is_broken = session->is_broken || nghttp2_session_send(http) != 0 ||
                         (!session->pending && !nghttp2_session_want_read(http) &&
                          !nghttp2_session_want_write(http));
    return !session->is_broken && session->pending;
}

bool grpc_session_is_waiting(const GrpcSession *session) {
    const Stream *s = session->streams;
    while (s && !s->is_queued) {
        s = s->next;
    }
    return s;
}

void grpc_session_say_goodbye(GrpcSession *session) {
    nghttp2_submit_goaway(session->http, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session->http), NGHTTP2_NO_ERROR,
                          NULL, 0);
}

GrpcSession *grpc_call_answer(Call *call) {
    Stream *s = call->transport;
    s->is_queued = false;
    if (s->is_closed) {
        stream_free(s);
        return NULL;
    }
    respond(s);
    return s->owner;
}
