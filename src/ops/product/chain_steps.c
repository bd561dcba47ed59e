// Joins the steps of a depthwise convolution and of the products on either side into one chain.
// That depends on sizes, so it happens while binding, and the ops stay as they are.
#include "ops/product/steps.h"

#include "base/checked.h"
#include "ops/product/sums.h"

enum {
    CHAIN_PIXELS = 96, // that a product takes at once, so that its tiles are mostly full
    // A thread that starts within an image expands some lines again; this many lines hide that.
    CHAIN_SHARED_LINES = 28,
    CHAIN_FREE_LINES = 12, // enough to share among threads
};

typedef struct Chain {
    ChainParams params;
    Ref buffers[CHAIN_BUFFERS];
    int64_t tasks;
    double cycles;
} Chain;

// False unless the step is a depthwise convolution over two axes, or a chain that ends with one.
static bool chain_from(const StepSpec *step, Chain *chain) {
    *chain = (Chain){.tasks = step->tasks, .cycles = step->cycles};
    if (step->tasks > 0 && step->kernel == KERNEL_chain) {
        memcpy(&chain->params, step->params, sizeof chain->params);
        memcpy(chain->buffers, step->buffers, sizeof chain->buffers);
        return !chain->params.projects;
    }
    if (step->tasks == 0 || step->kernel != KERNEL_depthwise) {
        return false;
    }
    const DepthwiseParams *depthwise = step->params;
    const ConvAxis *axes = depthwise->shape.axes;
    chain->params.depthwise = *depthwise;
    chain->tasks /= divide_up(axes[2].output, depthwise->task_pixels);
    memcpy(chain->buffers + CHAIN_DEPTHWISE, step->buffers, step->buffer_count * sizeof(Ref));
    return axes[0].input == 1 && axes[0].output == 1 && axes[0].taps == 1 && axes[0].pad == 0 &&
           axes[1].output > 1;
}

// Only a convolution counts its groups.
static bool is_one_product(const StepSpec *step) {
    const GemmParams *gemm = step->params;
    return step->tasks > 0 && (step->kernel == KERNEL_gemm || step->kernel == KERNEL_gemm_sparse) &&
           gemm->groups == 1;
}

// Emits the chain if the tensor that it saves, of `pixels`, would leave L2, and it stays there
// itself.
static bool chain_emit(Binder *binder, Chain *chain, int64_t pixels) {
    ChainParams *p = &chain->params;
    const ConvAxis *height = &p->depthwise.shape.axes[1];
    const ConvAxis *width = &p->depthwise.shape.axes[2];
    int64_t channels = p->depthwise.shape.channels;
    int64_t l2 = (int64_t)(binder->machine->cpu.l2_bytes / sizeof(float));
    p->lines = (int32_t)even_block(height->output, divide_up(CHAIN_PIXELS, width->output), 1);
    int64_t ring_lines = (p->lines - 1) * (int64_t)height->stride +
                         (height->taps - 1) * (int64_t)height->dilation + 1;
    p->ring_lines = p->expands ? (int32_t)int_min(ring_lines, height->input) : 0;
    int64_t scratch =
        ((int64_t)p->ring_lines * width->input + (p->projects ? p->lines * width->output : 0)) *
        channels;
    int64_t weights = (int64_t)p->expand.depth * p->expand.columns +
                      (int64_t)p->project.depth * p->project.columns;
    // A plain product after the convolution is free to join, and saves threads a meeting.
    bool pays = pixels * channels > l2 / 2 ||
                (p->projects && !p->project.paired && height->output >= CHAIN_FREE_LINES);
    if (!pays || weights > l2 / 2 || scratch > 2 * l2) {
        return false;
    }
    bind_step_instead(binder,
                      &(StepSpec){KERNEL_chain, STEP_PARAMS(*p), chain->buffers, CHAIN_BUFFERS,
                                  chain->tasks, (size_t)(p->ring_at + scratch) * sizeof(float),
                                  chain->cycles, p->expands ? CHAIN_SHARED_LINES : p->lines});
    return true;
}

static void take_product(Chain *chain, const StepSpec *step, GemmParams *params, int first_buffer) {
    *params = *(const GemmParams *)step->params;
    memcpy(chain->buffers + first_buffer, step->buffers, step->buffer_count * sizeof(Ref));
    chain->cycles += step->cycles;
    if (params->sparse) {
        int64_t floats = round_up((int64_t)(step->scratch_bytes / sizeof(float)), LINE_FLOATS);
        chain->params.ring_at = (int32_t)int_max(chain->params.ring_at, floats);
    }
}

void chain_depthwise(Binder *binder, const StepSpec *depthwise) {
    StepSpec before = bind_producer(binder, PRODUCT_X);
    Chain chain;
    if (is_one_product(&before) && chain_from(depthwise, &chain)) {
        take_product(&chain, &before, &chain.params.expand, CHAIN_EXPAND);
        chain.params.expands = true;
        chain.buffers[CHAIN_EXPAND + BUFFER_RESULT] = chain.buffers[CHAIN_DEPTHWISE + BUFFER_X] =
            (Ref){0};
        if (chain_emit(binder, &chain, chain.params.expand.rows)) {
            return;
        }
    }
    bind_step(binder, depthwise);
}

bool chain_may_take_product(Binder *binder) {
    StepSpec before = bind_producer(binder, PRODUCT_X);
    return before.tasks > 0 && (before.kernel == KERNEL_chain || before.kernel == KERNEL_depthwise);
}

// Whether the product reads each pixel of a dense x once, in order.
static bool is_pointwise(const Binder *binder, const GemmParams *gemm) {
    const Shape *x = &binder->types->operands[PRODUCT_X]->shape;
    const StridedAxis *rows = &gemm->row_axes[GEMM_ROW_AXES - 1];
    return gemm->depth == x->dims[x->rank - 1] && rows->step == gemm->depth &&
           rows->size == gemm->rows && (int64_t)gemm->rows * gemm->depth == shape_count(x);
}

void chain_product(Binder *binder, const StepSpec *product) {
    StepSpec before = bind_producer(binder, PRODUCT_X);
    Chain chain;
    if (is_one_product(product) && is_pointwise(binder, product->params) &&
        chain_from(&before, &chain)) {
        take_product(&chain, product, &chain.params.project, CHAIN_PROJECT);
        chain.params.projects = true;
        chain.buffers[CHAIN_DEPTHWISE + BUFFER_RESULT] = chain.buffers[CHAIN_PROJECT + BUFFER_X] =
            (Ref){0};
        if (chain_emit(binder, &chain,
                       int_max(chain.params.project.rows, chain.params.expand.rows))) {
            return;
        }
    }
    bind_step(binder, product);
}
