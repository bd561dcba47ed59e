/* Runnel: run TensorFlow models without TensorFlow.
 *
 * A model is immutable, and any number of threads may share it. A session holds one caller's
 * state and workspace, and serves one thread at a time. The library never prints, exits or
 * aborts: a call that can fail returns NULL on success, or a status that the caller frees. */
#ifndef RUNNEL_H
#define RUNNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define RN_API __attribute__((visibility("default")))
#else
#define RN_API
#endif

/* ---- Statuses ---- */

typedef struct rn_status rn_status;

typedef enum rn_code {
    RN_OK,
    RN_INVALID_ARGUMENT, /* a wrong call, or input data that the model rejects */
    RN_INVALID_MODEL,    /* a damaged or inconsistent model */
    RN_NOT_FOUND,        /* a file, signature, tag set or tensor that does not exist */
    RN_UNSUPPORTED,      /* a valid model that Runnel cannot compute exactly */
    RN_EXHAUSTED,        /* out of memory, or past a stated limit */
    RN_IO_ERROR,
    RN_CANCELLED,
    RN_DEADLINE_EXCEEDED,
    RN_INTERNAL,
} rn_code;

RN_API rn_code rn_status_code(const rn_status *status);
/* Valid until the status is freed. */
RN_API const char *rn_status_message(const rn_status *status);
RN_API void rn_status_free(rn_status *status);

/* ---- Tensors ---- */

typedef enum rn_dtype {
    RN_NO_DTYPE,
    RN_BOOL, /* one byte: 0 or 1 */
    RN_INT8,
    RN_INT16,
    RN_INT32,
    RN_INT64,
    RN_UINT8,
    RN_UINT16,
    RN_UINT32,
    RN_UINT64,
    RN_FLOAT16,
    RN_BFLOAT16,
    RN_FLOAT32,
    RN_FLOAT64,
    RN_COMPLEX64,
    RN_COMPLEX128,
    RN_STRING, /* elements are rn_string */
} rn_dtype;

/* Any bytes; not terminated. */
typedef struct rn_string {
    const char *data;
    size_t size;
} rn_string;

/* A dense row-major tensor, aligned to its element type. It owns nothing. */
typedef struct rn_tensor {
    rn_dtype dtype;
    int rank;
    const int64_t *dims;
    const void *data;
} rn_tensor;

/* One input or output of a signature. The model owns all that it points to. */
typedef struct rn_tensor_info {
    const char *name;
    rn_dtype dtype;
    int rank;            /* -1 where unknown */
    const int64_t *dims; /* -1 for a free size */
    /* A quantised tensor stands for scale * (stored - zero_point). */
    size_t scale_count; /* 0 where not quantised; above 1 for one scale a slice of scale_axis */
    int scale_axis;
    const double *scales;
    const int64_t *zero_points;
} rn_tensor_info;

/* NumPy's name for the type, such as "float32". */
RN_API const char *rn_dtype_name(rn_dtype dtype);
RN_API size_t rn_dtype_size(rn_dtype dtype);

/* ---- Custom ops ---- */

/* A node's attribute: a number, a string, a list of either, or a tensor. */
typedef struct rn_attribute {
    const char *name;
    rn_tensor value;
} rn_attribute;

/* One run of a custom op. All of it lasts until the callback returns. */
typedef struct rn_call {
    const rn_tensor *inputs;
    size_t input_count;
    const rn_attribute *attributes;
    size_t attribute_count;
    size_t output_count;
} rn_call;

/* Copies the tensor. After false, the run fails with the reason, whatever the callback returns. */
RN_API bool rn_call_set_output(rn_call *call, size_t index, const rn_tensor *tensor);

/* An op that the caller computes. */
typedef struct rn_custom_op {
    const char *name; /* as the model spells it, such as "Addons>Mish" */
    /* Sets every output and returns NULL, or returns a message. Sessions may call it together. */
    const char *(*run)(void *context, rn_call *call);
    void *context; /* must outlive the model */
    /* Optional: each output's type, rank and any fixed sizes. Otherwise they are what the model
     * declares, or else the type and rank of the first input. */
    const rn_tensor_info *outputs;
    size_t output_count;
} rn_custom_op;

/* ---- Models ---- */

