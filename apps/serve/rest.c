// REST on libmicrohttpd. A connection is suspended while its call is with the scheduler.
#include "serve/transport.h"

#include "base/table.h"
#include "cli/data/json.h"
#include "serve/scheduler.h"

#include <microhttpd.h>
#include <poll.h>
#include <stdlib.h>
#include <strings.h>

typedef struct Exchange {
    struct MHD_Connection *connection;
    const char *verb, *path;
    int socket;
    enum { ROUTE_MODEL, ROUTE_HEALTH, ROUTE_READINESS, ROUTE_METRICS, ROUTE_PREFLIGHT } route;
    atomic_bool is_answered;
} Exchange;

static const char *header(const Exchange *x, const char *name) {
    return MHD_lookup_connection_value(x->connection, MHD_HEADER_KIND, name);
}

static bool skip(const char **at, const char *prefix) {
    bool found = !strncasecmp(*at, prefix, strlen(prefix));
    *at += found ? strlen(prefix) : 0;
    return found;
}

static String take_segment(Call *call, const char **at) {
    size_t size = strcspn(*at, "/:");
    char *segment = arena_copy(call->arena, *at, size);
    *at += size;
    return (String){segment, MHD_http_unescape(segment)};
}

static bool route_model(Call *call, const char *at, bool is_post) {
    static const char *const endings[] = {":predict", ":classify", ":regress", "/metadata", ""};
    if (!skip(&at, "/v1/models/")) {
        return false;
    }
    call->model_name = take_segment(call, &at);
    if (skip(&at, "/versions/")) {
        String number = take_segment(call, &at);
        call_check(number.size > 0 && number.size <= 18 &&
                       strspn(number.data, "0123456789") == number.size,
                   "version \"%s\" is not a number", number.data);
        call->version_number = strtoll(number.data, NULL, 10);
    } else if (skip(&at, "/labels/") && (call->label = take_segment(call, &at)).size == 0) {
        return false;
    }
    for (call->method = METHOD_PREDICT; call->method <= METHOD_STATUS; call->method++) {
        if (!strcasecmp(at, endings[call->method])) {
            return is_post == (call->method < METHOD_METADATA);
        }
    }
    return false;
}

static void route(Call *call) {
    Exchange *x = call->transport;
    const Settings *settings = &call->server->settings;
    bool is_get = !strcmp(x->verb, "GET") || !strcmp(x->verb, "HEAD"),
         is_post = !strcmp(x->verb, "POST");
    if (settings->rest_api_enable_cors_support && !strcmp(x->verb, "OPTIONS")) {
        x->route = ROUTE_PREFLIGHT;
    } else if (is_get && !strcmp(x->path, "/healthz")) {
        x->route = ROUTE_HEALTH;
    } else if (is_get && !strcmp(x->path, "/readyz")) {
        x->route = ROUTE_READINESS;
    } else if (is_get && settings->metrics_path && !strcmp(x->path, settings->metrics_path)) {
        x->route = ROUTE_METRICS;
    } else {
        call_check((is_get || is_post) && route_model(call, x->path, is_post),
                   "Malformed request: %s %.200s", x->verb, x->path);
    }
    const char *encoding = header(x, "Content-Encoding");
    call->is_zipped =
        encoding && (!strcasecmp(encoding, "gzip") || !strcasecmp(encoding, "deflate"));
    call_check(!encoding || call->is_zipped || !strcasecmp(encoding, "identity"),
               "Content-Encoding must be gzip");
}

static bool is_abandoned(Call *call) {
    return poll(&(struct pollfd){((Exchange *)call->transport)->socket, POLLRDHUP}, 1, 0) > 0;
}

static void finish(Call *call) {
    Exchange *x = call->transport;
    struct MHD_Connection *connection = x->connection;
    x->is_answered = true;
    MHD_resume_connection(connection);
}

static Status open_exchange(void *context) {
    Call *call = context;
    call->transport = NEW(call->arena, Exchange);
    return OK;
}

static Call *start_call(Server *server, struct MHD_Connection *connection, const char *verb,
                        const char *path) {
    Call *call = call_create(server);
    if (call) {
        call_fail(call, status_protect(open_exchange, call));
    }
    if (!call || call->fault) {
        if (call) {
            call_free(call);
        }
        return NULL;
    }
    Exchange *x = call->transport;
    *x = (Exchange){
        connection, verb, path,
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd};
    const Settings *settings = &server->settings;
    const char *caller = settings->caller_header ? header(x, settings->caller_header) : NULL,
               *length = header(x, "Content-Length");
    call->caller =
        caller
            ? hash_bytes(caller, strlen(caller), 0)
            : socket_caller(MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)
                                ->client_addr);
    call->codec = &json_codec;
    call->is_abandoned = is_abandoned;
    call->finish = finish;
    call->deadline_ns = settings->rest_api_timeout_in_ms
                            ? call->start_ns + settings->rest_api_timeout_in_ms * 1000000
                            : 0;
    call_try(call, route);
    call_expect(call, length ? strtoull(length, NULL, 10) : 0);
    return call;
}

