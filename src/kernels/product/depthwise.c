// Depthwise convolutions.
#include "kernels/product/depthwise.h"

#include "kernels/kernel.h"

VEC_BEGIN

// Lists the lines of the input that make the line (slice, row) of an image. Returns their number.
static int32_t depthwise_list_sources(const ConvShape *shape, void *const *buffers, ptrdiff_t image,
                                      int32_t slice, int32_t row, DepthwiseSource *sources) {
    const ConvAxis *depth = &shape->axes[0];
    const ConvAxis *height = &shape->axes[1];
    const ConvAxis *width = &shape->axes[2];
    ptrdiff_t z = slice * depth->stride - depth->pad;
    const float *weights = buffers[BUFFER_WEIGHTS];
    int32_t count = 0;
    for (int32_t i = 0; i < depth->taps; i++, z += depth->dilation) {
        ptrdiff_t y = row * height->stride - height->pad;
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
    const ConvAxis *axes = p->shape.axes;
    DepthwiseSource sources[DEPTHWISE_MAX_LINES];
    DepthwiseJob job = depthwise_job(p, call->buffers[BUFFER_BIAS], sources);
    const int32_t across = parts_in(axes[2].output, p->task_pixels);
    int32_t line = (int32_t)call->begin / across;
    int32_t part = (int32_t)call->begin % across;
    int32_t row = line % axes[1].output;
    int32_t slice = line / axes[1].output % axes[0].output;
    int32_t image = line / axes[1].output / axes[0].output;
    for (int32_t left = (int32_t)(call->end - call->begin); left > 0; line++) {
        job.source_count =
            depthwise_list_sources(&p->shape, call->buffers, image, slice, row, sources);
        job.result = (float *)call->buffers[BUFFER_RESULT] +
                     (ptrdiff_t)line * axes[2].output * job.result_stride;
        for (; part < across && left > 0; part++, left--) {
            int32_t x = part * p->task_pixels;
            depthwise_line(&job, x, x + least_of(p->task_pixels, axes[2].output - x));
        }
        part = 0;
        if (++row == axes[1].output) {
            row = 0;
            slice = slice + 1 < axes[0].output ? slice + 1 : 0;
            image += slice == 0;
        }
    }
    return KERNEL_OK;
}

VEC_END
