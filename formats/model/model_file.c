#include "formats/model/model_file.h"

#include "base/util.h"
#include "formats/model/older_releases.h"
#include "formats/model/portable/portable_model.h"
#include "formats/model/tensorflow/graph_def.h"
#include "formats/model/tensorflow/graph_model.h"
#include "formats/model/torch/torch_archive.h"
#include "formats/model/torch/torch_model.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

ModelFormat model_file_format(const char *path) {
    struct stat status;
    char start[4096] = {0}; // enough to tell the formats apart
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!file)
        return FORMAT_NONE;
    size_t length = fread(start, 1, sizeof start - 1, file);
    fclose(file);
    if (memcmp(start, "PK\3\4", 4) == 0) // a zip archive
        return FORMAT_TORCH;
    if (memcmp(start, "\211HDF", 4) == 0)
        return dp_model_is_in(path) ? FORMAT_DP : FORMAT_NONE;
    if (graph_def_starts((Blob){start, length}))
        return FORMAT_GRAPH;
    return strstr(start, "@class") && strstr(start, "model:") ? FORMAT_YAML : FORMAT_NONE;
}

bool model_file_probe(const char *path) {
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
    switch (file->format) {
    case FORMAT_TORCH: return torch_model_read(file, branch, error);
    case FORMAT_DP: return dp_model_read(file, error);
    case FORMAT_YAML: return yaml_model_read(file, error);
    case FORMAT_GRAPH: return graph_model_read(file, error);
    default: return FAIL(error, "not a DeePMD-kit model in a format that is read, or damaged");
    }
}

bool model_file_open(ModelFile *file, const char *path, const char *branch, Budget *budget,
                     Error *error) {
    *file = (ModelFile){.path = path,
                        .format = model_file_format(path),
                        .arena = {.budget = budget, .block_bytes = 256 * KIB}};
    file->tensors = node_new(&file->arena, NODE_MAP, error);
    file->conventions = node_new(&file->arena, NODE_MAP, error);
    if (!file->tensors || !file->conventions || !read_model(file, branch, error) ||
        !older_releases_complete(file, error))
        return FAIL_IN(error, "%s", path);
    return !branch || file->branch || strcasecmp(branch, "Default") == 0 ||
           FAIL(error, "%s: a single-task model has no branch '%s'", path, branch);
}

void model_file_close(ModelFile *file) {
    Error ignored; // nothing was written
    h5_close(&file->h5, &ignored);
    torch_archive_close(file->archive);
    arena_free(&file->arena);
    file->archive = NULL;
}

bool model_file_check_writable(const ModelFile *file, Error *error) {
    if (file->format != FORMAT_TORCH && file->format != FORMAT_DP)
        return FAIL(error,
                    "%s: -o writes .pt, .pth and .dp models; for this one, give the printed "
                    "values to dp change-bias -b",
                    file->path);
    const Node *bias = node_get(file->tensors, "out_bias"),
               *std = node_get(file->tensors, "out_std");
    return (bias && std && std->tensor->rank == bias->tensor->rank &&
            memcmp(std->tensor->shape, bias->tensor->shape, sizeof std->tensor->shape) == 0) ||
           FAIL(error, "%s has no out_bias and out_std to write to", file->path);
}

// Copies the file to `out`, or hashes it.
static bool read_through(const char *path, FILE *out, XXH3_state_t *hash, Error *error) {
    FILE *from = fopen(path, "re");
    if (!from)
        return FAIL(error, "%s: %m", path);
    char block[64 * KIB];
    while (!feof(from) && !ferror(from)) {
        size_t size = fread(block, 1, sizeof block, from);
        if (out)
            fwrite(block, 1, size, out);
        else
            XXH3_64bits_update(hash, block, size);
    }
    bool ok = !ferror(from) || FAIL(error, "cannot read %s", path);
    fclose(from);
    return ok;
}

bool model_file_hash(const ModelFile *file, uint64_t *hash, Error *error) {
    XXH3_state_t state;
    XXH3_64bits_reset(&state);
    bool ok = read_through(file->path, NULL, &state, error);
    *hash = XXH3_64bits_digest(&state);
    return ok;
}

static bool patch(const ModelFile *file, const char *name, const double *by_type, int types,
                  Output *output, Error *error) {
    const Tensor *tensor = node_get(file->tensors, name)->tensor;
    Arena arena = {.budget = file->arena.budget};
    const double *values = model_file_changed_values(tensor, by_type, types, &arena, error);
    bool ok = values && (file->format == FORMAT_DP
                             ? dp_model_patch(tensor, values, output, error)
                             : torch_archive_patch(tensor, values, fileno(output->stream), error));
    arena_free(&arena);
    return ok || FAIL_IN(error, "cannot write %s to %s", name, output->name);
}

bool model_file_write(const ModelFile *file, const NewBias *bias, Output *output, Error *error) {
    if (!output->temporary[0])
        return FAIL(error, "%s: a model must go to a regular file", output->name);
    return read_through(file->path, output->stream, NULL, error) && output_sync(output, error) &&
           patch(file, "out_bias", bias->bias, bias->types, output, error) &&
           patch(file, "out_std", bias->std, bias->types, output, error);
}
