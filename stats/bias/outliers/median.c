#include "stats/bias/outliers/median.h"

#include <math.h>
#include <xxhash.h>

// Moves the items below the pivot, or those not above it, to the front. Returns how many they are,
// and adds up their weights.
static int partition(Weighted *items, int count, double pivot, int or_equal, double *weight) {
    int front = 0;
    for (int i = 0; i < count; i++) {
        Weighted item = items[i];
        int moves = or_equal ? !(item.value > pivot) : item.value < pivot;
        items[i] = items[front];
        items[front] = item;
        front += moves;
        *weight += moves * item.weight;
    }
    return front;
}

double weighted_quantile(Weighted *items, int count, double weight) {
    for (uint64_t random = 1; count > 1;) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        double pivot = items[(random >> 32) * count >> 32].value, below = 0;
        int less = partition(items, count, pivot, 0, &below);
        if (less && below >= weight) {
            count = less;
            continue;
        }
        int passed = less + partition(items + less, count - less, pivot, 1, &below);
        if (below >= weight || passed == count)
            return pivot;
        items += passed;
        count -= passed;
        weight -= below;
    }
    return items[0].value;
}

double median(Weighted *items, int count) {
    return weighted_quantile(items, count, count / 2.0);
}

double uniform_at(uint64_t index) {
    return (double)(XXH3_64bits(&index, sizeof index) >> 11) * 0x1p-53;
}

void reservoir_add(Reservoir *reservoir, double value) {
    int64_t place = reservoir->seen++;
    if (place >= RESERVOIR_SIZE)
        place = (int64_t)(uniform_at(place) * (double)reservoir->seen);
    if (place < RESERVOIR_SIZE)
        reservoir->items[place] = (Weighted){value, 1};
}

double reservoir_centre(Reservoir *reservoir, double *spread) {
    const int count = reservoir_count(reservoir);
    const double centre = median(reservoir->items, count);
    for (int i = 0; i < count; i++)
        reservoir->items[i].value = fabs(reservoir->items[i].value - centre);
    // One distance is zero, which makes the median of a few too small.
    *spread = MAD_TO_SIGMA * median(reservoir->items, count) * (1 + 1.5 / count);
    return centre;
}
