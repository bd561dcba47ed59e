// Loading one version: its model, replicas, signature definitions and warm-up requests.
#include "serve/versions.h"

#include "api/owned.h"
#include "base/crc32c.h"
#include "formats/tensorflow/model.pb-c.h"
#include "formats/tensorflow/outline.h"
#include "formats/tensorflow/read.h"
#include "proto/tensor.h"
#include "serve/proto.h"

#include <endian.h>
#include <malloc.h>

typedef struct Loading {
    Server *server;
    const char *folder;
    int warm_replicas;
    Arena *arena, *scratch;
    Servable *servable;
} Loading;

static bool has_file(const Loading *l, const char *name) {
    return path_kind(arena_printf(l->scratch, "%s/%s", l->folder, name)) == PATH_FILE;
}

static Status find_model(const Loading *l, const char **path) {
    static const char *const endings[] = {".tflite", ".pb", ".pbtxt", ".mlir"};
    *path = l->folder;
    if (l->server->settings.prefer_tflite_model && has_file(l, "model.tflite")) {
        *path = arena_printf(l->scratch, "%s/model.tflite", l->folder);
        return OK;
    }
    if (path_kind(l->folder) == PATH_FILE || has_file(l, "saved_model.pb") ||
        has_file(l, "saved_model.pbtxt")) {
        return OK;
    }
    rn_names names;
    TRY(folder_list(l->scratch, l->folder, &names));
    int found = 0;
    for (size_t i = 0; i < names.count; i++) {
        const char *ending = strrchr(names.names[i], '.');
        for (size_t j = 0; ending && j < COUNT_OF(endings); j++) {
            if (!strcmp(ending, endings[j]) && strcmp(names.names[i], "fingerprint.pb") != 0) {
                *path = arena_printf(l->scratch, "%s/%s", l->folder, names.names[i]);
                found++;
            }
        }
    }
    REQUIRE(found == 1, RN_NOT_FOUND,
            "%s must hold saved_model.pb, or one .tflite, .pb, .pbtxt or .mlir file", l->folder);
    return OK;
}

static void put_tensor_info(Text *out, uint32_t field, const rn_tensor_info *info) {
    size_t entry = wire_open(out, field);
    wire_put_bytes(out, 1, string_from(info->name));
    size_t value = wire_open(out, 2);
    wire_put_bytes(out, 1, string_from(info->name));
    wire_put_number(out, 2, WIRE_VARINT, (uint64_t)dtype_to_proto((DType)info->dtype));
    shape_to_proto(out, 3, info->rank, info->dims);
    wire_close(out, value);
    wire_close(out, entry);
}

// For formats that have no SignatureDefs.
static void describe_signatures(Text *out, const rn_model *model) {
    for (size_t i = 0; i < rn_model_signature_count(model); i++) {
        const rn_signature *signature = rn_model_signature(model, i);
        const char *key = rn_signature_key(signature);
        size_t entry = wire_open(out, 1);
        wire_put_bytes(out, 1, string_from(*key ? key : "serving_default"));
        size_t value = wire_open(out, 2);
        for (size_t j = 0; j < rn_signature_input_count(signature); j++) {
            put_tensor_info(out, 1, rn_signature_input(signature, j));
        }
        for (size_t j = 0; j < rn_signature_output_count(signature); j++) {
            put_tensor_info(out, 2, rn_signature_output(signature, j));
        }
        wire_put_bytes(out, 3, string_from("tensorflow/serving/predict"));
        wire_close(out, value);
        wire_close(out, entry);
    }
}

static Status copy_signatures(const Loading *l, Text *out) {
    enum { SIGNATURE_DEF = 5 };
    const File *file;
    String bytes, meta_graph;
    TRY(file_open(l->scratch, arena_printf(l->scratch, "%s/saved_model.pb", l->folder), &file));
    TRY(outline_read(l->scratch, file, &tf__saved_model__descriptor, &bytes));
    TRY(saved_model_choose(l->scratch, bytes, l->server->settings.tags, &meta_graph));
    Wire wire = wire_from(meta_graph);
    for (WireField field; wire_next(&wire, &field);) {
        if (field.number == SIGNATURE_DEF) {
            wire_put_bytes(out, 1, field.bytes);
        }
    }
    return OK;
}

// Takes the first record off a TFRecord file.
static Status next_record(String *file, String *record) {
    enum { HEADER = 12, FOOTER = 4 };
    uint64_t size = 0;
    uint32_t checksum;
    REQUIRE(file->size >= HEADER + FOOTER, RN_INVALID_MODEL, "it is cut short");
    memcpy(&size, file->data, sizeof size);
    size = le64toh(size);
    REQUIRE(size <= file->size - HEADER - FOOTER, RN_INVALID_MODEL,
            "it is cut short, or not a plain TFRecord file");
    *record = (String){file->data + HEADER, size};
    memcpy(&checksum, record->data + size, sizeof checksum);
    REQUIRE(le32toh(checksum) == crc32c_mask(crc32c_extend(0, record->data, size)),
            RN_INVALID_MODEL, "a checksum is wrong");
    *file = (String){record->data + size + FOOTER, file->size - HEADER - FOOTER - size};
    return OK;
}

