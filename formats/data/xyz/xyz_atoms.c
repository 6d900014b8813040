#include "formats/data/xyz/xyz_atoms.h"

#include "base/files/lines.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const XyzField *columns, *end;
    int64_t width;
    XyzAtoms *atoms;
    DecodedFrame *frame;
} AtomTable;

static bool read_species(AtomTable *table, const char *word, size_t length, int atom,
                         Error *error) {
    int spelling = names_add_bytes(&table->atoms->spellings, word, length, error);
    table->frame->types[atom] = spelling;
    return spelling >= 0 &&
           (spelling < MAX_TYPES || FAIL(error, "more than %d species", MAX_TYPES));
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

static bool wrong_width(const AtomTable *table, const char *line, Error *error) {
    int64_t found = 0;
    for (line = skip_space(line); *line; line = skip_space(skip_word(line)))
        found++;
    return FAIL(error, "expected the %" PRId64 " columns of Properties, found %" PRId64,
                table->width, found);
}

static bool read_atom(AtomTable *table, const char *line, int atom, Error *error) {
    XyzAtoms *atoms = table->atoms;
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
            if (column == atoms->species && !read_species(table, word, end - word, atom, error))
                return false;
            if (column == atoms->overruled &&
                names_add_bytes(&atoms->other_names, word, end - word, error) < 0)
                return false;
            word = skip_space(end);
        }
    atoms->has_more_words |= *word != 0;
    return true;
}

bool xyz_atoms_read(char *const *lines, const XyzHeader *header, Arena *arena, XyzAtoms *atoms,
                    DecodedFrame *frame, Error *error) {
    AtomTable table = {.columns = header->fields + header->first_column,
                       .end = header->fields + header->count,
                       .atoms = atoms,
                       .frame = frame};
    atoms->spellings = atoms->other_names = (Names){.arena = arena};
    for (const XyzField *column = table.columns; column < table.end; column++)
        table.width += column->width;
    frame->types = ARENA_ARRAY(arena, int32_t, frame->atoms, error);
    for (int atom = 0; frame->types && atom < frame->atoms; atom++)
        if (!read_atom(&table, lines[atom], atom, error))
            return FAIL_IN(error, "atom %d", atom);
    return frame->types != NULL;
}
