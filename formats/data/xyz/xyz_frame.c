#include "formats/data/xyz/xyz_frame.h"

#include "formats/data/arrays/array_table.h"
#include "formats/data/arrays/cell.h"
#include "formats/data/xyz/xyz_atoms.h"
#include "formats/data/xyz/xyz_labels.h"
#include "formats/data/xyz/xyz_species.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

// One flag for each side, or one for all.
static bool read_pbc(const char *text, bool open[3]) {
    int count = 0;
    for (bool truth = false; *(text += strspn(text, " \t,[]")); count++) {
        if (count == 3 || !(text = xyz_read_truth(text, &truth)))
            return false;
        for (int side = count; side < 3; side++)
            open[side] = !truth;
    }
    return count == 1 || count == 3;
}

// `*box` is NULL if the frame has none. It is in the file's unit, and so is the volume.
static bool read_cell(XyzDecoding *decoding, double **box) {
    DecodedFrame *frame = decoding->frame;
    const XyzField *lattice = xyz_take(decoding, false, "Lattice"),
                   *pbc = xyz_take(decoding, false, "pbc");
    if (pbc && !read_pbc(pbc->text, frame->open))
        return FAIL(decoding->error, "pbc: expected three of T and F, found '%.40s'", pbc->text);
    frame->periodic = (pbc || lattice) && !(frame->open[0] && frame->open[1] && frame->open[2]);
    if (!lattice)
        return !frame->periodic ||
               FAIL(decoding->error, "pbc says periodic, but there is no Lattice");
    *box = xyz_read_numbers(decoding, lattice, 9, false);
    decoding->volume = *box ? cell_volume(*box) : 0;
    return *box != NULL;
}

// A pack keeps no units, so what DeePMD-kit or ASE would read as a label is converted too.
static double factor_of_extra(const XyzFactors *factors, const char *name) {
    if (strcmp(name, "atom_ener") == 0 || strcmp(name, "energies") == 0 ||
        strcmp(name, "free_energy") == 0)
        return xyz_factor(factors, XYZ_ENERGY_UNIT);
    return strcmp(name, "stress") == 0 || strcmp(name, "stresses") == 0
               ? xyz_factor(factors, XYZ_STRESS_UNIT)
               : 1;
}

// Only a run that reads everything says so.
static bool note_unstored(XyzDecoding *decoding, const char *what) {
    return decoding->file->options->arrays ||
           found_add_note(decoding->found, NOTE_UNSTORED, decoding->error, "%s: %s",
                          decoding->file->path, what);
}

// Another key must not pass for a label, nor replace an earlier array. NULL on failure.
static const char *name_extra(XyzDecoding *decoding, const char *name) {
    const DecodedFrame *frame = decoding->frame;
    const ArrayInfo *info = array_info(name);
    bool used = info->is_checked && !info->is_plain_xyz_key;
    for (int i = 0; i < frame->array_count; i++)
        used |= strcmp(frame->arrays[i].name, name) == 0;
    return used ? arena_printf(&decoding->found->arena, decoding->error, "xyz_%s", name) : name;
}

static bool keep_extra(XyzDecoding *decoding, XyzField *field) {
    double *numbers = NULL;
    int64_t count = 0;
    if (field->text &&
        !xyz_value_numbers(field->text, &decoding->found->arena, &numbers, &count, decoding->error))
        return false;
    if ((field->text ? !count : field->kind == 'S') || !frame_array_name_is_usable(field->name))
        return decoding->file->options->arrays ||
               found_add_note(decoding->found, NOTE_UNSTORED, decoding->error,
                              "%s: '%.100s' is not an array of numbers with a plain name",
                              decoding->file->path, field->name);
    const char *name = name_extra(decoding, field->name);
    double factor = factor_of_extra(&decoding->factors, field->name);
    return name && (field->text ? xyz_add_pair(decoding, name, numbers, count, factor)
                                : xyz_add_column(decoding, name, field, factor));
}

static bool keep_extras(XyzDecoding *decoding) {
    const XyzHeader *header = &decoding->header;
    for (XyzField *field = header->fields; field < header->fields + header->count; field++)
        if (!field->taken && !keep_extra(decoding, field))
            return false;
    return !header->has_words || note_unstored(decoding, "the words of its comment lines");
}

