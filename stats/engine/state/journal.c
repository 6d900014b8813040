#include "stats/engine/state/journal.h"

#include "base/machine.h"
#include "stats/engine/state/state_job.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STOP_WAIT_SECONDS = 10, OTHER_OPEN_FILES = 64 };

struct Journal {
    JournalSpec spec;
    Arena arena;
    StateFile *parts; // of a merge
    int part_count;

    StateFile file;   // the checkpoint, or else the saved part
    StatePlace first; // after the job
    bool writing;     // so the checkpoint holds no more of an earlier run
    bool is_blank;    // this run made the checkpoint, and has saved nothing

    pthread_mutex_t lock;
    pthread_mutex_t
        gate; // held by journal_save_and_stop, which a busy job would otherwise keep waiting
    const StateCodec *codec;
    ReadPosition position;
    bool unsaved, had_ended;
    double saved_at;
    int saved_warnings;
};

static Journal *new_journal(const JournalSpec *spec, Error *error) {
    Journal *journal = malloc(sizeof *journal);
    if (journal)
        *journal = (Journal){.spec = *spec,
                             .arena.budget = spec->budget,
                             .lock = PTHREAD_MUTEX_INITIALIZER,
                             .gate = PTHREAD_MUTEX_INITIALIZER,
                             .saved_at = machine_seconds()};
    else
        error_no_memory(error);
    return journal;
}

static bool sync_checkpoint(Journal *journal, Error *error) {
    return (fflush(journal->file.stream) == 0 && fsync(fileno(journal->file.stream)) == 0) ||
           FAIL(error, "cannot write %s: %m", journal->file.name);
}

static bool open_checkpoint(Journal *journal, Error *error) {
    StateFile *file = &journal->file;
    struct stat status;
    file->name = journal->spec.checkpoint;
    int descriptor = open(file->name, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (descriptor < 0 || !(file->stream = fdopen(descriptor, "r+")))
        return FAIL(error, "cannot write %s: %m", file->name);
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return FAIL(error, "%s is in use by another run", file->name);
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode))
        return FAIL(error, "%s: a checkpoint must be a regular file", file->name);
    if (status.st_size > 0)
        return state_job_check_checkpoint(file, journal->spec.job, journal->spec.budget, error);
    journal->writing = journal->is_blank = true;
    if (!state_job_write(file, journal->spec.job, true, error) || !sync_checkpoint(journal, error))
        return false;
    output_sync_folder_of(file->name);
    return true;
}

Journal *journal_open(const JournalSpec *spec, Error *error) {
    Journal *journal = new_journal(spec, error);
    if (!journal)
        return NULL;
    json_incref(spec->job);
    if (!spec->checkpoint) {
        journal->file = (StateFile){.stream = spec->save->stream, .name = spec->save->name};
        journal->writing = true;
    }
    bool ok = spec->checkpoint ? open_checkpoint(journal, error)
                               : state_job_write(&journal->file, spec->job, false, error);
    journal->first = journal->file.place;
    if (ok)
        return journal;
    journal_close(journal, false);
    return NULL;
}

Journal *journal_open_parts(const char *const *paths, int count, Budget *budget,
                            WarningLog warnings, Error *error) {
    Journal *journal = new_journal(&(JournalSpec){.budget = budget, .warnings = warnings}, error);
    if (!journal)
        return NULL;
    machine_allow_open_files(count + OTHER_OPEN_FILES);
    journal->parts = ARENA_ZEROED(&journal->arena, StateFile, count, error);
    char *buffers = journal->parts ? arena_alloc(&journal->arena, count, BUFSIZ, error) : NULL;
    bool ok = buffers != NULL;
    for (; ok && journal->part_count < count; journal->part_count += ok) {
        StateFile *file = &journal->parts[journal->part_count];
        file->name = paths[journal->part_count];
        ok = (file->stream = fopen(file->name, "re")) || FAIL(error, "%s: %m", file->name);
        if (ok) // by default it would take a block, which is megabytes on a cluster's file system
            setvbuf(file->stream, buffers + (size_t)journal->part_count * BUFSIZ, _IOFBF, BUFSIZ);
    }
    if (ok && (journal->spec.job = state_job_check_parts(journal->parts, count, budget, error)))
        return journal;
    journal_close(journal, false);
    return NULL;
}

bool journal_saves_part(const Journal *journal) {
    return journal && journal->spec.save;
}

bool journal_merges(const Journal *journal) {
    return journal && journal->parts;
}

const json_t *journal_job(const Journal *journal) {
    return journal->spec.job;
}

static bool save_warnings(Journal *journal, StateFile *file, Error *error) {
    for (const char *text; (text = journal->spec.warnings.at(journal->saved_warnings));
         journal->saved_warnings++)
        if (!state_file_write(file, RECORD_WARNING, 0, (Blob){text, strlen(text)}, error))
            return false;
    return true;
}

// Sums that later ones replaced stay behind.
static bool copy_checkpoint(Journal *journal, Error *error) {
    StateFile *from = &journal->file;
    StateFile to = {.stream = journal->spec.save->stream, .name = journal->spec.save->name};
    const off_t end = from->place.offset;
    bool ok = state_job_write(&to, journal->spec.job, false, error) &&
              state_file_seek(from, journal->first, error);
    while (ok && from->place.offset < end) {
        RecordKind kind = state_file_kind(from);
        int64_t position = state_file_position(from);
        Blob content;
        arena_reset(&journal->arena, SIZE_MAX);
        ok = state_file_take(from, &journal->arena, &content, error) &&
             (kind == RECORD_SUMS || state_file_write(&to, kind, position, content, error));
    }
    return ok && save_warnings(journal, &to, error);
}

