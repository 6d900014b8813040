// Finds the bins of a Grid, and the points in the bins around an atom.
#pragma once

#include "kernels/search.h"

enum { MAX_RUNS = 27 }; // an atom's own bin and those around it

// The number of the bin along one axis, before it wraps around.
PORTABLE int grid_place(const Grid *grid, int axis, double coordinate) {
    double place = (coordinate - grid->origin[axis]) * grid->bins_per_length;
    return place < grid->bins[axis] - 1 ? (int)place : grid->bins[axis] - 1;
}

PORTABLE int grid_wrap(const Grid *grid, int axis, int place) {
    return place < grid->stored[axis] ? place : place % grid->stored[axis];
}

PORTABLE int grid_bin(const Grid *grid, int x, int y, int z) {
    return grid->first_bin +
           (grid_wrap(grid, 0, x) * grid->stored[1] + grid_wrap(grid, 1, y)) * grid->stored[2] +
           grid_wrap(grid, 2, z);
}

// Lists the runs of points, as start and end, that hold all the neighbours of an atom, and returns
// their number. Bins that follow each other in memory make one run.
PORTABLE int list_runs(const Cells *cells, int atom, int32_t runs[MAX_RUNS][2]) {
    const Grid *grid = &cells->grids[cells->atom_frame[atom]];
    int point = cells->atom_point[atom];
    const double position[3] = {cells->x[point], cells->y[point], cells->z[point]};
    int low[3], high[3];
    for (int axis = 0; axis < 3; axis++) {
        int place = grid_place(grid, axis, position[axis]);
        low[axis] = place - (place > 0);
        high[axis] = place + (place < grid->bins[axis] - 1);
    }
    int count = 0;
    for (int x = low[0]; x <= high[0]; x++)
        for (int y = low[1]; y <= high[1]; y++)
            for (int z = low[2]; z <= high[2]; z++) {
                const int32_t *bin = &cells->bin_first[grid_bin(grid, x, y, z)];
                if (count == 0 || runs[count - 1][1] != bin[0])
                    runs[count++][0] = bin[0];
                runs[count - 1][1] = bin[1];
            }
    return count;
}
