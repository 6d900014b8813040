#include "formats/data/xyz/xyz_labels.h"

#include "base/files/lines.h"

#include <math.h>
#include <string.h>
#include <strings.h>

enum { MAX_SPELLINGS = 5 };

// Matter at 1.6 TPa and beyond is so dense that the stress times an atom's volume stays below the
// second limit, up to about 100 TPa.
#define MAX_STRESS 10.0           // eV/Å³
#define MAX_VIRIAL_PER_ATOM 500.0 // eV

// The usual keys are those of ASE, dpdata, GPUMD and MACE.
static const struct {
    const char *option, *keys[MAX_SPELLINGS];
} LABELS[XYZ_LABEL_COUNT] = {
    [XYZ_ENERGY] = {"--energy-key", {"energy", "REF_energy"}},
    [XYZ_FORCES] = {"--forces-key", {"forces", "force", "REF_forces"}},
    [XYZ_VIRIAL] = {"--virial-key", {"virial", "virials", "REF_virial", "REF_virials"}},
    [XYZ_STRESS] = {"--stress-key", {"stress", "stresses", "REF_stress"}},
};

static bool take_label(XyzDecoding *decoding, XyzLabel label) {
    const char *chosen[] = {decoding->file->options->xyz_keys[label], NULL};
    const char *const *names = *chosen ? chosen : LABELS[label].keys;
    bool is_column = label == XYZ_FORCES;
    int (*compare)(const char *, const char *) = strcmp;
    int at = 0;
    XyzField *field = *chosen ? xyz_take_next(decoding, is_column, names, compare, &at) : NULL;
    if (!field) {
        compare = strcasecmp;
        at = 0;
        field = xyz_take_next(decoding, is_column, names, compare, &at);
    }
    if (!field)
        return true;
    decoding->labels[label] = field;
    const XyzField *other = xyz_take_next(decoding, is_column, names, compare, &at);
    if (other && strcmp(other->name, field->name) == 0)
        return FAIL(decoding->error, "%s is given twice", other->name);
    return !other || FAIL(decoding->error, "it has both %s and %s; choose one with %s", field->name,
                          other->name, LABELS[label].option);
}

// dpdata's last resorts.
static XyzField *take_other_energy(XyzDecoding *decoding) {
    XyzField *field = xyz_take(decoding, false, "free_energy");
    field = field ? field : xyz_take(decoding, false, "energies");
    const char *end = field ? read_number(field->text, &(double){0}) : NULL;
    if (field)
        field->taken = end && !*end;
    return field && field->taken ? field : NULL;
}

// A virial goes before a stress, unless only the stress's key was chosen.
bool xyz_labels_take(XyzDecoding *decoding) {
    const char *const *chosen = decoding->file->options->xyz_keys;
    XyzField **labels = decoding->labels;
    if (!take_label(decoding, XYZ_ENERGY) || !take_label(decoding, XYZ_FORCES) ||
        ((chosen[XYZ_VIRIAL] || !chosen[XYZ_STRESS]) && !take_label(decoding, XYZ_VIRIAL)) ||
        (!labels[XYZ_VIRIAL] && decoding->volume > 0 && !take_label(decoding, XYZ_STRESS)))
        return false;
    if (!labels[XYZ_ENERGY] && !chosen[XYZ_ENERGY])
        labels[XYZ_ENERGY] = take_other_energy(decoding);
    unsigned seen = 0;
    for (int label = 0; label < XYZ_LABEL_COUNT; label++)
        seen |= labels[label] ? 1U << label : 0;
    if (seen & ~__atomic_load_n(&decoding->file->labels_seen, __ATOMIC_RELAXED))
        __atomic_fetch_or(&decoding->file->labels_seen, seen, __ATOMIC_RELAXED);
    return true;
}

static bool add_stress(XyzDecoding *decoding, const XyzField *field) {
    double *stress = xyz_read_numbers(decoding, field, 9, true), largest = 0;
    double length = decoding->factors.length, volume = decoding->volume * length * length * length;
    for (int i = 0; stress && i < 9; i++)
        largest = fmax(largest, fabs(stress[i]));
    if (decoding->factors.of[XYZ_STRESS_UNIT] == 0 && largest > MAX_STRESS &&
        largest * volume > MAX_VIRIAL_PER_ATOM * decoding->frame->atoms)
        return FAIL(decoding->error,
                    "%s: %g is too large to be in eV/Å^3 at this density; give its unit with "
                    "--stress-unit, such as GPa, kbar, bar or eV/A^3",
                    field->name, largest);
    decoding->frame->virial_is_stress = true;
    return stress && xyz_add_pair(decoding, "virial", stress, 9,
                                  -volume * xyz_factor(&decoding->factors, XYZ_STRESS_UNIT));
}

static bool add_label(XyzDecoding *decoding, const char *name, const XyzField *field, int count,
                      double factor) {
    double *values = xyz_read_numbers(decoding, field, count, count == 9);
    return values && xyz_add_pair(decoding, name, values, count, factor);
}

bool xyz_labels_add(XyzDecoding *decoding) {
    XyzField **labels = decoding->labels;
    const XyzFactors *factors = &decoding->factors;
    double energy = xyz_factor(factors, XYZ_ENERGY_UNIT);
    if (labels[XYZ_FORCES] && energy != 1 && factors->of[XYZ_FORCE_UNIT] == 0 &&
        source_wants(decoding->file->options, "force") &&
        !found_add_note(
            decoding->found, NOTE_WARNING, decoding->error,
            "%s: its energies are not in eV, but its forces have no unit and are read as "
            "eV/Å; --force-unit gives another",
            decoding->file->path))
        return false;
    return (!labels[XYZ_ENERGY] || add_label(decoding, "energy", labels[XYZ_ENERGY], 1, energy)) &&
           (!labels[XYZ_FORCES] || xyz_add_vectors(decoding, "force", labels[XYZ_FORCES],
                                                   xyz_factor(factors, XYZ_FORCE_UNIT))) &&
           (!labels[XYZ_VIRIAL] ||
            add_label(decoding, "virial", labels[XYZ_VIRIAL], 9, factors->virial)) &&
           (!labels[XYZ_STRESS] || add_stress(decoding, labels[XYZ_STRESS]));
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
