// Matrix products and direct convolutions: blocks of rows and of depth around panel.h.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/panel.h"
#include "kernels/product/rows.h"

VEC_BEGIN

// Columns from `first` to `end` of a block of rows, for the part of the sum from `k` to `k_end`.
static void gemm_sweep(const GemmParams *p, const GemmBlock *block, PanelJob *job, int32_t first,
                       int32_t end, int32_t k, int32_t k_end) {
    const Epilogue *epilogue = &p->epilogue;
    const bool opens = k == 0;
    const bool closes = k_end == p->depth;
    const int32_t wide = block->rows <= TILE_FEW_ROWS && p->panel_width == PANEL_VECTORS * VEC_LANES
                             ? PANEL_WIDE_VECTORS(block->rows) * VEC_LANES
                             : INT32_MAX;
    job->clamps = closes && epilogue->clamps;
    job->addend_stride = opens ? epilogue->residual_stride : epilogue->result_stride;
    for (int32_t column = first; column < end; column += job->columns) {
        job->columns = end - column >= wide ? wide : least_of(p->panel_width, end - column);
        int32_t vectors = parts_in(job->columns, VEC_LANES);
        for (int32_t j = 0; j < vectors; j++) {
            job->start[j] = opens ? epilogue_bias(epilogue, block->bias, column + j * VEC_LANES,
                                                  job->columns - j * VEC_LANES)
                                  : vec_zero();
        }
        job->weights = block->weights + (ptrdiff_t)column * p->depth +
                       (ptrdiff_t)k * least_of(p->panel_width, vectors * VEC_LANES);
        job->result = block->result + column;
        job->addend = !opens ? job->result : block->residual ? block->residual + column : NULL;
        if (job->columns == wide) {
            panel_multiply_wide(job, block->rows);
        } else {
            ptrdiff_t next =
                column + job->columns < end ? (ptrdiff_t)(column + p->panel_width) * p->depth +
                                                  (ptrdiff_t)k * p->panel_width
                : closes ? 0
                         : (ptrdiff_t)first * p->depth + (ptrdiff_t)k_end * p->panel_width;
            job->ahead.address = (uintptr_t)block->weights + (uintptr_t)next * sizeof(float);
            panel_multiply(job, block->rows);
        }
        if (closes && epilogue->activation) {
            epilogue_activate(epilogue, job->result, block->rows, job->result_stride, job->columns);
        }
    }
}

DEFINE_KERNEL(gemm) {
    const GemmParams *p = call->params;
    int32_t sources[GEMM_MAX_BLOCK];
    PanelRun runs[GEMM_MAX_BLOCK];
    PanelJob job;
    job.sources = sources;
    job.runs = runs;
    job.panel_stride = (ptrdiff_t)p->depth * p->panel_width;
    job.result_stride = p->epilogue.result_stride;
    job.low = p->epilogue.low;
    job.high = p->epilogue.high;
    const uint32_t across = (uint32_t)parts_in(p->columns, p->task_width);
    for (uint32_t task = call->begin; task < call->end;) {
        uint32_t first = task % across;
        uint32_t count = across - first < call->end - task ? across - first : call->end - task;
        int32_t end =
            first + count == across ? p->columns : (int32_t)(first + count) * p->task_width;
        GemmBlock block = gemm_locate(p, call->buffers, task / across, sources);
        job.x = block.x;
        // The block's tiles share the fetching of the next panel.
        int32_t tiles = parts_in(block.rows, TILE_ROWS(VEC_REGISTERS, PANEL_VECTORS));
        job.ahead.step = (uintptr_t)parts_in(p->panel_width * (int32_t)sizeof(float), tiles);
        int32_t k = 0;
        do {
            int32_t k_end = k + least_of(p->depth_block, p->depth - k);
            job.run_count = gemm_list_runs(p, k, k_end, runs);
            gemm_sweep(p, &block, &job, (int32_t)first * p->task_width, end, k, k_end);
            k = k_end;
        } while (k < p->depth);
        task += count;
    }
    return KERNEL_OK;
}

VEC_END
