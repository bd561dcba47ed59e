// One request, from its transport through the scheduler to its reply.
#pragma once

#include "serve/server.h"

// gRPC's status codes, which REST's follow from.
typedef enum Code {
    CODE_OK,
    CODE_CANCELLED,
    CODE_INVALID = 3,
    CODE_DEADLINE,
    CODE_NOT_FOUND,
    CODE_EXHAUSTED = 8,
    CODE_UNIMPLEMENTED = 12,
    CODE_INTERNAL,
    CODE_UNAVAILABLE
} Code;

Code code_of(const rn_status *status);
const char *code_name(Code code);

typedef enum Method {
    METHOD_PREDICT,
    METHOD_CLASSIFY,
    METHOD_REGRESS,
    METHOD_METADATA,
    METHOD_STATUS,
    // Those of gRPC alone.
    METHOD_MULTI, // becomes the method of each task in turn
    METHOD_RELOAD,
    METHOD_HEALTH
} Method;

// JSON or protobuf. Each unwinds on a fault.
typedef struct Codec {
    void (*decode)(Call *call); // chooses the signature, and fills the inputs
    void (*encode)(Call *call); // writes the reply from the outputs, or the metadata
    void (*encode_status)(Call *call, const Model *model); // under the server's lock
} Codec;

extern const Codec json_codec, proto_codec;

// One part of a MultiInference call.
typedef struct Task {
    Method method;
    String signature_name;
} Task;

struct Call {
    Server *server;
    Arena *arena; // holds the call itself

    // From the transport.
    const Codec *codec;
    Method method;
    Text body;
    bool is_zipped, is_too_large;
    int64_t buffered; // of the server's budget
    size_t dropped;   // bytes that came after a fault
    String model_name, label, signature_name;
    int64_t version_number; // -1 for the latest
    ARRAY(Task) tasks;
    uint64_t caller;
    int64_t start_ns, deadline_ns; // no deadline is 0
    void *transport;
    bool (*is_abandoned)(Call *call); // any thread may ask
    void (*finish)(Call *call);       // hands a queued call back, on any thread

    // From the scheduler.
    Call *next;
    Version *version;
    Config *config;
    const Rules *rules;
    int queue;
    int64_t charged_ns;

    // From the codec.
    const Servable *servable;
    const rn_signature *signature;
    Tensor *inputs, *outputs;
    bool in_rows;        // JSON's "instances"
    const bool *fetched; // for each output; NULL for all
    bool is_decoded;

    Status fault; // the first; or else
    Text reply;
};

// NULL when out of memory.
Call *call_create(Server *server);
void call_free(Call *call);
// Runs a step unless the call has failed, and keeps the fault that unwinds out of it.
void call_try(Call *call, void (*step)(Call *call));
// Keeps the first fault.
void call_fail(Call *call, Status fault);
// Refuses a body that is announced as too large, or makes room for it.
void call_expect(Call *call, uint64_t size);
// Appends to the body within the limits.
void call_receive(Call *call, const void *data, size_t size);
// Fails a call whose deadline has passed, whose caller has gone or whose server is stopping, and
// tells whether it has failed.
bool call_is_over(Call *call);
// Takes a fault of the library's, and gives it this code and a message without the model's path.
MUST_CHECK Status call_own_fault(const Call *call, Status status, rn_code code);

// ---- Steps, which unwind ----

#define call_check(condition, ...)                                                                 \
    ((condition) ? (void)0 : status_unwind(fail(RN_INVALID_ARGUMENT, __VA_ARGS__)))

// Replaces a gzipped body with its contents.
void call_unzip(Call *call);
// Unzips, decodes, and applies the model's rules.
void call_decode(Call *call);

// For codecs: sets the signature from `signature_name`, with inputs whose data is still NULL.
void call_choose_signature(Call *call);
// -1 where the signature has no such input or output.
int call_find_input(const Call *call, String name);
int call_find_output(const Call *call, String name);
// Feeds serialised tf.Examples, each behind the context, to a classify or regress signature.
void call_feed_examples(Call *call, String context, const String *examples, size_t count);
// The checked outputs of those. Either of `classes` and `scores` may be NULL.
typedef struct Classification {
    const Tensor *classes, *scores;
    int64_t rows, width;
} Classification;
Classification call_classification(const Call *call);
const Tensor *call_regression(const Call *call);

// ---- Running decoded calls ----

// Runs the call and encodes its reply. With a budget, it returns false, and leaves the call as it
// was, where that time is not enough.
bool call_run(Call *call, rn_session *session, int64_t budget_ns);
// The rows that the call can add to a batch, or 0 where it must run alone.
int64_t call_batch_rows(const Call *call);
enum { MAX_BATCH_CALLS = 256 };
// Runs a list of calls, together where they fit. Returns how many ran in a batch.
int calls_run(Call *calls, rn_session *session);
