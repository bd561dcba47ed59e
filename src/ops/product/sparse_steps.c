// Decides where a product skips the zeros of x, and lays out its blocks.
#include "ops/product/steps.h"

#include "base/checked.h"
#include "ops/build.h"
#include "ops/elementwise/map.h"
#include "ops/product/sums.h"

#include <math.h>

// The share of a ReLU's results that is presumed not to be zero.
#define DENSITY 0.5
// Measured cycles in one pass over one row: for a panel, and for a vector of sums or of x.
#define PASS_CYCLES 14.0
#define VECTOR_CYCLES 1.5
// Finding a term costs as much as this many of its multiply-adds.
#define TERM_VECTORS 1.5

enum { MOST_OPS_TRACED = 64, SPARSE_ROWS = 256 };

static bool is_rectified_register(const Op *map, int index) {
    const Program *program = op_program(map);
    if (index < program->input_count) {
        return false;
    }
    const Instruction *last = &program->instructions[index - program->input_count];
    for (int i = 0; i < 2 && (last->op == SCALAR_MAX || last->op == SCALAR_MIN); i++) {
        double bound;
        if (last->operands[i] < program->input_count &&
            value_is_splat(op_operand(map, last->operands[i]), &bound)) {
            return last->op == SCALAR_MAX ? bound == 0
                                          : is_rectified_register(map, last->operands[!i]);
        }
    }
    return false;
}

// Whether the elements come straight from ReLUs, looking at no more than `*budget` ops.
static bool is_rectified(const Value *value, int *budget) {
    const Op *op = value->op;
    if (!op || --*budget < 0) {
        return false;
    }
    switch (op_code(op)) {
    case OP_DOT:
    case OP_CONV:
    case OP_CONV_TRANSPOSE:
        return op_epilogue(op).low == 0 && !op_epilogue(op).activation;
    case OP_MAP:
        return is_rectified_register(op, op_program(op)->results[value->index]);
    case OP_RESHAPE:
    case OP_TRANSPOSE:
    case OP_SLICE:
    case OP_PAD:
        return is_rectified(op_operand(op, 0), budget);
    case OP_CONCAT: {
        int count = 0;
        for (int i = 0; i < op->operand_count; i++) {
            count += is_rectified(op_operand(op, i), budget);
        }
        return 3 * count >= 2 * op->operand_count;
    }
    default:
        return false;
    }
}

static int64_t pass_count(const PackParams *layout, int64_t run_length) {
    return layout->depth.size / run_length * divide_up(run_length, layout->sparse_depth);
}

static double row_cycles(const Machine *machine, const PackParams *layout, int64_t run_length) {
    double vectors = (double)divide_up(layout->columns.size, machine->lanes);
    double panels = (double)divide_up(layout->columns.size, layout->panel_width);
    double pass =
        panels * PASS_CYCLES +
        (vectors + (double)divide_up(layout->sparse_depth, machine->lanes)) * VECTOR_CYCLES;
    return (double)pass_count(layout, run_length) * pass +
           layout->depth.size * DENSITY * (vectors + panels * TERM_VECTORS) * PRODUCT_CYCLES;
}

double sparse_share(const Preparation *p, int64_t run_length, PackParams *layout) {
    const Machine *machine = p->machine;
    // The portable back takes masks lane by lane.
    if (machine->isa == ISA_PORTABLE || gemm_matrix_count(layout) > 1 ||
        !is_rectified(op_operand(p->op, PRODUCT_X), &(int){MOST_OPS_TRACED})) {
        return INFINITY;
    }
    int64_t vectors = divide_up(layout->columns.size, machine->lanes);
    int64_t width = even_block(vectors, SPARSE_VECTORS(machine->lanes), 1) * machine->lanes;
    int64_t terms = (int64_t)(machine->cpu.l1_bytes / sizeof(float)) * 3 / 4 / width;
    layout->panel_width = (int32_t)width;
    layout->sparse_depth =
        (int32_t)even_block(run_length, int_min(terms, SPARSE_TERMS), machine->lanes);
    return row_cycles(machine, layout, run_length) /
           ((double)vectors * layout->depth.size * PRODUCT_CYCLES);
}

size_t sparse_choose_blocks(const Machine *machine, const PackedWeights *packed, GemmParams *p) {
    const PackParams *layout = &packed->layout;
    int64_t l2 = (int64_t)(machine->cpu.l2_bytes / sizeof(float));
    int64_t weights = (int64_t)p->depth * p->columns;
    // A row's sums, and its masks of two floats each.
    int64_t row = p->panel_width + 2 * pass_count(layout, p->run_length);
    p->depth_block = layout->sparse_depth;
    p->skips = packed->are_finite;
    p->streams =
        p->rows > TILE_FEW_ROWS && weights + p->rows * ((int64_t)p->depth + p->columns) > l2;
    gemm_share(machine, p, int_max(int_min(l2 / 4 / row, SPARSE_ROWS), 1), TILE_MAX_ROWS);
    return (size_t)(p->row_block * row) * sizeof(float);
}
