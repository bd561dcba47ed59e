// Building core ops; and so the definition of each: operands, {attributes} and meaning.
//
// The builder infers each op as it goes, folds constants and drops identities, so a call may return
// an older value. Its faults unwind (see base/status.h): calls nest without checks, and code after
// build_require() may rely on the condition. Every value has a known rank. A negative `axis`
// argument counts from the end; attributes hold axes from 0. Enumerations are stored by name.
#pragma once

#include "ops/op.h"

typedef struct Builder {
    Module *module;
    Arena *arena; // the module's
    Block *block;
    Op *before; // NULL for the block's end
    Location location;
} Builder;

// Inserts before `op`, with its location.
Builder builder_before(Op *op);
Builder builder_at_end(Block *block, Location location);

_Noreturn void build_fail(Builder *b, rn_code code, const char *format, ...) PRINTF_LIKE(3, 4);
// Fails with RN_INVALID_ARGUMENT.
#define build_require(b, condition, ...)                                                           \
    ((condition) ? (void)0 : build_fail(b, RN_INVALID_ARGUMENT, __VA_ARGS__))
// Fails for want of a rank, a size or a constant. The model is then compiled when a call brings
// the shapes of its inputs; if it still fails, it is unsupported.
_Noreturn void build_needs_shapes(Builder *b, const char *format, ...) PRINTF_LIKE(2, 3);

// Any core op without regions, such as a host op. `result_count` is for VARIADIC results.
Values build_op(Builder *b, const OpDef *def, Values operands, AttrList attrs, int result_count);
Value *build_value(Builder *b, const OpDef *def, Values operands, AttrList attrs);
// The op again, with other operands.
Values build_like(Builder *b, const Op *op, Values operands);

// ---- Constants: const {value} ----

Value *build_constant(Builder *b, Constant *constant);
// Copies `data`.
Value *build_tensor(Builder *b, DType dtype, Shape shape, const void *data);
Value *build_scalar(Builder *b, DType dtype, double value);
Value *build_scalar_like(Builder *b, const Value *like, double value);
// Zero, false or the empty string.
Value *build_zero(Builder *b, DType dtype);

// Whether every element of a constant is one real number, and which.
bool value_is_splat(const Value *value, double *number);
// Whether all elements of a small integer tensor are known, and which.
bool value_known_ints(const Value *value, Ints *ints);
// The same for operands that must be known, such as axes; else build_needs_shapes().
Ints build_known_ints(Builder *b, Value *value, const char *what);
int64_t build_known_int(Builder *b, Value *value, const char *what);
// Checks an axis against a rank, and counts it from 0.
int build_axis(Builder *b, int64_t axis, int rank);

// ---- Sizes. A size is an int64 scalar, so one lowering serves fixed and free shapes alike. ----

typedef struct Dims {
    int rank;
    Value *at[MAX_RANK];
} Dims;
#define DIMS(...) ((Dims){(int)COUNT_OF(((Value *[]){__VA_ARGS__})), {__VA_ARGS__}})
#define NO_DIMS ((Dims){0})

// Unwinds past MAX_RANK.
void dims_push(Dims *dims, Value *size);
Dims dims_range(Dims dims, int from, int to);
Dims dims_join(Dims first, Dims second);
Dims dims_repeat(Value *size, int count);
Value *build_size(Builder *b, int64_t size);
// dim(x) {axis}
Value *build_dim(Builder *b, Value *x, int axis);
Dims build_dims(Builder *b, Value *x);
Dims build_static_dims(Builder *b, Shape shape);
// The product of dims[from..to).
Value *build_dims_product(Builder *b, Dims dims, int from, int to);
// One element of an integer tensor, in row-major order, as a size.
Value *build_element(Builder *b, Value *tensor, int64_t index);
// Between sizes and an integer vector, such as TensorFlow's shape operands.
Dims build_unpack_dims(Builder *b, Value *vector);
Value *build_pack_dims(Builder *b, Dims dims, DType dtype);
// iota(count) {dtype}: 0, 1, ... count - 1.
Value *build_iota(Builder *b, DType dtype, Value *count);

// ---- Elementwise: map(inputs...) {program}. Inputs broadcast as in NumPy. ----

Values build_map(Builder *b, const Program *program, Values inputs);
Value *build_unary(Builder *b, ScalarOp op, Value *x);
Value *build_binary(Builder *b, ScalarOp op, Value *x, Value *y);
Value *build_select(Builder *b, Value *condition, Value *if_true, Value *if_false);
Value *build_cast(Builder *b, Value *x, DType dtype);
// The scalar op of a map that applies just that one to its operands in order; else SCALAR_NONE.
ScalarOp op_scalar(const Op *op);

#define BUILD_BINARY(name, code)                                                                   \
    static inline Value *build_##name(Builder *b, Value *x, Value *y) {                            \
        return build_binary(b, SCALAR_##code, x, y);                                               \
    }
