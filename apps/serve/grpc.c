// Unary gRPC on nghttp2. One thread serves every connection; workers hand calls back through a
// list.
#include "serve/transport.h"

#include "base/cpu.h"
#include "base/table.h"
#include "serve/proto.h"
#include "serve/scheduler.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    PREFIX_BYTES = 5,
    MAX_STREAMS = 256,
    WINDOW_BYTES = 4 << 20,
    BUFFER_BYTES = 1 << 16,
    TICK_MS = 200
};

typedef struct Grpc {
    Server *server;
    int listener, epoll, wake;
    pthread_t thread;
    bool has_thread, needs_sweep;
    atomic_bool stops;
    _Atomic(Call *) finished;
    nghttp2_session_callbacks *callbacks;
    struct Connection *connections;
    int64_t connection_count;
} Grpc;

typedef struct Connection {
    struct Connection *next;
    Grpc *grpc;
    int socket;
    nghttp2_session *session;
    struct Stream *streams;
    uint64_t caller;
    int64_t active_ns;
    bool is_broken, is_blocked, has_said_goodbye;
    size_t pending; // of `out`, which gathers frames into one write
    uint8_t out[BUFFER_BYTES];
} Connection;

typedef struct Stream {
    struct Stream *next;
    Grpc *grpc;
    Connection *connection;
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
    s->connection->is_broken |=
        nghttp2_submit_response(s->connection->session, s->id, headers, call->fault ? 5 : 3,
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
    Grpc *grpc = ((Stream *)call->transport)->grpc;
    Call *first = grpc->finished;
    do {
        call->next = first;
    } while (!atomic_compare_exchange_weak(&grpc->finished, &first, call));
    eventfd_write(grpc->wake, 1);
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    Connection *c = context;
    if (frame->headers.cat != NGHTTP2_HCAT_REQUEST) {
        return 0;
    }
    Stream *s = malloc(sizeof *s);
    Call *call = s ? call_create(c->grpc->server) : NULL;
    if (!call) {
        free(s);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    *s = (Stream){c->streams, c->grpc, c, call, frame->hd.stream_id};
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
    static const char *const paths[] = {"/tensorflow.serving.PredictionService/Predict",
                                        "/tensorflow.serving.PredictionService/Classify",
                                        "/tensorflow.serving.PredictionService/Regress",
                                        "/tensorflow.serving.PredictionService/GetModelMetadata",
                                        "/tensorflow.serving.ModelService/GetModelStatus"};
    (void)name_size;
    (void)flags;
    (void)context;
    const char *name = (const char *)name_bytes, *value = (const char *)value_bytes;
    Stream *s = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (!s || s->is_submitted) {
        return 0;
    }
    Call *call = s->call;
    const char *caller_header = call->server->settings.caller_header;
    for (size_t i = 0; i < COUNT_OF(paths) && !strcmp(name, ":path"); i++) {
        if (!strcmp(value, paths[i])) {
            call->method = (Method)i;
            s->is_routed = true;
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
        status_unwind(fail(
            RN_UNSUPPORTED,
            "the methods are Predict, Classify, Regress, GetModelMetadata and GetModelStatus"));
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
static void stream_close(Connection *c, Stream *s) {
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

// ---- Connections ----

static ssize_t on_send(nghttp2_session *session, const uint8_t *data, size_t size, int flags,
                       void *context) {
    (void)session;
    (void)flags;
    Connection *c = context;
    size = size < sizeof c->out - c->pending ? size : sizeof c->out - c->pending;
    memcpy(c->out + c->pending, data, size);
    c->pending += size;
    return size ? (ssize_t)size : NGHTTP2_ERR_WOULDBLOCK;
}

static void flush(Connection *c) {
    while (!c->is_broken && !(c->is_broken = nghttp2_session_send(c->session) != 0) && c->pending) {
        ssize_t sent = send(c->socket, c->out, c->pending, MSG_NOSIGNAL);
        if (sent < 0) {
            c->is_broken = errno != EAGAIN && errno != EINTR;
            break;
        }
        memmove(c->out, c->out + sent, c->pending -= (size_t)sent);
        c->active_ns = clock_now_ns();
    }
    c->is_broken |= !c->pending && !nghttp2_session_want_read(c->session) &&
                    !nghttp2_session_want_write(c->session);
    if (c->is_blocked != (c->pending > 0)) {
        c->is_blocked = c->pending > 0;
        epoll_ctl(c->grpc->epoll, EPOLL_CTL_MOD, c->socket,
                  &(struct epoll_event){c->is_blocked ? EPOLLIN | EPOLLOUT : EPOLLIN, {c}});
    }
    c->grpc->needs_sweep |= c->is_broken;
}

static void receive(Connection *c) {
    uint8_t bytes[BUFFER_BYTES];
    ssize_t size = recv(c->socket, bytes, sizeof bytes, 0);
    c->active_ns = size > 0 ? clock_now_ns() : c->active_ns;
    c->is_broken |= size > 0 ? nghttp2_session_mem_recv(c->session, bytes, (size_t)size) < 0
                             : size == 0 || (errno != EAGAIN && errno != EINTR);
    flush(c);
}

static void accept_connection(Grpc *grpc) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, MAX_STREAMS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, WINDOW_BYTES}};
    struct sockaddr_storage address = {0};
    int socket = accept4(grpc->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address},
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        return;
    }
    Connection *c = grpc->connection_count < grpc->server->settings.max_connections
                        ? calloc(1, sizeof *c)
                        : NULL;
    if (!c || nghttp2_session_server_new(&c->session, grpc->callbacks, c) != 0) {
        free(c);
        close(socket);
        return;
    }
    c->next = grpc->connections;
    c->grpc = grpc;
    c->socket = socket;
    c->caller = socket_caller((struct sockaddr *)&address);
    c->active_ns = clock_now_ns();
    grpc->connections = c;
    grpc->connection_count++;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    c->is_broken =
        nghttp2_submit_settings(c->session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) != 0 ||
        nghttp2_session_set_local_window_size(c->session, NGHTTP2_FLAG_NONE, 0, 4 * WINDOW_BYTES) !=
            0 ||
        epoll_ctl(grpc->epoll, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN, {c}}) != 0;
    flush(c);
}

// Says goodbye to idle connections, and to all in a drain, and frees those that have ended.
static void sweep(Grpc *grpc, bool closes_all) {
    int64_t idle_since = clock_now_ns() - grpc->server->settings.idle_timeout_seconds * 1000000000;
    for (Connection **link = &grpc->connections; *link;) {
        Connection *c = *link;
        bool is_idle = c->active_ns < idle_since;
        for (const Stream *s = c->streams; s; s = s->next) {
            is_idle &= !s->is_queued;
        }
        if ((is_idle || grpc->server->is_closing) && !c->has_said_goodbye) {
            c->has_said_goodbye = true;
            nghttp2_submit_goaway(c->session, NGHTTP2_FLAG_NONE,
                                  nghttp2_session_get_last_proc_stream_id(c->session),
                                  NGHTTP2_NO_ERROR, NULL, 0);
            flush(c);
        }
        if (!c->is_broken && !is_idle && !closes_all) {
            link = &c->next;
            continue;
        }
        nghttp2_session_del(c->session);
        while (c->streams) {
            stream_close(c, c->streams);
        }
        close(c->socket);
        *link = c->next;
        grpc->connection_count--;
        free(c);
    }
    grpc->needs_sweep = false;
}

static void take_finished(Grpc *grpc) {
    eventfd_read(grpc->wake, &(eventfd_t){0});
    for (Call *call = atomic_exchange(&grpc->finished, NULL), *next; call; call = next) {
        Stream *s = call->transport;
        next = call->next;
        s->is_queued = false;
        if (s->is_closed) {
            stream_free(s);
        } else {
            respond(s);
            flush(s->connection);
        }
    }
}

static void *serve(void *context) {
    Grpc *grpc = context;
    for (int64_t swept_ns = 0; !grpc->stops;) {
        struct epoll_event events[64];
        for (int i = 0, count = epoll_wait(grpc->epoll, events, COUNT_OF(events), TICK_MS);
             i < count; i++) {
            void *source = events[i].data.ptr;
            if (source == &grpc->listener) {
                accept_connection(grpc);
            } else if (source == &grpc->wake) {
                take_finished(grpc);
            } else {
                receive(source);
            }
        }
        if (grpc->needs_sweep || clock_now_ns() - swept_ns > (int64_t)TICK_MS * 1000000) {
            sweep(grpc, false);
            swept_ns = clock_now_ns();
        }
    }
    take_finished(grpc);
    sweep(grpc, true);
    return NULL;
}

static void stop(void *handle) {
    Grpc *grpc = handle;
    grpc->stops = true;
    if (grpc->has_thread) {
        eventfd_write(grpc->wake, 1);
        pthread_join(grpc->thread, NULL);
    }
    nghttp2_session_callbacks_del(grpc->callbacks);
    close(grpc->listener);
    close(grpc->epoll);
    close(grpc->wake);
}

Status grpc_start(Arena *arena, Server *server, int listener) {
    Grpc *grpc = NEW(arena, Grpc);
    *grpc = (Grpc){server, listener, epoll_create1(EPOLL_CLOEXEC),
                   eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    arena_defer(arena, stop, grpc);
    TRY(nghttp2_session_callbacks_new(&grpc->callbacks) ? status_out_of_memory() : OK);
    nghttp2_session_callbacks_set_send_callback(grpc->callbacks, on_send);
    nghttp2_session_callbacks_set_on_begin_headers_callback(grpc->callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(grpc->callbacks, on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(grpc->callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(grpc->callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(grpc->callbacks, on_close);
    grpc->has_thread = epoll_ctl(grpc->epoll, EPOLL_CTL_ADD, listener,
                                 &(struct epoll_event){EPOLLIN, {&grpc->listener}}) == 0 &&
                       epoll_ctl(grpc->epoll, EPOLL_CTL_ADD, grpc->wake,
                                 &(struct epoll_event){EPOLLIN, {&grpc->wake}}) == 0 &&
                       pthread_create(&grpc->thread, NULL, serve, grpc) == 0;
    REQUIRE(grpc->has_thread, RN_IO_ERROR, "the gRPC server did not start: %s", strerror(errno));
    return OK;
}
