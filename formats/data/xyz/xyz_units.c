#include "formats/data/xyz/xyz_units.h"

#include "base/util.h"

#include <string.h>
#include <strings.h>

// CODATA 2018, as in dpdata
#define HARTREE 27.211386245988
#define BOHR 0.529177210903
#define JOULE (1 / 1.602176634e-19)
#define JOULE_PER_MOLE (JOULE / 6.02214076e23)
#define PASCAL (JOULE * 1e-30)

enum { MAX_NAMES = 8 };

typedef struct {
    double factor; // 0 ends a list
    const char *names[MAX_NAMES];
} Unit;

static const Unit ENERGIES[] = {
    {1, {"eV"}},
    {1e-3, {"meV"}},
    {HARTREE, {"hartree", "Ha", "Eh", "au", "a.u."}},
    {HARTREE / 2, {"rydberg", "Ry"}},
    {4184 * JOULE_PER_MOLE, {"kcal/mol", "kcal_mol"}},
    {1000 * JOULE_PER_MOLE, {"kJ/mol", "kJ_mol"}},
    {.factor = 0},
};

// Unicode has the letter Å, and a sign that looks the same.
static const Unit LENGTHS[] = {
    {1, {"angstrom", "ang", "ang.", "A", "\u00c5", "\u00e5", "\u212b"}},
    {BOHR, {"bohr", "au", "a.u."}},
    {10, {"nm"}},
    {.factor = 0},
};

static const Unit FORCES[] = {{HARTREE / BOHR, {"au", "a.u."}}, {.factor = 0}};

static const Unit PRESSURES[] = {
    {PASCAL, {"Pa"}},
    {1e3 * PASCAL, {"kPa"}},
    {1e6 * PASCAL, {"MPa"}},
    {1e9 * PASCAL, {"GPa"}},
    {1e5 * PASCAL, {"bar"}},
    {1e8 * PASCAL, {"kbar"}},
    {101325 * PASCAL, {"atm"}},
    {HARTREE / (BOHR * BOHR * BOHR), {"au", "a.u."}},
    {.factor = 0},
};

static double find(const Unit *units, const char *text, const char *end) {
    while (text < end && *text == ' ')
        text++;
    while (text < end && end[-1] == ' ')
        end--;
    size_t length = end - text;
    for (; units->factor != 0; units++)
        for (const char *const *name = units->names; *name; name++)
            if (strlen(*name) == length && strncasecmp(*name, text, length) == 0)
                return units->factor;
    return 0;
}

// Where the power of three that ends the text begins, or NULL.
static const char *find_cube(const char *text, const char *end) {
    static const char *const POWERS[] = {"^3", "**3", "\u00b3", "3"};
    while (text < end && end[-1] == ' ')
        end--;
    for (int i = 0; i < COUNT_OF(POWERS); i++) {
        size_t length = strlen(POWERS[i]);
        if ((size_t)(end - text) > length && memcmp(end - length, POWERS[i], length) == 0)
            return end - length;
    }
    return NULL;
}

double xyz_length_factor(const char *text) {
    return find(LENGTHS, text, text + strlen(text));
}

double xyz_unit_factor(XyzUnit quantity, const char *text) {
    static const Unit *const NAMED[XYZ_UNIT_COUNT] = {
        [XYZ_ENERGY_UNIT] = ENERGIES, [XYZ_FORCE_UNIT] = FORCES, [XYZ_STRESS_UNIT] = PRESSURES};
    const char *end = text + strlen(text), *slash = strrchr(text, '/');
    if (quantity == XYZ_ENERGY_UNIT || !slash)
        return find(NAMED[quantity], text, end);
    bool cubed = quantity == XYZ_STRESS_UNIT;
    end = cubed ? find_cube(slash + 1, end) : end;
    double length = end ? find(LENGTHS, slash + 1, end) : 0;
    if (length == 0)
        return 0;
    return find(ENERGIES, text, slash) / (cubed ? length * length * length : length);
}

bool xyz_unit_check(XyzUnit quantity, const char *text, Error *error) {
    static const char *const KNOWN[XYZ_UNIT_COUNT] = {
        [XYZ_ENERGY_UNIT] = "eV, meV, hartree, Ry, kcal/mol or kJ/mol",
        [XYZ_FORCE_UNIT] = "a unit of energy over A, bohr or nm, such as hartree/bohr",
        [XYZ_STRESS_UNIT] = "GPa, MPa, kPa, Pa, kbar, bar, atm, or a unit such as eV/A^3"};
    return xyz_unit_factor(quantity, text) != 0 ||
           FAIL(error, "expected %s, found '%.60s'", KNOWN[quantity], text);
}