BUILD_BINARY(add, ADD)
BUILD_BINARY(sub, SUB)
BUILD_BINARY(mul, MUL)
BUILD_BINARY(div, DIV)
BUILD_BINARY(floor_div, FLOOR_DIV)
BUILD_BINARY(min, MIN)
BUILD_BINARY(max, MAX)
BUILD_BINARY(and, AND)
BUILD_BINARY(or, OR)
BUILD_BINARY(equal, EQUAL)
BUILD_BINARY(less, LESS)
BUILD_BINARY(less_equal, LESS_EQUAL)
#undef BUILD_BINARY

// bitcast(x) {dtype}: the same bytes as TensorFlow's Bitcast reads them. The attribute is an
// element type, so this also puts quantisation parameters on a tensor or takes them off.
Value *build_bitcast(Builder *b, Value *x, const Type *element);

// ---- Products and windows. Channels come last. ----

// dot(x, y, bias) {transpose_x, transpose_y}: x[..., m, k] by y[..., k, n], whose leading axes
// broadcast, plus a bias. Here and below a bias is [n] or a scalar, and NULL builds a scalar zero.
Value *build_dot(Builder *b, Value *x, Value *y, Value *bias, bool transpose_x, bool transpose_y);

enum { MAX_SPATIAL = 3 };
typedef enum Padding { PADDING_EXPLICIT, PADDING_SAME } Padding;

// How a window moves over 1 to 3 axes: {strides, dilations, padding, pads_low, pads_high}.
// TensorFlow's VALID is explicit padding of zero. The builder takes a stride or dilation of 0 as 1.
typedef struct Window {
    int64_t strides[MAX_SPATIAL], dilations[MAX_SPATIAL];
    Padding padding;
    int64_t pads_low[MAX_SPATIAL], pads_high[MAX_SPATIAL];
} Window;
Window op_window(const Op *op);

// conv(x, filter, bias) {window..., groups}: x[batch, space..., c] with
// filter[taps..., c / groups, n]. A depthwise convolution has `c` groups.
Value *build_conv(Builder *b, Value *x, Value *filter, Value *bias, const Window *window,
                  int64_t groups);
// conv_transpose(x, filter, bias, space...) {window...}: the gradient for the input of a conv over
// [batch, space..., n], given x[batch, ..., c] and filter[taps..., n, c].
Value *build_conv_transpose(Builder *b, Value *x, Value *filter, Value *bias, const Window *window,
                            Dims space);

// pool(x) {kind, taps, window...}. Padding counts for neither kind.
typedef enum PoolKind { POOL_MAX, POOL_MEAN } PoolKind;
Value *build_pool(Builder *b, PoolKind kind, Value *x, const int64_t *taps, const Window *window);

// resize(x, height, width) {method, align_corners, half_pixel_centers} on x[batch, h, w, c], as
// TensorFlow's. Nearest keeps the type; the others give float32.
typedef enum ResizeMethod {
    RESIZE_NEAREST,
    RESIZE_BILINEAR,
    RESIZE_BICUBIC,
    RESIZE_AREA,
} ResizeMethod;
Value *build_resize(Builder *b, ResizeMethod method, Value *x, Value *height, Value *width,
                    bool align_corners, bool half_pixel_centers);

// ---- Along the last axis ----

// softmax(x) {log}
Value *build_softmax(Builder *b, Value *x, bool log);
// norm(x, scale, offset) {epsilon}: (x - mean) / sqrt(variance + epsilon) * scale + offset, where
// the last two are [n] or scalars.
Value *build_norm(Builder *b, Value *x, Value *scale, Value *offset, double epsilon);
// fft(x, length) {kind}. The input is cut or padded with zeros to suit `length`. The real forms
// have length / 2 + 1 complex bins; the inverses divide by `length`.
typedef enum FftKind { FFT_FORWARD, FFT_INVERSE, FFT_REAL_FORWARD, FFT_REAL_INVERSE } FftKind;
Value *build_fft(Builder *b, FftKind kind, Value *x, Value *length);
// top_k(x, k): values, falling, and their int32 indices. Among equals the lower index is first.
Values build_top_k(Builder *b, Value *x, Value *k);

// ---- Reductions ----

// On bool, MIN is "all" and MAX is "any". REPLACE is for scatter alone.
typedef enum Reduction {
    REDUCE_SUM,
    REDUCE_PRODUCT,
    REDUCE_MIN,
    REDUCE_MAX,
    REDUCE_MEAN,
    REDUCE_LOG_SUM_EXP, // for cumulate alone
    REDUCE_REPLACE,
} Reduction;
Reduction op_reduction(const Op *op);

// A set of axes: bit i for axis i.
typedef unsigned Axes;
Axes op_axes(const Op *op);

