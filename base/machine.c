#include "base/machine.h"

#include "base/util.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

// Copies the rest of the first line of a file that contains `marker`.
static bool text_after(const char *path, const char *marker, char out[PATH_MAX]) {
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    const char *found = NULL;
    while (!found && fgets(out, PATH_MAX, file))
        found = strstr(out, marker);
    fclose(file);
    if (!found)
        return false;
    found += strlen(marker);
    memmove(out, found, strlen(found) + 1);
    out[strcspn(out, "\n")] = '\0';
    return true;
}

// The lowest limit on the way from this process's control group to the root. A file holds "max",
// a number, or a quota and its period.
static double group_limit(const char *marker, const char *mount, const char *file) {
    char group[PATH_MAX];
    double lowest = INFINITY;
    if (!text_after("/proc/self/cgroup", marker, group))
        return lowest;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char path[2 * PATH_MAX];
        char text[PATH_MAX];
        *end = '\0';
        snprintf(path, sizeof path, "%s%s/%s", mount, group, file);
        if (!text_after(path, "", text))
            continue;
        char *rest = NULL;
        double limit = strtod(text, &rest);
        double period = strtod(rest, NULL);
        if (limit > 0)
            lowest = fmin(lowest, period > 0 ? limit / period : limit);
    }
    return lowest;
}

int machine_cores(void) {
    cpu_set_t allowed[8];
    int cores = sched_getaffinity(0, sizeof allowed, allowed) == 0
                    ? CPU_COUNT_S(sizeof allowed, allowed)
                    : 1;
    return (int)fmin(cores, ceil(group_limit("0::", "/sys/fs/cgroup", "cpu.max")));
}

size_t machine_memory(void) {
    double physical = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double version_2 = group_limit("0::", "/sys/fs/cgroup", "memory.max");
    double version_1 = group_limit(":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes");
    return (size_t)fmin(physical, fmin(version_1, version_2));
}

static size_t status_bytes(const char *field) {
    char text[PATH_MAX];
    return text_after("/proc/self/status", field, text) ? strtoull(text, NULL, 10) * KIB : 0;
}

size_t machine_resident_bytes(void) {
    return status_bytes("VmRSS:");
}

size_t machine_peak_bytes(void) {
    return status_bytes("VmHWM:"); // getrusage would include the process that started this one
}

double machine_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

bool machine_beside_program(const char *relative, char out[PATH_MAX]) {
    char path[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", out))
        return false;
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(out, '/') - out), out, relative);
    return realpath(path, out) != NULL;
}
