#include "base/machine.h"

#include "base/util.h"

#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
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

// Where a control group of version 2, or one controller of version 1, has a limit.
typedef struct {
    const char *controller; // "" for version 2
    const char *file;       // holds "max", a number, or a quota and its period
    const char *period_file;
} GroupLimit;

// A line is "NUMBER:CONTROLLER,...:GROUP".
static bool find_group(const char *controller, char group[PATH_MAX]) {
    FILE *file = fopen("/proc/self/cgroup", "re");
    bool found = false;
    for (char line[PATH_MAX]; file && !found && fgets(line, sizeof line, file);) {
        char *rest = line;
        strsep(&rest, ":");
        char *names = strsep(&rest, ":");
        while (rest && names && !found)
            found = strcmp(strsep(&names, ","), controller) == 0;
        if (found)
            snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
    }
    if (file)
        fclose(file);
    return found;
}

static bool read_setting(const char *controller, const char *group, const char *file,
                         char text[PATH_MAX]) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s%s%s/%s", *controller ? "/" : "", controller,
             group, file);
    return text_after(path, "", text);
}

// The lowest on the way from this process's control group to the root.
static double group_limit(GroupLimit kind) {
    char group[PATH_MAX];
    double lowest = INFINITY;
    if (!find_group(kind.controller, group))
        return lowest;
    for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
        char text[PATH_MAX], *rest = NULL;
        *end = '\0';
        if (!read_setting(kind.controller, group, kind.file, text))
            continue;
        double limit = strtod(text, &rest), period = strtod(rest, NULL);
        if (kind.period_file && read_setting(kind.controller, group, kind.period_file, text))
            period = strtod(text, NULL);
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
    double version_2 =
        group_limit((GroupLimit){.controller = "", .file = "cpu.max", .period_file = NULL});
    double version_1 = group_limit((GroupLimit){
        .controller = "cpu", .file = "cpu.cfs_quota_us", .period_file = "cpu.cfs_period_us"});
    return (int)fmin(cores, ceil(fmin(version_1, version_2)));
}

size_t machine_memory(void) {
    static const GroupLimit LIMITS[] = {{"", "memory.max", NULL},
                                        {"", "memory.high", NULL},
                                        {"memory", "memory.limit_in_bytes", NULL}};
    double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    for (int i = 0; i < COUNT_OF(LIMITS); i++)
        bytes = fmin(bytes, group_limit(LIMITS[i]));
    return (size_t)bytes;
}

void machine_allow_open_files(int count) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= (rlim_t)count)
        return;
    limit.rlim_cur = MIN((rlim_t)count, limit.rlim_max);
    setrlimit(RLIMIT_NOFILE, &limit);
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
