#include "pack/unread_content.h"

#include "formats/data/common/source.h"
#include "formats/data/deepmd/ignored_files.h"
#include "formats/data/examined_inputs.h"
#include "formats/hdf5/h5_attributes.h"

#include <string.h>
#include <sys/stat.h>

// Of an LMDB database's folder, the reader sees nothing else.
static bool report_files(const ReaderOptions *sources, FolderWalk *walk, bool is_database,
                         Error *error) {
    for (Next next; (next = walk_next(walk, error)) != NEXT_END;) {
        if (next == NEXT_FAILED && !walk->broken)
            return false;
        bool is_loss = false;
        if ((is_database || walk->file == FILE_OUTSIDE_SYSTEMS) &&
            !ignored_file_is_loss(sources, walk, &is_loss, error))
            return false;
        if (!is_loss)
            continue;
        Error note;
        error_set(&note, "%s: %s", walk->path,
                  is_database ? "not a part of the database" : "in no system's folder");
        source_tell(sources, sources->skipped, note.message);
    }
    return true;
}

typedef struct {
    const ReaderOptions *sources;
    int input;
    const char *group;
} Attributes;

static void report_attribute(void *context, const char *object, const char *name) {
    const Attributes *job = context;
    const ReaderOptions *sources = job->sources;
    char path[PATH_MAX];
    Error note;
    origin_join_into(job->group, strcmp(object, ".") == 0 ? "" : object, path, sizeof path);
    error_set(&note, "%s#/%s: the attribute '%s'", sources->inputs[job->input], path, name);
    if (selection_has_system(sources->selection, sources->origins[job->input], object))
        source_tell(sources, sources->skipped, note.message);
}

static bool report_attributes(const ReaderOptions *sources, int input, Error *error) {
    const InputSubset *subset = input_subset(sources->subsets, sources->inputs[input]);
    Attributes job = {.sources = sources, .input = input, .group = subset ? subset->group : ""};
    H5File file;
    Error ignored; // nothing was written
    bool ok =
        h5_open(&file, sources->inputs[input], error) &&
        h5_visit_attributes(&file, subset ? subset->group : "/", report_attribute, &job, error);
    h5_close(&file, &ignored);
    return ok;
}

bool unread_content_report(const ReaderOptions *sources, Error *error) {
    Arena arena = {.budget = sources->budget};
    ReaderOptions options = *sources;
    ExaminedInputs inputs;
    FolderWalk walk = walk_new(sources, WALK_ALL_FILES);
    walk.is_lenient = true;
    bool ok = inputs_examine(sources, &arena, &inputs, error);
    options.origins = inputs.origins;
    for (int input = 0; ok && input < sources->input_count; input++) {
        struct stat status;
        walk.input = input;
        walk.end = input + 1;
        if (inputs.kinds[input] == DATA_HDF5)
            ok = report_attributes(&options, input, error);
        else if (stat(sources->inputs[input], &status) == 0 && S_ISDIR(status.st_mode))
            ok = report_files(&options, &walk, inputs.kinds[input] == DATA_LMDB, error);
    }
    walk_close(&walk);
    arena_free(&arena);
    return ok;
}
