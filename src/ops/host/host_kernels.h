// Host ops whose work is a kernel under kernels/host. The library calls it from `eval`, which
// converts rare types and names faults; only printed C binds it as a step.
#pragma once

#include "kernels/host/params.h"
#include "ops/bind.h"
#include "ops/host/host.h"

// `spec` needs a kernel, its parameters and its scratch.
KernelFault host_run(Evaluation *e, StepSpec spec, void *const *buffers);
// The same, on the operands other than sizes, the results and one empty buffer.
bool host_bind(Binder *binder, StepSpec spec);
// In the library too, which then uses its best instruction set. For kernels that cannot fail.
bool host_bind_always(Binder *binder, StepSpec spec);

// As HOST_OP, with bind_<name> too.
#define KERNEL_OP(op, operand_count, result_count)                                                 \
    const OpDef op##_op = {.name = "rn." #op,                                                      \
                           .operands = (operand_count),                                            \
                           .results = (result_count),                                              \
                           .infer = infer_##op,                                                    \
                           .eval = eval_##op,                                                      \
                           .bind = bind_##op}

// For nms and combined_nms, given the shapes of the boxes and the scores.
NmsParams suppression_params(const Op *op, const Shape *boxes, const Shape *scores, int64_t room);
// The Philox key of a random_reserve op.
uint64_t random_op_key(const Op *reserve);
