#include "formats/frames/xyz_frame.h"

#include "formats/frames/xyz_atoms.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { MAX_SPELLINGS = 5 };

// The usual keys are those of ASE, GPUMD and MACE.
static const struct {
    const char *option, *keys[MAX_SPELLINGS];
} LABELS[XYZ_LABEL_COUNT] = {
    [XYZ_ENERGY] = {"--energy-key", {"energy", "REF_energy"}},
    [XYZ_FORCES] = {"--forces-key", {"forces", "force", "REF_forces"}},
    [XYZ_VIRIAL] = {"--virial-key", {"virial", "virials", "REF_virial", "REF_virials"}},
    [XYZ_STRESS] = {"--stress-key", {"stress", "REF_stress"}},
};

typedef struct {
    XyzFile *file;
    XyzHeader header;
    Bundle *bundle;
    Frame *frame;
    const double *box;
    Error *error;
} Decoding;

// The first field from `*at` on that has no meaning yet and one of these names.
static XyzField *next_named(Decoding *decoding, bool is_column, const char *const *names,
                            int (*compare)(const char *, const char *), int *at) {
    for (; *at < decoding->header.count; ++*at) {
        XyzField *field = &decoding->header.fields[*at];
        for (int i = 0; !field->taken && !field->text == is_column && names[i]; i++)
            if (compare(field->name, names[i]) == 0) {
                field->taken = true;
                return field;
            }
    }
    return NULL;
}

static XyzField *take(Decoding *decoding, bool is_column, const char *name) {
    return next_named(decoding, is_column, (const char *[]){name, NULL}, strcasecmp, &(int){0});
}

// `*field` is NULL if the frame lacks the label.
static bool take_label(Decoding *decoding, XyzLabel label, XyzField **field) {
    const char *chosen[] = {decoding->file->options->xyz_keys[label], NULL};
    const char *const *names = *chosen ? chosen : LABELS[label].keys;
    int (*compare)(const char *, const char *) = *chosen ? strcmp : strcasecmp;
    int at = 0;
    *field = next_named(decoding, label == XYZ_FORCES, names, compare, &at);
    if (!*field)
        return true;
    __atomic_fetch_or(&decoding->file->labels_seen, 1U << label, __ATOMIC_RELAXED);
    const XyzField *other = next_named(decoding, label == XYZ_FORCES, names, compare, &at);
    if (other && strcmp(other->name, (*field)->name) == 0)
        return FAIL(decoding->error, "%s is given twice", other->name);
    return !other || FAIL(decoding->error, "it has both %s and %s; choose one with %s",
                          (*field)->name, other->name, LABELS[label].option);
}

static bool add_pair(Decoding *decoding, const char *name, const double *values, int64_t count) {
    Frame *frame = decoding->frame;
    bool wanted = source_wants(decoding->file->options, name);
    Array array = {name, NUMBER_F64, count, wanted ? values : NULL};
    return ARENA_PUSH(&decoding->bundle->arena, frame->arrays, frame->array_count, array,
                      decoding->error);
}

static bool add_column(Decoding *decoding, const char *name, XyzField *column) {
    Frame *frame = decoding->frame;
    Arena *arena = &decoding->bundle->arena;
    NumberType type = column->kind == 'R'   ? NUMBER_F64
                      : column->kind == 'I' ? NUMBER_I64
                                            : NUMBER_BOOL;
    Array array = {name, type, (int64_t)frame->atoms * column->width, NULL};
    if (source_wants(decoding->file->options, name) &&
        !(array.data = column->out =
              arena_alloc(arena, array_row_bytes(&array), 1, decoding->error)))
        return false;
    return ARENA_PUSH(arena, frame->arrays, frame->array_count, array, decoding->error);
}

static bool add_vectors(Decoding *decoding, const char *name, XyzField *column) {
    if (column->kind != 'R' || column->width != 3)
        return FAIL(decoding->error, "Properties: expected %s:R:3, found %s:%c:%d", column->name,
                    column->name, column->kind, column->width);
    return add_column(decoding, name, column);
}

// NULL on failure. A tensor may also be six numbers in Voigt's order.
static double *read_numbers(Decoding *decoding, const XyzField *field, int expected,
                            bool is_tensor) {
    static const int VOIGT[9] = {0, 5, 4, 5, 1, 3, 4, 3, 2};
    Arena *arena = &decoding->bundle->arena;
    double *numbers = NULL;
    int64_t count = 0;
    if (!xyz_value_numbers(field->text, arena, &numbers, &count, decoding->error))
        return NULL;
    if (count == expected)
        return numbers;
    if (!is_tensor || count != 6) {
        error_set(decoding->error, "%s: expected %s%d number%s, found '%.200s'", field->name,
                  is_tensor ? "6 or " : "", expected, expected == 1 ? "" : "s", field->text);
        return NULL;
    }
    double *matrix = ARENA_ARRAY(arena, double, 9, decoding->error);
    for (int i = 0; matrix && i < 9; i++)
        matrix[i] = numbers[VOIGT[i]];
    return matrix;
}

// The number of periodic directions, or -1.
static int count_periodic(const char *text) {
    int count = 0, periodic = 0;
    for (bool truth = false; *(text += strspn(text, " \t,")); count++, periodic += truth)
        if (!(text = xyz_read_truth(text, &truth)))
            return -1;
    return count == 3 ? periodic : count == 1 ? 3 * periodic : -1;
}

