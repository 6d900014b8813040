#include "formats/data/xyz/xyz_species.h"

#include "base/elements.h"
#include "base/files/lines.h"
#include "base/util.h"
#include "formats/data/arrays/types.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static bool is_number(const char *word, double *number) {
    return !isalpha((unsigned char)*word) && read_number(word, number);
}

// As in ASE, "CU" is Cu.
static const char *name_word(const char *word, Error *error) {
    int number = strlen(word) > 2
                     ? 0
                     : element_number((char[]){(char)toupper((unsigned char)word[0]),
                                               (char)tolower((unsigned char)word[1]), '\0'});
    if (number)
        return element_symbol(number);
    return check_type_name(word, error) ? word : NULL;
}

static const char *name_species(const char *word, SpeciesNumbers numbers, const Names *type_map,
                                Error *error) {
    double number = 0;
    if (!is_number(word, &number))
        return name_word(word, error);
    bool is_type = numbers == SPECIES_TYPE_NUMBER;
    if (number == floor(number) && number >= 1 &&
        number <= (is_type ? type_map->count : ELEMENT_COUNT))
        return is_type ? type_map->names[(int)number - 1].text : element_symbol((int)number);
    if (number == 0 && numbers == SPECIES_ATOMIC_NUMBER)
        return "X"; // ASE's dummy atom
    if (is_type)
        error_set(error, "expected a species from 1 to %d, which --type-map names, found %.40s",
                  type_map->count, word);
    else
        error_set(error, "expected an element, found %.40s", word);
    return NULL;
}

// LAMMPS numbers types from 1, and a frame may lack some. Few data have no element beyond boron.
static bool may_be_type_numbers(const Names *spellings, bool *has_numbers) {
    enum { BORON = 5 };
    double largest = 0;
    int count = 0;
    for (int i = 0; i < spellings->count; i++) {
        double number = 0;
        if (is_number(spellings->names[i].text, &number)) {
            largest = fmax(largest, number);
            count++;
        }
    }
    *has_numbers = count > 0;
    return count == spellings->count && largest <= MAX(count, BORON);
}

static int first_atom_of(const DecodedFrame *frame, int spelling) {
    int atom = 0;
    while (frame->types[atom] != spelling)
        atom++;
    return atom;
}

bool xyz_species_name(const Names *spellings, SpeciesNumbers numbers, const Names *type_map,
                      Arena *arena, DecodedFrame *frame, bool *assumed, Error *error) {
    if (numbers == SPECIES_UNSAID && (type_map->count || may_be_type_numbers(spellings, assumed)))
        numbers = SPECIES_TYPE_NUMBER;
    if (numbers == SPECIES_TYPE_NUMBER && !type_map->count)
        return FAIL(error, "its species are numbers, as LAMMPS writes them; name them, from 1, "
                           "with --type-map (atomic numbers belong in a column Z:I:1)");
    int32_t types[MAX_TYPES];
    for (int i = 0; i < spellings->count; i++) {
        const char *name = name_species(spellings->names[i].text, numbers, type_map, error);
        if (!name)
            return FAIL_IN(error, "atom %d", first_atom_of(frame, i));
        types[i] = 0;
        while (types[i] < frame->type_count && strcmp(frame->type_names[types[i]], name) != 0)
            types[i]++;
        if (types[i] == frame->type_count &&
            !ARENA_PUSH(arena, frame->type_names, frame->type_count, name, error))
            return false;
    }
    for (int atom = 0; frame->type_count < spellings->count && atom < frame->atoms; atom++)
        frame->types[atom] = types[frame->types[atom]];
    return true;
}
