// Raisings: how each core op is said in LiteRT's builtins.
//
// A raising builds before its op. It may build builtins, and core ops that are simpler than its
// own, which are raised in their turn. Its operands have been raised already. It refuses with
// build_fail().
#pragma once

#include "ir/named.h"
#include "ops/build.h"

typedef struct Raising {
    const char *name; // of the core op
    Value *(*one)(Builder *b, const Op *op);
    // For any other number of results. It may take the op's regions.
    Values (*many)(Builder *b, Op *op);
} Raising;

// Each ends with {0}.
extern const Raising movement_raisings[], window_raisings[], reduction_raisings[],
    control_raisings[], selection_raisings[], suppression_raisings[], sampling_raisings[],
    audio_raisings[];
Value *raise_map(Builder *b, const Op *op);
Values split_map(Builder *b, const Op *op);
Value *raise_fft(Builder *b, const Op *op);

// Applies a linear resizing to a picture [1, n, 1, n] as the op does along `axis`, 1 or 2.
typedef Value *ResizeColumn(Builder *b, const Op *op, Value *column, int axis);
// The op as a product along each axis, whose weights are those of a resized identity matrix.
Value *resize_by_products(Builder *b, const Op *op, ResizeColumn *resize);

// Marks a builtin that is there only to fail.
#define LITE_CHECK "rn.is_check"
// Marks a builtin that is never computed in int8.
#define LITE_STAYS_FLOAT "rn.stays_float"
// Gives that mark to all that leads to a log spectrum, whose quiet bins would round to zero.
void keep_spectra_float(Block *block);
// Erases what nothing needs, and the values that assertions would show.
void remove_unused(Block *block);

// ---- builtins.c ----

bool lite_takes_rank(const char *name, int rank);
// Refuses types and ranks that the builtin's kernel lacks. Names are those of LiteRT's dialect.
void lite_require(Builder *b, const char *name, Values operands);
// A builtin, if it passes that.
Op *lite_op(Builder *b, const char *name, Values operands, AttrList attrs,
            const Type *const *result_types, int result_count);
Value *lite_value(Builder *b, const char *name, Values operands, AttrList attrs, const Type *type);
// The op that defines the value, if it is this builtin; else NULL.
Op *lite_source(const Value *value, const char *name);

static inline const Type *result_type(const Op *op) {
    return op_result(op, 0)->type;
}

// An int32 vector.
Value *lite_ints(Builder *b, Ints values);
Value *lite_sizes(Builder *b, Dims dims);
// The size operands of a core op.
Dims size_operands(const Op *op, int first, int count);
// A reshape that leaves the work to the one free size, where there is just one.
Value *lite_reshape(Builder *b, Value *x, Dims dims, const Type *type);
// x again, as a tensor of its own.
Value *lite_copy(Builder *b, Value *x);

#define LITE_ACTIVATION "fused_activation_function"
// The attribute of a builtin that can take on an activation later.
NamedAttr lite_no_activation(Builder *b);

// ---- complex.c. LiteRT cannot compute with complex numbers, so they are kept as two tensors. ----

// A map that only joins two real tensors. It is raised last, if anything still uses it.
bool is_complex_pair(const Op *op);
// Whether the op computes with complex numbers, and so is raised by raise_complex().
bool is_complex_op(const Op *op);
Value *raise_complex(Builder *b, const Op *op);
Value *raise_complex_pair(Builder *b, const Op *op);
