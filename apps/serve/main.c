// `runnel serve`: starts the threads, polls for versions, and drains on a signal.
#include "base/cpu.h"
#include "base/wire.h"
#include "serve/config.h"
#include "serve/fair_queues.h"
#include "serve/scheduler.h"
#include "serve/tls.h"
#include "serve/transport.h"
#include "serve/versions.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

enum { EXIT_FAULT = 1, EXIT_MISUSE = 2 };
static const int64_t SECOND = 1000000000, TICK = 20000000;

typedef struct Program {
    char **words;
    Server server;
    sigset_t signals;
    // Each holds threads, which end with it.
    Arena *arena, *transports, *workers;
    pthread_t watcher;
    bool has_watcher, is_misuse;
    bool is_asked_to_poll; // under the server's lock
} Program;

// Hears signals, and answers overdue calls, also while the main thread loads a model.
static void *watch(void *context) {
    Program *p = context;
    while (!p->server.is_stopping) {
        int signal = sigtimedwait(&p->signals, NULL, &(struct timespec){.tv_nsec = TICK});
        if (signal > 0) {
            pthread_mutex_lock(&p->server.lock);
            if (signal == SIGHUP) {
                p->is_asked_to_poll = true;
            } else {
                p->server.is_draining = true;
            }
            pthread_cond_signal(&p->server.has_news);
            pthread_mutex_unlock(&p->server.lock);
        }
        scheduler_tick(&p->server);
    }
    scheduler_tick(&p->server);
    return NULL;
}

// A port that the user did not ask for may be taken, as by a second server.
static Status open_port(Program *p, const char *protocol, int64_t port, bool is_required,
                        Status (*start)(Arena *, Server *, int)) {
    if (port == 0) {
        return OK;
    }
    int listener = -1;
    Status status = socket_listen(p->server.settings.host, port, &listener);
    if (status && !is_required) {
        serve_log("no %s: %s", protocol, rn_status_message(status));
        rn_status_free(status);
        return OK;
    }
    TRY(status);
    serve_log("%s on %s port %jd", protocol, p->server.settings.host, (intmax_t)port);
    return start(p->transports, &p->server, listener);
}

static Status open_socket(Program *p, const char *path) {
    int listener = -1;
    TRY(socket_listen_at(p->transports, path, &listener));
    serve_log("gRPC at %s", path);
    return grpc_start(p->transports, &p->server, listener);
}

static void reload(Call *call) {
    String request = {call->body.data, call->body.size};
    status_unwind_if(call->server->is_draining
                         ? fail(RN_IO_ERROR, "the server is draining")
                         : versions_reload(call->server, wire_find(request, 1)));
    wire_put_bytes(&call->reply, 1, string_from("")); // a status that is OK
}

static void answer_reloads(Server *server) {
    pthread_mutex_lock(&server->lock);
    Call *calls = server->reloads;
    server->reloads = NULL;
    pthread_mutex_unlock(&server->lock);
    for (Call *next; calls; calls = next) {
        next = calls->next;
        call_is_over(calls);
        call_try(calls, reload);
        calls->finish(calls);
    }
}

// Waits a second at most. Returns whether SIGHUP has come.
static bool wait_for_news(Program *p) {
    Server *server = &p->server;
    int64_t until = clock_now_ns() + SECOND;
    pthread_mutex_lock(&server->lock);
    if (!p->is_asked_to_poll && !server->reloads && !server->has_unused && !server->is_draining) {
        pthread_cond_clockwait(&server->has_news, &server->lock, CLOCK_MONOTONIC,
                               &(struct timespec){until / SECOND, until % SECOND});
    }
    bool is_asked = p->is_asked_to_poll;
    p->is_asked_to_poll = server->has_unused = false;
    pthread_mutex_unlock(&server->lock);
    return is_asked;
}

static void poll_until_signal(Program *p) {
    const Settings *s = &p->server.settings;
    const int64_t waits[] = {s->model_config_file ? s->model_config_file_poll_wait_seconds : 0,
                             s->file_system_poll_wait_seconds};
    int64_t polled[] = {clock_now_ns(), clock_now_ns()};
    while (!p->server.is_draining) {
        bool is_asked = wait_for_news(p);
        bool due[] = {is_asked && s->model_config_file, is_asked};
        for (int i = 0; i < 2; i++) {
            due[i] |= waits[i] > 0 && clock_now_ns() - polled[i] >= waits[i] * SECOND;
            polled[i] = due[i] ? clock_now_ns() : polled[i];
        }
        answer_reloads(&p->server);
        Status status = due[0] ? config_update(&p->server, NULL) : OK;
        if (status) {
            serve_log("the configuration stays as it was: %s", rn_status_message(status));
            rn_status_free(status);
        }
        if (due[0] || due[1]) {
            versions_update(&p->server);
        }
        versions_collect(&p->server);
    }
}

