// Depthwise convolutions.
#include "kernels/product/depthwise.h"

#include "kernels/kernel.h"

VEC_BEGIN

// Lists the lines of the input that make a line of the result, and returns their number.
static int32_t depthwise_list_sources(const ConvShape *shape, void *const *buffers, int32_t line,
                                      DepthwiseSource *sources) {
    const ConvAxis *depth = &shape->axes[0];
    const ConvAxis *height = &shape->axes[1];
    const ConvAxis *width = &shape->axes[2];
    ptrdiff_t image = line / height->output / depth->output;
    ptrdiff_t z = line / height->output % depth->output * depth->stride - depth->pad;
    const float *weights = buffers[BUFFER_WEIGHTS];
    int32_t count = 0;
    for (int32_t i = 0; i < depth->taps; i++, z += depth->dilation) {
        ptrdiff_t y = line % height->output * height->stride - height->pad;
        for (int32_t j = 0; j < height->taps; j++, y += height->dilation) {
            if (z >= 0 && z < depth->input && y >= 0 && y < height->input) {
                ptrdiff_t pixel = ((image * depth->input + z) * height->input + y) * width->input;
                sources[count++] = (DepthwiseSource){
                    (const float *)buffers[BUFFER_X] + pixel * shape->pixel_stride, weights};
            }
            weights += (ptrdiff_t)width->taps * shape->channels;
        }
    }
    return count;
}

DEFINE_KERNEL(depthwise) {
    const DepthwiseParams *p = call->params;
    const ConvAxis *width = &p->shape.axes[2];
    DepthwiseSource sources[DEPTHWISE_MAX_LINES];
    DepthwiseJob job = depthwise_job(p, call->buffers[BUFFER_BIAS], sources);
    const int32_t across = parts_in(width->output, p->task_pixels);
    for (int32_t task = (int32_t)call->begin; task < (int32_t)call->end; task++) {
        int32_t line = task / across;
        int32_t x = task % across * p->task_pixels;
        int32_t pixels = least_of(p->task_pixels, width->output - x);
        job.source_count = depthwise_list_sources(&p->shape, call->buffers, line, sources);
        job.result = call->buffers[BUFFER_RESULT];
        job.result += (ptrdiff_t)line * width->output * job.result_stride;
        depthwise_line(&job, x, x + pixels);
    }
    return KERNEL_OK;
}

VEC_END
