// Fair queuing with shuffle sharding, as in Kubernetes' API priority and fairness. Each caller is
// dealt a hand of queues and joins the shortest; the queue that has had the least service goes
// next. Under the server's lock.
#pragma once

#include "serve/call.h"

FairQueues *fair_queues_create(Arena *arena, const Settings *settings);
// False where the caller's queues are all full.
bool fair_queues_push(FairQueues *queues, Call *call);
// The next call for this version; or with NULL, the next that has a free replica. Charges its queue
// for a call of average length. NULL where there is none.
Call *fair_queues_pop(FairQueues *queues, const Version *version);
// Corrects that charge to the time taken.
void fair_queues_charge(FairQueues *queues, const Call *call, int64_t taken_ns);
// Removes the calls that are past their deadlines, and lists them.
Call *fair_queues_expire(FairQueues *queues, int64_t now_ns);
