#include "stats/engine/state/state_file.h"

#include "base/util.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define MAGIC "DPSTATE\n"
#define MAX_RECORD_BYTES (512 * MIB)
enum { LENGTH_AT = 1, POSITION_AT = 5 }; // in a record's head, after its kind
enum { MAGIC_BYTES = 8, START_BYTES = 12, HASH_BYTES = 8 };

static void store(unsigned char *out, uint64_t value, size_t bytes) {
    value = htole64(value);
    memcpy(out, &value, bytes);
}

static uint64_t fetch(const unsigned char *from, size_t bytes) {
    uint64_t value = 0;
    memcpy(&value, from, bytes);
    return le64toh(value);
}

static StatePlace place_after(StatePlace place, const unsigned char *head, Blob content) {
    uint64_t seed = XXH3_64bits_withSeed(head, RECORD_HEAD_BYTES, place.hash);
    return (StatePlace){place.offset + RECORD_HEAD_BYTES + (off_t)content.size + HASH_BYTES,
                        XXH3_64bits_withSeed(content.data, content.size, seed)};
}

bool state_file_probe(const char *path) {
    char start[MAGIC_BYTES];
    struct stat status;
    FILE *stream = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "re") : NULL;
    if (!stream)
        return false;
    bool matches = fread(start, MAGIC_BYTES, 1, stream) && memcmp(start, MAGIC, MAGIC_BYTES) == 0;
    fclose(stream);
    return matches;
}

static bool put(StateFile *file, const void *data, size_t bytes, Error *error) {
    return fwrite_unlocked(data, 1, bytes, file->stream) == bytes ||
           FAIL(error, "cannot write %s: %m", file->name);
}

bool state_file_write(StateFile *file, RecordKind kind, int64_t position, Blob content,
                      Error *error) {
    unsigned char head[RECORD_HEAD_BYTES] = {kind}, hash[HASH_BYTES];
    if (content.size > MAX_RECORD_BYTES)
        return FAIL(error, "%s: a record would pass %zu MiB", file->name, MAX_RECORD_BYTES / MIB);
    store(head + LENGTH_AT, content.size, 4);
    store(head + POSITION_AT, position, 8);
    file->place = place_after(file->place, head, content);
    store(hash, file->place.hash, HASH_BYTES);
    return put(file, head, sizeof head, error) && put(file, content.data, content.size, error) &&
           put(file, hash, sizeof hash, error);
}

bool state_file_write_job(StateFile *file, const json_t *job, Error *error) {
    unsigned char start[START_BYTES] = MAGIC;
    store(start + MAGIC_BYTES, STATE_VERSION, 4);
    file->place = (StatePlace){START_BYTES, 0};
    char *text = json_dumps(job, JSON_COMPACT);
    bool ok = text ? put(file, start, sizeof start, error) &&
                         state_file_write(file, RECORD_JOB, 0, (Blob){text, strlen(text)}, error)
                   : FAIL_NO_MEMORY(error);
    free(text);
    return ok;
}

static bool check_reading(const StateFile *file, Error *error) {
    return !ferror(file->stream) || FAIL(error, "cannot read %s: %m", file->name);
}

static bool read_head(StateFile *file, Error *error) {
    memset(file->head, 0, sizeof file->head);
    file->head_bytes = fread_unlocked(file->head, 1, sizeof file->head, file->stream);
    return check_reading(file, error);
}

RecordKind state_file_kind(const StateFile *file) {
    return file->head[0];
}

int64_t state_file_position(const StateFile *file) {
    return (int64_t)fetch(file->head + POSITION_AT, 8);
}

// A damaged length must not pass for a lack of memory.
static bool is_within(const StateFile *file, size_t bytes) {
    struct stat status;
    return bytes <= 64 * KIB ||
           (bytes <= MAX_RECORD_BYTES && (fstat(fileno(file->stream), &status) != 0 ||
                                          file->place.offset + (off_t)bytes < status.st_size));
}

Next state_file_read(StateFile *file, Arena *arena, Blob *content, Error *error) {
    size_t bytes = fetch(file->head + LENGTH_AT, 4);
    if (file->head_bytes < RECORD_HEAD_BYTES || !is_within(file, bytes))
        return NEXT_END;
    unsigned char *data = arena_alloc(arena, bytes + HASH_BYTES, 1, error);
    if (!data) {
        error_prefix(error, "%s", file->name);
        return NEXT_FAILED;
    }
    if (!fread_unlocked(data, bytes + HASH_BYTES, 1, file->stream))
        return check_reading(file, error) ? NEXT_END : NEXT_FAILED;
    *content = (Blob){data, bytes};
    StatePlace after = place_after(file->place, file->head, *content);
    if (after.hash != fetch(data + bytes, HASH_BYTES))
        return NEXT_END;
    file->place = after;
    return read_head(file, error) ? NEXT_READY : NEXT_FAILED;
}

bool state_file_take(StateFile *file, Arena *arena, Blob *content, Error *error) {
    Next next = state_file_read(file, arena, content, error);
    if (next == NEXT_END)
        state_file_damaged(file, error);
    return next == NEXT_READY;
}

static bool read_start(StateFile *file, Error *error) {
    unsigned char start[START_BYTES];
    size_t bytes = fread(start, 1, sizeof start, file->stream);
    if (!check_reading(file, error))
        return false;
    if (memcmp(start, MAGIC, MIN(bytes, MAGIC_BYTES)) != 0)
        return FAIL(error, "%s is not a state file of dpstats", file->name);
    if (bytes < sizeof start)
        return state_file_damaged(file, error);
    uint64_t version = fetch(start + MAGIC_BYTES, 4);
    if (version < 1 || version > STATE_VERSION)
        return FAIL(error,
                    "%s is a state file of version %u, and this dpstats reads versions up to %d",
                    file->name, (unsigned)version, STATE_VERSION);
    file->place = (StatePlace){START_BYTES, 0};
    return read_head(file, error);
}

json_t *state_file_read_job(StateFile *file, Budget *budget, Error *error) {
    Arena arena = {.budget = budget};
    Blob text;
    json_t *job = NULL;
    if (read_start(file, error) && state_file_take(file, &arena, &text, error) &&
        !(job = json_loadb(text.data, text.size, 0, NULL)))
        state_file_damaged(file, error);
    arena_free(&arena);
    return job;
}

bool state_file_seek(StateFile *file, StatePlace place, Error *error) {
    file->place = place;
    return fseeko(file->stream, place.offset, SEEK_SET) == 0
               ? read_head(file, error)
               : FAIL(error, "cannot read %s: %m", file->name);
}

bool state_file_cut(StateFile *file, StatePlace place, Error *error) {
    unsigned char version[4];
    store(version, STATE_VERSION, sizeof version);
    file->place = place;
    return (pwrite(fileno(file->stream), version, sizeof version, MAGIC_BYTES) == sizeof version &&
            fseeko(file->stream, place.offset, SEEK_SET) == 0 &&
            ftruncate(fileno(file->stream), place.offset) == 0) ||
           FAIL(error, "cannot write %s: %m", file->name);
}

bool state_file_damaged(const StateFile *file, Error *error) {
    return FAIL(error, "%s is damaged or cut short", file->name);
}
