// Cells in sizes that are powers of two. Pages that are never written cost no memory.
#include "plan/heap.h"

#include "base/budget.h"
#include "base/pages.h"

static size_t class_bytes(int size_class) {
    return (size_t)CACHE_LINE << size_class;
}

static void free_cells(void *handle) {
    Heap *heap = handle;
    for (Cell *cell = heap->all; cell; cell = cell->next) {
        pages_free(cell->data, class_bytes(cell->size_class));
        arena_budget(heap->arena)->held -= cell->used;
    }
}

void heap_start(Heap *heap, Arena *arena) {
    *heap = (Heap){arena};
    arena_defer(arena, free_cells, heap);
}

Cell *heap_take(Heap *heap, size_t bytes) {
    int size_class = bytes <= CACHE_LINE ? 0 : 64 - __builtin_clzll((bytes - 1) / CACHE_LINE);
    Cell *cell = heap->free[size_class];
    if (!cell) {
        cell = heap->free[size_class] = NEW(heap->arena, Cell);
        *cell = (Cell){NULL, heap->all, 0, size_class};
        heap->all = cell;
    }
    if (bytes > cell->used) {
        budget_charge(arena_budget(heap->arena), bytes - cell->used);
        cell->used = bytes;
    }
    if (!cell->data) {
        cell->data = pages_allocate(class_bytes(size_class));
    }
    heap->free[size_class] = cell->next_free;
    cell->references = 1;
    return cell;
}

void heap_release_all(Heap *heap) {
    for (Cell *cell = heap->all; cell; cell = cell->next) {
        if (cell->references) {
            cell->references = 1;
            cell_release(heap, cell);
        }
    }
}

Held held_create(Heap *heap, DType dtype, const Shape *shape) {
    status_unwind_if(shape_check(shape));
    Held held = {{dtype, *shape}};
    held.cell = heap_take(heap, tensor_bytes(&held.tensor));
    held.tensor.data = held.cell->data;
    return held;
}

void held_unshare(Heap *heap, Held *held) {
    size_t bytes = tensor_bytes(&held->tensor);
    Cell *cell = heap_take(heap, bytes);
    held->tensor.data = memcpy(cell->data, held->tensor.data, bytes);
    cell_release(heap, held->cell);
    held->cell = cell;
}
