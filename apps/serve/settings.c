// Reading flags as TensorFlow Serving spells them.
#include "serve/settings.h"

#include "base/checked.h"
#include "base/cpu.h"
#include "base/file.h"
#include "ops/machine.h"
#include "proto/message.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

typedef enum FlagKind { FLAG_TEXT, FLAG_NUMBER, FLAG_SWITCH } FlagKind;

typedef struct Flag {
    const char *name;
    FlagKind kind;
    size_t offset;
    const char *help;
    int64_t initial, min, max;
} Flag;

#define TEXT(name, help)                                                                           \
    { #name, FLAG_TEXT, offsetof(Settings, name), help }
#define NUMBER(name, initial, min, max, help)                                                      \
    { #name, FLAG_NUMBER, offsetof(Settings, name), help, initial, min, max }
#define SWITCH(name, initial, help)                                                                \
    { #name, FLAG_SWITCH, offsetof(Settings, name), help, initial }

enum { DAY = 86400 };

static const Flag flags[] = {
    TEXT(host, "the address to listen on (127.0.0.1)"),
    NUMBER(port, 8500, 0, 65535, "for gRPC; 0 for none"),
    NUMBER(rest_api_port, 8501, 0, 65535, "for REST; 0 for none"),
    TEXT(grpc_socket_path, "a Unix socket for gRPC, beside the port"),
    TEXT(ssl_config_file, "keys for TLS on gRPC"),
    TEXT(model_name, "the name to serve under"),
    TEXT(model_base_path, "a folder of numbered versions"),
    TEXT(model_config_file, "several models, with policies, labels and rules"),
    NUMBER(model_config_file_poll_wait_seconds, 0, -1, INT32_MAX, "0 reads it once"),
    NUMBER(file_system_poll_wait_seconds, 1, -1, INT32_MAX, "0 looks only at the start"),
    SWITCH(enable_reload_config, false, "let any gRPC caller replace the configuration"),
    TEXT(saved_model_tags, "the tag set, with commas"),
    TEXT(signature, "for requests that name none"),
    SWITCH(prefer_tflite_model, false, "serve model.tflite where a version has both"),
    SWITCH(enable_model_warmup, true, "run a version's warm-up requests first"),
    SWITCH(enable_batching, false, "join requests whose rows are independent"),
    TEXT(batching_parameters_file, "the size of batches, and the wait for them"),
    TEXT(monitoring_config_file, "the path of the metrics"),
    NUMBER(replicas, 0, 0, 256, "calls that run at once; 0 for one a core"),
    NUMBER(threads, 0, 0, 256, "threads for one call; 0 for one a core"),
    TEXT(isa, ISA_NAMES),
    TEXT(precision, "f32 or fast"),
    NUMBER(rest_api_num_threads, 0, 0, INT32_MAX, "threads that read HTTP; at most one a core"),
    NUMBER(rest_api_timeout_in_ms, 30000, 0, INT32_MAX, "the deadline of a REST call; 0 for none"),
    SWITCH(rest_api_enable_cors_support, false, "let any web page call the server"),
    SWITCH(enable_grpc_healthcheck_service, true, "answer grpc.health.v1.Health/Check"),
    SWITCH(enable_serialization_as_tensor_content, false, "reply in tensor_content, not float_val"),
    NUMBER(queues, 64, 1, 1024, "fair queues"),
    NUMBER(hand_size, 4, 1, 64, "queues that one caller may use"),
    NUMBER(queue_length_limit, 50, 1, 1 << 20, "calls that wait in one queue"),
    TEXT(caller_header, "a header that tells callers apart, in place of their address"),
    NUMBER(max_body_bytes, 64 << 20, 1, INT32_MAX, "of a request, also once unzipped"),
    NUMBER(max_buffered_bytes, 1 << 30, 1, INT64_MAX / 2, "of all requests together"),
    NUMBER(max_connections, 1000, 1, 1 << 20, "on each port"),
    NUMBER(idle_timeout_seconds, 120, 1, DAY, "until a silent connection is closed"),
    NUMBER(drain_delay_seconds, 0, 0, DAY, "after SIGTERM, still accept connections"),
    NUMBER(drain_timeout_seconds, 30, 0, DAY, "after that, wait for calls to end"),
    SWITCH(version, false, "print the version"),
    SWITCH(help, false, "print this"),
};

static const char *const aliases[][2] = {{"tensorflow_intra_op_parallelism", "threads"},
                                         {"tags", "saved_model_tags"}};

// TensorFlow Serving's tuning flags that have no meaning here.
static const char *const ignored[] = {"allow_version_labels_for_unavailable_models",
                                      "enable_per_model_batching_parameters",
                                      "enable_profiler",
                                      "enable_signature_method_name_check",
                                      "flush_filesystem_caches",
                                      "grpc_channel_arguments",
                                      "grpc_max_threads",
                                      "load_retry_interval_micros",
                                      "max_num_load_retries",
                                      "mixed_precision",
                                      "num_load_threads",
                                      "num_request_iterations_for_warmup",
                                      "num_tflite_interpreters_per_pool",
                                      "num_tflite_pools",
                                      "num_unload_threads",
                                      "per_process_gpu_memory_fraction",
                                      "remove_unused_fields_from_bundle_metagraph",
                                      "skip_initialize_tpu",
                                      "tensorflow_inter_op_parallelism",
                                      "tensorflow_session_config_file",
                                      "tensorflow_session_parallelism",
                                      "thread_pool_factory_config_file",
                                      "use_saved_model",
                                      "xla_cpu_compilation_enabled",
                                      "xla_gpu_compilation_enabled"};

// Those that must not be ignored, with what to do instead.
static const char *const refused[][2] = {
    {"use_alts_credentials", "use --ssl_config_file, or authenticate at a proxy"},
    {"platform_config_file", "use --enable_batching, --threads and --saved_model_tags"}};

void serve_log(const char *format, ...) {
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fprintf(stderr, "runnel: %s\n", line);
}

void settings_print_help(void) {
    puts("usage: runnel serve [MODEL] [--flag=value]...\n\nServe models over TensorFlow Serving's "
         "REST and gRPC interfaces.\n");
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        printf("  --%-36s %s", flags[i].name, flags[i].help);
        if (flags[i].initial) {
            printf(flags[i].kind == FLAG_NUMBER ? " (%jd)" : " (true)", (intmax_t)flags[i].initial);
        }
        putchar('\n');
    }
}

static Status set_flag(Settings *settings, const Flag *flag, const char *value) {
    void *field = (char *)settings + flag->offset;
    if (flag->kind == FLAG_SWITCH) {
        bool on = !value || !strcasecmp(value, "true") || !strcmp(value, "1");
        REQUIRE(on || !strcasecmp(value, "false") || !strcmp(value, "0"), RN_INVALID_ARGUMENT,
                "--%s takes true or false, not \"%s\"", flag->name, value);
        *(bool *)field = on;
        return OK;
    }
    REQUIRE(value, RN_INVALID_ARGUMENT, "--%s needs a value", flag->name);
    if (flag->kind == FLAG_TEXT) {
        *(const char **)field = *value ? value : NULL;
        return OK;
    }
    char *end;
    int64_t number = *(int64_t *)field = strtoll(value, &end, 10);
    REQUIRE(*value && !*end && number >= flag->min && number <= flag->max, RN_INVALID_ARGUMENT,
            "--%s takes a whole number from %jd to %jd, not \"%s\"", flag->name,
            (intmax_t)flag->min, (intmax_t)flag->max, value);
    settings->port_is_given |= field == &settings->port;
    settings->rest_api_port_is_given |= field == &settings->rest_api_port;
    return OK;
}

// Moves `*words` past a value that is a word of its own.
static Status read_flag(Settings *settings, char ***words) {
    const char *word = **words + strspn(**words, "-"), *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : NULL;
    String name = {word, strcspn(word, "=")};
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        name = string_is(name, aliases[i][0]) ? string_from(aliases[i][1]) : name;
    }
    name = string_is(name, "h") ? string_from("help") : name;
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (string_is(name, flags[i].name)) {
            return set_flag(settings, &flags[i],
                            value || flags[i].kind == FLAG_SWITCH || !(*words)[1] ? value
                                                                                  : *++*words);
        }
    }
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
        if (string_is(name, ignored[i])) {
            serve_log("--%s has no effect here", ignored[i]);
            return OK;
        }
    }
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        if (string_is(name, refused[i][0])) {
            REQUIRE(value && (!*value || !strcmp(value, "false")), RN_INVALID_ARGUMENT,
                    "--%s is not supported: %s", refused[i][0], refused[i][1]);
            return OK;
        }
    }
    return fail(RN_INVALID_ARGUMENT, "there is no flag --%.*s", STRING_ARGS(name));
}

