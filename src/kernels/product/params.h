// The parameters of the float32 products and convolutions. Steps and strides count elements.
//
// Packed weights: a matrix of `depth` rows is cut into panels of `panel_width` columns, which lie
// one after another, each row by row. The last panel is only as wide as the whole vectors that it
// needs, and is padded with zeros. A filter is the matrix [taps... * channels, outputs].
#pragma once

#include <stdint.h>

// A register tile sums some rows by some vectors of a panel.
#define TILE_PANEL_VECTORS(registers) ((registers) >= 32 ? 4 : 2)
#define TILE_ROWS(registers, vectors)                                                              \
    ((registers) >= 32 ? ((vectors) < 4 ? 8 : 6) : ((vectors) == 1 ? 8 : 12 / (vectors)))
#define TILE_PAIRED_ROWS(registers) ((registers) >= 32 ? 5 : 4)
// The deepest block for pairs, whose tiles are too low to read their panel from beyond L1; and the
// distance between rows in scratch, fixed so that one register addresses them all.
#define TILE_PAIRED_DEPTH(lanes) ((lanes) >= 16 ? 128 : 256)
#define TILE_PAIRED_STRIDE(lanes) (TILE_PAIRED_DEPTH(lanes) + 16)
// The most vectors in a panel for sparse.h, and the most terms in one pass over it.
#define SPARSE_VECTORS(lanes) ((lanes) >= 16 ? 8 : 12)
enum { SPARSE_TERMS = 64 };
enum {
    TILE_MAX_ROWS = 8,
    TILE_MAX_VECTORS = 8,
    TILE_FEW_ROWS = 3, // so few that a tile spans several panels, to keep enough sums in flight
};

typedef enum Activation {
    ACTIVATION_NONE,
    ACTIVATION_SIGMOID,
    ACTIVATION_TANH,
    ACTIVATION_SWISH,
    ACTIVATION_HARD_SWISH,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_LEAKY, // x < 0 ? x * slope : x
    ACTIVATION_PRELU, // the same, with a slope for each column
} Activation;

// result = activation(clamp(sum + bias + residual, low, high))
typedef struct Epilogue {
    int32_t bias_step; // 0 for a scalar
    int32_t result_stride, residual_stride;
    int32_t clamps;
    float low, high;
    int32_t activation;
    float slope;
    int32_t slopes_at; // from a column's bias to its slope
} Epilogue;

// The buffers of every kernel that has an epilogue. The residual may be NULL.
enum { BUFFER_X, BUFFER_WEIGHTS, BUFFER_BIAS, BUFFER_RESIDUAL, BUFFER_RESULT };

typedef struct StridedAxis {
    int32_t size, step;
} StridedAxis;

enum { GEMM_MAX_BATCH_RANK = 10, GEMM_ROW_AXES = 4, GEMM_TAP_AXES = 3, GEMM_MAX_BLOCK = 512 };

enum { BFLOAT_STRIDE = GEMM_MAX_BLOCK / 2 + 16 };

// pack_panels. Buffers: source, packed. One task for each panel of each matrix.
//
// pair_panels then scales one packed matrix for paired.h, and fills the table that follows it: rows
// as wide as the padded matrix. Buffers: packed, table. The same tasks.
typedef struct PackParams {
    StridedAxis depth, columns;
    int32_t panel_width;
    int32_t paired_depth; // the block of depth; 0 for a matrix without a table
    int32_t sparse_depth; // the terms of a pass of sparse.h; 0 for other kernels
    int32_t narrow;       // to bfloat16, by narrow_panels
    int32_t batch_rank;
    StridedAxis batch[GEMM_MAX_BATCH_RANK];
} PackParams;

enum {
    PAIRED_SIZES,       // what each column was divided by
    PAIRED_SUITS,       // in a panel's first column, whether it may be paired
    PAIRED_CORRECTIONS, // one row for each block of depth
};

// How a product's rows and columns become tasks. The rows of each matrix are cut into `bands` of
// nearly one size, and each band into `across` tasks. Whole bands that fall to one thread are
// joined again, up to `joined` of them, so fine bands cost nothing.
typedef struct Sharing {
    int32_t bands, joined, across;
} Sharing;

typedef struct GemmBatchAxis {
    int32_t size;
    int32_t x_step, weights_step;
    int32_t row_step; // in the result and its residual
} GemmBatchAxis;

