// Holds each row of the kernels' lists to having a trial.
#pragma once

#include <stdbool.h>

// Names the kernels whose files begin with `prefix`, and that this program has not run. Returns
// whether there are any. Only a run of all trials with the set for tests can reach all of them.
bool kernels_were_missed(const char *prefix);
