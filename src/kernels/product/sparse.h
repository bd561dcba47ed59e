// Products that skip the zeros of x, of which a ReLU leaves half or more.
//
// One row at a time meets a wide panel, in passes of up to SPARSE_TERMS terms whose weights stay in
// L1 while the rows go by. A mask lists the terms of a row that are not zero. Each multiply-add
// needs a load of its own, so a row without zeros takes a fifth longer than on the plain tiles.
//
// Nothing is skipped unless the weights are finite, as zero times an infinity is NaN.
#pragma once

#include "kernels/product/epilogue.h"
#include "kernels/product/rows.h"

enum {
    SPARSE_WIDEST = SPARSE_VECTORS(VEC_LANES),
    // So few sums would wait on each other, so terms take turns between two sets of them.
    SPARSE_FEW_VECTORS = 6,
    SPARSE_LINE = 16, // floats in a line of the cache
};

VEC_BEGIN

// One pass over the rows of a block.
typedef struct SparseJob {
    const float *x;
    const int32_t *sources;
    const uint64_t *masks;
    int32_t rows, columns;
    const float *weights;
    const float *starts; // each row's sums so far, or one bias for all
    ptrdiff_t start_stride;
    float *sums; // where they are kept for the next pass; NULL in the last
    const Epilogue *epilogue;
    const float *residual;
    float *result;
    Lookahead ahead; // `step` bytes with each row
} SparseJob;

VEC_INLINE uint64_t sparse_zeros(const float *x, int32_t count) {
    uint64_t zeros = 0;
    int32_t k = 0;
    if (count == SPARSE_TERMS) {
        VEC_UNROLL
        for (k = 0; k < SPARSE_TERMS; k += VEC_LANES) {
            zeros |= (uint64_t)vec_mask_bits(vec_equal(vec_load(x + k), vec_zero())) << k;
        }
        return zeros;
    }
    for (; k < count; k += VEC_LANES) {
        zeros |= (uint64_t)vec_mask_bits(vec_equal(vec_load_up_to(x + k, count - k), vec_zero()))
                 << k;
    }
    return zeros;
}

// Adds the first term of a mask, and returns the mask without it.
VEC_INLINE uint64_t sparse_term(int vectors, Vec *sums, const float *x, const float *weights,
                                uint64_t mask) {
    const size_t k = (unsigned)__builtin_ctzll(mask);
    const Vec factor = vec_splat(x[k]);
    weights += k * (size_t)vectors * VEC_LANES;
    VEC_KEEP_SCALAR(weights);
    VEC_UNROLL
    for (int j = 0; j < vectors; j++) {
        sums[j] = vec_fma(factor, vec_load(weights + j * VEC_LANES), sums[j]);
    }
    return mask & (mask - 1);
}

VEC_INLINE void sparse_row(int vectors, Vec *sums, const float *x, const float *weights,
                           uint64_t mask) {
    if (vectors > SPARSE_FEW_VECTORS) {
        while (mask) {
            mask = sparse_term(vectors, sums, x, weights, mask);
        }
        return;
    }
    Vec others[SPARSE_FEW_VECTORS];
    VEC_UNROLL
    for (int j = 0; j < vectors; j++) {
        others[j] = vec_zero();
    }
    while (mask && (mask = sparse_term(vectors, sums, x, weights, mask))) {
        mask = sparse_term(vectors, others, x, weights, mask);
    }
    VEC_UNROLL
    for (int j = 0; j < vectors; j++) {
        sums[j] += others[j];
    }
}

VEC_INLINE void sparse_fetch(const float *from, int count) {
    VEC_UNROLL
    for (int at = 0; at < count; at += SPARSE_LINE) {
        __builtin_prefetch(from + at);
    }
}

VEC_INLINE void sparse_finish(int vectors, Vec *sums, const SparseJob *job, ptrdiff_t row) {
    const int last = job->columns - (vectors - 1) * VEC_LANES;
    const Epilogue *epilogue = job->epilogue;
    if (job->residual) {
        const float *residual = job->residual + row * epilogue->residual_stride;
        VEC_UNROLL
        for (int j = 0; j < vectors; j++) {
            sums[j] += vec_load_up_to(residual + j * VEC_LANES, j < vectors - 1 ? VEC_LANES : last);
        }
    }
    const Vec low = vec_splat(epilogue->low);
    const Vec high = vec_splat(epilogue->high);
    float *result = job->result + row * epilogue->result_stride;
    VEC_UNROLL
    for (int j = 0; j < vectors; j++) {
        vec_store_up_to(result + j * VEC_LANES, vec_clamp(sums[j], low, high),
                        j < vectors - 1 ? VEC_LANES : last);
    }
}

// Asks for what comes from beyond L1: the next pass's weights, the next row, and this row's ending.
VEC_INLINE void sparse_look_ahead(int vectors, const SparseJob *job, ptrdiff_t row) {
    const int width = vectors * VEC_LANES;
    uintptr_t address = job->ahead.address + (uintptr_t)row * job->ahead.step;
    for (uintptr_t at = 0; at < job->ahead.step; at += SPARSE_LINE * sizeof(float)) {
        __builtin_prefetch((const void *)(address + at), 0, 2);
    }
    sparse_fetch(job->x + job->sources[least_of((int32_t)row + 2, job->rows - 1)], SPARSE_TERMS);
    if (job->start_stride) {
        sparse_fetch(job->starts + (row + 1) * width, width);
    }
    if (!job->sums) {
        sparse_fetch(job->result + row * job->epilogue->result_stride, width);
    }
    if (!job->sums && job->residual) {
        sparse_fetch(job->residual + row * job->epilogue->residual_stride, width);
    }
}

