// Sessions. Each set of feeds, fetches and targets is compiled when it is first run.
//
// While none of them writes state, each has a model of its own. After that they are signatures of
// one model, which is compiled again, and takes over the state, whenever a new one comes.
#include "api.h"

#include "api/regrow.h"

// Inputs and outputs up to this many need no allocation.
enum { FEW = 16 };

// A compiled model, and the workspaces that no thread is using.
typedef struct Engine {
    rn_model *model;
    rn_session *first; // holds the state
    ARRAY(rn_session *) idle;
    size_t session_count;
    Arena *arena;
} Engine;

typedef struct Route {
    Request request;
    Engine *engine;
    const rn_signature *signature;
    size_t *input_places, *output_places; // in the signature
    int *output_types;
} Route;

struct TF_Session {
    Arena *arena;
    TF_Graph *graph;
    int threads;
    pthread_rwlock_t routes_lock; // calls read, and compiling writes
    pthread_mutex_t idle_lock;
    ARRAY(Route) routes;
    ARRAY(Cut) cuts; // one for each route
    bool has_writer, is_closed;
};

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status) {
    if (options && options->is_remote) {
        report(status, fail(RN_UNSUPPORTED, "Runnel does not serve remote targets"));
        return NULL;
    }
    TF_Session *session = malloc(sizeof *session);
    Arena *arena = session ? try_arena() : NULL;
    report(status, arena ? OK : status_out_of_memory());
    if (!arena) {
        free(session);
        return NULL;
    }
    *session = (TF_Session){arena, graph, options ? options->threads : 0, WRITERS_FIRST,
                            PTHREAD_MUTEX_INITIALIZER};
    atomic_fetch_add(&graph->owners, 1);
    return session;
}

TF_API void TF_CloseSession(TF_Session *session, TF_Status *status) {
    pthread_rwlock_wrlock(&session->routes_lock);
    session->is_closed = true;
    pthread_rwlock_unlock(&session->routes_lock);
    report(status, OK);
}

void TF_DeleteSession(TF_Session *session, TF_Status *status) {
    if (session) {
        arena_free(session->arena);
        TF_DeleteGraph(session->graph);
        free(session);
    }
    report(status, OK);
}

// ---- Compiling ----

typedef struct Addition {
    TF_Session *session;
    const Request *request;
    Arena *arena; // of the new route and its engine
    bool
        is_taken; // the session uses that arena; otherwise it goes, as a fault may come in each run
} Addition;

static void engine_release(void *handle) {
    Engine *engine = handle;
    for (size_t i = 0; i < engine->idle.count; i++) {
        rn_session_free(engine->idle.at[i]);
    }
    rn_model_free(engine->model);
    *engine = (Engine){.arena = engine->arena};
}

static Status engine_create(const Addition *job, const Cut *cuts, size_t count, Engine **made) {
    const TF_Session *session = job->session;
    Engine *engine = *made = NEW(job->arena, Engine);
    engine->arena = job->arena;
    arena_defer(job->arena, engine_release, engine);
    ARRAY_PUSH(job->arena, engine->idle, NULL);
    TRY(graph_compile(session->graph, cuts, count, session->threads, &engine->model));
    TRY(rn_session_create(engine->model, &engine->first));
    engine->idle.at[0] = engine->first;
    engine->session_count = 1;
    return OK;
}

static Status route_connect(Route *route, Engine *engine, size_t index, Arena *arena) {
    const Request *request = &route->request;
    route->engine = engine;
    TRY(rn_model_find_signature(engine->model, arena_printf(arena, "%zu", index),
                                &route->signature));
    for (int i = 0; i < request->input_count; i++) {
        TRY(rn_signature_find_input(route->signature, output_name(arena, request->inputs[i]),
                                    &route->input_places[i]));
    }
    for (int i = 0; i < request->output_count; i++) {
        TRY(rn_signature_find_output(route->signature, output_name(arena, request->outputs[i]),
                                     &route->output_places[i]));
    }
    return OK;
}

static Status add_port(const Addition *job, TF_Output output, Ports *ports) {
    const TF_Session *session = job->session;
    REQUIRE(output.operation && output.operation->graph == session->graph, RN_INVALID_ARGUMENT,
            "an operation is NULL, or belongs to another graph");
    TRY(node_decode(session->graph->index, output.operation->node));
    const char *name = output.index == CONTROL_EDGE
                           ? arena_printf(job->arena, "^%s", output.operation->node->name.data)
                           : output_name(job->arena, output);
    ARRAY_PUSH(job->arena, *ports, (Port){name, name});
    return OK;
}

