// Counting memory and time against their limits.
#include "base/budget.h"

#include "base/checked.h"
#include "base/cpu.h"

enum {
    // Less than this is not worth asking the system about.
    MODEST_BYTES = 32 << 20,
    // The rest of the process needs some of the machine's memory: one part in this many.
    SPARED_SHARE = 8,
    QUESTION_NANOSECONDS = 10000000,
};
// Real models load in a few milliseconds for each megabyte.
static const double FREE_SECONDS = 30, SECONDS_PER_BYTE = 2e-6;

size_t budget_limit(const Budget *budget) {
    size_t limit = 0;
    return budget->bytes && CHECKED_MUL(budget->growth, budget->input_bytes, &limit) &&
                   CHECKED_ADD(limit, budget->bytes, &limit)
               ? limit
               : SIZE_MAX;
}

static size_t limit_at(Budget *budget, size_t held) {
    size_t limit = budget_limit(budget);
    if (!budget->growth || held < MODEST_BYTES) {
        return limit;
    }
    if (!budget->machine_bytes) {
        size_t bytes = cpu_memory_bytes();
        budget->machine_bytes = bytes - bytes / SPARED_SHARE;
    }
    return limit < budget->machine_bytes ? limit : budget->machine_bytes;
}

static Status remember(Budget *budget, Status fault) {
    if (fault && budget->is_working && !budget->fault) {
        budget->fault = status_clone(fault);
    }
    return fault;
}

void budget_check(Budget *budget, size_t bytes) {
    size_t held = 0;
    held = CHECKED_ADD(budget->held, bytes, &held) ? held : SIZE_MAX;
    size_t limit = limit_at(budget, held);
    if (held > limit) {
        status_unwind(remember(
            budget, fail(RN_EXHAUSTED,
                         "%s needs at least %.1f MiB of memory, past the limit of %.1f MiB; "
                         "max_memory or RUNNEL_MAX_MEMORY sets another",
                         budget->holder, (double)held / (1 << 20), (double)limit / (1 << 20))));
    }
}

void budget_charge(Budget *budget, size_t bytes) {
    budget_check(budget, bytes);
    budget->held += bytes;
}

typedef struct Request {
    size_t bytes;
    void *block;
} Request;

static Status allocate(void *context) {
    Request *request = context;
    request->block = pages_allocate_dense(request->bytes);
    return OK;
}

void *budget_allocate(Budget *budget, size_t bytes) {
    budget_charge(budget, bytes);
    Request request = {bytes, slab_take(&budget->slab, bytes)};
    Status status = request.block ? OK : status_protect(allocate, &request);
    if (status) {
        budget->held -= bytes;
        status_unwind(remember(budget, status));
    }
    return request.block;
}

void budget_free(Budget *budget, void *block, size_t bytes) {
    pages_free(block, bytes);
    budget->held -= bytes;
}

static Status check_time(Budget *budget) {
    const WorkLimits *limits = &budget->limits;
    int64_t now = clock_now_ns();
    double seconds = (double)(now - budget->start_ns) * 1e-9;
    if (limits->timeout > 0) {
        REQUIRE(seconds < limits->timeout, RN_DEADLINE_EXCEEDED,
                "compiling took longer than its limit of %g s", limits->timeout);
    } else {
        // Processor time, so that a busy machine or a slow disk refuses no model.
        double most = FREE_SECONDS + SECONDS_PER_BYTE * (double)budget->input_bytes;
        REQUIRE(seconds < most ||
                    (double)(clock_thread_ns() - budget->processor_start_ns) * 1e-9 < most,
                RN_DEADLINE_EXCEEDED,
                "compiling took longer than its limit of %.0f s; load_timeout or "
                "RUNNEL_LOAD_TIMEOUT sets another",
                most);
    }
    if (limits->should_stop && now >= budget->next_question_ns) {
        REQUIRE(!limits->should_stop(limits->context), RN_CANCELLED, "compiling was cancelled");
        budget->next_question_ns = clock_now_ns() + QUESTION_NANOSECONDS;
    }
    return OK;
}

Status budget_poll(Budget *budget) {
    if (!budget->is_working) {
        return OK;
    }
    return budget->fault ? status_clone(budget->fault) : remember(budget, check_time(budget));
}

Status budget_run(Budget *budget, WorkLimits limits, Status (*body)(void *context), void *context) {
    bool is_inner = budget->is_working;
    TRY(budget_poll(budget));
    WorkLimits outer = budget->limits;
    int64_t start_ns = budget->start_ns, processor_start_ns = budget->processor_start_ns;
    budget->is_working = true;
    budget->limits =
        is_inner ? (WorkLimits){limits.timeout, outer.should_stop, outer.context} : limits;
    budget->start_ns = clock_now_ns();
    budget->processor_start_ns = clock_thread_ns();
    budget->next_question_ns = budget->start_ns + QUESTION_NANOSECONDS;
    Status status = status_protect(body, context);
    Status fault = budget->fault;
    budget->is_working = is_inner;
    budget->limits = outer;
    budget->start_ns = start_ns;
    budget->processor_start_ns = processor_start_ns;
    budget->fault = is_inner && fault ? status_clone(fault) : OK;
    // Where the fault came up as it should, it has gained context.
    bool was_hidden = fault && rn_status_code(fault) != rn_status_code(status);
    rn_status_free(was_hidden ? status : fault);
    return was_hidden ? fault : status;
}
