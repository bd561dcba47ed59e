// Finding the process's control groups, and reading their limits.
#include "base/cgroup.h"

#include "base/checked.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

// Leaves the numbers alone where the file is absent or says "max".
static void read_numbers(const char *folder, const char *name, long *first, long *second) {
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", folder, name) < (int)sizeof path;
    FILE *file = fits ? fopen(path, "re") : NULL;
    if (file) {
        int matched = fscanf(file, "%ld %ld", first, second);
        (void)matched;
        fclose(file);
    }
}

typedef int64_t GroupLimit(const char *folder, bool is_unified);

static int64_t cores_of(const char *folder, bool is_unified) {
    long quota = -1;
    long period = -1;
    read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us", &quota, &period);
    if (!is_unified && quota > 0) {
        read_numbers(folder, "cpu.cfs_period_us", &period, &period);
    }
    return quota > 0 && period > 0 ? int_max(quota / period, 1) : INT64_MAX;
}

static int64_t memory_of(const char *folder, bool is_unified) {
    long bytes = -1;
    read_numbers(folder, is_unified ? "memory.max" : "memory.limit_in_bytes", &bytes, &bytes);
    return bytes > 0 ? bytes : INT64_MAX;
}

static bool lists(char *names, const char *name) {
    bool found = false;
    while (names && !found) {
        found = strcmp(strsep(&names, ","), name) == 0;
    }
    return found;
}

// A container may see its own group as the top one, so the folders below that need not exist.
static int64_t least_limit(const char *root, const char *controller, GroupLimit *limit_of) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/self/cgroup", root);
    FILE *file = fopen(path, "re");
    if (!file) {
        return INT64_MAX;
    }
    int64_t least = INT64_MAX;
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) { // number:controllers:group
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        bool is_unified = controllers && !*controllers;
        if (!group || !(is_unified || lists(controllers, controller))) {
            continue;
        }
        group[strcmp(group, "/\n") == 0 ? 0 : strcspn(group, "\n")] = '\0';
        for (char *end = strchr(group, '\0'); end; end = strrchr(group, '/')) {
            *end = '\0';
            if (snprintf(path, sizeof path, "%s/sys/fs/cgroup/%s%s", root,
                         is_unified ? "" : controller, group) < (int)sizeof path) {
                least = int_min(least, limit_of(path, is_unified));
            }
        }
    }
    fclose(file);
    return least;
}

int64_t cgroup_cores(const char *root) {
    return least_limit(root, "cpu", cores_of);
}

int64_t cgroup_memory_bytes(const char *root) {
    return least_limit(root, "memory", memory_of);
}
