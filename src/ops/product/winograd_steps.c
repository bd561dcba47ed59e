// Decides where Winograd's convolution saves time, and lays out its blocks.
#include "ops/product/steps.h"

#include "base/checked.h"
#include "ops/product/sums.h"

// Cycles for one vector, fitted to timings of 35 layers in every form. For each position: of a
// multiply-add, of transforming an input along one axis or two, of an output, and of a weight.
#define POSITION_CYCLES 0.6
#define LINE_INPUT_CYCLES 1.0
#define SQUARE_INPUT_CYCLES 4.5
#define OUTPUT_CYCLES 8.5
#define EXPANSION_CYCLES 2.0
// Of finding a tile's pixels in one plane, and of ending a direct sum.
#define PATCH_CYCLES 30.0
#define ENDING_CYCLES 4.0
// The most of the direct convolution's time that is worth the loss of a digit.
#define WORTHWHILE_SHARE 0.9

enum {
    SHALLOW_LAYERS = 24,
    SHALLOW_OPS = 1000,
    FEW_TILES = 4,
    FEW_TILES_BYTES = 640 << 10,
    LONG_BLOCK = 64,    // tiles, beside whose products the expansion of weights is small
    PRESUMED_SIZE = 96, // of an axis that is free while preparing
};

static bool is_transformed(const WinogradParams *p, int axis) {
    return axis == p->major || (axis == 1 && p->square);
}

// Cuts the taps into planes. False where the form does not suit the window.
static bool count_planes(WinogradParams *p) {
    int64_t planes = 1;
    for (int i = 0; i < MAX_SPATIAL; i++) {
        const ConvAxis *axis = &p->shape.axes[i];
        int64_t parts = axis->taps;
        if (is_transformed(p, i)) {
            if (axis->taps <= axis->stride || (axis->stride > 1 && axis->dilation > 1)) {
                return false;
            }
            parts = axis->stride * divide_up(axis->taps, (int64_t)WINOGRAD_TAPS * axis->stride);
        }
        planes *= parts;
        if (planes > WINOGRAD_MAX_PLANES) {
            return false;
        }
        p->parts[i] = (int32_t)parts;
    }
    p->planes = (int32_t)planes;
    return true;
}

// What tells the expanded forms of one filter apart.
static int64_t form_number(const WinogradParams *p) {
    int64_t strides = p->shape.axes[1].stride * is_transformed(p, 1) * (WINOGRAD_MAX_PLANES + 1) +
                      p->shape.axes[2].stride * is_transformed(p, 2);
    int64_t taps = (int64_t)p->parts[1] * (WINOGRAD_MAX_PLANES + 1) + p->parts[2];
    return (strides << 16 | taps) << 4 | p->outputs;
}

static int64_t position_count(const WinogradParams *p) {
    return (p->outputs + 2) * (p->square ? p->outputs + 2 : 1);
}

// The tiles of one image.
static int64_t count_tiles(WinogradParams *p) {
    int64_t count = 1;
    for (int i = 0; i < MAX_SPATIAL; i++) {
        const ConvAxis *axis = &p->shape.axes[i];
        int64_t tiles = axis->output;
        if (is_transformed(p, i)) {
            tiles = divide_up(tiles, (int64_t)p->outputs * axis->dilation) * axis->dilation;
        }
        p->tiles[i] = (int32_t)int_min(tiles, MAX_ELEMENTS);
        count = int_min(count * p->tiles[i], MAX_ELEMENTS);
    }
    return count;
}

// The floats of the expanded filter.
static int64_t expanded_count(const Machine *machine, const WinogradParams *p) {
    return position_count(p) * p->planes * p->shape.channels * round_up(p->columns, machine->lanes);
}

// An expanded filter is kept where it stays in L2; or nearly, if few tiles would share the work of
// expanding it on each call.
static bool is_worth_keeping(const Machine *machine, WinogradParams *p) {
    size_t bytes = (size_t)expanded_count(machine, p) * sizeof(float);
    return bytes <= machine->cpu.l2_bytes * 2 / 3 ||
           (bytes <= FEW_TILES_BYTES && count_tiles(p) <= FEW_TILES);
}

