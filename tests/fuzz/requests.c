// Requests and rules, given to a server that has a model and a worker, but no socket.
#include "fuzz.h"

#include "serve/cel.h"
#include "serve/config.h"
#include "serve/fair_queues.h"
#include "serve/grpc_session.h"
#include "serve/scheduler.h"
#include "serve/versions.h"

#include <semaphore.h>
#include <sys/eventfd.h>

// They last as long as the program.
static Server server = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};
static GrpcReturns returns;
static sem_t finished;

static Status start_server(void) {
    static char *words[] = {SERVED_MODEL,  "--model_name=m",          "--replicas=1",
                            "--threads=1", "--max_body_bytes=100000", NULL};
    static Arena *arena;
    if (!arena) {
        arena = arena_create(NULL);
        sem_init(&finished, 0, 0);
        returns.wake = eventfd(0, EFD_CLOEXEC);
        TRY(settings_parse(arena, words, &server.settings));
        TRY(config_update(&server, NULL));
        server.queues = fair_queues_create(arena, &server.settings);
        TRY(scheduler_start(arena, &server));
        versions_update(&server);
    }
    REQUIRE(server_is_ready(&server), RN_INTERNAL, "%s is not served", SERVED_MODEL);
    return OK;
}

static void wake(Call *call) {
    (void)call;
    sem_post(&finished);
}

static void release_call(void *call) {
    call_free(call);
}

static Status post(Arena *arena, Method method, String body, Call **answered) {
    TRY(start_server());
    Call *call = *answered = call_create(&server);
    arena_defer(arena, release_call, call);
    call->codec = &json_codec;
    call->method = method;
    call->model_name = string_from("m");
    call->is_zipped = body.size && body.data[0] == '\x1f';
    call->finish = wake;
    call_receive(call, body.data, body.size);
    if (!scheduler_answer(call)) {
        scheduler_enqueue(call);
        while (sem_wait(&finished) != 0) { // a signal came
        }
    }
    return call->fault ? status_clone(call->fault) : OK;
}

// The first byte is the method, and the rest is the body.
Status fuzz_json(Arena *arena, String bytes) {
    REQUIRE(bytes.size, RN_INVALID_ARGUMENT, "the input is empty");
    Call *call;
    return post(arena, (Method)((uint8_t)bytes.data[0] % (METHOD_STATUS + 1)),
                (String){bytes.data + 1, bytes.size - 1}, &call);
}

typedef struct RuleTrial {
    Call *call;
    const char *source;
    CelType type;
} RuleTrial;

static Status try_rule(void *context) {
    const RuleTrial *trial = context;
    const Cel *rule = cel_parse(trial->call->arena, trial->source, trial->type);
    CelValue value = cel_evaluate(rule, trial->call);
    String missing = cel_missing_input(trial->call->arena, rule, trial->call->signature);
    REQUIRE(!missing.size || value.error || !value.number, RN_INTERNAL,
            "a call meets a rule that was said to need \"%.*s\"", STRING_ARGS(missing));
    REQUIRE(!value.error, RN_INVALID_ARGUMENT, "%s", value.error);
    arena_copy(trial->call->arena, value.string.data, value.string.size);
    return OK;
}

Status fuzz_rules(Arena *arena, String bytes) {
    static const char body[] =
        "{\"signature_name\": \"many\", \"inputs\": {\"b\": true, \"h\": [], "
        "\"i\": [[1, 2, 3]], \"s\": [\"a\"], \"u\": [1, 2]}}";
    RuleTrial trial = {NULL, arena_copy(arena, bytes.data, bytes.size), CEL_STRING};
    TRY(post(arena, METHOD_PREDICT, string_from(body), &trial.call));
    fuzz_accept(status_protect(try_rule, &trial));
    trial.type = CEL_BOOL;
    return status_protect(try_rule, &trial);
}

static void drop_output(GrpcSession *session) {
    while (grpc_session_fill(session)) {
        session->pending = 0;
    }
}

// What a client sends after HTTP/2's preface, in two pieces. At the end it hangs up,
// sometimes on calls that are still running.
Status fuzz_grpc(Arena *arena, String bytes) {
    static const char preface[] = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0";
    TRY(start_server());
    GrpcSession *session = NEW(arena, GrpcSession);
    session->server = &server;
    session->returns = &returns;
    session->is_broken = !grpc_session_start(session);
    grpc_session_receive(session, (const uint8_t *)preface, sizeof preface - 1);
    size_t half = bytes.size / 2;
    grpc_session_receive(session, (const uint8_t *)bytes.data, half);
    drop_output(session);
    grpc_session_receive(session, (const uint8_t *)bytes.data + half, bytes.size - half);
    for (bool is_open = true; is_open || server.open_calls;) {
        if (is_open && (bytes.size % 4 == 0 || !grpc_session_is_waiting(session))) {
            drop_output(session);
            grpc_session_end(session);
            is_open = false;
            continue;
        }
        eventfd_read(returns.wake, &(eventfd_t){0});
        for (Call *call = atomic_exchange(&returns.calls, NULL), *next; call; call = next) {
            next = call->next;
            grpc_call_answer(call);
        }
    }
    REQUIRE(!session->is_broken, RN_INVALID_ARGUMENT, "the connection broke");
    return OK;
}
