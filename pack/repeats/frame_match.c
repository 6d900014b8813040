#include "pack/repeats/frame_match.h"

#include "base/util.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

// The magnitudes of each row add up to 1, so a projection moves no further than a coordinate.
// They are askew so that the atoms of a crystal's plane do not tie.
static const double DIRECTIONS[FRAME_KEYS][3] = {
    {0.4273, 0.3319, 0.2408},    {-0.2851, 0.4637, 0.2512},  {0.2203, -0.2969, 0.4828},
    {-0.3907, -0.2371, -0.3722}, {0.5113, -0.3541, -0.1346}, {0.1289, 0.3617, -0.5094}};
// These stay near the axes, so that they show a move of little more than the tolerance.
static const double AXES[3][3] = {
    {0.99596, 0.00293, 0.00111}, {0.00127, 0.99602, 0.00271}, {0.00283, 0.00103, 0.99614}};

#define KEY_REACH 1000.0   // keys see no further, so that their slack is bounded
#define POSITION_SHARE 0.1 // in a profile, of the number that ties a label to its atom's place

static double project(const double *direction, const double *position) {
    return direction[0] * position[0] + direction[1] * position[1] + direction[2] * position[2];
}

// How far a value of this magnitude may be from its match.
static double tolerance_at(const ValueFile *file, double magnitude) {
    return REPEAT_TOLERANCE + (file->with_labels ? 0 : FLT_EPSILON * magnitude);
}

// For weighted means of values up to `reach`, whose sums are rounded.
static double slack_at(const ValueFile *file, double reach) {
    return 1.001 * tolerance_at(file, reach) + 8 * DBL_EPSILON * reach;
}

static bool are_close(const ValueFile *file, const double *a, const double *b, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (fabs(a[i] - b[i]) > tolerance_at(file, MAX(fabs(a[i]), fabs(b[i]))))
            return false;
    return true;
}

static double reach_of(const FrameValues *frame) {
    double reach = 0;
    for (size_t i = 0; i < frame_value_count(frame); i++)
        reach = MAX(reach, fabs(frame->values[i]));
    return reach;
}

