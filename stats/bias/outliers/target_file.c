#include "stats/bias/outliers/target_file.h"

#include "base/files/disk_sort.h"
#include "base/files/temporary_file.h"
#include "base/util.h"

#include <string.h>

enum { BLOCK_BYTES = 8192, BLOCKS = 32 };
#define TYPE_BYTES sizeof((Composition *)NULL)->types[0]

struct TargetBlock {
    size_t start, end; // in the file
    char data[BLOCK_BYTES];
};

// Runs that follow each other both in the file and in their system.
typedef struct {
    int64_t system, first_frame;
    size_t start, end;
} Segment;

bool target_file_open(TargetFile *target_file, Error *error) {
    target_file->run.system = -1;
    Error cause;
    return (target_file->file = temporary_file_open(&cause)) ||
           FAIL(error, "%s, and --no-outliers does without the search that needs it",
                cause.message);
}

void target_file_close(TargetFile *target_file) {
    if (target_file->file)
        fclose(target_file->file);
    target_file->file = NULL;
}

static size_t run_bytes(const TargetRun *run) {
    return sizeof *run + run->name_bytes + run->type_count * TYPE_BYTES +
           run->frames * sizeof(FrameTarget);
}

void target_file_start(TargetFile *target_file, const Span *span, int frame, int count,
                       const Composition *composition) {
    TargetRun run = {.system = span->system,
                     .first_frame = span->first_frame + frame,
                     .frames = count,
                     .atoms = composition->atoms,
                     .type_count = (int16_t)composition->type_count,
                     .periodic = span->periodic};
    bool goes_on =
        run.system == target_file->run.system && run.first_frame > target_file->run.first_frame;
    run.name_bytes = goes_on ? 0 : 1 + (int)strlen(span->name);
    fwrite_unlocked(&run, sizeof run, 1, target_file->file);
    fwrite_unlocked(span->name, 1, run.name_bytes, target_file->file);
    fwrite_unlocked(composition->types, TYPE_BYTES, run.type_count, target_file->file);
    target_file->shuffled |= !goes_on && run.system <= target_file->run.system;
    target_file->name_bytes = MAX(target_file->name_bytes, (size_t)run.name_bytes);
    target_file->bytes += run_bytes(&run);
    target_file->run = run;
}

// After a failure, which sticks, the bytes are zero.
static const TargetBlock *load_block(TargetFile *target_file, TargetBlock *block, size_t offset) {
    block->start = offset - offset % BLOCK_BYTES;
    block->end = MIN(block->start + BLOCK_BYTES, target_file->bytes);
    target_file->failed =
        target_file->failed ||
        !temporary_file_read(target_file->file, block->data, block->end - block->start,
                             block->start, &target_file->error);
    if (target_file->failed)
        memset(block->data, 0, BLOCK_BYTES);
    return block;
}

static inline const TargetBlock *block_at(TargetFile *target_file, size_t offset) {
    TargetBlock *block = &target_file->blocks[offset / BLOCK_BYTES % BLOCKS];
    return offset >= block->start && offset < block->end ? block
                                                         : load_block(target_file, block, offset);
}

static void read_across_blocks(TargetFile *target_file, size_t offset, char *out, size_t bytes) {
    for (size_t done = 0, some = 0; done < bytes; done += some) {
        const TargetBlock *block = block_at(target_file, offset + done);
        some = MIN(bytes - done, block->end - offset - done);
        memcpy(out + done, block->data + (offset + done - block->start), some);
    }
}

static inline void read_at(TargetFile *target_file, size_t offset, void *out, size_t bytes) {
    const TargetBlock *block = block_at(target_file, offset);
    if (offset + bytes <= block->end)
        memcpy(out, block->data + (offset - block->start), bytes);
    else
        read_across_blocks(target_file, offset, out, bytes);
}

// False at the end of the file.
static bool read_run(TargetFile *target_file, size_t offset, TargetRun *run) {
    if (offset == target_file->bytes)
        return false;
    read_at(target_file, offset, run, sizeof *run);
    return !target_file->failed;
}

static int compare_segments(const void *first, const void *second) {
    const Segment *a = first, *b = second;
    return a->system != b->system             ? (a->system < b->system ? -1 : 1)
           : a->first_frame != b->first_frame ? (a->first_frame < b->first_frame ? -1 : 1)
                                              : (a->start > b->start) - (a->start < b->start);
}

