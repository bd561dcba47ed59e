// Resizing pictures by tables of taps: along each row and between rows, in either order.
#include "kernels/bytes.h"
#include "kernels/kernel.h"
#include "kernels/picture/params.h"

VEC_BEGIN

DEFINE_KERNEL(resize_nearest) {
    const ResizeParams *p = call->params;
    const ResizeTap *rows = call->buffers[2], *columns = call->buffers[3];
    ptrdiff_t size = p->element_size, in_step = p->in_stride * size,
              out_step = p->out_stride * size;
    ptrdiff_t width = p->out_width, bytes = p->channels * size;
    for (uint32_t task = call->begin; task < call->end; task++) {
        ptrdiff_t y = task % p->out_height;
        ptrdiff_t row = (ptrdiff_t)(task / p->out_height) * p->in_height + rows[y].index;
        const char *x = (const char *)call->buffers[0] + row * p->in_width * in_step;
        char *out = (char *)call->buffers[1] + (ptrdiff_t)task * width * out_step;
        if (task > call->begin && y > 0 && rows[y].index == rows[y - 1].index &&
            out_step == bytes) {
            memcpy(out, out - width * bytes, width * bytes);
            continue;
        }
        for (ptrdiff_t i = 0; i < width; i++) {
            bytes_copy(out + i * out_step, x + columns[i].index * in_step, bytes);
        }
    }
    return KERNEL_OK;
}

// Pixels before `safe` have a whole vector to read after any of their channels.
VEC_INLINE Vec resize_load(const float *x, ptrdiff_t stride, ResizeTap tap, ptrdiff_t safe,
                           ptrdiff_t left) {
    const float *pixel = x + tap.index * stride;
    return tap.index < safe ? vec_load(pixel) : vec_load_up_to(pixel, left);
}

VEC_INLINE void resize_pixels(const ResizeParams *p, const ResizeTap *taps, const float *x,
                              float *line, ptrdiff_t channels, bool interpolates) {
    ptrdiff_t stride = p->in_stride, count = interpolates ? 2 : p->column_taps;
    // What lies between strided pixels is another step's to write.
    ptrdiff_t safe = stride == p->channels ? p->in_width - (VEC_LANES + stride - 1) / stride : 0;
    for (ptrdiff_t i = p->out_width, step = p->channels; i > 0; i--, taps += count, line += step) {
        for (ptrdiff_t c = 0; c < channels; c += VEC_LANES) {
            Vec sum = resize_load(x + c, stride, taps[0], safe, step - c);
            if (interpolates) {
                sum += (resize_load(x + c, stride, taps[1], safe, step - c) - sum) * taps[1].weight;
            } else {
                sum *= taps[0].weight;
                for (int t = 1; t < count && taps[t].index >= 0; t++) {
                    sum += resize_load(x + c, stride, taps[t], safe, step - c) * taps[t].weight;
                }
            }
            vec_store(line + c, sum);
        }
    }
}

// Writes a dense line, and up to a vector past it.
static void resize_line(const ResizeParams *p, const ResizeTap *taps, const float *x, float *line) {
    if (!p->interpolates) {
        resize_pixels(p, taps, x, line, p->channels, false);
    } else if (p->channels <= VEC_LANES) {
        resize_pixels(p, taps, x, line, 1, true);
    } else {
        resize_pixels(p, taps, x, line, p->channels, true);
    }
}

// Up to RESIZE_LINES dense lines, and their weights.
typedef struct ResizeTerms {
    const float *lines[RESIZE_LINES];
    float weights[RESIZE_LINES];
    int count;
} ResizeTerms;

// Writes the terms' sum to a row of the result, or `adds` it. Two lines that interpolate give
// first + (second - first) * the second's weight.
VEC_INLINE void resize_combine(const ResizeParams *p, float *out, ResizeTerms terms, bool adds,
                               bool interpolates) {
    bool dense = p->out_stride == p->channels;
    ptrdiff_t pixels = dense ? 1 : p->out_width;
    ptrdiff_t run = (ptrdiff_t)p->channels * (dense ? p->out_width : 1);
    for (ptrdiff_t i = 0; i < pixels; i++, out += p->out_stride) {
        for (ptrdiff_t c = 0, at = i * run; c < run; c += VEC_LANES, at += VEC_LANES) {
            Vec sum = adds ? vec_load_up_to(out + c, run - c) : vec_zero();
            if (interpolates) {
                sum = vec_load(terms.lines[0] + at);
                sum += (vec_load(terms.lines[1] + at) - sum) * terms.weights[1];
            }
            VEC_UNROLL
            for (int t = 0; t < RESIZE_LINES; t++) {
                if (!interpolates && t < terms.count) {
                    sum += vec_load(terms.lines[t] + at) * terms.weights[t];
                }
            }
            vec_store_up_to(out + c, sum, run - c);
        }
    }
}

