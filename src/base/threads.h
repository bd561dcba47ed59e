// A pool of threads that share out ranges of tasks. Workers start on first use, spin briefly
// between jobs, then sleep. The caller works too, and never waits for a worker that has no task in
// hand, so a busy machine costs speed gently.
#pragma once

#include "base/arena.h"

enum { MAX_THREADS = 256 };

typedef struct ThreadPool ThreadPool;
// `thread` is below the pool's count; the caller's is 0.
typedef void ThreadJob(void *context, int thread, uint32_t begin, uint32_t end);

// `count` includes the caller. The workers end with the arena.
ThreadPool *threads_create(Arena *arena, int count);
int threads_count(const ThreadPool *pool);

// Callers with work for threads count themselves in, and out again when they are done.
void threads_count_caller(ThreadPool *pool, int change);
// One caller has the pool at a time, and none has it while other callers keep half its cores busy:
// workers would then wait for a core with tasks in hand. Where this fails, the caller works alone.
bool threads_try_acquire(ThreadPool *pool);
void threads_release(ThreadPool *pool);
// Runs tasks 0 to `tasks` - 1 in about `pieces` ranges for each thread, with denormals flushed in
// the workers. A thread takes the same part of each job unless another runs out of work.
void threads_run(ThreadPool *pool, ThreadJob *job, void *context, uint32_t tasks, int pieces);
