#include "stats/engine/state/replay.h"

#include "base/util.h"

#include <inttypes.h>

// One file's records of a reading.
typedef struct {
    StateFile *file;
    StatePlace start, last_sums, end; // `end` follows `last_sums`, or is the start
    bool ended;
    SavedTypes types;
    ReadPosition position;
} Section;

typedef struct {
    const Replay *replay;
    Warn *warn;
    Arena scratch; // for one record
    msgpack_unpacked unpacked;
    bool failed;
} Decoder;

int take_type(Cursor *cursor, const SavedTypes *types) {
    *cursor->failed |= types->count == 0;
    return types->count ? types->numbers[take_integer(cursor, 0, types->count - 1)] : 0;
}

void read_position_encode(const ReadPosition *position, const StateCodec *codec,
                          RecordWriter *out) {
    put_list(out, 8);
    put_integer(out, position->mark.own_frames);
    put_integer(out, position->mark.hash.brief);
    put_integer(out, position->atoms);
    put_integer(out, position->naming);
    put_list(out, position->name_count);
    for (int i = 0; i < position->name_count; i++)
        put_text(out, position->names[i].text);
    put_list(out, position->seen_count);
    for (int i = 0; i < position->seen_count; i++)
        put_integer(out, position->seen[i]);
    codec->save(codec->context, out);
    put_integer(out, position->mark.hash.whole);
}

static void pass_on_warning(Warn *warn, Blob content) {
    char text[4096];
    snprintf(text, sizeof text, "%.*s", (int)content.size, (const char *)content.data);
    warn(text);
}

// Checks every record on the way.
static bool find_end(Decoder *decoder, Section *section, Error *error) {
    StateFile *file = section->file;
    section->start = section->end = file->place;
    while (!section->ended) {
        StatePlace before = file->place;
        RecordKind kind = state_file_kind(file);
        Blob content;
        arena_reset(&decoder->scratch, MIB);
        Next next = state_file_read(file, &decoder->scratch, &content, error);
        if (next != NEXT_READY)
            return next == NEXT_END;
        if (kind == RECORD_WARNING)
            pass_on_warning(decoder->warn, content);
        if (kind == RECORD_FRAMES || kind == RECORD_WARNING)
            continue;
        section->last_sums = before;
        section->end = file->place;
        section->ended = kind == RECORD_END;
    }
    return true;
}

static bool take_content(Decoder *decoder, StateFile *file, Blob *content, Error *error) {
    arena_reset(&decoder->scratch, MIB);
    return state_file_take(file, &decoder->scratch, content, error);
}

static bool take_record(Decoder *decoder, StateFile *file, Cursor *record, Error *error) {
    Blob content;
    if (!take_content(decoder, file, &content, error))
        return false;
    *record =
        record_read(content, &(size_t){0}, &decoder->unpacked, &decoder->scratch, &decoder->failed);
    return true;
}

static bool take_types(const Replay *replay, Cursor *record, Section *section, Error *error) {
    SavedTypes *types = &section->types;
    Cursor names = take_list(record), seen = take_list(record);
    *record->failed |= names.left > MAX_TYPES || seen.left > names.left;
    if (*record->failed)
        return true;
    int32_t *numbers = ARENA_ARRAY(replay->arena, int32_t, names.left + seen.left, error);
    if (!numbers)
        return false;
    for (*types = (SavedTypes){numbers, 0}; names.left; types->count++)
        if ((*numbers++ = numbering_add(replay->numbering, take_text(&names), error)) < 0)
            return FAIL_IN(error, "%s", section->file->name);
    for (section->position.seen = numbers; seen.left; section->position.seen_count++)
        *numbers++ = take_type(&seen, types);
    return true;
}

static bool other_data(const StateFile *file, const StateFile *first, Error *error) {
    return FAIL(error, "%s does not go with %s: it is of other data", file->name, first->name);
}

// `first` is the section whose data it must be of.
static bool restore_sums(Decoder *decoder, Section *section, const Section *first, Error *error) {
    const StateCodec *codec = decoder->replay->codec;
    StateFile *file = section->file;
    ReadPosition *position = &section->position;
    Cursor record;
    if (!state_file_seek(file, section->last_sums, error))
        return false;
    position->mark.frames = state_file_position(file);
    if (!take_record(decoder, file, &record, error))
        return false;
    position->mark.own_frames = (int64_t)take_integer(&record, 0, INT64_MAX / MAX_PARTITION_PARTS);
    position->mark.hash.brief = take_integer(&record, 0, UINT64_MAX);
    position->atoms = (int64_t)take_integer(&record, 0, INT64_MAX / 2);
    position->naming = (int)take_integer(&record, 0, TYPES_NAMED | TYPES_UNNAMED);
    const DataMark *own = &position->mark, *other = &first->position.mark;
    if (own->frames != other->frames)
        return FAIL(error,
                    "%s does not go with %s: it is of other data (%" PRId64 " frames, not %" PRId64
                    ")",
                    file->name, first->file->name, own->frames, other->frames);
    if (own->hash.brief != other->hash.brief)
        return other_data(file, first->file, error);
    if (!take_types(decoder->replay, &record, section, error))
        return false;
    Cursor sums = take_list(&record);
    codec->restore(codec->context, &sums, &section->types);
    position->mark.hash.whole = record.left ? take_integer(&record, 0, UINT64_MAX) : 0;
    if (decoder->failed)
        return state_file_damaged(file, error);
    return data_hashes_agree(own->hash, other->hash) || other_data(file, first->file, error);
}

