// Convolutions whose groups are narrower than a vector, with as many outputs as inputs. A vector
// holds several groups, and each input channel in turn is spread over the lanes of its own group.
//
// It takes GemmParams with whole vectors of columns, whose runs are the taps, and plain weights:
// [taps, run_length, columns].
#include "kernels/product/epilogue.h"
#include "kernels/product/rows.h"

VEC_BEGIN

enum { GROUPED_ROWS = 8 };

typedef struct GroupedJob {
    const GemmParams *p;
    const GemmBlock *block;
    const int32_t *sources;
    const PanelRun *taps;
    int32_t tap_count;
} GroupedJob;

VEC_INLINE void grouped_tile(int width, const GroupedJob *job, int32_t row, ptrdiff_t column) {
    const GemmBlock *block = job->block;
    const Epilogue *epilogue = &job->p->epilogue;
    const ptrdiff_t stride = job->p->columns;
    const float *weights = block->weights + column;
    const float *x[GROUPED_ROWS];
    Vec sums[GROUPED_ROWS];
    VEC_UNROLL
    for (int i = 0; i < GROUPED_ROWS; i++) {
        x[i] = block->x + job->sources[least_of(row + i, block->rows - 1)] + column;
        sums[i] = epilogue_bias(epilogue, block->bias, column, VEC_LANES);
    }
    for (const PanelRun *tap = job->taps; tap != job->taps + job->tap_count; tap++) {
        Vec factors[VEC_LANES / 2];
        VEC_UNROLL
        for (int k = 0; k < width; k++, weights += stride) {
            factors[k] = vec_load(weights);
        }
        VEC_UNROLL
        for (int i = 0; i < GROUPED_ROWS; i++) {
            Vec values = vec_load(x[i] + tap->begin);
            VEC_KEEP(values);
            VEC_UNROLL
            for (int k = 0; k < width; k++) {
                sums[i] =
                    vec_fma(vec_permute(values, (vec_iota() & -width) + k), factors[k], sums[i]);
            }
        }
    }
    VEC_UNROLL
    for (ptrdiff_t i = 0; i < GROUPED_ROWS; i++) {
        if (row + i < block->rows) {
            epilogue_store(
                epilogue, block->result + (row + i) * epilogue->result_stride + column, sums[i],
                block->residual ? block->residual + (row + i) * epilogue->residual_stride + column
                                : NULL,
                VEC_LANES);
        }
    }
}

VEC_INLINE void grouped_rows(int width, const GroupedJob *job, int32_t first, int32_t end) {
    for (int32_t row = 0; row < job->block->rows; row += GROUPED_ROWS) {
        for (int32_t column = first; column < end; column += VEC_LANES) {
            grouped_tile(width, job, row, column);
        }
    }
}

static void grouped_multiply(const GemmParams *p, const GemmBlock *block, const int32_t *sources,
                             int32_t first, int32_t end, float *scratch) {
    (void)scratch;
    PanelRun taps[GEMM_MAX_BLOCK];
    const GroupedJob job = {p, block, sources, taps, gemm_list_runs(p, 0, p->depth, taps)};
    if (p->run_length == 2) {
        grouped_rows(2, &job, first, end);
    }
#if VEC_LANES >= 8
    if (p->run_length == 4) {
        grouped_rows(4, &job, first, end);
    }
#endif
#if VEC_LANES >= 16
    if (p->run_length == 8) {
        grouped_rows(8, &job, first, end);
    }
#endif
    if (p->epilogue.activation) {
        epilogue_activate(&p->epilogue, block->bias, first, block->result + first, block->rows,
                          p->epilogue.result_stride, end - first);
    }
}

DEFINE_KERNEL(gemm_grouped) {
    return gemm_run(call, grouped_multiply, NULL);
}

VEC_END