static Status describe_route(const Addition *job, Route *route, Cut *cut) {
    const Request *request = job->request;
    Arena *arena = job->arena;
#define COPY(array, count)                                                                         \
    (void *)arena_copy(arena, request->array, request->count * sizeof *request->array)
    *route = (Route){*request, .input_places = NEW_ARRAY(arena, size_t, request->input_count),
                     .output_places = NEW_ARRAY(arena, size_t, request->output_count),
                     .output_types = NEW_ARRAY(arena, int, request->output_count)};
    route->request.inputs = COPY(inputs, input_count);
    route->request.outputs = COPY(outputs, output_count);
    route->request.targets = COPY(targets, target_count);
#undef COPY
    cut->frees_shapes = request->frees_shapes;
    Table fetched = {.arena = arena};
    for (int i = 0; i < request->input_count; i++) {
        TRY(add_port(job, request->inputs[i], &cut->feeds));
    }
    for (int i = 0; i < request->output_count; i++) {
        TF_Output output = request->outputs[i];
        TRY(add_port(job, output, &cut->fetches));
        route->output_types[i] =
            node_output_type(output.operation->node, output.index) % REFERENCE_OFFSET;
        TableEntry *entry =
            table_entry(&fetched, string_from(cut->fetches.at[cut->fetches.count - 1].key));
        cut->fetches.count -= entry->value != NULL;
        entry->value = route;
    }
    for (int i = 0; i < request->target_count; i++) {
        TRY(add_port(job, (TF_Output){request->targets[i], CONTROL_EDGE}, &cut->fetches));
    }
    return OK;
}

// Moves the new route, and those before it, to one model.
static Status unite_routes(Addition *job, Route *newest) {
    TF_Session *session = job->session;
    size_t count = session->routes.count;
    Engine *engine;
    TRY(engine_create(job, session->cuts.at, count + 1, &engine));
    if (session->has_writer) {
        session_adopt_state(engine->first, session->routes.at[0].engine->first);
    }
    TRY(route_connect(newest, engine, count, job->arena));
    job->is_taken = true;
    for (size_t i = 0; i < count; i++) {
        Engine *old = session->routes.at[i].engine;
        TRY(route_connect(&session->routes.at[i], engine, i, job->arena));
        engine_release(old);
    }
    return OK;
}

static Status add_route(void *context) {
    Addition *job = context;
    TF_Session *session = job->session;
    job->arena = arena_create(session->arena);
    Route route;
    Cut cut = {0};
    TRY(describe_route(job, &route, &cut));
    session->cuts.count = session->routes.count;
    ARRAY_PUSH(session->arena, session->cuts, cut);
    bool writes = session->has_writer;
    Engine *alone = NULL;
    if (!writes) {
        TRY(engine_create(job, &cut, 1, &alone));
        TRY(route_connect(&route, alone, 0, job->arena));
        writes = rn_signature_writes_state(route.signature);
    }
    if (writes && session->routes.count) {
        if (alone) {
            engine_release(alone);
        }
        TRY(unite_routes(job, &route));
    }
    ARRAY_PUSH(session->arena, session->routes, route);
    session->has_writer = writes;
    job->is_taken = true;
    return OK;
}

// ---- Running ----

static bool same_outputs(const TF_Output *a, const TF_Output *b, int count) {
    for (int i = 0; i < count; i++) {
        if (a[i].operation != b[i].operation || a[i].index != b[i].index) {
            return false;
        }
    }
    return true;
}

static const Route *find_route(const TF_Session *session, const Request *b) {
    for (size_t i = 0; i < session->routes.count; i++) {
        const Request *a = &session->routes.at[i].request;
        if (a->input_count == b->input_count && a->output_count == b->output_count &&
            a->target_count == b->target_count && a->frees_shapes == b->frees_shapes &&
            same_outputs(a->inputs, b->inputs, a->input_count) &&
            same_outputs(a->outputs, b->outputs, a->output_count) &&
            (!a->target_count ||
             memcmp(a->targets, b->targets, a->target_count * sizeof *a->targets) == 0)) {
            return &session->routes.at[i];
        }
    }
    return NULL;
}

// The list of idle workspaces has room for them all, so that giving one back cannot fail.
static Status add_workspace(void *context) {
    Engine *engine = context;
    if (engine->session_count == engine->idle.capacity) {
        engine->idle.at = arena_grow(engine->arena, engine->idle.at, &engine->idle.capacity,
                                     sizeof *engine->idle.at);
    }
    TRY(rn_session_share(engine->first, engine->idle.at));
    engine->idle.count = 1;
    engine->session_count++;
    return OK;
}

