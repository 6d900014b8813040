// A library for LD_PRELOAD that makes the file system fail. $FAULT is one of:
//
//     kill, full   at call number $FAULT_STEP of those that change files, the process is killed, or
//                  the disk is full from then on. It prints "fault" then.
//     term         at that call, it gets SIGTERM
//     machine      it has 64 cores, and the control groups that the folder $FAULT_ROOT holds
//     no-locks     no file can be locked
//     read-only    no file can be opened for writing
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static bool is_fault(const char *kind, int number) {
    const char *fault = getenv("FAULT");
    bool same = fault && strcmp(fault, kind) == 0;
    if (same)
        errno = number;
    return same;
}

static bool is_full(void) {
    static atomic_long calls;
    const char *text = getenv("FAULT_STEP");
    long step = text ? strtol(text, NULL, 10) : 0, call = ++calls;
    if (call == step && write(STDOUT_FILENO, "fault\n", 6) > 0 &&
        (is_fault("kill", 0) || is_fault("term", 0)))
        raise(is_fault("kill", 0) ? SIGKILL : SIGTERM);
    return call >= step && is_fault("full", ENOSPC);
}

// Only every 16th write counts as a step, since all but a few are alike.
ssize_t pwrite(int file, const void *data, size_t bytes, off_t offset) {
    static atomic_long writes;
    return ++writes % 16 == 0 && is_full() ? -1 : REAL(pwrite)(file, data, bytes, offset);
}

int fsync(int file) {
    return is_full() ? -1 : REAL(fsync)(file);
}

int rename(const char *from, const char *to) {
    return is_full() ? -1 : REAL(rename)(from, to);
}

int unlink(const char *path) {
    is_full();
    return REAL(unlink)(path);
}

int flock(int file, int operation) {
    return is_fault("no-locks", ENOLCK) ? -1 : REAL(flock)(file, operation);
}

int open(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    bool writes = (flags & O_ACCMODE) != O_RDONLY;
    return writes && is_fault("read-only", EROFS) ? -1 : REAL(open)(path, flags, mode);
}

int sched_getaffinity(pid_t process, size_t bytes, cpu_set_t *allowed) {
    if (!is_fault("machine", 0))
        return REAL(sched_getaffinity)(process, bytes, allowed);
    CPU_ZERO_S(bytes, allowed);
    for (int core = 0; core < 64; core++)
        CPU_SET_S(core, bytes, allowed);
    return 0;
}

FILE *fopen(const char *path, const char *mode) {
    char moved[PATH_MAX];
    const char *root = getenv("FAULT_ROOT");
    if (root && is_fault("machine", 0) && strstr(path, "/cgroup")) {
        snprintf(moved, sizeof moved, "%s%s", root, path);
        path = moved;
    }
    return strpbrk(mode, "wa+") && is_fault("read-only", EROFS) ? NULL : REAL(fopen)(path, mode);
}

// HDF5 calls them by these names.
ssize_t pwrite64(int file, const void *data, size_t bytes, off64_t offset)
    __attribute__((alias("pwrite")));
int open64(const char *path, int flags, ...) __attribute__((alias("open")));
