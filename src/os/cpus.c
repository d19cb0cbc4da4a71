/* How many CPUs this process may use, and which a thread is on. */
#include "os/os.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __linux__
/* Reads up to two numbers from a file. What is missing or is no number, as "max", reads as 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char path[PATH_MAX + 32], text[64] = "", *rest;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file) {
        if (!fgets(text, sizeof text, file)) text[0] = '\0';
        fclose(file);
    }
    numbers[0] = strtoll(text, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

/* The quota of one cgroup, of either version, in CPUs rounded up. */
static size_t quota_of(const char *folder, bool unified) {
    long long quota[2], period[2];
    read_numbers(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (quota[0] <= 0) return SIZE_MAX;
    period[0] = quota[1];
    if (!unified) read_numbers(folder, "cpu.cfs_period_us", period);
    return period[0] > 0 ? (size_t)((quota[0] - 1) / period[0] + 1) : SIZE_MAX;
}

/* The least quota from `group` up to the root. In a container the root is the container's group,
 * and folders that it cannot see set no limit. */
static size_t quota_above(const char *group, bool unified) {
    const char *root = unified ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s%s", root, strcmp(group, "/") ? group : "");
    for (size_t least = SIZE_MAX;;) {
        size_t quota = quota_of(folder, unified);
        least = MIN(least, quota);
        char *slash = strrchr(folder + strlen(root), '/');
        if (!slash) return least;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    for (char *rest, *name = strtok_r(controllers, ",", &rest); name;
         name = strtok_r(NULL, ",", &rest))
        if (!strcmp(name, "cpu")) return true;
    return false;
}

static size_t cgroup_quota(void) {
    size_t least = SIZE_MAX;
    FILE *file = fopen("/proc/self/cgroup", "re");
    if (!file) return least;
    /* Each line is ID:CONTROLLERS:GROUP, with no controllers in the unified hierarchy. */
    for (char line[PATH_MAX]; fgets(line, sizeof line, file);) {
        line[strcspn(line, "\n")] = '\0';
        char *controllers = strchr(line, ':');
        char *group = controllers ? strchr(++controllers, ':') : NULL;
        if (!group) continue;
        *group++ = '\0';
        bool unified = !*controllers;
        size_t quota = unified || lists_cpu(controllers) ? quota_above(group, unified) : SIZE_MAX;
        least = MIN(least, quota);
    }
    fclose(file);
    return least;
}

size_t weir__cpu_count(void) {
    cpu_set_t sets[8]; /* room for the 8,192 CPUs that a kernel can be built for */
    if (sched_getaffinity(0, sizeof sets, sets)) return 1;
    size_t allowed = (size_t)CPU_COUNT_S(sizeof sets, sets), quota = cgroup_quota();
    return MIN(allowed, quota);
}

int weir__cpu(void) { return sched_getcpu(); }
#else
size_t weir__cpu_count(void) {
    long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (size_t)online : 1;
}

int weir__cpu(void) { return -1; }
#endif
