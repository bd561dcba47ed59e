// Binds the convolutions: depthwise, by Winograd, or as a product that reads windows in place.
#include "ops/product/steps.h"

#include "base/checked.h"
#include "ops/product/sums.h"

// The elements that one task of a depthwise convolution writes, so that a long line is shared.
enum { DEPTHWISE_TASK_ELEMENTS = 4096 };
enum { ALIASING_FLOATS = 64 };

bool conv_is_depthwise(const Op *op, const Shape *filter) {
    return op_int(op, "groups", 1) > 1 && filter->dims[filter->rank - 2] == 1;
}

static bool runs_depthwise(const Op *op, const Shape *filter) {
    return conv_is_depthwise(op, filter) && !op_has_residual(op) &&
           shape_product(filter, 0, filter->rank - 3) <= DEPTHWISE_MAX_LINES;
}

static bool has_narrow_groups(const Machine *machine, const Op *op, const Shape *filter) {
    int64_t width = filter->dims[filter->rank - 2];
    int64_t outputs = filter->dims[filter->rank - 1];
    return width > 1 && width < machine->lanes && machine->lanes % width == 0 &&
           outputs == width * op_int(op, "groups", 1) && outputs % machine->lanes == 0 &&
           shape_product(filter, 0, filter->rank - 2) <= GEMM_MAX_BLOCK;
}

ConvShape conv_shape(const WindowGeometry *geometry, int64_t channels, int64_t pixel_stride) {
    ConvShape shape = {.channels = (int32_t)channels, .pixel_stride = kernel_count(pixel_stride)};
    for (int i = 0; i < MAX_SPATIAL; i++) {
        shape.axes[i] = (ConvAxis){(int32_t)geometry->input[i],     (int32_t)geometry->output[i],
                                   (int32_t)geometry->taps[i],      (int32_t)geometry->strides[i],
                                   (int32_t)geometry->dilations[i], (int32_t)geometry->pads_low[i]};
    }
    // Kernels run along the last axis, so one that does nothing goes to the front.
    for (int i = 1; i < MAX_SPATIAL; i++) {
        ConvAxis last = shape.axes[2];
        if (last.input == 1 && last.output == 1 && last.taps == 1 && last.pad == 0) {
            shape.axes[2] = shape.axes[1];
            shape.axes[1] = shape.axes[0];
            shape.axes[0] = last;
        }
    }
    return shape;
}

static int64_t output_lines(const ConvShape *shape, int64_t images) {
    return images * shape->axes[0].output * shape->axes[1].output;
}

// The elements of a window that lie side by side in a dense x.
static int64_t likely_run(const Op *op, const Shape *filter) {
    int last = filter->rank - 1;
    bool joins = op_int(op, "groups", 1) == 1 && op_window(op).dilations[last - 2] == 1;
    return shape_product(filter, joins ? last - 2 : last - 1, last);
}

// One matrix for each group.
static PackParams conv_layout(const Machine *machine, const Op *op, const Shape *filter) {
    int last = filter->rank - 1;
    int32_t groups = (int32_t)op_int(op, "groups", 1);
    int32_t outputs = (int32_t)filter->dims[last];
    PackParams source = {.depth = {(int32_t)shape_product(filter, 0, last), outputs},
                         .columns = {outputs / groups, 1},
                         .batch_rank = 1,
                         .batch = {{groups, outputs / groups}}};
    return gemm_layout(machine, source, likely_run(op, filter));
}

Status conv_prepare(Preparation *p, const void **prepared) {
    const Constant *constant = product_constant_weights(p->op);
    if (constant && !runs_depthwise(p->op, &constant->type->shape) &&
        !has_narrow_groups(p->machine, p->op, &constant->type->shape)) {
        const Shape *filter = &constant->type->shape;
        PackParams layout = conv_layout(p->machine, p->op, filter);
        PackedWeights *weights = gemm_pack_constant(p, layout, likely_run(p->op, filter),
                                                    winograd_share(p, filter, &layout));
        winograd_prepare(p, filter, weights);
        *prepared = weights;
    }
    return OK;
}

