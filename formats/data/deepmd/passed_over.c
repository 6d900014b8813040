#include "formats/data/deepmd/passed_over.h"

#include "formats/data/common/source.h"
#include "formats/data/deepmd/file_names.h"
#include "formats/data/deepmd/own_files.h"

#include <inttypes.h>

enum { NAMED_DATA_FILES = 10 };

static bool is_selected(const ReaderOptions *options, int input, const char *relative_path) {
    return selection_has_system(options->selection, options->origins[input], relative_path);
}

bool passed_over_data(PassedOver *passed, int input, const char *relative_path, const char *path,
                      Error *error) {
    const ReaderOptions *options = passed->options;
    OwnFile own = OWN_NONE;
    if (!options->warn || !is_selected(options, input, relative_path))
        return true;
    if (!own_files_find(options, path, &own, error))
        return false;
    if (own != OWN_NONE ||
        __atomic_add_fetch(&passed->data_files, 1, __ATOMIC_RELAXED) > NAMED_DATA_FILES)
        return true;
    Error note;
    error_set(&note,
              "%s looks like data, but its frames are not read: of a folder, only the DeePMD "
              "systems are. Name it as an input, or --exclude it",
              path);
    source_tell(options, options->warn, note.message);
    return true;
}

void passed_over_finish(const PassedOver *passed) {
    if (passed->data_files <= NAMED_DATA_FILES)
        return;
    Error note;
    error_set(&note, "%" PRId64 " more files in the folders look like data and are not read",
              passed->data_files - NAMED_DATA_FILES);
    source_tell(passed->options, passed->options->warn, note.message);
}

bool passed_over_is_loss(const ReaderOptions *options, const FolderWalk *walk, bool *is_loss,
                         Error *error) {
    OwnFile own = OWN_NONE;
    *is_loss =
        !file_is_dispensable(walk->path) && is_selected(options, walk->input, walk->relative_path);
    if (*is_loss && !own_files_find(options, walk->path, &own, error))
        return false;
    *is_loss = *is_loss && own < OWN_INPUT;
    return true;
}
