// What host ops share: signatures that infer, and short ways to read operands and write results.
// A host op has the operands, attributes and meaning of the TensorFlow op that it is named for.
#pragma once

#include "base/checked.h"
#include "ops/host/ops.h"

// Unwinds with RN_INVALID_ARGUMENT, so code after it may rely on the condition.
#define host_check(condition, ...)                                                                 \
    ((condition) ? (void)0 : status_unwind(fail(RN_INVALID_ARGUMENT, __VA_ARGS__)))

// ---- Inference ----

// Checks the leading operands and types the leading results against a signature such as
//
//     "indices:i64[n,r] values:T[n] -> i64[?,r] T[?]"
//
// A type is bool, string, variant, i32, i64, u8, f32, `_` (any; the caller sets such a result), or
// a letter that stands for one type throughout: T and U any, I and J int32 or int64, F a float, L
// a float or complex, R real, N any number. A size is a number, `?`, or a letter that stands for
// one size throughout. `...` is one run of axes, the same throughout; `*` is any run. Unwinds.
void host_match(Inference *in, const char *signature);
// Checks one operand against one entry of a signature.
void host_match_operand(Inference *in, int operand, const char *text);
// The shape that an integer vector spells, as far as it is known. Unwinds if its length is not.
Shape host_shape_operand(const Inference *in, int operand);

static inline const Shape *host_shape(const Inference *in, int operand) {
    return &in->operands[operand]->shape;
}

static inline void host_set_result(Inference *in, int result, DType dtype, Shape shape) {
    in->results[result].dtype = dtype;
    in->results[result].shape = shape;
}

// Defines <name>_op from infer_<name> and eval_<name>.
#define HOST_OP(op, op_flags, operand_count, result_count)                                         \
    const OpDef op##_op = {.name = "rn." #op,                                                      \
                           .flags = (op_flags),                                                    \
                           .operands = (operand_count),                                            \
                           .results = (result_count),                                              \
                           .infer = infer_##op,                                                    \
                           .eval = eval_##op}
// The same where a signature says all that there is to infer.
#define SIGNED_OP(op, op_flags, operand_count, result_count, signature)                            \
    static Status infer_##op(Inference *in) {                                                      \
        host_match(in, signature);                                                                 \
        return OK;                                                                                 \
    }                                                                                              \
    HOST_OP(op, op_flags, operand_count, result_count)

// Stands in for an op whose library a minimal build leaves out.
#define ABSENT_OP(op, what)                                                                        \
    static Status infer_##op(Inference *in) {                                                      \
        (void)in;                                                                                  \
        return fail(RN_UNSUPPORTED, "this minimal build has no " what);                            \
    }                                                                                              \
    const OpDef op##_op = {                                                                        \
        .name = "rn." #op, .operands = VARIADIC, .results = VARIADIC, .infer = infer_##op}

// ---- Attributes. Each unwinds on one of another kind. ----

// The length of a list; 0 where absent.
size_t host_list_count(const Op *op, const char *name);
const Attr *host_list_at(const Op *op, const char *name, size_t index, AttrKind kind);
// A list of integers of any length, in `arena`.
const int64_t *host_list_ints(const Op *op, const char *name, Arena *arena);

// ---- Shapes ----

// `head`, followed by the axes of `tail` from `from` on.
Shape shape_join(Shape head, const Shape *tail, int from);
// The axes before `to`.
Shape shape_head(const Shape *shape, int to);
// Unwinds on a negative size, or too many.
Shape shape_from_ints(const int64_t *sizes, int64_t count);
// The product of the sizes from `from` on. Unwinds on overflow, which an empty tensor can hide.
int64_t shape_tail_count(const Shape *shape, int from);
// Counts an axis from 0, or unwinds.
int host_axis(int64_t axis, int rank);

// ---- Evaluation ----

typedef ARRAY(int64_t) IntList;
typedef ARRAY(String) StringList;

static inline int64_t operand_count(const Evaluation *e, int operand) {
    return tensor_count(&e->operands[operand]);
}