static rn_names split_tags(Arena *arena, const char *list) {
    ARRAY(const char *) tags = {0};
    for (const char *at = list; at && *at; at += *at == ',') {
        size_t size = strcspn(at, ",");
        ARRAY_PUSH(arena, tags, arena_copy(arena, at, size));
        at += size;
    }
    return (rn_names){tags.at, tags.count};
}

// As in TensorFlow Serving's image, the model is $MODEL_BASE_PATH/$MODEL_NAME.
static Status choose_model(Arena *arena, Settings *s) {
    const char *name = getenv("MODEL_NAME"), *folder = getenv("MODEL_BASE_PATH");
    REQUIRE(!s->model || (!s->model_base_path && !s->model_config_file), RN_INVALID_ARGUMENT,
            "give one of MODEL, --model_base_path and --model_config_file");
    s->model_name = s->model_name ? s->model_name : name ? name : "default";
    s->model_base_path = s->model ? s->model : s->model_base_path;
    if (!s->model_base_path && folder) {
        s->model_base_path = arena_printf(arena, "%s/%s", folder, name ? name : s->model_name);
    }
    REQUIRE(s->model_base_path || s->model_config_file || s->help || s->version,
            RN_INVALID_ARGUMENT,
            "there is nothing to serve: give MODEL, --model_base_path or --model_config_file");
    return OK;
}