// So that a damaged header cannot ask for more memory than its frame could fill.
static bool check_size(const XyzHeader *header, int atoms, size_t bytes, Error *error) {
    int64_t width = 0;
    for (int i = header->first_column; i < header->count; i++)
        width += header->fields[i].width;
    return (size_t)width * atoms <= bytes ||
           FAIL(error, "the atoms' lines are too short for the %" PRId64 " columns of Properties",
                width);
}

static XyzField *take_column(XyzDecoding *decoding, const char *name, const char *other) {
    XyzField *column = xyz_take(decoding, true, name);
    return column ? column : xyz_take(decoding, true, other);
}

// As in ASE, atomic numbers go before names. Beside names, they also stay an array.
static SpeciesNumbers take_species(XyzDecoding *decoding, XyzAtoms *atoms) {
    const XyzField *names = take_column(decoding, "species", "symbols");
    XyzField *numbers = take_column(decoding, "Z", "numbers");
    if (names && numbers) {
        numbers->taken = false;
        bool counts = numbers->kind == 'I' && numbers->width == 1 && *numbers->name != 'z';
        atoms->overruled = counts ? names : NULL;
        numbers = counts ? numbers : NULL;
    }
    atoms->species = numbers ? numbers : names ? names : xyz_take(decoding, true, "type");
    if (numbers)
        return SPECIES_ATOMIC_NUMBER;
    return names || !atoms->species || atoms->species->kind == 'S' ? SPECIES_UNSAID
                                                                   : SPECIES_TYPE_NUMBER;
}

static bool names_are_kept(const Names *names, const DecodedFrame *frame) {
    bool kept = names->count <= frame->type_count;
    for (int i = 0; kept && i < names->count; i++)
        kept = strcasecmp(names->names[i].text, frame->type_names[i]) == 0;
    return kept;
}

static bool read_atoms(XyzDecoding *decoding, char *const *lines, XyzAtoms *atoms,
                       SpeciesNumbers numbers) {
    const XyzHeader *header = &decoding->header;
    DecodedFrame *frame = decoding->frame;
    Arena *arena = &decoding->found->arena;
    bool assumed = false;
    if (!xyz_atoms_read(lines, header, arena, atoms, frame, decoding->error) ||
        !xyz_species_name(&atoms->spellings, numbers, decoding->file->options->type_map, arena,
                          frame, &assumed, decoding->error))
        return false;
    xyz_scale_columns(header, frame->atoms);
    return (!assumed ||
            found_add_note(decoding->found, NOTE_WARNING, decoding->error,
                           "%s: species that are numbers are read as atomic numbers; if "
                           "they are LAMMPS's types, name them with --type-map",
                           decoding->file->path)) &&
           (!atoms->has_more_words || note_unstored(decoding, "the columns beyond Properties")) &&
           (names_are_kept(&atoms->other_names, frame) ||
            note_unstored(decoding, "the species that differ from the atomic numbers"));
}

bool xyz_frame_decode(XyzFile *file, const XyzText *text, size_t bytes, FoundSystems *found,
                      DecodedFrame *frame, Error *error) {
    XyzDecoding decoding = {.file = file, .found = found, .frame = frame, .error = error};
    frame->atoms = text->count - 1;
    if (!frame->atoms)
        return FAIL(error, "it has no atoms");
    if (!xyz_header_parse(text->lines[0], &found->arena, &decoding.header, error) ||
        !check_size(&decoding.header, frame->atoms, bytes, error))
        return false;
    XyzAtoms atoms = {0};
    SpeciesNumbers numbers = take_species(&decoding, &atoms);
    XyzField *positions = take_column(&decoding, "pos", "positions");
    if (!atoms.species || atoms.species->width != 1 || !positions)
        return FAIL(error, "Properties: expected species:S:1 or Z:I:1, and pos:R:3");
    double *box = NULL;
    const XyzFactors *factors = &decoding.factors;
    return read_cell(&decoding, &box) && xyz_labels_take(&decoding) &&
           xyz_units_take(&decoding.header, file->unit_options, decoding.labels, &decoding.factors,
                          error) &&
           xyz_add_vectors(&decoding, "coord", positions, factors->length) &&
           (!box || xyz_add_pair(&decoding, "box", box, 9, factors->length)) &&
           xyz_labels_add(&decoding) && keep_extras(&decoding) &&
           read_atoms(&decoding, text->lines + 1, &atoms, numbers);
}
