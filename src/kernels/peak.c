// Independent chains of multiply-adds.
#include "kernels/peak.h"
#include "kernels/kernel.h"
#include "kernels/vec.h"

VEC_BEGIN

DEFINE_KERNEL(peak) {
    Vec seed = vec_load(call->buffers[0]);
    Vec chains[PEAK_CHAINS];
    VEC_UNROLL
    for (int i = 0; i < PEAK_CHAINS; i++) {
        chains[i] = seed + (float)i;
    }
    for (uint32_t task = call->begin; task < call->end; task++) {
        VEC_UNROLL
        for (int i = 0; i < PEAK_CHAINS; i++) {
            chains[i] = vec_fma(chains[i], seed, seed);
        }
    }
    VEC_UNROLL
    for (int i = 0; i < PEAK_CHAINS; i++) {
        seed += chains[i];
    }
    vec_store(call->buffers[0], seed);
    return KERNEL_OK;
}

VEC_END
