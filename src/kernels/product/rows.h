// Finds the rows of a product, and the runs of each, as GemmParams lays them out.
#pragma once

#include "kernels/kernel.h"
#include "kernels/product/tile.h"

VEC_BEGIN

// A block of rows of one matrix.
typedef struct GemmBlock {
    const float *x, *weights, *bias, *residual;
    float *result;
    int32_t rows;
} GemmBlock;

// The offset of the point `index` among axes, of which the last runs fastest.
VEC_INLINE int32_t strided_offset(const StridedAxis *axes, int32_t rank, int32_t index) {
    int32_t offset = 0;
    for (int32_t axis = rank - 1; index > 0; axis--) {
        offset += index % axes[axis].size * axes[axis].step;
        index /= axes[axis].size;
    }
    return offset;
}

// Where each of the rows from `first` on begins in x.
VEC_INLINE void gemm_list_sources(const GemmParams *p, int32_t first, int32_t rows,
                                  int32_t *sources) {
    const StridedAxis line = p->row_axes[GEMM_ROW_AXES - 1];
    for (int32_t done = 0; done < rows;) {
        int32_t offset = strided_offset(p->row_axes, GEMM_ROW_AXES, first + done);
        int32_t count = least_of(line.size - (first + done) % line.size, rows - done);
        for (int32_t i = 0; i < count; i++) {
            sources[done++] = offset + i * line.step;
        }
    }
}

// Also lists its sources.
VEC_INLINE GemmBlock gemm_locate(const GemmParams *p, void *const *buffers, const Share *share,
                                 int32_t *sources) {
    const int32_t first = share->row;
    GemmBlock block = {buffers[BUFFER_X],        buffers[BUFFER_WEIGHTS], buffers[BUFFER_BIAS],
                       buffers[BUFFER_RESIDUAL], buffers[BUFFER_RESULT],  share->rows};
    ptrdiff_t row = first;

    uint32_t index = share->matrix;
    for (const GemmBatchAxis *axis = p->batch + p->batch_rank; index > 0;) {
        axis--;
        ptrdiff_t at = index % (uint32_t)axis->size;
        block.x += at * axis->x_step;
        block.weights += at * axis->weights_step;
        row += at * axis->row_step;

        index /= (uint32_t)axis->size;
    }

    block.result += row * p->epilogue.result_stride;
    if (block.residual) {
        block.residual += row * p->epilogue.residual_stride;
    }
    gemm_list_sources(p, first, block.rows, sources);
    return block;
}

// The block's part for one group.
VEC_INLINE GemmBlock gemm_group(const GemmParams *p, GemmBlock block, ptrdiff_t group) {
    block.x += group * p->group_channels;
    block.weights += group * p->group_weights;
    block.bias += group * p->columns * p->epilogue.bias_step;
    block.residual = block.residual ? block.residual + group * p->columns : NULL;
    block.result += group * p->columns;
    return block;
}

// The runs that make up the part of a row from `k` to `end`. Returns their number.
VEC_INLINE int32_t gemm_list_runs(const GemmParams *p, int32_t k, int32_t end, PanelRun *runs) {
    int32_t count = 0;
    while (k < end) {
        int32_t within = k % p->run_length;
        int32_t begin = strided_offset(p->tap_axes, GEMM_TAP_AXES, k / p->run_length) + within;
        int32_t length = least_of(p->run_length - within, end - k);
        runs[count++] = (PanelRun){begin, begin + length};
        k += length;
    }
    return count;
}

// Multiplies the columns from `first` to `end`. Each row begins at its entry of `sources`.
typedef void GemmMultiply(const GemmParams *p, const GemmBlock *block, const int32_t *sources,
                          int32_t first, int32_t end, float *scratch);

// Runs the call's tasks, block by block.
VEC_INLINE KernelFault gemm_run(const KernelCall *call, GemmMultiply *multiply, float *scratch) {
    const GemmParams *p = call->params;
    const bool grouped = p->groups > 1;
    int32_t sources[GEMM_MAX_BLOCK];
    for (uint32_t task = call->begin; task < call->end;) {
        Share share = tile_share(&p->sharing, p->rows, task, call->end);
        GemmBlock block = gemm_locate(p, call->buffers, &share, sources);
        int32_t first = grouped ? 0 : share.first * p->task_width;
        int32_t end =
            grouped || share.end == p->sharing.across ? p->columns : share.end * p->task_width;
        for (int32_t group = grouped ? share.first : 0; group < (grouped ? share.end : 1);
             group++) {
            GemmBlock part = gemm_group(p, block, group);
            multiply(p, &part, sources, first, end, scratch);
        }
        task += share.tasks;
    }
    return KERNEL_OK;
}

VEC_END