static Status run_on(rn_session *workspace, const Route *route, TF_Tensor *const *inputs,
                     TF_Tensor **outputs, rn_tensor *views, void **owned) {
    const Request *request = &route->request;
    rn_tensor *results = views + request->input_count;
    for (int i = 0; i < request->input_count; i++) {
        TRY(tensor_view(inputs[i], &views[route->input_places[i]], &owned[i]));
    }
    TRY(rn_session_run(workspace, route->signature, views, results));
    for (int i = 0; i < request->output_count; i++) {
        outputs[i] = tensor_copy_out(&results[route->output_places[i]], route->output_types[i]);
        if (!outputs[i]) {
            return status_out_of_memory();
        }
    }
    return OK;
}

static Status run_route(TF_Session *session, const Route *route, TF_Tensor *const *inputs,
                        TF_Tensor **outputs) {
    Engine *engine = route->engine;
    pthread_mutex_lock(&session->idle_lock);
    Status status = engine->idle.count ? OK : status_protect(add_workspace, engine);
    rn_session *workspace = status ? NULL : engine->idle.at[--engine->idle.count];
    pthread_mutex_unlock(&session->idle_lock);
    TRY(status);

    size_t count = (size_t)route->request.input_count + route->request.output_count;
    rn_tensor few_views[FEW];
    void *few_owned[FEW] = {0};
    rn_tensor *views = count <= FEW ? few_views : calloc(count, sizeof *views);
    void **owned = count <= FEW ? few_owned : calloc(count, sizeof *owned);
    status = views && owned ? run_on(workspace, route, inputs, outputs, views, owned)
                            : status_out_of_memory();
    for (int i = 0; owned && i < route->request.input_count; i++) {
        free(owned[i]);
    }
    if (count > FEW) {
        free(views);
        free(owned);
    }

    pthread_mutex_lock(&session->idle_lock);
    engine->idle.at[engine->idle.count++] = workspace;
    pthread_mutex_unlock(&session->idle_lock);
    return status;
}

static bool fits_declared_shapes(const Route *route, TF_Tensor *const *inputs) {
    bool fits = true;
    for (int i = 0; i < route->request.input_count && inputs[i]; i++) {
        const rn_tensor_info *info = rn_signature_input(route->signature, route->input_places[i]);
        fits &= info->rank < 0 || info->rank == inputs[i]->rank;
        for (int axis = 0; fits && axis < info->rank; axis++) {
            fits = info->dims[axis] < 0 || info->dims[axis] == inputs[i]->dims[axis];
        }
    }
    return fits;
}

// TensorFlow's C API does not hold a feed to its declared shape. One that differs takes a second
// route, which is compiled without that knowledge.
Status session_run(TF_Session *session, const Request *request, TF_Tensor *const *inputs,
                   TF_Tensor **outputs) {
    REQUIRE(request->input_count >= 0 && request->output_count >= 0 && request->target_count >= 0 &&
                (request->output_count || request->target_count),
            RN_INVALID_ARGUMENT, "a run needs something to fetch, or a target");
    for (int i = 0; i < request->output_count; i++) {
        outputs[i] = NULL;
    }
    const char *edit = session->graph->refused_edit;
    REQUIRE(!edit, RN_UNSUPPORTED, "Runnel does not serve %s", edit);
    Status status = OK;
    pthread_rwlock_rdlock(&session->routes_lock);
    if (!find_route(session, request)) {
        pthread_rwlock_unlock(&session->routes_lock);
        pthread_rwlock_wrlock(&session->routes_lock);
        if (!find_route(session, request)) {
            Addition job = {session, request};
            status = graph_locked(session->graph, add_route, &job);
            arena_free(job.is_taken ? NULL : job.arena);
        }
    }
    const Route *route = status ? NULL : find_route(session, request);
    bool misfits = route && !request->frees_shapes && !fits_declared_shapes(route, inputs);
    if (route && !misfits) {
        status = session->is_closed ? fail(RN_CANCELLED, "the session has been closed")
                                    : run_route(session, route, inputs, outputs);
    }
    pthread_rwlock_unlock(&session->routes_lock);
    if (misfits) {
        Request freed = *request;
        freed.frees_shapes = true;
        return session_run(session, &freed, inputs, outputs);
    }
    for (int i = 0; status && i < request->output_count; i++) {
        TF_DeleteTensor(outputs[i]);
        outputs[i] = NULL;
    }
    return status;
}

TF_API void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options,
                          const TF_Output *inputs, TF_Tensor *const *input_values, int input_count,
                          const TF_Output *outputs, TF_Tensor **output_values, int output_count,
                          TF_Operation *const *targets, int target_count, TF_Buffer *run_metadata,
                          TF_Status *status) {
    (void)run_options;
    (void)run_metadata;
    Request request = {inputs, outputs, targets, input_count, output_count, target_count};
    report(status, session_run(session, &request, input_values, output_values));
}
