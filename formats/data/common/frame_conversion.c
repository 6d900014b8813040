#include "formats/data/common/frame_conversion.h"

#include "formats/data/arrays/array_table.h"
#include "formats/data/arrays/cell.h"
#include "formats/data/arrays/charge_spin.h"
#include "formats/data/arrays/frame_weights.h"

static bool add_array(DecodedFrame *frame, Array array, Arena *arena, Error *error) {
    array.data = arena_copy(arena, array.data, array_row_bytes(&array), error);
    return array.data && ARENA_PUSH(arena, frame->arrays, frame->array_count, array, error);
}

// Arrays of the wrong width are left for the check that follows.
static bool close_open_sides(DecodedFrame *frame, const char *path, FoundSystems *found,
                             Error *error) {
    const bool *open = frame->open;
    if (!frame_has_open_side(frame))
        return true;
    Array *given = frame_array(frame, "box");
    const Array *coordinates = frame_array(frame, "coord");
    if (given->width != 9 || coordinates->width != 3 * (int64_t)frame->atoms)
        return true;
    double box[9];
    const bool pbc[3] = {!open[0], !open[1], !open[2]};
    numbers_to_double(given->type, given->data, 0, 9, box);
    cell_add_vacuum(box, open, coordinates, frame->types);
    given->name = GIVEN_BOX;
    return add_array(frame, (Array){.name = "box", .type = NUMBER_F64, .width = 9, .data = box},
                     &found->arena, error) &&
           add_array(frame,
                     (Array){.name = GIVEN_PBC, .type = NUMBER_BOOL, .width = 3, .data = pbc},
                     &found->arena, error) &&
           found_add_note(found, NOTE_WARNING, error,
                          "%s: cells that are periodic in only some directions get %d Å of vacuum "
                          "in the others",
                          path, CELL_VACUUM);
}

// Keys that give no charge_spin stop only a model that takes it.
static bool add_charge_spin(DecodedFrame *frame, const ReaderOptions *options, const char *path,
                            FoundSystems *found, Error *error) {
    Span span = frame_span(frame);
    double values[2];
    if (!span_has_charge_or_spin(&span) || span_array(&span, "charge_spin"))
        return true;
    if (frame_charge_spin(&span, 0, values, error))
        return add_array(
            frame, (Array){.name = "charge_spin", .type = NUMBER_F64, .width = 2, .data = values},
            &found->arena, error);
    return options->arrays ||
           found_add_note(found, NOTE_WARNING, error, "%s: frames in which %s get no charge_spin",
                          path, error->message);
}

bool frame_convert_for_deepmd(DecodedFrame *frame, const ReaderOptions *options, const char *path,
                              FoundSystems *found, Error *error) {
    Span span = frame_span(frame);
    frame_rename_weightless_labels(&span, frame->virial_is_stress);
    return close_open_sides(frame, path, found, error) &&
           add_charge_spin(frame, options, path, found, error);
}