// Repeats each channel, so that each output has an input of its own.
static Ref repeat_channels(Binder *binder, const View *x, ConvShape *shape, int64_t outputs) {
    int64_t pixels = shape_product(&x->shape, 0, x->shape.rank - 1);
    View from = {DT_F32,
                 SHAPE(pixels, shape->channels, outputs / shape->channels),
                 {shape->pixel_stride, 1, 0},
                 x->ref};
    size_t bytes = (size_t)kernel_count(pixels * outputs) * sizeof(float);
    View to = view_dense(DT_F32, &from.shape, bind_temporary(binder, bytes));
    bind_copy(binder, &from, &to);
    shape->channels = shape->pixel_stride = (int32_t)outputs;
    return to.ref;
}

static void bind_depthwise(Binder *binder, const View *x, ConvShape shape) {
    const Shape *result = &binder->types->results[0].shape;
    int64_t outputs = result->dims[result->rank - 1];
    Ref input = outputs == shape.channels ? x->ref : repeat_channels(binder, x, &shape, outputs);
    const View *filter = bind_dense(binder, PRODUCT_WEIGHTS);
    Ending ending = epilogue_bind(binder, NULL);
    int64_t width = shape.axes[2].output;
    DepthwiseParams params = {
        shape, (int32_t)even_block(width, DEPTHWISE_TASK_ELEMENTS / outputs, DEPTHWISE_PIXELS),
        ending.epilogue};
    double taps = (double)shape_product(&filter->shape, 0, result->rank - 2);
    chain_depthwise(
        binder,
        &(StepSpec){
            KERNEL_depthwise,
            STEP_PARAMS(params),
            STEP_BUFFERS(input, filter->ref, ending.bias, (Ref){0}, ending.result),
            .tasks = output_lines(&shape, result->dims[0]) * divide_up(width, params.task_pixels),
            .cycles = (double)shape_count(result) / binder->machine->lanes *
                      (0.7 * taps + epilogue_cycles(&ending.epilogue)),
        });
}

