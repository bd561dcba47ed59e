// Products with too few columns to fill a vector, whose lanes run along the sum instead. It takes
// GemmParams, whose columns are never shared out, and weights that lie column by column.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/rows.h"

VEC_BEGIN

// A tile has up to THIN_COLUMNS columns, and enough rows to keep eight sums or more in flight.
enum { THIN_COLUMNS = 3, THIN_MOST_ROWS = 8 };

VEC_INLINE int thin_rows(int columns) {
    return columns == 1 ? THIN_MOST_ROWS : 4;
}

VEC_INLINE void thin_step(int columns, Vec sums[THIN_COLUMNS][THIN_MOST_ROWS],
                          const float *const *x, ptrdiff_t k, const float *weights, ptrdiff_t depth,
                          int count) {
    const int rows = thin_rows(columns);
    Vec factors[THIN_COLUMNS];
    VEC_UNROLL
    for (int j = 0; j < columns; j++) {
        factors[j] = vec_load_up_to(weights + j * depth, count);
    }
    VEC_UNROLL
    for (int i = 0; i < rows; i++) {
        Vec values = vec_load_up_to(x[i] + k, count);
        if (columns > 1) {
            VEC_KEEP(values);
        }
        VEC_UNROLL
        for (int j = 0; j < columns; j++) {
            sums[j][i] = vec_fma(values, factors[j], sums[j][i]);
        }
    }
}

// Adds to totals[column][row], for all rows of the block.
VEC_INLINE void thin_columns(int columns, const GemmBlock *block, const int32_t *sources,
                             const PanelRun *runs, int32_t run_count, const float *first_weights,
                             ptrdiff_t depth, float totals[][GEMM_MAX_BLOCK + THIN_MOST_ROWS]) {
    const int rows = thin_rows(columns);
    for (int32_t row = 0; row < block->rows; row += rows) {
        Vec sums[THIN_COLUMNS][THIN_MOST_ROWS];
        const float *x[THIN_MOST_ROWS];
        VEC_UNROLL
        for (int i = 0; i < rows; i++) {
            x[i] = block->x + sources[least_of(row + i, block->rows - 1)];
            sums[0][i] = sums[1][i] = sums[2][i] = vec_zero();
        }
        const float *weights = first_weights;
        for (const PanelRun *run = runs; run < runs + run_count; run++) {
            ptrdiff_t k = run->begin;
            for (; k + VEC_LANES <= run->end; k += VEC_LANES, weights += VEC_LANES) {
                thin_step(columns, sums, x, k, weights, depth, VEC_LANES);
            }
            if (k < run->end) {
                int rest = (int)(run->end - k) & (VEC_LANES - 1);
                thin_step(columns, sums, x, k, weights, depth, rest);
                weights += rest;
            }
        }
        VEC_UNROLL
        for (int at = 0; at < columns * rows; at += 4) {
            const int j = at / rows;
            const int i = at % rows;
            Vec total = tile_four_sums(&sums[j][i]) + vec_load_part(&totals[j][row + i], 4);
            memcpy(&totals[j][row + i], &total, 4 * sizeof(float));
        }
    }
}

static void thin_finish(const Epilogue *epilogue, const GemmBlock *block, int32_t column,
                        const float *totals) {
    float bias = block->bias[column * epilogue->bias_step];
    for (ptrdiff_t row = 0; row < block->rows; row++) {
        float sum = totals[row] + bias;
        if (block->residual) {
            sum += block->residual[row * epilogue->residual_stride + column];
        }
        sum = epilogue->low > sum ? epilogue->low : sum;
        sum = epilogue->high < sum ? epilogue->high : sum;
        block->result[row * epilogue->result_stride + column] = sum;
    }
}

static void thin_multiply(const GemmParams *p, const GemmBlock *block, const int32_t *sources,
                          int32_t first, int32_t last, float *scratch) {
    (void)scratch;
    PanelRun runs[GEMM_MAX_BLOCK];
    float totals[THIN_COLUMNS][GEMM_MAX_BLOCK + THIN_MOST_ROWS];
    for (int32_t column = first, columns; column < last; column += columns) {
        columns = last - column == 4 ? 2 : least_of(THIN_COLUMNS, last - column);
        for (int32_t j = 0; j < columns; j++) {
            memset(totals[j], 0, (size_t)(block->rows + THIN_MOST_ROWS) * sizeof(float));
        }
        for (int32_t k = 0, end; k < p->depth; k = end) {
            end = k + least_of(p->depth_block, p->depth - k);
            int32_t run_count = gemm_list_runs(p, k, end, runs);
            const float *weights = block->weights + (ptrdiff_t)column * p->depth + k;
            if (columns == THIN_COLUMNS) {
                thin_columns(THIN_COLUMNS, block, sources, runs, run_count, weights, p->depth,
                             totals);
            } else if (columns == 2) {
                thin_columns(2, block, sources, runs, run_count, weights, p->depth, totals);
            } else {
                thin_columns(1, block, sources, runs, run_count, weights, p->depth, totals);
            }
        }
        for (int32_t j = 0; j < columns; j++) {
            thin_finish(&p->epilogue, block, column + j, totals[j]);
        }
    }
    if (p->epilogue.activation) {
        epilogue_activate(&p->epilogue, block->bias, 0, block->result, block->rows,
                          p->epilogue.result_stride, p->columns);
    }
}

DEFINE_KERNEL(gemm_thin) {
    return gemm_run(call, thin_multiply, NULL);
}

VEC_END
