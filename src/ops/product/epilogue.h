// The epilogue that fusion gives a float32 product: {low, high, activation, slope}, and for dot and
// conv perhaps a fourth operand of the result's shape, the residual. With the activation
// "prelu" the bias has a second row, the slopes. See kernels/product/params.h.
#pragma once

#include "kernels/product/params.h"
#include "ops/bind.h"
#include "ops/elementwise/scalar.h"

// Indexed by Activation; ends with NULL.
extern const char *const activation_names[];
// Indexed by Activation. The leaky activations are no single scalar op.
extern const ScalarOp activation_scalars[ACTIVATION_PRELU + 1];

// The clamp and the activation; the strides are left at zero.
Epilogue op_epilogue(const Op *op);
bool op_has_residual(const Op *op);
// Checks the epilogue, once the result has its type.
MUST_CHECK Status epilogue_infer(const Inference *in);
// The clamp and the activation of one sum.
double epilogue_apply(const Epilogue *epilogue, double sum);

// All that a kernel needs to finish its sums.
typedef struct Ending {
    Epilogue epilogue;
    Ref bias, residual, result;
} Ending;

// Binds the op's bias, residual and result. A kernel that reads each element of the residual once,
// just before it writes that of the result, may let them share memory by passing the `x` it reads.
Ending epilogue_bind(Binder *binder, const View *x);
// An ending that only stores the sums.
Ending epilogue_plain(Binder *binder, Ref result, int64_t stride);
// The time that the epilogue adds to each vector of the result, in cycles.
double epilogue_cycles(const Epilogue *epilogue);
