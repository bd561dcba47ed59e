// Windows: their attributes, output sizes and padding.
#include "ops/window.h"

#include "base/checked.h"

static const char *const padding_names[] = {"explicit", "same", NULL};

static void read_axes(const Op *op, const char *name, int64_t fallback, int64_t *axes) {
    Ints given = op_ints(op, name);
    for (int axis = 0; axis < MAX_SPATIAL; axis++) {
        axes[axis] = axis < given.count ? given.at[axis] : fallback;
    }
}

Window op_window(const Op *op) {
    Window window = {.padding = op_choice(op, "padding", padding_names, PADDING_EXPLICIT)};
    read_axes(op, "strides", 1, window.strides);
    read_axes(op, "dilations", 1, window.dilations);
    read_axes(op, "pads_low", 0, window.pads_low);
    read_axes(op, "pads_high", 0, window.pads_high);
    return window;
}

AttrList window_attrs(Arena *arena, const Window *window, int spatial, AttrList more) {
    size_t axes = (size_t)int_min(int_max(spatial, 0), MAX_SPATIAL);
    Window plain = *window;
    for (size_t axis = 0; axis < axes; axis++) {
        plain.strides[axis] += plain.strides[axis] == 0;
        plain.dilations[axis] += plain.dilations[axis] == 0;
    }
    const NamedAttr own[] = {
        {"strides", attr_ints(arena, plain.strides, axes)},
        {"dilations", attr_ints(arena, plain.dilations, axes)},
        {"padding", attr_text(arena, padding_names[plain.padding])},
        {"pads_low", attr_ints(arena, plain.pads_low, axes)},
        {"pads_high", attr_ints(arena, plain.pads_high, axes)},
    };
    NamedAttr *all = NEW_ARRAY(arena, NamedAttr, COUNT_OF(own) + more.count);
    memcpy(all, own, sizeof own);
    for (size_t i = 0; i < more.count; i++) {
        all[COUNT_OF(own) + i] = more.at[i];
    }
    return (AttrList){all, COUNT_OF(own) + more.count};
}

static Status check_range(const char *what, int64_t value, int64_t least) {
    REQUIRE(value >= least && value <= INT32_MAX, RN_INVALID_ARGUMENT,
            "a window's %s is %lld, but must be from %lld to %d", what, (long long)value,
            (long long)least, INT32_MAX);
    return OK;
}

Status window_output(Symbols *symbols, const Window *window, int axis, Size input, Size taps,
                     Size *output) {
    int64_t stride = window->strides[axis];
    TRY(check_range("stride", stride, 1));
    TRY(check_range("dilation", window->dilations[axis], 1));
    TRY(check_range("padding", window->pads_low[axis], 0));
    TRY(check_range("padding", window->pads_high[axis], 0));
    if (size_is_known(taps)) {
        TRY(check_range("size", taps, 1));
    }
    Size reach = size_mul(symbols, size_sub(symbols, taps, 1), window->dilations[axis]);
    bool same = window->padding == PADDING_SAME;
    Size padding = same ? reach : window->pads_low[axis] + window->pads_high[axis];
    Size padded = size_add(symbols, input, padding);
    if (size_is_known(reach)) {
        TRY(check_range("dilated size", reach + 1, 1));
    }
    if (size_is_known(padded)) {
        TRY(check_range("padded input", padded, 0));
    }
    if (same) {
        *output = size_ceil_div(symbols, input, stride);
        return OK;
    }
    Size room = size_add(symbols, input, size_sub(symbols, padding + stride - 1, reach));
    REQUIRE(!size_is_known(room) || room >= 0, RN_INVALID_ARGUMENT,
            "a window of size %lld does not fit an input of size %lld", (long long)reach + 1,
            (long long)padded);
    *output = size_floor_div(symbols, room, stride);
    return OK;
}

int64_t window_pad_low(const Window *window, int axis, int64_t input, int64_t taps) {
    if (window->padding == PADDING_EXPLICIT) {
        return window->pads_low[axis];
    }
    int64_t stride = window->strides[axis];
    int64_t needed = (divide_up(input, stride) - 1) * stride + (taps - 1) * window->dilations[axis];
    return int_max(needed + 1 - input, 0) / 2;
}

WindowGeometry window_geometry(const Window *window, const Shape *input, const Shape *output,
                               const int64_t *taps) {
    WindowGeometry geometry = {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}};
    int spatial = input->rank - 2;
    for (int axis = 0; axis < spatial; axis++) {
        int at = MAX_SPATIAL - spatial + axis;
        geometry.input[at] = input->dims[axis + 1];
        geometry.output[at] = output->dims[axis + 1];
        geometry.taps[at] = taps[axis];
        geometry.strides[at] = window->strides[axis];
        geometry.dilations[at] = window->dilations[axis];
        geometry.pads_low[at] = window_pad_low(window, axis, geometry.input[at], taps[axis]);
    }
    return geometry;
}

int64_t window_source(const WindowGeometry *geometry, int64_t pixel, int64_t tap) {
    int64_t source = 0;
    int64_t step = 1;
    for (int axis = MAX_SPATIAL - 1; axis >= 0; axis--) {
        int64_t at = pixel % geometry->output[axis] * geometry->strides[axis] +
                     tap % geometry->taps[axis] * geometry->dilations[axis] -
                     geometry->pads_low[axis];
        if (at < 0 || at >= geometry->input[axis]) {
            return -1;
        }
        source += at * step;
        step *= geometry->input[axis];
        pixel /= geometry->output[axis];
        tap /= geometry->taps[axis];
    }
    return source;
}
