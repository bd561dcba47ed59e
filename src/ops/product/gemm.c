// Chooses the blocks and tasks of products from the machine's vectors and caches.
#include "ops/product/steps.h"

#include "base/checked.h"

enum {
    // With fewer bands of rows than this, threads also share the columns.
    ENOUGH_BANDS = 8,
    // The rows that keep a core busy while weights arrive from beyond its own caches.
    STREAMING_ROWS = 16,
    // Rows whose pixels stay in cache while all the groups pass over them.
    GROUPED_ROWS = 96,
};

int32_t kernel_count(int64_t count) {
    if (count < -MAX_ELEMENTS || count > MAX_ELEMENTS) {
        status_unwind(fail(RN_INVALID_ARGUMENT, "a product needs more than %d elements at once",
                           MAX_ELEMENTS));
    }
    return (int32_t)count;
}

int64_t even_block(int64_t count, int64_t most, int64_t unit) {
    int64_t blocks = divide_up(int_max(count, 1), int_max(most / unit, 1) * unit);
    return round_up(divide_up(int_max(count, 1), blocks), unit);
}

Sharing share_rows(int64_t rows, int64_t least, int64_t *block, int64_t across) {
    int64_t blocks = divide_up(rows, *block);
    int64_t joined = 1;
    while (rows >= 2 * blocks * joined * least &&
           (blocks * joined < ENOUGH_BANDS || blocks * joined % 2)) {
        joined *= 2;
    }
    blocks += blocks > 1 && blocks * joined % 2 && blocks < rows; // two threads get as many
    *block = divide_up(rows, blocks);
    return (Sharing){(int32_t)(blocks * joined), (int32_t)joined, (int32_t)across};
}

bool strided_axes(StridedAxis *to, int capacity, const int64_t *sizes, const int64_t *steps,
                  int rank) {
    for (int i = 0; i < capacity; i++) {
        to[i] = (StridedAxis){1, 0};
    }
    int at = capacity;
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (sizes[axis] == 1) {
            continue;
        }
        if (at < capacity && steps[axis] == (int64_t)to[at].size * to[at].step) {
            to[at].size = kernel_count(to[at].size * sizes[axis]);
        } else if (at > 0) {
            to[--at] = (StridedAxis){(int32_t)sizes[axis], kernel_count(steps[axis])};
        } else {
            return false;
        }
    }
    return true;
}

void gemm_share(const Machine *machine, GemmParams *p, int64_t rows, int64_t height) {
    int64_t l2 = (int64_t)(machine->cpu.l2_bytes / sizeof(float));
    int64_t weights = (int64_t)p->depth * p->columns;
    // Threads that share columns exchange activations; those that share rows each read all weights.
    bool is_weighty = 2 * weights / 3 > p->rows * ((int64_t)p->depth + p->columns);
    p->sharing = share_rows(p->rows,
                            weights <= l2 ? height
                            : is_weighty  ? p->rows
                                          : STREAMING_ROWS,
                            &rows, 1);
    p->row_block = (int32_t)rows;
    p->task_width =
        p->panel_width == 1 || p->sharing.bands >= ENOUGH_BANDS ? p->columns : p->panel_width;
    if (p->rows <= TILE_FEW_ROWS && p->panel_width > 1) {
        int64_t panels = divide_up(TILE_MAX_VECTORS * machine->lanes, p->panel_width);
        p->task_width = (int32_t)(panels * p->panel_width);
    }
    p->sharing.across = p->groups > 1 ? p->groups : (int32_t)divide_up(p->columns, p->task_width);
}