static void resize_blend(const ResizeParams *p, float *out, ResizeTerms terms, bool adds) {
    if (p->interpolates && terms.count == 2) {
        resize_combine(p, out, terms, false, true);
    } else {
        resize_combine(p, out, terms, adds, false);
    }
}

VEC_INLINE void resize_weigh(const ResizeParams *p, const ResizeTap *taps, const float *x,
                             float *line, ptrdiff_t length, int vectors, ptrdiff_t lanes) {
    Vec sums[4] = {0};
    for (int t = 0; t < p->row_taps && taps[t].index >= 0; t++) {
        VEC_UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[v] +=
                vec_load_up_to(x + taps[t].index * length + v * VEC_LANES, lanes) * taps[t].weight;
        }
    }
    VEC_UNROLL
    for (int v = 0; v < vectors; v++) {
        vec_store(line + v * VEC_LANES, sums[v]);
    }
}

// Where rows become fewer, blending them first leaves fewer to resize pixel by pixel.
static void resize_rows_first(const KernelCall *call) {
    const ResizeParams *p = call->params;
    ptrdiff_t length = (ptrdiff_t)p->in_width * p->channels;
    float *blended = call->scratch, *line = blended + length + RESIZE_SLACK;
    for (uint32_t task = call->begin; task < call->end; task++) {
        const ResizeTap *taps =
            (const ResizeTap *)call->buffers[2] + (ptrdiff_t)(task % p->out_height) * p->row_taps;
        const float *x = (const float *)call->buffers[0] +
                         (ptrdiff_t)(task / p->out_height) * p->in_height * length;
        ptrdiff_t c = 0;
        for (; c + 4 * VEC_LANES <= length; c += 4 * VEC_LANES) {
            resize_weigh(p, taps, x + c, blended + c, length, 4, VEC_LANES);
        }
        for (; c < length; c += VEC_LANES) {
            resize_weigh(p, taps, x + c, blended + c, length, 1, length - c);
        }
        resize_line(p, call->buffers[3], blended, line);
        resize_blend(p, (float *)call->buffers[1] + (ptrdiff_t)task * p->out_width * p->out_stride,
                     (ResizeTerms){{line}, {1}, 1}, false);
    }
}

DEFINE_KERNEL(resize_filter) {
    const ResizeParams *p = call->params;
    if (p->blends_first) {
        resize_rows_first(call);
        return KERNEL_OK;
    }
    ptrdiff_t length = (ptrdiff_t)p->out_width * p->channels + RESIZE_SLACK,
              held[RESIZE_LINES] = {-1, -1, -1, -1};
    for (uint32_t task = call->begin; task < call->end; task++) {
        const ResizeTap *taps =
            (const ResizeTap *)call->buffers[2] + (ptrdiff_t)(task % p->out_height) * p->row_taps;
        float *out = (float *)call->buffers[1] + (ptrdiff_t)task * p->out_width * p->out_stride;
        ResizeTerms terms = {0};
        int first = 0; // the tap of the first term
        for (int t = 0; t < p->row_taps && taps[t].index >= 0; t++) {
            if (terms.count == RESIZE_LINES || taps[t].index >= taps[first].index + RESIZE_LINES) {
                resize_blend(p, out, terms, first > 0);
                terms.count = 0;
                first = t;
            }
            // Neighbouring rows take different lines of the scratch, where they stay for reuse.
            ptrdiff_t row = (ptrdiff_t)(task / p->out_height) * p->in_height + taps[t].index;
            float *line = (float *)call->scratch + (row % RESIZE_LINES) * length;
            if (held[row % RESIZE_LINES] != row) {
                const float *x = (const float *)call->buffers[0] + row * p->in_width * p->in_stride;
                resize_line(p, call->buffers[3], x, line);
                held[row % RESIZE_LINES] = row;
            }
            terms.lines[terms.count] = line;
            terms.weights[terms.count++] = taps[t].weight;
        }
        resize_blend(p, out, terms, first > 0);
    }
    return KERNEL_OK;
}

VEC_END