Status settings_parse(Arena *arena, char **words, Settings *s) {
    *s = (Settings){.max_batch_size = 1000, .metrics_path = "/monitoring/prometheus/metrics"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        void *field = (char *)s + flags[i].offset;
        if (flags[i].kind == FLAG_NUMBER) {
            *(int64_t *)field = flags[i].initial;
        } else if (flags[i].kind == FLAG_SWITCH) {
            *(bool *)field = flags[i].initial;
        }
    }
    for (; *words; words++) {
        if (**words == '-') {
            TRY(read_flag(s, &words));
            continue;
        }
        REQUIRE(!s->model, RN_INVALID_ARGUMENT,
                "\"%s\" is a second MODEL: list several in --model_config_file", *words);
        s->model = *words;
    }
    int cores = cpu_core_count();
    s->host = s->host ? s->host : "127.0.0.1";
    s->replicas = s->replicas ? s->replicas : cores;
    s->rest_api_num_threads =
        s->rest_api_num_threads ? int_min(s->rest_api_num_threads, cores) : divide_up(cores, 2);
    s->hand_size = int_min(s->hand_size, s->queues);
    s->tags = split_tags(arena, s->saved_model_tags);
    // TLS covers gRPC alone, so a way around it opens only on request.
    s->rest_api_port = s->ssl_config_file && !s->rest_api_port_is_given ? 0 : s->rest_api_port;
    REQUIRE(!s->ssl_config_file || s->port || s->grpc_socket_path, RN_INVALID_ARGUMENT,
            "--ssl_config_file is for gRPC; for REST, end TLS at a proxy in front of the server");
    REQUIRE(s->port || s->rest_api_port || s->grpc_socket_path, RN_INVALID_ARGUMENT,
            "--port and --rest_api_port are both 0");
    REQUIRE(s->port != s->rest_api_port || !s->port_is_given || !s->rest_api_port_is_given,
            RN_INVALID_ARGUMENT, "--port and --rest_api_port must differ");
    return choose_model(arena, s);
}

Status config_parse(Arena *arena, String text, const ProtobufCMessageDescriptor *descriptor,
                    void *message) {
    String bytes;
    TRY(message_from_exact_text(arena, descriptor, text, &bytes));
    return message_decode(arena, descriptor, bytes, message);
}

Status config_read(Arena *arena, const char *path, const ProtobufCMessageDescriptor *descriptor,
                   void *message) {
    String text;
    TRY(file_load(arena, path, &text));
    TRY(config_parse(arena, text, descriptor, message), "%s", path);
    return OK;
}

static Status read_batching(Arena *arena, Settings *s) {
    const Serving__BatchingParameters *p;
    const char *path = s->batching_parameters_file;
    REQUIRE(s->enable_batching, RN_INVALID_ARGUMENT,
            "--batching_parameters_file needs --enable_batching");
    TRY(config_read(arena, path, &serving__batching_parameters__descriptor, &p));
    s->max_batch_size = p->max_execution_batch_size ? p->max_execution_batch_size->value
                        : p->max_batch_size         ? p->max_batch_size->value
                                                    : s->max_batch_size;
    s->batch_timeout_micros = p->batch_timeout_micros ? p->batch_timeout_micros->value : 0;
    REQUIRE(s->max_batch_size > 0 && s->batch_timeout_micros >= 0 &&
                s->batch_timeout_micros <= INT32_MAX,
            RN_INVALID_ARGUMENT, "%s: max_batch_size or batch_timeout_micros is out of range",
            path);
    if (p->max_enqueued_batches || p->num_batch_threads || p->n_allowed_batch_sizes ||
        p->pad_variable_length_inputs) {
        serve_log("%s: only the size and the timeout have an effect here; see --replicas and "
                  "--queue_length_limit",
                  path);
    }
    return OK;
}

Status settings_read_files(Arena *arena, Settings *s) {
    TRY(s->batching_parameters_file ? read_batching(arena, s) : OK);
    if (s->monitoring_config_file) {
        const Serving__MonitoringConfig *config;
        TRY(config_read(arena, s->monitoring_config_file, &serving__monitoring_config__descriptor,
                        &config));
        const Serving__PrometheusConfig *p = config->prometheus_config;
        s->metrics_path = !p || !p->enable ? NULL : *p->path ? p->path : s->metrics_path;
    }
    return OK;
}
