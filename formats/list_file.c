#include "formats/list_file.h"

#include "formats/systems/lines.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

static char *trim(char *line, size_t length) {
    while (length && (line[length - 1] == ' ' || line[length - 1] == '\t'))
        line[--length] = '\0';
    return line + strspn(line, " \t");
}

bool list_file_read(const char *path, bool (*take)(void *context, char *entry, Error *error),
                    void *context, Error *error) {
    int file = strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return FAIL(error, "%s: %m", path);
    Lines lines = lines_from(file, path, NULL);
    char *line = NULL;
    size_t length = 0;
    Next next = NEXT_READY;
    bool ok = true;
    while (ok && (next = lines_next(&lines, &line, &length, error)) == NEXT_READY) {
        line = trim(line, length);
        ok = !*line || *line == '#' || take(context, line, error) ||
             FAIL_IN(error, "%s, line %" PRId64, path, lines.number);
    }
    lines_close(&lines);
    return ok && next == NEXT_END;
}

void list_file_write_entry(FILE *list, const char *name, int64_t frame) {
    fprintf(list, "%s%s", name[0] == '#' || name[0] == ' ' ? "./" : "", name);
    if (frame >= 0)
        fprintf(list, "\t%" PRId64, frame);
    fputc('\n', list);
}

char *list_file_tidy_path(char *path) {
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    while (strncmp(path, "./", 2) == 0)
        path += 1 + strspn(path + 1, "/");
    return path;
}
