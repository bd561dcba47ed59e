// The trips of a steady scan, which run one bound plan and only move its pointers. Two such scans,
// as of a bidirectional layer, take a thread each.
#include "plan/scan.h"

#include "base/checked.h"
#include "base/pages.h"

enum {
    // Carried values are copied where they are not updated in place, which must stay a small cost.
    FREE_COPY_BYTES = 4096,
    CYCLES_FOR_COPIED_BYTE = 4,
    FETCHED_BYTES = 8192,
    // Two scans meet about this often, to check for cancellation. Shorter ones keep to one thread.
    ROUND_CYCLES = 4 << 20,
    WORTHWHILE_CYCLES = 20000,
    // A longer trip is better shared out step by step.
    LONGEST_TRIP_CYCLES = 1 << 20,
};

// An input of the plan: for the trip with some index, it lies at `data + index * step`.
typedef struct Feed {
    int buffer;
    char *data;
    size_t step, bytes;
    char *copy; // where the steps write over it; else NULL
} Feed;

// A carried value, at `home`. A new one that lies elsewhere goes to `spare`, and the two swap.
typedef struct Carry {
    int buffer; // 0 if no step reads it
    char *home, *spare;
    size_t bytes;
} Carry;

struct Steady {
    Scan *scan;
    const Bound *bound;
    Arena *arena;
    ARRAY(Feed) feeds;
    Carry *carries;
    Ref *yields; // for each of the scan's results
    char **bases;
    void **pointers;
    int64_t index;
    double cycles; // of a trip
    bool evaluates;
};

static const Routine *body_of(const Scan *scan) {
    return scan->node->regions[0];
}

// A body's inputs are the index, the scan's operands but for the count, then the captures.
static int body_input(const Scan *scan, int stage_input) {
    const Routine *body = body_of(scan);
    return body->slots.at[body->stages.at[0].inputs.at[stage_input]].held;
}

static bool is_carried(const Scan *scan, int input) {
    return input >= 1 && input <= scan->carried_count;
}

// Whether the next trip would find the same plan.
static bool keeps_its_plan(const Scan *scan, const Tensor *inputs) {
    const Routine *body = body_of(scan);
    const SlotList *slots = &body->stages.at[0].inputs;
    for (int i = 0; i < (int)slots->count; i++) {
        int input = body_input(scan, i);
        if ((input < body->argument_count && body->slots.at[slots->at[i]].gives_size) ||
            (is_carried(scan, input) &&
             !shape_equal(&inputs[i].shape, &scan->carried[input - 1].tensor.shape))) {
            return false;
        }
    }
    return true;
}

// False unless the stage makes all that the body yields.
static bool find_yields(Steady *s) {
    const Routine *body = body_of(s->scan);
    const SlotList *outputs = &body->stages.at[0].outputs;
    Ref *by_held = NEW_ARRAY(s->arena, Ref, body->held_count);
    for (size_t i = 0; i < outputs->count; i++) {
        by_held[body->slots.at[outputs->at[i]].held] = s->bound->outputs[i].ref;
    }
    s->yields = NEW_ARRAY(s->arena, Ref, body->results.count);
    for (size_t i = 0; i < body->results.count; i++) {
        const Slot *slot = &body->slots.at[body->results.at[i]];
        if (slot->producer < 0) {
            return false;
        }
        s->yields[i] = by_held[slot->held];
    }
    return true;
}

static bool stays_home(const Steady *s, int carried) {
    const Ref *yield = &s->yields[carried];
    const Buffer *buffer = &s->bound->buffers[yield->buffer];
    return buffer->kind == BUFFER_INPUT && yield->offset == 0 &&
           body_input(s->scan, buffer->index) == 1 + carried;
}

static bool copies_little(const Steady *s) {
    double bytes = 0;
    for (int i = 0; i < s->scan->carried_count; i++) {
        bytes += stays_home(s, i) ? 0 : (double)tensor_bytes(&s->scan->carried[i].tensor);
    }
    return bytes <= FREE_COPY_BYTES + s->cycles / CYCLES_FOR_COPIED_BYTE;
}

