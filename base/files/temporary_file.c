#include "base/files/temporary_file.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const char *folder(void) {
    const char *given = getenv("TMPDIR");
    return given && *given ? given : "/var/tmp"; // /tmp is often memory
}

bool temporary_file_failed(Error *error) {
    return FAIL(error, "cannot use a temporary file in %s: %m; TMPDIR names the folder", folder());
}

FILE *temporary_file_open(Error *error) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dpstats-XXXXXX", folder());
    int descriptor = mkstemp(path);
    FILE *file = descriptor >= 0 && unlink(path) == 0 ? fdopen(descriptor, "w+") : NULL;
    if (!file)
        temporary_file_failed(error);
    if (!file && descriptor >= 0)
        close(descriptor);
    return file;
}

bool temporary_file_write(FILE *file, const void *data, size_t bytes, Error *error) {
    return fwrite_unlocked(data, 1, bytes, file) == bytes || temporary_file_failed(error);
}

bool temporary_file_read(FILE *file, void *out, size_t bytes, size_t offset, Error *error) {
    if (fflush(file) != 0)
        return temporary_file_failed(error);
    for (size_t done = 0; done < bytes;) {
        errno = ENODATA;
        ssize_t got = pread(fileno(file), (char *)out + done, bytes - done, (off_t)(offset + done));
        if (got <= 0)
            return temporary_file_failed(error);
        done += got;
    }
    return true;
}
