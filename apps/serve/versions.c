// Version policies, polling, and swaps that lose no request: a version leaves only when its
// successor is available, and is freed only when its last call has ended.
#include "serve/versions.h"

#include "base/checked.h"
#include "base/file.h"
#include "base/table.h"
#include "proto/message.h"
#include "serve/rules.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

enum { KEPT_ENDED_VERSIONS = 16, MAX_STAMP_DEPTH = 4 };

static void wait_for_users(Server *server, const int *users) {
    for (bool in_use = true; in_use;) {
        pthread_mutex_lock(&server->lock);
        in_use = *users > 0;
        pthread_mutex_unlock(&server->lock);
        if (in_use) {
            nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        }
    }
}

// ---- The configuration ----

static Status check_model(const Serving__ModelConfig *model) {
    const Serving__VersionPolicy *policy = model->model_version_policy;
    REQUIRE(*model->name && *model->base_path, RN_INVALID_ARGUMENT,
            "it needs a name and a base_path");
    REQUIRE(
        !strstr(model->base_path, "://"), RN_UNSUPPORTED,
        "%s is remote: copy or mount it to a local folder, with an init container or a CSI driver",
        model->base_path);
    REQUIRE(!*model->model_platform || !strcmp(model->model_platform, "tensorflow"), RN_UNSUPPORTED,
            "model_platform must be \"tensorflow\"");
    REQUIRE(!policy || !!policy->latest + !!policy->all + !!policy->specific <= 1,
            RN_INVALID_ARGUMENT, "it has more than one version policy");
    REQUIRE(path_kind(model->base_path) != PATH_MISSING, RN_NOT_FOUND, "%s does not exist",
            model->base_path);
    REQUIRE(!model->base.n_unknown_fields, RN_UNSUPPORTED,
            "it has a field that is not supported, such as logging_config");
    REQUIRE(model->replicas <= 256, RN_INVALID_ARGUMENT, "replicas must be at most 256");
    for (size_t i = 0; i < model->n_version_labels; i++) {
        REQUIRE(model->version_labels[i]->value >= 0, RN_INVALID_ARGUMENT,
                "label \"%s\" has a negative version", model->version_labels[i]->key);
    }
    return OK;
}

static const Serving__ModelConfigList *list_from_flags(Arena *arena, const Settings *settings) {
    Serving__ModelConfigList *list = NEW(arena, Serving__ModelConfigList);
    list->config = NEW(arena, Serving__ModelConfig *);
    serving__model_config__init(list->config[list->n_config++] = NEW(arena, Serving__ModelConfig));
    list->config[0]->name = (char *)settings->model_name;
    list->config[0]->base_path = (char *)settings->model_base_path;
    return list;
}

typedef struct Reading {
    Server *server;
    const String *encoded; // in place of the file or the flags
    Arena *arena;
    Config *config;
    Model *added;
} Reading;

static Model *model_named(Model *models, const char *name) {
    while (models && strcmp(models->name, name) != 0) {
        models = models->next;
    }
    return models;
}

