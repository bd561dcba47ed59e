// Giving calls to replicas.
#pragma once

#include "serve/call.h"

// Starts the workers. They end when the arena is freed, once the queues are empty.
MUST_CHECK Status scheduler_start(Arena *arena, Server *server);

// Answers a call on the transport's thread if that is quick: a fault, a status, or a run of some
// microseconds on a free replica. Otherwise returns false, and the call must go to...
bool scheduler_answer(Call *call);
// ...this, which leads to its `finish`, perhaps before it returns.
void scheduler_enqueue(Call *call);

// Answers the waiting calls whose deadlines have passed, and those of a flood that were refused.
// Once called, it must be called every few milliseconds, and once more when the server is stopping.
void scheduler_tick(Server *server);

// Whether every model has a version to serve, and the server is not draining.
bool server_is_ready(Server *server);
// Prometheus' text format.
void metrics_write(Call *call);
// Under the server's lock.
void metrics_count(ModelMetrics *metrics, Code code, int64_t nanoseconds);
