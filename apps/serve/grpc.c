// The sockets of gRPC. One thread serves every connection.
#include "serve/transport.h"

#include "base/cpu.h"
#include "serve/grpc_session.h"
#include "serve/tls.h"

#include <errno.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { TICK_MS = 200, LINGER_NS = 1000000000 };

typedef struct Grpc {
    Server *server;
    int listener, epoll;
    GrpcReturns returns;
    pthread_t thread;
    bool has_thread, needs_sweep;
    atomic_bool stops;
    struct Connection *connections;
    int64_t connection_count;
} Grpc;

typedef struct Connection {
    GrpcSession session; // first, so that it leads back here
    struct Connection *next;
    Grpc *grpc;
    int socket;
    TlsSession *tls; // or NULL
    int64_t active_ns;
    int64_t linger_until_ns; // 0 until its session has ended
    bool is_blocked, has_said_goodbye, has_hung_up;
} Connection;

static void set_blocked(Connection *c, bool is_blocked) {
    if (c->is_blocked != is_blocked) {
        c->is_blocked = is_blocked;
        epoll_ctl(c->grpc->epoll, EPOLL_CTL_MOD, c->socket,
                  &(struct epoll_event){is_blocked ? EPOLLIN | EPOLLOUT : EPOLLIN, {c}});
    }
}

static void flush(Connection *c) {
    GrpcSession *session = &c->session;
    while (grpc_session_fill(session)) {
        ssize_t sent = c->tls ? tls_send(c->tls, session->out, session->pending)
                              : send(c->socket, session->out, session->pending, MSG_NOSIGNAL);
        if (sent < 0) {
            session->is_broken = errno != EAGAIN && errno != EINTR;
            break;
        }
        memmove(session->out, session->out + sent, session->pending -= (size_t)sent);
        c->active_ns = clock_now_ns();
    }
    set_blocked(c, session->pending > 0 && (!c->tls || tls_wants_to_write(c->tls)));
    c->grpc->needs_sweep |= session->is_broken;
}

static void receive(Connection *c) {
    uint8_t bytes[GRPC_BUFFER_BYTES];
    ssize_t size =
        c->tls ? tls_receive(c->tls, bytes, sizeof bytes) : recv(c->socket, bytes, sizeof bytes, 0);
    bool is_over = size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR);
    if (c->linger_until_ns) {
        c->has_hung_up = is_over;
        c->grpc->needs_sweep |= is_over;
        return;
    }
    if (size > 0) {
        c->active_ns = clock_now_ns();
        grpc_session_receive(&c->session, bytes, (size_t)size);
    }
    c->session.is_broken |= is_over;
    flush(c);
}

static void accept_connection(Grpc *grpc) {
    struct sockaddr_storage address = {0};
    int socket = accept4(grpc->listener, (struct sockaddr *)&address, &(socklen_t){sizeof address},
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (socket < 0) {
        return;
    }
    bool has_room = grpc->connection_count < grpc->server->settings.max_connections;
    Connection *c = has_room && !grpc->server->is_closing ? calloc(1, sizeof *c) : NULL;
    if (!c) {
        close(socket);
        return;
    }
    c->session.server = grpc->server;
    c->session.returns = &grpc->returns;
    c->session.caller = socket_caller((struct sockaddr *)&address);
    c->next = grpc->connections;
    c->grpc = grpc;
    c->socket = socket;
    c->active_ns = clock_now_ns();
    grpc->connections = c;
    grpc->connection_count++;
    grpc->server->grpc_connections++;
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    c->tls = grpc->server->tls ? tls_accept(grpc->server->tls, socket) : NULL;
    c->session.is_broken =
        !grpc_session_start(&c->session) || (grpc->server->tls && !c->tls) ||
        epoll_ctl(grpc->epoll, EPOLL_CTL_ADD, socket, &(struct epoll_event){EPOLLIN, {c}}) != 0;
    flush(c);
}

// Closing a socket to which the caller still writes resets it, and loses the end of the replies.
// So an ended connection only reads, until the caller hangs up or has had time for all of them.
static void linger(Connection *c) {
    int unsent = 0;
    if (!c->linger_until_ns) {
        grpc_session_end(&c->session);
        tls_end(c->tls);
        c->tls = NULL;
        set_blocked(c, false);
        shutdown(c->socket, SHUT_WR);
    } else if (ioctl(c->socket, SIOCOUTQNSD, &unsent) != 0 || unsent == 0) {
        return;
    }
    c->linger_until_ns = clock_now_ns() + LINGER_NS;
}

// Says goodbye to idle connections, and to all in a drain, and frees those that have ended.
static void sweep(Grpc *grpc, bool closes_all) {
    int64_t idle_since = clock_now_ns() - grpc->server->settings.idle_timeout_seconds * 1000000000;
    for (Connection **link = &grpc->connections; *link;) {
        Connection *c = *link;
        bool is_idle = c->active_ns < idle_since && !grpc_session_is_waiting(&c->session);
        if ((is_idle || grpc->server->is_closing) && !c->has_said_goodbye &&
            !c->session.is_broken) {
            c->has_said_goodbye = true;
            grpc_session_say_goodbye(&c->session);
            flush(c);
        }
        bool ends_now = is_idle || closes_all || c->has_hung_up;
        if (c->session.is_broken || ends_now) {
            linger(c);
        }
        if (!ends_now && (!c->linger_until_ns || clock_now_ns() < c->linger_until_ns)) {
            link = &c->next;
            continue;
        }
        close(c->socket);
        *link = c->next;
        grpc->connection_count--;
        grpc->server->grpc_connections--;
        free(c);
    }
    grpc->needs_sweep = false;
}

static void take_finished(Grpc *grpc) {
    eventfd_read(grpc->returns.wake, &(eventfd_t){0});
    for (Call *call = atomic_exchange(&grpc->returns.calls, NULL), *next; call; call = next) {
        next = call->next;
        GrpcSession *session = grpc_call_answer(call);
        if (session) {
            flush((Connection *)session);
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
            } else if (source == &grpc->returns.wake) {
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
        eventfd_write(grpc->returns.wake, 1);
        pthread_join(grpc->thread, NULL);
    }
    close(grpc->listener);
    close(grpc->epoll);
    close(grpc->returns.wake);
}

Status grpc_start(Arena *arena, Server *server, int listener) {
    Grpc *grpc = NEW(arena, Grpc);
    *grpc = (Grpc){server, listener, epoll_create1(EPOLL_CLOEXEC),
                   .returns.wake = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
    arena_defer(arena, stop, grpc);
    grpc->has_thread = epoll_ctl(grpc->epoll, EPOLL_CTL_ADD, listener,
                                 &(struct epoll_event){EPOLLIN, {&grpc->listener}}) == 0 &&
                       epoll_ctl(grpc->epoll, EPOLL_CTL_ADD, grpc->returns.wake,
                                 &(struct epoll_event){EPOLLIN, {&grpc->returns.wake}}) == 0 &&
                       pthread_create(&grpc->thread, NULL, serve, grpc) == 0;
    REQUIRE(grpc->has_thread, RN_IO_ERROR, "the gRPC server did not start: %s", strerror(errno));
    return OK;
}
