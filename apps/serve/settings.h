// The server's flags, and the files that they name.
#pragma once

#include "base/text.h"
#include "serve/serving.pb-c.h"

typedef struct Settings {
    const char *model; // the MODEL argument
    const char *host, *model_name, *model_base_path, *model_config_file, *batching_parameters_file,
        *monitoring_config_file, *saved_model_tags, *isa, *precision, *caller_header, *signature,
        *ssl_config_file, *grpc_socket_path;
    int64_t port, rest_api_port; // 0 turns one off
    bool port_is_given, rest_api_port_is_given;
    int64_t rest_api_num_threads, rest_api_timeout_in_ms, threads, replicas;
    int64_t file_system_poll_wait_seconds, model_config_file_poll_wait_seconds;
    int64_t queues, hand_size, queue_length_limit;
    int64_t max_body_bytes, max_buffered_bytes, max_connections, idle_timeout_seconds,
        drain_delay_seconds, drain_timeout_seconds;
    bool enable_batching, enable_model_warmup, rest_api_enable_cors_support, prefer_tflite_model,
        enable_reload_config, enable_grpc_healthcheck_service,
        enable_serialization_as_tensor_content, help, version;
    // From the files.
    int64_t max_batch_size, batch_timeout_micros;
    const char *metrics_path;
    rn_names tags;
} Settings;

// A fault here is a wrong call.
MUST_CHECK Status settings_parse(Arena *arena, char **words, Settings *settings);
MUST_CHECK Status settings_read_files(Arena *arena, Settings *settings);
void settings_print_help(void);

// Reads protobuf text, in which an unknown field is a fault.
MUST_CHECK Status config_parse(Arena *arena, String text,
                               const ProtobufCMessageDescriptor *descriptor, void *message);
MUST_CHECK Status config_read(Arena *arena, const char *path,
                              const ProtobufCMessageDescriptor *descriptor, void *message);

// One line on standard error.
void serve_log(const char *format, ...) PRINTF_LIKE(1, 2);
