// Counted buffers for the values that pass between stages. Freed ones wait for reuse, so a
// repeated call takes no new memory.
#pragma once

#include "ir/tensor.h"

typedef struct Loan Loan;

typedef struct Cell {
    struct Cell *next_free, *next;
    int references, size_class;
    void *data;  // NULL until it is taken, and again once it is lent
    size_t used; // the most bytes that were asked of it
    size_t call; // the last in which it was taken
    // While an observer knows of it: its allocation.
    const char *node;
    DType dtype;
    size_t bytes;
} Cell;

enum { SIZE_CLASSES = 48 };

typedef struct Heap {
    Arena *arena;
    Cell *all, *free[SIZE_CLASSES];
    Loan *loans;
    size_t call;
    // Whether a value may take a larger cell that this call has not needed, in place of new pages.
    // Not so for results, which can be lent only in a cell that they fill.
    bool stretches;
    // Told of each value's allocation and release; may be NULL. Its event may lack a node.
    void (*observer)(struct Heap *heap, rn_event *event);
} Heap;

// A dense tensor, and a reference to its cell: NULL for constants and the caller's inputs.
typedef struct Held {
    Tensor tensor;
    Cell *cell;
} Held;

void heap_start(Heap *heap, Arena *arena);
// With one reference.
Cell *heap_take(Heap *heap, size_t bytes);
// The same for a tensor, of which the observer hears. `node` may be NULL.
Cell *heap_take_value(Heap *heap, DType dtype, size_t bytes, const char *node);
// Tells the observer that a cell of which it knows is released.
void heap_report_release(Heap *heap, Cell *cell);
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
        if (cell->node) {
            heap_report_release(heap, cell);
        }
        cell->next_free = heap->free[cell->size_class];
        heap->free[cell->size_class] = cell;
    }
}

// Hands a value's memory to an outsider, who may keep it after the heap is gone, and takes over its
// reference. NULL where something else uses the cell, or memory is short.
Loan *heap_lend(Heap *heap, Held *held);
// From any thread.
void loan_return(Loan *loan);
// Before each call: frees the cells that have come back, and gives up the memory of old loans.
void heap_collect_loans(Heap *heap);

// Not zeroed. Unwinds if the shape fails shape_check().
Held held_create(Heap *heap, DType dtype, const Shape *shape);
// Moves the elements to a cell of their own.
void held_unshare(Heap *heap, Held *held);
