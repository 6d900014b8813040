#include "stats/bias/span_record.h"

#include "stats/bias/fit/fit_sums_record.h"

enum { START_FIELDS = 4 };
enum { WITHOUT_CELL = 4 }; // is added to the FrameUse

void span_record_put_start(RecordWriter *out, const Span *span, FrameUse use) {
    put_list(out, START_FIELDS + (span->same_types ? 1 : (size_t)span->frames));
    put_integer(out, span->system);
    put_path(out, span->name);
    put_integer(out, span->first_frame);
    put_integer(out, use + (span->periodic ? 0 : WITHOUT_CELL));
}

void span_record_put_run(RecordWriter *out, const Composition *composition, int frames) {
    put_list(out, 1 + 2 * (size_t)frames);
    put_composition(out, composition);
}

FrameUse span_record_take_start(Cursor *record, Span *span) {
    *span = (Span){.system = take_count(record)};
    span->name = take_text(record);
    span->first_frame = take_count(record);
    const bool is_version_1 = record->left && record->next->type == MSGPACK_OBJECT_BOOLEAN;
    const int64_t use = is_version_1 ? take_bool(record)
                                     : take_integer(record, 0, WITHOUT_CELL + FRAME_OF_ZERO_WEIGHT);
    span->periodic = use < WITHOUT_CELL;
    *record->failed |= use % WITHOUT_CELL > FRAME_OF_ZERO_WEIGHT;
    return use % WITHOUT_CELL;
}

Cursor span_record_take_run(Cursor *record, const SavedTypes *types, Composition *composition) {
    Cursor run = take_list(record);
    take_composition(&run, types, composition);
    *run.failed |= run.left == 0;
    return run;
}
