// What the elementwise kernels can run.
#pragma once

#include "kernels/map/params.h"
#include "ops/elementwise/map.h"

enum { MAP_MAX_INSTRUCTIONS = 40 };

DType map_register_dtype(const Op *op, const Program *program, int index);
// The type that an instruction computes in: that of its last operand.
DType map_operand_dtype(const Op *op, const Program *program, const Instruction *instruction);
// MAP_NONE where there is none.
MapOpcode map_opcode(ScalarOp op, DType from);

// Whether the kernel `map` runs it; and whether `map_wide` does.
bool map_runs_on_lanes(const Op *op);
bool map_runs_wide(const Op *op);

// The kernels in whose programs a map may be joined with others.
enum { MAP_JOINS_LANES = 1, MAP_JOINS_WIDE = 2 };
unsigned map_joins(const Op *op);
