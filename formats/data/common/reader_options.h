// What to read and how: the options of the reader, which each format's source follows.
#pragma once

#include "base/frames.h"
#include "base/names.h"
#include "formats/data/selection/inputs.h"
#include "formats/data/selection/partition.h"
#include "formats/data/selection/selection.h"

typedef enum { XYZ_ENERGY, XYZ_FORCES, XYZ_VIRIAL, XYZ_STRESS, XYZ_LABEL_COUNT } XyzLabel;
typedef enum { XYZ_ENERGY_UNIT, XYZ_FORCE_UNIT, XYZ_STRESS_UNIT, XYZ_UNIT_COUNT } XyzUnit;

typedef struct {
    const char *const *inputs;
    int input_count;
    const Names *type_map;     // names the types of systems that have none; may be empty
    const char *const *arrays; // the names to read, ending in NULL; or NULL to read everything
    // A batch ends once it has this many atoms or bytes.
    int64_t batch_atoms;
    size_t batch_bytes;
    int threads;
    Budget *budget;
    // Called by reader_next for each file that is passed over.
    void (*skipped)(void *context, const char *message);
    void *context;

    // The rest may be zero.
    const InputSubset *subsets; // of the inputs that are not read whole
    // All of the command's, where `inputs` are only some. They decide how systems are named.
    const char *const *command_inputs;
    int command_input_count;
    Selection *selection;
    Partition
        *partition; // narrows the reading further, and is moved on by reader_next; needs `arrays`
    const char *xyz_keys[XYZ_LABEL_COUNT]; // NULL for the usual ones
    const char *xyz_units[XYZ_UNIT_COUNT]; // of frames that declare none; NULL for eV and Å
    // Frames with closer atoms are left out, each with a warning. It needs a search, as
    // kernels/neighbors/close_pairs.h has it.
    double min_distance;
    const AtomPair *(*find_close_pairs)(const Span *span, double distance, Arena *arena,
                                        Error *error);
    bool skip_bad; // broken systems are left out, whole
    // Called for each broken system: by reader_next with `skip_bad`, and else by reader_close.
    void (*broken)(void *context, const char *message);
    void (*warn)(void *context, const char *message);   // on any thread
    void (*remark)(void *context, const char *message); // for what is no cause for concern

    const DataOrigin *const *origins; // set by the reader for its sources, as in ExaminedInputs
} ReaderOptions;
