#include "formats/data/deepmd/ignored_files.h"

#include "formats/data/common/source.h"
#include "formats/data/deepmd/command_files.h"
#include "formats/data/deepmd/file_names.h"

#include <inttypes.h>

enum { NAMED_DATA_FILES = 10 };

static bool is_selected(const ReaderOptions *options, int input, const char *relative_path) {
    return selection_has_system(options->selection, options->origins[input], relative_path);
}

bool ignored_files_warn(IgnoredFiles *ignored, int input, const char *relative_path,
                        const char *path, Error *error) {
    const ReaderOptions *options = ignored->options;
    FileRole role = FILE_OTHER;
    if (!options->warn || !is_selected(options, input, relative_path))
        return true;
    if (!command_files_role(options, path, &role, error))
        return false;
    if (role != FILE_OTHER ||
        __atomic_add_fetch(&ignored->data_files, 1, __ATOMIC_RELAXED) > NAMED_DATA_FILES)
        return true;
    Error note;
    error_set(&note,
              "%s looks like data, but its frames are not read: of a folder, only the DeePMD "
              "systems are. Name it as an input, or --exclude it",
              path);
    source_tell(options, options->warn, note.message);
    return true;
}

void ignored_files_finish(const IgnoredFiles *ignored) {
    if (ignored->data_files <= NAMED_DATA_FILES)
        return;
    Error note;
    error_set(&note, "%" PRId64 " more files in the folders look like data and are not read",
              ignored->data_files - NAMED_DATA_FILES);
    source_tell(ignored->options, ignored->options->warn, note.message);
}

bool ignored_file_is_loss(const ReaderOptions *options, const FolderWalk *walk, bool *is_loss,
                          Error *error) {
    FileRole role = FILE_OTHER;
    *is_loss =
        !file_is_dispensable(walk->path) && is_selected(options, walk->input, walk->relative_path);
    if (*is_loss && !command_files_role(options, walk->path, &role, error))
        return false;
    *is_loss = *is_loss && role < FILE_INPUT;
    return true;
}
