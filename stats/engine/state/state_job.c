#include "stats/engine/state/state_job.h"

#include "base/util.h"
#include "formats/data/selection/partition.h"

#include <stdlib.h>
#include <string.h>

enum { SHOWN_BYTES = 200, MOST_NAMED_PARTS = 20 };

typedef struct {
    json_t *all;
    const json_t *options;
    const char *command;
    int part, parts, is_checkpoint;
} Fields;

json_t *state_job_new(const char *command, int part, int parts, json_t *options, json_t *details) {
    return json_pack("{ss ss si si so so}", "program", "dpstats " PROJECT_VERSION, "command",
                     command, "part", part, "parts", parts, "options", options, "details", details);
}

bool state_job_write(StateFile *file, json_t *job, bool as_checkpoint, Error *error) {
    return json_object_set_new(job, "checkpoint", json_boolean(as_checkpoint)) == 0
               ? state_file_write_job(file, job, error)
               : FAIL_NO_MEMORY(error);
}

static bool unpack(const json_t *job, Fields *fields) {
    return json_unpack((json_t *)job, "{ss si si so s?b}", "command", &fields->command, "part",
                       &fields->part, "parts", &fields->parts, "options", &fields->options,
                       "checkpoint", &fields->is_checkpoint) == 0 &&
           fields->part >= 1 && fields->part <= fields->parts &&
           fields->parts <= MAX_PARTITION_PARTS;
}

// The caller releases `all`, also after a failure.
static bool read_fields(StateFile *file, Budget *budget, Fields *fields, Error *error) {
    *fields = (Fields){.all = state_file_read_job(file, budget, error), .command = ""};
    return fields->all && (unpack(fields->all, fields) || state_file_damaged(file, error));
}

static const char *shown(const json_t *value, char text[SHOWN_BYTES]) {
    char *whole = json_is_null(value) ? NULL : json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT);
    snprintf(text, SHOWN_BYTES, "%s", whole ? whole : "none");
    free(whole);
    return text;
}

// On failure, the message says what the job with the options `found` has in place of `wanted`.
static bool check_options(const json_t *found, const json_t *wanted, bool only_given,
                          Error *error) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)wanted, key, value) {
        const json_t *other = json_object_get(found, key);
        char first[SHOWN_BYTES], second[SHOWN_BYTES];
        if (!json_equal(other ? other : json_null(), value) && !(only_given && json_is_null(value)))
            return FAIL(error, "%s (%s: %s, not %s)",
                        strcmp(key, "model") == 0 ? "another model" : "other options", key,
                        shown(other, first), shown(value, second));
    }
    return true;
}

static bool check_same(const Fields *found, const Fields *wanted, Error *error) {
    if (strcmp(found->command, wanted->command) != 0)
        return FAIL(error, "another command (%s, not %s)", found->command, wanted->command);
    if (found->parts != wanted->parts)
        return FAIL(error, "another number of parts (%d, not %d)", found->parts, wanted->parts);
    return check_options(found->options, wanted->options, false, error);
}

bool state_job_check_checkpoint(StateFile *file, const json_t *job, Budget *budget, Error *error) {
    Fields found, wanted = {.command = ""};
    Error cause;
    unpack(job, &wanted);
    bool ok = read_fields(file, budget, &found, error);
    if (ok && !found.is_checkpoint)
        ok = FAIL(error, "%s is a saved part, not a checkpoint", file->name);
    if (ok && !(check_same(&found, &wanted, &cause) &&
                (found.part == wanted.part ||
                 FAIL(&cause, "another part (%d, not %d)", found.part, wanted.part))))
        ok = FAIL(error, "%s is the checkpoint of a job with %s; remove it, or name another",
                  file->name, cause.message);
    json_decref(found.all);
    return ok;
}

static bool check_part(const StateFile *file, const Fields *own, const StateFile *first_file,
                       const Fields *first, Error *error) {
    Error cause;
    if (own->is_checkpoint)
        return FAIL(error, "%s is a checkpoint, not a part that --save wrote", file->name);
    return check_same(own, first, &cause) || FAIL(error, "%s does not go with %s: it has %s",
                                                  file->name, first_file->name, cause.message);
}

static bool check_complete(const StateFile *ordered, int parts, Error *error) {
    char list[MOST_NAMED_PARTS * 8] = "";
    int missing = 0;
    for (int i = 0, length = 0; i < parts; i++)
        if (!ordered[i].stream && missing++ < MOST_NAMED_PARTS)
            length += sprintf(list + length, "%s%d", length ? ", " : "", i + 1);
    return !missing ||
           FAIL(error, "part%s %s%s of %d %s missing", missing > 1 ? "s" : "", list,
                missing > MOST_NAMED_PARTS ? ", ..." : "", parts, missing > 1 ? "are" : "is");
}

json_t *state_job_check_parts(StateFile *files, int count, Budget *budget, Error *error) {
    Arena arena = {.budget = budget};
    Fields first;
    StateFile *ordered = read_fields(files, budget, &first, error)
                             ? ARENA_ZEROED(&arena, StateFile, first.parts, error)
                             : NULL;
    bool ok = ordered != NULL;
    for (StateFile *file = files; ok && file < files + count; file++) {
        Fields own = first;
        ok = (file == files || read_fields(file, budget, &own, error)) &&
             check_part(file, &own, files, &first, error) &&
             (!ordered[own.part - 1].stream ||
              FAIL(error, "part %d of %d is given twice: %s and %s", own.part, own.parts,
                   ordered[own.part - 1].name, file->name));
        if (ok)
            ordered[own.part - 1] = *file;
        if (file != files)
            json_decref(own.all);
    }
    ok = ok && check_complete(ordered, first.parts, error);
    if (ok)
        memcpy(files, ordered, count * sizeof *files);
    else
        json_decref(first.all);
    arena_free(&arena);
    return ok ? first.all : NULL;
}

bool state_job_check_given(const json_t *job, const char *name, const json_t *options,
                           Error *error) {
    Error cause;
    return check_options(json_object_get(job, "options"), options, true, &cause) ||
           FAIL(error, "%s was made with %s", name, cause.message);
}