// Where a window reaches past the input, makes a copy with the padding in it.
static Ref pad_input(Binder *binder, const View *x, ConvShape *shape, int32_t groups) {
    // A group reads a little of many pixels, which must not all fall into the same sets of the
    // cache.
    bool aliases = groups > 1 && shape->channels % ALIASING_FLOATS == 0;
    ConvPadParams params = {*shape,
                            kernel_count((int64_t)shape->channels + (aliases ? LINE_FLOATS : 0))};
    bool pads = false;
    int64_t count = x->shape.dims[0] * params.stride;
    for (int i = 0; i < MAX_SPATIAL; i++) {
        ConvAxis *axis = &params.shape.axes[i];
        int32_t reach = (axis->output - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
        int64_t places = (int64_t)axis->output * axis->taps;
        pads = pads || axis->pad > 0 || reach > axis->input;
        // A large stride or dilation must not make the copy larger than what is read of it.
        params.gathers[i] = places < reach;
        axis->output = (int32_t)int_min(reach, places);
        count = kernel_count(count) * (int64_t)axis->output;
    }
    if (!pads) {
        return x->ref;
    }
    Ref padded = bind_temporary(binder, (size_t)kernel_count(count) * sizeof(float));
    bind_step(binder,
              &(StepSpec){KERNEL_conv_pad, STEP_PARAMS(params), STEP_BUFFERS(x->ref, padded),
                          .tasks = output_lines(&params.shape, x->shape.dims[0]),
                          .cycles = (double)count / 4});
    for (int i = 0; i < MAX_SPATIAL; i++) {
        ConvAxis *axis = &shape->axes[i];
        axis->input = params.shape.axes[i].output;
        if (params.gathers[i]) {
            axis->stride = axis->taps;
            axis->dilation = 1;
        }
    }
    shape->pixel_stride = params.stride;
    return padded;
}

// The rows and runs of a product that reads the windows of images without padding.
static GemmParams describe_windows(int64_t images, ConvShape shape, int32_t groups) {
    int64_t rows[] = {images, 0, 0, 0};
    int64_t row_steps[COUNT_OF(rows)];
    int64_t taps[] = {0, 0, 0, shape.channels / groups};
    int64_t tap_steps[] = {0, 0, 0, 1};
    int64_t step = shape.pixel_stride;
    for (int i = MAX_SPATIAL - 1; i >= 0; i--) {
        const ConvAxis *axis = &shape.axes[i];
        rows[i + 1] = axis->output;
        row_steps[i + 1] = step * axis->stride;
        taps[i] = axis->taps;
        tap_steps[i] = step * axis->dilation;
        step *= axis->input;
    }
    row_steps[0] = step;
    GemmParams params = {.rows = (int32_t)(output_lines(&shape, images) * shape.axes[2].output)};
    strided_axes(params.row_axes, GEMM_ROW_AXES, rows, row_steps, COUNT_OF(rows));
    // Taps that lie next to each other make one run.
    StridedAxis window[GEMM_TAP_AXES + 1];
    strided_axes(window, COUNT_OF(window), taps, tap_steps, COUNT_OF(taps));
    bool has_run = window[GEMM_TAP_AXES].step == 1;
    params.run_length = has_run ? window[GEMM_TAP_AXES].size : 1;
    memcpy(params.tap_axes, window + !has_run, sizeof params.tap_axes);
    return params;
}

static void bind_narrow_groups(Binder *binder, const View *x, ConvShape shape) {
    const View *filter = bind_dense(binder, PRODUCT_WEIGHTS);
    int32_t groups = (int32_t)op_int(binder->op, "groups", 1);
    Ref input = pad_input(binder, x, &shape, groups);
    GemmParams params = describe_windows(x->shape.dims[0], shape, groups);
    Ending ending = epilogue_bind(binder, x);
    params.epilogue = ending.epilogue;
    params.columns = shape.channels;
    params.depth = (int32_t)(shape_count(&filter->shape) / shape.channels);
    params.panel_width = binder->machine->lanes;
    gemm_share(binder->machine, &params, GEMM_MAX_BLOCK, TILE_MAX_ROWS);
    bind_step(
        binder,
        &(StepSpec){KERNEL_gemm_grouped, STEP_PARAMS(params),
                    STEP_BUFFERS(input, filter->ref, ending.bias, ending.residual, ending.result),
                    .tasks = (int64_t)params.sharing.bands * params.sharing.across,
                    .cycles = (double)params.rows * params.columns / binder->machine->lanes *
                              (0.7 * params.depth + epilogue_cycles(&ending.epilogue))});
}

static void bind_direct(Binder *binder, const View *x, ConvShape shape, const PackParams *layout,
                        Ref weights) {
    int32_t groups = layout->batch[0].size;
    Ref input = pad_input(binder, x, &shape, groups);
    GemmParams params = describe_windows(x->shape.dims[0], shape, groups);
    params.groups = groups;
    params.group_channels = shape.channels / groups;
    params.group_weights = (int32_t)gemm_matrix_size(binder->machine, layout);
    Ending ending = epilogue_bind(binder, chain_may_take_product(binder) ? NULL : x);
    Ref buffers[BUFFER_RESULT + 1];
    StepSpec product = gemm_plan(binder, &params, layout, input, weights, &ending, buffers);
    chain_product(binder, &product);
}

bool conv_bind(Binder *binder) {
    if (!product_has_kernel(binder)) {
        return false;
    }
    const Shape *filter = &binder->types->operands[PRODUCT_WEIGHTS]->shape;
    const View *x = bind_rows(binder, PRODUCT_X);
    Window window = op_window(binder->op);
    WindowGeometry geometry =
        window_geometry(&window, &x->shape, &binder->types->results[0].shape, filter->dims);
    ConvShape shape = conv_shape(&geometry, x->shape.dims[filter->rank - 1], view_row_stride(x));
    if (runs_depthwise(binder->op, filter)) {
        bind_depthwise(binder, x, shape);
        return true;
    }
    if (has_narrow_groups(binder->machine, binder->op, filter)) {
        bind_narrow_groups(binder, x, shape);
        return true;
    }
    const PackedWeights *packed = binder->prepared;
    PackParams layout = packed ? packed->layout : conv_layout(binder->machine, binder->op, filter);
    Ref weights = product_weights(binder, &layout,
                                  packed ? (Ref){0} : bind_dense(binder, PRODUCT_WEIGHTS)->ref);
    if (!winograd_bind(binder, &shape, &layout, x, weights)) {
        bind_direct(binder, x, shape, &layout, weights);
    }
    return true;
}

// A transposed filter [taps..., outputs, channels] is the matrix [channels, taps * outputs].
static PackParams transposed_layout(const Machine *machine, const Shape *filter) {
    int32_t channels = (int32_t)filter->dims[filter->rank - 1];
    PackParams source = {{channels, 1},
                         {(int32_t)shape_product(filter, 0, filter->rank - 1), channels}};
    return gemm_layout(machine, source, channels);
}

Status conv_transpose_prepare(Preparation *p, const void **prepared) {
    const Constant *constant = product_constant_weights(p->op);
    if (constant) {
        PackParams layout = transposed_layout(p->machine, &constant->type->shape);
        *prepared = gemm_pack_constant(p, layout, layout.depth.size, 1);
    }
    return OK;
}

// Each pixel meets all taps in one product, which wastes nothing at any stride; then they are
// summed.
bool conv_transpose_bind(Binder *binder) {
    if (!product_has_kernel(binder)) {
        return false;
    }
    const Shape *filter = &binder->types->operands[PRODUCT_WEIGHTS]->shape;
    const Shape *result = &binder->types->results[0].shape;
    const View *x = bind_rows(binder, PRODUCT_X);
    const PackedWeights *packed = binder->prepared;
    PackParams layout = packed ? packed->layout : transposed_layout(binder->machine, filter);
    int32_t pixels = (int32_t)shape_product(&x->shape, 0, x->shape.rank - 1);
    int32_t count = kernel_count((int64_t)pixels * layout.columns.size);
    Ref parts = {0};
    if (pixels > 0) {
        Ref weights = product_weights(binder, &layout,
                                      packed ? (Ref){0} : bind_dense(binder, PRODUCT_WEIGHTS)->ref);
        parts = bind_temporary(binder, (size_t)count * sizeof(float));
        GemmParams params = {.rows = pixels, .run_length = layout.depth.size};
        strided_axes(params.row_axes, GEMM_ROW_AXES, (int64_t[]){pixels},
                     (int64_t[]){view_row_stride(x)}, 1);
        Ending plain = epilogue_plain(binder, parts, layout.columns.size);
        gemm_step(binder, &params, &layout, x->ref, weights, &plain);
    }
    Window window = op_window(binder->op);
    WindowGeometry forward = window_geometry(&window, result, &x->shape, filter->dims);
    Ending ending = epilogue_bind(binder, NULL);
    OverlapParams params = {
        conv_shape(&forward, result->dims[result->rank - 1], layout.columns.size), ending.epilogue};
    bind_step(binder,
              &(StepSpec){KERNEL_overlap_add, STEP_PARAMS(params),
                          STEP_BUFFERS(parts, (Ref){0}, ending.bias, (Ref){0}, ending.result),
                          .tasks = result->dims[0] * params.shape.axes[0].input *
                                   params.shape.axes[1].input,
                          .cycles = (double)(count + shape_count(result)) / 2});
    return true;
}
