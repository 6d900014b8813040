#include "stats/spill.h"

#include "base/disk_sort.h"
#include "base/temporary_file.h"
#include "base/util.h"

#include <string.h>

enum { BLOCK_BYTES = 8192, BLOCKS = 32 };
#define TYPE_BYTES sizeof((Composition *)NULL)->types[0]

struct SpillBlock {
    size_t start, end; // in the file
    char data[BLOCK_BYTES];
};

// Runs that follow each other both in the file and in their system.
typedef struct {
    int64_t system, first_frame;
    size_t start, end;
} Segment;

bool spill_open(Spill *spill, Error *error) {
    spill->run.system = -1;
    Error cause;
    return (spill->file = temporary_file_open(&cause)) ||
           FAIL(error, "%s, and --no-outliers does without the search that needs it",
                cause.message);
}

void spill_close(Spill *spill) {
    if (spill->file)
        fclose(spill->file);
    spill->file = NULL;
}

static size_t run_bytes(const SpilledRun *run) {
    return sizeof *run + run->name_bytes + run->type_count * TYPE_BYTES +
           run->frames * sizeof(SpilledFrame);
}

void spill_start(Spill *spill, const Span *span, int frame, int count,
                 const Composition *composition) {
    SpilledRun run = {.system = span->system,
                      .first_frame = span->first_frame + frame,
                      .frames = count,
                      .atoms = composition->atoms,
                      .type_count = (int16_t)composition->type_count,
                      .periodic = span->periodic};
    bool goes_on = run.system == spill->run.system && run.first_frame > spill->run.first_frame;
    run.name_bytes = goes_on ? 0 : 1 + (int)strlen(span->name);
    fwrite_unlocked(&run, sizeof run, 1, spill->file);
    fwrite_unlocked(span->name, 1, run.name_bytes, spill->file);
    fwrite_unlocked(composition->types, TYPE_BYTES, run.type_count, spill->file);
    spill->shuffled |= !goes_on && run.system <= spill->run.system;
    spill->name_bytes = MAX(spill->name_bytes, (size_t)run.name_bytes);
    spill->bytes += run_bytes(&run);
    spill->run = run;
}

// After a failure, which sticks, the bytes are zero.
static const SpillBlock *load_block(Spill *spill, SpillBlock *block, size_t offset) {
    block->start = offset - offset % BLOCK_BYTES;
    block->end = MIN(block->start + BLOCK_BYTES, spill->bytes);
    spill->failed =
        spill->failed || !temporary_file_read(spill->file, block->data, block->end - block->start,
                                              block->start, &spill->error);
    if (spill->failed)
        memset(block->data, 0, BLOCK_BYTES);
    return block;
}

static inline const SpillBlock *block_at(Spill *spill, size_t offset) {
    SpillBlock *block = &spill->blocks[offset / BLOCK_BYTES % BLOCKS];
    return offset >= block->start && offset < block->end ? block : load_block(spill, block, offset);
}

static void read_across_blocks(Spill *spill, size_t offset, char *out, size_t bytes) {
    for (size_t done = 0, some = 0; done < bytes; done += some) {
        const SpillBlock *block = block_at(spill, offset + done);
        some = MIN(bytes - done, block->end - offset - done);
        memcpy(out + done, block->data + (offset + done - block->start), some);
    }
}

static inline void read_at(Spill *spill, size_t offset, void *out, size_t bytes) {
    const SpillBlock *block = block_at(spill, offset);
    if (offset + bytes <= block->end)
        memcpy(out, block->data + (offset - block->start), bytes);
    else
        read_across_blocks(spill, offset, out, bytes);
}

// False at the end of the file.
static bool read_run(Spill *spill, size_t offset, SpilledRun *run) {
    if (offset == spill->bytes)
        return false;
    read_at(spill, offset, run, sizeof *run);
    return !spill->failed;
}

static int compare_segments(const void *first, const void *second) {
    const Segment *a = first, *b = second;
    return a->system != b->system             ? (a->system < b->system ? -1 : 1)
           : a->first_frame != b->first_frame ? (a->first_frame < b->first_frame ? -1 : 1)
                                              : (a->start > b->start) - (a->start < b->start);
}

