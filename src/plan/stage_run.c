// Running a bound stage: finding or making its plan for these shapes, and giving it buffers.
#include "plan/scan.h"

#include "base/budget.h"
#include "base/checked.h"
#include "base/pages.h"
#include "plan/layout.h"

// A stage remembers this many sets of shapes, and forgets the one used longest ago.
enum { CACHED_PLANS = 16 };
// For the sake of threads, a workspace may add this, or a quarter to the model's memory.
enum { NEGLIGIBLE_BYTES = 1 << 20 };

typedef struct Cached {
    struct Cached *next;
    Arena *arena;
    Tensor *inputs; // the key: shapes, and the data of those that give sizes; NULL while unbound
    Bound bound;
    // For each buffer.
    char **bases;
    Cell **cells;
    ARRAY(int) outside;    // the input and output buffers
    const char *workspace; // that `bases` point into
    void **pointers;
} Cached;

struct StageCache {
    Cached *plans; // the latest first
    int count;
    Held **inputs;
};

StageCache *stage_cache_create(Arena *arena, const PlanStage *stage) {
    StageCache *cache = NEW(arena, StageCache);
    cache->inputs = NEW_ARRAY(arena, Held *, stage->inputs.count);
    return cache;
}

const Bound *stage_latest_plan(const StageCache *cache, const Tensor **inputs) {
    *inputs = cache->plans->inputs;
    return &cache->plans->bound;
}

static bool matches(const Cached *plan, Held *const *inputs, size_t count) {
    for (size_t i = 0; plan->inputs && i < count; i++) {
        const Tensor *key = &plan->inputs[i];
        const Tensor *input = &inputs[i]->tensor;
        if (!shape_equal(&key->shape, &input->shape) ||
            (key->data && memcmp(key->data, input->data, tensor_bytes(key)) != 0)) {
            return false;
        }
    }
    return plan->inputs != NULL;
}

static void list_buffers(Cached *plan) {
    const Bound *bound = &plan->bound;
    plan->bases = NEW_ARRAY(plan->arena, char *, bound->buffer_count);
    plan->cells = NEW_ARRAY(plan->arena, Cell *, bound->buffer_count);
    for (int i = 0; i < bound->buffer_count; i++) {
        plan->bases[i] = (char *)bound->buffers[i].data;
        if (bound->buffers[i].kind == BUFFER_INPUT || bound->buffers[i].kind == BUFFER_OUTPUT) {
            ARRAY_PUSH(plan->arena, plan->outside, i);
        }
    }
    int64_t most = 0;
    for (int i = 0; i < bound->step_count; i++) {
        most = int_max(most, bound->steps[i].buffer_count);
    }
    plan->pointers = NEW_ARRAY(plan->arena, void *, most);
}

static Status bind(Executor *executor, const Routine *routine, const PlanStage *stage,
                   Held *const *inputs, Cached *plan) {
    *plan = (Cached){plan->next, plan->arena};
    arena_reset(plan->arena);
    arena_reset(executor->scratch);
    Tensor *key = NEW_ARRAY(plan->arena, Tensor, stage->inputs.count);
    for (size_t i = 0; i < stage->inputs.count; i++) {
        const Tensor *input = &inputs[i]->tensor;
        bool gives_size = routine->slots.at[stage->inputs.at[i]].gives_size;
        key[i] =
            gives_size ? tensor_clone(plan->arena, input) : (Tensor){input->dtype, input->shape};
    }
    executor->current = NULL; // binding names the node itself
    TRY(stage_bind(executor->planner, routine, stage, key, plan->arena, executor->scratch,
                   &plan->bound));
    if (threads_count(executor->threads) > 1) {
        size_t tight = plan->bound.workspace_bytes;
        size_t spare = (tight + weights_bytes(executor->planner->weights)) / 4;
        layout_for_threads(executor->scratch, &plan->bound,
                           tight + (size_t)int_max((int64_t)spare, NEGLIGIBLE_BYTES));
    }
    list_buffers(plan);
    plan->inputs = key;
    return OK;
}

