// What a survey has found. Those of any shares of the frames add up to that of all.
#pragma once

#include "stats/replay.h"

enum { CLOSEST_PAIRS = 5, PAIR_NAME_BYTES = 16384 };

typedef struct {
    double radial, radial_squares, angular, angular_squares;
} EnvironmentSums;

typedef struct {
    int most, *most_of_type;
    int64_t neighbours;
    EnvironmentSums *sums; // by the centre's type
} ShellResult;

typedef struct {
    double distance;
    int64_t system, frame;
    int atoms[2];
    const char *name; // of the system
} ClosePair;

typedef struct {
    int type_count, shell_count; // that it has room for
    int64_t frames, atoms, *type_atoms;
    ClosePair closest[CLOSEST_PAIRS]; // within the largest cutoff
    int closest_count;
    char (*names)[PAIR_NAME_BYTES]; // one for each pair; NULL if the pairs borrow their names
    ShellResult shells[];
} Survey;

// An empty one, in the arena; NULL on failure.
Survey *survey_new(int type_count, int shell_count, Arena *arena, Error *error);

// From here on it copies its pairs' names. One too long for that ends in "...".
bool survey_keep_names(Survey *survey, Arena *arena, Error *error);

void survey_rank_pair(Survey *survey, const ClosePair *pair);

// `whole` must have room for the part's types.
void survey_add(Survey *whole, const Survey *part);

// Writes it as one list, and adds such a list to a survey with room for all types, which
// keeps its names.
void survey_save(const Survey *survey, RecordWriter *out);
void survey_restore(Survey *survey, Cursor *from, const SavedTypes *types);
