// Products in bfloat16, for `--precision fast`: both sides are rounded, and sums stay float32.
//
// A word holds two terms, one vector apart, so narrowing moves nothing between lanes. Packed
// weights have a row of words for each two terms, and their depth is padded with zeros to two whole
// vectors.
#include "kernels/kernel.h"
#include "kernels/product/epilogue.h"
#include "kernels/product/panel.h"
#include "kernels/product/rows.h"

VEC_BEGIN

enum { BFLOAT_GROUP = 2 * VEC_LANES };

// The upper halves hold the nearest bfloat16, ties to even.
VEC_INLINE VecUint bfloat_round(Vec x) {
    VecUint bits = (VecUint)x;
    return (VecUint)vec_select(vec_is_nan(x), (Vec)(bits | 0x400000),
                               (Vec)(bits + 0x7fff + (bits >> 16 & 1)));
}

VEC_INLINE Vec bfloat_join(Vec low, Vec high) {
    return (Vec)(bfloat_round(low) >> 16 | (bfloat_round(high) & 0xffff0000));
}

// Only AVX-512 has the instruction, and only where the plan has checked. The rest is for tests.
VEC_INLINE Vec bfloat_multiply_add(VecUint a, VecUint b, Vec sum) {
#if defined(VEC_AVX512)
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    sum = vec_fma((Vec)(a & 0xffff0000), (Vec)(b & 0xffff0000), sum);
    return vec_fma((Vec)(a << 16), (Vec)(b << 16), sum);
#endif
}

VEC_INLINE int32_t bfloat_words(int32_t depth) {
    return parts_in(depth, BFLOAT_GROUP) * VEC_LANES;
}

// Buffers: float32 panels, narrow panels. It takes the parameters and tasks of pack_panels.
DEFINE_KERNEL(narrow_panels) {
    const PackParams *p = call->params;
    const ptrdiff_t depth = p->depth.size;
    const ptrdiff_t words = bfloat_words(p->depth.size);
    for (uint32_t panel = call->begin; panel < call->end; panel++) {
        int32_t column = (int32_t)panel * p->panel_width;
        ptrdiff_t width =
            parts_in(least_of(p->panel_width, p->columns.size - column), VEC_LANES) * VEC_LANES;
        const float *from = (const float *)call->buffers[0] + column * depth;
        float *to = (float *)call->buffers[1] + column * words;
        for (ptrdiff_t word = 0; word < words; word++) {
            ptrdiff_t k = word / VEC_LANES * BFLOAT_GROUP + word % VEC_LANES;
            for (ptrdiff_t j = 0; j < width; j += VEC_LANES) {
                Vec low = k < depth ? vec_load(from + k * width + j) : vec_zero();
                Vec high = k + VEC_LANES < depth ? vec_load(from + (k + VEC_LANES) * width + j)
                                                 : vec_zero();
                vec_store(to + word * width + j, bfloat_join(low, high));
            }
        }
    }
    return KERNEL_OK;
}

// Narrows the runs of one row, which have `depth` terms in all.
static void bfloat_narrow_row(const float *x, const PanelRun *runs, int32_t run_count,
                              int32_t depth, float *to) {
    float joined[GEMM_MAX_BLOCK + VEC_LANES];
    const float *from = run_count == 1 ? x + runs->begin : joined;
    for (ptrdiff_t i = 0, at = 0; run_count > 1 && i < run_count;
         at += runs[i].end - runs[i].begin, i++) {
        for (ptrdiff_t k = runs[i].begin; k < runs[i].end; k += VEC_LANES) {
            vec_store(joined + at + k - runs[i].begin, vec_load_up_to(x + k, runs[i].end - k));
        }
    }
    for (ptrdiff_t k = 0; k < depth; k += BFLOAT_GROUP, to += VEC_LANES) {
        Vec high = k + VEC_LANES < depth
                       ? vec_load_up_to(from + k + VEC_LANES, depth - k - VEC_LANES)
                       : vec_zero();
        vec_store(to, bfloat_join(vec_load_up_to(from + k, depth - k), high));
    }
}

