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
    // An integer, as the patch may begin outside the image.
    uintptr_t line = (uintptr_t)x + (uintptr_t)patch->first * sizeof(float);
    VEC_ROLLED
    for (int i = 0; i < lines; i++, line += (uintptr_t)patch->down * sizeof(float)) {
        unsigned present = patch->lines >> i & 1 ? patch->columns : 0;
        uintptr_t from = line;
        VEC_UNROLL
        for (int j = 0; j < span; j++, from += (uintptr_t)patch->across * sizeof(float)) {
            VEC_KEEP_SCALAR(from);
            d[j] = whole              ? vec_load((const float *)from)
                   : present >> j & 1 ? vec_load_up_to((const float *)from, count)
                                      : vec_zero();
        }
        if (square) {
            winograd_inputs(outputs, d, (float *)&half[0][i], WINOGRAD_MAX_SPAN * VEC_LANES);
        } else {
            winograd_inputs(outputs, d, to, step);
        }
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

// Addresses in the result and the residual, or steps between them. They may lie past the image.
typedef struct WinogradPlace {
    uintptr_t result, residual;
} WinogradPlace;

// One vector of columns of the result.
typedef struct WinogradOutput {
    Vec bias, low, high;
    WinogradPlace down, across;
    bool has_residual;
} WinogradOutput;

VEC_INLINE WinogradPlace winograd_steps(const Epilogue *epilogue, ptrdiff_t pixels) {
    return (WinogradPlace){(uintptr_t)(pixels * epilogue->result_stride) * sizeof(float),
                           (uintptr_t)(pixels * epilogue->residual_stride) * sizeof(float)};
}

// Finishes one output, and moves the place on to the next of its line.
VEC_INLINE void winograd_store(const WinogradOutput *out, WinogradPlace *place, bool present,
                               Vec sum, ptrdiff_t count) {
    VEC_KEEP_SCALAR(place->result);
    if (present) {
        sum += out->bias;
        if (out->has_residual) {
            sum += vec_load_up_to((const float *)place->residual, count);
        }
        vec_store_up_to((float *)place->result, vec_clamp(sum, out->low, out->high), count);
    }
    place->result += out->across.result;
    if (out->has_residual) {
        place->residual += out->across.residual;
        VEC_KEEP_SCALAR(place->residual);
    }
}

// Returns whether all outputs were finite. It is `whole` as in winograd_read().
VEC_INLINE bool winograd_write(bool square, int outputs, bool whole, const float *sums,
                               ptrdiff_t step, const WinogradPatch *patch,
                               const WinogradOutput *out, WinogradPlace line, ptrdiff_t count) {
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
    VEC_ROLLED
    for (int i = 0; i < lines; i++) {
        winograd_outputs(outputs, square ? (const float *)half[i] : sums, square ? VEC_LANES : step,
                         y);
        total += y[0] + y[outputs - 1]; // every position is in one of the two
        unsigned present = patch->lines >> i & 1 ? patch->columns : 0;
        WinogradPlace place = line;
        VEC_UNROLL
        for (int j = 0; j < outputs; j++) {
            winograd_store(out, &place, whole || present >> j & 1, y[j], count);
        }
        line.result += out->down.result;
        line.residual += out->down.residual;
    }
    return !vec_any(vec_is_nan(total * 0.0f));
}

// The transforms spread an infinity or a NaN over the tile, so such a tile is summed directly.
static __attribute__((noinline)) void winograd_redo(const KernelCall *call,
                                                    const WinogradPanel *panel, int32_t column,
                                                    int32_t index, WinogradOutput out,
                                                    WinogradPlace line) {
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
    for (int i = 0; i * p->outputs < outputs; i++) {
        WinogradPlace place = line;
        for (int j = 0; j < p->outputs; j++) {
            winograd_store(&out, &place, target.lines >> i & target.columns >> j & 1,
                           sums[i * p->outputs + j], panel->columns - column);
        }
        line.result += out.down.result;
        line.residual += out.down.residual;
    }
}

VEC_INLINE void winograd_activate(const KernelCall *call, const WinogradPanel *panel,
                                  const WinogradPatch *patch) {
    const Epilogue *epilogue = &((const WinogradParams *)call->params)->epilogue;
    const ptrdiff_t stride = epilogue->result_stride;
    float *result = (float *)call->buffers[BUFFER_RESULT] + panel->column;
    for (int line = 0; patch->columns && patch->lines >> line & 1; line++) {
        epilogue_activate(epilogue, call->buffers[BUFFER_BIAS], panel->column,
                          result + (patch->first + line * patch->down) * stride,
                          __builtin_popcount(patch->columns), patch->across * stride,
                          panel->columns);
    }
}

VEC_INLINE void winograd_write_block(bool square, int outputs, const KernelCall *call,
                                     const WinogradPanel *panel, const Share *share,
                                     const WinogradPatch *targets) {
    const WinogradParams *p = call->params;
    const Epilogue *epilogue = &p->epilogue;
    const unsigned all = (1u << outputs) - 1;
    const ptrdiff_t step = p->sum_step;
    const int32_t columns = panel->columns;
    const float *sums = (const float *)call->scratch + p->sums_at;
    float *result = (float *)call->buffers[BUFFER_RESULT] + panel->column;
    const uintptr_t residual =
        (uintptr_t)call->buffers[BUFFER_RESIDUAL] + (uintptr_t)panel->column * sizeof(float);
    Vec biases[WIDEST_PANEL_VECTORS];
    for (int32_t j = 0; j < columns; j += VEC_LANES) {
        biases[j / VEC_LANES] =
            epilogue_bias(epilogue, call->buffers[BUFFER_BIAS], panel->column + j, columns - j);
    }
    WinogradOutput out = {.low = vec_splat(epilogue->low),
                          .high = vec_splat(epilogue->high),
                          .down = winograd_steps(epilogue, targets->down),
                          .across = winograd_steps(epilogue, targets->across),
                          .has_residual = call->buffers[BUFFER_RESIDUAL] != NULL};
    for (int32_t i = 0; i < share->rows; i++, sums += panel->width) {
        const WinogradPatch *patch = &targets[i];
        const bool inside = patch->columns == all && patch->lines == (square ? all : 1);
        WinogradPlace place = winograd_steps(epilogue, patch->first);
        place.result += (uintptr_t)result;
        place.residual += residual;
        for (int32_t j = 0; j < columns; j += VEC_LANES) {
            out.bias = biases[(uint32_t)j / VEC_LANES];
            bool finite = inside && columns - j >= VEC_LANES
                              ? winograd_write(square, outputs, true, sums + j, step, patch, &out,
                                               place, VEC_LANES)
                              : winograd_write(square, outputs, false, sums + j, step, patch, &out,
                                               place, columns - j);
            if (!finite) {
                winograd_redo(call, panel, j, share->row + i, out, place);
            }
            place.result += sizeof(Vec);
            place.residual += sizeof(Vec);
        }
        if (epilogue->activation) {
            winograd_activate(call, panel, patch);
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