static bool is_draining(void *server) {
    return ((Server *)server)->is_draining;
}

static bool is_abandoned(Call *call) {
    return is_draining(call->server);
}

// Runs a PredictionLog's request: on each replica, unless it would write the state again.
static Status replay(const Loading *l, String log) {
    static const uint32_t fields[] = {
        [METHOD_PREDICT] = 6, [METHOD_CLASSIFY] = 2, [METHOD_REGRESS] = 3, [METHOD_MULTI] = 4};
    for (Method method = METHOD_PREDICT; method < COUNT_OF(fields); method++) {
        String request =
            fields[method] ? wire_find(wire_find(log, fields[method]), 1) : (String){0};
        if (!request.data) {
            continue;
        }
        bool writes_state = false;
        for (int i = 1; i <= l->warm_replicas && !writes_state; i++) {
            Arena *arena = arena_create(l->scratch);
            Call call = {l->server,        arena,
                         &proto_codec,     method,
                         .body = {arena},  .is_abandoned = is_abandoned,
                         .reply = {arena}, .servable = l->servable};
            text_append(&call.body, request.data, request.size);
            call_try(&call, proto_read_model_spec);
            call_try(&call, call_decode);
            call_run(&call, l->servable->idle[l->servable->replicas - i], 0);
            arena_free(arena);
            TRY(call.fault);
            writes_state = call.tasks.count || rn_signature_writes_state(call.signature);
        }
        return OK;
    }
    serve_log("%s: a warm-up request that is for no method of this server is left out", l->folder);
    return OK;
}

static Status warm_up(const Loading *l) {
    enum { MAX_RECORDS = 1000 };
    static const char name[] = "assets.extra/tf_serving_warmup_requests";
    String file = {0}, record = {0};
    TRY(has_file(l, name)
            ? file_load(l->scratch, arena_printf(l->scratch, "%s/%s", l->folder, name), &file)
            : OK);
    for (int i = 0; file.size; i++) {
        REQUIRE(i < MAX_RECORDS, RN_INVALID_MODEL, "%s has more than %d records", name,
                MAX_RECORDS);
        TRY(next_record(&file, &record), "%s", name);
        TRY(replay(l, record), "warm-up request %d", i);
    }
    return OK;
}

static Status load(void *context) {
    Loading *l = context;
    const Settings *settings = &l->server->settings;
    Arena *arena = l->arena = arena_create(NULL);
    l->scratch = arena_create(arena);
    Servable *s = l->servable = NEW(arena, Servable);
    int replicas = (int)settings->replicas;
    const char *path;
    TRY(find_model(l, &path));
    *s = (Servable){arena, arena_printf(arena, "%s", path),
                    .idle = NEW_ARRAY(arena, rn_session *, (size_t)replicas),
                    .idle_count = replicas, .replicas = replicas};
    TRY(rn_model_load(path,
                      &(rn_options){settings->signature, settings->tags,
                                    .threads = (int)settings->threads, .isa = settings->isa,
                                    .precision = settings->precision, .should_stop = is_draining,
                                    .stop_context = l->server},
                      &s->model));
    arena_own_model(arena, s->model);
    for (int i = 0; i < replicas; i++) {
        TRY(i ? rn_session_share(s->idle[0], &s->idle[i])
              : rn_session_create(s->model, &s->idle[0]));
        arena_own_session(arena, s->idle[i]);
    }
    Text defs = {arena};
    if (path == l->folder && has_file(l, "saved_model.pb")) {
        TRY(copy_signatures(l, &defs));
    } else {
        describe_signatures(&defs, s->model);
    }
    s->signature_defs = (String){text_string(&defs), defs.size};
    s->batchable = NEW_ARRAY(arena, bool, rn_model_signature_count(s->model));
    for (size_t i = 0; settings->enable_batching && i < rn_model_signature_count(s->model); i++) {
        const rn_signature *signature = rn_model_signature(s->model, i);
        s->batchable[i] = rows_are_independent(l->scratch, signature);
        if (!s->batchable[i]) {
            serve_log("%s: signature \"%s\" runs unbatched: its rows are not provably independent",
                      path, rn_signature_key(signature));
        }
    }
    TRY(settings->enable_model_warmup ? warm_up(l) : OK);
    arena_free(l->scratch);
    return OK;
}

static void release(Arena *arena) {
    arena_free(arena);
    malloc_trim(0);
}

Status servable_load(Server *server, const char *path, int warm_replicas, Servable **servable) {
    Loading loading = {server, path, warm_replicas};
    Status status = status_protect(load, &loading);
    *servable = status ? NULL : loading.servable;
    release(status ? loading.arena : NULL);
    return status;
}

void servable_free(Servable *servable) {
    release(servable->arena);
}
