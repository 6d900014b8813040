#include "formats/checkpoint/model_file.h"

#include "base/util.h"
#include "formats/checkpoint/torch_archive.h"
#include "formats/checkpoint/torch_model.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static ModelFormat model_file_format(const char *path) {
    struct stat status;
    char start[4] = {0};
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return FORMAT_NONE;
    size_t length = fread(start, 1, sizeof start, file);
    fclose(file);
    return length == 4 && memcmp(start, "PK\3\4", 4) == 0 ? FORMAT_TORCH : FORMAT_NONE;
}

bool model_file_is_meant(const char *path) {
    static const char *const ENDINGS[] = {".pt",  ".pth", ".pb",  ".dp", ".yaml",
                                          ".yml", ".pte", ".pt2", ".hlo"};
    struct stat status;
    const char *ending = strrchr(path, '.');
    for (int i = 0; ending && i < COUNT_OF(ENDINGS); i++)
        if (strcmp(ending, ENDINGS[i]) == 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            return true;
    return model_file_format(path) != FORMAT_NONE;
}

static bool read_model(ModelFile *file, const char *branch, Error *error) {
    if (file->format == FORMAT_NONE)
        return FAIL(error, "not a DeePMD-kit model file");
    file->archive = torch_archive_open(file->path, &file->arena, error);
    return file->archive &&
           torch_model_read(file, torch_archive_root(file->archive), branch, error);
}

bool model_file_open(ModelFile *file, const char *path, const char *branch, Budget *budget,
                     Error *error) {
    *file = (ModelFile){.path = path,
                        .format = model_file_format(path),
                        .arena = {.budget = budget, .block_bytes = 256 * KIB}};
    return read_model(file, branch, error) || FAIL_IN(error, "%s", path);
}

void model_file_close(ModelFile *file) {
    torch_archive_close(file->archive);
    arena_free(&file->arena);
    file->archive = NULL;
}