static double image_cycles(const Machine *machine, WinogradParams *p) {
    int64_t tiles = count_tiles(p);
    int64_t vectors = divide_up(p->columns, machine->lanes);
    int64_t inputs = p->planes * divide_up(p->shape.channels, machine->lanes);
    double filters = (double)vectors * p->planes * p->shape.channels;
    // Fewer tiles would not fill the pipes.
    double products = (double)int_max(tiles, FEW_TILES) * filters * POSITION_CYCLES;
    double transforms =
        (double)tiles * ((double)inputs * (p->square ? SQUARE_INPUT_CYCLES : LINE_INPUT_CYCLES) +
                         (double)vectors * OUTPUT_CYCLES);
    double expansions = is_worth_keeping(machine, p)
                            ? 0
                            : (double)divide_up(tiles, LONG_BLOCK) * filters * EXPANSION_CYCLES;
    return (double)position_count(p) * (products + transforms + expansions) +
           (double)tiles * (p->planes + 1) * PATCH_CYCLES;
}

static double direct_cycles(const Machine *machine, const ConvShape *shape,
                            const PackParams *layout) {
    double pixels = (double)shape->axes[0].output * shape->axes[1].output * shape->axes[2].output;
    return pixels * (double)divide_up(layout->columns.size, machine->lanes) *
           (layout->depth.size * PRODUCT_CYCLES + ENDING_CYCLES);
}

// Picks the fastest form, and returns its cycles; or 0 where the direct convolution is faster. It
// judges by one image, so that an example's bits do not depend on the batch around it.
static double choose_form(const Machine *machine, const ConvShape *shape, const PackParams *layout,
                          bool shallow, WinogradParams *chosen) {
    if (layout->batch[0].size > 1 || layout->panel_width == 1 || layout->paired_depth ||
        layout->narrow || layout->sparse_depth) {
        return 0;
    }
    double best = direct_cycles(machine, shape, layout) * WORTHWHILE_SHARE;
    bool found = false;
    static const int32_t forms[][2] = {{false, 2}, {false, 1}, {true, 2}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        for (int outputs = 4; outputs <= (shallow ? 6 : 4); outputs += 2) {
            WinogradParams p = {.shape = *shape,
                                .square = forms[i][0],
                                .major = forms[i][1],
                                .outputs = outputs,
                                .columns = layout->columns.size,
                                .panel_width = layout->panel_width};
            double cycles = count_planes(&p) ? image_cycles(machine, &p) : best;
            if (cycles < best) {
                best = cycles;
                found = true;
                *chosen = p;
            }
        }
    }
    return found ? best : 0;
}

// Each later layer magnifies rounding errors, and those of F(6,3) are five times
// those of F(4,3): in ResNet-50 they reach 6e-5 of the output. So it is for near a network's end.
static bool is_shallow(const Op *op) {
    int layers = 0;
    int seen = 0;
    for (; op && layers <= SHALLOW_LAYERS && seen < SHALLOW_OPS; op = op->next, seen++) {
        layers += op_code(op) == OP_CONV || op_code(op) == OP_DOT;
    }
    return !op;
}

// The form for the sizes that the op is likely to see, and its cycles as for choose_form().
static double presume_form(const Preparation *p, const Shape *filter, const PackParams *layout,
                           WinogradParams *params) {
    Window window = op_window(p->op);
    Shape result = *value_shape(op_result(p->op, 0));
    for (int axis = 0; axis < result.rank; axis++) {
        result.dims[axis] = result.dims[axis] > 0 ? result.dims[axis] : PRESUMED_SIZE;
    }
    WindowGeometry geometry = window_geometry(&window, &result, &result, filter->dims);
    ConvShape shape = conv_shape(&geometry, filter->dims[filter->rank - 2], 0);
    return choose_form(p->machine, &shape, layout, is_shallow(p->op), params);
}

double winograd_share(const Preparation *p, const Shape *filter, const PackParams *layout) {
    WinogradParams params;
    double cycles = presume_form(p, filter, layout, &params);
    return cycles > 0 ? cycles / direct_cycles(p->machine, &params.shape, layout) : 1;
}

