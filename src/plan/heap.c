// Cells in sizes that are powers of two. Pages that are never written cost no memory.
#include "plan/heap.h"

#include "base/budget.h"
#include "base/pages.h"

#include <stdatomic.h>
#include <stdlib.h>

// A caller's loop holds one result while it computes the next, so a loan may be out for two calls.
enum { LOAN_CALLS = 2 };

struct Loan {
    atomic_int holders; // the heap and the borrower; the last to let go frees the memory
    void *data;
    size_t bytes;
    // The heap's alone.
    Loan *next;
    Cell *cell;
    int calls;
};

static size_t class_bytes(int size_class) {
    return (size_t)CACHE_LINE << size_class;
}

Loan *heap_lend(Heap *heap, Held *held) {
    Cell *cell = held->cell;
    // A small part of a cell would tie up the rest.
    bool fits = cell && cell->references == 1 &&
                2 * tensor_bytes(&held->tensor) >= class_bytes(cell->size_class);
    Loan *loan = fits ? malloc(sizeof *loan) : NULL;
    if (loan) {
        *loan = (Loan){2, cell->data, class_bytes(cell->size_class), heap->loans, cell};
        heap->loans = loan;
        held->cell = NULL;
        cell->data = NULL;
        cell->references = 0;
        arena_budget(heap->arena)->held -= cell->used;
        cell->used = 0;
    }
    return loan;
}

void loan_return(Loan *loan) {
    if (atomic_fetch_sub(&loan->holders, 1) == 1) {
        pages_free(loan->data, loan->bytes);
        free(loan);
    }
}

static void end_loans(Heap *heap, int most_calls) {
    for (Loan **link = &heap->loans; *link;) {
        Loan *loan = *link;
        bool is_back = atomic_load(&loan->holders) == 1;
        if (!is_back && loan->calls++ < most_calls) {
            link = &loan->next;
            continue;
        }
        *link = loan->next;
        cell_release(heap, cell_retain(loan->cell));
        if (is_back) {
            loan->cell->data = loan->data;
            free(loan);
        } else {
            loan_return(loan);
        }
    }
}

void heap_collect_loans(Heap *heap) {
    end_loans(heap, LOAN_CALLS);
}

static void free_cells(void *handle) {
    Heap *heap = handle;
    end_loans(heap, 0);
    for (Cell *cell = heap->all; cell; cell = cell->next) {
        pages_free(cell->data, class_bytes(cell->size_class));
        arena_budget(heap->arena)->held -= cell->used;
    }
}

void heap_start(Heap *heap, Arena *arena) {
    *heap = (Heap){arena};
    arena_defer(arena, free_cells, heap);
}

static int choose_class(const Heap *heap, size_t bytes) {
    enum { FEW_PAGES_BYTES = 8 << 10, MOST_DOUBLINGS = 6 };
    int own = bytes <= CACHE_LINE ? 0 : 64 - __builtin_clzll((bytes - 1) / CACHE_LINE);
    if (heap->free[own] || !heap->stretches || bytes < FEW_PAGES_BYTES) {
        return own;
    }
    for (int larger = own + 1; larger <= own + MOST_DOUBLINGS && larger < SIZE_CLASSES; larger++) {
        const Cell *cell = heap->free[larger];
        if (cell && cell->data && cell->call != heap->call) {
            return larger;
        }
    }
    return own;
}

Cell *heap_take(Heap *heap, size_t bytes) {
    int size_class = choose_class(heap, bytes);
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
    cell->call = heap->call;
    return cell;
}

static void report(Heap *heap, Cell *cell, rn_event_kind kind) {
    rn_event event = {kind, cell, cell->node, .dtype = (rn_dtype)cell->dtype, .bytes = cell->bytes};
    heap->observer(heap, &event);
    cell->node = kind == RN_EVENT_ALLOCATE ? event.node : NULL;
}

Cell *heap_take_value(Heap *heap, DType dtype, size_t bytes, const char *node) {
    Cell *cell = heap_take(heap, bytes);
    if (heap->observer) {
        cell->node = node;
        cell->dtype = dtype <= DT_STRING ? dtype : DT_NONE;
        cell->bytes = bytes;
        report(heap, cell, RN_EVENT_ALLOCATE);
    }
    return cell;
}

void heap_report_release(Heap *heap, Cell *cell) {
    if (heap->observer) {
        report(heap, cell, RN_EVENT_RELEASE);
    }
    cell->node = NULL;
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
    held.cell = heap_take_value(heap, dtype, tensor_bytes(&held.tensor), NULL);
    held.tensor.data = held.cell->data;
    return held;
}

void held_unshare(Heap *heap, Held *held) {
    size_t bytes = tensor_bytes(&held->tensor);
    Cell *cell = heap_take_value(heap, held->tensor.dtype, bytes, NULL);
    held->tensor.data = memcpy(cell->data, held->tensor.data, bytes);
    cell_release(heap, held->cell);
    held->cell = cell;
}