static int compare_numbers(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// By type, and then along the first direction, where `a` counts as `shift` further on.
static int order_atoms(const double *a, double shift, const double *b) {
    if (a[ATOM_TYPE] != b[ATOM_TYPE])
        return compare_numbers(a + ATOM_TYPE, b + ATOM_TYPE);
    double x = project(DIRECTIONS[0], a + ATOM_POSITION) + shift;
    double y = project(DIRECTIONS[0], b + ATOM_POSITION);
    return compare_numbers(&x, &y);
}

static int compare_atoms(const void *a, const void *b) {
    return order_atoms(a, 0, b);
}

static int compare_types(const void *a, const void *b) {
    return compare_numbers((const double *)a + ATOM_TYPE, (const double *)b + ATOM_TYPE);
}

static void sort_atoms(FrameValues *frame, int (*compare)(const void *, const void *)) {
    qsort(frame_atom(frame, 0), frame->atoms, frame->width * sizeof(double), compare);
}

typedef struct {
    int first_candidate, partner; // of this atom of `a`; -1 for no partner
    int owner, reached_from;      // atoms of `a`, for this atom of `b`; -1 for no owner
    int search;                   // the last that reached this atom of `b`, from 1
    int queued;                   // an atom of `a`
} Pair;

typedef struct {
    const ValueFile *file;
    const FrameValues *a, *b; // sorted
    double slack;
    Pair *pairs;
} Pairing;

// Gives the free atom `taken` of `b` to the atom that reached it, and so on back to the start.
static void pass_partners(Pair *pairs, int taken) {
    while (taken >= 0) {
        int atom = pairs[taken].reached_from, given_up = pairs[atom].partner;
        pairs[atom].partner = taken;
        pairs[taken].owner = atom;
        taken = given_up;
    }
}

// Where atoms nearly coincide, an earlier one may have to change its partner.
static bool find_partner(const Pairing *pairing, int start) {
    Pair *pairs = pairing->pairs;
    pairs[0].queued = start;
    for (int next = 0, end = 1; next < end; next++) {
        int atom = pairs[next].queued;
        const double *own = frame_atom(pairing->a, atom);
        for (int i = pairs[atom].first_candidate; i < (int)pairing->b->atoms; i++) {
            const double *other = frame_atom(pairing->b, i);
            if (order_atoms(own, pairing->slack, other) < 0)
                break;
            if (pairs[i].search == start + 1 ||
                !are_close(pairing->file, own, other, pairing->a->width))
                continue;
            pairs[i].search = start + 1;
            pairs[i].reached_from = atom;
            if (pairs[i].owner < 0) {
                pass_partners(pairs, i);
                return true;
            }
            pairs[end++].queued = pairs[i].owner;
        }
    }
    return false;
}

static bool pair_atoms(const Pairing *pairing) {
    int atoms = (int)pairing->a->atoms;
    for (int atom = 0; atom < atoms; atom++)
        pairing->pairs[atom] = (Pair){.partner = -1, .owner = -1};
    for (int atom = 0, first = 0; atom < atoms; atom++) {
        while (first < atoms && order_atoms(frame_atom(pairing->a, atom), -pairing->slack,
                                            frame_atom(pairing->b, first)) > 0)
            first++;
        pairing->pairs[atom].first_candidate = first;
        if (!find_partner(pairing, atom))
            return false;
    }
    return true;
}

bool frames_match(ValueFile *file, int64_t a, int64_t b, Arena *scratch, bool *match,
                  Error *error) {
    FrameValues x, y;
    arena_reset(scratch, MIB);
    if (!value_file_read(file, a, scratch, &x, error) ||
        !value_file_read(file, b, scratch, &y, error))
        return false;
    *match = x.atoms == y.atoms && x.shared == y.shared && x.width == y.width &&
             are_close(file, x.values, y.values, x.shared);
    if (!*match || are_close(file, x.values, y.values, frame_value_count(&x)))
        return true;
    sort_atoms(&x, compare_atoms);
    sort_atoms(&y, compare_atoms);
    Pairing pairing = {.file = file,
                       .a = &x,
                       .b = &y,
                       .slack = slack_at(file, reach_of(&x)),
                       .pairs = ARENA_ARRAY(scratch, Pair, x.atoms, error)};
    *match = pairing.pairs && pair_atoms(&pairing);
    return pairing.pairs != NULL;
}

size_t frame_profile_size(const FrameValues *frame) {
    return frame_value_count(frame) - frame->atoms;
}

static double profile_number(const double *atom, size_t column) {
    const double *position = atom + ATOM_POSITION;
    if (column < ATOM_LABELS)
        return project(AXES[column - ATOM_POSITION], position);
    return (1 - POSITION_SHARE) * atom[column] + POSITION_SHARE * project(DIRECTIONS[0], position);
}

// The shared values, and for each type and column the atoms' numbers in ascending order. If no
// number moves further than the slack, none of the sorted list does.
double frame_profile(const ValueFile *file, FrameValues *frame, double *profile) {
    profile = mempcpy(profile, frame->values, frame->shared * sizeof *profile);
    sort_atoms(frame, compare_types);
    for (size_t first = 0, end = 1; first < frame->atoms; first = end++) {
        while (end < frame->atoms &&
               !compare_types(frame_atom(frame, first), frame_atom(frame, end)))
            end++;
        for (size_t column = ATOM_POSITION; column < frame->width; column++) {
            for (size_t atom = first; atom < end; atom++)
                profile[atom - first] = profile_number(frame_atom(frame, atom), column);
            qsort(profile, end - first, sizeof *profile, compare_numbers);
            profile += end - first;
        }
    }
    return slack_at(file, reach_of(frame));
}

// The outermost atom spreads the keys of large frames; the mean sees every atom; and folding it
// tells frames apart that were all centred on one point.
double frame_keys(const ValueFile *file, const FrameValues *frame, double keys[FRAME_KEYS]) {
    double sums[FRAME_KEYS] = {0}, most[FRAME_KEYS], reach = 0;
    for (int key = 0; key < FRAME_KEYS; key++)
        most[key] = -KEY_REACH;
    for (size_t i = 0; i < frame->atoms; i++) {
        const double *atom = frame_atom(frame, i);
        double position[3];
        for (int axis = 0; axis < 3; axis++) {
            position[axis] = CLAMP(atom[ATOM_POSITION + axis], -KEY_REACH, KEY_REACH);
            reach = MAX(reach, fabs(position[axis]));
        }
        for (int key = 0; key < FRAME_KEYS; key++) {
            double along = project(DIRECTIONS[key], position);
            sums[key] += fabs(along - atom[ATOM_TYPE]);
            most[key] = MAX(most[key], along);
        }
    }
    for (int key = 0; key < FRAME_KEYS; key++)
        keys[key] = (most[key] + sums[key] / MAX(frame->atoms, 1)) / 2;
    return 1.01 * slack_at(file, reach);
}
