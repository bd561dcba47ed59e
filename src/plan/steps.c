// Walking a bound plan's steps, on one thread or several, with or without an observer.
#include "plan/scan.h"

#include "base/checked.h"

enum {
    // Handing out a step and waiting for it takes one to five thousand cycles, by the cores'
    // distance.
    PARALLEL_CYCLES = 8000,
    // After such a step the data lies in several caches, and fetching it into one costs more than
    // sharing the next few steps too.
    STILL_PARALLEL_CYCLES = 1500,
    STILL_PARALLEL_STEPS = 4,
    NEAR_BUFFERS = 16,
    // Long steps are cut finer, so that a thread that is held up does not hold up the rest.
    PIECE_CYCLES = 150000,
    STEP_CYCLES = 50,
    // A step that keeps its threads longer than this runs in rounds, between which it can stop.
    ROUND_CYCLES = 100000000,
    ROUND_TASKS = 8, // at least, for each thread
};

typedef struct Span {
    int64_t start_ns, end_ns;
} Span;

typedef struct Job {
    _Alignas(64) Kernel *kernel;
    KernelCall call;
    size_t scratch_stride;
    Span *spans;                 // for each thread, when observed
    void *buffers[NEAR_BUFFERS]; // a copy that reaches a worker with the rest
    // The lowest task that failed decides the message, whatever the thread count.
    atomic_flag fault_lock;
    KernelFault fault;
    KernelCall failed;
} Job;

static void run_range(void *context, int thread, uint32_t begin, uint32_t end) {
    Job *job = context;
    KernelCall call = {job->call.params, job->call.buffers,
                       (char *)job->call.scratch + thread * job->scratch_stride,
                       job->call.begin + begin, job->call.begin + end};
    if (job->spans && !job->spans[thread].start_ns) {
        job->spans[thread].start_ns = clock_now_ns();
    }
    KernelFault fault = job->kernel(&call);
    if (job->spans) {
        job->spans[thread].end_ns = clock_now_ns();
    }
    if (fault) {
        while (atomic_flag_test_and_set(&job->fault_lock)) {
        }
        if (!job->fault || call.begin < job->failed.begin) {
            job->fault = fault;
            job->failed = call;
        }
        atomic_flag_clear(&job->fault_lock);
    }
}

static Status kernel_fault(KernelFault fault, const KernelCall *call) {
    switch (fault) {
    case KERNEL_OK:
        return OK;
    case KERNEL_BAD_INDEX:
        return fail(RN_INVALID_ARGUMENT, "index %jd is out of range [0, %jd)",
                    (intmax_t)call->culprit, (intmax_t)call->limit);
    case KERNEL_DIVISION_BY_ZERO:
        return fail(RN_INVALID_ARGUMENT, "integer division by zero");
    case KERNEL_NEGATIVE_POWER:
        return fail(RN_INVALID_ARGUMENT, "an integer is raised to a negative power");
    default:
        return fail(RN_INVALID_ARGUMENT, "assertion failed");
    }
}

bool steps_take_threads(Executor *executor) {
    if (executor->threads && !executor->wants_threads) {
        executor->wants_threads = true;
        threads_count_caller(executor->threads, 1);
    }
    executor->has_threads =
        executor->has_threads || (executor->threads && threads_try_acquire(executor->threads));
    return executor->has_threads;
}

static bool takes_threads(Executor *executor, const Step *step) {
    if (step->cycles < STILL_PARALLEL_CYCLES || step->tasks < 2) {
        return false;
    }
    if (step->cycles >= PARALLEL_CYCLES) {
        executor->steps_to_share = STILL_PARALLEL_STEPS;
    } else if (executor->has_threads && executor->steps_to_share > 0) {
        executor->steps_to_share--;
    } else {
        return false;
    }
    return steps_take_threads(executor);
}

static void report_spans(Executor *executor, const Step *step, const Span *spans) {
    for (int thread = 0; thread < threads_count(executor->threads); thread++) {
        if (spans[thread].start_ns) {
            executor->observer(executor->observer_context,
                               &(rn_event){RN_EVENT_STEP, step, op_label(step->op),
                                           kernel_name(step->kernel), thread,
                                           spans[thread].start_ns, spans[thread].end_ns,
                                           thread ? 0 : step->operations});
        }
    }
}

static Status run_rounds(Executor *executor, const Step *step, Job *job, bool is_shared) {
    int threads = is_shared ? threads_count(executor->threads) : 1;
    double pieces = step->cycles / threads / PIECE_CYCLES;
    if (pieces * threads * step->shared_tasks > step->tasks) {
        pieces = (double)step->tasks / threads / step->shared_tasks;
    }
    uint32_t round = step->tasks;
    if (step->cycles > (double)threads * ROUND_CYCLES) {
        double tasks = (double)step->tasks * threads * ROUND_CYCLES / step->cycles;
        round = (uint32_t)int_max((int64_t)tasks, is_shared ? threads * ROUND_TASKS : 1);
        pieces = pieces * round / step->tasks;
    }
    for (uint32_t left = step->tasks; left && !job->fault; job->call.begin += round) {
        TRY(job->call.begin ? executor_poll(executor) : OK);
        uint32_t count = left < round ? left : round;
        if (is_shared) {
            threads_run(executor->threads, run_range, job, count,
                        pieces < INT16_MAX ? (int)pieces : INT16_MAX);
        } else {
            run_range(job, 0, 0, count);
        }
        left -= count;
    }
    return OK;
}

