// Metrics in Prometheus' text format.
#include "serve/scheduler.h"

// The first bucket's bound; each later one doubles it, and the last has none.
static const double FIRST_BOUND_SECONDS = 0.000125;

void metrics_count(ModelMetrics *metrics, Code code, int64_t nanoseconds) {
    double seconds = (double)nanoseconds * 1e-9;
    int bucket = 0;
    while (bucket + 1 < LATENCY_BUCKETS && seconds > FIRST_BOUND_SECONDS * (1 << bucket)) {
        bucket++;
    }
    metrics->requests[code]++;
    metrics->latencies[bucket]++;
    metrics->seconds += seconds;
}

// Starts a sample, and leaves its labels open.
static void open_sample(Text *out, const char *metric, const char *model) {
    text_printf(out, "%s{model_name=\"", metric);
    for (const char *at = model; *at; at++) {
        if (strchr("\\\"\n", *at)) {
            text_putc(out, '\\');
        }
        text_putc(out, *at == '\n' ? 'n' : *at);
    }
    text_putc(out, '"');
}

static void write_requests(Text *out, const char *metric, const char *name,
                           const ModelMetrics *metrics) {
    for (int code = 0; code < CODE_COUNT; code++) {
        if (metrics->requests[code]) {
            open_sample(out, metric, name);
            text_printf(out, ",status=\"%s\"} %ju\n", code_name((Code)code),
                        (uintmax_t)metrics->requests[code]);
        }
    }
}

static void write_latencies(Text *out, const Model *model) {
    uintmax_t total = 0;
    for (int i = 0; i < LATENCY_BUCKETS; i++) {
        open_sample(out, "runnel_request_seconds_bucket", model->name);
        if (i + 1 < LATENCY_BUCKETS) {
            text_printf(out, ",le=\"%g", FIRST_BOUND_SECONDS * (1 << i));
        } else {
            text_puts(out, ",le=\"+Inf");
        }
        text_printf(out, "\"} %ju\n", total += model->metrics.latencies[i]);
    }
    open_sample(out, "runnel_request_seconds_sum", model->name);
    text_printf(out, "} %.9f\n", model->metrics.seconds);
    open_sample(out, "runnel_request_seconds_count", model->name);
    text_printf(out, "} %ju\n", total);
}

static Status write_all(void *context) {
    // The second name is TensorFlow Serving's, for dashboards that exist.
    static const char *const counters[] = {"runnel_requests_total",
                                           ":tensorflow:serving:request_count"};
    Call *call = context;
    const Server *server = call->server;
    Text *out = &call->reply;
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        text_printf(out, "# TYPE %s counter\n", counters[i]);
        write_requests(out, counters[i], "", &server->unknown);
        for (const Model *model = server->models; model; model = model->next) {
            write_requests(out, counters[i], model->name, &model->metrics);
        }
    }
    text_puts(out, "# TYPE runnel_request_seconds histogram\n");
    for (const Model *model = server->models; model; model = model->next) {
        write_latencies(out, model);
    }
    for (int calls = 0; calls < 2; calls++) {
        const char *metric = calls ? "runnel_batched_requests_total" : "runnel_batches_total";
        text_printf(out, "# TYPE %s counter\n", metric);
        for (const Model *model = server->models; model; model = model->next) {
            open_sample(out, metric, model->name);
            text_printf(out, "} %ju\n",
                        (uintmax_t)(calls ? model->metrics.batched_calls : model->metrics.batches));
        }
    }
    text_puts(out, "# TYPE runnel_replicas_ready gauge\n");
    for (const Model *model = server->models; model; model = model->next) {
        for (const Version *version = model->versions; version; version = version->next) {
            if (!version->next || version->next->number != version->number) {
                const Version *ready = model_available_version(model, version->number);
                open_sample(out, "runnel_replicas_ready", model->name);
                text_printf(out, ",version=\"%jd\"} %d\n", (intmax_t)version->number,
                            ready ? version_ready_replicas(ready) : 0);
            }
        }
    }
    text_printf(out,
                "# TYPE runnel_requests_waiting gauge\nrunnel_requests_waiting %d\n# TYPE "
                "runnel_replicas_busy gauge\nrunnel_replicas_busy %d\n",
                server->waiting, server->running);
    return OK;
}

void metrics_write(Call *call) {
    pthread_mutex_lock(&call->server->lock);
    call_fail(call, status_protect(write_all, call));
    pthread_mutex_unlock(&call->server->lock);
}
