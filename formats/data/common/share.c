// Parts that were dealt by other rules do not merge, so a change here needs a new STATE_VERSION.
#include "formats/data/common/share.h"

#include "base/util.h"
#include "formats/data/pack/pack_selection.h"

#include <xxhash.h>

enum { MOST_PIECE_ATOMS = 16384, PIECES_PER_LOAD = 32, READ_ATOMS_PER_WORK = 64 };

bool share_start(Share *share, Arena *arena, Error *error) {
    share->loads = ARENA_ARRAY(arena, HeapEntry, share->count, error);
    for (int i = 0; share->loads && i < share->count; i++)
        share->loads[i] = (HeapEntry){0, i + 1};
    return share->loads != NULL;
}

void share_note_system(Share *share, DataHash hash) {
    share->hash.brief = XXH3_64bits_withSeed(&hash.brief, sizeof hash.brief, share->hash.brief);
    share->hash.whole = XXH3_64bits_withSeed(&hash.whole, sizeof hash.whole, share->hash.whole) | 1;
}

void share_note(Share *share, uint64_t hash) {
    share_note_system(share, (DataHash){.whole = hash, .brief = hash});
}

// Pieces grow with the loads, so that small data are shared evenly too.
int64_t share_piece_frames(const Share *share, int atoms) {
    if (share->count == 1)
        return INT32_MAX;
    return MAX(MIN(share->loads->key / PIECES_PER_LOAD, MOST_PIECE_ATOMS) / atoms, 1);
}

void share_add(Share *share, Span span) {
    const PackSelection *pack = share->pack;
    share->piece_left += span.frames;
    share->weight += DIVIDE_UP((int64_t)span.frames * span.atoms, READ_ATOMS_PER_WORK);
    if (pack && !pack_selection_has(pack, span.origin, span.path))
        return;
    span.system += share->first_system;
    for (int64_t left = span.frames, frames; left > 0; left -= frames, span.first_frame += frames) {
        frames = left;
        if (pack && !pack_selection_next_run(pack, &span, span.first_frame, &frames))
            continue;
        span.frames = (int)frames;
        share->weight +=
            span.atoms * (share->kept_frames ? share->kept_frames(share->context, &span) : frames);
    }
}

void share_deal(Share *share) {
    share->piece_is_own = share->loads->item == share->number;
    share->loads->key += share->weight;
    share->weight = 0;
    heap_sink(share->loads, share->count, 0);
}

bool share_next_run(const Share *share, int64_t *frames) {
    int64_t done_left = share->done.frames - share->mark.frames;
    *frames = MIN(*frames, share->piece_left);
    if (done_left > 0)
        *frames = MIN(*frames, done_left);
    return share->piece_is_own && done_left <= 0;
}

static bool other_data(Share *share, Error *error) {
    share->is_refused = true;
    return FAIL(error, "%s is the checkpoint of other data; remove it, or name another",
                share->checkpoint);
}

bool share_pass(Share *share, int64_t frames, Error *error) {
    const DataMark *done = &share->done;
    DataMark *mark = &share->mark;
    bool was_behind = mark->frames < done->frames;
    share->piece_left -= frames;
    *mark = (DataMark){mark->frames + frames, mark->own_frames + (share->piece_is_own ? frames : 0),
                       share->hash};
    if (mark->frames == done->frames)
        return data_hashes_agree(mark->hash, done->hash) || other_data(share, error);
    return mark->frames < done->frames || !(was_behind || share->done_is_end) ||
           other_data(share, error);
}

bool share_finish(Share *share, Error *error) {
    return share->mark.frames >= share->done.frames || other_data(share, error);
}
