// Sessions: checking a call's inputs, and running it on the caller's state.
#include "api/lend.h"
#include "api/limits.h"
#include "api/model.h"
#include "api/regrow.h"

#include "base/checked.h"
#include "plan/executor.h"

#include <time.h>

typedef struct SharedState {
    Arena *arena;
    State *state;
    pthread_mutex_t lock;
    atomic_int sessions;
} SharedState;

struct rn_session {
    Arena *arena;
    const rn_model *model;
    SharedState *shared;
    Executor *executor;
    Tensor *arguments; // room for those of any signature
};

typedef struct Creation {
    const rn_model *model;
    SharedState *shared; // NULL for a new state
    Arena *arena, *state_arena;
    rn_session *session;
} Creation;

static void leave_state(void *handle) {
    SharedState *shared = handle;
    if (atomic_fetch_sub(&shared->sessions, 1) == 1) {
        pthread_mutex_destroy(&shared->lock);
        arena_free(shared->arena);
    }
}

static Status create(void *context) {
    Creation *c = context;
    const rn_model *model = c->model;
    Arena *arena = c->arena = arena_create(NULL);
    limits_inherit(arena, model, "the call");
    if (!c->shared) {
        c->state_arena = arena_create(NULL);
        limits_inherit(c->state_arena, model, "the model's state");
        c->shared = NEW(c->state_arena, SharedState);
        c->shared->state = state_create(c->state_arena, model->initial);
        pthread_mutex_init(&c->shared->lock, NULL);
        c->shared->arena = c->state_arena;
        c->state_arena = NULL;
    }
    atomic_fetch_add(&c->shared->sessions, 1);
    arena_defer(arena, leave_state, c->shared);
    int64_t most = 0;
    for (size_t i = 0; i < model->signature_count; i++) {
        most = int_max(most, (int64_t)model->signatures[i].input_count);
    }
    rn_session *session = NEW(arena, rn_session);
    *session = (rn_session){arena, model, c->shared, .arguments = NEW_ARRAY(arena, Tensor, most)};
    session->executor = executor_create(arena_create(arena), &model->planner, model->threads);
    session->executor->state = c->shared->state;
    c->session = session;
    return OK;
}

static Status create_session(Creation creation, rn_session **session) {
    Status status = status_protect(create, &creation);
    if (status) {
        arena_free(creation.state_arena);
        arena_free(creation.arena);
    }
    *session = creation.session;
    return status;
}

rn_status *rn_session_create(const rn_model *model, rn_session **session) {
    return create_session((Creation){model}, session);
}

rn_status *rn_session_share(rn_session *other, rn_session **session) {
    return create_session((Creation){other->model, other->shared}, session);
}

void session_adopt_state(rn_session *session, const rn_session *from) {
    state_adopt(session->shared->state, from->shared->state);
}

void rn_session_free(rn_session *session) {
    arena_free(session ? session->arena : NULL);
}

static Status check_input(const char *name, const Type *type, const rn_tensor *input,
                          Tensor *argument) {
    static const max_align_t nothing;
    REQUIRE(input->rank >= 0 && input->rank <= MAX_RANK, RN_INVALID_ARGUMENT,
            "input \"%s\" has %d axes, past the limit of %d", name, input->rank, MAX_RANK);
    argument->dtype = (unsigned)input->dtype <= DT_STRING ? (DType)input->dtype : DT_NONE;
    argument->shape.rank = input->rank;
    for (int i = 0; i < input->rank; i++) {
        argument->shape.dims[i] = input->dims[i];
    }
    if (type->quant && dtype_is_float(argument->dtype)) {
        return fail(
            RN_INVALID_ARGUMENT,
            "input \"%s\" is quantised: it wants %s with scale %.9g and zero point %jd, not %s",
            name, describe_type(type).text, type->quant->scales[0],
            (intmax_t)type->quant->zero_points[0], dtype_name(argument->dtype));
    }
    REQUIRE(argument->dtype == type->dtype && shape_compatible(&argument->shape, &type->shape),
            RN_INVALID_ARGUMENT, "input \"%s\" wants %s, but was given %s", name,
            describe_type(type).text, describe(argument->dtype, &argument->shape).text);
    TRY(shape_check(&argument->shape), "input \"%s\"", name);
    REQUIRE(input->data || tensor_count(argument) == 0, RN_INVALID_ARGUMENT,
            "input \"%s\" has no data", name);
    argument->data = (void *)(input->data ? input->data : &nothing);
    return OK;
}

