// The `prepare` and `bind` of the float32 products.
#pragma once

#include "ops/product/gemm.h"
#include "ops/window.h"

enum { LINE_FLOATS = 16 }; // in a line of the cache

// The op's weights if they are float32, constant and not empty; else NULL.
const Constant *product_constant_weights(const Op *op);
// The weights that `prepare` packed, or else a step that packs them by `layout` from `source`.
Ref product_weights(Binder *binder, const PackParams *layout, Ref source);
// Whether the kernels take the op at these shapes.
bool product_has_kernel(const Binder *binder);

MUST_CHECK Status dot_prepare(Preparation *p, const void **prepared);
bool dot_bind(Binder *binder);
// The same for the other types that have a kernel.
bool wide_dot_bind(Binder *binder);
// The view, or the view with its last two axes exchanged.
View view_transposed_if(bool transpose, const View *view);
MUST_CHECK Status conv_prepare(Preparation *p, const void **prepared);
bool conv_bind(Binder *binder);
MUST_CHECK Status conv_transpose_prepare(Preparation *p, const void **prepared);
bool conv_transpose_bind(Binder *binder);

// Whether each group of an rn.conv has one input channel, and there are several.
bool conv_is_depthwise(const Op *op, const Shape *filter);
ConvShape conv_shape(const WindowGeometry *geometry, int64_t channels, int64_t pixel_stride);

// These emit a step: as part of the one before it, where that keeps a large tensor in cache.
void chain_depthwise(Binder *binder, const StepSpec *depthwise);
void chain_product(Binder *binder, const StepSpec *product);
// Whether chain_product() may join the op to a step that still reads older tensors.
bool chain_may_take_product(Binder *binder);

// Changes a layout to that of kernels/product/sparse.h, and returns the time that this is likely to
// take as a share of the plain tiles'.
double sparse_share(const Preparation *p, int64_t run_length, PackParams *layout);
// Returns the bytes of scratch.
size_t sparse_choose_blocks(const Machine *machine, const PackedWeights *packed, GemmParams *p);

// The time that Winograd is likely to take for an rn.conv, as a share of the plain tiles'; or 1.
double winograd_share(const Preparation *p, const Shape *filter, const PackParams *layout);
// Expands a packed filter ahead of time, if Winograd may use it and it stays small.
void winograd_prepare(Preparation *p, const Shape *filter, PackedWeights *weights);
// Emits the convolution of one group if Winograd suits it and saves time.
bool winograd_bind(Binder *binder, const ConvShape *shape, const PackParams *layout, const View *x,
                   Ref weights);