typedef struct rn_model rn_model;
typedef struct rn_signature rn_signature;

typedef struct rn_names {
    const char *const *names;
    size_t count;
} rn_names;

/* Fixes the free sizes of an input, or resizes the input of a .tflite model. */
typedef struct rn_shape {
    const char *name; /* NULL for the only input */
    int rank;
    const int64_t *dims; /* -1 leaves a size free */
} rn_shape;

/* Zero is the default for every field. Loading copies what it keeps. */
typedef struct rn_options {
    const char *signature; /* the default signature; else the only one, or "serving_default" */
    rn_names tags;         /* the SavedModel's tag set; else the only one, or "serve" */
    rn_names inputs;       /* tensors to feed and... */
    rn_names outputs;      /* ...to fetch, inner ones too, in place of a signature */
    const rn_shape *shapes;
    size_t shape_count;
    int threads;           /* else RUNNEL_THREADS, or as many as affinity and quota allow */
    const char *isa;       /* "avx512", "avx2", "neon", "portable"; else RUNNEL_ISA, or the best */
    const char *precision; /* "f32", or "fast" for bfloat16 products where the CPU has them */
    rn_names composites;   /* MLIR files that define ops as functions of other ops */
    const rn_custom_op *custom_ops;
    size_t custom_op_count;
    bool plain; /* skip optimisation and tuned kernels: the slow reference */
    /* The bytes that the model, each session and each state may hold; else RUNNEL_MAX_MEMORY, or
     * 2 GiB more than the sizes of the files and inputs could call for. */
    size_t max_memory;
    /* Seconds after which loading ends with RN_DEADLINE_EXCEEDED; else 30 s of processor time,
     * and more for large files. */
    double load_timeout;
    /* A long load asks this every few milliseconds, and ends with RN_CANCELLED on true. */
    bool (*should_stop)(void *context);
    void *stop_context;
} rn_options;

/* Loads a SavedModel, GraphDef, .tflite or .mlir file. `options` may be NULL. When these return,
 * the model no longer depends on the files or on `data`. */
RN_API rn_status *rn_model_load(const char *path, const rn_options *options, rn_model **model);
RN_API rn_status *rn_model_load_memory(const void *data, size_t size, const rn_options *options,
                                       rn_model **model);
/* Free a model's sessions first. */
RN_API void rn_model_free(rn_model *model);

/* Signatures belong to their model, and are sorted by key. */
RN_API size_t rn_model_signature_count(const rn_model *model);
RN_API const rn_signature *rn_model_signature(const rn_model *model, size_t index);
/* A NULL key gives the default signature. */
RN_API rn_status *rn_model_find_signature(const rn_model *model, const char *key,
                                          const rn_signature **signature);
/* Class labels that the model file carries, in index order; often none. */
RN_API rn_names rn_model_labels(const rn_model *model);

RN_API const char *rn_signature_key(const rn_signature *signature);
/* Inputs and outputs are each sorted by name. */
RN_API size_t rn_signature_input_count(const rn_signature *signature);
RN_API size_t rn_signature_output_count(const rn_signature *signature);
RN_API const rn_tensor_info *rn_signature_input(const rn_signature *signature, size_t index);
RN_API const rn_tensor_info *rn_signature_output(const rn_signature *signature, size_t index);
RN_API rn_status *rn_signature_find_input(const rn_signature *signature, const char *name,
                                          size_t *index);
RN_API rn_status *rn_signature_find_output(const rn_signature *signature, const char *name,
                                           size_t *index);
/* Whether a call might change what a later call returns. */
RN_API bool rn_signature_writes_state(const rn_signature *signature);

/* ---- Sessions ---- */

typedef struct rn_session rn_session;

/* A session with state of its own, as it was after loading. */
RN_API rn_status *rn_session_create(const rn_model *model, rn_session **session);
/* A session for another thread: its own workspace, and the same state as `other`. Calls that use
 * the state take turns. The state lasts until the last session that shares it is freed. */
RN_API rn_status *rn_session_share(rn_session *other, rn_session **session);
RN_API void rn_session_free(rn_session *session);

/* Runs a signature. `inputs` and `outputs` have one entry for each of the signature's, in its
 * order. Inputs are only read. What the outputs point to belongs to the session, and lasts until
 * its next run; it may be passed as that run's input. After a fault the session stays usable.
 * A repeated call with the same shapes allocates nothing, except for strings, dynamic lists and
 * sizes that depend on data. */
