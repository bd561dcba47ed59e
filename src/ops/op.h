// The protocol of core ops. A core op is one OpDef, and one row in a table of its file:
// `const OpDef *const <family>_ops[] = {&some_op, NULL};`. The build finds the tables.
#pragma once

#include "ir/ir.h"
#include "ops/state.h"

typedef struct Binder Binder;
typedef struct Preparation Preparation;

// Inference runs when an op is built or verified, with sizes that may be symbols, and again at
// each bind, with all of them known. It checks all that `eval` and `bind` rely on.
typedef struct Inference {
    const Op *op; // for attributes and counts; its operands' own types may be less exact
    const Type *const *operands;
    const Size *const *facts; // for each operand, as Value.facts
    Type *results;            // start as tensors of DT_NONE and unknown rank
    Symbols *symbols;
    Arena *arena; // for quantisation parameters and subtypes of results
} Inference;

// The value of a size operand: an int64 scalar.
static inline Size infer_size(const Inference *in, int operand) {
    return in->facts[operand] ? in->facts[operand][0] : SIZE_UNKNOWN;
}

typedef struct Evaluation Evaluation;
struct Evaluation {
    const Op *op;
    const Tensor *operands; // they have passed `infer`
    Tensor *results;        // allocated and not zeroed, except for an OP_DYNAMIC op
    const void *prepared;   // from `prepare`; an op that has `bind` cannot count on it here
    Arena *scratch;         // emptied after the op
    Arena *lasting;         // for the bytes of strings and for variants: outlasts the results
    State *state;           // NULL when folding
    void *(*allocate)(Evaluation *e, int result, size_t bytes);
    // An op that can run for seconds calls this now and then, and returns its fault.
    Status (*poll)(Evaluation *e);
    void *owner; // for the two above
};

// An OP_DYNAMIC op calls this once for each result, which has the dtype that `infer` gave it.
// Returns the data, not zeroed. Unwinds if the shape fails shape_check().
void *eval_result(Evaluation *e, int result, Shape shape);

// The `poll` of an evaluation outside any call.
Status eval_never_stop(Evaluation *e);

typedef enum OpFlag {
    OP_DYNAMIC = 1 << 0,      // the shapes of results depend on the data of operands
    OP_SIZED = 1 << 1,        // operands from `first_size` on are int64 scalars that shape results
    OP_READS_STATE = 1 << 2,  // never folded, merged or moved past a write
    OP_WRITES_STATE = 1 << 3, // the same, and never removed; random numbers count
    OP_CHECKS = 1 << 4,       // kept though unused, since it can fail
    OP_MOVES = 1 << 5,        // only moves elements of operand 0 (concat: of all), so facts follow
    OP_WRITES_ROWS = 1 << 6,  // `bind` accepts a result with any row stride: see bind_result()
    OP_ANY_RANK = 1 << 7,     // `infer` copes with operands of unknown rank
} OpFlag;

enum { VARIADIC = -1 };

typedef struct OpDef {
    const char *name;
    unsigned flags;
    // Checked before `infer`. A VARIADIC op has at least `min_operands`.
    int operands, min_operands, results;
    int first_size;
    // Messages omit the node, which the caller adds. Faults of shape are RN_INVALID_ARGUMENT.
    Status (*infer)(Inference *in);
    // Plain scalar C for every type: the folder, the oracle for kernels, the path for rare types.
    Status (*eval)(Evaluation *e);
    // The rest are optional.
    // The arithmetic count, a multiply-add being two, given static operand and result types.
    double (*cost)(const Inference *in);
    // Once for each model: packs weights, compiles patterns. See ops/bind.h.
    Status (*prepare)(Preparation *p, const void **prepared);
    // Emits kernel steps or aliases. Returns false, having emitted nothing, to run on `eval`.
    bool (*bind)(Binder *binder);
    // An existing value that equals result 0, such as the operand of a reshape that changes
    // nothing; else NULL. The builder and `canonicalize` both ask.
    Value *(*identity)(const Op *op);
    // Fills the facts of result 0, a small integer tensor, which start as SIZE_UNKNOWN.
    void (*facts)(const Inference *in, Size *facts);
} OpDef;

// NULL for anything but a core op.
const OpDef *op_def(const Op *op);
// The flags of the op and of all inside it. An op that is not core counts as having every effect.
unsigned op_effects(const Op *op);
#define OP_EFFECTS (OP_READS_STATE | OP_WRITES_STATE | OP_CHECKS)

// Checks counts, size operands and ranks, then calls the op's `infer`.
MUST_CHECK Status op_infer(Inference *in);
// Infers the op from its operands' present types, and sets its results' types and facts. Sizes
// that stay unknown become new symbols.
MUST_CHECK Status op_refresh(Op *op);
// Infers and evaluates an op without state or regions. The results live in `arena`.
MUST_CHECK Status op_evaluate(const Op *op, const Tensor *operands, Arena *arena, Tensor *results);
// The same, but a result whose `data` is not NULL is written there.
MUST_CHECK Status op_evaluate_into(const Op *op, const Tensor *operands, Arena *arena,
                                   Tensor *results);
// Infers the op at the shapes and values of these operands.
MUST_CHECK Status op_infer_tensors(const Op *op, const Tensor *operands, Arena *arena,
                                   Type *results);
// The op's `cost` at its own types, with free sizes taken as 1.
double op_cost(const Op *op);
