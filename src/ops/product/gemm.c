// Chooses the panels and blocks of products from the machine's vectors and caches.
#include "ops/product/gemm.h"

#include "base/checked.h"
#include "ops/product/sums.h"

enum {
    // With fewer bands of rows than this, threads also share the columns.
    ENOUGH_BANDS = 8,
    // The rows that keep a core busy while weights arrive from beyond its own caches.
    STREAMING_ROWS = 16,
    // The cycles of a horizontal sum and a scalar ending, as vector multiply-adds.
    THIN_OVERHEAD = 8,
    // Pairs save a twentieth of a cycle for each vector and term. Their longer ending takes back
    // the
    // saving of this many terms, and measuring a row takes this many cycles beyond copying it.
    PAIRED_IDLE_DEPTH = 40,
    PAIRED_ROW_CYCLES = 40,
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

PackParams gemm_layout(const Machine *machine, PackParams source, int64_t run_length) {
    int64_t depth = source.depth.size;
    int64_t columns = source.columns.size;
    int64_t vectors = divide_up(columns, machine->lanes);
    int64_t panel = TILE_PANEL_VECTORS(machine->registers);
    // A last panel of one vector runs slowly, which matters where there are few others.
    if (panel == 2 && (vectors == 3 || vectors == 5 || vectors == 9)) {
        panel = 3;
    }
    int64_t thin_work = depth / run_length * divide_up(run_length, machine->lanes) * 3 / 2;
    bool thin = vectors == 1 && columns * (thin_work + THIN_OVERHEAD) < depth;
    source.panel_width = thin ? 1 : (int32_t)(panel * machine->lanes);
    return source;
}

int64_t gemm_matrix_size(const Machine *machine, const PackParams *layout) {
    return layout->depth.size *
           round_up(layout->columns.size, int_min(layout->panel_width, machine->lanes));
}

static int64_t matrix_count(const PackParams *layout) {
    int64_t count = 1;
    for (int axis = 0; axis < layout->batch_rank; axis++) {
        count *= layout->batch[axis].size;
    }
    return count;
}

static int64_t panel_count(const PackParams *layout) {
    return matrix_count(layout) * divide_up(layout->columns.size, layout->panel_width);
}

void prepare_run(const Preparation *p, KernelId kernel, const void *params, int64_t tasks,
                 void *from, void *to) {
    KernelCall call = {params, (void *[]){from, to}, .end = (uint32_t)tasks};
    kernel_function(p->machine->isa, kernel)(&call);
}

// The block of depth for pairs, or 0 where copying and measuring each row of x would take most of
// what pairs save.
static int32_t choose_paired_depth(const Machine *machine, const PackParams *layout) {
    int64_t depth = layout->depth.size;
    int64_t panels = layout->columns.size / layout->panel_width;
    int64_t vectors = panels * layout->panel_width / machine->lanes;
    int64_t saved = vectors * (depth - PAIRED_IDLE_DEPTH) / 20;
    int64_t spent = PAIRED_ROW_CYCLES + 3 * depth / machine->lanes;
    if (!(machine->cpu.features & CPU_ADD_PIPES) || matrix_count(layout) > 1 || saved <= spent ||
        layout->panel_width != TILE_PANEL_VECTORS(machine->registers) * machine->lanes) {
        return 0;
    }
    return (int32_t)even_block(depth, TILE_PAIRED_DEPTH(machine->lanes), 16);
}

// Whether to round the product's operands to bfloat16: if asked, and the padding leaves a gain.
static bool takes_bfloat(const Machine *machine, const PackParams *layout) {
    return machine->fast && machine->cpu.features & CPU_AVX512_BF16 && matrix_count(layout) == 1 &&
           layout->panel_width > 1 &&
           2 * round_up(layout->depth.size, 2 * machine->lanes) <= 3 * (int64_t)layout->depth.size;
}

static PackedWeights *pack_narrow(Preparation *p, const Constant *source, PackParams layout) {
    layout.narrow = true;
    int64_t words = round_up(layout.depth.size, 2 * p->machine->lanes) / 2;
    bool fresh;
    PackedWeights *weights = NEW(p->arena, PackedWeights);
    weights->layout = layout;
    weights->panels = prepare_packed(
        p, source, (String){(const char *)&layout, sizeof layout},
        (size_t)kernel_count(words * round_up(layout.columns.size, p->machine->lanes)),
        sizeof(uint32_t), &fresh);
    if (fresh) {
        void *wide =
            arena_buffer(p->scratch, (size_t)gemm_matrix_size(p->machine, &layout) * sizeof(float));
        prepare_run(p, KERNEL_pack_panels, &layout, panel_count(&layout),
                    (void *)constant_borrow(source, p->scratch), wide);
        prepare_run(p, KERNEL_narrow_panels, &layout, panel_count(&layout), wide,
                    weights->panels.data);
    }
    return weights;
}

PackedWeights *gemm_pack_constant(Preparation *p, PackParams layout, bool for_gemm) {
    const Constant *source = value_constant(op_operand(p->op, PRODUCT_WEIGHTS));
    prepare_consume(p, PRODUCT_WEIGHTS);
    if (for_gemm && takes_bfloat(p->machine, &layout)) {
        return pack_narrow(p, source, layout);
    }
    layout.paired_depth = for_gemm ? choose_paired_depth(p->machine, &layout) : 0;
    int64_t count = matrix_count(&layout) * gemm_matrix_size(p->machine, &layout);
    int64_t padded = round_up(layout.columns.size, p->machine->lanes);
    int64_t table_rows =
        layout.paired_depth ? PAIRED_CORRECTIONS + divide_up(layout.depth.size, layout.paired_depth)
                            : 0;
    bool fresh;
    PackedWeights *weights = NEW(p->arena, PackedWeights);
    weights->layout = layout;
    weights->panels =
        prepare_packed(p, source, (String){(const char *)&layout, sizeof layout},
                       (size_t)kernel_count(count + table_rows * padded), sizeof(float), &fresh);
    float *table = (float *)weights->panels.data + count;
    int64_t panels = panel_count(&layout);
    if (fresh) {
        prepare_run(p, KERNEL_pack_panels, &layout, panels,
                    (void *)constant_borrow(source, p->scratch), weights->panels.data);
        prepare_run(p, KERNEL_pair_panels, &layout, table_rows ? panels : 0, weights->panels.data,
                    table);
    }
    int64_t suited = 0;
    for (int64_t panel = 0; table_rows && panel < panels; panel++) {
        suited += table[PAIRED_SUITS * padded + panel * layout.panel_width] != 0;
    }
    weights->pairs = 2 * suited > panels;
    return weights;
}

Ref gemm_pack_step(Binder *binder, const PackParams *layout, Ref source) {
    int32_t count = kernel_count(matrix_count(layout) * gemm_matrix_size(binder->machine, layout));
    Ref packed = bind_temporary(binder, (size_t)count * sizeof(float));
    bind_step(binder,
              &(StepSpec){KERNEL_pack_panels, STEP_PARAMS(*layout), STEP_BUFFERS(source, packed),
                          .tasks = panel_count(layout), .cycles = count / 2.0});
    return packed;
}

static void choose_blocks(const Machine *machine, GemmParams *p) {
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
    rows = int_min(rows, GEMM_MAX_BLOCK);
    p->sharing = share_rows(p->rows, weights <= l2 ? height : STREAMING_ROWS, &rows, 1);
    p->row_block = (int32_t)rows;
    p->task_width =
        p->panel_width == 1 || p->sharing.bands >= ENOUGH_BANDS ? p->columns : p->panel_width;
    if (p->rows <= TILE_FEW_ROWS && p->panel_width > 1) {
        int64_t panels = divide_up(TILE_MAX_VECTORS * machine->lanes, p->panel_width);
        p->task_width = (int32_t)(panels * p->panel_width);
    }
    p->sharing.across = (int32_t)divide_up(p->columns, p->task_width);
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
    const PackedWeights *packed = binder->prepared;

    params->scaled = layout->paired_depth > 0;
    params->depth_block = params->scaled ? layout->paired_depth
                                         : (int32_t)even_block(params->depth, GEMM_MAX_BLOCK, 32);
    // Few rows wait for weights that come from memory, which the plain tiles fetch better.
    bool is_cached = packed && packed->panels.bytes <= binder->machine->cpu.l2_bytes;
    params->paired =
        packed && packed->pairs &&
        params->rows >
            (is_cached ? TILE_FEW_ROWS : 4 * TILE_PAIRED_ROWS(binder->machine->registers)) &&
        (params->run_length % 4 == 0 || params->run_length == params->depth);
    choose_blocks(binder->machine, params);
    double vectors = (double)(matrices * divide_up(params->columns, binder->machine->lanes));
    const Sharing *sharing = &params->sharing;
    const Ref own[] = {x, weights, ending->bias, ending->residual, ending->result};
    memcpy(buffers, own, sizeof own);
    size_t copied_row = layout->narrow   ? BFLOAT_STRIDE
                        : params->paired ? TILE_PAIRED_STRIDE(binder->machine->lanes)
                                         : 0;
    return (StepSpec){
        layout->narrow             ? KERNEL_gemm_bfloat
        : layout->panel_width == 1 ? KERNEL_gemm_thin
                                   : KERNEL_gemm,
        STEP_PARAMS(*params),
        buffers,
        COUNT_OF(own),
        .tasks = matrices * sharing->bands * sharing->across,
        .scratch_bytes = params->row_block * copied_row * sizeof(float),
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
