// What the server's threads share. Transports read requests into calls; the scheduler runs those
// on replicas; the main thread loads and unloads versions.
#pragma once

#include "ir/tensor.h"
#include "serve/settings.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct Call Call;
typedef struct Rules Rules;
typedef struct FairQueues FairQueues;

// With the numbers of TensorFlow Serving's ModelVersionStatus.
typedef enum VersionState {
    VERSION_LOADING = 20,
    VERSION_AVAILABLE = 30,
    VERSION_UNLOADING = 40,
    VERSION_END = 50
} VersionState;

// All of a version that has a size. It does not change while calls use it, but for `idle`.
typedef struct Servable {
    Arena *arena;
    const char *path;
    rn_model *model;
    String signature_defs;    // an encoded SignatureDefMap
    bool *batchable;          // for each signature
    rn_session **idle;        // the replicas that no call has; under the server's lock
    int idle_count, replicas; // as many as any model may have, so that its share can change
} Servable;

enum { LATENCY_BUCKETS = 16, CODE_COUNT = 17 };

typedef struct ModelMetrics {
    uint64_t requests[CODE_COUNT], latencies[LATENCY_BUCKETS], batches, batched_calls;
    double seconds;
} ModelMetrics;

typedef struct Version {
    struct Version *next; // in falling order
    struct Model *model;
    int64_t number;
    uint64_t place; // a hash of its path: after a move, two versions have one number for a while
    VersionState state;
    Status fault;       // why it did not load
    uint64_t stamp;     // of its files then
    bool misfits_rules; // that was the fault, so a new configuration may mend it
    Servable *servable;
    int wanted_replicas, users;
    bool is_wanted;
    bool is_gathering;  // a worker waits to fill a batch, so the others leave its calls alone
    int64_t service_ns; // a running mean of its calls
} Version;

static inline int version_ready_replicas(const Version *version) {
    return version->state == VERSION_AVAILABLE ? version->wanted_replicas : 0;
}

static inline bool version_has_free_replica(const Version *version) {
    return version->servable->replicas - version->servable->idle_count < version->wanted_replicas;
}

// One reading of the configuration. It lasts until it is replaced and no call uses its rules.
typedef struct Config {
    struct Config *older; // one that this replaced, and that has not been freed
    Arena *arena;
    String text;
    const Serving__ModelConfigList *list;
    const Rules **rules; // for each model
    int users;
} Config;

// The last version that was available under a label.
typedef struct SettledLabel {
    struct SettledLabel *next;
    int64_t number;
    char name[];
} SettledLabel;

typedef struct Model {
    struct Model *next;
    const Serving__ModelConfig *config; // NULL once it has left the configuration
    const Rules *rules;
    Version *versions;
    SettledLabel *labels;
    bool is_missing; // its folder lists no version, and the log has said so
    ModelMetrics metrics;
    char name[];
} Model;

// With this number, or for -1 the latest; NULL where there is none.
static inline Version *model_available_version(const Model *model, int64_t number) {
    Version *version = model->versions;
    while (version &&
           (version->state != VERSION_AVAILABLE || (number >= 0 && version->number != number))) {
        version = version->next;
    }
    return version;
}

static inline SettledLabel *model_settled_label(const Model *model, const char *name) {
    SettledLabel *label = model->labels;
    while (label && strcmp(label->name, name) != 0) {
        label = label->next;
    }
    return label;
}

enum { SPARE_ARENAS = 32, CALLER_BUCKETS = 1024 };

typedef struct Server {
    Settings settings;
    const struct Tls *tls; // for gRPC; or NULL
    // The stages of an end: no longer ready; waiting for open calls; cancelling those that are
    // left.
    atomic_bool is_draining, is_closing, is_stopping;
    atomic_llong buffered_bytes, open_calls, grpc_connections;
    atomic_llong bytes_by_caller[CALLER_BUCKETS];
    // The lock guards all below, models and versions included. Only the main thread changes which
    // of those exist, so it may read that without the lock.
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_news; // for the workers, and for the main thread
    Call *reloads;                     // that wait for the main thread, oldest first
    bool has_unused;                   // an unloading version has lost its last call
    Config *config;
    Model *models;
    FairQueues *queues;
    int waiting, running;
    bool has_ticks;       // scheduler_tick() is being called
    int refusals;         // since the last tick
    Call *held_refusals;  // until the next
    ModelMetrics unknown; // of calls to no known model
    Arena *spare_arenas[SPARE_ARENAS];
    int spare_count;
} Server;
