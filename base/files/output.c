#include "base/files/output.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <ftw.h>
#include <libgen.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".partial"
enum { TAG_DIGITS = 8, PIECE_DIGITS = 6, MAX_PIECES = 1000000 };

static bool check_absent(const Output *output, Error *error) {
    if (!output->overwrite && !output->is_folder && access(output->target, F_OK) == 0)
        return FAIL(error, "%s exists; use -f to overwrite it", output->name);
    return true;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(const char *path) {
    nftw(path, remove_entry, 8, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

// The length of ".TAG.partial" if the text is that, with or without the number of a file that was
// set aside; else 0.
static size_t temporary_ending(const char *text) {
    size_t length = 1 + TAG_DIGITS + strlen(SUFFIX);
    if (text[0] != '.' || strspn(text + 1, "0123456789abcdef") != TAG_DIGITS ||
        strncmp(text + 1 + TAG_DIGITS, SUFFIX, strlen(SUFFIX)) != 0)
        return 0;
    const char *rest = text + length;
    bool is_piece =
        rest[0] == '.' && strspn(rest + 1, "0123456789") == PIECE_DIGITS && !rest[1 + PIECE_DIGITS];
    return !*rest || is_piece ? length : 0;
}

// A run holds a lock on its temporary file. Where locks do not work, the file's age has to tell.
static bool is_abandoned(const char *path) {
    enum { DAY_SECONDS = 24 * 3600 };
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    if (file < 0)
        return errno == ENOENT;
    struct stat status;
    bool abandoned =
        flock(file, LOCK_SH | LOCK_NB) == 0 || (errno != EWOULDBLOCK && fstat(file, &status) == 0 &&
                                                status.st_mtime + DAY_SECONDS < time(NULL));
    close(file);
    return abandoned;
}

static void remove_leftovers(const char *target) {
    char path[PATH_MAX + NAME_MAX];
    const char *slash = strrchr(target, '/');
    const char *base = slash ? slash + 1 : target;
    DIR *folder = opendir(dirname(memcpy(path, target, strlen(target) + 1)));
    if (!folder)
        return;
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strncmp(entry->d_name, base, strlen(base)) != 0)
            continue;
        const char *ending = entry->d_name + strlen(base);
        int length = (int)temporary_ending(ending);
        snprintf(path, sizeof path, "%s%.*s", target, length, ending);
        if (!length || !is_abandoned(path))
            continue;
        snprintf(path, sizeof path, "%s%s", target, ending);
        remove_tree(path);
    }
    closedir(folder);
}

static bool create_temporary(Output *output, const char *path, Error *error) {
    FILE *stream = !output->is_folder       ? fopen(path, "w+xe")
                   : mkdir(path, 0777) == 0 ? fopen(path, "re")
                                            : NULL;
    if (!stream)
        return FAIL(error, "cannot write %s: %m", output->name);
    flock(fileno(stream), LOCK_EX | LOCK_NB);
    if (output->stream)
        fclose(output->stream);
    output->stream = stream;
    return true;
}

static bool start(Output *output, Error *error) {
    size_t length = strlen(output->name);
    while (output->is_folder && length > 1 && output->name[length - 1] == '/')
        length--;
    if (!realpath(output->name, output->target))
        snprintf(output->target, sizeof output->target, "%.*s", (int)length, output->name);
    remove_leftovers(output->target);
    if (!check_absent(output, error))
        return false;

    char path[PATH_MAX];
    uint32_t tag = 0;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return FAIL(error, "cannot name a temporary file: %m");
    if (snprintf(path, sizeof path, "%s.%08x" SUFFIX, output->target, tag) >= PATH_MAX)
        return FAIL(error, "cannot write %s: the path is too long", output->name);
    if (!create_temporary(output, path, error))
        return false;
    memcpy(output->temporary, path, sizeof path);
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
    return start(output, error);
}

bool output_open_folder(Output *output, const char *name, Error *error) {
    *output = (Output){.name = name, .is_folder = true};
    DIR *folder = opendir(name);
    int entries = !folder && errno == ENOTDIR ? 3 : 0;
    while (folder && entries < 3 && readdir(folder))
        entries++;
    if (folder)
        closedir(folder);
    if (entries == 3) // more than . and ..
        return FAIL(error, "%s exists; name a new or empty folder, as -f replaces only files",
                    name);
    return start(output, error);
}

const char *output_aside_path(const Output *output, int number, char path[ASIDE_PATH_SIZE]) {
    char *digits = stpcpy(stpcpy(path, output->temporary), ".");
    digits[PIECE_DIGITS] = '\0';
    for (int i = PIECE_DIGITS - 1; i >= 0; i--, number /= 10)
        digits[i] = (char)('0' + number % 10);
    return path;
}

bool output_set_aside(Output *output, Error *error) {
    char path[ASIDE_PATH_SIZE];
    if (output->aside_count == MAX_PIECES)
        return FAIL(error, "%s would have more than %d files", output->name, MAX_PIECES);
    if (!output_sync(output, error))
        return false;
    if (rename(output->temporary, output_aside_path(output, output->aside_count++, path)) != 0)
        return FAIL(error, "cannot write %s: %m", output->name);
    output->syncing_bytes = 0;
    return create_temporary(output, output->temporary, error);
}

void output_start_sync(Output *output) {
    const off_t step = 2 << 20;
    struct stat status;
    if (fstat(fileno(output->stream), &status) != 0 ||
        status.st_size < output->syncing_bytes + step)
        return;
    sync_file_range(fileno(output->stream), output->syncing_bytes, step, SYNC_FILE_RANGE_WRITE);
    output->syncing_bytes += step;
}

// One sync of the whole file system is faster than many, but waits for other programs' data too.
static bool sync_tree(Output *output) {
    enum { MAX_SYNCS = 1000 };
    FTS *tree = fts_open((char *[]){output->temporary, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool done = false;
    for (int count = 0; tree && count < MAX_SYNCS; count++) {
        errno = 0;
        const FTSENT *entry = fts_read(tree);
        done = !entry && !errno;
        int file = entry ? open(entry->fts_path, O_RDONLY | O_CLOEXEC) : -1;
        if (file < 0)
            break;
        // Some file systems cannot sync a folder.
        bool ok = entry->fts_info == FTS_D || fsync(file) == 0 || entry->fts_info == FTS_DP;
        close(file);
        if (!ok) {
            fts_close(tree);
            return false;
        }
    }
    if (tree)
        fts_close(tree);
    return done || syncfs(fileno(output->stream)) == 0;
}

bool output_sync(Output *output, Error *error) {
    if (!output->stream)
        return true;
    if (output->is_folder)
        return sync_tree(output) || FAIL(error, "cannot write %s: %m", output->name);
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
    output_sync_folder_of(output->target);
    return true;
}

void output_sync_folder_of(const char *file) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", file);
    int folder = open(dirname(path), O_RDONLY | O_CLOEXEC);
    if (folder >= 0) {
        fsync(folder); // some file systems refuse; the file itself is safe either way
        close(folder);
    }
}

void output_drop_set_aside(Output *output) {
    char path[ASIDE_PATH_SIZE];
    while (output->temporary[0] && output->aside_count > 0)
        unlink(output_aside_path(output, --output->aside_count, path));
}

// Resolves links, also where the file itself does not exist yet.
static bool resolve(const char *path, char resolved[2 * PATH_MAX]) {
    char folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    if (realpath(path, resolved))
        return true;
    snprintf(folder, sizeof folder, "%s", path);
    if (!realpath(dirname(folder), resolved))
        return false;
    snprintf(resolved + strlen(resolved), PATH_MAX + 1, "/%s", slash ? slash + 1 : path);
    return true;
}

bool output_goes_to(const Output *output, const char *path) {
    char first[2 * PATH_MAX], second[2 * PATH_MAX];
    return output->temporary[0] && resolve(output->target, first) && resolve(path, second) &&
           strcmp(first, second) == 0;
}

bool output_same_target(const Output *a, const Output *b) {
    return b->temporary[0] && output_goes_to(a, b->target);
}

void output_close(Output *output) {
    if (output->stream && output->stream != stdout)
        fclose(output->stream);
    output_drop_set_aside(output);
    if (output->temporary[0])
        remove_tree(output->temporary);
    output->stream = NULL;
    output->temporary[0] = '\0';
}
