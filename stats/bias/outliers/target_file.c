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

bool target_file_open(TargetFile *file, Error *error) {
    file->run.system = -1;
    file->stream = temporary_file_open(error);
    return file->stream != NULL;
}

void target_file_close(TargetFile *file) {
    if (file->stream)
        fclose(file->stream);
    file->stream = NULL;
}

static size_t run_bytes(const TargetRun *run) {
    return sizeof *run + run->name_bytes + run->type_count * TYPE_BYTES +
           run->frames * sizeof(FrameTarget);
}

void target_file_start(TargetFile *file, const Span *span, int frame, int count,
                       const Composition *composition) {
    TargetRun run = {.system = span->system,
                     .first_frame = span->first_frame + frame,
                     .frames = count,
                     .atoms = composition->atoms,
                     .type_count = (int16_t)composition->type_count,
                     .periodic = span->periodic};
    bool goes_on = run.system == file->run.system && run.first_frame > file->run.first_frame;
    run.name_bytes = goes_on ? 0 : 1 + (int)strlen(span->name);
    fwrite_unlocked(&run, sizeof run, 1, file->stream);
    fwrite_unlocked(span->name, 1, run.name_bytes, file->stream);
    fwrite_unlocked(composition->types, TYPE_BYTES, run.type_count, file->stream);
    file->shuffled |= !goes_on && run.system <= file->run.system;
    file->name_bytes = MAX(file->name_bytes, (size_t)run.name_bytes);
    file->bytes += run_bytes(&run);
    file->run = run;
}

// After a failure, which sticks, the bytes are zero.
static const TargetBlock *load_block(TargetFile *file, TargetBlock *block, size_t offset) {
    block->start = offset - offset % BLOCK_BYTES;
    block->end = MIN(block->start + BLOCK_BYTES, file->bytes);
    file->failed =
        file->failed || !temporary_file_read(file->stream, block->data, block->end - block->start,
                                             block->start, &file->error);
    if (file->failed)
        memset(block->data, 0, BLOCK_BYTES);
    return block;
}

static inline const TargetBlock *block_at(TargetFile *file, size_t offset) {
    TargetBlock *block = &file->blocks[offset / BLOCK_BYTES % BLOCKS];
    return offset >= block->start && offset < block->end ? block : load_block(file, block, offset);
}

static void read_across_blocks(TargetFile *file, size_t offset, char *out, size_t bytes) {
    for (size_t done = 0, some = 0; done < bytes; done += some) {
        const TargetBlock *block = block_at(file, offset + done);
        some = MIN(bytes - done, block->end - offset - done);
        memcpy(out + done, block->data + (offset + done - block->start), some);
    }
}

static inline void read_at(TargetFile *file, size_t offset, void *out, size_t bytes) {
    const TargetBlock *block = block_at(file, offset);
    if (offset + bytes <= block->end)
        memcpy(out, block->data + (offset - block->start), bytes);
    else
        read_across_blocks(file, offset, out, bytes);
}

// False at the end of the file.
static bool read_run(TargetFile *file, size_t offset, TargetRun *run) {
    if (offset == file->bytes)
        return false;
    read_at(file, offset, run, sizeof *run);
    return !file->failed;
}

static int compare_segments(const void *first, const void *second) {
    const Segment *a = first, *b = second;
    return a->system != b->system             ? (a->system < b->system ? -1 : 1)
           : a->first_frame != b->first_frame ? (a->first_frame < b->first_frame ? -1 : 1)
                                              : (a->start > b->start) - (a->start < b->start);
}

static bool list_segments(TargetFile *file, DiskSort *sort, Error *error) {
    Segment segment = {0};
    TargetRun run;
    for (int64_t next_frame = 0; read_run(file, segment.end, &run);) {
        if (run.name_bytes || run.first_frame != next_frame) {
            if (segment.end && !disk_sort_add(sort, &segment, error))
                return false;
            segment = (Segment){.system = run.system,
                                .first_frame = run.first_frame,
                                .start = segment.end,
                                .end = segment.end};
        }
        segment.end += run_bytes(&run);
        next_frame = run.first_frame + run.frames;
    }
    return disk_sort_add(sort, &segment, error);
}

