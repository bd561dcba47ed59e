// The thread pool. A job is cut into parts, and whoever claims a part first runs it.
#include "base/threads.h"

#include "base/checked.h"
#include "base/cpu.h"
#include "base/pages.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_PIECES = 8,
    // Long enough to bridge the steps of a call that run on one thread.
    SPIN_NANOSECONDS = 500000,
    // Long enough to bridge what a busy caller does between two calls.
    CROWDED_NANOSECONDS = 10000000,
    SPINS_BETWEEN_YIELDS = 512,
    // Before the caller takes back a short job that a worker has not begun.
    SPINS_BEFORE_TAKING = 64,
    CONTEXT_LINES = 4, // that a worker fetches while it claims
};

// A cache line takes up to a fifth of a microsecond to reach another core, so all that a thread
// needs to start is in the one line that it watches.
typedef struct Worker {
    // The job's number above, and below it the range of this thread's pieces that nobody has.
    _Alignas(CACHE_LINE) _Atomic uint64_t open;
    void *_Atomic context;
    ThreadJob *job;
    uint32_t tasks, parts, pieces;
    _Alignas(CACHE_LINE) ThreadPool *pool;
    pthread_t thread;
} Worker;

struct ThreadPool {
    _Alignas(CACHE_LINE) uint64_t job_number; // the caller's own, as is the next
    uint32_t parts_given;
    _Alignas(CACHE_LINE) _Atomic uint32_t parts_done;
    _Alignas(CACHE_LINE) _Atomic int sleepers;
    _Atomic int callers;
    _Atomic int64_t crowded_until; // or 0
    atomic_bool taken, stopping;
    int count, started;
    pid_t process; // that started the workers: a forked child has none
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    Worker *workers;
};

static void relax(unsigned spins) {
    if (spins % SPINS_BETWEEN_YIELDS == 0) {
        sched_yield();
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

// Owners take pieces from the front and others from the back. Returns -1 where none is left.
static int claim(Worker *owner, uint64_t job_number, bool is_own) {
    uint64_t open = atomic_load_explicit(&owner->open, memory_order_relaxed);
    for (;;) {
        int front = (int)(open >> 8 & 0xff);
        int back = (int)(open & 0xff);
        if (open >> 16 != job_number || front == back) {
            return -1;
        }
        if (atomic_compare_exchange_weak(&owner->open, &open, is_own ? open + 0x100 : open - 1)) {
            return is_own ? front : back - 1;
        }
    }
}

// Runs what is left of one thread's pieces, and returns how many its share has, or 0 if none was
// left. The job's fields are read only under a claim, which keeps the job from ending.
static uint32_t work_for(ThreadPool *pool, int thread, int owner, uint64_t job_number,
                         uint32_t *finished) {
    Worker *share = &pool->workers[owner];
    uint32_t pieces = 0;
    for (int piece; (piece = claim(share, job_number, owner == thread)) >= 0; ++*finished) {
        pieces = share->pieces;
        uint64_t part = (uint64_t)owner * pieces + piece;
        share->job(atomic_load_explicit(&share->context, memory_order_relaxed), thread,
                   (uint32_t)(part * share->tasks / share->parts),
                   (uint32_t)((part + 1) * share->tasks / share->parts));
    }
    return pieces;
}

static void help_others(ThreadPool *pool, int thread, uint64_t job_number, uint32_t *finished) {
    for (int i = 1; i < pool->count; i++) {
        work_for(pool, thread, (thread + i) % pool->count, job_number, finished);
    }
}

static uint64_t await_job(Worker *worker, uint64_t seen) {
    ThreadPool *pool = worker->pool;
    int64_t start = 0;
    for (unsigned spins = 1; atomic_load(&worker->open) >> 16 == seen; spins++) {
        relax(spins);
        if (spins % SPINS_BETWEEN_YIELDS) {
            continue;
        }
        start = start ? start : clock_now_ns();
        if (clock_now_ns() - start > SPIN_NANOSECONDS) {
            pthread_mutex_lock(&pool->mutex);
            atomic_fetch_add(&pool->sleepers, 1);
            while (atomic_load(&worker->open) >> 16 == seen) {
                pthread_cond_wait(&pool->wake, &pool->mutex);
            }
            atomic_fetch_sub(&pool->sleepers, 1);
            pthread_mutex_unlock(&pool->mutex);
        }
    }
    uintptr_t context = (uintptr_t)atomic_load_explicit(&worker->context, memory_order_relaxed);
    for (uintptr_t line = 0; line < CONTEXT_LINES; line++) {
        __builtin_prefetch((const void *)(context + line * CACHE_LINE));
    }
    return atomic_load(&worker->open) >> 16;
}

static void *worker_main(void *argument) {
    Worker *worker = argument;
    ThreadPool *pool = worker->pool;
    cpu_flush_denormals();
    for (uint64_t seen = 0; !atomic_load(&pool->stopping);) {
        seen = await_job(worker, seen);
        int thread = (int)(worker - pool->workers);
        uint32_t finished = 0;
        if (work_for(pool, thread, thread, seen, &finished) > 1) {
            help_others(pool, thread, seen, &finished);
        }
        if (finished) {
            atomic_fetch_add(&pool->parts_done, finished);
        }
    }
    return NULL;
}

// The first `owners` threads get `pieces` each.
static void publish(ThreadPool *pool, uint32_t owners, uint32_t pieces) {
    uint64_t number = ++pool->job_number;
    for (uint32_t i = 0; i < (uint32_t)pool->count; i++) {
        atomic_store_explicit(&pool->workers[i].open, number << 16 | (i < owners ? pieces : 0),
                              memory_order_release);
    }
    atomic_thread_fence(memory_order_seq_cst);
    if (atomic_load(&pool->sleepers)) {
        pthread_mutex_lock(&pool->mutex);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->mutex);
    }
}

static void stop(void *handle) {
    ThreadPool *pool = handle;
    if (pool->process != getpid()) {
        return;
    }
    atomic_store(&pool->stopping, true);
    publish(pool, 0, 0);
    for (int i = 1; i < pool->started; i++) {
        pthread_join(pool->workers[i].thread, NULL);
    }
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->mutex);
}

