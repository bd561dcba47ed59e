// Start-time fair queuing over a fixed set of queues.
#include "serve/fair_queues.h"

#include "base/checked.h"
#include "base/table.h"

typedef struct Queue {
    Call *first, *last;
    int64_t length, served_ns;
} Queue;

struct FairQueues {
    const Settings *settings;
    Queue *at;
    int64_t now_ns; // the service of the queue that went last: an idle queue saves none up
};

FairQueues *fair_queues_create(Arena *arena, const Settings *settings) {
    FairQueues *queues = NEW(arena, FairQueues);
    *queues = (FairQueues){settings, NEW_ARRAY(arena, Queue, (size_t)settings->queues)};
    return queues;
}

bool fair_queues_push(FairQueues *queues, Call *call) {
    enum { MAX_HAND = 64 };
    int hand[MAX_HAND], dealt = 0;
    Queue *best = NULL;
    uint64_t flow = hash_bytes(call->model_name.data, call->model_name.size, call->caller);
    for (uint64_t draw = 0; dealt == 0 || dealt < queues->settings->hand_size; draw++) {
        int card = (int)(hash_bytes(&draw, sizeof draw, flow) % (uint64_t)queues->settings->queues);
        bool is_new = true;
        for (int i = 0; i < dealt; i++) {
            is_new &= hand[i] != card;
        }
        if (is_new) {
            hand[dealt++] = card;
        }
        Queue *queue = &queues->at[card];
        best = !best || queue->length < best->length ||
                       (queue->length == best->length && queue->served_ns < best->served_ns)
                   ? queue
                   : best;
    }
    if (best->length >= queues->settings->queue_length_limit) {
        return false;
    }
    best->served_ns = best->length ? best->served_ns : int_max(best->served_ns, queues->now_ns);
    *(best->length++ ? &best->last->next : &best->first) = call;
    best->last = call;
    call->next = NULL;
    call->queue = (int)(best - queues->at);
    return true;
}

Call *fair_queues_pop(FairQueues *queues, const Version *version) {
    Queue *best = NULL;
    for (Queue *queue = queues->at; queue < queues->at + queues->settings->queues; queue++) {
        const Version *wanted = queue->length ? queue->first->version : NULL;
        if (wanted &&
            (version ? wanted == version
                     : version_has_free_replica(wanted) && !wanted->is_gathering) &&
            (!best || queue->served_ns < best->served_ns)) {
            best = queue;
        }
    }
    if (!best) {
        return NULL;
    }
    Call *call = best->first;
    best->first = call->next;
    best->length--;
    call->next = NULL;
    queues->now_ns = int_max(queues->now_ns, best->served_ns);
    best->served_ns += call->charged_ns = call->version->service_ns;
    return call;
}

void fair_queues_charge(FairQueues *queues, const Call *call, int64_t taken_ns) {
    queues->at[call->queue].served_ns += taken_ns - call->charged_ns;
}

Call *fair_queues_expire(FairQueues *queues, int64_t now_ns) {
    Call *expired = NULL;
    for (Queue *queue = queues->at; queue < queues->at + queues->settings->queues; queue++) {
        for (Call **link = &queue->first; *link;) {
            Call *call = *link;
            if (call->deadline_ns && call->deadline_ns <= now_ns) {
                *link = call->next;
                queue->length--;
                call->next = expired;
                expired = call;
            } else {
                queue->last = call;
                link = &call->next;
            }
        }
    }
    return expired;
}
