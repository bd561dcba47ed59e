// What a model and its signatures are made of, for the interface's own files and our own programs.
#pragma once

#include "base/threads.h"
#include "passes/pass.h"
#include "plan/routine.h"

#include <pthread.h>

// How much a compilation is told of a call's inputs, where their declared types are not enough.
typedef enum Detail { DETAIL_RANKS, DETAIL_SHAPES, DETAIL_VALUES } Detail;

struct rn_signature {
    rn_model *model;
    const char *key;
    size_t input_count, output_count;
    rn_tensor_info *inputs, *outputs;
    // For each input and output, its position among the function's arguments or results.
    int *argument_of, *result_of;
    const Type **input_types;
    Op *source;             // the tidied function; compiled in place if no call could tell more
    Op *compiled;           // NULL where compiling waits for a call
    const Routine *routine; // likewise
    Status fault;           // why it cannot run
    bool writes_state;
    // Under the model's lock.
    Table specialised; // from the details of inputs to a routine
    Detail detail;
    int attempts;
};

struct rn_model {
    Arena *arena;
    const char *name;   // for messages
    rn_options options; // those that still matter after loading
    Machine machine;
    Module *module;
    Planner planner;
    ThreadPool *threads;
    State *initial;
    rn_signature *signatures;
    size_t signature_count;
    const rn_signature *default_signature; // may be NULL
    rn_names labels;
    bool has_writers;     // some signature writes state
    pthread_mutex_t lock; // for compiling after the load
    Arena *key_scratch;   // under the lock
};

// For the exits: reads and tidies a model, and shows it to `visit` while its files are still open.
// Its signatures have their sources and input types, but are not compiled. `visit` may unwind.
// The options' `should_stop` ends it, but it is timed only within limits_run().
typedef Status ModelVisitor(rn_model *model, void *context);
MUST_CHECK Status model_visit(const char *path, const rn_options *options, ModelVisitor *visit,
                              void *context);

// Loads a model whose module `edit` has changed after tidying, before signatures are listed.
MUST_CHECK Status model_load_edited(const char *path, const rn_options *options, ModelVisitor *edit,
                                    void *context, rn_model **model);

void tensor_info_set_type(Arena *arena, rn_tensor_info *info, const Type *type);
// Reads a module's entry function. Faults unwind.
void signature_describe(rn_model *model, Op *function, rn_signature *signature);
// Describes the module's signatures and labels, and chooses the default signature and its shapes.
MUST_CHECK Status model_list_signatures(rn_model *model, const rn_options *options);
// Narrows the input types to the options' shapes.
MUST_CHECK Status signature_fix_shapes(rn_signature *signature, const rn_options *options);
// Gives the shape to each signature that has such an input and can take it. The default signature
// must take it, or else the first that has the input.
MUST_CHECK Status model_share_shape(rn_model *model, const rn_shape *given);
// Gives those types to the source function, for an exit. A signature with a fault has none.
void signature_narrow_source(const rn_signature *signature);
// Compiles the signature if its declared types allow, or keeps all that a later compile needs.
// Never unwinds.
MUST_CHECK Status signature_compile(rn_signature *signature);
// The routine for these arguments, for a signature without one of its own. Never unwinds.
MUST_CHECK Status signature_specialise(const rn_signature *signature, const Tensor *arguments,
                                       const Routine **routine);
// Gives variables their first values, and runs the initialisers.
MUST_CHECK Status model_initialise(rn_model *model);
// Runs one stage of the pipeline, on the module or on one function.
MUST_CHECK Status model_run_stage(rn_model *model, Stage stage, Op *function);

// The fault for a name that is missing, or NULL, which lists those that exist. `stride` is the
// distance in bytes from one name's pointer to the next.
MUST_CHECK Status fail_among(const char *what, const char *name, const char *const *first,
                             size_t stride, size_t count);
