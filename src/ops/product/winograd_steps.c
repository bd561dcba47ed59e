// Decides where Winograd's convolution saves time, and lays out its blocks.
#include "ops/product/steps.h"

#include "base/checked.h"
#include "ops/product/sums.h"

// Measured cycles for one vector of one tile, or of one filter, along one axis and along two.
static const double input_cycles[] = {12, 110};
static const double output_cycles[] = {14, 110};
static const double expand_cycles[] = {8, 60};

enum {
    LINE_FLOATS = 16,
    LONG_BLOCK = 64, // tiles, beside whose products the expansion of weights takes a twentieth
};

static bool has_three_taps(const ConvAxis *axis) {
    return axis->taps == WINOGRAD_TAPS && axis->stride == 1;
}

// What follows from the filter alone. False if it does not suit.
static bool describe_filter(const ConvShape *shape, const PackParams *layout, WinogradParams *p) {
    *p = (WinogradParams){.shape = *shape,
                          .square = has_three_taps(&shape->axes[1]),
                          .columns = layout->columns.size,
                          .panel_width = layout->panel_width};
    p->planes = shape->axes[0].taps * (p->square ? 1 : shape->axes[1].taps);
    return has_three_taps(&shape->axes[2]) && layout->batch[0].size == 1 && layout->panel_width > 1;
}

static int64_t position_count(const WinogradParams *p) {
    return p->square ? WINOGRAD_SPAN * WINOGRAD_SPAN : WINOGRAD_SPAN;
}

static bool describe_op(const Op *op, const Shape *filter, const PackParams *layout,
                        WinogradParams *p) {
    Window window = op_window(op);
    WindowGeometry geometry = window_geometry(&window, filter, filter, filter->dims);
    ConvShape shape = conv_shape(&geometry, filter->dims[filter->rank - 2], 0);
    return describe_filter(&shape, layout, p);
}

bool winograd_suits(const Op *op, const Shape *filter, const PackParams *layout) {
    WinogradParams params;
    return describe_op(op, filter, layout, &params);
}

Packed winograd_prepare(Preparation *p, const Shape *filter, const PackedWeights *weights) {
    WinogradParams params;
    if (!describe_op(p->op, filter, &weights->layout, &params)) {
        return (Packed){0};
    }
    size_t count = (size_t)(position_count(&params) * params.planes * params.shape.channels *
                            round_up(params.columns, p->machine->lanes));
    if (count * sizeof(float) > p->machine->cpu.l2_bytes / 3) {
        return (Packed){0};
    }
    bool fresh;
    Packed expanded = prepare_packed(p, value_constant(op_operand(p->op, PRODUCT_WEIGHTS)),
                                     string_from(params.square ? "winograd 2" : "winograd 1"),
                                     count, sizeof(float), &fresh);
    if (fresh) {
        prepare_run(p, KERNEL_winograd_expand, &params,
                    divide_up(params.columns, params.panel_width), weights->panels.data,
                    expanded.data);
    }
    return expanded;
}

// The tiles of one image.
static int64_t count_tiles(WinogradParams *p) {
    int64_t count = 1;
    for (int i = 0; i < MAX_SPATIAL; i++) {
        const ConvAxis *axis = &p->shape.axes[i];
        int64_t tiles = axis->output;
        if (i >= 2 - p->square) {
            tiles = divide_up(tiles, (int64_t)WINOGRAD_OUTPUTS * axis->dilation) * axis->dilation;
        }
        p->tiles[i] = (int32_t)int_min(tiles, MAX_ELEMENTS);
        count = int_min(count * p->tiles[i], MAX_ELEMENTS);
    }
    return count;
}

// An odd number of cache lines, so that the positions fall into different sets.
static int32_t spread(int64_t floats) {
    return kernel_count((divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS);
}

// Returns the floats of scratch.
static int64_t choose_blocks(const Machine *machine, WinogradParams *p) {

    int64_t l2 = (int64_t)(machine->cpu.l2_bytes / sizeof(float));
    int64_t positions = position_count(p);
    int64_t width = int_min(round_up(p->columns, machine->lanes), p->panel_width);
    int64_t height = TILE_ROWS(machine->registers, width / machine->lanes);
    p->padded_channels = (int32_t)round_up(p->shape.channels, machine->lanes);
    int64_t depth = (int64_t)p->planes * p->padded_channels;
    // With weights ready a block is short and stays in cache. Else it must repay their expansion.
    int64_t block =
        p->expanded ? int_max(l2 / 4 / (positions * (depth + width)), 2 * height) : LONG_BLOCK;
    p->block = (int32_t)even_block(p->tile_count, int_min(block, WINOGRAD_MAX_BLOCK), height);
    p->channel_block = (int32_t)even_block(p->shape.channels, l2 / 5 / WINOGRAD_SPAN / width, 1);
    int64_t tiles = int_min(p->block, p->tile_count);
    p->input_step = spread(tiles * depth);
    p->sum_step = spread(tiles * width);
    p->weight_step = p->expanded ? 0 : spread(p->channel_block * width);
    p->sums_at = kernel_count(positions * p->input_step);
    p->weights_at = kernel_count(p->sums_at + positions * p->sum_step);
    return p->weights_at + (int64_t)WINOGRAD_SPAN * p->weight_step;
}

bool winograd_bind(Binder *binder, const ConvShape *shape, const PackParams *layout, const View *x,
                   Ref weights) {
    WinogradParams params;
    if (!describe_filter(shape, layout, &params)) {
        return false;
    }
    const PackedWeights *packed = binder->prepared;
    params.expanded = packed && packed->expanded.data;
    // Judged on one image, so that an example's bits do not depend on the batch around it.
    int lanes = binder->machine->lanes;
    int64_t tiles = count_tiles(&params);
    double vectors = (double)divide_up(params.columns, lanes);
    double filters = vectors * params.planes * shape->channels;
    double cycles = (double)tiles * (filters * (double)position_count(&params) * 0.55 +
                                     (double)(params.planes * divide_up(shape->channels, lanes)) *
                                         input_cycles[params.square] +
                                     vectors * output_cycles[params.square]) +
                    (params.expanded ? 0 : filters * expand_cycles[params.square]);
    double direct = (double)shape->axes[0].output * shape->axes[1].output * shape->axes[2].output *
                    vectors * (layout->depth.size * 0.55 + 2);
    if (cycles >= direct || tiles * x->shape.dims[0] >= MAX_ELEMENTS) {
        return false;
    }
    params.tile_count = (int32_t)(tiles * x->shape.dims[0]);
    int64_t scratch = choose_blocks(binder->machine, &params);
    Ending ending = epilogue_bind(binder, NULL);
    params.epilogue = ending.epilogue;
    Ref expanded = params.expanded ? bind_constant(binder, packed->expanded) : (Ref){0};
    bind_step(binder, &(StepSpec){
                          KERNEL_winograd,
                          STEP_PARAMS(params),
                          STEP_BUFFERS(x->ref, weights, ending.bias, ending.residual, ending.result,
                                       expanded),
                          .tasks = divide_up(params.tile_count, params.block) *
                                   divide_up(params.columns, params.panel_width),
                          .scratch_bytes = (size_t)scratch * sizeof(float),
                          .cycles = cycles * (double)x->shape.dims[0],
                      });
    return true;
}
