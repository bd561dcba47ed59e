// How an op turns into kernel steps. `prepare` runs once for each model, when ranks and weights are
// known; `bind` runs for each new set of shapes, and has a microsecond or two.
#pragma once

#include "kernels/copy.h"
#include "ops/machine.h"
#include "ops/op.h"

// ---- Preparing ----

struct Preparation {
    const Op *op;
    const Machine *machine; // NULL when folding, which prepares only ops without `bind`
    Arena *arena;           // the model's
    Arena *scratch;         // emptied after the op: for constant_borrow()
    struct Weights *weights;
    uint64_t consumed;
};

// Memory that the model owns, on huge pages where that pays. Zeroed, aligned to 64 bytes, and
// followed by at least 64 readable bytes.
typedef struct Packed {
    void *data;
    size_t bytes;
    size_t element_size; // for printing in another byte order
} Packed;

// Memory for a packed form of `source`. Ops that ask with the same source and `form` (any bytes
// that tell layouts apart) share it: fill it only if `*fresh`. A NULL source shares nothing.
Packed prepare_packed(Preparation *p, const Constant *source, String form, size_t count,
                      size_t element_size, bool *fresh);
// Promises that `bind` succeeds for all shapes without this constant operand, whose own bytes the
// model then need not keep.
void prepare_consume(Preparation *p, int operand);

// ---- Binding ----

// A place in a buffer. All zeros is no buffer, which a kernel sees as NULL.
typedef struct Ref {
    int32_t buffer;
    int64_t offset; // in bytes
} Ref;

// A tensor as it lies in memory. Reshapes, slices, transposes and broadcasts only make new views.
typedef struct View {
    DType dtype;
    Shape shape;
    int64_t strides[MAX_RANK]; // in elements; may be zero or negative
    Ref ref;
} View;

View view_dense(DType dtype, const Shape *shape, Ref ref);
bool view_is_dense(const View *view);
// The distance in elements between rows, if the last axis is contiguous and all others fold into
// one run of rows that do not overlap; else -1.
int64_t view_row_stride(const View *view);
// The same elements in another shape, if strides can express that.
bool view_reshape(const View *view, const Shape *shape, View *reshaped);

// `bind` is not called where every result is empty. Views that it is handed last until it returns.
struct Binder {
    const Op *op;
    const void *prepared;
    const Machine *machine;
    const Inference *types; // of operands and results: all static
    Arena *arena;           // lasts as long as the bound plan
    struct Binding *binding;
};

// An operand as it lies; then with a row stride; then dense. The last two copy it if they must.
const View *bind_view(Binder *binder, int operand);
const View *bind_rows(Binder *binder, int operand);
const View *bind_dense(Binder *binder, int operand);
// The dense elements of an operand that is a constant or follows from shapes; else NULL.
const void *bind_known(Binder *binder, int operand);

// Each result gets one of these three.
// Memory to write. It is dense, unless the op has OP_WRITES_ROWS: then it may be a part of a later
// concatenation, with a larger view_row_stride().
const View *bind_result(Binder *binder, int result);
// The memory of a dense operand of the same size in bytes, if nothing reads it afterwards and no
// other operand sees it differently; else NULL, and the result is still to be bound.
const View *bind_result_over(Binder *binder, int result, int operand);
void bind_alias(Binder *binder, int result, const View *view);

// Memory that lives from the first step that names it to the last. Aligned to 64 bytes.
Ref bind_temporary(Binder *binder, size_t bytes);
// Read-only memory that belongs to the model, or to the binder's arena.
Ref bind_constant(Binder *binder, Packed packed);

typedef struct StepSpec {
    KernelId kernel;
    const void *params; // copied
    size_t params_size;
    const Ref *buffers; // copied
    size_t buffer_count;
    int64_t tasks;
    size_t scratch_bytes; // for each thread
    double cycles;        // a rough time on one core, which decides whether threads are worth it
    // So many tasks in a row share work, which is repeated for each piece that cuts them. May be 0.
    int64_t shared_tasks;
} StepSpec;

#define STEP_PARAMS(object) .params = &(object), .params_size = sizeof(object)
#define STEP_BUFFERS(...)                                                                          \
    .buffers = (const Ref[]){__VA_ARGS__}, .buffer_count = COUNT_OF(((const Ref[]){__VA_ARGS__}))

// Steps run in order, and each ends before the next begins.
void bind_step(Binder *binder, const StepSpec *spec);
// The axes of a copy without those of size 1, and joined where both sides allow.
CopyParams copy_params(const View *from, const View *to);
// The last step, if it alone wrote the operand, into memory of its own that only this op reads.
// Otherwise `tasks` is 0.
StepSpec bind_producer(Binder *binder, int operand);
// Puts a step in the place of that producer, whose work it does as well as this op's.
void bind_step_instead(Binder *binder, const StepSpec *spec);
// A step that copies between views of one shape and type. None where that is already so.
void bind_copy(Binder *binder, const View *from, const View *to);