// Leaves `config` NULL where the file is as it was.
static Status read_config(void *context) {
    Reading *r = context;
    const char *path = r->server->settings.model_config_file;
    Config *config = NEW(r->arena = arena_create(NULL), Config);
    config->arena = r->arena;
    const Serving__ModelServerConfig *whole;
    if (r->encoded) {
        TRY(message_decode(r->arena, &serving__model_server_config__descriptor, *r->encoded,
                           &whole));
        REQUIRE(whole->model_config_list, RN_INVALID_ARGUMENT, "it has no model_config_list");
        config->list = whole->model_config_list;
    } else if (path) {
        TRY(file_load(r->arena, path, &config->text));
        if (r->server->config && config->text.size &&
            string_equal(config->text, r->server->config->text)) {
            return OK;
        }
        TRY(config_parse(r->arena, config->text, &serving__model_server_config__descriptor, &whole),
            "%s", path);
        REQUIRE(whole->model_config_list, RN_INVALID_ARGUMENT, "%s has no model_config_list", path);
        config->list = whole->model_config_list;
    } else {
        config->list = list_from_flags(r->arena, &r->server->settings);
    }
    config->rules = NEW_ARRAY(r->arena, const Rules *, config->list->n_config);
    Table names = {.arena = r->arena};
    for (size_t i = 0; i < config->list->n_config; i++) {
        Serving__ModelConfig *entry = config->list->config[i];
        entry->base_path += strncmp(entry->base_path, "file:///", 8) == 0 ? strlen("file://") : 0;
        TRY(check_model(entry), "model \"%s\"", entry->name);
        TRY(rules_compile(r->arena, entry, &config->rules[i]), "model \"%s\"", entry->name);
        REQUIRE(!table_get(&names, string_from(entry->name)), RN_INVALID_ARGUMENT,
                "model \"%s\" is listed twice", entry->name);
        table_set(&names, string_from(entry->name), entry);
        if (!model_named(r->server->models, entry->name)) {
            Model *model = calloc(1, sizeof *model + strlen(entry->name) + 1);
            TRY(model ? OK : status_out_of_memory());
            memcpy(model->name, entry->name, strlen(entry->name) + 1);
            model->next = r->added;
            r->added = model;
        }
    }
    r->config = config;
    return OK;
}

static Status configure(Server *server, const String *encoded) {
    Reading r = {server, encoded};
    Status status = status_protect(read_config, &r);
    Config *old = server->config;
    pthread_mutex_lock(&server->lock);
    for (Model *next; r.added; r.added = next) {
        next = r.added->next;
        if (r.config) {
            r.added->next = server->models;
            server->models = r.added;
        } else {
            free(r.added);
        }
    }
    for (Model *model = server->models; model && r.config; model = model->next) {
        model->config = NULL;
        for (size_t i = 0; i < r.config->list->n_config; i++) {
            if (!strcmp(r.config->list->config[i]->name, model->name)) {
                model->config = r.config->list->config[i];
                model->rules = r.config->rules[i];
            }
        }
    }
    server->config = r.config ? r.config : old;
    pthread_mutex_unlock(&server->lock);
    if (r.config && old) {
        wait_for_users(server, &old->users);
        serve_log("the configuration has changed");
    }
    arena_free(!r.config ? r.arena : old ? old->arena : NULL);
    return status;
}

Status versions_configure(Server *server) {
    return configure(server, NULL);
}

Status versions_reload(Server *server, String encoded) {
    TRY(configure(server, &encoded));
    versions_update(server);
    for (const Model *model = server->models; model; model = model->next) {
        Status cause = model->versions ? model->versions->fault : OK;
        REQUIRE(model_available_version(model, -1), RN_IO_ERROR,
                "model \"%s\" has no version to serve%s%s", model->name, cause ? ": " : "",
                cause ? rn_status_message(cause) : "");
    }
    return OK;
}

// ---- Versions ----

typedef struct Candidate {
    int64_t number;
    const char *path;
} Candidate;

typedef ARRAY(Candidate) Candidates;

static int by_falling_number(const void *a, const void *b) {
    int64_t x = ((const Candidate *)a)->number, y = ((const Candidate *)b)->number;
    return (x < y) - (x > y);
}

// A model that is not a folder of versions is version 1.
static Status list_candidates(Arena *arena, const char *base, Candidates *found) {
    rn_names names = {0};
    bool is_model = path_kind(base) == PATH_FILE;
    TRY(is_model ? OK : folder_list(arena, base, &names));
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.names[i], *path = arena_printf(arena, "%s/%s", base, name);
        size_t digits = strspn(name, "0123456789");
        is_model |= !strcmp(name, "saved_model.pb") || !strcmp(name, "saved_model.pbtxt");
        if (digits <= 18 && !name[digits] && path_kind(path) == PATH_FOLDER) {
            ARRAY_PUSH(arena, *found, (Candidate){strtoll(name, NULL, 10), path});
        }
    }
    if (found->count == 0 && is_model) {
        ARRAY_PUSH(arena, *found, (Candidate){1, base});
    }
    REQUIRE(found->count, RN_NOT_FOUND, "%s has no numbered version folders", base);
    qsort(found->at, found->count, sizeof *found->at, by_falling_number);
    return OK;
}

