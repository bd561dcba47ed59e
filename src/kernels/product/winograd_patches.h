// Where Winograd's tiles lie in the input and in the result.
#pragma once

#include "kernels/product/tile.h"

VEC_BEGIN

// A tile's place among the tiles of each axis.
typedef struct WinogradTile {
    int32_t image, at[3];
} WinogradTile;

// The pixels that a tile reads or writes in one plane. `first` may lie outside the image.
typedef struct WinogradPatch {
    ptrdiff_t first, down, across;
    unsigned lines, columns; // a bit for each that is inside the image
} WinogradPatch;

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

// In elements of x.
VEC_INLINE WinogradPatch winograd_source(bool square, int outputs, const WinogradParams *p,
                                         const WinogradTile *tile, int32_t plane) {
    const ConvAxis *depth = &p->shape.axes[0];
    const ConvAxis *height = &p->shape.axes[1];
    const ConvAxis *width = &p->shape.axes[2];
    const ptrdiff_t stride = p->shape.pixel_stride;
    ptrdiff_t z = tile->at[0] * depth->stride - depth->pad;
    ptrdiff_t y =
        (square ? winograd_origin(height, outputs, tile->at[1]) : tile->at[1] * height->stride) -
        height->pad;
    ptrdiff_t x = winograd_origin(width, outputs, tile->at[2]) - width->pad;
    if (plane > 0) {
        z += (square ? plane : plane / height->taps) * depth->dilation;
        y += (square ? 0 : plane % height->taps) * height->dilation;
    }
    unsigned lines = winograd_inside(y, height->dilation, height->input, square ? outputs + 2 : 1);
    return (WinogradPatch){
        ((((ptrdiff_t)tile->image * depth->input + z) * height->input + y) * width->input + x) *
            stride,
        stride * height->dilation * width->input, stride * width->dilation,
        z >= 0 && z < depth->input ? lines : 0,
        winograd_inside(x, width->dilation, width->input, outputs + 2)};
}

// In pixels of the result.
VEC_INLINE WinogradPatch winograd_target(bool square, int outputs, const WinogradParams *p,
                                         const WinogradTile *tile) {
    const ConvAxis *height = &p->shape.axes[1];
    const ConvAxis *width = &p->shape.axes[2];
    ptrdiff_t slice = (ptrdiff_t)tile->image * p->shape.axes[0].output + tile->at[0];
    ptrdiff_t y = square ? winograd_origin(height, outputs, tile->at[1]) : tile->at[1];
    ptrdiff_t x = winograd_origin(width, outputs, tile->at[2]);
    return (WinogradPatch){
        (slice * height->output + y) * width->output + x,
        (ptrdiff_t)height->dilation * width->output, width->dilation,
        winograd_inside(y, height->dilation, height->output, square ? outputs : 1),
        winograd_inside(x, width->dilation, width->output, outputs)};
}

VEC_END