static int64_t next_position(const Section *section) {
    return section->file->place.offset < section->end.offset
               ? MIN(state_file_position(section->file), INT64_MAX - 1)
               : INT64_MAX;
}

static bool replay_frames(Decoder *decoder, Section *sections, int count, Error *error) {
    const StateCodec *codec = decoder->replay->codec;
    HeapEntry *heap = ARENA_ARRAY(decoder->replay->arena, HeapEntry, count, error);
    if (!heap)
        return false;
    for (int i = count - 1; i >= 0; i--) {
        if (!state_file_seek(sections[i].file, codec->replay ? sections[i].start : sections[i].end,
                             error))
            return false;
        heap[i] = (HeapEntry){next_position(&sections[i]), i};
        heap_sink(heap, count, i);
    }
    while (codec->replay && heap->key < INT64_MAX) {
        Section *section = &sections[heap->item];
        Cursor record;
        if (state_file_kind(section->file) == RECORD_FRAMES
                ? !take_record(decoder, section->file, &record, error) ||
                      !codec->replay(codec->context, &record, &section->types, error)
                : !take_content(decoder, section->file, &(Blob){0}, error))
            return false;
        if (decoder->failed)
            return state_file_damaged(section->file, error);
        heap->key = next_position(section);
        heap_sink(heap, count, 0);
    }
    return true;
}

bool replay_last_warnings(StateFile *file, Warn *warn, Budget *budget, Error *error) {
    Decoder decoder = {.scratch.budget = budget};
    bool ok = true;
    for (Blob content; ok && file->head_bytes;) {
        ok = (state_file_kind(file) == RECORD_WARNING || state_file_damaged(file, error)) &&
             take_content(&decoder, file, &content, error);
        if (ok)
            pass_on_warning(warn, content);
    }
    arena_free(&decoder.scratch);
    return ok;
}

bool replay_check_naming(int naming, Error *error) {
    return naming != (TYPES_NAMED | TYPES_UNNAMED) ||
           FAIL(error, "some systems have no type_map.raw, while others name their types; add the "
                       "files or name the types with --type-map");
}

static void close_decoder(Decoder *decoder) {
    msgpack_unpacked_destroy(&decoder->unpacked);
    arena_free(&decoder->scratch);
}

bool replay_parts(const Replay *replay, Warn *warn, StateFile *files, int count, Error *error) {
    Decoder decoder = {.replay = replay, .warn = warn, .scratch.budget = replay->arena->budget};
    Section *sections = ARENA_ZEROED(replay->arena, Section, count, error);
    bool ok = sections != NULL;
    int64_t frames = 0;
    int naming = 0;
    const Section *first = sections; // or, once there is one, the first with a whole hash
    for (int i = 0; ok && i < count; i++) {
        sections[i].file = &files[i];
        ok = find_end(&decoder, &sections[i], error) &&
             (sections[i].ended || state_file_damaged(&files[i], error)) &&
             restore_sums(&decoder, &sections[i], first, error);
        first = first->position.mark.hash.whole ? first : &sections[i];
        frames += sections[i].position.mark.own_frames;
        naming |= sections[i].position.naming;
    }
    if (ok && frames != sections->position.mark.frames)
        ok = FAIL(error, "%s and the other parts hold %" PRId64 " frames of the data's %" PRId64,
                  files->name, frames, sections->position.mark.frames);
    ok =
        ok && replay_check_naming(naming, error) && replay_frames(&decoder, sections, count, error);
    close_decoder(&decoder);
    return ok;
}

bool replay_checkpoint(const Replay *replay, Warn *warn, StateFile *file, ReadPosition *position,
                       bool *ended, Error *error) {
    Decoder decoder = {.replay = replay, .warn = warn, .scratch.budget = replay->arena->budget};
    Section section = {.file = file};
    bool ok = find_end(&decoder, &section, error) &&
              (section.end.offset == section.start.offset ||
               restore_sums(&decoder, &section, &section, error)) &&
              replay_frames(&decoder, &section, 1, error);
    *position = section.position;
    *ended = section.ended;
    close_decoder(&decoder);
    return ok;
}