static inline int64_t operand_dim(const Evaluation *e, int operand, int axis) {
    const Shape *shape = &e->operands[operand].shape;
    return shape->dims[axis < 0 ? shape->rank + axis : axis];
}

static inline const String *operand_strings(const Evaluation *e, int operand) {
    return e->operands[operand].data;
}

// The one element of an operand.
int64_t operand_int(const Evaluation *e, int operand);
double operand_real(const Evaluation *e, int operand);
// The elements in another type, converted into scratch memory where they are not in it already.
const int64_t *operand_ints(const Evaluation *e, int operand);
const float *operand_floats(const Evaluation *e, int operand);
// Row splits that start at 0, never fall, and end at `total`; else unwinds.
const int64_t *operand_splits(const Evaluation *e, int operand, int64_t total);
void splits_check(const int64_t *splits, int64_t count, int64_t total);

static inline void *element_at(const Tensor *tensor, int64_t index) {
    return (char *)tensor->data + (size_t)index * dtype_size(tensor->dtype);
}

// Each sizes and fills a result of an OP_DYNAMIC op.
void result_copy(Evaluation *e, int result, Shape shape, const void *data);
void result_ints(Evaluation *e, int result, Shape shape, const int64_t *values);
void *result_zeros(Evaluation *e, int result, Shape shape);
// Row i is row rows[i] of `from`; a row is all of `shape` but its first axis.
void result_rows(Evaluation *e, int result, Shape shape, const void *from, const int64_t *rows);

// memcpy, quick for single elements, and defined for nothing at NULL.
static inline void copy_bytes(void *to, const void *from, size_t size) {
    if (size == 4) {
        memcpy(to, from, 4);
    } else if (size == 8) {
        memcpy(to, from, 8);
    } else if (size == 16) {
        memcpy(to, from, 16);
    } else if (size == 1) {
        memcpy(to, from, 1);
    } else if (size) {
        memcpy(to, from, size);
    }
}

void fill_repeated(void *to, const void *pattern, size_t size, int64_t count);
// Not zeroed. Unwinds past MAX_ELEMENTS.
void *host_scratch(Evaluation *e, int64_t count, size_t size);

// A copy that outlasts the results.
static inline String host_keep(Evaluation *e, const void *data, size_t size) {
    return size ? (String){arena_copy(e->lasting, data, size), size} : (String){"", 0};
}

// Room for a new string. Unwinds past 2 GiB.
char *host_new_string(Evaluation *e, size_t size, String *string);
// Unwinds if the call is to stop.
void host_poll(Evaluation *e);

// The same now and then, in a loop whose step `row` reads `bytes`. Rows may share their bytes, so
// the limit on memory does not bound such a loop.
static inline void host_poll_row(Evaluation *e, int64_t row, size_t bytes) {
    enum { ROWS_PER_POLL = 1024, LONG_ROW = 1 << 13 };
    if (bytes >= LONG_ROW || row % ROWS_PER_POLL == ROWS_PER_POLL - 1) {
        host_poll(e);
    }
}

// One of an operand's strings, for a loop that reads their bytes. It polls.
static inline String operand_row(Evaluation *e, int operand, int64_t row) {
    String string = operand_strings(e, operand)[row];
    host_poll_row(e, row, string.size);
    return string;
}

// 0 to count - 1 in scratch memory, stably sorted by `compare`.
typedef int IndexOrder(const void *context, int64_t a, int64_t b);
int64_t *host_sorted_indices(Evaluation *e, int64_t count, IndexOrder *compare,
                             const void *context);
// The same by rising keys.
int64_t *host_sorted_by_keys(Evaluation *e, const uint64_t *keys, int64_t count);

// The start of a user's string, with unprintable bytes escaped, for a message.
typedef struct Excerpt {
    char text[200];
} Excerpt;
Excerpt excerpt(String string);

static inline bool is_ascii_space(char byte) {
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static inline String string_part(String string, size_t from, size_t to) {
    return to > from ? (String){string.data + from, to - from} : (String){"", 0};
}

// Without ASCII white space at either end.
String string_trim(String string);
// Reads a number of type `dtype` as TensorFlow does, white space around it allowed.
bool number_parse(String text, DType dtype, void *out);
