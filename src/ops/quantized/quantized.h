// Building the core ops on quantised tensors; and so the definition of each, as in ops/build.h.
//
// Each gives the bits of LiteRT's reference kernels. Builders take parameters from the types of
// their operands, and ops keep them as attributes. {type} is the element type of the result.
#pragma once

#include "kernels/integer/params.h"
#include "ops/build.h"

// The parameters of a tensor with one scale.
typedef struct Affine {
    float scale;
    int32_t zero;
} Affine;

// Unwinds unless the type is int8, uint8 or int16 with one scale.
Affine type_affine(const Type *type);

// {min, max}: the bounds of stored values.
typedef struct Bounds {
    int32_t min, max;
} Bounds;

Bounds dtype_bounds(DType dtype);
// Those that keep real values between `low` and `high`, which may be infinite.
Bounds type_bounds(const Type *type, float low, float high);

// x with the element type and quantisation parameters of `like`; the bytes stay.
Value *build_retype(Builder *b, Value *x, const Type *like);
// x without quantisation parameters.
Value *build_stored(Builder *b, Value *x);

// ---- Conversions and tables ----

// quantize(x) {type} and dequantize(x) {operand_type}, to and from float32.
Value *build_quantize(Builder *b, Value *x, const Type *type);
Value *build_dequantize(Builder *b, Value *x);
// quantize_rows(x) {symmetric}: float32 as int8, with a scale for each index of axis 0; then the
// scales and zero points, as float32[n, 2].
Values build_quantize_rows(Builder *b, Value *x, bool symmetric);

// lookup(x) {table, type}: the table has an entry for each bit pattern of x, of 8 or 16 bits.
// The builder fills it with `entry` of each stored value, and joins it with a table before it.
typedef int32_t TableEntryFunction(const void *context, int32_t stored);
Value *build_lookup(Builder *b, Value *x, const Type *type, TableEntryFunction *entry,
                    const void *context);
// The same real values with other parameters, as a lookup.
Value *build_requantize(Builder *b, Value *x, const Type *type);

// qbinary(x, y) {kind, x_type, y_type, type, min, max}. Operands broadcast. It becomes a lookup
// where one operand is a single number, or both follow from the same bytes.
Value *build_qbinary(Builder *b, BinaryKind kind, Value *x, Value *y, const Type *type,
                     Bounds bounds);

// ---- Products ----

typedef struct QuantizedConv {
    Window window;
    int64_t groups;    // ignored if depthwise
    bool is_depthwise; // the filter is [1, h, w, c]; else it is [n, h, w, c / groups]
    int32_t input_zero, filter_zero;
    // From a sum to a step of the result: one for all filters, or one for each. They must last as
    // long as the module.
    const double *scales;
    size_t scale_count;
    const Type *type;
    double min, max; // of stored values
} QuantizedConv;

// qconv(x, filter, bias, extra) {window..., the fields above} on x[batch, h, w, c]. The bias is
// int32[n], or int64[n] for LiteRT's one-step rounding of 16-bit models. With a float32 result,
// the bias is float32 too, and x and `extra` are the results of quantize_rows. Otherwise `extra`
// is NULL, until fusion adds a {table} and then the qbinary {add} with `extra` as its y.
Value *build_qconv(Builder *b, Value *x, Value *filter, Value *bias, Value *extra,
                   const QuantizedConv *conv);
// qdot(x, y) {transpose_y, x_zero, y_zero, scale, type}: x[batch, m, k] by y[batch, k, n].
Value *build_qdot(Builder *b, Value *x, Value *y, bool transpose_y, const Type *type);

// qlstm(input_gates, state_gates, cell) {cell_bits, clip, scale, type}: the hidden values and the
// next cell. See IntegerLstmParams.
Values build_qlstm(Builder *b, Value *input_gates, Value *state_gates, Value *cell, int cell_bits,
                   int32_t clip, double hidden_scale, const Type *hidden_type);

// ---- Windows and rows ----

// qpool(x) {kind, taps, window..., type, min, max} over two axes.
Value *build_qpool(Builder *b, PoolKind kind, Value *x, const int64_t *taps, const Window *window,
                   Bounds bounds);
// qresize(x, height, width) {align_corners, half_pixel_centers, type}: bilinear.
Value *build_qresize(Builder *b, Value *x, Value *height, Value *width, bool align_corners,
                     bool half_pixel_centers);
// qreduce(x) {kind, operand_type, type}: the SUM, MEAN or PRODUCT over the middle of three axes.
// The builder takes any axes.
Value *build_qreduce(Builder *b, Reduction kind, Value *x, Axes axes, bool keep_dims,
                     const Type *type);
// qsoftmax(x) {beta, operand_type, type}, qlog_softmax(x) {operand_type, type} and
// qnormalize(x) {operand_type, type}, which divides by the Euclidean norm: along the last axis.
Value *build_qsoftmax(Builder *b, Value *x, double beta, const Type *type);
Value *build_qlog_softmax(Builder *b, Value *x, const Type *type);
Value *build_qnormalize(Builder *b, Value *x, const Type *type);