static Status run_kernel(Executor *executor, const Bound *bound, const Step *step, void **pointers,
                         bool backwards) {
    Kernel *kernel = kernel_function(executor->planner->machine->isa, step->kernel);
    KernelCall call = {step->params, pointers, executor->workspace + bound->workspace_bytes, 0,
                       step->tasks};
    bool is_shared = takes_threads(executor, step);
    if (!is_shared && !executor->observer && step->cycles <= ROUND_CYCLES) {
        while (backwards && step->kernel == KERNEL_gemv && call.end > 1) {
            call.begin = call.end - 1;
            kernel(&call); // which has no faults
            call.end = call.begin;
            call.begin = 0;
        }
        return kernel_fault(kernel(&call), &call);
    }
    Job job = {kernel, call, bound->scratch_bytes, .fault_lock = ATOMIC_FLAG_INIT};
    if (step->buffer_count <= NEAR_BUFFERS) {
        job.call.buffers = memcpy(job.buffers, pointers, step->buffer_count * sizeof(void *));
    }
    if (executor->observer) {
        arena_reset(executor->scratch);
        job.spans = NEW_ARRAY(executor->scratch, Span, threads_count(executor->threads));
        job.spans[0].start_ns = clock_now_ns();
    }
    TRY(run_rounds(executor, step, &job, is_shared));
    if (job.spans) {
        job.spans[0].end_ns = clock_now_ns(); // the caller's span is the whole step
        report_spans(executor, step, job.spans);
    }
    return kernel_fault(job.fault, &job.failed);
}

typedef struct PlacedResults {
    Executor *executor;
    const Tensor *planned;
} PlacedResults;

// An OP_DYNAMIC op is a step only where its results have fixed shapes.
static void *find_result(Evaluation *e, int result, size_t bytes) {
    (void)bytes;
    const Tensor *planned = &((PlacedResults *)e->owner)->planned[result];
    const Tensor *made = &e->results[result];
    status_unwind_if(check_result(made->dtype, &made->shape,
                                  &(Type){TYPE_TENSOR, planned->dtype, planned->shape}));
    return planned->data;
}

static Status run_eval(Executor *executor, const Step *step, void **pointers) {
    const Op *op = step->op;
    for (int i = 0; i < step->buffer_count; i++) {
        step->tensors[i].data = pointers[i];
    }
    // The op writes to a copy of its results, so that a fault leaves the plan as it was.
    size_t bytes = op->result_count * sizeof(Tensor);
    Cell *copy = heap_take(&executor->heap, bytes);
    PlacedResults placed = {executor, step->tensors + op->operand_count};
    Evaluation e = {op,
                    step->tensors,
                    memcpy(copy->data, placed.planned, bytes),
                    step->prepared,
                    .allocate = find_result,
                    .owner = &placed};
    TRY(executor_evaluate(executor, &e, step));
    cell_release(&executor->heap, copy);
    return OK;
}

// Reports the temporaries whose life starts before this step, or ends after it.
static void report_buffers(Executor *executor, const Bound *bound, int position,
                           rn_event_kind kind) {
    const Step *step = &bound->steps[position];
    int64_t now = clock_now_ns();
    for (int i = 0; i < step->buffer_count; i++) {
        const Buffer *buffer = &bound->buffers[step->buffers[i].buffer];
        bool is_due =
            buffer->kind == BUFFER_TEMPORARY &&
            position == (kind == RN_EVENT_ALLOCATE ? buffer->first_step : buffer->last_step);
        for (int j = 0; is_due && j < i; j++) {
            is_due = step->buffers[j].buffer != step->buffers[i].buffer;
        }
        if (is_due) {
            executor->observer(executor->observer_context,
                               &(rn_event){kind, buffer, op_label(buffer->op), .start_ns = now,
                                           .end_ns = now, .dtype = (rn_dtype)buffer->dtype,
                                           .bytes = buffer->bytes});
        }
    }
}

Status steps_run_trip(Executor *executor, const Bound *bound, char *const *bases, void **pointers,
                      bool backwards) {
    for (int position = 0; position < bound->step_count; position++) {
        const Step *step = &bound->steps[position];
        for (int i = 0; i < step->buffer_count; i++) {
            pointers[i] =
                (void *)((uintptr_t)bases[step->buffers[i].buffer] + step->buffers[i].offset);
        }
        executor->current = step->op;
        if (executor->observer) {
            report_buffers(executor, bound, position, RN_EVENT_ALLOCATE);
        }
        TRY(step->tensors ? run_eval(executor, step, pointers)
                          : run_kernel(executor, bound, step, pointers, backwards));
        if (executor->observer) {
            report_buffers(executor, bound, position, RN_EVENT_RELEASE);
        }
        TRY(executor_advance(executor, step->cycles + STEP_CYCLES));
    }
    return OK;
}

Status steps_run(Executor *executor, const Bound *bound, char *const *bases, void **pointers) {
    return steps_run_trip(executor, bound, bases, pointers, false);
}
