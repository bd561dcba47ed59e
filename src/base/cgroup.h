// The limits of the process's control groups, in either of Linux's two versions.
#pragma once

#include <stdint.h>

// Each is the least that the process's group or one above it allows; INT64_MAX for no limit.
// `root` goes before the paths in /proc and /sys, and is empty except in tests.
int64_t cgroup_cores(const char *root);
int64_t cgroup_memory_bytes(const char *root);
