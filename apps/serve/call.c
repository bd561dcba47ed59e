// The life of a call, and the steps that both codecs share.
#include "serve/call.h"

#include "base/cpu.h"
#include "serve/rules.h"

#define ZLIB_CONST
#include <zlib.h>

Code code_of(const rn_status *status) {
    static const Code codes[] = {
        [RN_INVALID_ARGUMENT] = CODE_INVALID, [RN_INVALID_MODEL] = CODE_INVALID,
        [RN_NOT_FOUND] = CODE_NOT_FOUND,      [RN_UNSUPPORTED] = CODE_UNIMPLEMENTED,
        [RN_EXHAUSTED] = CODE_EXHAUSTED,      [RN_IO_ERROR] = CODE_UNAVAILABLE,
        [RN_CANCELLED] = CODE_CANCELLED,      [RN_DEADLINE_EXCEEDED] = CODE_DEADLINE,
        [RN_INTERNAL] = CODE_INTERNAL};
    return status ? codes[rn_status_code(status)] : CODE_OK;
}

const char *code_name(Code code) {
    static const char *const names[CODE_COUNT] = {"OK",
                                                  "CANCELLED",
                                                  [CODE_INVALID] = "INVALID_ARGUMENT",
                                                  "DEADLINE_EXCEEDED",
                                                  "NOT_FOUND",
                                                  [CODE_EXHAUSTED] = "RESOURCE_EXHAUSTED",
                                                  [CODE_UNIMPLEMENTED] = "UNIMPLEMENTED",
                                                  "INTERNAL",
                                                  "UNAVAILABLE"};
    return names[code];
}

typedef struct Creation {
    Arena *arena;
    Call *call;
} Creation;

static Status create(void *context) {
    Creation *c = context;
    c->arena = c->arena ? c->arena : arena_create(NULL);
    c->call = NEW(c->arena, Call);
    return OK;
}

Call *call_create(Server *server) {
    pthread_mutex_lock(&server->lock);
    Creation c = {server->spare_count ? server->spare_arenas[--server->spare_count] : NULL};
    pthread_mutex_unlock(&server->lock);
    rn_status_free(status_protect(create, &c));
    if (!c.call) {
        arena_free(c.arena);
        return NULL;
    }
    *c.call = (Call){server,
                     c.arena,
                     .body.arena = c.arena,
                     .reply.arena = c.arena,
                     .version_number = -1,
                     .start_ns = clock_now_ns()};
    server->open_calls++;
    return c.call;
}

void call_free(Call *call) {
    Server *server = call->server;
    Arena *arena = call->arena;
    server->buffered_bytes -= call->buffered;
    server->bytes_by_caller[call->caller % CALLER_BUCKETS] -= call->buffered;
    rn_status_free(call->fault);
    arena_reset(arena);
    pthread_mutex_lock(&server->lock);
    if (server->spare_count < SPARE_ARENAS) {
        server->spare_arenas[server->spare_count++] = arena;
        arena = NULL;
    }
    pthread_mutex_unlock(&server->lock);
    arena_free(arena);
    server->open_calls--;
}

void call_fail(Call *call, Status fault) {
    if (call->fault) {
        rn_status_free(fault);
    } else {
        call->fault = fault;
    }
}

typedef struct Attempt {
    Call *call;
    void (*step)(Call *call);
    String data;
} Attempt;

static Status attempt(void *context) {
    Attempt *a = context;
    a->step(a->call);
    return OK;
}

void call_try(Call *call, void (*step)(Call *call)) {
    if (!call->fault) {
        call_fail(call, status_protect(attempt, &(Attempt){call, step}));
    }
}

static Status check_size(Call *call, uint64_t size) {
    int64_t limit = call->server->settings.max_body_bytes;
    call->is_too_large = size > (uint64_t)limit;
    REQUIRE(!call->is_too_large, RN_EXHAUSTED, "the request is larger than the limit of %jd bytes",
            (intmax_t)limit);
    return OK;
}