// The job's x is the narrowed rows, and its one run is their words.
VEC_INLINE void bfloat_tiles(int rows, int vectors, PanelJob *job, ptrdiff_t row, ptrdiff_t end) {
    typedef uint32_t Word __attribute__((may_alias));
    Lookahead ahead = job->ahead;
    for (; row < end; row += rows) {
        TileSums sums;
        VEC_UNROLL
        for (int at = 0; at < rows * vectors; at++) {
            sums[at / vectors][at % vectors] = job->start[at % vectors];
        }
        const Word *x = (const Word *)job->x + row * BFLOAT_STRIDE;
        const float *weights = job->weights;
        for (const Word *stop = x + job->runs->end; x != stop;
             x++, weights += vectors * VEC_LANES) {
            VecUint b[TILE_MAX_VECTORS];
            VEC_UNROLL
            for (int j = 0; j < vectors; j++) {
                b[j] = (VecUint)vec_load(weights + j * VEC_LANES);
            }
            VEC_UNROLL
            for (int i = 0; i < rows; i++) {
                VecUint a = x[i * BFLOAT_STRIDE] + (VecUint){0};
                VEC_UNROLL
                for (int j = 0; j < vectors; j++) {
                    sums[i][j] = bfloat_multiply_add(a, b[j], sums[i][j]);
                }
            }
            __builtin_prefetch((const void *)ahead.address, 0, 2);
            ahead.address += ahead.step;
        }
        panel_finish(rows, vectors, sums, job, row);
    }
    job->ahead = ahead;
}

#if defined(VEC_AVX512)
#define BFLOAT_TILES(rows, vectors)                                                                \
    static void bfloat_tiles_##rows##_##vectors(PanelJob *job, ptrdiff_t row, ptrdiff_t end) {     \
        bfloat_tiles(rows, vectors, job, row, end);                                                \
    }
TILE_SHAPES(BFLOAT_TILES)
#undef BFLOAT_TILES

static void bfloat_multiply(PanelJob *job, int32_t rows) {
#define BFLOAT_ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = bfloat_tiles_##rows##_##vectors,
    static PanelTiles *const tiles[4][TILE_MAX_ROWS] = {TILE_SHAPES(BFLOAT_ENTRY)};
#undef BFLOAT_ENTRY
    panel_multiply_with(tiles, job, rows);
}
#else
// Where it is only tested, one row at a time keeps the code small.
static void bfloat_multiply(PanelJob *job, int32_t rows) {
    switch (parts_in(job->columns, VEC_LANES)) {
    case 1:
        bfloat_tiles(1, 1, job, 0, rows);
        break;
    case 2:
        bfloat_tiles(1, 2, job, 0, rows);
        break;
    case 3:
        bfloat_tiles(1, 3, job, 0, rows);
        break;
    default:
        bfloat_tiles(1, 4, job, 0, rows);
    }
}
#endif

static void bfloat_block(const GemmParams *p, const GemmBlock *block, const int32_t *sources,
                         const Share *share, float *scratch) {
    const Epilogue *epilogue = &p->epilogue;
    const ptrdiff_t words = bfloat_words(p->depth);
    const int32_t end = share->end == p->sharing.across ? p->columns : share->end * p->task_width;
    PanelRun runs[GEMM_MAX_BLOCK];
    PanelJob job = {.x = scratch,
                    .runs = runs,
                    .result_stride = epilogue->result_stride,
                    .low = epilogue->low,
                    .high = epilogue->high};
    int32_t tiles = parts_in(block->rows, TILE_ROWS(VEC_REGISTERS, PANEL_VECTORS));
    job.ahead.step = (uintptr_t)parts_in(p->panel_width * (int32_t)sizeof(float), tiles);
    for (int32_t k = 0, depth; k < p->depth; k += depth) {
        depth = least_of(p->depth_block, p->depth - k);
        int32_t run_count = gemm_list_runs(p, k, k + depth, runs);
        for (ptrdiff_t row = 0; row < block->rows; row++) {
            bfloat_narrow_row(block->x + sources[row], runs, run_count, depth,
                              scratch + row * BFLOAT_STRIDE);
        }
        runs[0] = (PanelRun){0, bfloat_words(depth)};
        for (int32_t column = share->first * p->task_width; column < end; column += job.columns) {
            job.columns = least_of(p->panel_width, end - column);
            panel_aim(&job, p, block, column, k == 0, k + depth == p->depth);
            job.weights = block->weights + column * words +
                          (ptrdiff_t)k / 2 * parts_in(job.columns, VEC_LANES) * VEC_LANES;
            job.ahead.address =
                (uintptr_t)job.weights + (uintptr_t)(words * p->panel_width) * sizeof(float);
            bfloat_multiply(&job, block->rows);
            if (k + depth == p->depth && epilogue->activation) {
                epilogue_activate(epilogue, block->bias, column, job.result, block->rows,
                                  job.result_stride, job.columns);
            }
        }
    }
}

// As gemm, for one matrix. Scratch holds BFLOAT_STRIDE words for each row of a block.
DEFINE_KERNEL(gemm_bfloat) {
    const GemmParams *p = call->params;
    int32_t sources[GEMM_MAX_BLOCK];
    for (uint32_t task = call->begin; task < call->end;) {
        Share share = tile_share(&p->sharing, p->rows, task, call->end);
        GemmBlock block = gemm_locate(p, call->buffers, &share, sources);
        bfloat_block(p, &block, sources, &share, call->scratch);
        task += share.tasks;
    }
    return KERNEL_OK;
}

VEC_END