static bool read_cell(Decoding *decoding) {
    const XyzField *lattice = take(decoding, false, "Lattice"), *pbc = take(decoding, false, "pbc");
    int periodic = pbc ? count_periodic(pbc->text) : lattice ? 3 : 0;
    if (periodic < 0)
        return FAIL(decoding->error, "pbc: expected three of T and F, found '%.40s'", pbc->text);
    decoding->frame->periodic = periodic > 0;
    if (!lattice)
        return !periodic || FAIL(decoding->error, "pbc says periodic, but there is no Lattice");
    if (periodic % 3 &&
        !bundle_note(decoding->bundle, NOTE_WARNING, decoding->error,
                     "%s: frames that are periodic in only some directions are read "
                     "as periodic in all, so they need enough vacuum",
                     decoding->file->path))
        return false;
    decoding->box = read_numbers(decoding, lattice, 9, false);
    return decoding->box && add_pair(decoding, "box", decoding->box, 9);
}

static double volume_of(const double *box) {
    return fabs(box[0] * (box[4] * box[8] - box[5] * box[7]) -
                box[1] * (box[3] * box[8] - box[5] * box[6]) +
                box[2] * (box[3] * box[7] - box[4] * box[6]));
}

// A virial goes before a stress, unless only the stress's key was chosen.
static bool read_virial(Decoding *decoding) {
    const char *const *chosen = decoding->file->options->xyz_keys;
    XyzField *field = NULL;
    if ((chosen[XYZ_VIRIAL] || !chosen[XYZ_STRESS]) && !take_label(decoding, XYZ_VIRIAL, &field))
        return false;
    double volume = !field && decoding->box ? volume_of(decoding->box) : 0;
    if (volume > 0 && !take_label(decoding, XYZ_STRESS, &field))
        return false;
    if (!field)
        return true;
    double *virial = read_numbers(decoding, field, 9, true);
    for (int i = 0; virial && volume > 0 && i < 9; i++)
        virial[i] *= -volume;
    return virial && add_pair(decoding, "virial", virial, 9);
}

static bool read_labels(Decoding *decoding) {
    XyzField *energy = NULL, *forces = NULL;
    if (!take_label(decoding, XYZ_ENERGY, &energy) || !take_label(decoding, XYZ_FORCES, &forces))
        return false;
    const double *value = energy ? read_numbers(decoding, energy, 1, false) : NULL;
    return (!energy || (value && add_pair(decoding, "energy", value, 1))) &&
           (!forces || add_vectors(decoding, "force", forces)) && read_virial(decoding);
}

// Another key must not pass for a label, nor replace an earlier array. NULL on failure.
static const char *name_extra(Decoding *decoding, const char *name) {
    const Frame *frame = decoding->frame;
    bool used = source_knows(name) && strcmp(name, "fparam") != 0 && strcmp(name, "aparam") != 0 &&
                strcmp(name, "atom_ener") != 0;
    for (int i = 0; i < frame->array_count; i++)
        used |= strcmp(frame->arrays[i].name, name) == 0;
    return used ? arena_printf(&decoding->bundle->arena, decoding->error, "xyz_%s", name) : name;
}

static bool keep_extra(Decoding *decoding, XyzField *field) {
    double *numbers = NULL;
    int64_t count = 0;
    if (field->text && !xyz_value_numbers(field->text, &decoding->bundle->arena, &numbers, &count,
                                          decoding->error))
        return false;
    if ((field->text ? !count : field->kind == 'S') || !frame_array_name_is_usable(field->name))
        return decoding->file->options->arrays ||
               bundle_note(decoding->bundle, NOTE_UNSTORED, decoding->error,
                           "%s: '%.100s' is not an array of numbers with a plain name",
                           decoding->file->path, field->name);
    const char *name = name_extra(decoding, field->name);
    return name && (field->text ? add_pair(decoding, name, numbers, count)
                                : add_column(decoding, name, field));
}

static bool keep_extras(Decoding *decoding) {
    const XyzHeader *header = &decoding->header;
    for (XyzField *field = header->fields; field < header->fields + header->count; field++)
        if (!field->taken && !keep_extra(decoding, field))
            return false;
    return !header->has_words || decoding->file->options->arrays ||
           bundle_note(decoding->bundle, NOTE_UNSTORED, decoding->error,
                       "%s: the words of its comment lines", decoding->file->path);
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

bool xyz_frame_decode(XyzFile *file, const XyzText *text, size_t bytes, Bundle *bundle,
                      Frame *frame, Error *error) {
    Decoding decoding = {.file = file, .bundle = bundle, .frame = frame, .error = error};
    frame->atoms = text->count - 1;
    if (!frame->atoms)
        return FAIL(error, "it has no atoms");
    if (!xyz_header_parse(text->lines[0], &bundle->arena, &decoding.header, error) ||
        !check_size(&decoding.header, frame->atoms, bytes, error))
        return false;
    XyzField *species = take(&decoding, true, "species"), *positions = take(&decoding, true, "pos");
    species = species ? species : take(&decoding, true, "Z");
    if (!species || species->width != 1 || !positions)
        return FAIL(error, "Properties: expected species:S:1 or Z:I:1, and pos:R:3");
    return add_vectors(&decoding, "coord", positions) && read_cell(&decoding) &&
           read_labels(&decoding) && keep_extras(&decoding) &&
           xyz_atoms_read(text->lines + 1, &decoding.header, species, &bundle->arena, frame, error);
}

void xyz_warn_of_missing_labels(const XyzFile *file) {
    for (int label = 0; label < XYZ_LABEL_COUNT; label++) {
        const char *chosen = file->options->xyz_keys[label];
        if (file->labels_seen >> label & 1 || (!chosen && label != XYZ_ENERGY))
            continue;
        Error text;
        error_set(&text, "%s: no frame takes a label from '%s'; %s names the key", file->path,
                  chosen ? chosen : "energy", LABELS[label].option);
        source_tell(file->options, file->options->warn, text.message);
    }
}
