// A kernel that only multiplies and adds, to measure the peak rate that a profile compares with.
#pragma once

// Buffer: PEAK_MAX_LANES floats. Each task is one multiply-add in each of PEAK_CHAINS vectors.
enum { PEAK_CHAINS = 12, PEAK_MAX_LANES = 16 };