void winograd_prepare(Preparation *p, const Shape *filter, PackedWeights *weights) {
    WinogradParams params;
    weights->shallow = is_shallow(p->op);
    if (presume_form(p, filter, &weights->layout, &params) == 0 ||
        !is_worth_keeping(p->machine, &params)) {
        return;
    }
    bool fresh;
    weights->expanded_form = form_number(&params);
    weights->expanded = prepare_packed(
        p, value_constant(op_operand(p->op, PRODUCT_WEIGHTS)),
        (String){(const char *)&weights->expanded_form, sizeof weights->expanded_form},
        (size_t)expanded_count(p->machine, &params), sizeof(float), &fresh);
    if (fresh) {
        prepare_run(p, KERNEL_winograd_expand, &params,
                    divide_up(params.columns, params.panel_width), weights->panels.data,
                    weights->expanded.data);
    }
}

// An odd number of cache lines, so that the positions fall into different sets.
static int32_t spread(int64_t floats) {
    return kernel_count((divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS);
}

// Returns the floats of scratch.
static int64_t choose_blocks(const Machine *machine, WinogradParams *p) {
    int64_t l2 = (int64_t)(machine->cpu.l2_bytes / sizeof(float));
    int64_t positions = position_count(p);
    int64_t span = p->outputs + 2;
    int64_t width = int_min(round_up(p->columns, machine->lanes), p->panel_width);
    int64_t height = TILE_ROWS(machine->registers, width / machine->lanes);
    int64_t depth = (int64_t)p->planes * p->shape.channels;
    // With weights ready a block is short and stays in cache. Else it must repay their expansion.
    int64_t block =
        p->expanded ? int_max(l2 / 4 / (positions * (depth + width)), 2 * height) : LONG_BLOCK;
    int64_t tiles = int_min(round_up(int_min(block, LONG_BLOCK), height), WINOGRAD_MAX_BLOCK);
    p->sharing = share_rows(p->tile_count, p->expanded ? FEW_TILES : LONG_BLOCK / 3, &tiles,
                            divide_up(p->columns, p->panel_width));
    p->depth_block = (int32_t)even_block(depth, l2 / 3 / span / width, 1);

    p->input_step = spread(tiles * depth + machine->lanes);
    p->sum_step = spread(tiles * width);
    p->weight_step = p->expanded ? 0 : spread(p->depth_block * width);
    p->sums_at = kernel_count(positions * p->input_step);
    p->weights_at = kernel_count(p->sums_at + positions * p->sum_step);
    return p->weights_at + span * p->weight_step;
}

bool winograd_bind(Binder *binder, const ConvShape *shape, const PackParams *layout, const View *x,
                   Ref weights) {
    WinogradParams params;
    const PackedWeights *packed = binder->prepared;
    double cycles = choose_form(binder->machine, shape, layout, packed && packed->shallow, &params);
    if (cycles == 0 || count_tiles(&params) * x->shape.dims[0] >= MAX_ELEMENTS) {
        return false;
    }
    params.expanded = packed && packed->expanded_form == form_number(&params);
    params.tile_count = (int32_t)(count_tiles(&params) * x->shape.dims[0]);
    int64_t scratch = choose_blocks(binder->machine, &params);
    Ending ending = epilogue_bind(binder, NULL);
    params.epilogue = ending.epilogue;
    Ref expanded = params.expanded ? bind_constant(binder, packed->expanded) : (Ref){0};
    bind_step(binder, &(StepSpec){
                          KERNEL_winograd,
                          STEP_PARAMS(params),
                          STEP_BUFFERS(x->ref, weights, ending.bias, ending.residual, ending.result,
                                       expanded),
                          .tasks = (int64_t)params.sharing.bands * params.sharing.across,
                          .scratch_bytes = (size_t)scratch * sizeof(float),
                          .cycles = cycles * (double)x->shape.dims[0],
                          .shared_tasks = (int64_t)params.sharing.joined * params.sharing.across,
                      });
    return true;
}