static bool list_segments(TargetFile *target_file, DiskSort *sort, Error *error) {
    Segment segment = {0};
    TargetRun run;
    for (int64_t next_frame = 0; read_run(target_file, segment.end, &run);) {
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

static bool copy_segments(TargetFile *target_file, DiskSort *sort, FILE *out, Error *error) {
    Segment segment;
    Next next = NEXT_END;
    while ((next = disk_sort_next(sort, &segment, error)) == NEXT_READY)
        for (size_t at = segment.start, some = 0; at < segment.end; at += some) {
            const TargetBlock *block = block_at(target_file, at);
            some = MIN(segment.end, block->end) - at;
            if (!temporary_file_write(out, block->data + (at - block->start), some, error))
                return false;
        }
    return next == NEXT_END;
}

// A pack yields its frames by composition, and must be judged like its sources.
static bool put_in_order(TargetFile *target_file, Budget *budget, Error *error) {
    Arena arena = {.budget = budget};
    DiskSort sort = {.arena = &arena, .size = sizeof(Segment), .compare = compare_segments};
    FILE *ordered = temporary_file_open(error);
    bool ok = ordered && list_segments(target_file, &sort, error) &&
              copy_segments(target_file, &sort, ordered, error);
    disk_sort_close(&sort);
    arena_free(&arena);
    target_file_close(target_file);
    target_file->file = ordered;
    memset(target_file->blocks, 0, BLOCKS * sizeof *target_file->blocks);
    return ok;
}

bool target_file_finish(TargetFile *target_file, Arena *arena, Error *error) {
    if (fflush(target_file->file) != 0 || ferror(target_file->file))
        return temporary_file_failed(error);
    target_file->blocks = ARENA_ZEROED(arena, TargetBlock, BLOCKS, error);
    target_file->name = ARENA_ZEROED(arena, char, target_file->name_bytes + 1, error);
    return target_file->blocks && target_file->name &&
           (!target_file->shuffled || put_in_order(target_file, arena->budget, error)) &&
           target_file_rewind(target_file, error);
}

bool target_file_rewind(TargetFile *target_file, Error *error) {
    target_file->offset = target_file->frames_left = 0;
    target_file->system = -1;
    if (target_file->failed)
        *error = target_file->error;
    return !target_file->failed;
}

bool target_file_next_system(TargetFile *target_file) {
    TargetRun run;
    target_file->offset += target_file->frames_left * sizeof(FrameTarget);
    target_file->frames_left = 0;
    for (; read_run(target_file, target_file->offset, &run); target_file->offset += run_bytes(&run))
        if (run.system != target_file->system) {
            target_file->system = run.system;
            target_file->system_offset = target_file->offset;
            return true;
        }
    return false;
}

void target_file_restart_system(TargetFile *target_file) {
    target_file->offset = target_file->system_offset;
    target_file->frames_left = 0;
}

static bool next_run(TargetFile *target_file, bool *changed) {
    Composition *composition = &target_file->composition, read;
    TargetRun run;
    if (!read_run(target_file, target_file->offset, &run) || run.system != target_file->system)
        return false;
    const size_t types_offset = target_file->offset + sizeof run + run.name_bytes;
    read.atoms = run.atoms;
    read.type_count = run.type_count;
    read_at(target_file, types_offset, read.types, run.type_count * TYPE_BYTES);
    *changed = target_file->offset == target_file->system_offset ||
               memcmp(composition, &read, composition_bytes(&read)) != 0;
    memcpy(composition, &read, composition_bytes(&read));
    target_file->offset = types_offset + run.type_count * TYPE_BYTES;
    target_file->run = run;
    target_file->frames_left = run.frames;
    return true;
}

bool target_file_next_frame(TargetFile *target_file, FrameTarget *frame, bool *changed) {
    *changed = false;
    if (target_file->frames_left == 0 && !next_run(target_file, changed))
        return false;
    read_at(target_file, target_file->offset, frame, sizeof *frame);
    target_file->offset += sizeof *frame;
    target_file->frames_left--;
    return true;
}

const char *target_file_name(TargetFile *target_file) {
    TargetRun run;
    if (read_run(target_file, target_file->system_offset, &run))
        read_at(target_file, target_file->system_offset + sizeof run, target_file->name,
                run.name_bytes);
    return target_file->name;
}