bool journal_finish(Journal *journal, Error *error) {
    for (int i = 0; i < journal->part_count; i++)
        if (!replay_last_warnings(&journal->parts[i], journal->spec.warnings.add,
                                  journal->spec.budget, error))
            return false;
    return !journal->spec.save ||
           (journal->spec.checkpoint ? copy_checkpoint(journal, error)
                                     : save_warnings(journal, &journal->file, error));
}

// An output of the same name may have taken its place.
static void remove_checkpoint(const StateFile *file) {
    struct stat own, named;
    char path[PATH_MAX];
    if (realpath(file->name, path) && fstat(fileno(file->stream), &own) == 0 &&
        stat(path, &named) == 0 && own.st_dev == named.st_dev && own.st_ino == named.st_ino)
        unlink(path);
}

void journal_close(Journal *journal, bool done) {
    if (!journal)
        return;
    if (journal->spec.checkpoint && journal->file.stream) {
        if (done || journal->is_blank)
            remove_checkpoint(&journal->file);
        fclose(journal->file.stream);
    }
    for (int i = 0; i < journal->part_count; i++)
        fclose(journal->parts[i].stream);
    json_decref(journal->spec.job);
    arena_free(&journal->arena);
    free(journal);
}

// An earlier run's checkpoint stays as it is until the data have proved to be the same, which they
// have once there is something to write.
static bool append(Journal *journal, RecordKind kind, int64_t position, RecordWriter *record,
                   Error *error) {
    StateFile *file = &journal->file;
    Blob content = {record->buffer.data, record->buffer.size};
    bool ok = (!record->failed || FAIL_NO_MEMORY(error)) &&
              (journal->writing || state_file_cut(file, file->place, error)) &&
              (kind == RECORD_FRAMES || save_warnings(journal, file, error)) &&
              state_file_write(file, kind, position, content, error);
    journal->writing = true;
    msgpack_sbuffer_clear(&record->buffer);
    return ok;
}

static bool save(Journal *journal, RecordKind kind, Error *error) {
    RecordWriter record = {0};
    read_position_encode(&journal->position, journal->codec, &record);
    bool ok = append(journal, kind, journal->position.mark.frames, &record, error) &&
              (!journal->spec.checkpoint || sync_checkpoint(journal, error));
    record_writer_free(&record);
    journal->unsaved = false;
    journal->is_blank &= !ok;
    journal->saved_at = machine_seconds();
    return ok;
}

bool journal_save_and_stop(Journal *journal, Error *error) {
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += STOP_WAIT_SECONDS;
    pthread_mutex_lock(&journal->gate);
    if (pthread_mutex_timedlock(&journal->lock, &limit) != 0)
        return FAIL(error, "%s stays as it was last saved, since an output is blocked",
                    journal->file.name);
    return !journal->unsaved || save(journal, RECORD_SUMS, error);
}

bool journal_begin(Journal *journal, const Replay *replay, Partition *partition,
                   ReadPosition *position, Error *error) {
    Warn *warn = journal->spec.warnings.add;
    if (journal->parts)
        return replay_parts(replay, warn, journal->parts, journal->part_count, error);
    journal->codec = replay->codec;
    journal->had_ended = false;
    *position = (ReadPosition){0};
    if (!journal->writing &&
        !replay_checkpoint(replay, warn, &journal->file, position, &journal->had_ended, error))
        return false;
    if (position->mark.own_frames && journal->spec.resumed)
        journal->spec.resumed(position->mark.own_frames);
    partition->number = (int)json_integer_value(json_object_get(journal->spec.job, "part"));
    partition->count = (int)json_integer_value(json_object_get(journal->spec.job, "parts"));
    partition->done = position->mark;
    partition->done_is_end = journal->had_ended;
    partition->checkpoint = journal->spec.checkpoint;
    return partition_start(partition, replay->arena, error);
}

void journal_enter(Journal *journal) {
    pthread_mutex_lock(&journal->gate);
    pthread_mutex_lock(&journal->lock);
    pthread_mutex_unlock(&journal->gate);
}

bool journal_leave(Journal *journal, const ReadPosition *position, Error *error) {
    if (position)
        journal->position = *position;
    journal->unsaved = position && journal->spec.checkpoint;
    bool due =
        journal->unsaved && machine_seconds() - journal->saved_at >= journal->spec.save_seconds;
    bool ok = position && (!due || save(journal, RECORD_SUMS, error));
    pthread_mutex_unlock(&journal->lock);
    return ok;
}

bool journal_add_frames(Journal *journal, int64_t position, RecordWriter *record, Error *error) {
    return append(journal, RECORD_FRAMES, position, record, error);
}

bool journal_end(Journal *journal, const ReadPosition *position, Error *error) {
    Error ignored; // the first one is reported
    journal_enter(journal);
    if (position)
        journal->position = *position;
    else if (journal->unsaved)
        save(journal, RECORD_SUMS, &ignored);
    bool ok = position && (journal->had_ended || save(journal, RECORD_END, error));
    pthread_mutex_unlock(&journal->lock);
    return ok;
}
