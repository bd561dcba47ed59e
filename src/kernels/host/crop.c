// Crops of boxes, each scaled to one size.
#include "kernels/host/params.h"
#include "kernels/kernel.h"
#include "kernels/vec.h"

VEC_BEGIN

static CropTap crop_tap(float from, float to, int32_t i, int32_t count, int32_t size,
                        bool nearest) {
    float last = (float)(size - 1),
          at = count > 1 ? from * last + (float)i * ((to - from) * last / (float)(count - 1))
                         : 0.5f * (from + to) * last;
    if (!(at >= 0 && at <= last)) {
        return (CropTap){-1};
    }
    int32_t low = at < last ? (int32_t)at : size - 1;
    float share = at - (float)low;
    int32_t high = low + (share > 0 && low < size - 1);
    return (CropTap){nearest && share >= 0.5f ? high : low, high, share};
}

#define CROP_BETWEEN(a, b, share) ((a) + ((b) - (a)) * (share))
#define CROP_BLEND(a, b, c, d)                                                                     \
    CROP_BETWEEN(CROP_BETWEEN(a, b, tap.share), CROP_BETWEEN(c, d, tap.share), row.share)

static void crop_row(const CropParams *p, const float *picture, CropTap row, const CropTap *columns,
                     float *out) {
    ptrdiff_t channels = p->channels;
    const float *top = picture + (row.low < 0 ? 0 : row.low) * channels * p->width,
                *bottom = picture + row.high * channels * p->width;
    for (ptrdiff_t x = 0; x < p->out_width; x++, out += channels) {
        CropTap tap = columns[x];
        if (row.low < 0 || tap.low < 0) {
            for (ptrdiff_t c = 0; c < channels; c++) {
                out[c] = p->outside;
            }
            continue;
        }
        ptrdiff_t c = 0, left = tap.low * channels, right = tap.high * channels;
        for (; !p->nearest && c + VEC_LANES <= channels; c += VEC_LANES) {
            vec_store(out + c,
                      CROP_BLEND(vec_load(top + left + c), vec_load(top + right + c),
                                 vec_load(bottom + left + c), vec_load(bottom + right + c)));
        }
        for (; c < channels; c++) {
            out[c] = p->nearest ? top[left + c]
                                : CROP_BLEND(top[left + c], top[right + c], bottom[left + c],
                                             bottom[right + c]);
        }
    }
}

DEFINE_KERNEL(crop_and_resize) {
    const CropParams *p = call->params;
    CropTap *columns = call->scratch;
    float *out = call->buffers[3];
    for (ptrdiff_t b = 0; b < p->boxes; b++) {
        const float *box = (const float *)call->buffers[1] + 4 * b;
        ptrdiff_t picture = ((const int32_t *)call->buffers[2])[b];
        if (picture < 0 || picture >= p->pictures) {
            call->culprit = picture;
            call->limit = p->pictures;
            return KERNEL_BAD_INDEX;
        }
        for (int i = 0; i < 4; i++) {
            if (!__builtin_isfinite(box[i])) {
                return KERNEL_ASSERTION;
            }
        }
        const float *pixels =
            (const float *)call->buffers[0] + picture * p->height * p->width * p->channels;
        for (int32_t x = 0; x < p->out_width; x++) {
            columns[x] = crop_tap(box[1], box[3], x, p->out_width, p->width, p->nearest);
        }
        for (int32_t y = 0; y < p->out_height; y++, out += (ptrdiff_t)p->out_width * p->channels) {
            crop_row(p, pixels, crop_tap(box[0], box[2], y, p->out_height, p->height, p->nearest),
                     columns, out);
        }
    }
    return KERNEL_OK;
}

VEC_END
