// The options of both programs that choose the data and say how to read it.
#pragma once

#include "formats/data/reader.h"
#include "tools/cli/options.h"

typedef struct {
    Names type_map;
    Selection selection;
    Words input_lists, exclusion_lists;
    const char *xyz_keys[XYZ_LABEL_COUNT], *xyz_units[XYZ_UNIT_COUNT];
    double min_distance;
    bool skip_bad;
} DataOptions;

extern DataOptions data_options;
extern Option DATA_OPTIONS[];

// Reads the lists of --exclude-from. The file of each --files-from then stands last among the
// operands, in the place of the inputs that it lists.
bool data_options_finish(Words *operands, Error *error);

// Whether --include, --exclude or --exclude-from leaves anything out.
bool data_options_select(void);

// Resolves lists and FILE#/GROUP, and keeps outputs off the inputs. Exits if that fails.
ReaderOptions data_options_for_reader(Words inputs);
