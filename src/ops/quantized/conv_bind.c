// Cuts a qconv into tasks.
#include "ops/quantized/conv.h"

enum {
    // Tasks that threads can share evenly. Filters are split only where pixels give fewer.
    WANTED_TASKS = 8,
    MAX_BLOCK_PIXELS = 384,
    // In a block, so that their 16 planes of products stay in the first cache.
    WINOGRAD_TILES = 18,
    // Wider depthwise rows are cut into pieces.
    MAX_DEPTHWISE_COLUMNS = 512,
    // Blocks shrink until their staged inputs fit, whatever the strides.
    MAX_STAGED_BYTES = 1 << 22,
    LEAST_STAGED_BYTES = 1 << 11,
    PORTABLE_REGISTER_LANES = 16 * 4,
};

// A size of block near `wanted` that cuts `size` into an even number of like parts, or into one.
static int32_t even_block(int64_t size, int64_t wanted, int64_t multiple) {
    int64_t blocks = int_max((size + wanted / 2) / wanted, 1);
    blocks += blocks > 1 && blocks % 2;
    return (int32_t)int_min(round_up(divide_up(size, blocks), multiple), size);
}

static double staged_bytes(const IntegerConvParams *p, bool is_depthwise, int lanes) {
    double rows = (double)integer_span(&p->y, p->block_rows);
    int64_t columns = integer_span(&p->x, p->block_columns);
    if (is_depthwise) {
        int64_t pairs = columns / 2 + 1;
        return rows * (double)pairs * 8 * lanes;
    }
    return rows * (double)columns * p->channels * (p->form == WEIGHTS_QUADS ? 1 : 2);
}

static void choose_dense_block(IntegerConvParams *p, int64_t budget) {
    int64_t pixel_bytes = (int64_t)p->channels * (p->form == WEIGHTS_QUADS ? 1 : 2);
    int64_t pixels = int_min(budget / pixel_bytes / p->x.stride / p->y.stride, MAX_BLOCK_PIXELS);
    pixels =
        int_max(int_min(pixels, (int64_t)p->images * p->y.output * p->x.output / 2), INTEGER_CHUNK);
    if (p->y.output == 1 || p->x.output > MAX_BLOCK_PIXELS) {
        p->block_rows = 1;
        p->block_columns = even_block(p->x.output, pixels, INTEGER_TILE_ROWS);
        return;
    }
    // Rows that neighbouring blocks share are staged twice.
    int64_t shared = (integer_span(&p->y, 1) - 1) / p->y.stride;
    p->block_columns = p->x.output;
    p->block_rows = even_block(p->y.output, int_max(divide_up(pixels, p->x.output), shared), 1);
}

static void choose_depthwise_block(IntegerConvParams *p, int64_t budget, int lanes) {
    p->block_rows = 1;
    p->block_columns = even_block(p->x.output, MAX_DEPTHWISE_COLUMNS, 2);
    if (p->block_columns == p->x.output) {
        int64_t row_bytes = (integer_span(&p->x, p->x.output) / 2 + 1) * 8 * lanes;
        int64_t shared = integer_span(&p->y, 1) - 1;
        int64_t rows = int_max((budget / row_bytes - shared) / p->y.stride,
                               int_max(2 * shared / p->y.stride, 1));
        bool is_large = (int64_t)p->y.output * p->x.output >= 4 * INTEGER_CHUNK;
        p->block_rows =
            even_block(p->y.output, is_large ? int_min(rows, divide_up(p->y.output, 2)) : rows, 1);
    }
}

// Portable C is printed for small devices, where scratch must stay small beside the input.
static double most_staged_bytes(const Machine *machine, const IntegerConvParams *p) {
    if (!machine->has_fixed_memory ||
        machine->lanes * machine->registers > PORTABLE_REGISTER_LANES) {
        return MAX_STAGED_BYTES;
    }
    int64_t input_bytes = (int64_t)p->y.input * p->x.input * p->channels;
    return (double)int_min(int_max(input_bytes / 4, LEAST_STAGED_BYTES), MAX_STAGED_BYTES);
}

static void choose_winograd_block(IntegerConvParams *p) {
    p->block_columns = even_block(p->x.output, 2 * WINOGRAD_TILES, 2);
    int64_t rows = int_max(WINOGRAD_TILES / divide_up(p->block_columns, 2), 1);
    p->block_rows = (int32_t)round_up(even_block(p->y.output, 2 * rows, 2), 2);
    p->block_columns += p->block_columns % 2;
}