static void list_carries(Executor *executor, Steady *s) {
    s->carries = NEW_ARRAY(s->arena, Carry, s->scan->carried_count);
    for (int i = 0; i < s->scan->carried_count; i++) {
        Held *value = &s->scan->carried[i];
        if (!value->cell || value->cell->references > 1) {
            held_unshare(&executor->heap, value);
        }
        size_t bytes = tensor_bytes(&value->tensor);
        s->carries[i] = (Carry){0, value->tensor.data,
                                stays_home(s, i) ? NULL : arena_buffer(s->arena, bytes), bytes};
    }
}

static void add_input(Steady *s, int index, const Tensor *inputs) {
    const Scan *scan = s->scan;
    const Buffer *buffer = &s->bound->buffers[index];
    int input = body_input(scan, buffer->index);
    if (is_carried(scan, input)) {
        s->carries[input - 1].buffer = index;
        return;
    }
    Feed feed = {index, (char *)&s->index, .bytes = tensor_bytes(&inputs[buffer->index])};
    if (input > 0) {
        bool is_row = input < body_of(scan)->argument_count;
        feed.data = scan->operands[input - is_row].tensor.data;
        feed.step = is_row ? feed.bytes : 0;
    }
    feed.copy = buffer->is_overwritten ? arena_buffer(s->arena, feed.bytes) : NULL;
    ARRAY_PUSH(s->arena, s->feeds, feed);
}

Steady *steady_create(Executor *executor, Scan *scan) {
    const Tensor *inputs = NULL;
    const Bound *bound = routine_latest_plan(executor, body_of(scan), &inputs);
    if (!bound || !keeps_its_plan(scan, inputs)) {
        return NULL;
    }
    Arena *arena = routine_loop_arena(executor, body_of(scan));
    Steady *s = NEW(arena, Steady);
    *s = (Steady){scan, bound, arena};
    int64_t most_buffers = 0;
    for (const Step *step = bound->steps; step < bound->steps + bound->step_count; step++) {
        s->cycles += step->cycles;
        s->evaluates = s->evaluates || step->tensors;
        most_buffers = int_max(most_buffers, step->buffer_count);
    }
    if (s->cycles > LONGEST_TRIP_CYCLES || !find_yields(s) || !copies_little(s)) {
        return NULL;
    }
    s->pointers = NEW_ARRAY(arena, void *, most_buffers);
    s->bases = NEW_ARRAY(arena, char *, bound->buffer_count);
    list_carries(executor, s);
    for (int i = 0; i < bound->buffer_count; i++) {
        const Buffer *buffer = &bound->buffers[i];
        s->bases[i] = buffer->kind == BUFFER_OUTPUT ? arena_buffer(arena, buffer->bytes)
                                                    : (char *)buffer->data;
        if (buffer->kind == BUFFER_INPUT) {
            add_input(s, i, inputs);
        }
    }
    return s;
}

static char *yielded(const Steady *s, int result) {
    return s->bases[s->yields[result].buffer] + s->yields[result].offset;
}

// The next trip's row may lie in another core's cache. An integer, as it may lie past the end.
static void fetch_row(uintptr_t address, size_t bytes) {
    for (size_t at = 0; at < bytes && at < FETCHED_BYTES; at += CACHE_LINE) {
        __builtin_prefetch((const void *)(address + at), 0, 2);
    }
}

