// One call from start to end: its limits, its results, and recovery from a fault.
#include "plan/executor.h"

#include "base/budget.h"

enum { POLL_NANOSECONDS = 10000000 };

static void free_workspace(void *handle) {
    Executor *executor = handle;
    budget_free(arena_budget(executor->arena), executor->workspace, executor->workspace_bytes);
}

Executor *executor_create(Arena *arena, const Planner *planner, ThreadPool *threads) {
    Executor *executor = NEW(arena, Executor);
    executor->arena = arena;
    executor->planner = planner;
    executor->threads = threads;
    heap_start(&executor->heap, arena);
    arena_defer(arena, free_workspace, executor);
    executor->scratch = arena_create(arena);
    executor->lasting = arena_create(arena);
    executor->strings = arena_create(arena);
    executor->next_strings = arena_create(arena);
    return executor;
}

Status executor_poll(Executor *executor) {
    executor->cycles_since_poll = 0;
    REQUIRE(!atomic_load(&executor->cancelled), RN_CANCELLED, "the call was cancelled");
    if (!executor->timeout_ns && !executor->should_stop) {
        return OK;
    }
    int64_t now = clock_now_ns();
    REQUIRE(!executor->timeout_ns || now < executor->deadline_ns, RN_DEADLINE_EXCEEDED,
            "the call took longer than its limit of %g s", (double)executor->timeout_ns * 1e-9);
    if (executor->should_stop && now >= executor->next_poll_ns) {
        bool is_first = executor->next_poll_ns == 0;
        executor->next_poll_ns = now + POLL_NANOSECONDS;
        REQUIRE(is_first || !executor->should_stop(executor->poll_context), RN_CANCELLED,
                "the call was cancelled");
    }
    return OK;
}

static Status poll_evaluation(Evaluation *e) {
    return executor_poll(*(Executor **)e->owner);
}

Status executor_evaluate(Executor *executor, Evaluation *e, const void *id) {
    int64_t start = executor->observer ? clock_now_ns() : 0;
    e->scratch = executor->scratch;
    e->lasting = executor->lasting;
    e->state = executor->state;
    e->poll = poll_evaluation;
    arena_reset(executor->scratch);
    TRY(op_def(e->op)->eval(e));
    if (executor->observer) {
        executor->observer(executor->observer_context,
                           &(rn_event){RN_EVENT_STEP, id, op_label(e->op), e->op->name->text, 0,
                                       start, clock_now_ns()});
    }
    return OK;
}

static void observe_heap(Heap *heap, rn_event *event) {
    Executor *executor = (Executor *)((char *)heap - offsetof(Executor, heap));
    if (!event->node) {
        event->node = executor->current ? op_label(executor->current) : "results";
    }
    event->start_ns = event->end_ns = clock_now_ns();
    executor->observer(executor->observer_context, event);
}

typedef struct Call {
    Executor *executor;
    const Routine *routine;
    const Tensor *inputs;
} Call;

// Results must not depend on the caller's memory, or on that of the call.
static void keep_results(Executor *executor, Held *results, size_t count) {
    for (size_t i = 0; i < count; i++) {
        Held *result = &results[i];
        if (result->tensor.dtype == DT_STRING) {
            result->tensor = tensor_clone(executor->next_strings, &result->tensor);
        } else if (!result->cell) {
            held_unshare(&executor->heap, result);
        }
    }
    for (size_t i = 0; i < executor->returned.count; i++) {
        cell_release(&executor->heap, executor->returned.at[i].cell);
    }
    executor->returned.count = 0;
    for (size_t i = 0; i < count; i++) {
        ARRAY_PUSH(executor->arena, executor->returned, results[i]);
        if (results[i].cell && results[i].cell->node) { // it is the caller's from here on
            heap_report_release(&executor->heap, results[i].cell);
        }
    }
}

static Status run_call(void *context) {
    const Call *call = context;
    Executor *executor = call->executor;
    Held *inputs = routine_inputs(executor, call->routine);
    for (int i = 0; i < call->routine->argument_count; i++) {
        inputs[i] = (Held){call->inputs[i]};
    }
    Held *results = NULL;
    TRY(routine_run(executor, call->routine, &results));
    keep_results(executor, results, call->routine->results.count);
    return OK;
}

Loan *executor_lend(Executor *executor, size_t result) {
    return heap_lend(&executor->heap, &executor->returned.at[result]);
}

void executor_begin(Executor *executor) {
    atomic_store_explicit(&executor->cancelled, false, memory_order_relaxed);
    executor->cycles_since_poll = 0;
    executor->next_poll_ns = 0;
    executor->deadline_ns = executor->timeout_ns ? clock_now_ns() + executor->timeout_ns : 0;
}

Status executor_call(Executor *executor, const Routine *routine, const Tensor *inputs,
                     const Held **results) {
    executor->current = NULL;
    executor->entry = routine;
    executor->heap.call++;
    executor->heap.stretches = false;
    executor->heap.observer = executor->observer ? observe_heap : NULL;
    if (executor->heap.loans) {
        heap_collect_loans(&executor->heap);
    }
    uint64_t float_mode = cpu_flush_denormals();
    Status status = status_protect(run_call, &(Call){executor, routine, inputs});
    cpu_restore_float_mode(float_mode);
    if (executor->wants_threads) {
        threads_count_caller(executor->threads, -1);
        executor->wants_threads = false;
    }
    if (executor->has_threads) {
        threads_release(executor->threads);
        executor->has_threads = false;
    }
    if (status) {
        heap_release_all(&executor->heap);
        executor->returned.count = 0;
        routines_abandon(executor);
    }
    Arena *stale = executor->strings;
    executor->strings = executor->next_strings;
    executor->next_strings = stale;
    arena_reset(stale);
    arena_reset(executor->lasting);
    *results = executor->returned.at;
    return executor->current ? node_fault(status, executor->current) : status;
}
