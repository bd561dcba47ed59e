// Counted buffers for the values that pass between stages. Freed ones wait for reuse, so a
// repeated call takes no new memory.
#pragma once

#include "ir/tensor.h"

typedef struct Cell {
    struct Cell *next_free, *next;
    int references, size_class;
    void *data;
    size_t used; // the most bytes that were asked of it
} Cell;

enum { SIZE_CLASSES = 48 };

typedef struct Heap {
    Arena *arena;
    Cell *all, *free[SIZE_CLASSES];
} Heap;

// A dense tensor, and a reference to its cell: NULL for constants and the caller's inputs.
typedef struct Held {
    Tensor tensor;
    Cell *cell;
} Held;

void heap_start(Heap *heap, Arena *arena);
// With one reference.
Cell *heap_take(Heap *heap, size_t bytes);
// After a fault: drops every reference.
void heap_release_all(Heap *heap);

static inline Cell *cell_retain(Cell *cell) {
    if (cell) {
        cell->references++;
    }
    return cell;
}

static inline void cell_release(Heap *heap, Cell *cell) {
    if (cell && --cell->references == 0) {
        cell->next_free = heap->free[cell->size_class];
        heap->free[cell->size_class] = cell;
    }
}

// Not zeroed. Unwinds if the shape fails shape_check().
Held held_create(Heap *heap, DType dtype, const Shape *shape);
// Moves the elements to a cell of their own.
void held_unshare(Heap *heap, Held *held);