static bool list_segments(Spill *spill, DiskSort *sort, Error *error) {
    Segment segment = {0};
    SpilledRun run;
    for (int64_t next_frame = 0; read_run(spill, segment.end, &run);) {
        if (run.name_bytes || run.first_frame != next_frame) {
            if (segment.end && !disk_sort_add(sort, &segment, error))
                return false;
            segment = (Segment){run.system, run.first_frame, segment.end, segment.end};
        }
        segment.end += run_bytes(&run);
        next_frame = run.first_frame + run.frames;
    }
    return disk_sort_add(sort, &segment, error);
}

static bool copy_segments(Spill *spill, DiskSort *sort, FILE *out, Error *error) {
    Segment segment;
    Next next = NEXT_END;
    while ((next = disk_sort_next(sort, &segment, error)) == NEXT_READY)
        for (size_t at = segment.start, some = 0; at < segment.end; at += some) {
            const SpillBlock *block = block_at(spill, at);
            some = MIN(segment.end, block->end) - at;
            if (!temporary_file_write(out, block->data + (at - block->start), some, error))
                return false;
        }
    return next == NEXT_END;
}

// A pack yields its frames by composition, and must be judged like its sources.
static bool put_in_order(Spill *spill, Budget *budget, Error *error) {
    Arena arena = {.budget = budget};
    DiskSort sort = {.arena = &arena, .size = sizeof(Segment), .compare = compare_segments};
    FILE *ordered = temporary_file_open(error);
    bool ok = ordered && list_segments(spill, &sort, error) &&
              copy_segments(spill, &sort, ordered, error);
    disk_sort_close(&sort);
    arena_free(&arena);
    spill_close(spill);
    spill->file = ordered;
    memset(spill->blocks, 0, BLOCKS * sizeof *spill->blocks);
    return ok;
}

bool spill_finish(Spill *spill, Arena *arena, Error *error) {
    if (fflush(spill->file) != 0 || ferror(spill->file))
        return temporary_file_failed(error);
    spill->blocks = ARENA_ZEROED(arena, SpillBlock, BLOCKS, error);
    spill->name = ARENA_ZEROED(arena, char, spill->name_bytes + 1, error);
    return spill->blocks && spill->name &&
           (!spill->shuffled || put_in_order(spill, arena->budget, error)) &&
           spill_rewind(spill, error);
}

bool spill_rewind(Spill *spill, Error *error) {
    spill->offset = spill->frames_left = 0;
    spill->system = -1;
    if (spill->failed)
        *error = spill->error;
    return !spill->failed;
}

bool spill_next_system(Spill *spill) {
    SpilledRun run;
    spill->offset += spill->frames_left * sizeof(SpilledFrame);
    spill->frames_left = 0;
    for (; read_run(spill, spill->offset, &run); spill->offset += run_bytes(&run))
        if (run.system != spill->system) {
            spill->system = run.system;
            spill->system_offset = spill->offset;
            return true;
        }
    return false;
}

void spill_restart_system(Spill *spill) {
    spill->offset = spill->system_offset;
    spill->frames_left = 0;
}

static bool next_run(Spill *spill, bool *changed) {
    Composition *composition = &spill->composition, read;
    SpilledRun run;
    if (!read_run(spill, spill->offset, &run) || run.system != spill->system)
        return false;
    const size_t types_offset = spill->offset + sizeof run + run.name_bytes;
    read.atoms = run.atoms;
    read.type_count = run.type_count;
    read_at(spill, types_offset, read.types, run.type_count * TYPE_BYTES);
    *changed = spill->offset == spill->system_offset ||
               memcmp(composition, &read, composition_bytes(&read)) != 0;
    memcpy(composition, &read, composition_bytes(&read));
    spill->offset = types_offset + run.type_count * TYPE_BYTES;
    spill->run = run;
    spill->frames_left = run.frames;
    return true;
}

bool spill_next_frame(Spill *spill, SpilledFrame *frame, bool *changed) {
    *changed = false;
    if (spill->frames_left == 0 && !next_run(spill, changed))
        return false;
    read_at(spill, spill->offset, frame, sizeof *frame);
    spill->offset += sizeof *frame;
    spill->frames_left--;
    return true;
}

const char *spill_name(Spill *spill) {
    SpilledRun run;
    if (read_run(spill, spill->system_offset, &run))
        read_at(spill, spill->system_offset + sizeof run, spill->name, run.name_bytes);
    return spill->name;
}
