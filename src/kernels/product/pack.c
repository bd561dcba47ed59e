// Lays matrices out as panels, and pads images, for the products.
#include "kernels/kernel.h"
#include "kernels/product/rows.h"

VEC_BEGIN

// Rows that are packed into all panels before the next, so that the source is read in order.
enum { PACK_ROWS = 32 };

typedef float PackQuad __attribute__((vector_size(16), aligned(4), may_alias));

VEC_INLINE void pack_transpose_quads(float *to, ptrdiff_t width, const float *from,
                                     ptrdiff_t step) {
    PackQuad a = *(const PackQuad *)from;
    PackQuad b = *(const PackQuad *)(from + step);
    PackQuad c = *(const PackQuad *)(from + 2 * step);
    PackQuad d = *(const PackQuad *)(from + 3 * step);
    PackQuad low_ab = {a[0], b[0], a[1], b[1]};
    PackQuad low_cd = {c[0], d[0], c[1], d[1]};
    PackQuad high_ab = {a[2], b[2], a[3], b[3]};
    PackQuad high_cd = {c[2], d[2], c[3], d[3]};
    *(PackQuad *)to = (PackQuad){low_ab[0], low_ab[1], low_cd[0], low_cd[1]};
    *(PackQuad *)(to + width) = (PackQuad){low_ab[2], low_ab[3], low_cd[2], low_cd[3]};
    *(PackQuad *)(to + 2 * width) = (PackQuad){high_ab[0], high_ab[1], high_cd[0], high_cd[1]};
    *(PackQuad *)(to + 3 * width) = (PackQuad){high_ab[2], high_ab[3], high_cd[2], high_cd[3]};
}

static void pack_rows(const PackParams *p, float *to, ptrdiff_t width, const float *from,
                      ptrdiff_t rows, ptrdiff_t columns) {
    const ptrdiff_t down = p->depth.step;
    const ptrdiff_t across = p->columns.step;
    if (across == 1 && width >= VEC_LANES) {
        for (ptrdiff_t k = 0; k < rows; k++) {
            for (ptrdiff_t j = 0; j < columns; j += VEC_LANES) {
                vec_store(to + k * width + j, vec_load_up_to(from + k * down + j, columns - j));
            }
        }
        return;
    }
    ptrdiff_t quad_rows = down == 1 ? rows / 4 * 4 : 0;
    ptrdiff_t quad_columns = columns / 4 * 4;
    for (ptrdiff_t j = 0; j < quad_columns; j += 4) {
        for (ptrdiff_t k = 0; k < quad_rows; k += 4) {
            pack_transpose_quads(to + k * width + j, width, from + k + j * across, across);
        }
    }
    for (ptrdiff_t k = 0; k < rows; k++) {
        for (ptrdiff_t j = k < quad_rows ? quad_columns : 0; j < width; j++) {
            to[k * width + j] = j < columns ? from[k * down + j * across] : 0;
        }
    }
}

// Panels of width 1 are the columns that gemm_thin reads.
DEFINE_KERNEL(pack_panels) {
    const PackParams *p = call->params;
    const int32_t depth = p->depth.size;
    const int32_t unit = least_of(p->panel_width, VEC_LANES);
    const ptrdiff_t padded = (ptrdiff_t)parts_in(p->columns.size, unit) * unit;
    const uint32_t panels = (uint32_t)parts_in(p->columns.size, p->panel_width);
    const int32_t block = p->columns.step == 1 ? PACK_ROWS : 8 * PACK_ROWS;
    for (uint32_t task = call->begin, count; task < call->end; task += count) {
        uint32_t matrix = task / panels;
        uint32_t first = task % panels;
        count = panels - first < call->end - task ? panels - first : call->end - task;
        const float *from = call->buffers[0];
        from += strided_offset(p->batch, p->batch_rank, (int32_t)matrix);
        float *to = (float *)call->buffers[1] + matrix * padded * depth;
        for (ptrdiff_t k = 0; k < depth; k += block) {
            for (uint32_t panel = first; panel < first + count; panel++) {
                ptrdiff_t column = (ptrdiff_t)panel * p->panel_width;
                int32_t columns = least_of(p->panel_width, p->columns.size - (int32_t)column);
                ptrdiff_t width = (ptrdiff_t)parts_in(columns, unit) * unit;
                pack_rows(p, to + column * depth + k * width, width,
                          from + k * p->depth.step + column * p->columns.step,
                          least_of(block, depth - (int32_t)k), columns);
            }
        }
    }
    return KERNEL_OK;
}

// Where a place of the copy lies in the input, or -1 for padding.
VEC_INLINE int32_t pad_source(const ConvPadParams *params, int index, int32_t at) {
    const ConvAxis *axis = &params->shape.axes[index];
    at = params->gathers[index] ? at / axis->taps * axis->stride + at % axis->taps * axis->dilation
                                : at;
    return at >= axis->pad && at - axis->pad < axis->input ? at - axis->pad : -1;
}

DEFINE_KERNEL(conv_pad) {
    const ConvPadParams *params = call->params;
    const ConvShape *p = &params->shape;
    const ConvAxis *depth = &p->axes[0];
    const ConvAxis *height = &p->axes[1];
    const ConvAxis *width = &p->axes[2];
    const size_t pixel = (size_t)params->stride * sizeof(float);
    for (int32_t line = (int32_t)call->begin; line < (int32_t)call->end; line++) {
        int32_t y = pad_source(params, 1, line % height->output);
        int32_t z = pad_source(params, 0, line / height->output % depth->output);
        ptrdiff_t image = line / height->output / depth->output;
        char *to = (char *)call->buffers[1] + (size_t)line * width->output * pixel;
        int32_t count = least_of(width->input, width->output - width->pad);
        if (y < 0 || z < 0 || (params->gathers[2] ? width->input : count) <= 0) {
            memset(to, 0, width->output * pixel);
            continue;
        }
        const float *from = call->buffers[0];
        from += ((image * depth->input + z) * height->input + y) * width->input * p->pixel_stride;
        if (params->gathers[2]) {
            memset(to, 0, width->output * pixel);
            for (int32_t x = 0; x < width->output; x++, to += pixel) {
                ptrdiff_t source = pad_source(params, 2, x);
                if (source >= 0) {
                    memcpy(to, from + source * p->pixel_stride, p->channels * sizeof(float));
                }
            }
            continue;
        }
        memset(to, 0, width->pad * pixel);
        to += width->pad * pixel;
        if (p->pixel_stride == p->channels && params->stride == p->channels) {
            memcpy(to, from, count * pixel);
        } else {
            for (ptrdiff_t x = 0; x < count; x++) {
                memcpy(to + x * pixel, from + x * p->pixel_stride, p->channels * sizeof(float));
            }
        }
        memset(to + count * pixel, 0, (width->output - width->pad - count) * pixel);
    }
    return KERNEL_OK;
}

VEC_END