VEC_INLINE void sparse_pass(int vectors, const SparseJob *job) {
    for (ptrdiff_t row = 0; row < job->rows; row++) {
        Vec sums[SPARSE_WIDEST];
        const float *starts = job->starts + row * job->start_stride;
        VEC_UNROLL
        for (int j = 0; j < vectors; j++) {
            sums[j] = vec_load(starts + j * VEC_LANES);
        }
        if (job->ahead.step) {
            sparse_look_ahead(vectors, job, row);
        }
        sparse_row(vectors, sums, job->x + job->sources[row], job->weights, job->masks[row]);
        if (job->sums) {
            float *to = job->sums + row * vectors * VEC_LANES;
            VEC_UNROLL
            for (int j = 0; j < vectors; j++) {
                vec_store(to + j * VEC_LANES, sums[j]);
            }
        } else {
            sparse_finish(vectors, sums, job, row);
        }
    }
}

#define SPARSE_WIDTHS_TO_8(X) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8)
#if SPARSE_VECTORS(VEC_LANES) == 8
#define SPARSE_WIDTHS(X) SPARSE_WIDTHS_TO_8(X)
#else
#define SPARSE_WIDTHS(X) SPARSE_WIDTHS_TO_8(X) X(9) X(10) X(11) X(12)
#endif
#define SPARSE_PASS(vectors)                                                                       \
    static void sparse_pass_##vectors(const SparseJob *job) {                                      \
        sparse_pass(vectors, job);                                                                 \
    }
SPARSE_WIDTHS(SPARSE_PASS)
#undef SPARSE_PASS

// Fills the masks, pass by pass and row by row.
static void sparse_list_terms(const GemmParams *p, const GemmBlock *block, const int32_t *sources,
                              uint64_t *masks) {
    for (int32_t run = 0; run * p->run_length < p->depth; run++) {
        const float *x = block->x + strided_offset(p->tap_axes, GEMM_TAP_AXES, run);
        for (ptrdiff_t row = 0; row < block->rows; row++) {
            uint64_t *mask = masks + row;
            for (int32_t k = 0; k < p->run_length; k += p->depth_block, mask += block->rows) {
                int32_t terms = least_of(p->depth_block, p->run_length - k);
                uint64_t zeros = p->skips ? sparse_zeros(x + sources[row] + k, terms) : 0;
                *mask = ~zeros & UINT64_MAX >> (SPARSE_TERMS - terms);
            }
        }
        masks += (ptrdiff_t)parts_in(p->run_length, p->depth_block) * block->rows;
    }
}

// All passes over the job's panel. `sums` has room for its rows.
VEC_INLINE void sparse_panel(const GemmParams *p, const float *x, SparseJob *job, float *sums) {
#define SPARSE_ENTRY(vectors) sparse_pass_##vectors,
    static void (*const passes[])(const SparseJob *) = {SPARSE_WIDTHS(SPARSE_ENTRY)};
#undef SPARSE_ENTRY
    const int32_t vectors = parts_in(job->columns, VEC_LANES);
    for (int32_t run = 0, left = p->depth; left > 0; run++) {
        job->x = x + strided_offset(p->tap_axes, GEMM_TAP_AXES, run);
        for (int32_t k = 0, terms; k < p->run_length; k += terms) {
            terms = least_of(p->depth_block, p->run_length - k);
            left -= terms;
            const float *next = job->weights + (ptrdiff_t)terms * vectors * VEC_LANES;
            job->ahead.address = (uintptr_t)next;
            job->sums = left ? sums : NULL;
            passes[vectors - 1](job);
            job->x += terms;
            job->masks += job->rows;
            job->weights = next;
            job->starts = sums;
            job->start_stride = (ptrdiff_t)vectors * VEC_LANES;
        }
    }
}

// A GemmMultiply. Scratch holds the sums of a panel, then the masks.
static void sparse_multiply(const GemmParams *p, const GemmBlock *block, const int32_t *sources,
                            int32_t first, int32_t end, float *scratch) {
    const Epilogue *epilogue = &p->epilogue;
    uint64_t *masks = (uint64_t *)(scratch + (ptrdiff_t)p->row_block * p->panel_width);
    sparse_list_terms(p, block, sources, masks);
    SparseJob job = {.sources = sources, .rows = block->rows, .epilogue = epilogue};
    if (p->streams) {
        int32_t lines = parts_in(p->depth_block * p->panel_width, SPARSE_LINE * block->rows);
        job.ahead.step = (uintptr_t)lines * SPARSE_LINE * sizeof(float);
    }
    for (int32_t column = first; column < end; column += job.columns) {
        Vec bias[SPARSE_WIDEST];
        job.columns = least_of(p->panel_width, end - column);
        for (int32_t j = 0; j < job.columns; j += VEC_LANES) {
            bias[j / VEC_LANES] = epilogue_bias(epilogue, block->bias, column + j, job.columns - j);
        }
        job.masks = masks;
        job.weights = block->weights + (ptrdiff_t)column * p->depth;
        job.starts = (const float *)bias;
        job.start_stride = 0;
        job.residual = block->residual ? block->residual + column : NULL;
        job.result = block->result + column;
        sparse_panel(p, block->x, &job, scratch);
        if (epilogue->activation) {
            epilogue_activate(epilogue, block->bias, column, job.result, job.rows,
                              epilogue->result_stride, job.columns);
        }
    }
}

VEC_END