// Changes when any file below the path does.
static uint64_t stamp_files(Arena *arena, const char *path, int depth) {
    struct stat info = {0};
    stat(path, &info);
    int64_t facts[] = {info.st_size, info.st_ctim.tv_sec, info.st_ctim.tv_nsec,
                       (int64_t)info.st_ino};
    uint64_t stamp = hash_bytes(facts, sizeof facts, hash_bytes(path, strlen(path), 0));
    rn_names names = {0};
    rn_status_free(
        S_ISDIR(info.st_mode) && depth < MAX_STAMP_DEPTH ? folder_list(arena, path, &names) : OK);
    for (size_t i = 0; i < names.count; i++) {
        stamp += stamp_files(arena, arena_printf(arena, "%s/%s", path, names.names[i]), depth + 1);
    }
    return stamp;
}

static Version *version_for(Server *server, Model *model, Candidate candidate) {
    int64_t number = candidate.number;
    uint64_t place = hash_bytes(candidate.path, strlen(candidate.path), 0);
    Version **link = &model->versions;
    while (*link && (*link)->number > number) {
        link = &(*link)->next;
    }
    for (Version *same = *link; same && same->number == number; same = same->next) {
        if (same->place == place) {
            return same;
        }
    }
    Version *version = malloc(sizeof *version);
    if (!version) {
        status_unwind(status_out_of_memory());
    }
    *version = (Version){*link, model, number, place, VERSION_LOADING};
    pthread_mutex_lock(&server->lock);
    *link = version;
    pthread_mutex_unlock(&server->lock);
    return version;
}

static void set_state(Server *server, Version *version, VersionState state, Status fault) {
    pthread_mutex_lock(&server->lock);
    rn_status_free(version->fault);
    version->state = state;
    version->fault = fault;
    pthread_mutex_unlock(&server->lock);
}

static void load(Server *server, Arena *arena, Version *version, const char *path) {
    enum { FIRST_GUESS_NS = 1000000 };
    uint64_t stamp = stamp_files(arena, path, 0);
    if (version->fault && stamp == version->stamp) {
        return;
    }
    uint32_t replicas = version->model->config->replicas;
    pthread_mutex_lock(&server->lock);
    version->stamp = stamp;
    version->service_ns = FIRST_GUESS_NS;
    version->wanted_replicas =
        (int)(replicas ? int_min(replicas, server->settings.replicas) : server->settings.replicas);
    pthread_mutex_unlock(&server->lock);
    set_state(server, version, VERSION_LOADING, OK);
    Status fault = servable_load(server, path, version->wanted_replicas, &version->servable);
    if (!fault && stamp != stamp_files(arena, path, 0)) {
        servable_free(version->servable);
        version->servable = NULL;
        fault = fail(RN_IO_ERROR, "%s changed while it was being read", path);
    }
    serve_log("%s version %jd %s%s", version->model->name, (intmax_t)version->number,
              fault ? "did not load: " : "is available", fault ? rn_status_message(fault) : "");
    set_state(server, version, fault ? VERSION_END : VERSION_AVAILABLE, fault);
}

static void unload(Server *server, Version *version) {
    set_state(server, version, VERSION_UNLOADING, OK);
    wait_for_users(server, &version->users);
    servable_free(version->servable);
    version->servable = NULL;
    set_state(server, version, VERSION_END, OK);
    serve_log("%s version %jd is unloaded", version->model->name, (intmax_t)version->number);
}

