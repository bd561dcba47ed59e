// Cuts strided, broadcast operands into runs that an elementwise body sees as dense.
#pragma once

#include "kernels/copy_plane.h"
#include "kernels/kernel.h"
#include "kernels/map/params.h"

VEC_BEGIN

// Vector v of the block at `at` lies (at & moves) + v % 4 * step + v / 4 * leap elements on.
typedef struct MapSlot {
    char *data;
    int32_t moves, step, leap;
} MapSlot;

typedef KernelFault MapBody(const MapParams *p, const MapSlot *slots, ptrdiff_t rows,
                            ptrdiff_t columns);

VEC_INLINE const MapOperand *map_operands(const MapParams *p) {
    return (const MapOperand *)(p + 1);
}

VEC_INLINE const void *map_steps(const MapParams *p) {
    return map_operands(p) + p->operand_count;
}

// Fills a vector with an element of 1, 2 or 4 bytes.
VEC_INLINE void map_spread(char *vector, const char *element, const MapOperand *operand) {
    uint32_t bits;
    int size = operand->element_size;
    if (size == 4) {
        memcpy(&bits, element, sizeof bits);
    } else {
        bits = size == 1 ? *(const uint8_t *)element * 0x01010101u
                         : *(const uint16_t *)element * 0x00010001u;
        bits = operand->widens > 0   ? bits >> (32 - 8 * size)
               : operand->widens < 0 ? (uint32_t)((int32_t)bits >> (32 - 8 * size))
                                     : bits;
    }
    vec_int_store((int32_t *)vector, vec_int_splat((int32_t)bits));
}

VEC_INLINE void map_open_slots(const KernelCall *call, const MapParams *p, MapSlot *slots) {
    const MapOperand *operands = map_operands(p);
    char *room = call->scratch;
    for (int i = p->operand_count; i < p->slot_count; i++, room += MAP_BLOCK * 4) {
        slots[i] = (MapSlot){room, 0, VEC_LANES, 4 * VEC_LANES};
    }
    for (int i = 0; i < p->operand_count; i++) {
        if (operands[i].access == MAP_UNIFORM) {
            map_spread(room, call->buffers[i], &operands[i]);
            slots[i] = (MapSlot){room, 0,
                                 p->is_upright && operands[i].strides[p->rank - 2] ? VEC_LANES : 0};
            room += MAP_BLOCK * 4;
        } else if (operands[i].access == MAP_STAGED) {
            slots[i] = (MapSlot){room, -1, VEC_LANES, 4 * VEC_LANES};
            room += MAP_RUN * operands[i].element_size;
        } else {
            slots[i] = p->is_upright ? (MapSlot){call->buffers[i], -1,
                                                 operands[i].strides[p->rank - 2], VEC_LANES}
                                     : (MapSlot){call->buffers[i], -1, VEC_LANES, 4 * VEC_LANES};
        }
    }
}

// Copies a run between an operand and its place in scratch.
static inline void map_stage(const MapOperand *operand, int rank, char *place, char *staged,
                             ptrdiff_t rows, ptrdiff_t columns, bool is_input) {
    ptrdiff_t size = operand->element_size;
    ptrdiff_t row = operand->strides[rank - 2] * size, column = operand->strides[rank - 1] * size;
    if (is_input) {
        copy_plane(staged, place, (CopyAxis){rows, row, columns * size},
                   (CopyAxis){columns, column, size}, size);
    } else {
        copy_plane(place, staged, (CopyAxis){rows, columns * size, row},
                   (CopyAxis){columns, size, column}, size);
    }
}

// Where each operand's plane of the last two axes begins.
static inline void map_find_plane(const KernelCall *call, const MapParams *p, uint32_t plane,
                                  char **corners) {
    const MapOperand *operands = map_operands(p);
    for (int i = 0; i < p->operand_count; i++) {
        corners[i] = call->buffers[i];
    }
    for (int axis = p->rank - 3; axis >= 0 && plane; plane /= p->dims[axis--]) {
        ptrdiff_t index = plane % p->dims[axis];
        for (int i = 0; i < p->operand_count; i++) {
            corners[i] += index * operands[i].strides[axis] * operands[i].element_size;
        }
    }
}

static inline KernelFault map_walk_runs(const KernelCall *call, MapSlot *slots, MapBody *body) {
    const MapParams *p = call->params;
    const MapOperand *operands = map_operands(p);
    int rank = p->rank;
    ptrdiff_t height = p->dims[rank - 2], width = p->dims[rank - 1];
    uint32_t across = (uint32_t)(width - 1) / p->run_columns + 1;
    uint32_t down = (uint32_t)(height - 1) / p->run_rows + 1, plane = call->begin / across / down;
    ptrdiff_t row = (ptrdiff_t)(call->begin / across % down) * p->run_rows;
    ptrdiff_t column = (ptrdiff_t)(call->begin % across) * p->run_columns, held = 0;
    char *corners[MAP_MAX_OPERANDS], *places[MAP_MAX_OPERANDS];
    bool stages_result = false;
    for (uint32_t task = call->begin; task < call->end; task++) {
        if (task == call->begin || (row == 0 && column == 0)) {
            map_find_plane(call, p, plane++, corners);
        }
        ptrdiff_t rows = height - row < p->run_rows ? height - row : p->run_rows;
        ptrdiff_t columns = width - column < p->run_columns ? width - column : p->run_columns;
        for (int i = 0; i < p->operand_count; i++) {
            const MapOperand *operand = &operands[i];
            char *place =
                corners[i] + operand->element_size * (row * operand->strides[rank - 2] +
                                                      column * operand->strides[rank - 1]);
            if (operand->access == MAP_DIRECT) {
                slots[i].data = place;
            } else if (i >= p->input_count) {
                stages_result = true;
            } else if (rows * columns <= held && places[i] == place) {
                continue; // a broadcast operand is still there
            } else if (operand->access == MAP_UNIFORM) {
                for (ptrdiff_t v = 0; v < (slots[i].step ? rows : 1); v++) {
                    ptrdiff_t size = operand->element_size;
                    map_spread(slots[i].data + v * VEC_LANES * size,
                               place + v * size * operand->strides[rank - 2], operand);
                }
            } else {
                map_stage(operand, rank, place, slots[i].data, rows, columns, true);
            }
            places[i] = place;
        }
        held = rows * columns;
        KernelFault fault = body(p, slots, rows, columns);
        if (fault) {
            return fault;
        }
        for (int i = p->input_count; stages_result && i < p->operand_count; i++) {
            if (operands[i].access == MAP_STAGED) {
                map_stage(&operands[i], rank, places[i], slots[i].data, rows, columns, false);
            }
        }
        column = column + columns < width ? column + columns : 0;
        row = column ? row : row + rows < height ? row + rows : 0;
    }
    return KERNEL_OK;
}

VEC_INLINE KernelFault map_walk(const KernelCall *call, MapBody *body) {
    const MapParams *p = call->params;
    const MapOperand *operands = map_operands(p);
    MapSlot slots[MAP_MAX_SLOTS];
    map_open_slots(call, p, slots);
    if (!p->is_flat) {
        return map_walk_runs(call, slots, body);
    }
    ptrdiff_t first = (ptrdiff_t)call->begin * p->run_columns;
    ptrdiff_t end = (ptrdiff_t)call->end * p->run_columns;
    for (int i = 0; first && i < p->operand_count; i++) {
        slots[i].data += (first & slots[i].moves) * operands[i].element_size;
    }
    return body(p, slots, 1, (end < p->dims[1] ? end : p->dims[1]) - first);
}

VEC_END
