#include "models/layers/electrons.h"

#include "base/elements.h"
#include "base/util.h"

enum { S, P, D, F, SHELLS = 7 };

static int orbitals(int subshell) {
    return 2 * subshell + 1;
}

// Fills subshells by Madelung's rule, then moves the electrons that some elements hold in a d
// subshell instead.
static void configure(int number, int electrons[SHELLS + 1][F + 1]) {
    static const struct {
        int element, shell, from,
            count; // `count` electrons go from an s or f subshell to shell's d
    } MOVED[] = {{24, 3, S, 1}, {29, 3, S, 1}, {41, 4, S, 1}, {42, 4, S, 1}, {44, 4, S, 1},
                 {45, 4, S, 1}, {46, 4, S, 2}, {47, 4, S, 1}, {57, 5, F, 1}, {58, 5, F, 1},
                 {64, 5, F, 1}, {78, 5, S, 1}, {79, 5, S, 1}, {89, 6, F, 1}, {90, 6, F, 2},
                 {91, 6, F, 1}, {92, 6, F, 1}, {93, 6, F, 1}, {96, 6, F, 1}, {110, 6, S, 1},
                 {111, 6, S, 1}};
    for (int sum = 1, left = number; left > 0; sum++)
        for (int subshell = (sum - 1) / 2; subshell >= S && left > 0; subshell--)
            left -= electrons[sum - subshell][subshell] = MIN(left, 2 * orbitals(subshell));
    for (int i = 0; i < COUNT_OF(MOVED); i++)
        if (MOVED[i].element == number) {
            electrons[MOVED[i].shell][D] += MOVED[i].count;
            electrons[MOVED[i].shell + (MOVED[i].from == S ? 1 : -1)][MOVED[i].from] -=
                MOVED[i].count;
        }
}

bool electrons_by_orbital(const char *symbol, int out[ORBITALS]) {
    int number = element_number(symbol);
    int electrons[SHELLS + 1][F + 1] = {0};
    configure(number, electrons);
    for (int shell = 1; shell <= SHELLS; shell++)
        for (int subshell = S; subshell < shell && shell + subshell <= SHELLS + 1; subshell++)
            for (int orbital = 0; orbital < orbitals(subshell); orbital++) // by Hund's rule
                *out++ = (electrons[shell][subshell] > orbital) +
                         (electrons[shell][subshell] > orbitals(subshell) + orbital);
    return number > 0;
}
