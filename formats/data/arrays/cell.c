#include "formats/data/arrays/cell.h"

#include <math.h>
#include <string.h>

static double dot(const double *a, const double *b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

double cell_volume(const double box[9]) {
    return fabs(box[0] * (box[4] * box[8] - box[5] * box[7]) -
                box[1] * (box[3] * box[8] - box[5] * box[6]) +
                box[2] * (box[3] * box[7] - box[4] * box[6]));
}

bool cell_has_volume(const double box[9]) {
    double volume = cell_volume(box);
    double upright = sqrt(dot(box, box) * dot(box + 3, box + 3) * dot(box + 6, box + 6));
    // Lengths that overflow are refused as too long, by what needs them.
    return isinf(upright) || (volume > 1e-9 && volume > 1e-7 * upright);
}

// Unit vectors at right angles to each other.
typedef struct {
    double vectors[3][3];
    int count;
} Basis;

// Adds the vector's direction away from the basis, if more than `least` of its length lies in it.
static bool extend(Basis *basis, const double *vector, double least) {
    double *rest = memcpy(basis->vectors[basis->count], vector, 3 * sizeof *vector);
    for (int i = 0; i < basis->count; i++) {
        double share = dot(rest, basis->vectors[i]);
        for (int axis = 0; axis < 3; axis++)
            rest[axis] -= share * basis->vectors[i][axis];
    }
    double length = sqrt(dot(rest, rest));
    if (!(length > least * sqrt(dot(vector, vector))))
        return false;
    for (int axis = 0; axis < 3; axis++)
        rest[axis] /= length;
    basis->count++;
    return true;
}

static double extent_along(const double *direction, const Array *coordinates,
                           const int32_t *types) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t atom = 0; atom < coordinates->width / 3; atom++) {
        if (types[atom] == PADDING_TYPE)
            continue;
        double position[3];
        numbers_to_double(coordinates->type, coordinates->data, 3 * atom, 3, position);
        low = fmin(low, dot(position, direction));
        high = fmax(high, dot(position, direction));
    }
    return fmax(high - low, 0);
}

void cell_add_vacuum(double box[9], const bool open[3], const Array *coordinates,
                     const int32_t *types) {
    static const double AXES[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    Basis basis = {.count = 0};
    for (size_t i = 0; i < 3; i++)
        if (!open[i] && !extend(&basis, box + 3 * i, 1e-7))
            return;
    for (size_t i = 0; i < 3; i++) {
        if (!open[i])
            continue;
        // One of the axes always has more than half of its length outside a plane.
        bool found = extend(&basis, box + 3 * i, 1e-3);
        for (size_t turn = 0; !found && turn < 3; turn++)
            found = extend(&basis, AXES[(i + turn) % 3], 0.5);
        const double *direction = basis.vectors[basis.count - 1];
        double length = ceil(extent_along(direction, coordinates, types)) + CELL_VACUUM;
        for (size_t axis = 0; axis < 3; axis++)
            box[3 * i + axis] = length * direction[axis];
    }
}