static Status reserve(void *context) {
    enum { MAX_ON_TRUST = 8 << 20 };
    const Attempt *a = context;
    Text *body = &a->call->body;
    TRY(check_size(a->call, a->data.size));
    if (a->data.size > 0 && a->data.size <= MAX_ON_TRUST && !body->data) {
        body->data = arena_buffer(body->arena, body->capacity = a->data.size + 1);
        body->data[0] = 0;
    }
    return OK;
}

void call_expect(Call *call, uint64_t size) {
    call_fail(call, status_protect(reserve, &(Attempt){call, .data.size = size}));
}

static Status append(void *context) {
    const Attempt *a = context;
    Call *call = a->call;
    const Settings *settings = &call->server->settings;
    int64_t size = (int64_t)a->data.size;
    TRY(check_size(call, call->body.size + a->data.size));
    call->buffered += size;
    int64_t all = atomic_fetch_add(&call->server->buffered_bytes, size) + size;
    int64_t own =
        atomic_fetch_add(&call->server->bytes_by_caller[call->caller % CALLER_BUCKETS], size) +
        size;
    // A caller's other requests may hold as much as is left, so that a flood leaves room.
    REQUIRE(own - call->buffered <= settings->max_buffered_bytes - all, RN_EXHAUSTED,
            "the server holds too many bytes of requests: try again shortly");
    text_append(&call->body, a->data.data, a->data.size);
    return OK;
}

void call_receive(Call *call, const void *data, size_t size) {
    call->dropped += call->fault ? size : 0;
    if (!call->fault) {
        call_fail(call, status_protect(append, &(Attempt){call, .data = {data, size}}));
    }
}

bool call_is_over(Call *call) {
    if (call->deadline_ns && clock_now_ns() >= call->deadline_ns) {
        call_fail(call, fail(RN_DEADLINE_EXCEEDED, "the deadline has passed"));
    } else if (call->is_abandoned && call->is_abandoned(call)) {
        call_fail(call, fail(RN_CANCELLED, "the caller has gone"));
    } else if (call->server->is_stopping) {
        call_fail(call, fail(RN_IO_ERROR, "the server is stopping"));
    }
    return call->fault;
}

static void end_inflating(void *stream) {
    inflateEnd(stream);
}

void call_unzip(Call *call) {
    enum { GZIP_OR_ZLIB = 32 + MAX_WBITS };
    if (!call->is_zipped) {
        return;
    }
    z_stream *stream = NEW(call->arena, z_stream);
    *stream = (z_stream){(const Bytef *)call->body.data, (uInt)call->body.size};
    if (inflateInit2(stream, GZIP_OR_ZLIB) != Z_OK) {
        status_unwind(status_out_of_memory());
    }
    arena_defer(call->arena, end_inflating, stream);
    call->body = (Text){call->arena};
    call->is_zipped = false;
    for (int result = Z_OK; result != Z_STREAM_END || stream->avail_in;) {
        Bytef piece[1 << 15];
        if (result == Z_STREAM_END) {
            inflateReset(stream);
        }
        stream->next_out = piece;
        stream->avail_out = sizeof piece;
        result = inflate(stream, Z_NO_FLUSH);
        call_check(result == Z_OK || result == Z_STREAM_END, "the gzipped request is damaged: %s",
                   stream->msg ? stream->msg : "it is cut short");
        status_unwind_if(append(
            &(Attempt){call, .data = {(const char *)piece, sizeof piece - stream->avail_out}}));
    }
}

void call_decode(Call *call) {
    if (call->is_decoded) {
        return;
    }
    call_unzip(call);
    call->codec->decode(call);
    for (size_t i = 0; i < rn_signature_input_count(call->signature); i++) {
        call_check(call->inputs[i].data, "input \"%s\" is missing",
                   rn_signature_input(call->signature, i)->name);
    }
    rules_apply(call->rules, call);
    call->is_decoded = true;
}

// What the library's messages start with.
static const char *without_path(const Call *call, const rn_status *status) {
    const char *message = rn_status_message(status), *path = call->servable->path;
    size_t size = strlen(path);
    return strncmp(message, path, size) == 0 && message[size] == ':' ? message + size + 2 : message;
}