static Status find_plan(Executor *executor, const Routine *routine, const PlanStage *stage,
                        StageCache *cache) {
    Cached **link = &cache->plans;
    bool found = false;
    for (; *link; link = &(*link)->next) {
        found = matches(*link, cache->inputs, stage->inputs.count);
        if (found || (!(*link)->next && cache->count == CACHED_PLANS)) {
            break;
        }
    }
    Cached *plan = *link;
    if (plan) {
        *link = plan->next;
    } else {
        plan = NEW(executor->arena, Cached);
        plan->arena = arena_create(executor->arena);
        cache->count++;
    }
    plan->next = cache->plans;
    cache->plans = plan;
    return found ? OK : bind(executor, routine, stage, cache->inputs, plan);
}

static void find_workspace(Executor *executor, Cached *plan) {
    const Bound *bound = &plan->bound;
    size_t bytes = bound->workspace_bytes + bound->scratch_bytes * threads_count(executor->threads);
    if (bytes > executor->workspace_bytes || !executor->workspace) {
        // Growing by at least a quarter keeps a rising size linear in time.
        bytes = (size_t)int_max((int64_t)bytes, (int64_t)(executor->workspace_bytes / 4 * 5));
        budget_free(arena_budget(executor->arena), executor->workspace, executor->workspace_bytes);
        executor->workspace = NULL;
        executor->workspace_bytes = 0;
        executor->workspace = budget_allocate(arena_budget(executor->arena), bytes);
        pages_populate(executor->workspace, bytes);
        executor->workspace_bytes = bytes;
    }
    for (int i = 0; plan->workspace != executor->workspace && i < bound->buffer_count; i++) {
        if (bound->buffers[i].kind == BUFFER_TEMPORARY) {
            plan->bases[i] = executor->workspace + bound->buffers[i].offset;
        }
    }
    plan->workspace = executor->workspace;
}

static void attach_buffers(Executor *executor, Cached *plan, Held *const *inputs) {
    for (size_t i = 0; i < plan->outside.count; i++) {
        int index = plan->outside.at[i];
        const Buffer *buffer = &plan->bound.buffers[index];
        if (buffer->kind == BUFFER_OUTPUT) {
            plan->cells[index] = heap_take_value(&executor->heap, buffer->dtype, buffer->bytes,
                                                 executor->observer ? op_label(buffer->op) : NULL);
            plan->bases[index] = plan->cells[index]->data;
            continue;
        }
        Held *input = inputs[buffer->index];
        if (buffer->is_overwritten && (!input->cell || input->cell->references > 1)) {
            held_unshare(&executor->heap, input);
        }
        plan->cells[index] = cell_retain(input->cell);
        plan->bases[index] = input->tensor.data;
    }
}

Status stage_run(Executor *executor, const Routine *routine, const PlanStage *stage,
                 StageCache *cache, Held *held) {
    for (size_t i = 0; !cache->plans && i < stage->inputs.count; i++) {
        cache->inputs[i] = &held[routine->slots.at[stage->inputs.at[i]].held];
    }
    TRY(find_plan(executor, routine, stage, cache));
    Cached *plan = cache->plans;
    find_workspace(executor, plan);
    attach_buffers(executor, plan, cache->inputs);
    TRY(steps_run(executor, &plan->bound, plan->bases, plan->pointers));
    for (size_t i = 0; i < stage->outputs.count; i++) {
        const BoundOutput *output = &plan->bound.outputs[i];
        Held *value = &held[routine->slots.at[stage->outputs.at[i]].held];
        value->tensor.dtype = output->dtype;
        value->tensor.shape = output->shape;
        value->tensor.data = plan->bases[output->ref.buffer] + output->ref.offset;
        value->cell = cell_retain(plan->cells[output->ref.buffer]);
    }
    for (size_t i = 0; i < plan->outside.count; i++) {
        cell_release(&executor->heap, plan->cells[plan->outside.at[i]]);
    }
    return OK;
}