static void drain(Server *server) {
    const Settings *s = &server->settings;
    serve_log("draining");
    answer_reloads(server);
    nanosleep(&(struct timespec){s->drain_delay_seconds}, NULL);
    server->is_closing = true;
    for (int64_t until = clock_now_ns() + s->drain_timeout_seconds * SECOND;
         (server->open_calls > 0 || server->grpc_connections > 0) && clock_now_ns() < until;) {
        nanosleep(&(struct timespec){.tv_nsec = TICK / 10}, NULL);
    }
}

static Status run(void *context) {
    Program *p = context;
    Server *server = &p->server;
    Settings *s = &server->settings;
    p->arena = arena_create(NULL);
    Status status = settings_parse(p->arena, p->words, s);
    p->is_misuse = status;
    TRY(status);
    if (s->help || s->version) {
        if (s->help) {
            settings_print_help();
        } else {
            printf("runnel %s\n", rn_version());
        }
        return OK;
    }
    TRY(settings_read_files(p->arena, s));
    TRY(s->ssl_config_file ? tls_create(p->arena, s->ssl_config_file, &server->tls) : OK);
    if (server->tls && s->rest_api_port) {
        serve_log("TLS covers gRPC alone; for REST, end it at a proxy in front of the server");
    }
    TRY(config_update(server, NULL));
    server->queues = fair_queues_create(p->arena, s);
    p->transports = arena_create(p->arena);
    p->workers = arena_create(p->arena);
    TRY(scheduler_start(p->workers, server));
    p->has_watcher = pthread_create(&p->watcher, NULL, watch, p) == 0;
    REQUIRE(p->has_watcher, RN_EXHAUSTED, "a thread did not start");
    // As in TensorFlow Serving, an open port means that the first versions have been tried.
    versions_update(server);
    REQUIRE(!s->model || server->is_draining || server_is_ready(server), RN_INVALID_MODEL,
            "%s cannot be served", s->model);
    TRY(s->grpc_socket_path ? open_socket(p, s->grpc_socket_path) : OK);
    bool rest_first = s->rest_api_port_is_given || !s->port_is_given;
    TRY(rest_first ? open_port(p, "REST", s->rest_api_port, true, rest_start) : OK);
    TRY(open_port(p, "gRPC", s->port,
                  s->port_is_given || !s->rest_api_port_is_given || !s->rest_api_port, grpc_start));
    TRY(rest_first ? OK : open_port(p, "REST", s->rest_api_port, !s->port, rest_start));
    poll_until_signal(p);
    drain(server);
    return OK;
}

int main(int argc, char **argv) {
    (void)argc;
    Program p = {argv + 1,
                 {.lock = PTHREAD_MUTEX_INITIALIZER,
                  .has_work = PTHREAD_COND_INITIALIZER,
                  .has_news = PTHREAD_COND_INITIALIZER}};
    sigemptyset(&p.signals);
    sigaddset(&p.signals, SIGTERM);
    sigaddset(&p.signals, SIGINT);
    sigaddset(&p.signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &p.signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    }

    Status status = status_protect(run, &p);
    if (status) { // a port may have opened before the fault
        p.server.is_draining = true;
        answer_reloads(&p.server);
    }
    arena_free(p.workers);
    if (p.has_watcher) {
        pthread_join(p.watcher, NULL);
    }
    arena_free(p.transports);
    versions_close(&p.server);
    while (p.server.spare_count) {
        arena_free(p.server.spare_arenas[--p.server.spare_count]);
    }
    arena_free(p.arena);
    if (!status) {
        return 0;
    }
    serve_log("%s%s", rn_status_message(status), p.is_misuse ? "\nSee `runnel serve --help`." : "");
    rn_status_free(status);
    return p.is_misuse ? EXIT_MISUSE : EXIT_FAULT;
}