static bool copy_segments(TargetFile *file, DiskSort *sort, FILE *out, Error *error) {
    Segment segment;
    Next next = NEXT_END;
    while ((next = disk_sort_next(sort, &segment, error)) == NEXT_READY)
        for (size_t at = segment.start, some = 0; at < segment.end; at += some) {
            const TargetBlock *block = block_at(file, at);
            some = MIN(segment.end, block->end) - at;
            if (!temporary_file_write(out, block->data + (at - block->start), some, error))
                return false;
        }
    return next == NEXT_END;
}

// A pack yields its frames by composition, and must be classified like its sources.
static bool put_in_order(TargetFile *file, Budget *budget, Error *error) {
    Arena arena = {.budget = budget};
    DiskSort sort = {.arena = &arena, .size = sizeof(Segment), .compare = compare_segments};
    FILE *ordered = temporary_file_open(error);
    bool ok =
        ordered && list_segments(file, &sort, error) && copy_segments(file, &sort, ordered, error);
    disk_sort_close(&sort);
    arena_free(&arena);
    target_file_close(file);
    file->stream = ordered;
    memset(file->blocks, 0, BLOCKS * sizeof *file->blocks);
    return ok;
}

bool target_file_finish(TargetFile *file, Arena *arena, Error *error) {
    if (fflush(file->stream) != 0 || ferror(file->stream))
        return temporary_file_failed(error);
    file->blocks = ARENA_ZEROED(arena, TargetBlock, BLOCKS, error);
    file->name = ARENA_ZEROED(arena, char, file->name_bytes + 1, error);
    return file->blocks && file->name &&
           (!file->shuffled || put_in_order(file, arena->budget, error)) &&
           target_file_rewind(file, error);
}

bool target_file_rewind(TargetFile *file, Error *error) {
    file->offset = file->frames_left = 0;
    file->system = -1;
    if (file->failed)
        *error = file->error;
    return !file->failed;
}

bool target_file_next_system(TargetFile *file) {
    TargetRun run;
    file->offset += file->frames_left * sizeof(FrameTarget);
    file->frames_left = 0;
    for (; read_run(file, file->offset, &run); file->offset += run_bytes(&run))
        if (run.system != file->system) {
            file->system = run.system;
            file->system_offset = file->offset;
            return true;
        }
    return false;
}

void target_file_restart_system(TargetFile *file) {
    file->offset = file->system_offset;
    file->frames_left = 0;
}

static bool next_run(TargetFile *file, bool *changed) {
    Composition *composition = &file->composition, read;
    TargetRun run;
    if (!read_run(file, file->offset, &run) || run.system != file->system)
        return false;
    const size_t types_offset = file->offset + sizeof run + run.name_bytes;
    read.atoms = run.atoms;
    read.type_count = run.type_count;
    read_at(file, types_offset, read.types, run.type_count * TYPE_BYTES);
    *changed = file->offset == file->system_offset ||
               memcmp(composition, &read, composition_bytes(&read)) != 0;
    memcpy(composition, &read, composition_bytes(&read));
    file->offset = types_offset + run.type_count * TYPE_BYTES;
    file->run = run;
    file->frames_left = run.frames;
    return true;
}

bool target_file_next_frame(TargetFile *file, FrameTarget *frame, bool *changed) {
    *changed = false;
    if (file->frames_left == 0 && !next_run(file, changed))
        return false;
    read_at(file, file->offset, frame, sizeof *frame);
    file->offset += sizeof *frame;
    file->frames_left--;
    return true;
}

const char *target_file_name(TargetFile *file) {
    TargetRun run;
    if (read_run(file, file->system_offset, &run))
        read_at(file, file->system_offset + sizeof run, file->name, run.name_bytes);
    return file->name;
}