// The limit on memory follows the largest inputs so far.
static void allow_for_inputs(rn_session *session, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const Tensor *argument = &session->arguments[i];
        bytes += tensor_bytes(argument);
        for (int64_t j = argument->dtype == DT_STRING ? tensor_count(argument) : 0; j-- > 0;) {
            bytes += ((const String *)argument->data)[j].size;
        }
    }
    Budget *budget = arena_budget(session->arena);
    budget->input_bytes = bytes > budget->input_bytes ? bytes : budget->input_bytes;
}

// Takes the state's lock, unless the call is cancelled or out of time before its turn comes.
static Status wait_for_turn(rn_session *session) {
    enum { NAP_NANOSECONDS = 5000000, SECOND = 1000000000 };
    pthread_mutex_t *lock = &session->shared->lock;
    for (bool has_turn = pthread_mutex_trylock(lock) == 0; !has_turn;) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        long end = now.tv_nsec + NAP_NANOSECONDS;
        has_turn = pthread_mutex_timedlock(
                       lock, &(struct timespec){now.tv_sec + end / SECOND, end % SECOND}) == 0;
        Status status = executor_poll(session->executor);
        if (status && has_turn) {
            pthread_mutex_unlock(lock);
        }
        TRY(status, "waiting for another call to leave the state");
    }
    return OK;
}

static Status run(rn_session *session, const rn_signature *signature, const rn_tensor *inputs,
                  rn_tensor *outputs) {
    REQUIRE(signature && signature->model == session->model, RN_INVALID_ARGUMENT,
            "the signature does not belong to the session's model");
    TRY(signature->fault ? status_clone(signature->fault) : OK);
    for (size_t i = 0; i < signature->input_count; i++) {
        TRY(check_input(signature->inputs[i].name, signature->input_types[i], &inputs[i],
                        &session->arguments[signature->argument_of[i]]));
    }
    allow_for_inputs(session, signature->input_count);
    executor_begin(session->executor);
    const Routine *routine = signature->routine;
    TRY(routine ? OK : signature_specialise(signature, session->arguments, &routine));
    bool takes_turns =
        session->model->has_writers && (routine->effects & (OP_READS_STATE | OP_WRITES_STATE));
    TRY(takes_turns ? wait_for_turn(session) : OK);
    const Held *results = NULL;
    Status status = executor_call(session->executor, routine, session->arguments, &results);
    if (takes_turns) {
        pthread_mutex_unlock(&session->shared->lock);
    }
    for (size_t i = 0; !status && i < signature->output_count; i++) {
        const Tensor *result = &results[signature->result_of[i]].tensor;
        outputs[i] = (rn_tensor){(rn_dtype)result->dtype, result->shape.rank, result->shape.dims,
                                 result->data};
    }
    return status;
}

rn_status *rn_session_run(rn_session *session, const rn_signature *signature,
                          const rn_tensor *inputs, rn_tensor *outputs) {
    TRY(run(session, signature, inputs, outputs), "%s", session->model->name);
    return OK;
}

Loan *session_lend_output(rn_session *session, const rn_signature *signature, size_t output) {
    // Two outputs may be one result, and must not share memory.
    for (size_t i = 0; i < signature->output_count; i++) {
        if (i != output && signature->result_of[i] == signature->result_of[output]) {
            return NULL;
        }
    }
    return executor_lend(session->executor, signature->result_of[output]);
}

void rn_session_reset(rn_session *session) {
    if (session->model->has_writers) {
        pthread_mutex_lock(&session->shared->lock);
        state_reset(session->shared->state);
        pthread_mutex_unlock(&session->shared->lock);
    }
}

void rn_session_cancel(rn_session *session) {
    atomic_store(&session->executor->cancelled, true);
}

void rn_session_set_timeout(rn_session *session, double seconds) {
    enum { YEAR = 365 * 24 * 3600 };
    session->executor->timeout_ns =
        seconds > 0 && seconds < YEAR ? (int64_t)(seconds * 1e9) + 1 : 0;
}

void rn_session_set_poll(rn_session *session, bool (*should_stop)(void *context), void *context) {
    session->executor->should_stop = should_stop;
    session->executor->poll_context = context;
}

void rn_session_observe(rn_session *session, void (*observer)(void *context, const rn_event *event),
                        void *context) {
    session->executor->observer = observer;
    session->executor->observer_context = context;
}