static bool policy_admits(const Serving__VersionPolicy *policy, int64_t number, int64_t available) {
    if (policy && policy->specific) {
        bool listed = false;
        for (size_t i = 0; i < policy->specific->n_versions; i++) {
            listed |= policy->specific->versions[i] == number;
        }
        return listed;
    }
    return (policy && policy->all) ||
           available < int_max(policy && policy->latest ? policy->latest->num_versions : 1, 1);
}

typedef struct Update {
    Server *server;
    Model *model;
    Arena *arena;
    int64_t available;
} Update;

static Status load_wanted(void *context) {
    Update *u = context;
    Candidates found = {0};
    TRY(list_candidates(u->arena = arena_create(NULL), u->model->config->base_path, &found));
    for (size_t i = 0; i < found.count && !u->server->is_draining; i++) {
        if (policy_admits(u->model->config->model_version_policy, found.at[i].number,
                          u->available)) {
            Version *version = version_for(u->server, u->model, found.at[i]);
            if (!version->servable) {
                load(u->server, u->arena, version, found.at[i].path);
            }
            version->is_wanted = true;
            u->available += version->state == VERSION_AVAILABLE;
        }
    }
    return OK;
}

static void settle_labels(Server *server, Model *model) {
    pthread_mutex_lock(&server->lock);
    for (size_t i = 0; i < model->config->n_version_labels; i++) {
        const Serving__Label *label = model->config->version_labels[i];
        if (!model_available_version(model, label->value)) {
            continue;
        }
        size_t size = strlen(label->key) + 1;
        SettledLabel *settled = model_settled_label(model, label->key);
        if (!settled && (settled = malloc(sizeof *settled + size))) {
            memcpy(settled->name, label->key, size);
            settled->next = model->labels;
            model->labels = settled;
        }
        if (settled) {
            settled->number = label->value;
        }
    }
    pthread_mutex_unlock(&server->lock);
}

static bool has_namesake(const Version *version) {
    const Version *other = version->model->versions;
    while (other && (other == version || other->number != version->number)) {
        other = other->next;
    }
    return other;
}

// Unloads what is not wanted, and forgets all but the last few of those.
static void retire(Server *server, Model *model, int kept) {
    for (Version **link = &model->versions; *link;) {
        Version *version = *link;
        if (!version->is_wanted && version->servable) {
            unload(server, version);
        }
        if (version->is_wanted || (!has_namesake(version) && kept-- > 0)) {
            link = &version->next;
            continue;
        }
        pthread_mutex_lock(&server->lock);
        *link = version->next;
        pthread_mutex_unlock(&server->lock);
        rn_status_free(version->fault);
        free(version);
    }
}

static void update_model(Server *server, Model *model) {
    Update u = {server, model};
    for (Version *version = model->versions; version; version = version->next) {
        version->is_wanted = false;
    }
    Status status = model->config ? status_protect(load_wanted, &u) : OK;
    arena_free(u.arena);
    if (status && !model->is_missing) {
        serve_log("%s: %s", model->name, rn_status_message(status));
    }
    model->is_missing = status;
    if (model->config) {
        settle_labels(server, model);
    }
    // With nothing to take their place, the old versions stay.
    if (!model->config || (!status && u.available > 0 && !server->is_draining)) {
        retire(server, model, model->config ? KEPT_ENDED_VERSIONS : 0);
    }
    rn_status_free(status);
}

void versions_update(Server *server) {
    for (Model **link = &server->models; *link;) {
        Model *model = *link;
        update_model(server, model);
        if (model->config) {
            link = &model->next;
            continue;
        }
        pthread_mutex_lock(&server->lock);
        *link = model->next;
        pthread_mutex_unlock(&server->lock);
        for (SettledLabel *next; model->labels; model->labels = next) {
            next = model->labels->next;
            free(model->labels);
        }
        free(model);
    }
}

void versions_close(Server *server) {
    for (Model *model = server->models; model; model = model->next) {
        model->config = NULL;
    }
    versions_update(server);
    arena_free(server->config ? server->config->arena : NULL);
}