// gemm: matrix products and direct convolutions. A row of the left side starts at a point of
// `row_axes`, and consists of one run of `run_length` elements for each point of `tap_axes`.
// A task has `task_width` columns.
typedef struct GemmParams {
    int32_t rows, columns, depth;
    int32_t panel_width, task_width;
    Sharing sharing;
    int32_t row_block, depth_block; // the most at once, within GEMM_MAX_BLOCK
    int32_t run_length;
    // With several groups, each is a task across: it has `columns` of its own, weights
    // `group_weights` further on, and reads x `group_channels` further on.
    int32_t groups, group_channels, group_weights;

    int32_t scaled; // by pair_panels
    int32_t paired; // needs scratch for a block of rows
    // For sparse.h: whether it runs, may skip zeros, and has operands that lie beyond L2.
    int32_t sparse, skips, streams;
    StridedAxis row_axes[GEMM_ROW_AXES], tap_axes[GEMM_TAP_AXES];
    Epilogue epilogue;
    int32_t batch_rank;
    GemmBatchAxis batch[GEMM_MAX_BATCH_RANK];
} GemmParams;

// A window's way along one axis of an image.
typedef struct ConvAxis {
    int32_t input, output, taps, stride, dilation, pad;
} ConvAxis;

typedef struct ConvShape {
    ConvAxis axes[3];               // depth, height, width
    int32_t channels, pixel_stride; // of the input
} ConvShape;

// conv_pad: a copy of images with `pad` zeros before each axis, cut or filled with zeros to
// the size `output`. Buffers: source, destination. One task for each line of the destination.
typedef struct ConvPadParams {
    ConvShape shape;
    int32_t stride; // of the destination's pixels
    // Along such an axis the copy lists each window's taps in turn, and nothing between them.
    int32_t gathers[3];
} ConvPadParams;

// depthwise, whose weights are plain: [taps..., channels].
// One task for each `task_pixels` of each line of the result.
typedef struct DepthwiseParams {
    ConvShape shape;
    int32_t task_pixels;
    Epilogue epilogue;
} DepthwiseParams;

enum { DEPTHWISE_PIXELS = 8, DEPTHWISE_MAX_LINES = 256 };

// chain runs a depthwise convolution over two axes, with the product that feeds it, the product
// that it feeds, or both, a few lines at a time, so that what passes between them never leaves the
// cache. The products have one matrix, and a row for each pixel. Buffers: those of the three in
// turn, NULL for what passes between them. One task for each line of the result.
typedef struct ChainParams {
    int32_t expands, projects;
    int32_t lines; // of the result, that are made together
    // Scratch holds that of the products; from `ring_at` the latest `ring_lines` of the input; and
    // then the lines that were made.
    int32_t ring_at, ring_lines;
    DepthwiseParams depthwise;
    GemmParams expand, project;
} ChainParams;

enum { CHAIN_EXPAND = 0, CHAIN_DEPTHWISE = 5, CHAIN_PROJECT = 10, CHAIN_BUFFERS = 15 };

// overlap_add ends a transposed convolution: it sums, for each pixel of the result, what the taps
// of the pixels of x [pixels, taps, channels] give it. The shape is the forward convolution's, so
// its `input` is the result. One task for each line of the result.
typedef struct OverlapParams {
    ConvShape shape;
    Epilogue epilogue;
} OverlapParams;

enum { WINOGRAD_TAPS = 3, WINOGRAD_MAX_BLOCK = 72, WINOGRAD_MAX_PLANES = 64 };
enum { WINOGRAD_BUFFER_EXPANDED = BUFFER_RESULT + 1 };

// winograd transforms the axis `major`, the height or the width; or both if `square`. Along those,
// the taps that lie a stride apart are taken in threes, and missing ones count as zero; along the
// others, one by one. Each combination of these `parts` is a plane, and planes lengthen the sums.
// The rows are tiles, and a task has one panel.
//
// winograd_expand turns packed weights into those that `expanded` speaks of: [panel, position,
// planes * channels, width of the panel]. Buffers: packed, expanded. One task for each panel.
typedef struct WinogradParams {
    ConvShape shape;
    int32_t square, major;
    int32_t parts[3], planes;
    int32_t outputs; // of a tile along an axis, 4 or 6; it has two more inputs and positions
    int32_t columns, panel_width;
    int32_t expanded;
    int32_t tiles[3], tile_count; // along each axis, and in all images
    Sharing sharing;
    int32_t depth_block; // terms whose weights are expanded together, in scratch
    // Scratch holds the inputs [position, tile, plane, channel], from `sums_at` their sums
    // [position, tile, panel_width], and from `weights_at` some expanded weights.
    int32_t input_step, sum_step, weight_step; // steps between positions
    int32_t sums_at, weights_at;
    Epilogue epilogue;
} WinogradParams;
