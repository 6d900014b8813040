#include "formats/frames/xyz_atoms.h"

#include "base/elements.h"
#include "formats/systems/lines.h"
#include "formats/systems/type_files.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const XyzField *columns, *end, *species;
    int64_t width;
    Frame *frame;
    Arena *arena;
    Names spellings;
    int32_t types[MAX_TYPES]; // of each spelling
} Table;

// As in ASE, "CU" and "29" are Cu.
static const char *name_species(const char *word, Error *error) {
    char *end = NULL;
    long number = strtol(word, &end, 10);
    if (!*end && (number < 1 || number > ELEMENT_COUNT)) {
        error_set(error, "expected an element, found %.40s", word);
        return NULL;
    }
    if (*end && strlen(word) <= 2)
        number = element_number((char[]){(char)toupper((unsigned char)word[0]),
                                         (char)tolower((unsigned char)word[1]), '\0'});
    else if (*end)
        number = 0;
    if (number)
        return element_symbol((int)number);
    return check_type_name(word, error) ? word : NULL;
}

static bool read_species(Table *table, const char *word, size_t length, int atom, Error *error) {
    Frame *frame = table->frame;
    int known = table->spellings.count;
    int spelling = names_add_bytes(&table->spellings, word, length, error);
    if (spelling < 0)
        return false;
    if (spelling == MAX_TYPES)
        return FAIL(error, "more than %d species", MAX_TYPES);
    if (spelling == known) {
        const char *name = name_species(table->spellings.names[spelling].text, error);
        int type = 0;
        while (name && type < frame->type_count && strcmp(frame->type_names[type], name) != 0)
            type++;
        if (!name || (type == frame->type_count &&
                      !ARENA_PUSH(table->arena, frame->type_names, frame->type_count, name, error)))
            return false;
        table->types[spelling] = type;
    }
    frame->types[atom] = table->types[spelling];
    return true;
}

// Returns the word's end, or NULL.
static const char *read_value(const XyzField *column, const char *word, size_t index) {
    if (!column->out)
        return skip_word(word);
    if (column->kind == 'R')
        return read_number(word, (double *)column->out + index);
    if (column->kind == 'L')
        return xyz_read_truth(word, (bool *)column->out + index);
    char *end = NULL;
    errno = 0;
    ((int64_t *)column->out)[index] = strtoll(word, &end, 10);
    return end == skip_word(word) && !errno ? end : NULL;
}

static bool wrong_width(const Table *table, const char *line, Error *error) {
    int64_t found = 0;
    for (line = skip_space(line); *line; line = skip_space(skip_word(line)))
        found++;
    return FAIL(error, "expected the %" PRId64 " columns of Properties, found %" PRId64,
                table->width, found);
}

static bool read_atom(Table *table, const char *line, int atom, Error *error) {
    const char *word = skip_space(line);
    for (const XyzField *column = table->columns; column < table->end; column++)
        for (int i = 0; i < column->width; i++) {
            if (!*word)
                return wrong_width(table, line, error);
            const char *end = read_value(column, word, (size_t)atom * column->width + i);
            if (!end)
                return FAIL(error, "%s: expected %s, found '%.*s'", column->name,
                            column->kind == 'R'   ? "a number"
                            : column->kind == 'I' ? "a whole number"
                                                  : "T or F",
                            word_shown(word), word);
            if (column == table->species && !read_species(table, word, end - word, atom, error))
                return false;
            word = skip_space(end);
        }
    return !*word || wrong_width(table, line, error);
}

bool xyz_atoms_read(char *const *lines, const XyzHeader *header, const XyzField *species,
                    Arena *arena, Frame *frame, Error *error) {
    Table table = {.columns = header->fields + header->first_column,
                   .end = header->fields + header->count,
                   .species = species,
                   .frame = frame,
                   .arena = arena,
                   .spellings.arena = arena};
    for (const XyzField *column = table.columns; column < table.end; column++)
        table.width += column->width;
    frame->types = ARENA_ARRAY(arena, int32_t, frame->atoms, error);
    for (int atom = 0; frame->types && atom < frame->atoms; atom++)
        if (!read_atom(&table, lines[atom], atom, error))
            return FAIL_IN(error, "atom %d", atom);
    return frame->types != NULL;
}