static unsigned http_status(const Call *call) {
    static const unsigned statuses[CODE_COUNT] = {200,
                                                  499,
                                                  [CODE_INVALID] = 400,
                                                  504,
                                                  404,
                                                  [CODE_EXHAUSTED] = 429,
                                                  [CODE_UNIMPLEMENTED] = 501,
                                                  500,
                                                  503};
    return call->is_too_large ? 413 : statuses[code_of(call->fault)];
}

static Status write_error(void *context) {
    Call *call = context;
    text_puts(&call->reply, "{\"error\": ");
    json_write_string(&call->reply, string_from(rn_status_message(call->fault)));
    text_puts(&call->reply, "}\n");
    return OK;
}

static enum MHD_Result respond(Call *call) {
    const Exchange *x = call->transport;
    if (call->fault) {
        call->reply.size = 0;
        rn_status_free(status_protect(write_error, call));
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer(call->reply.size, call->reply.data, MHD_RESPMEM_PERSISTENT);
    if (!response) {
        return MHD_NO;
    }
    unsigned status = http_status(call);
    MHD_add_response_header(response, "Content-Type",
                            x->route == ROUTE_MODEL || call->fault ? "application/json"
                                                                   : "text/plain; version=0.0.4");
    if (status == 429) {
        MHD_add_response_header(response, "Retry-After", "1");
    }
    if (call->server->is_draining) {
        MHD_add_response_header(response, "Connection", "close");
    }
    if (call->server->settings.rest_api_enable_cors_support) {
        MHD_add_response_header(response, "Access-Control-Allow-Origin", "*");
        MHD_add_response_header(response, "Access-Control-Allow-Methods", "POST, GET");
        MHD_add_response_header(response, "Access-Control-Allow-Headers", "Content-Type");
    }
    enum MHD_Result result = MHD_queue_response(x->connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void answer_probe(Call *call) {
    if (((Exchange *)call->transport)->route == ROUTE_READINESS && !server_is_ready(call->server)) {
        status_unwind(fail(RN_IO_ERROR, call->server->is_draining
                                            ? "the server is draining"
                                            : "a model has no available version"));
    }
    text_puts(&call->reply, "ok\n");
}

// Called for the headers, for each piece of the body, at its end, and again after a resumption.
static enum MHD_Result handle(void *server, struct MHD_Connection *connection, const char *path,
                              const char *verb, const char *version, const char *data, size_t *size,
                              void **slot) {
    (void)version;
    Call *call = *slot;
    if (!call) {
        *slot = call = start_call(server, connection, verb, path);
        return !call ? MHD_NO : call->is_too_large ? respond(call) : MHD_YES;
    }
    if (*size) {
        call_receive(call, data, *size);
        *size = 0;
        // The library cannot answer in the middle of a body, and this one may never end.
        return call->dropped > (size_t)call->server->settings.max_body_bytes ? MHD_NO : MHD_YES;
    }
    Exchange *x = call->transport;
    if (x->route == ROUTE_METRICS) {
        metrics_write(call);
    } else if (x->route != ROUTE_MODEL) {
        call_try(call, answer_probe);
    } else if (!x->is_answered && !scheduler_answer(call)) {
        MHD_suspend_connection(connection);
        scheduler_enqueue(call);
        return MHD_YES;
    }
    return respond(call);
}

static void complete(void *context, struct MHD_Connection *connection, void **slot,
                     enum MHD_RequestTerminationCode code) {
    (void)context;
    (void)connection;
    (void)code;
    Call *call = *slot;
    if (call) {
        (void)atomic_load(
            &((Exchange *)call->transport)->is_answered); // orders this after a worker's writes
        call_free(call);
    }
    *slot = NULL;
}

// Paths are split before their parts are decoded.
static size_t keep_escapes(void *context, struct MHD_Connection *connection, char *text) {
    (void)context;
    (void)connection;
    return strlen(text);
}

static void stop(void *daemon) {
    MHD_stop_daemon(daemon);
}

Status rest_start(Arena *arena, Server *server, int listener) {
    // For the headers, and for one piece of a body. The library clears it twice for each request.
    enum { CONNECTION_BYTES = 1 << 14 };
    const Settings *settings = &server->settings;
    unsigned threads = (unsigned)settings->rest_api_num_threads;
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO, 0, NULL, NULL,
        handle, server, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_COMPLETED, complete,
        NULL, MHD_OPTION_UNESCAPE_CALLBACK, keep_escapes, NULL, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)settings->max_connections, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)settings->idle_timeout_seconds, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_BYTES, threads > 1 ? MHD_OPTION_THREAD_POOL_SIZE : MHD_OPTION_END,
        threads, MHD_OPTION_END);
    REQUIRE(daemon, RN_IO_ERROR, "the HTTP server did not start");
    arena_defer(arena, stop, daemon);
    return OK;
}
