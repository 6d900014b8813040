#include "stats/spill.h"

#include "base/temporary_file.h"
#include "base/util.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool spill_open(Spill *spill, Error *error) {
    spill->last_system = -1;
    return (spill->file = temporary_file_open(error)) != NULL;
}

void spill_close(Spill *spill) {
    if (spill->file)
        fclose(spill->file);
    spill->file = NULL;
}

void spill_start(Spill *spill, const Span *span, int frame, int count,
                 const Composition *composition) {
    SpilledRun run = {
        span->system, span->first_frame + frame, count,
        span->system == spill->last_system ? 0 : 1 + (int)strnlen(span->name, PATH_MAX - 1)};
    fwrite_unlocked(&run, sizeof run, 1, spill->file);
    fwrite_unlocked(span->name, 1, run.path_bytes, spill->file);
    fwrite_unlocked(composition, composition_bytes(composition), 1, spill->file);
    spill->last_system = span->system;
    spill->system_count = MAX(spill->system_count, span->system + 1);
}

bool spill_rewind(Spill *spill, Error *error) {
    spill->frames_left = 0;
    return (!ferror(spill->file) && fseek(spill->file, 0, SEEK_SET) == 0) ||
           temporary_file_failed(error);
}

static bool take(Spill *spill, void *out, size_t bytes) {
    return fread_unlocked(out, 1, bytes, spill->file) == bytes;
}

bool spill_next(Spill *spill, SpilledFrame *frame, bool *starts_run) {
    Composition *composition = &spill->composition;
    *starts_run = spill->frames_left == 0;
    if (*starts_run) {
        if (!take(spill, &spill->run, sizeof spill->run) ||
            !take(spill, spill->path, spill->run.path_bytes) ||
            !take(spill, composition, offsetof(Composition, types)) ||
            !take(spill, composition->types,
                  composition->type_count * sizeof composition->types[0]))
            return false;
        spill->path[PATH_MAX - 1] = '\0';
        spill->frames_left = spill->run.frames;
    }
    spill->frames_left--;
    return take(spill, frame, sizeof *frame);
}
