// Running decoded calls, alone and in batches.
#include "serve/call.h"

#include "base/checked.h"
#include "base/cpu.h"

// Calls that run as one. Their faults so far are NULL.
typedef struct Batch {
    Call **calls;
    int count;
    rn_session *session;
    int64_t stop_ns;
    Tensor *outputs;
} Batch;

static bool should_stop(void *context) {
    const Batch *batch = context;
    bool over = true;
    for (int i = 0; i < batch->count; i++) {
        over &= call_is_over(batch->calls[i]);
    }
    return over;
}

static Tensor join_inputs(const Batch *batch, size_t input) {
    Tensor joined = batch->calls[0]->inputs[input];
    if (batch->count == 1) {
        return joined;
    }
    for (int i = 1; i < batch->count; i++) {
        joined.shape.dims[0] += batch->calls[i]->inputs[input].shape.dims[0];
    }
    joined = tensor_create(batch->calls[0]->arena, joined.dtype, &joined.shape);
    char *at = joined.data;
    for (int i = 0; i < batch->count; i++) {
        const Tensor *part = &batch->calls[i]->inputs[input];
        at = mempcpy(at, part->data, tensor_bytes(part));
    }
    return joined;
}

static Status run_batch(void *context) {
    Batch *batch = context;
    Call *first = batch->calls[0];
    size_t input_count = rn_signature_input_count(first->signature),
           output_count = rn_signature_output_count(first->signature);
    Tensor *joined = NEW_ARRAY(first->arena, Tensor, input_count);
    rn_tensor *inputs = NEW_ARRAY(first->arena, rn_tensor, input_count),
              *outputs = NEW_ARRAY(first->arena, rn_tensor, output_count);
    for (size_t i = 0; i < input_count; i++) {
        joined[i] = join_inputs(batch, i);
        inputs[i] = (rn_tensor){(rn_dtype)joined[i].dtype, joined[i].shape.rank,
                                joined[i].shape.dims, joined[i].data};
    }
    rn_session_set_timeout(
        batch->session,
        batch->stop_ns ? (double)int_max(batch->stop_ns - clock_now_ns(), 1) * 1e-9 : 0);
    rn_session_set_poll(batch->session, should_stop, batch);
    Status status = rn_session_run(batch->session, first->signature, inputs, outputs);
    if (status) {
        return call_own_fault(first, status, rn_status_code(status));
    }
    for (size_t i = 0; i < output_count; i++) {
        Tensor part = {(DType)outputs[i].dtype, {outputs[i].rank}, (void *)outputs[i].data};
        for (int axis = 0; axis < part.shape.rank; axis++) {
            part.shape.dims[axis] = outputs[i].dims[axis];
        }
        for (int j = 0; j < batch->count; j++) {
            if (batch->count > 1) {
                part.shape.dims[0] = batch->calls[j]->inputs[0].shape.dims[0];
            }
            batch->calls[j]->outputs[i] = part;
            part.data = (char *)part.data + tensor_bytes(&part);
        }
    }
    return OK;
}

static bool run_alone(Call *call, rn_session *session, int64_t budget_ns) {
    if (call->fault) {
        return true;
    }
    Status status = status_protect(
        run_batch,
        &(Batch){&call, 1, session, budget_ns ? clock_now_ns() + budget_ns : call->deadline_ns});
    if (budget_ns && code_of(status) == CODE_DEADLINE && !call->fault) {
        rn_status_free(status);
        return false;
    }
    call_fail(call, status);
    call_try(call, call->codec->encode);
    return true;
}

bool call_run(Call *call, rn_session *session, int64_t budget_ns) {
    bool is_done = run_alone(call, session, call->tasks.count ? 0 : budget_ns);
    for (size_t i = 1; i < call->tasks.count; i++) {
        call->method = call->tasks.at[i].method;
        call->signature_name = call->tasks.at[i].signature_name;
        call->is_decoded = false;
        call_try(call, call_decode);
        run_alone(call, session, 0);
    }
    return is_done;
}

int64_t call_batch_rows(const Call *call) {
    bool batchable = false;
    for (size_t i = 0;
         !call->fault && !call->tasks.count && i < rn_model_signature_count(call->servable->model);
         i++) {
        batchable |= call->servable->batchable[i] &&
                     rn_model_signature(call->servable->model, i) == call->signature;
    }
    for (size_t i = 0; batchable && i < rn_signature_input_count(call->signature); i++) {
        const Tensor *input = &call->inputs[i];
        batchable = input->shape.rank > 0 &&
                    input->shape.dims[0] == call->inputs[0].shape.dims[0] &&
                    input->dtype == (DType)rn_signature_input(call->signature, i)->dtype;
    }
    return batchable ? call->inputs[0].shape.dims[0] : 0;
}

static bool fit_together(const Call *a, const Call *b) {
    bool fit = a->signature == b->signature && call_batch_rows(b) > 0;
    for (size_t i = 0; fit && i < rn_signature_input_count(a->signature); i++) {
        Shape shape = b->inputs[i].shape;
        shape.dims[0] = a->inputs[i].shape.dims[0];
        fit = shape_equal(&shape, &a->inputs[i].shape);
    }
    return fit;
}

int calls_run(Call *calls, rn_session *session) {
    int batched = 0;
    for (Call *first = calls; first; first = first->next) {
        if (first->fault || first->reply.size) {
            continue;
        }
        Call *members[MAX_BATCH_CALLS] = {first};
        Batch batch = {members, 1, session};
        int64_t rows = call_batch_rows(first);
        for (Call *other = first->next; other && rows > 0 && batch.count < MAX_BATCH_CALLS;
             other = other->next) {
            if (!other->reply.size && fit_together(first, other) &&
                rows + call_batch_rows(other) <= first->server->settings.max_batch_size) {
                rows += call_batch_rows(other);
                members[batch.count++] = other;
            }
        }
        // After a fault each runs alone, so that only a bad one fails.
        Status status = batch.count > 1 ? status_protect(run_batch, &batch) : OK;
        bool together = batch.count > 1 && !status;
        rn_status_free(status);
        for (int i = 0; i < batch.count; i++) {
            if (together) {
                call_try(members[i], members[i]->codec->encode);
            } else {
                call_run(members[i], session, 0);
            }
        }
        batched += together ? batch.count : 0;
    }
    return batched;
}