// Returns the bytes of scratch.
static size_t choose_blocks(const Machine *machine, const PackParams *layout,
                            const PackedWeights *packed, GemmParams *p) {
    p->scaled = layout->paired_depth > 0;
    p->depth_block =
        p->scaled ? layout->paired_depth : (int32_t)even_block(p->depth, GEMM_MAX_BLOCK, 32);
    // Few rows wait for weights that come from memory, which the plain tiles fetch better.
    bool is_cached = packed && packed->panels.bytes <= machine->cpu.l2_bytes;
    p->paired = packed && packed->pairs &&
                p->rows > (is_cached ? TILE_FEW_ROWS : 4 * TILE_PAIRED_ROWS(machine->registers)) &&
                (p->run_length % 4 == 0 || p->run_length == p->depth);
    int64_t l2 = (int64_t)(machine->cpu.l2_bytes / sizeof(float));
    int64_t vectors = divide_up(int_min(p->columns, p->panel_width), machine->lanes);
    int64_t height =
        p->paired ? TILE_PAIRED_ROWS(machine->registers) : TILE_ROWS(machine->registers, vectors);
    int64_t weights = (int64_t)p->depth * p->columns;

    // The block of x stays in L2 while the panels pass. Where the weights stay there too, blocks
    // cost nothing, and can be short enough for the result's lines to stay as well.
    int64_t rows = l2 / (p->paired ? 4 : 2) / p->depth_block;
    if (weights <= l2 / 4) {
        rows = int_max(l2 / 2 / (p->depth_block + p->columns), 4 * height);
    }
    rows = int_min(rows, p->groups > 1 && weights <= l2 / 16 ? GROUPED_ROWS : GEMM_MAX_BLOCK);
    gemm_share(machine, p, rows, height);
    size_t copied_row = layout->narrow ? BFLOAT_STRIDE
                        : p->paired    ? TILE_PAIRED_STRIDE(machine->lanes)
                                       : 0;
    return p->row_block * copied_row * sizeof(float);
}

static bool suits_gemv(const GemmParams *p) {
    return p->rows == 1 && p->batch_rank == 0 && p->groups <= 1 && p->run_length == p->depth;
}

StepSpec gemm_plan(const Binder *binder, GemmParams *params, const PackParams *layout, Ref x,
                   Ref weights, const Ending *ending, Ref *buffers) {
    params->depth = layout->depth.size;
    params->columns = layout->columns.size;
    params->panel_width = layout->panel_width;
    params->epilogue = ending->epilogue;
    int64_t matrices = 1;
    for (int axis = 0; axis < params->batch_rank; axis++) {
        matrices *= params->batch[axis].size;
    }
    params->sparse = layout->sparse_depth > 0;
    size_t scratch_bytes = params->sparse
                               ? sparse_choose_blocks(binder->machine, binder->prepared, params)
                               : choose_blocks(binder->machine, layout, binder->prepared, params);
    double vectors = (double)(matrices * int_max(params->groups, 1) *
                              divide_up(params->columns, binder->machine->lanes));
    const Sharing *sharing = &params->sharing;
    const Ref own[] = {x, weights, ending->bias, ending->residual, ending->result};
    memcpy(buffers, own, sizeof own);
    return (StepSpec){
        layout->narrow             ? KERNEL_gemm_bfloat
        : params->sparse           ? KERNEL_gemm_sparse
        : layout->panel_width == 1 ? KERNEL_gemm_thin
        : suits_gemv(params)       ? KERNEL_gemv
                                   : KERNEL_gemm,
        STEP_PARAMS(*params),
        buffers,
        COUNT_OF(own),
        .tasks = matrices * sharing->bands * sharing->across,
        .scratch_bytes = scratch_bytes,
        // One row is bound by reading the weights.
        .cycles = vectors * (params->depth / 2.0 * (params->rows + 1.0) +
                             params->rows * epilogue_cycles(&ending->epilogue)),
        .shared_tasks = params->rows > TILE_FEW_ROWS ? sharing->joined * sharing->across : 0,
    };
}

void gemm_step(Binder *binder, GemmParams *params, const PackParams *layout, Ref x, Ref weights,
               const Ending *ending) {
    Ref buffers[BUFFER_RESULT + 1];
    StepSpec step = gemm_plan(binder, params, layout, x, weights, ending, buffers);
    bind_step(binder, &step);
}
