// Reading and checking a configuration, and putting it in force.
#include "serve/config.h"

#include "base/file.h"
#include "base/table.h"
#include "proto/message.h"
#include "serve/rules.h"
#include "serve/versions.h"

#include <stdlib.h>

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

// Leaves `list` NULL where the file is as it was.
static Status read_list(const Reading *r, Config *config) {
    const char *path = r->server->settings.model_config_file;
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
    return OK;
}

// Sets `config` only where there is a new one that is valid.
static Status read_config(void *context) {
    Reading *r = context;
    Config *config = NEW(r->arena = arena_create(NULL), Config);
    *config = (Config){r->server->config, r->arena};
    TRY(read_list(r, config));
    if (!config->list) {
        return OK;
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
        const Model *served = model_named(r->server->models, entry->name);
        if (served) {
            TRY(versions_check_rules(r->arena, served, entry, config->rules[i]), "model \"%s\"",
                entry->name);
        } else {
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

static void adopt(Server *server, Config *config, Model *added) {
    pthread_mutex_lock(&server->lock);
    for (Model *next; added; added = next) {
        next = added->next;
        added->next = server->models;
        server->models = added;
    }
    for (Model *model = server->models; model; model = model->next) {
        model->config = NULL;
        for (size_t i = 0; i < config->list->n_config; i++) {
            if (!strcmp(config->list->config[i]->name, model->name)) {
                model->config = config->list->config[i];
                model->rules = config->rules[i];
            }
        }
        for (Version *version = model->versions; version; version = version->next) {
            if (version->misfits_rules) {
                version->stamp = 0; // so that it is tried again
            }
        }
    }
    server->config = config;
    pthread_mutex_unlock(&server->lock);
    if (config->older) {
        serve_log("the configuration has changed");
    }
}

Status config_update(Server *server, const String *encoded) {
    Reading r = {server, encoded};
    Status status = status_protect(read_config, &r);
    if (r.config) {
        adopt(server, r.config, r.added);
        return OK;
    }
    for (Model *next; r.added; r.added = next) {
        next = r.added->next;
        free(r.added);
    }
    arena_free(r.arena);
    return status;
}

void config_collect(Server *server) {
    for (Config *newer = server->config; newer && newer->older;) {
        Config *config = newer->older;
        pthread_mutex_lock(&server->lock);
        bool is_used = config->users > 0;
        pthread_mutex_unlock(&server->lock);
        if (is_used) {
            newer = config;
        } else {
            newer->older = config->older;
            arena_free(config->arena);
        }
    }
}
