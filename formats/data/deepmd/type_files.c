#include "formats/data/deepmd/type_files.h"

#include "base/files/files.h"
#include "base/files/lines.h"
#include "base/frames.h"
#include "base/text.h"
#include "base/util.h"
#include "formats/data/arrays/types.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    char *at;
    int line;
} WordCursor;

static bool open_words(const char *path, size_t limit, Arena *arena, WordCursor *words,
                       Error *error) {
    size_t size = 0;
    char *text = file_read_all(path, limit, arena, &size, error);
    if (!text)
        return false;
    if (strlen(text) != size)
        return FAIL(error, "%s: expected UTF-8 text; this looks like UTF-16 or binary data", path);
    *words = (WordCursor){.at = text + (strncmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0), .line = 1};
    return true;
}

// Returns the next word's length, or 0 at the end.
static int next_word(WordCursor *words, const char **word) {
    char *at = words->at;
    while (*at == '#' || space_length(at)) {
        words->line += *at == '\n' || (*at == '\r' && at[1] != '\n');
        at += *at == '#' ? (int)strcspn(at, "\r\n") : space_length(at);
    }
    *word = at;
    while (*at && *at != '#' && !space_length(at))
        at++;
    words->at = at;
    return (int)(at - *word);
}

static int count_words(WordCursor words) {
    int count = 0;
    for (const char *word = NULL; next_word(&words, &word);)
        count++;
    return count;
}

bool read_type_numbers(const char *path, Arena *arena, int32_t **types, int *count, Error *error) {
    WordCursor words;
    if (!open_words(path, GIB / 2, arena, &words, error))
        return false;
    *count = count_words(words);
    if (*count == 0 || *count > MAX_ATOMS)
        return FAIL(error, "%s: expected the types of 1 to %d atoms, found %d", path, MAX_ATOMS,
                    *count);
    *types = ARENA_ARRAY(arena, int32_t, *count, error);
    for (int i = 0; *types && i < *count; i++) {
        const char *word = NULL;
        int length = next_word(&words, &word);
        char *end = NULL;
        double value = (double)strtol(word, &end, 10);
        if (end != word + length)
            value = read_leading_number(word, &end); // np.savetxt writes 1.000000e+00
        if (end != word + length || !(value >= 0 && value < MAX_TYPES) || value != floor(value))
            return FAIL(error, "%s, line %d: expected a type number from 0 to %d, found '%.*s'",
                        path, words.line, MAX_TYPES - 1, MIN(length, 40), word);
        (*types)[i] = (int32_t)value;
    }
    return *types != NULL;
}

bool read_type_names(const char *path, Arena *arena, const char ***names, int *count,
                     Error *error) {
    WordCursor words;
    if (!open_words(path, MIB, arena, &words, error))
        return false;
    *count = count_words(words);
    if (*count == 0 || *count > MAX_TYPES)
        return FAIL(error, "%s: expected 1 to %d type names, found %d", path, MAX_TYPES, *count);
    *names = ARENA_ARRAY(arena, const char *, *count, error);
    for (int i = 0; *names && i < *count; i++) {
        const char *word = NULL;
        int length = next_word(&words, &word);
        char *name = arena_copy(arena, word, length + 1, error);
        if (!name)
            return false;
        name[length] = '\0';
        if (!check_type_name(name, error))
            return FAIL_IN(error, "%s, line %d", path, words.line);
        (*names)[i] = name;
    }
    return *names != NULL;
}