Status call_own_fault(const Call *call, Status status, rn_code code) {
    Status own = fail(code, "%s", without_path(call, status));
    rn_status_free(status);
    return own;
}

void call_choose_signature(Call *call) {
    String name = call->signature_name;
    const char *key = name.size ? arena_copy(call->arena, name.data, name.size) : NULL;
    const rn_model *model = call->servable->model;
    // Clients send this name whatever the format; a .tflite file or a graph may have no names.
    if (key && !strcmp(key, "serving_default") && rn_model_signature_count(model) == 1) {
        key = NULL;
    }
    Status status = rn_model_find_signature(model, key, &call->signature);
    if (status) {
        status_unwind(call_own_fault(
            call, status,
            rn_status_code(status) == RN_NOT_FOUND ? RN_INVALID_ARGUMENT : rn_status_code(status)));
    }
    call->inputs = NEW_ARRAY(call->arena, Tensor, rn_signature_input_count(call->signature));
    call->outputs = NEW_ARRAY(call->arena, Tensor, rn_signature_output_count(call->signature));
}

int call_find_input(const Call *call, String name) {
    for (size_t i = 0; i < rn_signature_input_count(call->signature); i++) {
        if (string_is(name, rn_signature_input(call->signature, i)->name)) {
            return (int)i;
        }
    }
    return -1;
}

int call_find_output(const Call *call, String name) {
    for (size_t i = 0; i < rn_signature_output_count(call->signature); i++) {
        if (string_is(name, rn_signature_output(call->signature, i)->name)) {
            return (int)i;
        }
    }
    return -1;
}

static const Tensor *output_named(const Call *call, const char *name) {
    int index = call_find_output(call, string_from(name));
    return index < 0 ? NULL : &call->outputs[index];
}

void call_feed_examples(Call *call, String context, const String *examples, size_t count) {
    const rn_signature *signature = call->signature;
    bool classify = call->method == METHOD_CLASSIFY;
    call_check(rn_signature_input_count(signature) == 1 &&
                   rn_signature_input(signature, 0)->dtype == RN_STRING &&
                   (classify ? output_named(call, "classes") || output_named(call, "scores")
                             : output_named(call, "outputs") != NULL),
               "signature \"%s\" is not one to %s with", rn_signature_key(signature),
               classify ? "classify" : "regress");
    call_check(count > 0, "the request has no examples");
    call_check(context.size * count <= (size_t)call->server->settings.max_body_bytes,
               "the context is too large for so many examples");
    call->inputs[0] = tensor_create(call->arena, DT_STRING, &SHAPE((Size)count));
    for (size_t i = 0; i < count; i++) {
        Text joined = {call->arena};
        if (context.size) {
            text_append(&joined, context.data, context.size);
            text_append(&joined, examples[i].data, examples[i].size);
        }
        ((String *)call->inputs[0].data)[i] =
            context.size ? (String){joined.data, joined.size} : examples[i];
    }
}

Classification call_classification(const Call *call) {
    Classification c = {output_named(call, "classes"), output_named(call, "scores"),
                        call->inputs[0].shape.dims[0]};
    const Shape *shape = &(c.scores ? c.scores : c.classes)->shape;
    call_check(
        shape->rank == 2 && shape->dims[0] == c.rows && (!c.scores || c.scores->dtype == DT_F32) &&
            (!c.classes ||
             (c.classes->dtype == DT_STRING && shape_equal(&c.classes->shape, shape))),
        "classes and scores must be string and float32 matrices with a row for each example");
    c.width = shape->dims[1];
    return c;
}

const Tensor *call_regression(const Call *call) {
    const Tensor *values = output_named(call, "outputs");
    Size rows = call->inputs[0].shape.dims[0];
    call_check(values->dtype == DT_F32 && (shape_equal(&values->shape, &SHAPE(rows)) ||
                                           shape_equal(&values->shape, &SHAPE(rows, 1))),
               "the output must hold one float32 for each example");
    return values;
}
