// Calling the kernels of host ops.
#include "ops/host/host_kernels.h"

KernelFault host_run(Evaluation *e, StepSpec spec, void *const *buffers) {
    KernelCall call = {spec.params, buffers, arena_buffer(e->scratch, spec.scratch_bytes), 0, 1};
    return kernel_function(ISA_PORTABLE, spec.kernel)(&call);
}

bool host_bind(Binder *binder, StepSpec spec) {
    return binder->machine->has_fixed_memory && host_bind_always(binder, spec);
}

bool host_bind_always(Binder *binder, StepSpec spec) {
    const OpDef *def = op_def(binder->op);
    int operands = def->flags & OP_SIZED ? def->first_size : binder->op->operand_count;
    int count = operands + binder->op->result_count;
    Ref *buffers = NEW_ARRAY(binder->arena, Ref, count + 1);
    for (int i = 0; i < count; i++) {
        buffers[i] =
            (i < operands ? bind_dense(binder, i) : bind_result(binder, i - operands))->ref;
    }
    spec.buffers = buffers;
    spec.buffer_count = (size_t)count + 1;
    spec.tasks = 1;
    bind_step(binder, &spec);
    return true;
}
