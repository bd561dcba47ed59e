// Packs weights and plans steps for the gemm kernels, on behalf of dot and the convolutions.
#pragma once

#include "ops/product/epilogue.h"

// Measured cycles of one multiply-add of vectors, in a plain tile.
#define PRODUCT_CYCLES 0.55

// How matrices lie in an operand, and how they are to be packed. `panel_width` is left to this.
PackParams gemm_layout(const Machine *machine, PackParams source, int64_t run_length);
int64_t gemm_matrix_count(const PackParams *layout);
// The floats in one packed matrix.
int64_t gemm_matrix_size(const Machine *machine, const PackParams *layout);

// Constant weights, packed.
typedef struct PackedWeights {
    PackParams layout;
    Packed panels;
    bool pairs;      // whether most panels suit kernels/product/paired.h
    bool are_finite; // known only for a sparse layout
    Packed expanded; // for Winograd in one form, unless that is 0
    int64_t expanded_form;
    bool shallow; // few layers follow, so the least accurate of those tiles is allowed
} PackedWeights;

// Packs the op's weights, a constant of at least one element, whose dense form `layout` describes.
// They stay plain for another kernel that takes `rival_share` of the plain tiles' time, unless that
// is 1 or skipping zeros beats it. Otherwise they may be scaled for pairs, or narrowed.
PackedWeights *gemm_pack_constant(Preparation *p, PackParams layout, int64_t run_length,
                                  double rival_share);
// A step that packs weights which are only known at run time.
Ref gemm_pack_step(Binder *binder, const PackParams *layout, Ref source);
// Runs all tasks of a kernel that needs no scratch, while preparing.
void prepare_run(const Preparation *p, KernelId kernel, const void *params, int64_t tasks,
                 void *from, void *to);

// The step for a product, which lasts as long as `params` and `buffers`, an array of five that this
// fills.
StepSpec gemm_plan(const Binder *binder, GemmParams *params, const PackParams *layout, Ref x,
                   Ref weights, const Ending *ending, Ref *buffers);
// Emits the product. `params` has its rows, row axes, runs and batch; this adds the rest.
void gemm_step(Binder *binder, GemmParams *params, const PackParams *layout, Ref x, Ref weights,
               const Ending *ending);

// Fills `to`, which has room for `capacity` axes, with the axes that visit the same offsets as
// `sizes` and `steps`, merged where they can be and aligned to the end. False if they do not fit.
bool strided_axes(StridedAxis *to, int capacity, const int64_t *sizes, const int64_t *steps,
                  int rank);
// Cuts rows into bands of at least `least`, to be joined into blocks of at most `*block`, which it
// updates. Threads then keep to their own rows from step to step, and exchange no activations.
Sharing share_rows(int64_t rows, int64_t least, int64_t *block, int64_t across);
// Cuts a product into tasks, and blocks of at most `rows`, for tiles of that `height`.
void gemm_share(const Machine *machine, GemmParams *p, int64_t rows, int64_t height);
// Narrows a count of elements for a kernel, or unwinds.
int32_t kernel_count(int64_t count);
// The even size of the fewest blocks of at most `most` that hold `count`, as a multiple of `unit`.
int64_t even_block(int64_t count, int64_t most, int64_t unit);
