// Version policies, polling, and swaps that lose no request: a version leaves only when its
// successor is available, and is freed only when its last call has ended.
#include "serve/versions.h"

#include "base/checked.h"
#include "base/file.h"
#include "base/table.h"
#include "serve/config.h"
#include "serve/rules.h"

#include <stdlib.h>
#include <sys/stat.h>

enum { KEPT_ENDED_VERSIONS = 16, MAX_STAMP_DEPTH = 4 };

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

static uint64_t place_of(Candidate candidate) {
    return hash_bytes(candidate.path, strlen(candidate.path), 0);
}

static Version *find_version(const Model *model, Candidate candidate) {
    Version *version = model->versions;
    while (version &&
           (version->number != candidate.number || version->place != place_of(candidate) ||
            version->state == VERSION_UNLOADING)) {
        version = version->next;
    }
    return version;
}

static Version *version_for(Server *server, Model *model, Candidate candidate) {
    Version *version = find_version(model, candidate);
    if (version) {
        return version;
    }
    Version **link = &model->versions;
    while (*link && (*link)->number > candidate.number) {
        link = &(*link)->next;
    }
    version = malloc(sizeof *version);
    if (!version) {
        status_unwind(status_out_of_memory());
    }
    *version = (Version){*link, model, candidate.number, place_of(candidate), VERSION_LOADING};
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

// Never waits for a call, which may take for ever.
static void unload_unused(Server *server) {
    for (Model *model = server->models; model; model = model->next) {
        for (Version *version = model->versions; version; version = version->next) {
            if (version->state != VERSION_UNLOADING) {
                continue;
            }
            pthread_mutex_lock(&server->lock);
            bool is_used = version->users > 0;
            pthread_mutex_unlock(&server->lock);
            if (!is_used) {
                servable_free(version->servable);
                version->servable = NULL;
                set_state(server, version, VERSION_END, OK);
                serve_log("%s version %jd is unloaded", model->name, (intmax_t)version->number);
            }
        }
    }
}

static int wanted_replicas(const Server *server, const Model *model) {
    int64_t most = server->settings.replicas;
    return (int)(model->config->replicas ? int_min(model->config->replicas, most) : most);
}

static void load(Server *server, Arena *arena, Version *version, const char *path) {
    enum { FIRST_GUESS_NS = 1000000 };
    uint64_t stamp = stamp_files(arena, path, 0);
    if (version->fault && stamp == version->stamp) {
        return;
    }
    unload_unused(server); // to make room
    pthread_mutex_lock(&server->lock);
    version->stamp = stamp;
    version->service_ns = FIRST_GUESS_NS;
    version->wanted_replicas = wanted_replicas(server, version->model);
    pthread_mutex_unlock(&server->lock);
    set_state(server, version, VERSION_LOADING, OK);
    Status fault = servable_load(server, path, version->wanted_replicas, &version->servable);
    if (!fault && stamp != stamp_files(arena, path, 0)) {
        fault = fail(RN_IO_ERROR, "%s changed while it was being read", path);
    }
    Status misfit = fault ? OK : rules_check(version->model->rules, version);
    version->misfits_rules = misfit;
    fault = fault ? fault : misfit;
    if (fault && version->servable) {
        servable_free(version->servable);
        version->servable = NULL;
    }
    serve_log("%s version %jd %s%s", version->model->name, (intmax_t)version->number,
              fault ? "did not load: " : "is available", fault ? rn_status_message(fault) : "");
    set_state(server, version, fault ? VERSION_END : VERSION_AVAILABLE, fault);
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

Status versions_check_rules(Arena *arena, const Model *model, const Serving__ModelConfig *config,
                            const Rules *rules) {
    Candidates found = {0};
    rn_status_free(list_candidates(arena, config->base_path, &found)); // the next poll logs it
    int64_t available = 0;
    for (size_t i = 0; i < found.count; i++) {
        if (!policy_admits(config->model_version_policy, found.at[i].number, available)) {
            continue;
        }
        const Version *version = find_version(model, found.at[i]);
        TRY(version && version->servable ? rules_check(rules, version) : OK, "version %jd",
            (intmax_t)found.at[i].number);
        available += !version || !version->fault || version->misfits_rules;
    }
    return OK;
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

// Whether a label rests on this version until the one that it now names is available.
static bool holds_label(const Version *version) {
    const Model *model = version->model;
    for (size_t i = 0; model->config && i < model->config->n_version_labels; i++) {
        const Serving__Label *label = model->config->version_labels[i];
        const SettledLabel *settled = model_settled_label(model, label->key);
        if (settled && settled->number == version->number && label->value != version->number) {
            return true;
        }
    }
    return false;
}

// Gives each version its share of the replicas. With `retires`, those that are not wanted take no
// more calls.
static void settle_versions(Server *server, Model *model, bool retires) {
    pthread_mutex_lock(&server->lock);
    for (Version *version = model->versions; version; version = version->next) {
        if (retires && version->servable && !version->is_wanted && !holds_label(version)) {
            version->state = VERSION_UNLOADING;
        }
        if (model->config) {
            version->wanted_replicas = wanted_replicas(server, model);
        }
    }
    if (server->waiting) {
        pthread_cond_broadcast(&server->has_work);
    }
    pthread_mutex_unlock(&server->lock);
}

static void update_model(Server *server, Model *model) {
    Update u = {server, model};
    for (Version *version = model->versions; version; version = version->next) {
        version->is_wanted = false;
    }
    if (!model->config) {
        settle_versions(server, model, true);
        return;
    }
    Status status = status_protect(load_wanted, &u);
    arena_free(u.arena);
    if (status && !model->is_missing) {
        serve_log("%s: %s", model->name, rn_status_message(status));
    }
    model->is_missing = status;
    settle_labels(server, model);
    // With nothing to take their place, the old versions stay.
    settle_versions(server, model, !status && u.available > 0 && !server->is_draining);
    rn_status_free(status);
}

void versions_update(Server *server) {
    for (Model *model = server->models; model; model = model->next) {
        update_model(server, model);
    }
    versions_collect(server);
}

Status versions_reload(Server *server, String encoded) {
    TRY(config_update(server, &encoded));
    versions_update(server);
    for (const Model *model = server->models; model; model = model->next) {
        Status cause = model->versions ? model->versions->fault : OK;
        REQUIRE(!model->config || model_available_version(model, -1), RN_IO_ERROR,
                "model \"%s\" has no version to serve%s%s", model->name, cause ? ": " : "",
                cause ? rn_status_message(cause) : "");
    }
    return OK;
}

static bool has_namesake(const Version *version) {
    const Version *other = version->model->versions;
    while (other && (other == version || other->number != version->number)) {
        other = other->next;
    }
    return other;
}

// The status goes on showing the last few versions that have ended.
static void forget_ended(Server *server, Model *model) {
    int kept = model->config ? KEPT_ENDED_VERSIONS : 0;
    for (Version **link = &model->versions; *link;) {
        Version *version = *link;
        if (version->is_wanted || version->servable || (!has_namesake(version) && kept-- > 0)) {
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

void versions_collect(Server *server) {
    unload_unused(server);
    for (Model **link = &server->models; *link;) {
        Model *model = *link;
        forget_ended(server, model);
        if (model->config || model->versions) {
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
    config_collect(server);
}

void versions_close(Server *server) {
    for (Model *model = server->models; model; model = model->next) {
        model->config = NULL;
    }
    versions_update(server);
    arena_free(server->config ? server->config->arena : NULL);
}
