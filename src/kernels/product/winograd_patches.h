// Where Winograd's tiles lie in the input and in the result.
#pragma once

#include "kernels/product/tile.h"

VEC_BEGIN

// A tile's place among the tiles of each axis.
typedef struct WinogradTile {
    int32_t image, at[3];
} WinogradTile;

// Up to three taps down by three across, or one down where only one axis is transformed.
typedef struct WinogradPlane {
    int32_t offsets[3];        // from the window's first pixel to this plane's
    int32_t tap, down, across; // its first tap among the filter's, and the steps to the others
    int32_t lines, columns;    // the taps that exist
} WinogradPlane;

// The pixels that a tile reads or writes in one plane. `first` may lie outside the image.
typedef struct WinogradPatch {
    ptrdiff_t first, down, across;
    unsigned lines, columns; // a bit for each that is inside the image
} WinogradPatch;

VEC_INLINE void winograd_list_planes(const WinogradParams *p, WinogradPlane *planes) {
    for (int32_t index = 0; index < p->planes; index++) {
        WinogradPlane plane = {.lines = 1};
        int32_t rest = index;
        int32_t step = 1;
        for (int i = 2; i >= 0; i--) {
            const ConvAxis *axis = &p->shape.axes[i];
            int32_t tap = rest % p->parts[i];
            rest /= p->parts[i];
            if (i == p->major || (i == 1 && p->square)) {
                tap += tap / axis->stride * axis->stride * (WINOGRAD_TAPS - 1);
                int32_t count =
                    tap < axis->taps
                        ? least_of(parts_in(axis->taps - tap, axis->stride), WINOGRAD_TAPS)
                        : 0;
                *(i == p->major ? &plane.columns : &plane.lines) = count;
                *(i == p->major ? &plane.across : &plane.down) = step * axis->stride;
                tap = count ? tap : 0;
            }
            plane.offsets[i] = tap * axis->dilation;
            plane.tap += tap * step;
            step *= axis->taps;
        }
        planes[index] = plane;
    }
}

VEC_INLINE WinogradTile winograd_tile(const WinogradParams *p, int32_t index) {
    WinogradTile tile;
    for (int axis = 2; axis >= 0; axis--) {
        tile.at[axis] = index % p->tiles[axis];
        index /= p->tiles[axis];
    }
    tile.image = index;
    return tile;
}

VEC_INLINE void winograd_advance(const WinogradParams *p, WinogradTile *tile) {
    VEC_UNROLL
    for (int axis = 2; axis >= 0; axis--) {
        if (++tile->at[axis] < p->tiles[axis]) {
            return;
        }
        tile->at[axis] = 0;
    }
    tile->image++;
}

// The first of a tile's outputs. A dilated window sees interleaved grids, each with its own tiles.
VEC_INLINE ptrdiff_t winograd_origin(const ConvAxis *axis, int outputs, int32_t at) {
    int32_t grid = axis->dilation > 1 ? at % axis->dilation : 0;
    return (ptrdiff_t)(at - grid) * outputs + grid;
}

// Bit i tells whether first + i * dilation is from 0 to `size`.
VEC_INLINE unsigned winograd_inside(ptrdiff_t first, ptrdiff_t dilation, ptrdiff_t size,
                                    int count) {
    if (first >= 0 && first + (count - 1) * dilation < size) {
        return (1u << count) - 1;
    }
    unsigned inside = 0;
    for (int i = 0; i < count; i++) {
        inside |= (unsigned)((size_t)(first + i * dilation) < (size_t)size) << i;
    }
    return inside;
}

// A tile's first output along each axis.
VEC_INLINE void winograd_corner(bool square, int outputs, const WinogradParams *p,
                                const WinogradTile *tile, ptrdiff_t *corner) {
    corner[0] = tile->at[0];
    corner[1] = square || p->major == 1 ? winograd_origin(&p->shape.axes[1], outputs, tile->at[1])
                                        : tile->at[1];
    corner[2] = square || p->major == 2 ? winograd_origin(&p->shape.axes[2], outputs, tile->at[2])
                                        : tile->at[2];
}

// `count` pixels along each transformed axis, `steps` apart from `at` on, in images of `sizes`.
VEC_INLINE WinogradPatch winograd_patch(bool square, bool turned, int count, ptrdiff_t image,
                                        const ptrdiff_t *at, const ptrdiff_t *steps,
                                        const ptrdiff_t *sizes) {
    unsigned lines = winograd_inside(at[1], steps[1], sizes[1], square || turned ? count : 1);
    unsigned columns = winograd_inside(at[2], steps[2], sizes[2], turned ? 1 : count);
    WinogradPatch patch = {((image * sizes[0] + at[0]) * sizes[1] + at[1]) * sizes[2] + at[2],
                           steps[1] * sizes[2], turned ? steps[1] * sizes[2] : steps[2],
                           turned ? columns : lines, turned ? lines : columns};
    patch.lines = at[0] >= 0 && at[0] < sizes[0] ? patch.lines : 0;
    return patch;
}

// In elements of x.
VEC_INLINE WinogradPatch winograd_source(bool square, int outputs, const WinogradParams *p,
                                         const WinogradTile *tile, const WinogradPlane *plane) {
    ptrdiff_t at[3];
    ptrdiff_t steps[3];
    ptrdiff_t sizes[3];
    winograd_corner(square, outputs, p, tile, at);
    VEC_UNROLL
    for (int i = 0; i < 3; i++) {
        const ConvAxis *axis = &p->shape.axes[i];
        at[i] = at[i] * axis->stride - axis->pad + plane->offsets[i];
        steps[i] = (ptrdiff_t)axis->stride * axis->dilation;
        sizes[i] = axis->input;
    }
    WinogradPatch patch = winograd_patch(square, !square && p->major == 1, outputs + 2, tile->image,
                                         at, steps, sizes);
    patch.first *= p->shape.pixel_stride;
    patch.down *= p->shape.pixel_stride;
    patch.across *= p->shape.pixel_stride;
    return patch;
}

// In pixels of the result.
VEC_INLINE WinogradPatch winograd_target(bool square, int outputs, const WinogradParams *p,
                                         const WinogradTile *tile) {
    const ConvAxis *axes = p->shape.axes;
    ptrdiff_t at[3];
    winograd_corner(square, outputs, p, tile, at);
    return winograd_patch(square, !square && p->major == 1, outputs, tile->image, at,
                          (ptrdiff_t[]){0, axes[1].dilation, axes[2].dilation},
                          (ptrdiff_t[]){axes[0].output, axes[1].output, axes[2].output});
}

VEC_END