// What each kernel lays out after its staged inputs.
static int64_t scratch_words(const IntegerConvParams *p, KernelId kernel, const Machine *machine) {
    int lanes = machine->lanes;
    int64_t panel = machine->registers / 8 * lanes; // the kernels' TILE_PANEL
    int64_t pixels = (int64_t)p->block_rows * p->block_columns;
    if (kernel == KERNEL_integer_depthwise) {
        return (2 * INTEGER_CHUNK + p->block_columns + 3) * 2 * lanes + 2 * (int64_t)p->words;
    }
    if (kernel == KERNEL_integer_winograd) {
        return 4 * pixels * round_up(p->words, lanes) + (5 * pixels + 3) * panel + pixels +
               p->words;
    }
    return 3 * (INTEGER_CHUNK + INTEGER_TILE_ROWS + 3) * panel + pixels +
           (int64_t)p->segments * p->words + lanes;
}

void conv_emit(Binder *binder, IntegerConvParams *p, KernelId kernel,
               const Ref buffers[CONV_BUFFERS]) {
    bool is_depthwise = kernel == KERNEL_integer_depthwise;
    int lanes = binder->machine->lanes;
    int64_t budget = int_max((int64_t)binder->machine->cpu.l1_bytes / 2, 16384);
    if (is_depthwise) {
        choose_depthwise_block(p, budget, lanes);
    } else if (kernel == KERNEL_integer_winograd) {
        choose_winograd_block(p);
    } else {
        choose_dense_block(p, budget);
    }
    int32_t tile = kernel == KERNEL_integer_winograd ? 2 : 1; // the kernel stages whole tiles
    while (staged_bytes(p, is_depthwise, lanes) > most_staged_bytes(binder->machine, p) &&
           p->block_rows + p->block_columns > 2 * tile) {
        int32_t *side = p->block_rows > tile ? &p->block_rows : &p->block_columns;
        *side = (int32_t)round_up(divide_up(*side, 2), tile);
    }
    p->staged_bytes =
        (int32_t)round_up((int64_t)staged_bytes(p, is_depthwise, lanes) + INTEGER_SLACK, 64);

    int64_t blocks = p->images * divide_up(p->y.output, p->block_rows) *
                     divide_up(p->x.output, p->block_columns) * p->groups;
    int64_t parts =
        blocks % 2 == 0 && !is_depthwise ? WANTED_TASKS / 2 / blocks : WANTED_TASKS / blocks;
    p->block_filters =
        (int32_t)round_up(divide_up(p->filters, int_max(parts, 1)), INTEGER_MAX_PANEL);

    double vectors = (double)p->images * p->y.output * p->x.output * p->groups *
                     (double)divide_up(p->filters, lanes);
    bind_step(binder,
              &(StepSpec){kernel, STEP_PARAMS(*p), buffers, CONV_BUFFERS,
                          .tasks = blocks * divide_up(p->filters, p->block_filters),
                          .scratch_bytes = (size_t)(p->staged_bytes +
                                                    4 * scratch_words(p, kernel, binder->machine)),
                          .cycles = vectors * (0.55 * p->words * integer_max(p->segments, 1) + 3)});
}

static bool is_pointwise(const IntegerAxis *axis) {
    return axis->taps == 1 && axis->stride == 1 && axis->pad == 0 && axis->input == axis->output;
}

bool bind_qconv(Binder *binder) {
    const PreparedConv *prepared = binder->prepared;
    if (!prepared) {
        return false;
    }
    const Shape *result = &binder->types->results[0].shape;
    const Shape *filter = &binder->types->operands[1]->shape;
    const View *x = bind_rows(binder, 0);
    Window window = op_window(binder->op);
    WindowGeometry geometry = window_geometry(&window, &x->shape, result, filter->dims + 1);
    IntegerConvParams params = prepared->params;
    params.y = integer_axis(&geometry, 1 + prepared->is_turned);
    params.x = integer_axis(&geometry, 2 - prepared->is_turned);
    params.images = (int32_t)result->dims[0];
    params.input_stride = (int32_t)view_row_stride(x);
    params.finish.pixel_stride = (int32_t)result->dims[3];
    params.finish.image_pixels = params.y.output * params.x.output;
    // The stride of an axis with one output matters to nothing, and may be huge.
    params.y.stride = params.y.output == 1 ? 1 : params.y.stride;
    params.x.stride = params.x.output == 1 ? 1 : params.x.stride;
    if (is_pointwise(&params.y) && is_pointwise(&params.x)) {
        params.x.input = params.x.output = params.images * params.finish.image_pixels;
        params.y.input = params.y.output = params.images = 1;
    }
    Ref buffers[CONV_BUFFERS] = {[CONV_INPUT] = x->ref,
                                 [CONV_WEIGHTS] = bind_constant(binder, prepared->weights),
                                 [CONV_CHANNELS] = bind_constant(binder, prepared->channels)};
    if (binder->op->operand_count > 3) {
        buffers[CONV_EXTRA] = bind_dense(binder, 3)->ref;
    }
    if (prepared->table.data) {
        buffers[CONV_TABLE] = bind_constant(binder, prepared->table);
    }
    buffers[CONV_RESULT] = bind_result(binder, 0)->ref;
    conv_emit(binder, &params, prepared->kernel, buffers);
    return true;
}
