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
    SPINS_BETWEEN_YIELDS = 512,
};

typedef struct Worker {
    // The job's number above, and below it the range of this thread's pieces that nobody has.
    _Alignas(CACHE_LINE) _Atomic uint64_t open;
    _Alignas(CACHE_LINE) ThreadPool *pool;
    pthread_t thread;
} Worker;

struct ThreadPool {
    _Alignas(CACHE_LINE) _Atomic uint64_t job_number;
    ThreadJob *job;
    void *context;
    uint32_t tasks, parts, pieces;
    _Alignas(CACHE_LINE) _Atomic uint32_t done;
    _Alignas(CACHE_LINE) _Atomic int sleepers;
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

// The job's fields are read only under a claim, which keeps the job from ending.
static void work(ThreadPool *pool, int thread, uint64_t job_number) {
    uint32_t finished = 0;
    for (int i = 0; i < pool->count; i++) {
        int owner = (thread + i) % pool->count;
        for (int piece; (piece = claim(&pool->workers[owner], job_number, i == 0)) >= 0;) {
            uint64_t part = (uint64_t)owner * pool->pieces + piece;
            pool->job(pool->context, thread, (uint32_t)(part * pool->tasks / pool->parts),
                      (uint32_t)((part + 1) * pool->tasks / pool->parts));
            finished++;
        }
    }
    if (finished) {
        atomic_fetch_add(&pool->done, finished);
    }
}

static uint64_t await_job(ThreadPool *pool, uint64_t seen) {
    int64_t start = 0;
    for (unsigned spins = 1; atomic_load(&pool->job_number) == seen; spins++) {
        relax(spins);
        if (spins % SPINS_BETWEEN_YIELDS) {
            continue;
        }
        start = start ? start : clock_now_ns();
        if (clock_now_ns() - start > SPIN_NANOSECONDS) {
            pthread_mutex_lock(&pool->mutex);
            atomic_fetch_add(&pool->sleepers, 1);
            while (atomic_load(&pool->job_number) == seen) {
                pthread_cond_wait(&pool->wake, &pool->mutex);
            }
            atomic_fetch_sub(&pool->sleepers, 1);
            pthread_mutex_unlock(&pool->mutex);
        }
    }
    return atomic_load(&pool->job_number);
}

static void *worker_main(void *argument) {
    Worker *worker = argument;
    ThreadPool *pool = worker->pool;
    cpu_flush_denormals();
    for (uint64_t seen = 0; !atomic_load(&pool->stopping);) {
        seen = await_job(pool, seen);
        work(pool, (int)(worker - pool->workers), seen);
    }
    return NULL;
}

static void publish(ThreadPool *pool) {
    atomic_fetch_add(&pool->job_number, 1);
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
    publish(pool);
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

bool threads_try_acquire(ThreadPool *pool) {
    if (pool->count == 1 || atomic_exchange(&pool->taken, true)) {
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
    pool->job = job;
    pool->context = context;
    pool->tasks = tasks;
    pool->pieces = (uint32_t)int_max(int_min(int_min(pieces, MAX_PIECES), tasks / owners), 1);
    pool->parts = owners * pool->pieces;
    atomic_store_explicit(&pool->done, 0, memory_order_relaxed);
    uint64_t number = atomic_load_explicit(&pool->job_number, memory_order_relaxed) + 1;
    for (uint32_t i = 0; i < owners; i++) {
        atomic_store_explicit(&pool->workers[i].open, number << 16 | pool->pieces,
                              memory_order_release);
    }
    publish(pool);
    work(pool, 0, number);
    for (unsigned spins = 1; atomic_load(&pool->done) != pool->parts; spins++) {
        relax(spins);
    }
}
