// Convolutions by Winograd's method along one axis or two.
//
// A block of tiles is transformed; then, panel by panel, it is multiplied and transformed back.
#include "kernels/product/epilogue.h"
#include "kernels/product/winograd_sums.h"

VEC_BEGIN

enum { WINOGRAD_MAX_OUTPUTS = 6, WINOGRAD_MAX_SPAN = 8 };

// One vector of channels of a patch. It is `whole` if it has no padding and `count` fills a vector.
VEC_INLINE void winograd_read(bool square, int outputs, bool whole, const float *x,
                              const WinogradPatch *patch, ptrdiff_t count, float *to,
                              ptrdiff_t step) {
    Vec half[WINOGRAD_MAX_SPAN][WINOGRAD_MAX_SPAN];
    Vec d[WINOGRAD_MAX_SPAN];
    const int span = outputs + 2;
    const int lines = square ? span : 1;
    const int columns = square ? span : 0;
    ptrdiff_t line = patch->first;
    VEC_ROLLED
    for (int i = 0; i < lines; i++, line += patch->down) {
        unsigned present = patch->lines >> i & 1 ? patch->columns : 0;
        VEC_UNROLL
        for (int j = 0; j < span; j++) {
            ptrdiff_t at = line + j * patch->across;
            d[j] = whole              ? vec_load(x + at)
                   : present >> j & 1 ? vec_load_up_to(x + at, count)
                                      : vec_zero();
        }
        winograd_inputs(outputs, d, square ? (float *)&half[0][i] : to,
                        square ? WINOGRAD_MAX_SPAN * VEC_LANES : step);
    }
    VEC_ROLLED
    for (int j = 0; j < columns; j++, to += step) {
        winograd_inputs(outputs, half[j], to, span * step);
    }
}

// Also lists where the tiles lie in the result. What a last vector of channels writes past its
// plane is overwritten by the next.
VEC_INLINE void winograd_read_block(bool square, int outputs, const KernelCall *call,
                                    const WinogradPlane *planes, WinogradTile tile, int32_t count,
                                    WinogradPatch *targets) {
    const WinogradParams *p = call->params;
    const unsigned all = (4u << outputs) - 1;
    const ptrdiff_t channels = p->shape.channels;
    const ptrdiff_t step = p->input_step;
    const float *x = call->buffers[BUFFER_X];
    float *to = call->scratch;
    for (int32_t i = 0; i < count; i++, winograd_advance(p, &tile)) {
        targets[i] = winograd_target(square, outputs, p, &tile);
        for (int32_t plane = 0; plane < p->planes; plane++, to += channels) {
            const WinogradPatch patch = winograd_source(square, outputs, p, &tile, &planes[plane]);
            ptrdiff_t c = 0;
            if (patch.columns == all && patch.lines == (square ? all : 1)) {
                for (; c + VEC_LANES <= channels; c += VEC_LANES) {
                    winograd_read(square, outputs, true, x + c, &patch, VEC_LANES, to + c, step);
                }
            }
            for (; c < channels; c += VEC_LANES) {
                winograd_read(square, outputs, false, x + c, &patch, channels - c, to + c, step);
            }
        }
    }
}

// One vector of columns of the result.
typedef struct WinogradOutput {
    Vec bias;
    Epilogue epilogue;
    const float *residual;
    float *result;
} WinogradOutput;

VEC_INLINE void winograd_store(const WinogradOutput *out, ptrdiff_t pixel, Vec sum,
                               ptrdiff_t count) {
    const Epilogue *epilogue = &out->epilogue;
    epilogue_store(epilogue, out->result + pixel * epilogue->result_stride, sum + out->bias,
                   out->residual ? out->residual + pixel * epilogue->residual_stride : NULL, count);
}

