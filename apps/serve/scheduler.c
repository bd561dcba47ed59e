// Finding a call's version, and the workers that run queued calls.
#include "serve/scheduler.h"

#include "api/model.h"
#include "base/checked.h"
#include "base/cpu.h"
#include "serve/fair_queues.h"

#include <time.h>

// Handing a call to a worker and back costs tens of microseconds, so shorter ones stay where they
// were read. One that turns out long is abandoned after the budget, and queued.
enum { QUICK_NS = 100000, QUICK_BODY_BYTES = 16384, QUICK_BUDGET_NS = 2000000 };

// Past this many refusals in a tick, the rest wait for the next one. Otherwise a caller that
// retries at once would keep the transports busy, and everybody else waiting for them.
enum { PROMPT_REFUSALS = 8 };

static Model *find_model(Server *server, String name) {
    Model *model = server->models;
    while (model && !(model->config && string_is(name, model->name))) {
        model = model->next;
    }
    return model;
}

// A label moves only once its new version is available.
static Status follow_label(Call *call, const Model *model) {
    for (size_t i = 0; i < model->config->n_version_labels; i++) {
        const Serving__Label *label = model->config->version_labels[i];
        if (string_is(call->label, label->key)) {
            const SettledLabel *settled = model_settled_label(model, label->key);
            bool stays = settled && !model_available_version(model, label->value) &&
                         model_available_version(model, settled->number);
            call->version_number = stays ? settled->number : label->value;
            return OK;
        }
    }
    return fail(RN_INVALID_ARGUMENT, "Unrecognized servable version label: %.*s",
                STRING_ARGS(call->label));
}

// The first words of these messages are TensorFlow Serving's, which clients match.
static Status no_version(const Call *call) {
    if (call->version_number < 0) {
        return fail(RN_NOT_FOUND, "Servable not found for request: Latest(%.*s)",
                    STRING_ARGS(call->model_name));
    }
    return fail(RN_NOT_FOUND, "Servable not found for request: Specific(%.*s, %jd)",
                STRING_ARGS(call->model_name), (intmax_t)call->version_number);
}

typedef struct Admission {
    Call *call;
    Model *model;
} Admission;

static Status admit(void *context) {
    Admission *a = context;
    Call *call = a->call;
    REQUIRE(call->model_name.size, RN_INVALID_ARGUMENT, "the request names no model");
    TRY(!a->model ? no_version(call) : call->label.size ? follow_label(call, a->model) : OK);
    if (call->method == METHOD_STATUS) {
        const Version *known = a->model->versions;
        while (known && call->version_number >= 0 && known->number != call->version_number) {
            known = known->next;
        }
        TRY(known ? OK : no_version(call));
        call->codec->encode_status(call, a->model);
        return OK;
    }
    Version *version = model_available_version(a->model, call->version_number);
    if (!version) {
        return no_version(call);
    }
    call->version = version;
    call->servable = version->servable;
    call->config = call->server->config;
    call->rules = a->model->rules;
    call->version_number = version->number;
    version->users++;
    call->config->users++;
    return OK;
}

// Under the lock: the call no longer needs its version.
static void release(Call *call) {
    if (call->method < METHOD_METADATA) {
        metrics_count(&call->version->model->metrics, code_of(call->fault),
                      clock_now_ns() - call->start_ns);
    }
    call->config->users--;
    if (--call->version->users == 0 && call->version->state == VERSION_UNLOADING) {
        call->server->has_unused = true;
        pthread_cond_signal(&call->server->has_news);
    }
}

static void note_service(Version *version, int64_t taken_ns) {
    version->service_ns += (taken_ns - version->service_ns) / 4;
}

static rn_session *take_replica(Server *server, Version *version) {
    server->running++;
    return version->servable->idle[--version->servable->idle_count];
}

static void return_replica(Server *server, Version *version, rn_session *session) {
    server->running--;
    version->servable->idle[version->servable->idle_count++] = session;
    if (server->waiting) {
        pthread_cond_signal(&server->has_work);
    }
}

// A configuration names folders to read, and can unload every model.
static void check_reload(Call *call) {
    if (!call->server->settings.enable_reload_config) {
        status_unwind(
            fail(RN_UNSUPPORTED, "the server was started without --enable_reload_config"));
    }
}