// Where a thread cannot start, the others take its parts.
static void start(ThreadPool *pool) {
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    atomic_store(&pool->sleepers, 0);
    pool->process = getpid();
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before); // signals are the host program's
    for (pool->started = 1; pool->started < pool->count; pool->started++) {
        Worker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        if (pthread_create(&worker->thread, NULL, worker_main, worker) != 0) {
            break;
        }
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void *aligned_zeros(Arena *arena, size_t bytes) {
    return memset(arena_buffer(arena, bytes), 0, bytes);
}

ThreadPool *threads_create(Arena *arena, int count) {
    ThreadPool *pool = aligned_zeros(arena, sizeof *pool);
    pool->count = (int)int_min(int_max(count, 1), MAX_THREADS);
    pool->workers = aligned_zeros(arena, pool->count * sizeof(Worker));
    arena_defer(arena, stop, pool);
    return pool;
}

int threads_count(const ThreadPool *pool) {
    return pool->count;
}

static bool is_crowded(const ThreadPool *pool, int callers) {
    return 2 * (callers - 1) >= pool->count;
}

void threads_count_caller(ThreadPool *pool, int change) {
    int before = atomic_fetch_add_explicit(&pool->callers, change, memory_order_relaxed);
    if (change < 0 && is_crowded(pool, before)) {
        atomic_store(&pool->crowded_until, clock_now_ns() + CROWDED_NANOSECONDS);
    }
}

static bool was_crowded(ThreadPool *pool) {
    int64_t until = atomic_load(&pool->crowded_until);
    return until && (clock_now_ns() < until ||
                     !atomic_compare_exchange_strong(&pool->crowded_until, &until, 0));
}

bool threads_try_acquire(ThreadPool *pool) {
    if (pool->count == 1 || is_crowded(pool, atomic_load(&pool->callers)) || was_crowded(pool) ||
        atomic_exchange(&pool->taken, true)) {
        return false;
    }
    if (pool->process != getpid()) {
        start(pool);
    }
    return true;
}

void threads_release(ThreadPool *pool) {
    atomic_store(&pool->taken, false);
}

void threads_run(ThreadPool *pool, ThreadJob *job, void *context, uint32_t tasks, int pieces) {
    uint32_t owners = (uint32_t)int_min(pool->count, tasks);
    uint32_t each = (uint32_t)int_max(int_min(int_min(pieces, MAX_PIECES), tasks / owners), 1);
    for (uint32_t i = 0; i < owners; i++) {
        Worker *share = &pool->workers[i];
        atomic_store_explicit(&share->context, context, memory_order_relaxed);
        share->job = job;
        share->tasks = tasks;
        share->parts = owners * each;
        share->pieces = each;
    }
    publish(pool, owners, each);
    uint32_t own = 0;
    work_for(pool, 0, 0, pool->job_number, &own);
    for (unsigned spins = 1;
         atomic_load(&pool->parts_done) + own != pool->parts_given + owners * each; spins++) {
        if (spins == (each > 1 ? 1 : SPINS_BEFORE_TAKING)) {
            help_others(pool, 0, pool->job_number, &own);
        } else {
            relax(spins);
        }
    }
    pool->parts_given += owners * each - own;
}