RN_API rn_status *rn_session_run(rn_session *session, const rn_signature *signature,
                                 const rn_tensor *inputs, rn_tensor *outputs);
/* Puts variables and tables back as they were after loading. */
RN_API void rn_session_reset(rn_session *session);

/* Stops the call in progress, if any, with RN_CANCELLED. Any thread or signal handler may call. */
RN_API void rn_session_cancel(rn_session *session);
/* Later calls end with RN_DEADLINE_EXCEEDED once they have taken this long; 0 is no limit. */
RN_API void rn_session_set_timeout(rn_session *session, double seconds);
/* A long call asks `should_stop` every few milliseconds, on the calling thread, and ends with
 * RN_CANCELLED if it returns true. NULL removes it. */
RN_API void rn_session_set_poll(rn_session *session, bool (*should_stop)(void *context),
                                void *context);

/* ---- Profiles ---- */

typedef enum rn_event_kind { RN_EVENT_STEP, RN_EVENT_ALLOCATE, RN_EVENT_RELEASE } rn_event_kind;

/* One thread's share of a step, or a change in a buffer's life. Strings belong to the model. */
typedef struct rn_event {
    rn_event_kind kind;
    const void *id;     /* the same for each event of one step or buffer, from call to call */
    const char *node;   /* the source node's name */
    const char *kernel; /* for a step */
    int thread;
    int64_t start_ns, end_ns;
    double operations; /* for a step: its arithmetic count, given in thread 0's event */
    rn_dtype dtype;    /* for a buffer */
    size_t bytes;
} rn_event;

/* Reports the events of later calls, on the calling thread. NULL removes the observer. */
RN_API void rn_session_observe(rn_session *session,
                               void (*observer)(void *context, const rn_event *event),
                               void *context);

/* ---- Conversion ---- */

/* How far an output of a quantised model strays from the float model's. */
typedef struct rn_output_error {
    const char *signature, *output;
    double max_error, rms_error;
    double largest; /* the float output's largest magnitude */
} rn_output_error;

/* Zero is the default for every field but `output`. */
typedef struct rn_conversion {
    const char *output;   /* its ending chooses the format: .tflite, .pb, .pbtxt or .mlir */
    const char *quantize; /* for .tflite: "float16", "dynamic" or "int8" */
    /* Sample inputs: a tensor for each name, with the samples along its first axis. */
    rn_names calibration_names;
    const rn_tensor *calibration;
    /* Returning false stops the conversion with RN_CANCELLED. */
    bool (*progress)(void *context, const char *activity, size_t done, size_t total);
    /* Called for each output of a quantised model; `error` lasts until it returns. */
    void (*report)(void *context, const rn_output_error *error);
    void *context;
    /* Set on success: the size of the file, and its size without quantisation. */
    size_t bytes, float_bytes;
} rn_conversion;

/* Converts the model at `path`. The output appears whole or not at all. `options` may be NULL. */
RN_API rn_status *rn_convert(const char *path, const rn_options *options,
                             rn_conversion *conversion);

/* ---- Compiling to C ---- */

/* The sizes that an axis which is left free may take. */
typedef struct rn_bound {
    const char *input; /* NULL for the only input */
    int axis;
    int64_t low, high;
} rn_bound;

typedef struct rn_c_export {
    const char *folder; /* made if it is missing */
    const char *name;   /* a C identifier, which begins the names of the files and functions */
    const char *target; /* "native" (or NULL), "avx512", "avx2", "neon" or "portable" */
    const rn_bound *bounds;
    size_t bound_count;
    /* Optional: hears of each signature, besides the default one, that cannot be compiled. */
    void (*left_out)(void *context, const char *signature, const char *reason);
    void *context;
    int64_t max_size; /* bounds the sizes that depend on data; 0 leaves that to the model */
} rn_c_export;

/* Writes a model as freestanding C. After a fault no file has changed. */
RN_API rn_status *rn_export_c(const char *path, const rn_options *options,
                              const rn_c_export *request);

/* The version, such as "0.1.0". */
RN_API const char *rn_version(void);

#ifdef __cplusplus
}
#endif
#endif
