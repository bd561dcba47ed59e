// The limits of control groups, in made-up copies of /proc and /sys.
#include "support/check.h"

#include "base/cgroup.h"
#include "base/file.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *walk) {
    (void)facts, (void)kind, (void)walk;
    return remove(path);
}

// `files` holds paths and their contents in turn, up to a NULL.
static void expect_limits(const char *const *files, int64_t cores, int64_t bytes) {
    char root[] = "/tmp/runnel-XXXXXX";
    assert_non_null(mkdtemp(root));
    Arena *arena = arena_create(NULL);
    for (; *files; files += 2) {
        char *path = arena_printf(arena, "%s/%s", root, files[0]);
        for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
            mkdir(arena_copy(arena, path, slash - path), S_IRWXU);
        }
        assert_ok(file_save(arena, path, string_from(files[1])));
    }
    arena_free(arena);
    assert_int_equal(cgroup_cores(root), cores);
    assert_int_equal(cgroup_memory_bytes(root), bytes);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

#define FILES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void a_service_is_limited_by_its_slice_too(void **state) {
    (void)state;
    expect_limits(FILES("proc/self/cgroup", "0::/slice/unit\n",         //
                        "sys/fs/cgroup/slice/cpu.max", "250000 100000", //
                        "sys/fs/cgroup/slice/memory.max", "9000",       //
                        "sys/fs/cgroup/slice/unit/cpu.max", "max 100000",
                        "sys/fs/cgroup/slice/unit/memory.max", "5000"),
                  2, 5000);
}

static void a_container_sees_its_group_at_the_top(void **state) {
    (void)state;
    expect_limits(FILES("proc/self/cgroup", "0::/\n", "sys/fs/cgroup/cpu.max", "50000 100000"), 1,
                  INT64_MAX);
    expect_limits(FILES("proc/self/cgroup", "3:cpuset:/\n2:cpu,cpuacct:/box\n1:memory:/box\n",
                        "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000",
                        "sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000",
                        "sys/fs/cgroup/memory/memory.limit_in_bytes", "7000"),
                  3, 7000);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_service_is_limited_by_its_slice_too),
                                       cmocka_unit_test(a_container_sees_its_group_at_the_top)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
