// One thread cuts the text into frames, and several parse them.
#include "formats/data/xyz/xyz_source.h"

#include "base/files/lines.h"
#include "base/util.h"
#include "formats/data/common/frame_runs.h"
#include "formats/data/xyz/xyz_frame.h"
#include "formats/data/xyz/xyz_labels.h"
#include "formats/data/xyz/xyz_units.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    FrameFinder finder;
    XyzFile file;
    Lines lines;
    int64_t frames;
    int atoms; // of the frame whose first line was read last; negative if there is none
} XyzFinder;

static bool read_count(XyzFinder *xyz, Error *error) {
    const char *word = "";
    xyz->atoms = -1;
    while (!*word) {
        char *line = NULL;
        size_t length = 0;
        Next next = lines_next(&xyz->lines, &line, &length, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        word = skip_space(line);
    }
    char *end = NULL;
    long atoms = strtol(word, &end, 10);
    if (!isdigit((unsigned char)*word) || *skip_space(end) || atoms > MAX_ATOMS)
        return FAIL(error,
                    "%s, line %" PRId64
                    ": expected a frame's number of atoms, up to %d, found '%.60s'",
                    xyz->file.path, xyz->lines.number, MAX_ATOMS, word);
    xyz->atoms = (int)atoms;
    return true;
}

// A frame's count is known to be right only once the next frame begins, or the file ends.
static bool read_text(XyzFinder *xyz, StoredFrame *stored, Arena *arena, Error *error) {
    XyzText *text = stored->data = ARENA_ZEROED(arena, XyzText, 1, error);
    while (text && text->count <= xyz->atoms) {
        char *line = NULL;
        size_t length = 0;
        Next next = lines_next(&xyz->lines, &line, &length, error);
        if (next == NEXT_END)
            return FAIL(error, "truncated: expected %d atoms, found %d", xyz->atoms,
                        MAX(text->count - 1, 0));
        if (next == NEXT_FAILED || !(line = arena_copy(arena, line, length + 1, error)) ||
            !ARENA_PUSH(arena, text->lines, text->count, line, error))
            return false;
        stored->bytes += length + 1;
    }
    return text &&
           (read_count(xyz, error) || FAIL_IN(error, "after its %d atoms", text->count - 1));
}

// After a fault there is no telling where later frames start.
static Next read_frame(FrameFinder *finder, StoredFrame *stored, Arena *arena, Error *error) {
    XyzFinder *xyz = (XyzFinder *)finder;
    if (xyz->atoms < 0)
        return NEXT_END;
    *stored = (StoredFrame){.number = xyz->frames++, .line = xyz->lines.number};
    if (read_text(xyz, stored, arena, error))
        return NEXT_READY;
    xyz->atoms = -1;
    if (error->code != ERROR_OUT_OF_MEMORY)
        stored->problem =
            arena_printf(arena, error, "%s; no frame from here on can be read", error->message);
    return stored->problem ? NEXT_READY : NEXT_FAILED;
}

static bool decode(FrameFinder *finder, const StoredFrame *stored, FoundSystems *found,
                   DecodedFrame *frame, Error *error) {
    XyzFile *file = &((XyzFinder *)finder)->file;
    return xyz_frame_decode(file, stored->data, stored->bytes, found, frame, error);
}

static void close_xyz(SystemFinder *finder, bool complete) {
    XyzFinder *xyz = (XyzFinder *)finder;
    if (complete)
        xyz_warn_of_missing_labels(&xyz->file);
    lines_close(&xyz->lines);
    free(xyz);
}

static bool read_unit_options(XyzFile *file, Error *error) {
    for (int quantity = 0; quantity < XYZ_UNIT_COUNT; quantity++) {
        const char *text = file->options->xyz_units[quantity];
        if (text && !xyz_unit_check(quantity, text, error))
            return false;
        file->unit_options[quantity] = text ? xyz_unit_factor(quantity, text) : 0;
    }
    return true;
}

DataSource *xyz_source_open(const ReaderOptions *options, int input, Error *error) {
    XyzFinder *xyz = calloc(1, sizeof *xyz);
    if (!xyz) {
        error_no_memory(error);
        return NULL;
    }
    xyz->finder = (FrameFinder){.base = {.options = options, .close = close_xyz},
                                .input = input,
                                .read = read_frame,
                                .decode = decode};
    xyz->file = (XyzFile){.options = options, .path = options->inputs[input]};
    if (lines_open(&xyz->lines, xyz->file.path, 0, options->budget, error) &&
        read_unit_options(&xyz->file, error) && read_count(xyz, error) &&
        (xyz->atoms >= 0 || FAIL(error, "%s: the file has no frames", xyz->file.path)))
        return frame_source_open(&xyz->finder, error);
    close_xyz(&xyz->finder.base, false);
    return NULL;
}
