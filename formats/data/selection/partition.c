// Parts that were dealt by other rules do not merge, so a change here needs a new STATE_VERSION.
#include "formats/data/selection/partition.h"

#include "base/util.h"

#include <assert.h>
#include <xxhash.h>

enum {
    MOST_PORTION_ATOMS = 16384,
    PORTIONS_PER_LOAD = 32,  // a portion is at most this fraction of the least load
    READ_ATOMS_PER_WORK = 64 // reading this many atoms counts as much as working on one
};

bool partition_start(Partition *partition, Arena *arena, Error *error) {
    assert(partition->number >= 1 && partition->number <= partition->count);
    partition->loads = ARENA_ARRAY(arena, HeapEntry, partition->count, error);
    for (int i = 0; partition->loads && i < partition->count; i++)
        partition->loads[i] = (HeapEntry){.key = 0, .item = i + 1};
    return partition->loads != NULL;
}

void partition_note_system(Partition *partition, DataHash hash) {
    partition->hash.brief =
        XXH3_64bits_withSeed(&hash.brief, sizeof hash.brief, partition->hash.brief);
    // Never 0, which stands for a state file without this hash.
    partition->hash.whole =
        XXH3_64bits_withSeed(&hash.whole, sizeof hash.whole, partition->hash.whole) | 1;
}

void partition_note(Partition *partition, uint64_t hash) {
    partition_note_system(partition, (DataHash){.whole = hash, .brief = hash});
}

// Portions grow with the loads, so that small data are shared evenly too.
int64_t partition_portion_frames(const Partition *partition, int atoms) {
    if (partition->count == 1)
        return INT32_MAX;
    return MAX(MIN(partition->loads->key / PORTIONS_PER_LOAD, MOST_PORTION_ATOMS) / atoms, 1);
}

void partition_add_frames(Partition *partition, int64_t frames, int atoms) {
    partition->portion_left += frames;
    partition->weight += DIVIDE_UP(frames * atoms, READ_ATOMS_PER_WORK);
}

void partition_add_work(Partition *partition, Span span) {
    span.system += partition->first_system;
    const int64_t kept =
        partition->kept_frames ? partition->kept_frames(partition->context, &span) : span.frames;
    partition->weight += kept * span.atoms;
}

void partition_deal(Partition *partition) {
    partition->portion_is_own = partition->loads->item == partition->number;
    partition->loads->key += partition->weight;
    partition->weight = 0;
    heap_sink(partition->loads, partition->count, 0);
}

bool partition_next_run(const Partition *partition, int64_t *frames) {
    int64_t done_left = partition->done.frames - partition->mark.frames;
    *frames = MIN(*frames, partition->portion_left);
    if (done_left > 0)
        *frames = MIN(*frames, done_left);
    return partition->portion_is_own && done_left <= 0;
}

static bool other_data(Partition *partition, Error *error) {
    partition->is_refused = true;
    return FAIL(error, "%s is the checkpoint of other data; remove it, or name another",
                partition->checkpoint);
}

bool partition_pass(Partition *partition, int64_t frames, Error *error) {
    const DataMark *done = &partition->done;
    DataMark *mark = &partition->mark;
    bool was_behind = mark->frames < done->frames;
    partition->portion_left -= frames;
    *mark = (DataMark){.frames = mark->frames + frames,
                       .own_frames = mark->own_frames + (partition->portion_is_own ? frames : 0),
                       .hash = partition->hash};
    if (mark->frames == done->frames)
        return data_hashes_agree(mark->hash, done->hash) || other_data(partition, error);
    return mark->frames < done->frames || !(was_behind || partition->done_is_end) ||
           other_data(partition, error);
}

bool partition_finish(Partition *partition, Error *error) {
    return partition->mark.frames >= partition->done.frames || other_data(partition, error);
}