static void enqueue_reload(Call *call) {
    Server *server = call->server;
    pthread_mutex_lock(&server->lock);
    Call **link = &server->reloads;
    int64_t ahead = 0;
    for (; *link; link = &(*link)->next) {
        ahead++;
    }
    bool is_late = server->is_draining,
         queued = !is_late && ahead < server->settings.queue_length_limit;
    call->next = NULL;
    *link = queued ? call : NULL;
    pthread_cond_signal(&server->has_news);
    pthread_mutex_unlock(&server->lock);
    if (!queued) {
        call_fail(call, is_late ? fail(RN_IO_ERROR, "the server is draining")
                                : fail(RN_EXHAUSTED, "too many configurations are waiting"));
        call->finish(call);
    }
}

// Such a call may wait for another, and what it writes cannot be taken back after the budget.
static bool takes_turns_at_state(const rn_signature *signature) {
    return signature->model->has_writers &&
           (!signature->routine ||
            signature->routine->effects & (OP_READS_STATE | OP_WRITES_STATE));
}

bool scheduler_answer(Call *call) {
    Server *server = call->server;
    if (call->method > METHOD_STATUS) { // it is about no one model
        call_try(call, call->method == METHOD_HEALTH ? call->codec->encode : check_reload);
        return call->method == METHOD_HEALTH || call->fault;
    }
    pthread_mutex_lock(&server->lock);
    Admission admission = {call, find_model(server, call->model_name)};
    call_fail(call, call->fault ? OK : status_protect(admit, &admission));
    Version *version = call->version;
    if (!version && call->method < METHOD_METADATA) {
        metrics_count(admission.model ? &admission.model->metrics : &server->unknown,
                      code_of(call->fault), clock_now_ns() - call->start_ns);
    }
    bool runs = version && call->method != METHOD_METADATA;
    bool quick = runs && !server->waiting && version_has_free_replica(version) &&
                 version->service_ns < QUICK_NS && call->body.size < QUICK_BODY_BYTES &&
                 !call->is_zipped && !call->tasks.count && !server->settings.batch_timeout_micros;
    rn_session *session = quick ? take_replica(server, version) : NULL;
    pthread_mutex_unlock(&server->lock);
    if (!version || (runs && !quick)) {
        return !version;
    }

    int64_t start_ns = clock_now_ns();
    call_try(call, runs ? call_decode : call->codec->encode);
    bool done =
        !runs || call->fault ||
        (!takes_turns_at_state(call->signature) && call_run(call, session, QUICK_BUDGET_NS));
    pthread_mutex_lock(&server->lock);
    if (session) {
        return_replica(server, version, session);
        note_service(version, clock_now_ns() - start_ns);
    }
    if (done) {
        release(call);
    }
    pthread_mutex_unlock(&server->lock);
    return done;
}

static void finish_all(Call *calls) {
    for (Call *next; calls; calls = next) {
        next = calls->next;
        calls->finish(calls);
    }
}

void scheduler_enqueue(Call *call) {
    if (call->method == METHOD_RELOAD) {
        enqueue_reload(call);
        return;
    }
    Server *server = call->server;
    pthread_mutex_lock(&server->lock);
    bool queued = !server->is_stopping && fair_queues_push(server->queues, call);
    if (queued) {
        server->waiting++;
    } else {
        call_fail(call,
                  server->is_stopping
                      ? fail(RN_IO_ERROR, "the server is stopping")
                      : fail(RN_EXHAUSTED,
                             "too many of this caller's requests are waiting: try again shortly"));
        release(call);
    }
    bool is_held = !queued && server->has_ticks && !server->is_stopping &&
                   ++server->refusals > PROMPT_REFUSALS;
    if (is_held) {
        call->next = server->held_refusals;
        server->held_refusals = call;
    }
    pthread_mutex_unlock(&server->lock);
    if (!queued) {
        if (!is_held) {
            call->finish(call);
        }
    } else if (server->settings.batch_timeout_micros) {
        pthread_cond_broadcast(&server->has_work); // a worker may be gathering this very call
    } else {
        pthread_cond_signal(&server->has_work);
    }
}

void scheduler_tick(Server *server) {
    pthread_mutex_lock(&server->lock);
    Call *expired = fair_queues_expire(server->queues, clock_now_ns());
    for (Call *call = expired; call; call = call->next) {
        call_is_over(call);
        release(call);
        server->waiting--;
    }
    Call *refused = server->held_refusals;
    server->held_refusals = NULL;
    server->refusals = 0;
    server->has_ticks = true;
    pthread_mutex_unlock(&server->lock);
    finish_all(expired);
    finish_all(refused);
}