// Returns whether all outputs were finite. It is `whole` as in winograd_read().
VEC_INLINE bool winograd_write(bool square, int outputs, bool whole, const float *sums,
                               ptrdiff_t step, const WinogradPatch *patch,
                               const WinogradOutput *out, ptrdiff_t count) {
    Vec half[WINOGRAD_MAX_OUTPUTS][WINOGRAD_MAX_SPAN];
    Vec y[WINOGRAD_MAX_OUTPUTS];
    const int lines = square ? outputs : 1;
    const int columns = square ? outputs + 2 : 0;
    VEC_ROLLED
    for (int j = 0; j < columns; j++) {
        winograd_outputs(outputs, sums + j * step, columns * step, y);
        VEC_UNROLL
        for (int i = 0; i < outputs; i++) {
            half[i][j] = y[i];
        }
    }
    Vec total = vec_zero();
    ptrdiff_t line = patch->first;
    VEC_ROLLED
    for (int i = 0; i < lines; i++, line += patch->down) {
        winograd_outputs(outputs, square ? (const float *)half[i] : sums, square ? VEC_LANES : step,
                         y);
        total += y[0] + y[outputs - 1]; // every position is in one of the two
        unsigned present = patch->lines >> i & 1 ? patch->columns : 0;
        VEC_UNROLL
        for (int j = 0; j < outputs; j++) {
            if (whole || present >> j & 1) {
                winograd_store(out, line + j * patch->across, y[j], count);
            }
        }
    }
    return !vec_any(vec_is_nan(total * 0.0f));
}

// The transforms spread an infinity or a NaN over the tile, so such a tile is summed directly.
static __attribute__((noinline)) void winograd_redo(const KernelCall *call,
                                                    const WinogradPanel *panel, int32_t column,
                                                    int32_t index, WinogradOutput out) {
    const WinogradParams *p = call->params;
    const WinogradTile tile = winograd_tile(p, index);
    const WinogradPatch target = winograd_target(p->square, p->outputs, p, &tile);
    const float *packed = (const float *)call->buffers[BUFFER_WEIGHTS] + panel->packed_at + column;
    Vec sums[WINOGRAD_MAX_OUTPUTS * WINOGRAD_MAX_OUTPUTS] = {{0}};
    const int outputs = p->outputs * (p->square ? p->outputs : 1);
    WinogradPlane planes[WINOGRAD_MAX_PLANES];
    winograd_list_planes(p, planes);
    for (const WinogradPlane *plane = planes; plane < planes + p->planes; plane++) {
        const WinogradPatch source = winograd_source(p->square, p->outputs, p, &tile, plane);
        for (int tap = 0; tap < plane->lines * plane->columns; tap++) {
            const int down = tap / plane->columns;
            const int across = tap % plane->columns;
            const float *weights =
                packed +
                (plane->tap + down * plane->down + across * plane->across) * panel->tap_step;
            for (int at = 0; at < outputs; at++) {
                int i = at / p->outputs + down;
                int j = at % p->outputs + across;
                if (!(source.lines >> i & source.columns >> j & 1)) {
                    continue;
                }
                const float *pixel = call->buffers[BUFFER_X];
                pixel += source.first + i * source.down + j * source.across;
                Vec sum = vec_zero();
                for (ptrdiff_t c = 0; c < p->shape.channels; c++) {
                    sum = vec_fma(vec_splat(pixel[c]), vec_load(weights + c * panel->width), sum);
                }
                sums[at] += sum;
            }
        }
    }
    for (int at = 0; at < outputs; at++) {
        int i = at / p->outputs;
        int j = at % p->outputs;
        if (target.lines >> i & target.columns >> j & 1) {
            winograd_store(&out, target.first + i * target.down + j * target.across, sums[at],
                           panel->columns - column);
        }
    }
}

VEC_INLINE void winograd_write_block(bool square, int outputs, const KernelCall *call,
                                     const WinogradPanel *panel, const Share *share,
                                     const WinogradPatch *targets) {
    const WinogradParams *p = call->params;
    const unsigned all = (1u << outputs) - 1;
    const ptrdiff_t step = p->sum_step;
    const int32_t columns = panel->columns;
    const float *sums = (const float *)call->scratch + p->sums_at;
    const float *residual = call->buffers[BUFFER_RESIDUAL];
    float *result = (float *)call->buffers[BUFFER_RESULT] + panel->column;
    Vec biases[WIDEST_PANEL_VECTORS];
    for (int32_t j = 0; j < columns; j += VEC_LANES) {
        biases[j / VEC_LANES] =
            epilogue_bias(&p->epilogue, call->buffers[BUFFER_BIAS], panel->column + j, columns - j);
    }
    WinogradOutput out = {.epilogue = p->epilogue};
    for (int32_t i = 0; i < share->rows; i++, sums += panel->width) {
        const WinogradPatch patch = targets[i];
        const bool inside = patch.columns == all && patch.lines == (square ? all : 1);
        for (int32_t j = 0; j < columns; j += VEC_LANES) {
            out.bias = biases[j / VEC_LANES];
            out.residual = residual ? residual + panel->column + j : NULL;
            out.result = result + j;
            bool finite =
                inside && columns - j >= VEC_LANES
                    ? winograd_write(square, outputs, true, sums + j, step, &patch, &out, VEC_LANES)
                    : winograd_write(square, outputs, false, sums + j, step, &patch, &out,
                                     columns - j);
            if (!finite) {
                winograd_redo(call, panel, j, share->row + i, out);
            }
        }
        const ptrdiff_t stride = out.epilogue.result_stride;
        for (int line = 0; out.epilogue.activation && patch.columns && patch.lines >> line & 1;
             line++) {
            epilogue_activate(&p->epilogue, result + (patch.first + line * patch.down) * stride,
                              __builtin_popcount(patch.columns), patch.across * stride, columns);
        }
    }
}

