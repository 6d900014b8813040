#include "tools/cli/messages.h"

#include "base/files/disk_array.h"
#include "base/text.h"
#include "base/trees/json.h"
#include "base/util.h"
#include "tools/cli/cli.h"
#include "tools/cli/progress_bar.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

enum { SKIPPED_SHOWN = 5, MOST_KEPT = 1000, HASH_SLOTS = 1 << 26, TEXT_SIZE = 4096 };

#define BROKEN_LABEL "left out as broken: "

// Some commands read their inputs twice, so what was said is remembered: the first texts whole, and
// the others by their hashes, on the disk.
static struct {
    pthread_mutex_t lock;
    Arena arena;
    Names kept;
    DiskArray hashes;
    int64_t hashed, broken, skipped;
} said = {.lock = PTHREAD_MUTEX_INITIALIZER, .kept.arena = &said.arena};

void cli_print(const char *label, const char *text) {
    flockfile(stderr);
    progress_bar_clear();
    fprintf(stderr, "%s: %s", cli.program, label);
    text_write_printable(stderr, text);
    fputc('\n', stderr);
    funlockfile(stderr);
}

void cli_say(const char *format, ...) {
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!cli.quiet)
        cli_print("", text);
}

static bool add_hash(const char *text) {
    const uint64_t hash = XXH3_64bits(text, strlen(text)) | 1;
    if (!said.hashed)
        said.hashes = disk_array_new(sizeof hash, 64 * KIB, NULL);
    for (uint64_t slot = hash >> 1, found; said.hashed < HASH_SLOTS / 2; slot++) {
        disk_array_get(&said.hashes, (int64_t)(slot % HASH_SLOTS), &found);
        if (found == hash)
            return false;
        if (found)
            continue;
        disk_array_set(&said.hashes, (int64_t)(slot % HASH_SLOTS), &hash);
        break;
    }
    said.hashed++;
    return true;
}

// Whether the text is new. If memory or the disk fails, it counts as new.
static bool remember(const char *label, const char *message) {
    char text[TEXT_SIZE];
    Error ignored;
    snprintf(text, sizeof text, "%s%s", label, message);
    pthread_mutex_lock(&said.lock);
    bool is_new = names_find(&said.kept, text) < 0;
    if (is_new && (said.kept.count == MOST_KEPT || names_add(&said.kept, text, &ignored) < 0))
        is_new = add_hash(text);
    pthread_mutex_unlock(&said.lock);
    return is_new;
}

static void report_warning(void *context, const char *message) {
    (void)context;
    if (remember("", message))
        cli_print("warning: ", message);
}

void cli_warn(const char *format, ...) {
    char text[TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    report_warning(NULL, text);
}

static void report_skipped(void *context, const char *message) {
    (void)context;
    if ((++said.skipped <= SKIPPED_SHOWN || cli.verbose) && remember("left out ", message))
        cli_print("left out ", message);
}

static void report_broken(void *context, const char *message) {
    (void)context;
    if (!remember(BROKEN_LABEL, message))
        return;
    said.broken++;
    cli_print(data_options.skip_bad ? BROKEN_LABEL : "error: ", message);
}

static void report_remark(void *context, const char *message) {
    (void)context;
    cli_say("%s", message);
}

void cli_listen_to(ReaderOptions *options) {
    options->skipped = report_skipped;
    options->broken = report_broken;
    options->warn = report_warning;
    options->remark = report_remark;
}

void cli_restart_reading(void) {
    said.skipped = 0;
}

static void count_left_out(void) {
    char text[128];
    snprintf(text, sizeof text, "%" PRId64 " files in all; -v lists them", said.skipped);
    if (said.skipped > SKIPPED_SHOWN && !cli.verbose && remember("left out ", text))
        cli_print("left out ", text);
    snprintf(text, sizeof text,
             data_options.skip_bad ? "broken systems left out: %" PRId64
                                   : "broken systems: %" PRId64 "; --skip-bad leaves them out",
             said.broken);
    if (said.broken > 1 && remember("", text))
        cli_print("", text);
}

void cli_conclude_reading(void) {
    selection_report_unused(&data_options.selection, report_warning, NULL);
    count_left_out();
}

const char *cli_warning_at(int index) {
    pthread_mutex_lock(&said.lock);
    const char *text = index < said.kept.count ? said.kept.names[index].text : NULL;
    pthread_mutex_unlock(&said.lock);
    return text;
}

void cli_repeat_warning(const char *text) {
    if (!remember("", text))
        return;
    said.broken += strncmp(text, BROKEN_LABEL, strlen(BROKEN_LABEL)) == 0;
    cli_print("warning: ", text);
}

static int compare_texts(const void *a, const void *b) {
    return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

// Sorted, since threads and parts change the order in which they come.
json_t *cli_warnings_json(void) {
    const char *texts[MOST_KEPT + 1];
    int count = 0;
    cli_conclude_reading();
    while ((texts[count] = cli_warning_at(count)))
        count++;
    qsort(texts, count, sizeof *texts, compare_texts);
    json_t *list = json_array();
    for (int i = 0; i < count; i++)
        list = json_appended(list, json_text(texts[i]));
    return said.hashed ? json_appended(list, json_sprintf("%" PRId64 " more warnings are only on "
                                                          "standard error",
                                                          said.hashed))
                       : list;
}

json_t *cli_with_warnings(json_t *result) {
    if (json_object_set_new(result, "warnings", cli_warnings_json()) == 0)
        return result;
    json_decref(result);
    return NULL;
}

void cli_end_messages(const Error *error) {
    if (!error)
        cli_conclude_reading();
    else if (data_options.skip_bad || remember(BROKEN_LABEL, error->message))
        cli_print("error: ", error->message);
    count_left_out();
    disk_array_free(&said.hashes);
    arena_free(&said.arena);
}
