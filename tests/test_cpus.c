/* The default size of a pool in a container. This program replaces fopen(), so that it can show the
 * library any cgroup without the privilege to make one. */
#include "support.h"

#include <errno.h>
#include <stdio.h>

/* Paths and their contents, in turn, up to a NULL. */
static const char *const *files;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
FILE *fopen(const char *path, const char *mode) {
    for (const char *const *file = files; file && *file; file += 2) {
        if (strcmp(path, file[0]) == 0) return fmemopen((void *)file[1], strlen(file[1]), "r");
    }
    errno = ENOENT;
    return NULL;
}

static size_t workers_given(const char *const *given) {
    files = given;
    weir_runtime *runtime = weir_runtime_new(NULL);
    files = NULL;
    size_t workers = weir_runtime_workers(runtime);
    weir_runtime_free(runtime);
    return workers;
}

#define WORKERS(...) workers_given((const char *const[]){"/proc/self/cgroup", __VA_ARGS__, NULL})

static void quota_is_rounded_up_to_whole_workers(void **state) {
    assert_int_equal(WORKERS("0::/\n", "/sys/fs/cgroup/cpu.max", "100000 100000\n"), 1);
    assert_int_equal(WORKERS("0::/\n", "/sys/fs/cgroup/cpu.max", "1000 100000\n"), 1);
    assert_int_equal(WORKERS("0::/\n", "/sys/fs/cgroup/cpu.max", "150000 100000\n"),
                     workers_given(NULL) > 1 ? 2 : 1);
}

static void least_quota_on_the_way_to_the_root_counts(void **state) {
    assert_int_equal(WORKERS("0::/pod/app\n", "/sys/fs/cgroup/pod/app/cpu.max", "max 100000\n",
                             "/sys/fs/cgroup/pod/cpu.max", "50000 100000\n"),
                     1);
}

static void quota_of_the_first_cgroup_version_counts(void **state) {
    assert_int_equal(WORKERS("5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n",
                             "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "100000\n",
                             "/sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n"),
                     1);
}

static void absent_or_unreadable_quota_is_no_limit(void **state) {
    size_t all = workers_given(NULL);
    assert_int_equal(WORKERS("0::/\n", "/sys/fs/cgroup/cpu.max", "max 100000\n"), all);
    assert_int_equal(WORKERS("0::/\n", "/sys/fs/cgroup/cpu.max", "100000 0\n"), all);
    assert_int_equal(WORKERS("4:cpu:/\n", "/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n"), all);
    assert_int_equal(WORKERS("nonsense\n"), all);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quota_is_rounded_up_to_whole_workers),
        cmocka_unit_test(least_quota_on_the_way_to_the_root_counts),
        cmocka_unit_test(quota_of_the_first_cgroup_version_counts),
        cmocka_unit_test(absent_or_unreadable_quota_is_no_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
