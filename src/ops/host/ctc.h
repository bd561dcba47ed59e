// What CTC's decoders and its loss share.
#pragma once

#include "ops/host/host.h"

// One time step of one sequence of operand 0, logits[time, batch, class], as log probabilities.
void ctc_likelihoods(const Evaluation *e, int64_t time, int64_t sequence, double *likelihoods);
