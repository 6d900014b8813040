#include "base/output.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check_absent(const Output *output, Error *error) {
    if (!output->overwrite && access(output->target, F_OK) == 0)
        return FAIL(error, "%s exists; use -f to overwrite it", output->name);
    return true;
}

bool output_open(Output *output, const char *name, bool overwrite, Error *error) {
    *output = (Output){.name = name, .overwrite = overwrite};
    if (!name)
        return true;
    struct stat status;
    if (strcmp(name, "-") == 0 || strcmp(name, "/dev/stdout") == 0) {
        output->stream = stdout;
        return true;
    }
    if (stat(name, &status) == 0 && !S_ISREG(status.st_mode)) {
        output->stream = fopen(name, "we");
        return output->stream || FAIL(error, "cannot write %s: %m", name);
    }
    if (!realpath(name, output->target))
        snprintf(output->target, sizeof output->target, "%s", name);
    if (!check_absent(output, error))
        return false;

    char path[PATH_MAX];
    uint32_t tag = 0;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return FAIL(error, "cannot name a temporary file: %m");
    if (snprintf(path, sizeof path, "%s.%08x.partial", output->target, tag) >= PATH_MAX)
        return FAIL(error, "cannot write %s: the path is too long", name);
    output->stream = fopen(path, "w+xe");
    if (!output->stream)
        return FAIL(error, "cannot write %s: %m", name);
    memcpy(output->temporary, path, sizeof path);
    return true;
}

void output_start_sync(Output *output) {
    const off_t step = 8 << 20;
    struct stat status;
    if (fstat(fileno(output->stream), &status) != 0 ||
        status.st_size < output->syncing_bytes + step)
        return;
    sync_file_range(fileno(output->stream), output->syncing_bytes, step, SYNC_FILE_RANGE_WRITE);
    output->syncing_bytes += step;
}

bool output_sync(Output *output, Error *error) {
    if (!output->stream)
        return true;
    if (fflush(output->stream) != 0 || (output->temporary[0] && fsync(fileno(output->stream)) != 0))
        return FAIL(error, "cannot write %s: %m", output->name);
    return !ferror(output->stream) || FAIL(error, "cannot write %s", output->name);
}

bool output_commit(Output *output, Error *error) {
    if (!output_sync(output, error))
        return false;
    if (!output->temporary[0])
        return true;
    if (!check_absent(output, error))
        return false;
    if (rename(output->temporary, output->target) != 0)
        return FAIL(error, "cannot write %s: %m", output->name);
    output->temporary[0] = '\0';

    char path[PATH_MAX];
    int folder = open(dirname(memcpy(path, output->target, sizeof path)), O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder); // some file systems refuse; the file itself is safe either way
        close(folder);
    }
    return true;
}

void output_close(Output *output) {
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    if (output->temporary[0])
        unlink(output->temporary);
    output->stream = NULL;
    output->temporary[0] = '\0';
}
