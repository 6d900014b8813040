#include "stats/prepare/stat_file.h"

#include "base/elements.h"
#include "formats/hdf5/h5_file.h"

#include <string.h>

typedef struct {
    H5File file;
    Arena arena;
    const char *root; // the group named after the types
    Error *error;
} Writer;

#define PATH(writer, format, ...)                                                                  \
    arena_printf(&(writer)->arena, (writer)->error, "%s/" format, (writer)->root, __VA_ARGS__)

static bool write_values(Writer *writer, const char *path, const void *values, int rows,
                         int width) {
    Blob bytes = {values, (size_t)rows * (width ? width : 1) * sizeof(double)};
    return path && h5_write_chunk(&writer->file, path, NUMBER_F64, rows, width, COMPRESSION_NONE,
                                  bytes, writer->error);
}

// Empty slots count, as zeros.
static bool write_block(Writer *writer, const Prepared *prepared, int number, bool whole) {
    const InputBlock *block = &prepared->blocks[number];
    const int types = prepared->model.types.count;
    char name[41];
    bool exists = false;
    const char *group = input_block_name(block, types, whole, name, writer->error)
                            ? PATH(writer, "%s", name)
                            : NULL;
    bool ok = group && h5_exists(&writer->file, group, &exists, writer->error);
    if (!ok || exists)
        return ok;
    double slots = 0;
    for (int i = 0; i < block->slot_count; i++)
        slots += block->slots[i];
    ok = h5_make_group(&writer->file, group, writer->error);
    for (int type = 0; ok && type < types; type++) {
        const EnvironmentSums *sums = &prepared->neighbors->cutoffs[number].sums[type];
        double count = slots * (double)prepared->neighbors->type_atoms[type];
        const double radial[] = {count, sums->radial, sums->radial_squares};
        const double angular[] = {3 * count, sums->angular, sums->angular_squares};
        ok = write_values(writer, PATH(writer, "%s/r_%d", name, type), radial, 3, 0) &&
             (block->radial ||
              write_values(writer, PATH(writer, "%s/a_%d", name, type), angular, 3, 0));
    }
    return ok;
}

static bool write_types(Writer *writer, const Prepared *prepared) {
    const Result *result = &prepared->result;
    double bias[MAX_TYPES], std[MAX_TYPES];
    const char *names[MAX_TYPES];
    int observed = 0;
    for (int i = 0; i < result->type_count; i++) {
        bias[i] = result->types[i].bias;
        std[i] = result->types[i].std;
        if (prepared->neighbors->type_atoms[i])
            names[observed++] = result->types[i].name;
    }
    elements_sort(names, observed);
    char *texts = arena_zeroed(&writer->arena, observed, MAX_TYPE_NAME + 1, writer->error);
    const char *path = PATH(writer, "%s", "observed_type");
    for (int i = 0; texts && i < observed; i++)
        stpcpy(texts + (size_t)i * (MAX_TYPE_NAME + 1), names[i]);
    return texts && path &&
           h5_write_texts(&writer->file, path, texts, observed, MAX_TYPE_NAME + 1, writer->error) &&
           write_values(writer, PATH(writer, "%s", "bias_atom_energy"), bias, result->type_count,
                        1) &&
           write_values(writer, PATH(writer, "%s", "std_atom_energy"), std, result->type_count, 1);
}

static bool write_all(Writer *writer, const Prepared *prepared) {
    const Model *model = &prepared->model;
    char *root = arena_alloc(&writer->arena, model->types.count, MAX_TYPE_NAME + 2, writer->error),
         *end = root;
    for (int i = 0; root && i < model->types.count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), model->type_names[i]);
    writer->root = root;
    bool ok =
        root && h5_make_group(&writer->file, root, writer->error) && write_types(writer, prepared);
    // Of blocks with the same name the first is written, so those that are needed go first.
    for (int needed = 1; needed >= 0; needed--)
        for (int i = 0; ok && i < prepared->block_count; i++) {
            const Cutoff *within = &prepared->blocks[i].within;
            ok = !within->with_sums || prepared->blocks[i].needs_sums != needed ||
                 (write_block(writer, prepared, i, false) &&
                  (within->smooth_from != floor(within->smooth_from) ||
                   write_block(writer, prepared, i, true)));
        }
    for (const ParameterSums *each = prepared->parameters; ok && each < prepared->parameters + 2;
         each++)
        ok = !each->width ||
             write_values(writer, PATH(writer, "%s", each->array), each->sums, each->width, 3);
    return ok;
}

bool stat_file_write(const Prepared *prepared, const Output *output, Error *error) {
    Writer writer = {.error = error};
    Error ignored;
    bool ok = (output->temporary[0] ||
               FAIL(error, "%s: statistics must go to a regular file", output->name)) &&
              h5_create(&writer.file, output->temporary, output->name, error) &&
              write_all(&writer, prepared);
    arena_free(&writer.arena);
    return h5_close(&writer.file, ok ? error : &ignored) && ok;
}
