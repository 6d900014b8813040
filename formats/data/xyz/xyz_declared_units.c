#include "formats/data/xyz/xyz_declared_units.h"

#include "formats/data/xyz/xyz_units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum { VIRIAL = XYZ_UNIT_COUNT, LENGTH, QUANTITY_COUNT, MAX_STEMS = 10 };

// A key is a stem, or the label's own key, and then "-unit" or "_unit", with or without an s.
static const struct {
    XyzLabel label;
    const char *option, *stems[MAX_STEMS];
} QUANTITIES[QUANTITY_COUNT] = {
    [XYZ_ENERGY_UNIT] = {XYZ_ENERGY, "--energy-unit", {"energy", "energies"}},
    [XYZ_FORCE_UNIT] = {XYZ_FORCES, "--force-unit", {"force", "forces"}},
    [XYZ_STRESS_UNIT] = {XYZ_STRESS, "--stress-unit", {"stress", "stresses"}},
    [VIRIAL] = {XYZ_VIRIAL, NULL, {"virial", "virials"}},
    [LENGTH] = {XYZ_LABEL_COUNT,
                NULL,
                {"length", "distance", "pos", "position", "positions", "coord", "coords",
                 "coordinates"}},
};

// Whether the name is the stem and such an ending. An empty stem needs no separator.
static bool declares(const char *name, const char *stem) {
    size_t length = strlen(stem);
    if (strncasecmp(name, stem, length) != 0 ||
        (length && name[length] != '-' && name[length] != '_'))
        return false;
    const char *ending = name + length + (length > 0);
    return strcasecmp(ending, "unit") == 0 || strcasecmp(ending, "units") == 0;
}

static bool differ(double a, double b) {
    return fabs(a - b) > 1e-12 * a;
}

static double factor_of(int quantity, const XyzField *field, Error *error) {
    XyzUnit unit = quantity == VIRIAL ? XYZ_ENERGY_UNIT : (XyzUnit)quantity;
    double factor =
        quantity == LENGTH ? xyz_length_factor(field->text) : xyz_unit_factor(unit, field->text);
    if (factor != 0)
        return factor;
    if (quantity == LENGTH)
        error_set(error, "expected A, bohr or nm, found '%.60s'", field->text);
    else
        xyz_unit_check(unit, field->text, error);
    error_prefix(error, "%s", field->name);
    return 0;
}

// `*factor` is that of an option, or 0, and stays if no key declares the unit.
static bool take_declared(XyzHeader *header, int quantity, const char *const *stems, double *factor,
                          Error *error) {
    const char *earlier = QUANTITIES[quantity].option;
    for (XyzField *field = header->fields; field < header->fields + header->first_column; field++)
        for (const char *const *stem = stems; *stem; stem++) {
            if (!declares(field->name, *stem))
                continue;
            double declared = factor_of(quantity, field, error);
            if (declared == 0)
                return false;
            if (*factor != 0 && differ(*factor, declared))
                return FAIL(error, "%s=%s contradicts %s", field->name, field->text, earlier);
            field->taken = true;
            earlier = field->name;
            *factor = declared;
        }
    return true;
}

static bool has_key(const XyzHeader *header, const char *stem) {
    for (int i = 0; i < header->first_column; i++)
        if (declares(header->fields[i].name, stem))
            return true;
    return false;
}

// Whether all its words are eV, Å, or LAMMPS's name for those.
static bool names_our_units(const char *text) {
    for (size_t length = 0; *(text += strspn(text, " ,;/")); text += length) {
        char word[16];
        length = strcspn(text, " ,;/");
        snprintf(word, sizeof word, "%.*s", (int)length, text);
        if (xyz_unit_factor(XYZ_ENERGY_UNIT, word) != 1 && xyz_length_factor(word) != 1 &&
            strcasecmp(word, "metal") != 0)
            return false;
    }
    return true;
}

// Keys that we cannot apply must not say anything else than we assume.
static bool check_other_keys(const XyzHeader *header, const double *factors, Error *error) {
    for (const XyzField *field = header->fields; field < header->fields + header->first_column;
         field++) {
        if (declares(field->name, "") && !isdigit((unsigned char)*field->text) &&
            !names_our_units(field->text) && factors[XYZ_ENERGY_UNIT] == 0)
            return FAIL(error,
                        "%s=%.60s does not say which label has which unit; give --energy-unit, "
                        "--force-unit and --stress-unit, if lengths are in Å",
                        field->name, field->text);
        if ((declares(field->name, "lattice") || declares(field->name, "cell")) &&
            xyz_length_factor(field->text) != (factors[LENGTH] != 0 ? factors[LENGTH] : 1))
            return FAIL(error, "%s=%.60s is not the unit of the positions; declare length-unit",
                        field->name, field->text);
    }
    return true;
}

static bool take_all(XyzHeader *header, XyzField *const *labels, double *factors, Error *error) {
    for (int i = 0; i < QUANTITY_COUNT; i++) {
        const XyzField *label = i == LENGTH ? NULL : labels[QUANTITIES[i].label];
        const char *own[] = {label ? label->name : NULL, NULL};
        if (!take_declared(header, i, *own && has_key(header, *own) ? own : QUANTITIES[i].stems,
                           &factors[i], error))
            return false;
    }
    for (int i = XYZ_FORCE_UNIT; i <= XYZ_STRESS_UNIT; i++)
        if (labels[QUANTITIES[i].label] && factors[i] == 0 && factors[LENGTH] != 0 &&
            factors[LENGTH] != 1)
            return FAIL(error, "its lengths are not in Å, and %s has no unit; give %s",
                        labels[QUANTITIES[i].label]->name, QUANTITIES[i].option);
    return check_other_keys(header, factors, error);
}

bool xyz_units_take(XyzHeader *header, const double options[XYZ_UNIT_COUNT],
                    XyzField *const labels[XYZ_LABEL_COUNT], XyzFactors *factors, Error *error) {
    double all[QUANTITY_COUNT] = {0};
    memcpy(all, options, sizeof factors->of);
    bool any = false;
    for (int i = 0; i < header->first_column; i++)
        any |= !header->fields[i].taken && strcasestr(header->fields[i].name, "unit");
    if (any && !take_all(header, labels, all, error))
        return false;
    memcpy(factors->of, all, sizeof factors->of);
    factors->virial = all[VIRIAL] != 0 ? all[VIRIAL] : xyz_factor(factors, XYZ_ENERGY_UNIT);
    factors->length = all[LENGTH] != 0 ? all[LENGTH] : 1;
    return true;
}
