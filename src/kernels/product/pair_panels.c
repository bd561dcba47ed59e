// Readies packed weights for paired.h, in the panels where that is accurate.
#include "kernels/kernel.h"
#include "kernels/product/scales.h"
#include "kernels/product/tile.h"

VEC_BEGIN

enum { PAIR_WIDTH = PANEL_VECTORS * VEC_LANES };

// Pairs err as if each weight had moved by a few millionths of its column's typical size. That
// would be felt where a small weight meets a large input, as with features in very different units,
// filter banks and masks. So a square below this, among squares near 1, is small.
#define PAIR_SMALL_SQUARE (1.0f / 256)

// Finds the size of each column. False where one is extreme or mostly small, or a row is small.
static bool pair_measure(const float *panel, ptrdiff_t depth, Vec *sizes) {
    Vec squares[PANEL_VECTORS] = {{0}};
    for (ptrdiff_t k = 0; k < depth; k++) {
        VEC_UNROLL
        for (int j = 0; j < PANEL_VECTORS; j++) {
            Vec b = vec_load(panel + k * PAIR_WIDTH + j * VEC_LANES);
            squares[j] += b * b;
        }
    }
    Vec scales[PANEL_VECTORS];
    for (int j = 0; j < PANEL_VECTORS; j++) {
        Vec mean = squares[j] / (float)depth;
        if (vec_any(~paired_is_moderate(mean))) {
            return false;
        }
        sizes[j] = paired_root(mean);
        scales[j] = paired_inverse(sizes[j]);
    }
    VecInt small_counts[PANEL_VECTORS] = {{0}};
    for (ptrdiff_t k = 0; k < depth; k++) {
        int row_is_small = 1;
        VEC_UNROLL
        for (int j = 0; j < PANEL_VECTORS; j++) {
            Vec b = vec_load(panel + k * PAIR_WIDTH + j * VEC_LANES) * scales[j];
            VecMask small = vec_less(b * b, vec_splat(PAIR_SMALL_SQUARE));
            small_counts[j] += vec_int_select(small, vec_int_splat(1), vec_int_splat(0));
            row_is_small &= !vec_any(~small);
        }
        if (row_is_small) {
            return false;
        }
    }
    for (int j = 0; j < PANEL_VECTORS; j++) {
        if (vec_any(vec_int_less(vec_int_splat((int32_t)(depth / 2)), small_counts[j]))) {
            return false;
        }
    }
    return true;
}

// Scales one vector of columns in a block of depth, and returns -(sum of b0 b1).
static Vec pair_scale(float *block, ptrdiff_t depth, Vec scale) {
    Vec correction = vec_zero();
    Vec previous = vec_zero();
    for (ptrdiff_t k = 0; k < depth; k++) {
        Vec b = vec_load(block + k * PAIR_WIDTH) * scale;
        vec_store(block + k * PAIR_WIDTH, b);
        if (k % 4 == 1) {
            correction = vec_fnma(previous, b, correction);
        }
        previous = b;
    }
    return correction;
}

DEFINE_KERNEL(pair_panels) {
    const PackParams *p = call->params;
    const ptrdiff_t depth = p->depth.size;
    const ptrdiff_t stride = (ptrdiff_t)parts_in(p->columns.size, VEC_LANES) * VEC_LANES;
    for (ptrdiff_t column = (ptrdiff_t)call->begin * PAIR_WIDTH;
         column < (ptrdiff_t)call->end * PAIR_WIDTH; column += PAIR_WIDTH) {
        float *panel = (float *)call->buffers[0] + column * depth;
        float *table = (float *)call->buffers[1] + column;
        Vec sizes[PANEL_VECTORS];
        bool suits = column + PAIR_WIDTH <= p->columns.size && pair_measure(panel, depth, sizes);
        table[PAIRED_SUITS * stride] = suits;
        for (ptrdiff_t j = 0; j < PANEL_VECTORS && column + j * VEC_LANES < stride; j++) {
            vec_store(table + PAIRED_SIZES * stride + j * VEC_LANES,
                      suits ? sizes[j] : vec_splat(1));
            float *correction = table + PAIRED_CORRECTIONS * stride + j * VEC_LANES;
            for (ptrdiff_t k = 0; suits && k < depth; k += p->paired_depth, correction += stride) {
                vec_store(correction, pair_scale(panel + k * PAIR_WIDTH + j * VEC_LANES,
                                                 least_of(p->paired_depth, (int32_t)(depth - k)),
                                                 paired_inverse(sizes[j])));
            }
        }
    }
    return KERNEL_OK;
}

VEC_END
