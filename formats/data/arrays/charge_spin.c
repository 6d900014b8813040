#include "formats/data/arrays/charge_spin.h"

#include "formats/data/arrays/array_table.h"

#include <math.h>

#define CHARGES "charge", "total_charge", "net_charge"
#define MULTIPLICITIES "multiplicity", "spin_multiplicity", "mult"
#define SPINS "spin", "total_spin"

const char *const CHARGE_SPIN_KEYS[] = {CHARGES, MULTIPLICITIES, SPINS, NULL};

typedef struct {
    const char *key; // NULL if the frame has none
    double value;
} Given;

bool span_has_charge_or_spin(const Span *span) {
    for (int i = 0; i < span->array_count; i++)
        if (array_is_key(&span->arrays[i], CHARGE_SPIN_KEYS))
            return true;
    return false;
}

static bool disagree(Given a, Given b, Error *error) {
    return FAIL(error, "%s and %s disagree", a.key, b.key);
}

static bool find(const Span *span, int frame, const char *const *keys, Given *given, Error *error) {
    for (const Array *array = span->arrays; array < span->arrays + span->array_count; array++) {
        if (!array_is_key(array, keys))
            continue;
        Given found = {.key = array->name};
        numbers_to_double(array->type, array->data, frame, 1, &found.value);
        if (given->key && given->value != found.value)
            return disagree(*given, found, error);
        *given = found;
    }
    return true;
}

// A sum of partial charges is a little off.
static bool take_whole(Given given, double *out, Error *error) {
    *out = round(given.value) + 0.0; // never -0
    return fabs(given.value - *out) <= 0.01 || FAIL(error, "%s is not a whole number", given.key);
}

bool frame_charge_spin(const Span *span, int frame, double out[2], Error *error) {
    Given charge = {.value = 0}, multiplicity = {.value = 1}, spin = {.value = 1};
    if (!find(span, frame, (const char *const[]){CHARGES, NULL}, &charge, error) ||
        !find(span, frame, (const char *const[]){MULTIPLICITIES, NULL}, &multiplicity, error) ||
        !find(span, frame, (const char *const[]){SPINS, NULL}, &spin, error))
        return false;
    // Beside a multiplicity, a spin may also be S or 2S.
    if (multiplicity.key && spin.key && multiplicity.value != spin.value &&
        multiplicity.value != spin.value + 1 && multiplicity.value != 2 * spin.value + 1)
        return disagree(multiplicity, spin, error);
    return take_whole(charge, &out[0], error) &&
           take_whole(multiplicity.key ? multiplicity : spin, &out[1], error);
}