typedef struct WinogradForm {
    void (*read)(const KernelCall *call, const WinogradPlane *planes, WinogradTile tile,
                 int32_t count, WinogradPatch *targets);
    void (*write)(const KernelCall *call, const WinogradPanel *panel, const Share *share,
                  const WinogradPatch *targets);
} WinogradForm;

#define WINOGRAD_FORMS(X) X(0, 4) X(0, 6) X(1, 4) X(1, 6)
#define WINOGRAD_FORM(square, outputs)                                                             \
    static void winograd_read_##square##_##outputs(const KernelCall *call,                         \
                                                   const WinogradPlane *planes, WinogradTile tile, \
                                                   int32_t count, WinogradPatch *targets) {        \
        winograd_read_block(square, outputs, call, planes, tile, count, targets);                  \
    }                                                                                              \
    static void winograd_write_##square##_##outputs(                                               \
        const KernelCall *call, const WinogradPanel *panel, const Share *share,                    \
        const WinogradPatch *targets) {                                                            \
        winograd_write_block(square, outputs, call, panel, share, targets);                        \
    }
WINOGRAD_FORMS(WINOGRAD_FORM)
#undef WINOGRAD_FORM

DEFINE_KERNEL(winograd) {
#define WINOGRAD_ENTRY(square, outputs)                                                            \
    {winograd_read_##square##_##outputs, winograd_write_##square##_##outputs},
    static const WinogradForm forms[] = {WINOGRAD_FORMS(WINOGRAD_ENTRY)};
#undef WINOGRAD_ENTRY
    const WinogradParams *p = call->params;
    WinogradPlane planes[WINOGRAD_MAX_PLANES];
    winograd_list_planes(p, planes);
    const WinogradForm *form = &forms[2 * p->square + (p->outputs == 6)];
    for (uint32_t task = call->begin; task < call->end;) {
        Share share = tile_share(&p->sharing, p->tile_count, task, call->end);
        WinogradPatch targets[WINOGRAD_MAX_BLOCK];
        form->read(call, planes, winograd_tile(p, share.row), share.rows, targets);
        for (int32_t index = share.first; index < share.end; index++) {
            WinogradPanel panel = winograd_panel(p, (uint32_t)index);
            winograd_sum(call, planes, &panel, share.rows);
            form->write(call, &panel, &share, targets);
        }
        task += share.tasks;
    }
    return KERNEL_OK;
}

DEFINE_KERNEL(winograd_expand) {
    const WinogradParams *p = call->params;
    const int32_t depth = p->planes * p->shape.channels;
    WinogradPlane planes[WINOGRAD_MAX_PLANES];
    winograd_list_planes(p, planes);
    for (uint32_t task = call->begin; task < call->end; task++) {
        WinogradPanel panel = winograd_panel(p, task);
        const float *packed = (const float *)call->buffers[0] + panel.packed_at;
        float *expanded = (float *)call->buffers[1] + panel.expanded_at;
        ptrdiff_t step = (ptrdiff_t)depth * panel.width;
        for (int line = 0; line < winograd_lines(p); line++) {
            winograd_expand_line(p, planes, &panel, packed, line, 0, depth,
                                 expanded + line * winograd_span(p) * step, step);
        }
    }
    return KERNEL_OK;
}

VEC_END
