#include "formats/data/common/finder.h"

#include <stdarg.h>
#include <stdio.h>

bool finder_selects(const SystemFinder *finder, int input, const char *relative_path) {
    const ReaderOptions *options = finder->options;
    return selection_has_system(options->selection, options->origins[input], relative_path);
}

bool finder_selects_run(const SystemFinder *finder, const System *system, int64_t first,
                        int64_t *frames) {
    const ReaderOptions *options = finder->options;
    return selection_next_run(options->selection, options->origins[system->input],
                              system->relative_path, first, frames);
}

bool found_add_note(FoundSystems *found, NoteKind kind, Error *error, const char *format, ...) {
    char text[1 + sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    text[0] = (char)kind;
    vsnprintf(text + 1, sizeof text - 1, format, arguments);
    va_end(arguments);
    return names_add(&found->notes, text, error) >= 0;
}

bool finder_reject(const SystemFinder *finder, FoundSystems *found, Error *error) {
    return finder->options->skip_bad && error->code != ERROR_OUT_OF_MEMORY &&
           found_add_note(found, NOTE_BROKEN, error, "%s", error->message);
}