static Status run_trip(Executor *executor, Steady *s) {
    Scan *scan = s->scan;
    s->index = scan_row_index(scan);
    for (size_t i = 0; i < s->feeds.count; i++) {
        const Feed *feed = &s->feeds.at[i];
        char *data = feed->data + (size_t)s->index * feed->step;
        fetch_row((uintptr_t)data + (scan->reverse ? -feed->step : feed->step), feed->step);
        s->bases[feed->buffer] = feed->copy ? memcpy(feed->copy, data, feed->bytes) : data;
    }
    for (int i = 0; i < scan->carried_count; i++) {
        if (s->carries[i].buffer) {
            s->bases[s->carries[i].buffer] = s->carries[i].home;
        }
    }
    TRY(steps_run_trip(executor, s->bound, s->bases, s->pointers, scan->trip++ % 2));
    for (int i = 0; i < scan->carried_count; i++) {
        Carry *carry = &s->carries[i];
        if (carry->spare) {
            char *old = carry->home;
            carry->home = memcpy(carry->spare, yielded(s, i), carry->bytes);
            carry->spare = old;
        }
    }
    for (int i = scan->carried_count; i < scan->node->op->result_count; i++) {
        const Tensor *rows = &scan->results[i].tensor;
        size_t bytes = tensor_bytes(rows) / (size_t)scan->count;
        memcpy((char *)rows->data + (size_t)s->index * bytes, yielded(s, i), bytes);
    }
    return executor_advance(executor, 1);
}

// Runs at most so many trips, in the executor's workspace.
static Status run_trips(Executor *executor, Steady *s, int64_t trips) {
    for (int i = 0; i < s->bound->buffer_count; i++) {
        if (s->bound->buffers[i].kind == BUFFER_TEMPORARY) {
            s->bases[i] = executor->workspace + s->bound->buffers[i].offset;
        }
    }
    for (; trips > 0 && s->scan->trip < s->scan->count; trips--) {
        TRY(run_trip(executor, s));
    }
    return OK;
}

static Status finish(Executor *executor, Steady *s) {
    TRY(run_trips(executor, s, INT64_MAX));
    for (int i = 0; i < s->scan->carried_count; i++) {
        memmove(s->scan->carried[i].tensor.data, s->carries[i].home, s->carries[i].bytes);
    }
    return OK;
}

// A scan with an executor of its own, which runs kernels on one thread and does nothing else.
typedef struct Side {
    _Alignas(CACHE_LINE) Executor executor;
    Steady *steady;
    Status status;
} Side;

static void run_sides(void *context, int thread, uint32_t begin, uint32_t end) {
    (void)thread;
    for (Side *side = (Side *)context + begin; side < (Side *)context + end; side++) {
        int64_t trips = 1 + (int64_t)(ROUND_CYCLES / (side->steady->cycles + 1));
        side->status = run_trips(&side->executor, side->steady, trips);
    }
}

static bool deserves_a_thread(const Steady *s) {
    return !s->evaluates &&
           (double)(s->scan->count - s->scan->trip) * s->cycles > WORTHWHILE_CYCLES;
}

static Side side_for(const Executor *executor, Steady *s) {
    size_t bytes = s->bound->workspace_bytes + s->bound->scratch_bytes;
    return (Side){{.planner = executor->planner, .workspace = arena_buffer(s->arena, bytes)}, s};
}

static Status run_side_by_side(Executor *executor, Steady *first, Steady *second) {
    Side sides[] = {side_for(executor, first), side_for(executor, second)};
    while (deserves_a_thread(first) && deserves_a_thread(second)) {
        threads_run(executor->threads, run_sides, sides, 2, 1);
        const Side *blamed = &sides[!sides[0].status];
        if (blamed->status) {
            rn_status_free(blamed == sides ? sides[1].status : OK);
            executor->current = blamed->executor.current;
            return blamed->status;
        }
        TRY(executor_poll(executor));
    }
    return OK;
}

Status steady_run(Executor *executor, Steady *steady, Steady *other) {
    if (other && !executor->observer && deserves_a_thread(steady) && deserves_a_thread(other) &&
        steps_take_threads(executor)) {
        TRY(run_side_by_side(executor, steady, other));
    }
    TRY(finish(executor, steady));
    return other ? finish(executor, other) : OK;
}
