// Chooses the packed form of weights, and makes it: at load, or by a step.
#include "base/checked.h"
#include "ops/product/steps.h"
#include "ops/product/sums.h"

#include <math.h>

// Skipping zeros must be expected to gain this much, as some inputs have few.
#define SPARSE_WORTHWHILE_SHARE 0.88

enum {
    // The cycles of a horizontal sum and a scalar ending, as vector multiply-adds.
    THIN_OVERHEAD = 8,
    // Pairs save a twentieth of a cycle for each vector and term. Their longer ending takes back
    // the saving of this many terms, and measuring a row takes this many cycles beyond copying it.
    PAIRED_IDLE_DEPTH = 40,
    PAIRED_ROW_CYCLES = 40,
};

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

int64_t gemm_matrix_count(const PackParams *layout) {
    int64_t count = 1;
    for (int axis = 0; axis < layout->batch_rank; axis++) {
        count *= layout->batch[axis].size;
    }
    return count;
}

static int64_t panel_count(const PackParams *layout) {
    return gemm_matrix_count(layout) * divide_up(layout->columns.size, layout->panel_width);
}

void prepare_run(const Preparation *p, KernelId kernel, const void *params, int64_t tasks,
                 void *from, void *to) {
    KernelCall call = {params, (void *[]){from, to}, .end = (uint32_t)tasks};
    // The target of printed C need not run here.
    (p->machine->has_fixed_memory ? kernel_stand_in : kernel_function)(p->machine->isa,
                                                                       kernel)(&call);
}

// The block of depth for pairs, or 0 where copying and measuring each row of x would take most of
// what pairs save.
static int32_t choose_paired_depth(const Machine *machine, const PackParams *layout) {
    int64_t depth = layout->depth.size;
    int64_t panels = layout->columns.size / layout->panel_width;
    int64_t vectors = panels * layout->panel_width / machine->lanes;
    int64_t saved = vectors * (depth - PAIRED_IDLE_DEPTH) / 20;
    int64_t spent = PAIRED_ROW_CYCLES + 3 * depth / machine->lanes;
    if (!(machine->cpu.features & CPU_ADD_PIPES) || gemm_matrix_count(layout) > 1 ||
        saved <= spent ||
        layout->panel_width != TILE_PANEL_VECTORS(machine->registers) * machine->lanes) {
        return 0;
    }
    return (int32_t)even_block(depth, TILE_PAIRED_DEPTH(machine->lanes), 16);
}

// Whether to round the product's operands to bfloat16: if asked, and the padding leaves a gain.
static bool takes_bfloat(const Machine *machine, const PackParams *layout) {
    return machine->fast && machine->cpu.features & CPU_AVX512_BF16 &&
           gemm_matrix_count(layout) == 1 && layout->panel_width > 1 &&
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

static PackedWeights *pack_wide(Preparation *p, const Constant *source, PackParams layout) {
    int64_t count = gemm_matrix_count(&layout) * gemm_matrix_size(p->machine, &layout);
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

// Two floats at a time: an exponent of all ones carries into its sign.
static bool are_finite(const uint64_t *pairs, size_t count) {
    uint64_t carries = 0;
    for (size_t i = 0; i < count; i++) {
        carries |= (pairs[i] & 0x7f8000007f800000) + 0x0080000000800000;
    }
    return !(carries & 0x8000000080000000);
}

PackedWeights *gemm_pack_constant(Preparation *p, PackParams layout, int64_t run_length,
                                  double rival_share) {
    const Constant *source = value_constant(op_operand(p->op, PRODUCT_WEIGHTS));
    prepare_consume(p, PRODUCT_WEIGHTS);
    bool has_whole_pairs = run_length % 4 == 0 || run_length == layout.depth.size;
    bool may_change = rival_share == 1 && has_whole_pairs;
    if (may_change && takes_bfloat(p->machine, &layout)) {
        return pack_narrow(p, source, layout);
    }
    PackParams sparse = layout;
    if (sparse_share(p, run_length, &sparse) < fmin(rival_share, SPARSE_WORTHWHILE_SHARE)) {
        PackedWeights *weights = pack_wide(p, source, sparse);
        weights->are_finite = are_finite(weights->panels.data, weights->panels.bytes / 8);
        return weights;
    }
    layout.paired_depth = may_change ? choose_paired_depth(p->machine, &layout) : 0;
    return pack_wide(p, source, layout);
}

Ref gemm_pack_step(Binder *binder, const PackParams *layout, Ref source) {
    int32_t count =
        kernel_count(gemm_matrix_count(layout) * gemm_matrix_size(binder->machine, layout));
    Ref packed = bind_temporary(binder, (size_t)count * sizeof(float));
    bind_step(binder,
              &(StepSpec){KERNEL_pack_panels, STEP_PARAMS(*layout), STEP_BUFFERS(source, packed),
                          .tasks = panel_count(layout), .cycles = count / 2.0});
    return packed;
}
