// Expand, depthwise and project, depth first.
#include "kernels/kernel.h"
#include "kernels/product/block.h"
#include "kernels/product/depthwise.h"
#include "kernels/product/sparse.h"

VEC_BEGIN

// Multiplies `count` rows from `first` on. Where they are not NULL, `x` holds those rows alone, and
// `result` takes them.
static void chain_multiply(const GemmParams *p, void *const *buffers, int32_t first, int32_t count,
                           const float *x, float *result, float *scratch) {
    int32_t sources[GEMM_MAX_BLOCK];
    const Epilogue *epilogue = &p->epilogue;
    const float *residual = buffers[BUFFER_RESIDUAL];
    result = result ? result
                    : (float *)buffers[BUFFER_RESULT] + (ptrdiff_t)first * epilogue->result_stride;
    for (int32_t done = 0; done < count; done += p->row_block) {
        GemmBlock block = {
            x ? x : buffers[BUFFER_X],
            buffers[BUFFER_WEIGHTS],
            buffers[BUFFER_BIAS],
            residual ? residual + (ptrdiff_t)(first + done) * epilogue->residual_stride : NULL,
            result + (ptrdiff_t)done * epilogue->result_stride,
            least_of(p->row_block, count - done)};
        gemm_list_sources(p, x ? done : first + done, block.rows, sources);
        if (p->sparse) {
            sparse_multiply(p, &block, sources, 0, p->columns, scratch);
        } else {
            gemm_multiply(p, &block, sources, 0, p->columns, NULL);
        }
    }
}

// The lines from `y` to `end` of one image.
static void chain_image(const ChainParams *p, const KernelCall *call, int32_t image, int32_t y,
                        int32_t end) {
    const ConvAxis *height = &p->depthwise.shape.axes[1];
    const ConvAxis *width = &p->depthwise.shape.axes[2];
    void *const *buffers = call->buffers + CHAIN_DEPTHWISE;
    DepthwiseSource sources[DEPTHWISE_MAX_LINES];
    DepthwiseJob job = depthwise_job(&p->depthwise, buffers[BUFFER_BIAS], sources);
    const ptrdiff_t input_line = width->input * job.pixel_stride;
    const ptrdiff_t output_line = width->output * job.result_stride;
    float *const ring = (float *)call->scratch + p->ring_at;
    float *const made = ring + p->ring_lines * input_line;
    int32_t expanded = 0; // the first line of the input that has not been in the ring
    for (int32_t lines; y < end; y += lines) {
        lines = least_of(p->lines, end - y);
        int32_t top = y * height->stride - height->pad;
        int32_t bottom =
            top + (lines - 1) * height->stride + (height->taps - 1) * height->dilation + 1;
        bottom = p->expands ? least_of(bottom, height->input) : 0;
        expanded = expanded > top ? expanded : top;
        while (expanded < bottom) {
            int32_t slot = expanded % p->ring_lines;
            int32_t count = least_of(bottom - expanded, p->ring_lines - slot);
            chain_multiply(&p->expand, call->buffers + CHAIN_EXPAND,
                           (image * height->input + expanded) * width->input, count * width->input,
                           NULL, ring + slot * input_line, call->scratch);
            expanded += count;
        }
        const ptrdiff_t first_line = (ptrdiff_t)image * height->output + y;
        for (int32_t line = 0; line < lines; line++, top += height->stride) {
            job.source_count = 0;
            for (int32_t tap = 0; tap < height->taps; tap++) {
                int32_t at = top + tap * height->dilation;
                if (at >= 0 && at < height->input) {
                    sources[job.source_count++] = (DepthwiseSource){
                        p->expands ? ring + at % p->ring_lines * input_line
                                   : (float *)buffers[BUFFER_X] +
                                         (image * height->input + at) * input_line,
                        (const float *)buffers[BUFFER_WEIGHTS] +
                            tap * width->taps * job.tap_stride};
                }
            }
            job.result = p->projects
                             ? made + line * output_line
                             : (float *)buffers[BUFFER_RESULT] + (first_line + line) * output_line;
            depthwise_line(&job, 0, width->output);
        }
        if (p->projects) {
            chain_multiply(&p->project, call->buffers + CHAIN_PROJECT,
                           (int32_t)first_line * width->output, lines * width->output, made, NULL,
                           call->scratch);
        }
    }
}

DEFINE_KERNEL(chain) {
    const ChainParams *p = call->params;
    const int32_t height = p->depthwise.shape.axes[1].output;
    for (int32_t task = (int32_t)call->begin, count; task < (int32_t)call->end; task += count) {
        count = least_of(height - task % height, (int32_t)call->end - task);
        chain_image(p, call, task / height, task % height, task % height + count);
    }
    return KERNEL_OK;
}

VEC_END