static void prepare(Call *call) {
    call_is_over(call);
    call_try(call, call_decode);
}

// Lists more calls for the same version behind `first`, until the batch is full or its time is up.
static void gather(Server *server, Call *first) {
    int64_t rows = call_batch_rows(first),
            until_ns = clock_now_ns() + 1000 * server->settings.batch_timeout_micros;
    struct timespec until = {until_ns / 1000000000, until_ns % 1000000000};
    Call *last = first;
    for (int count = 1;
         rows > 0 && rows < server->settings.max_batch_size && count < MAX_BATCH_CALLS; count++) {
        pthread_mutex_lock(&server->lock);
        while (!(last->next = fair_queues_pop(server->queues, first->version)) &&
               server->settings.batch_timeout_micros &&
               pthread_cond_clockwait(&server->has_work, &server->lock, CLOCK_MONOTONIC, &until) ==
                   0) {
        }
        server->waiting -= last->next != NULL;
        pthread_mutex_unlock(&server->lock);
        if (!last->next) {
            break;
        }
        prepare(last = last->next);
        rows += int_max(call_batch_rows(last), 1);
    }
    pthread_mutex_lock(&server->lock);
    first->version->is_gathering = false;
    if (server->waiting) {
        pthread_cond_broadcast(&server->has_work);
    }
    pthread_mutex_unlock(&server->lock);
}

static void *work(void *context) {
    Server *server = context;
    pthread_mutex_lock(&server->lock);
    while (server->waiting || !server->is_stopping) {
        Call *calls = server->waiting ? fair_queues_pop(server->queues, NULL) : NULL;
        if (!calls) {
            pthread_cond_wait(&server->has_work, &server->lock);
            continue;
        }
        server->waiting--;
        Version *version = calls->version;
        rn_session *session = take_replica(server, version);
        // Two batches that waited at once would split the calls, and neither would fill.
        version->is_gathering =
            server->settings.enable_batching && server->settings.batch_timeout_micros;
        pthread_mutex_unlock(&server->lock);

        int64_t start_ns = clock_now_ns(), count = 0;
        prepare(calls);
        if (server->settings.enable_batching) {
            gather(server, calls);
        }
        int batched = calls_run(calls, session);
        for (Call *call = calls; call; call = call->next) {
            count++;
        }
        int64_t each_ns = (clock_now_ns() - start_ns) / count;

        pthread_mutex_lock(&server->lock);
        return_replica(server, version, session);
        note_service(version, each_ns);
        version->model->metrics.batches += batched > 0;
        version->model->metrics.batched_calls += (uint64_t)batched;
        for (Call *call = calls; call; call = call->next) {
            fair_queues_charge(server->queues, call, each_ns);
            release(call);
        }
        pthread_mutex_unlock(&server->lock);
        finish_all(calls);
        pthread_mutex_lock(&server->lock);
    }
    pthread_cond_broadcast(&server->has_work);
    pthread_mutex_unlock(&server->lock);
    return NULL;
}

typedef struct Workers {
    Server *server;
    pthread_t *threads;
    int count;
} Workers;

static void stop_workers(void *handle) {
    Workers *workers = handle;
    pthread_mutex_lock(&workers->server->lock);
    workers->server->is_stopping = true;
    pthread_cond_broadcast(&workers->server->has_work);
    pthread_mutex_unlock(&workers->server->lock);
    for (int i = 0; i < workers->count; i++) {
        pthread_join(workers->threads[i], NULL);
    }
}

Status scheduler_start(Arena *arena, Server *server) {
    Workers *workers = NEW(arena, Workers);
    *workers = (Workers){server, NEW_ARRAY(arena, pthread_t, (size_t)server->settings.replicas)};
    arena_defer(arena, stop_workers, workers);
    for (; workers->count < server->settings.replicas; workers->count++) {
        int error = pthread_create(&workers->threads[workers->count], NULL, work, server);
        REQUIRE(!error, RN_EXHAUSTED, "starting a worker: %s", strerror(error));
    }
    return OK;
}

bool server_is_ready(Server *server) {
    pthread_mutex_lock(&server->lock);
    bool ready = server->config && !server->is_draining;
    for (const Model *model = server->models; model; model = model->next) {
        ready &= model_available_version(model, -1) || !model->config;
    }
    pthread_mutex_unlock(&server->lock);
    return ready;
}