// reduce(x) {kind, axes}. The op keeps reduced axes with size 1; the builder can squeeze them.
Value *build_reduce(Builder *b, Reduction kind, Value *x, Axes axes, bool keep_dims);
// arg_reduce(x) {kind, axis, dtype}: the first index of the MIN or MAX. The axis goes.
Value *build_arg_reduce(Builder *b, Reduction kind, Value *x, int axis, DType dtype);
// cumulate(x) {kind, axis, exclusive, reverse}
Value *build_cumulate(Builder *b, Reduction kind, Value *x, int axis, bool exclusive, bool reverse);
// segment_reduce(x, ids, count) {kind}: TensorFlow's unsorted form. The shape of `ids` begins that
// of x; negative ids are dropped; an empty segment holds the identity, finite for MIN and MAX.
Value *build_segment_reduce(Builder *b, Reduction kind, Value *x, Value *ids, Value *count);

// ---- Movement, for every type. Indices are int32 or int64; one out of range is a fault. ----

// reshape(x, sizes...). One size may be -1.
Value *build_reshape(Builder *b, Value *x, Dims dims);
// Reshapes that add an axis of size 1, and that remove some.
Value *build_expand(Builder *b, Value *x, int axis);
Value *build_squeeze(Builder *b, Value *x, Axes axes);
// transpose(x) {permutation}: axis i of the result is axis permutation[i] of x.
Value *build_transpose(Builder *b, Value *x, Ints permutation);
Value *build_move_axis(Builder *b, Value *x, int from, int to);
Value *build_swap_last_axes(Builder *b, Value *x);
// broadcast(x, sizes...)
Value *build_broadcast(Builder *b, Value *x, Dims dims);
// slice(x, starts, sizes...) {steps}: element i of an axis is x[start + i * step]. `starts` is an
// int64 vector; steps may be negative, and none given means 1.
Value *build_slice(Builder *b, Value *x, Dims starts, Dims sizes, Ints steps);
Value *build_slice_axis(Builder *b, Value *x, int axis, Value *start, Value *size);
Value *build_reverse(Builder *b, Value *x, Axes axes);
// update_slice(x, update, starts): x with a block replaced.
Value *build_update_slice(Builder *b, Value *x, Value *update, Dims starts);
// pad(x, value, low..., high...) {mode}. A NULL value builds zero.
typedef enum PadMode { PAD_CONSTANT, PAD_REFLECT, PAD_SYMMETRIC } PadMode;
Value *build_pad(Builder *b, PadMode mode, Value *x, Value *value, Dims low, Dims high);
// concat(parts...) {axis}
Value *build_concat(Builder *b, Values parts, int axis);
// Concatenates along a new axis.
Value *build_stack(Builder *b, Values parts, int axis);
// gather(x, indices) {axis, batch_dims}, as TensorFlow's GatherV2.
Value *build_gather(Builder *b, Value *x, Value *indices, int axis, int batch_dims);
// gather_nd(x, indices): the last axis of `indices`, of known size, indexes leading axes of x.
Value *build_gather_nd(Builder *b, Value *x, Value *indices);
// scatter(x, indices, updates) {kind}: x, combined in order with updates at gather_nd's places.
Value *build_scatter(Builder *b, Reduction kind, Value *x, Value *indices, Value *updates);

// ---- State and checks ----

// global {sym_name, type, value}: in the module's body, a variable that signatures write. `value`
// is its initial constant, if it has one; `type` fits every value that it can hold.
// variable_read() {name, type} and variable_write(value) {name}
Value *build_variable_read(Builder *b, String name, const Type *type);
void build_variable_write(Builder *b, String name, Value *value);
// assert(condition, data...) {message}: a fault that shows the message and the data, unless every
// element of the condition is true.
void build_assert(Builder *b, Value *condition, Values data, const char *message);

// ---- Control. Each region is one block that ends with yield(values...). ----
//
// case(index): runs region `index`, an int32 scalar, or the last if there is no such region, and
//   gives what that yields. Regions have no arguments.
// while(initial...): region 0 takes the carried values and yields a bool scalar; while that is
//   true, region 1 takes them and yields the next. Shapes may change from trip to trip.
// scan(initial..., sequences..., count) {carried, reverse}: the body takes (i, the `carried`
//   values, row i of each sequence) and yields (the next carried values, row i of each output), for
//   i from 0 to count - 1, or downwards with `reverse`. The results are the last carried values,
//   then the outputs, of `count` rows. i and count are sizes; a sequence has at least `count` rows.
//   Carried values may change their sizes from trip to trip; the rows of an output may not.

// Inserts a control op with one empty block in each region, and results still to be typed. Add the
// arguments, build each block with builder_at_end() and build_yield(), then call build_finish().
Op *build_control(Builder *b, OpCode code, Values operands, AttrList attrs, int region_count,
                  int result_count);
void build_yield(Builder *b, Values values);
// Types the results: of a case by joining the yields, of a loop from its block's arguments.
Values build_finish(Op *control);
